"""A trained model, as users hold it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from plait.engine.workload import Scores, numbers, with_classes
from plait.errors import PlaitError, listing
from plait.files import replacing
from plait.inputs.text.writing import Sampling
from plait.model import storage
from plait.model.arrival import tables_of
from plait.model.blueprint import Blueprint
from plait.model.intake import Intake
from plait.model.prediction import Pass, Runner
from plait.model.schema import Schema
from plait.model.scoring import scores_without_losses, scoring_workload
from plait.model.session import GRAPH, Session
from plait.options import listed
from plait.tasks import TaskKind
from plait.tasks.tokens import Writing

if TYPE_CHECKING:
    from plait.model.network import Network

TaskNames = str | Sequence[str] | None


class Model:
    """In each method `data` is a path, a table, or a list of dicts, texts, word lists or tuples of texts.

    Without `tasks`, every task runs whose inputs the rows supply. `batch_size` only bounds memory.
    """

    def __init__(self, blueprint: Blueprint, runner: Runner) -> None:
        self.blueprint, self.runner, self.exported = blueprint, runner, isinstance(runner, Session)
        if not self.exported:
            self.network.eval()
        self.results: dict[str, Any] = {}  # of the run, on the model that `plait.train` returns

    def __repr__(self) -> str:
        return f"Model({', '.join(f'{name}: {task.kind}' for name, task in self.blueprint.tasks.items())})"

    @property
    def network(self) -> Network:
        if self.exported:
            raise PlaitError(
                "This needs the trained model, and this one is exported. Name the run that it came from."
            )
        return cast("Network", self.runner)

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
        return list(self.stream(data, tasks, probabilities=probabilities, keep=keep, batch_size=batch_size))

    def stream(
        self,
        data: Any,
        tasks: TaskNames = None,
        *,
        probabilities: bool = False,
        keep: str | Sequence[str] = (),
        words: bool = False,
        batch_size: int | None = None,
    ) -> Iterator[dict[str, Any]]:
        """As `predict`, but a file is read and answered part by part. `words` adds those that were tagged."""
        return chain.from_iterable(self._parts(data, tasks, probabilities, keep, words, batch_size))

    def _parts(
        self,
        data: Any,
        tasks: TaskNames,
        probabilities: bool,
        keep: str | Sequence[str],
        words: bool,
        batch_size: int | None,
    ) -> Iterator[Iterator[dict[str, Any]]]:
        size = min(modality.rows_at_once for modality in self.blueprint.modalities.values())
        able = listed(tasks) or [name for name, task in self.blueprint.tasks.items() if task.supervised]
        first = next(tables := tables_of(self.blueprint, data, size, able))
        if not len(first):
            return
        feeds = self._feeds(
            Intake(self.blueprint, first),
            tasks,
            lambda task: task.supervised,
            "predicts no label. Use `generate`",
        )
        inputs = dict.fromkeys(name for schema in self.blueprint.datasets.values() for name in schema.inputs)
        kept = [keep] if isinstance(keep, str) else list(keep)
        for name in feeds.keys() & kept:
            raise PlaitError(f"keep: the column {name!r} has a task's name. Rename it, or leave it out.")
        for number, table in enumerate(chain([first], tables)):
            if late := [name for name in inputs if name in table and name not in first]:
                problem = f"{table.name}: no row has {listing(late)} before row {number * size + 1:,}."
                raise PlaitError(f"{problem} Give the first row every key, with null where it has no value.")
            table = table.with_columns_of(first)
            run = Pass(self.runner, table, batch_size)
            columns = {name: table[name].values.to_list() for name in kept}
            self._answer(run, feeds, columns, probabilities, words)
            run.report(number * size)
            yield map(dict, map(zip, repeat(list(columns)), zip(*columns.values(), strict=True)))

    def _answer(
        self, run: Pass, feeds: dict[str, Schema], columns: dict[str, Any], probabilities: bool, words: bool
    ) -> None:
        kinds = {name: self.blueprint.tasks[name] for name in feeds}
        outputs = run.outputs({n: own for n, own in feeds.items() if not isinstance(kinds[n], Writing)})
        for name, task in kinds.items():
            reading, chances = run.reading(feeds[name]), None
            if task.per_word and (tagged := run.words(feeds[name], words)) is not None:
                taken = "words" in feeds or columns.get("words", tagged) != tagged
                columns[f"{name}_words" if taken else "words"] = tagged
            if isinstance(task, Writing):
                columns[name] = task.write(self.network.heads[name], reading, Sampling(batch_size=run.most))
            else:
                columns[name], chances = task.answer(outputs[name], reading, probabilities)
            if chances is not None:
                columns[f"{name}_probabilities"] = chances

    def predict_proba(
        self, data: Any, tasks: TaskNames = None, *, batch_size: int | None = None
    ) -> list[dict[str, Any]]:
        """As `predict`, with `{label: probability}` in place of each label. Tasks with none are left out."""
        able = [name for name, task in self.blueprint.tasks.items() if task.has_probabilities]
        intake = Intake.whole(self.blueprint, data, tasks or able)
        if not len(intake.table):
            return []
        names = list(self._feeds(intake, tasks, lambda task: task.has_probabilities, "has no probabilities"))
        rows = self.predict(intake.table, names, probabilities=True, batch_size=batch_size)
        return [{name: row.get(f"{name}_probabilities", row[name]) for name in names} for row in rows]

    def generate(self, data: Any, task: str | None = None, **sampling: Any) -> list[str]:
        """A text for each row: a `generate` task's answer, or its text as a language model continues it.

        Takes `temperature` (0, which is greedy), `top_p`, `max_tokens`, `seed` and `batch_size`.
        """
        options = Sampling.parse(sampling)
        intake = Intake.whole(self.blueprint, data, task)
        if not len(intake.table):
            return []
        feeds = self._feeds(intake, task, lambda own: isinstance(own, Writing), "writes no text", quiet=True)
        # A task that was trained on these very columns comes before one that a lone text could also feed.
        names = [name for name, own in feeds.items() if own in self.blueprint.datasets.values()] or list(
            feeds
        )
        if len(names) > 1:
            raise PlaitError(f"Several tasks write text. Name one: {listing(names)}.")
        run = Pass(self.runner, intake.table, None)
        kind = cast(Writing, self.blueprint.tasks[names[0]])
        texts = kind.write(self.network.heads[names[0]], run.reading(feeds[names[0]]), options)
        run.report()
        return texts

    def embed(self, data: Any, *, batch_size: int | None = None) -> np.ndarray:
        """The pooled features, as `[rows, width]`, of the first task that the rows can feed."""
        intake, modalities = Intake.whole(self.blueprint, data), self.blueprint.modalities
        if not len(intake.table):
            return np.zeros((0, sum(own.width for own in modalities.values())), np.float32)
        name, schema = next(iter(intake.feeds(None, quiet=True, embedding=True).items()))
        run = Pass(self.runner, intake.table, batch_size)
        features = run.pooled(schema, self.blueprint.tasks[name])
        run.report()
        return features

    def evaluate(
        self, data: Any, tasks: TaskNames = None, *, per_class: bool = False, batch_size: int | None = None
    ) -> Scores:
        """`{task: {metric: value}}`, for the tasks whose targets the rows also supply."""
        intake = Intake.whole(self.blueprint, data, tasks)
        if self.exported:
            scores = scores_without_losses(self.runner, intake, tasks, batch_size)
        else:
            from plait.engine.crew import Crew
            from plait.engine.evaluation import evaluate

            crew = Crew(scoring_workload(self.network, intake, tasks), most=batch_size)
            scores = evaluate(crew, "test", tables=per_class)
        if not scores:
            raise PlaitError(f"{intake.table.name} has no labelled rows to score.")
        return with_classes(scores) if per_class else numbers(scores)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write a folder that loads anywhere, with no network, data or config."""
        from plait.engine.weights import distinct, gathered, write_tensors

        weights = gathered(distinct(self.network))
        storage.check_free(path := Path(path).resolve(), overwrite)
        with replacing(path) as draft:
            draft.mkdir()
            storage.save_blueprint(draft, self.blueprint)
            write_tensors(draft / storage.WEIGHTS, weights)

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
    """Open a run, a model's own folder or an exported one. No code in it is run, and nothing is unpickled."""
    folder = storage.find(path)
    blueprint = storage.load_blueprint(folder)
    if (folder / GRAPH).exists():
        if device not in ("auto", "cpu"):
            raise PlaitError(f"device: Plait runs an exported model on the CPU, not on {device!r}.")
        return Model(blueprint, Session(blueprint, folder))

    from plait.engine.devices import choose_device
    from plait.engine.weights import distinct, load_into
    from plait.model.network import Network

    network = Network(blueprint, pretrained=False)
    load_into(distinct(network), folder / storage.WEIGHTS)
    return Model(blueprint, network.to(choose_device(device)))
