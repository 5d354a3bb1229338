"""Draw the README's picture from a fresh run: python scripts/draw_readme_picture.py"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

import ironsketch as isk
from ironsketch.report.charts import COLOURS, as_shares

if __name__ == "__main__":
    X, y, X_test, y_test = isk.datasets.load_mnist_3v7()
    threat, budgets = isk.Linf(0.1, bounds=(0, 1)), np.linspace(0, 0.3, 121)
    models = {
        "hardened, 64 bytes": isk.CompactClassifier(budget=64, threat=threat, random_state=0),
        "logistic regression": LogisticRegression(max_iter=1000),
        "plain sketch, 256 bytes": isk.WMSketch(budget=256, random_state=0),
    }
    figure = Figure(figsize=(8, 2.5), layout="constrained")
    panel = figure.subplots()
    for (name, model), colour in zip(models.items(), COLOURS, strict=False):
        curve = isk.certify(model.fit(X, y), X_test, y_test, threat).curve(budgets)
        panel.plot(budgets, curve, label=name, color=colour, linewidth=2)
    as_shares(panel, "certified accuracy")
    panel.set(xlabel="how far the attacker may move every pixel (MNIST 3 against 7)", xlim=(0, 0.3))
    panel.spines[["top", "right"]].set_visible(False)
    panel.legend(frameon=False, loc="center")
    figure.savefig(Path(__file__).parents[1] / "docs/images/hardening.png", dpi=110)
