"""Seeded data and hand-set models for the tests."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

PAPER = {"learning_rate": 0.1, "epochs": 1, "shuffle": False, "fit_intercept": False}


def blobs(rows=300, columns=12, classes=2, seed=0, density=1.0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    X = rng.normal(size=(classes, columns))[y] + rng.normal(size=(rows, columns))
    return X * (rng.random(X.shape) < density), y


def messages(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    spam = ["free", "prize", "winner", "cash", "claim", "größe", "urgent"]
    ham = ["lunch", "meeting", "thanks", "home", "tomorrow", "привет", "love"]
    common = ["the", "you", "now", "call", "today", "and", "for", "with"]
    y = np.where(rng.random(rows) < 0.4, "spam", "ham")
    texts = []
    for label in y:
        own, other = (spam, ham) if label == "spam" else (ham, spam)
        words = [*rng.choice(own, 3), *rng.choice(common, 3), *rng.choice(other, int(rng.random() < 0.3))]
        texts.append(" ".join(rng.permutation(words)).capitalize() + "!")
    return texts, y


def payments(rows=600, seed=0, gaps=False):
    rng = np.random.default_rng(seed)
    y = np.where(rng.random(rows) < 0.35, "fraud", "ok")
    fraud = y == "fraud"
    frame = pd.DataFrame(
        {
            "amount": np.round(rng.normal(200 + 150 * fraud, 80).clip(1), 2),
            "logins": rng.poisson(6 - 3 * fraud),
            "risk": rng.normal(0.002 + 0.001 * fraud, 0.001),
            "channel": np.where(rng.random(rows) < 0.2 + 0.5 * fraud, "web", rng.choice(["shop", "phone"], rows)),
        }
    )
    if gaps:
        frame.loc[rng.random(rows) < 0.1, "amount"] = np.nan
    return frame, y


def linear_model(weights, bias):
    """A scikit-learn classifier with the given weights, and the classes 0, 1, ..."""
    model = LogisticRegression()
    model.coef_, model.intercept_ = np.atleast_2d(weights).astype(float), np.atleast_1d(bias).astype(float)
    model.classes_, model.n_features_in_ = np.arange(max(len(model.coef_), 2)), model.coef_.shape[1]
    return model


def write_libsvm(path, X, y):
    lines = (
        " ".join([str(label), *(f"{at + 1}:{value:.6g}" for at, value in enumerate(row) if value)])
        for row, label in zip(X, y, strict=True)
    )
    path.write_text("\n".join(lines) + "\n")
    return path
