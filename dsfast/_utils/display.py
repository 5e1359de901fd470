"""A caller's values as text that stays text, the notebook table of a result, and progress bars."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

_MOST_ROWS = 10
_JOINERS = "\u200c\u200d"
"""Persian and emoji need them, and they steer nothing."""


def printable(text: str) -> str:
    """The text with escapes for line breaks, and for characters that would steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in _JOINERS else repr(c)[1:-1] for c in text)


def name(value: Any, limit: int = 40) -> str:
    """A caller's value on one short, printable line."""
    text = str(value)
    text = text if len(text) <= limit else f"{text[: limit // 2]}...{text[3 - limit // 2 :]}"
    return printable(text)


def cell(value: Any, digits: int = 4) -> str:
    if value is None or value != value:
        return "-"
    return f"{value:.{digits}f}" if isinstance(value, float) else name(value)


def progress_bar(total: int, unit: str, is_wanted: bool = True) -> Any:
    """It shows only on a terminal or in a notebook, and leaves nothing behind."""
    from tqdm import tqdm

    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(total=total, unit=unit, leave=False, disable=not (is_wanted and is_watched))


def html_table(
    caption: str, columns: Mapping[str, Any], notes: Iterable[str] = (), most: int = _MOST_ROWS
) -> str:
    """The first rows of these columns."""
    from html import escape

    def row(tag: str, texts: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    rows = [
        row("td", map(cell, x)) for x in zip(*(c[:most] for c in columns.values()), strict=True)
    ]
    n_more = len(next(iter(columns.values()))) - most
    sentences = [f"And {n_more:,} more rows."] * (n_more > 0) + list(notes)
    table = f"<table>{row('th', columns)}{''.join(rows)}</table>"
    return f"<p><b>{escape(caption)}</b></p>{table}" + "".join(
        f"<p>{escape(x)}</p>" for x in sentences
    )
