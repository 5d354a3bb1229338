"""An online learner as plain data: a store, the loop's state, and the weights that they stand for."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from ironsketch.errors import InputError
from ironsketch.features.matrices import row_lengths, rows_per_block
from ironsketch.readers.rows import Rows
from ironsketch.sgd.loop import DECAY, Examples, PlainStep, SGDConfig, SGDState, run_steps
from ironsketch.sgd.losses import LOSSES
from ironsketch.sgd.scaling import Scaler
from ironsketch.sgd.sketch import Sketch, largest_weight
from ironsketch.sgd.store import REWRITTEN_AHEAD, Store
from ironsketch.threads import read_ahead

Chunk: TypeAlias = tuple[Examples, np.ndarray]  # rows, and the order to visit them in

_WORK_PER_CALL = 2**23  # a kernel call cannot be interrupted, so each gets some milliseconds of work
_STAGED_PER_CALL = 2**18
_NEWCOMERS_PER_CALL = 2**16


def array_bytes(record: Any) -> int:
    """The bytes in a tuple's arrays, those of nested tuples included."""
    return sum(array_bytes(part) if isinstance(part, tuple) else getattr(part, "nbytes", 0) for part in record)


def all_finite(record: Any) -> bool:
    """Whether all arrays in some nested tuples and dataclasses are finite."""
    if is_dataclass(record):
        record = tuple(getattr(record, field.name) for field in fields(record))
    if isinstance(record, tuple):
        return all(map(all_finite, record))
    return not isinstance(record, np.ndarray) or record.dtype.kind != "f" or bool(np.isfinite(record).all())


def fresh_state(outputs: int) -> SGDState:
    return SGDState(np.zeros(outputs), np.ones(2), np.zeros(1, np.int64))


