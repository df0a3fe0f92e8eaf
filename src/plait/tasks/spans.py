"""Labelled stretches of raw text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl
import regex
from pydantic import create_model

from plait.data.column import Column
from plait.data.formats.objects import series_of
from plait.data.parts import lazily
from plait.errors import PlaitError, excerpt
from plait.inputs.notes import Note
from plait.inputs.ragged import Ragged, starts_of
from plait.inputs.reading import Reading
from plait.inputs.views import View
from plait.tasks.base import Attempt, Cells, Guess, Inputs, texts_of
from plait.tasks.entities import Entity, Scheme, entities
from plait.tasks.labelled import MISSING
from plait.tasks.lesson import Lesson, Targets
from plait.tasks.metric import Metric, Scored
from plait.tasks.scores import Counts, found_metrics
from plait.tasks.tagging import Tagging

if TYPE_CHECKING:
    from torch import Tensor, nn

# A span may start and end at a run of digits or of letters, or at any other character. Scripts that are
# written without spaces go by character.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
ATOM = regex.compile(rf"\p{{N}}+|(?:(?![{UNSPACED}])\p{{L}}\p{{M}}*)+|(?=\S)\X")
FORM = 'Write a list such as [{"start": 0, "end": 5, "label": "PLACE"}] or [[0, 5, "PLACE"]].'


class Span(NamedTuple):
    start: int
    end: int
    label: Any
    text: str | None = None


class Spans(Tagging):
    """Trained as begin, inside and outside tags: one layer of them or, if spans overlap, one a label."""

    kind: str = "spans"
    overlap: bool | None = None
    """Whether spans of different labels may overlap. By default, if any do in the training rows."""

    @property
    def has_probabilities(self) -> bool:
        return True  # as each span's confidence

    @classmethod
    def claims(cls, target: Column, inputs: Inputs) -> Guess | None:
        rows = [row for row in _parse(target) if row]
        found = rows and any(isinstance(span.label, str) for row in rows for span in row)
        return Guess("labelled stretches of the text") if found else None

    def cells(self, column: Column) -> Cells:
        return Cells.of_lists(column.lists())

    def classes(self, column: Column) -> Cells:
        return super().classes(_labels(column, _parse(column)))

    def learn(self, training: Sequence[Reading]) -> None:
        if self.class_weight:
            raise PlaitError("`spans` takes no class_weight. Weigh rows with the dataset's sample_weight.")
        parsed = lazily(lambda column: (column, _parse(column)), lazily(self.column, training))
        self.learn_labels(lazily(lambda pair: _labels(*pair), parsed))
        self.require_labels(training, self.labels)
        if any(
            reading.columns.get("text", {}).get(name, pl.Series()).dtype == pl.List
            for reading in training
            for name in reading.kinds
        ):
            raise PlaitError(
                "spans count characters, so they need the input kind `text`. For words, use `tag`."
            )
        overlapping = (
            (column, n) for column, rows in parsed for n, row in enumerate(rows) if _overlap(row or ())
        )
        if (first := next(overlapping, None)) and self.overlap is False:
            raise first[0].error(first[1], "its spans overlap, which `overlap: false` cannot learn.")
        self.overlap = bool(self.overlap or first)

    def views(self, reading: Reading) -> dict[str, View]:
        return {"text": texts_of(reading).per_word(_atoms(reading)[0])}

    def lesson(self, reading: Reading) -> Lesson:
        column = self.column(reading)
        starts, ends = _atoms(reading)
        texts = _strings(reading)
        parsed = _parse(column)
        numbers, unseen = self.numbered(_labels(column, parsed))
        counts = starts.lengths * np.array([row is not None for row in parsed])
        tags, records, widened = np.zeros((counts.sum(), self._layers()), np.int64), [], 0
        rows = zip(parsed, numbers.rows(), starts.rows(), ends.rows(), starts_of(counts), strict=True)
        for row, (own, classes, begins, stops, offset) in enumerate(rows):
            marked = []
            for span, number in zip(own or (), classes.tolist(), strict=True):
                first = int(np.searchsorted(stops, span.start, "right"))
                last = int(np.searchsorted(begins, span.end)) - 1
                if problem := _problem(span, texts[row], own or ()):
                    raise column.error(row, f"the span {span.start}–{span.end} {problem}")
                exact = begins[first] >= span.start and stops[last] <= span.end
                widened += not exact
                marked += [] if number == MISSING else [[first, last if exact else first - 1, number]]
                if number >= 0:
                    layer, begin = (number, 1) if self.overlap else (0, 1 + 2 * number)
                    tags[offset + first : offset + last + 1, layer] = [begin] + [begin + 1] * (last - first)
            records.append(marked)
        note = f"spans in {self.target!r} start or end inside a word"
        reading.note(Note(f"{note}; they are trained as whole words, and scored as missed", int(widened)))
        targets = Targets(tags, counts, np.ones(len(tags)), unseen, records)
        return Lesson(self.views(reading), targets.weighted(reading.weights))

    def build_head(self, width: int) -> nn.Module:
        return self.tagger(width, len(self._scheme().roles), self._layers())

    def assess(self, attempt: Attempt) -> tuple[Tensor, Attempt]:
        layers, units = self._layers(), len(attempt.targets)
        scores = attempt.outputs.view(units, layers, -1).transpose(0, 1).flatten(0, 1)
        tags, counts = attempt.targets.T.flatten(), np.tile(attempt.counts, layers)
        return self.tag_losses(attempt.head, scores, tags, counts).view(layers, units).sum(0), attempt

    def metrics(self) -> dict[str, Metric]:
        return found_metrics(self._counts)

    def per_class(self, scored: Scored) -> dict[str, dict[str, float]]:
        return self._counts(scored).table(self.keys())

    def answer(self, outputs: Ragged, reading: Reading, probabilities: bool) -> tuple[list[Any], Any]:
        """A span's confidence is the mean probability of its tags."""
        starts, ends = _atoms(reading)
        texts = _strings(reading)
        rows = outputs.owners()
        found: list[list[dict[str, Any]]] = [[] for _ in texts]
        for (first, last, number), confidence in sorted(self._entities(outputs, sure=True).items()):
            start = int(starts.values[first])
            end = int(ends.values[last])
            row = rows[first]
            span = Span(start, end, self.labels[number], texts[row][start:end])
            found[row].append(span._asdict() | {"confidence": confidence})
        return found, None

    def json_type(self) -> Any:
        fields = {"start": int, "end": int, "label": self.label_type(), "text": str, "confidence": float}
        return list[create_model("Span", **fields)]  # type: ignore[misc]

    def _layers(self) -> int:
        return len(self.labels) if self.overlap else 1

    def _scheme(self) -> Scheme:
        return Scheme.bio(1 if self.overlap else len(self.labels))

    def _entities(self, outputs: Ragged, sure: bool = False) -> dict[Entity, float]:
        """Each with its confidence, if that is wanted."""
        scheme, found = self._scheme(), {}
        for layer, values in enumerate(np.split(outputs.values, self._layers(), axis=1)):
            tags = self.best_tags(scores := Ragged(values, outputs.lengths), scheme)
            chances = self.chances(scores)[np.arange(len(tags)), tags] if sure else np.ones(len(tags))
            for first, last, kind in entities(scheme.roles[tags], scheme.types[tags], outputs.lengths):
                found[first, last, layer + kind] = float(chances[first : last + 1].mean())
        return found

    def _counts(self, scored: Scored) -> Counts:
        rows = zip(starts_of(scored.counts).tolist(), scored.records, strict=True)
        marked = {(at + first, at + last, number) for at, own in rows for first, last, number in own}
        predicted = set(self._entities(Ragged(scored.outputs, scored.counts)))
        return Counts.of_entities(predicted, marked, scored.unit_weights(), len(self.labels))


