"""JSON Lines: one object a line."""

import io
from pathlib import Path

from pydantic_core import from_json

from plait.data.formats import Contents
from plait.data.formats.objects import columns_of
from plait.errors import PlaitError, excerpt
from plait.files import read_text

FIX = 'Write one whole object on each line, such as {"text": "hello"}.'


def read_jsonl(path: Path) -> Contents:
    records, lines = [], []
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), 1):
        if not (line := line.strip()):
            continue
        try:
            record = from_json(line)
        except ValueError as failure:
            cause = str(failure).replace("at line 1 column", "at character")
            raise PlaitError(f"{path} line {number} is not valid JSON: {cause}. {FIX}") from None
        if not isinstance(record, dict):
            raise PlaitError(f"{path} line {number} holds {excerpt(record)}, which is no object. {FIX}")
        records.append(record)
        lines.append(number)
    return columns_of(records), lines
