"""Labelled rows in each format that the commands read, and the Python that reads them fastest."""

import functools
import gzip
import itertools
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file

from benchmarks import vowpal
from benchmarks.cases import rows as data
from benchmarks.harness import SCRATCH


class Format(NamedTuple):
    name: str
    write: Callable[[Path, int], object]
    reader: str = ""  # Python that reads `path` into X and y


def _table(rows: int) -> pd.DataFrame:
    X, y = data.numbers(rows)
    return pd.DataFrame(X).add_prefix("n").assign(label=y)


def _csv(path: Path, rows: int) -> None:
    import polars  # pandas takes ten times as long to write

    polars.from_pandas(_table(rows)).write_csv(path)


def _gzip(path: Path, rows: int) -> None:
    path.write_bytes(gzip.compress(written("csv", rows).read_bytes(), 1))


def _json(path: Path, rows: int, lines: bool = False) -> None:
    _table(rows).to_json(path, orient="records", lines=lines)


def _arff(path: Path, rows: int) -> None:
    header, _, body = written("csv", rows).read_text().partition("\n")
    columns = "".join(f"@attribute {name} numeric\n" for name in header.split(",")[:-1])
    path.write_text(f"@relation rows\n{columns}@attribute label {{0,1}}\n@data\n{body}")


def _workbook(path: Path, rows: int) -> None:
    """OpenDocument's, whose few parts need no library to write."""
    frame, cell = _table(rows), '<table:table-cell office:value-type="{0}" office:{1}="{{}}"/>'
    string, number = cell.format("string", "string-value"), cell.format("float", "value")
    lines = [map(string.format, frame), *(map(number.format, row) for row in frame.to_numpy().tolist())]
    sheet = "".join(f"<table:table-row>{''.join(cells)}</table:table-row>" for cells in lines)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet", zipfile.ZIP_STORED)
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        body = f'<office:spreadsheet><table:table table:name="rows">{sheet}</table:table></office:spreadsheet>'
        book.writestr("content.xml", f"<office:document-content>{body}</office:document-content>")


def _npz(path: Path, rows: int) -> None:
    X, y = data.numbers(rows)
    np.savez(path, X=X, y=y)


def _idx(path: Path, rows: int) -> None:
    X, y = data.numbers(rows)
    path.write_bytes(np.array([0x802, *X.shape], ">u4").tobytes() + (X * 20 + 128).astype(np.uint8).tobytes())
    labels = path.with_name(path.name.replace("images-idx3", "labels-idx1"))
    labels.write_bytes(np.array([0x801, rows], ">u4").tobytes() + y.astype(np.uint8).tobytes())


def _messages(path: Path, rows: int) -> None:
    texts, labels = data.messages(rows)
    pd.DataFrame({"label": labels, "text": texts}).to_csv(path, index=False)


def _fasttext(path: Path, rows: int) -> None:
    lines = (f"__label__{label} {' '.join(text.split())}\n" for text, label in zip(*data.messages(rows), strict=True))
    path.write_text("".join(lines), "utf-8")


def _folders(path: Path, rows: int) -> None:
    for at, (text, label) in enumerate(zip(*data.reviews(rows), strict=True)):
        (path / label).mkdir(parents=True, exist_ok=True)
        (path / label / f"{at}.txt").write_text(text, "utf-8")


def _vowpal(path: Path, rows: int) -> None:
    path.write_text("".join(itertools.islice(itertools.cycle(vowpal.messages(np.random.default_rng(0))), rows)))


def _frame(expression: str) -> str:
    return f"import pandas; X = {expression}; y = X.pop('label').to_numpy()"


_CSV = _frame("pandas.read_csv(path, engine='pyarrow')")
_JSON = "import polars; X = polars.read_json(path); y = X['label'].to_numpy(); X = X.drop('label').to_numpy()"
_LINES = _frame("pandas.read_json(path, lines=True, engine='pyarrow')")
# SciPy's reader of ARFF is far slower than skipping the header.
_ARFF = "import pandas; X = pandas.read_csv(path, engine='pyarrow', header=None, skiprows=23); y = X.pop(20)"
_LIBSVM = "import sklearn.datasets as d; X, y = d.load_svmlight_file(path); X = X.toarray()"
_IDX = (
    "from numpy import fromfile; X = fromfile(path, 'u1', offset=12).reshape(-1, 20); "
    "y = fromfile(path.replace('images-idx3', 'labels-idx1'), 'u1', offset=8)"
)
_FOLDERS = (
    "import pathlib; files = list(pathlib.Path(path).glob('*/*')); "
    "X, y = [file.read_text('utf-8') for file in files], [file.parent.name for file in files]"
)
FORMATS = {
    "csv": Format("rows.csv", _csv, _CSV),
    "csv.gz": Format("rows.csv.gz", _gzip, _CSV),
    "parquet": Format("rows.parquet", lambda to, n: _table(n).to_parquet(to), _frame("pandas.read_parquet(path)")),
    "feather": Format("rows.feather", lambda to, n: _table(n).to_feather(to), _frame("pandas.read_feather(path)")),
    "jsonl": Format("rows.jsonl", functools.partial(_json, lines=True), _LINES),
    "json": Format("rows.json", _json, _JSON),
    "arff": Format("rows.arff", _arff, _ARFF),
    "workbook": Format("rows.ods", _workbook, _frame("pandas.read_excel(path, engine='calamine')")),
    "libsvm": Format("rows.svm", lambda to, rows: dump_svmlight_file(*data.numbers(rows), str(to)), _LIBSVM),
    "npz": Format("rows.npz", _npz, "import numpy; X, y = numpy.load(path).values()"),
    "idx": Format("images-idx3.idx", _idx, _IDX),
    "messages": Format("messages.csv", _messages, _CSV + "; X = X.text.tolist()"),
    "folders": Format("folders", _folders, _FOLDERS),
    "fasttext": Format("messages.txt", _fasttext),
    "vw": Format("rows.vw", _vowpal),
}


@functools.cache
def written(kind: str, rows: int) -> Path:
    path = Path(SCRATCH.name, f"{rows}-{FORMATS[kind].name}")
    FORMATS[kind].write(path, rows)
    return path
