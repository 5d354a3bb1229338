"""An additive score column by column, for people to read."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np

from ironsketch.model.additive import AdditiveScore
from ironsketch.model.model import Model
from ironsketch.model.points import Points
from ironsketch.model.positive import sign_toward
from ironsketch.model.score import Score

MISSING, OTHER = "(missing)", "(any other)"
_SECONDS_A_DAY = 86_400


class ColumnPoints(NamedTuple):
    """A number's intervals in rising order and then its gap, or a column's categories."""

    name: str
    cells: list[str]  # each line's interval or category
    values: np.ndarray  # what each line adds to the score, by output and line
    shares: np.ndarray  # of the training rows, by line; all 0 if the model does not know them
    edges: list[str] | None = None  # between the intervals

    @property
    def typical(self) -> np.ndarray:
        """By output, the mean value over the training rows."""
        return self.values @ self.shares

    @property
    def centred(self) -> np.ndarray:
        return self.values - self.typical[:, None]

    @property
    def effect(self) -> float:
        """The standard deviation of what the column adds to a score, or with no shares, its range."""
        spreads = np.sqrt(self.centred**2 @ self.shares) if self.shares.any() else np.ptp(self.values, axis=1)
        return float(spreads.max())


def column_points(score: Score, positive: int | None) -> list[ColumnPoints]:
    """The columns that move the score, turned toward `positive`, by falling effect; none if it has no steps."""
    if type(score) is not AdditiveScore:  # a pipeline's holds steps only for the columns under attack
        return []
    columns = [_number(score, place) for place in range(len(score.steps.columns))]
    sign = sign_toward(score.labels, positive)
    columns += [*(_categories(score, column, sign) for column in score.features.categories), _unnamed(score)]
    turned = (each._replace(values=sign * each.values) for each in columns if each.values.any())
    return sorted(turned, key=lambda each: -each.effect)


def points_of(model: Model, positive: int | None) -> dict[str, Any] | None:
    """A scorecard's whole points, by output, as JSON values. With the base they add up to `score / unit`.

    The score is turned toward `positive`. Each column is moved so that its mean over the training rows is within half a
    point of 0.
    """
    if not isinstance(model.predictor, Points):
        return None
    score, unit = cast(AdditiveScore, model.score), model.predictor.scale
    base, columns = sign_toward(score.labels, positive) * score.intercept / unit, []
    for column in column_points(score, positive):
        offset = np.round(column.typical / unit)
        base, points = base + offset, (np.round(column.values.T / unit) - offset).astype(int).tolist()
        shares = column.shares.round(4).tolist() if column.shares.any() else [None] * len(points)
        lines = zip(column.cells, points, shares, strict=True)
        columns.append({"name": column.name, "lines": [{"cell": a, "points": b, "share": c} for a, b, c in lines]})
    return {"unit": unit, "base": base.round(6).tolist(), "columns": columns}


def _number(score: AdditiveScore, place: int) -> ColumnPoints:
    steps = slice(*score.steps.starts[place : place + 2])
    name = score.linear.feature_names(score.steps.columns[place : place + 1])[0]
    is_date = score.features.types.get(name) == "date"
    edges = [_date(edge) if is_date else _decimal(edge) for edge in score.steps.cuts(place).astype(np.float32)]
    between = [f"> {low} and <= {high}" for low, high in pairwise(edges)]
    cells = [f"<= {edges[0]}", *between, f"> {edges[-1]}"] if edges else ["any number"]
    name = f"feature {name}" if not score.features.types and name.isdecimal() else name
    return ColumnPoints(name, [*cells, MISSING], score.points[:, steps], score.step_shares[steps], edges)


def _decimal(edge: np.float32) -> str:
    is_short = edge == 0 or 1e-5 <= abs(edge) < 1e12
    return (np.format_float_positional if is_short else np.format_float_scientific)(edge, trim="-")


def _date(days: np.float32) -> str:
    return str(np.datetime_as_string(np.datetime64(round(float(days) * _SECONDS_A_DAY), "s"), unit="auto"))


def _categories(score: AdditiveScore, column: str, sign: int) -> ColumnPoints:
    """Those that add most to the score times `sign` come first."""
    spellings = score.names.categories.get(column, ())
    ids, first = np.unique(score.features.category(column).ids(spellings), return_index=True)
    values, shares = score.categories.weights(ids), score.names.usage.of_ids(ids)[0]
    kept = np.flatnonzero(values.any(axis=0))
    kept = kept[np.argsort(-(sign * values[:, kept]).max(axis=0), kind="stable")]
    other_share = max(1 - shares[kept].sum(), 0) if score.names.usage.rows else 0
    cells = [*(spellings[at] or MISSING for at in first[kept]), OTHER]
    return ColumnPoints(column, cells, np.pad(values[:, kept], ((0, 0), (0, 1))), np.r_[shares[kept], other_share])


def _unnamed(score: AdditiveScore) -> ColumnPoints:
    """The categories whose names the model does not hold, of whichever column. They add to that column's OTHER."""
    ids = np.setdiff1d(score.categories.own_ids, np.array(list(score.names.by_id(score.features)), np.uint64))
    cells = [f"id {key:#x}" for key in ids.tolist()]
    return ColumnPoints("(unnamed categories)", cells, score.categories.weights(ids), np.zeros(len(ids)))
