"""Random bytes and strings through the tokenizer, against plain Python. Run with bounds checks on."""

import bisect
import itertools
from collections import Counter

import numpy as np

from ironsketch.features import words
from ironsketch.features.unicode import FOLD_APPEARANCE, FOLD_CASE, frozen_table

TABLE = frozen_table()
FOLDS = {point: folded for point, *folded in TABLE["folds"]}
EDGES = [edge for first, last in TABLE["word_ranges"] for edge in (first, last + 1)]
MASK, SPREAD = 2**64 - 1, 0x9E3779B97F4A7C15


def absorb(state, point):
    return (state ^ point) * 0x100000001B3 & MASK


def reference_ids(raw, pairs):
    states = []
    for in_word, run in itertools.groupby(
        map(ord, raw.decode(errors="replace")), lambda point: bisect.bisect(EDGES, point) % 2
    ):
        if in_word:
            states.append(0xCBF29CE484222325)
            for folded in (folded for point in run for folded in FOLDS.get(point, [point])):
                states[-1] = absorb(states[-1], folded)
    joined = [(absorb(one, 32) * SPREAD + other) & MASK for one, other in itertools.pairwise(states)] if pairs else []
    return Counter(((state ^ state >> 32) * SPREAD & MASK) >> 1 for state in states + joined)


def main():
    rng = np.random.default_rng(0)
    pieces = [text.encode() for text in [*"aab AB1_'ßİΣς中é́😀𐐀ﬃﷺ\0\n", "a b"]] + [
        b"\xff",
        b"\xc3",
        b"\xe0\x80\x80",
        b"\xed\xa0\x80",
        b"\xf4\x90\x80\x80",
        b"\xf0\x9f",
    ]
    for trial in range(300):
        texts = [b"".join(pieces[at] for at in rng.integers(len(pieces), size=rng.integers(40))) for _ in range(3)]
        texts += [rng.bytes(rng.integers(30)), b"a " * (trial % 5) + b"z", b""][: trial % 4]
        buffers = np.frombuffer(b"".join(texts), np.uint8), np.cumsum([0, *map(len, texts)])
        space, pairs = words.id_space(0, 63, 0, FOLD_CASE), trial % 2 == 1
        rows, listed = (
            words.word_rows(*buffers, space, pairs=pairs, counts=True),
            words.list_words(*buffers, space, pairs=pairs),
        )
        words.cell_ids(*buffers, space)
        words.word_rows(*buffers, space._replace(folding=FOLD_APPEARANCE), pairs=pairs, counts=True)
        for at, text in enumerate(texts):
            span, expected = slice(*rows.indptr[at : at + 2]), reference_ids(text, pairs)
            assert dict(zip(rows.ids[span].tolist(), rows.values[span].tolist(), strict=True)) == expected, text
            assert Counter(listed.ids[slice(*listed.indptr[at : at + 2])].tolist()) == expected, text


if __name__ == "__main__":
    main()
