"""Choosing the character for each typo, by scoring the text around it with each of a few."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ironsketch.features.matrices import indptr_of
from ironsketch.features.readings import Text
from ironsketch.threats.solver import ClassPair
from ironsketch.threats.text.creation import Creations
from ironsketch.threats.text.exposure import Exposure

_PLAIN = "~x_| "  # at least one of them seldom makes a feature that has a weight
_HARMFUL = 10  # characters taken from the features that help the attacker most
_AROUND_NGRAM, _AROUND_WORD = 4, 24  # characters read on each side of an edit


def promising_characters(pair: ClassPair, creations: Creations) -> list[str]:
    names = pair.score.names
    weights = pair.weights(names.ids) * pair.score.features.text(creations.columns[0]).can_reach(names.ids)
    harmful = [names.words[at] for at in np.argsort(weights)[:100].tolist() if weights[at] < 0]
    # A short feature takes fewest edits to make.
    letters = list(dict.fromkeys("".join(sorted(harmful, key=len))))[:_HARMFUL]
    return list(dict.fromkeys([*_PLAIN, *letters, *creations.best_expansions(pair)]))


def mistyped(
    cells: Sequence[Sequence[str]],
    readings: Sequence[Text],
    exposure: Exposure,
    places: np.ndarray,
    characters: Sequence[str],
    pair: ClassPair,
) -> list[list[str]]:
    """The cells, by column and row, with one edit at each place. An edit with no place goes to the end of a cell.

    A row's places come last first, so that no edit moves a later one.
    """
    texts = [list(column) for column in cells]
    numbers = np.where(places < 0, -1, places + indptr_of(exposure.intervals.places)[:-1, None])
    columns, positions = np.append(exposure.columns, 0)[numbers], np.append(exposure.positions, -1)[numbers]
    # What to write, and how many characters it takes the place of. Among equals the first wins.
    edits = [*((one, 1) for one in characters), ("", 1), ("", 0), *((one, 0) for one in characters)]
    for turn in range(places.shape[1]):
        for column, (reading, edited) in enumerate(zip(readings, texts, strict=True)):
            rows = np.flatnonzero(columns[:, turn] == column).tolist()
            spots = [(row, at if (at := int(positions[row, turn])) >= 0 else len(edited[row])) for row in rows]
            best = _best_edits([(edited[row], at) for row, at in spots], edits, reading, pair) if rows else []
            for (row, at), (written, cut) in zip(spots, best, strict=True):
                edited[row] = edited[row][:at] + written + edited[row][at + cut :]
    return texts


def _best_edits(
    spots: list[tuple[str, int]], edits: list[tuple[str, int]], reading: Text, pair: ClassPair
) -> list[tuple[str, int]]:
    from ironsketch.readers.arrow import from_strings

    around = _AROUND_NGRAM if reading.is_characters else _AROUND_WORD
    sides = [(text[max(at - around, 0) : at], text[at : at + 1 + around]) for text, at in spots]
    rows = reading.rows(from_strings([left + new + right[cut:] for left, right in sides for new, cut in edits]))
    owners = np.repeat(np.arange(len(spots) * len(edits)), np.diff(rows.indptr))
    margins = np.bincount(owners, pair.weights(rows.ids) * rows.values, len(spots) * len(edits))
    return [edits[best] for best in margins.reshape(len(spots), -1).round(9).argmin(axis=1).tolist()]
