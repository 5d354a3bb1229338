"""The proof that one row keeps its class, compiled. All lengths are in units where gamma is 1.

Against one rival, a centre supports the row's class or opposes it. A move r multiplies the weight of centre i by
exp(2 <r, x_i>) and a common factor. By Jensen's inequality the support stays at least P exp(2 <r, mu>), where P is its
weight and mu its mean. So opponent j, of weight n_j, is never more than the share

    t_j = n_j / P * exp(2 * max over r of <r, x_j - mu>)

of the support, and the class holds if the shares sum to less than 1. Each share may be bounded in its own way:

1. by the distance from x_j to mu, ignoring the box;
2. by the exact maximum over ball and box;
3. by applying Jensen's inequality at the move that favours x_j, not at the row itself.

Supporters may be dropped or merged. Opponents never are.
"""

from typing import NamedTuple

import numpy as np

from ironsketch.jit import kernel, subroutine
from ironsketch.rbf.ball import furthest_move

_MOST_SUPPORTERS = 200  # those with a smaller share of the support than one in this many are merged
_DROPPED_SUPPORT = 1e-3
_NEGLIGIBLE_LOG = -30.0
_ANCHOR_STEPS = 12
_RADIUS_PRECISION = 1 / 128


class ProofSettings(NamedTuple):
    """What all rows share."""

    centres: np.ndarray  # (m, movable columns)
    votes: np.ndarray  # (C, m), at most 1 in size
    euclidean: bool
    handicap: float  # taken from every centre's vote, to cover cancellation in the predictor's sums
    rounding: float  # bounds the relative error of any sum over centres or columns


class RowTerms(NamedTuple):
    code: int
    rivals: np.ndarray  # the other classes, strongest first
    logs: np.ndarray  # (m,) log-weights
    weights: np.ndarray
    pivot: np.ndarray  # a point near the mean of the support
    reach: np.ndarray  # (m,) bounds on the dual norm of centre - pivot
    down: np.ndarray
    up: np.ndarray
    extent: float  # a budget that covers the whole box
    size: float  # bounds the row's length plus any centre's


class Scratch(NamedTuple):
    """Work arrays. They describe one rival at a time."""

    margins: np.ndarray  # (m,) each centre's vote for the class, less its vote for the rival
    opponents: np.ndarray
    shares: np.ndarray
    stages: np.ndarray
    supporters: np.ndarray
    support: np.ndarray  # the supporters' weights, summing to 1
    tilted: np.ndarray
    mean: np.ndarray
    direction: np.ndarray
    move: np.ndarray
    anchor: np.ndarray

    @classmethod
    def allocate(cls, n_centres: int, width: int) -> "Scratch":
        most = _MOST_SUPPORTERS + 2
        by_centre = [np.empty(n_centres, kind) for kind in (np.float64, np.int64, np.float64, np.int8)]
        return cls._make([*by_centre, np.empty((most, width)), *np.empty((2, most)), *np.empty((4, width))])


class RivalSummary(NamedTuple):
    n_supporters: int
    n_opponents: int
    log_support: float
    drift: float  # the dual norm of mu - pivot


@subroutine(reorder=True)
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@subroutine(reorder=True)
def _add(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k]


