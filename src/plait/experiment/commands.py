"""Training an experiment, and scoring a run on its own held-out data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plait.console import say
from plait.engine.run import Run, opened
from plait.engine.workload import Scores
from plait.errors import PlaitError, suggestion
from plait.experiment.config import load_config
from plait.experiment.experiment import Experiment

if TYPE_CHECKING:
    from plait.model.model import Model


def train(
    config: str | PathLike[str] | Mapping[str, Any],
    output: str | PathLike[str] | None = None,
    *,
    overrides: Sequence[str] = (),
    evaluate: bool = True,
    restart: bool = False,
) -> Model:
    """Train from a YAML file or the same structure as a dict, and return the selected model.

    The run is written to `output`; without one, nothing is kept on disk. Its scores are `model.results`.
    """
    settings = load_config(config, overrides)
    with opened(output, restart) as run:
        experiment = Experiment(settings)
        blueprint = experiment.blueprint()
        examples = experiment.examples(blueprint)
        experiment.describe(blueprint, examples)

        # Imported this late so that mistakes in the config or the data are reported at once.
        from plait.engine.devices import seeded
        from plait.engine.loop import Training
        from plait.model.model import Model
        from plait.model.network import Network

        with seeded(settings.train.seed):
            network = Network(blueprint, pretrained=True, dropout=settings.model.dropout)
        resolved = settings.dump()
        resolved["model"] |= {
            name: own for name, kind in blueprint.modalities.items() if (own := kind.settings())
        }
        training = Training(experiment.workload(blueprint, network, examples), settings.train, run)
        return Model(blueprint, network, training.train(resolved, evaluate))


def evaluate_run(
    model: Model,
    path: Path,
    split: str | None = None,
    tasks: Sequence[str] | None = None,
    *,
    per_class: bool = False,
    batch_size: int | None = None,
) -> Scores:
    """Without `split`, each dataset is scored on its test rows or, if it has none, its validation rows."""
    from plait.engine.evaluation import evaluate, numbers

    if not Run(path).config.is_file():
        raise PlaitError(f"{path} is a model without its run, so it knows no data. Name a file with --data.")
    experiment = Experiment(load_config(Run(path).config))
    for name, tables in experiment.tables.items():
        chosen = [own for own in ([split] if split else ["test", "validation"]) if own in tables][:1]
        experiment.tables[name] = {"test": tables[chosen[0]]} if chosen else {}
        say(f"{name}: {f'{len(tables[chosen[0]]):,} {chosen[0]}' if chosen else 'no'} rows")
    workload = experiment.workload(model.blueprint, model.network, experiment.examples(model.blueprint))
    if not (scores := evaluate(workload, "test", batch_size)):
        raise PlaitError(f"{path} has no {split or 'held-out'} rows with labels. Name a file with --data.")
    for name in set(tasks or ()) - scores.keys():
        raise PlaitError(f"There is no scored task {name!r}. {suggestion(name, scores)}")
    return {name: scores[name] if per_class else numbers(scores[name]) for name in tasks or scores}
