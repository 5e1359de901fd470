"""Notes and progress, which go to standard error."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .._em.shards import Progress

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_BAR = {"delay": 0.5, "leave": False}  # short work shows nothing, and long work leaves nothing


def printable(text: str) -> str:
    """Without the characters by which text from a file could command the terminal."""
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)


def tell(*lines: str) -> None:
    if sys.stderr is not None:
        with suppress(OSError):  # nobody is listening, which is no reason to lose the output
            sys.stderr.writelines(f"{printable(line)}\n" for line in lines)


def _is_watched() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def fit_progress(method: str) -> Iterator[Progress | None]:
    """A callback for `aggregate` that draws a bar on a terminal."""
    if not _is_watched():
        yield None
        return
    from tqdm import tqdm

    def show(iteration: int, max_iter: int) -> None:
        bar.total = max_iter
        bar.update(iteration - bar.n)

    with tqdm(desc=f"Fitting {method}", **_BAR) as bar:
        yield show


@contextmanager
def read_progress(file: Any, size: int | None) -> Iterator[Any]:
    """The file, which draws a bar on a terminal as it is read."""
    if not _is_watched():
        yield file
        return
    from tqdm import tqdm

    with tqdm.wrapattr(file, "read", total=size, desc="Reading", **_BAR) as watched:
        yield watched
