"""Linear classifiers that fit a memory budget, and exact audits of what an attacker can do to them."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use: importing scikit-learn and Numba takes longer than most commands run.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
