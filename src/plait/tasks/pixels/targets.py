"""The frames that a step is to predict. They are shifted and mirrored along with their inputs."""

from dataclasses import replace
from typing import Any

import numpy as np

from plait.errors import PlaitError
from plait.inputs.media import pictures
from plait.inputs.media.modality import Clips
from plait.inputs.ragged import Ragged, spans
from plait.inputs.views import Views
from plait.tasks.lesson import Lesson, Portion, Targets

SHOWN = 8  # rows, whose predictions become pictures


def decode(source: Any, size: pictures.Size, ignore: float | None, indexed: bool) -> np.ndarray:
    """A target keeps its own values, such as 16-bit depths, and has NaN where it is ignored."""
    if not isinstance(source, np.ndarray):
        image = pictures.upright(pictures.opened(source))
        plain = image.mode in ("L", "I", "I;16", "F", "RGB") or (indexed and image.mode in ("P", "1"))
        source = np.asarray(
            image if plain else pictures.flattened(image, 1 if image.mode in pictures.GREY else 3)
        )
    values = pictures.sampled(pictures.channels_last(source), size).astype(np.float32)
    if np.isinf(values := np.where(values == ignore, np.nan, values)).any():
        raise PlaitError("has infinite values. Make them NaN, which is ignored.")
    return values[None]


class Frames(Lesson):
    """A unit is a frame, which weighs as much as its values that are not ignored."""

    def __init__(
        self,
        views: Views,
        clips: Clips,
        frames: Ragged,
        skip: np.ndarray,
        last: int,
        weights: np.ndarray,
        terms: int,
    ) -> None:
        """A row predicts its `frames` after the first `skip`. With two terms, the `last` are the target."""
        counts = np.maximum(frames.lengths - skip, 0)
        target = spans(0, counts) >= np.repeat(counts, counts) - last
        roles = np.stack([target, ~target][:terms], axis=1) * np.repeat(weights, counts)[:, None]
        super().__init__(
            views, Targets(target, counts, roles, records=[row < SHOWN for row in range(len(counts))])
        )
        self.media, self.frames, self.skip = clips.media, frames, skip

    def take(self, rows: np.ndarray, seed: int | None) -> Portion:
        portion = super().take(rows, seed)
        frames = self.frames.cut(rows, self.skip[rows], portion.targets.counts)
        if seed is not None and self.media.options.augment:
            frames = self.media.augmented(frames, rows, seed)
        known = (frames.values == frames.values).sum(axis=(1, 2, 3), dtype=np.float32)
        targets = replace(
            portion.targets, values=frames.values, weights=portion.targets.weights * known[:, None]
        )
        return portion._replace(targets=targets)
