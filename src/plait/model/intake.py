"""New data for a trained model: reading it, and deciding which columns feed which task."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from plait.console import warn
from plait.data.read import EXTENSIONS, FileOptions, read_table
from plait.data.table import Table
from plait.errors import PlaitError, listing, suggestion
from plait.inputs import INPUT_KINDS
from plait.inputs.media.modality import Media
from plait.model.blueprint import Blueprint
from plait.model.schema import Schema

UNNAMED = "(text)"  # the column of texts that came as a bare list


class Intake:
    def __init__(self, blueprint: Blueprint, data: Any) -> None:
        self.blueprint, self.schemas = blueprint, list(blueprint.datasets.values())
        # Bare strings are raw text, even for a model that was trained on words.
        self.kinds = {name: kind for s in self.schemas for name, kind in s.inputs.items()} | {UNNAMED: "text"}
        if not hasattr(data, "columns") and type(data).__name__ in ("ndarray", "Series", "Tensor"):
            data = list(data)
        elif isinstance(data, str | Path) and self._lone_inputs([data]):  # one picture or sound
            data = [data]
        listed = isinstance(data, list | tuple)
        bare = listed and (self._lone_inputs(data) or not any(isinstance(row, dict | Path) for row in data))
        self.table = read_table(self._named(data), [], name="the input") if bare else self._read(data)

    def feeds(
        self,
        names: str | Sequence[str] | None,
        scoring: bool = False,
        quiet: bool = False,
        among: Sequence[str] | None = None,
    ) -> dict[str, Schema]:
        """For each task that can run, how it reads the table. Tasks that were named must all run.

        With no names, it tries those that it is to look `among`, or else all.
        """
        tasks = self.blueprint.tasks
        feeds, skipped = {}, []
        for name in (among or list(tasks)) if names is None else [names] if isinstance(names, str) else names:
            if name not in tasks:
                raise PlaitError(f"The model has no task {name!r}. {suggestion(name, tasks)}")
            schemas = self._schemas_of(name)
            targets = tasks[name].input_columns() + (tasks[name].label_columns() if scoring else [])
            if (schema := self._feed(schemas, scoring)) and all(target in self.table for target in targets):
                feeds[name] = schema
            else:
                skipped.append(f"{name} needs {listing([*schemas[0].inputs, *targets])}")
        if scoring and names is None:  # a column of one task's labels is not another's, whatever its name
            direct = [name for name, schema in feeds.items() if schema in self._schemas_of(name)]
            for name in feeds.keys() - direct:
                if tasks[name].target and tasks[name].target in [tasks[other].target for other in direct]:
                    skipped.append(f"{name} needs {listing(self._schemas_of(name)[0].inputs)}")
                    del feeds[name]
        for name in feeds if not (scoring or quiet) else ():
            if not tasks[name].weight:
                warn(f"Task {name!r} was never trained, so its predictions are arbitrary.")
        if not feeds or (skipped and names is not None):
            found = f"{self.table.name} has the columns {listing(self.table.frame.columns)}"
            raise PlaitError(f"{found}, but {'; '.join(skipped)}.")
        if skipped and not quiet:
            warn(f"Skipped: {'; '.join(skipped)}.")
        return feeds

    def _schemas_of(self, task: str) -> list[Schema]:
        return [self.blueprint.datasets[dataset] for dataset in self.blueprint.tasks[task].dataset]

    def _feed(self, schemas: Sequence[Schema], scoring: bool) -> Schema | None:
        for schema in sorted(
            schemas, key=lambda own: -len(own.inputs)
        ):  # the one that uses most of the table
            if all(column in self.table for column in schema.inputs):
                return schema
        # A lone text serves under any trained name. It is read as that column always is, except for
        # scoring, where words must be split as this task's labels expect.
        texts = {name: kind for name, kind in self.kinds.items() if _is_text(kind) and name in self.table}
        for schema in schemas:
            if len(texts) == len(schema.inputs) == 1 and all(map(_is_text, schema.inputs.values())):
                kinds = schema.inputs.values() if scoring else texts.values()
                return schema.model_copy(update={"inputs": dict(zip(texts, kinds, strict=True))})
        return None

    def _read(self, data: Any) -> Table:
        tasks = self.blueprint.tasks.values()
        wanted = [
            *self.kinds,
            *(name for task in tasks for name in task.input_columns() + task.label_columns()),
        ]
        renames = [pair for schema in self.schemas for pair in schema.rename.items()]
        wanted, options = wanted + [old for old, _ in renames], FileOptions()
        if isinstance(data, str | Path) and Path(data).suffix.lower() not in EXTENSIONS:
            if not Path(data).exists():
                raise PlaitError(f"There is no file {str(data)!r}. If this is a text, put it in a list.")
            options.format = next((schema.format for schema in self.schemas if schema.format), None)
        if isinstance(data, str | Path):
            options.unit = next((schema.unit for schema in self.schemas if schema.unit != "line"), "line")
        table = read_table(data, wanted, options, name="the input")
        # Datasets may each rename the same column in their own way, so it gets all its new names.
        aliases = {new: table[old].values for old, new in renames if old in table and new not in table}
        table = replace(table, frame=table.frame.with_columns(**aliases))
        # A file with none of the trained names may have no header, as a training file had none.
        if isinstance(data, str | Path) and not any(name in table for name in self.kinds):
            for schema in self.schemas:
                if schema.columns and len(schema.columns) == table.frame.width:
                    return read_table(data, wanted, options.model_copy(update={"columns": schema.columns}))
        return table

    def _lone_inputs(self, rows: Sequence[Any]) -> list[str]:
        """The columns, each a dataset's only input, that hold files or arrays such as these."""
        lone = {
            name: kind for own in self.schemas if len(own.inputs) == 1 for name, kind in own.inputs.items()
        }
        media = {
            name: INPUT_KINDS[kind]
            for name, kind in lone.items()
            if issubclass(INPUT_KINDS[kind].modality, Media)
        }
        if not (media and rows) or isinstance(rows[0], dict | tuple):
            return []
        first = read_table({UNNAMED: list(rows[:1])}, [])[UNNAMED]
        return [name for name, kind in media.items() if kind.claims(first, alone=True)]

    def _named(self, rows: Sequence[Any]) -> dict[str, list[Any]]:
        shapes = {len(row) if isinstance(row, tuple) else None for row in rows}
        if shapes <= {None}:
            lone = [name for schema in self.schemas if len(schema.inputs) == 1 for name in schema.inputs]
            untexted = [name for name in lone if not any(map(_is_text, map(self.kinds.__getitem__, lone)))]
            return {name: list(rows) for name in self._lone_inputs(rows) or untexted or [UNNAMED]}
        fitting = [schema for schema in self.schemas if shapes == {len(schema.inputs)}]
        if not fitting:
            raise PlaitError(
                "A tuple must hold a value for each input column of a task. Give words as a list."
            )
        return {
            name: [row[n] for row in rows] for schema in fitting[::-1] for n, name in enumerate(schema.inputs)
        }


def _is_text(kind: str) -> bool:
    return INPUT_KINDS[kind].modality.name == "text"
