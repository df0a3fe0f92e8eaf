"""Clipping, noise, freezing, averaging, precision, and what is not finite."""

import pytest
import torch
from support import linear, runs
from support.runs import SGD
from torch import nn

import plait
from plait.engine import devices

DATA = linear.data(6)


def change(network=None, **options):
    network = network or linear.network("a")
    start = runs.weights(network)
    plait.Trainer(network, {"a": linear.task(DATA)}, **SGD | {"steps": 1} | options).train()
    return {name: start[name] - tensor for name, tensor in network.state_dict().items()}


def test_clipping_by_value_then_by_tensor_then_as_a_whole():
    twin = linear.network("a")
    linear.SQUARED(twin["a"](DATA.tensors[0]), DATA.tensors[1]).mean().backward()
    nn.utils.clip_grad_value_(twin.parameters(), 0.1)
    for parameter in twin.parameters():
        nn.utils.clip_grad_norm_(parameter, 0.15)
    assert nn.utils.clip_grad_norm_(twin.parameters(), 0.2) > 0.2
    expected = {name: parameter.grad for name, parameter in twin.named_parameters()}
    runs.assert_equal_weights(change(clip_value=0.1, clip_tensor_norm=0.15, clip_norm=0.2), expected)


def test_noise_has_the_deviation_of_the_norm_times_the_multiplier():
    def wide():
        torch.manual_seed(0)
        return nn.Sequential(nn.Linear(3, 5000), nn.Linear(5000, 1), nn.Flatten(0))

    noise = (
        change(wide(), clip_norm=0.5, noise_multiplier=3)["0.weight"]
        - change(wide(), clip_norm=0.5)["0.weight"]
    )
    assert (noise.mean().item(), noise.std().item()) == pytest.approx((0, 1.5), abs=0.04)


def test_frozen_parameters_keep_their_bits():
    network = linear.network("a")
    moved = [
        name
        for name, own in change(network, freeze=["a.1", "*.bias"], optimizer="adamw").items()
        if own.any()
    ]
    assert moved == ["a.0.0.weight"]
    assert all(parameter.requires_grad for parameter in network.parameters())


@pytest.mark.parametrize(
    ("average", "decays"),
    [(0.2, [2 / 11, 0.2, 0.2]), ({"decay": 0.9, "dynamic": False, "start_step": 2}, [0, 0.9, 0.9])],
)
def test_evaluation_and_export_use_the_moving_average(tmp_path, average, decays):
    options = {"optimizer": {"kind": "sgd", "learning_rate": 0.1}}
    expected = runs.weights(linear.network("a"))
    for steps, decay in enumerate(decays, 1):
        change(plain := linear.network("a"), steps=steps, **options)
        expected = {
            name: decay * expected[name] + (1 - decay) * own for name, own in plain.state_dict().items()
        }

    network, tasks = linear.network("a"), {"a": linear.task(DATA, validation=DATA)}
    trainer = plait.Trainer(
        network, tasks, tmp_path, steps=3, eval_every=1, moving_average=average, **SGD | options
    )
    results = trainer.train()
    runs.assert_equal_weights(runs.model_weights(tmp_path), expected)
    assert results["validation"] == trainer.evaluate()


@pytest.mark.parametrize("waits", [True, False])
def test_a_gradient_that_is_not_finite_never_reaches_the_weights(monkeypatch, waits):
    """The loss is finite. A device that runs behind learns of it only at the next log line."""
    monkeypatch.setattr(devices, "waits", lambda device: waits)
    tasks = {
        "a": linear.task(DATA),
        "b": linear.task(DATA, loss=lambda outputs, y: (outputs - outputs).sqrt()),
    }
    network = linear.network(*tasks)
    with pytest.raises(
        plait.PlaitError, match="Step 1: the loss or gradient of 'b' is" if waits else "step 5.*'b'"
    ):
        plait.Trainer(network, tasks, steps=9, log_every=5, schedule="constant").train()
    runs.assert_equal_weights(runs.weights(network), linear.network(*tasks).state_dict(), tolerance=0)


def test_float16_scales_the_loss_and_skips_overflows():
    """Unscaled, these gradients would vanish in float16; and the first scale overflows with the second."""
    tiny = {"a": linear.task(DATA, weight=1e-8)}
    networks = {precision: linear.network("a") for precision in ("float32", "float16")}
    for precision, network in networks.items():
        options = SGD | {"optimizer": {"kind": "sgd", "learning_rate": 1e7}}
        plait.Trainer(network, tiny, steps=1, precision=precision, **options).train()
    runs.assert_equal_weights(*map(runs.weights, networks.values()), tolerance=1e-3)

    large = {"a": linear.task(DATA, validation=DATA, weight=1000)}
    trainer = plait.Trainer(
        linear.network("a"), large, steps=80, precision="float16", optimizer={"learning_rate": 0.03}
    )
    assert trainer.train()["validation"]["a"]["loss"] < 0.02


def test_recomputing_changes_no_bit_even_with_dropout(config):
    plain, recomputed = (
        plait.train(config, overrides=[f"train.recompute={own}"]) for own in ("false", "true")
    )
    runs.assert_equal_weights(runs.weights(recomputed.network), runs.weights(plain.network), tolerance=0)


def test_text_learns_in_bfloat16(config):
    results = plait.train(config, overrides=["train.precision=bfloat16", "train.steps=100"]).results
    assert results["validation"]["slots"]["f1"] > 0.9


def test_recomputing_and_old_gradients_leave_no_trace():
    def network():
        torch.manual_seed(0)
        return nn.Sequential(
            nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4)), nn.Linear(4, 1), nn.Flatten(0)
        )

    used = network()
    used[1].weight.grad = torch.ones(1, 4)
    runs.assert_equal_weights(change(used, recompute=True), change(network()), tolerance=0)