@dataclass(eq=False)
class Learner:
    store: Store
    state: SGDState
    config: SGDConfig
    scaler: Scaler
    grows: bool = False  # the active set takes in every id that it meets
    learns_on: ClassVar[bool] = True

    @property
    def nbytes(self) -> int:
        return array_bytes(self.store) + array_bytes(self.state) + self.scaler.nbytes

    @property
    def steps(self) -> int:
        return int(self.state.steps[0])

    @property
    def scale(self) -> float:
        """From stored weights to the weights of scaled columns."""
        return float(self.state.scalars[DECAY]) * self.scaler.gain

    @property
    def sketch(self) -> Sketch | None:
        return self.store.sketch

    @property
    def holds_ids(self) -> bool:
        return self.store.holds_ids

    def is_consistent(self, outputs: int, width: int | None) -> bool:
        return (
            [part.shape for part in self.state] == [(outputs,), (2,), (1,)]
            and self.config.loss in LOSSES.values()
            and len(self.scaler.ids) == len(self.scaler.offsets) == len(self.scaler.factors)
            and self.store.is_consistent(outputs, width)
        )

    def facts(self, settings: dict[str, Any]) -> dict[str, Any]:
        if self.sketch is None or self.grows:
            return {}
        exact = {"exact_weights": len(self.own_ids)} if self.holds_ids else {}
        return {"size": self.sketch.table.shape[1], "depth": settings["depth"], **exact}

    def learn(
        self,
        examples: Examples,
        order: np.ndarray,
        *,
        last_step: int = 0,
        adversary: Any = None,
        width: int | None = None,
        frugal: bool = False,
    ) -> np.ndarray:
        """Take one step on each scaled row in `order`, and return the class predicted just before each.

        A sketch refuses ids from `width` on. Other stores trust them. With `frugal` a growing store first counts
        its newcomers, which is slower, but leaves nothing to `trim` if there are none.
        """
        if adversary is None:  # an adversarial step reads all of an output's weights in a run
            self.store = self.store.laid_out_for(examples.rows)
        work = self.store.workspace(len(self.state.intercept), int(row_lengths(examples.rows).max(initial=0)))
        predicted, done = np.empty(len(order), np.int32), 0
        for part, visits in self._chunks(examples, order, self._rows_per_call(examples.rows, adversary), width):
            store, gain = self.store.for_loop(self.scaler.gain)
            if self.grows:
                self.store = self.store.with_room_for(part.rows, visits, frugal)
                store = self.store.growing
            step, answers = adversary or PlainStep(), predicted[done:]
            if not run_steps(part, visits, store, step, self.config, self.state, gain, last_step, work, answers):
                raise self._divergence()
            done += len(visits)
        if not self.config.automatic and not all_finite(self.store):  # a last step can overflow unseen
            raise self._divergence()
        return predicted

    def _rows_per_call(self, rows: Rows, adversary: Any) -> int:
        entries = _WORK_PER_CALL // len(self.state.intercept)
        if self.sketch is not None:
            staged = _NEWCOMERS_PER_CALL if self.grows else _STAGED_PER_CALL // max(len(self.sketch.keys), 1)
            entries = min(entries, staged)
        block = rows_per_block(rows, entries)
        return block if adversary is None else min(block, adversary.rows_per_call)

    def _chunks(self, examples: Examples, order: np.ndarray, block: int, width: int | None) -> Iterator[Chunk]:
        """The pass in pieces, as the store takes them. Pieces that must be rewritten are made on another thread."""
        rows, codes, weights = examples
        pieces = (order[first : first + block] for first in range(0, len(order), block))
        if (rewrite := self.store.rewrite_for(rows, self.scaler.gain, width)) is None:
            return ((examples, piece) for piece in pieces)
        chunks = (
            (Examples(rewrite(rows, piece), codes[piece], weights[piece]), np.arange(len(piece))) for piece in pieces
        )
        return read_ahead(chunks, REWRITTEN_AHEAD) if len(order) > block else chunks

    def _divergence(self) -> InputError:
        advice = "A value is too large." if self.config.automatic else 'Lower learning_rate, or use "auto".'
        return InputError(f"Training diverged by step {self.steps + 1:,}. {advice}")

    def trim(self) -> None:
        """Give back the room that a growing store has kept for newcomers."""
        if self.grows:
            self.store = self.store.trimmed()

    def weights(self, ids: np.ndarray) -> np.ndarray:
        """The weights that predict, in the input's units, by output and id."""
        weights = self.store.look_up(ids, len(self.state.intercept), self.scale)
        if len(self.scaler.ids):
            weights *= self.scaler.of_ids(ids)[1]
        return np.ascontiguousarray(weights)

    @property
    def intercept(self) -> np.ndarray:
        if not len(self.scaler.ids):
            return self.state.intercept.copy()
        return self.state.intercept - self.weights(self.scaler.ids) @ self.scaler.offsets

    def shifted(self, change: np.ndarray) -> Learner:
        """A copy with `change` added to the intercept."""
        moved = copy.deepcopy(self)
        moved.state.intercept[:] += change
        return moved

    @property
    def own_ids(self) -> np.ndarray:
        """The ids that have a weight of their own."""
        return self.store.own_ids

    def shared_bound(self, mixture: np.ndarray) -> float:
        """A bound on `|mixture @ weights|` for any other word or category; 0 if no sketch predicts."""
        if (sketch := self.store.predicting.sketch) is None:
            return 0.0
        involved = np.flatnonzero(mixture)
        tables = sketch.table[involved].astype(np.float64)
        bound = largest_weight(sketch, mixture[involved] @ tables)
        if len(sketch.keys) > 1:  # estimates are combined in float32
            bound += 2**-22 * len(sketch.keys) * sum(largest_weight(sketch, table) for table in tables)
        return bound * self.scale

    @property
    def shared_rarity(self) -> float:
        """About one id in this many attains `shared_bound`: it must hit the worst cell and sign of every row."""
        depth, size = (len(self.sketch.keys), self.sketch.table.shape[1]) if self.sketch else (0, 0)
        return (2 * size / max(depth, 1)) ** min(depth, 30)
