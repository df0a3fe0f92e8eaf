"""What a person sees of a run: a live bar on a terminal, and plain lines elsewhere."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Self

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Column

from plait.console import console, say
from plait.engine.workload import Goal


class Display:
    def __init__(self, goals: Mapping[str, Goal], steps: int, done: int = 0) -> None:
        self.goals, self.steps = goals, steps
        self.losses: dict[str, float] = {}
        self.progress = Progress(
            BarColumn(bar_width=24),
            MofNCompleteColumn(table_column=Column(no_wrap=True)),
            TimeRemainingColumn(table_column=Column(no_wrap=True)),
            TextColumn("left  loss:"),
            TextColumn("{task.description}", markup=False, table_column=Column(overflow="fold")),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not console.is_interactive,
        )
        self.bar = self.progress.add_task("", total=steps, completed=done)

    def __enter__(self) -> Self:
        self.progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.progress.disable:
            self.progress.stop()

    def advance(self) -> None:
        self.progress.advance(self.bar)

    def show(self, record: Mapping[str, Any]) -> None:
        step, tasks = f"step {record['step']:,}/{self.steps:,}", record["tasks"]
        if record["split"] != "train":
            main = {task: self.goals[task].metric for task in tasks}
            scores = [
                f"{task} {name} {tasks[task][name]:.4f}" for task, name in main.items() if name in tasks[task]
            ]
            say(f"{step}  {record['split']}: {', '.join(scores)}")
            return
        self.losses |= {task: metrics["loss"] for task, metrics in tasks.items() if "loss" in metrics}
        losses = [f"{task} {loss:.3f}" for task, loss in self.losses.items()]
        self.progress.update(self.bar, description="\n".join(losses))
        if self.progress.disable:
            left = timedelta(seconds=self.progress.tasks[0].time_remaining or 0)
            say(f"{step}  {left} left  loss: {', '.join(losses)}")
