import json
from unittest.mock import Mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import customers, runs, tickets

import plait
from plait.data import read
from plait.experiment.fitting.explaining import explain
from plait.experiment.fitting.proposal import Proposal

ROWS = 200
TEXTS = [row["text"] for row in tickets.rows(ROWS)]
RANDOM = np.random.default_rng(0)


def proposed(data, inputs=None, targets=None, **keys):
    return Proposal(data, inputs, targets, keys)


def cycled(*values):
    return (list(values) * ROWS)[:ROWS]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (cycled("a", "b", None), "classify"),
        (cycled(True, False), "classify"),
        (cycled(0.0, 1.0), "classify"),
        (cycled(1, 2, 3, 4, 5), "classify"),
        (list(range(40)) * 5, "classify"),
        ([n for n in range(25) for _ in range(4 + 2 * min(n, 24 - n) // 3)] + [None] * 12, "regress"),
        (cycled("007", "012", "130"), "classify"),
        (cycled("Billing, payments", "Cards", "Other"), "classify"),
        (cycled("Yes", "Yes, often", "No", "No, never"), "classify"),
        (cycled("a|x", "a|y", "b|x", "b|y"), "classify"),
        (cycled("a|b", "a", "b", None), "multilabel"),
        (cycled(["a"], ["b"], []), "multilabel"),
        (cycled("['a', 'b']", "['c']"), "multilabel"),
        (cycled([1, 7], [3]), "multilabel"),
        (cycled(*range(18, 80)), "regress"),
        (cycled("3,5", "4", "1,25"), "regress"),
        (cycled("3.5", "NA", "1.25", "8"), "regress"),
        (cycled([0, 1, 0], [1, 1, 0]), "regress"),
        ([" ".join("O" for _ in text.split()) for text in TEXTS], "tag"),
        (cycled([{"start": 0, "end": 3, "label": "x"}], []), "spans"),
    ],
)
def test_the_kind_of_a_target(cells, kind):
    assert proposed({"text": TEXTS, "y": cells}, targets="y").tasks["y"]["kind"] == kind


def test_an_ambiguous_target_is_read_safely_and_the_choice_is_named(capsys):
    proposal = proposed({"text": TEXTS, "stars": cycled(1, 2, 3, 4, 5)}, targets="stars")
    explain(proposal, has_folder=False)
    said = capsys.readouterr().err
    assert "stars:ordinal" in said and "stars:regress" in said
    assert proposed(proposal.dataset.table, targets="Stars:ordinal").tasks == {"stars": {"kind": "ordinal"}}


def test_ids_and_copies_of_a_target_are_no_inputs_unasked():
    people = customers.rows(ROWS).with_columns(spend=pl.Series(RANDOM.lognormal(size=ROWS)))
    suspects = {
        "": range(ROWS),
        "ticket": RANDOM.permutation(ROWS) + 5000,
        "userId": RANDOM.integers(10**9, size=ROWS),
        "token": [f"x{n:x}" for n in RANDOM.integers(10**9, size=ROWS)],
        "status": people["leaves"].replace_strict({True: "gone away", False: "still here"}),
        "log_spend": people["spend"].log(),
        "country": ["NZ"] * ROWS,
        "blank": [None] * ROWS,
        "meta": [{"n": n % 3} for n in range(ROWS)],
    }
    data = people.to_dict(as_series=False) | suspects | {"zip": cycled(90210, 10001, 60601)}
    assert proposed(data, targets="leaves,spend").inputs == customers.INPUTS | {"zip": "category"}
    assert proposed(data, "ticket,status:text", "leaves").inputs == {"ticket": "number", "status": "text"}
    with pytest.raises(plait.PlaitError, match="'status' is left out, as it is a copy of 'leaves'"):
        proposed({"status": suspects["status"], "leaves": people["leaves"]}, targets="leaves")


def test_names_may_hold_commas_colons_and_slashes():
    data = {"a, b": cycled(0.5, 1.5, 4.0), "time: km/h": cycled("slow", "fast")}
    model = plait.fit(data, "a, b", "time: km/h:classify", overrides=["train.steps=1"])
    assert list(model.predict([{"a, b": 2}])[0]) == ["time: km_h"]


def test_a_marker_that_is_also_a_label_is_left_to_the_user():
    data = {"age": cycled("NA", *map(str, range(40))), "region": cycled("EU", "NA", "AS")}
    with pytest.raises(plait.PlaitError, match=r"'NA' is not a number.*`missing`"):
        plait.fit(data, targets="region")


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        (None, "--targets.*'text', 'intent'"),
        ("intnet", "Did you mean 'intent'"),
        ("intent:clasify", "Did you mean 'classify'"),
        ("text", "free text"),
    ],
)
def test_mistakes(targets, message):
    with pytest.raises(plait.PlaitError, match=message):
        plait.fit({"text": [f"my note {n}" for n in range(300)], "intent": ["a", "b"] * 150}, targets=targets)


