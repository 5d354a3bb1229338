"""The same rows in each format, and files that are refused by their name."""

import csv
import datetime
import gzip
import io
import json
import pickle
import sys
import zipfile
from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ironsketch.cli.main import main
from ironsketch.errors import InputError
from ironsketch.readers.dataset import Dataset
from ironsketch.readers.formats import json_array
from ironsketch.readers.formats.sheet_text import csv_blocks
from ironsketch.readers.options import ReadOptions

TABLE = [
    {"amount": 1.234, "city": "Genève, CH", "label": "ok"},
    {"amount": None, "city": 'it\'s "here"; ]}', "label": "fraud"},
    {"amount": 3.0, "city": "Lima", "label": "ok"},
]
DOCUMENTS = [{"text": "see you at noon", "label": "ham"}, {"text": "claim\tyour prize, señor", "label": "spam"}]


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue().encode()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()


def workbook(*sheets):
    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return "<c/>" if value is None else f"<c><v>{value}</v></c>"

    files, listed, links = {}, "", ""
    for number, rows in enumerate(sheets):
        cells = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
        files[f"xl/worksheets/{number}.xml"] = f"<worksheet><sheetData>{cells}</sheetData></worksheet>"
        listed += f'<sheet name="s{number}" r:id="r{number}"/>'
        kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet"
        links += f'<Relationship Id="r{number}" Type="{kind}" Target="worksheets/{number}.xml"/>'
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"
    files["_rels/.rels"] = (
        f'<Relationships><Relationship Id="r" Type="{kind}" Target="xl/workbook.xml"/></Relationships>'
    )
    files["xl/workbook.xml"] = f'<workbook xmlns:r="r"><sheets>{listed}</sheets></workbook>'
    return zipped(files | {"xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>"})


def as_workbook(rows):
    return workbook([], [["Payments"], list(rows[0]), *(row.values() for row in rows)])


def as_arrow(rows, writer=pa.ipc.new_file):
    table, sink = pa.Table.from_pylist(rows), io.BytesIO()
    with writer(sink, table.schema) as file:
        file.write_table(table)
    return sink.getvalue()


def as_arff(rows):
    kinds = {name: "string" if isinstance(value, str) else "REAL" for name, value in rows[0].items()}
    lines = ["% made up", "@RELATION r", *(f"@attribute '{name}' {kind}" for name, kind in kinds.items()), "@data"]
    lines += [", ".join("?" if value is None else repr(value) for value in row.values()) for row in rows]
    return "\r\n".join(lines).encode()


def as_fasttext(rows):
    return "".join(f"__label__{row['label']} {row['text']}\n" for row in rows).encode()


def as_folders(rows):
    return {f"{row['label']}/{number:04}.txt": row["text"].encode() for number, row in enumerate(rows)}


def as_vowpal(rows):
    return "".join(f"{row['label']} id{at}|box amount:{row['amount']}\n" for at, row in enumerate(rows)).encode()


TABLES = {
    "a.csv.zip": lambda rows: zipped({"d/": "", "d/a.csv": as_csv(rows), "__MACOSX/d/._a.csv": "\0"}),
    "a.json": lambda rows: json.dumps(rows, indent=1).encode(),
    "a.json.gz": lambda rows: gzip.compress(json.dumps(rows, ensure_ascii=False).encode("utf-16")),
    "a.xlsx": as_workbook,
    "a.arff": as_arff,
    "a.feather": as_arrow,
    "a.arrow": lambda rows: as_arrow(rows, pa.ipc.new_stream),
    "a.parquet.zip": lambda rows: zipped({"a.parquet": as_arrow(rows, pq.ParquetWriter)}),
}


def write(tmp_path, name, content):
    path = tmp_path / name
    for file, part in content.items() if isinstance(content, dict) else [("", content)]:
        (path / file).parent.mkdir(parents=True, exist_ok=True)
        (path / file).write_bytes(part)
    return path


def rows_of(path, **options):
    return [
        row | ({"label": labels.spellings[labels.codes[at]]} if labels else {})
        for X, labels in Dataset([path], ReadOptions(**options)).batches()
        for at, row in enumerate(X.to_pylist())
    ]


@pytest.mark.parametrize("name", TABLES)
def test_tables_read_as_csv_does_from_a_file_or_a_pipe(tmp_path, monkeypatch, name):
    expected = rows_of(write(tmp_path, "clean.csv", as_csv(TABLE)))
    assert rows_of(write(tmp_path, name, TABLES[name](TABLE))) == expected == TABLE
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TABLES[name](TABLE))))
    assert rows_of("-") == expected


def test_a_sheet_of_notes_is_no_second_table(tmp_path):
    rows = [list(TABLE[0]), *(row.values() for row in TABLE)]
    content = workbook([["Made in March"], ["Amounts are in euros"]], rows, [["Checked", "yes"]])
    assert rows_of(write(tmp_path, "a.xlsx", content)) == TABLE


def test_carriage_returns_end_fasttext_rows_but_never_a_message_to_be_scored(tmp_path):
    path = write(tmp_path, "a.txt", as_fasttext(DOCUMENTS).replace(b"\n", b"\r"))
    assert rows_of(path) == DOCUMENTS
    with pytest.raises(InputError, match="carriage returns but no line feed"):
        rows_of(path, labelled=False, format="fasttext")


def test_a_json_array_may_be_cut_anywhere(tmp_path, monkeypatch):
    path = write(tmp_path, "a.json", json.dumps(TABLE, ensure_ascii=False).encode())
    for size in (1, 2, 7, 50):
        monkeypatch.setattr(json_array, "BLOCK_BYTES", size)
        assert rows_of(path) == TABLE


def test_arff_declares_types_and_its_last_attribute_is_the_label(tmp_path):
    content = b"""@relation r
        @attribute zip {7,8}
        @attribute day date "yyyy-MM-dd"
        @attribute n integer
        @attribute kind{'a b',c}
        @data
        8,1970-01-03,5,c
        % sparse rows leave out zeros and first categories
        {2 4}
        {0 8, 3 'a b'}"""
    assert [tuple(row.values()) for row in rows_of(write(tmp_path, "a.arff", content))] == [
        ("8", 2, 5, "c"),
        ("7", None, 4, "a b"),
        ("8", None, 0, "a b"),
    ]


def test_feather_keeps_declared_types(tmp_path):
    content = as_arrow([{"day": datetime.date(1970, 1, 3), "zip": "7", "label": 1}])
    assert rows_of(write(tmp_path, "a.feather", content)) == [{"day": 2, "zip": "7", "label": "1"}]


def test_fasttext(tmp_path):
    assert rows_of(write(tmp_path, "a.txt", as_fasttext(DOCUMENTS))) == DOCUMENTS
    path = write(
        tmp_path, "a.txt", "see you at __label__ham noon\r\n\r\n__label__spam\tclaim\tyour prize, señor".encode()
    )
    assert rows_of(path) == DOCUMENTS


def test_predict_reads_the_fasttext_rows_that_an_audit_does(tmp_path):
    path = write(tmp_path, "a.txt", b"hi " * 200 + b"__label__ham\n__label__spam win\n")
    texts = [{"text": row["text"]} for row in rows_of(path)]
    assert rows_of(path, layout=Dataset([path]).layout, labelled=False) == texts
    assert texts == [{"text": "hi " * 200}, {"text": "win"}]


def test_a_message_that_looks_like_another_format_is_a_message(tmp_path):
    layout = Dataset([write(tmp_path, "a.csv", as_csv(DOCUMENTS))]).layout
    for first in ("__label__ham hi", "1 |a b:1", "@relation r", "<html> hi", "%PDF-1 hi"):
        path = write(tmp_path, "new.txt", f"{first}\nsecond\n".encode())
        assert rows_of(path, layout=layout, labelled=False) == [{"text": first}, {"text": "second"}]


