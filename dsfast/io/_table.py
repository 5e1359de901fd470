"""What every kind of file is reduced to: named columns of text."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from .._core.records import RowEncoder
from .._utils.types import Flags, Values
from ._cells import Cells, concat_cells, concat_codes, trimmed

Header = list[str] | Literal[False] | None
"""The names of the columns; or False, to number them; or None, to find them in the file."""
Score = Callable[[list[str]], int]
"""How many of the wanted columns a row names, if it is taken as the header."""


class Block(NamedTuple):
    """The cells of several columns that are not blank, row by row. A slot is one of the columns."""

    rows: Values
    slots: Values
    cells: Cells

    def part(self, kept: Flags) -> "Block":
        return (
            self if kept.all() else Block(self.rows[kept], self.slots[kept], self.cells.take(kept))
        )


Parsed = tuple[list[Cells], Block]


class Table(ABC):
    name, unit, has_header = "", "line", True
    lines: Values
    """Of each row, once something is loaded."""
    keep_blank = False
    """Whether a blank line is a row, as it is where rows are known only by their position."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.remarks: list[str] = []
        self.doubts: list[str] = []
        """What deserves a warning."""
        self.left_out: Counter[tuple[str, str]] = Counter()
        """By the noun that is counted, and the reason."""
        self._loaded: dict[int, Cells] = {}

    @abstractmethod
    def _parse(self, columns: list[int], group: list[int]) -> Parsed:
        """These columns, and the group as a block. It sets `lines`."""

    def order_of(self, column: int) -> list[str] | None:
        """The categories of a column that the file itself declares to be ordered."""
        return None

    def load(self, columns: list[int]) -> list[Cells]:
        """Without the spaces around the cells. A column that is asked for again is not reread."""
        if not self._loaded.keys() >= set(columns):
            self.load_block(columns, [])
        return [self._loaded[at] for at in columns]

    def load_block(self, columns: list[int], group: list[int]) -> Block:
        """The group. The columns are loaded in the same pass."""
        new = sorted(set(columns).difference(self._loaded))
        if self._loaded and not (new or group):
            return from_columns([], 0)[1]
        found, block = self._parse(new, group)
        self._loaded.update(zip(new, map(Cells.trimmed, found), strict=True))
        block = block._replace(cells=block.cells.trimmed())
        return block.part(~block.cells.equal(""))

    def _from_rows(self, encoder: RowEncoder, n_skipped: int = 0) -> Parsed:
        self.lines = np.asarray(encoder.lines) + n_skipped
        numberings = [*encoder.columns, encoder.filled]
        *found, filled = (Cells(np.asarray(x.codes), list(x.index)) for x in numberings)
        return found, Block(np.asarray(encoder.rows), np.asarray(encoder.slots), filled)

    def _take_header(self, found: "Heading", header: Header) -> None:
        self.has_header = header is None
        self.left_out["row", "above the header"] = found.n_above * self.has_header
        numbers = [str(number + 1) for number in range(found.widest)]
        self.names = found.names if header is None else header or numbers


def from_columns(found: list[Cells], n_apart: int) -> Parsed:
    """The first few as they are, and the others as a block."""
    rows = [np.flatnonzero(~cells.equal("")) for cells in found[n_apart:]]
    parts = [Cells(x.codes[at], x.texts) for x, at in zip(found[n_apart:], rows, strict=True)]
    slots = np.arange(len(rows)).repeat(np.array(list(map(len, rows)), int))
    all_rows = concat_codes(rows)
    order = all_rows.argsort(kind="stable")
    return found[:n_apart], Block(all_rows[order], slots[order], concat_cells(parts).take(order))


def padded_row(row: list[str], width: int) -> list[str]:
    return row[:width] + [""] * (width - len(row))


def filled_width(row: list[str]) -> int:
    """The length of a row without the blank cells at its end."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)


class Heading(NamedTuple):
    score: int
    width: int
    row: int
    names: list[str]
    n_above: int
    widest: int


def find_heading(rows: list[list[str]], score: Score) -> Heading:
    """Among the first rows, the first of full width, unless another clearly names more."""
    widths = [filled_width(row) for row in rows]
    if not any(widths):
        return Heading(-1, 0, len(rows), [], 0, 0)
    usual = Counter(length for length in reversed(widths) if length).most_common(1)[0][0]
    first = next(at for at, length in enumerate(widths) if length >= usual)
    scores = [score(row[:n]) if n > 1 else 0 for row, n in zip(rows, widths, strict=True)]
    # Labels can be words like "question" and "answer", so a later row must win by more than one.
    at = scores.index(max(scores)) if max(scores) > scores[first] + bool(scores[first]) else first
    names, widest = [trimmed(name) for name in rows[at]], max(map(len, rows))
    return Heading(scores[at], widths[at], at, names, sum(map(bool, widths[:at])), widest)
