"""CSV and TSV: by pyarrow where the file is large and regular, and otherwise by the csv module."""

import csv
import io
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

import numpy as np

from .._core.records import RowEncoder
from . import _limits
from ._cells import Cells, from_arrow
from ._errors import FileError, option
from ._table import (
    Header,
    Heading,
    Parsed,
    Score,
    Table,
    filled_width,
    find_heading,
    from_columns,
    padded_row,
)

_LARGE = 2**21
"""The bytes from which pyarrow repays its import."""
_DECLARATION = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)
_QUOTING = 'Inside quotes, write a quote as "".'
_LIMIT_LOCK = threading.RLock()


class Delimited(Table):
    def __init__(self, data: bytes, score: Score, delimiter: str | None, header: Header) -> None:
        super().__init__()
        self._data, self._skipped = data if b"\n" in data else data.replace(b"\r", b"\n"), 0
        if declared := _DECLARATION.match(next(self._text(), "")):
            self._skipped, delimiter = 1, delimiter or declared[1]
        _limit_long_lines(self._data, choices := delimiter or ",\t;|")
        found = {each: self._sample(each, score) for each in choices}
        self._delimiter = max(found, key=lambda each: found[each][0][:2])
        heading, n_lines = found[self._delimiter]
        self._take_header(heading, header)
        self._skipped += n_lines * self.has_header

    def _text(self) -> Iterator[str]:
        return islice(io.TextIOWrapper(io.BytesIO(self._data), "utf-8"), self._skipped, None)

    def _sample(self, delimiter: str, score: Score) -> tuple[Heading, int]:
        """The likeliest header with this delimiter, and the line on which it ends."""
        with _reader(islice(self._text(), 10 * _limits.HEADER_ROWS), delimiter) as reader:
            top = [(x, reader.line_num) for x in islice(filter(None, reader), _limits.HEADER_ROWS)]
        heading = find_heading([row for row, _ in top], score)
        return heading, [*top, ([], 0)][heading.row][1]

    def _parse(self, columns: list[int], group: list[int]) -> Parsed:
        n_lines = int(np.count_nonzero(np.frombuffer(self._data, np.uint8) == ord("\n")))
        n_lines += not self._data.endswith(b"\n")
        _limits.cells(n_lines, len(columns))
        if len(self._data) > _LARGE and (found := self._by_arrow(columns + group, n_lines)):
            self.lines = np.arange(self._skipped + 1, n_lines + 1, dtype=np.uint32)
            return from_columns(found, len(columns))
        # The last line is one that no file holds, so a quote that is left open always takes it in.
        with _reader(chain(self._text(), ["\0"]), self._delimiter) as reader:
            self._encode(reader, encoder := RowEncoder(columns, group))
        return self._from_rows(encoder, self._skipped)

    def _by_arrow(self, columns: list[int], n_lines: int) -> list[Cells] | None:
        """None unless every row is one line of full width, where the two parsers agree."""
        data, names = self._data, [str(at) for at in range(len(self.names))]
        top, wanted = b"".join(islice(io.BytesIO(data), self._skipped)), list(map(str, columns))
        is_open = data[data.rfind(b"\n", 0, -1) :].count(b'"') % 2
        if is_open or len(top.splitlines()) != self._skipped or len(names) > 1000:
            return None
        try:
            from concurrent.futures import ThreadPoolExecutor

            import pyarrow.csv

            types = dict.fromkeys(wanted, "large_string")
            table = pyarrow.csv.read_csv(
                pyarrow.BufferReader(memoryview(data)[len(top) :]),
                pyarrow.csv.ReadOptions(column_names=names),
                pyarrow.csv.ParseOptions(delimiter=self._delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=types, include_columns=wanted
                ),
            )
        except (ImportError, ValueError):
            return None
        with ThreadPoolExecutor(pyarrow.cpu_count()) as pool:  # as many as parsed it
            found = list(pool.map(from_arrow, table.columns))
        if b'"' in data and b" " in data:  # only the csv module sees a quote that follows a space
            texts = "\0".join(chain([""], *(cells.texts for cells in found)))
            if '"' in texts and re.search('\0 +"', texts):
                return None
        return found if self._skipped + len(table) == n_lines else None

    def _encode(self, reader: Any, encoder: RowEncoder) -> None:
        """Rows get the header's width, since many programs leave out the blank cells at the end."""
        width, n_absent, again = len(self.names), 0, enumerate(self._text(), 1)
        while (found := encoder.add_plain(reader, width, reader.line_num))[0] is not None:
            row, first, done, line = found[0], found[1], reader.line_num, found[1] + self._skipped
            if done > first:
                own = islice((text for at, text in again if at >= first), done + 1 - first)
                self._check_quotes(list(own), line)
            if len(row) > width and filled_width(row) > width:
                raise FileError(
                    f"the row has {filled_width(row):,} cells and the header {width:,}. Quote "
                    f"any cell that holds {self._delimiter!r}, or set {option('delimiter')}.",
                    line,
                )
            if row != ["\0"] and (row or self.keep_blank):
                n_absent += max(width - 10 * len(row), 0)
                _limits.at_most(_limits.MAX_ABSENT, n_absent, "absent cells in short rows", line)
                encoder.add(padded_row(row, width), first)

    def _check_quotes(self, lines: list[str], first: int) -> None:
        """A stray quote makes one row of several lines, which would silently lose the others."""
        try:
            next(csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            raise FileError(f"a quoted cell is not closed. {_QUOTING}", first) from None
        if not self.doubts and {x.count(self._delimiter) + 1 for x in lines} == {len(self.names)}:
            self.doubts.append(
                f"quotes make one row of lines {first} to {first + len(lines) - 1}, though each "
                f"looks like a row. If it is, its label is lost. {_QUOTING}"
            )


def _limit_long_lines(data: bytes, delimiters: str) -> None:
    """Before any is parsed. Every line that long crosses a multiple of MAX_COLUMNS."""
    stop = -1
    for at in (at for at in range(0, len(data), _limits.MAX_COLUMNS) if at > stop):
        start, stop = data.rfind(b"\n", 0, at) + 1, data.find(b"\n", at) % (len(data) + 1)
        if stop - start >= _limits.MAX_COLUMNS:
            line, text = data.count(b"\n", 0, start) + 1, data[start:stop].decode()
            _limits.line(len(text), line)
            n_columns = max(map(re.sub('"[^"]*"', "", text).count, delimiters)) + 1
            _limits.at_most(_limits.MAX_COLUMNS, n_columns, "columns", line)


@contextmanager
def _reader(lines: Iterable[str], delimiter: str) -> Iterator[Any]:
    """The csv module has one limit on cells for the whole process, so it is put back after."""
    with _LIMIT_LOCK:
        before = csv.field_size_limit(max(csv.field_size_limit(), _limits.MAX_LINE))
        try:
            yield csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        except csv.Error:
            limit = f"{_limits.MAX_LINE:,} characters"
            raise FileError(f"a quoted cell passes the limit of {limit}. {_QUOTING}") from None
        finally:
            csv.field_size_limit(before)
