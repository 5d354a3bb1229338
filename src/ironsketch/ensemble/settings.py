"""An ensemble's settings, and what its members share. No training row may decide any of that.

Where the rows would have had a say, training is refused. So a poisoned data set gives the same shared parts, or none.
"""

from __future__ import annotations

import shlex
import warnings
from dataclasses import dataclass, fields, replace

import numpy as np

from ironsketch.errors import DataWarning, InputError
from ironsketch.features.featurizer import Featurizer, Tabular
from ironsketch.features.inputs import Inputs, Matrix
from ironsketch.features.labels import Labels
from ironsketch.readers.cells import Notation
from ironsketch.readers.column_names import listed
from ironsketch.training.class_weights import ClassWeight
from ironsketch.training.columns import column_names
from ironsketch.training.online import online_featurizer
from ironsketch.training.settings import OnlineSettings
from ironsketch.validation import check_choice, check_count

N_MEMBERS, MOST_MEMBERS = 21, 10_001
MEMBER_KINDS = ("linear", "wm", "awm")
ROWS_DECIDE = "In an ensemble, the rows may not decide how they are read, or one could change every member."
_DEFAULT_CELLS = 2**14
_AUTO_STEPS, _MOST_AUTO_EPOCHS = 500, 10


@dataclass(frozen=True, kw_only=True)
class EnsembleSettings(OnlineSettings):
    """The inherited settings are each member's."""

    member: str = "auto"
    n_members: int = N_MEMBERS

    def __post_init__(self) -> None:
        check_count("n_members", self.n_members, 1, MOST_MEMBERS)
        check_choice("member", self.member, ("auto", *MEMBER_KINDS))
        if self.max_false_alarms is not None:
            raise InputError(
                "An ensemble takes no max_false_alarms: one threshold for all members would let a single row change "
                "them all. Move its threshold with class_weight."
            )
        if self.threat is not None:
            raise InputError("An ensemble cannot be trained against a threat. Give the threat to its audit only.")
        self.of_member()

    def of_member(self) -> OnlineSettings:
        given = {field.name: getattr(self, field.name) for field in fields(OnlineSettings)}
        given["kind"] = self.member
        if self.member == "wm" and self.size is None:
            given["size"] = max(_DEFAULT_CELLS // self.depth, 1) * self.depth
        return OnlineSettings(**given)

    def for_features(self, features: Featurizer) -> EnsembleSettings:
        """With the kind of member chosen, from the columns alone."""
        if self.member != "auto":
            return self
        is_exact = features.width is not None and (self.budget, self.size, self.depth) == (None, None, 1)
        return replace(self, member="awm" if self.active else "linear" if is_exact else "wm")

    def damps_words(self, features: Featurizer) -> bool:
        """Whether "auto" means a fixed rate, with common words scaled down. On a few texts that does far better."""
        has_only_words = 0 < len(features.texts) == len(features.types) and not features.characters
        is_open = self.learning_rate == "auto" and self.loss == "logistic" and self.l2 < 1
        return has_only_words and is_open and not self.word_counts

    @property
    def effective_class_weight(self) -> ClassWeight:
        """A vote turns each member's lean towards the common class into a certainty; so classes count alike."""
        return "balanced" if self.class_weight is None else self.class_weight

    def epochs_for(self, rows: int) -> int:
        """`rows` counts one member's own."""
        return min(-(-_AUTO_STEPS // rows), _MOST_AUTO_EPOCHS) if self.epochs == "auto" else int(self.epochs)


def declared_featurizer(settings: EnsembleSettings, inputs: Inputs) -> Featurizer:
    """Columns hold numbers unless they are named as text or categories. Gaps are kept, for each member to fill."""
    text, category = column_names(settings.text), column_names(settings.category)
    if not isinstance(inputs, Matrix):
        text += tuple(name for name in inputs.column_names if name.casefold() == "text" and name not in category)
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # of identifiers, which are refused below
        features = online_featurizer(replace(settings.of_member(), text=text), inputs)
    if not isinstance(features, Tabular):
        return features
    if cause := _left_to_the_rows(features, {*text, *category}, settings):
        raise InputError(f"{ROWS_DECIDE} {cause}")
    check_notation(features, inputs)
    return replace(features, fills={}, kept_apart={}, keeps_gaps=bool(features.numbers))


def _left_to_the_rows(features: Tabular, named: set[str], settings: EnsembleSettings) -> str | None:
    if features.left_out:
        return f"{listed(features.left_out)} looks like an identifier: drop it (--ignore), or name it with --category."
    if not named.issuperset(features.strings):
        kinds = {"text": list(features.texts), "category": features.categories}
        options = shlex.join(word for kind, names in kinds.items() for name in names for word in (f"--{kind}", name))
        arguments = ", ".join(f"{kind}={names}" for kind, names in kinds.items() if names)
        return f"Name the columns that hold no numbers: {options} (in Python, give the member {arguments})."
    if features.characters and settings.char_ngrams == "auto":
        return "This text has few spaces: choose --char-ngrams or --no-char-ngrams (in Python, char_ngrams=)."
    return None


def check_notation(features: Featurizer, inputs: Inputs) -> None:
    """Each file and each later batch may show a decimal mark or an order of dates, which one row could tip."""
    if isinstance(inputs, Matrix) or not features.numbers:
        return
    from ironsketch.readers.frames import file_notation  # Arrow, which LIBSVM files do without
    from ironsketch.readers.inference import with_date_order

    found = file_notation(inputs) or with_date_order(Notation(*features.notation), inputs, features.types)
    if found.decimal == "," or found.day_first is not None:
        raise InputError(f"{ROWS_DECIDE} Write numbers as 1234.5 and dates as 2024-01-31.")


def check_classes_are_common(labels: Labels, counts: np.ndarray, n_members: int) -> None:
    """No certificate covers over half as many rows as there are members, so no class can come or go within one."""
    if counts.min() <= n_members // 2:
        raise InputError(
            f"Only {counts.min():,} of the rows have the label {labels.spellings[counts.argmin()]!r}, so most of the "
            f"{n_members:,} members would never meet it, and poisoned rows could have made that class up. Use at most "
            f"{2 * counts.min() - 1:,} members, remove those rows, or list all labels with --classes (classes=)."
        )
