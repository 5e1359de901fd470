"""The classes of a label matrix or a model: their values, their order and their scale."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from .._utils.checks import is_missing, true_or_false
from .._utils.types import Codes, Floats, Values
from .._utils.values import index_of, preview, sort_order, to_array, to_list
from ..errors import InputError, Note, warn
from .cells import matcher, number_of, numbers_of
from .columns import Column, encode_column

MOST_POINTS = 101
"""Ratings with more distinct values than a slider from 0 to 100 are continuous."""
_GRID_STEPS = 50


class Classes:
    """It never changes.

    `are_declared` is whether the caller gave them, and so vouches that each value is a class.
    Ordered classes have a `scale`: the number that each stands for. Those of `as_ratings` take any
    number as a label, if they are numbers themselves.
    """

    def __init__(
        self,
        values: Values,
        are_declared: bool = False,
        scale: Floats | None = None,
        are_ratings: bool = False,
    ) -> None:
        self.values, self.are_declared, self.scale = values, are_declared, scale
        self.takes_numbers = are_ratings and self.are_numbers

    def __len__(self) -> int:
        return len(self.values)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what is cached."""
        return Classes, (self.values, self.are_declared, self.scale, self.takes_numbers)

    @cached_property
    def index(self) -> dict[Any, int]:
        return index_of(self.values)

    @cached_property
    def are_numbers(self) -> bool:
        """Whether they are ordered and stand for themselves, so that any number has a place."""
        is_scaled = self.scale is not None and len(self) > 0
        return is_scaled and bool((numbers_of(self.values) == self.scale).all())

    def encode(self, labels: list[Any]) -> list[int]:
        """Each label's class, or -1. Text may be spelt in any way that names only one class."""
        codes = list(map(self.index.get, labels, repeat(-1)))
        if -1 not in codes:
            return codes
        spelt = {x: self._match(x) for x in set(labels) if isinstance(x, str)}
        return [self.index.get(spelt.get(x, x), -1) for x in labels]

    def implied_scale(self) -> Floats | None:
        """The scale, even if they were not said to be ordered. None where no order is known."""
        if self.scale is not None:
            return self.scale
        if not np.isnan(numbers := numbers_of(self.values)).any():
            return numbers
        return np.arange(len(self), dtype=float) if self.are_declared or len(self) <= 2 else None

    def as_ratings(self) -> Classes:
        """The classes of a fit to ratings. Continuous ones get a round grid."""
        if (scale := self.implied_scale()) is None:
            raise no_order(self.values, "the method 'ratings'")
        own = Classes(self.values, self.are_declared, scale, are_ratings=True)
        if len(own) <= MOST_POINTS or not own.takes_numbers:
            return own
        low, high = float(scale.min()), float(scale.max())
        least = max(high - low, 1e-12 * abs(high), 1e-100) / _GRID_STEPS
        power = math.floor(math.log10(least))
        step = next(x for x in (1, 2, 5, 10) if x * 10.0**power >= least)
        first, last = (round(x / (step * 10.0**power)) for x in (low, high))
        grid = np.array([float(f"{i * step}e{power}") for i in range(first, last + 1)])
        return Classes(grid, True, grid, are_ratings=True)

    def place(self, ratings: Values) -> tuple[Codes, Floats]:
        """For classes that are numbers: the nearest to each of these ratings, and its number."""
        order, bounds, low, high = self._steps
        numbers = numbers_of(ratings)
        span = f"the scale of {low:g} to {high:g}"
        if (is_odd := ~(np.abs(numbers - low) <= 1e6 * (high - low or abs(high) or 1))).any():
            raise InputError(f"the rating {preview(ratings[is_odd])} is not a number on {span}")
        if (is_far := np.abs(2 * numbers - low - high) > 2 * (high - low)).any():
            warn(Note("off_scale", f"the rating {preview(ratings[is_far])} is far outside {span}"))
        return order[bounds.searchsorted(numbers)], numbers

    def read_task(
        self, labels: tuple[Any, ...]
    ) -> tuple[tuple[Any, ...], tuple[float, ...] | None]:
        """Each label's class and its number, as by `place`. NumPy would be slow on so few."""
        if not self.takes_numbers:
            return labels, None
        classes, bounds, low, high = self._listed_steps
        numbers, found = tuple(map(number_of, labels)), []
        for label, number in zip(labels, numbers, strict=True):
            if not low <= number <= high and not is_missing(label):
                self.place(to_array([label]))  # which may refuse it
            found.append(classes[bisect_left(bounds, number)] if number == number else None)
        return tuple(found), numbers

    @cached_property
    def _match(self) -> Callable[[str], Any]:
        return matcher(x for x in self.index if isinstance(x, str))

    @cached_property
    def _steps(self) -> tuple[Codes, Floats, float, float]:
        """The classes from low to high, the bounds between them, and the scale's ends."""
        scale = numbers_of(self.values)
        order = scale.argsort(kind="stable").astype(np.int32)
        rising = scale[order]
        return order, rising[:-1] / 2 + rising[1:] / 2, float(rising[0]), float(rising[-1])

    @cached_property
    def _listed_steps(self) -> tuple[list[Any], list[float], float, float]:
        order, bounds, low, high = self._steps
        return to_list(self.values[order]), bounds.tolist(), low, high


def find_classes(label: Column, declared: Any, ordered: Any = False) -> tuple[Classes, Codes]:
    """The classes, and the class of each label code: -1 for a missing label."""
    if declared is not None:
        values = declared_classes(declared)
        index, labels = index_of(values), to_list(label.values)
        if unknown := [value for value in labels if value not in index]:
            raise InputError(
                f"the label {preview(unknown)} is not among the classes {preview(values, 20)}"
            )
        class_of = np.array([index[value] for value in labels], np.int32)
    else:
        order = _rising(label.values) if ordered is True else sort_order(label.values)
        values, class_of = label.values[order], order.argsort().astype(np.int32)
    scale = _scale(values) if true_or_false(ordered, "ordered") else None
    return Classes(values, ordered or declared is not None, scale), label.by_code(class_of, -1)


def _rising(labels: Values) -> Values:
    """Ordered classes that are not declared go by their numbers."""
    if labels.dtype.kind in "biu":
        return labels.argsort()
    if np.isnan(numbers := numbers_of(labels)).any():
        raise no_order(labels, "ordered")
    return numbers.argsort(kind="stable")


def _scale(ordered: Values) -> Floats:
    """Their own numbers, if they are numbers in order. Else their positions."""
    steps = np.diff(numbers := numbers_of(ordered))
    are_in_order = not np.isnan(numbers).any() and ((steps >= 0).all() or (steps <= 0).all())
    return numbers if are_in_order else np.arange(len(ordered), dtype=float)


def declared_classes(classes: Any) -> Values:
    column = encode_column(classes, "class")
    if len(column.values) != len(column.codes):
        raise InputError(f"classes must be distinct and not missing: {preview(column.values)}")
    return column.values


def no_order(classes: Values, user: str) -> InputError:
    words = preview(classes[np.isnan(numbers_of(classes))])
    return InputError(
        f"{user} needs the order of the classes, but some are not numbers: {words}. Declare the "
        "classes from low to high with the option classes. If a label means no answer, mark it "
        "as missing."
    )


def step_of(scale: Floats) -> float:
    """The usual distance between neighbouring classes."""
    gaps = np.diff(np.unique(scale))
    return float(np.median(gaps)) if len(gaps) else 1.0
