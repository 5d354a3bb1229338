"""A rule for each column of a table."""
