"""Headers that come again further down, where files or sheets were joined end to end."""

from collections.abc import Container

import numpy as np

from .._utils.types import Flags, Values
from ._cells import Cells
from ._errors import FileError
from ._formats import LONG
from ._names import ROLES, Names, squashed
from ._spelling import NUMBER


def long_headers(
    columns: dict[str, Cells], lines: Values, names: Names, sources: dict[str, str]
) -> Flags:
    """The rows whose task, worker and label are three different names of columns."""
    usual = [name for role in ROLES for name in getattr(LONG, role)[0].split()]
    first = [sources[role] for role in ROLES]
    if not all(name and not NUMBER.fullmatch(name) for name in first):  # data may look like them
        return np.all([columns[role].equal(sources[role]) for role in ROLES], axis=0)
    known = {_key(name) for name in names.names + usual if name and not NUMBER.fullmatch(name)}
    rows = np.flatnonzero(_among(columns["label"], known))
    for role in ("worker", "task"):
        rows = rows[_among(columns[role].take(rows), known)]
    again = np.zeros(len(lines), bool)
    for row in rows.tolist():
        found = [columns[role].at(row) for role in ROLES]
        if len(set(found)) == len(ROLES):
            _require_same(found, first, lines[row])
            again[row] = True
    return again


def wide_headers(
    columns: dict[str, Cells], lines: Values, task_name: str | None, raters: list[str]
) -> Flags:
    """The rows that name the task's column and a rater, or else all the raters.

    Raters' names alone prove little, since both they and the labels may be A and B, or 1 and 2.
    """
    labels, shape = columns["label"], (len(lines), len(raters))
    is_name = _among(labels, set(map(_key, raters))).reshape(shape)
    again: Flags = is_name.sum(axis=1) >= (1 if task_name else len(raters))
    rows = np.flatnonzero(again)
    if task_name is not None:
        key = {_key(task_name)}
        has_moved = _among(labels, key).reshape(shape)[rows].any(axis=1)
        again[rows] = has_moved | _among(columns["task"].take(rows), key)
    elif again.all() or is_name[~again].any() or any(len(_key(name)) < 2 for name in raters):
        again[:] = False
    for row in np.flatnonzero(again).tolist():
        found = [labels.at(row * len(raters) + slot) for slot in range(len(raters))]
        _require_same(found, raters, lines[row])
    return again


def _key(name: str) -> str:
    return name if NUMBER.fullmatch(name) else squashed(name) or name


def _among(cells: Cells, keys: Container[str]) -> Flags:
    return cells.where(lambda text: _key(text) in keys)


def _require_same(found: list[str], names: list[str], line: int) -> None:
    for text, name in zip(found, names, strict=True):
        if _key(text) != _key(name):
            raise FileError(
                f"this is another header, with {text!r} where the first has {name!r}. Give every "
                "part of the file the same columns, in the same order.",
                line,
            )
