"""A row of the wide suite. Whether it has a peer or a baseline depends on the work done, never on the ratio."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

Jobs = Sequence[Callable[[], object]]  # ours, and then the other side's at each of its settings


class Case(NamedTuple):
    role: str
    job: str
    other: str
    rows: int
    build: Callable[[int], Jobs]


def _case(role: str, job: str, other: str, rows: int, build: Callable[..., Jobs], *settings: object) -> Case:
    return Case(role, job, other, rows, lambda count: build(count, *settings))


peer = partial(_case, "Peer")  # the other side does the same job
cost = partial(_case, "Baseline")  # no tool does this job, or the other side does plainly less
