import io
import os
import pty
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ironsketch as isk
from ironsketch.cli.model_options import NO_SETTINGS
from tests.samples import blobs, messages, payments, write_libsvm


@pytest.fixture
def table(cli):
    frame, y = payments(gaps=True)
    frame.assign(Label=y).to_csv("pay.csv", index=False)
    return frame, y


@pytest.fixture
def texts(cli):
    texts, y = messages()
    pd.DataFrame({"y": y, "text": texts}).to_csv("sms.tsv", sep="\t", index=False, header=False)
    return texts, y


def test_train_inspect_predict(cli, table):
    frame, y = table
    trained = cli("train", "pay.csv", "-o", "m.isk", "--json").json
    assert (trained["model"], trained["rows"], trained["categories"]) == ("linear", 600, ["channel"])
    assert 0.02 < trained["progressive_error"] < 0.2
    assert "channel=web" in cli("inspect", "m.isk").out
    frame[frame.columns[::-1]].to_csv("new.csv", sep=";", decimal=",", index=False)
    labels, scores = zip(
        *(line.split("\t") for line in cli("predict", "m.isk", "new.csv", "--scores").out.splitlines()), strict=True
    )
    assert np.mean(np.array(labels) == y) > 0.9
    np.testing.assert_allclose(np.array(scores, float), isk.load("m.isk").decision_function(frame), atol=1e-6)


def test_labels_come_back_as_spelled(cli):
    Path("rows.svm").write_text("+1 1:1\n-1 2:1\n1.0 1:2\n-1 2:2\n")
    cli("train", "rows.svm", "-o", "m.isk")
    assert cli("predict", "m.isk", "rows.svm", "-o", "said.txt").out == ""
    assert Path("said.txt").read_text() == "+1\n-1\n+1\n-1\n"


@pytest.mark.parametrize("header", [True, False])
def test_a_model_from_python_reads_files(cli, texts, header):
    isk.WMSketch(random_state=0).fit(*texts).save("m.isk")
    pd.DataFrame({"message": texts[0], "label": texts[1]}).to_csv("rows.csv", index=False, header=header)
    Path("lines.txt").write_text("free cash\nlunch tomorrow\n")
    label = ["--text", "message"] if header else ["--label", "-1"]
    assert cli("predict", "m.isk", "lines.txt").out == "spam\nham\n"
    assert cli("predict", "m.isk", "rows.csv", *label).out.split() == isk.load("m.isk").predict(texts[0]).tolist()
    assert cli("audit", "m.isk", "rows.csv", *label, "--threat", "words:add=1", "--json").json["clean_accuracy"] > 0.95


def test_the_audit_gates_and_its_advice_works(cli, texts):
    assert cli("train", "sms.tsv", "--label", "0", "-o", "m.isk", "--seed", "0", "--json").json["model"] == "wm"
    audit = ["sms.tsv", "--threat", "words:add=5", "--attackers", "spam", "--min-accuracy", "0.9", "--json"]
    weak = cli("audit", "m.isk", *audit, "--train", "sms.tsv")
    assert weak.status == 1
    assert (
        weak.json["certified_accuracy"]
        == isk.certify(isk.load("m.isk"), *texts, isk.Words(add=5, attackers=["spam"])).accuracy
    )
    assert cli(*shlex.split(weak.json["hardening"]["command"])[1:], "--json").json["model"] == "compact"
    assert cli("audit", "hardened.isk", *audit).status == 0


def test_column_rules_from_toml(cli, table):
    Path("rules.toml").write_text('[amount]\ndown = 50\nmin = 0\nmax = 900\n[channel]\nto = "any"\n')
    cli(
        "train", "pay.csv", "-o", "m.isk", "--threat", "rules.toml", "--positive", "fraud", "--max-false-alarms", "0.05"
    )
    summary = cli("audit", "m.isk", "pay.csv", "--threat", "rules.toml", "--json").json
    assert (
        summary["certified_accuracy"] == isk.certify(isk.load("m.isk"), *table, isk.read_rules("rules.toml")).accuracy
    )
    assert summary["classes"]["ok"]["clean_recall"] >= 0.95


