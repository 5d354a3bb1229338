"""An evaluation's figures in words and small tables, the same for the terminal and the page."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

Summary = dict[str, Any]
Table = Sequence[tuple[str, ...]]  # the first row is the header

MOST_LISTED = 10
_FEW_ROWS = 30
_FAR_OFF = 0.02  # a mean probability this far from the true rate misleads


def verdict(summary: Summary) -> str:
    """What the model does, in one sentence."""
    if summary["positive"] is None:
        return (
            f"The model labels {summary['accuracy']:.1%} of {summary['rows']:,} rows correctly. Always giving the "
            f"commonest label would be right for {summary['majority_accuracy']:.1%}."
        )
    label, record = summary["positive"], summary["classes"][summary["positive"]]
    caught = f"catches {record['correct']:,} of the {record['rows']:,} rows labelled {label} ({record['recall']:.1%})"
    others = summary["rows"] - record["rows"]
    alarms = f"{record['predicted'] - record['correct']:,} of the {others:,} others ({record['false_alarm_rate']:.2%})"
    if not record["rows"]:
        return f"No row is labelled {label}, so recall is unknown. The model wrongly flags {alarms}."
    return f"The model {caught}, and wrongly flags {alarms}." if others else f"The model {caught}."


def findings(summary: Summary) -> list[str]:
    """Whatever a reader of the headline figures alone could miss."""
    return [*failings(summary), *_of_rows(summary), *_of_calibration(summary)]


def failings(summary: Summary) -> list[str]:
    """The findings which say that the model does its job badly."""
    return list(_of_classes(summary) if summary["positive"] is None else _of_positive(summary))


def _of_positive(summary: Summary) -> Iterator[str]:
    label, record, auc = summary["positive"], summary["classes"][summary["positive"]], summary["auc"]
    recall, rows, others = record["recall"], record["rows"], summary["rows"] - record["rows"]
    if rows and recall < 0.5:
        share = "all" if not recall else "almost all" if recall < 0.1 else "most"
        yield (
            f"It misses {share} rows labelled {label}. Its accuracy of "
            f"{summary['accuracy']:.1%} says little: always giving the commonest label scores "
            f"{summary['majority_accuracy']:.1%}."
        )
    if record["false_alarm_rate"] > 0.5:
        yield f"It flags most rows that are not labelled {label}."
    elif others and 0.5 <= recall < record["false_alarm_rate"] + 0.1:
        yield f"It flags other rows almost as often as those labelled {label}."
    if auc is not None:
        by_chance = math.sqrt((rows + others + 1) / (12 * rows * others))  # the standard error of a random score's AUC
        better = [row for row in summary["thresholds"] if row["recall"] > recall + 0.1]
        if auc < 0.5 + min(max(2 * by_chance, 0.05), 0.25):
            yield f"Its scores rank the rows little better than chance (AUC {auc:.3f}), so no threshold will mend it."
        elif recall < 0.5 and better:
            best = next((row for row in better if row["recall"] >= 0.5), better[-1])
            yield (
                f"Its scores do rank the rows, so a lower threshold would help: it could catch {best['recall']:.0%} "
                f"with {best['false_alarm_rate']:.1%} false alarms, at a precision of {best['precision']:.0%}."
            )


def _of_classes(summary: Summary) -> Iterator[str]:
    if summary["accuracy"] <= summary["majority_accuracy"] < 1:
        yield "It does no better than always giving the commonest label."
    known = {label: record for label, record in summary["classes"].items() if label not in summary["unseen_labels"]}
    missed = {label: record["recall"] for label, record in known.items() if record["rows"] and record["recall"] < 0.5}
    if missed:
        worst = [f"{label} ({missed[label]:.0%} recall)" for label in sorted(missed, key=missed.__getitem__)]
        yield f"It misses most rows of {len(missed)} of its {len(known)} classes: {_some(worst)}."


def _of_rows(summary: Summary) -> Iterator[str]:
    if record := summary["classes"].get(label := summary["positive"]):
        if record["rows"] and record["predicted"] and record["precision"] < 0.5:
            yield f"Most of its alarms are false: {record['correct']:,} of {record['predicted']:,} are right."
        if record["rows"] == summary["rows"]:
            yield "No row has another label, so false alarms are unknown: flagging everything would look perfect here."
        if 0 < record["rows"] < _FEW_ROWS:
            yield f"With only {record['rows']} labelled {label}, recall and precision are rough."
    if unseen := summary["unseen_labels"]:
        listed = _some([f"{label} ({rows:,})" for label, rows in unseen.items()])
        yield f"Labels that training never saw count as errors, in {sum(unseen.values()):,} of the rows: {listed}."


def _of_calibration(summary: Summary) -> Iterator[str]:
    if not (calibration := summary["calibration"]):
        return
    said, true, rows = calibration["mean_probability"], calibration["true_rate"], summary["rows"]
    noise = sum(math.sqrt(part["rows"]) / 2 for part in calibration["bins"]) / rows
    if abs(said - true) > max(_FAR_OFF, 3 * math.sqrt(calibration["brier_score"] / rows)):
        yield (
            f"Its probabilities are too {'high' if said > true else 'low'} on these rows: they average {said:.1%}, "
            f"where the true rate is {true:.1%}."
        )
    elif calibration["error"] > 0.05 + noise:
        yield f"Its probabilities are right on average, but are typically {100 * calibration['error']:.0f} points off."


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def class_table(summary: Summary, most: int | None = None) -> Table:
    """Each label's measures. Where there are many, those with the lowest recall come first."""

    def share(record: dict[str, Any], measure: str, whole: int) -> str:
        return f"{record[measure]:.1%}" if whole else "-"

    records = list(summary["classes"].items())
    if len(records) > MOST_LISTED:
        records.sort(key=lambda item: (item[0] != summary["positive"], not item[1]["rows"], item[1]["recall"]))
    return [("label", "rows", "recall", "precision", "F1")] + [
        (
            label,
            f"{record['rows']:,}",
            share(record, "recall", record["rows"]),
            share(record, "precision", record["predicted"]),
            share(record, "f1", record["rows"] + record["predicted"]),
        )
        for label, record in records[:most]
    ]


