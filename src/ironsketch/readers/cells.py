"""Numbers and dates as people write them, and what a column of such cells holds.

Currency signs are dropped, and a date becomes days since 1970 in UTC.

- An empty cell is missing. Among numbers and dates, so are `NA`, `n/a`, `NaN`, `null`, `none`, `?`, `-` and the like.
- A few words among numbers are taken for typos and refused, as are units (`12 kg`, `5%`) and infinities. Use
  `--category` if the column holds categories.
- `1,234` and `01/02/2024` are refused unless other cells show which notation the file uses. So is `1.234` in a file
  with semicolons or with commas in its numbers.
- A frame's strings are read by these rules too, since one blank cell makes strings of a column of numbers. They stay
  categories if they are plain numbers that repeat, with no blank among them. The `category` dtype always does.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from ironsketch.readers.batch import ColumnType

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "none", "nil", "?", "-", "--", "–", "—", "."}
    | {"#n/a", "#na", "<na>", "\\n"}
)
_BOOLEANS = {"true": 1.0, "false": 0.0}
_PLAIN = r"[+-]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][+-]?+\d++)?+"
_PLAIN_LINES = re.compile(rf"(?:{_PLAIN}\n|\n)*+", re.ASCII)
_UNPADDED_LINES = re.compile(rf"(?:(?!0\d){_PLAIN}\n|\n)*+", re.ASCII)
_PADDED = re.compile(r"\n *+(0[0-9]++)(?= *\n)")
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}([{other} '’\xa0\u202f\u2009])(\d\d\d?\2)*\d{{3}})([{mark}]\d*)?(e[+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_CURRENCY = re.compile(r"^([+-]?)[$€£¥₹]\s?|\s?[$€£¥₹]$")
_WITH_UNIT = re.compile(r"([A-Z]{3}\s|)[-+(]?\$?\d+(?:[.,]\d{3})*(?:[.,]\d+)?\s?([^\s\d]{0,10})")
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_DATE = re.compile(
    r"(?:[a-z]{3,9},? )??(\d{1,4}|[a-z]{3,9})([-/. ]) ?(\d\d?|[a-z]{3,9})(?:\2 ?|, )(\d{4}|\d\d?)"
    r"(?:,?[ t](\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s?([ap]m)? ?(?:z|utc|gmt|([+-])(\d\d):?(\d\d)?)?)?"
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Notation(NamedTuple):
    """How one file writes numbers and dates. None: its first rows do not tell, so ambiguous cells are refused."""

    decimal: str | None = "."
    day_first: bool | None = None


def well_formed(text: str) -> str:
    """The text with U+FFFD for each half of a surrogate pair, which UTF-8 cannot hold."""
    return _SURROGATE.sub("\ufffd", text)


def tidied(cell: str) -> str:
    """A file's cell as models of format 1 take it."""
    return re.sub(r"\A(-?[0-9]+)\.0\Z", r"\1", unicodedata.normalize("NFC", cell.strip()))


def read_cell(cell: str, kind: ColumnType, notation: Notation) -> float:
    """A number, or a date as days since 1970, or NaN if the cell is missing. A ValueError says what is wrong."""
    cell = cell.strip().lower()
    if cell in MISSING:
        return math.nan
    readings: dict = _dates(cell) if kind == "date" else _numbers(cell)
    convention = notation.day_first if kind == "date" else notation.decimal
    if convention in readings:
        return readings[convention]
    if convention is None and len(set(readings.values())) == 1:
        return readings.popitem()[1]
    if not readings:
        raise ValueError(f"is not a {kind}; correct it, leave the cell empty, or train with --category for this column")
    fix = "write dates as 2024-01-31" if kind == "date" else "write numbers as 1234.5, with no thousands separator"
    raise ValueError(f"{'is ambiguous' if convention is None else f'is written unlike the other {kind}s'}; {fix}")


def cell_type(cell: str) -> ColumnType | None:
    """What a cell looks like by itself, or None if it is missing."""
    cell = cell.strip().lower()
    if cell in MISSING:
        return None
    return "string" if len(cell) > 50 else "number" if _numbers(cell) else "date" if _dates(cell) else "string"


def all_plain(cells: Sequence[str]) -> bool:
    """Whether every cell is empty or a number as programs write it."""
    return bool(_PLAIN_LINES.fullmatch("\n".join(cells) + "\n"))


def column_type(cells: Sequence[str]) -> ColumnType:
    """The type that a sample of a column is meant to have."""
    if _UNPADDED_LINES.fullmatch("\n".join(cells) + "\n"):  # the usual case in one pass, for wide tables
        return "number"
    return "string" if _are_padded_codes(cells) else value_type(cells)


