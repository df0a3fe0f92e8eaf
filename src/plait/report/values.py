"""How numbers and labels read on the page."""

import json
from math import isfinite
from typing import Any

LOWER_IS_BETTER = {"loss", "perplexity", "rmse", "mae", "wer", "cer", "drift"}


def finite(value: Any) -> bool:
    return isinstance(value, int | float) and isfinite(value)


def lower_is_better(metric: str) -> bool:
    return metric.removeprefix("weighted_") in LOWER_IS_BETTER


def number(value: float | None, sign: str = "") -> str:
    """Four decimals, as in the terminal, unless the size of the value makes them useless."""
    if value is None:
        return "–"
    if value and not 1e-4 <= abs(value) < 1e9:
        return f"{value:{sign}.2e}"
    return f"{value:{sign},.{1 if abs(value) >= 1000 else 4}f}"


def signed(value: float | None) -> str:
    return number(value, "+").replace("-", "−")


def count(value: float | None, noun: str = "", plural: str = "") -> str:
    if value is None:
        return "–"
    if not noun:
        return f"{value:,.0f}"
    return f"1 {noun}" if value == 1 else f"{value:,.0f} {plural or noun + 's'}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def label(value: Any) -> str:
    """A target or a prediction, of any task kind."""
    if isinstance(value, list):
        return ", ".join(map(label, value)) or "(none)"
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e6 else f"{value:.0f}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
