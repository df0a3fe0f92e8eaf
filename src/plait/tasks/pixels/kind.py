"""The `pixels` kind."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, cast

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from plait.data.column import Column
from plait.data.table import folded
from plait.errors import PlaitError
from plait.inputs.media import image, pictures
from plait.inputs.media.modality import Clips, Media
from plait.inputs.media.sources import Sources, stored
from plait.inputs.ragged import Ragged, spans
from plait.inputs.reading import Reading
from plait.inputs.views import View
from plait.tasks.base import Attempt, Guess, Inputs, TaskKind
from plait.tasks.lesson import Lesson
from plait.tasks.metric import Metric, Scored
from plait.tasks.pixels import scores, targets

if TYPE_CHECKING:
    from torch import Tensor, nn

LEVELS = 256


class Pixels(TaskKind):
    """Its `target` is a column of pictures, or the input column itself."""

    kind: str = "pixels"
    loss: Literal["l2", "l1", "softmax"] | None = None
    """By default `softmax` for a map of classes, and otherwise `l2`."""
    labels: int | None = Field(default=None, ge=2, le=1024)
    """A number of classes. It makes the target a map of class numbers from 0."""
    ignore: float | None = None
    """Target values that count in no loss or metric, as NaN never does."""
    cutoff: NonNegativeFloat = 0.0
    """An error within it gives no gradient: in the target's units or, for `softmax`, in nats."""
    label_smoothing: float = Field(default=0.0, ge=0, lt=1)
    """For `softmax`: the probability moved from the true class to the others."""
    frames: PositiveInt = 1
    """How many of a video's last frames are the target."""
    input_weight: NonNegativeFloat = 1.0
    """Of the extra loss on predicting each of a video's input frames from those before it."""

    portable: ClassVar[bool] = False
    weighs: ClassVar[bool] = True
    copies_input: ClassVar[bool] = True
    learnt: ClassVar = ("source", "copies", "shape", "grid", "mean", "deviation")
    source: str = "image"
    copies: bool = False  # whether the target is the input column
    shape: list[int] = []  # of a unit's outputs
    grid: list[int] = []
    mean: float = 0.0
    deviation: float = 1.0

    def modality(self) -> str:
        return self.source

    @classmethod
    def claims(cls, target: Column, inputs: Inputs) -> Guess | None:
        return Guess("pictures") if image.ImageInput().claims(target, alone=False) else None

    def learn(self, training: Sequence[Reading]) -> None:
        sources = [name for name in ("image", "video") if all(name in own.columns for own in training)]
        copied = [
            name for name in sources if folded(str(self.target)) in map(folded, training[0].columns[name])
        ]
        if not (copied or "image" in sources):
            raise PlaitError("it needs an `image` input, or a `video` input that is also its `target`.")
        self.source, self.copies = (*copied, "image")[0], bool(copied)
        self.loss = self.loss or ("softmax" if self.labels else "l2")
        if (self.labels and self.loss != "softmax") or (
            self.copies and (self.labels or self.ignore is not None)
        ):
            raise PlaitError(
                "`labels` needs the `softmax` loss, and both it and `ignore` another picture as target."
            )
        media = cast(Media, training[0].modalities[self.source])
        media.learnt["uncropped"], self.grid = True, media.learnt["grid"]
        self.frames = self.frames if self.source == "video" else 1

        parts = (self._frames(own).values for own in training)
        sample = np.concatenate(
            [own[:: len(own) // 500 + 1] for own in parts if len(own)] or [np.array([np.nan])]
        )
        self.require_labels(training, not np.isnan(sample).all())
        self.mean = float(np.nanmean(sample, dtype=float))
        self.deviation = float(np.nanstd(sample, dtype=float)) or 1.0
        if self._earlier:  # whose head has learnt on its scale
            self.mean, self.deviation = self._earlier.mean, self._earlier.deviation
        self.shape = [
            self.frames,
            *sample.shape[1:],
            self.labels or (LEVELS if self.loss == "softmax" else 1),
        ]

    def terms(self) -> dict[str, float]:
        return {"target": 1.0, "input": self.input_weight} if self._has_extra_loss() else {"loss": 1.0}

    def views(self, reading: Reading) -> dict[str, View]:
        clips = self._clips(reading)
        return {self.source: clips.per_position(clips.positions - 1, cost=self._cost())}

    def lesson(self, reading: Reading) -> Lesson:
        clips = self._clips(reading)
        frames = self._frames(reading)
        ahead = self.frames * (self.source == "video")
        for row in np.flatnonzero(clips.positions <= ahead)[:1]:
            problem = (
                f"the clip has {clips.positions[row]} frames, and needs more than the {ahead} to predict."
            )
            raise self.column(reading).error(row, problem)
        # The state at each input frame predicts the next, and that at the last predicts all of the target.
        first = 0 * clips.positions if self._has_extra_loss() else clips.positions - ahead - 1
        view = clips.per_position(first, spare=ahead, cost=self._cost())
        skip = first + bool(ahead)
        return targets.Frames(
            {self.source: view}, clips, frames, skip, self.frames, reading.weights, len(self.terms())
        )

    def build_head(self, width: int) -> nn.Module:
        from plait.tasks.pixels.head import Painter

        return Painter(width, self.grid, self.shape)

    def assess(self, attempt: Attempt) -> tuple[Tensor, Attempt]:
        """Input frames and target frames get their losses here, alike. Metrics see only the target's."""
        from plait.engine.devices import send

        counts = attempt.counts
        device = attempt.outputs.device
        outputs = attempt.outputs.flatten(0, 1)
        horizons = np.maximum(spans(self.frames - counts, counts), 0)
        if self.frames > 1:
            states = np.cumsum(horizons == 0) - 1
            outputs = outputs.index_select(0, send(states * self.frames + horizons, device))
        known, wanted = attempt.targets == attempt.targets, attempt.targets.float().nan_to_num()
        losses = (self._losses(outputs, wanted) * known).flatten(1).sum(1) / known.flatten(1).sum(1).clamp(
            min=1
        )

        last = send(spans(counts.cumsum() - self.frames, np.full_like(counts, self.frames)), device)
        rows = [
            own[last].unflatten(0, (len(counts), -1))
            for own in (self.condensed(outputs.detach()), wanted, known)
        ]
        if attempt.head.training:
            shown = []
        else:
            shown = [[own[n].cpu().numpy() for own in rows] for n in np.flatnonzero(attempt.records)]
        sums = scores.summed(rows[0], rows[1], rows[2], self.labels)
        return losses, attempt._replace(
            outputs=sums, targets=sums[:, :0], counts=np.ones_like(counts), records=shown
        )

    def condensed(self, outputs: Tensor) -> Tensor:
        if self.loss == "softmax":
            return outputs.max(-1).indices.float()
        values = outputs[..., 0] * self.deviation + self.mean
        return values.clamp(0, 255) if self.copies else values

    def metrics(self) -> dict[str, Metric]:
        return scores.metrics(self.labels, self.deviation)

    def picture(self, scored: Scored) -> np.ndarray | None:
        return scores.sheet(scored.records, self.labels) if scored.records else None

    def answer(self, outputs: Ragged, reading: Reading, probabilities: bool) -> tuple[list[Any], Any]:
        """Arrays as large as the row's own picture, with no axis for a lone channel."""
        sizes = self._clips(reading).sizes.tolist()
        values = outputs.values[..., 0] if self.shape[3] == 1 else outputs.values
        if self.loss == "softmax" or self.copies:
            values = np.rint(values).astype(np.int16 if (self.labels or 0) > LEVELS else np.uint8)
        clips = [
            [pictures.sampled(frame, size) for frame in row] for row, size in zip(values, sizes, strict=True)
        ]
        return [np.stack(clip) if self.source == "video" else clip[0] for clip in clips], None

    def describe(self) -> str:
        what = "its input" if self.copies else repr(self.target)
        what = "the next frames" if self.source == "video" else what
        return f"{self.kind}, {what} by {self.loss}"

    def _has_extra_loss(self) -> bool:
        return self.source == "video" and self.input_weight > 0

    def _cost(self) -> float:
        return 1 + self.shape[0] * self.shape[3] * self.shape[4] / 16

    def _losses(self, outputs: Tensor, wanted: Tensor) -> Tensor:
        from plait.tasks.layers import beyond, cross_entropy

        if self.loss == "softmax":
            logits, classes = outputs.flatten(0, -2), wanted.flatten().long()
            return cross_entropy(logits, classes, self.label_smoothing, cutoff=self.cutoff).view_as(wanted)
        errors = outputs[..., 0] - (wanted - self.mean) / self.deviation
        cutoff = self.cutoff / self.deviation
        return beyond(errors.abs(), cutoff) if self.loss == "l1" else beyond(errors.square(), cutoff**2)

    def _clips(self, reading: Reading) -> Clips:
        if not isinstance(clips := reading.get(self.source), Clips):
            raise PlaitError(f"it needs an input of the kind `{self.source}`.")
        return clips

    def _frames(self, reading: Reading) -> Ragged:
        """A row whose target cell is empty has none."""
        clips = self._clips(reading)
        if folded(str(self.target)) in map(folded, reading.columns[self.source]):
            return clips.frames
        if self.source == "video":
            raise PlaitError("a video's `target` must be its input column.")
        return reading.once(
            ("pixels", self.target, self.ignore, self.labels, self.loss), partial(self._read, reading, clips)
        )

    def _read(self, reading: Reading, clips: Clips) -> Ragged:
        sources = Sources(self.column(reading))
        shapes = [tuple(self.shape[1:4])][: len(self.shape)]
        labelled = np.array([sources[row] is not None for row in range(len(sources))])

        def checked(source: Any) -> np.ndarray:
            values = targets.decode(source, clips.media.options.size, self.ignore, bool(self.labels))
            shapes.append(values.shape[1:])
            if values.shape[1:] != shapes[0] or (self.labels and values.shape[3] > 1):
                raise PlaitError(f"has {values.shape[3]} channels, not {1 if self.labels else shapes[0][2]}.")
            count, given = self.labels or LEVELS, values[~np.isnan(values)]
            if self.loss == "softmax":
                for wrong in given[(given % 1 != 0) | (given < 0) | (given >= count)][:1]:
                    raise PlaitError(
                        f"holds {wrong:g}, and softmax takes 0 to {count - 1}. Correct it, or `ignore` it."
                    )
            return values

        if not labelled.any():
            return Ragged(np.zeros((0, *(self.shape[1:4] or [1] * 3)), np.float32), 0 * labelled)
        rows = np.flatnonzero(labelled).tolist()
        for row, own, its in zip(rows, sources.map(pictures.outline, rows), clips.sizes[rows], strict=True):
            if not 0.9 < own[0] * its[1] / (own[1] * its[0]) < 1.1:
                raise sources.column.error(
                    row, f"it is {own[0]} by {own[1]}, and its picture {its[0]} by {its[1]}."
                )
        frames, checksum = stored(sources.map(checked, rows))
        reading.checksums.append(checksum)
        return Ragged(frames.values, labelled.astype(np.int64))
