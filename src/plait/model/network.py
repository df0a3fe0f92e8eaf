"""The torch side of a model: encoders, a body, heads and a wide part."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from plait.engine import kernels
from plait.engine.devices import room, send
from plait.inputs.table.encoder import Lookup
from plait.inputs.views import Views
from plait.model.blueprint import Blueprint
from plait.model.feed import Ask, Block, Feed, collate, micro_batches, row_costs
from plait.model.named import Named


class Answer(NamedTuple):
    features: Tensor
    outputs: Tensor  # the features again, for a reader with no head


class Network(nn.Module):
    sharded = False  # if so, its weights come and go with each pass

    def __init__(self, blueprint: Blueprint, pretrained: bool, dropout: float | None = None) -> None:
        super().__init__()
        self.blueprint, modalities, tasks = blueprint, blueprint.modalities, blueprint.tasks
        self.encoder = Named(
            {name: own.build_encoder(pretrained, dropout) for name, own in modalities.items()}
        )
        sharing = [name for name in tasks if blueprint.has_body(name)]
        self.body = blueprint.body.build(blueprint.width(sharing[0]), sharing, dropout) if sharing else None

        heads, wide = {}, {}
        for name, task in tasks.items():
            width = self.body.width if self.body and name in sharing else blueprint.width(name)
            heads[name] = task.head_on(self.encoder[own] if (own := task.modality()) else None, width)
            if not own and (size := sum(modalities[read].wide_size for read in blueprint.reads(name))):
                wide[name] = Lookup(size, heads[name](torch.zeros(1, width)).shape[1], deviation=0.0)
        self.heads, self.wide = Named(heads), Named(wide)
        self.place: Tensor
        self.register_buffer("place", torch.empty(0), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.place.device

    def frozen(self) -> list[str]:
        """The modalities whose encoders have weights, none of which learn."""
        learns = {
            name: [p.requires_grad for p in self.encoder[name].parameters()]
            for name in self.blueprint.modalities
        }
        return [name for name, own in learns.items() if own and not any(own)]

    def train(self, mode: bool = True) -> Self:
        """A frozen encoder has no dropout, so that it gives a row the same features each time."""
        if mode or self.training:
            kernels.forget_layouts(self)
        super().train(mode)
        for name in self.frozen():
            self.encoder[name].eval()
        return self

    def forward(self, feed: Feed) -> dict[str, Answer]:
        """Each encoder runs once, and so does the body."""
        with kernels.keeping_layouts(not (self.training or self.sharded or torch.is_grad_enabled())):
            return self._answers(feed)

    def _answers(self, feed: Feed) -> dict[str, Answer]:
        device, body = self.device, self.body
        encoded = {modality: self.encoder[modality](batch) for modality, batch in feed.batches.items()}
        if feed.body:
            tasks = dict.fromkeys(reader.task for reader in feed.readers.values() if not reader.blocks)
            shared = body(_assembled(feed.body, encoded, device), list(tasks))  # type: ignore[misc]

        answers = {}
        for name, reader in feed.readers.items():
            if reader.blocks:
                features = _assembled(reader.blocks, encoded, device)
            else:
                features = shared[reader.task]
                if reader.places is not None:
                    features = features.index_select(0, send(reader.places, device))
                features = body.tower(reader.task, features)  # type: ignore[union-attr, arg-type]
            ids = send(np.concatenate(reader.wide, dtype=np.int64), device) if reader.wide else None
            answers[name] = Answer(
                features, self.outputs(reader.task, features, ids) if reader.task else features.float()
            )
        return answers

    def outputs(self, task: str, features: Tensor, wide_ids: Tensor | None) -> Tensor:
        outputs = self.heads[task](features)
        if wide_ids is not None and task in self.wide:
            outputs = outputs + self.wide[task](wide_ids).unflatten(1, (wide_ids.shape[1], -1)).sum(1)
        return outputs.float()

    @torch.inference_mode()
    def sweep(
        self, readers: Mapping[Any, tuple[str | None, Views]], most: int | None = None
    ) -> Iterator[tuple[np.ndarray, dict[Any, np.ndarray]]]:
        """Run every row of a table once for all its readers. Yields some rows, and their outputs."""
        costs = row_costs(views for _, views in readers.values())
        for rows in micro_batches(costs, most, room(self.device, learning=False)):
            asked = [Ask(name, task, views, rows) for name, (task, views) in readers.items()]
            answers = self(collate(self.blueprint, asked))
            outputs = {name: answer.outputs for name, answer in answers.items()}
            outputs |= {
                n: self.blueprint.tasks[task].condensed(outputs[n])
                for n, (task, _) in readers.items()
                if task
            }
            yield rows, {name: own.cpu().numpy() for name, own in outputs.items()}


def _assembled(blocks: Sequence[Block], encoded: Mapping[str, list[Tensor]], device: torch.device) -> Tensor:
    def features(part: Any) -> Tensor:
        return encoded[part[0]][part[1]] if isinstance(part, tuple) else send(part, device)

    return _cat([_cat([features(part) for part in block], 1) for block in blocks], 0)


def _cat(tensors: list[Tensor], dim: int) -> Tensor:
    return tensors[0] if len(tensors) == 1 else torch.cat(tensors, dim)
