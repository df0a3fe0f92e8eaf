"""The folder that a run writes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ruamel.yaml import YAML

from plait.errors import PlaitError
from plait.files import remove, replacing


class Run:
    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.config = self.path / "config.yaml"
        self.metrics = self.path / "metrics.jsonl"
        self.results = self.path / "results.json"
        self.model = self.path / "model"

    def check_free(self, restart: bool) -> None:
        """Refuse a folder in which something would be overwritten unasked."""
        if self.path.is_file():
            raise PlaitError(f"{self.path} is a file. Name a folder for the run.")
        taken = [path.name for path in self._files() if path.exists()]
        if taken and not self.metrics.exists():
            raise PlaitError(f"{self.path} is no run, and its {taken[0]} is in the way. Name another folder.")
        if taken and not restart:
            raise PlaitError(f"{self.path} already holds a run. Name another folder, or pass --restart.")

    def start(self, config: dict[str, Any]) -> None:
        for path in self._files():
            remove(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.metrics.touch()
        with replacing(self.config) as draft:
            YAML().dump(config, draft)

    def log(self, record: dict[str, Any]) -> None:
        with self.metrics.open("a", encoding="utf-8") as lines:
            lines.write(json.dumps(record, ensure_ascii=False) + "\n")

    def _files(self) -> list[Path]:
        return [self.results, self.model, self.config, self.metrics]


@contextmanager
def opened(output: str | PathLike[str] | None, restart: bool) -> Iterator[Run]:
    """A run to train in. Without an `output` it lasts only as long as the training."""
    with TemporaryDirectory(prefix="plait-") as scratch:
        run = Run(scratch if output is None else output)
        run.check_free(restart)
        yield run
