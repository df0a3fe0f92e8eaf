"""The text modality: a tokenizer, an architecture and a length."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import numpy as np
import polars as pl
import tokenizers
from pydantic import PositiveInt

from plait.errors import PlaitError
from plait.inputs.base import Modality, Request
from plait.inputs.text.field import Field
from plait.inputs.text.pack import Pack, pack
from plait.inputs.text.texts import Texts, TextView
from plait.inputs.text.tokenizer import Tokenizer
from plait.options import Options

if TYPE_CHECKING:
    from torch import nn

LENGTH = 512  # short rows cost nothing extra in a pack, so the default can be generous
TOKENS_AT_ONCE = 2048


class TextOptions(Options):
    pretrained: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A name on the Hugging Face hub, or a folder."""
    max_length: PositiveInt | None = None
    pooling: Literal["mean", "max", "first", "last"] | None = None
    """By default the mean, or the last token of a decoder, which alone has seen the whole text."""


class Text(Modality):
    name = "text"

    def __init__(self, options: TextOptions, tokenizer: Tokenizer, architecture: dict[str, Any]) -> None:
        self.options, self.tokenizer, self.architecture = options, tokenizer, architecture
        self.max_length = options.max_length or LENGTH
        self.width = architecture["width"]
        # 2e-4 for MiniLM-L6, 7e-5 for DistilBERT and 5e-5 for BERT-base: larger encoders need less.
        rate = 2e-4 * (384 / self.width) ** 1.5 * math.sqrt(6 / architecture["layers"])
        self.learning_rate = min(float(f"{rate:.1g}"), 1e-3)

    @classmethod
    def create(cls, options: TextOptions) -> Self:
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
        return cls(TextOptions.parse(saved["options"]), tokenizer, saved["architecture"])

    def save(self, folder: Path) -> dict[str, Any]:
        (folder / "tokenizer.json").write_text(self.tokenizer.backend.to_str(), encoding="utf-8")
        special = self.tokenizer.special
        return {"options": self.settings(), "special_tokens": special, "architecture": self.architecture}

    def settings(self) -> dict[str, Any]:
        return self.options.model_dump()

    def encode(self, columns: Sequence[pl.Series]) -> Texts:
        fields = [Field(column, self.tokenizer) for column in columns]
        return Texts(fields, self.tokenizer, self.max_length, TOKENS_AT_ONCE)

    def collate(self, requests: Sequence[Request]) -> Pack:
        return pack(cast(Sequence[tuple[TextView, np.ndarray]], requests))

    def build_encoder(self, pretrained: bool, dropout: float | None) -> nn.Module:
        from plait.inputs.text.encoder import TextEncoder
        from plait.inputs.text.pretrained import build

        model = build(self.architecture["config"], self.options.pretrained if pretrained else None, dropout)
        encoder = TextEncoder(model, self.options.pooling, self.max_length, TOKENS_AT_ONCE)
        self.options.pooling = encoder.pooling
        return encoder
