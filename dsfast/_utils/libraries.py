"""Using other libraries: importing the optional ones, and silencing their warnings."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from ..errors import MissingExtraError

_LOCK = threading.RLock()


def import_extra(module: str, extra: str) -> Any:
    """The module, or an ImportError with the command that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"this needs {module.partition('.')[0]}. Install it from dsfast's source folder "
            f'with: pip install ".[{extra}]"'
        ) from error


@contextmanager
def no_warnings() -> Iterator[None]:
    """One thread at a time: two that overlapped would leave the process's warnings off for good."""
    with _LOCK, warnings.catch_warnings(action="ignore"):
        yield
