"""Scaling down the words that every class uses. In a few dozen texts, their chance differences drown the rest."""

import numpy as np

from ironsketch.readers.rows import SparseRows
from ironsketch.sgd.scaling import Scaler

WORD_RATE, _DAMPING = 0.05, 4.0  # chosen on training rows of reviews and text messages
_MOST_WORDS, _WORD_BYTES = 256, 20


def damping_scaler(rows: SparseRows, codes: np.ndarray, nbytes: int | None) -> Scaler:
    """No factor is above 1, so a sketch's bound on the weight of any word still holds."""
    ids, words = np.unique(rows.ids, return_inverse=True)
    shares = np.ones(len(ids))  # of a class's rows that hold the word, in the class that uses it least
    for code in np.unique(codes):
        counts = np.bincount(words[np.repeat(codes == code, np.diff(rows.indptr))], minlength=len(ids))
        shares = np.minimum(shares, counts / np.count_nonzero(codes == code))
    most = min(_MOST_WORDS, int(np.count_nonzero(shares)), len(ids) if nbytes is None else nbytes // _WORD_BYTES)
    common = np.sort(np.argsort(-shares, kind="stable")[:most])
    factors = 1 / (1 + _DAMPING * shares[common])
    return Scaler(1.0, ids[common].astype(np.uint64), np.zeros(most), factors.astype(np.float32))
