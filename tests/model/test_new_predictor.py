"""A predictor that the package does not know needs only its two table entries."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import ironsketch as isk
from ironsketch.errors import InputError, UnsupportedError
from ironsketch.features.matrices import to_dense
from ironsketch.model import records
from ironsketch.model.file import load_model, save_model
from ironsketch.model.model import SCORES
from ironsketch.model.score import Score
from ironsketch.readers.rows import DenseRows
from tests.samples import blobs


@dataclass(frozen=True)
class Stumps:
    edges: np.ndarray
    learns_on, nbytes = False, 32

    def is_consistent(self, outputs, width):
        return (outputs, len(self.edges)) == (1, width)

    def facts(self, settings):
        return {"stumps": len(self.edges)}


@dataclass(frozen=True, eq=False)
class StumpScore(Score):
    stumps: Stumps
    names: object

    def values(self, rows):
        return np.sign(to_dense(rows, len(self.stumps.edges)) - self.stumps.edges).sum(axis=1, keepdims=True)


def test_it_is_saved_checked_scored_and_inspected(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(SCORES, Stumps, StumpScore)
    monkeypatch.setitem(records.RECORDS, "Stumps", Stumps)
    monkeypatch.setitem(records.RECORD_KEYS, Stumps, "Stumps")
    X, y = blobs(50, 4, 2)
    model = replace(isk.OnlineLinear(random_state=0).fit(X, y).model_, predictor=Stumps(np.zeros(4)))
    save_model(model, path := tmp_path / "m.isk")
    assert np.array_equal(load_model(path).score.values(DenseRows(X))[:, 0], np.sign(X).sum(axis=1))
    assert cli("inspect", str(path), "--json").json["stumps"] == 4
    with pytest.raises(InputError, match="do not fit"):
        save_model(replace(model, predictor=Stumps(np.zeros(3))), path)
    with pytest.raises(UnsupportedError):
        isk.export(model, tmp_path / "m.h")
