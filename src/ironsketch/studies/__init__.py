"""Whole jobs, each with its page."""
