"""Small files that between them give the kernels every type of row that a reader makes."""

import csv
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ironsketch.datasets import make_messages

ROWS = 120
_RULES = '{0} = {{ down = "20%", min = -9 }}\n{1} = {{ up = 1 }}\n'


class Input(NamedTuple):
    file: str
    write: Callable[[Path, np.ndarray], None]  # given each row's class
    rules: str = ""  # column rules, if it has numbers or categories
    has_text: bool = False
    options: str = ""  # how to read it


def class_codes(classes: int, rows: int = ROWS) -> np.ndarray:
    return np.arange(rows) % classes


def numbers(codes: np.ndarray) -> np.ndarray:
    """Four columns, with some zeros. The last is in other units, so that the rows get scaled."""
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(len(codes), 4)) + 3 * np.eye(4)[codes]) * [1, 1, 1, 500]
    return X.round(3) * (rng.random(X.shape) < 0.9)


def texts(codes: np.ndarray) -> list[str]:
    messages, _ = make_messages(len(codes))
    return [f"{('café', 'prize', 'parcel')[code]} {text[:30]}" for code, text in zip(codes, messages, strict=True)]


def _write_table(path: Path, codes: np.ndarray, columns: str) -> None:
    cells: dict[str, Any] = dict(zip("abcd", numbers(codes).T, strict=True)) | {
        "gaps": [row % 7 or "" for row in range(len(codes))],
        "channel": np.resize(["web", "shop", "phone", "web", "shop"], len(codes)),
        "text": texts(codes),
    }
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = zip(*(cells[name] for name in columns.split()), codes, strict=True)
        csv.writer(file).writerows([(*columns.split(), "label"), *rows])


def _write_lines(path: Path, codes: np.ndarray, line: str) -> None:
    entries = (" ".join(f"{at}:{value}" for at, value in enumerate(row, 1) if value) for row in numbers(codes))
    path.write_text("".join(line.format(code + 1, row) for code, row in zip(codes, entries, strict=True)))


def _write_arrays(path: Path, codes: np.ndarray, dtype: type, more_columns: int = 0) -> None:
    noise = np.random.default_rng(1).normal(size=(len(codes), more_columns))
    np.savez(path, X=np.c_[numbers(codes), noise].astype(dtype), y=codes)


def _write_line(path: Path, codes: np.ndarray) -> None:
    """Points whose graph is in one piece."""
    np.savez(path, X=np.linspace([0, 0], [1, 1], len(codes)), y=codes)


def _table(columns: str) -> Callable[[Path, np.ndarray], None]:
    return functools.partial(_write_table, columns=columns)


_MIXED_RULES = _RULES.format("a", "b") + 'gaps = { blank = true }\nchannel = { to = "any" }\n'
# Every other format is read into one of these: a table, sparse rows or an array.
INPUTS = (
    Input("text.csv", _table("text"), has_text=True, options="--text text"),
    Input("numbers.csv", _table("a b c d"), _RULES.format("a", "b")),
    Input("mixed.csv", _table("a b c d gaps channel"), _MIXED_RULES, options="--category channel"),
    Input("mixed-text.csv", _table("a b gaps channel text"), _MIXED_RULES, True, "--category channel --text text"),
    Input("categories.csv", _table("channel"), 'channel = { to = "any" }', options="--category channel"),
    Input("rows.svm", functools.partial(_write_lines, line="{} {}\n"), _RULES.format(1, 2)),
    Input("rows.vw", functools.partial(_write_lines, line="{} | {}\n"), _RULES.format(1, 2)),
    Input("float32.npz", functools.partial(_write_arrays, dtype=np.float32), _RULES.format(1, 2)),
    Input("float64.npz", functools.partial(_write_arrays, dtype=np.float64), _RULES.format(1, 2)),
)
LINE = Input("line.npz", _write_line)
WIDE = (  # among many columns, distances are found in another way
    Input("wide-float32.npz", functools.partial(_write_arrays, dtype=np.float32, more_columns=28)),
    Input("wide-float64.npz", functools.partial(_write_arrays, dtype=np.float64, more_columns=28)),
)
