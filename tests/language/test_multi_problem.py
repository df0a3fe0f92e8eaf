"""Tensor2Tensor's masks, cross-entropy and aggregate losses, with expected values from its formulas."""

import numpy as np
import pytest
import torch
import transformers
from support import runs
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from plait.engine.crew import Crew
from plait.engine.mixture import Mixture
from plait.engine.optim.optimizers import Optimizers
from plait.engine.settings import TrainOptions
from plait.engine.step import Stepper
from plait.engine.tally import Tally
from plait.inputs.ragged import Ragged
from plait.tasks import Generate
from plait.tasks.layers import cross_entropy

# Token 0 is padding, 1 ends a text, 6 to 8 name the tasks, and 9 and 10 are classes.
MASKS = [
    ([12, 15, 1, 20, 100], 1, "iiitt"),
    ([67, 1, 34, 45, 124], 1, "iittt"),
    ([78, 2, 34, 18, 29], 1, ""),
    ([78, 123, 55, 1, 33], 1, "iiiit"),
    ([1, 18, 22, 36, 59], 1, "itttt"),
    ([6, 3, 4, 5, 1], 6, "itttt"),
    ([2, 3, 4, 7, 10], 7, "iiiit"),
    ([4, 7, 9], 7, "iit"),
    ([5, 2, 8, 3, 4, 1], 8, "iiittt"),
    ([5, 2, 8, 3, 4, 1], 7, ""),
    ([6, 3, 4, 5, 1], 8, ""),
    ([2, 3, 4, 7, 10], 6, ""),
    ([2, 3, 4, 7], 7, ""),
    ([2, 7], 7, ""),
    ([2, 7, 7, 3], 7, "iiit"),
    ([], 7, ""),
]


@pytest.mark.parametrize(("row", "marker", "expected"), MASKS)
def test_masks(row, marker, expected):
    """Each token counts as input or as target. A row with nothing after its task's token is unlabelled."""
    split = max((n + 1 for n, token in enumerate(row) if token == marker), default=len(row))
    answers = [row[split:]] if row[split:] else []
    prompts = Ragged.of([[0, *row[:split]]])
    _, targets = Generate(label_weight=0.5).laid_out(prompts, Ragged.of(answers), np.array([len(answers)]))
    assert targets.values[:, 0].tolist() == row[: len(expected)]
    assert targets.weights.tolist() == [[role == "i", role == "t"] for role in expected]


SCORES = [[0, 2, 1, -1], [0.5, 0.5, 4, 0], [1, 0, 0, 0], [-1, 0, 0, 6], [2, 1, 0, -2], [0, 0, 0, 0]]
CLASSES, REAL = [1, 2, 0, 3, 0, 0], [1, 1, 0, 1, 0, 0]
PLAIN = [0.440189699, 0.075766259, 0.743668381, 0.005852229, 0.419716646, 1.386294361]
SMOOTH = [0.205245496, 0.007488723, 0.408724178, 0.20424136, 0.218105777, 0.951350159]


@pytest.mark.parametrize(
    ("smoothing", "cutoff", "classes", "weights", "each", "total"),
    [
        (0, 0, CLASSES, REAL, PLAIN, 0.521808186),
        (0.1, 0, CLASSES, REAL, SMOOTH, 0.416975579),
        (0, 0.05, CLASSES, REAL, [0.3901897, 0.0257663, 0.6936684, 0, 0.3697166, 1.3362944], 0.415955957),
        (0.1, 0.2, CLASSES, REAL, [0.0052455, 0, 0.2087242, 0.0042414, 0.0181058, 0.7513502], 0.009486856),
        (0.1, 0, CLASSES, [1] * 6, SMOOTH, 1.995155694),
        (0.1, 0, CLASSES, [0.5, 0.5, 0, 2, 0, 0], SMOOTH, 0.514849829),
        (0, 0, CLASSES, [0.1, 0.1, 0, 0.2, 0, 0], PLAIN, 0.052766041),
        (0, 0, [1, 2, 0, 3, 0, 3], [1, 1, 0, 0, 0, 1], PLAIN, 1.902250319),
        (0.1, 0, [0] * 6, [0] * 6, [1.9385788, 3.0408221, 0.4087242, 6.270908, 0.2181058, 0.9513502], 0),
    ],
)
def test_cross_entropy(smoothing, cutoff, classes, weights, each, total):
    losses = cross_entropy(torch.tensor(SCORES), torch.tensor(classes), smoothing, cutoff=cutoff).numpy()
    assert losses == pytest.approx(each, rel=1e-5, abs=1e-6)
    assert losses @ weights == pytest.approx(total, rel=1e-5, abs=1e-6)


