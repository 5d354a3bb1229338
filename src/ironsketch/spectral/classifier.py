"""The spectral classifier: a logistic head on spectral features, folded into one RBF score."""

import numpy as np
from scipy.optimize import minimize

from ironsketch.blas import map_tiles, one_blas_thread
from ironsketch.errors import InputError
from ironsketch.rbf.centres import k_means_by_group, pack, standardised
from ironsketch.rbf.checks import checked_codes, checked_rows
from ironsketch.rbf.model import RBFModel, ScaledCentres, weighted_means
from ironsketch.spectral.distances import PairwiseDistances
from ironsketch.spectral.embedding import Embedding, embed
from ironsketch.spectral.settings import GraphSettings, automatic_scales
from ironsketch.spectral.voters import voting_features
from ironsketch.validation import check_count

_HEAD_ROWS = 2000  # plenty for a head of some hundred weights; each costs a pass over all rows
_HEAD_BLOCK = 256
_HEAD_ROWS_A_CLASS = 50  # so that a rare class is not left out


@one_blas_thread()
def fit_spectral(
    X: np.ndarray,
    codes: np.ndarray,
    n_classes: int,
    *,
    X_unlabelled: np.ndarray | None = None,
    graph: GraphSettings,
    n_components: int = 20,
    n_landmarks: int | None = None,
    seed: int,
    is_table: bool = False,
) -> RBFModel:
    """Fit an RBF score whose centres are all the rows, labelled or not, or `n_landmarks` means of them.

    The graph may use any metric. The score always extends its features by Euclidean distance, which the
    certificate needs, so `extension_gamma` is in Euclidean units.
    """
    X = checked_rows(X)
    codes = checked_codes(codes, len(X), n_classes)
    if not len(X):
        raise InputError("There are no labelled rows.")
    if n_landmarks is not None:
        check_count("n_landmarks", n_landmarks, n_classes)
    rows = X if X_unlabelled is None else np.concatenate([X, checked_rows(X_unlabelled, X.shape[1])])
    rng = np.random.default_rng(seed)
    embedding = embed(rows, graph, n_components, seed, is_table=is_table)
    pairwise, gamma = _euclidean(rows, graph, embedding, is_table)

    shuffled = rng.permutation(len(X))
    firsts = [shuffled[codes[shuffled] == code][:_HEAD_ROWS_A_CLASS] for code in range(n_classes)]
    teachers = np.unique(np.concatenate([shuffled[:_HEAD_ROWS], *firsts]))
    head, bias = _fit_head(
        _left_out_features(pairwise, gamma, embedding.features, teachers), codes[teachers], n_classes
    )
    # The bias folds into every centre because the weights sum to 1.
    votes = embedding.features @ head + bias
    if n_landmarks is not None and n_landmarks < len(rows):
        standard = standardised(rows)
        groups = np.concatenate([codes, votes[len(X) :].argmax(axis=1)])
        means = standard.offset + standard.scale * k_means_by_group(standard.stored, groups, n_landmarks, rng)[0]
        rows, votes = means, ScaledCentres(rows.astype(np.float64, order="C"), gamma).average(means, votes)
    stored, scale, offset = pack(rows, gamma)
    return RBFModel(stored, votes.astype(np.float32), gamma, n_classes, scale=scale, offset=offset)


@one_blas_thread()
def fit_extension(rows: np.ndarray, graph: GraphSettings, n_components: int, seed: int, *, is_table: bool) -> RBFModel:
    """An RBF model whose scores are the features by which `Voters` are chosen. It never sees a label."""
    embedding = embed(rows := checked_rows(rows), graph, n_components, seed, is_table=is_table)
    gamma = _euclidean(rows, graph, embedding, is_table)[1]
    features = voting_features(embedding.features, embedding.eigenvalues).astype(np.float32)
    stored, scale, offset = pack(rows, gamma)
    return RBFModel(stored, features, gamma, features.shape[1], scale=scale, offset=offset)


def _euclidean(
    rows: np.ndarray, graph: GraphSettings, embedding: Embedding, is_table: bool
) -> tuple[PairwiseDistances, float]:
    """The distances and the gamma by which features extend to new rows."""
    pairwise, gamma = embedding.pairwise, embedding.scales.extension_gamma
    if graph.metric != "l2":
        pairwise = PairwiseDistances(rows, "l2")
        if graph.extension_gamma == "auto":
            gamma = automatic_scales(pairwise, is_table=is_table).extension_gamma
    return pairwise, gamma


def _left_out_features(
    pairwise: PairwiseDistances, gamma: float, features: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """Extend the features to chosen rows from all the others, so that the head sees what new rows will look like."""
    features = features.astype(pairwise.rows.dtype)

    def extend(rows: np.ndarray) -> np.ndarray:
        squares = pairwise.squares((rows, slice(None)))
        squares[np.arange(len(rows)), rows] = np.inf
        squares -= squares.min(axis=1, keepdims=True)
        squares *= -min(max(gamma * pairwise.unit**2, 1e-30), 1e30)
        return weighted_means(squares, features)

    return np.concatenate(list(map_tiles(extend, np.array_split(chosen, -(-len(chosen) // _HEAD_BLOCK)))))


def _fit_head(features: np.ndarray, codes: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Softmax regression with a unit penalty on the weights. The features already have a mean square near 1."""
    inputs = np.column_stack([features, np.ones(len(features))])
    class_sums = np.array([inputs[codes == code].sum(axis=0) for code in range(n_classes)])
    penalties = np.append(np.ones(features.shape[1]), 1e-4)  # keeps an absent class's bias finite

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(n_classes, -1)
        logs = weights @ inputs.T  # by class and row, since NumPy reduces short rows slowly
        tops = logs.max(axis=0)
        odds = np.exp(logs - tops)
        totals = odds.sum(axis=0)
        loss = (np.log(totals) + tops).sum() + ((penalties * weights / 2 - class_sums) * weights).sum()
        gradient = (odds / totals) @ inputs - class_sums + penalties * weights
        return loss / len(codes), gradient.ravel() / len(codes)

    start = np.zeros(inputs.shape[1] * n_classes)
    weights = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 150}).x
    weights = weights.reshape(n_classes, -1).T
    return weights[:-1], weights[-1]
