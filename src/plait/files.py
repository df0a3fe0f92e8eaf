"""Reading text, and writing files and folders that are whole or absent whenever a crash comes."""

import gzip
import json
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from charset_normalizer import from_bytes

from plait.errors import PlaitError, excerpt

# Left to guess freely, detectors misread short files. Here the first of these that decodes wins.
DETECTION: dict[str, Any] = {
    "cp_isolation": ["utf_8", "utf_16", "cp1252"],
    "steps": 1,
    "chunk_size": 0,
    "preemptive_behaviour": False,
}
STRETCH = 1 << 21  # read at once
LONGEST_CELL = 10_000_000  # characters, also of a line: three times "War and Peace"


def read_text(path: Path, most: int = 1_000_000, fix: str = "Is it the right file?") -> str:
    """A whole file of at most so many characters."""
    with _decoded(path) as file:
        if len(text := file.read(most + 1)) > most:
            raise PlaitError(f"{path} is longer than the limit of {most:,} characters. {fix}")
    return text


def lines_of(path: Path) -> Iterator[str]:
    """The lines of a user's file, without their ends."""
    return chain.from_iterable(with_plain_ends(own)[:-1].split("\n") for own in stretches_of(path))


def stretches_of(path: Path) -> Iterator[str]:
    """Many whole lines at a time, with their ends as they are in the file. The last line is given one."""
    with _decoded(path, newline="") as file:
        while text := file.read(STRETCH):
            text += file.readline(LONGEST_CELL + 1)
            end = len(text.rstrip("\r\n"))
            start = max(text.rfind(mark, 0, end) for mark in "\r\n") + 1
            if end - start > LONGEST_CELL:
                raise PlaitError(
                    f"{path} has a line longer than the limit of {LONGEST_CELL:,} characters, which starts "
                    f"{excerpt(text[start : start + 60])}. Split it into several rows."
                )
            yield text if end < len(text) else text + "\n"


def with_plain_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@contextmanager
def _decoded(path: Path, newline: str | None = None) -> Iterator[TextIO]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            # The first stretch that is more than ASCII shows the encoding.
            stretches = (file.read(STRETCH) + file.readline(LONGEST_CELL) for _ in range(50))
            sample = next((own for own in stretches if not own.isascii()), b"")
            match = from_bytes(sample + bytes(len(sample) % 2), **DETECTION).best()  # UTF-16 has byte pairs
            file.seek(0)
            if match is None or b"\0" in file.peek(2)[:2]:
                raise UnicodeError
            yield TextIOWrapper(file, match.encoding.replace("utf_8", "utf_8_sig"), newline=newline)
    except UnicodeError:
        known = "UTF-8, Windows-1252, or UTF-16 with a byte-order mark"
        raise PlaitError(f"{path} is not text in {known}. Save it as UTF-8.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as failure:
        raise PlaitError(f"{path} is not whole gzip ({failure}). Compress or fetch it again.") from None


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a name to write a file or folder under. It becomes `path` once it is complete and on disk."""
    draft, retired = (path.with_name(f".{path.name}.plait-{stage}") for stage in ("draft", "retired"))
    path.parent.mkdir(parents=True, exist_ok=True)
    _delete(draft)
    try:
        yield draft
        for written in [*draft.rglob("*"), draft]:
            _sync(written)
        if draft.is_dir() and path.exists():  # a rename cannot replace a folder
            _delete(retired)
            path.rename(retired)
        draft.replace(path)
        _sync(path.parent)
    finally:
        _delete(draft)
    _delete(retired)


def remove(path: Path) -> None:
    """Delete a file or folder, with no moment at which half of it stands under its name."""
    retired = path.with_name(f".{path.name}.plait-retired")
    _delete(retired)
    if path.exists():
        _delete(path.rename(retired))


def sweep(folder: Path) -> None:
    """Delete what a killed process left half written or half removed."""
    for path in [*folder.glob(".*.plait-draft"), *folder.glob(".*.plait-retired")]:
        _delete(path)


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    if os.name == "posix":  # elsewhere a folder cannot be opened
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