def test_open_ended_ids(cli):
    Path("ids.svm").write_text("".join(f"{row % 2} {2**40 + row % 2}:1 9:{row % 3}\n" for row in range(50)))
    assert cli("train", "ids.svm", "-o", "m.isk", "--json").json["model"] == "wm"
    assert {feature["name"] for feature in cli("inspect", "m.isk", "--json").json["top_features"]} == {
        "9",
        str(2**40),
        str(2**40 + 1),
    }
    assert "unbounded" in cli("audit", "m.isk", "ids.svm", "--threat", "linf:0.1").err
    assert (
        cli("audit", "m.isk", "ids.svm", "--threat", "linf:0.1", "--mask", "1-20", "--json").json["certified_accuracy"]
        == 1
    )
    cli("train", "ids.svm", "-o", "exact.isk", "--model", "linear")
    assert (
        cli("audit", "exact.isk", "ids.svm", "--threat", "linf:0.6", "--report", "r.html", "--json").json[
            "certified_accuracy"
        ]
        == 0
    )


@pytest.mark.parametrize("kind", ["linear", "wm", "awm", "compact", "spectral", "prototypes"])
def test_every_kind_trains_and_audits(cli, kind):
    write_libsvm(Path("rows.svm"), *blobs(150, 5, 3, seed=5))
    assert cli("train", "rows.svm", "-o", "m.isk", "--model", kind, "--seed", "0", "--json").json["model"] == kind
    summary = cli("audit", "m.isk", "rows.svm", "--threat", "l2:0.6", "--mask", "1-5", "--json").json
    assert 0.6 < summary["certified_accuracy"] < summary["clean_accuracy"]


