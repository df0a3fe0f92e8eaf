"""Expected values are Model Garden's, for the weights 1, 2 and 3."""

import pytest

from plait.engine.samplers import Moment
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