def confusion_table(summary: Summary) -> Table:
    """All counts for a few labels. For many, the commonest mistakes."""
    labels, counts = summary["confusion"]["labels"], summary["confusion"]["counts"]
    if len(labels) <= MOST_LISTED:
        classes = len(labels) - len(summary["unseen_labels"])
        header = ("true label", *(f"predicted {label}" for label in labels[:classes]))
        return [header, *((labels[at], *(f"{count:,}" for count in row[:classes])) for at, row in enumerate(counts))]
    mistakes = sorted(
        (-count, true, said)
        for true, row in enumerate(counts)
        for said, count in enumerate(row)
        if count and true != said
    )
    rows = [(labels[true], labels[said], f"{-count:,}") for count, true, said in mistakes[:MOST_LISTED]]
    return [("true label", "mistaken for", "rows"), *rows] if rows else []


def threshold_table(summary: Summary) -> Table:
    rows = summary["thresholds"]
    if not rows:
        return []
    if summary["positive"] is None:
        cells = [(f"{row['threshold']:.4g}", f"{row['answered']:.1%}", f"{row['accuracy']:.1%}") for row in rows]
        return [("probability at least", "rows answered", "accuracy on them"), *cells]
    return [
        ("false alarms allowed", f"score toward {summary['positive']} at least", "false alarms", "recall", "precision")
    ] + [
        (
            f"{100 * row['max_false_alarms']:g}%",
            f"{row['threshold']:.4g}",
            f"{row['false_alarm_rate']:.2%}",
            f"{row['recall']:.1%}",
            f"{row['precision']:.1%}",
        )
        for row in rows
    ]
