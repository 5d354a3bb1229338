"""Linear classifiers that fit a memory budget, and exact audits of what an attacker can do to them.

The examples of each class and function start from these names:

>>> from pathlib import Path
>>> from ironsketch import *
>>> X, y = [[0.0], [1.0]] * 100, ["ham", "spam"] * 100
>>> model = WMSketch(size=64, random_state=0).fit(X, y)
"""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use: importing scikit-learn and Numba takes longer than most commands run.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
