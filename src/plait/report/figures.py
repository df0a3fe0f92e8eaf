"""What all charts share. A figure is Plotly's JSON: a list of traces and a layout."""

from collections.abc import Sequence
from html import escape
from typing import Any

from plait.report.values import finite

Figure = dict[str, Any]

BLUE, ORANGE, GREEN, RED, GREY = "#2b6cb0", "#dd7a1f", "#23855b", "#c53f3f", "#718096"
PALETTE = [BLUE, ORANGE, GREEN, "#8a63c7", "#d4ad2b", "#3fb0c4", "#d4659b", GREY]
INK, GRID = "#1f2933", "#e9edf2"
AXIS = {"gridcolor": GRID, "zeroline": False, "automargin": True, "fixedrange": True, "ticklabelstandoff": 4}
COLOUR_BAR = {"thickness": 10, "outlinewidth": 0, "lenmode": "pixels", "len": 160, "y": 1, "yanchor": "top"}


def figure(traces: Sequence[dict[str, Any]], height: int, **layout: Any) -> Figure:
    defaults = {
        "height": height,
        "margin": {"l": 44, "r": 10, "t": 8, "b": 24},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#4a5568"},
        "hoverlabel": {"bgcolor": "white", "bordercolor": GREY, "font": {"color": INK}, "namelength": -1},
        "showlegend": False,
    }
    return {"data": traces, "layout": defaults | layout}


def plain(text: str, most: int = 80) -> str:
    """A user's text for Plotly, which reads tags, entities and `%{fields}` in its strings."""
    if len(text) > most:  # long names tend to differ at either end
        text = f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"
    return escape(text, quote=False).replace("%", "&#37;")


def named_axis(names: Sequence[str], downwards: bool = True, most: int = 32) -> dict[str, Any]:
    """Names at 0, 1, 2... As Plotly's categories, "007" could become a number and "2020-01-01" a date."""
    ends = [-0.5, len(names) - 0.5]
    return AXIS | {
        "tickvals": list(range(len(names))),
        "ticktext": [plain(name, most) for name in names],
        "range": ends[::-1] if downwards else ends,
        "showgrid": False,
        "ticks": "",
    }


def rounded(value: float | None) -> float | None:
    """Short in JSON, which has no NaN or infinity: those leave a gap."""
    return float(f"{value:.5g}") if finite(value) else None
