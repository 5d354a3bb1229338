"""CSV, TSV, JSON Lines and plain text, as people save them."""

import json
import re

import pytest

from ironsketch.errors import InputError
from ironsketch.readers.batch import Layout
from ironsketch.readers.dataset import Dataset
from ironsketch.readers.formats import source
from ironsketch.readers.options import ReadOptions

HEADER = "amount,city,day,label\n"
BODY = "1234.5,Orléans,2024-01-31,ok\n,Lima,2024-02-01,fraud\n-0.25,Lima,2024-02-02,ok\n"
CLEAN = HEADER + BODY
ROWS = [(1234.5, "Orléans", 19753, "ok"), (None, "Lima", 19754, "fraud"), (-0.25, "Lima", 19755, "ok")]
LAYOUT = Layout({"amount": "number", "city": "string", "day": "date", "label": "string"}, "label", header=True)
TEXT_LAYOUT = Layout({"label": "string", "text": "string"}, "label", header=True)
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        rows = []
        for X, labels in Dataset([tmp_path / name], ReadOptions(**options)).batches():
            columns = list(X.to_pydict().values())
            rows += zip(*columns, *([[labels.spellings[code] for code in labels.codes]] if labels else []), strict=True)
        return rows

    return read


def dated(template):
    return re.sub(r"(\d{4})-(\d\d)-(\d\d)", template, CLEAN)


SAME = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bars": CLEAN.replace(",", "|"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "title": "Payments,,,\n,,,\nExported,today\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("ok\n", "ok\n,,,\n  \n\n"),
    "padding": CLEAN.replace(",", " , ").replace("Lima", '"Lima"'),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "row numbers": "".join(f"{number or ''},{line}\n" for number, line in enumerate(CLEAN.splitlines())),
    "header case": HEADER.upper() + BODY,
    "NA": CLEAN.replace("\n,", "\nn/A,"),
    "decimal comma": SEMICOLONS.replace(".", ","),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1234", "1\xa0234"),
    "currency": CLEAN.replace("1234", "$1234").replace("-0.25", "-$0.25"),
    "day first": dated(r"\3/\2/\1"),
    "month first": dated(r"\2/\3/\1 12:00 AM"),
    "dotted dates": dated(r"\3.\2.\1"),
    "zones": dated(r"\g<0>T02:00:00+02:00"),
    "month names": CLEAN.replace("2024-01-31", "31 Jan 2024").replace("2024-02-01", '"February 1, 2024"'),
}


