"""What the modalities of files share. A clip is a run of frames, and an image is a clip of one."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from plait.errors import PlaitError
from plait.inputs.base import Columns, Encoded, Modality, Pooling
from plait.inputs.media.sources import Sources, stored
from plait.inputs.ragged import Ragged, spans, starts_of
from plait.inputs.views import Request, View
from plait.options import Options


class MediaOptions(Options):
    pooling: Pooling = "mean"
    """Over a picture's cells, or over time."""
    augment: bool = True
    """In training, pictures move; sound, under the built-in encoder, changes loudness and loses a few bands
    and moments."""


class Decoded(NamedTuple):
    frames: np.ndarray
    size: Sequence[int] = ()  # of a picture before it was scaled

    @property
    def nbytes(self) -> int:
        return self.frames.nbytes


class Clips(Encoded):
    """A table's decoded cells. With several columns, all the rows of one come before the next."""

    def __init__(self, media: Media, cells: Iterable[Decoded], columns: int) -> None:
        sizes: list[int] = []

        def frames() -> Iterator[np.ndarray]:
            for cell in cells:
                sizes.extend(cell.size)
                yield cell.frames

        self.frames, self.checksum = stored(frames())
        self.media, self.columns, self.sizes = media, columns, np.array(sizes).reshape(-1, 2)
        self.positions = media.positions(self.frames.lengths)
        self._pooled = ClipView(self)

    def pooled(self) -> View:
        return self._pooled

    def per_position(self, first: np.ndarray | int = 0, spare: int = 0, cost: float = 1.0) -> ClipView:
        """From position `first`, but for the last `spare` ones. A heavy head multiplies the `cost`."""
        if self.columns > 1:
            raise PlaitError(f"it needs one {self.media.name} column, and its dataset has {self.columns}.")
        return ClipView(self, Ragged(first + 0 * self.positions, self.positions - first - spare), cost)


class ClipView(View):
    def __init__(self, clips: Clips, read: Ragged | None = None, cost: float = 1.0) -> None:
        """`read` has each row's first position as its value, and their number as its length."""
        self.clips, self.read, self.varies = clips, read, clips.media.options.augment
        self.costs = cost * clips.media.costs(clips.frames.lengths).reshape(clips.columns, -1).sum(0)
        self.units = np.ones(len(self.costs), np.int64) if read is None else read.lengths

    @property
    def store(self) -> Clips:
        return self.clips


class Reel(NamedTuple):
    """The encoder's input."""

    frames: Ragged
    positions: np.ndarray  # of each clip
    picks: list[tuple[bool, np.ndarray]]  # for each request, whether it pools; and its clips, or positions


class Media(Modality):
    options_type: ClassVar[type[MediaOptions]]
    rows_at_once = 500

    def __init__(self, options: Any, learnt: dict[str, Any]) -> None:
        """`learnt` has the number of `columns`, the `width` of one's features, and the modality's own."""
        self.options, self.learnt, self.width = options, learnt, learnt["columns"] * learnt["width"]
        self.learning_rate = 5e-5 if "config" in learnt else 2e-3

    @classmethod
    def create(cls, options: Any, training: Sequence[Columns]) -> Self:
        if len(counts := {len(columns) for columns in training} - {0}) != 1:
            raise PlaitError(f"Training datasets must have the same number of {cls.name} columns, if any.")
        options = options.model_copy()
        sources = [own for columns in training for own in columns.values()]
        return cls(options, cls.survey(options, sources) | {"columns": counts.pop()})

    @classmethod
    @abstractmethod
    def survey(cls, options: Any, training: Sequence[Sources]) -> dict[str, Any]:
        """Fill in the options that were left open, and return what else is learnt."""

    @abstractmethod
    def decode(self, source: Any) -> Decoded: ...

    def positions(self, frames: np.ndarray) -> np.ndarray:
        """How many feature positions the encoder gives for so many frames."""
        return frames

    @abstractmethod
    def costs(self, frames: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def augmented(self, frames: Ragged, numbers: np.ndarray, seed: int) -> Ragged:
        """May change `frames` in place. The clips' `numbers` and the seed decide every draw."""

    @classmethod
    def load(cls, folder: Path, saved: dict[str, Any]) -> Self:
        return cls(cls.options_type.parse(saved["options"]), saved["learnt"])

    def save(self, folder: Path) -> dict[str, Any]:
        return {"options": self.settings(), "learnt": self.learnt}

    def settings(self) -> dict[str, Any]:
        return dict(self.options.model_dump(mode="json"))

    def pace(self, rows: int) -> dict[str, float]:
        """An encoder that starts from nothing needs many more updates than a pretrained one."""
        return {} if "config" in self.learnt else {"epochs": float(np.clip(40_000 // rows, 5, 80))}

    def encode(self, columns: Columns) -> Clips:
        if len(columns) != self.learnt["columns"]:
            raise PlaitError(
                f"The model reads {self.learnt['columns']} {self.name} columns, not {len(columns)}."
            )
        return Clips(
            self, chain.from_iterable(own.map(self.decode) for own in columns.values()), len(columns)
        )

    def taken(self, clips: Clips, numbers: np.ndarray, seed: int | None) -> Ragged:
        frames = clips.frames.take(numbers)
        return self.augmented(frames, numbers, seed) if seed is not None and self.options.augment else frames

    def collate(self, requests: Sequence[Request], seed: int | None = None) -> Reel:
        asked = cast(Sequence[tuple[ClipView, np.ndarray]], requests)
        wanted = dict[Clips, list[np.ndarray]]()
        numbers = [rows[:, None] + len(view.units) * np.arange(view.clips.columns) for view, rows in asked]
        for (view, _), own in zip(asked, numbers, strict=True):
            wanted.setdefault(view.clips, []).append(own)
        needed = {clips: np.unique(np.concatenate(parts)) for clips, parts in wanted.items()}
        frames = Ragged.stack([self.taken(clips, own, seed) for clips, own in needed.items()])
        firsts = dict(zip(needed, starts_of(np.array([len(own) for own in needed.values()])), strict=True))

        positions, picks = self.positions(frames.lengths), []
        for (view, rows), own in zip(asked, numbers, strict=True):
            places = firsts[view.clips] + np.searchsorted(needed[view.clips], own).ravel()
            if view.read is not None:
                places = spans(starts_of(positions)[places] + view.read.values[rows], view.read.lengths[rows])
            picks.append((view.read is None, places))
        return Reel(frames, positions, picks)
