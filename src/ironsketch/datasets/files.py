"""The sample files that the manual's commands read."""

import csv
import io
import random
from typing import Any, NamedTuple

from ironsketch.datasets.messages import make_messages
from ironsketch.datasets.payments import make_payments

_RULES = """\
# What a fraudster may change in a payment. Columns that are not named here cannot change.
attackers = ["fraud"]
at_most = 2    # columns changed in one row; without it, all may change at once

[amount]
down = "20%"    # a share of the cell; or 50, in the column's units; or inf for no limit
min = 1

[logins]
up = 2
step = 1
blank = true    # the cell may be left empty

[channel]
to = { web = ["shop", "phone"] }    # or a list for every category, or "any"
"""


class SampleFile(NamedTuple):
    name: str
    holds: str
    content: str


def sample_files() -> list[SampleFile]:
    return [
        SampleFile("messages-train.csv", "4,000 text messages, a tenth of them spam", _messages(4000, 0)),
        SampleFile("messages-test.csv", "2,000 more, to test on", _messages(2000, 1)),
        SampleFile("reports.csv", "1,000 later messages, with new kinds of spam", _messages(1000, 2, later=True)),
        SampleFile("reports-test.csv", "1,000 more of those, to test on", _messages(1000, 3, later=True)),
        SampleFile("payments-train.csv", "8,000 payments, 4% of them fraud", _csv(*make_payments(8000, seed=0))),
        SampleFile("payments-test.csv", "4,000 more, to test on", _csv(*make_payments(4000, seed=1))),
        SampleFile("rules.toml", "what a fraudster may change in a payment", _RULES),
        SampleFile("rows.svm", "1,000 rows of 20 numbers, in LIBSVM format", _libsvm(1000, 0)),
        SampleFile("rows-test.svm", "500 more, to test on", _libsvm(500, 1)),
    ]


def _messages(rows: int, seed: int, *, later: bool = False) -> str:
    texts, labels = make_messages(rows, seed=seed, new_campaign=later)
    return _csv({"text": texts}, labels)


def _csv(columns: dict[str, list[Any]], labels: list[str]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([(*columns, "label"), *zip(*columns.values(), labels, strict=True)])
    return text.getvalue()


def _libsvm(rows: int, seed: int) -> str:
    """Two classes. Each column tells them apart less well than the one before, and a fifth of the cells are zero."""
    rng = random.Random(seed)
    lines = []
    for label in rng.choices((-1, 1), k=rows):
        cells = (f"{at}:{rng.gauss(label / at**0.5, 1):.3f}" for at in range(1, 21) if rng.random() < 0.8)
        lines.append(f"{label} {' '.join(cells)}\n")
    return "".join(lines)
