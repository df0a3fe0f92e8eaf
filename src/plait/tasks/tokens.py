"""What the kinds that use a language-model head share."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
from pydantic import Field, NonNegativeFloat

from plait.errors import PlaitError
from plait.inputs.ragged import Ragged
from plait.inputs.reading import Reading
from plait.inputs.text.modality import Text
from plait.inputs.text.writing import Sampling, continuations
from plait.tasks.base import Attempt, TaskKind
from plait.tasks.metric import Metric, Scored

if TYPE_CHECKING:
    from torch import Tensor, nn


class Tokens(TaskKind):
    label_smoothing: float = Field(default=0.0, ge=0, lt=1)
    """The probability moved from the true token to the others."""
    cutoff: NonNegativeFloat = 0.0
    """Only the part of each token's loss above this counts."""

    portable: ClassVar[bool] = False
    weighs: ClassVar[bool] = True

    def modality(self) -> str:
        return "text"

    def head_on(self, encoder: Any, width: int) -> nn.Module:
        from plait.tasks.layers import Borrowed

        return Borrowed(encoder, self.output_tokens())

    def output_tokens(self) -> slice:
        """Those whose logits are the head's outputs."""
        return slice(0, 0)

    def token_losses(self, attempt: Attempt, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Each token's loss; and for metrics its plain cross-entropy, and whether it was the likeliest."""
        import torch

        from plait.tasks.layers import beyond, smoothed

        language = attempt.head.encoder.language_head
        normaliser, own, total, top = language.summary(attempt.features, tokens.long())
        plain, vocabulary = normaliser - own, language.whole.config.vocab_size
        losses = beyond(smoothed(plain, own, total, vocabulary, self.label_smoothing), self.cutoff)
        return losses, torch.stack([plain.detach(), own >= top], dim=1)

    def require_decoder(self, text: Text) -> None:
        if text.architecture["language"] != "causal":
            raise PlaitError(
                f"writing text needs a causal decoder, and {text.options.pretrained} is bidirectional. "
                "Set model.text.pretrained to one, such as distilbert/distilgpt2."
            )


class Writing(Tokens):
    """A kind that `model.generate` can run."""

    def json_type(self) -> Any:
        return str

    @abstractmethod
    def write(self, head: Any, reading: Reading, sampling: Sampling) -> list[str]: ...

    def continued(self, head: Any, prompts: Ragged, most: int, sampling: Sampling) -> list[str]:
        encoder = head.encoder
        limits = np.minimum(most, encoder.max_length - prompts.lengths)
        added, texts = continuations(encoder, prompts, limits, sampling), []
        for prompt, more in zip(prompts.rows(), added, strict=True):
            # Some tokenizers drop a space at the start of a text, so it is decoded with what comes before.
            before, after = (encoder.tokenizer.text([*prompt[-4:], *own]) for own in ([], more))
            texts.append(after.removeprefix(before))
        return texts


def text_of(reading: Reading) -> Text:
    if "text" not in reading.columns:
        raise PlaitError("this kind of task needs an input of the kind `text` or `words`.")
    return cast(Text, reading.modalities["text"])


def token_metrics(counted: Callable[[Scored], np.ndarray | bool]) -> dict[str, Metric]:
    """From outputs that hold each token's cross-entropy, and whether it was the likeliest."""

    def perplexity(scored: Scored) -> float | None:
        entropy = scored.mean(scored.outputs[:, 0], counted(scored))
        return None if entropy is None else math.exp(min(entropy, 700))

    return {
        "perplexity": Metric(perplexity, lambda value: 1 / value),
        "token_accuracy": Metric(lambda scored: scored.mean(scored.outputs[:, 1], counted(scored))),
    }
