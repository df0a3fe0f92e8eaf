"""A run that is killed at any moment and resumed ends with the same bits and the same log."""

import os
import random
import signal
import time

import pytest
from support import launch, runs, tickets

import plait
from plait.engine.checkpoints import damage

# The intervals do not line up, so checkpoints fall between log lines and between validations.
SETTINGS = [
    "steps=60",
    "log_every=3",
    "eval_every=7",
    "checkpoint_every=5",
    "batch_size=11",
    "moving_average=0.9",
]


def arguments(config, run, *more):
    return ["train", config, "-o", run, *(f"train.{setting}" for setting in [*SETTINGS, *more])]


def assert_whole_or_absent(run):
    assert not any(damage(path) for path in run.glob("checkpoints/step-*"))
    assert not (run / "model").exists() or plait.load(run).predict(["fix lamp"])


@pytest.mark.parametrize("mixing", ["interleaved", "joint", "mixed"])
def test_sigkill_in_mid_step_and_in_mid_save(mixing, encoder, tmp_path):
    config, chance = tickets.write(tmp_path, encoder), random.Random(mixing)
    unbroken, broken = (arguments(config, tmp_path / name, f"mixing={mixing}") for name in ("a", "b"))
    assert launch.finish(launch.start(launch.cli, *unbroken)) == 0

    process = launch.start(launch.cli, *broken)
    launch.wait_for_step(tmp_path / "b", 6)
    time.sleep(chance.random() * 0.02)
    process.kill()
    assert launch.finish(process) == -signal.SIGKILL
    for write in [chance.randint(1, 50) for _ in range(4)]:
        assert_whole_or_absent(tmp_path / "b")
        assert launch.finish(launch.start(launch.cli_killed_at, write, *broken)) == -signal.SIGKILL
    assert_whole_or_absent(tmp_path / "b")

    assert launch.finish(launch.start(launch.cli, *broken, "train.workers=1")) == 0
    assert runs.outcome(tmp_path / "b") == runs.outcome(tmp_path / "a")
    assert not list((tmp_path / "b").rglob(".*plait-*"))


def test_ctrl_c_and_sigterm_finish_the_step_and_save(encoder, tmp_path):
    config, more = tickets.write(tmp_path, encoder), ["steps=90", "checkpoint_every=1000"]
    assert launch.finish(launch.start(launch.cli, *arguments(config, tmp_path / "a", *more))) == 0
    for number, step in [(signal.SIGINT, 3), (signal.SIGTERM, 45)]:
        process = launch.start(launch.cli, *arguments(config, tmp_path / "b", *more))
        launch.wait_for_step(tmp_path / "b", step)
        os.kill(process.pid, number)
        assert launch.finish(process) == 128 + number
        assert step <= int(max((tmp_path / "b/checkpoints").iterdir()).name.removeprefix("step-")) < 90
    assert launch.finish(launch.start(launch.cli, *arguments(config, tmp_path / "b", *more))) == 0
    assert runs.outcome(tmp_path / "b") == runs.outcome(tmp_path / "a")


def on_a_full_disk(*arguments):
    import resource

    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))  # enough for a model, not for its optimizer
    launch.cli(*arguments)


def test_a_full_disk_leaves_the_last_checkpoint_whole(encoder, tmp_path):
    line = arguments(tickets.write(tmp_path, encoder), tmp_path / "run", "keep_checkpoints=1")
    assert launch.finish(launch.start(launch.cli, *line, "train.steps=5")) == 0
    assert launch.finish(launch.start(on_a_full_disk, *line)) == 1
    assert [path.name for path in (tmp_path / "run/checkpoints").iterdir()] == ["step-00000005"]
    assert_whole_or_absent(tmp_path / "run")
