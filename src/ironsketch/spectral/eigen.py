"""The smallest eigenpairs of a graph's Laplacian.

Solvers that follow one vector silently miss copies of a repeated eigenvalue. So components are solved one by one,
with their null vectors known, and each by a block method.
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ironsketch.jit import kernel
from ironsketch.spectral.graph import Graph, SparseGraph

Operator = Callable[[np.ndarray], np.ndarray]

_DENSE_ROWS = 600
_DENSE_RESCUE_ROWS = 6000  # up to here the dense solver takes over if iteration stalls
_MOST_ROUNDS = 60
_TOLERANCE = 3e-3
_BLOCK = 16


class Spectrum(NamedTuple):
    values: np.ndarray
    vectors: np.ndarray  # orthonormal columns


Attempt = tuple[Spectrum, bool]  # and whether it converged


def fix_signs(vectors: np.ndarray) -> np.ndarray:
    """Make each column's largest entry positive. Of entries equal but for rounding, the first decides."""
    sizes = np.abs(vectors)
    leaders = (sizes >= sizes.max(axis=0) * (1 - 1e-6)).argmax(axis=0)
    return vectors * np.sign(vectors[leaders, np.arange(vectors.shape[1])])


def dense_spectrum(laplacian: np.ndarray, null: np.ndarray, count: int) -> Spectrum:
    """The `count` smallest eigenpairs orthogonal to the null vector `null`, by LAPACK."""
    from scipy.linalg import eigh  # slow to import, and large graphs do not need it

    # Lifting the null vector above the spectrum leaves the other eigenpairs as they are.
    lift = 3 * laplacian.diagonal().max() or 1.0
    lifted = np.outer(lift / (null @ null) * null, null)
    lifted += laplacian
    # LAPACK takes the transpose without a copy.
    values, vectors = eigh(lifted.T, subset_by_index=(0, count - 1), overwrite_a=True, check_finite=False)
    return Spectrum(np.maximum(values, 0), vectors)


