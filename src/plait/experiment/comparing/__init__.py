"""`plait.compare`: the shared model against a model for each task."""

from collections.abc import Mapping, Sequence
from os import PathLike, environ
from pathlib import Path
from typing import Any

from plait.console import quietly
from plait.engine.run import Run
from plait.errors import PlaitError, within
from plait.experiment.comparing.comparison import ALONE, SHARED, Comparison, folder_name
from plait.experiment.comparing.findings import findings
from plait.experiment.config import load_config
from plait.experiment.experiment import Experiment
from plait.files import remove, write_json
from plait.report import write_report

RECORD = "comparison.json"


def compare(
    config: str | PathLike[str] | Mapping[str, Any],
    output: str | PathLike[str],
    *,
    overrides: Sequence[str] = (),
    seeds: int = 3,
    arms: Mapping[str, Sequence[str]] | None = None,
    restart: bool = False,
) -> dict[str, Any]:
    """Did sharing help? `arms` names further variants of the shared model, each by its overrides.

    Every run is a folder in `output`, and the same call resumes. Returns what `comparison.json` holds.
    """
    folder, arms = Path(output), dict(arms or {})
    _check(folder, seeds, arms)
    experiments = {}
    for name, own in {SHARED: (), **arms}.items():
        with within(f"arm {name!r}" if own else "compare"), quietly(name != SHARED):
            experiments[name] = Experiment(load_config(config, [*overrides, *own]))
    comparison = Comparison(experiments, folder, seeds)
    if restart:
        _discard(folder)
    for number in range(seeds):
        comparison.train(number)
        if number:  # from two seeds on, an interrupted comparison is a whole one with fewer
            result = findings(comparison)
            write_json(folder / RECORD, result)
            write_report(folder)
    return result


def _discard(folder: Path) -> None:
    """All runs at once, so that the new comparison can resume."""
    remove(folder / RECORD)
    for path in [*folder.glob("*/seed-*"), *folder.glob(f"{ALONE}/*/seed-*")]:
        if Run(path).read_record():
            remove(path)


def _check(folder: Path, seeds: int, arms: Mapping[str, Any]) -> None:
    if environ.get("WORLD_SIZE", "1") != "1":
        raise PlaitError("compare runs in one process. Start it without torchrun.")
    if seeds < 2:
        raise PlaitError("compare needs at least 2 seeds to tell a difference from chance.")
    for name in arms:
        if name.lower() in (SHARED, ALONE) or name != folder_name(name):
            raise PlaitError(
                f"An arm cannot be called {name!r}. Use a-z, 0-9, - and _, but not shared or alone."
            )
    records = (Run(path).read_record() for path in folder.glob(f"{SHARED}/seed-*"))
    ours = any(records) or (folder / ALONE).is_dir()
    if folder.is_file() or (not ours and any(path.name != SHARED for path in folder.glob("*"))):
        raise PlaitError(f"{folder} holds something other than a comparison. Name a new folder.")
