"""Default models on tables as they come, with unlike columns, heavy tails and categories. Test rows, five seeds."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ironsketch as isk
from benchmarks import corpora
from benchmarks.harness import print_header, print_row

SEEDS = range(5)
COLUMNS = ["Data", "Model", "AUC", "Average precision", "Recall at 1% false alarms"]


def ranking(model, X, y, X_test, y_test) -> list[float]:
    scores = model.fit(X, y).decision_function(X_test)
    false_alarms, recalls, _ = roc_curve(y_test, scores)
    return [roc_auc_score(y_test, scores), average_precision_score(y_test, scores), recalls[false_alarms <= 0.01].max()]


def print_means(name: str, model, data: tuple) -> None:
    label = f"`{model!r}`"
    figures = np.mean([ranking(model.set_params(random_state=seed), *data) for seed in SEEDS], axis=0)
    print_row(name, label, *(f"{figure:.4f}" for figure in figures))


def linear() -> None:
    print_header("Linear models on tables", COLUMNS)
    tables = {name: corpora.labelled_table(name) for name in ("intrusions", "adult")} | {"Spambase": corpora.spambase()}
    for name, data in tables.items():
        print_means(name, isk.OnlineLinear(), data)
        print_means(name, isk.CompactClassifier(budget=512), data)
        X, y, X_test, y_test = data
        dummies = pd.get_dummies(pd.concat([pd.DataFrame(X), pd.DataFrame(X_test)])).to_numpy(float)
        peer = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        figures = ranking(peer, dummies[: len(y)], y, dummies[len(y) :], y_test)
        print_row(name, "StandardScaler + LogisticRegression", *(f"{figure:.4f}" for figure in figures))


def rbf() -> None:
    print_header("RBF classifiers on raw columns", COLUMNS)
    X, y, X_test, y_test = corpora.labelled_table("adult")
    digits, labels, test_digits, test_labels = isk.datasets.load_mnist_3v7()
    tables = {
        "Spambase": corpora.spambase(),
        "adult, 3,000 rows": (X[:3000], y[:3000], X_test, y_test),
        "3-vs-7, 1,000 rows": (digits[:1000], labels[:1000] == 7, test_digits, test_labels == 7),
    }
    for name, data in tables.items():
        print_means(name, isk.SpectralClassifier(), data)
        print_means(name, isk.PrototypeClassifier(), data)
