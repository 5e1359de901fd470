"""The figures behind the page's charts, which charts.html draws. Positions run from 0 to 1."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._utils.types import Floats

Ticks = dict[float, str]
Chart = dict[str, Any]
"""`chart` names the macro that draws it."""


class Interval(NamedTuple):
    """A point and its interval between 0 and 1, drawn in a table's cell."""

    low: float
    middle: float
    high: float
    is_alert: bool = False


def histogram(shares: Floats, x_title: str, y_title: str, weights: Any = None) -> Chart:
    """The spread of numbers from 0 to 1, in twenty bars."""
    counts, edges = np.histogram(shares.clip(0, 1), 20, (0, 1), weights=weights)
    y_ticks, top = _round_ticks(counts.max())
    bars = [
        (edge, max(count / top, 0.006), f"{edge:.0%} to {edge + 0.05:.0%}: {count:,.0f}")
        for count, edge in zip(counts, edges, strict=False)
        if count
    ]
    axes = _axes(x_title, {i / 4: f"{i / 4:.0%}" for i in range(5)}, y_title, y_ticks)
    return {"chart": "histogram", "bars": bars, **axes}


def error_curve(error_at: Callable[[Any], Floats], most: float, now: tuple[float, float]) -> Chart:
    """The error against the labels per task on a logarithmic scale, with the present marked."""
    x_ticks, right = _round_ticks(most)
    y_ticks = {1 - i / 4: f"{100 / 10**i:g}%" for i in range(5)}

    def point(count: float, error: float) -> tuple[float, float]:
        return count / right, 1 + math.log10(max(error, 1e-4)) / 4

    counts = np.linspace(1, right, 120)
    errors = error_at(counts)
    points = list(map(point, counts, errors))[: np.count_nonzero(errors >= 1e-4) + 1]
    axes = _axes("labels per task", x_ticks, "expected error", y_ticks)
    return {"chart": "curve", "points": points, "now": point(*now), **axes}


def lines(series: dict[str, list[tuple[float, float]]], x_title: str, y_title: str) -> Chart:
    """Several named curves, each of which has some points."""
    xs, ys = zip(*(point for points in series.values() for point in points), strict=True)
    x_ticks, right = _round_ticks(max(xs))
    power = 10.0 ** math.floor(math.log10(spread := (max(ys) - min(ys)) / 5 or 0.01))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= spread)
    first = math.floor(min(ys) / step)
    n_steps = max(math.ceil(max(ys) / step) - first, 1)
    y_ticks = {i / n_steps: f"{(first + i) * step:g}" for i in range(n_steps + 1)}
    curves = {
        name: [
            (x / right, (y / step - first) / n_steps, f"{name}: {y:.4g} at {x:,}")
            for x, y in points
        ]
        for name, points in series.items()
    }
    return {"chart": "lines", "curves": curves, **_axes(x_title, x_ticks, y_title, y_ticks)}


def heat_map(matrix: Floats, names: Sequence[str]) -> Chart:
    """A confusion matrix [true, given]. Its sizes are in the units of a chart 500 wide."""
    size, longest = len(names), 7 * max(map(len, names))
    width, height = min((448 - longest) // size, 110), max(min(180 // size, 60), 22)
    cells = [(*at, share) for at, share in np.ndenumerate(matrix) if not math.isnan(share)]
    sizes = {"left": 34 + longest, "width": width, "height": height, "is_slanted": longest > width}
    return {"chart": "heat_map", "names": names, "cells": cells, **sizes}


def _axes(x_title: str, x_ticks: Ticks, y_title: str, y_ticks: Ticks) -> Chart:
    return {"x_title": x_title, "x_ticks": x_ticks, "y_title": y_title, "y_ticks": y_ticks}


def _round_ticks(most: float) -> tuple[Ticks, float]:
    """Ticks at round whole numbers, and the last of them, which is at least `most`."""
    power = 10 ** math.floor(math.log10(max(most / 5, 1)))
    step = next(power * factor for factor in (1, 2, 5, 10) if 5 * power * factor >= most)
    n_steps = max(math.ceil(most / step), 1)
    return {i / n_steps: _short(i * step) for i in range(n_steps + 1)}, n_steps * step


def _short(count: int) -> str:
    if count >= 10**6:
        return f"{count / 10**6:g}M"
    return f"{count / 1000:g}k" if count >= 1000 else str(count)
