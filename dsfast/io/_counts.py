"""Cells that tick a class, or count its votes."""

from collections.abc import Iterable

import numpy as np

from .._utils.types import Flags, Values
from ._cells import Cells, any_filled
from ._spelling import label_key, without_decimals
from ._table import Block

_MARKS = {"x", "y", "yes", "on", "checked", "selected", "✓", "✔"}


def number_in(text: str) -> int:
    """A count or a tick. -1 for any other text."""
    text = {"true": "1", "false": "0", "": "0"}.get(text.lower(), without_decimals(text))
    return int(text) if text.isdecimal() and len(text) < 12 else -1


def tick_of(cells: Cells, name: str, missing: Iterable[str]) -> str | None:
    """The text that ticks a column, or "" for true or a mere mark. None unless it holds ticks."""
    blanks = {"", *map(label_key, missing)}
    texts = {text for text in cells.texts if text != name and label_key(text) not in blanks}
    if all(0 <= number_in(text) <= 1 for text in texts):
        return "" if texts else None
    if len({text.lower() for text in texts}) == 1 and "" in cells.texts:
        return "" if (mark := min(texts)).lower() in _MARKS else mark
    return None


def numbers_in(cells: Cells) -> Values:
    return np.array(list(map(number_in, cells.texts)), int)[cells.codes]


def is_one_hot(columns: list[Cells]) -> bool:
    """Whether no row has two ticks, and most have one."""
    n_ticks = np.sum([cells.where(lambda x: number_in(x) == 1) for cells in columns], axis=0)
    return bool(n_ticks.max(initial=0) == 1 and n_ticks.sum() >= 0.8 * any_filled(columns).sum())


def are_totals(block: Block, counts: Values, is_count: Flags) -> Flags:
    """Which of three or more columns of counts are, in every row, the sum of the others."""
    rows, slots, _ = block
    counts, size = counts.clip(0) * is_count[slots], len(is_count)
    n_off = np.bincount(slots, 2 * counts != np.bincount(rows, counts)[rows], size)
    has_half = 2 * np.bincount(slots, counts, size) == counts.sum()  # its blank rows are empty
    return (n_off == 0) & has_half & (np.count_nonzero(is_count) > 2)
