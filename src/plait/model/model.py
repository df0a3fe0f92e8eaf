"""A trained model, as users hold it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from plait.engine.crew import Crew
from plait.engine.devices import choose_device
from plait.engine.evaluation import evaluate, numbers
from plait.engine.weights import WEIGHTS, distinct, gathered, load_into, write_tensors
from plait.engine.workload import Scores
from plait.errors import PlaitError, listing
from plait.files import replacing
from plait.model import storage
from plait.model.blueprint import Blueprint
from plait.model.intake import Intake
from plait.model.network import Network
from plait.model.prediction import Pass
from plait.model.scoring import scoring_workload

TaskNames = str | Sequence[str] | None


class Model:
    """In each method `data` is a path, a table, or a list of dicts, texts, word lists or tuples of texts.

    Without `tasks`, every task runs whose inputs the rows supply. `batch_size` only bounds memory.
    """

    def __init__(self, blueprint: Blueprint, network: Network) -> None:
        self.blueprint, self.network = blueprint, network.eval()
        self.results: dict[str, Any] = {}  # of the run, on the model that `plait.train` returns

    def __repr__(self) -> str:
        return f"Model({', '.join(f'{name}: {task.kind}' for name, task in self.blueprint.tasks.items())})"

    @property
    def tasks(self) -> list[str]:
        return list(self.blueprint.tasks)

    def predict(
        self,
        data: Any,
        tasks: TaskNames = None,
        *,
        probabilities: bool = False,
        keep: str | Sequence[str] = (),
        batch_size: int | None = None,
    ) -> list[dict[str, Any]]:
        """A dict for each row, in order. `keep` names input columns to copy into it."""
        intake = Intake(self.blueprint, data)
        if not len(intake.table):
            return []
        feeds = intake.feeds(tasks)
        columns = {
            name: intake.table[name].values.to_list() for name in ([keep] if isinstance(keep, str) else keep)
        }
        for name in columns.keys() & feeds.keys():
            raise PlaitError(f"keep: the column {name!r} has a task's name. Rename it, or leave it out.")

        run = Pass(self.blueprint, self.network, intake.table, batch_size)
        for name, outputs in run.outputs(feeds).items():
            task = self.blueprint.tasks[name]
            if task.per_word and (words := run.split_words(feeds[name])) is not None:
                taken = "words" in feeds or columns.get("words", words) != words
                columns[f"{name}_words" if taken else "words"] = words
            columns[name] = task.decode(outputs)
            if probabilities and (chances := task.probabilities(outputs)) is not None:
                columns[f"{name}_probabilities"] = chances
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def predict_proba(
        self, data: Any, tasks: TaskNames = None, *, batch_size: int | None = None
    ) -> list[dict[str, Any]]:
        """As `predict`, with `{label: probability}` in place of each label. Regression is left out."""
        rows = self.predict(data, tasks, probabilities=True, batch_size=batch_size)
        names = [name for name in self.tasks if rows and f"{name}_probabilities" in rows[0]]
        if rows and not names:
            raise PlaitError(f"{listing(rows[0])} has no labels, and so no probabilities. Use `predict`.")
        return [{name: row[f"{name}_probabilities"] for name in names} for row in rows]

    def embed(self, data: Any, *, batch_size: int | None = None) -> np.ndarray:
        """The pooled features, as `[rows, width]`, of the first task that the rows can feed."""
        intake = Intake(self.blueprint, data)
        if not len(intake.table):
            return np.zeros((0, self.blueprint.width(self.tasks[0])), np.float32)
        schema = next(iter(intake.feeds(None, quiet=True).values()))
        return Pass(self.blueprint, self.network, intake.table, batch_size).pooled(schema)

    def evaluate(
        self, data: Any, tasks: TaskNames = None, *, per_class: bool = False, batch_size: int | None = None
    ) -> Scores:
        """`{task: {metric: value}}`, for the tasks whose targets the rows also supply."""
        intake = Intake(self.blueprint, data)
        scores = evaluate(Crew(scoring_workload(self.network, intake, tasks), most=batch_size), "test")
        if not scores:
            raise PlaitError(f"{intake.table.name} has no labelled rows to score.")
        return scores if per_class else numbers(scores)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write a folder that loads anywhere, with no network, data or config."""
        path = Path(path).resolve()
        if path.is_file() or (path.is_dir() and any(path.iterdir())):
            if not (path / storage.MANIFEST).is_file():
                raise PlaitError(f"{path} exists and is no model. Name a new folder.")
            if not overwrite:
                raise PlaitError(f"{path} holds a model. Name a new folder, or pass overwrite=True.")
        with replacing(path) as draft:
            draft.mkdir()
            storage.save_blueprint(draft, self.blueprint)
            write_tensors(draft / WEIGHTS, gathered(distinct(self.network)))


def load(path: str | Path, device: str = "auto") -> Model:
    """Open a run, or a model's own folder."""
    folder = storage.find(path)
    blueprint = storage.load_blueprint(folder)
    network = Network(blueprint, pretrained=False)
    load_into(distinct(network), folder / WEIGHTS)
    return Model(blueprint, network.to(choose_device(device)))
