"""Threats against a score that adds up a function of each column."""
