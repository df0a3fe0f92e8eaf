"""A folder of texts, pictures or sounds, such as one with a sub-folder for each class."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from plait.console import warn
from plait.data.formats import Contents, in_parts, suffix_of
from plait.data.formats.text import Unit, units_of
from plait.errors import PlaitError, listing

KINDS = {
    "text": re.compile(r"\.(txt|text|md|rst)|(\.\d+)?"),  # also names such as 49960
    "image": re.compile(r"\.(png|jpe?g|bmp|webp|tiff?|gif)"),
    "audio": re.compile(r"\.(wav|flac|ogg|mp3)"),
}
HIDDEN = re.compile(r"\..*|__MACOSX|Thumbs\.db|desktop\.ini", re.DOTALL)
NOTES = re.compile(r"(readme|licen[cs]e)(\.\w+)?", re.IGNORECASE)


def read_folder(
    folder: Path, all_text: bool, tables: Collection[str], unit: Unit, size: int | None
) -> Iterator[Contents]:
    """Its most common kind of file gives the rows. `tables` are the extensions of files that hold rows."""
    kinds = {file: _kind(file, all_text, tables) for file in _files(folder)}
    counts = Counter(filter(None, kinds.values()))
    if not counts or (kind := counts.most_common(1)[0][0]) not in KINDS:
        pattern = folder / f"*{kind if counts else '.csv'}"
        raise PlaitError(
            f"{folder} is a folder, but not one of texts, pictures or sounds. "
            f"Name a file in it, or several as in {pattern}. To read every file as a text, set `format: txt`."
        )
    if skipped := [file.relative_to(folder).as_posix() for file, own in kinds.items() if own != kind]:
        warn(f"{folder} is read as a folder of {kind} files, which leaves out {listing(skipped, most=5)}.")
    files = (file for file, own in kinds.items() if own == kind)
    rows = (
        (*_place(file, folder), text)
        for file in files
        for text in (_texts(file, unit) if kind == "text" else [None])
    )
    for part in in_parts(rows, size):
        frame = pl.DataFrame(part, dict.fromkeys(["path", "folder", "text"], pl.String), orient="row")
        yield frame.get_columns()[: 3 if kind == "text" else 2], None


def _place(file: Path, folder: Path) -> tuple[str, str | None]:
    """Its path and its sub-folder. Paths in data are relative to the folder that holds their source."""
    return file.relative_to(folder.parent).as_posix(), "/".join(file.relative_to(folder).parts[:-1]) or None


def _files(folder: Path, outer: tuple[Path, ...] = ()) -> Iterator[Path]:
    """In order of name. Links are followed, except those that lead back up."""
    outer += (folder.resolve(),)
    for path in sorted(own for own in folder.iterdir() if not HIDDEN.fullmatch(own.name)):
        if os.fsencode(path.name) != path.name.encode(errors="replace"):
            raise PlaitError(f"{folder} has a file whose name is not UTF-8: {path.name!r}. Rename it.")
        if not path.is_dir():
            yield path
        elif path.resolve() not in outer:
            yield from _files(path, outer)


def _kind(file: Path, all_text: bool, tables: Collection[str]) -> str | None:
    if NOTES.fullmatch(file.name):
        return None
    suffix = suffix_of(file)
    known = (kind for kind, suffixes in KINDS.items() if all_text or suffixes.fullmatch(suffix))
    return next(known, suffix if suffix in tables else None)


def _texts(file: Path, unit: Unit) -> list[str | None]:
    """An empty file is still a row."""
    return [text for _, text in units_of(file, unit)] or [None] * (unit == "file")
