"""Parquet files."""

from typing import Any

import numpy as np

from .._utils.extras import import_extra
from ..labels.columns import ordered_categories
from . import _limits
from ._cells import Cells, as_text, concat_cells, from_arrow
from ._errors import parsing
from ._table import Parsed, Table, from_columns


class Parquet(Table):
    unit = "row"

    def __init__(self, file: Any) -> None:
        super().__init__()
        self._file, self._open = file, import_extra("pyarrow.parquet", "parquet").ParquetFile
        with parsing("Parquet"):
            self._metadata = self._open(file).metadata
            self.names = self._metadata.schema.to_arrow_schema().names
        _limits.at_most(_limits.MAX_COLUMNS, len(self.names), "columns")

    def _parse(self, columns: list[int], group: list[int]) -> Parsed:
        _limits.cells(self._metadata.num_rows, len(columns) + len(group))
        chunks: dict[str, list[Any]] = {}
        with parsing("Parquet"):
            for part in map(self._metadata.row_group, range(self._metadata.num_row_groups)):
                for chunk in map(part.column, range(part.num_columns)):
                    chunks.setdefault(chunk.path_in_schema, []).append(chunk)
            names = [self.names[at] for at in columns + group]
            found = [self._column(name, chunks.get(name, [])) for name in names]
        self.lines = np.arange(len(found[0].codes)) + 1
        return from_columns(found, len(columns))

    def order_of(self, column: int) -> list[str] | None:
        with parsing("Parquet"):
            file = self._open(self._file, metadata=self._metadata)
            if not getattr(file.schema_arrow.field(column).type, "ordered", False):
                return None
            return list(map(as_text, ordered_categories(file.read([self.names[column]])[0]) or ()))

    def _column(self, name: str, chunks: list[Any]) -> Cells:
        """A text that repeats is read once. Lists and delta-coded text are limited instead."""
        packed_size, parts, size = self._file.seek(0, 2), [], 0
        _limits.expansion(sum(chunk.total_uncompressed_size for chunk in chunks), packed_size)
        is_coded = chunks and not any("BYTE_ARRAY" in x for c in chunks for x in c.encodings)
        coded = [name] if is_coded else None
        file = self._open(self._file, metadata=self._metadata, read_dictionary=coded)
        for batch in file.iter_batches(2**22 if is_coded else 256, None, [name], use_threads=False):
            size += 0 if is_coded else max(batch.nbytes - 100 * len(batch), 0)
            _limits.expansion(size, packed_size)
            parts.append(from_arrow(batch.column(name)))
        return concat_cells(parts)
