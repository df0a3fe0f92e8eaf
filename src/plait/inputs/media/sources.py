"""A column's cells as things to decode, and decoding them all."""

import io
import os
import re
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import mode
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

import numpy as np
import polars as pl
from pydantic import Base64Bytes

from plait.data.column import Column
from plait.errors import PlaitError
from plait.inputs.ragged import Ragged

T = TypeVar("T")
# A request to the server holds a file's bytes. It must never name a path, which would be the server's own.
File = Base64Bytes

BYTES_AT_ONCE = 2**24  # that one thread decodes, and so a bound on those that wait in memory
QUICK = 5e-4  # seconds for a cell, below which threads mostly fight over the interpreter's lock
IN_MEMORY = 2**24  # bytes
CODEC_ERRORS = OSError, ValueError, RuntimeError, EOFError, SyntaxError


class Sources:
    """Each is a path, an open file, an array, a list of those, a picture in memory, or `None`."""

    def __init__(self, column: Column) -> None:
        self.column, values = column, column.values
        self.cells: Any = values.to_numpy() if values.dtype == pl.Array else values.to_list()
        self.folders = column.origins["folder"].to_list()

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, row: int) -> Any:
        return _source(self.cells[row], self.folders[row])

    def map(self, read: Callable[[Any], T], rows: Iterable[int] | None = None) -> Iterator[T]:
        """In order. Codecs release the interpreter's lock, so threads share the cells that take long."""
        wanted, debt = iter(range(len(self)) if rows is None else rows), 0.0
        for row in wanted:
            start = time.thread_time()
            result = self._read(read, row)
            debt = max(debt + time.thread_time() - start - QUICK, 0)
            yield result
            if debt > 10 * QUICK:
                count = int(np.clip(BYTES_AT_ONCE // getattr(result, "nbytes", 1), 1, 64))
                yield from self._in_threads(read, list(wanted), count)

    def sample(self, count: int) -> range:
        return range(0, len(self), len(self) // count + 1)

    def _in_threads(self, read: Callable[[Any], T], rows: list[int], most: int) -> Iterator[T]:
        threads = min(os.cpu_count() or 1, 16)
        with ThreadPoolExecutor(threads) as pool:
            for start in range(0, len(rows), threads * most):
                parts = np.array_split(rows[start : start + threads * most], threads)
                for results in pool.map(lambda own: [self._read(read, n) for n in own.tolist()], parts):
                    yield from results

    def _read(self, read: Callable[[Any], T], row: int) -> T:
        source = None
        try:
            if (source := self[row]) is None:
                raise PlaitError("is empty. Give a path or an array, or remove the row.")
            is_array = isinstance(source, Path) and source.suffix.lower() == ".npy"
            return read(np.load(source) if is_array else source)
        except (PlaitError, *CODEC_ERRORS) as error:
            problem = str(error) if isinstance(error, PlaitError) else f"cannot be read ({error})."
            if not isinstance(source, Path):
                raise self.column.error(row, f"the cell {problem}") from None
            if not os.path.exists(source):  # noqa: PTH110 (a long text would make `Path` raise)
                problem = "does not exist. Paths are relative to the file that lists them."
            raise self.column.error(row, f"{source} {problem}") from None


def _source(cell: Any, folder: str) -> Any:
    if isinstance(cell, dict) and "array" not in cell:  # as the `datasets` library stores files
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, str | Path):
        name = os.path.expanduser(str(cell).strip().replace("\\", "/"))
        return Path(folder, name) if name else None
    if isinstance(cell, bytes):
        return io.BytesIO(cell)
    if isinstance(cell, list) and cell and not isinstance(cell[0], int | float | list):
        return [_source(own, folder) for own in cell]
    return np.asarray(cell) if isinstance(cell, list) or hasattr(cell, "__array__") else cell


def stored(arrays: Iterable[np.ndarray]) -> tuple[Ragged, int]:
    """The arrays end to end, and their checksum. Many go to a nameless file, which may exceed memory."""
    lengths, checksum = [], 0
    with SpooledTemporaryFile(IN_MEMORY) as file:
        for array in arrays:
            file.write(content := array.tobytes())
            lengths.append(len(array))
            checksum = zlib.crc32(content, checksum)
        size = file.tell()
        file.seek(0)
        if size > IN_MEMORY:
            flat = np.asarray(np.memmap(file, array.dtype, "r"))
        else:
            flat = np.frombuffer(file.read(), array.dtype)
    return Ragged(flat.reshape(-1, *array.shape[1:]), np.array(lengths)), checksum


def first_source(column: Column) -> tuple[Any, str]:
    """To infer a column's kind by: its first cell, and the extension of most of the files that it names."""
    cells = column.values.head(25 if column.values.dtype == pl.String else 1).to_list() or [None]
    names = (cell.get("path") if isinstance(cell, dict) else cell for cell in cells)
    suffixes = [
        Path(str(name).strip()).suffix.lower() if isinstance(name, str | Path) else "" for name in names
    ]
    with suppress(ValueError, OSError, IndexError):  # such as uneven lists, or a text too long for a path
        source = _source(cells[0], column.origins["folder"][0])
        if isinstance(source, io.BytesIO) and not suffixes[0]:
            is_sound = re.match(rb"fLaC|OggS|ID3|RIFF....WAVE", source.read(12), re.DOTALL)
            return source, ".wav" if is_sound else ".png"
        is_array = mode(suffixes) == ".npy"
        return np.load(source, mmap_mode="r") if is_array else source, mode(suffixes)
    return None, ""
