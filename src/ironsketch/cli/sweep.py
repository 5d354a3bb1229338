"""ironsketch sweep"""

from pathlib import Path
from typing import TYPE_CHECKING

from ironsketch.cli.options import (
    DEFAULT_DATA,
    NO_THREAT,
    DataOptions,
    DataPaths,
    Json,
    OptionalShare,
    Scheduler,
    Signed,
    ThreatOptions,
)
from ironsketch.cli.output import printable, progress, show, table
from ironsketch.sizes import format_bytes

if TYPE_CHECKING:
    from ironsketch.studies.sweep.run import Sweep


def sweep(
    data: DataPaths,
    /,
    *,
    out: Path = Path("sweep"),
    budgets: str = "64,256,1KB,4KB",
    positive: Signed = None,
    max_false_alarms: OptionalShare = None,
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
        positive: The label that raises an alarm; by default the one that attacks.
        max_false_alarms: Choose by certified recall with at most this share of false alarms, such as 0.01.
        test: The rows to report on. By default a fifth of the data is held out.
        models: Some of wm,awm,hardened-awm,compact,scorecard,prototypes; all by default.
        n_seeds: Models of each kind and budget.
        seed: Decides the split and the models' seeds.
        threads: Cores to use; all by default. The result is the same.
    """
    from ironsketch.cluster.connection import connected
    from ironsketch.studies.sweep.run import check_outputs, problem_of, run_sweep
    from ironsketch.training.columns import columns_named
    from ironsketch.training.sample import read_sample, read_test_sample
    from ironsketch.validation import draw_seed

    threat, seed = attacker.required(), draw_seed(seed)
    check_outputs(out, *data, test)
    with connected(scheduler) as client, progress("Sweeping") as advance:
        dataset = reading.open(data)
        rows = read_sample(dataset)
        rows.refuse_weights("a sweep")
        held_out = read_test_sample(reading.open([test], dataset.layout), rows.labels) if test else None
        problem = problem_of(
            rows,
            threat,
            test=held_out,
            text=dataset.text_columns,
            category=columns_named(dataset.layout, reading.category),
            seed=seed,
            positive=positive,
            max_false_alarms=max_false_alarms,
        )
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
    recall = f"recall of {found.settings['recall_of']}"
    rows: list[tuple[str, ...]] = [("model", "budget", "bytes", recall, "certified", "false alarms", "")]
    for result in found.results:
        shares = (_share(one) for one in (result.clean_recall, result.certified_recall, result.false_alarms))
        mark = "best" if result.chosen else "frontier" if result.frontier else result.rejected
        rows.append((result.model, format_bytes(result.budget), f"{result.nbytes:,}", *shares, mark))
    return table(rows)


def _share(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def _verdict(found: "Sweep", out: Path) -> str:
    scores, settings, unseen = found.best_scores, found.settings, found.settings["unseen_rows"]
    alarms = "" if scores.false_alarms is None else f", with {scores.false_alarms:.1%} false alarms"
    lines = [
        f"The table gives means over {settings['n_seeds']} seeds." if settings["n_seeds"] > 1 else "",
        f"Best: {found.chosen.model} of {format_bytes(found.best_model.nbytes)}. On {settings['test_rows']:,} held-out "
        f"rows, recall of {settings['recall_of']} is {scores.clean_recall:.1%} clean and "
        f"{'' if scores.exact else 'at least '}{scores.certified_recall:.1%} certified{alarms}.",
        scores.headline,
        f"{unseen:,} held-out rows have a label that training never saw, and count as errors." if unseen else "",
        f"Model: {out / 'best.isk'}",
        f"Report: {out / 'report.html'}",
    ]
    return "\n".join(map(printable, filter(None, lines)))
