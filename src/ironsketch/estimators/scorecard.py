"""The scorecard classifier."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sklearn.utils import Tags

from ironsketch.estimators.base import AdditiveClassifier, check_training
from ironsketch.threats.threat import Threat


@dataclass(kw_only=True, eq=False, repr=False)
class Scorecard(AdditiveClassifier):
    """Points for each range of a number and for each category, added up, in at most `budget` bytes.

    It learns the ranges, so a column's scale and outliers do not matter. A gap (NaN or an empty cell) has points of
    its own. It trains on the threat's worst case, and tunes itself on a fifth of the rows.

    A number is rounded to a 32-bit float and then compared, and one that equals an edge is on the step below. If every
    class attacks, a column that may move without limit goes unused.

    - A file may be any size: it trains on a uniform sample of up to 1,048,576 rows and 67 million cells. Files of
      arrays, such as `.npz`, cannot hold gaps.
    - A column has at most 254 edges, and its 4,096 most common categories. Of a sparse matrix it uses the 4,096 columns
      that occur most, or fewer beyond 32,768 rows.
    - Training time grows with the square of the number of classes.

    The bytes go to these parts, where k is 1 for two classes and else the number of classes:

    - A numeric column that is used: 3, or 4 among more than 256 columns.
    - An edge and the points above it: 4 + k.
    - A gap's own points: k.
    - A category: 3 + k.
    - Bias and scale: 4 k + 4.

    Args:
        budget: bytes, or a size such as "2KB". It covers edges, keys, points, scale and bias.
        threat: what to withstand. None gives the most accurate scorecard of that size.
        positive: the label that raises an alarm, such as "fraud".
        max_false_alarms: the largest share of other rows that may be given the `positive` label.
        class_weight: "balanced", or a weight for each label. None is "balanced" under a threat or a limit on false
            alarms, and otherwise counts all rows alike. It moves predictions; probabilities stay calibrated.
        category: columns of a frame to read as categories, even if they look like numbers, identifiers or text.
        random_state: the seed. None draws a fresh one, kept in `seed_`.

    Fitted attributes: `classes_`, `n_features_in_`, `feature_names_in_`, `nbytes_`, `seed_`, `names_nbytes_`.

    Examples:
        >>> X, y = [[3.0], [50.0], [9000.0]] * 20, ["fraud", "fine", "fraud"] * 20
        >>> Scorecard(budget=64).fit(X, y).predict([[2.0], [45.0], [1e9]]).tolist()
        ['fraud', 'fine', 'fraud']
    """

    kind = "scorecard"

    budget: int | str = 2048
    threat: Threat | None = None
    positive: Any = None
    max_false_alarms: float | None = None
    class_weight: Mapping[Any, float] | str | None = None
    category: str | Sequence[str] = ()
    random_state: int | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from scratch. A row of weight 2 counts twice as much as one of weight 1."""
        return self._fit(check_training(X, y, weights=sample_weight, gaps=True))
