"""Searching a threat's legal moves by a model's scores alone."""
