"""Which evaluation of a run is the best."""

import math
import sys
from collections.abc import Sequence
from statistics import fmean

from plait.engine.workload import Goal, Merit, Scores, Workload
from plait.errors import PlaitError, suggestion


class Selection:
    """Averages the merits of the metrics that `select` names."""

    def __init__(self, select: Sequence[str], workload: Workload) -> None:
        goals, drawn = workload.goals, workload.drawn_sources().keys()
        trained = [task for task, goal in goals.items() if goal.weight and drawn & set(goal.datasets)]
        if list(select) != ["mean"]:
            known = {
                f"{task}/{prefix}{metric}": (task, prefix + metric, merit)
                for task, goal in goals.items()
                for prefix in ["", *(f"{name}/" for name in goal.scored_apart)]
                for metric, merit in _merits(goal).items()
            }
            for name in select:
                if name not in known:
                    raise PlaitError(f"select: cannot select by {name!r}. {suggestion(name, known)}")
            self.terms = [known[name] for name in select]
        else:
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
        merit = fmean(merit(metrics[name]) for metrics, name, merit in found)
        loss = fmean(metrics.get("loss", 0.0) for metrics, _, _ in found)
        return [merit, -loss] if math.isfinite(merit + loss) else [-sys.float_info.max, 0.0]


def improves(merit: list[float] | None, best: list[float] | None) -> bool:
    """Only a strict improvement counts. With nothing to compare, the later model wins."""
    return merit is None or best is None or merit > best


def _merits(goal: Goal) -> dict[str, Merit]:
    return {**goal.merits, "loss": lambda loss: 1 - loss}
