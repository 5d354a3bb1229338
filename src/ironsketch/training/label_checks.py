"""Refusing labels that cannot be classes, before any model is sized for them.

Labels that differ by a stray mark (`low` and `low.`) are refused, and so are measurements: over 20 numbers with
fractions (over 4 in Python), or over 50 numbers of which more than a tenth have only one or two rows.
"""

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.labels import Labels
from ironsketch.readers.stray_marks import find_lookalike, lookalike_cause

_FEW_FRACTIONS = 20  # such as half stars
_FEW_CLASSES = 50
_SCARCE_ROWS = 2


def check_classes(labels: Labels, counts: np.ndarray) -> None:
    """Refuse measurements, identifiers and stray marks as labels. `counts` holds each class's rows."""
    if labels.values.dtype.kind in "OUT" and (pair := find_lookalike(labels.spellings)):
        raise InputError(f"The label {lookalike_cause(*pair)}.")
    values, present = labels.values, counts[counts > 0]
    fractional = values.dtype.kind == "f" and bool((values != np.round(values)).any())
    many, scarce = len(present) > _FEW_CLASSES, np.mean(present <= _SCARCE_ROWS)
    found = f"{present.sum():,} rows have {len(present):,} different labels ({labels})"
    if (fractional and len(values) > _FEW_FRACTIONS) or (values.dtype.kind in "iuf" and many and scarce > 0.1):
        raise InputError(
            f"The labels look like measurements, not classes: {found}. Choose another label column, or group the "
            "values into ranges. If they are classes, give them names that are not numbers."
        )
    if many and np.mean(present == 1) > 0.9:
        raise InputError(f"The labels look like identifiers, not classes: {found}. Choose another label column.")
