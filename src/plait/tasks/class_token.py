"""One label for each row, which a decoder gives as a single token of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from plait.inputs.ragged import Ragged
from plait.inputs.reading import Reading
from plait.inputs.text.texts import Sequences, TextView
from plait.inputs.views import View
from plait.tasks.base import Attempt
from plait.tasks.classify import Classify
from plait.tasks.lesson import Lesson, Targets
from plait.tasks.prompted import Prompted
from plait.tasks.tokens import text_of

if TYPE_CHECKING:
    from torch import Tensor


class ClassToken(Prompted, Classify):
    """The loss is over the whole vocabulary, and a prediction is among the labels' tokens."""

    kind: str = "class_token"

    learnt: ClassVar = ("token", "first_class")
    first_class: int = 0

    def learn(self, training: Sequence[Reading]) -> None:
        self.borrow(training)
        super().learn(training)
        if self._earlier and self._earlier.labels == self.labels:
            self.first_class = self._earlier.first_class
        else:  # a task's tokens lie in a row, so with new labels all start again from their words
            meanings = [key.replace("_", " ") for key in self.keys()]
            self.first_class = text_of(training[0]).lend_tokens(meanings)[0]

    def views(self, reading: Reading) -> dict[str, View]:
        prompts = self.prompts(reading, 1)
        each = Ragged.singles(np.arange(len(prompts)))
        return {"text": TextView(Sequences.untyped(prompts), each, Ragged.singles(prompts.lengths - 1))}

    def lesson(self, reading: Reading) -> Lesson:
        """The targets are each scored token, whether it is the answer, and its row's class."""
        classes = self.targets(self.column(reading))
        answers = Ragged.singles(self.first_class + classes.values.clip(0).astype(np.int32))
        view, tokens = self.laid_out(self.prompts(reading, 1), answers, classes.counts)
        own = np.repeat(classes.values, tokens.counts[tokens.counts > 0])
        weights = (tokens.weights.T * (own >= 0)).T
        targets = Targets(np.column_stack([tokens.values, own]), tokens.counts, weights, classes.unseen)
        return Lesson({"text": view}, targets.weighted(reading.weights))

    def output_tokens(self) -> slice:
        return slice(self.first_class, self.first_class + len(self.labels))

    def assess(self, attempt: Attempt) -> tuple[Tensor, Attempt]:
        from plait.engine.devices import send
        from plait.tasks.layers import constant

        tokens, answering, classes = attempt.targets.T
        losses, _ = self.token_losses(attempt, tokens)
        if weights := self.class_weights():
            losses = losses * constant(weights, losses)[classes.clamp(min=0)].where(answering > 0, 1)
        last = send(attempt.counts.cumsum() - 1, losses.device)
        ones = np.ones_like(attempt.counts)
        return losses, attempt._replace(outputs=attempt.outputs[last], targets=classes[last], counts=ones)
