"""Contributions add up to the score, and each is what changing that one feature would change."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import ironsketch as isk
from ironsketch.cli.main import main
from tests.exporting.compiled import numbers, table, texts


def without_text(classes):
    X, y = table(classes)
    return X.drop(columns="text"), y


def explained_scores(model, X):
    return model.decision_function(X).reshape(len(X), -1).max(axis=1)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (isk.OnlineLinear(), numbers(3, unlike=True)),
        (isk.WMSketch(size=300, depth=3), table(3)),
        (isk.AWMSketch(size=64, active=32, word_counts=True, word_pairs=True), texts(2)),
        (isk.OnlineLinear(char_ngrams=True, word_counts=True), table(2)),
        (isk.CompactClassifier(budget=200), table(2)),
        (isk.Scorecard(budget=200), without_text(2)),
        (isk.Scorecard(budget=300), without_text(3)),
    ],
)
def test_contributions_add_up_to_the_score_and_come_by_size(model, data):
    X, y = data
    explained = model.set_params(random_state=0).fit(X, y).explain(X, n=None)
    sums = [sum(amount for _, amount in row) for row in explained]
    np.testing.assert_allclose(sums, explained_scores(model, X), atol=1e-9)
    assert {row[-1].name for row in explained} == {"(baseline)"}
    assert len({row[-1].contribution for row in explained}) <= model.model_.labels.outputs
    assert all((np.diff([abs(amount) for _, amount in row[:-1]]) <= 0).all() for row in explained)
    assert model.explain(X, n=2) == [row[:2] for row in explained]
    assert model.explain(X[7:8], n=None) == explained[7:8]
    assert isinstance(X, np.ndarray) or model.explain(X[:0]) == []


def test_a_word_is_named_from_the_row_and_is_worth_what_removing_it_changes(tmp_path):
    isk.WMSketch(size=8, random_state=0).fit(*texts(2)).save(tmp_path / "model.isk", names=False)
    model, words = isk.load(tmp_path / "model.isk"), ["Word3", "neverseen", "Привет", "été"]
    found = dict(model.explain([", ".join([*words, "WORD3"])], n=None)[0])
    whole, *less = model.decision_function([" ".join(set(words) - {word}) for word in ["", *words]])
    assert list(found)[-1] == "(baseline)"
    assert [found[word.lower()] for word in words] == pytest.approx(whole - np.array(less))


@pytest.mark.parametrize("model", [isk.OnlineLinear(), isk.Scorecard()])
def test_a_column_is_measured_from_its_mean_so_an_offset_is_no_reason(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": rng.normal(2020, 1, 2000), "amount": rng.normal(size=2000)})
    X["via"] = rng.choice(["web", "Shop"], 2000, p=[0.9, 0.1])
    y = 0.4 * (X.year - 2020) + 2 * X.amount + 2 * (X.via == "Shop") + rng.logistic(size=2000) > 0
    explained = pd.DataFrame(map(dict, model.set_params(random_state=0).fit(X, y).explain(X, n=None))).fillna(0)
    assert explained.year.abs().mean() < explained.amount.abs().mean()
    assert abs(explained.year.mean()) < 0.05
    assert abs((explained["via=web"] + explained["via=Shop"]).mean()) < 0.05
    moved = X.assign(amount=X.amount[::-1].to_numpy())
    change = explained.amount[::-1].to_numpy() - explained.amount
    np.testing.assert_allclose(model.decision_function(moved) - model.decision_function(X), change, atol=1e-9)


def test_sparse_rows_are_explained_as_dense_ones_even_if_they_repeat_an_id():
    X, y = numbers(2)
    model = isk.OnlineLinear(random_state=0).fit(X + (np.arange(40) == 0) * 50, y)
    dense, repeated = np.zeros((1, 40)), scipy.sparse.csr_array(([1.0, 2.0, 4.0], [5, 5, 9], [0, 3]), shape=(1, 40))
    dense[0, [5, 9]] = 3, 4
    assert model.explain(repeated) == model.explain(dense)
    assert dict(model.explain(dense)[0])["5"] == 3 * model.coef_[0, 5]
    with pytest.raises(isk.InputError, match="n must be"):
        model.explain(dense, n=0)


def test_the_command_gives_one_line_a_row_that_adds_up_and_replaces_its_own_file(tmp_path):
    X, y = without_text(2)
    X = X.rename(columns={"amount": "=1+1\tx"})
    model, rows, saved, out = isk.Scorecard(random_state=0).fit(X, y), *(str(tmp_path / n) for n in ("a.csv", "m", "o"))
    model.save(saved)
    X.to_csv(rows, index=False)
    for options in ["--explain", "9"], [], ["--explain", "2", "--scores", "--column-names"]:
        assert main(["predict", saved, rows, "-o", out, *options]) == 0
    lines = pd.read_csv(out, sep="\t")
    np.testing.assert_allclose(lines.filter(like="contribution").sum(axis=1), model.decision_function(X), atol=1e-4)
    assert "'=1+1\\tx" in set(lines.name_1) | set(lines.name_2)
    assert set(lines.name_3.dropna()) == {"(rest)"}
    assert main(["predict", saved, rows, "-o", out]) == 0
    (tmp_path / "o").write_text("1\tcall me\t5\n" * 30)
    assert main(["predict", saved, rows, "-o", out, "--explain", "1"]) == 2


def test_a_file_of_very_long_lines_is_known_again(tmp_path):
    X, y = texts(2)
    isk.WMSketch(size=64, random_state=0).fit(X, y).save(saved := tmp_path / "model.isk")
    (rows := tmp_path / "rows.txt").write_text((" ".join(f"w{at}" for at in range(500)) + "\n") * 30)
    command = ["predict", str(saved), str(rows), "--format", "text", "--explain", "500", "-o", str(tmp_path / "out")]
    assert [main(command), main(command)] == [0, 0]


@pytest.mark.parametrize("classes", [2, 3])
def test_adding_up_the_points_table_by_hand_gives_the_score(tmp_path, capsys, classes):
    X, y = without_text(classes)
    X["colour"] = X.colour.str.strip().str.lower()
    model = isk.Scorecard(budget=300, random_state=0).fit(X, y)
    model.save(saved := tmp_path / "model.isk")
    assert main(["inspect", str(saved), "--json"]) == 0
    points = json.loads(capsys.readouterr().out)["points"]

    def holds(line, cell):
        if pd.isna(cell) or isinstance(cell, str) or line.startswith("("):
            return line in ("(missing)" if pd.isna(cell) else cell, "(any other)")
        bounds = [part.split() for part in line.split(" and ")]
        return line == "any number" or all((cell > float(edge)) == (sign == ">") for sign, edge in bounds)

    totals = np.tile(points["base"], (len(X), 1))
    for column in points["columns"]:
        cells = X[column["name"]]
        totals += [next(line["points"] for line in column["lines"] if holds(line["cell"], cell)) for cell in cells]
    np.testing.assert_allclose(totals * points["unit"], model.decision_function(X).reshape(len(X), -1), atol=1e-9)
    assert main(["inspect", str(saved), "--top", "1"]) == 0
    assert "more columns have points" in capsys.readouterr().out
