import csv
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from plait.data.formats.choice import FileOptions
from plait.data.read import is_paths, read_table
from plait.decoding import read_text
from plait.errors import PlaitError

WANTED = ["text", "label"]
ROWS = [("café, please", "a"), ("no", "b")]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def save(tmp_path):
    def save(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return name

    return save


@pytest.fixture
def read(save):
    return lambda name, text, wanted=WANTED, **keys: read_table(save(name, text), wanted, FileOptions(**keys))


def pairs(table):
    return list(zip(table["text"].values, table["label"].values, strict=True))


def lines(table):
    return table.origins["number"].to_list()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["", "é", "Ã©", "(╯°□°)╯︵ ┻━┻", "# coding: cp1252\n×÷×÷", "a\u200b😀\n"])
def test_unicode_text_is_read_exactly(tmp_path, text, encoding):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a") == text


WESTERN = ["café", "José", "£5", "€ 20", "it’s", "Müller", "20°C", "Søren", "São Paulo", "m²", "NESCAFÉ® à"]
WESTERN += ["Il file è vuoto", "Retour à la page", "§ 3"]
WESTERN += ["„Viel Spaß“, sagte er", "«\xa0Un café\xa0» à côté", "¿Qué año?", "“Até amanhã”", "Hyvää päivää"]


