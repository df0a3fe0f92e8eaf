"""A text, for each row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl
from pydantic import PositiveInt

from plait.inputs.ragged import Ragged
from plait.inputs.reading import Reading
from plait.inputs.text.writing import Sampling
from plait.tasks import overlap
from plait.tasks.base import Attempt
from plait.tasks.lesson import Lesson
from plait.tasks.metric import Metric, Scored
from plait.tasks.prompted import Prompted
from plait.tasks.tokens import Writing, text_of, token_metrics

if TYPE_CHECKING:
    from torch import Tensor


class Generate(Prompted, Writing):
    kind: str = "generate"
    max_tokens: PositiveInt | None = None
    """Of a written answer. By default a quarter more than the longest in training."""

    weighs: ClassVar[bool] = False  # scores of a whole corpus have no weights
    learnt: ClassVar = ("token",)

    def learn(self, training: Sequence[Reading]) -> None:
        self.borrow(training)
        longest = max(self._answers(reading)[1].lengths.max(initial=0) for reading in training)
        self.require_labels(training, longest)
        self.max_tokens = self.max_tokens or int(longest + longest // 4)

    def lesson(self, reading: Reading) -> Lesson:
        references, answers = self._answers(reading)
        counts = references.list.len().to_numpy().astype(np.int64)
        asked = self._asked(reading, self.max_tokens)
        longest = np.full(len(counts), self._reserved(reading, self.max_tokens))
        np.maximum.at(longest, np.repeat(np.arange(len(counts)), counts), answers.lengths)
        view, targets = self.laid_out(self.prompts(reading, longest), answers, counts)
        records = list(zip(asked.rows(), references.to_list(), strict=True))
        return Lesson({"text": view}, replace(targets, records=records).weighted(reading.weights))

    def assess(self, attempt: Attempt) -> tuple[Tensor, Attempt]:
        """Evaluation also writes an answer to each distinct prompt."""
        losses, marks = self.token_losses(attempt, attempt.targets[:, 0])
        records = []
        if not attempt.head.training:
            prompts = {prompt.tobytes(): prompt for prompt, _ in attempt.records}
            answers = self._written(attempt.head, Ragged.of(list(prompts.values())), Sampling())
            written = dict(zip(prompts, answers, strict=True))
            records = [(own.tobytes(), written[own.tobytes()], texts) for own, texts in attempt.records]
        return losses, attempt._replace(outputs=marks, records=records)

    def metrics(self) -> dict[str, Metric]:
        written = {name: Metric(partial(_against_references, own)) for name, own in overlap.MEASURES.items()}
        return written | token_metrics(lambda scored: scored.targets[:, 1] > 0)

    def write(self, head: Any, reading: Reading, sampling: Sampling) -> list[str]:
        return self._written(head, self._asked(reading, sampling.max_tokens or self.max_tokens), sampling)

    def _written(self, head: Any, prompts: Ragged, sampling: Sampling) -> list[str]:
        most = sampling.max_tokens or self.max_tokens or 1
        return [text.removeprefix(self.lead()) for text in self.continued(head, prompts, most, sampling)]

    def _asked(self, reading: Reading, most: int | None) -> Ragged:
        return self.prompts(reading, self._reserved(reading, most))

    def _reserved(self, reading: Reading, most: int | None) -> int:
        """One long answer must not take the room of every row's input."""
        return min(most or 1, text_of(reading).max_length // 2)

    def _answers(self, reading: Reading) -> tuple[pl.Series, Ragged]:
        """Each row's references, and the tokens of all of them, each with the end token."""
        column, tokenizer = self.column(reading), text_of(reading).tokenizer
        lists = column.lists() if column.is_list else column.labels().reshape((-1, 1)).arr.to_list()
        lists = lists.fill_null([]).list.filter(pl.element().str.contains(r"\S"))
        pieces = tokenizer.pieces([self.lead() + text for text in lists.explode(empty_as_null=False)]).ids
        end = Ragged.repeated(tokenizer.ids(tokenizer.special.get("eos_token", "")), len(pieces))
        return lists, Ragged.join([pieces, end])


def _against_references(measure: overlap.Measure, scored: Scored) -> float | None:
    """Rows with the same prompt are one question, with all their references."""
    answers, references = {}, dict[bytes, list[str]]()
    for prompt, answer, own in scored.records:
        answers[prompt] = answer
        references.setdefault(prompt, []).extend(own)
    return measure(list(answers.values()), [sorted(own) for own in references.values()]) if answers else None
