"""The limits on files, which docs/files.md states."""

from .._utils.checks import MAX_COUNT
from .._utils.memory import require_memory
from ._errors import FileError

MAX_LINE = MAX_ABSENT = SHEET_CELLS = 2**26
MAX_COLUMNS = 2**18
MAX_EXPANSION = 300
SHEET_ROWS = 2**20  # Excel's own limit
HEADER_ROWS = 100


def at_most(limit: int, count: int, what: str, line: int | None = None) -> None:
    if count > limit:
        raise FileError(f"it passes the limit of {limit:,} {what}", line)


def line(size: int, at: int | None = None) -> None:
    at_most(MAX_LINE, size, "characters in a line or a record", at)


def cells(n_rows: int, n_columns: int, n_votes: int = 0) -> None:
    at_most(MAX_COUNT, max(n_rows, n_votes), "cells that hold labels")
    require_memory(16 * n_rows * n_columns + 64 * n_votes, "reading the file")


def expansion(size: int, packed_size: int) -> None:
    if size > max(2**24, MAX_EXPANSION * packed_size):
        raise FileError(
            f"it unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
            "If it is what you expect, give it as uncompressed text."
        )
