"""Spectral features as a scikit-learn transformer."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ironsketch.errors import InputError
from ironsketch.features.inputs import Inputs, check_inputs, is_frame
from ironsketch.spectral.embedding import embed, extend
from ironsketch.spectral.settings import GraphSettings, check_graph_fits, memory_limit
from ironsketch.training.points import place
from ironsketch.validation import draw_seed


@dataclass(kw_only=True, eq=False, repr=False)
class SpectralFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Eigenvectors of a similarity graph's Laplacian, extended to new rows.

    `transform` gives a row the mean of the training rows' `embedding_`, weighted by
    `exp(-extension_gamma * distance^2)`. `fit_transform` is `fit` and then `transform`.

    Each graph's weights, automatic scale and memory are:

    - `knn`: 1 for mutual neighbours and 1/2 for one-sided ones, or 1/50 in `mutual`. Memory is linear.
    - `gaussian`: scaled by the distances to the tenth neighbour, so that remote rows stay attached; 2 n^2 bytes.
    - `threshold`: 1 within a distance that gives about 95% of rows ten neighbours; 2 n^2 bytes.

    Also:

    - A graph that needs over a quarter of the machine's memory is refused before any work. Sparse input is made dense.
    - Under an automatic scale, a row with no neighbour is joined to its nearest. Under a given scale it stays alone,
      and the normalised Laplacian is refused.
    - Each feature has a mean square of 1 and a positive largest entry. Normalised features are divided by the root of
      the degree.
    - Components are solved separately and by block methods, so repeated eigenvalues are all found. A warning says when
      `n_components` cuts through one.
    - Iteration stops with subspaces good to about 1e-3 radians. If it stalls, a dense solver takes over up to 6,000
      rows; beyond that there is a warning.

    Args:
        n_components: how many eigenvectors, from the second on. n rows give at most n - 1.
        graph: "knn", "gaussian", "threshold", or "mutual": as "knn", but an edge counts little unless each of its rows
            is a neighbour of the other.
        laplacian: "normalized" or "unnormalized".
        n_neighbors: for "knn" and "mutual"; a row counts as its own first neighbour.
        threshold: for "threshold", the largest distance that is joined. None picks one from the data.
        gamma: for "gaussian", whose weights are `exp(-gamma * distance^2)`.
        extension_gamma: the same for `transform`.
        metric: "l2", "linf" or "l1"; choose the one to be robust in.
        scale_columns: give each number a spread of 1 before distances are taken. "auto" does so if their ranges are
            unlike, or there are categories, unless a threshold or a gamma is given.
        random_state: seeds the eigen-solver's start. None draws a seed, which is kept as `seed_`.

    Attributes:
        embedding_: (n, k) features of the training rows, each with a mean square of 1.
        eigenvalues_: (k,) eigenvalues of the Laplacian, from the second on.

    It also keeps the training `rows_` as they were measured, `n_features_in_`, and the `seed_`, `threshold_`,
    `gamma_` and `extension_gamma_` that were used.

    Examples:
        >>> SpectralFeatures(n_components=2).fit_transform([[x] for x in range(30)]).shape
        (30, 2)
    """

    n_components: int = 20
    graph: str = "knn"
    laplacian: str = "normalized"
    n_neighbors: int = 10
    threshold: float | None = None
    gamma: float | Literal["auto"] = "auto"
    extension_gamma: float | Literal["auto"] = "auto"
    metric: str = "l2"
    scale_columns: bool | str = "auto"
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the graph on `X` and solve for its features. `y` is ignored."""
        settings = GraphSettings.of(self)
        if len(getattr(X, "shape", ())) == 2:
            check_graph_fits(X.shape[0], settings)
        X, self._features, self._space = place(self._inputs(X, fitting=True), settings.scaling(self.scale_columns))
        rows = self._space.scaled(X)
        self.seed_ = draw_seed(self.random_state)
        embedding = embed(rows, settings, self.n_components, self.seed_, is_table=self._space.is_scaled)
        embedding.warn_if_arbitrary()
        self.rows_, self.embedding_, self.eigenvalues_ = rows, embedding.features, embedding.eigenvalues
        self.threshold_, self.gamma_, self.extension_gamma_ = embedding.scales
        self._n_features_out = len(self.eigenvalues_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the float64 features of any rows."""
        check_is_fitted(self)
        columns = self._space.columns(self._features.encode(self._inputs(X, fitting=False)), self._features)
        return extend(self.rows_, self.embedding_, self.extension_gamma_, self.metric, self._space.scaled(columns))

    def _inputs(self, X: Any, *, fitting: bool) -> Inputs:
        if is_frame(X):
            return check_inputs(validate_data(self, X, reset=fitting, skip_check_array=True))
        options = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": False}
        X = validate_data(self, X, reset=fitting, copy=fitting, **options)
        return check_inputs(self._dense(X) if sparse.issparse(X) else X, gaps=fitting or self._features.keeps_gaps)

    @staticmethod
    def _dense(X: Any) -> np.ndarray:
        X.check_format(full_check=True)
        if 8 * X.shape[0] * X.shape[1] > memory_limit() / 4:
            raise InputError(f"A sparse matrix of shape {X.shape} is too large to make dense; drop some columns.")
        return X.toarray()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
