"""Telling what kind of file this is from its first bytes."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

from ._delimited import Delimited
from ._errors import FileError, naming
from ._json import Records, is_json
from ._source import Source, whole_lines
from ._table import Score, Table

_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as xlsx or CSV.",
    b"BZh91AY": "compressed with bzip2. Unpack it first.",
    b"\xfd7zXZ": "compressed with xz. Unpack it first.",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it first.",
}


def name_of(file: Any) -> str:
    name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    return os.fsdecode(name) if isinstance(name, str | os.PathLike) else "the input"


@contextmanager
def open_table(
    file: Any,
    score: Score,
    *,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: list[str] | None = None,
) -> Iterator[Table]:
    """The table in a path or an open file. Within the block, a FileError gets the file's name."""
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n\0'):
        raise ValueError(f"delimiter must be one character, and not a quote: {delimiter!r}")
    name = name_of(file)
    with ExitStack() as stack:
        if isinstance(file, str | os.PathLike):
            file = stack.enter_context(open(file, "rb"))
        elif not hasattr(file, "read"):
            raise TypeError(f"expected a path or an open file, not a {type(file).__name__}")
        stack.enter_context(naming(name))
        source = Source(file)
        for mark, kind in _NOT_READ.items():
            if source.head.startswith(mark):
                raise FileError(f"it is {kind}")
        if source.head.startswith((b"PAR1\x15", b"PK\x03\x04")):
            table = _binary_table(source, score, sheet, header)
        else:
            pieces = source.text(encoding)
            first = next(pieces, "")
            pieces = chain([first], pieces)
            if is_json(first):
                table = Records(pieces)
            else:
                table = Delimited(whole_lines(pieces), score, delimiter, header)
        if not table.names:
            raise FileError("it is empty")
        with naming(name, table.unit):
            yield table


def _binary_table(
    source: Source, score: Score, sheet: str | None, header: list[str] | None
) -> Table:
    from ._binary import Parquet, Workbook  # zipfile is slow to import

    if source.head.startswith(b"PAR1"):
        return Parquet(source.seekable())
    return Workbook(source.seekable(), score, sheet, header)
