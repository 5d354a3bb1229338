"""Training any kind of model on files: as a stream, on a sample in memory, or on a cluster."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ironsketch.errors import DataWarning
from ironsketch.kinds.choice import better_kind
from ironsketch.kinds.facts import check_not_one_sided
from ironsketch.kinds.table import KINDS, Kind
from ironsketch.model.model import Model
from ironsketch.model.names import LONGEST_NAME
from ironsketch.readers.dataset import Dataset
from ironsketch.readers.options import ReadOptions
from ironsketch.training.checkpoint import Checkpoints
from ironsketch.training.columns import check_no_new_columns, columns_named
from ironsketch.training.sample import read_sample, read_unlabelled, with_fixed_widths
from ironsketch.training.tally import rows_by_class


@dataclass(frozen=True)
class FileJob:
    paths: list[Path]
    reading: ReadOptions
    given: dict[str, Any]  # settings, and the kind's other options but `resume`
    checkpoint: Path  # scratch files go beside it
    resume: bool
    on_rows: Callable[[int], None]

    def train(self, kind: Kind, *, or_scorecard: bool = False) -> Model:
        """With `or_scorecard`, a scorecard takes the kind's place where it validates better."""
        dataset = Dataset(self.paths, self.reading)
        if or_scorecard and not self.resume and all(map(KINDS["scorecard"].accepts, self.given)):
            kind = better_kind(kind, lambda each: self._settings(each, dataset, random_state=0), dataset)
        if not kind.fit_stream:
            return _with_file_names(self._on_sample(kind, dataset), dataset)
        run = self._run(dataset, (kind.name, self.given))
        model = kind.fit_stream(dataset, self._settings(kind, dataset), classes=self.given.get("classes", ()), **run)
        return _with_file_names(model, dataset)

    def learn_on(self, base: Model) -> Model:
        (kind := KINDS[base.kind]).check_learns_on()
        dataset = Dataset(self.paths, replace(self.reading, layout=base.file_layout, classes=base.labels.spellings))
        if dataset.rereadable and dataset.layout and dataset.layout.header:  # the model's layout skips other columns
            own = Dataset(self.paths[:1], replace(self.reading, labelled=False)).layout
            check_no_new_columns(base, list(own.inputs) if own and own.header else [])
        run = self._run(dataset, (base.settings, base.training, self.given))
        model = kind.learn_on(dataset, base, self.given, **run)
        check_not_one_sided(model, base)
        if not rows_by_class(base).any() and dataset.rereadable:
            _warn_of_one_label(dataset)
        return _with_file_names(replace(model, layout=base.layout), dataset)

    def train_on_cluster(self, kind: Kind, scheduler: str) -> Model:
        from ironsketch.cluster.connection import connected
        from ironsketch.cluster.partitions import file_partitions
        from ironsketch.cluster.rounds import fit_partitions

        kind.check_averages()
        files = file_partitions(self.paths, self.reading)
        assert files.dataset is not None
        settings = self._settings(kind, files.dataset)
        run = {name: self.given[name] for name in self.given.keys() & {"classes", "copies"}}
        with connected(scheduler) as client:
            model = fit_partitions(client, files, settings, scratch=self.checkpoint.parent, on_rows=self.on_rows, **run)
        return _with_file_names(model, files.dataset)

    def _on_sample(self, kind: Kind, dataset: Dataset) -> Model:
        sample, others = read_sample(dataset, most_rows=kind.sample_rows), None
        if path := self.given.get("unlabelled"):
            reading = replace(self.reading, layout=dataset.layout, labelled=False, classes=sample.labels.spellings)
            others = read_unlabelled(Dataset([path], reading))
        if not kind.takes_weights:
            sample.refuse_weights(f"a {kind.name} model")
        if kind.is_dense:
            sample = replace(sample, inputs=with_fixed_widths([sample.inputs])[0])
        model = kind.fit(self._settings(kind, dataset, unlabelled=others), sample)
        return replace(model, layout=dataset.layout, training=model.training | {"rows_in_data": sample.total})

    def _settings(self, kind: Kind, dataset: Dataset, **more: Any) -> Any:
        columns = {"text": dataset.text_columns, "category": columns_named(dataset.layout, self.reading.category)}
        return kind.settings(kind.from_options(self.given) | columns | more)

    def _run(self, dataset: Dataset, job: object) -> dict[str, Any]:
        checkpoints = Checkpoints(self.checkpoint, dataset, (job, self.reading))
        return {"checkpoints": checkpoints, "resume": self.resume, "on_rows": self.on_rows}


def _warn_of_one_label(dataset: Dataset) -> None:
    """For a model that does not know its earlier mix of labels, and so cannot tell if these rows are true to it."""
    seen: set[str] = set()
    for batch in dataset.batches():
        if batch.labels:
            seen |= {batch.labels.spellings[code] for code in set(batch.labels.codes.tolist())}
        if len(seen) > 1:
            return
    for label in seen:
        advice = "Learn on from rows in their true mix."
        warnings.warn(f"All these rows are {label!r}, which pushes every row towards it. {advice}", DataWarning, 2)


def _with_file_names(model: Model, dataset: Dataset) -> Model:
    """Name the features that a file names and its reader turns into ids."""
    names = model.names
    found = {key: name for key, name in dataset.feature_names(names.ids).items() if len(name) <= LONGEST_NAME}
    if not found:
        return model
    words = tuple(found.get(key, word) for key, word in zip(names.ids.tolist(), names.words, strict=True))
    return replace(model, names=replace(names, words=words))
