"""From a path or an open file to a table, whose kind its first bytes tell."""

import codecs
import gzip
import io
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from .._utils.memory import require_memory
from . import _limits
from ._delimited import Delimited
from ._errors import FileError, naming, option, parsing
from ._json import JSON_START, Records
from ._parquet import Parquet
from ._table import Header, Score, Table

_ENCODINGS = {"utf_8": "UTF-8", "cp1252": "Windows-1252"}
_ENCODINGS |= {f"utf_{n}{order}": f"UTF-{n}" for n in (16, 32) for order in ("", "_le", "_be")}
_PARQUET, _ZIP, _GZIP = b"PAR1\x15", b"PK\x03\x04", b"\x1f\x8b"
_NOT_TEXT = (
    "not text. dsfast reads CSV, TSV, JSON, JSON Lines, Parquet and xlsx, and gzip of those."
)
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as xlsx or CSV.",
    b"BZh91AY": "compressed with bzip2. Unpack it first.",
    b"\xfd7zXZ": "compressed with xz. Unpack it first.",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it first.",
    bytes(8): _NOT_TEXT,
}


@contextmanager
def open_table(
    file: Any,
    score: Score,
    *,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: Header = None,
) -> Iterator[Table]:
    """Within the block, a FileError gets the file's name."""
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n\0'):
        raise ValueError(f"delimiter must be one character, and not a quote: {delimiter!r}")
    with ExitStack() as stack:
        if isinstance(file, str | os.PathLike):
            file = stack.enter_context(open(file, "rb"))
        elif not hasattr(file, "read"):
            raise TypeError(f"expected a path or an open file, not a {type(file).__name__}")
        path = getattr(file, "name", None)
        name = os.fsdecode(path) if isinstance(path, str | bytes | os.PathLike) else "the input"
        stack.enter_context(naming(name))
        (data, encoding), remark = _content(file, encoding), ""
        if data[:5] == _PARQUET:
            table: Table = Parquet(file if data == _PARQUET else io.BytesIO(data))
        elif data[:4] == _ZIP:
            from ._workbook import Workbook  # zipfile is slow to import

            table = Workbook(io.BytesIO(data), score, sheet, header)
        else:
            data, found = _as_utf8(data, encoding)
            is_json = JSON_START.match(data)
            table = Records(data.decode()) if is_json else Delimited(data, score, delimiter, header)
            if found != "UTF-8":
                table.remarks.append(f"in {found}")
                remark = f" (It was read as {found}. To change that, set {option('encoding')}.)"
        if not table.names:
            raise FileError("it is empty")
        table.name = name
        with naming(name, table.unit, remark):
            yield table


def _content(file: Any, encoding: str | None) -> tuple[bytes, str | None]:
    """All of it, unzipped. Of a Parquet file that can be read in place, only the mark."""
    if getattr(file, "seekable", bool)() and isinstance(file.read(0), bytes) and not file.tell():
        if file.read(len(_PARQUET)) == _PARQUET:
            return _PARQUET, None
        file.seek(0)
    data = _read_all(file.read)
    if isinstance(data, str):
        return data.encode(errors="backslashreplace"), "UTF-8"
    if not data.startswith(_GZIP):
        return data, encoding
    with parsing("gzip, so it may be cut short"):
        return _read_all(gzip.GzipFile(fileobj=io.BytesIO(data)).read, len(data)), encoding


def _read_all(read: Callable[[int], Any], packed_size: int = 0) -> Any:
    blocks, size = [], 0
    while block := read(2**22 if packed_size else _limits.MAX_LINE + 2):
        if isinstance(block, bytes):
            for mark, kind in _NOT_READ.items():
                if not size and block.startswith(mark):
                    raise FileError(f"it is {kind}")
            if not any(mark in block for mark in b"\n\r{"):  # a stream may never end
                _limits.line(len(block))
        size += len(block)
        _limits.expansion(size, packed_size or size)
        require_memory(4 * size, "reading the file")
        blocks.append(block)
    return blocks[0][:0].join(blocks) if blocks else b""


def _as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """Also returns the name of the encoding that it had."""
    from charset_normalizer import from_bytes, utils

    try:
        "".encode(encoding or "utf-8")  # refuses the codecs that are not for text, too
    except (LookupError, UnicodeError):
        raise ValueError(f"the encoding {encoding!r} is unknown") from None
    named = utils.identify_sig_or_bom(data)[0] or (encoding and codecs.lookup(encoding).name) or ""
    try:
        if names := [each for each in _ENCODINGS if each.startswith(named.replace("-", "_"))]:
            matches = from_bytes(
                data, cp_isolation=names, threshold=1e9, preemptive_behaviour=False
            )
            # Its own ranking is made for prose, and takes UTF-8 with emoji for Windows-1252.
            match = min(matches, key=_rank, default=None)
            text, name = str(match or data.decode(names[0])), match.encoding if match else names[0]
        else:
            text, name = data.decode(named), named
    except UnicodeError as error:
        raise FileError(
            f"it is not {named or 'UTF-8, UTF-16, UTF-32 or Windows-1252'} ({error}). Save it as "
            f"UTF-8, or name its encoding with {option('encoding')}."
        ) from None
    if "\0" in text:
        raise FileError(
            f"it holds a zero byte, so it is {_NOT_TEXT}", text.count("\n", 0, text.index("\0")) + 1
        )
    data = data if name == "utf_8" else text.encode(errors="backslashreplace")
    # DOS programs end a file with Ctrl-Z.
    return data.removeprefix(codecs.BOM_UTF8).rstrip(b"\x1a"), _ENCODINGS.get(name, name)


def _rank(match: Any) -> tuple[bool, bool, bool]:
    return "\0" in str(match)[:64], match.encoding != "utf_8", match.encoding != "cp1252"
