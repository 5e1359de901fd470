"""Columns of text held as integer codes, so that each distinct cell is looked at once."""

import datetime
import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .._core import encode
from .._utils.types import Codes, Flags, Values
from .._utils.values import expanded
from ..labels.columns import encode_column

_BLANKS = " \t\n\r\x0b\x0c\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"


class Cells(NamedTuple):
    """Row r holds texts[codes[r]]. The texts are distinct, in order of first appearance."""

    codes: Codes
    texts: list[str]

    def take(self, rows: Any) -> "Cells":
        """These rows, given by position or by flag, with only the texts that they use."""
        old = self.codes[rows]
        codes, first_rows = encode.encode_integers(np.ascontiguousarray(old))
        return Cells(codes, [self.texts[code] for code in old[first_rows].tolist()])

    def renamed(self, texts: list[str]) -> "Cells":
        """With a new text for each of the old. Those that are now equal become one."""
        return self if texts == self.texts else merge_equal(self.codes, texts)

    def trimmed(self) -> "Cells":
        if list(map(str.strip, self.texts)) == self.texts and "".join(self.texts).isascii():
            return self  # which is far quicker to see
        return self.renamed(list(map(trimmed, self.texts)))

    def where(self, test: Callable[[str], object]) -> Flags:
        flags = np.fromiter(map(test, self.texts), bool, len(self.texts))
        return expanded(flags, self.codes) if flags.any() else np.zeros(len(self.codes), bool)

    def equal(self, text: str) -> Flags:
        if text not in self.texts:
            return np.zeros(len(self.codes), bool)
        return self.codes == self.texts.index(text)

    def at(self, row: Any) -> str:
        return self.texts[self.codes[row]]


def coded(texts: list[str]) -> Cells:
    return Cells(*encode.encode_objects(texts))


def merge_equal(codes: Codes, texts: list[str]) -> Cells:
    """From a text for each code, of which some may be equal."""
    merged, distinct = encode.encode_objects(texts)
    return Cells(expanded(merged, codes), distinct)


def from_arrow(column: Any) -> Cells:
    if column.type.num_fields:  # lists and structs
        return coded(list(map(as_text, column.to_pylist())))
    codes, values, present = encoded = encode_column(column, "task")
    if present is None and column.type in ("string", "large_string"):
        return Cells(codes, values.tolist())
    texts = encoded.by_code(np.array(list(map(as_text, values.tolist())), object), "")
    return merge_equal(codes, texts.tolist())


def concat_cells(parts: list[Cells]) -> Cells:
    merged, texts = encode.encode_objects([text for part in parts for text in part.texts])
    starts = np.cumsum([0] + [len(part.texts) for part in parts])
    codes = (merged[start:][part.codes] for start, part in zip(starts, parts, strict=False))
    return Cells(concat_codes(codes), texts)


def encode_rows(columns: list[Cells]) -> tuple[Codes, list[list[str]]]:
    """A code for each row of several columns, and the cells of each code."""
    codes = np.zeros(len(columns[0].codes), np.int32)
    for cells in columns:
        codes, first_rows = pairs(codes, cells.codes)
    return codes, [[cells.at(row) for cells in columns] for row in first_rows.tolist()]


def any_filled(columns: list[Cells]) -> Flags:
    return ~np.all([cells.equal("") for cells in columns], axis=0)


def pairs(one: Values, other: Values) -> tuple[Codes, Codes]:
    """A code for each pair of codes, and where each pair first appears."""
    return encode.encode_integers(one.astype(np.int64) << 32 | other)


def concat_codes(parts: Iterable[Any]) -> Values:
    return np.concatenate([np.empty(0, np.int32), *parts])


def trimmed(text: str) -> str:
    return text.strip(_BLANKS)


def as_text(value: Any) -> str:
    """A typed value from JSON, Parquet, a workbook or a caller, as a CSV file would hold it."""
    if isinstance(value, str):  # JSON can spell half a character, which no output could hold
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    if isinstance(value, list | dict):
        return as_text(json.dumps(value, default=str, ensure_ascii=False))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)
