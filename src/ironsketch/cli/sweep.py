"""ironsketch sweep"""

from pathlib import Path
from typing import TYPE_CHECKING

from ironsketch.cli.options import DEFAULT_DATA, NO_THREAT, DataOptions, DataPaths, Json, ThreatOptions
from ironsketch.cli.output import progress, show, table
from ironsketch.cli.scheduler import Scheduler
from ironsketch.sizes import format_bytes

if TYPE_CHECKING:
    from ironsketch.studies.sweep import Sweep


def sweep(
    data: DataPaths,
    /,
    *,
    out: Path = Path("sweep"),
    budgets: str = "64,256,1KB,4KB",
    test: Path | None = None,
    models: str | None = None,
    n_seeds: int = 3,
    seed: int = 0,
    threads: int | None = None,
    scheduler: Scheduler = None,
    json: Json = False,
    attacker: ThreatOptions = NO_THREAT,
    reading: DataOptions = DEFAULT_DATA,
) -> None:
    """Try every suitable kind of model at each budget, and keep the one that best withstands a threat.

    Args:
        out: The folder for report.html, results.csv and best.isk. A stopped sweep goes on from it.
        budgets: The most memory for a model, such as 64,256,1KB.
        test: The rows to report on. By default a fifth of the data is held out.
        models: Some of wm,awm,hardened-awm,compact,prototypes; all by default.
        n_seeds: Models of each kind and budget.
        seed: Decides the split and the models' seeds.
        threads: Cores to use; all by default. The result is the same.
    """
    from ironsketch.cluster.connection import connected
    from ironsketch.studies.sweep import check_outputs, problem_of, run_sweep
    from ironsketch.studies.sweep_cells import Split
    from ironsketch.training.sample import read_sample
    from ironsketch.validation import draw_seed

    threat, seed = attacker.required(), draw_seed(seed)
    check_outputs(out, *data, test)
    with connected(scheduler) as client, progress("Sweeping") as advance:
        dataset, held_out = reading.open(data), None
        rows = read_sample(dataset)
        if test:
            other = read_sample(reading.open([test], dataset.layout), rows.labels)
            held_out = Split(other.inputs, other.codes)
        problem = problem_of(*rows[:3], threat, test=held_out, text=dataset.text_columns, seed=seed)
        found = run_sweep(
            problem,
            budgets,
            seed=seed,
            n_seeds=n_seeds,
            kinds=models,
            out=out,
            layout=dataset.layout,
            threads=threads,
            client=client,
            on_rows=advance,
        )
    used = len(rows.codes)
    sampled = f"The sweep used a sample of {used:,} of the {rows.total:,} rows." if used < rows.total else ""
    show(found.to_dict() | {"rows_in_data": rows.total}, json, _table(found), sampled, _verdict(found, out))


def _table(found: "Sweep") -> str:
    rows = [("model", "budget", "bytes", "clean", "certified", "")]
    for result in found.results:
        shares = f"{result.clean_accuracy:.1%}", f"{result.certified_accuracy:.1%}"
        mark = "best" if result.chosen else "frontier" if result.frontier else ""
        rows.append((result.model, format_bytes(result.budget), f"{result.nbytes:,}", *shares, mark))
    return table(rows)


def _verdict(found: "Sweep", out: Path) -> str:
    scores, rows = found.best_scores, found.settings["test_rows"]
    return (
        f"Best: {found.chosen.model} of {format_bytes(found.best_model.nbytes)}, with {scores.clean:.1%} clean and "
        f"{'' if scores.exact else 'at least '}{scores.certified:.1%} certified accuracy on {rows:,} held-out rows.\n"
        f"Model: {out / 'best.isk'}\nReport: {out / 'report.html'}"
    )
