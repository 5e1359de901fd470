"""CSV files and workbooks: grids of cells, in which the header has to be found."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.extras import import_extra
from .._utils.memory import require_memory
from .._utils.quiet import no_warnings
from .._utils.types import Values
from .._utils.values import preview
from ..labels.cells import Refusal
from ..labels.columns import encode_column
from ._names import Score
from ._options import Choices, option, parsing
from ._table import (
    HEADER_ROWS,
    MAX_ABSENT,
    MAX_COLUMNS,
    MAX_LINE,
    SHEET_CELLS,
    SHEET_ROWS,
    Stored,
    Table,
    at_most,
    from_cells,
    limit_expansion,
)
from ._text import UNSAVED, as_text, trimmed

_DECLARATION = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)
_AS_IT_IS = {"header": None, "na_filter": False, "skip_blank_lines": False, "low_memory": False}
_PIECE = 2**20
_QUOTING = 'Inside quotes, write a quote as "".'
_RANGE = re.compile(rb"""(?:mergeCell|hyperlink)\b[^<>]*?\bref=["']([A-Z]+\d+:[A-Z]+\d+)""")


class Heading(NamedTuple):
    score: int
    width: int
    row: int
    names: list[str]
    n_above: int


def find_heading(rows: list[list[str]], score: Score) -> Heading:
    """Among the first rows, the first of full width, unless another clearly names more."""
    widths = [next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0) for row in rows]
    if not any(widths):
        return Heading(-1, 0, len(rows), [], 0)
    usual = Counter(length for length in reversed(widths) if length).most_common(1)[0][0]
    first = next(at for at, length in enumerate(widths) if length >= usual)
    scores = [score(row[:n]) if n > 1 else 0 for row, n in zip(rows, widths, strict=True)]
    # Labels can be words like "question" and "answer", so a later row must win by more than one.
    at = scores.index(max(scores)) if max(scores) > scores[first] + bool(scores[first]) else first
    names = [trimmed(name) for name in rows[at]]
    return Heading(scores[at], widths[at], at, names, sum(map(bool, widths[:at])))


def choose_sheet(scores: dict[str, Any], name: str | None, noun: str) -> str:
    """The one that is named, or else the one whose columns' names fit best."""
    if not scores or name not in (None, *scores):
        raise Refusal(f"it has no {noun} {name or ''!r}, only {preview(list(scores), 20)}")
    best = [x for x in scores if scores[x] == max(scores.values())] if name is None else [name]
    if len(best) > 1 and scores[best[0]] >= 0:
        raise Refusal(
            f"the labels could be in any of the {noun}s {preview(best, 20)}. Choose one with "
            f"{option('sheet')}.",
            *(("", {"sheet": each}) for each in best),
        )
    return best[0]


def _headed(table: Table, heading: Heading, choices: Choices) -> Table:
    table.has_header = choices.header is None
    table.left_out["row", "above the header"] = heading.n_above * table.has_header
    return table


def _names(heading: Heading, choices: Choices, width: int) -> list[str]:
    numbers = [str(at + 1) for at in range(width)]
    return heading.names if choices.header is None else list(choices.header or numbers)


def read_delimited(data: bytes, choices: Choices, score: Score) -> Table:
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    data, delimiters, n_above = data if data.endswith(b"\n") else data + b"\n", choices.delimiter, 0
    if declared := _DECLARATION.match(data[:99].decode(errors="ignore")):
        n_above, delimiters = 1, delimiters or declared[1]
    pieces = np.array_split(np.frombuffer(data, np.uint8), range(_PIECE, len(data), _PIECE))
    ends = (np.flatnonzero(x == ord("\n")) + (at * _PIECE + 1) for at, x in enumerate(pieces))
    starts = np.concatenate([[0], *ends])
    sizes = np.diff(starts)
    for at in np.flatnonzero(sizes > MAX_COLUMNS).tolist():
        line = data[starts[at] : starts[at + 1] - 1].decode()
        at_most(MAX_LINE, len(line), "characters in a line or a record", at + 1)
        n_columns = max(map(re.sub('"[^"]*"', "", line).count, delimiters or ",\t;|")) + 1
        at_most(MAX_COLUMNS, n_columns, "columns", at + 1)
    top = data[starts[n_above] : starts[: 10 * HEADER_ROWS][-1]].decode()
    samples = {each: dict(_first_rows(top, each)) for each in delimiters or ",\t;|"}
    headings = {each: find_heading(list(rows.values()), score) for each, rows in samples.items()}
    delimiter = max(headings, key=lambda each: headings[each][:2])
    heading, sample = headings[delimiter], list(samples[delimiter].values())
    if choices.header is None:
        n_above, sample = n_above + [*samples[delimiter], 0][heading.row], sample[heading.row :]
    if not sample:
        raise Refusal("it is empty")
    width = max(len(choices.header or ()), *map(len, sample))
    grid = _Grid(data, starts, n_above, delimiter, width)
    names = _names(heading, choices, grid.width)
    grid.check_rows(len(names))
    if (
        choices.header is None and sizes.min() == 1
    ):  # without one, a blank line may be a task without labels
        grid.keep(sizes[grid.lines - 1] > 1)
    return _headed(Table(names, grid.lines, grid.load), heading, choices)


