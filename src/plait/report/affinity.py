"""The heat map of the cosines between tasks' gradients, with the gradients' norms beside it."""

from collections.abc import Mapping
from typing import Any

from plait.report.figures import AXIS, BLUE, COLOUR_BAR, GREY, RED, Figure, figure, named_axis, plain, rounded

FEW_TASKS = 12  # up to here, the cells have room for their numbers
LEAST_SCALE = 0.1  # keeps cosines that are all near zero pale


def affinity_chart(affinity: Mapping[str, Any]) -> Figure | None:
    norms, cosines = affinity.get("norms", {}), affinity.get("cosines", {})
    tasks = list(dict.fromkeys([*norms, *cosines]))
    if len(tasks) < 2:
        return None
    few = len(tasks) <= FEW_TASKS
    names = [plain(task) for task in tasks]
    cells = [[rounded(cosines.get(row, {}).get(column)) for column in tasks] for row in tasks]
    scale = max([LEAST_SCALE, *(abs(cell) for row in cells for cell in row if cell is not None)])
    heat = {
        "type": "heatmap",
        "z": cells,
        "zmin": -scale,
        "zmax": scale,
        "colorscale": [[0, RED], [0.5, "#f3f4f6"], [1, BLUE]],
        "colorbar": COLOUR_BAR | {"x": 0.73, "len": min(160, 44 * len(tasks))},
        "text": [["" if cell is None or not few else f"{cell:.2f}" for cell in row] for row in cells],
        "texttemplate": "%{text}" if few else "",
        "textfont": {"size": 12},
        "customdata": [[f"{row} and {column}" for column in names] for row in names],
        "hovertemplate": "%{customdata}<br>cosine %{z:.3f}<extra></extra>",
        "hoverongaps": False,
        "xgap": 2 if few else 1,
        "ygap": 2 if few else 1,
    }
    bars = {
        "type": "bar",
        "orientation": "h",
        "xaxis": "x2",
        "x": [rounded(norms.get(task)) for task in tasks],
        "width": 0.5 if few else 0.7,
        "marker": {"color": GREY},
        "customdata": names,
        "hovertemplate": "%{customdata}<br>norm %{x:.3g}<extra></extra>",
    }
    longest = min(max(map(len, tasks)), 24)
    upright = longest * len(tasks) > 75  # the names would not fit side by side
    return figure(
        [heat, bars],
        70 + len(tasks) * (44 if few else 18) + (6 * longest if upright else 0),
        xaxis=named_axis(tasks, downwards=False, most=24)
        | {"domain": [0, 0.73], "title": {"text": "cosine"}}
        | ({"tickangle": -90} if upright else {}),
        xaxis2=AXIS | {"domain": [0.84, 1], "title": {"text": "gradient norm"}, "nticks": 4},
        yaxis=named_axis(tasks),
    )
