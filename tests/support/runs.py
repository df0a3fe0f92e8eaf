"""Reading runs, and running the command."""

import hashlib
import json
import os
import subprocess
import sys

import numpy as np
import torch
from safetensors.torch import load
from typer.testing import CliRunner

from plait.cli.commands import app
from plait.engine.feed import Prepared
from plait.engine.mixture import Plan
from plait.experiment.config import load_config
from plait.experiment.experiment import Experiment

# Plain gradient descent at rate 1: the change in the weights is the gradient.
SGD = {"optimizer": {"kind": "sgd", "learning_rate": 1.0}, "schedule": "constant", "clip_norm": None}


def log(run, split="train"):
    lines = (json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines())
    return [line for line in lines if split in (line["split"], None)]


def weights(module):
    return {name: tensor.clone() for name, tensor in module.state_dict().items()}


def assert_equal_weights(actual, expected, tolerance=2e-5):
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance)


def command(*arguments, **environment):
    """Run `plait` as a new process."""
    line = [sys.executable, "-m", "plait", *map(str, arguments)]
    return subprocess.run(
        line, capture_output=True, encoding="utf-8", env=os.environ | environment, timeout=300
    )


def invoke(*arguments):
    """Run a command in this process, which saves importing torch again. Returns its standard output."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def outcome(run):
    """All that a run leaves behind, to the byte, but for its times."""
    newest = max((run / "checkpoints").glob("step-*"))
    files = [run / "results.json", *sorted((run / "model").iterdir()), newest / "model.safetensors"]
    files.append(newest / "optimizers.safetensors")
    digests = {str(path.relative_to(run)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
    return digests, [line | {"seconds": 0} for line in log(run, None)]


def model_weights(run):
    return load((run / "model/model.safetensors").read_bytes())


def workload(config):
    """An untrained model on its data, ready to score or to be asked for batches."""
    built = Experiment(load_config(config)).new_workload()
    built.module.eval()
    return built


def batch(built, split="train", seed=None):
    """All rows of a split, as one micro-batch."""
    rows = {name: np.arange(source.rows[split]) for name, source in built.sources.items()}
    (only,) = built.prepare(split, rows, None, seed)
    return only


def prepared(crew, rows):
    return Prepared(Plan(0, rows, {}), crew.prepare("train", rows))
