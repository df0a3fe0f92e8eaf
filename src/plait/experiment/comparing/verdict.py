"""Whether a difference between two arms is more than chance, in the seeds and in the held-out rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plait.engine.workload import Merit

Score = dict[str, Any]  # one run's `score`, and its scores with each fold of the rows left out: `folds`


def summary(runs: Sequence[Score]) -> dict[str, Any]:
    scores = [run["score"] for run in runs]
    return {"scores": scores, "mean": float(np.mean(scores))}


def difference(arm: Sequence[Score], baseline: Sequence[Score], merit: Merit) -> dict[str, Any]:
    """A 95% interval from three variances: each side's over its seeds, and a paired jackknife over rows.

    Their degrees of freedom are combined as Satterthwaite does.
    """
    from scipy.stats import t

    sides = [np.array([run["score"] for run in runs]) for runs in (arm, baseline)]
    parts = [(side.var(ddof=1) / len(side), len(side) - 1) for side in sides]
    folds = _mean_folds(arm) - _mean_folds(baseline)
    folds = folds[np.isfinite(folds)]
    if len(folds) > 1:
        parts.append(((len(folds) - 1) * folds.var(), len(folds) - 1))
    variance, base = sum(own for own, _ in parts), float(sides[1].mean())
    freedom = variance**2 / sum(own**2 / count for own, count in parts) if variance else 1
    change = float(sides[0].mean()) - base
    margin = float(t.ppf(0.975, freedom) * np.sqrt(variance))
    better = "helped" if merit(base + change) > merit(base) else "hurt"
    verdict = better if abs(change) > margin + 1e-9 else "no clear difference"
    return {"difference": change, "interval": [change - margin, change + margin], "verdict": verdict}


def _mean_folds(runs: Sequence[Score]) -> np.ndarray:
    """NaN where leaving out a fold leaves the metric undefined."""
    return np.array([run["folds"] for run in runs], float).mean(axis=0)
