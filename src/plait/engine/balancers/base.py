"""A balancer gives each task of a step a weight, from small arrays. It never sees a model."""

import math
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from plait.engine.samplers import Moment
from plait.errors import PlaitError
from plait.options import Options

States = dict[str, dict[str, Any]]  # of every trained task, as JSON, which checkpoints hold


class Evidence(NamedTuple):
    """Arrays follow `tasks`, which are those present in the step."""

    tasks: list[str]
    moment: Moment
    seed: int
    losses: np.ndarray  # in `weights`, only for a balancer that sees losses or gradients
    gram: np.ndarray  # the products of the tasks' gradients on the shared parameters, if it sees them
    after: np.ndarray  # in `learn`, for a balancer that sees losses: those of the same rows after the update


class Balancer(Options):
    """The plain sum of the tasks' losses."""

    kind: str = "sum"

    # What it must know of a step before it can weigh it. Each costs more than the one before.
    sees: ClassVar[Literal["nothing", "past", "losses", "gradients"]] = "nothing"
    weighs_heads: ClassVar[bool] = True  # if not, a parameter of one task alone gets its plain gradient

    def weights(self, states: States, evidence: Evidence) -> np.ndarray:
        return np.ones(len(evidence.tasks))

    def learn(self, states: States, evidence: Evidence) -> None:
        """After the update. An absent task's state stays as it is."""


def values(states: States, tasks: list[str], start: float = 0.0) -> np.ndarray:
    return np.array([states[task].get("value", start) for task in tasks])


def descend(states: States, tasks: list[str], gradients: np.ndarray, rate: float, start: float = 0.0) -> None:
    """A step of Adam on each task's one `value`, with moments and a count of the task's own."""
    for task, gradient in zip(tasks, gradients.tolist(), strict=True):
        own = states[task]
        own["steps"] = own.get("steps", 0) + 1
        own["mean"] = 0.9 * own.get("mean", 0.0) + 0.1 * gradient
        own["square"] = 0.999 * own.get("square", 0.0) + 0.001 * gradient**2
        mean = own["mean"] / (1 - 0.9 ** own["steps"])
        square = own["square"] / (1 - 0.999 ** own["steps"])
        own["value"] = own.get("value", start) - rate * mean / (math.sqrt(square) + 1e-8)


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max())
    return powers / powers.sum()


def positive(evidence: Evidence, losses: np.ndarray) -> np.ndarray:
    """For the balancers that take a loss as a scale."""
    for task in np.array(evidence.tasks)[losses < -1e-5]:
        raise PlaitError(
            f"balancer: it needs losses of 0 or above, and that of {str(task)!r} is negative. Use sum."
        )
    return losses.clip(0) + 1e-8
