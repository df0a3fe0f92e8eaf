"""Where a task went wrong, as the tables that the report shows."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl

from plait.data.column import Scalar
from plait.data.table import Table
from plait.model.examples import Examples
from plait.model.split import Split
from plait.tasks.base import TaskKind
from plait.tasks.metric import Scored

MOST_LISTED = 20  # mistakes, and confusions
EXCERPT = 400  # characters

Origins = Sequence[tuple[Split, Examples, np.ndarray]]  # of the scored rows, batch by batch


def review(kind: TaskKind, scored: Scored, origins: Origins, more: Sequence[str]) -> dict[str, Any]:
    """A mistake quotes its row's inputs, and `more` columns."""
    batches = np.repeat(np.arange(len(origins)), [len(rows) for *_, rows in origins])
    numbers = np.concatenate([rows for *_, rows in origins])
    mistakes = []
    for row, actual, predicted, confidence in kind.mistakes(scored, MOST_LISTED):
        split, part, _ = origins[batches[row]]
        quoted = _quoted(split.table_of(part).take(numbers[[row]]), [*part.inputs, *more])
        mistakes.append(quoted | {"actual": actual, "predicted": predicted, "confidence": confidence})
    pairs = sorted(kind.confusions(scored).items(), key=lambda own: (-own[1], str(own[0])))[:MOST_LISTED]
    confusions = [{"actual": actual, "predicted": taken, "count": count} for (actual, taken), count in pairs]
    tables = {"per_class": kind.per_class(scored), "confusions": confusions, "mistakes": mistakes}
    return {name: own for name, own in tables.items() if own}


def _quoted(row: Table, names: Sequence[str]) -> dict[str, str]:
    """What these columns of a lone row say, and where it stands."""
    cells = [_readable(row[name].values) for name in names]
    text = cells[0] if len(names) == 1 else "; ".join(map(": ".join, zip(names, cells, strict=True)))
    origin = row[names[0]].origins.row(0, named=True)
    where = f"{PurePath(origin['source']).name} {origin['number']}"
    return {"text": text if len(text) <= EXCERPT else f"{text[:EXCERPT]}…", "where": where}


def _readable(cell: pl.Series) -> str:
    if cell.dtype == pl.List(pl.String):
        return " ".join(cell.explode().fill_null(""))
    if (value := cell[0]) is None:
        return ""
    return str(value) if isinstance(value, Scalar | PurePath) else "(an array)"
