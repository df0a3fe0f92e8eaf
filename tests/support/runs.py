"""Reading runs, and running the command."""

import json
import os
import subprocess
import sys

import torch
from typer.testing import CliRunner

from plait.cli.commands import app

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
