"""A sweep on rows in memory, whose best model is an estimator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ironsketch.errors import InputError
from ironsketch.estimators.base import Classifier, check_training
from ironsketch.estimators.loading import estimator_for
from ironsketch.features.inputs import check_inputs
from ironsketch.features.labelled import rows_for_testing
from ironsketch.studies.sweep.run import BUDGETS, Sweep, problem_of, run_sweep
from ironsketch.threats.threat import Threat
from ironsketch.validation import draw_seed


@dataclass(frozen=True, eq=False)
class SweepResult(Sweep):
    """What `sweep` found.

    Attributes:
        results: the figures for each kind of model and budget.
        skipped: the kinds and budgets that were left out, with the reason.
        best_model: the model inside the estimator `best`.
        best_scores: its figures on the test rows.
        settings: what was run.
        reused: how many cells an earlier run had finished.

    Examples:
        >>> sweep(X, y, Linf(0.1), budgets=["1KB"], models=["wm"], n_seeds=1).chosen.model
        'wm'
    """

    @cached_property
    def best(self) -> Classifier:
        """The fitted model that did best on the validation rows."""
        return estimator_for(self.best_model)


def sweep(
    X: Any,
    y: Any,
    threat: Threat,
    *,
    budgets: Sequence[int | str] = BUDGETS,
    positive: Any = None,
    max_false_alarms: float | None = None,
    test: tuple[Any, Any] | None = None,
    out: str | Path | None = None,
    n_seeds: int = 3,
    models: Sequence[str] | None = None,
    text: str | Sequence[str] = (),
    category: str | Sequence[str] = (),
    random_state: int | None = 0,
    threads: int | None = None,
    client: Any = None,
) -> SweepResult:
    """Train and certify every suitable kind of model at each budget, and choose one on validation rows.

    The result has `best` (a fitted estimator), `to_dict()`, `to_csv(path)` and `to_html(path)`. It chooses like this:

    1. A fifth of each class is set aside for validation. Without test data, another fifth is held out.
    2. Each model gets a merit on the validation rows. With `--max-false-alarms`, linear models are trained to that
       limit, and the merit is the certified recall of the positive label. Without it, the merit combines the certified
       recall of all classes (for two, the geometric mean), so a model that predicts one class gets 0. Clean recall
       counts for 15% of either.
    3. A model that is useless or over the limit is rejected. If all are, the sweep stops with an error and writes no
       best model.
    4. The kind and budget with the highest mean merit wins, and ties go to fewer bytes. Its best seed is the best
       model. It is not trained again, so the figures reported for it are its own.

    The frontier is also decided on the validation rows: a result is on it if nothing of at most its size does better
    there. The command reads up to 262,144 rows or 2^26 entries, and beyond that takes a uniform sample.

    Args:
        X: the rows.
        y: their labels.
        threat: what the attacker may do.
        budgets: bytes, or sizes such as "2KB".
        positive: the label that raises an alarm; by default the one that attacks.
        max_false_alarms: the largest share of other rows that may raise one. Models are trained to it, and the one
            with the best certified recall within it is chosen.
        test: `(X_test, y_test)` to report on. By default a fifth of the rows is held out.
        out: a folder for report.html, results.csv and best.isk. It keeps finished cells, so a stopped sweep goes on.
        n_seeds: models of each kind and budget.
        models: some of "wm", "awm", "hardened-awm", "compact", "scorecard" and "prototypes"; by default all.
        text: columns of a frame to read as text, even if they look like categories.
        category: columns of a frame to read as categories, even if they look like numbers or identifiers.
        random_state: decides the split and all seeds. None draws a fresh one, and so reuses no cells.
        threads: how many cores to use. The result is the same for any number.
        client: a `dask.distributed.Client` or a scheduler's address, in place of threads. The result is the same.

    Examples:
        >>> sweep(X, y, Linf(0.1), budgets=["1KB"], models=["wm"], n_seeds=1).best.score(X, y)
        1.0
    """
    if test is not None and (not isinstance(test, tuple | list) or len(test) != 2):
        raise InputError("test must be a pair, (X_test, y_test).")
    seed, data = draw_seed(random_state), check_training(X, y)
    held_out = None if test is None else rows_for_testing(check_inputs(test[0]), data.labels, test[1])
    problem = problem_of(
        data,
        threat,
        test=held_out,
        text=text,
        category=category,
        seed=seed,
        positive=positive,
        max_false_alarms=max_false_alarms,
    )
    folder = None if out is None else Path(out)
    found = run_sweep(
        problem, budgets, seed=seed, n_seeds=n_seeds, kinds=models, out=folder, threads=threads, client=client
    )
    return SweepResult(**vars(found))
