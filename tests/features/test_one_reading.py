"""A property: however a table reaches a model, in training or later, the model reads the same cells."""

import io
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ironsketch as isk
from tests.exporting.compiled import c_predictions, needs_gcc

NFD = {word: unicodedata.normalize("NFD", word) for word in ("Genève", "miễn", "phí")}
# Each inner list holds spellings of one value.
CATEGORIES = {
    "zip": [["02139"], ["00501"], ["94110"], ["10001"], [None, ""]],
    "plan": [["1.0", "1"], ["2.0"], ["007"], ["beta", " Beta\t"], ["0.00001"], ["None"]],
    "city": [["Genève", NFD["Genève"], "GENÈVE\xa0"], ['the "Hub"'], ["a\tb"], ["x,y"], ["O'Fallon"], [None, "", " "]],
    "account": [["123456789012"], ["123456789013"], ["900000000000"], [None]],
}
WORDS = [["miễn", NFD["miễn"]], ["phí", NFD["phí"]], ["007"], ["1.0"], ['"win"'], ["a\tb"], ["None,"], ["Straße\n"]]
RULES = {
    "plan": isk.Rule(to=["1.0", 2, 7]),
    "city": isk.Rule(to={NFD["Genève"]: [None, "X,Y "], "a\tb": [NFD["Genève"]]}),
    "zip": isk.Rule(to={2139: ["00501"], None: ["94110.0"]}),
    "amount": isk.Rule(down=5, up=5, min=0, max=200),
    "day": isk.Rule(up=2),
}


def awkward_table(seed, count=240):
    """Columns of strings and None, as a person would type them, and labels that depend on every column."""
    rng = np.random.default_rng(seed)
    amounts, days = np.round(rng.uniform(0, 200, count), 2), rng.integers(0, 90, count)
    score = (amounts - 100) / 60 + (days - 45) / 30
    table = {
        "amount": [rng.choice(["", " ", "NA"]).item() if rng.random() < 0.05 else str(value) for value in amounts],
        "day": [None if rng.random() < 0.05 else str(np.datetime64("2024-01-01") + day) for day in days],
    }
    for column, values in CATEGORIES.items():
        chosen = rng.integers(len(values), size=count)
        table[column] = [values[at][rng.integers(len(values[at]))] for at in chosen]
        score += rng.normal(size=len(values))[chosen]
    present = rng.random((count, len(WORDS))) < 0.4
    words = ([rng.choice(WORDS[at]) for at in np.flatnonzero(row)] for row in present)
    table["text"] = [" ".join(["so", *row]) if row else None for row in words]
    score += present @ rng.normal(size=len(WORDS))
    return table, np.where(score > np.median(score), "fraud", "ok")


def reread(table):
    """pandas guesses the types: ZIP codes and accounts become floats, and "None" a gap."""
    return pd.read_csv(io.StringIO(pd.DataFrame(table).to_csv(index=False)))


FRAMES = {
    "pandas 2": lambda table: pd.DataFrame(table, dtype=object),
    "pandas 3": lambda table: pd.DataFrame(table, dtype="str"),
    "pandas.read_csv": reread,
    "Polars": pl.DataFrame,
    "dicts": lambda table: [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)],
}
FILES = {
    "rows.csv": lambda frame, path: frame.to_csv(path, index=False),
    "rows.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    "rows.parquet": lambda frame, path: frame.rename_axis("row").set_axis(frame.index[::-1] * 2).to_parquet(path),
}


def as_pandas(X):
    return X.to_pandas() if isinstance(X, pl.DataFrame) else pd.DataFrame(X)


def for_header(table):
    """C takes numbers and days as doubles, and strings as they are."""
    days = (pd.to_datetime(pd.Series(table["day"])) - pd.Timestamp(0)).dt.days
    return pd.DataFrame(table).assign(amount=pd.to_numeric(pd.Series(table["amount"]), errors="coerce"), day=days)


def from_file(cli, model_file, frame, name):
    FILES[name](frame, name)
    ran = cli("predict", model_file, name)
    assert ran.status == 0, ran.err
    return ran.out.split()


def fitted(X, y):
    """Only codes that pandas has made numbers need to be declared."""
    if isinstance(X, pd.DataFrame) and X["zip"].dtype == float:
        X = X.astype({"zip": "category", "account": "category"})
    return isk.CompactClassifier(budget=512, random_state=0).fit(X, y)


def trained_every_way(cli, table, y):
    """The names of model files, one for each way in."""
    for name, build in FRAMES.items():
        fitted(build(table), y).save(f"{name}.isk")
    for name, write in FILES.items():
        write(pd.DataFrame(table).assign(label=y), name)
        ran = cli("train", name, "-o", f"{name}.isk", "--budget", 512, "--seed", 0, "--category", "account")
        assert ran.status == 0, ran.err
    return [f"{name}.isk" for name in (*FRAMES, *FILES)]


@pytest.mark.parametrize("seed", [0, 1])
def test_every_pairing_gives_the_same_labels(cli, seed):
    table, y = awkward_table(seed)
    answers = {}
    for model_file in trained_every_way(cli, table, y):
        model = isk.load(model_file)
        answers |= {(model_file, name): model.predict(build(table)).tolist() for name, build in FRAMES.items()}
        answers |= {(model_file, name): from_file(cli, model_file, pd.DataFrame(table), name) for name in FILES}
    first = next(iter(answers.values()))
    assert np.mean(first == y) > 0.85
    assert [pairing for pairing, labels in answers.items() if labels != first] == []


@needs_gcc
def test_the_header_of_every_model_gives_those_labels(cli):
    table, y = awkward_table(2)
    compiled = {}  # equal headers are compiled once
    for model_file in trained_every_way(cli, table, y):
        model = isk.load(model_file)
        isk.export(model, "model.h")
        if (header := Path("model.h").read_text()) not in compiled:
            compiled[header] = c_predictions(model, Path.cwd(), for_header(table))
        assert model.classes_[compiled[header]].tolist() == model.predict(pd.DataFrame(table)).tolist()


@pytest.mark.parametrize("kind", FRAMES)
def test_a_move_written_back_never_flips_a_certified_row(cli, kind):
    table, y = awkward_table(3)
    X, threat = FRAMES[kind](table), isk.Columns(RULES)
    model = fitted(X, y)
    model.save("model.isk")
    robust = isk.certify(model, X, y, threat).robust
    assert 20 < robust.sum() < (model.predict(X) == y).sum() - 10

    worst = isk.attack(model, X, y, threat).X
    assert type(worst) is type(X)
    assert np.array_equal(model.predict(worst) == y, robust)
    for name in FILES:
        assert np.array_equal(from_file(cli, "model.isk", as_pandas(worst), name) == y, robust), name

    # Moves as an attacker would type them, in any spelling of what the rules allow.
    rng = np.random.default_rng(0)
    routes = {"Genève": ["", None, "x,y"], NFD["Genève"]: ["X,Y"], "a\tb": ["Genève", NFD["Genève"]]}
    routes |= {"02139": ["00501", "501", "501.0"]}
    moved = table | {"plan": rng.choice(["1.0", "1", "2", "2.0", "007", "7.0"], len(y)).tolist()}
    for column in ("city", "zip"):
        moved[column] = [rng.choice(np.array(routes.get(cell, [cell]), object)) for cell in table[column]]
    answers = [model.predict(build(moved)) for build in FRAMES.values()]
    for labels in answers + [from_file(cli, "model.isk", pd.DataFrame(moved), name) for name in FILES]:
        assert (labels == y)[robust].all()
