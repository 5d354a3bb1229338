"""A scorecard's certificates, with radii: their time beside that of predicting, and the gap to the attack."""

from functools import partial

import ironsketch as isk
from benchmarks import corpora
from benchmarks.harness import duration, print_header, print_row, race

_ATTACKED = 5000
_ADULT_RULES = {
    "age": isk.Rule(down=3, up=3, step=1),
    "capital_gain": isk.Rule(down="20%", up="20%"),
    "hours": isk.Rule(down=5, up=5),
    "occupation": isk.Rule(to="any"),
}


def report(name: str, data: tuple, threats: dict, budget: int = 2048) -> None:
    X, y, X_test, y_test = data
    model, some = isk.Scorecard(budget=budget, random_state=0).fit(X, y), (X_test[:_ATTACKED], y_test[:_ATTACKED])
    for label, threat in threats.items():
        jobs = partial(isk.certify, model, X_test, y_test, threat), partial(model.predict, X_test)
        ours, plain = (cost.seconds for cost in race(*jobs, rounds=3, seconds=1))
        left = (f"{call(model, *some, threat).accuracy:.1%}" for call in (isk.certify, isk.attack))
        print_row(name, label, duration(ours), duration(plain), f"{ours / plain:.1f}x", *left)


def main(rows: int = 1_000_000) -> None:
    columns = ["Data", "Threat", "`certify`", "`predict`", "Ratio", "Certified", "Attacked"]
    print_header(f"Certifying a scorecard; accuracy on the first {_ATTACKED:,} rows", columns)
    norms = {"`Linf(1)`": isk.Linf(1), "`L0(1)`": isk.L0(1), "`L1(3)`": isk.L1(3), "`L2(3)`": isk.L2(3)}
    by_rule = {"`Columns`": isk.Columns(_ADULT_RULES), "`at_most=2`": isk.Columns(_ADULT_RULES, at_most=2)}
    report("adult", corpora.labelled_table("adult"), by_rule | norms)

    def split(X, y) -> tuple:
        return X[:20_000], y[:20_000], X[20_000:], y[20_000:]

    rules = {"n3": isk.Rule(down="20%", up="20%"), "n4": isk.Rule(blank=True), "c0": isk.Rule(to="any")}
    report(f"{rows:,} mixed rows", split(*corpora.mixed_table(rows + 20_000)), {"`Columns`": isk.Columns(rules)})
    small = {"`Linf(0.1)`": isk.Linf(0.1), "`L2(0.3)`": isk.L2(0.3)}
    report(f"{rows:,} rows of 20 numbers", split(*corpora.numbers(rows + 20_000, 20)), small)
    X, y, *test = corpora.mnist()
    report("Ten digits", (X[:3000], y[:3000], *test), {"`Linf(0.01)`": isk.Linf(0.01, bounds=(0, 1))}, 8192)
