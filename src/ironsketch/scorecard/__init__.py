"""Training scorecards: bin once, learn the points, merge steps down to the budget, and round."""
