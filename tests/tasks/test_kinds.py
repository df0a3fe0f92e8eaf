"""Each kind's targets, losses and metrics, against scikit-learn, SciPy, seqeval and sums done by hand."""

import itertools
import math
import random

import numpy as np
import pytest
import torch
from scipy import stats
from seqeval import metrics as seqeval
from sklearn import metrics as sklearn

from plait import PlaitError
from plait.data.read import read_table
from plait.inputs.ragged import Ragged
from plait.tasks import TASK_KINDS
from plait.tasks.metric import Scored


def column(cells):
    return read_table({"y": cells}, ["y"])["y"]


def learnt(kind, cells, **options):
    task = TASK_KINDS[kind].parse(options)
    task.learn_labels([column(cells)])
    task.learn_statistics([task.targets(column(cells))])
    return task


def scored(task, outputs, cells):
    targets = task.targets(column(cells))
    return Scored(np.asarray(outputs, np.float32), targets.values, targets.counts[targets.counts > 0])


def scores(task, outputs, cells):
    return {name: metric.compute(scored(task, outputs, cells)) for name, metric in task.metrics().items()}


def losses(task, outputs, cells):
    return task.losses(torch.tensor(outputs), torch.from_numpy(task.targets(column(cells)).values)).tolist()


def decoded(task, outputs, counts=None):
    return task.decode(Ragged(np.asarray(outputs, np.float32), np.array(counts or [1] * len(outputs))))


def test_classify_metrics_count_unseen_labels_as_wrong():
    random = np.random.default_rng(0)
    task, outputs = learnt("classify", list("abcdefg")), random.normal(size=(200, 7))
    actual, predicted = random.choice(list("abcdefyz"), 200).tolist(), decoded(task, outputs)
    top5 = [
        label in ["abcdefg"[n] for n in row.argsort()[-5:]]
        for label, row in zip(actual, outputs, strict=True)
    ]
    assert scores(task, outputs, actual) == pytest.approx(
        {
            "accuracy": sklearn.accuracy_score(actual, predicted),
            "macro_f1": sklearn.f1_score(actual, predicted, average="macro"),
            "top5_accuracy": np.mean(top5),
        }
    )
    report = sklearn.classification_report(actual, predicted, output_dict=True, zero_division=0)["c"]
    report["f1"] = report.pop("f1-score")
    assert task.per_class(scored(task, outputs, actual))["c"] == pytest.approx(report)
    assert task.targets(column(actual)).unseen == {"y": actual.count("y"), "z": actual.count("z")}


def test_auc_ranks_probabilities_and_needs_both_classes():
    task, outputs = learnt("classify", ["no", "yes"]), [[0, 0.1], [0, 0.4], [0, 0.35], [0, 0.8]]
    assert scores(task, outputs, ["no", "no", "yes", "yes"])["auc"] == 0.75
    assert scores(task, outputs, ["no"] * 4)["auc"] is None


@pytest.mark.parametrize("labels", [["007", "NA", "None", "null"], [3, 10], [False, True], [0.5, 2.0]])
def test_labels_come_back_as_written(labels):
    task = learnt("classify", [*labels, None])
    task = type(task).model_validate_json(task.model_dump_json())
    assert sorted(map(repr, decoded(task, np.eye(len(labels))))) == sorted(map(repr, labels))
    assert task.targets(column([*labels, None])).counts.tolist() == [1] * len(labels) + [0]


def test_numbers_and_booleans_match_however_pandas_wrote_them():
    assert learnt("classify", [False, True]).targets(column(["True", "False"])).values.tolist() == [1, 0]
    assert learnt("classify", [0, 1]).targets(column(["1.0", "0"])).values.tolist() == [1, 0]


def test_spellings_that_look_alike_are_one_label():
    assert learnt("classify", ["café", " café ", "cafe\u0301", " tea"]).labels == ["café", " tea"]
    assert learnt("classify", ["1.0", "2.0"], labels=[2.0, 1.0]).labels == [2.0, 1.0]
    assert learnt("classify", [True, False], label_map={"True": "yes"}).labels == [False, "yes"]


