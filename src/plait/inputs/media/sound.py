"""Sound files and arrays, as mono samples and as log-mel frames."""

from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from plait.errors import PlaitError, extra

MOST_SECONDS = 600
MELS = 40
WINDOW, HOP = 0.025, 0.010  # seconds


def rate_of(source: Any, array_rate: int | None) -> int:
    if isinstance(source, dict):  # as the `datasets` library decodes a file
        if not isinstance(rate := source.get("sampling_rate") or array_rate, int | float) or rate < 1:
            raise PlaitError("has no `sampling_rate`.")
        return int(rate)
    if isinstance(source, np.ndarray):
        if array_rate is None:
            raise PlaitError("is an array, which has no sampling rate. Set model.audio.array_rate.")
        return array_rate
    with _opened(source) as file:
        return int(file.samplerate)


def samples(source: Any, rate: int, array_rate: int | None, longest: float = MOST_SECONDS) -> np.ndarray:
    """One channel at this rate, from -1 to 1."""
    if isinstance(source, dict | np.ndarray):
        given = rate_of(source, array_rate)
        values = np.asarray(source["array"] if isinstance(source, dict) else source)
        values = values.T if values.ndim == 2 and values.shape[0] < values.shape[1] else values
        if values.ndim > 2 or values.dtype.kind not in "if":
            raise PlaitError(f"has the shape {values.shape}. Sound is [samples] or [samples, channels].")
        if values.dtype.kind == "i":  # Python's own whole numbers have no width, and are taken for 16 bits
            values = values / 2 ** (15 if values.itemsize == 8 else 8 * values.itemsize - 1)
        if np.abs(values).max(initial=0) > 16:
            raise PlaitError("has samples far beyond -1 to 1. Scale them to that range.")
    else:
        with _opened(source) as file:
            given = file.samplerate
            values = file.read(min(file.frames, int(longest * given) + 1), "float32")
    if not 0 < len(values) <= longest * given:
        raise PlaitError(
            f"is longer than {longest:g} seconds. Cut it up." if len(values) else "has no sound."
        )
    if not np.isfinite(values).all():
        raise PlaitError("has samples that are not finite.")
    values = values.mean(axis=1) if values.ndim == 2 else values
    if given != rate:
        from scipy.signal import resample_poly

        values = resample_poly(values, rate, given)
    return values.astype(np.float32, copy=False)


def log_mels(values: np.ndarray, rate: int) -> np.ndarray:
    """`[frames, mels]`, with a frame centred on each hop."""
    window, hop = round(WINDOW * rate), round(HOP * rate)
    taper, filters = _filters(rate, window)
    padded = np.zeros(len(values) + len(taper), np.float32)
    padded[window // 2 :][: len(values)] = values
    frames = np.ndarray((len(values) // hop + 1, len(taper)), np.float32, padded, strides=(4 * hop, 4))
    # Unscaled, or left to pad the frames itself, NumPy's transform takes up to eight times as long.
    spectra = np.fft.rfft(frames * taper, norm="ortho")
    # Frame by frame. A larger product would wake NumPy's threads, which then spin and hold up torch's.
    return np.log((np.square(np.abs(spectra))[:, None] @ filters)[:, 0] + 1e-7)


@cache
def _filters(rate: int, window: int) -> tuple[np.ndarray, np.ndarray]:
    """A Hann window padded to a power of two, and triangles that are evenly spaced on HTK's mel scale."""
    hertz = np.fft.rfftfreq(size := 2 ** int(np.ceil(np.log2(window))), 1 / rate)
    corners = 700 * np.expm1(np.linspace(0, np.log1p(rate / 2 / 700), MELS + 2))
    filters = np.stack([np.interp(hertz, corners[n : n + 3], [0, 1, 0]) for n in range(MELS)], axis=1)
    taper = np.pad(np.hanning(window + 1)[:-1], (0, size - window))
    return taper.astype(np.float32), size * filters.astype(np.float32)  # `size` undoes the transform's scale


def _opened(source: Any) -> Any:
    if not isinstance(source, Path | BytesIO):
        raise PlaitError("is no sound. Give a path or an array.")
    return extra("soundfile", "media", "Reading sound").SoundFile(source)
