"""The caller's own identifiers and labels: keeping, ordering and finding them."""

from collections.abc import Container
from numbers import Number
from typing import Any

import numpy as np

from .._core.encode import plain_array
from .memory import require_memory
from .types import Values

_PIECE = 2**15
_NATIVE: dict[type, type] = {int: np.int64, float: np.float64, bool: np.bool_}


def read_only(array: Values) -> Values:
    """A view to hand out. Even its shape is its own, so nothing done to it changes our sizes."""
    view = array.view()
    view.setflags(write=False)
    return view


def expanded(values: Values, index: Values) -> Values:
    """values[index] for trusted indices, in pieces, since NumPy first widens them to 64 bits."""
    if len(index) <= _PIECE:
        return values.take(index, 0)
    out = np.empty((len(index), *values.shape[1:]), values.dtype)
    for first in range(0, len(index), _PIECE):
        values.take(index[first : first + _PIECE], 0, out[first : first + _PIECE], "clip")
    return out


def unrolled(codes: Values, lengths: list[int] | Values) -> tuple[Values, Values]:
    """Where each row has the code of a list: each item's row, and its place in all the lists."""
    by_code = np.array(lengths, np.int64)
    sizes = by_code[codes]
    require_memory(64 * int(sizes.sum()), f"{sizes.sum():,} listed labels")
    shift = (by_code.cumsum()[codes] - sizes.cumsum()).repeat(sizes)
    return np.arange(len(codes)).repeat(sizes), np.arange(len(shift)) + shift


def members(group: Values, n_groups: int) -> list[Any]:
    """Each group's positions, in order, as an index. The group -1 is left out."""
    if n_groups == 1 and not group.any():
        return [slice(None)]
    order = group.argsort(kind="stable")
    return np.split(order, group[order].searchsorted(np.arange(n_groups)))[1:]


def as_array(names: Values | range) -> Values:
    return np.arange(len(names)) if isinstance(names, range) else names


def to_array(values: list[Any]) -> Values:
    """A native array where the values are all of one plain kind, or else one of objects."""
    plain = plain_array(values)
    if plain is not None:
        return plain
    values = [
        v.item() if isinstance(v, np.generic) and v.dtype.kind in "biufSU" else v for v in values
    ]
    kinds = set(map(type, values))
    if len(kinds) == 1 and (native := _NATIVE.get(kinds.pop())):
        try:
            return np.array(values, dtype=native)
        except OverflowError:
            pass
    return np.fromiter(values, dtype=object, count=len(values))


def to_list(values: Values) -> list[Any]:
    # tolist() would turn a time in nanoseconds into a bare integer.
    return list(values) if values.dtype.kind in "Mm" else values.tolist()


def index_of(values: Values) -> dict[Any, int]:
    return dict(zip(to_list(values), range(len(values)), strict=True))


def sort_order(values: Values) -> Values:
    """The positions of the values in sorted order. Mixed kinds go numbers first, then by text."""
    try:
        return values.argsort()
    except TypeError:
        keys = [(0, v) if isinstance(v, int | float) else (1, repr(v)) for v in to_list(values)]
        return np.array(sorted(range(len(keys)), key=keys.__getitem__))


def lookalike(value: Any, *known: Container[Any]) -> Any:
    """The known value that is this number as text, or this text as a number. Else None."""
    candidates: list[Any] = []
    if isinstance(value, str):
        if value[-1:].isdigit() and not value[0].isalpha():
            for parse in (int, float):
                try:
                    candidates += [parse(value)] * (str(parse(value)) == value)
                except ValueError:
                    continue
    elif isinstance(value, Number):
        candidates = [str(value), str(value).removesuffix(".0")]
    return next((x for x in candidates for values in known if x in values), None)


def preview(values: Values | list[Any], limit: int = 6) -> str:
    """The first few values, for a message."""
    first = values[:limit]
    shown = [repr(value)[:40] for value in (first if isinstance(first, list) else to_list(first))]
    return ", ".join(shown + ["..."] * (len(values) > limit))


def by_count(count: int, one: str, many: str) -> str:
    """The words that agree with a count, such as "has" or "have"."""
    return one if count == 1 else many


def counted(count: int, noun: str) -> str:
    """Such as "1 task" and "1,200 classes"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")
