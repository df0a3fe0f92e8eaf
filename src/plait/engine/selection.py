"""Which evaluation of a run is the best."""

import math
import sys
from collections.abc import Sequence
from statistics import fmean

from plait.engine.workload import Goal, Merit, Scores, Workload
from plait.errors import PlaitError, suggestion

ENOUGH_ROWS = 20  # a score on fewer is too noisy to count in the mean beside sounder ones


class Selection:
    """Averages the merits of the metrics that `select` names."""

    def __init__(self, select: Sequence[str], workload: Workload) -> None:
        goals, drawn = workload.goals, workload.drawn_sources().keys()
        trained = [task for task, goal in goals.items() if goal.weight and drawn & set(goal.datasets)]
        validated = {name for name, source in workload.sources.items() if source.rows.get("validation")}
        scored = [task for task, goal in goals.items() if validated & set(goal.datasets)]
        self.named = list(select) != ["mean"]
        if self.named:
            known = {
                f"{task}/{prefix}{metric}": (task, prefix + metric, merit)
                for task, goal in goals.items()
                for prefix in ["", *(f"{name}/" for name in goal.scored_apart)]
                for metric, merit in _merits(goal).items()
            }
            for name in select:
                if name not in known:
                    raise PlaitError(f"select: cannot select by {name!r}. {suggestion(name, known)}")
                if known[name][0] not in scored:
                    raise PlaitError(f"select: task {known[name][0]!r} has no validation rows. Give it some.")
            self.terms = [known[name] for name in select]
        else:
            trained = [task for task in trained if task in scored] or scored
            self.terms = [
                (task, goals[task].metric, _merits(goals[task])[goals[task].metric]) for task in trained
            ]

    def merit(self, scores: Scores) -> list[float] | None:
        """Greater is better, and the loss settles ties. `None` where no named metric has a value."""
        found = [
            (scores[task], name, merit) for task, name, merit in self.terms if name in scores.get(task, {})
        ]
        if not found:
            return None
        if not self.named:
            found = [own for own in found if own[0]["rows"] >= ENOUGH_ROWS] or found
        merit = fmean(merit(metrics[name]) for metrics, name, merit in found)
        loss = fmean(metrics.get("loss", 0.0) for metrics, _, _ in found)
        return [merit, -loss] if math.isfinite(merit + loss) else [-sys.float_info.max, 0.0]


def improves(merit: list[float] | None, best: list[float] | None) -> bool:
    """Only a strict improvement counts. With nothing to compare, the later model wins."""
    return merit is None or best is None or merit > best


def _merits(goal: Goal) -> dict[str, Merit]:
    return {**goal.merits, "loss": lambda loss: 1 - loss}
