"""Changes of bounded size to numbers."""
