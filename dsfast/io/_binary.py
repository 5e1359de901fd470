"""Parquet files and Excel workbooks, which need an extra."""

import warnings
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from .._utils.extras import import_extra
from .._utils.values import preview
from ._cells import as_text
from ._errors import FileError, option, parsing
from ._source import limit_expansion
from ._table import (
    HEADER_ROWS,
    Chunk,
    Groups,
    Score,
    Table,
    find_header,
    limit_columns,
    limit_rows,
    padded,
    pick,
)

_CELLS_A_CHUNK = 2**17
_SHEET_ROWS = 2**20  # Excel's own limit
_SHEET_CELLS = 2**26


class Parquet(Table):
    unit = "row"

    def __init__(self, file: Any) -> None:
        parquet = import_extra("pyarrow.parquet", "parquet")
        with parsing("Parquet"):
            self._file = parquet.ParquetFile(file)
            self.names = self._file.schema_arrow.names
        limit_columns(len(self.names))

    def chunks(self, groups: Groups, keep_blank: bool) -> Iterator[Chunk]:
        limit_rows(self._file.metadata.num_rows, groups)
        names = list(dict.fromkeys(self.names[at] for group in groups for at in group))
        size, done = max(_CELLS_A_CHUNK // len(names), 256), 0
        with parsing("Parquet"):
            for batch in self._file.iter_batches(size, columns=names, use_threads=False):
                texts = {name: _texts(batch.column(name)) for name in names}
                columns = [np.stack([texts[self.names[at]] for at in each], 1) for each in groups]
                yield np.arange(len(batch)) + done + 1, [each.ravel().tolist() for each in columns]
                done += len(batch)


def _texts(column: Any) -> Any:
    if column.type.num_fields:  # lists and structs, which have no dictionary form
        return np.array([as_text(value) for value in column.to_pylist()], object)
    coded = column.dictionary_encode()
    texts = np.array([*map(as_text, coded.dictionary.to_pylist()), ""], object)
    return texts[coded.indices.cast("int64").fill_null(-1).to_numpy()]


class Workbook(Table):
    unit = "row"

    def __init__(self, file: Any, score: Score, sheet: str | None, names: list[str] | None) -> None:
        with parsing("xlsx"), zipfile.ZipFile(file) as archive:
            parts = archive.infolist()
        if not any(part.filename.startswith("xl/") for part in parts):
            raise FileError("it is a zip archive and not an xlsx workbook. Unzip it first.")
        limit_expansion(sum(p.file_size for p in parts), sum(p.compress_size for p in parts))
        openpyxl = import_extra("openpyxl", "xlsx")
        with parsing("xlsx"), warnings.catch_warnings(action="ignore"):  # all about styles
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            sheets = {each.title: _rows(each) for each in book.worksheets}
        if sheet is not None and sheet not in sheets:
            raise FileError(f"it has no sheet {sheet!r}, only {preview(list(sheets), 20)}")
        tops = {t: list(islice(sheets[t], HEADER_ROWS)) for t in sheets if sheet in (None, t)}
        headers = {title: find_header(rows, score) for title, rows in tops.items()}
        if not headers:
            raise FileError("it has no sheet of cells")
        best = max(header.score for header in headers.values())
        title, *others = (title for title in headers if headers[title].score == best)
        if others and best >= 0:
            raise FileError(
                f"the labels could be on any of the sheets {preview([title, *others], 20)}. "
                f"Choose one with {option('sheet')}."
            )
        self._rows = enumerate(chain(tops[title], sheets[title]), 1)
        self.has_header = names is None
        if names is None:
            names, self.n_above = headers[title].names, headers[title].n_above
            list(islice(self._rows, headers[title].row + 1))
        self.names = names

    def chunks(self, groups: Groups, keep_blank: bool) -> Iterator[Chunk]:
        width = len(self.names)
        while rows := list(islice(self._rows, _CELLS_A_CHUNK // width + 1)):
            # Cells cannot slip sideways as in CSV, so one beyond the header is only a remark.
            kept = {line: padded(row, width) for line, row in rows if row or keep_blank}
            yield list(kept), pick(list(chain.from_iterable(kept.values())), width, groups)


def _rows(sheet: Any) -> Iterator[list[str]]:
    with parsing("xlsx"):
        sheet.reset_dimensions()  # some programs record the wrong size
        n_cells = widest = 0
        for count, row in enumerate(sheet.iter_rows()):
            widest = max(widest, len(row))
            n_cells += widest if row else 0
            if count == _SHEET_ROWS or n_cells > _SHEET_CELLS:
                limits = f"{_SHEET_ROWS:,} rows or {_SHEET_CELLS:,} cells"
                raise FileError(f"a sheet passes the limit of {limits}. Save it as CSV.")
            yield ["" if cell.value is None else _shown(cell) for cell in row]


def _shown(cell: Any) -> str:
    """A cell's text. Excel holds 007 as the number 7 with the format 000."""
    if type(cell.value) is int and not cell.number_format.strip("0"):
        return str(cell.value).zfill(len(cell.number_format))
    return as_text(cell.value)
