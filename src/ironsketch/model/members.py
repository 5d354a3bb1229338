"""An ensemble: online learners that vote, scored together in one pass over a row."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.index import KeyIndex, build_index
from ironsketch.features.matrices import row_count, rows_per_block, take, to_sparse
from ironsketch.jit import kernel
from ironsketch.model.linear import MOST_LISTED_WEIGHTS, LinearScore
from ironsketch.model.names import Names
from ironsketch.model.votes import VoteScore, count_votes
from ironsketch.readers.rows import DenseRows, Rows, SparseRows
from ironsketch.sgd.active import active_set
from ironsketch.sgd.learner import Learner, fresh_state
from ironsketch.sgd.scaling import Scaler
from ironsketch.sgd.sketch import Sketch, empty_sketch, fill_medians
from ironsketch.threads import map_blocks

_BLOCK_PRODUCTS = 2**24


@dataclass(frozen=True, eq=False)
class Members:
    """Every part of a member comes from its own training rows alone. All members share their hashes."""

    learners: tuple[Learner, ...]
    fills: np.ndarray  # float32, by member and column of numbers: what a gap reads as
    class_weights: np.ndarray  # by member and class; they stay fixed, so later rows may come in batches of any size
    learns_on: ClassVar[bool] = True

    @property
    def nbytes(self) -> int:
        return sum(learner.nbytes for learner in self.learners) + self.fills.nbytes + self.class_weights.nbytes

    def is_consistent(self, outputs: int, width: int | None) -> bool:
        if not 0 < len(self.learners) == len(self.fills) == len(self.class_weights) or self.fills.ndim != 2:
            return False
        sketches = map(_shared_sketch, self.learners)
        hashes = {(sketch.keys.tobytes(), sketch.table.shape, sketch.median) for sketch in sketches}
        is_whole = all(learner.is_consistent(outputs, width) for learner in self.learners)
        return is_whole and len(hashes) == 1 and self.class_weights.shape[1:] == (max(outputs, 2),)

    def facts(self, settings: dict[str, Any]) -> dict[str, Any]:
        each = self.learners[0].facts(settings)
        shared: dict[str, Any] = {name: each[name] for name in ("size", "depth") if name in each}
        return {"members": len(self.learners), "member": settings["member"], **shared}

    @cached_property
    def table(self) -> MemberTable:
        return _table_of(self)

    @cached_property
    def mean(self) -> Learner:
        """About the members' mean, which names features and leads attacks. It never predicts."""
        table, first, limit = self.table, self.learners[0], np.finfo(np.float32).max
        outputs, ids = len(first.state.intercept), table.listed.ids[1 : len(table.own)]

        def mean(by_lane: np.ndarray) -> np.ndarray:
            return by_lane.reshape(len(by_lane), len(self.learners), outputs).mean(axis=1).T.clip(-limit, limit)

        sketch = table.hashes._replace(table=np.asfortranarray(mean(table.cells * table.scales), np.float32))
        store = active_set(ids, mean(table.own[1:]), max(len(ids), 1), sketch, predicts=True)
        state = fresh_state(outputs)._replace(intercept=mean(table.intercepts[None])[:, 0].copy())
        return Learner(store, state, first.config, Scaler())


class MemberTable(NamedTuple):
    """All members' weights for a feature lie side by side. A lane is one output of one member."""

    listed: KeyIndex  # the ids that some member scales or holds exactly
    own: np.ndarray  # their weights, by slot and lane
    fills: np.ndarray  # by column of numbers and lane
    hashes: Sketch  # where the other ids land
    cells: np.ndarray  # by cell and lane
    scales: np.ndarray  # by lane, from cells to weights
    intercepts: np.ndarray


def _shared_sketch(learner: Learner) -> Sketch:
    return learner.sketch or empty_sketch(len(learner.state.intercept), 0, 1, 0, median=False)


def _table_of(members: Members) -> MemberTable:
    learners, outputs = members.learners, len(members.learners[0].state.intercept)
    listed = [ids.astype(np.uint64) for learner in learners for ids in (learner.own_ids, learner.scaler.ids)]
    ids = np.unique(np.concatenate([np.arange(members.fills.shape[1], dtype=np.uint64), *listed]))
    if len(ids) * len(learners) * outputs > MOST_LISTED_WEIGHTS:
        raise InputError(f"{len(ids):,} features are too many for each member to hold exactly; use wm members.")
    own = np.zeros((len(ids) + 1, len(learners), outputs))
    for at, learner in enumerate(learners if len(ids) else ()):
        own[1:, at] = learner.weights(ids).T
    sketches = list(map(_shared_sketch, learners))
    return MemberTable(
        build_index(ids),
        own.reshape(len(own), -1),
        np.ascontiguousarray(members.fills.T.repeat(outputs, axis=1), np.float64),
        sketches[0]._replace(table=np.ascontiguousarray(sketches[0].table)),
        np.ascontiguousarray(np.concatenate([sketch.table for sketch in sketches]).T),
        np.repeat([learner.scale for learner in learners], outputs),
        np.concatenate([learner.intercept for learner in learners]),
    )


