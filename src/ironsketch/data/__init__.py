"""Rows, files and the bundled data set."""
