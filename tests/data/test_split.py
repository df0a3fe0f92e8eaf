import numpy as np

from plait.data.split import hold_out


def test_a_share_is_stratified_even_in_a_sorted_file():
    labels = np.repeat([0, 1, 2], [700, 200, 100])
    held = hold_out(np.arange(1000), [(np.arange(1000), labels)], 100)
    assert np.abs(np.bincount(labels[held]) - [70, 20, 10]).max() <= 1


def test_groups_stay_whole_and_every_class_keeps_training_rows():
    for seed in range(30):
        random = np.random.default_rng(seed)
        groups, rows = random.integers(0, 60, 150), np.arange(150)
        tasks = [random.integers(0, classes, 150) for classes in (3, 25)]
        held = hold_out(groups, [(rows, labels) for labels in tasks], 40)
        assert 40 <= held.sum() < 50
        assert not set(groups[held]) & set(groups[~held])
        assert all(set(labels[~held]) == set(labels) for labels in tasks)
