import gzip
import os
import threading

import numpy as np
import pytest

import ironsketch as isk
from ironsketch.features.inputs import check_inputs
from ironsketch.model.file import model_bytes
from ironsketch.readers.dataset import Dataset
from ironsketch.training import checkpoint, stream
from ironsketch.training.checkpoint import Checkpoints
from ironsketch.training.files import fit_files
from ironsketch.training.reservoir import Reservoir
from ironsketch.training.settings import OnlineSettings
from tests.samples import blobs, messages, payments, write_libsvm

X, Y = blobs(6000, 6, 3, seed=2)
ORDER = np.argsort(Y[:4000], kind="stable")


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(stream, "WINDOW_SIZE", 7000)  # 500 of these rows


def fit(paths, classes=(), run=None, **settings):
    return fit_files(
        Dataset(paths),
        OnlineSettings(**{"kind": "wm", "size": 256, "random_state": 0} | settings),
        classes=classes,
        **run or {},
    )


def accuracy(model, tmp_path):
    (batch,) = Dataset([write_libsvm(tmp_path / "test.svm", X[4000:], Y[4000:])]).batches()
    return np.mean(model.score.predict(check_inputs(batch.X)) == Y[4000:])


def piped(path):
    os.mkfifo(pipe := path.with_suffix(".pipe"))
    threading.Thread(target=lambda: pipe.write_bytes(path.read_bytes()), daemon=True).start()
    return pipe


def test_equivalent_files_give_the_same_model(tmp_path):
    whole = write_libsvm(tmp_path / "whole.svm", X, Y)
    parts = [
        write_libsvm(tmp_path / f"{at}.svm", X[rows], Y[rows])
        for at, rows in enumerate(np.split(np.arange(6000), [1, 777, 5999]))
    ]
    (zipped := tmp_path / "padded.svm.gz").write_bytes(
        gzip.compress(whole.read_bytes().replace(b"\n", b"  # note\r\n"))
    )
    assert len({model_bytes(fit(paths, epochs=1)) for paths in ([whole], parts, [zipped], [piped(whole)])}) == 1


def test_a_file_that_fits_one_window_gives_the_model_of_python(tmp_path, monkeypatch):
    monkeypatch.undo()
    frame, y = payments(gaps=True)
    frame.assign(label=y).to_parquet(tmp_path / "t.parquet")
    from_file = fit([tmp_path / "t.parquet"], kind="linear").score
    expected = isk.OnlineLinear(random_state=0).fit(frame, y)
    assert from_file.top_features(9) == expected.top_features(9)


@pytest.mark.parametrize("suffix", ["svm", "npz"])
def test_a_sorted_file_trains_as_well_as_a_shuffled_one(tmp_path, suffix):
    def write(name, rows):
        if suffix == "svm":
            return write_libsvm(tmp_path / f"{name}.svm", X[rows], Y[rows])
        np.savez(tmp_path / f"{name}.npz", X=np.pad(X[rows], ((0, 0), (1, 0))), y=Y[rows])
        return tmp_path / f"{name}.npz"

    mixed, ordered = (
        fit([write(name, rows)], epochs=1) for name, rows in (("mixed", np.arange(4000)), ("sorted", ORDER))
    )
    assert accuracy(ordered, tmp_path) > accuracy(mixed, tmp_path) - 0.01
    assert ordered.training["rows"] == 4000
    assert abs(ordered.training["mistakes"] - mixed.training["mistakes"]) < 50


def test_a_sorted_pipe_stops_and_names_the_cause(tmp_path):
    path = write_libsvm(tmp_path / "sorted.svm", X[ORDER], Y[ORDER])
    with pytest.raises(isk.InputError, match=r"ordered by label.*all have the label '0'"):
        fit([piped(path)])


def test_a_late_label(tmp_path):
    path = write_libsvm(tmp_path / "late.svm", X[:2000], [*Y[:1999], 9])
    assert fit([path]).labels.spellings == fit([path], shuffle=False).labels.spellings == ("0", "1", "2", "9")
    assert len(fit([piped(path)], classes=["0", "1", "2", "9"]).labels) == 4
    with pytest.raises(isk.InputError, match="'9' is not one of the classes"):
        fit([path], classes=["0", "1", "2"])


@pytest.mark.parametrize(("data", "kind"), [("mixed", "awm"), ("sorted", "wm"), ("text", "linear"), ("tiny", "wm")])
@pytest.mark.parametrize("stop_after", [2, 8, 13])
def test_resuming_gives_the_model_of_an_unbroken_run(tmp_path, monkeypatch, data, kind, stop_after):
    monkeypatch.setattr(checkpoint, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "_WORK_PER_SAVE", 0)
    rows = {"sorted": ORDER, "tiny": np.arange(100)}.get(data, np.arange(4000))
    path = write_libsvm(tmp_path / "rows.svm", X[rows], Y[rows])
    if data == "text":
        (path := tmp_path / "rows.tsv").write_text(
            "text\tlabel\n" + "".join(f"{t}\t{y}\n" for t, y in zip(*messages(3000), strict=True))
        )
    settings, windows_done = {"kind": kind, "epochs": 15 if data == "tiny" else 3}, []

    def stop(rows):
        windows_done.append(rows)
        if len(windows_done) > stop_after:
            raise KeyboardInterrupt

    def saver(job="job"):
        return Checkpoints(tmp_path / "m.checkpoint", Dataset([path]), job)

    with pytest.raises(KeyboardInterrupt):
        fit([path], run={"checkpoints": saver(), "on_rows": stop}, **settings)
    with pytest.raises(isk.InputError, match="other data or settings"):
        fit([path], run={"checkpoints": saver("another job"), "resume": True}, **settings)
    resumed_rows = []
    resumed = fit(
        [path],
        run={"checkpoints": saver(), "resume": True, "on_rows": resumed_rows.append},
        random_state=99,
        **settings,
    )
    assert model_bytes(resumed) == model_bytes(fit([path], **settings))
    assert sum(resumed_rows) + sum(windows_done[:-1]) == resumed.predictor.steps


def test_a_reservoir_ignores_how_the_stream_is_cut():
    samples = []
    for cuts in ([], [1, 2, 3000], np.arange(50, 6000, 50)):
        reservoir = Reservoir(500, 2000)
        for rows in np.split(np.arange(6000), cuts):
            reservoir.offer(check_inputs(X[rows]), rows)
        inputs, rows = reservoir.sample()
        assert np.array_equal(inputs.rows.values, X[rows])
        samples.append(rows.tolist())
    assert samples[0] == samples[1] == samples[2]
    assert len(samples[0]) == 333
    assert abs(np.mean(samples[0]) - 3000) < 400
