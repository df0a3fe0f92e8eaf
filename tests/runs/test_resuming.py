import random
import shutil
import signal

import numpy as np
import pytest
import torch
from support import linear, runs, tickets
from torch.utils.data import TensorDataset

import plait
from plait.engine.run import Run


class Crash(Exception):
    pass


def crash_at(step):
    def callback(line):
        if line["step"] == step:
            raise Crash

    return callback


def trainer(output, tasks=None, **options):
    tasks = tasks or {"a": linear.task(linear.data(20), validation=linear.data(9))}
    defaults = {"steps": 12, "batch_size": 4, "checkpoint_every": 4, "log_every": 1, "schedule": "constant"}
    return plait.Trainer(linear.network(*tasks, dropout=0.2), tasks, output, **defaults | options)


def checkpoints(run):
    return sorted(path.name for path in (run / "checkpoints").iterdir())


class Augmented(TensorDataset):
    """Draws from all three global generators."""

    def __getitem__(self, row):
        x, y = super().__getitem__(row)
        return x * (torch.rand(3) > 0.2) + random.random() + np.random.rand(), y


@pytest.mark.parametrize(
    "options", [{}, {"precision": "float16"}, {"optimizer": "adafactor", "noise_multiplier": 0.1}]
)
def test_unequal_datasets_with_augmentation_resume_in_mid_pass(tmp_path, options):
    tasks = {
        name: linear.task(Augmented(*linear.data(size).tensors))
        for name, size in zip("abcd", (1, 5, 10, 99), strict=True)
    }
    trainer(tmp_path / "a", tasks, **options).train()
    with pytest.raises(Crash):
        trainer(tmp_path / "b", tasks, callbacks=[crash_at(7)], **options).train()
    lines = []
    trainer(tmp_path / "b", tasks, callbacks=[lines.append], workers=2, **options).train()
    assert [line["step"] for line in lines] == list(range(5, 13))
    assert runs.outcome(tmp_path / "b") == runs.outcome(tmp_path / "a")


def test_a_longer_run_continues_a_finished_one_and_the_same_one_does_nothing(tmp_path):
    trainer(tmp_path / "a", steps=20, eval_every=4).train()
    first = trainer(tmp_path / "b", eval_every=4).train()
    assert trainer(tmp_path / "b", callbacks=[pytest.fail]).train() == first
    trainer(tmp_path / "b", steps=20, eval_every=4).train()
    assert runs.outcome(tmp_path / "b") == runs.outcome(tmp_path / "a")
    assert checkpoints(tmp_path / "b") == ["step-00000016", "step-00000020"]
    with pytest.raises(plait.PlaitError, match="already at step 20"):
        trainer(tmp_path / "b").train()


def test_training_alone_and_evaluating_later(tmp_path):
    assert trainer(tmp_path).train(evaluate=False) == {"step": 12}
    assert not runs.log(tmp_path, "validation")
    assert trainer(tmp_path).train()["validation"] == trainer(None).train()["validation"]


def test_changed_settings_and_data_are_refused_by_name(encoder, tmp_path):
    config, run = tickets.write(tmp_path, encoder), tmp_path / "run"
    plait.train(config, run)
    before = runs.outcome(run)
    with pytest.raises(
        plait.PlaitError, match=r"tasks.price.weight was 1.0 and is now 2.0\n.*train.seed was 0"
    ):
        plait.train(config, run, overrides=["train.seed=1", "tasks.price.weight=2"])
    shutil.copy(tmp_path / "reviews-train.jsonl", tmp_path / "moved.jsonl")
    plait.train(config, run, overrides=["datasets.reviews.train=moved.jsonl", "train.log_every=2"])

    data = tmp_path / "reviews-train.jsonl"
    data.write_text(data.read_text().replace("lamp", "sofa", 1))
    with pytest.raises(plait.PlaitError, match=r"the data of reviews \(train\) has changed"):
        plait.train(config, run)
    assert runs.outcome(run) == before
    plait.train(config, run, restart=True)
    assert runs.outcome(run) != before


def test_a_users_changed_dataset_is_refused(tmp_path):
    trainer(tmp_path, {"a": linear.task(linear.data(20))}).train()
    with pytest.raises(plait.PlaitError, match="the data of a has changed"):
        trainer(tmp_path, {"a": linear.task(linear.data(20, unlabelled=[7]))}).train()


def test_a_second_trainer_in_the_folder_is_refused(tmp_path):
    trainer(tmp_path).train()
    with Run(tmp_path).locked(), pytest.raises(plait.PlaitError, match="Another process"):
        trainer(tmp_path).train(restart=True)
    assert (tmp_path / "model").exists()


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)


