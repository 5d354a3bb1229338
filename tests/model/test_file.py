import hashlib
import json
import re

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

import ironsketch as isk
from ironsketch.atomic import atomic_file
from ironsketch.model.file import load_model
from tests.model.golden import FOLDER, cases

GOLDEN = {
    file: case for listing in sorted(FOLDER.glob("*.json")) for file, case in json.loads(listing.read_text()).items()
}


@pytest.mark.parametrize("file", GOLDEN)
def test_released_files_score_as_they_did(file):
    model, X = isk.load(FOLDER / file), GOLDEN[file]["X"]
    np.testing.assert_allclose(
        model.decision_function(pd.DataFrame(X) if isinstance(X, dict) else X), GOLDEN[file]["scores"], atol=1e-5
    )
    assert model.nbytes_ == GOLDEN[file]["nbytes"]


@pytest.mark.parametrize("name", cases())
def test_round_trip_keeps_everything(name, tmp_path):
    estimator, X, y = cases()[name]
    estimator.set_params(random_state=1).fit(X, y).save(tmp_path / "a.isk")
    loaded = isk.load(tmp_path / "a.isk")
    loaded.save(tmp_path / "b.isk")
    assert (tmp_path / "a.isk").read_bytes() == (tmp_path / "b.isk").read_bytes()
    assert type(loaded) is type(estimator)
    member = {"estimator": None}  # estimators compare by identity; its parameters are listed beside it
    assert loaded.get_params() | member == estimator.get_params() | member
    assert np.array_equal(loaded.decision_function(X), estimator.decision_function(X))
    if hasattr(estimator, "top_features"):
        assert loaded.top_features(5) == estimator.top_features(5)
    assert safetensors.numpy.load_file(tmp_path / "a.isk")


def test_every_truncation_and_bit_flip_is_refused(tmp_path):
    content, path = (FOLDER / "format1-compact.isk").read_bytes(), tmp_path / "damaged.isk"
    damaged = [content[:length] for length in range(len(content))] + [content + b"\0"]
    damaged += [
        content[:at] + bytes([content[at] ^ 1 << bit]) + content[at + 1 :]
        for at in range(len(content))
        for bit in range(8)
    ]
    with path.open("wb", buffering=0) as file:
        for variant in damaged:
            file.seek(0)
            file.truncate(file.write(variant))
            with pytest.raises(isk.InputError, match="damaged"):
                load_model(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (rb"format\": 1", rb"format\": 9", "newer ironsketch"),
        (b"Learner", b"Pickler", "no usable model"),
        (rb"width\": 4", rb"width\": 9", "do not fit"),
    ],
)
def test_a_well_signed_file_is_still_checked(old, new, message, tmp_path):
    content = re.sub(rb"[0-9a-f]{64}", b"0" * 64, (FOLDER / "format1-vector.isk").read_bytes(), count=1).replace(
        old, new
    )
    (tmp_path / "m.isk").write_bytes(content.replace(b"0" * 64, hashlib.sha256(content).hexdigest().encode(), 1))
    with pytest.raises(isk.InputError, match=message):
        isk.load(tmp_path / "m.isk")


def test_the_order_of_the_header_does_not_matter(tmp_path):
    content = re.sub(rb"[0-9a-f]{64}", b"0" * 64, (FOLDER / "format1-vector.isk").read_bytes(), count=1)
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.dumps(dict(reversed(json.loads(content[8:end]).items()))).encode()
    content = len(header).to_bytes(8, "little") + header + content[end:]
    (tmp_path / "m.isk").write_bytes(content.replace(b"0" * 64, hashlib.sha256(content).hexdigest().encode(), 1))
    assert np.array_equal(isk.load(tmp_path / "m.isk").coef_, isk.load(FOLDER / "format1-vector.isk").coef_)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "m.isk").write_bytes(b"old")
    with pytest.raises(OSError, match="disk full"), atomic_file(path, None) as file:
        file.write(b"half")
        raise OSError("disk full")
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]
