"""ironsketch audit"""

import shlex
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ironsketch.cli.options import (
    DEFAULT_DATA,
    NO_THREAT,
    DataOptions,
    DataPaths,
    Json,
    ModelPath,
    ThreatOptions,
    check_output,
)
from ironsketch.cli.output import printable, progress, show, table
from ironsketch.cli.scheduler import Scheduler, partitions
from ironsketch.errors import InputError

if TYPE_CHECKING:
    from ironsketch.model.model import Model


def audit(
    model: ModelPath,
    data: DataPaths,
    /,
    *,
    train: Path | None = None,
    report: Path | None = None,
    min_accuracy: float | None = None,
    scheduler: Scheduler = None,
    json: Json = False,
    attacker: ThreatOptions = NO_THREAT,
    reading: DataOptions = DEFAULT_DATA,
) -> int:
    """Prove what an attacker can do to a model on labelled rows.

    Args:
        train: The training data, which lets the transfer attacks take part.
        report: Write an HTML report to this file.
        min_accuracy: Exit with status 1 if the certified accuracy is below this share, such as 0.9.
    """
    from ironsketch.auditing.scene import Scene, Target, scene_of
    from ironsketch.cluster.connection import connected
    from ironsketch.data.batch import LabelColumn
    from ironsketch.features.inputs import check_inputs
    from ironsketch.model.file import load_model
    from ironsketch.studies.auditing import audit_partitions, audit_scenes
    from ironsketch.threads import read_ahead
    from ironsketch.training.sample import read_sample

    check_output(report, model, train, *data)
    if min_accuracy is not None and not 0 <= min_accuracy <= 1:
        raise InputError(f"--min-accuracy is a share between 0 and 1, such as 0.9, not {min_accuracy:g}.")
    threat, loaded = attacker.required(), load_model(model)
    with connected(scheduler) as client, progress("Auditing") as advance:

        def scenes() -> Iterator[Scene]:
            for batch in read_ahead(reading.open(data, loaded.file_layout).batches()):
                scene = scene_of(Target(loaded.score, loaded), check_inputs(batch.X), batch.labels, threat)
                yield scene
                advance(len(scene.codes))

        known = None if train is None else read_sample(reading.open([train], loaded.file_layout))
        training = known and (known.inputs, LabelColumn(known.codes, list(known.labels.spellings)))
        if client is None:
            result = audit_scenes(scenes(), training)
        else:
            result = audit_partitions(client, loaded, partitions(data, reading, loaded.file_layout), threat, training)
        result = replace(result, command=_training_command(loaded, train, attacker, reading))
        summary = result.to_dict()
        if report:
            result.to_html(report)
    show(summary, json, *_paragraphs(summary), f"Report: {report}" if report else "")
    if min_accuracy is not None and result.certified_accuracy < min_accuracy:
        print(
            f"ironsketch: certified accuracy {result.certified_accuracy:.2%} is below {min_accuracy:.2%}.",
            file=sys.stderr,
        )
        return 1
    return 0


def _training_command(model: "Model", train: Path | None, attacker: ThreatOptions, reading: DataOptions) -> str:
    words, layout = ["ironsketch", "train", str(train or "TRAIN_DATA")], model.layout
    label = reading.label or (layout.label if layout and str(layout.label).casefold() != "label" else None)
    texts = model.settings.get("text", ())
    options = [
        ("label", label),
        *(("text", column) for column in texts),
        *(("category", column) for column in reading.category),
        *(("ignore", column) for column in (layout.ignored if layout else ())),
        ("format", reading.format),
        ("encoding", reading.encoding),
    ]
    options += [(name, getattr(attacker, name)) for name in ("threat", "bounds", "mask", "step")]
    for name, value in [*options, *(("attackers", label) for label in attacker.attackers)]:
        words += [] if value is None else [f"--{name}", value]
    return shlex.join(words + ["--no-header"] * bool(layout and not layout.header))


def _paragraphs(summary: dict[str, Any]) -> list[str]:
    def shares(record: dict[str, Any], measure: str) -> list[str]:
        names = f"clean_{measure}", f"certified_{measure}"
        return ["{:.1%} ({:.1%} to {:.1%})".format(record[name], *record[f"{name}_interval"]) for name in names]

    rows = [("", "rows", "clean", "certified"), ("accuracy", f"{summary['rows']:,}", *shares(summary, "accuracy"))]
    rows += [
        (f"recall of {label}", f"{record['rows']:,}", *shares(record, "recall"))
        for label, record in summary["classes"].items()
    ]
    attacks = [(f"attack on {summary['sample']['rows']:,} rows", "accuracy left", "queries")]
    attacks += [
        (name, f"{attack['accuracy']:.1%}", f"{attack['queries']:,}") for name, attack in summary["attacks"].items()
    ]
    attacks += [
        (f"certified, {name.replace('_', ' ')}", f"{share:.1%}", "") for name, share in summary.get("apart", {}).items()
    ]
    gap = (
        ""
        if summary["exact"]
        else f"The certificate is a lower bound. The best attack left {100 * summary['gap']:.1f} points more."
    )
    advice = f"To harden it:\n  {printable(summary['hardening']['command'])}" if summary["hardening"] else ""
    return [textwrap.fill(printable(summary["verdict"]), 100), table(rows), table(attacks), gap, advice]
