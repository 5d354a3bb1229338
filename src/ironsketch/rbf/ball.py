"""The moves open to an attacker: a norm ball cut by a box."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ironsketch.errors import InputError, UnsupportedError
from ironsketch.jit import subroutine
from ironsketch.validation import check_amount

_FLOAT32_ROUNDING = 2.0**-23


@dataclass(frozen=True, eq=False)
class Ball:
    """Moves of at most `eps` that stay within `lower` and `upper` and change only `movable` columns.

    The limits hold one float64 a column, infinite where there is none.
    """

    norm: Literal["l2", "linf"]
    eps: float
    lower: np.ndarray
    upper: np.ndarray
    movable: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.norm not in ("l2", "linf"):
            raise UnsupportedError(f"RBF models are certified against l2 and linf moves only, not {self.norm!r}.")
        check_amount("eps", self.eps)
        if np.ndim(self.lower) != 1 or not np.shape(self.lower) == np.shape(self.upper) == self.free.shape:
            raise InputError("lower, upper and movable must each hold one entry a column.")
        if not np.all(self.lower <= self.upper):
            raise InputError("Each lower bound must be at most its upper bound.")

    @property
    def euclidean(self) -> bool:
        return self.norm == "l2"

    @property
    def free(self) -> np.ndarray:
        """Which columns may change."""
        return np.ones(np.shape(self.lower), bool) if self.movable is None else np.asarray(self.movable, bool)

    def check_inside(self, X: np.ndarray) -> None:
        """Refuse rows outside the box. A row that holds a limit rounded to float32 is inside."""
        if X.shape[1] != len(self.lower):
            raise InputError(f"The bounds cover {len(self.lower)} columns, but the rows have {X.shape[1]}.")
        if len(X):
            outside = X.min(axis=0) < self.lower - np.abs(self.lower) * _FLOAT32_ROUNDING
            outside |= X.max(axis=0) > self.upper + np.abs(self.upper) * _FLOAT32_ROUNDING
            if outside.any():
                raise InputError(f"Column {outside.argmax()} has values outside the bounds.")

    def room(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The most negative and most positive change that the box allows each cell."""
        free = self.free
        return np.where(free, np.minimum(self.lower - X, 0), 0), np.where(free, np.maximum(self.upper - X, 0), 0)


@subroutine(reorder=True)
def furthest_move(
    direction: np.ndarray, down: np.ndarray, up: np.ndarray, eps: float, euclidean: bool, move: np.ndarray
) -> float:
    """Bound `<r, direction>` from above over all allowed moves r, and put an allowed r that nears it in `move`."""
    real = direction.dtype.type
    zero, budget = real(0), real(eps)
    gain = free = zero
    if not euclidean:
        for k in range(len(direction)):
            rise, fall = min(budget, up[k]), max(-budget, down[k])
            move[k] = rise if direction[k] > 0 else fall
            gain += move[k] * direction[k]
        return gain

    for k in range(len(direction)):
        free += direction[k] * direction[k]
    if free == 0 or budget * budget == 0:
        for k in range(len(direction)):
            move[k] = zero
        return budget * np.sqrt(free)
    # The best move is clip(t * direction) for some t. Weak duality makes every t give an upper bound,
    # and t rises towards the best one from below, so every move on the way is allowed.
    stretch = budget / np.sqrt(free)
    bound = zero
    for _ in range(8):
        gain = spent = free = zero
        for k in range(len(direction)):
            slope = direction[k]
            wanted = stretch * slope
            step = min(max(wanted, down[k]), up[k])
            move[k] = step
            gain += step * slope
            spent += step * step
            free += slope * slope if step == wanted else zero
        if free == 0:
            return gain
        left = budget * budget - spent
        bound = gain + left / (stretch + stretch)
        if left <= 0.004 * budget * budget:
            break
        stretch = np.sqrt(stretch * stretch + left / free)
    return bound
