"""The other tools, each set up to be as fast as we could make it."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import sklearn
from sklearn.linear_model import SGDClassifier

import ironsketch as isk

PAPER = {"learning_rate": 0.1, "epochs": 1, "shuffle": False, "fit_intercept": False, "random_state": 0}
warnings.filterwarnings("ignore")


def one_pass_sgd(**changes: object) -> SGDClassifier:
    settings = {"loss": "log_loss", "alpha": 1e-6, "learning_rate": "constant", "eta0": 0.1, "max_iter": 1, "tol": None}
    return SGDClassifier(**settings | {"shuffle": False, "fit_intercept": False, "n_jobs": -1} | changes)


def paper_grid(threads: int) -> list[np.ndarray]:
    """The paper's three adversaries only, with a NumPy projection, scikit-learn's SGD and the margin shortcut."""
    X, y, X_test, y_test = isk.datasets.load_mnist_3v7()
    order, deltas = np.random.default_rng(0).permutation(len(y)), np.arange(9) / 20
    X, y = X[order], y[order]
    learner = one_pass_sgd().fit(X, y).coef_[0]

    def cell(shape: tuple[int, int]) -> np.ndarray:
        (size, depth), rng = shape, np.random.default_rng(shape)
        R = np.zeros((20, size, 784), np.float32)
        rows = rng.integers(size // depth, size=(20, depth, 784)) + np.arange(depth)[:, None] * (size // depth)
        np.put_along_axis(R, rows, rng.choice([-1, 1], rows.shape) / np.sqrt(depth), axis=1)
        projected = (X @ R.reshape(-1, 784).T).reshape(len(X), 20, size)
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            weights = np.array([one_pass_sgd().fit(projected[:, at], y).coef_[0] @ R[at] for at in range(20)])
        falls = (weights @ np.sign(np.r_[weights, learner[None]]).T)[:, :, None] * deltas
        margins = [np.sort(sign * weights @ X_test[y_test == label].T) for label, sign in ((3, -1), (7, 1))]
        return np.array([[np.searchsorted(side[at], falls[at]) for side in margins] for at in range(20)])

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(cell, [(size, depth) for size in (8, 16, 32, 64) for depth in (1, 2, 4, 8)]))


def art_attack(
    model: object, X: np.ndarray, y: np.ndarray, norm: float, eps: float, steps: int | None = None
) -> np.ndarray:
    """ART's PGD within [0, 1], in one batch; `steps` replaces its default of 100."""
    from art.attacks.evasion import ProjectedGradientDescent
    from art.estimators.classification import SklearnClassifier

    schedule = {} if steps is None else {"max_iter": steps, "eps_step": eps * min(1, 2.5 / steps)}
    attack = ProjectedGradientDescent(
        SklearnClassifier(model, clip_values=(0, 1)), norm=norm, eps=eps, batch_size=len(X), verbose=False, **schedule
    )
    return attack.generate(X, np.eye(len(model.classes_))[np.searchsorted(model.classes_, y)])


def art_queries(model: object, X: np.ndarray) -> np.ndarray:
    """ART's label-only attack, cut from 50 steps to 2."""
    from art.attacks.evasion import HopSkipJump
    from art.estimators.classification import SklearnClassifier

    target = SklearnClassifier(model, clip_values=(0, 1))
    return HopSkipJump(target, norm=np.inf, max_iter=2, batch_size=1024, verbose=False).generate(X)
