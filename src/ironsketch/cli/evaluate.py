"""ironsketch evaluate"""

import textwrap
from pathlib import Path
from typing import Any

from ironsketch.atomic import PAGE, check_output
from ironsketch.cli.options import (
    DEFAULT_DATA,
    NO_TRUST,
    ClassifierPath,
    DataOptions,
    DataPaths,
    Json,
    Signed,
    TrustOptions,
)
from ironsketch.cli.output import complain, printable, progress, show, table


def evaluate(
    model: ClassifierPath,
    data: DataPaths,
    /,
    *,
    positive: Signed = None,
    report: Path | None = None,
    json: Json = False,
    reading: DataOptions = DEFAULT_DATA,
    trust: TrustOptions = NO_TRUST,
) -> None:
    """Measure recall, precision, false alarms and calibration on labelled rows.

    Args:
        positive: The label to detect. By default it is the one that the model was trained to detect, or the rarer
            of two.
        report: Write an HTML report to this file.
    """
    from ironsketch.evaluation.files import evaluate_files
    from ironsketch.kinds.facts import reuse_warnings
    from ironsketch.model.model import own_model

    check_output(report, PAGE, model, *data)
    loaded = trust.load(model)
    with progress("Evaluating") as advance:
        result = evaluate_files(loaded, data, reading.options(), positive, on_rows=advance)
        if report:
            result.to_html(report)
    summary = result.to_dict()
    show(summary, json, *_paragraphs(summary), f"Report: {report}" if report else "")
    for warning in reuse_warnings(own_model(loaded), int(result.confusion.sum())):
        complain(f"warning: {warning}")


def _paragraphs(summary: dict[str, Any]) -> list[str]:
    from ironsketch.evaluation.findings import MOST_LISTED, class_table, confusion_table, threshold_table

    words = "\n".join(textwrap.fill(printable(text), 100) for text in (summary["verdict"], *summary["findings"]))
    mean = ", mean over the classes" if summary["positive"] is None else ""
    figures = [("accuracy", f"{summary['accuracy']:.1%}")]
    if mean:
        figures.append((f"F1{mean}", f"{summary['macro']['f1']:.1%}"))
    if summary["auc"] is not None:
        figures += [
            (f"{name}{mean}", f"{summary[key]:.4f}" + ("" if summary["exact"] else " (estimated)"))
            for name, key in (("AUC", "auc"), ("average precision", "average_precision"))
        ]
    if calibration := summary["calibration"]:
        figures.append(("mean probability", "{mean_probability:.1%} (true rate {true_rate:.1%})".format(**calibration)))
    classes, unlisted = table(class_table(summary, MOST_LISTED)), len(summary["classes"]) - MOST_LISTED
    classes += f"\n... and {unlisted:,} with higher recall; --json and --report list all." if unlisted > 0 else ""
    return [words, table(figures), classes, table(confusion_table(summary)), table(threshold_table(summary))]
