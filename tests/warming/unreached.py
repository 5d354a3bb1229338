"""Run warm's jobs until every kernel has been used, and print those that never are. It needs a process of its own."""

import importlib
import re
import sys
import tempfile
from pathlib import Path

import ironsketch
from ironsketch import kernel_cache
from ironsketch.cli.main import main
from ironsketch.warming.run import all_jobs, run_job

# These few reach every kernel, so the others run only for a new kernel that they miss.
FIRST = (
    "linear on rows.vw, 2 classes",
    "wm on text.csv, 2 classes",
    "compact on text.csv, 2 classes",
    "ensemble on rows.svm, 2 classes",
    "scorecard on mixed.csv, 2 classes",
    "scorecard on mixed.csv, 3 classes",
    "linear on rows.vw, 3 classes",
    "prototypes on float32.npz, 2 classes",
    "OnlineLinear on float64 arrays",
    "TfidfVectorizer and LogisticRegression on text.csv, 2 classes",
    "SplineTransformer and LogisticRegression on float64.npz, 2 classes",
    "a large graph of line.npz",
    "a graph of wide-float32.npz",
    "the bundled digits",
)


def kernels_in_source():
    package = Path(ironsketch.__file__).parent
    for path in package.rglob("*.py"):
        module = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for name in re.findall(r"^@kernel\(.*\n(?:@.*\n)*def (\w+)", path.read_text(encoding="utf-8"), re.MULTILINE):
            yield (module, name), getattr(importlib.import_module(module), name)


def unreached(kernels):
    """A kernel that only other kernels call is compiled into them."""
    used = [kernel for kernel in kernels.values() if kernel.signatures]
    linked = [fact for fact in kernel_cache._facts(used, set()) if isinstance(fact, tuple)]
    return sorted(name for name in kernels if name not in linked)


if __name__ == "__main__":
    kernels, jobs = dict(kernels_in_source()), {job.name: job for job in all_jobs()}
    assert len(unreached(kernels)) == len(kernels) > 50
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        for name in dict.fromkeys([*FIRST, *jobs]):
            run_job(jobs[name], main, scratch)
            if not (missing := unreached(kernels)):
                break
            print(f"after {name}: {missing}", file=sys.stderr)
    print(missing)
