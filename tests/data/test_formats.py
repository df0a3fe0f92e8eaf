"""Workbooks, JSON, gzip and folders; what people add around a table; and the limits."""

import csv
import gzip
import io
import json
import random
import re
import zipfile
from datetime import date, datetime, time
from pathlib import Path
from struct import pack

import openpyxl
import pandas as pd
import polars as pl
import pytest

from plait import decoding
from plait.data.formats import json as json_format
from plait.data.formats.choice import FileOptions, read_file
from plait.errors import PlaitError

WANTED = ["text", "label"]
RECORDS = [{"text": "café", "label": "a"}, {"text": "no", "label": "b"}]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    content = content.encode() if isinstance(content, str) else content
    Path(name).write_bytes(gzip.compress(content, 1) if name.lower().endswith(".gz") else content)
    return name


def read(name, wanted=WANTED, **keys):
    ((columns, _),) = read_file(Path(name), wanted, FileOptions(**keys), None)
    return pl.DataFrame(columns).to_dicts()


def workbook(merged=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    book.save("a.xlsx")
    return "a.xlsx"


@pytest.mark.parametrize("seed", range(120))
def test_a_table_in_any_dialect_reads_back(seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(
        decoding, "STRETCH", chance.choice([16, 64, 4096])
    )  # so that cells straddle stretches
    separator, encoding = chance.choice(",;\t|"), chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    pieces = ["a", "NA", "007", "é ", "€ ", " ", ",", ";", "|", "#", "'", "\\"]
    pieces += chance.choice([[], ['"'], ["\n", "\t"], ['"', "\n", "\r\n", "\r", "\t"]])
    pieces += ["😀", "\u2028", "\x85"] if encoding != "cp1252" else []
    header = chance.sample([*WANTED, "x", "y"], 4)
    rows = [["".join(chance.choices(pieces, k=chance.randint(0, 3))) for _ in header] for _ in range(30)]
    rows = [row for row in rows if "".join(row).strip()]

    text, lines, end = io.StringIO(), [], "\r\n" if "\r" in pieces else chance.choice(["\n", "\r\n"])
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=end)
    writer.writerows([*chance.choice([[], [["Title"], []], [["Title", "", "", ""]]]), header])
    for row in rows:
        writer.writerows(chance.choices([[], [[]], [[""] * 4], [header]], [30, 1, 1, 1])[0])
        lines.append(len(text.getvalue().encode().splitlines()) + 1)
        writer.writerow(row)
    content = text.getvalue().removesuffix(chance.choice(["", end])).encode(encoding)
    name, size = chance.choice(["a.csv", "a.tsv", "a.csv.gz"]), chance.choice([7, None])

    parts = list(read_file(Path(save(name, content)), WANTED, FileOptions(), size))
    frame = pl.concat(pl.DataFrame(columns) for columns, _ in parts).fill_null("")
    assert (frame.columns, frame.rows()) == (header, list(map(tuple, rows)))
    assert [line for _, own in parts for line in own] == lines
    assert all(len(own) == size for _, own in parts[:-1])


def test_a_late_ragged_row_names_its_line(monkeypatch):
    monkeypatch.setattr(decoding, "STRETCH", 40)
    with pytest.raises(PlaitError, match="line 53 has 1 cell for 2"):
        read(save("a.csv", 'text,label\n"a\nb",x\n' + "a,x\n" * 49 + "a\n" + "a,x\n" * 50))


def test_units_and_totals_are_skipped_aloud(capsys):
    text = "text,mass,count\n,kg,-\na,1.5,1\nb,2,1\nc,3,1\nTotal,6.5,3\n"
    assert [row["text"] for row in read(save("a.csv", text))] == ["a", "b", "c"]
    said = capsys.readouterr().err
    assert "line 2 is skipped as a row of units" in said and "line 6 is skipped as a row of totals" in said


@pytest.mark.parametrize(
    "text", ["a,0\nb,1\ntotal,1", "a,x\nb,y\nTotal,z", ",NA\na,1\nb,2", "a,kg\nb,1\nc,2"]
)
def test_rows_that_only_resemble_them_are_data(text):
    assert len(read(save("a.csv", "text,label\n" + text))) == 3


GROUPS = "text;place;price\na;North;{}\nb;North;{}\n{}\nc;South;7\n{}\nd;West;1\ne;West;2\n{}\n{}\n"


@pytest.mark.parametrize("stretch", [60, 4096])
@pytest.mark.parametrize(
    "cells",
    [
        ("1.5", "2", "Subtotal;;3.5", "Subtotal;;7", "Subtotal;;3", "Total;;13.5"),
        ("1", "2", "Total;;3", "Total;;7", "Total;;3", "Total;;13"),
        ("$1,000", "(5)", ";North Total;$995", ";South Total;$7", ";West Total;$3", ";Grand Total;$1,005"),
        ("1.000,5", "2", "Summe;North;1.002,5", "Summe;South;7", "Summe;West;3", ""),
        ("1", "2", "Total for North:;;3", "", "", ""),
    ],
)
def test_subtotals_are_skipped_aloud(cells, stretch, capsys, monkeypatch):
    monkeypatch.setattr(decoding, "STRETCH", stretch)
    assert [row["text"] for row in read(save("a.csv", GROUPS.format(*cells)))] == list("abcde")
    said = capsys.readouterr().err
    assert re.search("subtotals are skipped, on lines? 4", said) and "as data" not in said


@pytest.mark.parametrize(
    ("rows", "doubtful"),
    [
        ("a,1 b,2 Subtotal,4 c,1", True),
        ("a,0 b,1 total,1 c,0", True),
        ("a,1 b,2 Total_Recall,4 c,1", False),
        ("a,1 b,2 my_total,3 c,1 the_total,2 d,3 sum_up,1", False),
        ("a,x b,y Total,x c,y", False),
    ],
)
def test_rows_that_are_no_clear_subtotals_are_data(rows, doubtful, capsys):
    rows = [row.replace("_", " ") for row in rows.split()]
    assert [",".join(row.values()) for row in read(save("a.csv", "\n".join(["text,label", *rows])))] == rows
    assert ("is read as data" in capsys.readouterr().err) == doubtful


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
@pytest.mark.parametrize("wanted", [WANTED, []])
@pytest.mark.parametrize(
    "table", ["text\ncafé\nno", "text\tlabel\ncafé\ta\nno\tb", 'text\tn\n"a" b\t1\n"c\t2']
)
def test_a_markdown_fence_is_no_row(name, wanted, table):
    expected = read(save(name, table), wanted)
    assert len(expected) == 2 and read(save(name, f"\n```csv\n{table}\n```\n\n"), wanted) == expected


def test_a_fence_without_a_header_or_with_more_around_it():
    assert read(save("a.csv", "```\na\n```"), columns=["text"]) == [{"text": "a"}]
    assert read(save("a.csv", "Here it is:\n```\ntext\na\n```")) == [{"text": "a"}]
    assert read(save("a.csv", "text\n```\na\n```")) == [{"text": own} for own in ("```", "a", "```")]
    with pytest.raises(PlaitError, match="line 4 closes a Markdown fence, and more follows"):
        read(save("a.csv", "```\ntext\na\n```\nHope this helps!"))


def test_padded_notes_above_the_header_with_no_wanted_column():
    assert read(save("a.csv", "Exported,May,,,\na,b,c,d,e\n1,2,3,4,5\n"), []) == [
        dict(zip("abcde", "12345", strict=True))
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.CSV.GZ", "text,label\ncafé,a\nno,b\n"),
        ("a.jsonl.gz", "\n".join(map(json.dumps, RECORDS))),
        ("a.txt", "text\tlabel\r\ncafé\ta\r\nno\tb\r\n".encode("utf-16")),  # Excel's "Unicode Text"
        ("a.csv", "text,label\ncafé,a\nno,b\n".encode("utf-16-le")),
        ("a.csv", "text,label\ncafé,a\nno,b\n".encode("utf-16-be")),
        ("a.json", "\n".join(map(json.dumps, RECORDS))),
        ("a.jsonl", json.dumps(RECORDS, indent=1)),
        ("a.json.gz", json.dumps({"version": 1, "tags": ["x"], "data": RECORDS})),
        ("a.json", json.dumps(pd.DataFrame(RECORDS).to_dict("list"))),
        *(
            ("a.json", pd.DataFrame(RECORDS).to_json(orient=orient))
            for orient in ("records", "columns", "index", "split")
        ),
        ("a.json", pd.DataFrame(RECORDS).to_json(orient="table", index=False)),
    ],
    ids=lambda value: value[:12],
)
@pytest.mark.parametrize("wanted", [WANTED, ["label"]])
def test_one_table_in_many_forms(name, text, wanted):
    assert read(save(name, text), wanted) == RECORDS


