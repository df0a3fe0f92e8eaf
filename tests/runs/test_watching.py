import json
import shutil

import pytest
from support import launch, linear, runs, tickets

import plait
from plait.engine import checkpoints


def trainer(output, **options):
    tasks = {"a": linear.task(linear.data(20), validation=linear.data(9))}
    return plait.Trainer(linear.network("a"), tasks, output, **{"steps": 8, "checkpoint_every": 2} | options)


def test_a_watcher_follows_a_job_that_deletes_its_checkpoints(encoder, tmp_path):
    config, run = tickets.write(tmp_path, encoder), tmp_path / "run"
    job = [
        "train.steps=300",
        "train.checkpoint_every=2",
        "train.keep_checkpoints=1",
        "train.moving_average=0.9",
    ]
    process = launch.start(launch.cli, "train", config, "--no-eval", "-o", run, *job)
    printed = runs.invoke("evaluate", run, "--watch", "--json", "--timeout", 60)
    assert launch.finish(process) == 0

    lines = list(map(json.loads, printed.splitlines()))
    steps = [line["step"] for line in lines]
    assert len(steps) > 1 and steps == sorted(set(steps)) and steps[-1] == 300
    final = plait.load(run).evaluate(tmp_path / "commands-validation.jsonl", "slots")
    assert lines[-1]["tasks"]["slots"] == pytest.approx(final["slots"], rel=1e-4)
    assert runs.log(run / "watch", "validation") == lines
    assert plait.load(run / "watch").tasks == ["intent", "slots", "flags", "price"]


def test_a_checkpoint_that_vanishes_while_it_is_read_is_passed_over(tmp_path, monkeypatch):
    trainer(tmp_path).train()
    last, read_state = tmp_path / "checkpoints/step-00000008", checkpoints.read_state
    last.rename(tmp_path / "later")

    def vanishing(folder, name):
        state = read_state(folder, name)
        if folder != last:
            shutil.rmtree(folder)
            (tmp_path / "later").rename(last)
        return state

    monkeypatch.setattr(checkpoints, "read_state", vanishing)
    assert [line["step"] for line in trainer(tmp_path).watch(timeout=5)] == [8]


def test_a_watcher_gives_up_after_its_timeout(tmp_path):
    with pytest.raises(plait.PlaitError, match="No checkpoint appeared"):
        next(trainer(tmp_path).watch(timeout=0))
    trainer(tmp_path).train()
    shutil.rmtree(tmp_path / "checkpoints/step-00000008")
    assert [line["step"] for line in trainer(tmp_path).watch(timeout=0)] == [6]
