"""What hardening, thresholds and calibration give on rare positives and many classes: means over five seeds."""

import numpy as np
from sklearn.base import clone

import ironsketch as isk
from benchmarks import corpora
from benchmarks.accuracy import SEEDS, spread
from benchmarks.harness import print_header, print_row
from ironsketch.threats.parsing import parse_threat


def fits(model: isk.CompactClassifier, data: tuple) -> list:
    return [clone(model).set_params(random_state=seed).fit(*data[:2]) for seed in SEEDS]


def detectors() -> None:
    columns = ["Task", "Model", "False alarms, %", "Recall, %", "Certified recall, %"]
    print_header("Detectors", columns)
    spam = isk.Words(add=10, attackers=["spam"])
    rules = parse_threat(str(corpora.DATA / "claims" / "rules.toml"))
    for task, data, threat, default, (other, positive), limit in (
        ("SMS, `spam` adds 10 words", corpora.sms(), spam, isk.WMSketch(), ("ham", "spam"), 0.005),
        ("Claims, `rules.toml`", corpora.labelled_table("claims"), rules, isk.OnlineLinear(), (0, 1), 0.05),
    ):
        limited = {"positive": positive, "max_false_alarms": limit}
        for name, model in {
            "Default": default,
            f"Default, limit {limit:.1%}": clone(default).set_params(**limited),
            "Hardened, 2KB": isk.CompactClassifier(threat=threat),
            f"Hardened, 2KB, limit {limit:.1%}": isk.CompactClassifier(threat=threat, **limited),
        }.items():
            found = [isk.certify(each, *data[2:], threat) for each in fits(model, data)]
            figures = [(1 - one.clean_recall[other], one.clean_recall[positive], one.recall[positive]) for one in found]
            print_row(task, name, *map(spread, zip(*figures, strict=True)))
    data, threat = corpora.labelled_texts("intents"), isk.Words(add=1)
    for name, model in {
        "Default": isk.OnlineLinear(),
        "Hardened, 128KB": isk.CompactClassifier(budget="128KB", threat=threat),
    }.items():
        found = [isk.certify(each, *data[2:], threat) for each in fits(model, data)]
        figures = [[np.mean([*recall.values()]) for recall in (one.clean_recall, one.recall)] for one in found]
        print_row("Intents, any class adds 1 word", name, "", *map(spread, zip(*figures, strict=True)))


def calibration() -> None:
    sets = {name: corpora.labelled_table(name) for name in ("adult", "claims")}
    print_header("Calibration", ["Mean probability, %", *(name.title() for name in sets)])
    print_row("The true rate", *(f"{100 * data[3].mean():.2f}" for data in sets.values()))
    for kind in (isk.OnlineLinear, isk.CompactClassifier):
        for settings in ({}, {"class_weight": "balanced"}, {"positive": 1, "max_false_alarms": 0.05}):
            model = kind(**settings)
            means = [[each.predict_proba(data[2])[:, 1].mean() for each in fits(model, data)] for data in sets.values()]
            print_row(f"`{model}`", *map(spread, means))


def main() -> None:
    detectors()
    calibration()
