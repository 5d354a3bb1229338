"""The online classifiers.

`nbytes_` counts all that an online model keeps between rows: cells, keys, intercept, counters, the scaler, and the
values for missing cells. `budget` sizes `wm` and `awm` so that it is never exceeded, whatever the class count. Under a
tight budget, only the columns whose scales differ most are rescaled, and a missing number whose median has no room
reads as 0.

The first rows decide the featurizer and the scaler. If `partial_fit` begins with fewer than 100, the estimator keeps
the rows, outside `nbytes_`, and starts again from them each time that they double, until it has 100. So does `fit` with
fewer than 20. A file holds no rows, so a model saved that early starts again from its next 100 if they need scaling.

An online model's `progressive_error_` is the share of rows that it got wrong just before it first learned them.
"""

from __future__ import annotations

import copy
import math
import threading
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import scipy.sparse

from ironsketch.errors import InputError
from ironsketch.estimators.base import LinearClassifier, check_sample_weight, check_training
from ironsketch.features.inputs import check_inputs
from ironsketch.features.labels import Labels, distinct_labels
from ironsketch.kinds.table import KINDS
from ironsketch.sgd.sketch import Sketch, cells_and_signs
from ironsketch.threats.threat import Threat
from ironsketch.training.columns import column_names
from ironsketch.training.online import continue_online, fit_online, learner_of, with_settings
from ironsketch.training.settings import OnlineSettings, plain_settings
from ironsketch.training.warm_up import TOO_FEW_ROWS, WarmUp

# Kept outside the estimators, which must pickle, and by id, since a subclass need not be hashable.
_training_locks: dict[int, threading.Lock] = {}


def lock_of(estimator: object) -> threading.Lock:
    new = threading.Lock()
    if (lock := _training_locks.setdefault(id(estimator), new)) is new:
        weakref.finalize(estimator, _training_locks.pop, id(estimator))
    return lock


@dataclass(kw_only=True, eq=False, repr=False)
class OnlineClassifier(LinearClassifier):
    """The parameters and training that the online classifiers share."""

    loss: str = "logistic"
    learning_rate: float | str = "auto"
    l2: float = 1e-6
    fit_intercept: bool = True
    epochs: int | str = "auto"
    shuffle: bool = True
    class_weight: Mapping[Any, float] | str | None = None
    positive: Any = None
    max_false_alarms: float | None = None
    text: str | Sequence[str] = ()
    category: str | Sequence[str] = ()
    word_pairs: bool = False
    word_counts: bool = False
    char_ngrams: bool | str = "auto"
    random_state: int | None = None

    _warm_up: WarmUp | None = field(default=None, init=False)
    _learned_under: dict[str, Any] | None = field(default=None, init=False)  # the parameters at the last partial_fit

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from scratch. If that fails, an earlier fit stays as it was."""
        settings = self._settings()
        # At a fixed rate nothing reads the values before the loop, which stops at a score that is not finite.
        # A sketch checks the indices too, as it hashes them.
        is_raw = not settings.config.automatic and settings.max_false_alarms is None
        data = check_training(X, y, weights=sample_weight, finite=not is_raw, ids=not (is_raw and self.kind == "wm"))
        try:
            self.model_ = KINDS[self.kind].fit(settings, data)
        except InputError:
            check_inputs(X)  # names a NaN, an infinity or a stray index, if that was the cause
            raise
        self._warm_up = WarmUp.begin(self.model_, data) if len(data.codes) < TOO_FEW_ROWS else None
        self._learned_under = None
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Take one more pass over some rows. The first call fixes the classes: `classes`, or else those in `y`.

        Between calls, `set_params` may change a numeric `learning_rate`, `l2`, `class_weight` and `shuffle`. Any other
        change is refused. While fewer than 100 rows have come, they are kept, so that the scaler can be chosen again.
        """
        given = None if classes is None else Labels.of_values(distinct_labels(classes)[0])
        with lock_of(self):
            if not hasattr(self, "model_"):
                data = check_training(X, y, given, sample_weight)
                self.model_ = fit_online(self._settings(), data, streaming=True)
                self._warm_up = WarmUp.begin(self.model_, data)
                self._learned_under = self._parameters()
                return self
            if given is not None and not np.array_equal(given.values, self.classes_):
                raise InputError(f"classes is {given}, but the first call fixed them as {self.model_.labels}.")
            data = check_training(X, y, self.model_.labels)
            self._follow_parameters()
            if sample_weight is not None:
                if np.shape(sample_weight) in ((), data.codes.shape) and not np.any(sample_weight):
                    return self  # rows that weigh nothing teach nothing
                data = replace(data, weights=check_sample_weight(sample_weight, len(data.codes)))
            self._of_model_width(data.inputs)
            warm_up = self._warm_up or WarmUp.resume(self.model_)
            try:
                self.model_ = continue_online(self.model_, data)
            except BaseException:  # the rows before the stop were learned in place
                self._refresh()
                raise
            if warm_up:
                self.model_, self._warm_up = warm_up.after(self.model_, data)
        return self

    @property
    def progressive_error_(self) -> float:
        """The share of rows predicted wrongly just before they were first learned: an estimate of the test error."""
        return self._model.training["mistakes"] / self._model.training["rows"]

    def _will_be_calibrated(self) -> bool:
        return self.max_false_alarms is not None or (self.loss == "logistic" and getattr(self, "threat", None) is None)

    def _parameters(self) -> dict[str, Any]:
        """As `get_params`, which is too slow to call for every few rows."""
        given = {name: value for name, value in vars(self).items() if name in OnlineSettings.__dataclass_fields__}
        return (
            given
            | {"class_weight": copy.copy(given["class_weight"])}
            | {name: column_names(given[name]) for name in ("text", "category")}
        )

    def _settings(self) -> OnlineSettings:
        given = self._parameters()
        for name in ("size", "active"):
            if given.get("budget") is not None and given.get(name) is not None:
                raise InputError(f"budget decides {name}; give one or the other.")
        return KINDS[self.kind].settings(given)

    def _follow_parameters(self) -> None:
        """Bring the model's settings into line with any that `set_params` changed."""
        given = self._parameters()
        if given != self._learned_under:
            plain = plain_settings(self._settings())
            open_ended = ("random_state", "size", "active")  # where None leaves the choice to the model
            chosen = [name for name, value in given.items() if value is not None or name not in open_ended]
            self.model_ = with_settings(self.model_, {name: plain[name] for name in chosen})
            self._learned_under = given