def _first_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each with the line on which it ends. They are only for finding the delimiter and header."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):  # a very long cell
        yield from ((reader.line_num, row) for row in islice(filter(None, reader), HEADER_ROWS))


class _LineByLine(io.StringIO):
    """pandas overruns its buffer, and says so, when it pads many short rows in one piece."""

    def read(self, size: int | None = -1) -> str:
        return self.readline()


class _Grid:
    """The cells from the line `first` on. `starts` are those of all the lines."""

    def __init__(self, data: bytes, starts: Values, first: int, delimiter: str, width: int) -> None:
        self._data, self._starts, self._delimiter, self.width = data, starts, delimiter, width
        self._sign = delimiter if delimiter.isascii() else "\x1f"  # pandas takes only one byte
        self._pieces, self._rows, self._breaks = list(self._parse(first)), slice(None), starts[:0]
        size = sum(map(len, self._pieces))
        self.lines = np.arange(first + 1, first + 1 + size, dtype=np.int32)
        if first + 1 + size < len(starts):
            columns = map(self.load, range(self.width))
            breaks = (
                np.array([x.count("\n") for x in texts])[codes] for _, codes, texts in columns
            )
            self._breaks = sum(breaks, 0 * self.lines)
            self.lines += self._breaks.cumsum() - self._breaks

    def _parse(self, first: int) -> Iterator[Any]:
        """Some lines at a time. In pieces of its own, pandas would not check every row's width."""
        starts, n_lines, size, is_by_line = self._starts, len(self._starts) - 1, _PIECE, False
        n_given = cache(lambda: self._data.count(self._delimiter.encode()) + n_lines)
        while first < n_lines:
            if (n_cells := n_lines * self.width) > MAX_ABSENT:
                at_most(MAX_ABSENT, n_cells - 10 * n_given(), "absent cells in short rows")
            last = min(int(starts.searchsorted(starts[first] + size + 999 * self.width)), n_lines)
            require_memory((8 * (n_lines - first) + 40 * (last - first)) * self.width, "reading it")
            data = self._data[starts[first] : starts[last]]
            try:
                yield self._piece(data, is_by_line)
                first, size, is_by_line = last, _PIECE, False
            except pd.errors.ParserError as error:
                if (wider := re.search(r"saw (\d+)", str(error))) and int(wider[1]) > self.width:
                    self.width = max(int(wider[1]), self.width * 5 // 4)
                elif "overflow" in str(error) and not is_by_line:
                    is_by_line = True
                elif last < n_lines:
                    size *= 2  # a quoted cell goes on in the next piece
                else:
                    line = first + 1 + data.count(b"\n", 0, data.replace(b'""', b"  ").rfind(b'"'))
                    raise Refusal(f"a quoted cell is not closed. {_QUOTING}", at=line) from None

    def _piece(self, data: bytes, is_by_line: bool) -> Any:
        # A first row of text sets the width, and keeps all cells text faster than dtype=str does.
        data = self._delimiter.join(['"_"'] * self.width).encode() + b"\n" + data
        if self._sign != self._delimiter:
            data = data.replace(self._delimiter.encode(), self._sign.encode())
        file = _LineByLine(data.decode()) if is_by_line else io.BytesIO(data)
        return pd.read_csv(file, sep=self._sign, skipinitialspace=True, **_AS_IT_IS)[1:]

    def keep(self, rows: Any) -> None:
        self._rows, self.lines = rows, self.lines[rows]

    def load(self, at: int) -> Stored:
        parts = [x[at] if at in x else pd.Series("", x.index, x[0].dtype) for x in self._pieces]
        cells = pd.concat(parts, ignore_index=True) if parts else []
        codes, values, _ = encode_column(cells, "task")
        texts = values.tolist()
        if self._sign != self._delimiter:
            texts = [text.replace(self._sign, self._delimiter) for text in texts]
        return None, codes[self._rows], texts

    def check_rows(self, n_names: int) -> None:
        """A stray quote makes one row of several, and a stray delimiter moves cells sideways."""
        if self._breaks.any():
            columns = [self.load(at)[1:] for at in range(self.width)]
            known = [{text.strip() for text in texts} - {""} for _, texts in columns]
            for row in np.flatnonzero(self._breaks).tolist():
                text = self._delimiter.join(texts[codes[row]] for codes, texts in columns[:n_names])
                lines = [line.split(self._delimiter) for line in text.split("\n") if line]
                if all(len(cells) == n_names for cells in lines) and any(
                    cell.strip() in own
                    for cells in lines[1:]
                    for cell, own in zip(cells, known, strict=False)
                ):
                    cause = f"a stray quote makes one row of {len(lines)} lines. {_QUOTING}"
                    raise Refusal(cause, at=self.lines[row])
        for at in reversed(range(n_names, self.width)):
            _, codes, texts = self.load(at)
            if filled := [code for code, text in enumerate(texts) if text.strip()]:
                raise Refusal(
                    f"the row has {at + 1:,} cells and the header {n_names:,}. Quote any cell that "
                    f"holds {self._delimiter!r}, or set {option('delimiter')}.",
                    at=self.lines[(codes == filled[0]).argmax()],
                )


def read_workbook(data: bytes, choices: Choices, score: Score) -> Table:
    openpyxl = import_extra("openpyxl", "xlsx")
    with parsing("xlsx"), no_warnings():  # which are all about styles
        _limit_workbook(data, openpyxl.utils.range_boundaries)
        book = openpyxl.load_workbook(io.BytesIO(data), keep_links=False)
        saved = cache(lambda: openpyxl.load_workbook(io.BytesIO(data), data_only=True))
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        shown = [title for title in sheets if sheets[title].sheet_state == "visible"]
        wanted: Any = [choices.sheet] if choices.sheet in sheets else shown or sheets
        cells = {title: _sheet_cells(sheets[title], saved) for title in wanted}
    headings = {}
    for title, own in cells.items():
        top = own[own.row <= HEADER_ROWS]
        grid = np.full((HEADER_ROWS, top.column.to_numpy().max(initial=0)), "", object)
        grid[top.row - 1, top.column - 1] = top.text
        headings[title] = find_heading(grid.tolist(), score)
    title = choose_sheet({x: each.score for x, each in headings.items()}, choices.sheet, "sheet")
    heading, own = headings[title], cells[title]
    own = own[own.row > heading.row + 1] if choices.header is None else own
    row, column = own.row.to_numpy(), own.column.to_numpy() - 1
    lines = np.unique(row) if choices.header is None else np.arange(row.max(initial=0)) + 1
    # Cells cannot slip sideways as in CSV, so any beyond the header are only remarks.
    names = _names(heading, choices, column.max(initial=-1) + 1)
    table = from_cells(names, lines, lines.searchsorted(row), column, own.text)
    table.remarks += [f"the sheet {title!r}, of {len(sheets)}"] * (len(sheets) > 1)
    return _headed(table, heading, choices)


def _limit_workbook(data: bytes, corners: Any) -> None:
    """Before openpyxl sees it, which makes an object for every cell of a merged or linked range."""
    import zipfile

    archive, n_cells = zipfile.ZipFile(io.BytesIO(data)), 0
    parts = archive.infolist()
    if not any(part.filename.startswith("xl/") for part in parts):
        raise Refusal("it is a zip archive and not an xlsx workbook. Unzip it first.")
    limit_expansion(size := sum(part.file_size for part in parts), len(data))
    for found in (x for part in parts for x in _RANGE.findall(archive.read(part))):
        left, top, right, bottom = corners(found.decode())
        n_cells += (abs(right - left) + 1) * (abs(bottom - top) + 1)
    at_most(SHEET_ROWS, n_cells, "merged cells. Save it as CSV.")
    require_memory(30 * size + 500 * n_cells, "reading the workbook")


def _sheet_cells(sheet: Any, saved: Any) -> Any:
    """A frame of row, column and text. A merged cell covers its rows."""
    from openpyxl.utils.escape import unescape

    at_most(SHEET_ROWS, sheet.max_row, "rows in a sheet")
    at_most(SHEET_CELLS, len(sheet._cells), "cells in a sheet. Save it as CSV.")
    texts = {}
    for place, cell in sheet._cells.items():  # `iter_rows` would create all the blank ones
        value = cell.value
        if cell.data_type == "f":
            cell = saved()[sheet.title].cell(*place)
            value = UNSAVED if cell.value is None and cell.data_type == "n" else cell.value
        if type(value) is int and not cell.number_format.strip("0"):  # as Excel holds 007
            value = str(value).zfill(len(cell.number_format))
        if value is not None:
            texts[place] = "#N/A" if cell.data_type == "e" else as_text(unescape(as_text(value)))
    for left, top, _, bottom in (merged.bounds for merged in sheet.merged_cells.ranges):
        if text := texts.get((top, left)):
            texts.update(((row, left), text) for row in range(top, bottom + 1))
    rows, columns = np.array(list(texts), np.int64).reshape(-1, 2).T
    cells = {"row": rows, "column": columns, "text": pd.Series(list(texts.values()), dtype=object)}
    return pd.DataFrame(cells)
