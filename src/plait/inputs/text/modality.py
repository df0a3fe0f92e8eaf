"""The text modality: a tokenizer, an architecture and a length."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, cast

import numpy as np
import tokenizers
from pydantic import BeforeValidator, PositiveInt

from plait.errors import PlaitError
from plait.inputs.base import Columns, Modality, Pooling
from plait.inputs.text.field import Field
from plait.inputs.text.lora import LoraOptions, adapt
from plait.inputs.text.pack import Pack, pack
from plait.inputs.text.texts import Texts, TextView
from plait.inputs.text.tokenizer import Tokenizer
from plait.inputs.views import Request
from plait.options import Options

if TYPE_CHECKING:
    from torch import Tensor, nn

Lora = Annotated[LoraOptions | None, BeforeValidator(lambda given: None if given is False else given)]
LENGTH = 512  # short rows cost nothing extra in a pack, so the default can be generous
NARROW = 384


class TextOptions(Options):
    pretrained: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A name on the Hugging Face hub, or a folder, with a fast tokenizer."""
    max_length: PositiveInt | None = None
    """Tokens in a sequence. By default 512, or the model's limit if that is lower."""
    pooling: Pooling | None = None
    """By default the mean, or the last token of a decoder, which alone has seen the whole text."""
    lora: Lora = None
    """Train low-rank adapters in place of the encoder. Needs the `lora` extra."""


class Text(Modality):
    name = "text"
    cacheable = True

    def __init__(self, options: TextOptions, tokenizer: Tokenizer, architecture: dict[str, Any]) -> None:
        self.options, self.tokenizer, self.architecture = options, tokenizer, architecture
        self.max_length = options.max_length or LENGTH
        self.width = architecture["width"]
        # 2e-4 for MiniLM-L6, 7e-5 for DistilBERT and 5e-5 for BERT-base: larger encoders need less.
        rate = 2e-4 * (384 / self.width) ** 1.5 * math.sqrt(6 / architecture["layers"])
        self.learning_rate = min(float(f"{rate * (10 if options.lora else 1):.1g}"), 1e-3)
        if self.width <= NARROW:  # few features need large weights to tell many classes apart
            self.head_learning_rate = 1e-2
        # What tasks have borrowed: the language-model head, and new tokens, each with the text it stands for.
        self.lent: dict[str, Any] = {"head": None, "tokens": []}

    @classmethod
    def create(cls, options: TextOptions, training: Sequence[Columns] = ()) -> Self:
        from plait.inputs.text import pretrained

        tokenizer, architecture, limit = pretrained.describe(options.pretrained)
        if options.max_length and options.max_length > limit:
            raise PlaitError(f"model.text.max_length: {options.pretrained} reads at most {limit:,} tokens.")
        options = options.model_copy(update={"max_length": options.max_length or min(limit, LENGTH)})
        return cls(options, tokenizer, architecture)

    @classmethod
    def load(cls, folder: Path, saved: dict[str, Any]) -> Self:
        try:
            backend = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # the library raises nothing narrower
            raise PlaitError(f"{folder / 'tokenizer.json'} is missing or damaged ({error}).") from None
        tokenizer = Tokenizer(backend, saved["special_tokens"])
        text = cls(TextOptions.parse(saved["options"]), tokenizer, saved["architecture"])
        text.lent = saved["lent"]
        return text

    def save(self, folder: Path) -> dict[str, Any]:
        (folder / "tokenizer.json").write_text(self.tokenizer.backend.to_str(), encoding="utf-8")
        saved = {"options": self.settings(), "special_tokens": self.tokenizer.special, "lent": self.lent}
        return saved | {"architecture": self.architecture}

    def settings(self) -> dict[str, Any]:
        return self.options.model_dump()

    def lend_head(self) -> str:
        """Build the encoder with its language-model head. Returns `causal` or `masked`."""
        language = self.architecture["language"]
        if language is None or (language == "masked" and self.tokenizer.special_id("mask_token") is None):
            raise PlaitError(
                f"{self.options.pretrained} is neither a causal nor a masked language model. "
                "Set model.text.pretrained to one, such as distilbert/distilgpt2."
            )
        self.lent["head"] = language
        return str(language)

    def lend_tokens(self, meanings: Sequence[str]) -> list[int]:
        """New tokens, in a row. The tokenizer does not know them, so no user's text can spell one."""
        first = self.architecture["config"]["vocab_size"] + len(self.lent["tokens"])
        self.lent["tokens"] += meanings
        return list(range(first, first + len(meanings)))

    def rearranged(self, key: str, weights: Tensor, earlier: Self) -> Tensor:
        import torch

        from plait.inputs.text.pretrained import spelt

        count = len(earlier.lent["tokens"])
        added = [self.tokenizer.ids(f" {meaning}") for meaning in self.lent["tokens"][count:]]
        is_vocabulary = len(weights) == self.architecture["config"]["vocab_size"] + count
        return torch.cat([weights, spelt(weights, added)]) if added and is_vocabulary else weights

    def encode(self, columns: Columns) -> Texts:
        fields = [Field(column, self.tokenizer) for column in columns.values()]
        return Texts(fields, self.tokenizer, self.max_length)

    def collate(self, requests: Sequence[Request], seed: int | None = None) -> Pack:
        return pack(cast(Sequence[tuple[TextView, np.ndarray]], requests))

    def build_encoder(self, pretrained: bool, dropout: float | None) -> nn.Module:
        from plait.inputs.hub import build
        from plait.inputs.text.encoder import TextEncoder
        from plait.inputs.text.head import LanguageHead
        from plait.inputs.text.pretrained import add_tokens

        name = self.options.pretrained if pretrained else None
        model, head = build("text", self.architecture["config"], name, dropout, self.lent["head"]), None
        if self.lent["tokens"]:
            add_tokens(model, [self.tokenizer.ids(f" {meaning}") for meaning in self.lent["tokens"]])
        if self.lent["head"]:
            model, head = model.base_model, LanguageHead(model, pretrained)
            # Only real weights show it, so it is saved for when the model is built without them.
            head.rescales = self.lent["rescales"] = head.rescales or self.lent.get("rescales", False)
        if self.options.lora:
            adapt(model, self.options.lora, dropout)
            if head is not None and not head.is_new:
                head.requires_grad_(False)
        encoder = TextEncoder(model, head, self.tokenizer, self.options.pooling, self.max_length)
        self.options.pooling = encoder.pooling
        if pretrained and head is not None and encoder.causal != (self.lent["head"] == "causal"):
            raise PlaitError(f"model.text.pretrained: {name} does not attend as a {self.lent['head']} model.")
        return encoder
