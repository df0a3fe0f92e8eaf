"""The folder that a run writes, and whether a training may start or go on in it."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from plait.errors import PlaitError, excerpt
from plait.files import remove, replacing, sweep, write_json

FORMAT = 1


class Run:
    temporary = False  # whether it goes once training ends, so that nobody could read or resume it

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.record = self.path / "run.json"  # what must stay the same for the run to go on, and its length
        self.config = self.path / "config.yaml"
        self.metrics = self.path / "metrics.jsonl"
        self.results = self.path / "results.json"
        self.report = self.path / "report.html"
        self.measures = self.path / "measures.json"  # what a comparison needs of it
        self.model = self.path / "model"
        self.checkpoints = self.path / "checkpoints"
        self.tensorboard = self.path / "tensorboard"
        self.mlflow = self.path / "mlflow.json"
        self.watch = self.path / "watch"

    def check_ours(self) -> None:
        """Refuse a folder in which something of the user's would be overwritten."""
        if self.path.is_file():
            raise PlaitError(f"{self.path} is a file. Name a folder for the run.")
        taken = [path.name for path in [*self._contents(), self.record] if path.exists()]
        if taken and not self.read_record():
            raise PlaitError(f"{self.path} is no run, and its {taken[0]} is in the way. Name another folder.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases the lock when its process dies, so none is ever stale."""
        from filelock import FileLock, Timeout

        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout:
            raise PlaitError(
                f"Another process is writing {self.path}. Stop it, or name another folder."
            ) from None
        with held:
            sweep(self.path)
            sweep(self.checkpoints)
            yield

    def read_record(self) -> dict[str, Any]:
        """Empty unless Plait wrote it."""
        try:
            record = json.loads(self.record.read_bytes())
        except (OSError, ValueError):
            return {}
        return record if isinstance(record, dict) and "plait_run" in record else {}

    def write_record(self, record: Mapping[str, Any]) -> None:
        write_json(self.record, {"plait_run": FORMAT, **record})

    def check_same(self, identity: Mapping[str, Any]) -> None:
        """A run that has saved nothing yet may change freely."""
        if not (self.model.exists() or any(self.checkpoints.glob("*step-*"))):
            return
        old = _flat(self.read_record().get("identity", {}))
        new = _flat(json.loads(json.dumps(identity)))
        changes = [
            f"the data of {key.removeprefix('data.')} has changed"
            if key.startswith("data.")
            else f"{key} was {excerpt(old.get(key))} and is now {excerpt(new.get(key))}"
            for key in dict.fromkeys([*old, *new])
            if old.get(key) != new.get(key)
        ]
        if changes:
            listed = "".join(f"\n  {change}" for change in changes[:8])
            fix = "Name another folder, or pass --restart to discard it."
            raise PlaitError(f"{self.path} holds another run:{listed}\n{fix}")

    def clear(self) -> None:
        for path in self._contents():
            remove(path)

    def begin(self, record: Mapping[str, Any], config: Mapping[str, Any], log_size: int) -> None:
        """The log is cut back to `log_size` bytes, as the lines after a checkpoint will come again."""
        from ruamel.yaml import YAML

        self.write_record(record)
        with replacing(self.config) as draft:
            YAML().dump(config, draft)
        with self.metrics.open("ab") as lines:
            lines.truncate(min(log_size, lines.tell()))

    def log(self, record: Mapping[str, Any]) -> None:
        with self.metrics.open("a", encoding="utf-8") as lines:
            lines.write(json.dumps(record, ensure_ascii=False) + "\n")

    def lines(self) -> list[dict[str, Any]]:
        """The log, without a last line that is still being written."""
        if self.metrics.exists():
            return list(map(json.loads, self.metrics.read_bytes().split(b"\n")[:-1]))
        return []

    def sync_log(self) -> int:
        """Put the log on disk, and return its size."""
        with self.metrics.open("ab") as lines:
            os.fsync(lines.fileno())
            return lines.tell()

    def _contents(self) -> list[Path]:
        logs = [self.metrics, self.tensorboard, self.mlflow, self.watch]
        return [self.model, self.results, self.report, self.measures, self.checkpoints, self.config, *logs]


@contextmanager
def opened(output: str | PathLike[str] | None) -> Iterator[Run]:
    """A run to train in. Without an `output` it lasts only as long as the training."""
    if output is None and os.environ.get("WORLD_SIZE", "1") != "1":
        raise PlaitError("Several processes need an `output` folder that all of them can see.")
    with TemporaryDirectory(prefix="plait-") as scratch:
        run = Run(scratch if output is None else output)
        run.temporary = output is None
        run.check_ours()
        yield run


def mean_affinity(samples: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Of samples of the tasks' gradient `norms` and `cosines`. Each need not have every task."""

    def mean(parts: Sequence[Any]) -> Any:
        if not isinstance(parts[0], Mapping):
            return fmean(parts)
        keys = dict.fromkeys(key for part in parts for key in part)
        return {key: mean([part[key] for part in parts if key in part]) for key in keys}

    return mean(samples) if samples else {}


def _flat(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat
