"""A sweep's trials summed up by kind and budget, and the choice among them. No held-out figure has a say."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ironsketch.errors import InputError
from ironsketch.studies.sweep.cells import SweepProblem, Trial


class SweepRow(NamedTuple):
    """A kind at a budget: means and standard deviations over the seeds, on held-out rows unless named otherwise."""

    model: str
    budget: int
    nbytes: int  # the largest over the seeds
    clean_accuracy: float
    certified_accuracy: float
    clean_accuracy_sd: float
    certified_accuracy_sd: float
    validation_clean_accuracy: float
    validation_certified_accuracy: float
    exact: bool
    frontier: bool  # nothing of at most its size does better on the validation rows
    chosen: bool
    clean_recall: float
    certified_recall: float
    clean_recall_sd: float
    certified_recall_sd: float
    false_alarms: float | None
    validation_merit: float
    rejected: str  # why none of its seeds can be chosen, or ""


def result_of(kind: str, budget: int, trials: list[Trial]) -> SweepRow:
    def held_out(figure: str) -> tuple[float, float]:
        values = [getattr(trial.held_out, figure) for trial in trials]
        return float(np.mean(values)), float(np.std(values))

    def validation(figure: str) -> float:
        return float(np.mean([getattr(trial.validation, figure) for trial in trials]))

    return SweepRow(
        kind,
        budget,
        nbytes=max(trial.model.nbytes for trial in trials),
        clean_accuracy=held_out("clean")[0],
        certified_accuracy=held_out("certified")[0],
        clean_accuracy_sd=held_out("clean")[1],
        certified_accuracy_sd=held_out("certified")[1],
        validation_clean_accuracy=validation("clean"),
        validation_certified_accuracy=validation("certified"),
        exact=all(trial.held_out.exact for trial in trials),
        frontier=False,
        chosen=False,
        clean_recall=held_out("clean_recall")[0],
        certified_recall=held_out("certified_recall")[0],
        clean_recall_sd=held_out("clean_recall")[1],
        certified_recall_sd=held_out("certified_recall")[1],
        false_alarms=None if trials[0].held_out.false_alarms is None else held_out("false_alarms")[0],
        validation_merit=validation("merit"),
        rejected=_rejection(best_trial(trials)),
    )


def best_trial(trials: list[Trial]) -> Trial:
    return max(trials, key=lambda trial: (not _rejection(trial), trial.validation.merit))


def marked(results: list[SweepRow], problem: SweepProblem) -> list[SweepRow]:
    """Mark the frontier and the choice. If every model is rejected, so is the sweep."""
    if not (fit := [result for result in results if not result.rejected]):
        raise InputError(_nothing_to_choose(results, problem))

    def best_within(nbytes: float) -> SweepRow | None:
        small = (result for result in fit if result.nbytes <= nbytes)
        return max(small, key=lambda result: (result.validation_merit, -result.nbytes), default=None)

    return [
        result._replace(frontier=result is best_within(result.nbytes), chosen=result is best_within(np.inf))
        for result in results
    ]


def _rejection(trial: Trial) -> str:
    if trial.validation.status == "useless":
        return "useless"
    return "over the limit" if trial.validation.merit < 0 else ""


def _nothing_to_choose(results: list[SweepRow], problem: SweepProblem) -> str:
    if any(result.rejected != "useless" for result in results):
        return "No useful model kept its false alarms within the limit on the validation rows. Raise the limit."
    if problem.max_false_alarms is not None:
        remedy = "allow more false alarms"
    else:
        remedy = "for a rare class give --positive and --max-false-alarms (positive and max_false_alarms in Python)"
    return f"Every model is useless before any attack, so none was chosen. Try larger budgets, or {remedy}."
