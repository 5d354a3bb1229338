"""What each jump, gap and category must earn before it gets points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ironsketch.jit import inline
from ironsketch.scorecard.bins import Column

RIDGE = 2.0  # on the points of a category or gap, at strength 1
_NUMBER_COST, _CATEGORY_COST = 0.1, 0.05


@inline()
def reweighted(cost: Any, size: Any, knee: float) -> Any:
    """The cost of a jump of this size under a concave penalty, which prefers one large jump to many small ones."""
    return cost * 2 * knee / (size + knee)


def penalties(columns: Sequence[Column], weights: np.ndarray) -> np.ndarray:
    """By step, the cost of one point: of the jump to the next step, or of a gap's or category's own points.

    Chance alone gives a split more to gain the more rows lie on its smaller side, so such a split costs more.
    That chance grows with the squares of the rows' weights, which are large where a rare class is balanced.
    """
    parts = [np.zeros(0)]
    for column in columns:
        rows = column.by_step(weights**2)
        total = rows.sum() or 1.0
        side = np.r_[np.cumsum(rows[:-1]), rows[-1]] if column.is_number else rows
        spread = np.maximum(side * (total - side), 0) / total + 1
        parts.append(np.sqrt(spread) * (_NUMBER_COST if column.is_number else _CATEGORY_COST))
    return np.concatenate(parts)
