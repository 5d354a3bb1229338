"""Edits to text."""
