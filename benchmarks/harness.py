"""Timing, peak memory and tables."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

SCRATCH = tempfile.TemporaryDirectory()
TABLES: dict[str, list[str]] = {}  # the lines printed so far, by title
IRONSKETCH = [str(Path(sys.executable).with_name("ironsketch"))]
# A child's peak counts from its parent's size, so a small process in between starts the command and reports on it.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # a command's peak, or what a call adds to this process's at its peak


def command(*words: object, env: dict[str, str] | None = None) -> Callable[[], Cost]:
    """A whole process, to be timed."""

    def run() -> Cost:
        done = subprocess.run(
            [sys.executable, "-S", "-c", _MEASURE, *map(str, words)], env=env, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(done.stderr)
        return Cost(*map(float, done.stdout.split()))

    return run


def once(job: Callable[[], object]) -> Cost:
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, started = _status("VmRSS"), time.perf_counter()
    result = job()
    seconds = time.perf_counter() - started
    return result if isinstance(result, Cost) else Cost(seconds, _status("VmHWM") - before)


def race(*jobs: Callable[[], object], rounds: int = 7, seconds: float = 3.0) -> list[Cost]:
    """Each job's best time. The jobs take turns, so that all meet the same machine.

    The first job is ours, and its first run may compile. Each job stops once it has had `seconds`.
    """
    costs: list[list[Cost]] = [[] for _ in jobs]
    jobs[0]()
    for _ in range(rounds):
        for job, own in zip(jobs, costs, strict=True):
            if sum(cost.seconds for cost in own) < seconds:
                _wait_for_idle()
                own.append(once(job))
    return [Cost(min(cost.seconds for cost in own), max(cost.megabytes for cost in own)) for own in costs]


def _wait_for_idle() -> None:
    """BLAS threads spin for a while after a job, and would take a core from the next."""
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


def _status(field: str) -> float:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def is_wanted(job: str) -> bool:
    return bool(re.search(os.environ.get("ONLY", ""), job))


def duration(seconds: float) -> str:
    unit, size = next(((unit, size) for unit, size in (("s", 1), ("ms", 1e-3)) if seconds >= size), ("µs", 1e-6))
    return f"{seconds / size:.3g} {unit}"


def print_row(*cells: object) -> None:
    line = "| " + " | ".join(map(str, cells)) + " |"
    print(line, flush=True)
    if TABLES:
        TABLES[next(reversed(TABLES))].append(line)


def print_header(title: str, columns: Sequence[str]) -> None:
    print(f"\n## {title}\n")
    TABLES[title] = []
    print_row(*columns)
    print_row(*["---"] * len(columns))
