"""Training against a threat, and fitting a byte budget."""
