"""`model.init`."""

import json

import numpy as np
import polars as pl
import pytest
from support import customers, runs, tickets

import plait
from plait import PlaitError

HELD_OUT = tickets.rows(60, 9)


def continued(run, rows, tasks, inputs="text", model=None, **train):
    return {
        "datasets": {"reviews": {"train": rows, "validation": rows[:30], "inputs": inputs}},
        "tasks": tasks,
        "model": {"init": str(run), **(model or {})},
        "train": {"steps": 1, "device": "cpu"} | train,
    }


def untrained(config):
    workload = runs.workload(config)
    return plait.Model(workload.blueprint, workload.module)


def test_labels_are_matched_by_value_and_heads_grow(trained):
    rows = [
        row | {"intent": "cancel" if n % 2 else "repair", "price": 1.0 * n}
        for n, row in enumerate(tickets.rows(40))
    ]
    old, new = (
        plait.load(trained),
        untrained(continued(trained, rows, {"intent": "classify", "price": "regress", "size": "ordinal"})),
    )
    assert new.tasks == [*old.tasks, "size"]
    before, after = old.predict(HELD_OUT, probabilities=True), new.predict(HELD_OUT, probabilities=True)
    for was, now in zip(before, after, strict=True):
        assert (now["slots"], now["flags"], now["price"]) == (
            was["slots"],
            was["flags"],
            pytest.approx(was["price"]),
        )
        added = now["intent_probabilities"].pop("cancel")
        assert {k: v / (1 - added) for k, v in now["intent_probabilities"].items()} == pytest.approx(
            was["intent_probabilities"], abs=1e-4
        )


def test_tasks_without_data_are_held_or_frozen_and_their_drift_is_reported(trained, tmp_path):
    rows = [row | {"long": len(row["tokens"]) > 6} for row in tickets.rows(150, 4)]
    before = plait.load(trained).evaluate(HELD_OUT)

    def after(name, model=None, **more):
        config = continued(
            trained,
            rows,
            {"long": "classify"},
            model=model,
            steps=120,
            batch_size=16,
            optimizer={"learning_rate": 5e-3},
            **more,
        )
        results = plait.train(config, tmp_path / name).results["validation"]
        return results, plait.load(tmp_path / name).evaluate(HELD_OUT)

    results, scores = after("hold")
    assert results["long"]["accuracy"] > 0.85
    assert results["intent"]["unchanged"] > 0.95 and results["price"]["drift"] > 0
    for task, metric in [("intent", "accuracy"), ("slots", "f1"), ("price", "r2")]:
        assert scores[task][metric] > before[task][metric] - 0.05

    results, scores = after("freeze", {"keep": "freeze"})
    assert scores == before
    assert results["price"]["drift"] == pytest.approx(0, abs=1e-4)


def test_new_categories_get_rows_and_old_ones_keep_theirs(tmp_path):
    table = {"wide": True, "crosses": [["plan", "region"]]}
    old = plait.train(customers.config(table=table, body="mmoe", steps=40), tmp_path / "old")
    rows = customers.rows(200, 5).with_columns(pl.col("plan").replace("plus", "a new one"), pl.col("age") + 9)
    config = continued(
        tmp_path / "old",
        rows,
        {"leaves": "classify", "plan_of": {"kind": "regress", "target": "spend"}},
        customers.INPUTS,
    )
    new, known = untrained(config), customers.rows(50, 6)
    assert new.blueprint.modalities["table"].learnt.categories["plan"].known == [
        *customers.PLANS,
        "a new one",
    ]
    np.testing.assert_allclose(
        *([row["spend"] for row in own.predict(known, "spend")] for own in (new, old)), rtol=1e-6
    )

    config["train"]["steps"], config["model"]["keep"] = 20, "freeze"
    frozen = plait.train(config)
    np.testing.assert_allclose(
        *([row["spend"] for row in own.predict(known, "spend")] for own in (frozen, old)), rtol=1e-6
    )
    assert frozen.evaluate(rows)["plan_of"]["r2"] > new.evaluate(rows)["plan_of"]["r2"]


def test_a_decoder_keeps_its_task_tokens_and_gains_more(decoder, tmp_path):
    rows = tickets.rows(20)
    old = plait.train(tickets.single(decoder, rows, "generate", name="reply", steps=5), tmp_path)
    new = untrained(continued(tmp_path, rows, {"reply": "generate", "intent": "class_token"}))
    assert new.generate(["buy lamp"]) == old.generate(["buy lamp"])
    assert np.isfinite(new.evaluate(rows)["intent"]["loss"])


@pytest.mark.parametrize(
    ("tasks", "more", "message"),
    [
        ({"intent": "multilabel"}, {}, "of the kind classify in model.init"),
        (
            {"intent": "classify"},
            {"model": {"text": {"pooling": "max"}}},
            "model.text.pooling comes from model.init",
        ),
        ({"intent": "classify"}, {"inputs": ["text", "price"]}, "reads no table"),
        ({"lm": "language_model"}, {}, "has no encoder.text.language_head"),
    ],
)
def test_mistakes(trained, tasks, more, message):
    with pytest.raises(PlaitError, match=message):
        plait.train(continued(trained, tickets.rows(9), tasks, **more))


def test_a_run_cannot_replace_the_model_that_it_continues(trained):
    with pytest.raises(PlaitError, match="would replace it"):
        plait.train(continued(trained, tickets.rows(9), {"intent": "classify"}), trained, restart=True)


def test_inherited_options_are_written_out_so_that_the_config_repeats_the_run(encoder, tmp_path):
    rows = tickets.rows(20)
    plait.train(
        tickets.single(encoder, rows, {"kind": "tag", "crf": True}, "tokens", "slots"), tmp_path / "old"
    )
    pl.DataFrame(rows).write_ndjson(tmp_path / "rows.jsonl")
    config = continued(tmp_path / "old", rows, {"slots": "tag"}, "tokens")
    config["datasets"]["reviews"] |= {"train": tmp_path / "rows.jsonl", "validation": 0.3}
    results = plait.train(config, tmp_path / "new").results
    assert plait.train(tmp_path / "new/config.yaml").results == results
    assert json.loads(runs.invoke("evaluate", tmp_path / "new", "--json")) == results["validation"]


def test_a_task_whose_columns_the_new_data_lacks_is_frozen(tmp_path):
    old, rows = plait.train(customers.config(steps=20), tmp_path), customers.rows(60, 2)
    new = plait.train(continued(tmp_path, rows, {"leaves": "classify"}, ["plan", "region"], steps=20))
    assert new.predict(rows, "spend") == old.predict(rows, "spend")
