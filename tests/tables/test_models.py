"""Wide and deep parts, bodies, weights and mixed inputs."""

import json

import numpy as np
import polars as pl
import pytest
import torch
from sklearn import metrics as sklearn
from support import customers, launch, runs, tickets
from torch.nn.functional import relu

import plait
from plait import PlaitError
from plait.inputs.table import encoder as table_encoder
from plait.model.bodies import PLE, MMoE

CROSSED = {"wide": True, "crosses": [["plan", "region"]]}
BODIES = ["mlp", "mmoe", "ple", {"kind": "mlp", "layers": [16], "tower": [8]}]


def moves(config):
    before, after = runs.weights(runs.workload(config).module), runs.weights(plait.train(config).network)
    return {name: after[name] - tensor for name, tensor in before.items()}


@pytest.mark.parametrize("body", BODIES[:3])
def test_two_unlike_targets_both_learn_and_load(body, tmp_path):
    model = plait.train(customers.config(body=body, steps=250), tmp_path)
    scores = model.results["validation"]
    assert scores["leaves"]["accuracy"] > 0.95
    assert scores["spend"]["r2"] > 0.9
    rows = customers.rows(100, 1)
    again = plait.load(tmp_path).evaluate(rows.reverse(), batch_size=7)
    assert again == {task: pytest.approx(own, rel=1e-4, abs=1e-6) for task, own in scores.items()}


def test_the_wide_part_alone_needs_its_cross():
    def accuracy(**table):
        config = customers.config(table={"deep": False, **table}, steps=200)
        model = plait.train(config)
        assert {name.split(".")[0] for name, _ in model.network.named_parameters()} == {"heads", "wide"}
        return model.results["validation"]["leaves"]["accuracy"]

    assert accuracy(wide=["plan", "region"]) < 0.85
    assert accuracy(crosses=[["plan", "region"]]) == 1


def test_wide_logits_start_at_zero_and_add_to_the_deep_ones():
    deep, both = (runs.workload(customers.config(table=table)) for table in ({}, CROSSED))
    outputs = [own.module(runs.batch(own).content.feed)["leaves"].outputs for own in (deep, both)]
    both.module.load_state_dict(deep.module.state_dict(), strict=False)
    for filled in (0, 0.5):  # four columns and a cross
        torch.testing.assert_close(
            both.module(runs.batch(both).content.feed)["leaves"].outputs, outputs[0] + 5 * filled
        )
        both.module.wide["leaves"].weight.data.fill_(0.5)


def test_each_optimizer_moves_its_own_part_once():
    gradient = {name: -own for name, own in moves(customers.config(table=CROSSED, **runs.SGD)).items()}
    optimizers = {
        "optimizer": {"kind": "sgd", "learning_rate": 0.5},
        "optimizers": {"wide": {"kind": "ftrl", "learning_rate": 2, "l1": 0.01}},
    }
    for name, change in moves(customers.config(table=CROSSED, **runs.SGD | optimizers)).items():
        g = gradient[name]
        ftrl = -2 * g.sign() * (g.abs() - 0.01).relu() / (0.1 + g**2).sqrt()
        torch.testing.assert_close(
            change, ftrl if name.startswith("wide") else -0.5 * g, atol=1e-6, rtol=1e-4
        )
        assert not name.startswith("wide") or 0 < change.count_nonzero() < g.count_nonzero()


def test_a_schedule_that_ends_at_zero_leaves_the_wide_weights_standing():
    def size(schedule):
        config = customers.config(
            dataset={"validation": None}, table=CROSSED | {"deep": False}, steps=50, schedule=schedule
        )
        return plait.train(config).network.wide["leaves"].weight.norm().item()

    assert size("linear") == pytest.approx(size("constant"), rel=0.1)


@pytest.mark.parametrize("kind", ["adamw", "adagrad", "rmsprop", "ftrl", {"kind": "sgd", "momentum": 0.9}])
def test_a_large_table_updates_only_the_rows_that_were_read(kind, monkeypatch):
    """Rows that every step reads learn as in a small table. The others keep their bits, and do not decay."""
    config = customers.config(
        dataset={"validation": None}, steps=3, batch_size=400, optimizer=kind, schedule="constant"
    )
    dense = moves(config)
    monkeypatch.setattr(table_encoder, "LARGE", 1)
    lazy, name = moves(config), "encoder.table.embeddings.weight"
    read = torch.zeros(len(lazy[name]), dtype=torch.bool)
    read[runs.batch(runs.workload(config)).content.feed.batches["table"].ids] = True
    assert not read.all() and not lazy[name][~read].any()
    torch.testing.assert_close(lazy[name][read], dense[name][read], atol=2e-4, rtol=1e-2)


