"""Linear classifiers that fit a memory budget, and exact audits of what an attacker can do to them."""

__version__ = "0.1.0"
