"""ironsketch audit"""

import textwrap
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ironsketch.atomic import PAGE, check_output
from ironsketch.cli.options import (
    DEFAULT_DATA,
    NO_THREAT,
    NO_TRUST,
    ClassifierPath,
    DataOptions,
    DataPaths,
    Json,
    OptionalShare,
    Repeated,
    Scheduler,
    ThreatOptions,
    TrustOptions,
    share,
)
from ironsketch.cli.output import complain, printable, progress, show, table
from ironsketch.errors import InputError

_WIDTH = 100
_MOST_CLASSES = 10
_MOST_EXAMPLES = 3


def audit(
    model: ClassifierPath,
    data: DataPaths,
    /,
    *,
    train: Path | None = None,
    report: Path | None = None,
    min_accuracy: OptionalShare = None,
    min_recall: Repeated = (),
    max_false_alarms: OptionalShare = None,
    scheduler: Scheduler = None,
    json: Json = False,
    attacker: ThreatOptions = NO_THREAT,
    reading: DataOptions = DEFAULT_DATA,
    trust: TrustOptions = NO_TRUST,
) -> int:
    """Prove what an attacker can do to a model on labelled rows.

    A model that has no proof is only attacked, and passes none of the limits below. Nor does a useless one. Under any
    limit, poor recall or many false alarms pass only if their own limit allows them.

    Args:
        train: The training data, which lets the transfer attacks take part, or shows what a vote cost.
        report: Write an HTML report to this file.
        min_accuracy: Exit with status 1 if the certified accuracy is below this share, such as 0.9, or if an
            attacking class has no certified row.
        min_recall: Exit with status 1 if a label's certified recall is below a share, as in spam=0.8. Repeat it for
            several. A share alone holds for every attacking class.
        max_false_alarms: Exit with status 1 if more than this share of the other rows raise an alarm, such as 0.01.
    """
    from ironsketch.cluster.connection import connected
    from ironsketch.interop.files import dropped_columns
    from ironsketch.kinds.facts import reuse_warnings
    from ironsketch.model.model import own_model
    from ironsketch.studies.audit.advice import Invocation
    from ironsketch.studies.audit.files import audit_files, columns_of
    from ironsketch.studies.audit.gates import Gates

    check_output(report, PAGE, model, train, *data)
    gates = Gates(min_accuracy=min_accuracy, min_recall=_by_label(min_recall), max_false_alarms=max_false_alarms)
    threat, loaded = attacker.required(), trust.load(model)
    if ours := own_model(loaded):  # before the work, where the labels are known by then
        gates.check_labels(ours.labels)
    with connected(scheduler) as client, progress("Auditing") as advance:
        result = audit_files(loaded, data, reading.options(), threat, train=train, client=client, on_rows=advance)
        columns, dropped = ((), []) if ours else (columns_of(data, reading.options()), dropped_columns(loaded))
        typed = Invocation(str(train or ""), asdict(reading), asdict(attacker), max_false_alarms, columns, dropped)
        result, missed = replace(result, typed=typed), gates.missed(result.detection)
        summary = result.to_dict() | {"missed_gates": missed}
        if report:
            result.to_html(report)
    show(summary, json, *_paragraphs(summary), f"Report: {report}" if report else "")
    for warning in reuse_warnings(ours, result.tally.total):
        complain(f"warning: {warning}")
    for reason in missed:
        complain(reason)
    return int(bool(missed))


def _by_label(limits: tuple[str, ...]) -> dict[str | None, float]:
    parts = [limit.rpartition("=") for limit in limits]
    try:
        return {label if equals else None: share(least) for label, equals, least in parts}
    except ValueError:
        raise InputError(f"--min-recall is a label and a share, such as spam=0.8, not {' '.join(limits)!r}.") from None


