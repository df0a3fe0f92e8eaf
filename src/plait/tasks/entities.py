"""Tags that mark entities: BIO, and its relatives IOB1, BIOES and BILOU."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from plait.inputs.ragged import Ragged, starts_of

Entity = tuple[int, int, int]  # its first word, its last word and its type

OUTSIDE, BEGIN, INSIDE, END, SINGLE = range(5)
ROLES = {"B": BEGIN, "I": INSIDE, "E": END, "L": END, "S": SINGLE, "U": SINGLE}


def parse(tag: str) -> tuple[int, str] | None:
    """A tag's role and entity type, or `None` if it is no such tag."""
    if tag == "O":
        return OUTSIDE, ""
    if tag in ("B", "I") or (tag[:1] in ROLES and tag[1:2] in ("-", "_") and tag[2:]):
        return ROLES[tag[0]], tag[2:]
    return None


def entities(roles: np.ndarray, types: np.ndarray, counts: np.ndarray) -> set[Entity]:
    """As in conlleval, a stray inside tag starts an entity."""
    joined = continues(roles, types, counts)
    within = roles != OUTSIDE
    firsts = np.flatnonzero(within & ~joined)
    lasts = np.flatnonzero(within & ~np.roll(joined, -1))
    return set(zip(firsts.tolist(), lasts.tolist(), types[firsts].tolist(), strict=True))


def continues(roles: np.ndarray, types: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Whether each word carries on the entity of the word before it."""
    joined = _is_open(np.roll(roles, 1)) & _needs_open(roles) & (np.roll(types, 1) == types)
    joined[starts_of(counts)[counts > 0]] = False
    return joined


@dataclass(frozen=True)
class Scheme:
    """The role and entity type of each of a task's tags."""

    roles: np.ndarray
    types: np.ndarray
    names: list[str]  # of the types

    @classmethod
    def of(cls, tags: Sequence[str]) -> Self | None:
        parsed = [found for tag in tags if (found := parse(tag))]
        if len(parsed) < len(tags) or not parsed:
            return None
        names = sorted({name for role, name in parsed if role != OUTSIDE})
        types = [names.index(name) if role != OUTSIDE else 0 for role, name in parsed]
        return cls(np.array([role for role, _ in parsed]), np.array(types), names)

    @classmethod
    def bio(cls, types: int) -> Self:
        """Outside, then the beginning and the inside of each type."""
        roles = np.array([OUTSIDE, *[BEGIN, INSIDE] * types])
        return cls(roles, np.append(0, np.arange(types).repeat(2)), [str(kind) for kind in range(types)])

    def strays(self, tags: Ragged) -> np.ndarray:
        """Whether each word is tagged as the inside or end of an entity that has not begun."""
        roles = self.roles[tags.values]
        return _needs_open(roles) & ~continues(roles, self.types[tags.values], tags.lengths)

    def moves(self) -> np.ndarray:
        """0 where a tag may follow another, and minus infinity where it would be a stray."""
        may_start = np.where(_needs_open(self.roles), -np.inf, 0)
        carries_on = _is_open(self.roles)[:, None] & (self.types[:, None] == self.types)
        return np.pad(np.vstack([may_start, np.where(carries_on, 0, may_start)]), ((0, 0), (1, 0)))


def _is_open(roles: np.ndarray) -> np.ndarray:
    return (roles == BEGIN) | (roles == INSIDE)


def _needs_open(roles: np.ndarray) -> np.ndarray:
    return (roles == INSIDE) | (roles == END)
