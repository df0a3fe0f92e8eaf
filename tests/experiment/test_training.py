import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from datasets import Dataset
from support import runs, tickets
from support.runs import SGD

import plait
from plait.experiment.config import load_config
from plait.experiment.experiment import Experiment


def test_every_task_learns_beside_the_others(trained):
    """Among them a classifier, and a regression on values near 100,000."""
    scores = json.loads((trained / "results.json").read_text())["test"]
    assert min(scores["intent"]["accuracy"], scores["slots"]["f1"], scores["flags"]["macro_f1"]) > 0.85
    assert scores["price"]["r2"] > 0.85


def test_the_log_has_running_totals_and_training_metrics(trained):
    lines = runs.log(trained)
    assert [(line["step"], line["rows"]) for line in lines] == [(50, 1600), (100, 3200), (150, 4800)]
    assert [line["seconds"] for line in lines] == sorted(line["seconds"] for line in lines)
    assert lines[-1]["tasks"]["intent"] == {
        "rows": 800,
        "loss": pytest.approx(0, abs=0.2),
        "accuracy": pytest.approx(1, abs=0.05),
        "steps": 150,
    }


def test_the_resolved_config_repeats_the_run(encoder, tmp_path):
    overrides = ["train.optimizer={}", "train.epochs=0.5", "train.mixing=mixed"]
    plait.train(tickets.write(tmp_path, encoder), tmp_path / "a", overrides=overrides)
    resolved = load_config(tmp_path / "a/config.yaml")
    assert (resolved.model.text.max_length, resolved.model.text.pooling) == (66, "mean")
    assert resolved.train.optimizer.learning_rate < resolved.train.optimizers["heads"].learning_rate
    plait.train(tmp_path / "a/config.yaml", tmp_path / "b")
    for name in ("config.yaml", "model/model.safetensors", "results.json"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


@pytest.mark.parametrize("mixing", ["joint", "interleaved", "mixed"])
def test_micro_batches_give_the_gradient_of_the_whole_batch(config, mixing):
    """With rows of unequal length, partly labelled rows, and sample and class weights."""
    for number, row in enumerate(config["datasets"]["commands"]["train"]):
        row |= {"w": number % 3} | ({"slots": None} if number % 4 else {})
    config["datasets"]["commands"]["sample_weight"] = "w"
    config["tasks"]["intent"]["class_weight"] = {"refund": 5}
    config["model"]["dropout"] = 0
    config["train"] |= SGD | {
        "mixing": mixing,
        "batch_size": 10,
        "optimizer": {"kind": "sgd", "learning_rate": 0.05},
    }
    whole, *split = (
        runs.weights(plait.train(config, overrides=[f"train.micro_batch_size={size}"]).network)
        for size in ("null", 1, 7)
    )
    for own in split:
        runs.assert_equal_weights(own, whole)


def test_all_the_text_of_a_step_is_one_pass(config):
    workload = Experiment(load_config(config)).new_workload()
    (batch,) = workload.prepare("train", {"commands": np.arange(5), "reviews": np.arange(3)}, None)
    rows = config["datasets"]["commands"]["train"][:5] + config["datasets"]["reviews"]["train"][:3]
    assert sorted(batch.content.feed.batches["text"].ids.lengths) == sorted(
        len(row["tokens"]) + 2 for row in rows
    )
    assert batch.weights == {
        ("intent", "loss"): 5,
        ("slots", "loss"): sum(len(row["tokens"]) for row in rows[:5]),
        ("flags", "loss"): 3,
        ("price", "loss"): 3,
    }


def test_rate_0_and_weight_0_are_scored_but_never_trained(config, tmp_path):
    config["datasets"]["reviews"]["rate"] = 0
    config["tasks"]["slots"]["weight"] = 0
    short, long = plait.train(config), plait.train(config, tmp_path, overrides=["train.steps=8"])
    assert list(long.results["validation"]) == ["intent", "slots", "flags", "price"]
    assert [list(line["tasks"]) for line in runs.log(tmp_path)] == [["intent"]]
    for task in ("slots", "flags", "price"):
        runs.assert_equal_weights(
            *(runs.weights(model.network.heads[task]) for model in (short, long)), tolerance=0
        )


def test_one_head_is_scored_on_several_datasets_and_by_other_tasks(config):
    other = [
        {"text": row["text"], "intent": row["intent"], "gold": row["intent"]}
        for row in tickets.rows(11, seed=5)
    ]
    config["datasets"]["other"] = {"validation": other, "inputs": "text"}
    config["tasks"]["intent"]["dataset"] = ["commands", "other"]
    config["tasks"]["check"] = {"kind": "classify", "head": "intent", "dataset": "other", "target": "gold"}
    config["train"]["select"] = ["intent/other/accuracy", "check/loss"]
    model = plait.train(config)
    intent, check = model.results["validation"]["intent"], model.results["validation"]["check"]
    assert (intent["rows"], intent["commands/rows"], intent["other/rows"]) == (41, 30, 11)
    assert intent["loss"] == pytest.approx((30 * intent["commands/loss"] + 11 * check["loss"]) / 41)
    assert "check" not in model.tasks


def test_every_word_of_a_long_row_is_trained_on_and_scored(encoder):
    rows = [{"tokens": ["old"] * (39 - n) + ["lamp"], "label": ["O"] * (39 - n) + ["B-x"]} for n in range(8)]
    options = {"steps": 30, "optimizer": {"learning_rate": 0.01}}
    config = tickets.single(encoder, rows, "tag", "tokens", dataset={"validation": rows}, **options)
    model = plait.train(config, overrides=["model.text.max_length=16"])
    assert model.results["validation"]["label"]["f1"] == 1
    assert model.predict([rows[0]["tokens"]]) == [{"label": rows[0]["label"]}]


def test_cuts_and_unseen_labels_are_reported(encoder, capsys):
    test = [{"text": "old " * 99, "label": "c"}, {"text": "lamp", "label": "c"}]
    config = tickets.single(
        encoder, {"text": ["lamp", "sofa"], "label": ["a", "b"]}, "classify", dataset={"test": test}
    )
    assert plait.train(config).results["test"]["label"]["accuracy"] == 0
    said = capsys.readouterr().err
    assert "1 of 2 rows are cut to 66 tokens" in said
    assert "2 labels of 'label' were never in training, and count as wrong ('c')" in said


def test_every_kind_of_table_trains_the_same_model(encoder, tmp_path):
    frame = pl.DataFrame(tickets.rows(20)).select("text", label="intent")
    frame.write_csv(tmp_path / "rows.csv")
    frame.write_parquet(tmp_path / "rows.parquet")
    columns = frame.to_dict(as_series=False)
    sources = [frame, pd.DataFrame(columns), Dataset.from_dict(columns), *tmp_path.iterdir()]
    first, *others = (
        runs.weights(plait.train(tickets.single(encoder, own, "classify")).network) for own in sources
    )
    for own in others:
        runs.assert_equal_weights(own, first, tolerance=0)


def test_held_out_shares_never_share_an_input_with_training(config):
    config["datasets"]["reviews"] |= {"train": tickets.rows(100) * 2, "validation": "auto", "test": 0.2}
    tables = Experiment(load_config(config)).tables["reviews"]
    texts = {split: set(table["text"].texts()) for split, table in tables.items()}
    assert sum(map(len, texts.values())) == len(set.union(*texts.values()))
    assert [len(tables[split]) for split in ("train", "validation", "test")] == pytest.approx(
        [140, 20, 40], abs=4
    )


def test_tasks_may_have_any_columns_name(encoder):
    config = tickets.single(
        encoder, {"text": ["a", "b"], "type": ["x", "y"], "a.b": [1, 2]}, "classify", name="type"
    )
    config["tasks"]["a.b"] = "regress"
    assert list(plait.train(config).predict(["a"])[0]) == ["type", "a.b"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("datasets.reviews.train=nowhere.csv", r"dataset 'reviews': There is no file .*nowhere\.csv"),
        ("datasets.reviews.train={text: []}", "has no rows"),
        ("datasets.reviews.inputs=txt", "no column 'txt'. Did you mean 'text'"),
        ("datasets.reviews.inputs=[text, price]", "both an input and the target"),
        ("datasets.reviews.sample_weight=intent", r"row 1, column 'intent'.* not a number"),
        ("datasets.reviews.train=null", "name that task as `head`"),
        ("datasets.commands.inputs={text: text}", "needs the input kind `words`"),
        (
            "datasets.commands.train={tokens: [[a, b], [a]], slots: [[O], [B]], intent: [a, b]}",
            r"row 1, column 'slots': 1 labels for 2 words",
        ),
        (
            "datasets.reviews.train=[{text: a, flags: [a], price: null}]",
            "task 'price': no row .* has a label",
        ),
        ("tasks.intent.target=intnt", "Did you mean 'intent'"),
        ("tasks.intent.metric=acuracy", "Did you mean 'accuracy'"),
        ("train.select=intent/acuracy", "Did you mean 'intent/accuracy'"),
        ("train.device=gpu", "cannot use 'gpu'"),
        ("model.text.pretrained=./no/such/model", "cannot load"),
        ("model.text.max_length=100", "reads at most 66 tokens"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(config, tmp_path, override, message):
    with pytest.raises(plait.PlaitError, match=message):
        plait.train(config, tmp_path / "run", overrides=[override])
    assert not (tmp_path / "run").exists()


def test_a_folder_of_the_users_is_never_overwritten(config, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(plait.PlaitError, match="in the way"):
        plait.train(config, tmp_path, restart=True)
    assert (tmp_path / "config.yaml").read_text() == "mine"


def test_real_commands_train_a_small_pretrained_encoder(real_data):
    splits = {
        "train": real_data / "snips/dev.jsonl",
        "validation": None,
        "test": real_data / "snips/test.jsonl",
    }
    config = {"datasets": {"snips": splits}, "tasks": {"intent": "classify", "slots": "tag"}}
    model = plait.train(
        config, overrides=["model.text.pretrained=google/bert_uncased_L-2_H-128_A-2", "train.epochs=12"]
    )
    assert model.results["test"]["intent"]["accuracy"] > 0.9
    assert model.results["test"]["slots"]["f1"] > 0.6


def test_a_share_holds_no_row_that_another_dataset_teaches_the_same_head(encoder):
    rows = tickets.rows(200)
    config = tickets.single(encoder, rows, {"kind": "classify", "dataset": ["data", "more"]}, name="intent")
    config["datasets"]["more"] = {"train": rows[:100] + tickets.rows(100, seed=9), "inputs": "text"}
    tables = Experiment(load_config(config)).tables
    held = set(tables["more"]["validation"]["text"].texts())
    assert len(held) > 15 and not held & set(tables["data"]["train"]["text"].texts())


def test_a_share_of_changed_data_is_not_scored(encoder, tmp_path):
    rows = pl.DataFrame(tickets.rows(60)).select("text", label="intent")
    rows.write_csv(tmp_path / "rows.csv")
    plait.train(
        tickets.single(encoder, tmp_path / "rows.csv", "classify", dataset={"test": 0.2}), tmp_path / "run"
    )
    assert "accuracy" in runs.invoke("evaluate", tmp_path / "run")
    rows[1:].write_csv(tmp_path / "rows.csv")
    with pytest.raises(plait.PlaitError, match="has changed"):
        runs.invoke("evaluate", tmp_path / "run")


@pytest.mark.parametrize(
    ("labels", "body", "rate"), [(10, "none", 3e-3), (11, "none", 1e-2), (11, "mlp", 3e-3)]
)
def test_only_many_classes_directly_on_a_narrow_encoder_learn_faster(encoder, labels, body, rate):
    rows = [{"text": "buy the lamp", "label": f"class {n}"} for n in range(labels)]
    config = tickets.single(encoder, rows, {"kind": "classify"})
    config["model"]["body"] = body
    assert runs.workload(config).usual_optimizers()["heads"] == {"learning_rate": rate}


def test_splits_of_one_file_warn_of_it_once(tmp_path, capsys):
    lines = [f"{'train' if n < 30 else 'test'},{n},{n % 2}" for n in range(40)]
    (path := tmp_path / "rows.csv").write_text("\n".join(["part,size,y", *lines, "Total,780,20"]))
    splits = {name: {"path": str(path), "where": {"part": name}} for name in ("train", "test")}
    config = {"datasets": {"rows": splits | {"inputs": ["size"]}}, "tasks": {"y": {"kind": "classify"}}}
    for _ in range(2):
        assert len(Experiment(load_config(config)).tables["rows"]["test"]) == 10
        assert capsys.readouterr().err.count("skipped as a row of totals") == 1
