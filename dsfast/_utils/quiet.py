"""Silencing another library's warnings while a file is read."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_LOCK = threading.RLock()


@contextmanager
def no_warnings() -> Iterator[None]:
    """One thread at a time: two that overlapped would leave the process's warnings off for good."""
    with _LOCK, warnings.catch_warnings(action="ignore"):
        yield
