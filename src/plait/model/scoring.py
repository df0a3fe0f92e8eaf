"""A model and a labelled table, as a workload to score."""

from collections.abc import Sequence

from plait.console import warn
from plait.engine.workload import Source
from plait.model.examples import Examples
from plait.model.intake import Intake
from plait.model.network import Network
from plait.model.workload import ModelWorkload


def scoring_workload(network: Network, intake: Intake, names: str | Sequence[str] | None) -> ModelWorkload:
    """The table is its `test` split. Tasks that read it in the same way are one dataset, and share a pass."""
    blueprint, table, feeds = intake.blueprint, intake.table, intake.feeds(names, scoring=True)
    homes = {name: next(first for first in feeds if feeds[first] == own) for name, own in feeds.items()}
    tasks = {name: blueprint.tasks[name].model_copy(update={"dataset": [homes[name]]}) for name in feeds}
    examples = {}
    for home in dict.fromkeys(homes.values()):
        own = {name: task for name, task in tasks.items() if homes[name] == home}
        encoded = Examples(blueprint, own, blueprint.reading(table, feeds[home]))
        for note in encoded.notes:
            warn(f"{table.name}: {note}.")
        examples[home] = {"test": encoded}
    return ModelWorkload(
        blueprint, network, tasks, examples, dict.fromkeys(examples, Source({"test": len(table)}))
    )