@pytest.mark.parametrize("text", WESTERN)
def test_what_excel_saves_on_western_windows(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(f"label;text\r\na;{text}".encode("cp1252"))
    assert pairs(read_table("a.csv", WANTED)) == [(text, "a")]


FOREIGN = [
    ("cp1251", "Моя карта ещё не пришла"),
    ("shift_jis", "カードがまだ届きません"),
    ("gbk", "我的银行卡还没有寄到"),
    ("cp1253", "Η κάρτα μου δεν έχει έρθει ακόμα"),
    ("cp1250", "Moja karta jeszcze nie dotarła, proszę o pomoc"),
    ("cp1250", "Moje karta ještě nepřišla, děkuji"),
    ("cp1254", "Kartım henüz gelmedi, teşekkürler"),
    ("mac_roman", "Ma carte n'est pas arrivée, désolé"),
]


@pytest.mark.parametrize(("encoding", "text"), FOREIGN)
def test_other_encodings_are_refused(tmp_path, encoding, text):
    (tmp_path / "a.csv").write_bytes(f"label;text\r\na;ok\r\nb;{text}\r\n".encode(encoding))
    with pytest.raises(PlaitError, match=r"a.csv line 3 is not UTF-8.* save the file as UTF-8"):
        read_table("a.csv", WANTED)


@pytest.mark.parametrize("stretch", [8, 4096])
@pytest.mark.parametrize("line", [2, 4])
@pytest.mark.parametrize("text", ["café", "it’s", "było", "привет", "ok 😀", "こんにちは"])
def test_utf_8_with_one_bad_byte_is_refused_at_its_line(tmp_path, monkeypatch, text, line, stretch):
    monkeypatch.setattr("plait.decoding.STRETCH", stretch)
    rows = [b"text", text.encode(), text.encode()]
    rows.insert(line - 1, b"don\x92t")
    (tmp_path / "a.csv").write_bytes(b"\n".join(rows))
    with pytest.raises(
        PlaitError, match=f"a.csv line {line} is not UTF-8, in 'don\ufffdt'.* save the file as"
    ):
        read_table("a.csv", WANTED)


def test_a_long_line_is_utf_8_wherever_its_sample_ends(tmp_path, monkeypatch):
    monkeypatch.setattr("plait.decoding.STRETCH", 4)
    monkeypatch.setattr("plait.decoding.LONGEST_CELL", 5)
    (tmp_path / "a").write_bytes("éééééééé".encode())
    assert read_text(tmp_path / "a") == "éééééééé"


@pytest.mark.parametrize(
    "text",
    [
        'text,label\n"café, please",a\nno,b',
        'text,label\r\n"café, please",a\r\nno,b\r\n',
        'text,label\r"café, please",a\rno,b\r',
        "text;label\ncafé, please;a\nno;b\n",
        "sep=;\ntext;label\ncafé, please;a\nno;b\n",
        "text\tlabel\ncafé, please\ta\nno\tb\n",
        "text|label\ncafé, please|a\nno|b\n",
        'text, label\n"café, please", a\nno, b\n',
        ' Text ,LABEL\n"café, please",a\nno,b\n',
        'Tickets, May\n\ntext,label\n"café, please",a\nno,b\n',
        'Text,\n,\ntext,label\n"café, please",a\n,\n \nno,b\n\n',
        'text,label,,\n"café, please",a,,\nno,b,,\n',
        'text,label\n"café, please",a,\nno,b,\n',
        'text,label,\n"café, please",a\nno,b\n',
        ',x,x,text,label\n0,1,2,"café, please",a\n1,1,2,no,b\n',
        'text,label\n"café, please",a\ntext,label\nno,b\n',
    ],
)
def test_a_messy_csv_reads_as_a_clean_one(read, text):
    assert pairs(read("a.CSV", text)) == ROWS


def test_cells_stay_as_written(read):
    table = read("a.csv", 'text,label\na,NA\nb,None\nc,null\nd,007\ne,\nf,""\n g ,1.0\n')
    assert table["label"].values.to_list() == ["NA", "None", "null", "007", None, None, "1.0"]
    assert table["text"].values[-1] == " g "


def test_rows_know_their_lines(read):
    table = read("a.csv", 'Title\ntext,label\n"a\nb\n\nc",x\n\nd\u2028e,y\nf,z\n')
    assert pairs(table) == [("a\nb\n\nc", "x"), ("d\u2028e", "y"), ("f", "z")]
    assert lines(table) == [3, 8, 9]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("inner", ["\n", "\r\n", "\r"])
def test_a_quoted_cell_keeps_the_line_ends_that_spans_count(read, end, inner):
    text = f"Hi,{inner}{inner}I am in Rome"
    table = read("a.csv", end.join(["Title", "text,label", f'"{text}",x', "b,y"]))
    assert (pairs(table), lines(table)) == ([(text, "x"), ("b", "y")], [3, 6])


def test_a_very_long_cell(read):
    text = "a, b\n" * 60_000
    assert pairs(read("a.csv", f'text,label\n"{text}",x\n')) == [(text, "x")]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
def test_one_column_is_never_split(read, name):
    table = read(name, "text\nyes, please\na; b | c\ntext\n")
    assert table["text"].values.to_list() == ["yes, please", "a; b | c", "text"]


@pytest.mark.parametrize(
    "texts", [['"open', "b", "c"], ['"open', "b", 'close"'], ['"Hi" she said', '"whole"', '5" nail']]
)
def test_stray_quotes_in_a_tsv_are_text(read, texts):
    table = read("a.tsv", "text\tlabel\n" + "".join(f"{text}\tx\n" for text in texts))
    assert table["text"].values.to_list() == texts


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("texts", [['"open', 'say "hi"'], ["two\nlines", "a\ttab", '"']])
def test_a_quoted_tsv_is_unquoted(read, texts, quoting):
    text = pd.DataFrame({"text": texts, "label": "x"}).to_csv(sep="\t", quoting=quoting, index=False)
    assert read("a.tsv", text)["text"].values.to_list() == texts


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", 'text,label\na,x\n"open,y\nc,z\n', "a.csv line 3: a quote"),
        ("a.csv", 'text,label\n"open,y\n"c",z\n', "line 2: a quote"),
        ("a.csv", "text,label\na,x\nyes, please,y\n", "line 3 has 3 cells for 2"),
        ("a.csv", "text,label\na,x\nyes, please,\n", "line 3 has 3 cells for 2"),
        ("a.csv", "text,label\na\nb,y\n", "line 2 has 1 cell for 2"),
        ("a.csv", "text,label,label\na,x,y\n", "two columns named 'label'"),
        ("a.tsv", 'text\tlabel\n"a\tx\nb\ty\tz\n', "line 3 has 3 cells"),
        ("a.tsv", 'text\n"a\nb"\n', "line 2 .* one row or several"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": }\n', "a.jsonl line 3 is not valid JSON"),
        ("a.jsonl", '{"text": "\\ud83d"}\n', "line 1 is not valid JSON"),
        ("a.jsonl", "[1]\n", "line 1 .* no object"),
        ("a.conll", "a\tO\nb\tO\n\nNew York\n", "line 4 has 1 field, not 2"),
        ("a.conllu", "# c\n1\ta\tX\t_\t_\t0\troot\t_\t_\n", "line 2 has 9 fields, not 10"),
        ("a.parquet", "text,label\n", "not whole Parquet"),
        ("a.dat", "text,label\n", "`format` key"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(read, name, text, message):
    with pytest.raises(PlaitError, match=message):
        read(name, text)


@pytest.mark.parametrize("wanted", [[], ["text"]])
def test_the_layout_is_found_without_a_wanted_column(read, wanted):
    table = read("a.csv", "Title\nsentence;intent\nyes, please;a\nno;b\n", wanted)
    assert len(table) == 2
    with pytest.raises(PlaitError, match=r"no column 'text'.* 'sentence', 'intent'"):
        table["text"]


def test_a_cell_that_holds_a_wanted_name_is_no_header(read):
    assert read("a.csv", "sentence,kind\nhi,text\nho,image\n").frame.columns == ["sentence", "kind"]


@pytest.mark.parametrize("header", ["", "text;label\n"])
def test_columns_name_a_file_without_a_header(read, header):
    assert pairs(read("a.txt", header + "café, please;a\nno;b\n", format="csv", columns=WANTED)) == ROWS


def test_rename_applies_before_the_header_is_sought(read):
    rename = {"body": "text", "class": "label", "absent": "other"}
    assert pairs(read("a.csv", "Title;May\nBody;class\ncafé, please;a\nno;b\n", rename=rename)) == ROWS


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.conll", "a.conllu"])
def test_an_empty_file_has_no_rows(read, name):
    assert len(read(name, "")) == 0


def test_a_header_alone_keeps_its_columns(read):
    assert pairs(read("a.csv", "text,label\n")) == []


def test_missing_marks_cells_and_elements(read):
    text = '{"n": 1, "m": -1, "tags": ["O", "?"], "joined": "O ?"}\n{"n": "?", "m": 2, "joined": " ?"}\n'
    table = read("a.jsonl", text, missing=["?", -1]).take(np.arange(2))
    assert table["n"].labels().to_list() == ["1", None]
    assert table["m"].labels().to_list() == [None, "2"]
    assert table["joined"].as_written().lists().to_list() == [["O", "?"], ["?"]]
    assert table["tags"].lists().to_list() == table["joined"].lists().to_list() == [["O", None], None]


def test_json_lines_keep_types_lines_and_late_keys(read):
    table = read("a.ndjson", '{"text": "a\u2028b", "label": 1}\n\n' * 150 + '{"late": [1.5], "label": null}')
    assert pairs(table) == [("a\u2028b", 1)] * 150 + [(None, None)]
    assert table["label"].values.dtype == pl.Int64
    assert table["late"].values.to_list() == [None] * 150 + [[1.5]]
    assert lines(table) == list(range(1, 302, 2))


@pytest.mark.parametrize(
    "values",
    [[1, "a"], [1, True], [[1.5], [2, "a"]], ["a", ["b"]], [2**70, 1], [2**60 + 1, 0.5], [{"a": 1}, {}]],
)
def test_mixed_json_values_are_unchanged(read, values):
    table = read("a.jsonl", "".join(json.dumps({"label": value}) + "\n" for value in values))
    assert json.dumps(table.take(np.array([1, 0]))["label"].values.to_list()) == json.dumps(values[::-1])


@pytest.mark.parametrize("separator", ["\t", " ", "   "])
def test_conll(read, separator):
    text = '-DOCSTART-|X|O\n\n# id = 1\n#tag|N|O\n#|N|B-x\n\t\n \n"|P|O \n'.replace("|", separator)
    table = read("a.conll", text)
    assert table["tokens"].lists().to_list() == [["#tag", "#"], ['"']]
    assert table["tags"].lists().to_list() == [["O", "B-x"], ["O"]]
    assert lines(table) == [4, 8]
    assert read("a.conll", text, columns=["word", "pos", "ner"])["pos"].lists().to_list() == [
        ["N", "N"],
        ["P"],
    ]


def test_a_conll_word_may_hold_a_space(read):
    assert read("a.conll", "New York\tB-x\n").frame.rows() == [(["New York"], ["B-x"])]


def test_conllu(read):
    text = (
        "# text = don't\n1-2|don't|_|_|_|_|_|_|_|_\n1|do|do|AUX|VB|B=1|0|root|_|_\n"
        "1.1|gone|_|_|_|_|_|_|_|_\n2|#|_|PART|_|_|1|advmod|_|_\n\t\n1|_|_|X|_|_|0|root|_|_"
    )
    table = read("a.conllu", text.replace("|", "\t"))
    assert table.frame.to_dict(as_series=False) == {
        "form": [["do", "#"], ["_"]],
        "lemma": [["do", "_"], ["_"]],
        "upos": [["AUX", "PART"], ["X"]],
        "xpos": [["VB", None], [None]],
        "feats": [["B=1", "_"], ["_"]],
        "head": [["0", "1"], ["0"]],
        "deprel": [["root", "advmod"], ["root"]],
    }
    assert lines(table) == [3, 7]
    joined = read("b.conllu", text.replace("|", "\t").replace("\n\t\n", "\n# sent_id = 2\n"))
    assert joined.frame.equals(table.frame)


def test_parquet():
    pd.DataFrame(ROWS, columns=WANTED).to_parquet("a[1].parquet")
    assert pairs(read_table("a[1].parquet", WANTED)) == ROWS


def test_several_files_keep_their_own_origins(save):
    paths = [save("a.csv", "Text,label,id\nx,a,1\n"), save("b.jsonl", '\n{"text": "y", "label": 2}')]
    table = read_table([*paths, save("c.csv", "")], WANTED)
    assert pairs(table) == [("x", "a"), ("y", 2)]
    assert table["id"].values.to_list() == ["1", None]
    assert str(table["label"].error(1, "odd")) == "b.jsonl line 2, column 'label': odd"
    with pytest.raises(PlaitError, match=r"d\.csv has no column 'label'"):
        read_table([*paths, save("d.csv", "text,class\nz,a\n")], WANTED)


def test_globs(save, tmp_path):
    for name in ["b", "a", "[ab]"]:
        save(f"[x]/{name}.csv", f"text\n{name}\n")
    assert read_table("[x]/?.csv", WANTED)["text"].values.to_list() == ["a", "b"]
    assert read_table(tmp_path / "[x]/[ab].csv", WANTED)["text"].values.to_list() == ["[ab]"]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("data/trian.csv", "Did you mean 'train.csv'"),
        ("dtaa/train.csv", "Did you mean 'data'"),
        ("data/../dtaa/train.csv", "Did you mean 'data'"),
        ("data/*.jsonl", "no file"),
    ],
)
def test_an_absent_file(save, path, message):
    save("data/train.csv", "")
    with pytest.raises(PlaitError, match=message):
        read_table(path, WANTED)


def test_where(save):
    path = save("a.csv", "text,fold,good\na,1,True\nb,2,True\nc,3,False\nd,3,TRUE\n")
    table = read_table({"path": [path], "where": {"fold": [1, 3], "good": True}}, WANTED)
    assert (table["text"].values.to_list(), lines(table)) == (["a", "d"], [2, 5])
    assert len(read_table({"path": path, "where": {"fold": 9}}, WANTED)) == 0
    with pytest.raises(PlaitError, match="Did you mean 'where'"):
        read_table({"path": path, "wehre": {"fold": 1}}, WANTED)


def test_is_paths(tmp_path):
    assert all(map(is_paths, ["a", tmp_path, ["a", tmp_path], {"path": "a"}, {"path": ["a"], "where": {}}]))
    data = [
        [],
        [{"path": "a"}],
        {"path": ["a.wav"], "label": [1]},
        {"text": ["a"]},
        pl.DataFrame({"path": ["a"]}),
    ]
    assert not any(map(is_paths, data))


@pytest.mark.parametrize(
    "make",
    [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, lambda lists: pl.DataFrame(lists).to_dicts()],
)
def test_data_in_memory(make):
    table = read_table(
        make({"text": ["a", None], "label": [1, None], "tags": [["x"], []]}), WANTED, name="mine"
    )
    assert table["text"].texts().to_list() == ["a", ""]
    assert table["label"].labels().to_list() == ["1", None]
    assert table["tags"].lists().to_list() == [["x"], []]
    assert str(table["text"].error(1, "odd")) == "mine row 2, column 'text': odd"


def test_odd_pandas_columns():
    frame = pd.DataFrame(
        {
            "label": pd.Categorical([3, None]),
            "count": pd.array([1, None], dtype="Int64"),
            "vector": [np.array([1, 2]), np.array([0.5, 3])],
            "day": pd.to_datetime(["2024-01-02", None]),
            0: [object(), "a"],
        },
        index=pd.Index(["x", "y"], name="id"),
    )
    table = read_table(pd.concat([frame, frame[[0]]], axis=1), WANTED)
    assert table["label"].labels().to_list() == ["3", None]
    assert table["count"].values.to_list() == [1, None]
    assert table["vector"].numbers().tolist() == [[1, 2], [0.5, 3]]
    assert table["day"].labels().to_list() == ["2024-01-02 00:00:00", None]
    assert table["id"].values.to_list() == ["x", "y"]


def test_a_hugging_face_dataset_gives_class_names_in_its_own_order():
    import datasets

    names = datasets.ClassLabel(names=["no", "yes"])
    features = datasets.Features({"label": names, "tags": datasets.List(names)})
    data = datasets.Dataset.from_dict({"label": [0, 1, -1], "tags": [[0], [1, -1], []]}, features)
    assert read_table(data.select([2, 1]), WANTED).frame.rows() == [(None, []), ("yes", ["yes", None])]
    with pytest.raises(PlaitError, match="Pass one of them"):
        read_table(datasets.DatasetDict(train=data), WANTED)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"a": [1], "b": []}, "different lengths"),
        ({"a": "hi"}, "Give a list"),
        ([{}, 1], "row 2"),
        (3, "type int"),
    ],
)
def test_data_that_is_no_table(source, message):
    with pytest.raises(PlaitError, match=message):
        read_table(source, WANTED)


def test_reading_imports_no_heavy_library(save):
    code = (
        "import sys; from plait.data.read import read_table;"
        "read_table('a.csv', ['a'])['a'].numbers(); read_table({'a': [[1]]}, [])['a'].numbers();"
        "assert not {'pandas', 'pyarrow', 'datasets', 'torch'} & set(sys.modules)"
    )
    save("a.csv", "a\n1\n")
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_bare_text_is_windows_1252_or_refused(tmp_path):
    (tmp_path / "a").write_bytes(b"caf\xe9 \x80")
    assert read_text(tmp_path / "a") == "café €"
    (tmp_path / "a").write_bytes(b"\x81\x8d\x90")
    with pytest.raises(PlaitError, match="save the file as UTF-8"):
        read_text(tmp_path / "a")
