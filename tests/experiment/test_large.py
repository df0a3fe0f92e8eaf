"""Data that comes in parts, through the cache, gives what it gives whole. Parts are made tiny here."""

import json
import shutil
import signal

import numpy as np
import polars as pl
import pytest
from support import customers, launch, runs, tickets

import plait
from plait.data.formats.choice import FileOptions
from plait.data.large import LargeTable
from plait.data.opening import open_table
from plait.data.parts import parts_of
from plait.data.read import read_table
from plait.engine.crew import Crew
from plait.engine.evaluation import evaluate
from plait.engine.mixture import Mixture
from plait.engine.settings import TrainOptions
from plait.engine.workload import Source, numbers
from plait.experiment.config import load_config
from plait.experiment.experiment import Experiment


@pytest.fixture
def shrink(monkeypatch, tmp_path):
    def shrink(rows=40):
        for module in ("parts", "opening"):
            monkeypatch.setattr(f"plait.data.{module}.PART_ROWS", rows)

    monkeypatch.setenv("PLAIT_CACHE", str(tmp_path / "cache"))
    return shrink


def saved(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def test_a_large_table_keeps_every_value_and_line(shrink, tmp_path):
    odd = [1, 2, 3, 4, 0.5, "x", None, None, None, True, {"a": [1]}, 2**70]
    rows = [{"text": f"row {n}", "odd": value, "tags": ["a"] * n} for n, value in enumerate(odd)]
    paths = [saved(tmp_path / "a.jsonl", [*rows, {"late": 5}]), saved(tmp_path / "b.jsonl", [{"TEXT": "b"}])]
    shrink(3)
    table = open_table(paths, ["text"], FileOptions(), "")
    assert isinstance(table, LargeTable)
    assert json.dumps(table["odd"].values.to_list()) == json.dumps([*odd, None, None])
    some = table.take(np.array([13, 12, 2, 0])).take(np.array([0, 1, 2]))
    assert [some[name].values.to_list() for name in ("text", "late", "tags")] == [
        ["b", None, "row 2"],
        [None, 5, None],
        [None, None, ["a", "a"]],
    ]
    assert str(some["text"].error(2, "odd")).endswith("a.jsonl line 3, column 'text': odd")


@pytest.mark.parametrize("count", [2, 7, 64])
def test_parts_hold_each_row_once_and_are_fair_samples(count):
    rows = np.arange(200_003)
    parts = [own["n"].values.to_numpy() for own in parts_of(read_table({"n": rows}, []), count)]
    assert np.array_equal(np.sort(np.concatenate(parts)), rows)
    for part in parts:  # whether labels are sorted, or take turns
        assert abs((part < 100_000).mean() - 0.5) < 0.02 and abs((part % 2).mean() - 0.5) < 0.05


def test_each_pass_over_parts_draws_every_row_once_in_a_new_order():
    mixture = Mixture({"a": Source({"train": 50}, parts=[20, 17, 13])}, TrainOptions(steps=25, batch_size=8))
    passes = np.concatenate([plan.rows["a"] for plan in mixture.plans(0, {})]).reshape(4, 50)
    assert (np.sort(passes) == np.arange(50)).all() and len(np.unique(passes, axis=0)) == 4
    assert mixture.plan(9, {"a": 72}).rows["a"].tolist() == passes.ravel()[72:80].tolist()


@pytest.mark.parametrize("on_decoder", [False, True])
def test_every_kind_learns_and_scores_the_same_in_parts(on_decoder, encoder, decoder, shrink, tmp_path):
    rows = sorted(tickets.rows(130), key=lambda row: row["intent"])
    splits = {
        "train": saved(tmp_path / "a.jsonl", rows),
        "validation": saved(tmp_path / "b.jsonl", rows[::2]),
    }
    tasks = {
        "intent": {"kind": "classify", "class_weight": "sqrt"},
        "flags": "multilabel",
        "price": "regress",
        "size": "ordinal",
        "things": "spans",
        "named": {"kind": "choose", "choices": ["first", "second"]},
        "slots": {"kind": "tag", "dataset": "words"},
        "lm": "language_model",
    }
    tasks = {"intent": "class_token", "reply": "generate", "lm": "language_model"} if on_decoder else tasks
    tasks = {
        n: {"dataset": "texts"} | ({"kind": own} if isinstance(own, str) else own) for n, own in tasks.items()
    }
    datasets = {"texts": splits | {"inputs": "text"}} | (
        {} if on_decoder else {"words": splits | {"inputs": "tokens"}}
    )
    text = {"pretrained": decoder if on_decoder else encoder, "max_length": 24 if on_decoder else 10}
    config = {"datasets": datasets, "tasks": tasks, "model": {"text": text}}

    def outcome():
        workload = runs.workload(config)
        split, scores = workload.examples["texts"]["train"], evaluate(Crew(workload), "validation")
        return len(split.parts), split.notes(), numbers(scores), scores["intent"]["mistakes"][0]["text"]

    one, notes, scores, worst = outcome()
    shrink()
    several, *found = outcome()
    assert (one, several) == (1, 4)
    assert found == [notes, {task: pytest.approx(own, rel=1e-4) for task, own in scores.items()}, worst]


def test_a_second_run_encodes_nothing_until_the_file_or_a_setting_changes(shrink, tmp_path, capsys):
    def encodes(**table):
        plait.train(customers.config(tmp_path / "a.csv", table=table, steps=8, batch_size=16))
        return "Encoding" in capsys.readouterr().err

    shrink(200)
    customers.rows(500).write_csv(tmp_path / "a.csv")
    assert [encodes(), encodes(), encodes(numbers="standard")] == [True, False, True]
    (tmp_path / "a.csv").write_text((tmp_path / "a.csv").read_text().replace("north", "NORTH"))
    assert encodes()


def test_a_file_in_the_cache_trains_as_the_same_rows_in_memory(shrink, tmp_path):
    shrink(150)
    (frame := customers.rows(500)).write_parquet(tmp_path / "a.parquet")
    first, second = (
        plait.train(customers.config(own, {"validation": 0.1}, steps=40, batch_size=16))
        for own in (frame, tmp_path / "a.parquet")
    )
    runs.assert_equal_weights(runs.weights(first.network), runs.weights(second.network), tolerance=0)


def killed_in_parts(write, *arguments):
    for module in ("parts", "opening"):
        pytest.MonkeyPatch().setattr(f"plait.data.{module}.PART_ROWS", 100)
    launch.cli_killed_at(write, *arguments)


def test_a_run_that_is_killed_resumes_to_the_same_bits_with_or_without_its_cache(shrink, tmp_path):
    shrink(100)
    customers.rows(450).write_csv(tmp_path / "a.csv")
    options = {"steps": 40, "batch_size": 32, "log_every": 3, "eval_every": 7, "checkpoint_every": 5}
    config, cache = tmp_path / "exp.yaml", tmp_path / "cache"
    config.write_text(json.dumps(customers.config("a.csv", {"validation": 0.1}, **options)))

    def checkpoint_after_a_kill(write):
        line = ["train", config, "-o", tmp_path / "b"]
        process = launch.start(killed_in_parts, write, *line, PLAIT_CACHE=cache)
        assert launch.finish(process) == -signal.SIGKILL
        return max((int(path.name[5:]) for path in tmp_path.glob("b/checkpoints/step-*")), default=0)

    assert checkpoint_after_a_kill(4) == 0 and list(cache.glob("*-draft"))  # while the cache is written
    first = checkpoint_after_a_kill(70)
    assert 0 < first < checkpoint_after_a_kill(30) < 40
    shutil.rmtree(cache)
    plait.train(config, tmp_path / "b")
    assert list(cache.glob("*.entry"))
    plait.train(config, tmp_path / "a")
    assert runs.outcome(tmp_path / "b") == runs.outcome(tmp_path / "a")


def test_a_rare_flag_and_a_lone_gap_survive_the_sampling_of_numbers(shrink, monkeypatch):
    monkeypatch.setattr("plait.inputs.table.survey.NUMBERS_KEPT", 20)
    shrink(100)
    frame = customers.rows(400).with_columns(balance=pl.Series([0.0] * 200 + [1.0, None] + [0.0] * 198))
    learnt = Experiment(load_config(customers.config(frame))).blueprint()[0].modalities["table"].learnt
    assert learnt.numbers["balance"].gaps and learnt.numbers["balance"].deviation[0] > 0
    assert learnt.categories["plan"].known == sorted(customers.PLANS)


@pytest.mark.parametrize("keys", [{}, {"group_by": "customer"}])
def test_a_share_of_a_large_table_parts_no_copies_and_no_group(keys, shrink, tmp_path):
    shrink(100)
    rows = [
        {"text": f"Note {n % 300}" + " " * (n // 300), "customer": n % 50, "label": n % 3} for n in range(900)
    ]
    dataset = {"train": saved(tmp_path / "a.jsonl", rows), "inputs": "text", "test": 0.2, "validation": 0.1}
    config = {"datasets": {"data": dataset | keys}, "tasks": {"label": "classify"}}
    tables = Experiment(load_config(config)).tables["data"]
    sides = [set(own[keys.get("group_by", "text")].texts().str.strip_chars()) for own in tables.values()]
    assert sum(map(len, sides)) == len(set.union(*sides)) and sum(map(len, tables.values())) == 900
    assert [len(tables[split]) for split in ("test", "validation")] == pytest.approx([180, 90], abs=18)


def test_a_file_that_changes_while_it_is_read_is_not_kept(shrink, tmp_path, monkeypatch):
    def digest_and_change(files):
        files[0].write_text("n\n" + "2\n" * 101)
        return "digest"

    shrink()
    (tmp_path / "a.csv").write_text("n\n" + "1\n" * 100)
    monkeypatch.setattr("plait.data.opening._digest", digest_and_change)
    with pytest.raises(plait.PlaitError, match="changed while it was read"):
        open_table(tmp_path / "a.csv", [], FileOptions(), "")
    assert not list(tmp_path.glob("cache/*.entry"))
