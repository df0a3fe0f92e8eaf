"""New data for a trained model: which columns feed which task."""

from collections.abc import Sequence
from typing import Any, Self

from plait.console import warn
from plait.data.table import Table
from plait.errors import PlaitError, listing, suggestion
from plait.model.arrival import UNNAMED, is_text, kinds_of, tables_of
from plait.model.blueprint import Blueprint
from plait.model.schema import Schema
from plait.options import listed


class Intake:
    def __init__(self, blueprint: Blueprint, table: Table) -> None:
        self.blueprint = blueprint
        self.table = table
        self.schemas = list(blueprint.datasets.values())
        # Bare strings are raw text, even for a model that was trained on words.
        self.kinds = kinds_of(self.schemas) | {UNNAMED: "text"}

    @classmethod
    def whole(cls, blueprint: Blueprint, data: Any, tasks: str | Sequence[str] | None = None) -> Self:
        return cls(blueprint, next(tables_of(blueprint, data, None, listed(tasks) or ())))

    def feeds(
        self,
        names: str | Sequence[str] | None,
        scoring: bool = False,
        quiet: bool = False,
        among: Sequence[str] | None = None,
        embedding: bool = False,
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
            targets = [] if embedding else targets
            schema = self._feed(schemas, scoring)
            if schema is None and (own := tasks[name].modality()):  # it needs only that modality's columns
                schema = self._feed([whole.only(own) for whole in schemas], scoring)
            if schema and all(target in self.table for target in targets):
                feeds[name] = schema
            else:
                skipped.append(f"{name} needs {listing([*schemas[0].inputs, *targets])}")
        if scoring and names is None:  # a column of one task's labels is not another's, whatever its name
            direct = [name for name, schema in feeds.items() if schema in self._schemas_of(name)]
            for name in feeds.keys() - direct:
                if tasks[name].target and tasks[name].target in [tasks[other].target for other in direct]:
                    skipped.append(f"{name} needs {listing(self._schemas_of(name)[0].inputs)}")
                    del feeds[name]
        if not (scoring or quiet):
            for name in feeds:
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
        for schema in sorted(schemas, key=lambda own: -len(own.inputs)):  # which uses most of the table
            if all(column in self.table for column in schema.inputs):
                return schema
        # A lone text serves under any trained name. It is read as that column always is, except for
        # scoring, where words must be split as this task's labels expect.
        texts = {name: kind for name, kind in self.kinds.items() if is_text(kind) and name in self.table}
        for schema in schemas:
            if len(texts) == len(schema.inputs) == 1 and all(map(is_text, schema.inputs.values())):
                kinds = schema.inputs.values() if scoring else texts.values()
                return schema.model_copy(update={"inputs": dict(zip(texts, kinds, strict=True))})
        return None
