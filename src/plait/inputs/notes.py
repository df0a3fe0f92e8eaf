"""What a user should know about how rows were read, such as cuts. The counts of a table's parts add up."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from plait.errors import listing


class Note(NamedTuple):
    text: str  # what follows the count, if there is one
    times: int | None = None
    among: int = 0
    such_as: Sequence[str] = ()


def sentences(notes: Iterable[Note]) -> list[str]:
    alike: dict[str, list[Note]] = {}
    for note in notes:
        alike.setdefault(note.text, []).append(note)
    found = []
    for text, own in alike.items():
        times = sum(note.times or 0 for note in own)
        among = sum(note.among for note in own)
        examples = dict.fromkeys(example for note in own for example in note.such_as)
        if own[0].times is None:
            found.append(text)
        elif times:
            count = f"{times:,} of {among:,}" if among else f"{times:,}"
            found.append(f"{count} {text}" + (f" ({listing(examples, 5)})" if examples else ""))
    return found