@pytest.mark.parametrize("body", BODIES)
def test_a_whole_number_weight_equals_repeating_the_row(body):
    rows = customers.rows(40).with_columns(w=pl.int_range(40) % 4)
    repeated = rows[np.repeat(np.arange(40), rows["w"])].with_columns(w=1)

    def trained(frame, **more):
        dataset = {
            "sample_weight": "w",
            "validation": None,
            "inputs": {"plan": "category", "region": "category"},
        }
        config = customers.config(frame, dataset, CROSSED, body, steps=3, batch_size=99, **runs.SGD, **more)
        config["tasks"]["leaves"] = {"kind": "classify", "class_weight": "linear"}
        config["train"]["optimizer"] = {"kind": "sgd", "learning_rate": 0.1}
        return runs.weights(plait.train(config).network)

    runs.assert_equal_weights(trained(rows, micro_batch_size=7), trained(repeated))


def test_metrics_come_with_and_without_weights():
    rows = customers.rows(60, 1).with_columns(w=pl.int_range(60) % 4)
    model = plait.train(
        customers.config(
            rows, {"sample_weight": "w", "validation": rows}, select="leaves/weighted_auc", steps=5
        )
    )
    scores, repeated = (
        model.evaluate(rows),
        model.evaluate(rows[np.repeat(np.arange(60), rows["w"])].drop("w")),
    )
    for task, plain in model.evaluate(rows.drop("w")).items():
        for metric in plain.keys() - {"rows", "loss"}:
            assert scores[task][metric] == pytest.approx(plain[metric])
            assert scores[task][f"weighted_{metric}"] == pytest.approx(
                repeated[task][metric], rel=1e-3 if metric == "spearman" else 1e-5
            )
    chances = [row["leaves"][True] for row in model.predict_proba(rows)]
    assert scores["leaves"]["weighted_auc"] == pytest.approx(
        sklearn.roc_auc_score(rows["leaves"], chances, sample_weight=rows["w"])
    )


def expert(group, number, x):
    width = group.first.out_features // group.count
    x = relu(group.first(x))[:, number * width : (number + 1) * width]
    for weight, bias in zip(group.weights, group.biases, strict=True):
        x = relu(x @ weight[number] + bias.view(group.count, -1)[number])
    return x


