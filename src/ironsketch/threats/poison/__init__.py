"""Attacks on the training data, and what a vote withstands."""
