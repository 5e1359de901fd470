"""CSV files and workbooks: grids of cells, in which the header has to be found."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core import encode
from .._utils.extras import import_extra
from .._utils.memory import require_memory
from .._utils.quiet import no_warnings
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
_AS_IT_IS["skipinitialspace"] = True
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
    widths = [max((at + 1 for at, x in enumerate(row) if x.strip()), default=0) for row in rows]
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
    data, delimiters, n_above = data + b"\n" * (not data.endswith(b"\n")), choices.delimiter, 0
    if declared := _DECLARATION.match(data[:99].decode(errors="ignore")):
        n_above, delimiters = 1, delimiters or declared[1]
    starts = np.append(0, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1)
    for at in np.flatnonzero(np.diff(starts) > MAX_COLUMNS).tolist():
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
    width = max([len(choices.header or ()), *map(len, sample)])
    if not width:
        raise Refusal("it is empty")
    grid = _Grid(data[starts[n_above] :], delimiter, width, sample, n_above)
    names = _names(heading, choices, grid.width)
    grid.check_rows(len(names))
    if choices.header is None:  # without one, a blank line may be a task without labels
        grid.keep(np.diff(starts)[grid.lines - 1] > 1)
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
    """Cells are parsed as bytes of a fixed width, which takes a third of the time of strings."""

    def __init__(self, data: bytes, delimiter: str, width: int, sample: Any, n_above: int) -> None:
        self._delimiter, self.width, self._n_above = delimiter, width, n_above
        self._sign = delimiter if delimiter.isascii() else "\x1f"  # pandas takes only one byte
        self._data = data if delimiter.isascii() else data.replace(delimiter.encode(), b"\x1f")
        self._n_lines, self._rows, self._breaks = data.count(b"\n"), slice(None), np.zeros(0, int)
        longest = (max(map(len, cells)) for cells in zip_longest(*sample[-10:], fillvalue=""))
        self._types = [np.dtype(f"S{min(size + 12, 128) // 8 * 8}") for size in longest]
        self._as_bytes = self._parse(defaultdict(lambda: np.dtype("S8"), enumerate(self._types)))
        self._as_text = cache(lambda: self._parse(object))
        self.lines = np.arange(len(self._as_bytes)) + n_above + 1
        if len(self.lines) < self._n_lines:
            columns = map(self.load, range(self.width))
            breaks = (
                np.array([x.count("\n") for x in texts])[codes] for _, codes, texts in columns
            )
            self._breaks = sum(breaks, 0 * self.lines)
            self.lines += self._breaks.cumsum() - self._breaks

    def _parse(self, types: Any, is_by_line: bool = False) -> Any:
        if (n_cells := self._n_lines * self.width) > MAX_ABSENT:
            n_absent = n_cells - 10 * (self._data.count(self._sign.encode()) + self._n_lines)
            at_most(MAX_ABSENT, n_absent, "absent cells in short rows")
        require_memory(32 * n_cells + 2 * len(self._data), "reading the file")
        # pandas takes the number of columns from a first row, which is put there for that.
        data = self._sign.join(['""'] * self.width).encode() + b"\n" + self._data
        file = _LineByLine(data.decode()) if is_by_line else io.BytesIO(data)
        try:
            return pd.read_csv(file, sep=self._sign, dtype=types, **_AS_IT_IS)[1:]
        except pd.errors.ParserError as error:
            if (wider := re.search(r"saw (\d+)", str(error))) and int(wider[1]) > self.width:
                at_most(MAX_COLUMNS, int(wider[1]), "columns")
                self.width = max(int(wider[1]), self.width * 5 // 4)
                return self._parse(types, is_by_line)
            if "overflow" in str(error) and not is_by_line:
                return self._parse(types, True)
            if "EOF inside" not in str(error):
                raise Refusal(f"it cannot be read as CSV ({error})") from None
        line = self._data.count(b"\n", 0, self._data.replace(b'""', b"  ").rfind(b'"'))
        raise Refusal(f"a quoted cell is not closed. {_QUOTING}", at=self._n_above + line + 1)

    def keep(self, rows: Any) -> None:
        if not rows.all():
            self._rows, self.lines = rows, self.lines[rows]

    def load(self, at: int) -> Stored:
        cells = np.asarray(self._as_bytes[at], self._types[at] if at < len(self._types) else "S8")
        codes, values, _ = encode_column(cells[self._rows], "task")
        if max(map(len, texts := values.tolist()), default=0) < cells.itemsize:
            texts = b"\0".join(texts).decode().split("\0")[: len(texts)]
        else:  # some may have been cut short
            codes, texts = encode.encode_objects(self._as_text()[at][self._rows].tolist())
        if self._sign != self._delimiter:
            texts = [text.replace(self._sign, self._delimiter) for text in texts]
        return None, codes, texts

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
