import random
import shutil

import numpy as np
import pandas as pd
import pytest
from support import models, tickets

import plait

TEXTS = [row["text"] for row in tickets.rows(30, seed=7)]


@pytest.fixture(scope="module")
def model(trained):
    return plait.load(trained)


def test_a_lone_text_feeds_every_task_in_one_pass_and_gives_its_words(model):
    passes = []
    hook = model.network.encoder["text"].register_forward_hook(
        lambda _, packs, __: passes.append(len(packs[0].ids))
    )
    (row,) = model.predict(["please return the lamp cover, thanks"])
    hook.remove()
    assert passes == [1]
    assert row["words"] == ["please", "return", "the", "lamp", "cover", ",", "thanks"]
    assert (row["intent"], row["slots"][3:5], len(row["slots"])) == ("refund", ["B-thing", "I-thing"], 7)
    assert row.keys() == {"intent", "words", "slots", "flags", "price"}


def test_every_way_to_give_the_same_text_agrees(model):
    expected = model.predict(TEXTS, ["intent", "flags"])
    words = [text.split() for text in TEXTS]
    for data in (
        words,
        {"tokens": words},
        {"text": words},
        {"tokens": TEXTS},
        {" Text": TEXTS},
        pd.Series(TEXTS),
    ):
        assert model.predict(data, ["intent", "flags"]) == expected
    assert "words" not in model.predict(words)[0]


def test_order_and_batch_size_change_nothing(model):
    expected = model.predict(TEXTS)
    for actual in (
        model.predict(TEXTS[::-1])[::-1],
        model.predict(TEXTS, batch_size=1),
        model.predict(TEXTS * 20)[-30:],
    ):
        assert [row | {"price": pytest.approx(row["price"])} for row in actual] == expected
    np.testing.assert_allclose(model.embed(TEXTS[::-1], batch_size=4)[::-1], model.embed(TEXTS), atol=1e-5)


def test_any_text_gets_one_prediction_and_any_word_one_tag(model):
    chance = random.Random(0)
    alphabet = "ab \t\n\u200b\u0301\ufe0f\x00é中😀[]#"
    texts = ["", None, *("".join(chance.choices(alphabet, k=chance.randint(1, 200))) for _ in range(60))]
    assert [len(row["slots"]) - len(row["words"]) for row in model.predict(texts)] == [0] * 62
    lists = [[], *(text.split("a") for text in texts[2:])]
    assert [len(row["slots"]) for row in model.predict(lists)] == list(map(len, lists))
    assert model.predict([]) == []
    assert model.predict([""], "slots") == [{"words": [], "slots": []}]


def test_probabilities(model):
    (row,) = model.predict({"id": ["007"], "text": ["fix sofa now"]}, probabilities=True, keep="id")
    chances = row["intent_probabilities"]
    assert (row["id"], max(chances, key=chances.get), sum(chances.values())) == (
        "007",
        "repair",
        pytest.approx(1),
    )
    assert [sum(word.values()) for word in row["slots_probabilities"]] == pytest.approx([1, 1, 1])
    assert model.predict_proba(["fix sofa now"], "intent") == [{"intent": chances}]


def test_tasks_that_lack_their_inputs_are_skipped_by_name(config, capsys):
    for split in ("train", "validation"):
        config["datasets"]["reviews"][split] = [
            row | {"title": "hello"} for row in config["datasets"]["reviews"][split]
        ]
    model = plait.train(config, overrides=["datasets.reviews.inputs=[title, text]"])
    assert model.predict(["buy lamp"])[0].keys() == {"intent", "words", "slots"}
    assert "Skipped: flags needs 'title', 'text'; price needs" in capsys.readouterr().err
    assert model.predict([("hello", "buy lamp")]) == model.predict([{"text": "buy lamp", "title": "hello"}])
    with pytest.raises(plait.PlaitError, match="price needs 'title', 'text'"):
        model.predict(["buy lamp"], ["intent", "price"])


def test_new_files_are_read_as_the_training_files_were(encoder, tmp_path):
    (tmp_path / "rows.tsv").write_text("a\tlamp\n?\t?\nb\tsofa\n")
    dataset = {"columns": ["label", "text"], "missing": ["?"]}
    model = plait.train(tickets.single(encoder, tmp_path / "rows.tsv", "classify", dataset=dataset))
    assert model.evaluate(tmp_path / "rows.tsv")["label"]["rows"] == 2
    np.testing.assert_array_equal(
        model.embed(tmp_path / "rows.tsv"), model.embed({"text": ["lamp", "?", "sofa"]})
    )
    assert not np.allclose(*model.embed(["?", ""]))


@pytest.mark.parametrize("architecture", ["roberta", "modernbert", "gpt2", "llama", "mpnet", "t5"])
def test_a_saved_model_needs_nothing_but_its_folder(architecture, tmp_path):
    folder = models.save(architecture, tmp_path / "pretrained")
    model = plait.train(tickets.config(folder))
    model.save(tmp_path / "model")
    shutil.rmtree(folder)
    assert plait.load(tmp_path / "model").predict(TEXTS, probabilities=True) == model.predict(
        TEXTS, probabilities=True
    )


def test_saving_overwrites_only_a_model_and_only_when_asked(model, tmp_path):
    model.save(tmp_path / "model")
    with pytest.raises(plait.PlaitError, match="overwrite=True"):
        model.save(tmp_path / "model")
    with pytest.raises(plait.PlaitError, match="is no model"):
        model.save(tmp_path, overwrite=True)
    model.save(tmp_path / "model", overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("plait.json", '{"format": 99}', "Upgrade Plait"),
        ("plait.json", "{", "damaged"),
        ("model.safetensors", "", "damaged"),
        ("tokenizer.json", "{", "damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(trained, tmp_path, name, content, message):
    shutil.copytree(trained / "model", tmp_path / "model")
    (tmp_path / "model" / name).write_text(content)
    with pytest.raises(plait.PlaitError, match=message):
        plait.load(tmp_path / "model")


def test_tasks_with_columns_of_one_name_are_told_apart(encoder):
    rows = {"a": ["lamp", "sofa"], "b": ["red", "old"], "label": [0, 1]}
    inputs = {"first": "a", "second": "b", "pair": ["a", "b"], "other_pair": ["c", "d"]}
    config = {
        "datasets": {
            n: {"train": rows | {"c": rows["a"], "d": rows["b"]}, "inputs": own} for n, own in inputs.items()
        },
        "tasks": {name: {"kind": "classify", "dataset": name, "target": "label"} for name in inputs},
    }
    model = plait.train(config, overrides=[f"model.text.pretrained={encoder}", "train.steps=1"])
    assert list(model.evaluate({"b": ["red"], "label": [1]})) == ["second"]
    assert model.predict([("lamp", "red")])[0].keys() >= {"pair", "other_pair"}
