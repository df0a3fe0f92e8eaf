"""The files behind a report. A training may still be writing them."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Any

from plait.errors import PlaitError
from plait.report.values import finite

POINTS = 400  # of a curve: about as many as its chart has pixels across

Line = dict[str, Any]


@dataclass
class Log:
    train: list[Line] = field(default_factory=list)  # both are thinned to `POINTS` lines
    validation: list[Line] = field(default_factory=list)
    newest_validation: Line = field(default_factory=dict)
    newest: Line = field(default_factory=dict)
    affinity: list[Line] = field(default_factory=list)


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise PlaitError(f"{path} is damaged, or Plait did not write it.")
    return content


def read_log(path: Path) -> Log:
    """Training lines are averaged as they are read, so a long log is never whole in memory."""
    log = Log()
    if not path.exists():
        return log
    with path.open("rb") as file:
        size = ceil(sum(1 for _ in file) / POINTS)
    pending, validation = [], []
    for line in _lines(path):
        log.newest = line
        if line["split"] == "validation":
            log.newest_validation = line
            validation.append(line)
        elif line["split"] == "train":
            pending.append(line)
            if "affinity" in line:
                log.affinity.append(line["affinity"])
            if len(pending) >= size:
                log.train.append(averaged(pending))
                pending = []
    if pending:
        log.train.append(averaged(pending))
    log.validation = thinned(validation, POINTS)
    return log


def thinned(lines: Sequence[Line], most: int) -> list[Line]:
    size = ceil(len(lines) / most) or 1
    return [averaged(lines[start : start + size]) for start in range(0, len(lines), size)]


def averaged(lines: Sequence[Line]) -> Line:
    """One line in place of several. Its `step` is their middle; its `end` and running totals, their last."""
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for line in lines:
        for task, metrics in line["tasks"].items():
            own = values[task]
            for name, value in metrics.items():
                if finite(value):
                    own[name].append(value)
    last = lines[-1]
    return {
        "step": (lines[0]["step"] + last["step"]) // 2,
        "end": last.get("end", last["step"]),
        "datasets": last.get("datasets", {}),
        "tasks": {task: {name: sum(v) / len(v) for name, v in own.items()} for task, own in values.items()},
    }


def _lines(path: Path) -> Iterator[Line]:
    with path.open("rb") as file:
        for number, text in enumerate(file, start=1):
            if not text.endswith(b"\n"):  # still being written, or cut short by a crash
                return
            try:
                yield json.loads(text)
            except ValueError:
                raise PlaitError(f"{path} line {number:,} is damaged: it is not JSON.") from None