def test_json_of_one_row_or_of_bare_texts():
    row = {"text": "a", "spans": [{"start": 0}]}
    assert read(save("a.json", json.dumps(row))) == [row]
    assert read(save("a.json", '["a", "b"]')) == [{"text": "a"}, {"text": "b"}]


def test_entity_tags_show_conll_under_any_extension():
    text, row = "-DOCSTART- X O\n\nin X O\nRome X B-loc\n", {"tokens": ["in", "Rome"], "tags": ["O", "B-loc"]}
    for name in ("a.testb", "a.txt", "a.bio.gz"):
        assert row.items() <= read(save(name, text), ["tags"])[0].items()
    assert len(read("a.txt", ["text"])) == 3


def test_a_sheet_reads_as_its_csv_export(capsys):
    cells = [7.0, 0.1 + 0.2, "007", True, date(2024, 1, 2), datetime(2024, 1, 2, 3, 4), time(5, 6), "#N/A"]
    rows = [
        [],
        [None, "Title"],
        [None, "text", "label"],
        *([None, "x", cell] for cell in cells),
        [],
        [None, "y"],
    ]
    ((columns, lines),) = read_file(Path(workbook(data=rows)), ["label"], FileOptions(), None)
    assert [column.name for column in columns] == WANTED
    expected = ["7", "0.3", "007", "true", "2024-01-02", "2024-01-02 03:04:00", "05:06:00", None, None]
    assert (columns[1].to_list(), list(lines)) == (expected, [*range(4, 12), 13])
    assert "#N/A on line 11" in capsys.readouterr().err


