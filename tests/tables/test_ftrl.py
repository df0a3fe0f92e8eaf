"""Expected values are those of Keras's own tests, and of its formulas worked in float64."""

import pytest
import torch

from plait.engine.optim.ftrl import FTRL


def stepped(start, gradients, **options):
    weights = torch.tensor(start, dtype=torch.float64, requires_grad=True)
    optimizer = FTRL([weights], **options)
    for gradient in gradients:
        weights.grad = torch.tensor(gradient, dtype=torch.float64)
        optimizer.step()
    return weights.tolist(), optimizer.state[weights]


@pytest.mark.parametrize(
    ("start", "steps", "options", "expected"),
    [
        ([0, 0, 0, 0], 3, {}, [-2.60260963, -4.29698515, -0.28432083, -0.56694895]),
        ([1, 2, 4, 3], 3, {}, [-2.55607247, -3.98729396, -0.28232238, -0.56096673]),
        ([1, 2, 4, 3], 10, {"l2": 0.1, "beta": 0.1}, [-2.735487, -4.704625, -0.294335, -0.586556]),
        ([1, 2, 4, 3], 10, {"l1": 0.001, "l2": 2}, [-0.24059935, -0.46829352, -0.02406147, -0.04830509]),
        (
            [1, 2, 4, 3],
            10,
            {"l1": 0.001, "l2": 2, "l2_shrinkage": 0.1},
            [-0.22578995, -0.44345796, -0.14378493, -0.13229476],
        ),
    ],
)
def test_constant_gradients(start, steps, options, expected):
    weights, _ = stepped(start, [[0.1, 0.2, 0.01, 0.02]] * steps, lr=3.0, **options)
    assert weights == pytest.approx(expected, rel=1e-5, abs=1e-6)


ALL_TERMS = {"lr": 0.5, "l1": 0.05, "l2": 0.1, "l2_shrinkage": 0.02, "beta": 1.0}


@pytest.mark.parametrize(
    ("options", "steps", "w", "z"),
    [
        (ALL_TERMS, 1, [-0.054762905, 0.06516383, 0], [0.226325815, -0.250168936, 0.01]),
        (ALL_TERMS, 2, [-0.023215129, 0.127646595, 0], [0.125199155, -0.453256823, 0.03]),
        (ALL_TERMS, 3, [-0.111177304, -0.007544755, 0], [0.428002834, 0.078188934, 0.02]),
        ({}, 1, [0.189128699, -0.06794269, -3.1607e-05], [-96.437092671, 29.615532084, 0.01]),
        ({}, 2, [0.189321149, -0.067525661, -9.4695e-05], [-98.374154744, 32.384169578, 0.03001996]),
        ({}, 3, [0.188821149, -0.068306795, -6.3167e-05], [-113.292689446, 52.467444726, 0.020034892]),
    ],
)
def test_traced_steps(options, steps, w, z):
    gradients = [[0.4, -0.3, 0.01], [-0.1, -0.2, 0.02], [0.3, 0.6, -0.01]][:steps]
    weights, state = stepped([0.5, -0.25, 0], gradients, **options)
    n = [[0.26, 0.19, 0.1001], [0.27, 0.23, 0.1005], [0.36, 0.59, 0.1006]][steps - 1]
    assert [*weights, *state["z"], *state["n"]] == pytest.approx([*w, *z, *n], rel=1e-5, abs=1e-8)
    assert (weights[2] == 0) == bool(options)


@pytest.mark.parametrize(
    "options", [{"learning_rate_power": 0.5}, {"initial_accumulator": -1}, {"l1": -1}, {"lr": 0}]
)
def test_bad_options(options):
    with pytest.raises(ValueError, match="must be"):
        stepped([0], [], **options)
