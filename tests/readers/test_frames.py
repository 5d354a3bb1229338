"""Frames and strings in memory."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ironsketch.errors import InputError
from ironsketch.readers import frames
from ironsketch.readers.inference import intended_types
from ironsketch.readers.memory import as_table

COLUMNS = {
    "x": [1.5, float("nan")],
    "count": [2**60 + 1, None],
    "flag": [True, False],
    "price": [Decimal("1.25"), None],
    "day": [date(1970, 1, 3), None],
    "time": [datetime(1970, 1, 1, 12), None],
    "city": ["Lima", None],
}
TYPED = {"x": [1.5, None], "count": [2.0**60, None], "flag": [1, 0], "price": [1.25, None]}
TYPED |= {"day": [2, None], "time": [0.5, None], "city": ["Lima", None]}


def typed(table, types=None):
    types = types or intended_types(table)[0]
    return frames.typed(table, types), types


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(COLUMNS, index=["a", "b"]),
        pd.DataFrame(COLUMNS).astype({"city": "category"}),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).cast({"city": pl.Categorical}),
        pa.table(COLUMNS),
        pa.record_batch(COLUMNS),
        pa.concat_tables([pa.table(COLUMNS)] * 2).slice(2),
    ],
)
def test_frames_get_three_types(frame):
    table, types = typed(as_table(frame))
    assert table.to_pydict() == TYPED
    assert table.schema.types == [pa.float64()] * 6 + [pa.string()]
    assert list(types.values()) == ["number"] * 4 + ["date"] * 2 + ["string"]


@pytest.mark.parametrize("kind", [list, tuple, np.array, pd.Series, pl.Series, pa.array])
def test_strings(kind):
    assert typed(as_table(kind(["a b", "", "é€😀"])))[0].to_pydict() == {"text": ["a b", "", "é€😀"]}


def test_given_types_select_and_convert():
    frame = pd.DataFrame({"other": [[1]], " Day": ["1970-01-02"], 0: [3.0], "x": ["2.5"]})
    table, _ = typed(as_table(frame), {"x": "number", "0": "string", "day": "date"})
    assert list(table.to_pydict().items()) == [("x", [2.5]), ("0", ["3"]), ("day", [1])]


@pytest.mark.parametrize(
    ("X", "types", "message"),
    [
        (pa.table({"x": [1, np.inf]}), None, "row 1: column 'x' is infinite"),
        (pa.table({"x": [[1]]}), None, "column 'x' holds list"),
        (pa.table({"x": ["1", "a"]}), {"x": "number"}, "row 1: 'a' in column 'x' is not a number"),
        (pa.table({"x": [1]}), {"x": "date"}, "holds numbers"),
        (pa.table({"x": [1]}), {"y": "number"}, "missing column 'y'"),
        (pd.DataFrame({"x": [1, ["a"]]}), None, "a cell holds a list"),
        (["a", 1], None, "cannot be read"),
        ("one string", None, "put it in a list"),
    ],
)
def test_refusals(X, types, message):
    with pytest.raises(InputError, match=message):
        typed(as_table(X), types)
