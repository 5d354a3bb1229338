import json
import os
import socket
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import ironsketch as isk
from ironsketch.cli.main import main
from ironsketch.cluster import mixing, partitions, survey
from ironsketch.cluster.rounds import fit_partitions
from ironsketch.cluster.tasks import result, shared, task
from ironsketch.model.file import model_bytes
from ironsketch.readers.rows import DenseRows
from ironsketch.training.stream import Window, targets_of

dd = pytest.importorskip("dask.dataframe")
pytestmark = pytest.mark.xdist_group("cluster")

X, y, X_test, y_test = isk.datasets.load_mnist_3v7()
THREAT = isk.Linf(0.05, bounds=(0, 1))


def digit_files(folder, groups):
    paths = [folder / f"{number}.npz" for number in range(len(groups))]
    for path, rows in zip(paths, groups, strict=True):
        np.savez(path, X=X[rows], y=y[rows])
    return paths


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return digit_files(tmp_path_factory.mktemp("mixed"), np.split(np.random.default_rng(0).permutation(6000), 6))


@pytest.fixture(scope="module")
def one_class(tmp_path_factory):
    return digit_files(tmp_path_factory.mktemp("sorted"), [np.flatnonzero(y[:6000] == digit) for digit in (3, 7)])


def messages(count, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.choice(["ham", "spam"], count)
    filler = [" ".join(f"w{word}" for word in words) for words in rng.integers(300, size=(count, 8))]
    telling = np.where(labels == "spam", " prize", " lunch")
    channel = [f"c{row * 5 // count}" for row in range(count)]
    return pd.DataFrame({"text": np.char.add(filler, telling), "channel": channel, "label": labels})


def sketch():
    return isk.WMSketch(size=1024, epochs=1, random_state=1)


def test_the_cluster_listens_on_loopback_only(client):
    import psutil

    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    hosts = {link.laddr.ip for one in processes for link in one.net_connections() if link.status == "LISTEN"}
    assert hosts == {"127.0.0.1"}


@pytest.mark.parametrize("files", ["mixed", "one_class"])
def test_training_is_close_to_one_serial_pass_and_the_same_anywhere(client, files, request, tmp_path):
    paths = request.getfixturevalue(files)
    fitted = isk.fit_distributed(sketch(), paths, client=client, scratch=tmp_path)
    assert fitted.score(X_test, y_test) > sketch().fit(X[:6000], y[:6000]).score(X_test, y_test) - 0.015
    assert fitted.model_.training["rows"] == 6000
    assert model_bytes(fitted.model_) == model_bytes(isk.fit_distributed(sketch(), paths).model_)
    assert not list(tmp_path.iterdir())


def test_mixed_files_need_no_scratch_folder(mixed, tmp_path):
    isk.fit_distributed(sketch(), mixed, scratch=tmp_path / "absent")


def test_one_class_partitions_are_noticed_in_batches_of_a_few_rows(monkeypatch):
    monkeypatch.setattr(partitions, "_FRAME_BATCH_ROWS", 16)  # as a file of very long rows is read
    monkeypatch.setattr(survey, "_STRETCH_ROWS", 100)
    frame = messages(300).sort_values("label", ignore_index=True)
    parts = partitions.partitions_of(dd.from_pandas(frame, npartitions=2), "label")
    found = survey.survey(None, parts, sketch()._settings())
    assert found.stretches == [Counter(frame.label[a:b]) for a, b in pairwise([0, 100, 150, 250, 300])]
    assert not found.is_mixed(found.counts(found.labels(from_files=False)))


def test_one_file_gives_a_model_as_small_as_a_local_one(tmp_path):
    frame = messages(300)
    frame.to_csv(tmp_path / "all.csv", index=False)
    spread = isk.fit_distributed(isk.OnlineLinear(epochs=1, random_state=0), tmp_path / "all.csv")
    local = isk.OnlineLinear(epochs=1, random_state=0).fit(frame[["text", "channel"]], frame.label)
    assert spread.nbytes_ == local.nbytes_


def test_labels_given_as_a_series_are_no_feature():
    frame = dd.from_pandas(messages(200).assign(size=np.arange(200.0)), npartitions=2)
    by_name, by_series = (isk.fit_distributed(sketch(), frame, label=label) for label in ("label", frame["label"]))
    assert model_bytes(by_series.model_) == model_bytes(by_name.model_)
    computed = isk.fit_distributed(sketch(), frame, label=frame["size"] % 2 == 0)
    assert "size" in computed.model_.features.types


def test_ignored_columns_are_no_features(tmp_path):
    (frame := messages(200).assign(serial=np.arange(200.0))).to_csv(tmp_path / "all.csv", index=False)
    for data in (tmp_path / "all.csv", dd.from_pandas(frame, npartitions=2)):
        assert set(isk.fit_distributed(sketch(), data, ignore=["serial"]).feature_names_in_) == {"text", "channel"}
        with pytest.raises(isk.InputError, match="cereal"):
            isk.fit_distributed(sketch(), data, ignore=["cereal"])


def test_an_audit_of_a_frame_finds_the_label_column_that_the_model_remembers(tmp_path):
    frame, threat = messages(200).rename(columns={"label": "verdict"}), isk.Words(add=1)
    frame.to_csv(tmp_path / "all.csv", index=False)
    model = isk.fit_distributed(sketch(), tmp_path / "all.csv", label="verdict")
    audit = isk.audit(model, dd.from_pandas(frame, npartitions=2), None, threat)
    assert audit.clean_accuracy == model.score(frame[["text", "channel"]], frame.verdict)


def test_a_mixture_gives_each_row_once_and_each_piece_every_class(tmp_path, monkeypatch):
    monkeypatch.setattr(mixing, "WINDOW_SIZE", 50)
    windows = [
        Window(DenseRows(np.arange(first, stop, dtype=float)[:, None]), targets_of(np.full(stop - first, code)), False)
        for code, (first, stop) in enumerate([(0, 301), (301, 350), (350, 500)])
    ]
    spills = [mixing.SharedSpill(tmp_path / "a", windows[:2], 0), mixing.SharedSpill(tmp_path / "b", windows[2:], 0)]
    mixture = mixing.Mixture(spills, 4)
    pieces = [list(mixture.windows(piece)) for piece in range(4)]
    assert [sum(len(window.arrivals) for window in piece) for piece in pieces] == mixture.rows()
    assert all(set(window.arrivals) == {0, 1, 2} for piece in pieces for window in piece)
    assert sorted(value for piece in pieces for window in piece for value in window.rows.values[:, 0]) == [*range(500)]


@pytest.mark.parametrize("kind", [isk.WMSketch, isk.OnlineLinear])
def test_a_sorted_frame_keeps_its_words_categories_and_labels(client, kind, tmp_path):
    frame = dd.from_pandas(messages(1200).sort_values("label", kind="stable", ignore_index=True), npartitions=4)
    frame = frame.map_partitions(lambda part: part[part.index >= 300])  # the first partition is empty
    isk.fit_distributed(kind(epochs=2, random_state=0), frame, label="label", client=client).save(tmp_path / "m.isk")
    fitted, fresh = isk.load(tmp_path / "m.isk"), messages(200, seed=1)
    assert fitted.classes_.tolist() == ["ham", "spam"]
    assert fitted.score(fresh[["text", "channel"]], fresh.label) == 1
    assert {feature.name.split(":")[-1].strip() for feature in fitted.top_features(2)} == {"prize", "lunch"}
    assert sorted(fitted.model_.names.categories["channel"]) == ["c0", "c1", "c2", "c3", "c4"]


def test_an_audit_of_files_equals_the_local_one(client, mixed):
    model, rows = sketch().fit(X[:2000], y[:2000]), np.random.default_rng(0).permutation(6000)
    local, spread = isk.audit(model, X[rows], y[rows], THREAT), isk.audit(model, mixed, None, THREAT, client=client)
    np.testing.assert_equal(tuple(spread.tally), tuple(local.tally))
    np.testing.assert_array_equal(spread.sample.rows.values, local.sample.rows.values)
    np.testing.assert_array_equal(spread.sample.codes, local.sample.codes)


def test_an_audit_of_a_frame_equals_the_local_one(client):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3)), columns=list("abc"))
    labels = (frame.a > frame.b).astype(int)
    model, parts = LogisticRegression().fit(frame, labels), dd.from_pandas(frame.assign(y=labels), npartitions=5)
    spread = isk.audit(model, parts, "y", isk.L2(0.2), client=client)
    assert spread.to_dict() == isk.audit(model, frame, labels, isk.L2(0.2)).to_dict()


