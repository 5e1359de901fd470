"""What every kind of file is reduced to: named columns of text, as pandas categoricals."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core import encode
from .._labels.cells import Fault
from .._utils.checks import MAX_COUNT
from .._utils.memory import require_memory
from .._utils.types import Codes, Flags, Values
from .._utils.values import expanded
from .formats import FILE, name_key
from .text import trimmed

MAX_LINE = MAX_ABSENT = SHEET_CELLS = 2**26
MAX_COLUMNS, MAX_EXPANSION, SHEET_ROWS, HEADER_ROWS = 2**18, 300, 2**20, 100

Cells = Any
"""A pandas Categorical of text, or a Series of one. Each distinct cell is looked at only once."""
Stored = tuple[Values | None, Codes, list[str]]
"""A column: the rows that have a cell, or None for all; their codes; and each code's text."""


def at_most(limit: int, count: int, what: str, line: int | None = None) -> None:
    if count > limit:
        raise Fault(f"it exceeds the limit of {limit:,} {what}", at=line)


def limit_expansion(size: int, packed_size: int) -> None:
    if size > max(2**24, MAX_EXPANSION * packed_size):
        raise Fault(
            f"it unpacks to over {MAX_EXPANSION} times its size, which is the limit. If you "
            "expect it to be that large, give it as uncompressed text."
        )


def to_cells(codes: Values, texts: list[str]) -> Cells:
    """From a text for each code. Those that are equal become one."""
    if not (index := pd.Index(texts, dtype=object)).is_unique:
        merged, distinct = encode.encode_objects(texts)
        codes, index = expanded(merged, codes), pd.Index(distinct, dtype=object)
    return pd.Categorical.from_codes(codes, dtype=pd.CategoricalDtype(index), validate=False)


def codes_of(cells: Cells) -> Values:
    return (cells.array if isinstance(cells, pd.Series) else cells).codes


def texts_of(cells: Cells) -> list[str]:
    """With any that no row has any more."""
    return cells.dtype.categories.tolist()


def in_use(cells: Cells) -> tuple[Codes, list[str]]:
    """Codes in order of first appearance, and only the texts that they stand for."""
    codes, first_rows = encode.encode_integers(np.ascontiguousarray(codes_of(cells)))
    return codes, cells.dtype.categories.to_numpy()[codes_of(cells)[first_rows]].tolist()


def mapped(cells: Cells, change: Callable[[str], str]) -> Cells:
    old = texts_of(cells)
    return cells if (new := list(map(change, old))) == old else to_cells(codes_of(cells), new)


def where(cells: Cells, test: Callable[[str], object]) -> Flags:
    return expanded(np.fromiter(map(test, texts_of(cells)), bool), codes_of(cells))


def replaced(cells: Cells, rows: Flags, text: str) -> Cells:
    texts = texts_of(cells)
    return to_cells(np.where(rows, np.int32(len(texts)), codes_of(cells)), [*texts, text])


def is_blank(cells: Cells) -> Flags:
    return equals(cells, "")


def equals(cells: Cells, text: str) -> Flags:
    [codes] = (cells.dtype.categories.to_numpy() == text).nonzero()
    return codes_of(cells) == codes[0] if len(codes) else np.zeros(len(cells), bool)


def joint(*columns: Values) -> tuple[Codes, Codes]:
    """A code for each row of several columns of codes, and where each first appears."""
    codes = np.zeros(len(columns[0]), np.int32)
    for column in columns:
        codes, first_rows = encode.encode_integers(codes.astype(np.int64) << 32 | column)
    return codes, first_rows


def first_where(rows: Flags, frame: Any) -> int:
    """The table's row for the first of these rows of a frame."""
    return frame["row"].iloc[rows.argmax()]


def n_distinct(*columns: Values) -> int:
    return len(joint(*columns)[1])


def combined(columns: list[Cells], join: Callable[[list[str]], str]) -> Cells:
    """One text for each row, from its cells in these columns."""
    codes, first_rows = joint(*map(codes_of, columns))
    rows = zip(*(np.asarray(cells[first_rows]) for cells in columns), strict=True)
    return to_cells(codes, [join(list(row)) for row in rows])


class Part(NamedTuple):
    """One of the files of a table."""

    name: str
    unit: str
    start: int
    columns: Iterable[int]


