"""A data set as windows of encoded rows that can be read pass after pass."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np

from ironsketch.atomic import blamed_on
from ironsketch.features.inputs import Inputs
from ironsketch.model.model import Model
from ironsketch.model.names import Names
from ironsketch.readers.dataset import Dataset
from ironsketch.threads import read_ahead
from ironsketch.training.held_out import HeldOut
from ironsketch.training.naming import NameFinder
from ironsketch.training.online import online_featurizer
from ironsketch.training.settings import OnlineSettings
from ironsketch.training.spill import Spill
from ironsketch.training.stream import Stream, Window, windows


class WindowSource:
    """It leaves out the rows that are held for a threshold, and gathers display names on the first whole pass."""

    def __init__(self, dataset: Dataset, settings: OnlineSettings, base: Model | None) -> None:
        self.stream, self._settings, self._names = Stream(dataset), settings, base.names if base else Names()
        self.features = base.features if base else online_featurizer(settings, self.stream.first_rows())
        self._chose_features = base is None
        self.held_out = None if settings.max_false_alarms is None else HeldOut(settings.max_false_alarms)
        self.finder: NameFinder | None = None  # set once a pass has reached the end
        self._read: Callable[[], Iterator[Window]] = lambda: windows(self._batches(), self.features.encode_in_parts)
        self._only_window: Window | None = None  # data this small is kept, even from a pipe

    @property
    def can_repeat(self) -> bool:
        return self.stream.dataset.rereadable or self._only_window is not None

    def one_pass(self) -> Generator[Window]:
        if self._only_window:
            yield self._only_window
            return
        with closing(read_ahead(self._read())) as parts:
            for number, window in enumerate(parts):
                self._only_window = window if window.is_last and not number else None
                yield window

    def survey(self, cleanup: ExitStack, folder: Path | None) -> None:
        """Read everything once, to meet every label and, if shuffling, to mix the rows in a file in `folder`."""
        if self._settings.shuffle:
            cleanup.enter_context(blamed_on(f"a temporary file in {Path(folder or tempfile.gettempdir()).absolute()}"))
            file = cleanup.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
            spill = Spill(file, self.one_pass(), self._settings.random_state)
            self._read, self._only_window = partial(spill.mixed_windows, file), None
        else:
            for _ in self.one_pass():
                pass

    def _batches(self) -> Iterator[tuple[Inputs, np.ndarray]]:
        batches = self.held_out.others(self.stream.batches()) if self.held_out else self.stream.batches()
        if self.finder:
            yield from batches
            return
        holds_words = self._settings.holds_words(len(self.stream.spellings))
        finder = NameFinder(self._names, self.features, holds_words=holds_words)
        for inputs, targets in batches:
            finder.see(inputs)
            yield inputs, targets
        if self._chose_features:
            finder.refuse_late_spellings()
        self.finder = finder