@pytest.mark.parametrize("options", [MMoE(layers=[6, 5], experts=3), PLE(layers=[6, 5], task_experts=1)])
def test_batched_experts_equal_the_papers_loops(options):
    torch.manual_seed(0)
    body, x = options.build(4, ["a", "b"], 0.0), torch.randn(9, 4)
    for parameter in body.parameters():
        parameter.data.normal_()
    common, inputs = x, {"a": x, "b": x}
    for level in body.levels:
        shared = [expert(level.shared, n, common) for n in range(level.shared.count)]
        own = {task: [expert(level.own[task], 0, inputs[task])] if level.own else [] for task in "ab"}

        def gated(gate, features, experts):
            return sum(
                weight[:, None] * own
                for weight, own in zip(gate(features).softmax(1).T, experts, strict=True)
            )

        inputs = {task: gated(level.gates[task], inputs[task], shared + own[task]) for task in "ab"}
        common = level.shared_gate and gated(level.shared_gate, common, shared + own["a"] + own["b"])
    torch.testing.assert_close(dict(body(x, ["a", "b"])), inputs, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("body", ["mmoe", {"kind": "ple", "levels": 1}, BODIES[3]])
def test_an_absent_tasks_gates_towers_and_wide_part_keep_their_bits(body):
    config = customers.config(table=CROSSED, body=body, steps=3, schedule="constant")
    config["tasks"]["spend"] = {"kind": "regress", "weight": 0}
    for name, change in moves(config).items():
        assert change.any() == ("spend" not in name), name


def test_tasks_with_different_labelled_rows_share_one_pass_through_the_body():
    rows = customers.rows(30).with_columns(spend=pl.when(pl.int_range(30) % 3 == 0).then("spend"))
    workload = runs.workload(customers.config(rows, body="mmoe"))
    feed = runs.batch(workload).content.feed
    assert feed.batches["table"].counts == [30]
    model = plait.Model(workload.blueprint, workload.module)
    alone = [row["spend"] for row in model.predict(rows.drop_nulls("spend"), batch_size=1)]
    together = workload.blueprint.tasks["spend"]._values(
        workload.module(feed)["spend"].outputs.detach().numpy()
    )
    assert together[:, 0] == pytest.approx(alone, rel=1e-6)


def test_text_and_columns_together_with_datasets_that_lack_some(encoder):
    def mixed_rows(count, seed):
        texts = pl.DataFrame(tickets.rows(count, seed)).select("text", "intent", "tokens", "slots")
        return customers.rows(count, seed).hstack(texts).with_columns(both=pl.col("intent") + pl.col("plan"))

    config = {
        "datasets": {
            "all": {
                "train": mixed_rows(300, 0),
                "validation": mixed_rows(50, 1),
                "inputs": ["text", "plan", "age"],
            },
            "texts": {"train": mixed_rows(100, 2), "inputs": "tokens"},
            "columns": {
                "train": mixed_rows(200, 3),
                "validation": mixed_rows(50, 4),
                "inputs": ["plan", "region"],
            },
        },
        "tasks": {
            "both": {"kind": "classify", "dataset": "all"},
            "intent": {"kind": "classify", "dataset": ["all", "texts"]},
            "slots": {"kind": "tag", "dataset": "texts"},
            "leaves": {"kind": "classify", "dataset": "columns"},
        },
        "model": {"text": {"pretrained": encoder}, "table": {"wide": True}},
        "train": {"steps": 200, "mixing": "joint", "batch_size": 16, "optimizer": {"learning_rate": 5e-3}},
    }
    model = plait.train(config)
    assert min(own["accuracy"] for own in model.results["validation"].values()) > 0.9
    assert model.predict(["please fix my lamp"], "intent") == [{"intent": "repair"}]
    assert model.predict({"text": ["buy a sofa"], "plan": ["pro"], "age": [30]}, "both") == [
        {"both": "orderpro"}
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"crosses": [["plan", "regoin"]]}, "Did you mean 'region'"),
        ({"deep": False}, "give `wide` or `crosses`"),
    ],
)
def test_mistakes(table, message):
    with pytest.raises(PlaitError, match=message):
        plait.train(customers.config(table=table))


@pytest.fixture
def sparse_run(tmp_path):
    """Large hashed tables under AdamW and FTRL."""
    customers.rows(200).write_parquet(tmp_path / "people.parquet")
    table = CROSSED | {"hash_above": 1, "hash_buckets": 20_000, "cross_buckets": 200_000}
    dataset = {"validation": 0.2}
    config = customers.config(
        "people.parquet", dataset, table, "ple", steps=6, batch_size=7, schedule="constant", log_every=1
    )
    (tmp_path / "run.yaml").write_text(json.dumps(config))
    return tmp_path / "run.yaml"


def test_sparse_updates_resume_to_the_bit(sparse_run, tmp_path):
    more = ["model.dropout=0.2", "train.select=leaves/loss", "train.eval_every=3"]
    plait.train(sparse_run, tmp_path / "whole", overrides=more)
    for steps in (3, 6):
        plait.train(sparse_run, tmp_path / "parts", overrides=[*more, f"train.steps={steps}"])
    assert runs.outcome(tmp_path / "parts") == runs.outcome(tmp_path / "whole")


def test_sparse_updates_on_several_processes_equal_one(sparse_run, tmp_path):
    sgd = ["train.optimizer={kind: sgd, learning_rate: 0.05, momentum: 0.9}", "train.optimizers.wide=ftrl"]
    plait.train(sparse_run, tmp_path / "one", overrides=sgd)
    assert launch.together(3, launch.cli, "train", sparse_run, "-o", tmp_path / "three", *sgd) == [0] * 3
    runs.assert_equal_weights(runs.model_weights(tmp_path / "three"), runs.model_weights(tmp_path / "one"))
