import numpy as np

from ironsketch.compact.many_words import log_ratios, with_words_hidden
from ironsketch.features.matrices import to_dense, to_sparse
from ironsketch.readers.rows import DenseRows

IS_WORD = np.array([False, True, True, True])


def test_factors_follow_the_log_ratios_and_spare_numbers():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X = (rng.random((400, 4)) < np.array([[0.9, 0.6, 0.3, 0.1], [0.1, 0.1, 0.3, 0.4]])[y]).astype(float)
    counts = np.array([X[y == label, 1:].sum(axis=0) + 3 for label in (0, 1)])
    shares = counts / counts.sum(axis=1, keepdims=True)
    expected, factors = np.abs(np.log(shares[0] / shares[1])), log_ratios(to_sparse(DenseRows(X)), y, IS_WORD)
    np.testing.assert_allclose(factors[1:] / factors[1], expected / expected[0])
    np.testing.assert_allclose(((X * factors) ** 2).sum(), (X**2).sum())
    assert factors[0] == 1


def test_hiding_words_keeps_their_means_and_every_number():
    rows = with_words_hidden(to_sparse(DenseRows(np.ones((4000, 4)))), IS_WORD, np.random.default_rng(0))
    X = to_dense(rows, 4)
    assert (X[:, 0] == 1).all()
    np.testing.assert_allclose([X[:, 1:].mean(), (X[:, 1:] == 0).mean()], [1, 0.25], atol=0.02)
