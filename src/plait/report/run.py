"""The page of a run."""

from collections.abc import Mapping
from typing import Any

from plait.engine.run import Run, mean_affinity
from plait.report import curves
from plait.report.affinity import affinity_chart
from plait.report.page import render
from plait.report.reading import read_json, read_log

SPLITS = ["validation", "test"]


def run_page(run: Run) -> bytes:
    record, log = run.read_record(), read_log(run.metrics)
    main = record["metrics"]
    finished = run.results.exists()
    if finished:
        results = read_json(run.results)
    else:
        newest = log.newest_validation
        results = {"step": newest.get("step"), "validation": newest.get("tasks")}
    splits = {split: results[split] for split in SPLITS if results.get(split)}
    selected = results["step"] if finished else None
    charts = {task: curves.task_curves(log, task, metric, selected) for task, metric in main.items()}
    return render(
        "run.html",
        run.path,
        tasks=main,
        steps=record["steps"],
        newest=log.newest,
        finished=finished,
        scored_step=results["step"],
        splits=splits,
        metrics={task: _metric_names(splits, task, metric) for task, metric in main.items()},
        curves={task: own for task, own in charts.items() if own},
        mixture=curves.mixture(log),
        weights=curves.weights(log),
        affinity=affinity_chart(mean_affinity(log.affinity)),
        classes=[(task, split, _worst_first(own)) for task, split, own in _tables(results, "per_class")],
        confusions=_tables(results, "confusions"),
        mistakes=_tables(results, "mistakes"),
        config=run.config.read_text(encoding="utf-8", errors="replace") if run.config.exists() else "",
    )


def _metric_names(splits: Mapping[str, Any], task: str, main: str) -> list[str]:
    """The main one first, and last those of single datasets."""
    names = dict.fromkeys(name for scores in splits.values() for name in scores.get(task, {}))
    return sorted(names, key=lambda name: (name != main, "/" in name, name == "rows", name == "loss"))


def _tables(results: Mapping[str, Any], key: str) -> list[tuple[str, str, Any]]:
    """Each task's table, from its test split if it has one, and the name of that split."""
    found = {
        task: (task, split, table)
        for split in SPLITS
        for task, table in results.get(key, {}).get(split, {}).items()
    }
    return [entry for entry in found.values() if entry[2]]


def _worst_first(classes: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """A class with no rows scores 0 through no fault of the model, so those go last."""
    return sorted(classes.items(), key=lambda c: (not c[1]["support"], c[1]["f1"], -c[1]["support"]))
