"""The `video` input kind and its modality."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from plait.data.column import Column
from plait.errors import PlaitError
from plait.inputs.base import InputKind, Pooling
from plait.inputs.media import pictures
from plait.inputs.media.image import PictureOptions, Pictures
from plait.inputs.media.modality import Decoded
from plait.inputs.media.sources import File, Sources, first_source

if TYPE_CHECKING:
    from torch import nn

MOST_FRAMES = 2000


class VideoOptions(PictureOptions):
    pooling: Pooling = "last"
    """Over time."""


class Video(Pictures):
    name = "video"
    options_type = VideoOptions

    @classmethod
    def survey(cls, options: VideoOptions, training: Sequence[Sources]) -> dict[str, Any]:
        size = cls.settle_size(options, training, outline)
        return {"width": 48, "stages": 2, "grid": [-(-side // 4) for side in size]}

    def decode(self, source: Any) -> Decoded:
        scaled = [pictures.scaled(own, self.options.size, self.options.channels) for own in frames(source)]
        return Decoded(np.array([values for values, _ in scaled]), scaled[0][1])

    def pace(self, rows: int) -> dict[str, float]:
        return {"batch_size": 16, "epochs": float(np.clip(24_000 // rows, 3, 60))}

    def build_encoder(self, pretrained: bool, dropout: float | None) -> nn.Module:
        from plait.inputs.media.convolutions import VideoEncoder

        return VideoEncoder(self)


class VideoInput(InputKind):
    kind = "video"
    json_type = list[File]
    modality = Video

    def read(self, column: Column) -> Sources:
        return Sources(column)

    def claims(self, sample: Column, alone: bool) -> bool:
        source, _ = first_source(sample)
        with suppress(OSError, ValueError):  # a text may be no possible path
            if (
                isinstance(source, Path)
                and source.is_dir()
                and sample.contents().n_unique() > len(sample) / 2
            ):
                return any(path.suffix.lower() in (".png", ".jpg", ".jpeg") for path in source.iterdir())
        return isinstance(source, np.ndarray) and (
            source.ndim == 4 or (source.ndim == 3 and min(source.shape) > 4)
        )


def outline(source: Any) -> tuple[int, int, bool]:
    return pictures.outline(frames(source)[0])


def frames(source: Any) -> Any:
    """Of an array, a list, or a folder, in which frame2 comes before frame10."""
    if isinstance(source, Path) and source.is_dir():
        suffixes = pictures.pillow().registered_extensions()
        found = (path for path in source.iterdir() if path.suffix.lower() in suffixes and path.name[0] != ".")
        source = sorted(found, key=lambda path: re.sub(r"\d+", lambda run: run[0].zfill(20), path.name))
    if not isinstance(source, list) and not (isinstance(source, np.ndarray) and source.ndim in (3, 4)):
        raise PlaitError(
            "is no clip. Give a folder of pictures, or an array of [frames, height, width, channels]."
        )
    if not 0 < len(source) <= MOST_FRAMES:
        raise PlaitError(f"has {len(source):,} frames. A clip has from 1 to {MOST_FRAMES:,}.")
    return source