def test_folders(tmp_path):
    files = as_folders(DOCUMENTS) | {"README.md": b"about", "ham/.DS_Store": b"\0", "spam/2019/b.html": b"<p>\nwin"}
    files["ham/empty"] = b""
    assert rows_of(write(tmp_path, "mail", files)) == [
        DOCUMENTS[0],
        {"text": "", "label": "ham"},
        DOCUMENTS[1],
        {"text": "<p>\nwin", "label": "spam"},
    ]
    layout = Dataset([write(tmp_path, "a.csv", b"body,label\nhi there,ham\n")]).layout
    assert rows_of(tmp_path / "mail/ham", layout=layout, labelled=False) == [{"body": "see you at noon"}, {"body": ""}]


def npz(**arrays):
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


LISTS = [{"x": 1, "label": ["a"]}, {"x": 2, "label": ["a", "b"]}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.svm", b"1 1:1\n1,2 1:1\n"),
        ("a", b"1,2 1:1\n3 1:1\n"),
        ("a", b"1,2 |a b\n"),
        ("a.txt", b"__label__a __label__b hi\n"),
        ("a.csv", b'x,label\n1,a\n2,b\n3,"a, b"\n'),
        ("a.csv", b"x,label\n1,a|b\n2,b\n3,a\n"),
        ("a.csv", as_csv(LISTS)),
        ("a.json", json.dumps(LISTS).encode()),
        ("a.jsonl", b'{"x": 1, "label": [1, 2]}'),
        ("a.parquet", as_arrow(LISTS, pq.ParquetWriter)),
        ("a.feather", as_arrow(LISTS)),
        ("a.npz", npz(X=np.ones((2, 2)), y=np.ones((2, 3)))),
        ("a.arff", b"@relation 'r: -C 2'\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_several_labels_are_refused_as_that(tmp_path, name, content):
    with pytest.raises(InputError, match=r"several labels|multi-label"):
        list(Dataset([write(tmp_path, name, content)]).batches())


def test_a_label_may_hold_a_comma(tmp_path):
    rows = [{"x": 1, "label": label} for label in ("[0, 9]", "(9, 20]", "Lima, Peru", "Peru")]
    assert rows_of(write(tmp_path, "a.csv", as_csv(rows))) == rows


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a", pickle.dumps(TABLE), "a Python pickle"),
        ("a.csv", b"SQLite format 3\0" + bytes(99), "an SQLite database"),
        ("a", b"\x89HDF\r\n", "an HDF5 file"),
        ("a.xls", b"<html><table>", "an HTML page"),
        ("a", b"<?xml version='1.0'?>", "an XML file"),
        ("a.docx", zipped({"word/a.xml": "", "b.xml": ""}), "an office document"),
        ("a.zip", zipped({"a.csv": "", "b.csv": ""}), "a zip archive of 2 files"),
        ("a.zip", zipped({"a.pdf": "%PDF-1.4"}), "a PDF document"),
        ("a.zip", zipped({"a.csv": as_csv(TABLE)})[:-9], "the zip archive cannot be read"),
        ("a.xlsx", workbook([["a"]], [["b"]]), "the sheets 's0', 's1' all hold cells"),
        ("a.feather", as_arrow(TABLE)[:-9], "the Feather file is corrupt"),
        ("a.json", b'[{"x": 1, "label": 1}, {"x": }]', "item 2: the JSON is not valid"),
        ("a.json", b'[{"x": 1, "label": 1}', "item 2: the JSON is not valid"),
        ("a.json", b'[{"x": 1, "label": 1},\n\n{"x": 2}]', "item 2: the label is empty"),
        ("a.arff", as_arff(TABLE) + b"\n1,'a", "line 10: a quoted value is not closed"),
        ("a.arff", as_arff(TABLE) + b"\n1,a", "line 10: the row has 2 values"),
        ("a.arff", as_arff(TABLE) + b"\n1,a,ok,{2}", "line 10: the row ends in a weight"),
        ("a.txt", b"__label__a hi\nthere\n", "line 2: no word starts with __label__"),
        ("d", {"train/a.csv": as_csv(TABLE)}, "a folder of csv files"),
        ("d", {"a.txt": b"hi", "ham/b.txt": b"hi"}, "'a.txt' is in no class's folder"),
        ("d", {"cats/a.png": b"\x89PNG"}, "a.png: this is an image"),
        ("d", {"ham/a.txt": b"caf\xe9"}, "a.txt, line 1: this is not text in UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        rows_of(write(tmp_path, name, content))


def test_a_workbook_asks_for_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(InputError, match=r"ironsketch\[excel\]"):
        rows_of(write(tmp_path, "a.xlsx", as_workbook(TABLE)))


@pytest.mark.parametrize("name", ["a.csv.zip", "a.json", "a.xlsx", "a.arff", "a.feather", "a.vw", "a.txt", "mail"])
def test_every_command_takes_every_format(tmp_path, capsys, name):
    def run(*words):
        assert main(list(map(str, words))) == 0
        return capsys.readouterr().out

    if documents := {"a.txt": as_fasttext, "mail": as_folders}.get(name):
        rows, threat = [row for row in DOCUMENTS for _ in range(20)], "words:add=1"
    else:
        rows, threat = [{"amount": (at + 20) / 20 * (-1) ** at, "label": "ab"[at % 2]} for at in range(40)], "linf:0.1"
    path, model = write(tmp_path, name, (documents or TABLES.get(name, as_vowpal))(rows)), tmp_path / "m.isk"
    run("train", path, "-o", model, "--seed", 0, "--model", "linear")
    assert run("predict", model, path).split() == [row["label"] for row in rows]
    assert json.loads(run("evaluate", model, path, "--json"))["accuracy"] == 1
    assert json.loads(run("audit", model, path, "--threat", threat, "--json"))["certified_accuracy"] == 1


@pytest.mark.parametrize(
    "row", ["1.5, 'a b' ,x", "?,?,x", " ? ,a,x", "2,'a,b',x", "1e3,'it\\'s',\"x\"", "%1,a,x\n2,b,x", "nan,50%,x\r"]
)
def test_arff_reads_a_row_alike_with_or_without_a_sparse_one_beside_it(tmp_path, row):
    start = f"@relation r\n@attribute n real\n@attribute s {{a,b}}\n@attribute label {{x,y}}\n@data\n{row}\n"
    assert rows_of(write(tmp_path, "a.arff", f"{start}0,a,y".encode())) == rows_of(
        write(tmp_path, "b.arff", f"{start}{{2 y}}".encode())
    )


@pytest.mark.parametrize("indent", [None, 1])
def test_a_json_array_is_split_only_between_its_objects(tmp_path, indent):
    rows = [{"text": text, "label": "ab"[at % 2]} for at, text in enumerate(["},{", "é\\", '\\"}', "{", "a\nb"])]
    assert rows_of(write(tmp_path, "a.json", json.dumps(rows, indent=indent, ensure_ascii=False).encode())) == rows


def test_a_sheet_spells_its_numbers_as_python_does():
    cells = [-0.0, 1.0, 0.1 + 0.2, 1e-4, 1e-5, -3e-9, 999999999.5, 1e9, 12345678901234.0, 1e19]
    spelled = [
        "0",
        "1",
        "0.30000000000000004",
        "0.0001",
        "1e-05",
        "-3e-09",
        "999999999.5",
        "1000000000",
        "12345678901234",
        "1e+19",
    ]
    text = b"".join(csv_blocks([[cell, 'a"b'] for cell in cells] * 10)).decode()
    assert text.splitlines() == [f'{number},"a""b"' for number in spelled] * 10


def test_later_documents_of_a_folder_are_checked_as_the_first_is(tmp_path):
    (folder := tmp_path / "ham").mkdir()
    for at, content in enumerate([b"hi", b"hi", b"\xef\xbb\xbfhi", gzip.compress(b"hi"), "hi".encode("utf-16")]):
        write(folder, f"{at}.txt", content)
    assert [row["text"] for row in rows_of(tmp_path)] == ["hi"] * 5
    write(folder, "9.txt", b"SQLite format 3\0")
    with pytest.raises(InputError, match="an SQLite database"):
        rows_of(tmp_path)