def test_a_merged_label_counts_in_each_of_its_rows():
    rows = read(workbook(["B2:B3"], data=[WANTED, ["a", "x"], ["b"], ["c"]]))
    assert [row["label"] for row in rows] == ["x", "x", None]


def test_which_sheet_is_read():
    table, other = [WANTED, ["café", "a"], ["no", "b"]], [WANTED, ["x", "y"]]
    name = workbook(notes=[["Read me"], ["first"]], empty=[], hidden=other, data=table)
    assert read(name) == read(name, []) == RECORDS
    name = workbook(train=other, test=table, **{"2024": table[1:]})
    assert (
        read(name, sheet="Test") == read(name, sheet=2) == read(name, sheet=2024, columns=WANTED) == RECORDS
    )
    with pytest.raises(PlaitError, match=r"several sheets .* 'train', 'test'. Name one"):
        read(name)
    with pytest.raises(PlaitError, match="Did you mean 'train'"):
        read(name, sheet="trian")


def test_opendocument():
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>"
        for row in [WANTED, *(record.values() for record in RECORDS)]
    )
    with zipfile.ZipFile("a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{rows}</table:table>')
    assert read("a.ods") == RECORDS


def xls(cells, merged):
    """The least that [MS-XLS] asks for, as the one stream of a compound file ([MS-CFB])."""

    def record(kind, body=b""):
        return pack("<HH", kind, len(body)) + body

    def part(kind, *records):
        return record(0x809, pack("<HH12x", 0x600, kind)) + b"".join(records) + record(0xA)

    def cell(place, value):
        if isinstance(value, str):
            return record(0x204, pack("<4HB", *place, 0, len(value), 1) + value.encode("utf-16-le"))
        return record(0x203, pack("<3Hd", *place, 0, value))

    def book(sheet_at):
        return part(5, record(0x85, pack("<I2xBB", sheet_at, 1, 0) + b"a"))

    def entry(name, kind, child, start, size):
        title = name.encode("utf-16-le")
        return pack("<64sHBB3i36xiQ", title, len(title) + 2, kind, 1, -1, -1, child, start, size)

    sheet = part(16, *map(cell, cells, cells.values()), record(0xE5, pack("<5H", 1, *merged)))
    header = bytes.fromhex("d0cf11e0a1b11ae1") + pack(
        "<16x5H10x9i", 62, 3, 0xFFFE, 9, 6, 1, 1, 0, 4096, -2, 0, -2, 0, 0
    )
    chains = pack("<10i", -3, -2, *range(3, 10), -2)  # itself, the directory, and eight sectors of the stream
    directory = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)
    sectors = [header.ljust(512, b"\xff"), chains.ljust(512, b"\xff"), directory.ljust(512, b"\0")]
    return save("a.xls", b"".join(sectors) + (book(len(book(0))) + sheet).ljust(4096, b"\0"))


def xlsb(cells, merged):
    """The least that [MS-XLSB] asks for."""

    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128]) + bytes([len(body)]) + body

    def text(value):
        return pack("<I", len(value)) + value.encode("utf-16-le")

    def cell(place, value):
        kind, content = (6, text(value)) if isinstance(value, str) else (5, pack("<d", value))
        return record(0, pack("<I13x", place[0])) + record(kind, pack("<I4x", place[1]) + content)

    book = [record(131), record(143), record(156, pack("<II", 0, 1) + text("r") + text("a")), record(144)]
    data = [record(148, pack("<4I", 0, 9, 0, 9)), record(145), *map(cell, cells, cells.values()), record(146)]
    merges = [record(177, pack("<I", 1)), record(176, pack("<4I", *merged)), record(178)]
    links = '<Relationships><Relationship Id="r" Target="worksheets/a.bin"/></Relationships>'
    with zipfile.ZipFile("a.xlsb", "w") as archive:
        archive.writestr("xl/workbook.bin", b"".join([*book, record(132)]))
        archive.writestr("xl/_rels/workbook.bin.rels", links)
        archive.writestr("xl/worksheets/a.bin", b"".join([record(129), *data, *merges, record(130)]))
    return "a.xlsb"


