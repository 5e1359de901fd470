"""Small SVG charts. Their colours come from the page's style sheet."""

import math
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import numpy as np

from ..._utils.types import Floats

_WIDTH, _HEIGHT = 500, 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 482, 12, 188

Ticks = dict[float, str]
"""The labels of an axis, by position from 0 to 1."""


class Markup(str):
    """HTML that is safe as it stands. Any other text is escaped on its way into the page."""


def tag(name: str, *children: Any, **attributes: Any) -> Markup:
    """An element. An attribute's underscores become hyphens, and `class_` is class."""
    opening = name
    for key, value in attributes.items():
        text = f"{value:.5g}" if isinstance(value, float) else escape(str(value))
        opening += f' {key.rstrip("_").replace("_", "-")}="{text}"'
    inner = "".join(c if isinstance(c, Markup) else escape(str(c)) for c in children)
    return Markup(f"<{opening}>{inner}</{name}>")


def interval(low: float, middle: float, high: float, alert: bool) -> Markup:
    """An estimate and its interval on a track from 0 to 1, to go in a table's row."""
    x1, cx, x2 = (5 + 130 * float(share) for share in (low, middle, high))
    return tag(
        "svg",
        tag("path", d="M5 7H135M5 3v8M70 3v8M135 3v8", class_="grid"),
        tag("line", x1=x1, x2=x2, y1=7, y2=7, class_="line"),
        tag("circle", cx=cx, cy=7, r=3.5, class_="mark"),
        width=140,
        height=14,
        class_="alert" * alert,
        aria_hidden="true",
    )


def histogram(shares: Floats, x_title: str, y_title: str, weights: Any = None) -> Markup:
    """The spread of numbers from 0 to 1, in twenty bars."""
    counts, edges = np.histogram(shares.clip(0, 1), 20, (0, 1), weights=weights)
    y_ticks, top = _round_ticks(counts.max())
    bars = [
        tag(
            "rect",
            tag("title", f"{edge:.0%} to {edge + 0.05:.0%}: {count:,.0f}"),
            x=_x(edge) + 1,
            y=min(_y(count / top), _BOTTOM - 1.0),
            width=(_RIGHT - _LEFT) / 20 - 2,
            height=max(_BOTTOM - _y(count / top), 1.0),
            class_="mark",
        )
        for count, edge in zip(counts, edges, strict=False)
        if count
    ]
    return _chart(bars, {i / 4: f"{i / 4:.0%}" for i in range(5)}, y_ticks, x_title, y_title)


def error_curve(error_at: Callable[[Any], Floats], most: float, now: tuple[float, float]) -> Markup:
    """The error against the labels a task on a logarithmic scale, with the present marked."""
    x_ticks, right = _round_ticks(most)
    y_ticks = {1 - i / 4: f"{100 / 10**i:g}%" for i in range(5)}

    def height(error: float) -> float:
        return _y(1 + math.log10(max(error, 1e-4)) / 4)

    counts = np.linspace(1, right, 120)
    errors = error_at(counts)
    shown = slice(np.count_nonzero(errors >= 1e-4) + 1)
    points = zip(counts[shown], errors[shown], strict=True)
    line = " ".join(f"{_x(count / right):.1f},{height(error):.1f}" for count, error in points)
    x, y = _x(now[0] / right), height(now[1])
    marks = [
        tag("polyline", points=line, class_="line"),
        tag("circle", cx=x, cy=y, r=5, class_="mark alert"),
        tag("text", "now", x=x + 8, y=y - 7, class_="start ink"),
    ]
    return _chart(marks, x_ticks, y_ticks, "labels a task", "expected error")


def heat_map(matrix: Floats, names: Sequence[str]) -> Markup:
    """A confusion matrix [true, given]."""
    size = len(names)
    left = 34 + 7 * max(map(len, names))
    width, height = min((_RIGHT - left) / size, 110.0), max(min(180 / size, 60.0), 22.0)
    slanted = 7 * max(map(len, names)) > width
    bottom = height * size
    foot = bottom + (left * 0.7 if slanted else 24)
    marks = []
    for (true, given), share in np.ndenumerate(matrix):
        x, y, known = left + given * width, true * height, not math.isnan(share)
        shade = 0.05 + 0.95 * float(share) if known else 0
        cell = {"x": x, "y": y, "width": width - 2, "height": height - 2}
        marks.append(tag("rect", **cell, fill_opacity=shade, class_="mark"))
        if known and share >= 0.005:
            at = {"x": x + width / 2 - 1, "y": y + height / 2 + 3}
            text = f"{share:.0%}" if width > 36 else f"{100 * share:.0f}"
            marks.append(tag("text", text, **at, class_="inverse" if share > 0.7 else "ink"))
    for i, name in enumerate(names):
        x, y = left + (i + 0.5) * width, bottom + 14
        slant = {"class_": "end", "transform": f"rotate(-45 {x:.0f} {y:.0f})"} if slanted else {}
        marks.append(tag("text", name, x=x, y=y, **slant))
        marks.append(tag("text", name, x=left - 8, y=(i + 0.5) * height + 3, class_="end"))
    marks.append(tag("text", "label given", x=left + width * size / 2, y=foot + 12))
    marks.append(tag("text", "true class", transform=f"translate(12 {bottom / 2:.0f}) rotate(-90)"))
    return _svg(marks, foot + 20, "the label given against the true class")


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


def _x(share: float) -> float:
    return float(_LEFT + share * (_RIGHT - _LEFT))


def _y(share: float) -> float:
    return float(_BOTTOM - share * (_BOTTOM - _TOP))


def _chart(marks: list[Markup], xs: Ticks, ys: Ticks, x_title: str, y_title: str) -> Markup:
    axes = [tag("text", text, x=_x(at), y=_BOTTOM + 17) for at, text in xs.items()]
    for at, text in ys.items():
        axes.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=_y(at), y2=_y(at), class_="grid"))
        axes.append(tag("text", text, x=_LEFT - 6, y=_y(at) + 4, class_="end"))
    axes.append(tag("text", x_title, x=_x(0.5), y=_HEIGHT - 5))
    axes.append(tag("text", y_title, transform=f"translate(10 {_y(0.5):.0f}) rotate(-90)"))
    return _svg(axes + marks, _HEIGHT, f"{y_title} against {x_title}")


def _svg(marks: list[Markup], height: float, description: str) -> Markup:
    box = f"0 0 {_WIDTH} {height:.0f}"
    return tag("svg", *marks, viewBox=box, class_="chart", role="img", aria_label=description)
