"""What `tag` and `spans` share: a label for each position, with or without a CRF."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from plait.inputs.ragged import Ragged
from plait.tasks.entities import Scheme
from plait.tasks.labelled import Labelled
from plait.tasks.paths import marginals, viterbi
from plait.tasks.scores import softmax

if TYPE_CHECKING:
    from torch import Tensor, nn


class Tagging(Labelled):
    crf: bool = False
    """Also learn which tag follows which."""

    learnt: ClassVar = ("transitions",)
    transitions: list[list[float]] = []

    @model_validator(mode="after")
    def _check_crf(self) -> Self:
        if self.crf and (self.class_weight or self.label_smoothing or self.cutoff):
            raise ValueError("a CRF scores whole rows, so it takes no class weights, smoothing or cutoff.")
        return self

    def modality(self) -> str:
        return "text"

    def tagger(self, width: int, tags: int, layers: int = 1) -> nn.Module:
        from plait.tasks.crf import CRF
        from plait.tasks.layers import linear_head

        head = linear_head(width, layers * tags)
        return CRF(head, tags) if self.crf else head

    def tag_losses(self, head: Any, scores: Tensor, tags: Tensor, counts: np.ndarray) -> Tensor:
        return head.losses(scores, tags, counts) if self.crf else self.cross_entropy(scores, tags)

    def decisions(self, outputs: np.ndarray) -> np.ndarray:
        return outputs.argmax(1)

    def read_head(self, head: Any) -> None:
        self.transitions = head.transitions.tolist() if self.crf else []

    def best_tags(self, scores: Ragged, scheme: Scheme | None) -> np.ndarray:
        """With a `scheme`, the likeliest in which every entity has its beginning."""
        tags = scores.values.argmax(1)
        moves = scheme.moves() if scheme else np.zeros(())
        if self.crf:
            moves, rows = moves + self.transitions, np.flatnonzero(scores.lengths)
        else:  # only rows with a stray tag need the search
            strays = scheme.strays(Ragged(tags, scores.lengths)) if scheme else slice(0)
            rows = np.unique(scores.owners()[strays])
        for start, count in zip(scores.starts[rows], scores.lengths[rows], strict=True):
            tags[start : start + count] = viterbi(scores.values[start : start + count], moves)
        return tags

    def chances(self, scores: Ragged) -> np.ndarray:
        if not (self.crf and len(scores.values)):
            return softmax(scores.values)
        moves = np.array(self.transitions)
        return np.concatenate([marginals(row, moves) for row in scores.rows() if len(row)])