@pytest.mark.parametrize("write", [xls, xlsb])
def test_binary_workbooks(write):
    rows = {1: ["Title"], 3: WANTED, 4: ["café ж", 7.0], 5: ["007"], 6: ["b", 0.1 + 0.2]}
    cells = {(row, column): own for row, values in rows.items() for column, own in enumerate(values, 1)}
    path = Path(write(cells, merged=(4, 5, 2, 2)))
    ((columns, lines),) = read_file(path, WANTED, FileOptions(), None)
    assert pl.DataFrame(columns).rows() == [("café ж", "7"), ("007", "7"), ("b", "0.3")]
    assert list(lines) == [5, 6, 7]
    with pytest.raises(PlaitError, match="cannot be read as a workbook"):
        read(save(path.name, path.read_bytes()[:600]))


def test_a_folder_of_texts(capsys):
    for name in ["good/2.TXT", "bad/old/1.txt.gz", "README.md", "good/a.pdf", ".git/a.txt", "good/.a.txt"]:
        save(f"corpus/{name}", "one\n\ntwo\n")
    save("corpus/3", "")
    Path("corpus/good/loop").symlink_to("..")
    assert read("corpus") == [
        {"path": "corpus/3", "folder": None, "text": None},
        {"path": "corpus/bad/old/1.txt.gz", "folder": "bad/old", "text": "one\n\ntwo"},
        {"path": "corpus/good/2.TXT", "folder": "good", "text": "one\n\ntwo"},
    ]
    assert "leaves out 'README.md', 'good/a.pdf'." in capsys.readouterr().err
    assert [row["text"] for row in read("corpus/bad", unit="line")] == ["one", "two"]


def test_a_folder_of_pictures_or_of_tables():
    save("pets/cat/a.JPG", "")
    assert read("pets") == [{"path": "pets/cat/a.JPG", "folder": "cat"}]
    save("parts/a.parquet", "")
    with pytest.raises(PlaitError, match=r"several as in parts.\*\.parquet"):
        read("parts")


LONG = 10_000_001
REFUSED = {
    "a.json": ('[{"a": 1},\n{"a": 2},]', "line 2 is not valid JSON: trailing comma"),
    "b.json": ('{"train": [{"a": 1}], "test": [{"a": 2}]}', "several tables: 'train', 'test'"),
    "c.json": ('{"data": [{"paragraphs": [{"qas": []}]}]}', "as SQuAD does"),
    "d.json": ("[[1, 2]]", "row 1 .* no object"),
    "e.json": ('{"text": ["a"], "label": []}', "different lengths"),
    "a.xlsx": ("text,label\n", "cannot be read as a workbook"),
    "a.parquet.gz": ("", "only text formats"),
    "line.txt.gz": (lambda: "a" * (LONG + 3_000_000), "line longer than the limit of 10,000,000"),
    "quote.csv": (lambda: 'text,label\na,b\n"' + ("a" * 999 + "\n") * 10_001, "line 3: a quote .* limit"),
    "cell.json": (lambda: json.dumps(["a" * LONG]), "a cell is longer than the limit"),
    "wide.csv": (lambda: "text" + ",a" * 20_000, "20,001 columns, and the limit is 20,000"),
    "wide.jsonl": (lambda: json.dumps(dict.fromkeys(range(20_001))), "20,001 columns"),
    "deep.jsonl": (lambda: '{"a": 1}\n' + '{"a":' * 10_000, "line 2 nests deeper than the limit of 200"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_their_cause(name):
    content, message = REFUSED[name]
    with pytest.raises(PlaitError, match=message):
        read(save(name, content() if callable(content) else content))


def test_packed_files_that_are_cut_short_or_swell(monkeypatch):
    Path("a.csv.gz").write_bytes(gzip.compress(b"text\n" * 100)[:-9])
    with pytest.raises(PlaitError, match="not whole gzip"):
        read("a.csv.gz")
    with zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 2 * LONG)
    with pytest.raises(PlaitError, match="unpacks to 20,000,002 bytes"):
        read("a.xlsx")
    monkeypatch.setattr(json_format, "LONGEST_DOCUMENT", 10)
    with pytest.raises(PlaitError, match="Save it as JSON Lines"):
        read(save("a.json", json.dumps(RECORDS)))
