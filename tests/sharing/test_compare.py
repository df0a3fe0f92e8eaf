"""Verdicts on cases that were built to have one."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import customers, runs, tickets

import plait
from plait import PlaitError
from plait.experiment.comparing import grouping, verdict

COLUMNS = [f"x{n}" for n in range(12)]


def rows(count, seed):
    x = np.random.default_rng(seed).normal(size=(count, 12))
    others = {f"other{n}": x[:, 2 + 2 * n] + x[:, 3 + 2 * n] for n in range(4)}
    return pl.DataFrame(x, COLUMNS).with_columns(
        curved=x[:, 0] * x[:, 1], straight=x[:, 0] - x[:, 1], **others
    )


def config(datasets, tasks, layers):
    return {
        "datasets": {name: {"validation": None, "inputs": COLUMNS} | own for name, own in datasets.items()},
        "tasks": {name: {"kind": "regress"} | own for name, own in tasks.items()},
        "model": {"table": {"numbers": "standard"}, "body": {"layers": layers}, "dropout": 0.0},
        "train": {
            "steps": 150,
            "mixing": "joint",
            "optimizer": {"learning_rate": 0.02},
            "loggers": [],
            "device": "cpu",
        },
    }


def test_a_scarce_task_is_helped_by_its_plentiful_twin(tmp_path):
    datasets = {
        "few": {"train": rows(30, 0), "test": rows(300, 1)},
        "many": {"train": rows(2000, 2), "batch_size": 128},
    }
    tasks = {
        "scarce": {"dataset": "few", "target": "curved", "metric": "rmse", "weight": 0.1},
        "twin": {"dataset": "many", "target": "curved"},
    }
    result = plait.compare(
        config(datasets, tasks, [32, 4]),
        tmp_path,
        overrides=["train.steps=300"],
        arms={"again": [], "reseeded": ["train.seed=7"]},
    )
    scarce = result["tasks"]["scarce"]
    assert scarce["arms"]["shared"]["verdict"] == "helped"
    assert scarce["arms"]["shared"]["difference"] < 0
    assert result["suggestion"] is None

    assert (
        scarce["arms"]["again"]["scores"]
        == scarce["arms"]["shared"]["scores"]
        != scarce["arms"]["reseeded"]["scores"]
    )
    for arm in ("again", "reseeded"):
        assert scarce["arms"][arm]["against_shared"]["verdict"] == "no clear difference"
    drawn = [
        runs.log(tmp_path / result["runs"][arm][0])[-1]["datasets"]["few"] for arm in ("shared", "alone")
    ]
    assert drawn == [300 * 30] * 2


def test_a_task_is_drowned_in_a_narrow_model_and_the_suggested_group_runs(tmp_path, capsys):
    for name, seed in [("train", 0), ("test", 1)]:
        rows(400, seed).write_csv(tmp_path / f"{name}.csv")
    tasks = {"straight": {}} | {f"other{n}": {"weight": 20} for n in range(3)}
    content = config({"data": {"train": "train.csv", "test": "test.csv"}}, tasks, [4])
    (tmp_path / "narrow.yaml").write_text(json.dumps(content))
    command = ["compare", tmp_path / "narrow.yaml", "-o", tmp_path / "out", "train.steps=100"]
    assert "hurt" in next(line for line in runs.invoke(*command).splitlines() if line.startswith("shared"))

    result = json.loads((tmp_path / "out/comparison.json").read_text())
    assert result["costs"]["alone"]["parameters"] == 4 * (13 * 4 + 5)
    assert result["costs"]["shared"]["parameters"] == 13 * 4 + 4 * 5
    suggested = (
        tmp_path / "out" / result["suggestion"]["configs"][result["suggestion"]["groups"].index(["straight"])]
    )
    assert suggested.read_text().startswith("# UNTESTED")
    assert (
        plait.train(suggested).results["test"]["straight"]["r2"]
        > result["tasks"]["straight"]["arms"]["shared"]["mean"] + 0.3
    )
    assert (tmp_path / "out/report.html").is_file()

    logs = {path: path.stat().st_size for path in (tmp_path / "out").rglob("metrics.jsonl")}
    assert json.loads(runs.invoke(*command, "--json")) == result
    assert logs == {path: path.stat().st_size for path in logs}


def test_the_interval_is_welchs_where_the_rows_agree():
    first, second = [0.80, 0.83, 0.85], [0.7, 0.78, 0.71]
    found = verdict.difference(
        *([{"score": own, "folds": [own] * 5} for own in side] for side in (first, second)), float
    )
    assert found["interval"] == pytest.approx(
        stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    )


def test_the_interval_is_the_paired_t_where_the_seeds_agree():
    """So a few lucky held-out rows give no verdict, however steady the seeds are."""
    sides = np.random.default_rng(0).random((2, 20)) < 0.8
    scores = [
        [{"score": own.mean(), "folds": [np.delete(own, n).mean() for n in range(20)]}] * 3 for own in sides
    ]
    found = verdict.difference(*scores, float)
    assert found["interval"] == pytest.approx(stats.ttest_rel(*sides.astype(float)).confidence_interval())
    assert found["difference"] != 0 and found["verdict"] == "no clear difference"


def test_a_hurt_task_takes_its_friend_and_leaves_its_enemy():
    pairs = {"ab": 0.6, "ac": -0.4, "ad": 0.0, "bc": -0.1, "bd": 0.0, "cd": 0.3}
    cosines = {a: {b: pairs["".join(sorted(a + b))] for b in "abcd" if b != a} for a in "abcd"}
    assert grouping.groups(list("abcd"), ["a"], cosines) == [["a", "b"], ["c", "d"]]
    assert grouping.groups(list("ab"), ["a"], cosines) == [["a"], ["b"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": 1}, "at least 2 seeds"),
        ({"arms": {"../up": []}}, "cannot be called"),
        ({"arms": {"other": ["datasets.data.test=0.3"]}}, "Keep the held-out rows the same"),
        ({"arms": {"other": ["tasks.curved.metric=rmse"]}}, "changes the metric"),
        ({"overrides": ["tasks.curved.weight=0"]}, "two trained tasks"),
        ({"arms": {"other": ["train.epocs=1"]}}, "arm 'other': .*Did you mean 'epochs'"),
    ],
)
def test_mistakes(options, message, tmp_path):
    content = config({"data": {"train": rows(50, 0), "test": 0.2}}, {"straight": {}, "curved": {}}, [4])
    with pytest.raises(PlaitError, match=message):
        plait.compare(content, tmp_path, **options)
    assert not any(tmp_path.iterdir())


def test_results_list_the_surest_mistakes_with_their_text(config, tmp_path):
    model = plait.train(config, tmp_path)
    held_out = config["datasets"]["commands"]["validation"]
    answers = [
        (max(own["intent"].values()), max(own["intent"], key=own["intent"].get))
        for own in model.predict_proba(held_out, "intent")
    ]
    wrong = sorted(
        (-sure, n, taken) for n, (sure, taken) in enumerate(answers) if taken != held_out[n]["intent"]
    )
    sure, row, taken = wrong[0]
    assert model.results["mistakes"]["validation"]["intent"][0] == {
        "text": held_out[row]["text"],
        "where": f"the validation table row {row + 1}",
        "actual": held_out[row]["intent"],
        "predicted": taken,
        "confidence": pytest.approx(-sure),
    }
    assert sum(own["count"] for own in model.results["confusions"]["validation"]["intent"]) == len(wrong)
    assert model.results["mistakes"]["validation"].keys() == config["tasks"].keys()
    assert held_out[row]["text"] in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_lone_models_get_the_shared_ones_passes_and_only_the_settings_that_fit(encoder, tmp_path):
    texts = tickets.rows(40)
    content = {
        "datasets": {
            "texts": {
                "train": texts,
                "validation": texts[:9],
                "test": [{"text": "a", "price": 1}],
                "inputs": "text",
            },
            "people": {"train": customers.rows(9000), "validation": 0.01, "inputs": customers.INPUTS},
        },
        "tasks": {
            "intent": {"kind": "classify", "dataset": "texts"},
            "price": {"kind": "regress", "dataset": "texts", "metric": "mae"},
            "leaves": {"kind": "classify", "dataset": "people"},
        },
        "model": {"text": {"pretrained": encoder}},
        "train": {
            "steps": 6,
            "sampler": "uniform",
            "freeze": "encoder.text",
            "layer_decay": 0.9,
            "loggers": [],
        },
    }
    for steps in (6, 9):  # the second extends the first
        arms = {"joint": ["train.mixing=joint"]}
        result = plait.compare(content, tmp_path, seeds=2, overrides=[f"train.steps={steps}"], arms=arms)
        shared, alone = (runs.log(tmp_path / name / "seed-1")[-1] for name in ("shared", "alone/leaves"))
        assert shared["datasets"]["people"] == alone["datasets"]["people"]
    assert {task: own["split"] for task, own in result["tasks"].items()} == {
        "intent": "validation",
        "price": "test",
        "leaves": "validation",
    }
    assert result["tasks"]["leaves"]["arms"]["joint"]["verdict"] == "other passes"
