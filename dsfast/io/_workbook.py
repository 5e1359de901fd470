"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from .._core.records import RowEncoder
from .._utils.extras import import_extra
from .._utils.quiet import no_warnings
from .._utils.values import preview
from . import _limits
from ._cells import as_text
from ._errors import FileError, option, parsing
from ._table import Header, Parsed, Score, Table, find_heading, padded_row

# openpyxl's streaming reader shows neither merged cells, nor formulas without a saved value.
_MERGED = re.compile(r'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_UNSAVED = re.compile(
    r'<c r="([A-Z]+)\d+"(?![^<]*t="str")[^<]*<f\b[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_ERRORS = "cell", "with a spreadsheet's error"


class Workbook(Table):
    unit = "row"

    def __init__(self, file: Any, score: Score, sheet: str | None, header: Header) -> None:
        super().__init__()
        with parsing("xlsx"):
            archive = zipfile.ZipFile(file)
        parts = archive.infolist()
        if not any(part.filename.startswith("xl/") for part in parts):
            raise FileError("it is a zip archive and not an xlsx workbook. Unzip it first.")
        _limits.expansion(sum(p.file_size for p in parts), sum(p.compress_size for p in parts))
        openpyxl = import_extra("openpyxl", "xlsx")
        self._merged: dict[int, list[tuple[int, int]]] = {}
        """By their first row, the column and the last row of cells that span several."""
        with parsing("xlsx"), no_warnings():  # all about styles
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            self._choose({each.title: each for each in book.worksheets}, score, sheet, header)
            xml = archive.read(self._sheet._worksheet_path).decode(errors="replace")
            index = openpyxl.utils.column_index_from_string
            for column, top, bottom in _MERGED.findall(xml):
                if self._skipped < int(top) < int(bottom):
                    self._merged.setdefault(int(top), []).append((index(column) - 1, int(bottom)))
            unsaved = set(map(index, _UNSAVED.findall(xml)))
        if names := [name for at, name in enumerate(self.names, 1) if at in unsaved]:
            self.doubts.append(
                f"formulas in {preview(names)} have no saved values, so they were read as blank. "
                "Open the workbook in a spreadsheet, and save it."
            )

    def _choose(
        self, sheets: dict[str, Any], score: Score, name: str | None, header: Header
    ) -> None:
        if not sheets or name not in (None, *sheets):
            raise FileError(f"it has no sheet {name or ''!r}, only {preview(list(sheets), 20)}")
        shown = [title for title in sheets if sheets[title].sheet_state == "visible"] or sheets
        headings = {
            title: find_heading(list(islice(self._rows(sheets[title]), _limits.HEADER_ROWS)), score)
            for title in (shown if name is None else [name])
        }
        best = max(heading.score for heading in headings.values())
        title, *others = (title for title in headings if headings[title].score == best)
        if others and best >= 0:
            raise FileError(
                f"the labels could be on any of the sheets {preview([title, *others], 20)}. "
                f"Choose one with {option('sheet')}."
            )
        self._take_header(headings[title], header)
        self._sheet, self._skipped = sheets[title], (headings[title].row + 1) * self.has_header
        self.remarks += [f"the sheet {title!r}, of {len(sheets)}"] * (len(sheets) > 1)

    def _parse(self, columns: list[int], group: list[int]) -> Parsed:
        encoder = RowEncoder(columns, group)
        for line, row in islice(enumerate(self._rows(self._sheet), 1), self._skipped, None):
            if row or self.keep_blank:
                # Cells cannot slip sideways as in CSV, so one beyond the header is only a remark.
                encoder.add(padded_row(row, len(self.names)), line)
        return self._from_rows(encoder)

    def _rows(self, sheet: Any) -> Iterator[list[str]]:
        unescape = import_extra("openpyxl.utils.escape", "xlsx").unescape
        n_cells = widest = self.left_out[_ERRORS] = 0
        tall: list[tuple[int, int, str]] = []
        with parsing("xlsx"):
            sheet.reset_dimensions()  # some programs record the wrong size
            for line, cells in enumerate(sheet.iter_rows(), 1):
                starting, tall = self._merged.get(line, []), [x for x in tall if x[1] >= line]
                widest = max(widest, len(cells), *(at + 1 for at, _ in starting))
                n_cells += max(widest, len(tall)) if cells or tall else 0
                _limits.at_most(_limits.SHEET_ROWS, line, "rows in a sheet")
                _limits.at_most(_limits.SHEET_CELLS, n_cells, "cells in a sheet. Save it as CSV.")
                row = [as_text(unescape(self._shown(cell))) for cell in cells]
                row = padded_row(row, widest) if tall or starting else row
                tall += [(at, last, row[at]) for at, last in starting]
                for at, _, text in tall:
                    row[at] = text
                yield row

    def _shown(self, cell: Any) -> str:
        """A cell's text. Excel holds 007 as the number 7 with the format 000."""
        if cell.data_type == "e":
            self.left_out[_ERRORS] += 1
            return ""
        if type(cell.value) is int and not cell.number_format.strip("0"):
            return str(cell.value).zfill(len(cell.number_format))
        return as_text(cell.value)
