"""Every kind, a user's own too, fits, learns, is scored, saves, loads and predicts."""

import numpy as np
import pytest
from support import tickets
from torch import nn

import plait
from plait.inputs.text.modality import Text
from plait.tasks import TASK_KINDS
from plait.tasks.base import Metric, Targets


@plait.register
class Length(plait.TaskKind):
    """Whether a list is long, with a loss of two named terms."""

    kind: str = "length"
    limit: float | None = None

    def learn_labels(self, columns):
        self.limit = self.limit or float(columns[0].lists().list.len().median())

    def targets(self, column):
        long = column.lists().list.len().to_numpy() > self.limit
        return Targets(long.astype(np.float32), np.ones(len(long), np.int64), np.ones((len(long), 2)))

    def build_head(self, width):
        return nn.Linear(width, 1)

    def terms(self):
        return {"fit": 1.0, "size": 0.01}

    def losses(self, outputs, targets):
        fit = nn.functional.binary_cross_entropy_with_logits(outputs[:, 0], targets, reduction="none")
        return fit[:, None] * outputs.new_tensor([1, 0]) + outputs.square() * outputs.new_tensor([0, 1])

    def metrics(self):
        return {
            "accuracy": Metric(lambda scored: float(((scored.outputs[:, 0] > 0) == scored.targets).mean()))
        }

    def decode(self, outputs):
        return (outputs.values[:, 0] > 0).tolist()


# Kind → its target, its input, and whether a prediction is right.
CASES = {
    "classify": ("intent", "text", lambda answer, row: answer == row["intent"]),
    "multilabel": ("flags", "text", lambda answer, row: set(answer) == set(row["flags"])),
    "regress": ("price", "text", lambda answer, row: abs(answer - row["price"]) < 2_000),
    "tag": ("slots", "tokens", lambda answer, row: answer == row["slots"]),
    "length": ("tokens", "text", lambda answer, row: answer == (len(row["tokens"]) > 6)),
}


@pytest.mark.parametrize("kind", TASK_KINDS)
def test_contract(kind, encoder, tmp_path):
    target, column, is_right = CASES[kind]
    held_out = tickets.rows(40, seed=1)
    task = {"kind": kind, "target": target} | ({"limit": 6} if kind == "length" else {})
    options = {"steps": 150, "optimizer": {"learning_rate": 5e-3}}
    config = tickets.single(
        encoder, tickets.rows(300), task, column, dataset={"validation": held_out}, **options
    )
    model = plait.train(config)
    scores = model.results["validation"]["label"]
    assert scores["rows"] == 40
    assert scores[model.blueprint.tasks["label"].main_metric()] > 0.85

    model.save(tmp_path / "model")
    loaded = plait.load(tmp_path / "model")
    assert loaded.evaluate(held_out)["label"] == pytest.approx(scores, rel=1e-4, abs=1e-6)
    assert loaded.evaluate(held_out[::-1], batch_size=3)["label"] == pytest.approx(scores, rel=1e-4, abs=1e-6)
    inputs = [{column: row[column]} for row in held_out]
    predictions = loaded.predict(inputs)
    assert predictions == model.predict(inputs)
    assert (
        np.mean([is_right(own["label"], row) for own, row in zip(predictions, held_out, strict=True)]) > 0.8
    )


def test_named_terms_are_logged_and_make_up_the_loss(encoder):
    rows = tickets.rows(20)
    config = tickets.single(
        encoder, rows, {"kind": "length", "target": "tokens"}, dataset={"validation": rows}
    )
    scores = plait.train(config).results["validation"]["label"]
    assert scores["loss"] == pytest.approx(scores["fit_loss"] + 0.01 * scores["size_loss"])
    assert scores["size_loss"] > 0


@plait.register
class Backwards(plait.InputKind):
    kind = "backwards"
    modality = Text

    def read(self, column):
        return column.texts().str.reverse()


def test_a_users_input_kind_is_saved_and_loaded(encoder, tmp_path):
    def embedding(kind, texts):
        config = tickets.single(encoder, {"text": texts, "label": ["a", "b"]}, "classify", {"text": kind})
        plait.train(config, tmp_path / kind)
        return plait.load(tmp_path / kind).embed({"text": texts})

    np.testing.assert_array_equal(
        embedding("backwards", ["pmal", "afos"]), embedding("text", ["lamp", "sofa"])
    )