@dataclass(frozen=True, eq=False)
class EnsembleScore(VoteScore):
    members: Members
    names: Names = field(default_factory=Names)

    @property
    def voter_count(self) -> int:
        return len(self.members.learners)

    def votes(self, rows: Rows) -> np.ndarray:
        table, outputs = self.members.table, self.labels.outputs
        lanes, depth = len(table.scales), len(table.hashes.keys)

        def of_block(block: slice) -> np.ndarray:
            part = to_sparse(take(rows, block))
            part = SparseRows(part.indptr, np.asarray(part.ids, np.uint64), np.asarray(part.values, np.float64))
            sums = np.tile(table.intercepts, (row_count(part), 1))
            _add_up(part, table, np.empty(depth * lanes, np.float32), np.empty(lanes, np.float32), sums)
            choices = sums > 0 if outputs == 1 else sums.reshape(len(sums), self.voter_count, outputs).argmax(axis=2)
            return count_votes(choices, len(self.labels))

        return np.concatenate(map_blocks(of_block, row_count(rows), rows_per_block(rows, _BLOCK_PRODUCTS // lanes)))

    def depends_on(self, ids: np.ndarray) -> np.ndarray:
        return np.count_nonzero(self.members.mean.weights(ids), axis=0) > 0

    def member(self, number: int) -> LinearScore:
        """One member as a model of its own."""
        return self.linear(self.members.learners[number], self.members.fills[number])

    def linear(self, weights: Learner, fills: np.ndarray) -> LinearScore:
        features = self.features
        if features.keeps_gaps:
            named = dict(zip(features.numbers, fills.tolist(), strict=True))
            features = replace(features, fills=named, keeps_gaps=False)  # type: ignore[type-var]
        return LinearScore(features, self.labels, weights, self.names, takes_gaps=self.features.keeps_gaps)


def filled(rows: Rows, fills: np.ndarray) -> Rows:
    """The rows with each gap read as its column's fill."""
    if not len(fills) or not (gaps := np.isnan(rows.values)).any():
        return rows
    values = rows.values.copy()
    values[gaps] = fills[gaps.nonzero()[1] if isinstance(rows, DenseRows) else rows.ids[gaps]]
    return rows._replace(values=values)


@kernel()
def _add_up(rows: SparseRows, table: MemberTable, terms: np.ndarray, estimates: np.ndarray, sums: np.ndarray) -> None:
    """Every branch adds `value * weight` with the member's own bits, so no member's score depends on another's ids."""
    lanes, depth, scales = np.uint64(len(table.scales)), len(table.hashes.keys), table.scales
    for row in range(len(sums)):
        (start, count), total = rows.span(row), sums[row]
        for at in range(count):
            key, value = rows.id_at(start, at), rows.value_at(start, at)
            slot = table.listed.slot_of(key)
            if slot:
                own = table.own[slot]
                if np.isnan(value) and key < len(table.fills):
                    for lane in range(lanes):
                        total[lane] += table.fills[key, lane] * own[lane]
                else:
                    for lane in range(lanes):
                        total[lane] += value * own[lane]
            elif depth == 1:
                cell, sign = table.hashes.locate_id(key, 0)
                cells, signed = table.cells[cell], value * sign
                for lane in range(lanes):
                    total[lane] += signed * (cells[lane] * scales[lane])
            elif depth:
                for lane in range(lanes):
                    estimates[lane] = 0
                for level in range(np.uint64(depth)):
                    cell, sign = table.hashes.locate_id(key, level)
                    for lane in range(lanes):
                        terms[level * lanes + lane] = term = table.cells[cell, lane] * sign
                        estimates[lane] += term
                for lane in range(lanes):  # in float32, as `Sketch.combine` does
                    estimates[lane] *= np.float32(1 / math.sqrt(depth))
                if table.hashes.median:
                    fill_medians(terms, depth, lanes, estimates)
                for lane in range(lanes):
                    total[lane] += value * (estimates[lane] * scales[lane])
