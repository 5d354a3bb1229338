"""What no classifier can do on a set of rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from ironsketch.errors import UnsupportedError
from ironsketch.features.inputs import check_inputs
from ironsketch.features.labelled import check_label_count, given_labels
from ironsketch.readers.rows import DenseRows
from ironsketch.spectral import floor
from ironsketch.threats.norms.solver import Region, check_inside
from ironsketch.threats.norms.threat import L1, L2, Linf
from ironsketch.threats.threat import Threat
from ironsketch.training.points import points


def metric_of(threat: Threat) -> str:
    """The threat's metric, if any two rows within twice its budget can meet halfway."""
    if not isinstance(threat, Linf | L2 | L1) or threat.mask is not None or threat.step or threat.attackers:
        raise UnsupportedError(
            "This needs a Linf, L2 or L1 threat with no mask, step or attackers: it rests on both rows of a close "
            "pair moving to their midpoint."
        )
    return type(threat).__name__.lower()


def error_floor(X: Any, y: Any, threat: Threat) -> floor.ErrorFloor:
    """The errors that the threat forces on these rows whatever the classifier, as `.errors` and `.rate`.

    Two rows of different classes that can move to the same point cannot both be right; this matches such pairs.

    Args:
        X: the rows.
        y: their true labels.
        threat: an `L1`, `L2` or `Linf` threat.

    Examples:
        >>> error_floor(X, y, Linf(0.6)).rate
        0.5
    """
    metric, (rows, features), codes = metric_of(threat), points(check_inputs(X)), given_labels(y)[1]
    check_label_count(len(rows), codes)
    ids = np.arange(rows.shape[1], dtype=np.uint64)
    limits = threat.limits(features, ids, {})
    check_inside(Region(ids, limits.lower, limits.upper), DenseRows(rows), features)
    return floor.error_floor(rows, codes, metric, threat.budget)
