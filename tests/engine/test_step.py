from itertools import pairwise

import pytest
import torch
from support import linear, runs
from support.runs import SGD
from torch.utils.data import TensorDataset

import plait


def after_training(tasks, output=None, **options):
    network = linear.network(*tasks)
    plait.Trainer(network, tasks, output, **SGD | {"steps": 1, "mixing": "joint"} | options).train()
    return runs.weights(network)


def after_descent(names, loss):
    """One step of plain torch."""
    network = linear.network(*names)
    loss(network).backward()
    torch.optim.SGD(network.parameters(), lr=1.0).step()
    return runs.weights(network)


def errors(network, name, data):
    x, y = data.tensors
    return (network[name](x[~y.isnan()]) - y[~y.isnan()]) ** 2


def test_a_joint_step_descends_the_weighted_sum_and_logs_unweighted_losses(tmp_path):
    a, b = linear.data(6), linear.data(9, seed=1, unlabelled=[0, 4])
    actual = after_training({"a": linear.task(a, weight=0.25), "b": linear.task(b, weight=2)}, tmp_path)
    expected = after_descent(
        "ab", lambda net: 0.25 * errors(net, "a", a).mean() + 2 * errors(net, "b", b).mean()
    )
    runs.assert_equal_weights(actual, expected)

    start, (line,) = linear.network("a", "b"), runs.log(tmp_path)
    first, second = errors(start, "a", a).mean().item(), errors(start, "b", b).mean().item()
    assert line["tasks"]["a"] == pytest.approx({"loss": first, "rows": 6, "steps": 1})
    assert line["tasks"]["b"] == pytest.approx({"loss": second, "rows": 7, "steps": 1})
    assert (line["total_loss"], line["rows"]) == pytest.approx((0.25 * first + 2 * second, 15))


def test_shards_are_summed_before_they_are_divided(tmp_path):
    """Totals 6, 1 and 0 over weights 2, 4 and 0 give 7/6."""
    rows = TensorDataset(torch.zeros(3, 3), torch.tensor([3, 0.25, 9]), torch.tensor([2.0, 4, 0]))
    task = linear.task(rows, loss=lambda outputs, targets: 0 * outputs + targets)
    after_training({"a": task}, tmp_path, micro_batch_size=1)
    assert runs.log(tmp_path)[0]["tasks"]["a"]["loss"] == pytest.approx(1.166666667)


def test_a_mixed_step_scales_each_task_by_its_share_of_the_rows(tmp_path):
    """Each dataset repeats one row, so the loss does not depend on which rows are drawn."""
    a, b = (
        TensorDataset(*(t.expand(20, *t.shape[1:]) for t in linear.data(1, seed).tensors)) for seed in (0, 1)
    )
    actual = after_training(
        {"a": linear.task(a), "b": linear.task(b)}, tmp_path, mixing="mixed", batch_size=9
    )
    share = runs.log(tmp_path)[0]["tasks"]["a"]["rows"] / 9
    assert 0 < share < 1
    expected = after_descent(
        "ab", lambda n: share * errors(n, "a", a).mean() + (1 - share) * errors(n, "b", b).mean()
    )
    runs.assert_equal_weights(actual, expected)


@pytest.mark.parametrize("mixing", ["joint", "interleaved", "mixed"])
@pytest.mark.parametrize("sampler", ["uniform", "proportional", "annealing"])
def test_micro_batches_change_nothing(mixing, sampler):
    tasks = {
        "a": linear.task(linear.data(11, unlabelled=range(7))),
        "b": linear.task(linear.data(23, seed=1)),
    }
    options = {"mixing": mixing, "sampler": sampler, "steps": 8, "batch_size": 7}
    options["optimizer"] = {"kind": "sgd", "learning_rate": 0.1}
    whole = after_training(tasks, **options)
    for size in (1, 3):
        runs.assert_equal_weights(after_training(tasks, micro_batch_size=size, **options), whole)


def test_a_whole_sample_weight_equals_repeating_the_row():
    x, y = linear.data(3).tensors
    weighted = after_training({"a": linear.task(TensorDataset(x, y, torch.tensor([2.0, 0, 3])))})
    repeats = [0, 0, 2, 2, 2]
    runs.assert_equal_weights(
        weighted, after_training({"a": linear.task(TensorDataset(x[repeats], y[repeats]))})
    )


def test_a_penalty_counts_once_a_step():
    data, network = linear.data(6), linear.network("a")

    def penalty(own=network):
        return 0.1 * own["a"][1].weight.square().sum()

    plait.Trainer(
        network, {"a": linear.task(data)}, penalty=penalty, steps=1, micro_batch_size=2, **SGD
    ).train()
    expected = after_descent("a", lambda own: errors(own, "a", data).mean() + penalty(own))
    runs.assert_equal_weights(runs.weights(network), expected)


def test_clipping_bounds_the_whole_gradient():
    start, end = (
        linear.network("a").state_dict(),
        after_training({"a": linear.task(linear.data(6))}, clip_norm=0.01),
    )
    assert torch.cat([(end[name] - start[name]).ravel() for name in start]).norm() == pytest.approx(
        0.01, rel=1e-3
    )


def test_an_absent_task_keeps_the_bits_of_its_head(tmp_path):
    """Under AdamW even a zero gradient would move it, by momentum and decay."""
    network, heads = linear.network("a", "b"), []
    network["a"][0].register_forward_hook(lambda *_: heads.append(network["a"][1].weight.detach().clone()))
    tasks = {"a": linear.task(linear.data(8), rate=1), "b": linear.task(linear.data(8, seed=1), rate=9)}
    plait.Trainer(network, tasks, tmp_path, steps=30, log_every=1, schedule="constant").train()
    present = ["a" in line["tasks"] for line in runs.log(tmp_path)]
    assert 0 < sum(present[:-1]) < 29
    assert [not torch.equal(before, after) for before, after in pairwise(heads)] == present[:-1]


def test_a_rare_task_is_left_out_of_logs_and_selection_where_it_has_no_labels(tmp_path):
    rare = linear.task(
        linear.data(100, unlabelled=range(1, 100)), validation=linear.data(5, unlabelled=range(5))
    )
    tasks = {"rare": rare, "usual": linear.task(linear.data(100), validation=linear.data(5))}
    trainer = plait.Trainer(
        linear.network(*tasks), tasks, tmp_path, mixing="joint", batch_size=4, epochs=1, log_every=1
    )
    assert list(trainer.train()["validation"]) == ["usual"]
    assert sum("rare" in line["tasks"] for line in runs.log(tmp_path)) == 1
    assert "NaN" not in (tmp_path / "metrics.jsonl").read_text()


def test_a_loss_that_is_not_finite_names_its_task_and_spares_the_weights():
    tasks = {"a": linear.task(linear.data(4)), "b": linear.task(linear.data(4), loss=lambda out, y: out / 0)}
    network = linear.network(*tasks)
    with pytest.raises(plait.PlaitError, match=r"'b' is not finite"):
        plait.Trainer(network, tasks, steps=3, mixing="joint", **SGD).train()
    runs.assert_equal_weights(runs.weights(network), linear.network(*tasks).state_dict(), tolerance=0)
