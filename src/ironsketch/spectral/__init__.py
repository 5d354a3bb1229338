"""Graph features and their bounds, on plain arrays."""
