"""Balancers that need only the losses."""

from typing import ClassVar

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from plait.engine.balancers.base import Balancer, Evidence, States, descend, positive, softmax, values


class Uncertainty(Balancer):
    """Minimises ½ exp(−s) L + ½ s over each task's log-variance s (Kendall, Gal and Cipolla, 2018)."""

    kind: str = "uncertainty"
    learning_rate: PositiveFloat = 0.01
    """Of the log-variances."""

    sees: ClassVar = "past"

    def weights(self, states: States, evidence: Evidence) -> np.ndarray:
        return 0.5 * np.exp(-values(states, evidence.tasks))

    def learn(self, states: States, evidence: Evidence) -> None:
        gradients = 0.5 - self.weights(states, evidence) * positive(evidence, evidence.losses)
        descend(states, evidence.tasks, gradients, self.learning_rate)


class DWA(Balancer):
    """Dynamic weight average: a loss that falls slowly gets more weight (Liu, Johns and Davison, 2019)."""

    kind: str = "dwa"
    temperature: PositiveFloat = 2.0
    """The higher, the more even the weights."""
    period: PositiveInt | None = None
    """The steps over which losses are averaged. By default an epoch, or 100 if that is less."""

    sees: ClassVar = "past"

    def weights(self, states: States, evidence: Evidence) -> np.ndarray:
        rates = np.array([own.get("rate", 1.0) for own in states.values()])
        weights = dict(zip(states, len(states) * softmax(rates / self.temperature), strict=True))
        return np.array([weights[task] for task in evidence.tasks])

    def learn(self, states: States, evidence: Evidence) -> None:
        for task, loss in zip(evidence.tasks, positive(evidence, evidence.losses).tolist(), strict=True):
            own = states[task]
            own["total"] = own.get("total", 0.0) + loss
            own["count"] = own.get("count", 0) + 1
        if (evidence.moment.step + 1) % (self.period or min(evidence.moment.steps_per_epoch, 100)) == 0:
            for own in (own for own in states.values() if "count" in own):
                mean = own.pop("total") / own.pop("count")
                own["rate"], own["last"] = mean / own.get("last", mean), mean


class FAMO(Balancer):
    """Fast adaptive multitask optimisation: all losses fall at one relative rate (Liu et al., 2023)."""

    kind: str = "famo"
    learning_rate: PositiveFloat = 0.025
    """Of the weights' logits."""
    weight_decay: NonNegativeFloat = 1e-3
    """Pulls the logits towards even weights."""

    sees: ClassVar = "losses"

    def weights(self, states: States, evidence: Evidence) -> np.ndarray:
        weights = softmax(values(states, evidence.tasks)) / positive(evidence, evidence.losses)
        return weights / weights.sum()

    def learn(self, states: States, evidence: Evidence) -> None:
        if len(evidence.tasks) > 1:
            logits = values(states, evidence.tasks)
            shares = softmax(logits)
            gains = np.log(positive(evidence, evidence.losses) / positive(evidence, evidence.after))
            gradients = shares * (gains - shares @ gains) + self.weight_decay * logits
            descend(states, evidence.tasks, gradients, self.learning_rate)
