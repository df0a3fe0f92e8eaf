"""What is said in each clip, by connectionist temporal classification (Graves et al., 2006)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from plait.data.column import Column
from plait.errors import PlaitError
from plait.inputs.media.modality import Clips
from plait.inputs.notes import Note
from plait.inputs.ragged import Ragged
from plait.inputs.reading import Reading
from plait.inputs.views import View
from plait.tasks.base import Attempt, Guess, Inputs, TaskKind
from plait.tasks.labelled import Key
from plait.tasks.lesson import Lesson, Targets
from plait.tasks.metric import Metric, Scored

if TYPE_CHECKING:
    from torch import Tensor, nn

BLANK = 0


class Transcribe(TaskKind):
    kind: str = "transcribe"
    unit: Literal["character", "word"] = "character"
    """The symbols in which it writes."""
    label_map: dict[Key, str] = {}
    """Replaces whole transcripts as they are read."""

    portable: ClassVar[bool] = False
    weighs: ClassVar[bool] = True
    learnt: ClassVar = ("symbols",)
    symbols: list[str] = []

    @classmethod
    def claims(cls, target: Column, inputs: Inputs) -> Guess | None:
        texts = target.labels().drop_nulls()
        spoken = any(kind == "audio" for kind, _ in inputs.values()) and 2 * texts.n_unique() > len(texts)
        if spoken and texts.str.contains(r"\p{L}").all():
            return Guess("texts that hardly repeat, beside audio")
        return None

    def modality(self) -> str:
        return "audio"

    def learn(self, training: Sequence[Reading]) -> None:
        texts = (text for reading in training for text in self._transcripts(reading) if text)
        found = sorted({symbol for text in texts for symbol in self._split(text)})
        self.symbols = list(dict.fromkeys([*(self._earlier.symbols if self._earlier else ()), *found]))
        self.require_labels(training, self.symbols)

    def views(self, reading: Reading) -> dict[str, View]:
        if not isinstance(clips := reading.get("audio"), Clips):
            raise PlaitError("it needs an input of the kind `audio`.")
        return {"audio": clips.per_position()}

    def lesson(self, reading: Reading) -> Lesson:
        """A row is one unit, which weighs as much as its symbols. Its record has them, and its length."""
        views, texts = self.views(reading), self._transcripts(reading)
        numbers = {symbol: number for number, symbol in enumerate(self.symbols, 1)}
        spelt = [[numbers.get(symbol, BLANK) for symbol in self._split(text or "")] for text in texts]
        positions, labelled = views["audio"].units, np.array([text is not None for text in texts])
        needed = np.array([len(own) + sum(a == b for a, b in pairwise(own)) for own in spelt])
        unseen, rushed = np.array([BLANK in own for own in spelt]), needed > positions
        for rows, cause in [
            (unseen, f"a {self.unit} that training never had"),
            (rushed, "more symbols than fit their clip"),
        ]:
            reading.note(
                Note(f"transcripts in {self.target!r} have {cause}; they have no loss", int(rows.sum()))
            )
        weights = np.array([len(own) for own in spelt]) * ~unseen * ~rushed * reading.weights
        records = [[own, int(count), text] for own, count, text in zip(spelt, positions, texts, strict=True)]
        return Lesson(
            views, Targets(positions[labelled], labelled.astype(np.int64), weights[labelled], {}, records)
        )

    def build_head(self, width: int) -> nn.Module:
        from plait.tasks.layers import linear_head

        return linear_head(width, 1 + len(self.symbols))

    def assess(self, attempt: Attempt) -> tuple[Tensor, Attempt]:
        """On each clip's true length. Metrics see only the likeliest symbol at each position."""
        import torch
        from torch.nn.functional import ctc_loss
        from torch.nn.utils.rnn import pad_sequence

        from plait.engine.devices import send

        spelt = Ragged.of([own[0] for own in attempt.records])
        lengths = [own[1] for own in attempt.records]
        chances = pad_sequence(list(attempt.outputs.log_softmax(1).split(lengths)))
        symbols = send(spelt.values.clip(1).astype(np.int64), chances.device)
        counts = spelt.lengths.tolist()
        losses = ctc_loss(
            chances,
            symbols,
            torch.tensor(lengths),
            torch.tensor(counts),
            reduction="none",
            zero_infinity=True,
        )
        return losses / send(spelt.lengths, losses.device), attempt._replace(
            outputs=attempt.outputs.argmax(1)
        )

    def metrics(self) -> dict[str, Metric]:
        rates: dict[str, Callable[[str], Any]] = {"wer": str.split, "cer": list}
        return {
            name: Metric(partial(self._error_rate, split), lambda rate: 1 - rate)
            for name, split in rates.items()
        }

    def decode(self, outputs: Ragged) -> list[Any]:
        return self._texts(Ragged(outputs.values.argmax(1), outputs.lengths))

    def json_type(self) -> Any:
        return str

    def describe(self) -> str:
        return f"{self.kind}, {len(self.symbols):,} {self.unit}s"

    def _transcripts(self, reading: Reading) -> list[str | None]:
        texts = self.column(reading).labels().replace(self.label_map)
        return [" ".join(text.split()) or None if text else None for text in texts]

    def _split(self, text: str) -> list[str]:
        return text.split() if self.unit == "word" else list(text)

    def _texts(self, best: Ragged) -> list[str]:
        rows = (
            [self.symbols[number - 1] for number, _ in groupby(row.tolist()) if number] for row in best.rows()
        )
        return [" ".join((" " * (self.unit == "word")).join(row).split()) for row in rows]

    def _error_rate(self, split: Callable[[str], Any], scored: Scored) -> float | None:
        """All edits, over the length of all references."""
        from rapidfuzz.distance.Levenshtein import distance

        heard = self._texts(Ragged(scored.outputs, scored.targets))
        said = [split(own[2]) for own in scored.records]
        edits = scored.mean(
            np.array([distance(split(text), own) for text, own in zip(heard, said, strict=True)])
        )
        length = scored.mean(np.array([len(own) for own in said]))
        return edits / length if edits is not None and length else None