def test_reproduce_on_other_data(cli):
    X, y = blobs(300, 9)
    write_libsvm(Path("a.svm"), X[:200, :8], 2 * y[:200] - 1)
    write_libsvm(Path("b.svm"), X[200:], 2 * y[200:] - 1)
    assert (
        cli(
            "reproduce",
            "--train",
            "a.svm",
            "--test",
            "b.svm",
            "--sizes",
            "4,8",
            "--depths",
            "1",
            "--n-seeds",
            "3",
            "--out",
            "out",
        ).status
        == 0
    )
    results = pd.read_csv("out/results.csv")
    assert ",".join(results.columns) == "size,depth,adversary,delta,accuracy,accuracy_sd,f1,f1_sd"
    assert results.query("depth == 0 and delta == 0").accuracy.min() > 0.9


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train absent.csv -o x.isk", "absent.csv"),
        ("train sms.tsv -o x.isk", "--label"),
        ("train pay.csv -o pay.csv", "also an input"),
        ("train pay.csv -o nowhere/x.isk", "folder does not exist"),
        ("train pay.csv -o x.isk --model wm --threat linf:1", "takes no --threat"),
        ("train pay.csv -o x.isk --size 10 --depth 4", "must divide"),
        ("train pay.csv -o x.isk --bounds 0,1", "go with --threat"),
        ("train pay.csv", "--output"),
        ("predict pay.csv pay.csv", "not an ironsketch model"),
        ("predict m.isk sms.tsv", "sms.tsv"),
        ("audit m.isk pay.csv", "--threat"),
        ("audit m.isk pay.csv --threat linf:big", "not a number"),
        ("audit m.isk pay.csv --threat linf:1 --min-accuracy 90", "between 0 and 1"),
        ("reproduce --train pay.csv", "go together"),
        ("frobnicate", "frobnicate"),
    ],
)
def test_bad_input_ends_with_one_message(cli, table, texts, command, message):
    cli("train", "pay.csv", "-o", "m.isk")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    ran = cli(*command.split())
    assert (ran.status, ran.out, len(ran.err.splitlines())) == (2, "", 1)
    assert message in ran.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("command", "absent"),
    [
        ("--help", ["numpy"]),
        ("train - -o m.isk", ["sklearn", "pandas", "matplotlib"]),
        ("predict m.isk -", ["sklearn", "pandas", "matplotlib"]),
    ],
)
def test_commands_import_only_what_they_need(cli, table, command, absent):
    cli("train", "pay.csv", "-o", "m.isk")
    script = (
        f"import sys; from ironsketch.cli.main import main; assert main({command.split()}) == 0; print(*sys.modules, "
        "file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=Path("pay.csv").read_text(), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert not set(absent) & set(done.stderr.split())


def test_dates_flags_and_numbered_categories_mean_the_same_in_python_and_in_files(cli):
    days, codes = pd.date_range("2024-01-01", periods=200), np.resize([1, 2, 3, np.nan], 200)
    frame, y = pd.DataFrame({"day": days, "code": pd.Categorical(codes)}), (codes == 2) | (days > "2024-06-01")
    frame.assign(label=y).to_csv("rows.csv", index=False)
    isk.OnlineLinear(random_state=0).fit(frame, y).save("python.isk")
    assert cli("train", "rows.csv", "--category", "code", "-o", "file.isk", "--json").json["categories"] == ["code"]
    for path in ("python.isk", "file.isk"):
        assert isk.load(path).score(frame, y) > 0.97
        assert cli("predict", path, "rows.csv").out.split() == list(map(str, isk.load(path).predict(frame)))


@pytest.mark.parametrize("kind", ["linear", "wm", "awm", "compact"])
def test_ids_that_a_loader_has_shifted_are_refused(cli, kind):
    X, y = blobs()
    cli("train", write_libsvm(Path("rows.svm"), X, y), "-o", "m.isk", "--model", kind, "--seed", "0")
    assert isk.load("m.isk").score(np.pad(X, ((0, 0), (1, 0))), y) > 0.95
    with pytest.raises(isk.InputError, match="zero_based=True"):
        isk.load("m.isk").predict(X)


def test_an_exported_sketch_reads_ids_too_light_to_be_named(cli):
    heavy = " ".join(f"{key}:{1 + key / 3000}" for key in range(1, 3000))
    Path("rows.svm").write_text(f"1 {heavy}\n0 3000:1\n" * 5 + "0 5000:1e-9\n")
    cli("train", "rows.svm", "-o", "m.isk", "--model", "wm", "--seed", "0")
    merged = isk.merge([isk.load("m.isk")] * 2)
    assert 5000 not in merged.model_.names.ids
    isk.export(merged, "m.h")
    assert "5,001 numbers" in Path("m.h").read_text()


@pytest.fixture
def leaky(cli):
    frame, y = payments()
    rows = frame.assign(label=y)
    rows.insert(0, "id", np.argsort(np.argsort(y)))
    rows.to_csv("leaky.csv", index=False)
    rows.drop(columns="id").to_csv("clean.csv", index=False)
    return rows


@pytest.mark.parametrize("trained_with_header", [True, False])
def test_an_ignored_column_is_as_if_absent(cli, leaky, trained_with_header):
    leaky.to_csv("rows.csv", index=False, header=trained_with_header)
    cli(
        "train",
        "rows.csv",
        "--label",
        "-1",
        "--ignore",
        "ID" if trained_with_header else "-6",
        "-o",
        "m.isk",
        "--seed",
        0,
    )
    said, threat = cli("predict", "m.isk", "rows.csv", "--scores").out, ["--threat", "linf:1", "--json"]
    audit = cli("audit", "m.isk", "rows.csv", *threat).json
    assert "--ignore" in audit["hardening"]["command"]
    if trained_with_header:
        cli("train", "clean.csv", "-o", "clean.isk", "--seed", 0)
        assert said == cli("predict", "clean.isk", "clean.csv", "--scores").out
    for header in (True, False):
        for dropped in ([], ["id"], ["label"], ["id", "label"]):
            leaky.drop(columns=dropped).to_csv("new.csv", index=False, header=header)
            assert cli("predict", "m.isk", "new.csv", "--scores").out == said, (header, dropped)
            if "label" not in dropped:
                assert cli("audit", "m.isk", "new.csv", *threat).json["classes"] == audit["classes"]


def test_sweep_and_geometry_ignore_columns(cli, leaky):
    ignore = ["--ignore", "0", "--ignore", "channel"]
    leaky.drop(columns=["id", "channel"]).to_csv("clean.csv", index=False)
    assert cli("geometry", "leaky.csv", *ignore, "--json").json == cli("geometry", "clean.csv", "--json").json
    settings = ["--threat", "linf:1", "--budgets", "256", "--models", "wm", "--n-seeds", "1", "--test", "clean.csv"]
    assert cli("sweep", "leaky.csv", *ignore, *settings).status == 0
    assert cli("inspect", "sweep/best.isk", "--json").json["numbers"] == ["amount", "logins", "risk"]


def test_a_cluster_ignores_columns_and_refuses_late_keys(cli, leaky):
    distributed = pytest.importorskip("distributed")
    Path("rows.jsonl").write_text(3 * leaky.to_json(orient="records", lines=True) + '{"late":1,"label":"ok"}\n')
    with distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        train = ["train", "rows.jsonl", "-o", "m.isk", "--ignore", "id", "--scheduler", cluster.scheduler_address]
        assert "line 1801: the key 'late'" in cli(*train).err
        assert cli(*train, "--ignore", "late", "--json").json["numbers"] == ["amount", "logins", "risk"]


def test_a_misspelt_ignored_key_is_refused_from_a_pipe(cli, leaky, monkeypatch):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(leaky.to_json(orient="records", lines=True).encode()))
    )
    assert "--ignore idd: no such column" in cli("train", "-", "--ignore", "idd", "-o", "m.isk").err


