"""JSON Lines: one object a line."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from plait.data.formats import Contents, in_parts
from plait.data.formats.objects import columns_of
from plait.errors import PlaitError, excerpt
from plait.files import lines_of

FIX = 'Write one whole object on each line, such as {"text": "hello"}.'


def read_jsonl(path: Path, size: int | None) -> Iterator[Contents]:
    for part in in_parts(_records(path), size):
        yield columns_of([record for _, record in part]), [number for number, _ in part]


def _records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines_of(path), 1):
        if not (line := line.strip()):
            continue
        try:
            record = from_json(line)
        except ValueError as failure:
            cause = str(failure).replace("at line 1 column", "at character")
            raise PlaitError(f"{path} line {number} is not valid JSON: {cause}. {FIX}") from None
        if not isinstance(record, dict):
            raise PlaitError(f"{path} line {number} holds {excerpt(record)}, which is no object. {FIX}")
        yield number, record
