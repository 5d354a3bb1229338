"""The paper's whole experiment, and three stronger adversaries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ironsketch.atomic import PAGE, RESULTS, write_atomically
from ironsketch.auditing.adversaries import class_means
from ironsketch.auditing.label_query import BISECTIONS
from ironsketch.blas import one_blas_thread
from ironsketch.datasets import load_mnist_3v7
from ironsketch.errors import InputError
from ironsketch.features.inputs import check_inputs
from ironsketch.features.labels import Labels, distinct_labels
from ironsketch.readers.rows import DenseRows
from ironsketch.report.tables import results_csv
from ironsketch.studies.paper.blocks import column_blocks
from ironsketch.studies.paper.claims import Claim, judge_claims
from ironsketch.studies.paper.curves import Curves
from ironsketch.studies.paper.grid import ADVERSARIES, Experiment, GridCell, Outcome, paper_weights, run_cell
from ironsketch.studies.paper.vote import Vote, small_sketches_voting
from ironsketch.studies.parallel import run_cells
from ironsketch.threats.norms.threat import Linf
from ironsketch.training.points import points
from ironsketch.validation import check_count, draw_seed

SIZES, DEPTHS, DELTAS = (8, 16, 32, 64), (1, 2, 4, 8), tuple(step / 20 for step in range(9))
_SHOWN_CELL, _SHOWN_DELTAS = (16, 2), (0.1, 0.25)


class GridResult(NamedTuple):
    """Means and standard deviations over the seeds, or for grey box over all pairs of target and surrogate."""

    size: int
    depth: int
    adversary: str
    delta: float
    accuracy: float
    accuracy_sd: float
    f1: float
    f1_sd: float


class Illustration(NamedTuple):
    """One test row under attack: a caption, the row, the predicted label, and whether that is right."""

    caption: str
    row: np.ndarray
    predicted: str
    is_right: bool


@dataclass(frozen=True, eq=False)
class Reproduction:
    """What `reproduce` found.

    Attributes:
        results: the figures for each size, depth, attack and delta. The uncompressed learner has depth 0.
        claims: the paper's claims, each tested on them.
        illustrations: attacked rows, for the page.
        settings: what was run.
        vote: the accuracy of a vote of small sketches that are together as large as the largest. None if the grid has
            too few of them.

    Examples:
        >>> reproduce(train=(X, y), test=(X, y), sizes=[8], depths=[1], n_seeds=2).to_html("grid.html")
    """

    results: list[GridResult] = field(repr=False)
    claims: list[Claim] = field(repr=False)
    illustrations: list[Illustration] = field(repr=False)
    settings: dict[str, Any]
    vote: Vote | None = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        claims, results = [claim._asdict() for claim in self.claims], [result._asdict() for result in self.results]
        return {
            "settings": self.settings,
            "claims": claims,
            "results": results,
            "vote": self.vote and self.vote._asdict(),
        }

    def to_csv(self, path: str | Path) -> None:
        write_atomically(path, results_csv(GridResult._fields, self.results), RESULTS)

    def to_html(self, path: str | Path) -> None:
        from ironsketch.studies.paper.page import reproduction_page

        page = reproduction_page(self.results, self.claims, self.illustrations, self.settings, self.vote)
        write_atomically(path, page, PAGE)


def reproduce(
    *,
    train: tuple[Any, Any] | None = None,
    test: tuple[Any, Any] | None = None,
    sizes: Sequence[int] = SIZES,
    depths: Sequence[int] = DEPTHS,
    deltas: Sequence[float] = DELTAS,
    n_seeds: int = 20,
    random_state: int | None = 1,
    clip: bool | tuple[float, float] = False,
    threads: int | None = None,
    client: Any = None,
) -> Reproduction:
    """Train every sketch of the paper's grid and the uncompressed learner, and attack each at every delta.

    Training takes one pass in one shuffled order, with logistic loss, rate 0.1, l2 1e-6, no intercept and projection
    mode. The attack is `x - delta * sign(y * v)` for the attacker's weights v.

    The paper speaks of both accuracy and F1, so both are given, with the larger label as the positive class. The
    uncompressed learner has depth 0. Spreads are standard deviations over seeds, or for grey box over all pairs of
    target and surrogate.

    Without clipping, every row's margin falls by the same amount, so no perturbed rows are built; label queries are
    likewise computed from the linear score. The tests check both against real attacks.

    Args:
        train: `(X, y)` of numeric two-class data. By default, the bundled MNIST 3s and 7s.
        test: `(X, y)` to attack; it goes with `train`.
        sizes: the sketches' numbers of cells.
        depths: their numbers of hash rows.
        deltas: the Linf budgets to attack at.
        n_seeds: sketches for each size and depth.
        random_state: decides the order of the training rows and all hashes. None draws a fresh one.
        clip: keep perturbed values within `(lower, upper)`; True means (0, 1). The paper does not clip.
        threads: how many cores to use. The result is the same for any number.
        client: a `dask.distributed.Client` or a scheduler's address, in place of threads. The result is the same.

    Examples:
        >>> reproduce(train=(X, y), test=(X, y), sizes=[8], depths=[1], n_seeds=2).to_csv("grid.csv")
    """
    check_count("n_seeds", n_seeds, 2)
    check_count("threads", 1 if threads is None else threads, 1)
    seed, shapes = draw_seed(random_state), _shapes(sizes, depths)
    budgets = np.unique([0.0, *(Linf(delta).eps for delta in deltas)])
    bounds = (0.0, 1.0) if clip is True else Linf(0, bounds=clip or None).bounds
    experiment, labels = _experiment(train, test, budgets, bounds, seed)
    width = len(experiment.learner)
    cells = [
        GridCell(size, depth, tuple(np.random.default_rng([seed, size, depth]).integers(2**63, size=n_seeds).tolist()))
        for size, depth in shapes
    ]
    cells.append(GridCell(width, 0, ()))
    finished = run_cells(run_cell, experiment, cells, threads=threads, client=client)
    outcomes = dict(zip([cell[:2] for cell in cells], finished, strict=True))
    totals = np.bincount(experiment.test_codes, minlength=2)
    results = [result for shape, outcome in outcomes.items() for result in _results(shape, outcome, budgets, totals)]
    shown = min(shapes, key=lambda shape: abs(np.log(np.divide(shape, _SHOWN_CELL))).sum())
    settings = {
        "data": "MNIST 3 against 7" if train is None else "the given data",
        "train_rows": len(experiment.codes),
        "test_rows": int(totals.sum()),
        "features": width,
        "positive": labels.spellings[1],
        "n_seeds": n_seeds,
        "seed": seed,
        "clip": bounds,
        "illustrated": shown,
        "queries": 2 + BISECTIONS + width,
    }
    pictures = _illustrations(experiment, outcomes[shown].weights, labels)
    with one_blas_thread():
        vote = small_sketches_voting(experiment, outcomes)
    return Reproduction(results, judge_claims(Curves(results)), pictures, settings, vote)


def _shapes(sizes: Sequence[int], depths: Sequence[int]) -> list[tuple[int, int]]:
    shapes = [(size, depth) for size in sorted(set(sizes)) for depth in sorted(set(depths))]
    for size, depth in shapes:
        check_count("A size", size, 1, 2**14)
        check_count("A depth", depth, 1, 1024)
        if size % depth:
            raise InputError(f"depth {depth} must divide size {size}.")
    if not shapes:
        raise InputError("The grid needs at least one size and one depth.")
    return [(int(size), int(depth)) for size, depth in shapes]


def _experiment(train: Any, test: Any, deltas: np.ndarray, bounds: Any, seed: int) -> tuple[Experiment, Labels]:
    if (train is None) != (test is None):
        raise InputError("Give both the training and the test data, or neither.")
    X, y, X_test, y_test = load_mnist_3v7() if train is None else (*train, *test)
    X, features = points(check_inputs(X))
    X_test = points(check_inputs(X_test), features)[0]
    labels = Labels.of_values(distinct_labels(y)[0])
    if len(labels) != 2:
        raise InputError(f"The paper's experiment needs two classes, and the data has {len(labels)}: {labels}")
    codes, test_codes = labels.codes(y), labels.codes(y_test)
    if (len(codes), len(test_codes)) != (len(X), len(X_test)):
        raise InputError("X and y must have the same number of rows.")
    if bounds is not None and ((X_test < bounds[0]).any() or (X_test > bounds[1]).any()):
        raise InputError(f"The test rows reach from {X_test.min():g} to {X_test.max():g}, outside the clipping range.")
    history, by_class = np.random.default_rng(seed).permutation(len(X)), np.argsort(test_codes, kind="stable")
    X, codes = X[history], codes[history]
    means = class_means(DenseRows(X), codes, 2, X.shape[1])
    tested = X_test[by_class].astype(np.float64), test_codes[by_class]
    return Experiment(
        column_blocks(X), codes, *tested, paper_weights(X, codes), means[1] - means[0], deltas, bounds
    ), labels


def _results(shape: tuple[int, int], outcome: Outcome, deltas: np.ndarray, totals: np.ndarray) -> list[GridResult]:
    results = []
    for adversary in (name for name in ADVERSARIES if name in outcome.right):
        right = outcome.right[adversary]
        accuracy = right.sum(axis=2) / totals.sum()
        f1 = 2 * right[..., 1] / np.maximum(right[..., 1] + totals.sum() - right[..., 0], 1)
        columns = deltas, accuracy.mean(axis=0), accuracy.std(axis=0), f1.mean(axis=0), f1.std(axis=0)
        results += [GridResult(*shape, adversary, *values) for values in np.column_stack(columns).tolist()]
    return results


def _illustrations(experiment: Experiment, sketches: np.ndarray, labels: Labels) -> list[Illustration]:
    """The first test row that the first sketch gets right, under each of the paper's adversaries."""
    target = sketches[0]
    at = int(np.argmax((experiment.X_test @ target > 0) == experiment.test_codes))
    row, code = experiment.X_test[at], experiment.test_codes[at]
    rows = {"original": row}
    for adversary, surrogate in zip(ADVERSARIES, (target, sketches[1], experiment.learner), strict=False):
        for delta in _SHOWN_DELTAS:
            moved = row - delta * np.sign((2 * code - 1) * surrogate)
            rows[f"{adversary}, δ = {delta}"] = (
                moved if experiment.bounds is None else np.clip(moved, *experiment.bounds)
            )
    predictions = {caption: int(moved @ target > 0) for caption, moved in rows.items()}
    return [
        Illustration(caption, rows[caption], labels.spellings[said], said == code)
        for caption, said in predictions.items()
    ]
