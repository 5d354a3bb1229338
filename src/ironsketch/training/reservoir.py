"""A bounded, uniform sample of a stream of rows, the same however the stream is cut into batches."""

import numpy as np

from ironsketch.features.inputs import Inputs, Matrix, input_count, take_inputs
from ironsketch.features.matrices import row_lengths, stack
from ironsketch.features.readings import string_buffers

_NOTE = np.dtype(
    [("priority", np.float64), ("size", np.int64), ("code", np.int32), ("position", np.int64), ("weight", np.float64)]
)


class Reservoir:
    """Keeps the rows whose positions hash lowest, up to a number of rows and a total size.

    A row's size is its numbers plus a sixth of its bytes of text, which is about its features.
    """

    def __init__(self, most_rows: int, most_size: int) -> None:
        self.seen = 0
        self._most_rows, self._most_size = most_rows, most_size
        self._threshold = 1.0
        self._parts: list[Inputs] = []
        self._notes: list[np.ndarray] = []
        self._rows = self._size = 0

    def offer(
        self,
        inputs: Inputs,
        codes: np.ndarray | None = None,
        *,
        among: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        """Consider the next rows of the stream, or those of them that `among` flags."""
        positions = np.arange(self.seen, self.seen + input_count(inputs))
        priorities = priorities_of(positions) if among is None else np.where(among, priorities_of(positions), 1.0)
        self.seen += len(priorities)
        if len(priorities) > self._most_rows:
            self._threshold = min(self._threshold, np.partition(priorities, self._most_rows)[self._most_rows])
        chosen = np.flatnonzero(priorities < self._threshold)
        if not len(chosen):
            return
        self._parts.append(inputs if len(chosen) == len(priorities) else take_inputs(inputs, chosen))
        notes = np.zeros(len(chosen), _NOTE)
        notes["priority"], notes["size"] = priorities[chosen], _sizes(self._parts[-1])
        notes["code"] = 0 if codes is None else codes[chosen]
        notes["weight"] = 1.0 if weights is None else weights[chosen]
        notes["position"] = positions[chosen]
        self._notes.append(notes)
        self._rows, self._size = self._rows + len(chosen), self._size + int(notes["size"].sum())
        if self._rows > 1.5 * self._most_rows or self._size > 1.5 * self._most_size:
            self._shrink()

    def sample(self) -> tuple[Inputs, np.ndarray]:
        """The kept rows in stream order, and their codes."""
        self._shrink()
        return self._parts[0], self._notes[0]["code"].copy()

    def weights(self) -> np.ndarray:
        """Of the rows of `sample`."""
        self._shrink()
        return self._notes[0]["weight"].copy()

    def positions(self) -> np.ndarray:
        """Where the rows of `sample` came in the stream."""
        if not self._parts:
            return np.zeros(0, np.int64)
        self._shrink()
        return self._notes[0]["position"].copy()

    def _shrink(self) -> None:
        inputs, notes = join_inputs(self._parts), np.concatenate(self._notes)
        order = np.argsort(notes["priority"])
        fitting = np.searchsorted(np.cumsum(notes["size"][order]), self._most_size, side="right")
        count = max(1, min(int(fitting), self._most_rows, int(np.count_nonzero(notes["priority"] < self._threshold))))
        if count < len(order):
            self._threshold = min(self._threshold, notes["priority"][order[count]])
            kept = np.sort(order[:count])
            inputs, notes = take_inputs(inputs, kept), notes[kept]
        self._parts, self._notes = [inputs], [notes]
        self._rows, self._size = len(notes), int(notes["size"].sum())


def join_reservoirs(reservoirs: list[Reservoir]) -> Reservoir:
    """A new reservoir, as if it had been offered all their rows. Each must have begun at its own `seen`."""
    joined = Reservoir(reservoirs[0]._most_rows, reservoirs[0]._most_size)
    joined.seen = reservoirs[-1].seen
    joined._threshold = min(reservoir._threshold for reservoir in reservoirs)
    joined._parts = [part for reservoir in reservoirs for part in reservoir._parts]
    joined._notes = [notes for reservoir in reservoirs for notes in reservoir._notes]
    if joined._parts:
        joined._shrink()
    return joined


def join_inputs(parts: list[Inputs]) -> Inputs:
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], Matrix):
        return Matrix(stack([part.rows for part in parts]), parts[0].width)
    import pyarrow as pa

    return pa.concat_tables(parts, promote_options="permissive")  # a frame's partitions may differ in types


def priorities_of(positions: np.ndarray) -> np.ndarray:
    bits = (positions + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return (bits >> np.uint64(11)) / 2**53


def _sizes(inputs: Inputs) -> np.ndarray:
    if isinstance(inputs, Matrix):
        return row_lengths(inputs.rows)
    sizes = np.full(inputs.num_rows, inputs.num_columns)
    for cells in inputs.columns:
        if str(cells.type) in ("string", "large_string"):
            sizes += np.diff(string_buffers(cells)[1]) // 6
    return sizes
