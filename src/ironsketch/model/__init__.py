"""A model as plain data: its score, its names and its file."""
