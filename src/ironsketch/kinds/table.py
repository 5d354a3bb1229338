"""Every kind of model: its settings, how it is fitted, and what else it can do."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from ironsketch.compact.fitting import CompactSettings, fit_compact
from ironsketch.ensemble.files import continue_ensemble_files, fit_ensemble_files
from ironsketch.ensemble.settings import MEMBER_KINDS, EnsembleSettings
from ironsketch.ensemble.training import fit_ensemble
from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.labelled import LabelledRows
from ironsketch.model.model import Model
from ironsketch.scorecard.fitting import fit_scorecard
from ironsketch.training import rbf
from ironsketch.training.files import continue_files, fit_files
from ironsketch.training.online import fit_online
from ironsketch.training.sample import MOST_ROWS
from ironsketch.training.settings import OnlineSettings
from ironsketch.training.tuning import BudgetSettings
from ironsketch.validation import draw_seed


@dataclass(frozen=True, kw_only=True, eq=False)
class Kind:
    name: str  # in a model file, and after --model
    estimator: str  # the name of its class in `ironsketch`
    record: type[Any]  # the dataclass of its settings, with `random_state`; a field named `kind` gets the name
    fit: Callable[[Any, LabelledRows], Model]
    why_not_learn_on: str | None  # None if it can
    why_not_average: str | None
    fit_stream: Callable[..., Model] | None = None  # as `fit_files`. Without it, files are sampled into memory
    learn_on: Callable[..., Model] = continue_files  # from files, if it can
    sample_rows: int = MOST_ROWS  # the most in that sample
    without: Set[str] = frozenset()  # fields of the record that only other kinds use
    options: Set[str] = frozenset()  # what `train` takes for it besides its settings
    from_options: Callable[[dict[str, Any]], dict[str, Any]] = dict  # turns those of `train` into settings
    implied_by: Set[str] = frozenset()  # settings that pick it where no kind is named
    swept_as: Mapping[str, bool] = field(default_factory=dict)  # names in a sweep, and whether each is hardened
    fit_within: Callable[[dict[str, Any], LabelledRows], Model] | None = None  # for a sweep, if it takes no budget
    hardened_as: str = "compact"  # the kind that an audit advises in its place
    takes_weights: bool = True
    is_dense: bool = False  # it needs a fixed set of columns

    @cached_property
    def takes(self) -> frozenset[str]:
        """The names of its settings."""
        return frozenset(each.name for each in fields(self.record)) - {"kind", *self.without}

    @property
    def with_article(self) -> str:
        return f"{'an' if self.name.startswith('e') else 'a'} {self.name}"

    def accepts(self, name: str) -> bool:
        return name in self.takes or name in self.options

    def settings(self, given: Mapping[str, Any]) -> Any:
        """Its record, from those of the given values that it takes, with a fresh seed if there is none."""
        taken = {name: value for name, value in given.items() if name in self.takes}
        if "kind" in self.record.__dataclass_fields__:
            taken["kind"] = self.name
        return self.record(**taken | {"random_state": draw_seed(given.get("random_state"))})

    def check_learns_on(self) -> None:
        if self.why_not_learn_on:
            able = _listed([name for name, kind in KINDS.items() if not kind.why_not_learn_on])
            raise InputError(
                f"This {self.name} model only predicts and cannot learn on: {self.why_not_learn_on}. "
                f"Train a new one on the old and new rows together. The kinds {able} can learn on."
            )

    def check_averages(self) -> None:
        if self.why_not_average:
            able = _listed([name for name, kind in KINDS.items() if not kind.why_not_average])
            raise UnsupportedError(
                f"Models of the kind {self.name} cannot be averaged: {self.why_not_average}. Only {able} models can."
            )


_LINEAR = Kind(
    name="linear",
    estimator="OnlineLinear",
    record=OnlineSettings,
    fit=fit_online,
    why_not_learn_on=None,
    why_not_average=None,
    fit_stream=fit_files,
    without={"size", "depth", "mode", "active", "budget", "threat"},
    options={"classes", "resume", "copies"},
)
_KINDS = (
    _LINEAR,
    replace(
        _LINEAR,
        name="wm",
        estimator="WMSketch",
        without={"active", "threat"},
        implied_by={"size", "depth", "mode"},
        swept_as={"wm": False},
    ),
    replace(
        _LINEAR,
        name="awm",
        estimator="AWMSketch",
        why_not_average="each copy chooses its own active set, and their union outgrows the budget",
        without={"mode"},
        implied_by={"active"},
        swept_as={"awm": False, "hardened-awm": True},
    ),
    Kind(
        name="compact",
        estimator="CompactClassifier",
        record=CompactSettings,
        fit=fit_compact,
        why_not_learn_on="its features were chosen and its weights rounded for the rows that it had",
        why_not_average="each copy chooses its own features and rounds their weights",
        implied_by={"budget", "threat", "positive", "max_false_alarms"},
        swept_as={"compact": True},
    ),
    Kind(
        name="scorecard",
        estimator="Scorecard",
        record=BudgetSettings,
        fit=fit_scorecard,
        why_not_learn_on="its steps were chosen and its points rounded for the rows that it had",
        why_not_average="each copy chooses its own steps and rounds their points",
        swept_as={"scorecard": True},
        hardened_as="scorecard",
        sample_rows=2**20,
    ),
    Kind(
        name="spectral",
        estimator="SpectralClassifier",
        record=rbf.SpectralSettings,
        fit=rbf.fit_spectral_model,
        why_not_learn_on="its graph and eigenvectors come from all its rows at once",
        why_not_average="each copy has its own graph and eigenvectors",
        options={"threat"},
        from_options=rbf.spectral_options,
        hardened_as="prototypes",
        takes_weights=False,
        is_dense=True,
    ),
    Kind(
        name="prototypes",
        estimator="PrototypeClassifier",
        record=rbf.PrototypeSettings,
        fit=rbf.fit_prototype_model,
        why_not_learn_on="its prototypes were placed for the rows that it had",
        why_not_average="the prototypes of one copy do not correspond to those of another",
        from_options=lambda given: {name: value for name, value in given.items() if value != "auto"},
        swept_as={"prototypes": True},
        fit_within=rbf.fit_prototypes_within,
        hardened_as="prototypes",
        takes_weights=False,
        is_dense=True,
    ),
    Kind(
        name="ensemble",
        estimator="Ensemble",
        record=EnsembleSettings,
        fit=fit_ensemble,
        why_not_learn_on=None,
        why_not_average="a member's scaler would have to be chosen from other members' rows",
        fit_stream=fit_ensemble_files,
        learn_on=continue_ensemble_files,
        options={"classes"},
    ),
)
KINDS = {kind.name: kind for kind in _KINDS}
AUTO = replace(_LINEAR, name="auto")  # linear or wm, once the first rows decide


def choose_kind(name: str, given: Set[str]) -> Kind:
    """The kind of that name. For "auto", one that the settings imply, and if possible one that takes them all."""
    if "n_members" in given and name in ("auto", *MEMBER_KINDS):  # the name is then that of its members
        without = set() if name == "auto" else KINDS[name].without
        return replace(KINDS["ensemble"], without=without, from_options=lambda options: options | {"member": name})
    if name != "auto":
        return KINDS[name]
    implied = (kind for kind in KINDS.values() if given & kind.implied_by)
    return max(implied, key=lambda kind: all(map(kind.accepts, given)), default=AUTO)


def _listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}"
