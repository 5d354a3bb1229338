"""Compiling every kernel ahead of its first use, by running small jobs of every kind."""
