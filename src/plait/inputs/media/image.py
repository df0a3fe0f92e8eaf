"""The `image` input kind and its modality."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from plait.data.column import Column
from plait.errors import PlaitError
from plait.inputs.base import InputKind
from plait.inputs.media import pictures
from plait.inputs.media.modality import Decoded, Media, MediaOptions
from plait.inputs.media.sources import File, Sources, first_source
from plait.inputs.ragged import Ragged

if TYPE_CHECKING:
    from torch import nn

Side = Annotated[int, Field(gt=0, le=4096)]
Sides = Annotated[tuple[Side, Side], BeforeValidator(lambda v: (v, v) if isinstance(v, int) else v)]
PIXELS_AT_ONCE = 2**19
SAMPLE = 500  # pictures, for their usual size
GRID = 8  # the built-in encoder halves a picture until it is no larger than this


class PictureOptions(MediaOptions):
    size: Sides | None = None
    """One number, or height and width. By default the median of a sample of the training pictures, scaled
    down to at most 64."""
    channels: Literal[1, 3] | None = None
    """By default 3, unless every training picture is grey."""
    shift: float = Field(default=0.08, ge=0, le=0.5)
    """The most that augmentation moves a picture, as a share of its size."""
    flip: bool = False
    """Augmentation also mirrors half the pictures."""


class ImageOptions(PictureOptions):
    pretrained: str | None = None
    """A Hugging Face vision model, by hub name or folder. By default a small built-in encoder."""


class Pictures(Media):
    """Images and videos."""

    largest: ClassVar[int] = 64

    @classmethod
    def settle_size(
        cls,
        options: PictureOptions,
        training: Sequence[Sources],
        outline: Callable[[Any], tuple[int, int, bool]],
    ) -> tuple[int, int]:
        """A sample gives the size. Only where all of it is grey are the other files opened, to be sure."""
        if options.size and options.channels:
            return options.size
        step = sum(map(len, training)) // SAMPLE + 1
        outlines = [own for cells in training for own in cells.map(outline, range(0, len(cells), step))]
        others = (
            own
            for cells in training
            for own in cells.map(outline, (n for n in range(len(cells)) if n % step))
        )
        median = np.median([own[:2] for own in outlines], axis=0)
        height, width = np.rint(median * min(1, cls.largest / median.max())).clip(1).astype(int).tolist()
        options.size = options.size or (height, width)
        options.channels = options.channels or (3 if any(own[2] for own in chain(outlines, others)) else 1)
        return options.size

    def costs(self, frames: np.ndarray) -> np.ndarray:
        return frames * (math.prod(self.options.size) / PIXELS_AT_ONCE)

    def augmented(self, frames: Ragged, numbers: np.ndarray, seed: int) -> Ragged:
        pictures.moved(frames.values, frames.lengths, numbers, seed, self.options.shift, self.options.flip)
        return frames


class Image(Pictures):
    name = "image"
    options_type = ImageOptions

    @classmethod
    def survey(cls, options: ImageOptions, training: Sequence[Sources]) -> dict[str, Any]:
        if options.pretrained:
            from plait.inputs.media.vision import describe

            learnt = describe(options.pretrained)
            if options.size not in (None, size := tuple(learnt.pop("size"))):
                raise PlaitError(f"model.image.size: {options.pretrained} sets its own, which is {size}.")
            options.size, options.channels = size, 3
            return learnt
        sides = np.array(cls.settle_size(options, training, pictures.outline))
        stages = max(1, int(np.ceil(np.log2(sides.max() / GRID))))
        return {"width": 128, "stages": stages, "grid": (-(-sides // 2**stages)).tolist()}

    def decode(self, source: Any) -> Decoded:
        # A task that predicts pixels needs the whole picture, and a model's own preprocessing may crop it.
        if "processor" not in self.learnt or self.learnt.get("uncropped"):
            values, size = pictures.scaled(source, self.options.size, self.options.channels)
            return Decoded(values[None], size)
        image = pictures.flattened(pictures.opened(source), 3)
        values = self._processor(image, do_rescale=False, do_normalize=False)["pixel_values"][0]
        return Decoded(np.asarray(values).transpose(1, 2, 0).astype(np.uint8)[None], image.size[::-1])

    def build_encoder(self, pretrained: bool, dropout: float | None) -> nn.Module:
        if "processor" in self.learnt:
            from plait.inputs.media.vision import VisionEncoder

            return VisionEncoder(self, self.options.pretrained if pretrained else None, dropout)
        from plait.inputs.media.convolutions import ImageEncoder

        return ImageEncoder(self)

    @cached_property
    def _processor(self) -> Any:
        from plait.inputs.hub import processor

        return processor(self.learnt["processor"])


class ImageInput(InputKind):
    kind = "image"
    json_type = File
    modality = Image

    def read(self, column: Column) -> Sources:
        return Sources(column)

    def claims(self, sample: Column, alone: bool) -> bool:
        source, suffix = first_source(sample)
        if isinstance(source, np.ndarray):
            return source.ndim == 2 or (source.ndim == 3 and min(source.shape[0], source.shape[2]) <= 4)
        return suffix in (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff") or hasattr(
            source, "getexif"
        )
