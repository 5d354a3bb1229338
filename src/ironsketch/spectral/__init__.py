"""Spectral features, their bounds, and certified kernel classifiers, all on plain arrays."""
