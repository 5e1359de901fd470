"""Columns of text held as integer codes, so that each distinct cell is looked at once."""

import datetime
import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .._core import encode
from .._utils.types import Codes, Flags, Values

_BLANKS = " \t\n\r\x0b\x0c\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"


class Cells(NamedTuple):
    """Row r holds texts[codes[r]]. The texts are distinct, in order of first appearance."""

    codes: Codes
    texts: list[str]

    def take(self, rows: Values) -> "Cells":
        """These rows, given by position or by flag, with only the texts that they use."""
        if rows.dtype == bool and rows.all():
            return self
        old = self.codes[rows]
        codes, first_rows = encode.encode_integers(old)
        return Cells(codes, [self.texts[code] for code in old[first_rows].tolist()])

    def renamed(self, texts: list[str]) -> "Cells":
        """With a new text for each of the old. Those that are now equal become one."""
        if texts == self.texts:
            return self
        merged, distinct = encode.encode_objects(texts)
        return Cells(merged[self.codes], distinct)

    def where(self, test: Callable[[str], object]) -> Flags:
        return np.fromiter(map(test, self.texts), bool, len(self.texts))[self.codes]

    def equal(self, text: str) -> Flags:
        return self.codes == (self.texts.index(text) if text in self.texts else -1)

    def at(self, row: Any) -> str:
        return self.texts[self.codes[row]]


class Coder:
    """Builds Cells from one chunk after another, in time and memory linear in the rows."""

    def __init__(self) -> None:
        self._texts: list[str] = []  # distinct up to `_n_merged`, then each chunk's own
        self._n_merged = 0
        self._merged: list[Codes] = []
        self._recent: list[Codes] = []

    def add(self, cells: list[str]) -> None:
        codes, distinct = encode.encode_objects(cells)
        codes += len(self._texts)
        self._recent.append(codes)
        self._texts += distinct
        if len(self._texts) > 2 * self._n_merged + 2**18:
            self._merge()

    def _merge(self) -> None:
        merged, self._texts = encode.encode_objects(self._texts)
        self._merged.append(merged[joined(self._recent)])
        self._n_merged, self._recent = len(self._texts), []

    def finish(self) -> Cells:
        """The cells, without the spaces around them."""
        self._merge()
        cells = Cells(joined(self._merged), self._texts)
        self._merged = []
        return cells.renamed([text.strip(_BLANKS) for text in cells.texts])


def joined(parts: Iterable[Any]) -> Values:
    return np.concatenate([np.empty(0, np.int32), *parts])


def trimmed(text: str) -> str:
    return text.strip(_BLANKS)


def as_text(value: Any) -> str:
    """A typed value from JSON, Parquet, a workbook or a caller, as a CSV file would hold it."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    if isinstance(value, list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)
