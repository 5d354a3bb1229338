"""How time grows with ten times the columns or the classes, on a fixed number of rows."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import ironsketch as isk
from benchmarks import corpora
from benchmarks.harness import duration, is_wanted, print_header, print_row, race

_AUDITED_ROWS, _CERTIFIED_ROWS, _COLUMNS = 500, 5000, 50


def _named(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("n")


def _rule_for_each(columns: int) -> isk.Columns:
    return isk.Columns({f"n{at}": isk.Rule(down=0.1, up=0.2) for at in range(columns)})


def auditing(form: Callable, threat_for: Callable, columns: int) -> Callable:
    X, y = corpora.numbers(_AUDITED_ROWS, columns)
    X, threat = form(X), threat_for(columns)
    model = isk.OnlineLinear(epochs=3, random_state=0).fit(X, y)
    return lambda: isk.audit(model, X, y, threat).to_dict()


def certifying_numbers(form: Callable, threat: isk.Threat, classes: int) -> Callable:
    """The classes lie apart, because a row that is wrong already needs no proof."""
    rng, y = np.random.default_rng(0), np.arange(_CERTIFIED_ROWS) % classes
    X = form((rng.normal(size=(classes, _COLUMNS))[y] + rng.normal(size=(len(y), _COLUMNS))).clip(-5, 5))
    return partial(isk.certify, isk.OnlineLinear(epochs=3, random_state=0).fit(X, y), X, y, threat)


def certifying_words(threat: isk.Words, classes: int) -> Callable:
    texts, labels, *_ = corpora.labelled_texts("intents")
    kept = np.resize(np.flatnonzero(np.isin(labels, np.unique(labels)[:classes])), _CERTIFIED_ROWS)
    X, y = [texts[at] for at in kept], labels[kept]
    return partial(isk.certify, isk.OnlineLinear(epochs=3, random_state=0).fit(X, y), X, y, threat)


_BOX = {"bounds": (-5, 5)}
CASES = [
    ("`audit`, `Linf`, array", 300, "columns", partial(auditing, np.asarray, lambda _: isk.Linf(0.1))),
    ("`audit`, `Linf`, frame", 300, "columns", partial(auditing, _named, lambda _: isk.Linf(0.1))),
    ("`audit`, `Columns`", 300, "columns", partial(auditing, _named, _rule_for_each)),
    ("`certify`, `Linf`", 20, "classes", partial(certifying_numbers, np.asarray, isk.Linf(0.1))),
    ("`certify`, bounded `Linf`", 20, "classes", partial(certifying_numbers, np.asarray, isk.Linf(0.1, **_BOX))),
    ("`certify`, `L2`", 20, "classes", partial(certifying_numbers, np.asarray, isk.L2(0.5))),
    ("`certify`, bounded `L2`", 20, "classes", partial(certifying_numbers, np.asarray, isk.L2(0.5, **_BOX))),
    ("`certify`, `Columns`", 20, "classes", partial(certifying_numbers, _named, _rule_for_each(_COLUMNS))),
    ("`certify`, `Words`, add", 7, "classes", partial(certifying_words, isk.Words(add=1))),
    ("`certify`, `Words`, add and remove", 7, "classes", partial(certifying_words, isk.Words(add=1, remove=1))),
]


def main() -> None:
    print_header("Ten times the columns or classes", ["Job", "Size", "Time", "At ten times the size", "Growth"])
    for job, size, unit, build in CASES:
        if is_wanted(job):
            small, large = (race(build(count), rounds=3, seconds=1)[0].seconds for count in (size, 10 * size))
            print_row(job, f"{size} {unit}", duration(small), duration(large), f"{large / small:.1f}x")
