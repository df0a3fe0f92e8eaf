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
        goals, trained = workload.goals, workload.trained_tasks()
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
            trained = [task for task in trained if goals[task].supervised] or trained
            self.terms = [
                (task, goals[task].metric, _merits(goals[task])[goals[task].metric]) for task in trained
            ]

    def merit(self, scores: Scores) -> list[float] | None:
        """The merit, the loss, and the merit's sampling error. `None` where no named metric has a value."""
        found = [
            (scores[task], name, merit) for task, name, merit in self.terms if name in scores.get(task, {})
        ]
        if not found:
            return None
        if not self.named:
            found = [own for own in found if own[0]["rows"] >= ENOUGH_ROWS] or found
        merits = [(merit(metrics[name]), metrics["rows"]) for metrics, name, merit in found]
        mean = fmean(own for own, _ in merits)
        loss = fmean(metrics.get("loss", 0.0) for metrics, _, _ in found)
        if not math.isfinite(mean + loss):
            return [-sys.float_info.max, 0.0, 0.0]
        # As if each were a share of its rows.
        error = math.sqrt(sum(max(own * (1 - own), 0) / rows for own, rows in merits)) / len(merits)
        return [mean, loss, 0.0 if self.named else error]


def improves(new: list[float] | None, best: list[float] | None) -> bool:
    """By a greater merit, or by a lower loss with a merit that only chance keeps from being as great.

    One validation row more must not select a half-trained model. With nothing to compare, the later wins.
    """
    if new is None or best is None:
        return True
    return new[0] > best[0] or (new[1] < best[1] and new[0] >= best[0] - best[2])


def _merits(goal: Goal) -> dict[str, Merit]:
    return {**goal.merits, "loss": lambda loss: 1 - loss}
