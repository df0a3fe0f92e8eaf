"""Rows of results, on standard output or in a file."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plait.console import say
from plait.errors import PlaitError

if TYPE_CHECKING:
    import numpy as np


def check_destination(out: Path | None, source: Path | None, overwrite: bool, arrays: bool = False) -> None:
    """Refuse a bad output before any work is done."""
    from plait.data.write import check_writable

    if out is None:
        return
    if not (arrays and out.suffix.lower() == ".npy"):
        check_writable(out)
    if out.exists() and source and source.exists() and out.samefile(source):
        raise PlaitError(f"{out} is the input. Name another file for the output.")
    if out.is_dir() or (out.exists() and not overwrite):
        raise PlaitError(f"{out} exists. Name another file, or pass --overwrite.")


def emit(rows: Iterable[dict[str, Any]], out: Path | None, tagged: Sequence[str] = ()) -> None:
    from plait.data.write import json_line, write_rows

    if out is None:
        sys.stdout.writelines(map(json_line, rows))
        return
    count = 0

    def counted() -> Iterator[dict[str, Any]]:
        nonlocal count
        for row in rows:
            count += 1
            yield row

    write_rows(counted(), out, tagged)
    say(f"Wrote {count:,} rows to {out}.")


def emit_vectors(vectors: np.ndarray, out: Path | None) -> None:
    import numpy as np

    from plait.files import replacing

    if out is None or out.suffix.lower() != ".npy":
        emit(({"embedding": vector.tolist()} for vector in vectors), out)
        return
    with replacing(out) as draft, draft.open("wb") as file:
        np.save(file, vectors)
    say(f"Wrote {len(vectors):,} rows to {out}.")
