"""All the text of a micro-batch, from every dataset and view, as one stream of tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plait.inputs.ragged import Ragged
from plait.inputs.text.texts import Sequences, TextView


@dataclass(frozen=True)
class Pick:
    """What one request reads: these sequences pooled, or these tokens."""

    pooled: bool
    index: np.ndarray
    counts: np.ndarray | None = None  # of each row's sequences, if any row pools several


@dataclass(frozen=True)
class Pack:
    ids: Ragged  # longest sequence first
    types: Ragged
    picks: list[Pick]


def pack(requests: Sequence[tuple[TextView, np.ndarray]]) -> Pack:
    chosen = [view.chosen.take(rows).values for view, rows in requests]
    asked: dict[Sequences, list[np.ndarray]] = {}
    for (view, _), sequences in zip(requests, chosen, strict=True):
        asked.setdefault(view.sequences, []).append(sequences)
    needed = {store: np.unique(np.concatenate(parts)) for store, parts in asked.items()}

    ids = Ragged.stack([store.ids.take(numbers) for store, numbers in needed.items()])
    types = Ragged.stack([store.types.take(numbers) for store, numbers in needed.items()])
    order = np.argsort(-ids.lengths, kind="stable")
    ids, types = ids.take(order), types.take(order)
    # For each store, where its needed sequences now stand.
    ends = np.cumsum([len(numbers) for numbers in needed.values()])
    places = dict(zip(needed, np.split(np.argsort(order), ends[:-1]), strict=True))

    picks = []
    for (view, rows), sequences in zip(requests, chosen, strict=True):
        where = places[view.sequences][np.searchsorted(needed[view.sequences], sequences)]
        if view.positions is None:
            picks.append(Pick(True, where, view.chosen.lengths[rows] if len(where) > len(rows) else None))
        else:
            read = view.positions.take(sequences)
            picks.append(Pick(False, np.repeat(ids.starts[where], read.lengths) + read.values))
    return Pack(ids, types, picks)
