"""Writing files and folders that are whole or absent whenever a crash comes."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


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
