from collections import Counter

import numpy as np
import pytest

from plait import PlaitError
from plait.engine.mixture import Mixture
from plait.engine.settings import TrainOptions
from plait.engine.workload import Source


def mixture(sizes, rates=None, **options):
    sources = {name: Source({"train": size}, (rates or {}).get(name)) for name, size in sizes.items()}
    return Mixture(sources, TrainOptions.parse(options))


def plans(mixed):
    return mixed.plans(0, {})


def stream(mixed, name):
    return np.concatenate([plan.rows[name] for plan in plans(mixed) if name in plan.rows])


def test_the_large_dataset_is_trained_through_and_the_small_one_reshuffled():
    mixed = mixture({"small": 10, "large": 1000}, mixing="joint", batch_size=4, epochs=1)
    assert sorted(stream(mixed, "large")) == list(range(1000))
    passes = stream(mixed, "small").reshape(-1, 10)
    assert (np.sort(passes) == np.arange(10)).all()
    assert len({tuple(order) for order in passes}) == 100


@pytest.mark.parametrize("mixing", ["interleaved", "mixed"])
def test_datasets_are_drawn_in_proportion_to_their_rates(mixing):
    rates = {"a": 1, "b": 3}
    mixed = mixture(
        dict.fromkeys(rates, 50), rates, mixing=mixing, sampler="proportional", steps=3000, batch_size=8
    )
    rows = Counter()
    for plan in plans(mixed):
        assert sum(map(len, plan.rows.values())) == 8
        assert mixing == "mixed" or len(plan.rows) == 1
        rows.update({name: len(own) for name, own in plan.rows.items()})
    assert rows.keys() == {"a", "b"}
    assert rows["b"] / rows.total() == pytest.approx(0.75, abs=0.025)


@pytest.mark.parametrize("mixing", ["interleaved", "joint", "mixed"])
def test_a_step_depends_only_on_the_seed_the_step_and_the_counters(mixing):
    def build(seed):
        return mixture({"a": 7, "b": 30}, mixing=mixing, steps=40, batch_size=4, seed=seed)

    walked = list(plans(build(0)))
    jumped = build(0).plan(33, walked[32].drawn)
    np.testing.assert_equal(dict(jumped.rows), dict(walked[33].rows))
    assert stream(build(0), "b")[:20].tolist() != stream(build(1), "b")[:20].tolist()


@pytest.mark.parametrize(("mixing", "steps"), [("interleaved", 15), ("mixed", 15), ("joint", 11)])
def test_the_length_of_an_epoch(mixing, steps):
    assert mixture({"a": 105, "b": 40}, mixing=mixing, batch_size=10, epochs=2).steps == 2 * steps


def test_a_dataset_smaller_than_a_batch_gives_each_row_once():
    assert sorted(mixture({"a": 3}, steps=1).plan(0, {}).rows["a"]) == [0, 1, 2]


def test_small_data_gets_more_epochs_by_default():
    assert [mixture({"a": rows}).epochs for rows in (200, 2_000, 200_000)] == [20, 7, 2.5]


def test_nothing_to_draw_is_an_error():
    with pytest.raises(PlaitError, match="nothing to train on"):
        mixture({})
