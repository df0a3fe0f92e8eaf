import json

import pandas as pd
import polars as pl
import pytest
from support import customers, runs, tickets

import plait
from plait.experiment.config import load_config
from plait.experiment.experiment import Experiment


@pytest.fixture
def flawed(encoder):
    train = [
        {"text": f"buy {n % 10} {n // 10}", "label": "a" if n < 57 else "b" if n < 60 else None}
        for n in range(80)
    ]
    test = [
        {"text": "BUY  1 0", "label": "a"},
        {"text": "fix my sofa", "label": "c"},
        {"text": "my " * 20, "label": "a"},
    ]
    return {
        "datasets": {
            "mail": {"train": train, "validation": None, "test": test},
            "chat": {
                "train": [{"tokens": ["fix", "my", "sofa"], "size": n} for n in range(20)],
                "validation": None,
            },
        },
        "tasks": {
            "label": {"kind": "classify", "dataset": "mail"},
            "size": {"kind": "regress", "dataset": "chat"},
        },
        "model": {"text": {"pretrained": encoder, "max_length": 12}},
        "train": {"steps": 30, "batch_size": 10, "device": "cpu"},
    }


def test_counts_cuts_leaks_and_shares(flawed):
    found = plait.check(flawed)
    mail, chat = found["datasets"].values()
    assert mail["tasks"]["label"]["splits"] == {
        "train": {"labelled": 60, "labels": {"a": 57, "b": 3}, "unseen": {}},
        "test": {"labelled": 3, "labels": {"a": 2, "c": 1}, "unseen": {"c": 1}},
    }
    assert mail["splits"]["test"] == {
        "rows": 3,
        "lengths": {"text": {"median": 5, "95%": 22, "longest": 22, "max_length": 12, "longer": 1}},
    }
    assert [(own["trained_in"], own["rows"]) for own in found["overlaps"]] == [("mail", 1), ("chat", 1)]
    # Rates of 80 and 20, by their square roots, share 300 drawn rows two to one.
    assert [own[key] for own in (mail, chat) for key in ("share_of_steps", "passes")] == pytest.approx(
        [2 / 3, 2.5, 1 / 3, 5]
    )


def test_training_says_the_same_briefly(flawed, capsys):
    warnings = plait.check(flawed)["warnings"]
    plait.train(flawed, overrides=["train.steps=1"])
    said = capsys.readouterr().err
    assert "67% of the steps" in said and all(warning in said for warning in warnings)
    for cause in [
        "are cut to 12 tokens",
        "never in training",
        "under 5 times ('b')",
        "training rows of 'chat'",
    ]:
        assert sum(cause in warning for warning in warnings) == 1


def test_the_command_prints_tables_or_json(encoder, tmp_path):
    config = tickets.write(tmp_path, encoder)
    assert ["rows", "120", "30", "25"] in [line.split() for line in runs.invoke("check", config).splitlines()]
    assert json.loads(runs.invoke("check", config, "train.steps=7", "--json"))["steps"] == 7


def test_a_task_with_no_labels_in_one_of_its_datasets_is_printed(tmp_path):
    customers.rows(60).write_csv(tmp_path / "all.csv")
    customers.rows(20, 1).drop("spend").write_csv(tmp_path / "some.csv")
    datasets = {"all": {"train": "all.csv"}, "some": {"test": "some.csv"}}
    config = {
        "datasets": {name: splits | {"inputs": customers.INPUTS} for name, splits in datasets.items()},
        "tasks": {
            "leaves": {"kind": "classify", "dataset": ["all", "some"]},
            "spend": {"kind": "regress", "dataset": ["all", "some"]},
        },
    }
    (tmp_path / "exp.yaml").write_text(json.dumps(config))
    assert "some, test: no row has a label for 'spend'" in runs.invoke("check", tmp_path / "exp.yaml")


def test_the_usual_share_holds_out_no_more_than_is_scored():
    config = customers.config(customers.rows(500), {"validation": "auto", "eval_rows": 10})
    splits = plait.check(config)["datasets"]["people"]["splits"]
    assert {split: own["rows"] for split, own in splits.items()} == {"train": 490, "validation": 10}


def test_rows_that_were_copied_to_balance_a_table_stay_on_one_side():
    config = customers.config(pl.concat([customers.rows(300)] * 3), {"validation": 0.2})
    train, held = (set(own.frame.rows()) for own in Experiment(load_config(config)).tables["people"].values())
    assert held and not train & held


@pytest.mark.parametrize(
    ("kind", "count", "cause"), [("classify", 500, "500 different"), ("multilabel", 10_001, "limit")]
)
def test_free_text_is_no_class(kind, count, cause):
    rows = {"text": ["a"] * count, "label": [f"note {n}" for n in range(count)]}
    with pytest.raises(plait.PlaitError, match=f"{cause}.*free text"):
        plait.check(tickets.single("never loaded", rows, kind))


def test_splits_may_be_sheets_of_one_workbook(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "people.xlsx") as book:
        for name, count in {"Old": 30, "New": 12}.items():
            customers.rows(count, count).to_pandas().to_excel(book, sheet_name=name, index=False)
    config = customers.config(path, {"sheet": "Old", "validation": {"path": path, "sheet": "New"}})
    splits = plait.check(config)["datasets"]["people"]["splits"]
    assert [own["rows"] for own in splits.values()] == [30, 12]
