"""Driving the training loop over arrays and files."""
