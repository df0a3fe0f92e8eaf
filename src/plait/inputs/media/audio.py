"""The `audio` input kind and its modality."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field, PositiveInt

from plait.data.column import Column
from plait.inputs.base import InputKind
from plait.inputs.hashing import uniform
from plait.inputs.media import sound
from plait.inputs.media.modality import Decoded, Media, MediaOptions
from plait.inputs.media.sources import File, Sources, first_source
from plait.inputs.ragged import Ragged, spans

if TYPE_CHECKING:
    from torch import nn

SAMPLE = 200  # clips, for the scale of the features
SHORTEST = 400  # samples that a pretrained encoder needs for one position


class AudioOptions(MediaOptions):
    pretrained: str | None = None
    """Whisper or a wav2vec 2.0 relative, by hub name or folder. By default a small built-in encoder."""
    rate: int | None = Field(default=None, ge=2000, le=192_000)
    """Clips are resampled to it. By default the training clips' highest, up to 16,000."""
    array_rate: PositiveInt | None = None
    """The sampling rate of cells that are arrays."""


class Audio(Media):
    """The built-in encoder's frames are pairs of log-mel frames. A pretrained one's are samples."""

    name = "audio"
    options_type = AudioOptions

    @classmethod
    def survey(cls, options: AudioOptions, training: Sequence[Sources]) -> dict[str, Any]:
        if options.pretrained:
            from plait.inputs.media.speech import describe

            learnt = describe(options.pretrained)
            options.rate, options.augment = learnt["processor"]["sampling_rate"], False
            return learnt
        rates = (
            rate
            for own in training
            for rate in own.map(partial(sound.rate_of, array_rate=options.array_rate))
        )
        options.rate = rate = options.rate or max(min(max(rates), 16_000), 2000)

        def moments(source: Any) -> np.ndarray:
            mels = sound.log_mels(sound.samples(source, rate, options.array_rate), rate)
            return np.stack([mels.mean(0), (mels**2).mean(0)])

        mean, square = np.mean(
            [own for cells in training for own in cells.map(moments, cells.sample(SAMPLE))], 0
        )
        return {
            "width": 128,
            "mean": mean.tolist(),
            "deviation": np.sqrt((square - mean**2).clip(0.01)).tolist(),
        }

    def decode(self, source: Any) -> Decoded:
        options, learnt = self.options, self.learnt
        values = sound.samples(
            source, options.rate, options.array_rate, learnt.get("seconds", sound.MOST_SECONDS)
        )
        if "config" in learnt:
            return Decoded(np.pad(values, (0, max(SHORTEST - len(values), 0))))
        mean, deviation = self._scale
        mels = (sound.log_mels(values, options.rate) - mean) / deviation
        mels = np.concatenate([mels, mels[-1:]]) if len(mels) % 2 else mels
        return Decoded(mels.reshape(-1, 2 * sound.MELS))

    @cached_property
    def _scale(self) -> np.ndarray:
        return np.array([self.learnt["mean"], self.learnt["deviation"]], np.float32)

    def positions(self, frames: np.ndarray) -> np.ndarray:
        for kernel, stride in self.learnt.get("convolutions", ()):
            frames = (frames - kernel) // stride + 1
        return frames

    def costs(self, frames: np.ndarray) -> np.ndarray:
        if "config" in self.learnt:
            return np.maximum(self.positions(frames), 50 * self.learnt.get("padded_seconds", 0)) / 1024
        return frames / 2**12

    def augmented(self, frames: Ragged, numbers: np.ndarray, seed: int) -> Ragged:
        """Changes the loudness, and blanks a few bands and a short stretch (Park et al., 2019)."""
        gain, band, bands, moment, moments = uniform(seed, numbers, np.arange(5)[:, None])
        owners = frames.owners()
        mels = frames.values.reshape(len(frames.values), 2, sound.MELS)
        mels += ((2 * gain - 1)[:, None] / self.learnt["deviation"]).astype(np.float32)[owners, None]
        from_band = np.arange(sound.MELS) - band[:, None] * sound.MELS
        from_moment = spans(0, frames.lengths) - (moment * frames.lengths)[owners]
        longest = (moments * np.minimum(0.15 * frames.lengths, 10))[owners]
        kept = ((from_band < 0) | (from_band >= 6 * bands[:, None]))[owners]
        mels *= (kept & ((from_moment < 0) | (from_moment >= longest))[:, None])[:, None]
        return frames

    def build_encoder(self, pretrained: bool, dropout: float | None) -> nn.Module:
        if "config" in self.learnt:
            from plait.inputs.media.speech import SpeechEncoder

            return SpeechEncoder(self, self.options.pretrained if pretrained else None, dropout)
        from plait.inputs.media.listener import Listener

        return Listener(self, 0.1 if dropout is None else dropout)


class AudioInput(InputKind):
    kind = "audio"
    json_type = File
    modality = Audio

    def read(self, column: Column) -> Sources:
        return Sources(column)

    def claims(self, sample: Column, alone: bool) -> bool:
        source, suffix = first_source(sample)
        if isinstance(source, np.ndarray):
            return suffix == ".npy" and source.ndim == 1
        return suffix in (".wav", ".flac", ".ogg", ".mp3") or isinstance(source, dict)