def test_a_spreadsheet_becomes_a_model_and_a_config_that_repeats_it(tmp_path):
    people = (
        customers.rows(600)
        .with_row_index("id")
        .with_columns(part=pl.Series(["Train"] * 500 + ["test"] * 100))
    )
    (tmp_path / "people.csv").write_text("Customers\n" + people.write_csv(separator=";", decimal_comma=True))
    runs.invoke(
        "fit", tmp_path / "people.csv", "--targets", "leaves,spend", "-o", tmp_path / "a", "train.steps=150"
    )
    scores = json.loads((tmp_path / "a/results.json").read_text())["test"]
    assert (
        scores["leaves"]["rows"] == 100
        and scores["leaves"]["accuracy"] > 0.95
        and scores["spend"]["r2"] > 0.9
    )
    runs.invoke("train", tmp_path / "a/config.yaml", "-o", tmp_path / "b")
    assert runs.outcome(tmp_path / "a") == runs.outcome(tmp_path / "b")


@pytest.mark.parametrize("parts", [["a", "b"], ["train", "dev", "test"]])
def test_the_file_is_read_once(parts, tmp_path, capsys, monkeypatch):
    rows = pl.DataFrame({"part": cycled(*parts), "x": RANDOM.random(ROWS), "y": cycled(0, 1, 1, 0, 1)})
    (tmp_path / "a.csv").write_text(rows.write_csv() + "Total,99.5,120\n")
    monkeypatch.setattr(read, "read_file", reader := Mock(wraps=read.read_file))
    plait.fit(tmp_path / "a.csv", targets="y", overrides=["train.steps=1"])
    assert (reader.call_count, capsys.readouterr().err.count("is skipped as a row of totals")) == (1, 1)


def test_an_input_may_not_be_doubled_nor_absent_from_one_file(tmp_path):
    rows = pl.DataFrame({"x": RANDOM.random(ROWS), "z": RANDOM.random(ROWS), "y": cycled("a", "b")})
    rows.write_csv(tmp_path / "1.csv")
    rows.drop("z").write_csv(tmp_path / "2.csv")
    with pytest.raises(plait.PlaitError, match=r"2\.csv has no column 'z'"):
        plait.fit(tmp_path / "*.csv", targets="y")
    (tmp_path / "1.csv").write_text(rows.write_csv().replace("z", "x"))
    with pytest.raises(plait.PlaitError, match="two columns named 'x'"):
        plait.fit(tmp_path / "1.csv", targets="y")


def test_overrides_of_the_dataset_come_before_the_inference(tmp_path):
    """So a file needs no header, and a weight is no input."""
    rows = pl.DataFrame({"x": RANDOM.random(ROWS), "w": RANDOM.random(ROWS), "y": cycled("a", "b")})
    rows.write_csv(tmp_path / "a.csv", include_header=False)
    overrides = ["datasets.data.columns=[x, w, y]", "datasets.data.sample_weight=w", "train.steps=1"]
    schema = plait.fit(tmp_path / "a.csv", targets="y", overrides=overrides).blueprint.datasets["data"]
    assert (schema.inputs, schema.sample_weight) == ({"x": "number"}, "w")


def test_a_language_model_reads_its_target_however_it_is_named():
    for kind in ("language_model", {"kind": "language_model"}):
        assert proposed({"text": TEXTS, "y": SORTED}, targets={"text": kind}).inputs == {"text": "text"}


def test_texts_in_python(encoder):
    frame = pl.DataFrame(tickets.rows(60))
    quick = [f"model.text.pretrained={encoder}", "train.steps=1"]
    model = plait.fit(frame, inputs="text", targets=["intent", "slots", "flags"], overrides=quick)
    assert repr(model) == "Model(intent: classify, slots: tag, flags: multilabel)"


