"""Scoring a run: on a file, on its own held-out rows, or as it trains."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from plait.console import say, warn
from plait.engine import watch as engine
from plait.engine.crew import Crew
from plait.engine.devices import choose_device
from plait.engine.evaluation import evaluate
from plait.engine.processes import join
from plait.engine.run import Run
from plait.engine.settings import TrainOptions
from plait.engine.workload import Scores, Workload, numbers, with_classes
from plait.errors import PlaitError, suggestion
from plait.experiment.config import load_config
from plait.experiment.experiment import Experiment
from plait.experiment.identity import fingerprints
from plait.model.intake import Intake
from plait.model.model import Model
from plait.model.scoring import scoring_workload


def score(
    model: Model,
    run: Path,
    data: Path | None,
    split: str | None,
    tasks: Sequence[str] | None,
    per_class: bool,
    batch_size: int | None,
) -> Scores:
    """Under `torchrun`, the processes share out the rows."""
    if data:
        workload: Workload = scoring_workload(model.network, Intake.whole(model.blueprint, data), tasks)
    else:
        experiment = held_out(Run(run), split)
        examples = experiment.examples(model.blueprint, experiment.readings(model.blueprint))
        for name, splits in examples.items():
            for held in splits.values():
                for note in held.notes():
                    warn(f"{name}: {note}.")
        workload = experiment.workload(model.blueprint, model.network, examples)
    if not (scores := evaluate(Crew(workload, join(model.network.device), batch_size), "test")):
        raise PlaitError(
            f"{data or run} has no labelled rows to score. Name a file that has some with --data."
        )
    for name in tasks or ():
        if name not in scores:
            raise PlaitError(f"There is no scored task {name!r}. {suggestion(name, scores)}")
    chosen = {name: scores[name] for name in tasks or scores}
    return with_classes(chosen) if per_class else numbers(chosen)


def watch(path: Path, timeout: float, device: str) -> Iterator[dict[str, Any]]:
    def build() -> tuple[Workload, TrainOptions]:
        experiment = Experiment(load_config(Run(path).config))
        workload = experiment.new_workload()
        workload.module.to(choose_device(device))
        return workload, experiment.config.train

    return engine.watch(Run(path), build, timeout)


def held_out(run: Run, split: str | None) -> Experiment:
    """With one split of each dataset as its `test`: by default its test rows, or else its validation rows."""
    if not run.config.is_file():
        raise PlaitError(
            f"{run.path} is a model without its run, so it knows no data. Name a file with --data."
        )
    experiment = Experiment(load_config(run.config, ["model.init=null"]))
    then = run.read_record().get("identity", {}).get("data", {})
    now = fingerprints(experiment)
    preferred = [split] if split else ["test", "validation"]
    for name, tables in experiment.tables.items():
        chosen = next((option for option in preferred if option in tables), None)
        if chosen is None:
            experiment.tables[name] = {}
            say(f"{name}: no rows to score")
            continue
        is_share = chosen not in experiment.config.datasets[name].given()
        key = f"{name} ({chosen})"
        if is_share and then.get(key) != now[key]:
            raise PlaitError(
                f"The data of {name!r} has changed, so its {chosen} share may now hold rows that the model "
                "was trained on. Name a file with --data."
            )
        experiment.tables[name] = {"test": tables[chosen]}
        say(f"{name}: {len(tables[chosen]):,} {chosen} rows")
    return experiment
