"""Scores that weigh centres by a Gaussian of their distance: training, proof and attack, on plain arrays."""
