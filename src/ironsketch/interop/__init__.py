"""Reducing a fitted scikit-learn model to a linear score."""
