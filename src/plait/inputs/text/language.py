"""The views of a language model. Each scores a token of a long text in one window only."""

import numpy as np

from plait.errors import PlaitError
from plait.inputs.hashing import mixed, uniform
from plait.inputs.ragged import Ragged, spans
from plait.inputs.text.texts import Sequences, Texts, TextView


def next_tokens(texts: Texts) -> tuple[TextView, np.ndarray]:
    """The places that have a next token, and those tokens. After a text's last comes the end token.

    The sequences are the ones that other tasks read, so they share a pass.
    """
    ids, (later, last) = texts.sequences.ids, _window_flags(texts)
    if later.any() and texts.stride == texts.room:
        raise PlaitError(f"model.text.max_length: {texts.max_length} leaves no context. Raise it.")
    following, ends = np.roll(ids.values, -1), ids.starts + ids.lengths - 1
    stop = ids.lengths - 1 - np.where(last, 0, len(texts.template[-1].ids))
    if (end := texts.tokenizer.special_id("eos_token")) is not None:
        following[ends] = end
        stop += last & (ids.values[ends] != end)
    first = later * (len(texts.template[0].ids) + texts.room - texts.stride - 1)
    counts = (stop - first) * (texts.sizes > 0)[texts.windows.owners()]
    view = TextView(texts.sequences, texts.windows, Ragged(spans(first, counts), counts))
    return view, following[spans(ids.starts + first, counts)]


class Masker:
    """Hides a share of each sequence's tokens, in a copy that no other task reads (Devlin et al., 2019)."""

    def __init__(self, texts: Texts, rate: float) -> None:
        ids, (later, last) = texts.sequences.ids, _window_flags(texts)
        owners, places = ids.owners(), spans(0, ids.lengths)
        owned = places - len(texts.template[0].ids) - texts.margin
        free = (~later[owners] | (owned >= 0)) & (last[owners] | (owned < texts.stride))
        free &= ~np.isin(ids.values, texts.tokenizer.special_ids())

        self.sequences, self.windows = texts.sequences, texts.windows
        self.ordinary = texts.tokenizer.ordinary_ids()
        self.mask = texts.tokenizer.special_id("mask_token")
        self.candidates = Ragged(places[free], ids.sums(free))
        self.counts = np.minimum(np.rint(rate * self.candidates.lengths).clip(1), self.candidates.lengths)
        self.counts = self.counts.astype(np.int64)
        self.units = texts.windows.sums(self.counts)
        # Draws are keyed by content, so that they depend on neither the batch nor the order of the rows.
        self.keys = np.add.reduceat(mixed(ids.values, places), ids.starts)

    def draw(self, rows: np.ndarray, seed: int) -> tuple[TextView, np.ndarray]:
        """A view of these rows alone, and the tokens that it hides."""
        windows = self.windows.take(rows)
        numbers, stored = windows.values, self.sequences
        ids = stored.ids.take(numbers)
        candidates = self.candidates.take(numbers)
        counts = self.counts[numbers]
        owners = candidates.owners()
        keys = seed, self.keys[numbers][owners], candidates.values
        chosen = np.sort(np.lexsort((uniform(*keys), owners))[spans(candidates.starts, counts)])

        places = ids.starts[owners[chosen]] + candidates.values[chosen]
        hidden, fate = ids.values[places], uniform(*keys, 1)[chosen]
        others = self.ordinary[mixed(*keys, 2)[chosen] % len(self.ordinary)]
        masks = np.full_like(hidden, self.mask)
        ids.values[places] = np.select([fate < 0.8, fate < 0.9], [masks, others], hidden)
        view = TextView(
            Sequences(ids, stored.types.take(numbers)),
            Ragged(np.arange(len(numbers)), windows.lengths),
            Ragged(candidates.values[chosen], counts),
        )
        return view, hidden


def _window_flags(texts: Texts) -> tuple[np.ndarray, np.ndarray]:
    """Whether each sequence has a window before it, and whether it has none after it."""
    counts = texts.windows.lengths
    numbers = spans(0, counts)
    return numbers > 0, numbers == np.repeat(counts, counts) - 1
