"""Values as JSON that keeps their types: {"tag": content} for what JSON itself lacks."""

import math
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from ..errors import InputTypeError


def to_json(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind in "biufSU":
        value = value.item()
    kind = type(value)
    if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
        return value
    for tag, (tagged_kind, encode, _) in _TAGS.items():
        if kind is tagged_kind:
            return {tag: encode(value)}
    raise InputTypeError(
        f"{value!r} cannot be saved, since a model file cannot keep its type, {kind.__name__}. "
        "Use text, numbers, booleans, bytes, UUIDs, Python's or NumPy's dates, or tuples of those."
    )


def from_json(content: Any) -> Any:
    if not isinstance(content, dict):
        return content
    [(tag, inner)] = content.items()
    return _TAGS[tag][2](inner)


_TAGS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, str, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "date": (date, date.isoformat, date.fromisoformat),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "datetime64": (np.datetime64, str, np.datetime64),
    "tuple": (tuple, lambda v: list(map(to_json, v)), lambda c: tuple(map(from_json, c))),
    "dict": (dict, lambda v: to_json(tuple(v.items())), lambda c: dict(from_json(c))),
}
