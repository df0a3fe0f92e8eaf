"""Reading text, and writing files and folders that are whole or absent whenever a crash comes."""

import codecs
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from plait.errors import PlaitError


def read_text(path: Path) -> str:
    return "".join(lines_of(path, newline=""))


def lines_of(path: Path, newline: str | None = None) -> Iterator[str]:
    """The lines of a user's file. Left to guess among all encodings, detectors misread short files."""
    with path.open("rb") as file:  # the first stretch that is more than ASCII shows the encoding
        blocks = iter(lambda: b"".join(file.readlines(1 << 22)), b"")
        sample = next((block for block in blocks if not block.isascii()), b"")
    sample = sample[:2] if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else sample
    # With no sample to score, the first encoding that decodes wins, so odd UTF-8 is never taken for cp1252.
    options: dict[str, Any] = {"steps": 1, "chunk_size": 0, "preemptive_behaviour": False}
    match = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], **options).best()
    with suppress(UnicodeError):
        if match is not None:
            with path.open(encoding=match.encoding.replace("utf_8", "utf_8_sig"), newline=newline) as text:
                yield from text
            return
    raise PlaitError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")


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
