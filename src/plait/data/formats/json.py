"""JSON Lines, and JSON that holds a table. Each gets saved under the other's extension too."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from plait.data.formats import Contents, in_parts
from plait.data.formats.objects import columns_of
from plait.data.table import folded
from plait.decoding import lines_of, read_text
from plait.errors import PlaitError, excerpt, listing, within

LONGEST_DOCUMENT = 200_000_000  # characters; it is parsed whole
DEEPEST = 200  # the parser's own limit
LINE_FIX = 'Write one whole object on each line, such as {"text": "hello"}.'
FIX = 'Write an array with an object for each row, such as [{"text": "hello"}].'


def read_json(path: Path, by_line: bool, wanted: Sequence[str], size: int | None) -> Iterator[Contents]:
    """`by_line` is what the format implies."""
    if _has_lines(path, by_line):
        for part in in_parts(_lines(path), size):
            with within(str(path)):
                columns = columns_of([record for _, record in part])
            yield columns, [number for number, _ in part]
        return
    text = read_text(path, LONGEST_DOCUMENT, "Save it as JSON Lines, which may be of any length.")
    for records in in_parts(_records(path, _parsed(text, path), wanted), size):
        with within(str(path)):
            columns = columns_of(records)
        yield columns, None


def _has_lines(path: Path, by_line: bool) -> bool:
    try:
        top = [line.strip() for line in islice(filter(str.strip, lines_of(path)), 2)]
    except PlaitError:  # a document may be one very long line
        return by_line
    if not top or by_line:
        return not (top and re.match(r"\[\s*({|$)", top[0]))
    with suppress(ValueError):
        return len(top) == 2 and isinstance(from_json(top[0]), dict)
    return False


def _lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines_of(path), 1):
        if line := line.strip():
            if not isinstance(record := _parsed(line, path, number), dict):
                raise PlaitError(
                    f"{path} line {number} holds {excerpt(record)}, which is no object. {LINE_FIX}"
                )
            yield number, record


def _parsed(text: str, path: Path, line: int | None = None) -> Any:
    try:
        return from_json(text)
    except ValueError as failure:
        cause, _, place = str(failure).rpartition(" at line ")
        number, _, character = place.partition(" column ")
    if "recursion" in cause:
        raise PlaitError(
            f"{path} line {line or number} nests deeper than the limit of {DEEPEST} levels. Flatten it."
        )
    near = text.split("\n", int(number))[int(number) - 1][max(int(character) - 30, 0) :][:50]
    raise PlaitError(
        f"{path} line {line or number} is not valid JSON: {cause} at character {character}, in {near!r}. "
        f"{LINE_FIX if line else FIX}"
    )


def _records(path: Path, content: Any, wanted: Sequence[str]) -> list[dict[Any, Any]]:
    if isinstance(content, dict):
        rows = _unwrapped(path, content, {folded(name) for name in wanted})
    else:
        rows = content
    if not isinstance(rows, list):
        raise PlaitError(f"{path} holds {excerpt(content)}, which is no table. {FIX}")
    if all(isinstance(row, str) for row in rows):
        return [{"text": row} for row in rows]
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise PlaitError(f"{path} row {number} is {excerpt(row)}, which is no object. {FIX}")
    if _are(rows[0].get("paragraphs"), dict) and "qas" in rows[0]["paragraphs"][0]:
        raise PlaitError(
            f"{path} nests questions in paragraphs in articles, as SQuAD does, and Plait reads flat tables. "
            "Write an object for each question, with its context and its answer."
        )
    return rows


def _unwrapped(path: Path, content: dict[str, Any], wanted: set[str]) -> list[Any]:
    """The rows of an object: one that wraps them, any that pandas writes, or a single row."""
    values = list(content.values())
    has_columns = not wanted.isdisjoint(map(folded, content))
    if _are(names := content.get("columns", ()), str | int) and _are(content.get("data"), list):
        if {len(row) for row in content["data"]} != {len(set(names))}:
            raise PlaitError(f"{path} has `data` whose rows do not match its `columns`. {FIX}")
        return [dict(zip(names, row, strict=True)) for row in content["data"]]
    if not has_columns and (arrays := [key for key, value in content.items() if _are(value, dict)]):
        if len(arrays) > 1:
            raise PlaitError(
                f"{path} holds several tables: {listing(arrays)}. Save each as a file of its own."
            )
        return content[arrays[0]]
    if _are(values, dict):
        inner = dict.fromkeys(key for value in values for key in value)
        if has_columns or (wanted.isdisjoint(map(folded, inner)) and all(map(str.isdigit, inner))):
            return [{name: cells.get(key) for name, cells in content.items()} for key in inner]
        return values
    if _are(values, list):
        if len(set(map(len, values))) > 1:
            lengths = {key: len(cells) for key, cells in content.items()}
            raise PlaitError(f"{path} has columns of different lengths: {excerpt(lengths, 200)}. {FIX}")
        return [dict(zip(content, row, strict=True)) for row in zip(*values, strict=True)]
    return [content] if content else []


def _are(values: Any, kind: Any) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)
