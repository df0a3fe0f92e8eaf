"""Choices, ordered labels, pairs with no order, and long documents."""

import numpy as np
import pytest
import torch
import transformers
from sklearn.metrics import cohen_kappa_score
from support import runs, tickets

import plait
from plait import PlaitError
from plait.inputs.ragged import Ragged
from plait.tasks import Ordinal
from plait.tasks.metric import Scored

CHOICES = {"kind": "choose", "choices": ["a", "b", "c"]}
QUESTIONS = [
    {"text": "buy", "a": "lamp", "b": "old sofa", "c": "kettle", "label": 2},
    {"text": "fix my", "a": "chair", "b": "", "c": "red lamp", "label": 0},
]


def mean_state(encoder, *texts):
    tokenizer, stock = (
        own.from_pretrained(encoder) for own in (transformers.AutoTokenizer, transformers.AutoModel)
    )
    return stock.eval()(**tokenizer(*texts, return_tensors="pt", return_token_type_ids=True))[0][0].mean(0)


def test_each_offered_choice_is_scored_by_one_head(encoder):
    workload = runs.workload(tickets.single(encoder, QUESTIONS, CHOICES))
    head, expected = workload.module.heads["label"], 0
    for row, right in zip(QUESTIONS, (2, 0), strict=True):
        logits = torch.cat([head(mean_state(encoder, row["text"], row[key])) for key in "abc" if row[key]])
        expected -= logits.log_softmax(0)[right].item()
    assert workload.forward(runs.batch(workload)).totals["label", "loss"].item() == pytest.approx(
        expected, rel=1e-5
    )


def test_a_choice_that_is_not_offered_has_no_chance(encoder):
    model = plait.train(tickets.single(encoder, QUESTIONS, CHOICES))
    chances = model.predict_proba(QUESTIONS)[1]["label"]
    assert chances[1] == 0
    assert chances[0] + chances[2] == pytest.approx(1)


@pytest.mark.parametrize(
    ("label", "message"),
    [
        (3, "row 2, column 'label': 3 is out of range. Number the 3 choices from 0 to 2"),
        (-1, "range"),
        (1, "empty"),
    ],
)
def test_a_wrong_index(encoder, label, message):
    with pytest.raises(PlaitError, match=message):
        plait.train(tickets.single(encoder, [QUESTIONS[0], QUESTIONS[1] | {"label": label}], CHOICES))


def test_ordinal_loss_rank_and_scores():
    task = Ordinal(labels=["low", "mid", "high"], exceeding=[0.6, 0.3])
    outputs, ranks = np.array([[2, -1], [-1, 1], [-2, -3], [3, 1]], np.float32), np.array([1, 2, 0, 0])
    chances = 1 / (1 + np.exp(-outputs))
    expected = -np.log(np.where(ranks[:, None] > [0, 1], chances, 1 - chances)).sum(1)
    assert task.losses(torch.tensor(outputs), torch.tensor(ranks)).numpy() == pytest.approx(
        expected, rel=1e-5
    )
    assert task.decode(Ragged.singles(outputs)) == ["mid", "mid", "low", "high"]
    for row in task.probabilities(Ragged.singles(outputs)):
        assert (sum(row.values()), min(row.values()) > 0) == (pytest.approx(1), True)
    scores = {
        name: own.compute(Scored(outputs, ranks, np.ones(4, int))) for name, own in task.metrics().items()
    }
    assert (scores["accuracy"], scores["mae"]) == (0.5, 0.75)
    assert scores["kappa"] == pytest.approx(cohen_kappa_score([1, 1, 0, 2], ranks, weights="quadratic"))


def test_ordinal_labels_are_ordered_by_value_or_must_be_listed(encoder):
    config = tickets.single(encoder, {"text": list("abc"), "label": ["10", "9", "-1"]}, "ordinal")
    assert runs.workload(config).blueprint.tasks["label"].labels == ["-1", "9", "10"]
    with pytest.raises(PlaitError, match="from lowest to highest"):
        runs.workload(tickets.single(encoder, {"text": list("ab"), "label": ["low", "high"]}, "ordinal"))


@pytest.mark.parametrize("order_free", [True, False])
def test_the_order_of_a_pair(encoder, order_free):
    rows = {"a": ["buy lamp", "old " * 80], "b": ["my red sofa", "red " * 80], "label": [1.0, 2.0]}
    model = plait.train(
        tickets.single(
            encoder, rows, {"kind": "regress", "order_free": order_free}, dict.fromkeys("ab", "text")
        )
    )
    there, back = (model.embed(list(zip(rows[x], rows[y], strict=True))) for x, y in ("ab", "ba"))
    assert np.allclose(there, back, atol=1e-5) == order_free


def test_windows_pool_the_whole_document_by_length(encoder):
    words = (tickets.WORDS * 2)[:13]
    config = tickets.single(
        encoder,
        {"text": [" ".join(words), "buy"], "label": ["a", "b"]},
        {"kind": "classify", "windows": True},
    )
    config["model"]["text"]["max_length"] = 8
    workload = runs.workload(config)
    windows = [words[:6], words[4:10], words[8:]]
    expected = sum((len(own) + 2) * mean_state(encoder, " ".join(own)) for own in windows) / 23
    features = workload.module(runs.batch(workload).content.feed)["label"].features
    torch.testing.assert_close(
        features, torch.stack([expected, mean_state(encoder, "buy")]), atol=1e-5, rtol=1e-4
    )
    assert workload.examples["data"]["train"].notes() == []


def test_windows_learn_from_the_end_of_a_document(encoder):
    rows = [row | {"text": "hello " * 25 + row["text"]} for row in tickets.rows(60)]
    task = {"kind": "classify", "target": "intent", "windows": True}
    config = tickets.single(encoder, rows, task, steps=80, batch_size=16, optimizer={"learning_rate": 5e-3})
    config["model"]["text"]["max_length"] = 20
    assert plait.train(config).evaluate(rows)["label"]["accuracy"] > 0.9