def laplacian_matrix(weights: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """M^(-1/2) (D - W) M^(-1/2), for weights with a zero diagonal."""
    roots = np.sqrt(masses)
    laplacian = weights / -roots
    np.fill_diagonal(laplacian, weights.sum(axis=1) / roots)
    laplacian /= roots[:, None]
    return laplacian


def laplacian_spectrum(graph: Graph, masses: np.ndarray, count: int, rng: np.random.Generator) -> Spectrum:
    """Eigenpairs 2 to `count + 1` of M^(-1/2) (D - W) M^(-1/2), all orthogonal to M^(1/2) 1.

    Unit masses give the unnormalised Laplacian, and the degrees give the normalised one.
    """
    labels = graph.components()
    n_contrasts = min(labels.max(), count)
    vectors = np.zeros((len(masses), count))
    vectors[:, :n_contrasts] = _contrasts(labels, masses, n_contrasts)
    values = np.zeros(count)
    if count > n_contrasts:
        found = []
        for label in np.flatnonzero(np.bincount(labels) > 1):
            nodes = np.flatnonzero(labels == label)
            part = graph.restricted(nodes) if labels.max() else graph
            spectrum = _connected_spectrum(part, masses[nodes], min(count - n_contrasts, len(nodes) - 1), rng)
            found += [(value, nodes, vector) for value, vector in zip(spectrum.values, spectrum.vectors.T, strict=True)]
        found.sort(key=lambda entry: entry[0])
        for column, (value, nodes, vector) in zip(range(n_contrasts, count), found, strict=False):
            values[column], vectors[nodes, column] = value, vector
    return Spectrum(values, fix_signs(vectors))


def _contrasts(labels: np.ndarray, masses: np.ndarray, count: int) -> np.ndarray:
    """Orthonormal null vectors. Each sets one component against all smaller ones, the largest first."""
    ranks = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
    vectors = np.zeros((len(labels), count))
    for rank in range(count):
        for side, sign in ((ranks == rank, 1), (ranks > rank, -1)):
            vectors[side, rank] = sign * np.sqrt(masses[side]) / masses[side].sum()
    return vectors / np.linalg.norm(vectors, axis=0)


def _connected_spectrum(graph: Graph, masses: np.ndarray, count: int, rng: np.random.Generator) -> Spectrum:
    if len(masses) > max(_DENSE_ROWS, 12 * count + 200):
        spectrum, converged = _iterated_spectrum(graph, masses, count, rng)
        if converged:
            return spectrum
        if len(masses) > _DENSE_RESCUE_ROWS:
            message = "the eigenvectors did not fully converge; lower gamma, or raise threshold or n_neighbors"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
            return spectrum
    return dense_spectrum(laplacian_matrix(graph.dense(), masses), np.sqrt(masses), count)


def _iterated_spectrum(graph: Graph, masses: np.ndarray, count: int, rng: np.random.Generator) -> Attempt:
    roots = np.sqrt(masses)
    null = (roots / np.linalg.norm(roots))[:, None]
    diagonal = graph.degrees / masses
    followed = -(-(count + max(count // 3, 6)) // 16) * 16  # spare vectors speed convergence; 16 fill the registers
    start = rng.standard_normal((len(masses), followed))
    if isinstance(graph, SparseGraph):
        scaling = sparse.diags_array(1 / roots)
        laplacian = (sparse.diags_array(diagonal) - scaling @ graph.weights @ scaling).tocsr()
        return _filtered_iteration(laplacian, null, start, count)

    def apply(vectors: np.ndarray) -> np.ndarray:
        return diagonal[:, None] * vectors - graph.multiply(vectors / roots[:, None]) / roots[:, None]

    return _block_davidson(apply, diagonal, null, start, count)


def _orthonormal(vectors: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """An orthonormal basis of what `vectors` add to the orthonormal `basis`. It may have fewer columns."""
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=0), 1e-30)
    noise = 100 * np.finfo(vectors.dtype).eps
    for _ in range(2):
        vectors -= basis @ (basis.T @ vectors)
        sizes, directions = np.linalg.eigh(vectors.T @ vectors)
        vectors = vectors @ (directions[:, sizes > noise] / np.sqrt(sizes[sizes > noise]))
    return vectors


def _has_converged(residuals: np.ndarray, values: np.ndarray, count: int, noise: float) -> bool:
    """A vector's error is at most its residual over its eigenvalue's distance from those not being followed."""
    return bool((residuals[:count] <= np.maximum(_TOLERANCE * (values[-1] - values[:count]), noise)).all())


@kernel(reorder=True)
def _chebyshev_step(
    starts: np.ndarray, columns: np.ndarray, entries: np.ndarray, current: np.ndarray, previous: np.ndarray
) -> None:
    """Overwrite `previous` with `matrix @ current - previous`, for a matrix in CSR form."""
    for row in range(len(previous)):
        target = previous[row]
        for k in range(len(target)):
            target[k] = -target[k]
        for position in range(starts[row], starts[row + 1]):
            entry, source = entries[position], current[columns[position]]
            for k in range(len(target)):
                target[k] += entry * source[k]


def _filtered_iteration(laplacian: sparse.csr_array, null: np.ndarray, vectors: np.ndarray, count: int) -> Attempt:
    """Subspace iteration with Chebyshev filters (Zhou and Saad), for when products are cheaper than orthogonalising."""
    top = 2 * laplacian.diagonal().max()
    identity = sparse.eye_array(len(null), format="csr")
    for _ in range(_MOST_ROUNDS):
        vectors = _orthonormal(vectors, null)
        images = laplacian @ vectors
        values, rotation = np.linalg.eigh(vectors.T @ images)
        vectors = vectors @ rotation
        residuals = np.linalg.norm(images @ rotation - vectors * values, axis=0)
        converged = _has_converged(residuals, values, count, 1e-9 * top)
        if converged:
            break
        # The polynomial stays within [-1, 1] above the cut. Its degree lets it grow at most e^6-fold below,
        # which float32 can carry until the residuals near its precision.
        cut = min(max(1.02 * values[-1], 1e-7 * top), 0.9 * top)
        degree = int(np.clip(6 / np.arccosh((top + cut) / (top - cut)), 2, 2000))
        kind = np.float32 if residuals[:count].max() > 3e-6 * top else np.float64
        doubled = ((laplacian * 2 - (top + cut) * identity) * (2 / (top - cut))).astype(kind)
        previous = vectors.astype(kind)
        current = doubled @ previous / 2
        for _ in range(degree - 1):
            _chebyshev_step(doubled.indptr, doubled.indices, doubled.data, current, previous)
            previous, current = current, previous
        vectors = current.astype(np.float64)
    return Spectrum(np.maximum(values[:count], 0), vectors[:, :count]), converged


def _block_davidson(apply: Operator, diagonal: np.ndarray, null: np.ndarray, start: np.ndarray, count: int) -> Attempt:
    """Grow a subspace by the residuals of its best vectors, for when products are the main cost.

    With a constant diagonal this is block Lanczos. Dividing by the diagonal copes with very unequal degrees.
    """
    followed = start.shape[1]
    room = min(12 * followed, len(null) - 1)
    basis, images = np.empty((len(null), room + 1), order="F"), np.empty((len(null), room), order="F")
    basis[:, :1] = null
    projected, size, fresh = np.zeros((room, room)), 0, start
    for _ in range(5 * _MOST_ROUNDS):
        fresh = _orthonormal(fresh, basis[:, : size + 1])
        added = slice(size, size + fresh.shape[1])
        size = added.stop
        basis[:, 1:][:, added], images[:, added] = fresh, apply(fresh)
        spanned = basis[:, 1 : size + 1]
        projected[:size, added] = spanned.T @ images[:, added]
        all_values, rotation = np.linalg.eigh(projected[:size, :size], UPLO="U")
        values, vectors = all_values[:followed], spanned @ rotation[:, :followed]
        errors = images[:, :size] @ rotation[:, :followed] - vectors * values
        residuals = np.linalg.norm(errors, axis=0)
        converged = _has_converged(residuals, values, count, 2e-6 * max(values[-1], diagonal.mean()))
        if converged or not fresh.size:
            break
        unfinished = np.flatnonzero(residuals > _TOLERANCE / 2 * (values[-1] - values))[: max(_BLOCK, count // 2)]
        fresh = errors[:, unfinished] / np.maximum(diagonal, values[-1])[:, None]
        if size + followed > room:
            kept = rotation[:, : 3 * followed]
            basis[:, 1 : 3 * followed + 1], images[:, : 3 * followed] = spanned @ kept, images[:, :size] @ kept
            size = 3 * followed
            projected[:size, :size] = np.diag(all_values[:size])
    return Spectrum(np.maximum(values[:count], 0), vectors[:, :count]), converged
