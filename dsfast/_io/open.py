"""The first stage: from paths or open files to one table. A file's first bytes tell its kind."""

import codecs
import gzip
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from .._labels.cells import Refusal
from .._utils.memory import require_memory
from ..errors import InputTypeError
from .grids import read_delimited, read_workbook
from .names import Score
from .options import Choices, advised, located, option, parsing
from .records import JSON_START, read_json, read_parquet
from .table import MAX_LINE, Part, Table, at_most, concatenated, limit_expansion

_PARQUET, _ZIP, _GZIP = b"PAR1\x15", b"PK\x03\x04", b"\x1f\x8b"
_NOT_TEXT = "not text. dsfast reads CSV, TSV, JSON, JSON Lines, Parquet and xlsx, gzipped or not."
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as xlsx or CSV.",
    b"BZh91AY": "compressed with bzip2. Unpack it first.",
    b"\xfd7zXZ": "compressed with xz. Unpack it first.",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it first.",
    bytes(8): _NOT_TEXT,
}
_WIDE = [f"utf_{n}{order}" for n in (16, 32) for order in ("", "_le", "_be")]
_NOT_WESTERN = re.compile(
    r"[ÂÃ][\xa0-\xbf]|â€|ðŸ|(?:[Â-ß][^\x00-\x7f]){2}|(?<![A-Za-z\x80-\uffff])"
    r"(?:[À-ÿŒ][^\x00-\x7f\u201d\u2019»…\xa0]|[^\x00-\x7f\u201c\u201e\u2018«¿¡\xa0][À-ÿŒ])[^\x00-\x7f]*+(?![A-Za-z])"
)
"""What Windows-1252 makes of UTF-8, and of the words of other alphabets."""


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
            with parsing("gzip, so it may be cut short"):
                data = _read_all(gzip.GzipFile(fileobj=io.BytesIO(data)).read, len(data))
    return Source(name, io.BytesIO(data) if data.startswith(_PARQUET) else data)


def _read_all(read: Callable[[int], Any], packed_size: int = 0) -> Any:
    blocks, size = [], 0
    while block := read(2**22 if packed_size else MAX_LINE + 2):
        if isinstance(block, bytes):
            for mark, kind in _NOT_READ.items():
                if not size and block.startswith(mark):
                    raise Refusal(f"it is {kind}")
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
            table = read_workbook(data, choices, score)
        elif isinstance(data, bytes | io.StringIO):
            unit = "line"
            data, encoding = _as_utf8(data, choices.encoding)
            if JSON_START.match(data):
                table, unit = read_json(data.decode(), choices, score)
            else:
                table = read_delimited(data, choices, score)
            table.remarks += [f"in {encoding}"] * bool(encoding)
        else:
            table = read_parquet(data)
        if not table.names:
            raise Refusal("it is empty")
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
        raise Refusal(f"it holds a zero byte, so it is {_NOT_TEXT}", at=line)
    data = text.encode(errors="backslashreplace") if name else data
    return data.removeprefix(codecs.BOM_UTF8).rstrip(b"\x1a"), name  # DOS ends a file with Ctrl-Z


def _decoded(data: bytes, named: str | None) -> tuple[str, str]:
    from charset_normalizer import from_bytes, utils

    named = utils.identify_sig_or_bom(data)[0] or (named and codecs.lookup(named).name) or ""
    has_zeros = data.count(b"\0", 0, 1000) > 1  # as delimiters and line ends have in UTF-16
    wide = [x for x in _WIDE if x.startswith(named.replace("-", "_")) and has_zeros]
    advice = f"Save it as UTF-8, or name its encoding with {option('encoding')}."
    try:
        if named.replace("-", "_") in _WIDE and not wide:
            raise UnicodeError("no byte is zero")
        if not wide:
            return data.decode(named or "utf-8"), named * (named not in ("utf-8", "utf_8"))
    except UnicodeError as error:
        if named:
            raise Refusal(f"it is not {named} ({error}). {advice}") from None
    # The library's own threshold refuses labels such as € or ★★★, and lets short Russian pass.
    found = from_bytes(data, cp_isolation=wide or ["cp1252"], threshold=1e9)
    text = str(min(found, key=lambda match: "\0" in str(match)[:64], default="\0" * bool(wide)))
    if wide:
        return text, "UTF-32" if b"\0\0\0" in data[:8] else "UTF-16"
    if not text or (odd := _NOT_WESTERN.search(text)):
        line = text.count("\n", 0, odd.start()) + 1 if text and odd else None
        raise Refusal(f"it is neither UTF-8 nor Windows-1252 throughout. {advice}", at=line)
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
