"""What every kind of file is reduced to: named columns of text."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._utils.checks import MAX_COUNT
from .._utils.memory import require_memory
from .._utils.types import Values
from ._cells import Cells, Coder, joined, trimmed
from ._errors import FileError

MAX_COLUMNS = 2**18
MAX_PADDING = 2**26
"""The most blank cells that may be implied by a file without being in it."""
HEADER_ROWS = 100
"""How many rows from the top the header may be."""

Groups = Sequence[Sequence[int]]
Chunk = tuple[Any, list[list[str]]]
"""Some rows: the line of each, and the cells of each group of columns, row by row."""
Score = Callable[[list[str]], int]
"""How many of the wanted columns a row names, if it is taken as the header."""


class Table(ABC):
    names: list[str]
    unit = "line"
    n_above = 0
    """The rows above the header that are not blank."""
    has_header = True
    """False if the names are the caller's."""

    @abstractmethod
    def chunks(self, groups: Groups, keep_blank: bool) -> Iterator[Chunk]: ...

    def load(self, groups: Groups, keep_blank: bool = False) -> tuple[Values, list[Cells]]:
        """Each row's line, and the cells of each group of columns, row by row. Call it once.

        `keep_blank` is for rows that are known only by their position.
        """
        coders, lines, n_rows = [Coder() for _ in groups], [], 0
        for chunk_lines, columns in self.chunks(groups, keep_blank):
            n_rows += len(chunk_lines)
            limit_rows(n_rows, groups)
            lines.append(np.asarray(chunk_lines, np.uint32))
            for coder, cells in zip(coders, columns, strict=True):
                coder.add(cells)
        return joined(lines), [coder.finish() for coder in coders]


def limit_rows(n_rows: int, groups: Groups) -> None:
    if n_rows * max(map(len, groups)) > MAX_COUNT:
        raise FileError(f"it passes the limit of {MAX_COUNT:,} cells that hold labels")
    require_memory(16 * n_rows * sum(map(len, groups)), f"reading {n_rows:,} rows")


def limit_columns(n_columns: int, line: int | None = None) -> None:
    if n_columns > MAX_COLUMNS:
        raise FileError(f"it passes the limit of {MAX_COLUMNS:,} columns", line)


def pick(cells: list[str], width: int, groups: Groups) -> list[list[str]]:
    """Each group's cells, from those of whole rows laid end to end."""
    return [
        cells[group[0] :: width]
        if len(group) == 1
        else np.array(cells, object).reshape(-1, width)[:, group].ravel().tolist()
        for group in groups
    ]


def padded(row: list[str], width: int) -> list[str]:
    return row[:width] + [""] * (width - len(row))


def span(row: list[str]) -> int:
    """The length of a row without the blank cells at its end."""
    length = len(row)
    while length and not row[length - 1].strip():
        length -= 1
    return length


class Header(NamedTuple):
    score: int
    width: int
    row: int
    names: list[str]
    n_above: int


def find_header(rows: list[list[str]], score: Score) -> Header:
    """Among the first rows, the first of full width, unless another clearly names more."""
    spans = [span(row) for row in rows]
    if not any(spans):
        return Header(-1, 0, len(rows), [], 0)
    usual = Counter(length for length in reversed(spans) if length).most_common(1)[0][0]
    first = next(at for at, length in enumerate(spans) if length >= usual)
    scores = [score(row[:n]) if n > 1 else 0 for row, n in zip(rows, spans, strict=True)]
    # Labels can be words like "question" and "answer", so a later row must win by more than one.
    at = scores.index(max(scores)) if max(scores) > scores[first] + bool(scores[first]) else first
    names = [trimmed(name) for name in rows[at]]
    return Header(scores[at], spans[at], at, names, sum(map(bool, spans[:at])))
