"""CSV and TSV."""

import csv
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice

import numpy as np

from ._errors import FileError, option
from ._source import MAX_LINE
from ._table import (
    HEADER_ROWS,
    MAX_COLUMNS,
    MAX_PADDING,
    Chunk,
    Groups,
    Header,
    Score,
    Table,
    find_header,
    limit_columns,
    padded,
    pick,
    span,
)

_DELIMITERS = ",\t;|"
_DECLARATION = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)
_LIMIT_LOCK = threading.Lock()


class Delimited(Table):
    def __init__(
        self, blocks: Iterator[str], score: Score, delimiter: str | None, names: list[str] | None
    ) -> None:
        text, self._line = next(blocks, ""), 1
        if declared := _DECLARATION.match(text):
            text, self._line, delimiter = text[declared.end() :], 2, delimiter or declared[1]
        text += next(blocks, "")
        found = {each: _sample(text, each, score) for each in delimiter or _DELIMITERS}
        self._delimiter = max(found, key=lambda each: found[each][0][:2])
        header, n_lines = found[self._delimiter]
        self.has_header = names is None
        if names is None:
            names, self.n_above = header.names, header.n_above
            text, self._line = text.split("\n", n_lines)[-1], self._line + n_lines
        self.names, self._blocks = names, chain([text], blocks)
        self._padding = 0

    def chunks(self, groups: Groups, keep_blank: bool) -> Iterator[Chunk]:
        width = len(self.names)
        for block in self._blocks:
            if block.isspace() and not keep_blank:
                self._line += block.count("\n")
            elif cells := self._split(block):
                first, self._line = self._line, self._line + len(cells) // (width + 1)
                yield np.arange(first, self._line), pick(cells, width + 1, groups)
            else:
                for lines, cells in self._parse(block, keep_blank):
                    yield lines, pick(cells, width, groups)

    def _split(self, block: str) -> list[str] | None:
        """The cells of a block that needs no parser: no quotes, and every row of full width.

        Each row's line feed follows it as one more cell, which shows that the rows line up.
        """
        delimiter, width = self._delimiter, len(self.names)
        if '"' in block:
            return None
        marked = block.replace("\n", f"{delimiter}\n{delimiter}")
        n_lines = (len(marked) - len(block)) // 2
        cells = marked.split(delimiter, n_lines * (width + 1))
        if cells.pop() or cells[width :: width + 1].count("\n") != n_lines:
            return None
        return cells

    def _parse(self, block: str, keep_blank: bool) -> Iterator[tuple[list[int], list[str]]]:
        """The rows of this block, and of the next if a quoted cell runs on into it."""
        delimiter, width, first = self._delimiter, len(self.names), self._line
        source = _Lines(block, self._blocks, delimiter, first)
        reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True)
        while reader.line_num < source.count:
            lines: list[int] = []
            cells: list[str] = []
            with _long_cells():
                while (done := reader.line_num) < source.count and len(cells) < MAX_COLUMNS:
                    try:
                        row = next(reader)
                    except csv.Error as error:
                        row = _mended(source.text(done, reader.line_num), delimiter)
                        if not row:
                            raise _quote_error(error, first + done) from None
                    if row or keep_blank:
                        lines.append(first + done)
                        cells += row if len(row) == width else self._fitted(row, first + done)
            yield lines, cells
        self._line += reader.line_num

    def _fitted(self, row: list[str], line: int) -> list[str]:
        """The row at the header's width. Many programs leave out the blank cells at its end."""
        width = len(self.names)
        if len(row) > width and span(row) > width:
            raise FileError(
                f"the row has {span(row):,} cells and the header {width:,}. Quote any cell that "
                f"holds {self._delimiter!r}, or set {option('delimiter')}.",
                line,
            )
        self._padding += max(width - 10 * len(row), 0)
        if self._padding > MAX_PADDING:
            raise FileError(f"its short rows pass the limit of {MAX_PADDING:,} absent cells", line)
        return padded(row, width)


class _Lines:
    """The lines of a block, and of as many more blocks as the parser asks for."""

    def __init__(self, block: str, more: Iterator[str], delimiter: str, first: int) -> None:
        self._more, self._delimiter, self._first = more, delimiter, first
        self.count = 0
        self._latest = self._divide(block)

    def __iter__(self) -> Iterator[str]:
        return chain(self._latest, chain.from_iterable(map(self._divide, self._more)))

    def _divide(self, block: str) -> list[str]:
        self._latest = [line + "\n" for line in block.split("\n")[:-1]]
        if len(block) > MAX_COLUMNS:
            for at, line in enumerate(self._latest, self._first + self.count):
                _limit_width(line, self._delimiter, at)
        self.count += len(self._latest)
        return self._latest

    def text(self, start: int, stop: int) -> str:
        """The line `start`, if the range holds no other."""
        return self._latest[start - self.count] if stop == start + 1 else ""


def _limit_width(line: str, delimiter: str, at: int | None) -> None:
    if len(line) > MAX_COLUMNS and line.count(delimiter) >= MAX_COLUMNS:
        limit_columns(re.sub('"[^"]*"', "", line).count(delimiter) + 1, at)


def _mended(line: str, delimiter: str) -> list[str]:
    """A row in which text follows a closing quote, as a spreadsheet reads it. Else nothing."""
    with suppress(csv.Error):
        row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        if row and not row[-1].endswith("\n"):
            return row
    return []


def _quote_error(error: csv.Error, line: int) -> FileError:
    cause = (
        f"passes the limit of {MAX_LINE:,} characters" if "limit" in str(error) else "is not closed"
    )
    return FileError(f'a quoted cell {cause}. Inside quotes, write a quote as "".', line)


def _sample(text: str, delimiter: str, score: Score) -> tuple[Header, int]:
    """The likeliest header with this delimiter, and the line on which it ends."""
    lines = [line + "\n" for line in text.split("\n", 10 * HEADER_ROWS)[:-1]]
    for line in lines:
        _limit_width(line, delimiter, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, ends = [], []
    with _long_cells(), suppress(csv.Error):
        for row in islice(filter(None, reader), HEADER_ROWS):
            rows.append(row)
            ends.append(reader.line_num)
    header = find_header(rows, score)
    return header, [*ends, 0][header.row]


@contextmanager
def _long_cells() -> Iterator[None]:
    """The csv module has one limit on cells for the whole process, so it is put back after."""
    with _LIMIT_LOCK:
        before = csv.field_size_limit()
        csv.field_size_limit(max(before, MAX_LINE))
        try:
            yield
        finally:
            csv.field_size_limit(before)
