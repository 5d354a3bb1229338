import json

import numpy as np
import pytest

import ironsketch as isk
from ironsketch.ensemble.files import fit_ensemble_files
from ironsketch.kinds.table import KINDS
from ironsketch.readers.dataset import Dataset

NUMBERS = np.random.default_rng(0).normal(size=(60, 2)).round(3).tolist()
RECORDS = [{"b": b, "a": a, "text": f"w{at % 7}", "label": at % 2} for at, (a, b) in enumerate(NUMBERS)]


def trained(path, lines, **options):
    path.write_text("".join(f"{json.dumps(line) if isinstance(line, dict) else line}\n" for line in lines))
    settings = KINDS["ensemble"].settings({"n_members": 5, "size": 64, "random_state": 0})
    return fit_ensemble_files(Dataset([path]), settings, **options)


def changed(one, other):
    pairs = zip(one.predictor.learners, other.predictor.learners, strict=True)
    return sum(not np.array_equal(a.sketch.table, b.sketch.table) for a, b in pairs)


@pytest.mark.parametrize(
    "first",
    [{"label": 1, "text": "x", "a": 1, "b": 2}, {"a": 1, "label": 0}, {"B": 1, "a": 2, "Text": "x", "label": 0}],
)
def test_the_keys_of_a_first_json_row_change_one_member(first, tmp_path):
    path = tmp_path / "rows.jsonl"
    assert changed(trained(path, RECORDS), trained(path, [first, *RECORDS])) == 1


def test_a_key_that_certified_poison_could_have_added_is_refused(tmp_path):
    path, poison = tmp_path / "rows.jsonl", RECORDS[0] | {"extra": 1}
    with pytest.raises(isk.InputError, match="--ignore extra"):
        trained(path, [*RECORDS, poison, poison])
    assert "extra" in trained(path, RECORDS + [poison] * 3).features.numbers
    with pytest.raises(isk.InputError, match="differ only in spelling"):
        trained(path, [RECORDS[0] | {"A": 1}, *RECORDS])


def test_a_column_that_is_read_only_because_enough_rows_fill_it_is_refused(tmp_path):
    rows = [f"{a},{b if at < 15 else ''},{at % 2}" for at, (a, b) in enumerate(NUMBERS)]
    assert trained(tmp_path / "rows.csv", ["a,,label", *rows]).features.numbers == ["a"]
    with pytest.raises(isk.InputError, match="a name in the header"):
        trained(tmp_path / "rows.csv", ["a,,label", "1,1,1", *rows])


@pytest.mark.parametrize("label", ["Spam", "+1"])
def test_no_row_respells_or_reorders_the_classes(label, tmp_path):
    path, classes = tmp_path / "rows.csv", ("-1", "1", "spam")
    rows = [f"{a},{classes[at % 3]}" for at, (a, _) in enumerate(NUMBERS)]
    poisoned = ["a,label", f"0.5,{label}", *rows]
    with pytest.raises(isk.InputError, match="--classes"):
        trained(path, poisoned)
    assert trained(path, poisoned, classes=classes).labels.spellings == classes
