"""Checks on the arguments of public functions."""

import math
from collections.abc import Collection, Iterator, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..errors import InputError, InputTypeError
from .types import Floats, Values
from .values import preview

MAX_COUNT = 2**31 - 1
"""The most rows, tasks or workers in one label matrix, whose codes have 32 bits."""


def whole_number(value: Any, name: str, low: int, high: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputTypeError(f"{name} must be a whole number, not {value!r}")
    if not low <= int(value) <= high:
        bound = f"at least {low:,}" if int(value) < low else f"at most {high:,}"
        raise InputError(f"{name} must be {bound}, not {value:,}")
    return int(value)


def real_number(value: Any, name: str, low: float, high: float = 1e100) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputTypeError(f"{name} must be a number, not {value!r}")
    if not low <= value <= high:  # type: ignore[operator]
        raise InputError(f"{name} must be from {low:g} to {high:g}, not {value}")
    return float(value)


def true_or_false(value: Any, name: str) -> bool:
    if not isinstance(value, bool):
        raise InputTypeError(f"{name} must be True or False, not {value!r}")
    return value


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def probabilities(values: Any, name: str) -> Floats:
    """A fresh array of numbers from 0 to 1."""
    try:
        if np.iscomplexobj(values):
            raise TypeError
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise InputTypeError(f"{name} must be an array of numbers") from None
    outside = ~((array >= 0) & (array <= 1 + 1e-9))
    if outside.any():
        raise InputError(f"{name} must hold numbers from 0 to 1, not {array[outside].flat[0]}")
    return array.clip(max=1, out=array)


def distributions(
    values: Any, name: str, shape: tuple[int, ...], slack: float = 1e-3, advice: str = ""
) -> Floats:
    """A fresh array of this shape whose last axis sums to one. `slack` is room for rounding."""
    array = probabilities(values, name)
    if array.shape != shape:
        raise InputError(f"{name} must have the shape {shape}, not {array.shape}")
    totals = array.sum(axis=-1, keepdims=True)
    wrong = np.abs(totals - 1) > slack
    if array.size and wrong.any():
        found = f"{totals[wrong][0]:g}" + f" in row {wrong.argmax()}" * (array.ndim == 2)
        raise InputError(f"{name} must sum to 1 over the classes, not {found}{advice}")
    return array / totals


def offers(value: Any, name: str) -> bool:
    """Whether its class has this attribute. pandas would take a column's name for one."""
    return hasattr(type(value), name)


def aligned(values: Any, name: str, *axes: Values) -> Any:
    """A pandas Series or frame in the order of these axes. Anything else as it is."""
    if not hasattr(values, "reindex") or values.ndim != len(axes):
        return values
    for number, (own, wanted) in enumerate(zip(values.axes, axes, strict=True)):
        if len(own) != len(wanted) or set(own) != set(wanted):
            raise InputError(
                f"the {('index', 'columns')[number]} of {name} must be {preview(wanted)}. "
                "To go by position instead, give a NumPy array."
            )
        values = values.reindex(wanted, axis=number)
    return values


def count_within_limit(count: int, what: str) -> None:
    if count > MAX_COUNT:
        raise InputError(
            f"a label matrix holds at most {MAX_COUNT:,} {what}, not {count:,}. For more, use "
            "dsfast.dask.aggregate, which works in partitions."
        )


def is_missing(value: Any) -> bool:
    """Whether this is None, NaN, NaT or pandas' NA."""
    if isinstance(value, float):
        return math.isnan(value)
    if value is None or type(value).__name__ in ("NAType", "MaskedConstant"):
        return True
    return bool(value != value)


def items(mapping: Any, name: str, keys: str, values: str) -> Iterator[tuple[Any, Any]]:
    """The entries of a mapping or a pandas Series, which may repeat a key."""
    if not hasattr(mapping, "items") or offers(mapping, "columns"):
        raise InputTypeError(
            f"{name} must map each {keys} to its {values}, as a dict or a pandas Series does; "
            f"this is a {type(mapping).__module__.partition('.')[0]} {type(mapping).__name__}"
        )
    return iter(mapping.items())


def by_question(given: Any, name: str, questions: Mapping[Any, Any]) -> dict[Any, Any]:
    """An argument that maps some of the questions to their values."""
    if not isinstance(given, Mapping | None):
        raise InputTypeError(
            f"{name} must map each question to that question's value, but it is a "
            f"{type(given).__name__}"
        )
    if unknown := [question for question in given or () if question not in questions]:
        raise InputError(
            f"{name} names {preview(unknown)}, but the questions are {preview(list(questions), 20)}"
        )
    return dict(given or ())
