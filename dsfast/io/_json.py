"""JSON Lines, and JSON that is a list of records."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from .._utils.memory import require_memory
from ._cells import Coder, joined
from ._errors import FileError
from ._formats import flatten
from ._table import Chunk, Groups, Table, limit_columns, limit_rows

MAX_RECORD = 2**26
"""The most characters in one record."""

# Numbers stay as they are written, so that 1.10 and a 30-digit identifier survive.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_BETWEEN = re.compile(r"[\s,\[\]\ufeff]*")
_START = re.compile(r'\s*(\[\s*)?(\{\s*["}]|\]\s*$)')
_CHUNK = 2**12


def is_json(text: str) -> bool:
    return _START.match(text) is not None


class Records(Table):
    """The names are not known until the last record, so every field is kept, as a code."""

    def __init__(self, pieces: Iterator[str]) -> None:
        rows = _rows(pieces)
        keys, values, lines, sizes, n_fields = Coder(), Coder(), [], [], 0
        while chunk := list(islice(rows, _CHUNK)):
            lines.append([line for line, _ in chunk])
            sizes.append([len(row) for _, row in chunk])
            keys.add([key for _, row in chunk for key in row])
            values.add([value for _, row in chunk for value in row.values()])
            n_fields += sum(sizes[-1])
            require_memory(40 * n_fields, f"reading {n_fields:,} fields")
        self._lines = joined(lines)
        self._rows = np.repeat(np.arange(len(self._lines)), joined(sizes))
        self._keys, self.names = keys.finish()
        self._values, texts = values.finish()
        self._texts = np.array([*map(_without_surrogates, texts), ""], object)
        limit_columns(len(self.names))

    def chunks(self, groups: Groups, keep_blank: bool) -> Iterator[Chunk]:
        limit_rows(len(self._lines), groups)
        columns = []
        for group in groups:
            slot_of = np.full(len(self.names), -1)
            slot_of[list(group)] = range(len(group))
            slots = slot_of[self._keys]
            wanted = slots >= 0
            codes = np.full((len(self._lines), len(group)), -1, np.int32)
            codes[self._rows[wanted], slots[wanted]] = self._values[wanted]
            columns.append(self._texts[codes.ravel()].tolist())
        yield self._lines, columns


def _without_surrogates(text: str) -> str:
    """JSON can spell half a character, which no output could hold."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _rows(pieces: Iterator[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row with its line, whether lines, commas or brackets divide the records."""
    text, at, counted_to, line, depth, wanted = "", 0, 0, 1, 0, 0
    for piece in chain(pieces, [None]):
        text += piece or ""
        if piece is not None and len(text) < wanted:
            continue
        while True:
            gap = _BETWEEN.match(text, at)[0]  # type: ignore[index]
            if gap != "\n":
                depth += gap.count("[") - gap.count("]")
            at += len(gap)
            line += text.count("\n", counted_to, at)
            counted_to = at
            if at == len(text):
                break
            if text[at] != "{":
                raise FileError("a JSON record must be an object, in braces", line)
            try:
                record, at = _DECODER.raw_decode(text, at)
                rows = flatten(record, line)
            except RecursionError:
                raise FileError("the JSON is nested too deeply", line) from None
            except json.JSONDecodeError as error:
                # A piece may end within a record, so a fault near its end may be none.
                may_go_on = error.msg.startswith("Unterminated") or error.pos > len(text) - 16
                if piece is None or not may_go_on:
                    line += text.count("\n", at, min(error.pos, len(text.rstrip())))
                    raise FileError(f"the JSON is not valid: {error.msg}", line) from None
                if len(text) - at > MAX_RECORD:
                    message = f"the record passes the limit of {MAX_RECORD:,} characters"
                    raise FileError(message, line) from None
                break
            yield from ((line, row) for row in rows)
        text, at, counted_to = text[at:], 0, 0
        wanted = min(2 * len(text), MAX_RECORD + 1)  # a long record is tried only a few times
    if depth:
        raise FileError("the JSON list is not closed, so the file may be cut short", line)
