"""The spectral classifier: a logistic head on spectral features, folded into one kernel score."""

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from ironsketch.errors import InputError
from ironsketch.spectral.centres import k_means_by_group, pack, standardised
from ironsketch.spectral.checks import check_count, checked_codes, checked_rows
from ironsketch.spectral.distances import Cloud
from ironsketch.spectral.embedding import embed
from ironsketch.spectral.graph import GraphSettings, automatic_scales
from ironsketch.spectral.machine import Frame, KernelMachine, weighted_means

_HEAD_ROWS = 2000  # plenty for a head of some hundred weights; each costs a pass over all rows
_HEAD_ROWS_A_CLASS = 50  # so that a rare class is not left out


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
) -> KernelMachine:
    """Fit a kernel score whose centres are all the rows, labelled or not, or `n_landmarks` means of them.

    The graph may use any metric. The score always extends its features by Euclidean distance, which the
    certificate needs, so `extension_gamma` is in Euclidean units.
    """
    X = checked_rows(X)
    codes = checked_codes(codes, len(X), n_classes)
    if not len(X):
        raise InputError("there are no labelled rows")
    if n_landmarks is not None:
        check_count("n_landmarks", n_landmarks, n_classes)
    rows = X if X_unlabelled is None else np.concatenate([X, checked_rows(X_unlabelled, X.shape[1])])
    rng = np.random.default_rng(seed)
    embedding = embed(rows, graph, n_components, seed)
    gamma = embedding.scales.extension_gamma
    if graph.metric != "l2" and graph.extension_gamma == "auto":
        gamma = automatic_scales(Cloud(rows, "l2")).extension_gamma

    frame = Frame(rows.astype(np.float64, order="C"), gamma)
    shuffled = rng.permutation(len(X))
    firsts = [shuffled[codes[shuffled] == code][:_HEAD_ROWS_A_CLASS] for code in range(n_classes)]
    teachers = np.unique(np.concatenate([shuffled[:_HEAD_ROWS], *firsts]))
    head, bias = _fit_head(_left_out_features(frame, rows, embedding.features, teachers), codes[teachers], n_classes)
    # The bias folds into every centre because the weights sum to 1.
    votes = embedding.features @ head + bias
    if n_landmarks is not None and n_landmarks < len(rows):
        standard = standardised(rows)
        groups = np.concatenate([codes, votes[len(X) :].argmax(axis=1)])
        rows = standard.offset + standard.scale * k_means_by_group(standard.stored, groups, n_landmarks, rng)[0]
        votes = frame.average(rows, votes)
    del frame
    stored, scale, offset = pack(rows, gamma)
    return KernelMachine(stored, votes.astype(np.float32), gamma, n_classes, scale=scale, offset=offset)


def _left_out_features(frame: Frame, rows: np.ndarray, features: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Extend the features to chosen rows from all the others, so that the head sees what new rows will look like."""
    extended = np.empty((len(chosen), features.shape[1]))
    for block in frame.blocks(len(chosen)):
        logs = frame.log_weights(rows[chosen[block]])
        logs[np.arange(len(logs)), chosen[block]] = -np.inf
        extended[block] = weighted_means(logs - logs.max(axis=1, keepdims=True), features)
    return extended


def _fit_head(features: np.ndarray, codes: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Softmax regression with a unit penalty on the weights. The features already have a mean square near 1."""
    inputs = np.column_stack([features, np.ones(len(features))])
    truth = np.arange(len(codes)), codes
    penalties = np.append(np.ones(features.shape[1]), 1e-4)[:, None]  # keeps an absent class's bias finite

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(-1, n_classes)
        logs = inputs @ weights
        logs -= logs.max(axis=1, keepdims=True)
        errors = np.exp(logs)
        totals = errors.sum(axis=1, keepdims=True)
        errors /= totals
        errors[truth] -= 1
        loss = np.log(totals).sum() - logs[truth].sum() + (penalties * weights**2).sum() / 2
        return loss / len(codes), (inputs.T @ errors + penalties * weights).ravel() / len(codes)

    start = np.zeros(inputs.shape[1] * n_classes)
    with threadpool_limits(1):  # NumPy's and SciPy's BLAS threads would spin against each other
        weights = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 150}).x
    weights = weights.reshape(-1, n_classes)
    return weights[:-1], weights[-1]
