"""The kinds of model, and training any of them."""
