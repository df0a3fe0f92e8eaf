"""`plait.train`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from plait.console import SPEAKS
from plait.engine.loggers import Callback
from plait.engine.run import Run, opened
from plait.errors import PlaitError
from plait.experiment.config import load_config
from plait.experiment.experiment import Experiment
from plait.experiment.identity import identity, resolved_settings
from plait.report import write_report

if TYPE_CHECKING:
    from plait.model.model import Model
    from plait.model.workload import ModelWorkload


def train(
    config: str | PathLike[str] | Mapping[str, Any],
    output: str | PathLike[str] | None = None,
    *,
    overrides: Sequence[str] = (),
    evaluate: bool = True,
    restart: bool = False,
    callbacks: Sequence[Callback] = (),
) -> Model:
    """Train from a YAML file or the same structure as a dict, and return the selected model.

    The run is written to `output`, and resumes if it is there already; without one, no run stays on disk.
    Each callback is given each log line. The scores are `model.results`.
    """
    with opened(output) as run:
        experiment = Experiment(load_config(config, overrides))
        if experiment.inheritance and experiment.inheritance.folder.is_relative_to(run.path.resolve()):
            raise PlaitError(
                f"model.init lies in {run.path}, where this run would replace it. Name another output."
            )
        workload = experiment.new_workload()
        results = train_experiment(
            experiment, workload, run, evaluate, restart, callbacks, report=output is not None
        )

        from plait.model.model import Model, load

        if experiment.config.train.shard:  # a sharded network cannot run on its own
            model = load(run.path, "cpu")
        else:
            model = Model(workload.blueprint, workload.module)
        model.results = results
        return model


def train_experiment(
    experiment: Experiment,
    workload: ModelWorkload,
    run: Run,
    evaluate: bool = True,
    restart: bool = False,
    callbacks: Sequence[Callback] = (),
    report: bool = True,
) -> dict[str, Any]:
    # Imported this late so that mistakes in the config or the data are reported at once.
    from plait.engine import loop

    options, settings = experiment.config.train, resolved_settings(experiment, workload.blueprint)
    fixed = {} if run.temporary else identity(experiment, settings, workload)
    results = loop.train(
        workload, options, run, settings, fixed, validate=evaluate, restart=restart, callbacks=callbacks
    )
    if report and SPEAKS:
        write_report(run.path)
    return results
