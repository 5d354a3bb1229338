"""Choosing a model: every suitable kind at every budget, over several seeds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ironsketch.atomic import MODEL, PAGE, RESULTS, check_output, write_atomically
from ironsketch.errors import InputError
from ironsketch.features.labelled import LabelledRows
from ironsketch.model.file import save_model
from ironsketch.model.model import Model
from ironsketch.readers.batch import Layout
from ironsketch.report.tables import results_csv
from ironsketch.sizes import parse_bytes
from ironsketch.studies.parallel import run_cells
from ironsketch.studies.sweep.cells import SWEPT, KeptCells, Scores, SweepCell, SweepProblem, Trial, run_cell
from ironsketch.studies.sweep.results import SweepRow, best_trial, marked, result_of
from ironsketch.threats.catalogue import threat_to_dict
from ironsketch.threats.threat import Threat
from ironsketch.training.columns import column_names
from ironsketch.training.operating_point import check_operating_point
from ironsketch.training.tuning import stratified_folds
from ironsketch.validation import check_choice, check_count

BUDGETS = (64, 256, "1KB", "4KB")
OUTPUTS = {"report.html": PAGE, "results.csv": RESULTS, "best.isk": MODEL}


class Skipped(NamedTuple):
    model: str
    budget: int
    reason: str


@dataclass(frozen=True, eq=False)
class Sweep:
    """The results of a sweep. `best_scores` are those of the one model that it chose."""

    results: list[SweepRow] = field(repr=False)
    skipped: list[Skipped] = field(repr=False)
    best_model: Model = field(repr=False)
    best_scores: Scores
    settings: dict[str, Any]
    reused: int  # cells that an earlier run had finished

    @property
    def chosen(self) -> SweepRow:
        return next(result for result in self.results if result.chosen)

    def to_dict(self) -> dict[str, Any]:
        best = {
            "model": self.chosen.model,
            "budget": self.chosen.budget,
            "nbytes": self.best_model.nbytes,
            "seed": self.best_model.settings["random_state"],
            "exact": self.best_scores.exact,
            "clean_accuracy": self.best_scores.clean,
            "certified_accuracy": self.best_scores.certified,
            "clean_recall": self.best_scores.clean_recall,
            "certified_recall": self.best_scores.certified_recall,
            "false_alarms": self.best_scores.false_alarms,
            "status": self.best_scores.status,
            "headline": self.best_scores.headline,
        }
        results, skipped = [row._asdict() for row in self.results], [row._asdict() for row in self.skipped]
        return {"settings": self.settings, "best": best, "results": results, "skipped": skipped, "reused": self.reused}

    def to_csv(self, path: str | Path) -> None:
        write_atomically(path, results_csv(SweepRow._fields, self.results), RESULTS)

    def to_html(self, path: str | Path) -> None:
        """Write the report: one file that needs no network."""
        from ironsketch.studies.sweep.page import sweep_page

        write_atomically(path, sweep_page(self.to_dict()), PAGE)


def problem_of(
    data: LabelledRows,
    threat: Threat,
    *,
    test: LabelledRows | None,
    text: str | Sequence[str],
    category: str | Sequence[str] = (),
    seed: int,
    positive: Any = None,
    max_false_alarms: float | None = None,
) -> SweepProblem:
    """Set a fifth of each class aside for validation and, unless `test` is given, another fifth as held-out rows."""
    if threat_to_dict(threat) is None:
        raise InputError("A sweep needs a threat, such as Linf(0.1) or Words(add=10).")
    labels, codes, attacking = data.labels, data.codes, threat.attacking(data.labels)
    if positive is None and attacking.sum() == 1:
        positive = labels.values[attacking][0]
    positive = check_operating_point(positive, max_false_alarms, labels)

    def split(chosen: np.ndarray) -> LabelledRows:
        if not chosen.any():
            raise InputError(f"{len(codes)} rows are too few to split; a sweep needs five or more of some class.")
        return data.take(np.flatnonzero(chosen))

    folds = stratified_folds(codes, seed)
    validating, testing = folds == 0, (folds == folds.max()) & (test is None)
    splits = split(~validating & ~testing), split(validating), test or split(testing)
    problem = SweepProblem(
        *splits, labels, threat, column_names(text), positive, max_false_alarms, column_names(category)
    )
    for name, part in (("validation", problem.validation), ("held-out", problem.test)):
        if not all(np.isin(part.codes, some).any() for some in (np.flatnonzero(attacking), problem.watched.classes)):
            raise InputError(f"The rows are too few: none of the {name} rows is of an attacking or positive class.")
    return problem


def check_outputs(out: Path | None, *inputs: Path | None) -> None:
    if out and out.exists():
        for name, kind in OUTPUTS.items():
            check_output(out / name, kind, *inputs)


def run_sweep(
    problem: SweepProblem,
    budgets: Sequence[int | str],
    *,
    seed: int,
    n_seeds: int,
    kinds: Sequence[str] | None = None,
    out: Path | None = None,
    layout: Layout | None = None,
    threads: int | None = None,
    client: Any = None,
    on_rows: Callable[[int], None] = lambda rows: None,
) -> Sweep:
    """Run the cells that `out` does not hold yet, choose, and write the outputs there."""
    check_outputs(out)
    check_count("threads", 1 if threads is None else threads, 1)
    cells = _cells(budgets, list(SWEPT) if kinds is None else kinds, seed, n_seeds)
    kept = KeptCells(out / "cells", problem) if out else None
    outcomes: dict[SweepCell, Trial | str] = {cell: trial for cell in cells if kept and (trial := kept.load(cell))}
    missing = [cell for cell in cells if cell not in outcomes]
    for cell, outcome in zip(
        missing, run_cells(run_cell, problem, missing, threads=threads, client=client), strict=True
    ):
        outcomes[cell] = outcome
        if isinstance(outcome, Trial):
            on_rows(len(problem.train.codes))
            if kept:
                kept.save(cell, outcome)

    trials, skipped = _grouped(cells, outcomes)
    results = marked([result_of(*shape, group) for shape, group in trials.items()], problem)
    chosen = next(result for result in results if result.chosen)
    best = best_trial(trials[chosen[:2]])
    sizes = zip(("train_rows", "validation_rows", "test_rows"), problem.splits, strict=True)
    settings = {"threat": problem.threat.describe(), "attackers": _attackers(problem), "n_seeds": n_seeds, "seed": seed}
    settings |= {"recall_of": problem.watched.name, "max_false_alarms": problem.max_false_alarms}
    settings |= {name: len(split.codes) for name, split in sizes}
    settings["unseen_rows"] = int(np.sum(problem.test.codes >= len(problem.labels)))
    sweep = Sweep(
        results, skipped, replace(best.model, layout=layout), best.held_out, settings, len(cells) - len(missing)
    )
    if out:
        report, table, model = (out / name for name in OUTPUTS)
        save_model(sweep.best_model, model)
        sweep.to_csv(table)
        sweep.to_html(report)
    return sweep


def _cells(budgets: Sequence[int | str], kinds: Sequence[str], seed: int, n_seeds: int) -> list[SweepCell]:
    check_count("n_seeds", n_seeds, 1)
    sizes, kinds = sorted(set(map(parse_bytes, _listed(budgets)))), _listed(kinds)
    for kind in kinds:
        check_choice("A model", kind, SWEPT)
    if not sizes or not kinds:
        raise InputError("A sweep needs at least one budget and one kind of model.")
    seeds = np.random.default_rng([seed, 3]).integers(2**63, size=n_seeds).tolist()
    return [SweepCell(kind, size, one) for size in sizes for kind in SWEPT if kind in kinds for one in seeds]


def _listed(given: Any) -> Sequence[Any]:
    """A list, from one too, from a single number, or from text with commas."""
    return given.split(",") if isinstance(given, str) else [given] if np.ndim(given) == 0 else given


def _grouped(
    cells: list[SweepCell], outcomes: dict[SweepCell, Trial | str]
) -> tuple[dict[tuple[str, int], list[Trial]], list[Skipped]]:
    """The trials by kind and budget, without those for which any seed was refused."""
    reasons = {cell[:2]: outcome for cell in cells if isinstance(outcome := outcomes[cell], str)}
    trials: dict[tuple[str, int], list[Trial]] = {}
    for cell in cells:
        if isinstance(outcome := outcomes[cell], Trial) and cell[:2] not in reasons:
            trials.setdefault(cell[:2], []).append(outcome)
    skipped = [Skipped(*shape, reason) for shape, reason in reasons.items()]
    if not trials:
        # Compact models suit the most data and the least room, so their reason is the telling one.
        telling = max(skipped, key=lambda skip: (skip.model == "compact", skip.budget))
        raise InputError(f"No model suits this data, threat and budget. {telling.reason}")
    return trials, skipped


def _attackers(problem: SweepProblem) -> list[str]:
    """The labels that attack; none listed if all do."""
    attacking = problem.threat.attacking(problem.labels)
    return [] if attacking.all() else [problem.labels.spellings[code] for code in np.flatnonzero(attacking)]
