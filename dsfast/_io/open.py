"""The first stage: from paths or open files to one table. A file's first bytes tell its kind.

CSV files and workbooks are grids of cells, in which the header has to be found. JSON and Parquet
hold records, whose fields have names.
"""

import codecs
import csv
import gzip
import io
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._core import encode
from .._labels.cells import Fault, Refusal
from .._labels.columns import encode_column, ordered_categories
from .._utils.checks import MAX_COUNT
from .._utils.libraries import import_extra, no_warnings
from .._utils.literals import DECODER
from .._utils.memory import require_memory
from .._utils.types import Values
from .._utils.values import preview
from ..errors import InputTypeError
from .formats import KEY, LONG, VOTES, Names, Score
from .options import Choices, advised, located, option, parsing
from .table import (
    HEADER_ROWS,
    MAX_ABSENT,
    MAX_COLUMNS,
    MAX_LINE,
    SHEET_CELLS,
    SHEET_ROWS,
    Part,
    Stored,
    Table,
    at_most,
    concatenated,
    from_cells,
    limit_expansion,
)
from .text import ANSWER_KEYS, NO_CLASS, UNSAVED, as_text, is_shape, trimmed

_PARQUET, _ZIP, _GZIP = b"PAR1\x15", b"PK\x03\x04", b"\x1f\x8b"
_NOT_TEXT = "not text. dsfast reads CSV, TSV, JSON, JSON Lines, Parquet and xlsx, gzipped or not."
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as xlsx or CSV.",
    b"BZh91AY": "compressed with bzip2. Unpack it first.",
    b"\xfd7zXZ": "compressed with xz. Unpack it first.",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it first.",
    bytes(8): _NOT_TEXT,
}
_WIDE_CODECS = [f"utf_{n}{order}" for n in (16, 32) for order in ("", "_le", "_be")]
_NOT_WESTERN = re.compile(
    r"[ÂÃ][\xa0-\xbf]|â€|ðŸ|(?:[Â-ß][^\x00-\x7f]){2}|(?<![A-Za-z\x80-\uffff])"
    r"(?:[À-ÿŒ][^\x00-\x7f\u201d\u2019»…\xa0]|[^\x00-\x7f\u201c\u201e\u2018«¿¡\xa0][À-ÿŒ])[^\x00-\x7f]*+(?![A-Za-z])"
)
"""What Windows-1252 makes of UTF-8, and of the words of other alphabets."""
_DECLARATION = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)
_AS_IT_IS = {"header": None, "na_filter": False, "skip_blank_lines": False, "low_memory": False}
_PIECE, _WIDE = 2**20, 64
"""The bytes that are parsed at once, and the columns past which pandas' cost for each shows."""
_QUOTING = 'Inside quotes, write a quote as "".'
_RANGE = re.compile(rb"""(?:mergeCell|hyperlink)\b[^<>]*?\bref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_JSON_START = re.compile(rb'\s*(\[\s*)?(\{\s*["}]|\]\s*$)')
_COMMENTS = re.compile(rb"(?:\s*+(?:```|//|#).*+\n)++")
_NEXT = re.compile(r"[^\s,\ufeff]")


class Source(NamedTuple):
    name: str
    content: Any
    """Text or bytes, unzipped. A Parquet file that can be read in place stays a file or a path."""


def load_source(file: Any) -> Source:
    if isinstance(file, str | os.PathLike):
        with open(file, "rb") as opened:
            source = load_source(opened)
        return source._replace(content=os.fsdecode(file)) if source.content is opened else source
    if not hasattr(file, "read"):
        raise InputTypeError(f"expected a path or an open file, not a {type(file).__name__}")
    path = getattr(file, "name", None)
    name = os.fsdecode(path) if isinstance(path, str | bytes | os.PathLike) else "the input"
    if getattr(file, "seekable", bool)() and isinstance(file.read(0), bytes) and not file.tell():
        if file.read(len(_PARQUET)) == _PARQUET:
            return Source(name, file)
        file.seek(0)
    with located(lambda _: name):
        data = _read_all(file.read)
        if isinstance(data, str):
            return Source(name, io.StringIO(data))
        if data.startswith(_GZIP):
            with parsing("gzip, so it may be incomplete"):
                data = _read_all(gzip.GzipFile(fileobj=io.BytesIO(data)).read, len(data))
    return Source(name, io.BytesIO(data) if data.startswith(_PARQUET) else data)


def _read_all(read: Callable[[int], Any], packed_size: int = 0) -> Any:
    blocks, size = [], 0
    while block := read(2**22 if packed_size else MAX_LINE + 2):
        if isinstance(block, bytes):
            for mark, kind in _NOT_READ.items():
                if not size and block.startswith(mark):
                    raise Fault(f"it is {kind}")
            if not any(mark in block for mark in b"\n\r{"):  # a stream may never end
                at_most(MAX_LINE, len(block), "characters in a line or a record")
        size += len(block)
        limit_expansion(size, packed_size or size)
        require_memory(4 * size, "reading the file")
        blocks.append(block)
    return blocks[0][:0].join(blocks) if blocks else b""


def open_sources(sources: list[Source], choices: Choices, score: Score) -> Table:
    tables = [_open(source, choices, score) for source in sources]
    if len(tables) == 1:
        return tables[0]
    # A file is called by as little of its path as tells it from the others.
    paths = [Path(re.sub(r"(\.\w+)?(\.gz)?$", "", source.name, count=1)) for source in sources]
    for names in [x.name for x in paths], [x.parent.name for x in paths], [x.name for x in sources]:
        if len(set(names)) == len(names):
            return concatenated(dict(zip(names, tables, strict=True)))
    return concatenated({str(at + 1): table for at, table in enumerate(tables)})


def _open(source: Source, choices: Choices, score: Score) -> Table:
    (name, data), unit = source, "row"
    with located(lambda line: name if line is None else f"{name}, {unit} {line}"):
        if isinstance(data, bytes) and data.startswith(_ZIP):
            table = _read_workbook(data, choices, score)
        elif isinstance(data, bytes | io.StringIO):
            unit = "line"
            data, encoding = _as_utf8(data, choices.encoding)
            if (above := _COMMENTS.match(data)) and _JSON_START.match(data, above.end()):
                raise Fault("it is JSON with a comment or a code fence. Delete that line.", at=1)
            if _JSON_START.match(data):
                table, unit = _read_json(data.decode(), choices, score)
            else:
                table = _read_delimited(data, choices, score)
            table.remarks += [f"in {encoding}"] * bool(encoding)
        else:
            table = _read_parquet(data)
        if not table.names:
            raise Fault("it is empty")
    table.parts = [Part(name, unit, 0, range(len(table.names)))]
    return table


def _as_utf8(data: bytes | io.StringIO, named: str | None) -> tuple[bytes, str]:
    """Also returns the name of the encoding that it had, if that was another."""
    if isinstance(data, io.StringIO):
        data, named = data.getvalue().encode(errors="backslashreplace"), None
    is_plain = data.isascii() and not named and b"\0" not in data
    text, name = ("", "") if is_plain else _decoded(data, named)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Fault(f"it holds a zero byte, so it is {_NOT_TEXT}", at=line)
    data = text.encode(errors="backslashreplace") if name else data
    return data.removeprefix(codecs.BOM_UTF8).rstrip(b"\x1a"), name  # DOS ends a file with Ctrl-Z


def _decoded(data: bytes, named: str | None) -> tuple[str, str]:
    from charset_normalizer import from_bytes, utils

    named = utils.identify_sig_or_bom(data)[0] or (named and codecs.lookup(named).name) or ""
    has_zeros = data.count(b"\0", 0, 1000) > 1  # as delimiters and line ends have in UTF-16
    wide = [x for x in _WIDE_CODECS if x.startswith(named.replace("-", "_")) and has_zeros]
    advice = f"Save it as UTF-8, or name its encoding with {option('encoding')}."
    try:
        if named.replace("-", "_") in _WIDE_CODECS and not wide:
            raise UnicodeError("no byte is zero")
        if not wide:
            return data.decode(named or "utf-8"), named * (named not in ("utf-8", "utf_8"))
    except UnicodeError as error:
        if named:
            raise Fault(f"it is not encoded as {named} ({error}). {advice}") from None
    # The library's own threshold refuses labels such as € or ★★★, and lets short Russian pass.
    found = from_bytes(data, cp_isolation=wide or ["cp1252"], threshold=1e9)
    text = str(min(found, key=lambda match: "\0" in str(match)[:64], default="\0" * bool(wide)))
    if wide:
        return text, "UTF-32" if b"\0\0\0" in data[:8] else "UTF-16"
    if not text or (odd := _NOT_WESTERN.search(text)):
        line = text.count("\n", 0, odd.start()) + 1 if text and odd else None
        raise Refusal(f"some of its text is neither UTF-8 nor Windows-1252. {advice}", at=line)
    return text, "Windows-1252"


@contextmanager
def open_table(file: Any, score: Score, encoding: str | None = None) -> Iterator[Table]:
    """A table that goes with the labels. It has their `encoding`, unless it is UTF-8."""
    with advised():
        source = load_source(file)
        encoding = None if "utf" in str(encoding).lower() else encoding  # which shows by itself
        with suppress(UnicodeError, AttributeError):
            encoding = encoding if "\0" in source.content.decode() else None
        table = _open(source, Choices(encoding=encoding), score)
        with located(table.place):
            yield table


class Heading(NamedTuple):
    score: int
    width: int
    row: int
    names: list[str]
    n_above: int


def _find_heading(rows: list[list[str]], score: Score) -> Heading:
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


def _choose_sheet(scores: dict[str, Any], name: str | None, noun: str) -> str:
    """The one that is named, or else the one whose columns' names fit best."""
    if not scores or name not in (None, *scores):
        raise Fault(f"it has no {noun} {name or ''!r}, only {preview(list(scores), 20)}")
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


def _read_delimited(data: bytes, choices: Choices, score: Score) -> Table:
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
    headings = {each: _find_heading(list(rows.values()), score) for each, rows in samples.items()}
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
                at_most(
                    MAX_ABSENT,
                    n_cells - 10 * n_given(),
                    "cells missing from rows that are too short",
                )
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
                        raise Fault(f"a quoted cell is not closed. {_QUOTING}", at=line) from None

    def _frame(self, data: bytes, width: int, is_by_line: bool) -> Any:
        # A first row of text sets the width, and keeps all cells text faster than dtype=str does.
        data = self._delimiter.join(['"_"'] * width).encode() + b"\n" + data
        if self._sign != self._delimiter:
            data = data.replace(self._delimiter.encode(), self._sign.encode())
        file = _LineByLine(data.decode()) if is_by_line else io.BytesIO(data)
        kind = object if width > _WIDE else None
        return pd.read_csv(file, sep=self._sign, skipinitialspace=True, dtype=kind, **_AS_IT_IS)[1:]

    def load(self, at: int) -> Stored:
        def column(piece: Any) -> Any:
            if at >= piece.shape[1]:
                return np.full(len(piece), "", object)
            return piece[:, at] if isinstance(piece, np.ndarray) else piece[at]

        parts = list(map(column, self._pieces))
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
                raise Fault(
                    f"the row has {self.width + at + 1:,} cells, but the header has "
                    f"{self.width:,}. Quote any cell that holds {self._delimiter!r}, or set "
                    f"{option('delimiter')}.",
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
                    cause = f"a stray quote joins {len(lines)} lines into one row. {_QUOTING}"
                    raise Fault(cause, at=line)


def _read_workbook(data: bytes, choices: Choices, score: Score) -> Table:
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
        headings[title] = _find_heading(grid.tolist(), score)
    title = _choose_sheet({x: each.score for x, each in headings.items()}, choices.sheet, "sheet")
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
        raise Fault("it is a zip archive and not an xlsx workbook. Unzip it first.")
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


def _read_json(text: str, choices: Choices, score: Score) -> tuple[Table, str]:
    """Also returns whether its rows are counted by line or by record."""
    lines, sizes, keys, texts, unit = list[int](), list[int](), [], [], "line"
    remarks, shared = list[str](), dict[str, str]()
    for line, value, size, is_all in _values(text):
        if isinstance(value, dict) and (is_all or all(map(_has_votes, value.values()))):
            value = _records_of(value, choices.sheet, score, remarks)
        records = value if isinstance(value, list) else [value]
        unit = "record" if records is value else unit
        at_most(MAX_LINE, size // max(len(records), 1), "characters in a line or a record", line)
        for number, record in enumerate(records, lines[-1] + 1 if lines else 1):
            if not isinstance(record, dict):
                raise Fault("a JSON record must be an object, in braces", at=line)
            for row in _flattened(record):
                lines.append(line if unit == "line" else number)
                sizes.append(len(row))
                keys += [shared.setdefault(key, key) for key in row]
                texts += [shared.setdefault(x, x) for x in map(as_text, row.values())]
    columns, names = encode.encode_objects(keys)
    rows, names = np.arange(len(lines)).repeat(sizes), [trimmed(as_text(x)) for x in names]
    table = from_cells(names, np.array(lines), rows, columns, texts)
    table.remarks = remarks
    return table, unit


def _values(text: str) -> Iterator[tuple[int, Any, int, bool]]:
    """Each one's line, value and length, and whether it is the only one."""
    end, start, line = 0, 0, 1
    require_memory(4 * len(text) + 100 * text.count(","), "parsing the JSON")
    while found := _NEXT.search(text, end):
        line += text.count("\n", start, found.start())
        start, is_first = found.start(), not end
        try:
            value, end = DECODER.raw_decode(text, start)
        except RecursionError:
            raise Fault("the JSON is nested too deeply", at=line) from None
        except json.JSONDecodeError as error:
            cause = "is not valid" if error.pos < len(text.rstrip()) else "is cut short"
            raise Fault(f"the JSON {cause}: {error.msg}", at=error.lineno) from None
        yield line, value, end - start, is_first and not _NEXT.search(text, end)


def _records_of(whole: dict[str, Any], sheet: str | None, score: Score, remarks: list[str]) -> Any:
    """A file's only object may be one record, be keyed by anything, or have them under a key."""
    if whole.keys() == {"columns", "index", "data"}:  # pandas' "split"
        with parsing("a table"):
            return [dict(zip(whole["columns"], row, strict=True)) for row in whole["data"]]
    names, kinds = Names(list(whole)), {*map(type, whole.values())}
    tasks = [whole[name] for name in names.of(names.matching(*LONG.task))]
    lists = {
        key: x for key, x in whole.items() if isinstance(x, list) and {*map(type, x)} == {dict}
    }
    if len(kinds) == 1 and kinds < {dict, list} and not (lists or _holds_records(whole)):
        rows = {key: x if kinds == {dict} else dict(enumerate(x, 1)) for key, x in whole.items()}
        # pandas writes a frame column by column.
        if tasks and all(str(at).isdecimal() for x in rows.values() for at in x):
            index = dict.fromkeys(at for column in rows.values() for at in column)
            require_memory(100 * len(index) * len(rows), "parsing the JSON")
            return [{name: column.get(at) for name, column in rows.items()} for at in index]
        if kinds == {list} and len({*map(len, rows.values())}) > 1:
            return [{KEY: key, "votes": votes} for key, votes in whole.items()]
        return [{KEY: key} | row for key, row in rows.items()]
    if tasks and (set(lists) <= {*VOTES.split(), "completions", "options"} or "data" in whole):
        return whole
    if len({frozenset(x[0]) for x in lists.values()}) == 1 < len(lists) and sheet is None:
        return [{KEY: key} | record for key, records in lists.items() for record in records]
    inner: dict[str, Any] = lists | {
        key: x
        for key, x in whole.items()
        if isinstance(x, dict) and {*map(type, x.values())} & {dict, list} and not tasks
    }
    if not inner:
        return whole
    first = {key: x[0] if key in lists else next(iter(x.values())) for key, x in inner.items()}
    scores = {key: score(list(x)) if isinstance(x, dict) else -1 for key, x in first.items()}
    remarks.append(f"the records under {(key := _choose_sheet(scores, sheet, 'key'))!r}")
    return inner[key] if key in lists else _records_of(inner[key], None, score, remarks)


def _has_votes(value: Any) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint(VOTES.split())


def _holds_records(whole: dict[str, Any]) -> bool:
    """Whether it only wraps the object that has them, perhaps beside one of metadata."""
    return len(whole) < 3 and any(name in whole for name in ("data", "items", "records", "tasks"))


def _flattened(record: dict[str, Any]) -> list[dict[str, Any]]:
    """The exports that nest their answers, laid out as the columns that the formats name."""
    annotations = record.get("annotations", record.get("completions"))
    try:
        if isinstance(annotations, list) and isinstance(record.get("data"), dict):
            platform = "Label Studio"
            task = {f"data.{key}": value for key, value in record["data"].items()}
            task |= {key: NO_CLASS for key in ("predictions", "drafts") if record.get(key)}
            return [task | {"id": record.get("id")} | _annotation(x) for x in annotations or [{}]]
        if isinstance(record.get("responses"), dict) and isinstance(record.get("fields"), dict):
            platform = "Argilla"
            row = {key: x for key, x in record.items() if key not in ("fields", "responses")}
            for name, answers in record["responses"].items():
                for suffix, key in (("", "value"), (".users", "user_id"), (".status", "status")):
                    row[f"{name}.responses{suffix}"] = [each.get(key) for each in answers]
            return [record["fields"] | row]
    except (AttributeError, LookupError, TypeError):
        raise Fault(
            f"the answers of task {record.get('id')!r} are not in the form that {platform} "
            "exports. Export the full answers, not only their identifiers."
        ) from None
    if "_task_hash" in record and record.get("_session_id") and not record.get("_annotator_id"):
        return [record | {"_annotator_id": record["_session_id"]}]  # older Prodigy has only that
    return [record]


def _annotation(annotation: dict[str, Any]) -> dict[str, Any]:
    worker, action = annotation.get("completed_by"), annotation.get("last_action") or ""
    reviews = [review for review in annotation.get("reviews") or () if isinstance(review, dict)]
    review = max(reversed(reviews), key=lambda each: each.get("created_at") or "", default={})
    is_refused = review.get("accepted") is False and "accepted" not in action
    if isinstance(worker, dict):
        worker = worker.get("email") or worker.get("id")
    row: dict[str, Any] = {
        "completed_by": worker,
        "annotation_id": annotation.get("id"),
        "was_cancelled": bool(annotation.get("was_cancelled") or annotation.get("skipped")),
        "last_action": "rejected" if is_refused else action,
        **{time: annotation.get(time) for time in ("created_at", "updated_at")},
    }
    for entry in annotation.get("result") or ():
        if not ((value := entry.get("value")) and "from_name" in entry):
            continue
        keys = value.keys() & ANSWER_KEYS
        answer = {min(keys): value[min(keys)]} if keys and not is_shape(value) else NO_CLASS
        for prefix in ("result", "ground_truth")[: 1 + bool(annotation.get("ground_truth"))]:
            row.setdefault(f"{prefix}.{entry['from_name']}", []).append(answer)
    return row


def _read_parquet(file: Any) -> Table:
    """A column is read only if it is used."""
    open_file = partial(import_extra("pyarrow.parquet", "parquet").ParquetFile, file)
    packed_size = os.path.getsize(file) if isinstance(file, str) else file.seek(0, 2)
    with parsing("Parquet"):
        plain, chunks = open_file(), dict[str, list[Any]]()
        metadata, schema = plain.metadata, plain.schema_arrow
        at_most(MAX_COLUMNS, len(names := schema.names), "columns")
        at_most(MAX_COUNT, metadata.num_rows, "cells that hold labels")
        require_memory(32 * metadata.num_rows, "reading the file")
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                chunks.setdefault(chunk.path_in_schema, []).append(chunk)
        # A text that repeats is read once. Lists and delta-coded text are limited instead.
        delta = {x for x in chunks for c in chunks[x] if "BYTE_ARRAY" in "".join(c.encodings)}
        coded = set(names).intersection(chunks) - delta
        reader = open_file(metadata=metadata, read_dictionary=list(coded))

        # pandas stores a range of row labels as its ends alone.
        labels = (schema.pandas_metadata or {}).get("index_columns", ())
        spans = [x for x in labels if isinstance(x, dict) and x["name"]]
        index = {str(x["name"]): range(x["start"], x["stop"], x["step"]) for x in spans}
        index = {name: span for name, span in index.items() if len(span) == metadata.num_rows}

    def load(at: int) -> Stored:
        if at >= len(names):
            numbers = map(str, [*index.values()][at - len(names)])
            return None, np.arange(metadata.num_rows, dtype=np.int32), list(numbers)
        name, codes, texts, size = names[at], [np.empty(0, np.int32)], list[str](), 0
        limit_expansion(sum(x.total_uncompressed_size for x in chunks.get(name, ())), packed_size)
        with parsing("Parquet"):
            for batch in reader.iter_batches(2**22 if name in coded else 256, None, [name], False):
                size += 0 if name in coded else max(batch.nbytes - 100 * len(batch), 0)
                limit_expansion(size, packed_size)
                if (cells := batch.column(name)).type.num_fields:  # lists and structs
                    own, values = encode.encode_objects(list(map(as_text, cells.to_pylist())))
                else:
                    own, distinct, _ = column = encode_column(cells, "task")
                    values = column.by_code(distinct.astype(object), None).tolist()
                codes.append(own + len(texts))
                texts += map(as_text, values)
            return None, np.concatenate(codes).reshape(metadata.num_rows), texts

    def order_of(name: str) -> list[str]:
        with parsing("Parquet"):
            return list(map(as_text, ordered_categories(plain.read([name])[0]) or ()))

    ordered = (at for at, each in enumerate(schema) if getattr(each.type, "ordered", False))
    orders: Any = {at: partial(order_of, names[at]) for at in ordered}
    return Table([*names, *index], np.arange(metadata.num_rows) + 1, load, orders=orders)
