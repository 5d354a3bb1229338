"""Scorecards beside gradient boosting: accuracy over five seeds, certified accuracy, and speed."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score, roc_auc_score

import ironsketch as isk
from benchmarks import corpora
from benchmarks.accuracy import SEEDS, spread
from benchmarks.harness import duration, print_header, print_row, race


def with_categories(X: pd.DataFrame | np.ndarray) -> pd.DataFrame:
    """Strings as pandas categories, which is how boosting reads them fastest."""
    frame = pd.DataFrame(X)
    return frame.astype({column: "category" for column in frame if frame[column].dtype.kind not in "iuf"})


def tables() -> None:
    print_header("Scorecards on tables", ["Data", "Model", "AUC", "Average precision", "Most bytes"])
    sets = {name: corpora.labelled_table(name) for name in ("adult", "intrusions", "claims")}
    for name, (X, y, X_test, y_test) in (sets | {"Spambase": corpora.spambase()}).items():
        X, X_test = with_categories(X), with_categories(X_test)
        for kind in (isk.Scorecard, isk.OnlineLinear, HistGradientBoostingClassifier):
            models = [kind(random_state=seed).fit(X, y) for seed in SEEDS]
            scores = [model.decision_function(X_test) for model in models]
            means = [np.mean([of(y_test, each) for each in scores]) for of in (roc_auc_score, average_precision_score)]
            size = max(getattr(model, "nbytes_", None) or len(pickle.dumps(model)) for model in models)
            print_row(name, f"`{kind.__name__}()`", *(f"{mean:.4f}" for mean in means), f"{size:,}")


def certified(tasks: dict[str, tuple[tuple, str]]) -> None:
    print_header("Hardened scorecards", ["Task", "Budget", "`Linf`", "Clean, %", "Certified, %", "Most bytes"])
    for name, (data, budget) in tasks.items():
        for threat in (isk.Linf(eps, bounds=(0, 1)) for eps in (0.1, 0.3)):
            models = [isk.Scorecard(budget=budget, threat=threat, random_state=seed).fit(*data[:2]) for seed in SEEDS]
            found = [isk.certify(model, *data[2:], threat) for model in models]
            figures = spread([each.clean_accuracy for each in found]), spread([each.accuracy for each in found])
            print_row(name, budget, threat.eps, *figures, f"{max(model.nbytes_ for model in models):,}")


def speed(rows: int = 10**6) -> None:
    print_header("Scorecards beside boosting", ["Data", "Job", "Ours", "HistGradientBoosting", "Ratio"])
    sets = {"adult": corpora.labelled_table("adult")[:2], f"{rows:,} rows": corpora.mixed_table(rows)}
    for name, (X, y) in sets.items():
        X, models = with_categories(X), (isk.Scorecard(random_state=0), HistGradientBoostingClassifier(random_state=0))
        for job, arguments in (("fit", (X, y)), ("predict", (X,))):
            jobs = [partial(getattr(model, job), *arguments) for model in models]
            ours, peer = (cost.seconds for cost in race(*jobs))
            print_row(name, f"`{job}`", duration(ours), duration(peer), f"{peer / ours:.1f}x")


def accuracy() -> None:
    tables()
    certified({"3-vs-7": (isk.datasets.load_mnist_3v7(), "4KB")})


def ten_digits() -> None:
    certified({"Ten digits": (corpora.mnist(), "32KB")})
