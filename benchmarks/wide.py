"""Every feature beside a peer or a stated baseline, at one size and at ten times that, worst ratio first."""

import sys

from benchmarks.cases import commands, graphs, learning, threats, using
from benchmarks.cases.case import Case
from benchmarks.harness import Cost, duration, is_wanted, print_header, print_row, race

CASES = [case for job in (learning, using, threats, graphs, commands) for case in job.CASES]
_TABLES = {
    "Peer": "Peers: jobs that another tool does too, at n and 10 n rows",
    "Baseline": "Costs: jobs beside a baseline that does less, at n and 10 n rows",
}


def _costs(case: Case, rows: int) -> tuple[Cost, float]:
    """Our cost, and the time of the other side's fastest setting."""
    ours, *others = case.build(rows)
    if rows == case.rows:
        others[0]()  # its first run may import modules or start workers
    own, *theirs = race(ours, *others, rounds=3, seconds=0.7)
    return own, min(cost.seconds for cost in theirs)


def _measured(case: Case) -> tuple[float, list[str]]:
    """The worse ratio, and the case's row."""
    ours, theirs = zip(_costs(case, case.rows), _costs(case, 10 * case.rows), strict=True)
    ratios = [seconds / own.seconds for own, seconds in zip(ours, theirs, strict=True)]
    figures = (
        (duration(own.seconds) for own in ours),
        map(duration, theirs),
        (f"{ratio:.2f}x" for ratio in ratios),
        (f"{own.megabytes:.0f}" for own in ours),
    )
    return min(ratios), [case.job, case.other, f"{case.rows:,}", *map(", ".join, figures)]


def main() -> None:
    rows = {role: [] for role in _TABLES}
    for case in CASES:
        if is_wanted(case.job):
            ratio, cells = _measured(case)
            rows[case.role].append((ratio, cells))
            print(case.role, *cells, sep=" | ", file=sys.stderr)
    for role, title in _TABLES.items():
        print_header(title, ["Job", role, "n", "Ours", "Theirs", "Ratio", "Peak MB"])
        for _, cells in sorted(rows[role]):
            print_row(*cells)
