"""Binary formats, several files, pipes and start-up."""

import gzip
import io
import struct
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ironsketch.errors import InputError
from ironsketch.readers.dataset import Dataset
from ironsketch.readers.formats import arrays
from ironsketch.readers.options import ReadOptions

IMAGES = np.arange(60, dtype=np.uint8).reshape(10, 2, 3)
DIGITS = np.arange(10, dtype=np.uint8) % 3


def labels_of(batches):
    return [batch.labels.spellings[code] for batch in batches for code in batch.labels.codes]


def assert_images(*paths):
    batches = list(Dataset(paths).batches())
    np.testing.assert_array_equal(np.vstack([batch.X for batch in batches]), IMAGES.reshape(10, 6), strict=True)
    assert labels_of(batches) == [str(digit) for digit in DIGITS]


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(tmp_path, monkeypatch, save, order):
    monkeypatch.setattr(arrays, "BLOCK_BYTES", 20)
    save(tmp_path / "a.npz", X=np.asarray(IMAGES, order=order), y=DIGITS)
    assert_images(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"X": IMAGES}, "no array named y"),
        ({"X": IMAGES, "y": DIGITS[:9]}, "10 rows need as many labels"),
        ({"X": IMAGES, "y": DIGITS.astype(object)}, "never loaded"),
        ({"X": [[1], [np.nan]], "y": [0, 1]}, "row 2: column 0 is nan"),
        ({"X": [[1], [2]], "y": ["a", ""]}, "row 2: the label is empty"),
        ({"X": [1, 2], "y": [0, 1]}, "rows and columns"),
    ],
)
def test_bad_npz(tmp_path, members, message):
    np.savez(tmp_path / "a.npz", **members)
    with pytest.raises(InputError, match=message):
        list(Dataset([tmp_path / "a.npz"]).batches())


def test_idx(tmp_path):
    images, labels = tmp_path / "train-images-idx3-ubyte.gz", tmp_path / "train-labels-idx1-ubyte"
    images.write_bytes(gzip.compress(idx(IMAGES)))
    labels.write_bytes(idx(DIGITS))
    assert_images(images)
    assert_images(images, labels.rename(tmp_path / "digits"))
    with pytest.raises(InputError, match="no labels file"):
        assert_images(images)
    images.write_bytes(idx(IMAGES)[:-1])
    with pytest.raises(InputError, match="ends early"):
        assert_images(images, tmp_path / "digits")


@pytest.mark.parametrize("name", ["a.npz", "a.parquet"])
def test_damaged_files_raise_only_input_errors(tmp_path, name):
    np.savez(tmp_path / "a.npz", X=IMAGES, y=DIGITS)
    pq.write_table(pa.table({"x": [1.5, 2], "label": ["a", "b"]}), tmp_path / "a.parquet")
    path = tmp_path / name
    whole = path.read_bytes()
    for position in range(0, len(whole), 5):
        path.write_bytes(whole[:position])
        with pytest.raises(InputError):
            list(Dataset([path]).batches())
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 0x84]) + whole[position + 1 :])
        try:
            list(Dataset([path]).batches())
        except InputError as error:
            assert name in str(error)


def test_later_files_follow_the_first(tmp_path):
    (tmp_path / "a.csv").write_text("y,zip,x\n0,01,1\n")
    pq.write_table(pa.table({"x": [2], "zip": [7], "Y": [1]}), tmp_path / "b.parquet")
    dataset = Dataset([tmp_path / "a.csv", tmp_path / "b.parquet"], ReadOptions(label="0", text=("1",)))
    assert (dataset.rereadable, dataset.text_columns, dataset.layout.label) == (True, ("zip",), "y")
    for _ in range(2):
        batches = list(dataset.batches())
        assert [batch.X.to_pylist() for batch in batches] == [[{"zip": "01", "x": 1}], [{"zip": "7", "x": 2}]]
        assert labels_of(batches) == ["0", "1"]


def test_bad_paths(tmp_path):
    (tmp_path / "a.csv").write_text("x,label\n1,0\n")
    (tmp_path / "b.svm").write_text("1 1:1\n")
    for second, message in [
        ("b.svm", "first file holds a table"),
        ("gone", "gone: No such file"),
        (".", "is a folder"),
    ]:
        with pytest.raises(InputError, match=message):
            list(Dataset([tmp_path / "a.csv", tmp_path / second]).batches())


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_standard_input(monkeypatch, kind):
    parquet = io.BytesIO()
    pq.write_table(pa.table({"x": [1], "label": ["a"]}), parquet)
    content = gzip.compress(b"x,label\n1,a\n") if kind == "csv" else parquet.getvalue()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    dataset = Dataset(["-"])
    assert (dataset.rereadable, dataset.layout.columns) == (False, {"x": "number", "label": "string"})
    assert labels_of(dataset.batches()) == ["a"]
    with pytest.raises(InputError, match="only once"):
        next(dataset.batches())


def test_reading_imports_no_heavy_library(tmp_path):
    (tmp_path / "a.svm").write_text("1 1:1\n")
    (tmp_path / "a.csv").write_text("x,day,city,label\nNA,2024-01-31,e\u0301,a\n,,,\ntrue,,Lima,b\n", encoding="utf-8")
    (tmp_path / "a.jsonl").write_text('{"x": 1, "day": "2024-01-31", "city": "Lima", "label": 1}')
    pq.write_table(
        pa.table({"x": [np.nan], "day": pa.array([1], pa.date32()), "city": [1.0], "label": [1]}), tmp_path / "a.pq"
    )
    script = """if True:
        import sys
        from ironsketch.readers.dataset import Dataset
        list(Dataset(["a.svm"]).batches())
        assert "pyarrow" not in sys.modules
        list(Dataset(["a.csv", "a.jsonl", "a.pq"]).batches())
        from ironsketch.readers.frames import typed
        from ironsketch.readers.memory import as_table
        typed(as_table(["some text"]), {"text": "string"})
        assert not {"pandas", "sklearn"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
