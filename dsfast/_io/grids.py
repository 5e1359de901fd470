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

from .._labels.cells import Refusal
from .._labels.columns import encode_column
from .._utils.extras import import_extra
from .._utils.memory import require_memory
from .._utils.quiet import no_warnings
from .._utils.types import Values
from .._utils.values import preview
from .names import Score
from .options import Choices, option, parsing
from .table import (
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
from .text import UNSAVED, as_text, trimmed

_DECLARATION = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)
_AS_IT_IS = {"header": None, "na_filter": False, "skip_blank_lines": False, "low_memory": False}
_PIECE, _WIDE = 2**20, 64
"""The bytes that are parsed at once, and the columns past which pandas' cost for each shows."""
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
            f"{option('sheet')}. To read several, save each as a file.",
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
    n_names = None if choices.header is False else len(choices.header or heading.names)
    grid = _Grid(data, starts, delimiter, n_names)
    # Without a header, a blank line may be a task without labels.
    lines = grid.parse(n_above, max([1, *map(len, sample[:1])]), choices.header is not None)
    table = Table(_names(heading, choices, grid.width if sample else 0), lines, grid.load)
    return _headed(table, heading, choices)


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
    """A CSV file's cells. `starts` are those of its lines, and `n_names` the header's width."""

    def __init__(self, data: bytes, starts: Values, delimiter: str, n_names: int | None) -> None:
        self._data, self._starts, self._delimiter, self._n_names = data, starts, delimiter, n_names
        self._sign = delimiter if delimiter.isascii() else "\x1f"  # pandas takes only one byte
        self._pieces: list[Any] = []
        self._rows: Any = slice(None)
        self.width = n_names or 1

    def parse(self, first: int, width: int, keeps_blank: bool) -> Values:
        """From this line on. Returns the line of each row."""
        lines, tall = [np.zeros(0, np.int32)], dict[int, list[str]]()
        for start, stop, frame in (
            self._frames(first, max(width, self.width)) if self._n_names != 0 else ()
        ):
            lines.append(np.arange(start + 1, start + 1 + len(frame), dtype=np.int32))
            if len(frame) < stop - start:
                rows = frame.to_numpy().tolist()
                breaks = np.array(["".join(row).count("\n") for row in rows], np.int32)
                lines[-1] += breaks.cumsum() - breaks
                tall |= {lines[-1][at]: rows[at][: self._n_names] for at in np.flatnonzero(breaks)}
            self.width = self._n_names or max(self.width, frame.shape[1])
            self._check_width(frame, lines[-1])
            frame = frame.iloc[:, : self.width]
            self._pieces.append(frame.to_numpy() if frame.shape[1] > _WIDE else frame)
        self._check_quotes(tall)
        found = np.concatenate(lines)
        if not keeps_blank and (sizes := np.diff(self._starts)).min() == 1:
            self._rows = sizes[found - 1] > 1
        return found[self._rows]

    def _frames(self, first: int, least: int) -> Iterator[tuple[int, int, Any]]:
        """Some lines at a time. In pieces of its own, pandas would not check every row's width."""
        starts, n_lines, usual = self._starts, len(self._starts) - 1, (1, least, False, 0)
        n_given = cache(lambda: self._data.count(self._delimiter.encode()) + n_lines)
        size, width, is_by_line, n_narrow = usual
        while first < n_lines:
            if (n_cells := n_lines * self.width) > MAX_ABSENT:
                at_most(MAX_ABSENT, n_cells - 10 * n_given(), "absent cells in short rows")
            last = int(starts.searchsorted(starts[first] + size * (_PIECE + 999 * width)))
            last = min(last, first + size * (n_narrow or max(2**22 // width, 999)), n_lines)
            n_bytes = 8 * (n_lines - first) * self.width + 40 * (last - first) * width
            require_memory(n_bytes, "reading the file")
            data = self._data[starts[first] : starts[last]]
            try:
                yield first, last, self._frame(data, width, is_by_line)
                first, (size, width, is_by_line, n_narrow) = last, usual
            except pd.errors.ParserError as error:
                wider = re.search(r"line (\d+), saw (\d+)", str(error))
                if wider and int(wider[1]) > 999 and not n_narrow:  # the rows before it go first
                    n_narrow = int(wider[1]) - 2
                elif wider and int(wider[2]) > width:
                    width = max(int(wider[2]), width * 5 // 4)
                elif "overflow" in str(error) and not is_by_line:
                    is_by_line = True
                else:
                    quote = data.replace(b'""', b"  ").rfind(b'"')
                    line, size = first + 1 + data.count(b"\n", 0, quote), 2 * size
                    at_most(MAX_LINE, len(data) - quote, f"characters in a cell. {_QUOTING}", line)
                    if last == n_lines:  # or else the cell may end in the next piece
                        raise Refusal(f"a quoted cell is not closed. {_QUOTING}", at=line) from None

    def _frame(self, data: bytes, width: int, is_by_line: bool) -> Any:
        # A first row of text sets the width, and keeps all cells text faster than dtype=str does.
        data = self._delimiter.join(['"_"'] * width).encode() + b"\n" + data
        if self._sign != self._delimiter:
            data = data.replace(self._delimiter.encode(), self._sign.encode())
        file = _LineByLine(data.decode()) if is_by_line else io.BytesIO(data)
        kind = object if width > _WIDE else None
        return pd.read_csv(file, sep=self._sign, skipinitialspace=True, dtype=kind, **_AS_IT_IS)[1:]

    def load(self, at: int) -> Stored:
        parts = [
            np.full(len(x), "", object)
            if at >= x.shape[1]
            else x[:, at]
            if isinstance(x, np.ndarray)
            else x[at]
            for x in self._pieces
        ]
        is_pandas = {*map(type, parts)} == {pd.Series}
        cells = pd.concat(parts) if is_pandas else np.concatenate([[], *parts]).tolist()
        codes, values, _ = encode_column(cells, "task")
        texts = values.tolist()
        if self._sign != self._delimiter:
            texts = [text.replace(self._sign, self._delimiter) for text in texts]
        return None, codes[self._rows], texts

    def _check_width(self, frame: Any, lines: Values) -> None:
        """A stray delimiter moves cells sideways."""
        beyond = frame.iloc[:, self.width :].to_numpy()
        for row, at in np.argwhere(beyond != "")[::-1] if beyond.size else ():
            if beyond[row, at].strip():
                raise Refusal(
                    f"the row has {self.width + at + 1:,} cells and the header {self.width:,}. "
                    f"Quote any cell that holds {self._delimiter!r}, or set {option('delimiter')}.",
                    at=lines[row],
                )

    def _check_quotes(self, tall: dict[int, list[str]]) -> None:
        """A stray quote makes one row of several: each line is full, with its columns' values."""
        known = cache(lambda at: {text.strip() for text in self.load(at)[2]} - {""})
        for line, row in tall.items():
            lines = [x.split(self._sign) for x in self._sign.join(row).split("\n") if x]
            own = [at for at, text in enumerate(row) if "\n" in text]
            if own and lines[1:] and all(len(cells) == len(row) for cells in lines):
                inner = [*enumerate(lines[0])][own[0] + 1 :] + [*enumerate(lines[-1])][: own[-1]]
                inner += [each for cells in lines[1:-1] for each in enumerate(cells)]
                if any(text.strip() in known(at) for at, text in inner):
                    cause = f"a stray quote makes one row of {len(lines)} lines. {_QUOTING}"
                    raise Refusal(cause, at=line)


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
    own = own[(own.text != "#N/A").groupby(own.row).transform("any").astype(bool)]  # all errors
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
