"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from .._utils.literals import DECODER
from .._utils.memory import require_memory
from . import _limits
from ._cells import Cells, as_text, coded, concat_cells, concat_codes, merge_equal
from ._errors import FileError
from ._formats import VOTES
from ._nested import flatten
from ._table import Block, Parsed, Table

JSON_START = re.compile(rb'\s*(\[\s*)?(\{\s*["}]|\]\s*$)')
_NEXT = re.compile(r"[^\s,\ufeff]")


class Records(Table):
    """The names are not known until the last record, so every field is kept, as a code."""

    def __init__(self, text: str) -> None:
        super().__init__()
        rows, keys, values, lines, sizes = self._rows(text), [], [], [], []
        while chunk := list(islice(rows, 2**12)):
            lines.append([line for line, _ in chunk])
            sizes.append([len(row) for _, row in chunk])
            keys.append(coded([key for _, row in chunk for key in row]))
            values.append(coded([as_text(value) for _, row in chunk for value in row.values()]))
        self.lines, self._values = concat_codes(lines), concat_cells(values)
        self._row = np.repeat(np.arange(len(self.lines)), concat_codes(sizes))
        self._key, self.names = concat_cells(keys).trimmed()
        _limits.at_most(_limits.MAX_COLUMNS, len(self.names), "columns")

    def _rows(self, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each row with its line, or in a list with the number of its record."""
        n_commas = text.count(",") if text.lstrip()[0] == "[" else 0  # a list is parsed whole
        require_memory(4 * len(text) + 200 * n_commas, "parsing the JSON")
        end, counted_to, line, n_records = 0, 0, 1, 0
        while found := _NEXT.search(text, end):
            line, counted_to = line + text.count("\n", counted_to, found.start()), found.start()
            try:
                value, end = DECODER.raw_decode(text, counted_to)
            except RecursionError:
                raise FileError("the JSON is nested too deeply", line) from None
            except json.JSONDecodeError as error:
                cause = "is not valid" if error.pos < len(text.rstrip()) else "is cut short"
                raise FileError(f"the JSON {cause}: {error.msg}", error.lineno) from None
            if isinstance(value, dict) and {*map(type, value.values())} == {dict}:
                if all(not record.keys().isdisjoint(VOTES.split()) for record in value.values()):
                    value = [{"id": key} | record for key, record in value.items()]
                elif not n_records and not _NEXT.search(text, end):
                    raise FileError(
                        "it is one JSON object of objects, whose keys could be tasks, workers or "
                        "columns. Save it as a list of records (in pandas, orient='records')."
                    )
            records = value if isinstance(value, list) else [value]
            self.unit = "record" if records is value else self.unit
            _limits.line((end - counted_to) // max(len(records), 1), line)
            for record in records:
                n_records += 1
                if not isinstance(record, dict):
                    raise FileError("a JSON record must be an object, in braces", line)
                yield from (
                    (line if self.unit == "line" else n_records, x) for x in flatten(record)
                )

    def _parse(self, columns: list[int], group: list[int]) -> Parsed:
        _limits.cells(len(self.lines), len(columns))
        texts, found = [*self._values.texts, ""], []
        for at in columns:
            codes, fields = np.full(len(self.lines), -1, np.int32), self._key == at
            codes[self._row[fields]] = self._values.codes[fields]
            cells = Cells(codes, texts).take(slice(None))
            found.append(merge_equal(cells.codes, cells.texts))
        slot_of = np.full(len(self.names), -1)
        slot_of[group] = range(len(group))
        slots = slot_of[self._key]
        fields = np.flatnonzero(slots >= 0)
        fields = fields[np.lexsort([slots[fields], self._row[fields]])]
        return found, Block(self._row[fields], slots[fields], self._values.take(fields))
