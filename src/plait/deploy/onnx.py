"""Export to a folder that ONNX Runtime runs, with no torch."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from plait.console import quietly
from plait.data.table import Table
from plait.deploy.graph import write_graph
from plait.deploy.int8 import quantize_graph
from plait.deploy.samples import sample_table
from plait.errors import PlaitError
from plait.model import storage
from plait.model.blueprint import Blueprint
from plait.model.model import Model
from plait.model.prediction import Pass
from plait.model.session import GRAPH, Session, graph_inputs

TOLERANCE = 1e-3  # of the largest output


def export_onnx(model: Model, tasks: Sequence[str], folder: Path) -> Model:
    """Write into an empty folder, and check the result against `model`, whose adapters are merged."""
    blueprint = replace(model.blueprint, tasks={name: model.blueprint.tasks[name] for name in tasks})
    _refuse_what_has_no_graph(blueprint)
    modalities: dict[str, Any] = blueprint.modalities
    table = modalities["table"].absent(2) if "table" in modalities else None
    if "text" in modalities:
        text = modalities["text"].encode({"": pl.Series(["a b c d e", "a b"])}).pooled()
    else:
        text = None
    write_graph(
        model.network, list(tasks), graph_inputs(blueprint, text, table, np.arange(2))[0], folder / GRAPH
    )
    storage.save_blueprint(folder, blueprint)

    exported = Model(blueprint, Session(blueprint, folder))
    for name in tasks:
        for schema in (blueprint.datasets[dataset] for dataset in blueprint.tasks[name].dataset):
            rows = sample_table(blueprint, schema)
            wanted, found = (
                Pass(own.runner, rows, 3).outputs({name: schema})[name].values for own in (model, exported)
            )
            if not (error := np.abs(found - wanted).max() / max(np.abs(wanted).max(), 1)) <= TOLERANCE:
                raise PlaitError(f"The exported task {name!r} is off by {error:.1%}, so nothing was written.")
    return exported


def quantize(model: Model, folder: Path) -> Model:
    """Replace the folder's graph by one whose encoder multiplies 8-bit numbers."""
    if "text" not in model.blueprint.modalities:
        raise PlaitError(
            "int8 speeds up a text encoder, and this model has none. Export it without --quantize."
        )
    quantize_graph(folder / GRAPH)
    return Model(model.blueprint, Session(model.blueprint, folder))


def measure(model: Model, data: Sequence[tuple[Table, list[str] | None]]) -> dict[str, Any]:
    """Each task's main metric, and the time that a row takes in bulk and alone."""
    scores, seconds, alone = dict[str, Any](), 0.0, []
    for table, tasks in data:
        with quietly():
            found = model.evaluate(table, tasks)
            start = time.perf_counter()
            model.predict(table, list(found))
            seconds += time.perf_counter() - start
            for row in range(0, len(table), len(table) // 30 + 1):
                start = time.perf_counter()
                model.predict(table.take(np.array([row])), list(found))
                alone.append(time.perf_counter() - start)
        for task, own in found.items():
            scores.setdefault(
                f"{task} {(metric := model.blueprint.tasks[task].main_metric())}", own.get(metric)
            )
    rows = sum(len(table) for table, _ in data)
    return scores | {
        "ms a row, in bulk": 1000 * seconds / rows,
        "ms for one row": 1000 * float(np.median(alone)),
    }


def _refuse_what_has_no_graph(blueprint: Blueprint) -> None:
    for name in blueprint.modalities.keys() - {"text", "table"}:
        raise PlaitError(
            f"ONNX export takes text and table inputs, and this model reads {name}. Serve it as it is."
        )
    pooling = blueprint.modalities["text"].settings()["pooling"] if "text" in blueprint.modalities else None
    for name, task in blueprint.tasks.items():
        averaged = (task.windows or task.order_free) and (blueprint.has_body(name) or pooling == "max")
        if not task.portable or averaged:
            if averaged:
                what = "pools several sequences by their maximum or before a body"
            else:
                what = f"is of the kind {task.kind}"
            raise PlaitError(
                f"The task {name!r} {what}, which ONNX export does not take. Name the others with --tasks."
            )
