"""Messages that say where in a file the trouble is, and what settles it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class FileError(ValueError):
    """A fault in a file. `naming` puts the file's name and the line before the message."""

    def __init__(self, message: str, line: Any = None) -> None:
        super().__init__(message)
        self.line = line


@contextmanager
def naming(name: str, unit: str = "line") -> Iterator[None]:
    try:
        yield
    except FileError as error:
        place = name if error.line is None else f"{name}, {unit} {error.line}"
        raise ValueError(f"{place}: {error}") from None


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Around another library's parser, which may raise anything at a damaged file."""
    try:
        yield
    except (FileError, MemoryError):
        raise
    except Exception as error:
        raise FileError(f"it cannot be read as {kind} ({str(error)[:200]!r})") from None


def option(name: str) -> str:
    """An option of `read`, as the command and Python spell it."""
    return f"--{name.replace('_', '-')} (in Python, {name}=)"
