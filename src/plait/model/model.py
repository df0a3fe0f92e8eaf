"""A trained model, as users hold it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from plait.engine.crew import Crew
from plait.engine.devices import choose_device
from plait.engine.evaluation import evaluate, numbers, with_classes
from plait.engine.weights import WEIGHTS, distinct, gathered, load_into, write_tensors
from plait.engine.workload import Scores
from plait.errors import PlaitError, listing
from plait.files import replacing
from plait.inputs.text.writing import Sampling
from plait.model import storage
from plait.model.blueprint import Blueprint
from plait.model.intake import Intake
from plait.model.network import Network
from plait.model.prediction import Pass
from plait.model.schema import Schema
from plait.model.scoring import scoring_workload
from plait.tasks import TaskKind
from plait.tasks.tokens import Writing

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
        feeds = self._feeds(intake, tasks, lambda task: task.supervised, "predicts no label. Use `generate`")
        columns = {
            name: intake.table[name].values.to_list() for name in ([keep] if isinstance(keep, str) else keep)
        }
        for name in columns.keys() & feeds.keys():
            raise PlaitError(f"keep: the column {name!r} has a task's name. Rename it, or leave it out.")

        run = Pass(self.network, intake.table, batch_size)
        kinds = {name: self.blueprint.tasks[name] for name in feeds}
        outputs = run.outputs(
            {name: own for name, own in feeds.items() if not isinstance(kinds[name], Writing)}
        )
        for name, task in kinds.items():
            reading, chances = run.reading(feeds[name]), None
            if task.per_word and (words := run.split_words(feeds[name])) is not None:
                taken = "words" in feeds or columns.get("words", words) != words
                columns[f"{name}_words" if taken else "words"] = words
            if isinstance(task, Writing):
                columns[name] = task.write(self.network.heads[name], reading, Sampling(batch_size=batch_size))
            else:
                columns[name], chances = task.answer(outputs[name], reading, probabilities)
            if chances is not None:
                columns[f"{name}_probabilities"] = chances
        run.report()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def predict_proba(
        self, data: Any, tasks: TaskNames = None, *, batch_size: int | None = None
    ) -> list[dict[str, Any]]:
        """As `predict`, with `{label: probability}` in place of each label. Tasks with none are left out."""
        intake = Intake(self.blueprint, data)
        if not len(intake.table):
            return []
        names = list(self._feeds(intake, tasks, lambda task: task.has_probabilities, "has no probabilities"))
        rows = self.predict(data, names, probabilities=True, batch_size=batch_size)
        return [{name: row.get(f"{name}_probabilities", row[name]) for name in names} for row in rows]

    def generate(self, data: Any, task: str | None = None, **sampling: Any) -> list[str]:
        """A text for each row: a `generate` task's answer, or its text as a language model continues it.

        Takes `temperature` (0, which is greedy), `top_p`, `max_tokens`, `seed` and `batch_size`.
        """
        options, intake = Sampling.parse(sampling), Intake(self.blueprint, data)
        if not len(intake.table):
            return []
        feeds = self._feeds(intake, task, lambda own: isinstance(own, Writing), "writes no text", quiet=True)
        # A task that was trained on these very columns comes before one that a lone text could also feed.
        names = [name for name, own in feeds.items() if own in self.blueprint.datasets.values()] or list(
            feeds
        )
        if len(names) > 1:
            raise PlaitError(f"Several tasks write text. Name one: {listing(names)}.")
        run, kind = Pass(self.network, intake.table, None), cast(Writing, self.blueprint.tasks[names[0]])
        texts = kind.write(self.network.heads[names[0]], run.reading(feeds[names[0]]), options)
        run.report()
        return texts

    def embed(self, data: Any, *, batch_size: int | None = None) -> np.ndarray:
        """The pooled features, as `[rows, width]`, of the first task that the rows can feed."""
        intake, modalities = Intake(self.blueprint, data), self.blueprint.modalities
        if not len(intake.table):
            return np.zeros((0, sum(own.width for own in modalities.values())), np.float32)
        name, schema = next(iter(intake.feeds(None, quiet=True).items()))
        run = Pass(self.network, intake.table, batch_size)
        features = run.pooled(schema, self.blueprint.tasks[name])
        run.report()
        return features

    def evaluate(
        self, data: Any, tasks: TaskNames = None, *, per_class: bool = False, batch_size: int | None = None
    ) -> Scores:
        """`{task: {metric: value}}`, for the tasks whose targets the rows also supply."""
        intake = Intake(self.blueprint, data)
        scores = evaluate(Crew(scoring_workload(self.network, intake, tasks), most=batch_size), "test")
        if not scores:
            raise PlaitError(f"{intake.table.name} has no labelled rows to score.")
        return with_classes(scores) if per_class else numbers(scores)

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

    def _feeds(
        self,
        intake: Intake,
        names: TaskNames,
        suits: Callable[[TaskKind], bool],
        lack: str,
        quiet: bool = False,
    ) -> dict[str, Schema]:
        """How the named tasks read the table or, with no names, all those that suit the call."""
        able = [name for name, task in self.blueprint.tasks.items() if suits(task)]
        feeds = intake.feeds(names, quiet=quiet, among=able)
        if unable := [name for name in feeds if name not in able]:
            raise PlaitError(f"The task {unable[0]!r} {lack}.")
        return feeds


def load(path: str | Path, device: str = "auto") -> Model:
    """Open a run, or a model's own folder."""
    folder = storage.find(path)
    blueprint = storage.load_blueprint(folder)
    network = Network(blueprint, pretrained=False)
    load_into(distinct(network), folder / WEIGHTS)
    return Model(blueprint, network.to(choose_device(device)))
