"""Step time under each balancer, over the plain sum: python benchmarks/balancers.py

The machine's speed drifts by more than the differences, so one model takes each step in every way in turn.
"""

import time
from collections import Counter
from dataclasses import replace

import torch
from text_cases import BANKING, CASES, GOEMOTIONS, SNIPS, Dataset

from plait.console import console
from plait.engine import devices
from plait.engine.balancers import BALANCERS
from plait.engine.crew import Crew
from plait.engine.feed import Prepared
from plait.engine.learner import Learner
from plait.experiment.config import load_config
from plait.experiment.experiment import Experiment

STEPS, WARM_UP = 14, 2
INTENTS = Dataset(SNIPS.file, SNIPS.input, {"intent": "classify"})
MIXTURES = {
    "A task for each dataset": (
        replace(CASES["mixture"], datasets=(INTENTS, GOEMOTIONS, BANKING)),
        list(BALANCERS),
    ),
    "With slots on the rows of intents": (CASES["mixture"], ["sum", "pcgrad"]),
}


def measure(case, kinds):
    experiment = Experiment(load_config(case.config()))
    workload, learners, seconds = experiment.new_workload(), {}, Counter()
    for kind in kinds:
        options = experiment.config.train.model_copy(update={"balancer": BALANCERS[kind]()})
        crew = Crew(workload, apart=options.balancer.sees == "gradients")
        learners[kind] = Learner(crew, options, torch.device("cpu"))
    affinity = learners["sum"].affinity
    every, affinity.every = affinity.every, 0
    for plan, _ in zip(learners["sum"].mixture.plans(0, {}), range(WARM_UP + STEPS), strict=False):
        for kind, learner in learners.items():
            start = time.perf_counter()
            learner.step(Prepared(plan, learner.crew.prepare("train", plan.rows, plan.step)), 0.1)
            seconds[kind] += (time.perf_counter() - start) * (plan.step >= WARM_UP)
    affinity.every, start = 1, time.perf_counter()
    for step in range(1, 6):
        affinity.sample(step)
    seconds[f"sum, with affinity every {every} steps"] = (
        seconds["sum"] + (time.perf_counter() - start) / 5 / every * STEPS
    )
    for kind, own in seconds.items():
        print(f"  {kind:36}{1000 * own / STEPS:6.0f} ms  {own / seconds['sum']:.2f}", flush=True)


if __name__ == "__main__":
    console.quiet = True
    with devices.keeping_freed_memory():
        for name, mixture in MIXTURES.items():
            print(name)
            measure(*mixture)
