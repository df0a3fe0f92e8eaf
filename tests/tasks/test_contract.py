"""Every kind, a user's own too, fits, learns, is scored, saves, loads and predicts."""

import numpy as np
import pytest
from support import tickets
from torch import nn

import plait
from plait.inputs.text.modality import Text
from plait.tasks import TASK_KINDS
from plait.tasks.lesson import Targets
from plait.tasks.metric import Metric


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


def same_spans(answer, row):
    return [{key: span[key] for key in ("start", "end", "label")} for span in answer] == row["things"]


# Kind → its options, its input, and whether a prediction is right.
CASES = {
    "classify": ({"target": "intent"}, "text", lambda answer, row: answer == row["intent"]),
    "multilabel": ({"target": "flags"}, "text", lambda answer, row: set(answer) == set(row["flags"])),
    "regress": ({"target": "price"}, "text", lambda answer, row: abs(answer - row["price"]) < 2_000),
    "ordinal": ({"target": "size"}, "text", lambda answer, row: answer == row["size"]),
    "tag": ({"target": "slots"}, "tokens", lambda answer, row: answer == row["slots"]),
    "spans": ({"target": "things"}, "text", same_spans),
    "choose": (
        {"target": "named", "choices": ["first", "second"]},
        "intent",
        lambda n, row: n == row["named"],
    ),
    "language_model": ({}, "reply", None),
    "generate": ({"target": "reply"}, "text", lambda answer, row: answer == row["reply"]),
    "class_token": ({"target": "intent"}, "text", lambda answer, row: answer == row["intent"]),
    "length": ({"target": "tokens", "limit": 6}, "text", lambda long, row: long == (len(row["tokens"]) > 6)),
}
ON_A_DECODER = ("language_model", "generate", "class_token")
OF_MEDIA = ("pixels", "transcribe")  # whose contracts are in media/test_targets.py
VARIANTS = [
    ("tag", {"crf": True}),
    ("spans", {"crf": True, "overlap": True}),
    ("ordinal", {"one_score": True}),
]


@pytest.mark.parametrize(("kind", "more"), [(k, {}) for k in TASK_KINDS if k not in OF_MEDIA] + VARIANTS)
def test_contract(kind, more, encoder, decoder, tmp_path):
    options, column, is_right = CASES[kind]
    held_out = tickets.rows(40, seed=1)
    config = tickets.single(
        decoder if kind in ON_A_DECODER else encoder,
        tickets.rows(300),
        {"kind": kind, **options, **more},
        column,
        dataset={"validation": held_out},
        steps=150,
        optimizer={"learning_rate": 1e-2 if kind in ("ordinal", "generate") else 5e-3},
    )
    model = plait.train(config)
    scores, task = model.results["validation"]["label"], model.blueprint.tasks["label"]
    assert scores["rows"] == 40
    # Of a reply's tokens after the first, only its thing, one of four, is open.
    assert (
        scores["perplexity"] < 1.1 * 4 ** (1 / 3) if is_right is None else scores[task.main_metric()] > 0.85
    )

    model.save(tmp_path / "model")
    loaded = plait.load(tmp_path / "model")
    assert loaded.evaluate(held_out)["label"] == pytest.approx(scores, rel=1e-4, abs=1e-6)
    assert loaded.evaluate(held_out[::-1], batch_size=3)["label"] == pytest.approx(scores, rel=1e-4, abs=1e-6)
    inputs = [{name: row[name] for name in (column, *task.input_columns())} for row in held_out]
    if is_right is None:
        assert loaded.generate(["buy the"]) == model.generate(["buy the"])
        return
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