def test_a_sweep_equals_the_local_one(client):
    local, spread = (
        isk.sweep(X[:500], y[:500], THREAT, budgets=[256], n_seeds=2, models=["wm", "compact"], client=where)
        for where in (None, client)
    )
    assert spread.to_dict() == local.to_dict()
    assert model_bytes(spread.best.model_) == model_bytes(local.best.model_)


def test_reproduce_equals_the_local_run(client):
    grid = {"sizes": [8], "depths": [1, 2], "deltas": [0.1], "n_seeds": 2}
    grid |= {"train": (X[:500], y[:500]), "test": (X_test[:100], y_test[:100])}
    assert isk.reproduce(**grid, client=client).results == isk.reproduce(**grid).results


def test_the_command_line_trains_and_audits_on_a_scheduler(client, tmp_path, capsys):
    paths = [str(tmp_path / f"{seed}.csv") for seed in range(3)]
    for seed, path in enumerate(paths):
        messages(100, seed).to_csv(path, index=False)
    model, there = str(tmp_path / "m.isk"), ["--scheduler", client.scheduler.address]
    assert main(["train", *paths, "-o", model, "--epochs", "2", "--seed", "0", *there]) == 0
    capsys.readouterr()
    reports = []
    for where in ([], there):
        assert main(["audit", model, *paths, "--threat", "words:add=1", "--json", *where]) == 0
        reports.append(json.loads(capsys.readouterr().out))
    assert reports[0] == reports[1]
    assert reports[0]["clean_accuracy"] == 1


