"""The text itself: each next token on a decoder, and hidden tokens on a bidirectional encoder."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from plait.errors import PlaitError
from plait.inputs.notes import Note
from plait.inputs.reading import Reading
from plait.inputs.text.language import Masker, next_tokens
from plait.inputs.text.prompts import Prompts
from plait.inputs.text.texts import TextView
from plait.inputs.text.writing import Sampling
from plait.tasks.base import Attempt, texts_of
from plait.tasks.lesson import Lesson, Portion, Targets
from plait.tasks.metric import Metric
from plait.tasks.tokens import Writing, text_of, token_metrics

if TYPE_CHECKING:
    from torch import Tensor

NEW_TOKENS = 50


class LanguageModel(Writing):
    kind: str = "language_model"
    average: Literal["token", "sequence"] = "token"
    """Whether each token counts the same in the loss, or each row."""
    mask_rate: float = Field(default=0.15, gt=0, le=1)
    """The share of tokens that a masked model must restore."""

    supervised: ClassVar[bool] = False
    learnt: ClassVar = ("causal",)
    causal: bool = True

    def learn(self, training: Sequence[Reading]) -> None:
        self.causal = text_of(training[0]).lend_head() == "causal"

    def lesson(self, reading: Reading) -> Lesson:
        if not text_of(reading).lent["head"]:
            raise PlaitError("this model was loaded without a language-model head. Train it to score it.")
        if self.causal:
            view, tokens = next_tokens(texts_of(reading))
            return Lesson({"text": view}, self._targets(tokens, view.units, reading))
        masker = Masker(texts_of(reading), self.mask_rate)
        return _Masked(masker, self._targets(np.zeros(masker.units.sum(), np.int8), masker.units, reading))

    def assess(self, attempt: Attempt) -> tuple[Tensor, Attempt]:
        losses, marks = self.token_losses(attempt, attempt.targets)
        return losses, attempt._replace(outputs=marks)

    def metrics(self) -> dict[str, Metric]:
        return token_metrics(lambda scored: True)

    def write(self, head: Any, reading: Reading, sampling: Sampling) -> list[str]:
        """Each text with its continuation. Of a long one the model reads the end."""
        text, wanted = text_of(reading), sampling.max_tokens or NEW_TOKENS
        self.require_decoder(text)
        columns = reading.columns["text"]
        prompts = Prompts(columns, text.tokenizer, None, None)
        whole = prompts.within(prompts.lengths)
        # As in training, where a text has only the start token that its tokenizer gives it.
        extra = 0 if text.tokenizer.template(1)[0].ids else len(text.tokenizer.start())
        lengths = np.where(whole.lengths > extra, whole.lengths - extra, extra)
        room = text.max_length - min(wanted, text.max_length // 2)
        reading.note(
            Note(
                f"prompts are cut to their last {room:,} tokens",
                int((lengths > room).sum()),
                len(lengths),
            )
        )
        lengths = np.minimum(lengths, room)
        read = whole.cut(np.arange(len(whole)), whole.lengths - lengths, lengths)
        if sampling.max_tokens and (lengths + wanted > text.max_length).any():
            reading.note(f"prompt and continuation end at {text.max_length:,} tokens (model.text.max_length)")
        added = self.continued(head, read, wanted, sampling)
        return [f"{prompt}{more}" for prompt, more in zip(prompts.strings(), added, strict=True)]

    def describe(self) -> str:
        return f"{self.kind}, {'causal' if self.causal else 'masked'}"

    def _targets(self, tokens: np.ndarray, counts: np.ndarray, reading: Reading) -> Targets:
        shares = reading.weights / (counts.clip(1) if self.average == "sequence" else 1)
        return Targets(tokens, counts, np.repeat(shares, counts))


class _Masked(Lesson):
    fixed = False

    def __init__(self, masker: Masker, targets: Targets) -> None:
        copy = replace(masker.sequences)  # the view is there for its costs, which no other shares
        super().__init__({"text": TextView(copy, masker.windows)}, targets)
        self.masker = masker

    def take(self, rows: np.ndarray, seed: int | None) -> Portion:
        view, hidden = self.masker.draw(rows, seed or 0)
        targets = replace(super().take(rows, seed).targets, values=hidden)
        return Portion({"text": view}, np.arange(len(rows)), targets)