@subroutine()
def _assign(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for k in range(len(target)):
        target[k] = factor * source[k]


@subroutine(reorder=True)
def _support_below(margins: np.ndarray, weights: np.ndarray, cut: float) -> float:
    total = 0.0
    for i in range(len(margins)):
        weight = margins[i] * weights[i]
        total += weight if 0 < weight < cut else 0.0
    return total


@subroutine()
def _summarise_rival(settings: ProofSettings, row: RowTerms, rival: int, work: Scratch) -> RivalSummary:
    """Sort the centres into supporters and opponents. Without support, the summary has no supporters."""
    n_opponents = 0
    for i in range(len(work.margins)):
        work.margins[i] = settings.votes[row.code, i] - settings.votes[rival, i] - settings.handicap
        work.opponents[n_opponents] = i
        n_opponents += work.margins[i] < 0
    total = _support_below(work.margins, row.weights, np.inf)
    if not total > 1e-100:
        return RivalSummary(0, n_opponents, 0.0, 0.0)
    large = cut = total / _MOST_SUPPORTERS
    while _support_below(work.margins, row.weights, cut) > _DROPPED_SUPPORT * total:
        cut /= 4

    count, kept, merged = 0, 0.0, 0.0
    work.direction.fill(0.0)
    for i in range(len(work.margins)):
        weight = work.margins[i] * row.weights[i]
        if weight >= large:
            _assign(work.supporters[count], 1.0, settings.centres[i])
            work.support[count] = weight
            kept += weight
            count += 1
        elif weight >= cut:
            _add(work.direction, weight, settings.centres[i])
            merged += weight
    if merged > 0:
        _assign(work.supporters[count], 1 / merged, work.direction)
        work.support[count] = merged
        kept += merged
        count += 1

    work.mean.fill(0.0)
    for i in range(count):
        work.support[i] /= kept
        _add(work.mean, work.support[i], work.supporters[i])
    drift = 0.0
    for k in range(len(work.mean)):
        gap = abs(work.mean[k] - row.pivot[k])
        drift += gap * gap if settings.euclidean else gap
    return RivalSummary(count, n_opponents, np.log(kept), np.sqrt(drift) if settings.euclidean else drift)


@subroutine()
def _anchored_push(
    settings: ProofSettings, row: RowTerms, centre: np.ndarray, n_supporters: int, eps: float, steps: int, work: Scratch
) -> tuple[float, float]:
    """Bound from both sides how far a move can raise the log of an opponent's share.

    That log is concave in the move, so its tangent at any anchor lies above it. The first anchor is no move at all,
    which is stage 2; Frank-Wolfe steps then carry it towards the best move.
    """
    _assign(work.direction, 1.0, centre)
    _add(work.direction, -1.0, work.mean)
    upper = 2 * furthest_move(work.direction, row.down, row.up, eps, settings.euclidean, work.move)
    lower = 0.0
    for step in range(steps):
        if step == 0:
            _assign(work.anchor, 2 / 3, work.move)
        else:
            _assign(work.anchor, 1 - 2 / (step + 3), work.anchor)
            _add(work.anchor, 2 / (step + 3), work.move)
        top, total = -np.inf, 0.0
        for i in range(n_supporters):
            work.tilted[i] = 2 * _dot(work.anchor, work.supporters[i])
            top = max(top, work.tilted[i])
        for i in range(n_supporters):
            work.tilted[i] = work.support[i] * np.exp(work.tilted[i] - top)
            total += work.tilted[i]
        _assign(work.direction, 1.0, centre)
        for i in range(n_supporters):
            _add(work.direction, -work.tilted[i] / total, work.supporters[i])
        reached = 2 * _dot(work.anchor, centre) - top - np.log(total)
        furthest = furthest_move(work.direction, row.down, row.up, eps, settings.euclidean, work.move)
        upper = min(upper, reached + 2 * (furthest - _dot(work.anchor, work.direction)))
        lower = max(lower, reached)
        if upper - lower < 0.003:
            break
    return lower, upper


@subroutine()
def _share(margin: float, log: float) -> float:
    """An upper bound on `-margin * exp(log)` that never underflows."""
    return -margin * (np.exp(_NEGLIGIBLE_LOG) if log < _NEGLIGIBLE_LOG else np.exp(log))


@subroutine()
def _holds(
    settings: ProofSettings, row: RowTerms, summary: RivalSummary, eps: float, last_stage: int, work: Scratch
) -> bool:
    """Whether the shares provably sum to less than 1. Only as many are refined as it takes to decide."""
    eps = min(eps, row.extent)
    longest_move = eps if settings.euclidean else eps * np.sqrt(len(row.pivot))
    # Every log, here and in the predictor at the moved row, is a sum of products of vectors no longer than this.
    limit = np.exp(-settings.rounding * (1 + row.size + longest_move) ** 2)
    total = 0.0
    for j in range(summary.n_opponents):
        i = work.opponents[j]
        push = 2 * eps * (row.reach[i] + summary.drift)
        work.shares[j] = _share(work.margins[i], row.logs[i] - summary.log_support + push)
        work.stages[j] = 1
        total += work.shares[j]

    cut, unavoidable = 1.0, 0.0
    while not total < limit:
        if cut * summary.n_opponents < 1e-4 or cut < 1e-9:
            return False
        total = 0.0
        for j in range(summary.n_opponents):
            while work.stages[j] < last_stage and work.shares[j] > (cut if work.stages[j] == 1 else 30 * cut + 1e-4):
                work.stages[j] += 1
                i = work.opponents[j]
                steps = _ANCHOR_STEPS if work.stages[j] == 3 and summary.n_supporters > 1 else 0
                lower, upper = _anchored_push(
                    settings, row, settings.centres[i], summary.n_supporters, eps, steps, work
                )
                log = row.logs[i] - summary.log_support
                work.shares[j] = min(work.shares[j], _share(work.margins[i], log + upper))
                if work.stages[j] == last_stage:
                    unavoidable += _share(work.margins[i], log + lower) if steps else work.shares[j]
                    if unavoidable >= 1:
                        return False
            total += work.shares[j]
        cut /= 8
    return True


@kernel()
def proven_radius(settings: ProofSettings, row: RowTerms, eps: float, search: bool, work: Scratch) -> float:
    """A budget within which the row provably keeps its class. It is at least `eps` if the proof holds there.

    All three stages run at `eps`, which must be positive. With `search`, two stages then bisect for the radius;
    without, the answer is `eps` or 0.
    """
    radius = np.inf if search else eps
    stages = int(3)  # noqa: RUF046, UP018 (a bare literal would compile its own copy of each callee)
    for rival in row.rivals:
        summary = _summarise_rival(settings, row, rival, work)
        if summary.n_supporters == 0:
            return 0.0
        low, high = 0.0, radius
        if radius >= eps:
            if _holds(settings, row, summary, eps, stages, work):
                low = eps
            elif search:
                high = eps
            else:
                return 0.0
        if low == radius or (summary.n_opponents == 0 and low > 0):
            continue
        for attempt in range(48):
            if high == np.inf:
                trial = max(2 * low, 0.5)
            elif attempt == 0 and high == radius:
                trial = high  # most rivals are weaker than one already seen
            else:
                trial = (low + high) / 2
            if _holds(settings, row, summary, trial, stages - 1, work):
                low = high if trial >= row.extent else trial
            else:
                high = trial
            if low >= high * (1 - _RADIUS_PRECISION):
                break
        radius = low
        if radius == 0:
            break
    return radius