class OnlineLinear(OnlineClassifier):
    """A linear classifier with one exact weight a feature, trained by online gradient descent.

    Args:
        loss: "logistic", "smoothed_hinge" or "squared_hinge".
        learning_rate: "auto" suits any feature scale. A number is eta_0 in `eta_0 / (1 + eta_0 * l2 * t)`, on raw rows.
        l2: the weight of the L2 penalty.
        fit_intercept: learn an intercept, which is not penalised.
        epochs: passes over the rows. "auto" takes about 60,000 steps, in 1 to 100 passes.
        shuffle: visit the rows in a random order.
        class_weight: "balanced", or a weight for each label. It moves predictions, and not probabilities.
        positive: the label that raises an alarm, such as "spam".
        max_false_alarms: the largest share of other rows that may raise one. It holds out up to a quarter of the rows.
        text: columns of a frame to read as text, even if they look like categories.
        category: columns of a frame to read as categories, even if they look like numbers or identifiers.
        word_pairs: text also gives adjacent pairs of words. Under `Words` its certificate is a lower bound.
        word_counts: a word or n-gram counts as often as it occurs, not once.
        char_ngrams: text gives runs of one to four characters in place of words. "auto" does so under a `Typos` threat,
            and for text that is written without spaces.
        random_state: the seed. None draws a fresh one, kept in `seed_`.

    Fitted attributes: `classes_`, `n_features_in_`, `feature_names_in_`, `nbytes_`, `seed_`, `coef_`, `intercept_`,
    `names_nbytes_`, `progressive_error_`.

    Examples:
        >>> OnlineLinear().fit([[0.0], [1.0]] * 20, ["ham", "spam"] * 20).predict([[0.9]]).tolist()
        ['spam']
    """

    kind = "linear"


