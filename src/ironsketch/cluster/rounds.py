"""Training over partitions: in each round several copies of the model learn apart, and are then averaged.

1. The first partition's first rows fix the featurizer.
2. A pass over all partitions counts the labels and draws a sample. That fixes the classes, the scaler and the names.
3. In each round, several copies of the model each learn one partition. Their average, weighted by rows, starts the next
   round.

An average is less noisy than one copy, but has taken no more steps. So the default number of copies grows with the
steps.

Averaging fails if a copy sees one class only. When any stretch of rows departs from the overall class shares, or
partitions have under 64 rows, workers write their encoded rows to a scratch folder and each copy reads a block of every
partition. Only then do rows move.

What bounds the speed of a large cluster:

- Reading: training reads the data once more than it has epochs, and an audit twice. Shared storage must feed all
  workers.
- Copies: a round uses one worker a copy, so 100 workers need 100 files and, by default, 6.6 million steps.
- Rounds: each waits for its slowest partition, then for four levels of averaging and a trip through the client.
- Mixing: each mixed window takes a read from every stored one, so the reads shrink as the data grows.
- Cells: a default sweep has at most 60 cells and `reproduce` has 17; further workers idle.
- Attacks: an audit's attacks run on the client, on a sample of up to 2,500 rows.
"""

from __future__ import annotations

import copy
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ironsketch.cluster.mixing import Mixture, SharedSpill
from ironsketch.cluster.partitions import Partition, Partitions
from ironsketch.cluster.survey import survey
from ironsketch.cluster.tasks import Lazy, folded, result, results, shared, task
from ironsketch.errors import UnsupportedError
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.inputs import check_inputs
from ironsketch.features.labels import Labels
from ironsketch.model.model import Model
from ironsketch.model.privacy import as_saved
from ironsketch.readers.batch import LabelColumn
from ironsketch.sgd.learner import Learner
from ironsketch.sgd.loop import Examples
from ironsketch.training.label_checks import check_classes
from ironsketch.training.merging import average, check_no_alarm_limit
from ironsketch.training.online import learn_passes, learner_of, visiting_order
from ironsketch.training.settings import OnlineSettings
from ironsketch.training.start import start_model
from ironsketch.training.stream import Window, targets_of, windows
from ironsketch.training.tally import with_last_pass, with_tally
from ironsketch.validation import check_count

# Averaging removes noise but makes no headway, so each copy must take enough steps of its own.
_STEPS_A_COPY = 2**16
_MOST_COPIES = 256
_MIXED_ROUNDS = 8


class _Piece(NamedTuple):
    """What one copy learns in one round."""

    source: Lazy  # gives a Partition, or a Mixture
    number: int
    rows: int


class _Trained(NamedTuple):
    learner: Learner
    rows: int
    confusion: np.ndarray


@dataclass(frozen=True, eq=False)
class _Job:
    """What all partitions share."""

    settings: OnlineSettings
    features: Featurizer
    labels: Labels
    class_weights: np.ndarray

    def windows(self, partition: Partition) -> Iterator[Window]:
        batches = ((check_inputs(X), self._targets(y)) for X, y in partition.batches())
        return windows(batches, self.features.encode_in_parts)

    def _targets(self, y: Any) -> np.ndarray:
        weights = y.weights if isinstance(y, LabelColumn) else None
        if weights is not None and self.settings.class_weight == "balanced":
            raise UnsupportedError(
                "A cluster cannot balance rows that have importance weights; give each class's weight."
            )
        return targets_of(self.labels.codes(y), weights)

    def spill(self, folder: Path, number: int, partition: Partition) -> SharedSpill:
        return SharedSpill(folder / f"{number}.rows", self.windows(partition), self.settings.random_state)

    def learn(self, last_step: int, start: Learner, source: Partition | Mixture, number: int) -> _Trained:
        learner = copy.deepcopy(start)  # a worker gives the same object to each of its tasks
        confusion = np.zeros((len(self.labels),) * 2, np.int64)
        for window in source.windows(number) if isinstance(source, Mixture) else self.windows(source):
            codes = window.arrivals.copy()
            examples = Examples(window.rows, codes, self.class_weights[codes] * window.weights)
            confusion += learn_passes(learner, self.settings, examples, len(self.labels), last_step=last_step)[0]
        return _Trained(learner, learner.steps - start.steps, confusion)


