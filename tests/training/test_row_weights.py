"""A file's importance weights reach each way of training."""

import numpy as np
import pytest

from ironsketch.cli.main import main
from ironsketch.training import stream


def write(path, weight, *, ordered=False):
    """Feature 1 has the label 1 in a quarter of its rows, which have the weight. Feature 2 is the mirror image."""
    lines = [f"1 {weight} | 1", f"-1 {weight} | 2", *["-1 | 1", "1 | 2"] * 3] * 250
    path.write_text("\n".join(sorted(lines) if ordered else np.random.default_rng(0).permutation(lines)))
    return str(path)


def predictions(tmp_path, capsys, data, *options):
    model, rows = str(tmp_path / "m.isk"), tmp_path / "new.vw"
    rows.write_text("| 1\n| 2\n")
    assert main(["train", data, "-o", model, "--seed", "0", *options]) == 0
    capsys.readouterr()
    assert main(["predict", model, str(rows)]) == 0
    return capsys.readouterr().out.split()


@pytest.mark.parametrize("options", [[], ["--model", "linear"], ["--budget", "64"]])
@pytest.mark.parametrize(("weight", "expected"), [(1, ["-1", "1"]), (12, ["1", "-1"])])
def test_heavy_rows_outvote_the_many(tmp_path, capsys, options, weight, expected):
    assert predictions(tmp_path, capsys, write(tmp_path / "a.vw", weight), *options) == expected


def test_weights_stay_with_their_rows_through_a_shuffle_on_disk(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(stream, "WINDOW_SIZE", 3000)
    assert predictions(tmp_path, capsys, write(tmp_path / "a.vw", 12, ordered=True)) == ["1", "-1"]


def test_weights_that_cannot_be_used_are_refused(tmp_path, capsys):
    data, model = write(tmp_path / "a.vw", 12), str(tmp_path / "m.isk")
    assert main(["train", data, "-o", model, "--model", "prototypes"]) == 2
    assert "importance weights" in capsys.readouterr().err
    (tmp_path / "a.vw").write_text("1 0 | 1\n-1 0 | 2\n")
    assert main(["train", data, "-o", model]) == 2
    assert "the weight 0" in capsys.readouterr().err