@pytest.mark.parametrize("layout", [None, LAYOUT], ids=["training", "later"])
@pytest.mark.parametrize("case", SAME)
def test_spellings_give_the_same_rows(read, case, layout):
    rows = read(SAME[case], "table.csv" if layout else "table", layout=layout)
    assert [(amount, city.strip(), *rest) for amount, city, *rest in rows] == ROWS  # the featurizer trims categories


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "12x,Lima,2024-02-02,ok\n", "line 5: '12x' in column 'amount' is not a number.*--category"),
        (CLEAN + "\ninf,Lima,2024-02-02,ok\n", "line 6: column 'amount' is infinite"),
        (CLEAN + "1,Lima,2024-02-30,ok\n", "line 5: '2024-02-30' in column 'day' is not a date"),
        (CLEAN + '1,"Two\nlines",2024-02-02,ok\n1,Lima,2024-02-02, \n', "line 7: the label is empty"),
        (CLEAN + "1,Lima,2024-02-02,ok.\n", "line 5: the label 'ok.' looks like 'ok'"),
        (CLEAN + "1,Lima,Peru,2024-02-02,ok\n", "line 5: 5 fields where 4"),
        (CLEAN + "1,Lima\n", "line 5: 2 fields where 4"),
        (CLEAN + '1,"Lima,2024-02-02,ok\n' + BODY, "line 5: a quoted field is not closed"),
        (CLEAN.encode("cp1252"), "line 2: .*--encoding"),
        (CLEAN.replace("label", "class"), "--label.*'amount', 'city', 'day', 'class'"),
        (CLEAN.replace("city", "amount"), "2 columns are named 'amount'"),
        (HEADER, "no rows"),
        ("x,label\n1,0\n2,1\n3,NA\n", "line 4: the label 'NA' is missing"),
        ("x,label\n-,-\n1,a\n", "line 2: .*units"),
        ("label,x\na,1\nb,2\nTotal,3\n", "line 4: 'Total' starts a row of totals"),
        ("day,label\n01/02/2024,a\n03/04/2024,b\n", "line 2: '01/02/2024' .* ambiguous"),
        ("x;label\n1,234;a\n12;b\n", "line 2: '1,234' .* ambiguous"),
        ("x;label\n1,5;a\n2,5;a\n1.25;b\n", "line 4: '1.25' .* unlike the other numbers"),
        ("x,label\n" + "".join(f"{size} kg,a\n" for size in range(20)), "line 2: '0 kg'"),
    ],
    ids=range(19),
)
def test_refusals_name_line_value_and_fix(read, content, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read(content)


def test_options(read):
    assert read(CLEAN.encode("cp1252"), encoding="cp1252") == ROWS
    assert read(BODY, label="-1") == ROWS
    assert read("a,b\n007,x\n", label="B", text=("0",)) == [("007", "x")]
    assert read("a,b\nc,d\n", label="0", header=False) == [("b", "a"), ("d", "c")]
    assert read("1 2.5  a\n3 4.5  b\n", "table.data", label="2") == [(1, 2.5, "a"), (3, 4.5, "b")]
    for option, message in [
        ("encoding", "unknown encoding"),
        ("format", "unknown format"),
        ("label", "no such column"),
    ]:
        with pytest.raises(InputError, match=message):
            read(CLEAN, **{option: "other"})


@pytest.mark.parametrize("template", ["192.168.1.{}", "1.{}.2", "C{}", "order {}", "555-10{}"])
def test_codes_with_digits_are_strings(read, template):
    cells = [template.format(number) for number in range(50)]
    assert read("x,label\n" + "".join(f"{cell},a\n" for cell in cells)) == [(cell, "a") for cell in cells]


@pytest.mark.parametrize("above", [0, 20])
def test_row_length_is_limited(read, above):
    with pytest.raises(InputError, match=f"line {above + 2}: .*16 MB"):
        read("label,text\n" + "a,b\n" * above + "a," + "x" * (18 << 20))


def test_late_values_keep_their_meaning(read):
    start = "x,label\n" + "1,a\n" * 3000
    assert read(start + "1.5,b\ntrue,b\n")[-2:] == [(1.5, "b"), (1, "b")]
    with pytest.raises(InputError, match="line 3002: 'one'"):
        read(start + "one,b\n")


@pytest.mark.parametrize("block_bytes", [7, 50, 1 << 20])
def test_quoted_fields_span_lines_and_blocks(read, monkeypatch, block_bytes):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    content = "label,text\r\n" + 'a,"one,\r\n""two""\r\nthree"\r\nb,5" disk\r\n' * 9
    assert read(content) == [('one,\r\n"two"\r\nthree', "a"), ('5" disk', "b")] * 9
    with pytest.raises(InputError, match="line 38: the label is empty"):
        read(content + ",text\r\n")


def test_stray_quotes_in_tsv_lose_no_rows(read):
    texts = ['"Unclosed, this one', "plain", 'ends in a quote"', '"Gimme a few" was ages ago']
    assert read("".join(f"ham\t{text}\n" for text in texts), "messages", label="0") == [(text, "ham") for text in texts]


def test_joined_files_may_repeat_the_header(read):
    assert read("label,text\na,x\n" * 2) == [("x", "a")] * 2


def test_later_files_are_matched_to_the_layout(read):
    expected = [(7, "12", 19753)]
    for content in ["note, DAY ,City,amount\nhi,2024-01-31,12,7\n", "7,12,2024-01-31\n", "7,12,2024-01-31,ok\n"]:
        assert read(content, layout=LAYOUT, labelled=False) == expected
    with pytest.raises(InputError, match="missing column 'city'"):
        read("amount,day\n7,2024-01-31\n", layout=LAYOUT, labelled=False)
    with pytest.raises(InputError, match="has 2 and the model needs 3"):
        read("7,12\n", layout=LAYOUT, labelled=False)
    headerless = Layout({str(position): kind for position, kind in enumerate(LAYOUT.columns.values())}, "3", False)
    assert read(CLEAN, layout=headerless) == ROWS
    assert read("a,b,c\n7,12,2024-01-31\n", layout=headerless, labelled=False) == expected


def test_plain_text_is_one_document_a_line(read):
    options = {"layout": TEXT_LAYOUT, "labelled": False}
    assert read('Win, now\n\n"1:2 cash\r\n', "messages.txt", **options) == [("Win, now",), ("",), ('"1:2 cash',)]
    assert read("label,text\nham,hello\n", "piped", format="csv", **options) == [("hello",)]
    assert read("ham\thello\nspam\twin\n", "rows.tsv", classes=("ham", "spam"), **options) == [("hello",), ("win",)]
    assert read("text\nsee you; ok\nwin; now\n", **options) == [("see you; ok",), ("win; now",)]


def test_json_lines(read):
    records = [dict(zip(LAYOUT.columns, line.split(","), strict=True)) for line in BODY.splitlines()]
    assert read("\n".join(map(json.dumps, records)), "rows") == ROWS
    assert read('{"x":1,"label":0}\n\n{"label":1,"x":"1.5"}\n{"label":true}', "a.jsonl") == [
        (1, "0"),
        (1.5, "1"),
        (None, "true"),
    ]
    for content, message in [
        ('{"x":1,"label":0}\n{"x":2}\n', "line 2: the label is empty"),
        ('{"x":1,"label":0}\n{"x":2,\n', "line 2: not one JSON object"),
        ('{"x":[1],"label":0}', "'x' is nested"),
    ]:
        with pytest.raises(InputError, match=message):
            read(content, "a.jsonl")


def test_ignored_columns(read):
    assert read(CLEAN, ignore=(" CITY", "0")) == [row[2:] for row in ROWS]
    assert read(BODY, label="-1", ignore=("-2",)) == [(*row[:2], row[3]) for row in ROWS]
    assert read('{"x":1,"meta":{"a":[1]},"label":0}', "a.jsonl", ignore=("Meta",)) == [(1, "0")]
    assert read("id7,7,12,2024-01-31\n", layout=LAYOUT, labelled=False, ignore=("0",)) == [(7, "12", 19753)]
    for options, message in [
        ({"ignore": ("town",)}, "--ignore town: no such column; the columns are 'amount'"),
        ({"ignore": ("-1",)}, "--ignore names the label"),
        ({"ignore": ("city",), "text": ("1",)}, "--ignore names 'city', and so does --text"),
        ({"ignore": ("0", "1", "2")}, "no column besides the label and those ignored"),
        ({"ignore": ("city",), "layout": LAYOUT}, "the model reads this column"),
        ({"ignore": ("1",), "format": "libsvm"}, "--ignore goes with tables"),
    ]:
        with pytest.raises(InputError, match=message):
            read(CLEAN, **options)


def test_an_ignored_column_is_never_mistaken_for_the_label(read):
    layout = Layout({"id": None, "a": "number", "b": "number", "y": "string"}, "y", header=True)
    options = {"layout": layout, "labelled": False, "classes": ("0", "1")}
    for content in ["9,5,6,1", "9,5,6", "5,6,", "9,5,6,", "5,6", "x9,5,6"]:
        assert read(content + "\n", header=False, **options | {"label": "y" if content == "5,6," else None}) == [(5, 6)]
    for content in ["5,6,1\n", "5,6,1,\n"]:
        with pytest.raises(InputError, match=r"which of 'id', 'y' this file holds.*--label and --ignore"):
            read(content, **options)
    assert read("5,6,1\n", label="y", **options) == [(5, 6)]
    assert read("5,6,1\n", ignore=("id",), **options) == [(6, 1)]
    assert read("5,6,1\n", layout=layout) == [(5, 6, "1")]


def test_a_file_may_hold_only_some_of_the_ignored_columns(read):
    layout = Layout({"id": None, "a": "number", "b": "number", "leak": None, "y": "string"}, "y", header=True)
    options = {"layout": layout, "labelled": False, "classes": ("no", "yes"), "header": False}
    assert read("9,5,6\n", ignore=("id",), **options) == [(5, 6)]
    with pytest.raises(InputError, match="unclear"):
        read("9,5,6\n", **options)


EARLY_JSON = '{"x":1,"label":0}\n' * 1500
LATE_JSON = EARLY_JSON + '{"x":2,"gap":null,"label":1}\n{"x":3,"Late":5,"label":1}\n'


@pytest.mark.parametrize("block_bytes", [999, 1 << 20])
def test_a_late_json_key_is_refused_unless_ignored(read, monkeypatch, block_bytes):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    with pytest.raises(InputError, match=r"line 1502: the key 'Late' .* --ignore Late"):
        read(LATE_JSON, "a.jsonl")
    assert read(LATE_JSON, "a.jsonl", ignore=("late",))[-1] == (3, "1")
    assert read(LATE_JSON, "a.jsonl", layout=Layout({"x": "number", "label": "string"}, "label", True))[-1] == (3, "1")


def test_a_json_key_may_first_appear_in_a_later_file(tmp_path):
    paths = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
    paths[0].write_text(EARLY_JSON)
    paths[1].write_text('{"x":3,"late":5,"label":1}\n')
    with pytest.raises(InputError, match=r"b\.jsonl, line 1: the key 'late'"):
        list(Dataset(paths).batches())
    assert len(list(Dataset(paths, ReadOptions(ignore=("late",))).batches())) == 2
    with pytest.raises(InputError, match="--ignore lat: no such column; the columns are 'x', 'label'"):
        Dataset(paths[:1], ReadOptions(ignore=("lat",)))


@pytest.mark.parametrize("layout", [None, TEXT_LAYOUT], ids=["training", "later"])
def test_invalid_utf8_after_the_head_of_json_lines(read, layout):
    content = b'{"label":"a","text":"%s"}\n' % (b"x" * 1000) * 1100 + b'{"label":"a","text":"\xff"}\n'
    with pytest.raises(InputError, match=r"line 1101: .*--encoding"):
        read(content, "a.jsonl", layout=layout)


@pytest.mark.parametrize("names", [",,", ",Unnamed: 2,Unnamed: 3"])
def test_unnamed_columns_that_are_nearly_empty_are_left_out(read, names):
    content = f"kind,body{names}\n" + "ham,hello,,\n" * 20 + 'ham,she wrote," come home"," and bring bread"\n'
    assert read(content, label="kind", text=("body",))[-2:] == [("hello", "ham"), ("she wrote", "ham")]


def test_comments_are_skipped_or_named(read):
    assert read(HEADER + "# first batch\n" + BODY + "# second batch\n" + BODY) == ROWS * 2
    with pytest.raises(InputError, match=r"line 5: .*comment"):
        read(CLEAN + "# later, by hand\n")


def test_json_keys_in_another_case_are_one_column_unless_a_record_has_both(read):
    assert read('{"x":1,"label":0}\n{"X":2,"Label":1}\n', "a.jsonl") == [(1, "0"), (2, "1")]
    assert read('{"x":1,"X":3,"label":0}\n{"X":2,"label":1}\n', "a.jsonl") == [(1, 3, "0"), (None, 2, "1")]
    with pytest.raises(InputError, match=r"line 2: .*labels"):
        read('{"x":1,"label":"a"}\n{"x":2,"label":["a","b"]}\n', "a.jsonl")
