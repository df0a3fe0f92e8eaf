"""Charts over the steps of a run."""

from collections.abc import Mapping, Sequence
from typing import Any

from plait.report.figures import (
    AXIS,
    BLUE,
    COLOUR_BAR,
    GREY,
    ORANGE,
    PALETTE,
    Figure,
    figure,
    named_axis,
    plain,
    rounded,
)
from plait.report.reading import Line, Log, thinned

INTERVALS = 50  # in shorter ones, shares would show mostly the luck of the draw
FEW_POINTS = 30  # up to here, each gets a marker

Series = Mapping[str, Sequence[float | None]]


def task_curves(log: Log, task: str, metric: str, selected: int | None) -> dict[str, Figure]:
    """A chart of the loss and one of the main metric, where the log has them."""
    charts = {}
    for name in dict.fromkeys(["loss", metric]):
        splits = [("training", log.train, BLUE), ("validation", log.validation, ORANGE)]
        traces = [_curve(lines, task, name, split, colour) for split, lines, colour in splits]
        if traces := [trace for trace in traces if trace["x"]]:
            # Perplexity starts orders of magnitude above where it ends.
            scale = {"type": "log"} if name == "perplexity" else {}
            charts[name] = figure(
                traces,
                190,
                xaxis=_steps(log) | {"fixedrange": False},
                yaxis=AXIS | {"nticks": 6, "fixedrange": False, "minorloglabels": "complete"} | scale,
                hovermode="x unified",
                shapes=[] if selected is None else [_mark(selected)],
            )
    return charts


def mixture(log: Log) -> Figure | None:
    lines = thinned(log.train, INTERVALS)
    names = list(lines[-1]["datasets"]) if lines else []
    if len(names) < 2:
        return None
    shares: dict[str, list[float | None]] = {name: [] for name in names}
    before: Mapping[str, int] = {}
    for line in lines:
        drawn = {name: line["datasets"].get(name, 0) - before.get(name, 0) for name in names}
        total, before = sum(drawn.values()), line["datasets"]
        for name in names:
            shares[name].append(rounded(drawn[name] / total) if total else None)
    edges = [0, *(line["end"] for line in lines)]
    if len(names) > len(PALETTE):
        return _stripes(shares, edges, ".1%")
    traces = [
        {
            "x": edges,
            "y": [own[0], *own],  # a share holds for the whole interval that ends at its step
            "name": plain(name, 40),
            "stackgroup": "shares",
            "line": {"width": 0, "shape": "vh", "color": colour},
            "fillcolor": colour + "cc",
        }
        for (name, own), colour in zip(shares.items(), PALETTE, strict=False)
    ]
    return _with_legend(traces, log, {"tickformat": ".0%", "hoverformat": ".1%", "range": [0, 1]})


def weights(log: Log) -> Figure | None:
    weighted = (task for line in log.train for task, own in line["tasks"].items() if "weight" in own)
    tasks = list(dict.fromkeys(weighted))
    if not tasks:
        return None
    if len(tasks) > len(PALETTE):
        lines = thinned(log.train, INTERVALS)
        series = {t: [rounded(line["tasks"].get(t, {}).get("weight")) for line in lines] for t in tasks}
        return _stripes(series, [0, *(line["end"] for line in lines)], ".3~g")
    traces = [_curve(log.train, t, "weight", t, colour) for t, colour in zip(tasks, PALETTE, strict=False)]
    return _with_legend(traces, log, {"rangemode": "tozero"})


def _curve(lines: Sequence[Line], task: str, metric: str, name: str, colour: str) -> dict[str, Any]:
    own = [line for line in lines if metric in line["tasks"].get(task, {})]
    return {
        "x": [line["step"] for line in own],
        "y": [rounded(line["tasks"][task][metric]) for line in own],
        "name": plain(name, 40),
        "mode": "lines+markers" if len(own) <= FEW_POINTS else "lines",
        "line": {"color": colour, "width": 1.6},
        "marker": {"size": 5},
    }


def _steps(log: Log) -> dict[str, Any]:
    return AXIS | {"range": [0, 1.03 * log.newest["step"]], "nticks": 6, "hoverformat": ",d"}


def _mark(step: int) -> dict[str, Any]:
    line = {"color": GREY, "width": 1.5, "dash": "3px,3px"}
    return {"type": "line", "x0": step, "x1": step, "yref": "paper", "y0": 0, "y1": 1, "line": line}


def _with_legend(traces: Sequence[dict[str, Any]], log: Log, yaxis: dict[str, Any]) -> Figure:
    return figure(
        traces,
        280,
        xaxis=_steps(log) | {"title": {"text": "step"}},
        yaxis=AXIS | yaxis,
        hovermode="x unified",
        showlegend=True,
        legend={"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
    )


def _stripes(series: Series, edges: Sequence[int], number_format: str) -> Figure:
    """A row of colour for each series, where there are too many to tell lines apart."""
    trace = {
        "type": "heatmap",
        "x": edges,
        "z": list(series.values()),
        "text": [[plain(name)] * len(own) for name, own in series.items()],
        "hovertemplate": f"%{{text}}<br>around step %{{x:,d}}: %{{z:{number_format}}}<extra></extra>",
        "hoverongaps": False,
        "colorscale": [[0, "#eef4fb"], [1, "#17467a"]],
        "colorbar": COLOUR_BAR | {"tickformat": number_format},
        "ygap": 1,
    }
    xaxis = AXIS | {"title": {"text": "step"}, "showgrid": False}
    return figure([trace], 70 + 17 * len(series), xaxis=xaxis, yaxis=named_axis(list(series)))