def test_bad_files_are_named(client, mixed, tmp_path):
    np.savez(tmp_path / "narrow.npz", X=X[:100, :5], y=y[:100])
    with pytest.raises(isk.InputError, match=r"narrow\.npz holds another kind or width"):
        isk.fit_distributed(sketch(), [*mixed, tmp_path / "narrow.npz"], client=client)


@pytest.mark.parametrize("estimator", [isk.AWMSketch(), isk.CompactClassifier(), isk.PrototypeClassifier()])
def test_models_that_cannot_be_averaged_are_refused_with_the_reason(estimator, mixed):
    with pytest.raises(isk.UnsupportedError, match=r"cannot be averaged: \w+"):
        isk.fit_distributed(estimator, mixed)


def test_an_unreachable_scheduler_is_one_message(mixed, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("ironsketch.cluster.connection._CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert main(["train", str(mixed[0]), "-o", str(tmp_path / "m.isk"), "--scheduler", address]) == 2
    assert capsys.readouterr().err.startswith(f"ironsketch: Cannot reach a Dask scheduler at {address}")


def test_a_connection_lost_between_tasks_is_one_message(client, mixed):
    lost = type(client)(client.scheduler.address, set_as_default=False)
    lost.close()
    with pytest.raises(isk.InputError, match="connection to the scheduler was lost"):
        isk.fit_distributed(sketch(), mixed, client=lost)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(isk.InputError, match=r"ironsketch\[dask\]"):
        isk.sweep(X[:50], y[:50], THREAT, client="tcp://127.0.0.1:1")


def test_a_task_that_kills_its_worker_still_gets_the_shared_data(client, tmp_path):
    def die_once(values, marker=str(tmp_path / "died")):
        if not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)
        return sum(values)

    assert result(client, task(die_once, shared([1, 2, 3]))) == 6


def test_killing_a_worker_changes_no_model(client, one_class):
    client.wait_for_workers(2)
    victims = sorted(client.run(os.getpid).values())[:1]

    def kill(rows):
        if victims:
            os.kill(victims.pop(), 9)

    survivor = fit_partitions(client, partitions.partitions_of(one_class, None), sketch()._settings(), on_rows=kill)
    assert not victims
    assert model_bytes(survivor) == model_bytes(isk.fit_distributed(sketch(), one_class).model_)
    client.wait_for_workers(2)