@dataclass(kw_only=True, eq=False, repr=False)
class WMSketch(OnlineClassifier):
    """The Weight-Median Sketch: a linear classifier whose weights share `size` cells through hashing.

    Args:
        size: the number of cells (for each class, beyond two classes). By default 2**18.
        depth: the number of hash rows, which must divide `size`.
        mode: "projection" scores with the mean over the rows; "recovery" with the median.
        budget: bytes, or a size such as "8KB". It decides `size`, so that `nbytes_` stays within it.
        loss: "logistic", "smoothed_hinge" or "squared_hinge".
        learning_rate: "auto" suits any feature scale. A number is eta_0 in `eta_0 / (1 + eta_0 * l2 * t)`, on raw rows.
        l2: the weight of the L2 penalty.
        fit_intercept: learn an intercept, which is not penalised.
        epochs: passes over the rows. "auto" takes about 60,000 steps, in 1 to 100 passes.
        shuffle: visit the rows in a random order.
        class_weight: "balanced", or a weight for each label. It moves predictions, and not probabilities.
        positive: the label that raises an alarm, such as "spam".
        max_false_alarms: the largest share of other rows that may raise one. It holds out up to a quarter of the rows.
        text: columns of a frame to read as text, even if they look like categories.
        category: columns of a frame to read as categories, even if they look like numbers or identifiers.
        word_pairs: text also gives adjacent pairs of words. Under `Words` its certificate is a lower bound.
        word_counts: a word or n-gram counts as often as it occurs, not once.
        char_ngrams: text gives runs of one to four characters in place of words. "auto" does so under a `Typos` threat,
            and for text that is written without spaces.
        random_state: the seed. None draws a fresh one, kept in `seed_`.

    Fitted attributes: `classes_`, `n_features_in_`, `feature_names_in_`, `nbytes_`, `seed_`, `coef_`, `intercept_`,
    `names_nbytes_`, `progressive_error_`, `sketch_`.

    Examples:
        >>> WMSketch(budget="8KB").fit([[0.0], [1.0]] * 20, ["ham", "spam"] * 20).predict([[0.9]]).tolist()
        ['spam']
    """

    kind = "wm"

    size: int | None = None
    depth: int = 1
    mode: str = "projection"
    budget: int | str | None = None

    @property
    def sketch_(self) -> np.ndarray:
        """The vector z: `size` numbers for two classes, else one such row a class."""
        cells = self._sketch.table.astype(np.float64) * learner_of(self._model).scale
        return cells[0] if len(cells) == 1 else cells

    def projection_matrix(self, n_features: int) -> scipy.sparse.csr_matrix:
        """The matrix R, of `size` by `n_features`, with `depth` entries of size `1 / sqrt(depth)` in each column.

        In projection mode `coef_` is `sketch_ @ R`, times the column's factor where the automatic rate rescaled one.
        """
        cells, signs = cells_and_signs(self._sketch, np.arange(n_features))
        entries = signs.ravel().astype(np.float64) / math.sqrt(len(cells))
        columns = np.tile(np.arange(n_features), len(cells))
        return scipy.sparse.csr_matrix(
            (entries, (cells.ravel(), columns)), shape=(self._sketch.table.shape[1], n_features)
        )

    @property
    def _sketch(self) -> Sketch:
        sketch = learner_of(self._model).sketch
        assert sketch is not None
        return sketch


@dataclass(kw_only=True, eq=False, repr=False)
class AWMSketch(OnlineClassifier):
    """The active-set Weight-Median Sketch: the `active` largest weights are exact, and the rest share a sketch.

    Under a threat, a budget goes to the active set alone, as with `size=0`, and each step visits the whole active set.

    Args:
        size: the number of cells in the sketch, by default 2,048. 0 keeps the active set alone.
        depth: the number of hash rows, which must divide `size`.
        active: the number of exact weights, by default 1,024.
        threat: train on this threat's worst case. Only the active set then predicts, and the sketch gathers
            evidence on which features to promote.
        budget: bytes, or a size such as "8KB". It decides `size` and `active`, so that `nbytes_` stays within it.
        loss: "logistic", "smoothed_hinge" or "squared_hinge".
        learning_rate: "auto" suits any feature scale. A number is eta_0 in `eta_0 / (1 + eta_0 * l2 * t)`, on raw rows.
        l2: the weight of the L2 penalty.
        fit_intercept: learn an intercept, which is not penalised.
        epochs: passes over the rows. "auto" takes about 60,000 steps, in 1 to 100 passes.
        shuffle: visit the rows in a random order.
        class_weight: "balanced", or a weight for each label. It moves predictions, and not probabilities.
            Under a threat, None is "balanced".
        positive: the label that raises an alarm, such as "spam".
        max_false_alarms: the largest share of other rows that may raise one. It holds out up to a quarter of the rows.
        text: columns of a frame to read as text, even if they look like categories.
        category: columns of a frame to read as categories, even if they look like numbers or identifiers.
        word_pairs: text also gives adjacent pairs of words. Under `Words` its certificate is a lower bound.
        word_counts: a word or n-gram counts as often as it occurs, not once.
        char_ngrams: text gives runs of one to four characters in place of words. "auto" does so under a `Typos` threat,
            and for text that is written without spaces.
        random_state: the seed. None draws a fresh one, kept in `seed_`.

    Fitted attributes: `classes_`, `n_features_in_`, `feature_names_in_`, `nbytes_`, `seed_`, `coef_`, `intercept_`,
    `names_nbytes_`, `progressive_error_`.

    Examples:
        >>> AWMSketch(budget="8KB").fit([[0.0], [1.0]] * 20, ["ham", "spam"] * 20).predict([[0.9]]).tolist()
        ['spam']
    """

    kind = "awm"

    size: int | None = None
    depth: int = 1
    active: int | None = None
    threat: Threat | None = None
    budget: int | str | None = None