def test_model_options_have_their_names_in_python():
    estimators = (
        isk.WMSketch,
        isk.AWMSketch,
        isk.CompactClassifier,
        isk.SpectralClassifier,
        isk.PrototypeClassifier,
        isk.Ensemble,
    )
    in_python = {name for estimator in estimators for name in estimator().get_params()}
    elsewhere = {"random_state", "text", "category", "threat", "estimator"}  # in other groups, or --model
    assert in_python - set(vars(NO_SETTINGS)) == elsewhere
    assert set(vars(NO_SETTINGS)) - in_python == {"classes", "copies", "resume", "unlabelled"}  # of the methods


def test_a_spectral_model_is_the_same_from_the_command_line(cli):
    X, y = blobs()
    np.savez("rows.npz", X=X, y=y)
    settings = {"n_components": 3, "graph": "gaussian", "gamma": 0.05, "extension_gamma": 0.2, "n_landmarks": 20}
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    cli("train", "rows.npz", "-o", "m.isk", "--model", "spectral", "--seed", "0", *options)
    expected = isk.SpectralClassifier(random_state=0, **settings).fit(X, y)
    assert np.array_equal(isk.load("m.isk").decision_function(X), expected.decision_function(X))


def test_a_terminal_is_told_of_compiling_and_only_then(cli):
    isk.OnlineLinear().fit(*blobs()).save("m.isk")
    np.savez("rows.npz", X=blobs()[0])

    def shown():
        screen, terminal = pty.openpty()
        command = [sys.executable, "-m", "ironsketch", "predict", "m.isk", "rows.npz"]
        subprocess.run(command, stdout=terminal, stderr=terminal, env=os.environ | {"NUMBA_CACHE_DIR": "cache"})
        text = os.read(screen, 100).decode()
        os.close(screen), os.close(terminal)
        return text

    assert shown().startswith("Compiling")
    assert shown()[0] in "01"
