"""The training loop, and the stores and losses that it runs on."""