def test_label_map_merges_and_drops_labels():
    task = learnt("classify", ["1", "2", "3", "x"], label_map={1: "low", 2: "low", 3: "high", "x": None})
    targets = task.targets(column(["3", "x", "1"]))
    assert (task.labels, targets.values.tolist(), targets.counts.tolist()) == (
        ["high", "low"],
        [0, 1],
        [1, 0, 1],
    )


@pytest.mark.parametrize(
    ("rule", "ratio"), [("linear", 4), ("sqrt", 2), ("log", 1 + math.log(4)), ({"rare": 3}, 3)]
)
def test_class_weights_have_mean_one_over_the_training_set(rule, ratio):
    task = learnt("classify", ["usual"] * 4 + ["rare"], class_weight=rule)
    rare, usual = (loss / math.log(2) for loss in losses(task, [[0.0, 0.0]] * 2, ["rare", "usual"]))
    assert (rare / usual, (rare + 4 * usual) / 5) == pytest.approx((ratio, 1))


def test_label_smoothing_is_tensor2tensors():
    task = learnt("classify", list("abcd"), label_smoothing=0.1)
    outputs = [[0.0, 2, 1, -1], [0.5, 0.5, 4, 0], [-1, 0, 0, 6]]
    assert losses(task, outputs, list("bcd")) == pytest.approx(
        [0.205245496, 0.007488723, 0.20424136], abs=1e-6
    )


@pytest.mark.parametrize(
    "cells", [["a|b", "b", None], ["a; b", "b", ""], ["a,b", "b", " "], [["b", "a"], ["b"], None]]
)
def test_multilabel_cells(cells):
    task = learnt("multilabel", cells)
    targets = task.targets(column(cells))
    assert (task.labels, targets.values[:, :2].tolist()) == (["a", "b"], [[1, 1], [0, 1]])
    assert targets.counts.tolist() == [1, 1, 0]
    assert learnt("multilabel", cells, empty="no_labels").targets(column(cells)).counts.tolist() == [1, 1, 1]


def test_multilabel_thresholds_give_each_label_its_best_f1():
    random = np.random.default_rng(0)
    flags = random.random((300, 3)) < [0.5, 0.2, 0.1]
    outputs = flags * 1.5 + random.normal(size=flags.shape) + [-3, 0, 1]
    cells = [[label for label, flag in zip("abc", row, strict=True) if flag] for row in flags]
    task = learnt("multilabel", cells)
    task.tune(scored(task, outputs, cells))
    best = []
    for own, actual in zip(outputs.T, flags.T, strict=True):
        precision, recall, _ = sklearn.precision_recall_curve(actual, own)
        best.append((2 * precision * recall / (precision + recall + 1e-12)).max())
    predicted = [[label in row for label in "abc"] for row in decoded(task, outputs)]
    expected = {"macro_f1": np.mean(best), "micro_f1": sklearn.f1_score(flags, predicted, average="micro")}
    assert scores(task, outputs, cells) == pytest.approx(expected)

    task.threshold = {"a": 0.999}
    assert [row for row in decoded(task, outputs) if "a" in row] == []


@pytest.mark.parametrize("rows", [1, 4])
def test_regression_losses_on_paper(rows):
    """The training values 10 and 30 have mean 20 and deviation 10."""
    outputs, cells = [[0.5]] * rows, [40] * rows
    assert losses(learnt("regress", [10, 30]), outputs, cells) == pytest.approx([2.25] * rows)
    assert losses(learnt("regress", [10, 30], loss="absolute"), outputs, cells) == pytest.approx([1.5] * rows)
    deviance = sklearn.mean_poisson_deviance([40], [20 * math.exp(0.5)]) / 2 / 20
    assert losses(learnt("regress", [10, 30], loss="poisson"), outputs, cells) == pytest.approx(
        [deviance] * rows, rel=1e-4
    )


