"""Tables and JSON, on standard output."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from plait.console import SPEAKS, say

if TYPE_CHECKING:
    from plait.engine.workload import Scores
    from plait.model.model import Model

VERDICT_STYLES = {"helped": "green", "hurt": "red"}


def print_results(model: Model, run: Path) -> None:
    results = model.results
    if splits := {split: results[split] for split in ("validation", "test") if split in results}:
        show(_score_table(model, splits))
    say(f"The model of step {results['step']:,} is in {run / 'model'}. Report: {run / 'report.html'}")


def print_scores(scores: Scores, heading: str = "score", model: Model | None = None) -> None:
    show(_score_table(model, {heading: scores}))
    for task, metrics in scores.items():
        if classes := metrics.get("per_class"):
            table = new_table([task], list(next(iter(classes.values()))))
            for label, own in classes.items():
                table.add_row(label, *map(_formatted, own.values()))
            show(table)


def print_comparison(result: Mapping[str, Any], folder: Path) -> None:
    for name, task in result["tasks"].items():
        show(_verdict_table(name, task))
    costs = new_table(["cost"], ["parameters", "training (s)", "prediction (s)"])
    for arm, cost in result["costs"].items():
        seconds = f"{cost['training_seconds']:,.1f}", f"{cost['prediction_seconds']:,.2f}"
        costs.add_row(arm, f"{cost['parameters']:,}", *seconds)
    show(costs)
    if suggestion := result["suggestion"]:
        say("\nThe affinities suggest these groups, which are untested until you train them:")
        for group, name in zip(suggestion["groups"], suggestion["configs"], strict=True):
            say(f"  {', '.join(group)}: {folder / name}")
    say(f"Means of {len(result['seeds'])} seeds. The report is in {folder / 'report.html'}.")


def print_changes(measures: Mapping[str, Mapping[str, float | None]]) -> None:
    """Of a model before and after it was quantised."""
    before, after = measures.values()
    table = new_table([""], [*measures, "change"])
    for name, old in before.items():
        if old is not None and (new := after[name]) is not None:
            table.add_row(name, _formatted(old), _formatted(new), f"{new - old:+.4f}")
    show(table)


def print_json(content: Any, indent: int | None = None) -> None:
    if SPEAKS:
        print(json.dumps(content, indent=indent), flush=True)


def print_examples(texts: Sequence[str], predictions: Sequence[dict[str, Any]]) -> None:
    for text, prediction in zip(texts, predictions, strict=True):
        answers = Table.grid(padding=(0, 2))
        for task, answer in prediction.items():
            if task == "words":
                continue
            if isinstance(answer, list):
                tagged = zip(prediction["words"], answer, strict=True)
                answer = " ".join(f"{word}/{tag}" for word, tag in tagged if tag != "O")
            answers.add_row(f"  {task}", answer)
        show(Text(text, style="bold"), answers)
    print()


def _score_table(model: Model | None, splits: Mapping[Any, Scores]) -> Table:
    """A row for each task and metric, the main one first, and a column for each split."""
    table = new_table(["task", "metric"], list(splits))
    for task in dict.fromkeys(task for scores in splits.values() for task in scores):
        main = model.blueprint.tasks[task].main_metric() if model and task in model.tasks else None
        by_split = [scores.get(task, {}) for scores in splits.values()]
        names = dict.fromkeys(name for metrics in by_split for name in metrics if name != "per_class")
        ordered = sorted(names, key=lambda name: ("/" in name, name != main, name == "rows", name == "loss"))
        for line, name in enumerate(ordered):
            cells = [_formatted(metrics.get(name)) for metrics in by_split]
            table.add_row("" if line else task, name, *cells, style=None if line else "bold")
    return table


def _verdict_table(name: str, task: Mapping[str, Any]) -> Table:
    def cells(found: Mapping[str, Any]) -> tuple[str, Text]:
        difference, verdict = found["difference"], found["verdict"]
        margin = found["interval"][1] - difference
        return f"{difference:+.4f} ± {margin:.4f}", Text(verdict, VERDICT_STYLES.get(verdict, ""))

    table = new_table([name], [task["metric"], "against", "difference (95%)", "verdict"])
    table.add_row("alone", _formatted(task["alone"]["mean"]))
    for arm, found in task["arms"].items():
        table.add_row(arm, _formatted(found["mean"]), "alone", *cells(found))
        if "against_shared" in found:
            table.add_row("", "", "shared", *cells(found["against_shared"]))
    return table


def new_table(names: Sequence[str], numbers: Sequence[str]) -> Table:
    """With columns of names on the left, and of numbers on the right."""
    left = [Column(header, overflow="fold") for header in names]
    right = [Column(header, justify="right") for header in numbers]
    return Table(*left, *right, box=None, header_style="underline", pad_edge=False)


def show(*parts: Table | Text) -> None:
    Console(markup=False, highlight=False, emoji=False, quiet=not SPEAKS).print("", *parts, sep="\n")


def _formatted(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,}" if isinstance(value, int) else f"{value:,.4f}"
