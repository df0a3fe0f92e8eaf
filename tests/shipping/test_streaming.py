"""Files that are predicted part by part."""

import json

import conllu
import polars as pl
import pytest
from support import runs, tickets

import plait
from plait import PlaitError
from plait.data import write
from plait.data.formats.choice import FileOptions
from plait.data.read import read_parts, read_table
from plait.decoding import read_text
from plait.inputs.text.modality import Text

ROWS = tickets.rows(11, 7)


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(Text, "rows_at_once", 4)
    monkeypatch.setattr(write, "ROWS_AT_ONCE", 3)


def saved(folder, name):
    frame, path = pl.DataFrame(ROWS).select("text", id=pl.int_range(11)), folder / name
    frame = frame.with_columns(pl.col("text").str.replace(" ", "\n")) if name.endswith(".csv") else frame
    writers = {
        ".csv": frame.write_csv,
        ".tsv": lambda own: frame.write_csv(own, separator="\t"),
        ".jsonl": frame.write_ndjson,
        ".parquet": frame.write_parquet,
        ".txt": lambda own: own.write_text("\n".join(frame["text"])),
        ".conll": lambda own: own.write_text("\n\n".join("\n".join(row["tokens"]) for row in ROWS)),
    }
    writers[path.suffix](path)
    return path


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.parquet", "a.txt", "a.conll"])
def test_parts_make_up_the_whole_file_and_its_predictions(trained, tmp_path, name):
    path, model = saved(tmp_path, name), plait.load(trained)
    whole, parts = read_table(path, ["text"]), list(read_parts(path, ["text"], FileOptions(), 4, ""))
    assert list(map(len, parts)) == [4, 4, 3]
    assert pl.concat(own.frame for own in parts).equals(whole.frame)
    assert pl.concat(own.origins for own in parts).equals(whole.origins)
    assert model.predict(path, "intent") == model.predict([row["text"] for row in ROWS], "intent")


def test_an_encoding_shows_however_late(tmp_path):
    content = "plain line\n" * 500_000 + "café €\n"
    for encoding in ("utf-8", "cp1252", "utf-16"):
        (tmp_path / "a").write_bytes(content.encode(encoding))
        assert read_text(tmp_path / "a", most=10**8) == content


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".parquet", ".conllu"])
def test_a_late_mistake_leaves_no_output(trained, tmp_path, suffix):
    path = saved(tmp_path, "a.jsonl")
    path.write_text(path.read_text() + "{broken\n")
    with pytest.raises(PlaitError, match="line 12"):
        runs.invoke("predict", trained, path, "-o", tmp_path / f"out{suffix}")
    assert [own.name for own in tmp_path.iterdir()] == ["a.jsonl"]


def test_parquet_parts_agree_on_their_types(tmp_path):
    rows = [{"id": None, "flags": []}] * 3 + [{"id": 7, "flags": [1]}] * 3 + [{"id": 7.5, "flags": []}]
    write.write_rows(iter(rows), tmp_path / "a.parquet")
    assert pl.read_parquet(tmp_path / "a.parquet").to_dicts() == rows


def test_conllu_output_is_read_by_the_formats_own_library(encoder, tmp_path):
    config = tickets.single(encoder, ROWS, {"kind": "tag", "target": "slots"}, "tokens", name="upos")
    config["tasks"] |= {"slots": "tag", "flags": "multilabel"}
    model = plait.train(config, tmp_path / "run")
    rows = [{"tokens": ["buy"], "id": "one\n# two"}, {"tokens": ["a\tb", "lamp"], "id": "x"}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    runs.invoke(
        "predict", tmp_path / "run", tmp_path / "a.jsonl", "-o", tmp_path / "a.conllu", "--keep", "id"
    )
    sentences = conllu.parse((tmp_path / "a.conllu").read_text())
    assert [[word["form"] for word in own] for own in sentences] == [["buy"], ["a b", "lamp"]]
    assert sentences[0].metadata["id"] == "one # two"
    for sentence, expected in zip(sentences, model.predict(rows), strict=True):
        assert [word["upos"] for word in sentence] == expected["upos"]
        assert [word["misc"]["slots"] for word in sentence] == expected["slots"]
        assert json.loads(sentence.metadata["flags"]) == expected["flags"]


def test_an_input_that_first_comes_in_a_later_part_is_not_ignored(trained, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a"}\n' * 5 + '{"tokens": ["b"]}')
    with pytest.raises(PlaitError, match="no row has 'tokens' before row 5"):
        plait.load(trained).predict(tmp_path / "a.jsonl")
