"""An exported model's graph under ONNX Runtime, which stands in for the network and needs no torch."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from plait.errors import PlaitError, extra
from plait.inputs.ragged import Ragged
from plait.inputs.views import Views
from plait.model.blueprint import Blueprint
from plait.model.feed import micro_batches, row_costs

GRAPH = "model.onnx"
ROOM = 0.25  # of a micro-batch: smaller ones hold less padding
RUN_COST = 0.012  # likewise: about 24 tokens
# On the CPU, these rewrites of ONNX Runtime's add a fifth to a text encoder's time.
SLOWER = [
    "SkipLayerNormFusion",
    "BiasGeluFusion",
    "TransposeOptimizer",
    "TransposeOptimizer_CPUExecutionProvider",
]


def output_name(task: str | None) -> str:
    """Tasks are named by users, and so must not be mistaken for the graph's other values."""
    return "features" if task is None else f"task:{task}"


def graph_inputs(
    blueprint: Blueprint, text: Any, table: Any, rows: np.ndarray
) -> tuple[dict[str, np.ndarray], Ragged]:
    """The graph has a row for each sequence. Also returns the numbers of each row's sequences."""
    chosen = Ragged.singles(rows) if text is None else text.chosen.take(rows)
    inputs = {}
    if "text" in blueprint.modalities:
        if text is None:
            ids = types = Ragged.singles(np.zeros(len(rows), np.int64))
        else:
            ids, types = (own.take(chosen.values) for own in (text.sequences.ids, text.sequences.types))
        real = np.arange(ids.lengths.max()) < ids.lengths[:, None]
        padding = blueprint.modalities["text"].architecture["config"].get("pad_token_id") or 0  # type: ignore[attr-defined]
        inputs = {"input_ids": np.full(real.shape, padding), "token_type_ids": np.zeros(real.shape, np.int64)}
        inputs["input_ids"][real], inputs["token_type_ids"][real] = ids.values, types.values
        inputs |= {
            "attention_mask": real.astype(np.int64),
            "has_text": np.full(len(real), text is not None, np.float32),
        }
    if table is not None:
        owners = np.repeat(rows, chosen.lengths)
        inputs |= {"numbers": table.numbers[owners], "ids": table.ids[owners].astype(np.int64)}
        inputs |= {} if table.wide is None else {"wide_ids": table.wide[owners].astype(np.int64)}
    return inputs, chosen


class Session:
    def __init__(self, blueprint: Blueprint, folder: Path) -> None:
        runtime = extra("onnxruntime", "onnx", "An exported model")
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # its errors are raised too
        # Idle threads wait for the next row, but not for long: between runs, a server needs the cores.
        options.add_session_config_entry("session.intra_op.spin_duration_us", "1000")
        try:
            self.session = runtime.InferenceSession(
                str(folder / GRAPH), options, ["CPUExecutionProvider"], disabled_optimizers=SLOWER
            )
        except Exception as error:  # its exceptions share no narrower class
            files = " or ".join(map(str, sorted(folder.glob(f"{GRAPH}*"))))
            raise PlaitError(f"{files} is damaged ({error}). Export it again.") from None
        self.blueprint, self.inputs = blueprint, [own.name for own in self.session.get_inputs()]

    def sweep(
        self, readers: Mapping[Any, tuple[str | None, Views]], most: int | None = None
    ) -> Iterator[tuple[np.ndarray, dict[Any, np.ndarray]]]:
        """As `Network.sweep`. Readers of the same sequences and columns share a run of the graph."""
        costs = row_costs(views for _, views in readers.values())
        groups = self._groups(readers, len(costs))
        for rows in (part for batch in micro_batches(costs, most, ROOM) for part in _even(batch, costs)):
            outputs = {}
            for text, table, names in groups:
                inputs, chosen = graph_inputs(self.blueprint, text, table, rows)
                wanted = [output_name(readers[name][0]) for name in names]
                found = self.session.run(wanted, {name: inputs[name] for name in self.inputs})
                for name, values in zip(names, found, strict=True):
                    view = readers[name][1].get("text")
                    outputs[name] = values if text is None else _read(view, rows, chosen.values, values)
            yield rows, outputs

    def _groups(
        self, readers: Mapping[Any, tuple[str | None, Views]], rows: int
    ) -> list[tuple[Any, Any, list[Any]]]:
        """Each has the text view with the most sequences, a table view, and its readers."""
        groups: list[tuple[Any, Any, list[Any]]] = []
        texts: dict[Any, Any] = {name: views.get("text") for name, (_, views) in readers.items()}
        texts = {name: own if hasattr(own, "sequences") else None for name, own in texts.items()}
        for name in sorted(readers, key=lambda own: "table" not in readers[own][1]):
            text, table = texts[name], readers[name][1].get("table")
            for number, (other, its_table, names) in enumerate(groups):
                if (text and text.store) is (other and other.store) and table in (None, its_table):
                    most = max(text, other, key=lambda own: len(own.chosen.values)) if text else None
                    groups[number] = most, its_table, [*names, name]
                    break
            else:
                columns = self.blueprint.modalities.get("table")
                groups.append((text, table or (columns and columns.absent(rows)), [name]))
        return groups


def _even(rows: np.ndarray, costs: np.ndarray) -> Iterator[np.ndarray]:
    """Cut a batch wherever padding the shorter rows would cost more than another run of the graph."""
    rows = rows[np.argsort(-costs[rows], kind="stable")]
    while len(rows):
        count = np.searchsorted((costs[rows[0]] - costs[rows]).cumsum(), RUN_COST, side="right")
        yield rows[:count]
        rows = rows[count:]


def _read(view: Any, rows: np.ndarray, sequences: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A view's part of the outputs for these sequences."""
    if len(sequences) == 1 and view.positions is None:
        return values
    own, order = view.chosen.take(rows), np.argsort(sequences)
    places = order[np.searchsorted(sequences, own.values, sorter=order)]
    if view.positions is not None:
        read = view.positions.take(own.values)
        return values[np.repeat(places, read.lengths), read.values]
    if len(places) == len(rows):
        return values[places]
    # A linear head's output for the mean of some sequences is the mean of its outputs for them.
    lengths = view.sequences.ids.lengths[own.values]
    shares = (lengths / own.sums(lengths)[own.owners()]).astype(np.float32)
    return np.add.reduceat(values[places] * shares[:, None], own.starts)