def value_type(cells: Sequence[str]) -> ColumnType:
    """What the cells of a column look like.

    A few words among numbers are typos or markers, and so is one unit on many numbers. The column stays numeric,
    so that reading it refuses them instead of making every number a category.
    """
    if all_plain(cells):
        return "number"
    groups: dict[ColumnType | None, Counter[str]] = {kind: Counter() for kind in ("number", "date", "string", None)}
    for cell, count in Counter(cells).items():
        groups[cell_type(cell)][cell] = count
    kind: ColumnType = "date" if groups["date"].total() > groups["number"].total() else "number"
    values, words = groups[kind], groups["string"]
    if (
        words.total() <= values.total() / 9
        or words.total() == 1 < values.total()
        or (len(words) <= 2 and len(values) > 10)
    ):
        return kind
    units = Counter(
        match.groups() for word in words if len(word) < 30 and (match := _WITH_UNIT.fullmatch(word.strip()))
    )
    with_unit = max(units.values(), default=0)
    return "number" if with_unit >= 0.9 * len(words) and with_unit + len(values) > 10 else "string"


def find_notation(columns: Iterable[tuple[ColumnType, Sequence[str]]], usual_decimal: str | None = ".") -> Notation:
    """The conventions of those cells that can be read in only one way."""
    marks: Counter[str] = Counter()
    orders: Counter[bool] = Counter()
    for kind, cells in columns:
        if kind == "date":
            orders.update(next(iter(days)) for cell in set(cells) if len(days := _dates(cell.strip().lower())) == 1)
        elif kind == "number":
            if "," in (joined := "".join(cells)):
                usual_decimal = None
            elif "." not in joined or (marks["."] > 100 and all_plain(cells)):
                continue  # nothing new to learn, and wide tables have very many cells
            marks.update(next(iter(found)) for cell in set(cells) if len(found := _numbers(cell.strip().lower())) == 1)
    return Notation(
        max(marks, key=marks.__getitem__, default=usual_decimal), max(orders, key=orders.__getitem__, default=None)
    )


def _are_padded_codes(cells: Sequence[str]) -> bool:
    """Whether leading zeros are the column's habit, as in ZIP codes, and not one cell's slip."""
    padded = _PADDED.findall("\n" + "\n".join(cells) + "\n")
    if not padded:
        return False
    present = [cell.strip() for cell in cells if cell.strip().lower() not in MISSING]
    if not all(cell.removesuffix(".0").isdecimal() for cell in present if cell_type(cell) == "number"):
        return False
    width = len(padded[0])
    same_width = sum(len(cell) == width for cell in present)
    return len(padded) >= len(present) / 10 or (width >= 4 and same_width >= 0.9 * len(present))


def _numbers(cell: str) -> dict[str, float]:
    """The value of a lower-case cell under each decimal mark that it fits."""
    if cell in _BOOLEANS:
        return dict.fromkeys(_NUMBERS, _BOOLEANS[cell])
    if cell.lstrip("+-") in ("inf", "infinity"):
        return dict.fromkeys(_NUMBERS, math.inf)
    cell = _CURRENCY.sub(r"\1", cell.replace("−", "-"), count=1)
    readings = {}
    for mark, pattern in _NUMBERS.items():
        if match := pattern.fullmatch(cell):
            with suppress(ValueError):  # no digits
                readings[mark] = float(cell.replace(match[2] or "_", "").replace(mark, "."))
    return readings


def _dates(cell: str) -> dict[bool, float]:
    """The days since 1970 of a lower-case cell if the day comes first (True), and if the month does (False)."""
    if not (match := _DATE.fullmatch(cell)):
        return {}
    first, separator, second, third, hour, minute, seconds, half, sign, zone_hours, zone_minutes = match.groups("")
    if first.isdigit() and len(first) == 4:
        orders = dict.fromkeys((True, False), (first, second, third))
    elif first.isalpha() or second.isalpha():
        orders = dict.fromkeys((True, False), (third, first, second) if first.isalpha() else (third, second, first))
    elif separator == " " or (separator != "/" and len(third) != 4):  # 1.2.10 is more likely a version
        return {}
    else:
        orders = {True: (third, second, first)} | ({} if separator == "." else {False: (third, first, second)})
    hours = int(hour or 0) % 12 + 12 * (half == "pm") if half else int(hour or 0)
    zone = timedelta(hours=int(zone_hours or 0), minutes=int(zone_minutes or 0)) * (-1 if sign == "-" else 1)
    readings = {}
    for day_first, (year, month, day) in orders.items():
        with suppress(ValueError):  # no such day
            full_year = int(year) if len(year) == 4 else 1969 + (int(year) - 69) % 100
            month_number = int(month) if month.isdigit() else _MONTHS.split().index(month[:3]) + 1
            moment = datetime(full_year, month_number, int(day), hours, int(minute or 0), tzinfo=UTC)
            readings[day_first] = (moment - _EPOCH - zone + timedelta(seconds=float(seconds or 0))) / timedelta(days=1)
    return readings
