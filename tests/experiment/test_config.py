from pathlib import Path

import pytest

from plait import PlaitError
from plait.experiment.config import load_config

MINIMAL = "datasets:\n  data: {train: rows.csv}\ntasks:\n  label: classify\n"


@pytest.fixture
def load(tmp_path):
    def written(more="", overrides=(), encoding="utf-8"):
        (tmp_path / "exp.yaml").write_text(MINIMAL + more, encoding=encoding)
        return load_config(tmp_path / "exp.yaml", overrides)

    return written


def test_paths_are_relative_to_the_file_and_names_are_filled_in(load, tmp_path):
    config = load()
    assert config.datasets["data"].train == str(tmp_path / "rows.csv")
    assert (config.tasks["label"].dataset, config.tasks["label"].target) == (["data"], "label")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_yaml_as_people_write_it(load, encoding):
    more = "  ok: {kind: classify, labels: [no, yes, café]}\ntrain: {optimizer: {learning_rate: 2e-4}}\n"
    config = load(more, encoding=encoding)
    assert (config.tasks["ok"].labels, config.train.optimizer.learning_rate) == (["no", "yes", "café"], 2e-4)


def test_overrides_reach_any_key(load):
    overrides = [
        "train.steps=7",
        "tasks.label.weight=0.5",
        "train.sampler.alpha=0.3",
        "datasets.data.inputs=[a, b]",
    ]
    config = load("train: {epochs: 3}\n", overrides)
    assert (config.train.steps, config.train.epochs, config.train.sampler.alpha) == (7, None, 0.3)
    assert (config.tasks["label"].weight, list(config.datasets["data"].inputs)) == (0.5, ["a", "b"])


def test_only_the_length_of_training_has_a_rival_key(load):
    config = load(overrides=["datasets.data.inputs.epochs=number", "datasets.data.inputs.steps=number"])
    assert config.datasets["data"].inputs == {"epochs": "number", "steps": "number"}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epocs=3", "train: unknown key 'epocs'. Did you mean 'epochs'"),
        ("train.mixing=jiont", "train.mixing: .*Did you mean 'joint'"),
        ("train.balancer=SUM", "Did you mean 'sum'"),
        ("train.sampler=unifrom", "Did you mean 'uniform'"),
        ("train.batch_size=0", "train.batch_size: input should be greater than 0"),
        ("tasks.label.kind=clasify", "tasks.label: unknown kind 'clasify'. Did you mean 'classify'"),
        ("tasks.label.lables=[a]", "Did you mean 'labels'"),
        ("tasks.label.weight=-1", "tasks.label.weight"),
        ("tasks.label.dataset=dta", "Did you mean 'data'"),
        ("tasks.label={target: x}", "needs a `kind`"),
        ("datasets.data.inputs={text: txet}", "Did you mean 'text'"),
        ("datasets.data.validation=20", "between 0 and 1"),
        ("model.text.max_lenght=5", "Did you mean 'max_length'"),
        ("epochs", "key=value"),
    ],
)
def test_mistakes_name_their_key_and_the_nearest_word(load, override, message):
    with pytest.raises(PlaitError, match=message):
        load(overrides=[override])


def test_a_repeated_key_is_an_error(load):
    with pytest.raises(PlaitError, match=r"line 5 .*duplicate key"):
        load("  label: regress\n")


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[2].glob("examples/*.yaml")), ids=lambda path: path.name
)
def test_the_examples_are_valid(path):
    assert load_config(path).tasks