def _paragraphs(summary: dict[str, Any]) -> list[str]:
    verdict = [summary["headline"], summary["detail"], *(omission["text"] for omission in summary["left_out"])]
    if summary["no_proof"]:
        gap = _wrapped(f"There is no proof. {summary['no_proof']}")
    elif summary["gap"] is None:
        gap = "The certificate is a lower bound."
    else:
        gap = f"The certificate is a lower bound. The best attack left {100 * summary['gap']:.1f} points more accuracy."
    command = f"\n  {printable(summary['hardening']['command'])}" if summary["hardening"] else ""
    return [
        _wrapped(verdict[0]),
        "\n".join(map(_wrapped, verdict[1:])),
        _classes(summary),
        _vote_cost(summary["vote"]["cost"]) if "vote" in summary else _attacks(summary),
        "" if summary["exact"] else gap,
        _assumptions(summary["vote"]["assumes"]) if "vote" in summary else "",
        _disguises(summary),
        _examples(summary),
        _wrapped(summary["advice"]) + command,
    ]


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(printable(text), _WIDTH, subsequent_indent=indent, break_on_hyphens=False)


def _classes(summary: dict[str, Any]) -> str:
    """The attacking classes come first, and the weakest of them."""
    kept = "attacked" if summary["no_proof"] else "certified"

    def share(record: dict[str, Any], name: str) -> str:
        return "{:.1%} ({:.1%} to {:.1%})".format(record[name], *record[f"{name}_interval"])

    def line(title: str, record: dict[str, Any], measure: str) -> tuple[str, ...]:
        return title, f"{record['rows']:,}", share(record, f"clean_{measure}"), share(record, f"{kept}_{measure}")

    classes = sorted(summary["classes"].items(), key=lambda item: (not item[1]["attacks"], item[1][f"{kept}_recall"]))
    rows: list[tuple[str, ...]] = [("", "rows", "clean", kept)]
    rows += [line(f"recall of {label}", record, "recall") for label, record in classes[:_MOST_CLASSES]]
    if len(classes) > _MOST_CLASSES:
        rows.append((f"({len(classes) - _MOST_CLASSES:,} more classes in --json)", "", "", ""))
    if alarms := summary["false_alarms"]:
        rows.append(
            ("false alarms", f"{alarms['rows']:,}", share(alarms, "rate"), f"{alarms['rate_under_attack']:.1%}")
        )
    return table([*rows, line("accuracy", summary, "accuracy")])


def _vote_cost(cost: dict[str, Any] | None) -> str:
    if cost is None:
        return "To see what the vote costs in clean recall, give the training data with --train."
    worst = sorted(cost.items(), key=lambda item: item[1]["vote"] - item[1]["single"])[:_MOST_CLASSES]
    rows = [(label, f"{each['single']:.1%}", f"{each['vote']:.1%}") for label, each in worst]
    return table([("clean recall of", "without a vote", "with it"), *rows])


def _assumptions(assumed: list[str]) -> str:
    return "\n".join(["The proof assumes that:", *(_wrapped(f"- {each}", indent="  ") for each in assumed)])


def _attacks(summary: dict[str, Any]) -> str:
    titles = [f"recall of {group}" for group in summary["attacking"]]
    rows = [[f"attack on {summary['sample']['rows']:,} rows", *titles, "queries"]]
    rows += [
        [name, *_shares(attack["recall"]), f"{attack['queries']:,}"] for name, attack in summary["attacks"].items()
    ]
    apart = summary.get("recall_apart", {})
    return table(rows + [[f"certified, {name.replace('_', ' ')}", *_shares(apart[name]), ""] for name in apart])


def _disguises(summary: dict[str, Any]) -> str:
    titles = ["disguise (an attack, not a proof)", *(f"recall of {group}" for group in summary["attacking"])]
    rows = [[name, *_shares(recall)] for name, recall in summary["disguises"].items()]
    return table([titles, *rows]) if rows else ""


def _shares(recall: dict[str, float | None]) -> list[str]:
    return ["" if share is None else f"{share:.1%}" for share in recall.values()]


def _examples(summary: dict[str, Any]) -> str:
    rows = [
        (
            one["row"],
            f"{one['label']} -> {one['predicted']}",
            f"{one['score_before']:+.3g} -> {one['score_after']:+.3g}",
            textwrap.shorten(one["change"], _WIDTH - 40, placeholder=" ..."),
        )
        for one in summary["examples"][:_MOST_EXAMPLES]
    ]
    return table([("row", "example attack", "score", "change"), *rows]) if rows else ""
