"""Messages that say where in a file the trouble is, and what settles it."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._utils.values import preview


class FileError(ValueError):
    """A fault in a file. `naming` puts the file's name and the line before the message."""

    def __init__(self, message: str, line: Any = None) -> None:
        super().__init__(message)
        self.line = line


@contextmanager
def naming(name: str, unit: str = "line", remark: str = "") -> Iterator[None]:
    try:
        yield
    except FileError as error:
        place = name if error.line is None else f"{name}, {unit} {error.line}"
        raise ValueError(f"{place}: {error}{remark}") from None


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Around another library's parser, which may raise anything at a damaged file."""
    try:
        yield
    except (FileError, MemoryError):
        raise
    except Exception as error:
        raise FileError(f"it cannot be read as {kind} ({str(error)[:200]!r})") from None


def ambiguous(role: str, columns: list[str], advice: str = "") -> FileError:
    flags = " or ".join(f"--{role} {shlex.quote(name[:200])}" for name in columns[:4])
    return FileError(
        f"the {role} could be in any of the columns {preview(columns, 30)}. Choose one, as with "
        f"{flags} (in Python, {role}=).{advice}"
        + " To answer each as a question, set --questions all (in Python, read_questions)."
        * (role == "label")
    )


def option(name: str, *values: str) -> str:
    """An option of `read`, as the command and Python spell it, with its values if they are few."""
    flag = f"--{name.replace('_', '-')}"
    listed = ",".join(f'"{x}"' if "," in x and len(values) > 1 else x for x in values)
    if not values or len(listed) > 500:
        return f"{flag} (in Python, {name}=)"
    argument = values[0] if len(values) == 1 else list(values)
    return f"{flag} {shlex.quote(listed)} (in Python, {name}={argument!r})"
