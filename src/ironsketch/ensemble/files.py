"""Training an ensemble on files and pipes, in flat memory."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ironsketch.atomic import blamed_on
from ironsketch.ensemble.naming_checks import RecordKeys, check_named, check_one_spelling
from ironsketch.ensemble.partition import key_edges, member_of, row_keys
from ironsketch.ensemble.settings import EnsembleSettings, check_classes_are_common, check_notation, declared_featurizer
from ironsketch.ensemble.training import (
    Share,
    learn_later_rows,
    members_of,
    sorted_by_content,
    taken,
    train_members,
    with_names,
)
from ironsketch.errors import InputError
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.inputs import Inputs
from ironsketch.features.labels import Labels
from ironsketch.features.matrices import row_lengths, take
from ironsketch.model.model import Model
from ironsketch.model.names import Names
from ironsketch.model.privacy import as_saved
from ironsketch.readers.dataset import Dataset
from ironsketch.sgd.loop import Examples
from ironsketch.threads import read_ahead
from ironsketch.training.checkpoint import Checkpoints
from ironsketch.training.naming import NameFinder
from ironsketch.training.spill import Spill, window_of
from ironsketch.training.stream import Stream, Window, windows

PART_SIZE = 2_500_000  # the entries that a member holds at once; a row counts for a few more than it has
_ROW_OVERHEAD = 8
_KEYED = np.dtype([("key", np.int64), ("size", np.int64), ("arrival", np.int32), ("weight", np.float64)], align=True)


def fit_ensemble_files(
    dataset: Dataset,
    settings: EnsembleSettings,
    *,
    classes: Sequence[str] = (),
    checkpoints: Checkpoints | None = None,
    resume: bool = False,
    on_rows: Callable[[int], None] = lambda rows: None,
) -> Model:
    """Read the rows once into a temporary file, from which each member reads its own. No checkpoint is kept."""
    check_named(dataset)
    stream, columns = Stream(dataset), RecordKeys(dataset.layout.inputs if dataset.layout and dataset.has_keys else ())
    features = declared_featurizer(settings, columns.in_fixed_order(stream.first_rows()))
    finder = NameFinder(Names(), features, holds_words=False)
    folder = Path(checkpoints.path.parent if checkpoints else tempfile.gettempdir())
    edges, counts = key_edges(settings.n_members), []  # each window's rows, by member

    def sorted_windows() -> Iterator[Window]:
        for window in _windows(stream, features, (finder.see, columns.see), on_rows):
            targets = np.zeros(len(window.targets), _KEYED)
            targets["key"], targets["size"] = row_keys(window.rows, settings.random_state), row_lengths(window.rows)
            targets["arrival"], targets["weight"] = window.arrivals, window.weights
            counts.append(np.bincount(member_of(targets["key"], settings.n_members), minlength=settings.n_members))
            order = np.argsort(targets["key"])
            yield Window(take(window.rows, order), targets[order], window.is_last)

    with blamed_on(f"a temporary file in {folder.absolute()}"), tempfile.TemporaryFile(dir=folder) as file:
        spill = Spill(file, sorted_windows(), None)
        columns.check_are_common(features, settings.n_members)
        labels = Labels.of_spellings(classes) if classes else stream.labels()
        stored = _Stored(spill, file, labels.codes_of(stream.spellings), len(labels))
        stops = np.cumsum(counts, axis=1).T
        firsts = stops - np.transpose(counts)
        if not classes:
            check_one_spelling(stream.all_spellings)
            by_class = sum(
                np.bincount(codes, minlength=len(labels)) for codes, _ in stored.targets(firsts[0], stops[-1])
            )
            check_classes_are_common(labels, np.asarray(by_class), settings.n_members)
        model = train_members(settings, features, labels, map(stored.share, firsts, stops, edges, edges[1:]))
    return as_saved(with_names(replace(model, layout=dataset.layout), finder.names(members_of(model).mean)))


def continue_ensemble_files(
    dataset: Dataset, base: Model, given: dict[str, Any], *, on_rows: Callable[[int], None], **_checkpointing: Any
) -> Model:
    if given:
        raise InputError(f"An ensemble learns on in one pass, under its own settings, so {min(given)} cannot be given.")
    stream, model, finder = Stream(dataset), base, NameFinder(base.names, base.features, holds_words=False)
    for window in _windows(stream, base.features, (finder.see,), on_rows):
        codes = base.labels.codes_of(list(stream.spellings))[window.arrivals]
        model = learn_later_rows(model, Examples(window.rows, codes, window.weights))
    return as_saved(with_names(model, finder.names(members_of(model).mean)))


def _windows(
    stream: Stream, features: Featurizer, watchers: Sequence[Callable[[Inputs], None]], on_rows: Callable[[int], None]
) -> Iterator[Window]:
    def batches() -> Iterator[tuple[Inputs, np.ndarray]]:
        for inputs, targets in stream.batches():
            check_notation(features, inputs)
            for see in watchers:
                see(inputs)
            yield inputs, targets

    for window in read_ahead(windows(batches(), features.encode_in_parts)):
        yield window
        on_rows(len(window.targets))


@dataclass(frozen=True)
class _Stored:
    """Windows that are each sorted by key, so that any range of keys is one span of each."""

    spill: Spill
    file: BinaryIO
    codes: np.ndarray  # by arrival
    classes: int

    def targets(self, firsts: np.ndarray, stops: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return ((self.codes[targets["arrival"]], targets) for targets in self.spill.targets(self.file, firsts, stops))

    def share(self, firsts: np.ndarray, stops: np.ndarray, least_key: int, stop_key: int) -> Share:
        """A member's rows, cut by key into as many parts as its own size calls for."""
        rows = int((stops - firsts).sum())
        size = sum(int(targets["size"].sum()) for _, targets in self.targets(firsts, stops)) + _ROW_OVERHEAD * rows
        edges = np.linspace(least_key, stop_key, -(-size // PART_SIZE) + 1).astype(np.int64)
        cuts = firsts + np.transpose([np.searchsorted(each["key"], edges) for _, each in self.targets(firsts, stops)])
        spans = [(first, stop) for first, stop in itertools.pairwise(cuts) if (stop > first).any()]
        totals = np.zeros(self.classes)
        for span in spans:  # in the order of content, since a sum's rounding would show where the windows end
            targets = np.concatenate([each for _, each in self.targets(*span)])
            codes = self.codes[targets["arrival"]]
            order = sorted_by_content(targets["key"], codes, targets["weight"])
            totals += np.bincount(codes[order], targets["weight"][order], self.classes)
        return Share(rows, totals, (self._part(*span) for span in spans))

    def _part(self, firsts: np.ndarray, stops: np.ndarray) -> Examples:
        window = window_of(self.spill.blocks(self.file, firsts, stops), is_last=False)
        examples = Examples(window.rows, self.codes[window.arrivals], window.weights)
        return taken(examples, sorted_by_content(window.targets["key"], examples.codes, examples.weights))
