"""What the threats to text share: the columns that they may change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.featurizer import Featurizer
from ironsketch.threats.threat import Threat


@dataclass(frozen=True)
class TextThreat(Threat):
    """One budget for all the text columns in `column`, or for every one if that is None."""

    column: str | Sequence[str] | None = field(default=None, kw_only=True)
    changes_text = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.column is not None:
            names = tuple(map(str, [self.column] if np.ndim(self.column) == 0 else self.column))
            if not names:
                raise InputError("column is empty: name the text columns that may change, or leave it None for all.")
            object.__setattr__(self, "column", names[0] if len(names) == 1 else names)

    @property
    def named_columns(self) -> tuple[str, ...]:
        return (self.column,) if isinstance(self.column, str) else tuple(self.column or ())

    def free_columns(self, features: Featurizer) -> list[str]:
        kind = type(self).__name__
        if not features.texts:
            raise UnsupportedError(f"{kind} changes text, and this model reads none. Try Linf, L2 or Columns.")
        named = [features.column_named(column) for column in self.named_columns]
        if others := [column for column in named if column not in features.texts]:
            raise InputError(f"{kind} changes text, and {others[0]!r} is not among {list(features.texts)}.")
        return [column for column in features.texts if column in named or not named]
