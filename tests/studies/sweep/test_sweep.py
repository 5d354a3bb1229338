import csv
import json
import subprocess
import sys

import numpy as np
import pytest

import ironsketch as isk
from ironsketch.estimators.base import check_training
from ironsketch.model.file import model_bytes
from ironsketch.studies.sweep import run as sweeping

THREAT = isk.Linf(0.05, bounds=(0, 1))
QUICK = {"budgets": [256], "models": ["wm", "awm"], "n_seeds": 2}


def rows(count, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=count)
    return np.clip(rng.normal(0.4, 0.15, (count, 12)) + np.outer(y, np.linspace(0, 0.3, 12)), 0, 1).astype("f4"), y


X, y = rows(300, 0)
TEST = rows(200, 1)


def test_every_kind_fits_its_budget_and_the_best_is_what_was_reported(tmp_path):
    found = isk.sweep(X, y, THREAT, budgets=[32, "0.25KB"], test=TEST, n_seeds=1, out=tmp_path)
    assert [result.model for result in found.results if result.budget == 256] == list(sweeping.SWEPT)
    assert all(result.nbytes <= result.budget for result in found.results)
    assert ("wm", 32) in [skip[:2] for skip in found.skipped]
    for best in (found.best, isk.load(tmp_path / "best.isk")):
        assert isk.certify(best, *TEST, THREAT).accuracy == found.chosen.certified_accuracy
    with (tmp_path / "results.csv").open() as file:
        header, *lines = csv.reader(file)
    assert header[:5] == ["model", "budget", "nbytes", "clean_accuracy", "certified_accuracy"]
    assert len(lines) == len(found.results)
    frontier = sorted((one.nbytes, one.validation_merit) for one in found.results if one.frontier)
    assert [merit for _, merit in frontier] == sorted(merit for _, merit in frontier)
    assert frontier[-1][1] == max(one.validation_merit for one in found.results)


def test_held_out_rows_have_no_say_in_the_choice():
    honest, flipped = (isk.sweep(X, y, THREAT, test=(TEST[0], labels), **QUICK) for labels in (TEST[1], 1 - TEST[1]))
    assert model_bytes(honest.best.model_) == model_bytes(flipped.best.model_)
    assert flipped.chosen.clean_accuracy == pytest.approx(1 - honest.chosen.clean_accuracy)


def test_the_three_splits_share_no_row():
    problem = sweeping.problem_of(check_training(X, y), THREAT, test=None, text=(), seed=0)
    joined = np.concatenate([split.inputs.rows.values for split in problem.splits])
    assert len(joined) == len(np.unique(joined, axis=0)) == len(X)


def test_a_stopped_sweep_goes_on_and_a_damaged_cell_is_run_again(tmp_path, monkeypatch):
    run_cell = sweeping.run_cell

    def stop_at_awm(problem, cell):
        if cell.kind == "awm":
            raise KeyboardInterrupt
        return run_cell(problem, cell)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sweeping, "run_cell", stop_at_awm)
        isk.sweep(X, y, THREAT, out=tmp_path, **QUICK)
    resumed, fresh = isk.sweep(X, y, THREAT, out=tmp_path, **QUICK), isk.sweep(X, y, THREAT, **QUICK)
    assert (resumed.reused, resumed.results) == (2, fresh.results)
    next((tmp_path / "cells").iterdir()).write_bytes(b"damaged")
    again = isk.sweep(X, y, THREAT, out=tmp_path, **QUICK)
    assert (again.reused, model_bytes(again.best.model_)) == (3, model_bytes(fresh.best.model_))


def test_cells_of_other_data_settings_or_versions_are_not_reused(tmp_path, monkeypatch):
    usual = {"X": X, "y": y, "threat": THREAT, "budgets": [256], "models": ["wm"], "n_seeds": 1, "out": tmp_path}
    monkeypatch.setattr(sweeping.Sweep, "to_html", lambda self, path: None)
    assert [isk.sweep(**usual).reused for _ in range(2)] == [0, 1]
    nudged = X.copy()
    nudged[150, 5] /= 2
    for change in ({"X": nudged}, {"y": y + 1}, {"threat": isk.Linf(0.05)}, {"random_state": 1}, {"test": TEST}):
        assert isk.sweep(**usual | change).reused == 0
    monkeypatch.setattr("ironsketch.studies.sweep.cells.__version__", "99")
    assert isk.sweep(**usual).reused == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"budgets": [4]}, "too small"),
        ({"budgets": []}, "at least one budget"),
        ({"models": ["forest"]}, "must be one of"),
        ({"threat": None}, "needs a threat"),
        ({"threat": isk.Linf(0.1, attackers=[9])}, "not one of the classes"),
        ({"X": X * 5}, "bounds"),
        ({"X": X[:3], "y": [0, 1, 0]}, "too few"),
        ({"test": (X, y[:5])}, "5 labels"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(isk.InputError, match=message):
        isk.sweep(**{"X": X, "y": y, "threat": THREAT} | QUICK | change)


def test_the_command_sweeps_text_without_scikit_learn(tmp_path):
    lines = [f"<b>spam,win a prize {row}" if row % 2 else f"ham,lunch at noon {row}" for row in range(60)]
    (tmp_path / "mail.csv").write_text("\n".join(["label,text", *lines]))
    script = (
        "import sys; from ironsketch.cli.main import main; sys.exit(main(sys.argv[1:]) or 'sklearn' in sys.modules)"
    )
    options = "--threat words:add=1 --attackers <b>spam --budgets 256 --n-seeds 1 --models compact,prototypes --json"
    command = [sys.executable, "-c", script, "sweep", tmp_path / "mail.csv", "--out", tmp_path, *options.split()]
    summary = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    assert summary["best"]["clean_accuracy"] == 1
    assert [skip["model"] for skip in summary["skipped"]] == ["prototypes"]
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;spam" in page and "<b>spam" not in page
    assert isk.load(tmp_path / "best.isk").model_.layout.label == "label"


def rare(count, seed, gap):
    rng = np.random.default_rng(seed)
    labels = (rng.random(count) < 0.06).astype(int)
    return np.clip(rng.normal(0.4, 0.1, (count, 12)) + gap * labels[:, None], 0, 1).astype("f4"), labels


def test_a_rare_class_is_chosen_by_recall_within_the_limit():
    threat, test = isk.Linf(0.01, bounds=(0, 1), attackers=[1]), rare(2000, 1, 0.04)
    found = isk.sweep(*rare(3000, 0, 0.04), threat, max_false_alarms=0.1, test=test, **QUICK)
    best, certificate = found.to_dict()["best"], isk.certify(found.best, *test, threat)
    assert best["certified_recall"] == certificate.recall[1] > 0.15
    assert best["false_alarms"] == pytest.approx(1 - certificate.clean_recall[0])
    assert best["false_alarms"] <= 0.1


def test_a_model_that_predicts_one_class_is_never_chosen(tmp_path):
    with pytest.raises(isk.InputError, match="Every model is useless"):
        isk.sweep(*rare(1000, 0, 0), THREAT, out=tmp_path, **QUICK)
    assert not (tmp_path / "best.isk").exists()
