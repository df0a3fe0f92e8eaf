"""One of several texts, for each row."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from plait.data.column import Column
from plait.errors import PlaitError, excerpt, listing
from plait.inputs.ragged import Ragged
from plait.inputs.reading import Reading
from plait.inputs.views import Remapped, View
from plait.tasks.base import Attempt, Guess, Inputs, TaskKind
from plait.tasks.lesson import Lesson, Targets
from plait.tasks.metric import Metric, Mistake, Scored, worst
from plait.tasks.scores import softmax

if TYPE_CHECKING:
    from torch import Tensor, nn


class Choose(TaskKind):
    """Each choice is read after the row's own texts, and one head scores them all."""

    kind: str = "choose"
    choices: list[str] = Field(min_length=2)
    """The choices' columns, which the target counts from 0. A row leaves empty those that it does not
    offer."""

    portable: ClassVar[bool] = False
    weighs: ClassVar[bool] = True

    @property
    def has_probabilities(self) -> bool:
        return True

    @classmethod
    def claims(cls, target: Column, inputs: Inputs) -> Guess | None:
        choices = [name for name in inputs if re.match(r"(?i)(choice|option|ending)[\W_]?\w{1,2}$", name)]
        if len(choices) < 2 or set(target.labels().drop_nulls()) != set(map(str, range(len(choices)))):
            return None
        return Guess(f"the number, from 0, of one of {listing(choices)}", {"choices": choices})

    def input_columns(self) -> list[str]:
        return self.choices

    def learn(self, training: Sequence[Reading]) -> None:
        if self.windows or self.order_free:
            raise PlaitError(
                "`choose` reads each choice in one sequence, so it takes no `windows` or `order_free`."
            )
        self.require_labels(training, any(self._targets(own).weights.any() for own in training))

    def views(self, reading: Reading) -> dict[str, View]:
        offered = self._offered(reading)
        rows, choices = np.nonzero(offered)
        texts = {name: own.gather(rows) for name, own in reading.columns.get("text", {}).items()}
        texts[""] = pl.concat(self._texts(reading)).gather(choices * len(offered) + rows)
        encoded, counts = reading.modalities["text"].encode(texts), offered.sum(1)
        others = {name: reading[name].pooled() for name in reading if name != "text"}
        views: dict[str, View] = {name: Remapped(own, Ragged(rows, counts)) for name, own in others.items()}
        views["text"] = Remapped(encoded.pooled(), Ragged(np.arange(len(rows)), counts))
        reading.note(*encoded.notes())
        return views

    def lesson(self, reading: Reading) -> Lesson:
        return Lesson(self.views(reading), self._targets(reading))

    def build_head(self, width: int) -> nn.Module:
        from plait.tasks.layers import linear_head

        return linear_head(width, 1)

    def assess(self, attempt: Attempt) -> tuple[Tensor, Attempt]:
        from plait.tasks.layers import cross_entropy

        offered = attempt.targets[:, 1:].bool()
        logits = attempt.outputs.new_full(offered.shape, -np.inf).masked_scatter(offered, attempt.outputs)
        return cross_entropy(logits, attempt.targets[:, 0]), attempt._replace(outputs=logits)

    def metrics(self) -> dict[str, Metric]:
        return {"accuracy": Metric(lambda own: own.mean(own.outputs.argmax(1) == own.targets[:, 0]))}

    def mistakes(self, scored: Scored, most: int) -> list[Mistake]:
        predicted, actual = scored.outputs.argmax(1), scored.targets[:, 0]
        sureness = softmax(scored.outputs).max(1)
        rows = worst(sureness * (predicted != actual), most)
        return [Mistake(n, int(actual[n]), int(predicted[n]), float(sureness[n])) for n in rows]

    def answer(self, outputs: Ragged, reading: Reading, probabilities: bool) -> tuple[list[Any], Any]:
        logits = np.full((offered := self._offered(reading)).shape, -np.inf)
        logits[offered] = outputs.values[:, 0]
        chances = [dict(enumerate(row)) for row in softmax(logits).tolist()] if probabilities else None
        return logits.argmax(1).tolist(), chances

    def json_type(self) -> Any:
        return int

    def _texts(self, reading: Reading) -> list[pl.Series]:
        return [reading.table[name].as_written().texts() for name in self.choices]

    def _offered(self, reading: Reading) -> np.ndarray:
        offered = np.array(
            [[bool(text.strip()) for text in own.to_list()] for own in self._texts(reading)], bool
        ).T
        for row in np.flatnonzero(~offered.any(axis=1))[:1]:
            raise reading.table[self.choices[0]].error(row, "every choice is empty. Give the row some.")
        return offered

    def _targets(self, reading: Reading) -> Targets:
        """The right choice, then a flag for each that is offered."""
        column, offered = self.column(reading), self._offered(reading)
        numbers, count = column.numbers()[:, 0], len(self.choices)
        labelled = ~np.isnan(numbers)
        for row in np.flatnonzero(labelled & ~np.isin(numbers, range(count)))[:1]:
            hint = f"Number the {count} choices from 0 to {count - 1}."
            raise column.error(row, f"{excerpt(column.values[int(row)])} is out of range. {hint}")
        index = np.nan_to_num(numbers).astype(np.int64)
        for row in np.flatnonzero(labelled & ~offered[np.arange(len(index)), index])[:1]:
            raise column.error(row, f"the right choice, {self.choices[index[row]]!r}, is empty in this row.")
        values = np.column_stack([index, offered])[labelled]
        return Targets(values, labelled.astype(np.int64), reading.weights[labelled])
