"""Expected values are worked by hand from each schedule's formula, for a run of 100 steps."""

import pytest

from plait.engine.settings import TrainOptions


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        ("constant", {0: 1, 99: 1}),
        ({"kind": "constant", "warmup": 4}, {0: 0, 1: 0.25, 4: 1}),
        ({"warmup": 0.2}, {0: 0, 10: 0.4, 20: 0.8, 75: 0.25}),
        ({"warmup": 500}, {25: 0.25, 50: 0.5}),
        ({"end": 0.1, "decay_steps": 10}, {5: 0.55, 10: 0.1, 90: 0.1}),
        ({"kind": "polynomial", "power": 2}, {0: 1, 50: 0.25}),
        ({"kind": "cosine", "end": 0.2}, {0: 1, 50: 0.6, 100: 0.2}),
        ({"kind": "exponential", "rate": 0.25, "decay_steps": 10}, {5: 0.5, 20: 0.0625}),
        ({"kind": "exponential", "rate": 0.25, "decay_steps": 10, "staircase": True}, {9: 1, 10: 0.25}),
        ({"kind": "stepwise", "boundaries": [10, 20], "factors": [1, 0.5, 0.1]}, {10: 1, 11: 0.5, 21: 0.1}),
        ({"kind": "inverse_sqrt", "warmup": 4}, {2: 0.5, 4: 1, 64: 0.25}),
    ],
)
def test_factors(schedule, factors):
    own = TrainOptions.parse({"schedule": schedule}).schedule
    assert {step: own.factor(step, 100) for step in factors} == pytest.approx(factors)