@dataclass(eq=False)
class Table:
    names: list[str]
    lines: Values
    """[row]: where it is in its file."""
    load: Callable[[int], Stored]
    parts: list[Part] = field(default_factory=list)
    has_header: bool = True
    remarks: list[str] = field(default_factory=list)
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By the noun that is counted, and the reason."""
    orders: dict[int, Callable[[], list[str]]] = field(default_factory=dict)
    """The categories of the columns that the file itself declares to be ordered."""
    _loaded: dict[int, Cells] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def name(self) -> str:
        others = len(self.parts) - 1
        return self.parts[0].name + f" and {others:,} more file{'s' * (others > 1)}" * bool(others)

    def place(self, row: int | None) -> str:
        if row is None:
            return self.name
        part = [part for part in self.parts if part.start <= row][-1]
        return f"{part.name}, {part.unit} {self.lines[row]}"

    def __getitem__(self, at: int) -> Cells:
        """A column, without the spaces around its cells."""
        if at not in self._loaded:
            require_memory(8 * len(self) * (len(self._loaded) + 1), "reading the file")
            rows, codes, texts = self.load(at)
            if rows is not None:
                codes, given = np.full(len(self), len(texts), np.int32), codes
                codes[rows], texts = given, [*texts, *[""] * (len(rows) < len(self))]
            self._loaded[at] = to_cells(codes, _trimmed(texts))
        return self._loaded[at]

    def n_distinct(self, columns: list[int], rows: Any = slice(None)) -> int:
        """The combinations of cells that these columns have."""
        return n_distinct(*(codes_of(self[at])[rows] for at in columns))

    def melt(self, columns: list[int]) -> Any:
        """A frame of the cells that are not blank: row, slot (among `columns`) and label."""
        rows, codes, texts = _stacked((self.load(at), 0) for at in columns)
        slots = np.arange(-1, len(columns), dtype=np.int32).repeat(list(map(len, rows)))
        label = to_cells(np.concatenate(codes), texts)
        cells = pd.DataFrame({"row": np.concatenate(rows), "slot": slots, "label": label})
        return cells.sort_values("row", kind="stable", ignore_index=True)


def _trimmed(texts: list[str]) -> list[str]:
    together = "".join(texts)  # at which one look is far quicker
    is_clean = together.isascii() and not any(space in together for space in " \t\n\r\v\f")
    return texts if is_clean else list(map(trimmed, texts))


def _stacked(columns: Iterable[tuple[Stored, int]]) -> tuple[list[Values], list[Values], list[str]]:
    """The rows and codes of the cells that are not blank. Each column comes with its first row."""
    none: Values = np.empty(0, np.int32)
    all_rows, all_codes = [none], [none]
    all_texts, size = list[str](), 0
    for (rows, codes, texts), start in columns:
        texts = _trimmed(texts)
        filled = np.flatnonzero(np.array(list(map(bool, texts)), bool)[codes])
        at_most(MAX_COUNT, size := size + len(filled), "cells that hold labels")
        if size >> 20 != (size - len(filled)) >> 20:
            require_memory(64 * size, "reading the file")
        all_rows.append((filled if rows is None else rows[filled]) + start)
        all_codes.append(codes[filled] + len(all_texts))
        all_texts += texts
    return all_rows, all_codes, all_texts


def from_cells(names: list[str], lines: Values, rows: Values, columns: Values, texts: Any) -> Table:
    """From each cell's row, column and text, so that absent cells take no room."""
    at_most(MAX_COLUMNS, len(names), "columns")
    order = np.lexsort([rows, columns])
    rows, texts = rows[order], np.array(texts, object)[order]
    bounds = np.searchsorted(columns[order], np.arange(len(names) + 1))

    def load(at: int) -> Stored:
        own = slice(bounds[at], bounds[at + 1])
        return rows[own], *encode.encode_objects(texts[own].tolist())

    return Table(names, lines, load)


def concatenated(tables: dict[str, Table]) -> Table:
    """One below the other, with columns matched by name, and one more for the files' names."""
    sources, names = dict[tuple[str, int], list[tuple[Table, int, int]]](), list[str]()
    positions, parts, sizes = dict[tuple[str, int], int](), [], list(map(len, tables.values()))
    for table, start in zip(tables.values(), np.cumsum([0, *sizes]).tolist(), strict=False):
        seen, own = Counter[str](), set()
        for at, name in enumerate(table.names):
            seen[spelling := name if len(name) > 200 else name_key(name) or name] += 1
            if (key := (spelling, seen[spelling])) not in sources:
                sources[key], positions[key] = [], len(names)
                names.append(name)
            sources[key].append((table, at, start))
            own.add(positions[key])
        parts.append(table.parts[0]._replace(start=start, columns=own))
    by_position = list(sources.values())
    at_most(MAX_COLUMNS, len(names), "columns")

    def load(at: int) -> Stored:
        if at == len(names):
            return None, np.arange(len(sizes), dtype=np.int32).repeat(sizes), list(tables)
        rows, codes, texts = _stacked((x.load(own), start) for x, own, start in by_position[at])
        return np.concatenate(rows), np.concatenate(codes), texts

    first, lines = next(iter(tables.values())), np.concatenate([x.lines for x in tables.values()])
    remarks = list(dict.fromkeys(remark for x in tables.values() for remark in x.remarks))
    left_out = sum((table.left_out for table in tables.values()), Counter[tuple[str, str]]())
    return Table([*names, FILE], lines, load, parts, first.has_header, remarks, left_out)