def _strings(reading: Reading) -> list[str]:
    """Words, which come only for prediction, are joined by spaces."""
    return texts_of(reading).fields[0].strings


def _atoms(reading: Reading) -> tuple[Ragged, Ragged]:
    """Where each starts, and where it ends."""
    rows = [[atom.span() for atom in ATOM.finditer(text)] for text in _strings(reading)]
    starts, ends = (Ragged.of([[bounds[side] for bounds in row] for row in rows]) for side in (0, 1))
    return starts, ends


def _parse(column: Column) -> list[list[Span] | None]:
    def span(row: int, given: Any) -> Span:
        parts = [given.get(key) for key in Span._fields] if isinstance(given, dict) else given
        match parts:
            case [
                int() | float() as start,
                int() | float() as end,
                str() | int() | float() as label,
                *text,
            ] if len(text) < 2 and start % 1 == end % 1 == 0:
                return Span(int(start), int(end), label, str(text[0]) if text and text[0] else None)
        raise column.error(row, f"{excerpt(given)} is no span. {FORM}")

    rows: list[list[Span] | None] = []
    for row, cell in enumerate(column.structures()):
        if not isinstance(cell, list | None):
            raise column.error(row, f"{excerpt(cell)} is no list of spans. {FORM}")
        rows.append(None if cell is None else list(dict.fromkeys(span(row, given) for given in cell)))
    return rows


def _labels(column: Column, rows: Sequence[list[Span] | None]) -> Column:
    labels = ([span.label for span in row or ()] for row in rows)
    return replace(column, values=series_of(column.values.name, labels))


def _overlap(spans: Sequence[Span]) -> bool:
    ordered = sorted(span[:2] for span in spans)
    return any(after[0] < before[1] for before, after in pairwise(ordered))


def _problem(span: Span, text: str, row: Sequence[Span]) -> str | None:
    covered = text[span.start : span.end]
    if span.start < 0 or span.end > len(text):
        return f"lies outside its text, which has {len(text):,} characters. Count them from 0."
    if not covered.strip():
        return "covers no text. Its end is the first character after it."
    if span.text is not None and span.text != covered:
        return f"covers {excerpt(covered)}, not {excerpt(span.text)}. Count characters from 0."
    twins = (other for other in row if other is not span and other.label == span.label)
    if any(other.start < span.end and span.start < other.end for other in twins):
        return f"overlaps another {excerpt(span.label)}. Only spans of different labels may overlap."
    return None
