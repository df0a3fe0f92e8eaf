"""Balancers that need the products of the tasks' gradients."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from plait.engine.balancers.base import Balancer, Evidence, States, descend, positive, values
from plait.errors import extra

LEAST_WEIGHT = 1e-3


class GradNorm(Balancer):
    """Evens out the gradients' norms, in favour of tasks that lag (Chen et al., 2018)."""

    kind: str = "gradnorm"
    alpha: NonNegativeFloat = 1.5
    """How strongly tasks that lag are favoured."""
    learning_rate: PositiveFloat = 0.025
    """Of the tasks' weights."""

    sees: ClassVar = "gradients"

    def weights(self, states: States, evidence: Evidence) -> np.ndarray:
        return values(states, evidence.tasks, start=1.0)

    def learn(self, states: States, evidence: Evidence) -> None:
        tasks, losses = evidence.tasks, positive(evidence, evidence.losses)
        firsts = [
            states[task].setdefault("first", loss) for task, loss in zip(tasks, losses.tolist(), strict=True)
        ]
        if len(tasks) < 2:
            return
        weights = self.weights(states, evidence)
        norms = np.sqrt(evidence.gram.diagonal())
        lags = losses / firsts
        wanted = (weights * norms).mean() * (lags / lags.mean()) ** self.alpha
        descend(states, tasks, np.sign(weights * norms - wanted) * norms, self.learning_rate, start=1.0)
        moved = self.weights(states, evidence).clip(LEAST_WEIGHT)
        for task, weight in zip(tasks, (moved * weights.sum() / moved.sum()).tolist(), strict=True):
            states[task]["value"] = weight  # so that all of them still add up to their number


class Gramian(Balancer):
    """One of TorchJD's weightings."""

    sees: ClassVar = "gradients"
    weighs_heads: ClassVar[bool] = False

    @abstractmethod
    def weighting(self, methods: Any) -> Any: ...

    def weights(self, states: States, evidence: Evidence) -> np.ndarray:
        """A task with no gradient would take all the weight, and small gradients would be taken for none."""
        import torch

        from plait.engine.devices import seeded

        moving, weights = evidence.gram.diagonal() > 0, np.ones(len(evidence.tasks))
        if moving.sum() > 1:
            gram = evidence.gram[np.ix_(moving, moving)]
            with seeded(evidence.seed):  # PCGrad draws an order
                weights[moving] = self._weighting(torch.from_numpy(gram / gram.max())).numpy()
        return weights

    @cached_property
    def _weighting(self) -> Any:
        return self.weighting(extra("torchjd.aggregation", "balancers", f"The balancer {self.kind}"))


class PCGrad(Gramian):
    """Projects each gradient off those that it conflicts with (Yu et al., 2020)."""

    kind: str = "pcgrad"

    def weighting(self, methods: Any) -> Any:
        return methods.PCGradWeighting()


class MGDA(Gramian):
    """The shortest convex combination of the gradients (Sener and Koltun, 2018)."""

    kind: str = "mgda"

    def weighting(self, methods: Any) -> Any:
        return methods.MGDAWeighting()


class CAGrad(Gramian):
    """What is best for the worst task, within `c` of the mean gradient (Liu et al., 2021)."""

    kind: str = "cagrad"
    c: NonNegativeFloat = 0.4
    """How far the update may lie from the mean gradient, as a share of its length."""

    def weighting(self, methods: Any) -> Any:
        extra("cvxpy", "balancers", "The balancer cagrad")
        return methods.CAGradWeighting(self.c)


class UPGrad(Gramian):
    """The mean of the gradients, each projected to where it harms no task (Quinton and Rey, 2024)."""

    kind: str = "upgrad"

    def weighting(self, methods: Any) -> Any:
        extra("quadprog", "balancers", "The balancer upgrad")
        return methods.UPGradWeighting()