# The sequences are 6 3 4 5 1, 2 3 4 7 10, 5 2 8 3 4 1 and 4 7 9. Here are twice the logits of each token.
DOUBLED = {
    (6, 3, 4, 5): """3 1 0 -2 -2 -4 -4 -4 -3 3 1; 4 0 1 4 2 1 0 1 4 -2 3; 2 -4 -1 3 0 -4 2 2 3 -3 -4;
        3 -4 0 -4 -2 0 -1 -1 -4 -4 -3; -4 2 0 1 -2 1 2 -1 0 4 3""",
    (2, 3, 4, 7): """1 2 3 0 -1 -2 -1 0 2 4 -4; 4 0 -1 2 1 -2 -2 2 1 0 -1; 2 -1 -2 4 -2 -2 2 1 -4 -4 -1;
        3 -1 3 -2 -2 3 3 -4 -4 2 -1; 1 -3 3 0 4 3 2 -2 2 -4 1""",
    (5, 2, 8, 3, 4): """4 -3 2 4 -4 -1 1 -4 0 1 2; 4 -1 -1 0 4 -3 0 -4 -1 4 1; -1 4 1 4 -4 0 3 2 -1 0 -1;
        0 -2 3 -4 -1 -2 2 2 2 4 4; -3 -3 -3 2 4 4 2 4 3 -4 -3; 3 -4 4 3 4 -1 -3 0 4 -1 4""",
    (4, 7): "-1 3 -2 0 -2 -2 4 3 -3 4 4; -2 -1 0 1 -1 -3 4 2 -4 3 2; -3 1 0 -4 4 2 -2 -4 -4 2 -3",
}
# Plait numbers new tokens task by task: the classifier's 7, its classes 8 and 9, then 10.
THEIRS = [0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 8]


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    """A decoder whose tokens are the digits up to 6, and whose states will be taken as its logits."""
    folder = tmp_path_factory.mktemp("digits")
    tokenizer = Tokenizer(models.WordLevel({str(n): n for n in range(7)}, unk_token="0"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = processors.TemplateProcessing("0 $A", special_tokens=[("0", 0)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="1").save_pretrained(folder)
    config = transformers.GPT2Config(
        vocab_size=7, n_embd=11, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=1
    )
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    return str(folder)


def given_logits(ids, types):
    texts = [DOUBLED[tuple(THEIRS[token] for token in row[1:])] for row in ids.rows()]
    doubled = [[float(value) for value in line.split()] for line in ";".join(texts).split(";")]
    return (torch.tensor(doubled)[:, THEIRS] / 2).requires_grad_()


LM, CLS, S2S = {"loss": 2.718370371}, (3.200233757, 2.301978681), (3.797406839, 4.204442185)


def split(terms, loss):
    return {"input_loss": terms[0], "target_loss": terms[1], "loss": loss}


@pytest.mark.parametrize(
    ("label_weight", "smoothing", "loss", "logs"),
    [
        ("even", 0, 3.231724149, {"lm": LM, "cls": {"loss": 2.975669988}, "s2s": {"loss": 4.000924512}}),
        (
            "even",
            0.1,
            2.659540561,
            {"lm": {"loss": 2.196029}, "cls": {"loss": 2.430329}, "s2s": {"loss": 3.351416}},
        ),
        (0.5, 0, 3.156800367, {"lm": LM, "cls": split(CLS, 2.751106219), "s2s": split(S2S, 4.000924512)}),
        (
            0.8,
            0.1,
            2.551614689,
            {
                "lm": {"loss": 2.196028888},
                "cls": split((2.627392274, 1.839137198), 1.996788213),
                "s2s": split((3.167065356, 3.535767369), 3.462026967),
            },
        ),
        (0.8, 0, 2.600000033, {"lm": LM, "cls": split(CLS, 2.481629696)}),
        (0.8, 0, 3.302332406, {"cls": split(CLS, 2.481629696), "s2s": split(S2S, 4.123035116)}),
    ],
)
@pytest.mark.parametrize("most", [None, 1])
def test_aggregate_losses(digits, label_weight, smoothing, loss, logs, most):
    data = {
        "lm": {"text": ["6 3 4 5"]},
        "cls": {"text": ["2 3 4", "4"], "cls": ["b", "a"]},
        "s2s": {"text": ["5 2"], "s2s": ["3 4"]},
    }
    kinds = {"lm": "language_model", "cls": "class_token", "s2s": "generate"}
    tasks = {
        name: {"kind": kind, "dataset": name, "label_smoothing": smoothing} for name, kind in kinds.items()
    }
    for name in ("cls", "s2s"):
        tasks[name]["label_weight"] = label_weight
    datasets = {name: {"train": rows, "inputs": {"text": "text"}} for name, rows in data.items()}
    workload = runs.workload(
        {"datasets": datasets, "tasks": tasks, "model": {"text": {"pretrained": digits}}}
    )
    encoder = workload.module.encoder["text"]
    encoder.route, encoder.given = "given", given_logits
    encoder.language_head.whole.lm_head.weight.data = torch.eye(11)

    options = TrainOptions(aggregate="token_mean" if label_weight == "even" else "task_mean", mixing="mixed")
    crew, tally = Crew(workload, most=most), Tally()
    rows = {name: np.arange(len(data[name]["text"])) for name in logs}
    stepper = Stepper(
        crew, Optimizers(workload, options), Mixture(workload.sources, options), torch.device("cpu")
    )
    assert float(stepper.step(runs.prepared(crew, rows), 0.0, tally).loss) == pytest.approx(loss, rel=1e-5)
    assert tally.entries.keys() == logs.keys()
    for task, expected in logs.items():
        scores = tally.scores(workload, task, brief=True)
        assert {key: scores[key] for key in expected} == pytest.approx(expected, rel=1e-5)
