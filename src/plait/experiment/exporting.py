"""`plait.export`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from plait.console import say
from plait.data.table import Table
from plait.engine.run import Run
from plait.errors import PlaitError, suggestion
from plait.files import replacing
from plait.model import storage
from plait.model.intake import Intake
from plait.model.model import Model, load
from plait.options import Names, Options
from plait.report.reading import read_json


class Export(Options):
    to: Literal["onnx", "huggingface"]
    tasks: Names | None
    quantize: Literal["int8"] | None


def export(
    run: str | PathLike[str],
    output: str | PathLike[str],
    to: str = "onnx",
    *,
    tasks: str | Sequence[str] | None = None,
    quantize: str | None = None,
    data: Any = None,
    overwrite: bool = False,
) -> dict[str, dict[str, Any]]:
    """Write a run's model as a folder to deploy. For `huggingface` that is the encoder, or one task.

    With `quantize`, returns the scores and times before and after, on `data` or the run's held-out rows.
    """
    options = Export.parse({"to": to, "tasks": tasks, "quantize": quantize})
    source, folder = Run(run), Path(output).resolve()
    if storage.find(source.path).resolve().is_relative_to(folder):
        raise PlaitError(f"{output} holds the trained model. Name another folder.")
    storage.check_free(folder, overwrite, exporting=True)
    options.tasks = options.tasks and list(dict.fromkeys(options.tasks))
    model = load(source.path, "cpu")
    model.results = read_json(source.results) if source.results.exists() else {}
    for name in options.tasks or ():
        if name not in model.tasks:
            raise PlaitError(f"The model has no task {name!r}. {suggestion(name, model.tasks)}")
    if to == "huggingface" and (quantize or len(options.tasks or ()) > 1):
        raise PlaitError("A Hugging Face folder holds one task at most, and is not quantised.")
    for module in model.network.encoder.children():
        if merge := getattr(module, "merge_adapters", None):
            merge()

    with replacing(folder) as draft:
        draft.mkdir()
        if to == "onnx":
            return _to_onnx(model, source, draft, options, data)
        from plait.deploy.huggingface import export_huggingface

        export_huggingface(model, options.tasks[0] if options.tasks else None, draft)
        return {}


def _to_onnx(model: Model, run: Run, folder: Path, options: Export, data: Any) -> dict[str, dict[str, Any]]:
    from plait.deploy import onnx

    predicting = [name for name, task in model.blueprint.tasks.items() if task.supervised]
    names = options.tasks or predicting or model.tasks
    tables = _tables(model, run, names, data) if options.quantize else []
    exported = onnx.export_onnx(model, names, folder)
    say("The exported graph gives the trained model's outputs.")
    if not options.quantize:
        return {}
    return {
        "float32": onnx.measure(exported, tables),
        "int8": onnx.measure(onnx.quantize(exported, folder), tables),
    }


def _tables(model: Model, run: Run, names: Sequence[str], data: Any) -> list[tuple[Table, list[str] | None]]:
    from plait.experiment.experiment import tasks_of
    from plait.experiment.scoring import held_out

    if data is not None:
        return [(Intake.whole(model.blueprint, data).table, None)]
    tables: list[tuple[Table, list[str] | None]] = []
    for dataset, splits in held_out(run, None).tables.items():
        tasks = tasks_of(dataset, {name: model.blueprint.tasks[name] for name in names})
        for table in splits.values():
            if labelled := [name for name, task in tasks.items() if str(task.target) in table]:
                tables.append((table, labelled))
    if not tables:
        raise PlaitError("The run has no held-out rows to measure int8 on. Name a labelled file with --data.")
    return tables
