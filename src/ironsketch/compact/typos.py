"""Training character n-grams against typos: each step sees rows without what the worst edits would destroy.

Where one class attacks, no n-gram may favour another class, so edits can make nothing of use; only length may count
against it. Where several attack, each edit is charged for the worst features that it could make.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ironsketch.blas import one_blas_thread
from ironsketch.compact.added_words import AddedWords
from ironsketch.compact.pruning import Pool
from ironsketch.compact.quantising import TOP_LEVEL
from ironsketch.features.featurizer import Featurizer
from ironsketch.features.index import build_index, find_slots
from ironsketch.features.inputs import Inputs
from ironsketch.features.matrices import indptr_of, take_sparse, to_sparse
from ironsketch.model.weights import Listed
from ironsketch.readers.rows import DenseRows, SparseRows
from ironsketch.threats.text.coverage import Intervals, mark_destroyed, worst_places
from ironsketch.threats.text.creation import free_features, growths
from ironsketch.threats.text.exposure import exposure_of, row_blocks
from ironsketch.threats.text.typos import Typos
from ironsketch.threats.threat import Threat

_CANDIDATES, _CUT = 9, 3  # times the features that fit; each stage keeps one in `_CUT`
_STAGE_STEPS, _FINAL_STEPS = 80, 240
_ATTACKED_BATCH, _OTHER_BATCH = 256, 1024
_BATCH_ENTRIES = 2**17
_MOST_BLOCKS = 64  # of attacking rows' text, in one stage
_RATE = 0.03
_INTERCEPT_RATE = 0.3
_PENALTY = 3.0  # on the squared weights, against the loss summed over the rows
_UNTOUCHED = 0.7  # of a sole attacking class's loss is on its rows as they are, for more recall at equal false alarms


class _Occurrences(NamedTuple):
    """Those of the candidate features, in some rows."""

    intervals: Intervals
    columns: np.ndarray

    def destroyed(self, rows: np.ndarray, margins: np.ndarray, pairs: np.ndarray, edits: int) -> SparseRows:
        """What the worst edits take from some rows. `margins[pairs[i]]` are the weights that matter to the i-th."""
        old = self.intervals
        indptr, at, columns = take_sparse(SparseRows(old.indptr, np.arange(len(self.columns)), self.columns), rows)
        intervals = Intervals(indptr, old.first[at], old.last[at], old.places[rows])
        losses, is_hit = margins[np.repeat(pairs, np.diff(indptr)), columns], np.empty(len(at), bool)
        mark_destroyed(intervals, worst_places(intervals, losses, edits), is_hit)
        is_hit &= losses >= 0  # as the certificate counts them
        return SparseRows(indptr_of(is_hit)[indptr], columns[is_hit], np.ones(is_hit.sum()))


def counts_ngrams_for(threat: Threat | None, features: Featurizer) -> bool:
    """Whether this training applies. Words are trained against typos as against a few words added and removed."""
    if threat is None or not threat.changes_characters:
        return False
    return features.word_counts and set(threat.free_columns(features) or ()) <= set(features.characters)


def typo_weights(pool: Pool, inputs: Inputs, chosen: np.ndarray, count: int) -> Listed:
    """Train on the chosen rows, and keep at most `count` features. The weights are in the input's units."""
    trainer = _Trainer(pool, inputs, chosen[pool.weights[chosen] > 0])
    trainer.keep(trainer.promise(), _CANDIDATES * count)
    with one_blas_thread():
        while len(trainer.ids) > count:
            trainer.train(_STAGE_STEPS)
            trainer.keep(trainer.importance(), max(count, len(trainer.ids) // _CUT))
        trainer.train(_FINAL_STEPS, rounds_lengths=True)
    parameters = trainer.parameters.T
    if pool.labels.outputs == 1:
        parameters = parameters[1:] - parameters[:1]
    offsets, factors = pool.scaler.of_ids(trainer.ids)
    values = parameters[:, :-1] * factors
    return Listed(trainer.ids, values, parameters[:, -1] - values @ offsets)


class _Trainer:
    """Adam, on `parameters` by feature and class. Their last row is the intercept."""

    def __init__(self, pool: Pool, inputs: Inputs, chosen: np.ndarray) -> None:
        assert isinstance(pool.threat, Typos)
        self.pool, self.chosen, self.edits, self.ids = pool, chosen, pool.threat.edits, pool.ids
        self.columns, self.attacking = pool.threat.free_columns(pool.features), pool.threat.attacking(pool.labels)
        self.readings = [pool.features.text(column) for column in self.columns]
        self.table, self.rng = pool.features.table(inputs), np.random.default_rng(pool.seed)
        self.X = _matrix(to_sparse(pool.rows), len(self.ids))
        self.shares = np.bincount(chosen, pool.weights[chosen], len(pool.codes)) / pool.weights[chosen].sum()
        self.parameters = np.zeros((len(self.ids) + 1, len(pool.labels)))
        self.sizes = np.sqrt(self.X.power(2).T @ self.shares)
        self.is_one_sided = self.attacking.sum() == 1
        self.growths = growths(self.readings[0])[1]

    @property
    def can_be_made(self) -> np.ndarray:
        return self.readings[0].can_reach(self.ids)

    def promise(self) -> np.ndarray:
        """How much more each feature occurs in some class that it may favour than in the others, for its size."""
        by_class = self.shares[:, None] * (self.pool.codes[:, None] == np.arange(len(self.attacking)))
        sums, totals = self.X.T @ by_class, by_class.sum(axis=0)
        excess = sums - sums.sum(axis=1, keepdims=True) * totals
        return excess[:, self.attacking if self.is_one_sided else slice(None)].max(axis=1) / (self.sizes + 0.01)

    def importance(self) -> np.ndarray:
        weights = self.parameters[:-1]
        return np.linalg.norm(weights - np.median(weights, axis=1, keepdims=True), axis=1) * self.sizes

    def keep(self, worth: np.ndarray, count: int) -> None:
        """Keep the best features. Numbers are never dropped untried, nor lengths at all while there is room."""
        is_spared = ~self.can_be_made & ((self.ids >= len(self.pool.features.numbers)) | (not self.parameters.any()))
        kept = np.sort(np.argsort(-np.where(is_spared & (count > 16), np.inf, worth), kind="stable")[:count])
        self.ids, self.X, self.sizes = self.ids[kept], self.X[:, kept], self.sizes[kept]
        self.parameters = self.parameters[np.append(kept, -1)]

    def train(self, steps: int, *, rounds_lengths: bool = False) -> None:
        codes, is_made = self.pool.codes, self.can_be_made
        is_attacked = self.attacking[codes[self.chosen]] & (self.chosen < len(self.table))  # joined rows come after
        attackers, occurrences = self._occurrences(self.rng.permutation(self.chosen[is_attacked]))
        others, ways = self.chosen[~is_attacked], self._ways_of_growing()
        made = max(max(map(free_features, self.readings)) * self.edits, 1)
        making = AddedWords(made, is_made & (not self.is_one_sided) & (self.edits > 0), self.attacking)
        rates = np.append(_RATE / np.sqrt(np.maximum(self.sizes, 1)), _INTERCEPT_RATE)[:, None]
        rates[:-1] /= np.sqrt(made) if making.addable.any() else 1
        untouched = _UNTOUCHED * self.is_one_sided
        mean, square = np.zeros((2, *self.parameters.shape))
        lowest, highest = np.full_like(mean, -np.inf), np.full_like(mean, np.inf)
        if self.is_one_sided:  # its weights stay at 0, and the others' are relative to them
            highest[:-1][is_made & (self.edits > 0)] = 0
            lowest[:, self.attacking] = highest[:, self.attacking] = 0
        for step in range(1, steps + 1):
            gradient = self.parameters * (_PENALTY / len(self.chosen))
            gradient[-1] = 0
            if len(attackers):
                places, shares = self._batch(attackers, _ATTACKED_BATCH, self.shares[self.chosen[is_attacked]].sum())
                rows = attackers[places]
                X = self._attacked(rows, occurrences, places, ways)
                gradient += making.loss_gradient(self.parameters, X, codes[rows], shares * (1 - untouched))
                if untouched:
                    gradient += making.loss_gradient(self.parameters, self.X[rows], codes[rows], shares * untouched)
            if len(others):
                places, shares = self._batch(others, _OTHER_BATCH, self.shares[others].sum())
                gradient += making.loss_gradient(self.parameters, self.X[others[places]], codes[others[places]], shares)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 5e-5)
            self.parameters = np.clip(self.parameters - rates * (1 - step / steps) * direction, lowest, highest)
            if rounds_lengths and step == steps * 2 // 3 and self.is_one_sided and len(self.attacking) == 2:
                self._fix_lengths(lowest[:-1], highest[:-1])

    def _fix_lengths(self, lowest: np.ndarray, highest: np.ndarray) -> None:
        """Round the lengths' weights now and hold them, since a long text would multiply a later rounding error."""
        weights = self.parameters[:-1]
        if not (top := np.abs(weights).max(initial=0)):
            return
        np.clip(lowest, -top, None, out=lowest)
        np.clip(highest, None, top, out=highest)
        is_held = np.isin(self.ids, np.concatenate([reading.length_ids for reading in self.readings]))
        is_held[np.abs(weights).max(axis=1).argmax()] = True
        lowest[is_held] = highest[is_held] = np.round(weights[is_held] / top * TOP_LEVEL) * top / TOP_LEVEL

    def _batch(self, rows: np.ndarray, size: int, total: float) -> tuple[np.ndarray, np.ndarray]:
        """Positions among some rows, and their shares of the loss, which add up to `total`."""
        size = min(size, max(_BATCH_ENTRIES * self.X.shape[0] // max(self.X.nnz, 1), 64))
        shares = self.shares[rows] / self.shares[rows].sum()
        if len(rows) <= size:
            return np.arange(len(rows)), shares * total
        # Evenly spaced draws by weight vary less than independent ones.
        places = np.searchsorted(np.cumsum(shares[:-1]), (np.arange(size) + self.rng.random(size)) / size)
        return places, np.full(size, total / size)

    def _attacked(self, rows: np.ndarray, occurrences: _Occurrences, places: np.ndarray, ways: Any) -> Any:
        """The rows as the worst edits against each one's best rival leave them, but for the features that they make."""
        X, own, classes = self.X[rows], self.pool.codes[rows], len(self.attacking)
        scores = X @ self.parameters[:-1] + self.parameters[-1]
        scores[np.arange(len(rows)), own] = -np.inf
        distinct, pairs = np.unique(own * classes + scores.argmax(axis=1), return_inverse=True)
        by_class = np.ascontiguousarray(self.parameters[:-1].T)
        margins = by_class[distinct // classes] - by_class[distinct % classes]
        X = X - _matrix(occurrences.destroyed(places, margins, pairs, self.edits), len(self.ids))
        worst = ways[(ways @ np.minimum(margins, 0).T).argmin(axis=0)].multiply(margins < 0).tocsr()
        return X + worst[pairs] * self.edits

    def _ways_of_growing(self) -> Any:
        """What one edit can add to the lengths, as rows. The first adds nothing."""
        index, ways = build_index(self.ids), [np.zeros((1, len(self.ids) + 1))]
        for reading in self.readings:
            ways.append(np.zeros((len(self.growths), len(self.ids) + 1)))
            ways[-1][:, find_slots(index, reading.length_ids)] = self.growths
        return _matrix(to_sparse(DenseRows(np.vstack(ways)[:, 1:])), len(self.ids))

    def _occurrences(self, rows: np.ndarray) -> tuple[np.ndarray, _Occurrences]:
        """The first rows, as many as a stage has time for, and where their features lie."""
        index, parts = build_index(self.ids), []
        for block in row_blocks(self.table, self.columns, rows)[:_MOST_BLOCKS]:
            exposure = exposure_of(self.pool.features, self.table, self.columns, rows[block])
            slots, (indptr, first, last, places) = find_slots(index, exposure.ids), exposure.intervals
            kept = slots > 0
            counts = np.diff(indptr_of(kept)[indptr])
            parts.append((counts, first[kept], last[kept], places, slots[kept] - 1))
        counts, first, last, places, columns = map(np.concatenate, zip(*parts, strict=True))
        return rows[: len(counts)], _Occurrences(Intervals(indptr_of(counts), first, last, places), columns)


def _matrix(rows: SparseRows, width: int) -> Any:
    from scipy.sparse import csr_array

    return csr_array((rows.values.astype(float), rows.ids.astype(np.int32), rows.indptr), (len(rows.indptr) - 1, width))
