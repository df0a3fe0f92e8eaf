"""What the tests run in several processes, which must be able to import it."""

import os
import sys
from pathlib import Path

from torch import nn

import plait
from plait.engine import exchange
from support import launch, linear


def printed_to(path, *arguments):
    with path.with_suffix(f".{os.environ['RANK']}").open("w") as sys.stdout:
        launch.cli(*arguments)


def over_sockets(*arguments):
    """The command, as it runs where processes share no memory."""
    exchange.SHARED_MEMORY = Path(os.devnull).with_name("absent")
    launch.cli(*arguments)


def own_module(run, shard, fail=False):
    """Each process starts from other weights, one has no labels for `b`, and nothing uses the pooler."""
    network = linear.network("a", "b")
    network["pooler"] = nn.Linear(2, 2)
    rank = int(os.environ.get("RANK", 0))
    network["a"][0][0].weight.data += rank
    network["a"][1].weight.data += rank

    def loss(outputs, targets):
        assert not (fail and rank)
        return (outputs - targets) ** 2

    tasks = {
        "a": linear.task(linear.data(5), validation=linear.data(7), loss=loss),
        "b": linear.task(linear.data(6, unlabelled=range(1, 6))),
    }
    options = {
        "steps": 7,
        "batch_size": 2,
        "mixing": "joint",
        "optimizer": {"learning_rate": 0.01},
        "shard": shard,
    }
    first = network["a"][0][0]
    parts = {"encoder": network["a"][0]}
    trainer = plait.Trainer(
        network,
        tasks,
        run,
        parts=parts,
        penalty=lambda: 0.1 * first.weight.square().sum(),
        device="cpu",
        **options,
    )
    assert trainer.train()["validation"] == trainer.evaluate()