def fit_partitions(
    client: Any,
    partitions: Partitions,
    settings: OnlineSettings,
    *,
    classes: Sequence[str] = (),
    copies: int | None = None,
    scratch: str | Path | None = None,
    on_rows: Callable[[int], None] = lambda rows: None,
) -> Model:
    """The schedule follows from the data and the settings alone, so any cluster gives the same model."""
    check_no_alarm_limit(settings.max_false_alarms)
    check_count("copies", 1 if copies is None else copies, 1)
    found, dataset = survey(client, partitions, settings), partitions.dataset
    labels = Labels.of_spellings(classes) if classes else found.labels(from_files=dataset is not None)
    counts, sample, total = found.counts(labels), found.sample.sample()[0], sum(found.rows)
    if not classes:
        check_classes(labels, counts.sum(axis=0))
    model = start_model(settings, found.features, labels, found.features.encode(sample))
    job = _Job(settings, found.features, labels, settings.class_weights(labels, counts.sum(axis=0)))
    epochs = settings.epochs_for(total)
    copies = copies or int(np.clip(total * epochs // (2 * _STEPS_A_COPY) * 2, 2, _MOST_COPIES))
    parts = zip(partitions.parts, found.rows, strict=True)
    pieces = [_Piece(part, number, rows) for number, (part, rows) in enumerate(parts) if rows]
    with ExitStack() as cleanup:
        if not found.is_mixed(counts):
            count = copies * max(_MIXED_ROUNDS // epochs, 1)
            pieces = cleanup.enter_context(_remixed(client, job, pieces, count, scratch))
        schedule = [_rounds(pieces, copies, settings, epoch) for epoch in range(epochs)]
        model = _train(client, job, model, schedule, on_rows)
    learner_of(model).trim()
    model = replace(
        model,
        names=found.names.with_sample(found.features, learner_of(model), sample),
        calibration=settings.calibration(job.class_weights),
        layout=dataset.layout if dataset else None,
        training=model.training | {"epochs": epochs, "copies": copies, "rounds": sum(map(len, schedule))},
    )
    return as_saved(model)


@contextmanager
def _remixed(
    client: Any, job: _Job, pieces: list[_Piece], count: int, scratch: str | Path | None
) -> Iterator[list[_Piece]]:
    """The same rows in `count` pieces that each hold every class. Their files last for the block."""
    # Cleaning up may race with tasks that an error left running.
    with tempfile.TemporaryDirectory(prefix="ironsketch-", dir=scratch, ignore_cleanup_errors=True) as folder:
        spill = partial(job.spill, Path(folder).absolute())
        spills = results(client, [task(spill, piece.number, piece.source) for piece in pieces])
        mixture = Mixture(list(spills), count)
        source = shared(mixture)
        yield [_Piece(source, number, rows) for number, rows in enumerate(mixture.rows()) if rows]


def _rounds(pieces: list[_Piece], copies: int, settings: OnlineSettings, epoch: int) -> list[list[_Piece]]:
    """One epoch's pieces, in rounds of even width."""
    order = visiting_order(settings, len(pieces), epoch)
    return [[pieces[at] for at in chosen] for chosen in np.array_split(order, -(-len(pieces) // copies))]


def _train(
    client: Any, job: _Job, model: Model, schedule: list[list[list[_Piece]]], on_rows: Callable[[int], None]
) -> Model:
    # An average has taken as many steps as its longest copy.
    last_step = sum(max(piece.rows for piece in pieces) for rounds in schedule for pieces in rounds)
    learn = partial(job.learn, last_step)
    for epoch, rounds in enumerate(schedule):
        for pieces in rounds:
            # Each average comes home, so that a lost worker costs one round at most.
            start = shared(model.predictor)
            copies = [task(learn, start, piece.source, piece.number) for piece in pieces]
            trained = result(client, folded(_averaged, copies))
            model = replace(model, predictor=trained.learner)
            model = (with_last_pass if epoch else with_tally)(model, trained.confusion)
            on_rows(trained.rows)
    return model


def _averaged(copies: list[_Trained]) -> _Trained:
    learners, rows, confusions = zip(*copies, strict=True)
    return _Trained(average(learners, rows), sum(rows), np.sum(confusions, axis=0))
