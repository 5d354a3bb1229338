"""Choosing a model among kinds and budgets."""