def test_a_damaged_checkpoint_falls_back_loudly_and_never_to_a_fresh_start(tmp_path, capsys):
    trainer(tmp_path, eval_every=4).train()
    expected, lines = runs.outcome(tmp_path), []
    flip_a_bit(tmp_path / "checkpoints/step-00000012/optimizers.safetensors")
    trainer(tmp_path, eval_every=4, callbacks=[lines.append]).train()
    assert "step-00000012 is damaged: optimizers.safetensors" in capsys.readouterr().err
    assert (lines[0]["step"], runs.outcome(tmp_path)) == (9, expected)

    for path in tmp_path.glob("checkpoints/step-*/checkpoint.json"):
        path.write_text("")
    with pytest.raises(plait.PlaitError, match="Every checkpoint"):
        trainer(tmp_path).train()
    shutil.rmtree(tmp_path / "checkpoints")
    with pytest.raises(plait.PlaitError, match="has no checkpoint"):
        trainer(tmp_path).train()


def test_patience_and_the_best_model_outlast_a_crash(tmp_path):
    x, y = linear.data(20).tensors
    tasks = {"a": linear.task(TensorDataset(x, y), validation=TensorDataset(x, -y))}
    options = {"steps": 100, "eval_every": 2, "patience": 3, "optimizer": {"learning_rate": 0.02}}
    with pytest.raises(Crash):
        trainer(tmp_path, tasks, callbacks=[crash_at(7)], **options).train()
    shutil.rmtree(tmp_path / "model")
    resumed = trainer(tmp_path, tasks, **options)
    results = resumed.train()
    assert (results["step"], runs.log(tmp_path)[-1]["step"]) == (2, 8)
    assert resumed.evaluate() == results["validation"]


def test_an_interrupt_says_how_to_resume(tmp_path, capsys):
    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        trainer(tmp_path, callbacks=[lambda line: signal.raise_signal(signal.SIGINT)]).train()
    assert "saved at step 1. To resume, run it again" in capsys.readouterr().err
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_warm_start_takes_only_weights_and_only_at_the_start(tmp_path):
    trainer(tmp_path / "old").train()
    old, still = runs.model_weights(tmp_path / "old"), {"optimizer": {"learning_rate": 0}}
    trainer(tmp_path / "new", warm_start=tmp_path / "old", **still).train()
    runs.assert_equal_weights(runs.model_weights(tmp_path / "new"), old, tolerance=0)
    assert runs.log(tmp_path / "new")[0]["step"] == 1

    tasks = {name: linear.task(linear.data(5)) for name in "ab"}
    with pytest.raises(plait.PlaitError, match=r"warm_start_parts.*'b.1.weight'"):
        trainer(None, tasks, warm_start=tmp_path / "old").train()
    trainer(
        tmp_path / "more", tasks, warm_start=tmp_path / "old/model", warm_start_parts="a.0", **still
    ).train()
    more = runs.model_weights(tmp_path / "more")
    assert [torch.equal(more[name], old[name]) for name in ("a.0.0.weight", "a.1.weight")] == [True, False]

    shutil.rmtree(tmp_path / "old")
    assert trainer(tmp_path / "new", warm_start=tmp_path / "old", steps=13, **still).train()


def test_another_programs_run_is_left_alone(tmp_path):
    (tmp_path / "run.json").write_text("{}")
    with pytest.raises(plait.PlaitError, match="is no run"):
        trainer(tmp_path).train(restart=True)
    assert [path.name for path in tmp_path.iterdir()] == ["run.json"]


def test_the_selected_model_outlasts_reruns_and_training_without_evaluation(tmp_path):
    trainer(tmp_path).train()
    selected = runs.model_weights(tmp_path)
    (tmp_path / "model/notes.txt").write_text("mine")
    assert trainer(tmp_path, steps=16).train(evaluate=False)["step"] == 12
    assert (tmp_path / "model/notes.txt").exists()
    flip_a_bit(tmp_path / "model/model.safetensors")
    trainer(tmp_path, steps=16).train(evaluate=False)
    runs.assert_equal_weights(runs.model_weights(tmp_path), selected, tolerance=0)


@pytest.mark.parametrize(("options", "copies"), [({}, 1), ({"moving_average": 0.5}, 2)])
def test_a_checkpoint_holds_its_own_weights_once_where_they_are_the_best(options, copies, tmp_path):
    tasks = {"a": linear.task(linear.data(20))}
    trainer(tmp_path, tasks, **options).train()
    assert len(list((tmp_path / "checkpoints/step-00000012").rglob("model.safetensors"))) == copies
    selected = runs.model_weights(tmp_path)
    shutil.rmtree(tmp_path / "model")
    trainer(tmp_path, tasks, **options).train()
    runs.assert_equal_weights(runs.model_weights(tmp_path), selected, tolerance=0)


def test_a_relaunched_job_does_not_restart_again_and_may_end_where_it_stands(tmp_path, monkeypatch):
    tasks = {"a": linear.task(linear.data(20))}
    with pytest.raises(Crash):
        trainer(tmp_path, tasks, callbacks=[crash_at(7)]).train(restart=True)
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    assert trainer(tmp_path, tasks, steps=4, callbacks=[pytest.fail]).train(restart=True) == {"step": 4}
