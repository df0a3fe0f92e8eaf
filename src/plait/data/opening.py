"""Training data: small files are read into memory, and large ones into the cache."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from plait.data.formats.choice import FileOptions
from plait.data.large import LargeTable
from plait.data.parts import PART_BYTES, PART_ROWS
from plait.data.read import is_paths, joined, read_parts, read_table, selected
from plait.data.table import Table
from plait.errors import PlaitError

READING = FileOptions.model_fields.keys() - {"missing"}  # the keys that change what is read


def open_table(source: Any, wanted: Sequence[str], options: FileOptions, name: str) -> Table:
    """As `read_table`, but large files go to the cache, where a later call finds them."""
    if not is_paths(source):
        return read_table(source, wanted, options, name)
    paths, where, options = selected(source, options)
    files = [file for path in paths for file in _files(path)]
    stamps = list(map(_stamp, files))
    held, rows, size = list[Table](), 0, 0.0
    parts = read_parts(source, wanted, options, _part_size(source, files, wanted, options), name)
    for part in parts:
        held.append(part)
        rows, size = rows + len(part), size + part.size()
        if rows > PART_ROWS or size > 4 * PART_BYTES:
            header = held[0].frame.columns, held[0].origins["number"][0]  # all that `wanted` decides
            key = [_digest(files), repr(where), options.model_dump_json(include=READING), header]
            everything = chain(held, parts, _unchanged(files, stamps))
            return LargeTable.of_parts(key, everything, wanted).without(options.missing)
    return joined(held, wanted)


def _files(path: Path) -> list[Path]:
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]


def _part_size(source: Any, files: Sequence[Path], wanted: Sequence[str], options: FileOptions) -> int:
    """Fewer rows at a time where they are long. Only large files are worth a look at that."""
    if sum(file.stat().st_size for file in files) < 4 * PART_BYTES:
        return PART_ROWS
    first = next(read_parts(source, wanted, options, 100, ""))
    return int(np.clip(PART_BYTES * len(first) / (first.size() + 1), 100, PART_ROWS))


def _digest(files: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as content:
            digest.update(bytes(file) + hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def _stamp(file: Path) -> tuple[int, int]:
    return (status := file.stat()).st_size, status.st_mtime_ns


def _unchanged(files: Sequence[Path], stamps: Sequence[tuple[int, int]]) -> Iterator[Table]:
    """No further part. The cache must not keep one version's rows under another's digest."""
    for file, stamp in zip(files, stamps, strict=True):
        if _stamp(file) != stamp:
            raise PlaitError(f"{file} changed while it was read. Try again once it is written.")
    yield from ()
