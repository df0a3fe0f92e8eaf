"""What is slow to make from large data, kept on disk between runs and mapped into memory.

An entry is one file: pickles, with their arrays laid out apart, so that loading them copies nothing.
"""

import hashlib
import io
import json
import mmap
import os
import pickle
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np
from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from plait.errors import PlaitError
from plait.files import replacing

T = TypeVar("T")
Extent = tuple[int, int]  # where some bytes start and stop

KEPT_DAYS = 14  # since an entry was last used
ALIGNMENT = 64
LIBRARIES = ("numpy", "polars", "tokenizers")


def remembered(key: object, make: Callable[[], Iterable[T]]) -> list[T]:
    """What `make` yields, of which only one is ever in memory. `key` is JSON, and holds all it depends on.

    A process that finds another making the entry waits for it.
    """
    folder = Path(os.environ.get("PLAIT_CACHE") or user_cache_path("plait"))
    path = folder / f"{hashlib.sha256(json.dumps([key, _code()]).encode()).hexdigest()[:40]}.entry"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if (items := _mapped(path)) is None:
                _forget_old(folder)
                with replacing(path) as draft, open(draft, "wb", opener=_private) as file:
                    _write(make(), file)
                items = _mapped(path)
            path.touch()
    except OSError as error:
        fix = "Make room there, or name another folder in the variable PLAIT_CACHE."
        raise PlaitError(f"Cannot write the cache in {folder}: {error.strerror or error}. {fix}") from None
    assert items is not None
    return items


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """NumPy would put an array with gaps or repeats into the pickle itself, and so into memory."""
        if not isinstance(value, np.ndarray) or value.flags.forc:
            return NotImplemented
        once = value[tuple(slice(None if stride else 1) for stride in value.strides)]
        return np.broadcast_to, (np.ascontiguousarray(once), value.shape)


def _write(items: Iterable[Any], file: IO[bytes]) -> None:
    def put(content: Any) -> Extent:
        file.write(bytes(-file.tell() % ALIGNMENT))
        start = file.tell()
        return start, start + file.write(content)

    index = []
    for item in items:
        buffers: list[pickle.PickleBuffer] = []
        _Pickler(pickled := io.BytesIO(), 5, buffer_callback=buffers.append).dump(item)
        index.append([put(pickled.getbuffer()), *(put(buffer.raw()) for buffer in buffers)])
    file.write(b"\n" + json.dumps(index).encode())


def _mapped(path: Path) -> list[Any] | None:
    """None where the entry is absent or cut short."""
    try:
        with path.open("rb") as file:
            if hasattr(os, "getuid") and os.fstat(file.fileno()).st_uid != os.getuid():
                raise PlaitError(f"{path} is another user's, and could run their code. Set PLAIT_CACHE.")
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        index = json.loads(content[content.rfind(b"\n") + 1 :])
        view = memoryview(content)
        pieces = [[view[start:stop] for start, stop in extents] for extents in index]
    except (FileNotFoundError, ValueError, TypeError):
        return None
    return [pickle.loads(pickled, buffers=buffers) for pickled, *buffers in pieces]


@cache
def _forget_old(folder: Path) -> None:
    """Also what killed processes left half written. A running one keeps what it has mapped."""
    for path in list(folder.iterdir()):
        if ours := re.fullmatch(r"\.?([0-9a-f]{40})\.(entry|lock|entry\.plait-draft)", path.name):
            with suppress(Timeout, OSError):
                if path.suffix == ".plait-draft" or time.time() - path.stat().st_mtime > KEPT_DAYS * 86_400:
                    with FileLock(folder / f"{ours[1]}.lock", timeout=0):
                        path.unlink()


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


@cache
def _code() -> list[str]:
    """Other code may make other entries from the same key."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return [hashlib.sha256(sources).hexdigest(), *map(version, LIBRARIES)]
