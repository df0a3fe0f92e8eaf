"""CoNLL-U, the format of Universal Dependencies.

The `conllu` library keeps no line numbers, and silently shifts the columns of a line that lacks a field.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from plait.data.formats import Contents, in_parts
from plait.data.formats.conll import Block, blocks_of, checked, list_columns
from plait.errors import PlaitError

NAMES = ["form", "lemma", "upos", "xpos", "feats", "head", "deprel"]  # between the id and the last two fields
ANNOTATIONS = ("upos", "xpos", "head", "deprel")  # where `_` is no value; in `feats` it is an empty list
NOT_A_WORD = re.compile(r"#|\d+[-.]\d+\t")  # comments, ranges such as 3-4 and empty nodes such as 8.1


def read_conllu(path: Path, size: int | None) -> Iterator[Contents]:
    for blocks in in_parts(_sentences(path), size):
        sentences = [[checked(line.split("\t"), 10, path, n)[1:] for n, line in block] for block in blocks]
        columns = [
            own.list.eval(pl.element().replace("_", None)) if own.name in ANNOTATIONS else own
            for own in list_columns(sentences, NAMES)
        ]
        yield columns, [block[0][0] for block in blocks]


def _sentences(path: Path) -> Iterator[Block]:
    """Word 1 starts a sentence even with no blank line before it, as where files were joined."""
    for block in blocks_of(path):
        words = [own for own in block if not NOT_A_WORD.match(own[1])]
        starts = [n for n, (_, line) in enumerate(words) if not n or line.startswith("1\t")]
        yield from (words[start:stop] for start, stop in pairwise([*starts, len(words)]))


def write_conllu(rows: Iterable[dict[str, Any]], path: Path, tagged: Collection[str] = ()) -> None:
    """The `tagged` columns go to the fields of their names, or else to MISC. The rest become comments."""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for number, row in enumerate(rows, 1):
            keys = [name for name in ("form", "words") if isinstance(row.get(name), list)]
            if not keys:
                raise PlaitError(f"CoNLL-U needs a `tag` task and its words, and row {number:,} has none.")
            file.writelines(line + "\n" for line in _lines(row, keys[0], tagged))


def _lines(row: dict[str, Any], key: str, tagged: Collection[str]) -> Iterator[str]:
    """Of one sentence, whose words are under `key`."""
    words = row[key] or [None]  # a sentence needs a word, and every row must have its sentence
    fitting = {name: own for name, own in row.items() if isinstance(own, list) and len(own) == len(words)}
    lists = {name: own for name, own in fitting.items() if name in tagged or name in NAMES[1:]}
    for name, value in row.items():
        if name != key and name not in lists:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
            yield f"# {_field(name)} = {_field(text)}"
    for n, word in enumerate(words):
        fields = [_annotation(name, lists[name][n]) if name in lists else "_" for name in NAMES[1:]]
        others = (f"{_misc(name)}={_misc(own[n])}" for name, own in lists.items() if name not in NAMES[1:])
        yield "\t".join([str(n + 1), _field(word), *fields, "_", "|".join(others) or "_"])
    yield ""


def _field(value: Any) -> str:
    """No text may end a field or a line."""
    return " ".join(str("" if value is None else value).split()) or "_"


def _annotation(name: str, value: Any) -> str:
    if " " in (field := _field(value)) and name != "lemma":
        raise PlaitError(f"CoNLL-U allows no space in {name}, as in {field!r}. Write another format.")
    return field


def _misc(value: Any) -> str:
    return _field(value).replace("|", "\\p")  # as the format's guidelines write it