@pytest.mark.parametrize(
    ("file", "inputs", "tasks"),
    [
        ("snips/dev.jsonl", {"tokens": "words"}, {"intent": "classify"}),
        ("snips/dev.jsonl", {"tokens": "words"}, {"intent": "classify", "slots": "tag"}),
        ("goemotions/dev.csv", {"text": "text"}, {"emotions": "multilabel"}),
        ("banking77/test.csv", {"text": "text"}, {"category": "classify"}),
        ("ud-ewt/en_ewt-ud-dev.conllu", {"form": "words"}, {"upos": "tag", "deprel": "tag"}),
        ("stsb/dev.csv", {"sentence1": "text", "sentence2": "text"}, {"score": "regress"}),
        ("wnut17/emerging.dev.conll", {"tokens": "words"}, {"tags": "tag"}),
        ("newsgroups/train.csv", {"text": "text"}, {"label": "classify"}),
        ("copa/dev.jsonl", {"premise": "text", "question": "category"}, {"label": "choose"}),
        ("mnist/test.npz", {"images": "image"}, {"labels": "classify"}),
        (
            "fsdd/manifest.csv",
            {"path": "audio", "index": "number"},
            {"digit": "classify", "speaker": "classify"},
        ),
    ],
)
def test_real_files(real_data, file, inputs, tasks):
    proposal = proposed(real_data / file, targets=list(tasks))
    assert (proposal.inputs, {name: task["kind"] for name, task in proposal.tasks.items()}) == (inputs, tasks)


SORTED = ["no"] * 150 + ["yes"] * 50


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        ([None] * 150 + RANDOM.random(50).tolist(), "filled in only for some"),
        ([None] * 150 + ["gone"] * 50, "filled in only for some"),
        ([0, 0, None, *range(3, ROWS)], "row id"),
        (cycled("06.07.2023", "07.07.2023", "1.8.2023"), "dates"),
        ([f"+1 555 605 {n + 100}" for n in range(ROWS)], "hardly repeat"),
        (cycled(*(f"{n}.50 EUR" for n in range(30))), "unit"),
        ([f"img{n}.png" for n in range(ROWS)], "not there"),
    ],
)
def test_columns_that_are_left_out_say_why(cells, why):
    proposal = proposed({"x": RANDOM.random(ROWS), "odd": cells, "y": SORTED}, targets="y")
    assert list(proposal.inputs) == ["x"] and why in proposal.left_out["odd"]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("a", cycled("10.0.40.50", "10.0.4.1"), "category"),
        ("a", cycled("18 - 24", "25 - 34"), "category"),
        ("a", cycled("0", "1", "2", "3+"), "category"),
        ("a", [f"word{n}" for n in range(ROWS)], "text"),
        ("Complaint file", [f"it broke on day {n}" for n in range(ROWS)], "text"),
        ("^a$", cycled("u", "v", "w"), "category"),
    ],
)
def test_ordinary_columns_are_read(name, cells, kind, tmp_path):
    pd.DataFrame({"id": range(ROWS), name: cells, "y": SORTED}).to_csv(tmp_path / "a.csv", index=False)
    inputs = proposed(tmp_path / "a.csv", targets="y").inputs
    assert [(own.strip(), inputs[own]) for own in inputs] == [(name, kind)]


def test_a_mark_among_numbers_stays_a_category_elsewhere():
    data = {"x": ["-", *RANDOM.random(ROWS - 1).astype(str)], "sign": cycled("+", "-", None), "y": SORTED}
    learnt = plait.fit(data, targets="y", overrides=["train.steps=1"]).blueprint.modalities["table"].learnt
    assert learnt.numbers["x"].gaps and learnt.categories["sign"].known == ["+", "-"]


def test_splits_by_column_lose_no_row():
    data = {"x": RANDOM.random(ROWS), "part": cycled("train", None, "holdout", "Dev"), "y": SORTED}
    splits = proposed(data, targets="y").dataset.keys
    assert [len(splits[name]) for name in ("train", "validation", "test")] == [100, 50, 50]
    with pytest.raises(plait.PlaitError, match="marks its own test rows"):
        proposed(data, targets="y", test="other.csv")
    with pytest.raises(plait.PlaitError, match="also holds 'spare'"):
        proposed(data | {"part": cycled("train", "test", "spare")}, targets="y")


def test_folders_of_splits_hold_folders_of_classes(tmp_path):
    for number, text in enumerate(TEXTS[:60]):
        folder = tmp_path / ["train", "train", "test"][number % 3] / ["good", "bad"][number % 2]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"my note {number}.txt").write_text(text)
    proposal = proposed(tmp_path)
    assert (proposal.inputs, proposal.dataset.keys["test"]) == ({"text": "text"}, str(tmp_path / "test"))
    assert sorted(proposal.dataset.table["folder"].values.unique()) == ["bad", "good"]


def test_a_pandas_frame_with_numbers_for_names_and_ranges_for_cells():
    frame = pd.DataFrame(RANDOM.random((ROWS, 3)))
    frame[1] = pd.cut(frame[1], 3)
    assert proposed(frame, targets=[2]).inputs == {"0": "number", "1": "category"}
