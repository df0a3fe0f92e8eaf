"""Made-up rows that exercise a model, so that an export can check itself with no data."""

from typing import Any

import numpy as np

from plait.data.read import read_table
from plait.data.table import Table
from plait.inputs import INPUT_KINDS
from plait.model.blueprint import Blueprint
from plait.model.schema import Schema

WORDS = ["the", "Order", "of", "12", "lamps", "arrived", "broken,", "señor", "!"]


def sample_table(blueprint: Blueprint, schema: Schema) -> Table:
    """Texts from one word to more than the model reads at once; known, unknown and missing values."""
    random, columns = np.random.default_rng(0), dict[str, list[Any]]()
    for name, kind in schema.inputs.items():
        modality: Any = blueprint.modalities[INPUT_KINDS[kind].modality.name]
        if modality.name == "text":
            lengths = [1, 3, 8, 21, 5, modality.max_length + 9]
            columns[name] = [" ".join(random.choice(WORDS, length)) for length in lengths]
        elif own := modality.learnt.numbers.get(name):
            numbers = random.normal(own.mean, own.deviation, (5, len(own.mean)))
            columns[name] = [*(numbers[:, 0] if len(own.mean) == 1 else numbers).tolist(), None]
        else:
            columns[name] = [
                *random.choice(modality.learnt.categories[name].known or WORDS, 4).tolist(),
                "?!",
                None,
            ]
    return read_table(columns, [], name="made-up rows")
