"""The classifier that withstands poisoned training rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from ironsketch.ensemble.settings import N_MEMBERS, EnsembleSettings
from ironsketch.ensemble.training import continue_ensemble, fit_ensemble
from ironsketch.errors import InputError
from ironsketch.estimators.base import Classifier, check_training
from ironsketch.estimators.online import AWMSketch, OnlineClassifier, OnlineLinear, WMSketch, lock_of
from ironsketch.features.inputs import is_texts
from ironsketch.features.labels import Labels, distinct_labels
from ironsketch.kinds.table import KINDS
from ironsketch.training.settings import plain_settings


@dataclass(eq=False, repr=False)
class Ensemble(Classifier):
    """A vote of online classifiers, each trained on the rows that hash to it. It can be certified against `Poison`.

    Args:
        estimator: an `OnlineLinear`, `WMSketch` or `AWMSketch` whose settings each member takes. It must name the
            columns of a frame that hold text or categories. None means `WMSketch()`. Here a sketch has 2**14 cells
            by default, and `class_weight=None` is "balanced".
        n_members: how many. More withstand more poisoned rows, but each learns from fewer.
        random_state: the seed. None takes the estimator's, or draws a fresh one, kept in `seed_`.

    Fitted attributes: `classes_`, `n_features_in_`, `feature_names_in_`, `nbytes_`, `seed_`.

    Examples:
        >>> texts = [f"{words} {number}" for number in range(50) for words in ("see you at", "win a prize")]
        >>> vote = Ensemble(WMSketch(budget="1KB"), n_members=5, random_state=0).fit(texts, ["ham", "spam"] * 50)
        >>> certify(vote, ["win a prize"], ["spam"], Poison(rows=2)).radius.tolist()
        [3.0]
    """

    kind = "ensemble"

    estimator: OnlineClassifier | None = None
    _: KW_ONLY
    n_members: int = N_MEMBERS
    random_state: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train from scratch. `classes` lists all labels; without it, each needs over `n_members / 2` rows."""
        labels = None if classes is None else Labels.of_values(distinct_labels(classes)[0])
        settings, data = self._settings(self.random_state), check_training(X, y, labels, sample_weight)
        has_keys = is_texts(X) and isinstance(next(iter(X), None), Mapping)
        self.model_ = fit_ensemble(settings, data, classes_given=labels is not None, has_keys=has_keys)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn later rows, once each and in order. They keep the guarantee. A first call is the same as `fit`.

        A row that poison pushes into or out of the first call counts as poisoned too. So end that call's rows at a
        date, and not after a number of rows. Where later calls end does not matter.
        """
        with lock_of(self):
            if not hasattr(self, "model_"):
                return self.fit(X, y, sample_weight, classes)
            model = self.model_
            if classes is not None and not np.array_equal(distinct_labels(classes)[0], self.classes_):
                raise InputError(f"The first call fixed the classes as {model.labels}.")
            given = plain_settings(self._settings(self.seed_))
            if changed := [name for name, value in given.items() if value != model.settings[name]]:
                raise InputError(f"{changed[0]} cannot change once an ensemble has learned. Train a new one.")
            data = check_training(X, y, model.labels, sample_weight, gaps=model.features.keeps_gaps)
            self._of_model_width(data.inputs)
            self.model_ = continue_ensemble(model, data)
        return self

    @classmethod
    def _of_settings(cls, settings: dict[str, Any]) -> Self:
        member = next(each for each in (OnlineLinear, WMSketch, AWMSketch) if each.kind == settings["member"])
        return cls(
            member._of_settings(settings), n_members=settings["n_members"], random_state=settings["random_state"]
        )

    def _settings(self, seed: int | None) -> EnsembleSettings:
        member = WMSketch() if self.estimator is None else self.estimator
        if not isinstance(member, OnlineClassifier):
            raise InputError(f"An ensemble's members are OnlineLinear, WMSketch or AWMSketch, not {member!r}.")
        given = vars(member._settings()) | {"member": member.kind, "n_members": self.n_members}
        return KINDS[self.kind].settings(given | ({} if seed is None else {"random_state": seed}))
