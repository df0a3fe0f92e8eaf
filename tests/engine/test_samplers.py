"""Expected values are Model Garden's, for the weights 1, 2 and 3."""

import numpy as np
import pytest

from plait import PlaitError
from plait.engine.samplers import Moment, pick
from plait.engine.settings import TrainOptions

SHORT = {"kind": "annealing", "steps_per_epoch": 6, "total_steps": 18}
LONG = {"kind": "annealing", "steps_per_epoch": 5, "total_steps": 20}


def chances(sampler, step=0, rates=(1.0, 2.0, 3.0)):
    moment = Moment(step, 10, 2000)
    return TrainOptions.parse({"sampler": sampler}).sampler.chances(
        dict(zip("abc", rates, strict=False)), moment
    )


@pytest.mark.parametrize(
    ("sampler", "steps", "cumulative"),
    [
        ("uniform", range(5), [0.333333, 0.666666, 1]),
        ({"alpha": 2}, range(5), [0.07142857, 0.35714286, 1]),
        ("proportional", [0], [0.166666667, 0.5, 1]),
        ({"alpha": 0.5}, [0], [0.241180955, 0.582262332, 1]),
        (SHORT, range(6), [0.12056106, 0.4387236, 1]),
        (SHORT, range(6, 12), [0.16666667, 0.5, 1]),
        (SHORT, range(12, 18), [0.22477472, 0.5654695, 1]),
        (LONG, [0], [0.134639683, 0.458589504, 1]),
        (LONG, [5], [0.166666667, 0.5, 1]),
        (LONG, [10], [0.20405563, 0.543293175, 1]),
        (LONG, [19], [0.24681104, 0.587882395, 1]),
    ],
)
def test_cumulative_chances(sampler, steps, cumulative):
    for step in steps:
        assert chances(sampler, step).cumsum() == pytest.approx(cumulative, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("total", [6, 3])
def test_annealing_over_one_epoch_or_less_stays_proportional(total):
    assert chances(SHORT | {"total_steps": total}) == pytest.approx([1 / 6, 2 / 6, 3 / 6])


def test_annealing_stops_at_its_floor():
    assert chances(SHORT, step=600) == pytest.approx(chances({"alpha": 0.2}))


def test_huge_powers_do_not_overflow():
    assert chances({"alpha": 500}, rates=(1e9, 1e6)) == pytest.approx([1, 0])


# From here on, the expected values are Tensor2Tensor's. Its example n is step n - 1 of single rows.
@pytest.mark.parametrize(
    ("sampler", "example", "expected"),
    [
        ("constant", 1, [0.5, 0.25, 0.25]),
        ({"kind": "constant", "share": 0.2, "primary": "c"}, 1, [0.1, 0.1, 0.8]),
        ({"kind": "exponential", "until": 1000}, 1, [0.999949537, 2.5231e-05, 2.5231e-05]),
        ({"kind": "exponential", "until": 1000}, 250, [0.9995, 0.00025, 0.00025]),
        ({"kind": "exponential", "until": 1000}, 500, [0.995, 0.0025, 0.0025]),
        ({"kind": "exponential", "until": 0.5}, 750, [0.95, 0.025, 0.025]),
        ({"kind": "exponential", "until": 1000}, 1000, [0.5, 0.25, 0.25]),
        ({"kind": "exponential", "until": 1000}, 2000, [0.5, 0.25, 0.25]),
        ({"kind": "pretrain", "until": 1000}, 1, [1, 0, 0]),
        ({"kind": "pretrain", "until": 1000}, 1000, [1, 0, 0]),
        ({"kind": "pretrain", "until": 1000}, 1001, [0, 0.5, 0.5]),
        ({"kind": "schedule", "knots": {0: {"a": 2, "b": 1, "c": 5}}}, 9, [0.25, 0.125, 0.625]),
    ],
)
def test_multi_problem_schedules(sampler, example, expected):
    assert chances(sampler, example - 1) == pytest.approx(expected, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize(("interpolation", "midway"), [("linear", 0.435), ("step", 0.25)])
def test_knots_as_text_or_by_step(interpolation, midway):
    text = {"kind": "schedule", "knots": f"{interpolation} @100 0.25 0.75 @200 0.62 0.38"}
    table = text | {"knots": {200: [0.62, 0.38], 100: [0.25, 0.75]}, "interpolation": interpolation}
    for step, first in zip([50, 100, 150, 200, 250], [0.25, 0.25, midway, 0.62, 0.62], strict=True):
        for sampler in (text, table):
            assert chances(sampler, step, rates=(1, 1)) == pytest.approx([first, 1 - first])


def test_repeats_multiply_sizes():
    sampler = {"kind": "proportional", "repeats": {"b": 2, "c": 4}}
    assert chances(sampler, rates=(1000, 200, 50)) == pytest.approx([0.625, 0.25, 0.125])


def test_a_draw_picks_the_interval_that_holds_it():
    assert pick(np.array([0.2, 0.6, 0.2]), np.array([0.1, 0.4, 0.6, 0.9])).tolist() == [0, 1, 1, 2]
    assert pick(np.array([0, 0.999999, 0]), np.array([0, 0.9999999])).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        ({"kind": "schedule", "knots": {0: [1, 2]}}, "a share for each"),
        ({"kind": "schedule", "knots": {0: {"aa": 1}}}, "Did you mean 'a'"),
        ({"kind": "pretrain", "primary": "d"}, "no dataset 'd'"),
    ],
)
def test_a_schedule_must_fit_the_datasets(sampler, message):
    with pytest.raises(PlaitError, match=message):
        chances(sampler)
