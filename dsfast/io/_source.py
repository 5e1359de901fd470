"""From a file's bytes to blocks of whole lines: compression, encodings and line ends."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from typing import Any

from .._utils.memory import require_memory
from ._errors import FileError, option

MAX_LINE = 2**26
"""The most characters in a line, and in a cell."""
MAX_EXPANSION = 300
"""How many times its size a compressed file may grow to, once it has passed 16 MiB."""

_BLOCK = 2**17  # small enough that a block's cells stay in the cache
_MARKS = {
    codecs.BOM_UTF8: "UTF-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class Source:
    """A stream, unzipped if need be, whose first bytes are known before it is read."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._counter = _Counter(stream)
        self._is_zipped = self._counter.head.startswith(b"\x1f\x8b")
        self._file: Any = gzip.GzipFile(fileobj=self._counter) if self._is_zipped else self._counter  # type: ignore[call-overload]
        self._size = 0
        self.head = self._read()

    def _read(self) -> bytes:
        try:
            data = self._file.read(_BLOCK)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise FileError(f"the gzip data is damaged or cut short ({error})") from None
        self._size += len(data)
        limit_expansion(self._size, self._counter.size)
        return data

    def _chunks(self) -> Iterator[bytes]:
        yield self.head
        yield from iter(self._read, b"")

    def seekable(self) -> Any:
        """The whole file, for the formats that keep their index at the end."""
        stream = self._stream
        if not self._is_zipped and stream.seekable() and stream.tell() == self._counter.size:
            stream.seek(0)
            return stream
        copy = io.BytesIO()
        for chunk in self._chunks():
            copy.write(chunk)
            require_memory(2 * copy.tell(), "holding the file")
        copy.seek(0)
        return copy

    def text(self, encoding: str | None) -> Iterator[str]:
        """The text, a piece at a time, with a line feed for every kind of line end."""
        return _Decoder(self.head, "utf-8" if self._counter.is_text else encoding).decode(
            self._chunks()
        )


def whole_lines(pieces: Iterator[str]) -> Iterator[str]:
    """The same text, in blocks that each end with a line feed."""
    unfinished: list[str] = []
    for text in pieces:
        lines, end, rest = text.rpartition("\n")
        if sum(map(len, unfinished)) + (text.index("\n") if end else len(text)) > MAX_LINE:
            raise FileError(f"a line passes the limit of {MAX_LINE:,} characters")
        if end:
            yield "".join([*unfinished, lines, end])
            unfinished = []
        unfinished.append(rest)
    if last := "".join(unfinished).rstrip("\x1a"):  # DOS programs end a file with Ctrl-Z
        yield last + "\n"


def limit_expansion(size: int, packed_size: int) -> None:
    if size > max(2**24, MAX_EXPANSION * packed_size):
        raise FileError(
            f"it unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
            "If it is what you expect, give it as uncompressed text."
        )


class _Counter:
    """Reads a binary or text stream as bytes, counts them, and shows the first in advance."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.size, self.is_text, self.head = 0, False, b""
        self.head = self.read(_BLOCK)

    def read(self, size: int) -> bytes:
        data, self.head = self.head[:size], self.head[size:]
        while len(data) < size and (more := self._stream.read(size - len(data))):
            if isinstance(more, str):
                self.is_text, more = True, more.encode(errors="surrogatepass")
            self.size += len(more)
            data += more
        return data


class _Decoder:
    """Without a mark or a named encoding, it is UTF-8 until it proves to be Windows-1252."""

    def __init__(self, head: bytes, encoding: str | None) -> None:
        self._line = 1
        evident = _evident_encoding(head)
        self._encoding = evident or encoding or "UTF-8"
        self._may_change = not (evident or encoding)
        try:
            "".encode(encoding or "utf-8")  # refuses the codecs that are not for text, too
        except (LookupError, UnicodeError):
            raise ValueError(f"the encoding {encoding!r} is unknown") from None
        self._decoder = codecs.getincrementaldecoder(self._encoding)()

    def decode(self, chunks: Iterator[bytes]) -> Iterator[str]:
        line_ends = io.IncrementalNewlineDecoder(None, translate=True)
        chunk, is_first = next(chunks), True
        while chunk:
            following = next(chunks, b"")
            text = line_ends.decode(self._decode(chunk, not following), not following)
            if "\0" in text:
                raise FileError(
                    "this is not text: it holds a zero byte. dsfast reads CSV, TSV, JSON, "
                    "JSON Lines, Parquet and xlsx, and gzip of those.",
                    self._line + text.count("\n", 0, text.index("\0")),
                )
            self._line += text.count("\n")
            yield text.lstrip("\ufeff") if is_first else text
            chunk, is_first = following, False

    def _decode(self, chunk: bytes, final: bool) -> str:
        try:
            text = self._decoder.decode(chunk, final)
        except UnicodeDecodeError as error:
            data = error.object
            if self._may_change and data.decode(errors="ignore").isascii():
                self._encoding, self._may_change = "Windows-1252", False
                self._decoder = codecs.getincrementaldecoder(self._encoding)()
                return self._decode(data, final)
            raise FileError(
                f"the byte {data[error.start]:#04x} is not {self._encoding}. "
                f"Save the file as UTF-8, or name its encoding with {option('encoding')}.",
                self._line + data.count(b"\n", 0, error.start),
            ) from None
        except UnicodeError as error:
            raise FileError(f"it is not {self._encoding} ({error})") from None
        self._may_change &= text.isascii()
        return text


def _evident_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    # A header is mostly Latin letters, and in UTF-16 every other byte of those is zero.
    even, odd = head[0:64:2], head[1:64:2]
    if 0 not in even and 2 * odd.count(0) > len(odd):
        return "utf-16-le"
    if 0 not in odd and 2 * even.count(0) > len(even):
        return "utf-16-be"
    return None
