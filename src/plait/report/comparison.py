"""The page of a comparison: did sharing help?"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from plait.engine.run import Run
from plait.errors import PlaitError
from plait.report.affinity import affinity_chart
from plait.report.figures import AXIS, GREEN, GREY, INK, RED, Figure, figure, named_axis, plain, rounded
from plait.report.page import render
from plait.report.reading import read_json
from plait.report.values import lower_is_better, signed

COLOURS = {"helped": GREEN, "hurt": RED}
IN_TARGET_UNITS = {"rmse", "mae"}  # two tasks' values of these do not belong on one axis


def comparison_page(path: Path) -> bytes:
    comparison = read_json(path)
    if "plait_comparison" not in comparison:
        raise PlaitError(f"Plait did not write {path}. Name the folder that `plait compare` wrote.")
    tasks = comparison["tasks"]
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    by_scale: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    for task, own in tasks.items():
        by_scale[own["metric"], task if own["metric"] in IN_TARGET_UNITS else ""][task] = own
        for arm, result in own["arms"].items():
            tallies[arm][result["verdict"]] += 1
    labels = [_row_name(task, arm, len(tallies) > 1) for task, own in tasks.items() for arm in own["arms"]]
    margin = 20 + 7 * min(40, max(map(len, labels), default=0))  # the same for all, so that they line up
    return render(
        "comparison.html",
        path.parent,
        seeds=comparison["seeds"],
        tasks=tasks,
        tallies=tallies,
        intervals=[_intervals(m, group, len(tallies) > 1, margin) for (m, _), group in by_scale.items()],
        costs=comparison["costs"],
        affinity=affinity_chart(comparison.get("affinity") or {}),
        suggestion=comparison.get("suggestion"),
        runs={
            arm: [(folder, _link(path.parent, folder)) for folder in folders]
            for arm, folders in comparison["runs"].items()
        },
    )


def _row_name(task: str, arm: str, several_arms: bool) -> str:
    return f"{task} · {arm}" if several_arms else task


def _intervals(metric: str, tasks: Mapping[str, Any], several_arms: bool, margin: int) -> Figure:
    """Zero is in the middle and better is to the right, whichever way the metric runs."""
    rows = [
        (_row_name(task, arm, several_arms), result)
        for task, own in tasks.items()
        for arm, result in own["arms"].items()
    ]
    traces, reach = [], 0.0
    for row, (name, result) in enumerate(rows):
        low, high = result["interval"]
        points = [rounded(value) for value in (low, result["difference"], high)]
        reach = max([reach, *(abs(point) for point in points if point is not None)])
        summary = f"{signed(result['difference'])} ({signed(low)} to {signed(high)}): {result['verdict']}"
        traces.append(
            {
                "x": points,
                "y": [row] * 3,
                "mode": "lines+markers",
                "line": {"color": COLOURS.get(result["verdict"], GREY), "width": 2.5},
                "marker": {"size": [0, 10, 0], "opacity": 1},
                "hovertext": f"{plain(name)}<br>{summary}",
                "hoverinfo": "text",
            }
        )
    right = 1.08 * (reach or 1) * (-1 if lower_is_better(metric) else 1)
    title = {
        "text": f"← worse · difference in {plain(metric)} · better →",
        "font": {"size": 12},
        "standoff": 4,
    }
    return figure(
        traces,
        70 + 24 * len(rows),
        margin={"l": margin, "r": 10, "t": 8, "b": 56},
        xaxis=AXIS | {"range": [-right, right], "zeroline": True, "zerolinecolor": INK, "title": title},
        yaxis=named_axis([name for name, _ in rows], most=40) | {"showgrid": True},
    )


def _link(comparison: Path, folder: str) -> str | None:
    report = Run(folder).report
    return "./" + quote(report.as_posix()) if (comparison / report).exists() else None