def test_regression_metrics_are_in_the_users_units():
    random = np.random.default_rng(0)
    actual, outputs = (1e9 + 50 * random.normal(size=(60, 2))).tolist(), random.normal(size=(60, 2))
    task = learnt("regress", actual)
    predicted, actual_array = np.array(decoded(task, outputs)), np.array(actual)
    assert scores(task, outputs, actual) == pytest.approx(
        {
            "r2": sklearn.r2_score(actual, predicted),
            "rmse": math.sqrt(sklearn.mean_squared_error(actual, predicted)),
            "mae": sklearn.mean_absolute_error(actual, predicted),
            "pearson": np.mean(
                [stats.pearsonr(predicted[:, n], actual_array[:, n]).statistic for n in (0, 1)]
            ),
            "spearman": np.mean(
                [stats.spearmanr(predicted[:, n], actual_array[:, n]).statistic for n in (0, 1)]
            ),
        }
    )


@pytest.mark.parametrize("prefixes", ["BI", "BIES"])
def test_entity_scores_equal_seqevals(prefixes):
    chance = random.Random(0)
    tags = ["O"] + [f"{prefix}-{name}" for prefix in prefixes for name in ("per", "geo-loc")]
    task = learnt("tag", [tags], constrain=False)
    actual = [chance.choices([*tags, "B-new", "I-new"], k=chance.randint(1, 6)) for _ in range(300)]
    outputs = np.random.default_rng(0).normal(size=(sum(map(len, actual)), len(tags)))
    predicted = decoded(task, outputs, list(map(len, actual)))
    names = {
        "f1": "f1_score",
        "precision": "precision_score",
        "recall": "recall_score",
        "accuracy": "accuracy_score",
    }
    expected = {ours: getattr(seqeval, theirs)(actual, predicted) for ours, theirs in names.items()}
    assert scores(task, outputs, actual) == pytest.approx(expected)


def test_constrained_tags_are_the_best_valid_sequence():
    task = learnt("tag", [["O", "B-a", "I-a", "B-b", "I-b"]])

    def valid(tags):
        return all(tag[0] != "I" or tag[1:] == before[1:] for before, tag in itertools.pairwise(["O", *tags]))

    for outputs in np.random.default_rng(0).normal(size=(20, 4, 5)):
        candidates = filter(valid, itertools.product(task.labels, repeat=4))
        best = max(
            candidates, key=lambda tags, own=outputs: own[range(4), list(map(task.labels.index, tags))].sum()
        )
        assert decoded(task, outputs, [4]) == [list(best)]


def test_tags_that_start_entities_with_i_are_not_constrained():
    assert decoded(learnt("tag", [["O", "I-a", "B-a"], ["I-a"]]), [[0, 9, 0]], [1]) == [["I-a"]]


def test_plain_tags_are_scored_by_accuracy_over_labelled_words():
    task = learnt("tag", [["NOUN", "VERB"]])
    assert task.main_metric() == "accuracy"
    assert scores(task, [[1, 0], [1, 0], [1, 0]], [["NOUN", None, "VERB"], None, []])["accuracy"] == 0.5


@pytest.mark.parametrize(
    ("kind", "cells", "options", "message"),
    [
        (
            "classify",
            ["refund", "refnd"],
            {"labels": ["refund", "order"]},
            r"row 2.*'refnd'.*Did you mean 'refund'",
        ),
        ("classify", ["a", "a"], {}, "nothing to learn"),
        ("classify", ["spam", "ham"], {"class_weight": {"spm": 2}}, "Did you mean 'spam'"),
        ("classify", ["Billing", "other", "billing "], {}, r"row 3.*'billing' and 'Billing'.*label_map"),
        ("classify", ["a", "b", "a."], {}, "look like one label"),
        ("classify", ["a", "b", "ａ"], {}, "look like one label"),
        ("classify", ["0", "1", "1.0"], {}, r"row 3.*'1.0' and '1'"),
        ("multilabel", ["['a', 'b']", "['b']", "a"], {}, r"row 3.*is no list"),
        ("regress", ["1", "two"], {}, r"row 2.*not a number"),
        ("regress", [1, -2], {"loss": "poisson"}, r"row 2.*negative"),
    ],
)
def test_mistakes(kind, cells, options, message):
    with pytest.raises(PlaitError, match=message):
        learnt(kind, cells, **options)
