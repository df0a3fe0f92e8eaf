"""What a comparison's runs show: the content of `comparison.json`, and the configs that it suggests."""

import io
import math
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

from ruamel.yaml import YAML

from plait.console import quietly
from plait.engine.run import mean_affinity
from plait.errors import PlaitError
from plait.experiment.comparing import grouping, verdict
from plait.experiment.comparing.comparison import ALONE, SHARED, Comparison
from plait.experiment.comparing.restricting import restricted
from plait.experiment.experiment import Experiment
from plait.files import replacing

UNTESTED = "# UNTESTED: a group that the tasks' affinities suggest. Train it and compare."


def findings(comparison: Comparison) -> dict[str, Any]:
    measured = comparison.measures[SHARED][0][0]["tasks"]
    tasks = {task: _task(comparison, task) for task in comparison.tasks if task in measured}
    lines = (line for run in comparison.runs[SHARED] for line in run.lines())
    affinity = mean_affinity([line["affinity"] for line in lines if "affinity" in line]) or None
    hurt = [task for task, own in tasks.items() if own["arms"][SHARED]["verdict"] == "hurt"]
    cosines = affinity["cosines"] if affinity else {}
    return {
        "plait_comparison": 1,
        "seeds": comparison.seeds,
        "tasks": tasks,
        "costs": {arm: _costs(seeds) for arm, seeds in comparison.measures.items()},
        "affinity": affinity,
        "suggestion": _suggestion(comparison, hurt, cosines) if hurt else None,
        "runs": {
            arm: [run.path.relative_to(comparison.folder).as_posix() for run in runs]
            for arm, runs in comparison.runs.items()
        },
    }


def _task(comparison: Comparison, task: str) -> dict[str, Any]:
    scores = {
        arm: [run["tasks"][task] for runs in seeds for run in runs if task in run["tasks"]]
        for arm, seeds in comparison.measures.items()
    }
    goal, alone, first = comparison.goals[task], scores.pop(ALONE), scores[SHARED][0]

    def drawn(arm: str) -> int:
        counts = [run.lines()[-1]["datasets"] for run in comparison.runs[arm]]
        return sum(own.get(name, 0) for own in counts for name in goal.datasets)

    merit, arms = goal.merits[goal.metric], {}
    for arm, own in scores.items():
        if min(len(own), len(alone)) < len(comparison.seeds):
            raise PlaitError(
                f"Some runs leave the {goal.metric} of {task!r} undefined. Choose another `metric`."
            )
        arms[arm] = verdict.summary(own) | verdict.difference(own, alone, merit)
        if arm != SHARED:
            if not math.isclose(drawn(arm), drawn(SHARED), rel_tol=0.2):
                arms[arm]["verdict"] = "other passes"  # than the lone model had, so no fair comparison
            arms[arm]["against_shared"] = verdict.difference(own, scores[SHARED], merit)
    return {
        "metric": goal.metric,
        "split": first["split"],
        "rows": first["rows"],
        ALONE: verdict.summary(alone),
        "arms": arms,
    }


def _costs(seeds: Sequence[Sequence[Mapping[str, Any]]]) -> dict[str, float]:
    """Medians over the seeds, with the runs of one seed added up."""
    keys = seeds[0][0]["costs"]
    costs = {key: median(sum(run["costs"][key] for run in runs) for runs in seeds) for key in keys}
    return costs | {"parameters": int(costs["parameters"])}


def _suggestion(comparison: Comparison, hurt: Sequence[str], cosines: Mapping[str, Any]) -> dict[str, Any]:
    groups = grouping.groups(comparison.trained, hurt, cosines)
    groups = [group for group in groups if set(group) & set(comparison.tasks)]  # not auxiliary losses alone
    configs = [_write_config(restricted(comparison.shared, group), comparison.folder) for group in groups]
    return {"groups": groups, "configs": configs}


def _write_config(experiment: Experiment, folder: Path) -> str:
    """Under the first name that holds nothing else, since a user may have edited an earlier one."""
    from plait.engine.parts import keep_what_applies

    with quietly():
        keep_what_applies(experiment.config.train, experiment.new_workload())
    text = io.StringIO()
    YAML().dump(experiment.config.dump(defaults=False), text)
    content = f"{UNTESTED}\n{text.getvalue()}".encode()
    paths = (folder / f"suggested-{number}.yaml" for number in count(1))
    path = next(own for own in paths if not own.exists() or own.read_bytes() == content)
    with replacing(path) as draft:
        draft.write_bytes(content)
    return path.name
