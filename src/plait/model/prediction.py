"""Running a table through the network, once for all who read it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from plait.console import warn
from plait.data.table import Table
from plait.engine.devices import room
from plait.inputs.base import Encoded
from plait.inputs.ragged import Ragged
from plait.inputs.text.texts import Texts
from plait.model.blueprint import Blueprint
from plait.model.examples import Views, collate, encode, micro_batches, row_costs, units
from plait.model.network import Network
from plait.model.schema import Schema


class Pass:
    def __init__(self, blueprint: Blueprint, network: Network, table: Table, most: int | None) -> None:
        self.blueprint, self.network, self.table, self.most = blueprint, network, table, most
        self._encoded: dict[tuple[tuple[str, str], ...], dict[str, Encoded]] = {}

    def outputs(self, feeds: Mapping[str, Schema]) -> dict[str, Ragged]:
        views = {
            name: self.blueprint.tasks[name].views(self._encode(schema)) for name, schema in feeds.items()
        }
        return self._run(views, lambda name, features: self.network.heads[name](features))

    def pooled(self, schema: Schema) -> np.ndarray:
        views = {modality: encoded.pooled() for modality, encoded in self._encode(schema).items()}
        return self._run({"pooled": views}, lambda _, features: features)["pooled"].values

    def split_words(self, schema: Schema) -> list[list[str]] | None:
        """Each row's words, if it was Plait that split them."""
        texts: Any = self._encode(schema).get("text")
        given_as_words = self.table[next(iter(schema.inputs))].is_list
        return texts.fields[0].words() if isinstance(texts, Texts) and not given_as_words else None

    def _encode(self, schema: Schema) -> dict[str, Encoded]:
        key = tuple(schema.inputs.items())
        if key not in self._encoded:
            table = self.table.without(schema.missing)
            self._encoded[key] = encode(self.blueprint.modalities, table, schema.inputs)
        return self._encoded[key]

    def _run(
        self, readers: Mapping[str, Views], finish: Callable[[str, Tensor], Tensor]
    ) -> dict[str, Ragged]:
        for inputs in self._encoded.values():
            for note in (note for encoded in inputs.values() for note in encoded.notes()):
                warn(f"{self.table.name}: {note}.")
        groups = list(micro_batches(row_costs(list(readers.values())), self.most, room(self.network.device)))
        parts: dict[str, list[np.ndarray]] = {name: [] for name in readers}
        with torch.no_grad():
            for rows in groups:
                feed = collate(
                    self.blueprint.modalities, [(name, own, rows) for name, own in readers.items()]
                )
                for name, features in self.network(feed).items():
                    parts[name].append(finish(name, features).float().cpu().numpy())
        order = np.concatenate(groups)
        return {
            name: Ragged(np.concatenate(parts[name]), units(views)[order]).take(np.argsort(order))
            for name, views in readers.items()
        }
