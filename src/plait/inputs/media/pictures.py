"""Picture files and arrays, as Pillow images and as `[height, width, channels]` bytes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from plait.errors import PlaitError, extra
from plait.inputs.hashing import uniform

Size = Sequence[int]  # height and width

MOST_PIXELS = 80_000_000
ORIENTATION, ON_ITS_SIDE = 274, (5, 6, 7, 8)  # in EXIF
GREY = ("1", "L", "LA", "I", "I;16", "F")


@cache
def pillow() -> Any:
    return extra("PIL.Image", "media", "Reading pictures")


def opened(source: Any) -> Any:
    """Of a file, only the header has been read."""
    images = pillow()
    if isinstance(source, np.ndarray):
        values = _as_bytes(channels_last(source))
        return images.fromarray(values[..., 0] if values.shape[2] == 1 else values)
    if not isinstance(source, Path | BytesIO | images.Image):
        raise PlaitError(
            "is no picture. Give a path, or an array of [height, width] or [height, width, channels]."
        )
    try:
        image = source if isinstance(source, images.Image) else images.open(source)
    except images.DecompressionBombError:
        image = None
    if image is None or image.width * image.height > MOST_PIXELS:
        raise PlaitError(f"has more than {MOST_PIXELS:,} pixels. Scale it down.")
    return image


def outline(source: Any) -> tuple[int, int, bool]:
    """A picture's height and width as it is shown, and whether it has colour."""
    if isinstance(source, np.ndarray):
        height, width, channels = channels_last(source).shape
        return height, width, channels > 2
    image = opened(source)
    return *_shown_size(image), image.mode not in GREY


def _shown_size(image: Any) -> tuple[int, int]:
    exif = image.getexif() if "exif" in image.info or image.format == "TIFF" else {}  # a PNG would be decoded
    return image.size if exif.get(ORIENTATION) in ON_ITS_SIDE else image.size[::-1]


def upright(image: Any) -> Any:
    image.load()  # a PNG may have its EXIF after the pixels
    tagged = image.format != "PNG" or image.info  # looking where there is nothing takes as long as decoding
    if not tagged or image.getexif().get(ORIENTATION, 1) == 1:
        return image
    from PIL.ImageOps import exif_transpose

    return exif_transpose(image)


def flattened(image: Any, channels: int) -> Any:
    """Upright, with 8 bits a channel, and on white where it was transparent."""
    images, image = pillow(), upright(image)
    if image.mode in ("I", "I;16", "F"):  # which Pillow would clip, not scale
        values = np.asarray(image)
        image = images.fromarray(_as_bytes(values if image.mode == "F" else values.astype(np.uint16)))
    if image.has_transparency_data:
        image = images.alpha_composite(images.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == (mode := "L" if channels == 1 else "RGB") else image.convert(mode)


def scaled(source: Any, size: Size, channels: int) -> tuple[np.ndarray, Size]:
    """Also gives the size that it had."""
    is_bytes = isinstance(source, np.ndarray) and source.dtype == np.uint8
    if is_bytes and (values := channels_last(source)).shape == (*size, channels):
        return values, size
    given = _shown_size(image := opened(source))
    if image is not source:
        image.draft(None, (2 * max(size),) * 2)  # a large JPEG is decoded at a fraction of its size
    if (image := flattened(image, channels)).size != (sides := tuple(size[::-1])):
        image = image.resize(sides, pillow().Resampling.BILINEAR)
    return np.asarray(image).reshape(*size, channels), given


def sampled(values: np.ndarray, size: Size) -> np.ndarray:
    """Scaled by taking the nearest pixel, which invents no label or depth."""
    if values.shape[:2] == tuple(size):
        return values
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for new, old in zip(size, values.shape, strict=False)
    )
    return values[rows][:, columns]


def channels_last(values: np.ndarray) -> np.ndarray:
    if values.ndim == 3 and values.shape[2] > 4 >= values.shape[0]:
        values = values.transpose(1, 2, 0)
    values = values[..., None] if values.ndim == 2 else values
    if values.ndim != 3 or values.shape[2] > 4 or not values.size or values.dtype.kind not in "biuf":
        raise PlaitError(
            f"has the shape {values.shape}. A picture is [height, width], or that with 1 to 4 channels."
        )
    return values


def moved(
    frames: np.ndarray, counts: np.ndarray, numbers: np.ndarray, seed: int, shift: float, flip: bool
) -> None:
    """Shift, and perhaps mirror, each clip's frames in place. The edge is repeated into the gap."""
    height, width = frames.shape[1:3]
    draws = uniform(seed, numbers[:, None], np.arange(3))
    down, right = np.rint((2 * draws[:, :2] - 1) * shift * np.array([height, width])).astype(int).T
    rows = (np.arange(height) - down[:, None]).clip(0, height - 1)
    columns = (np.arange(width) - right[:, None]).clip(0, width - 1)
    columns = np.where(flip & (draws[:, 2:] < 0.5), columns[:, ::-1], columns)
    for clip, own_rows, own_columns in zip(
        np.split(frames, counts.cumsum()[:-1]), rows, columns, strict=True
    ):
        clip.take(own_rows, axis=1).take(own_columns, axis=2, out=clip, mode="clip")


def _as_bytes(values: np.ndarray) -> np.ndarray:
    if values.dtype == np.uint16:
        return (values // 257).astype(np.uint8)
    low, high = values.min(), values.max()
    if values.dtype.kind in "bf" and -0.1 <= low <= high <= 1.1:  # scaling a picture overshoots a little
        return np.rint(255.0 * values.clip(0, 1)).astype(np.uint8)
    if not -0.5 < low <= high < 255.5 or (values.dtype.kind == "f" and high < 8 and (values % 1).any()):
        raise PlaitError(f"has values from {low} to {high}. Give 0 to 255, or fractions from 0 to 1.")
    return np.rint(values).astype(np.uint8)
