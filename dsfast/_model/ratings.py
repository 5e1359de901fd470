"""Labels as numbers on a model's scale."""

from bisect import bisect_left
from functools import cached_property
from typing import Any

import numpy as np

from .._em.method import Method
from .._labels.gold import gold_mapping
from .._labels.matrix import LabelMatrix
from .._labels.scale import nearest, number_of, rating_numbers, takes_numbers
from .._utils.checks import is_missing, items
from .._utils.types import Floats, Values
from .._utils.values import to_array, to_list


def on_scale(method: Method, classes: Values, votes: LabelMatrix) -> LabelMatrix:
    if method.is_rating and method.scale is not None:
        return votes._on_scale(classes, method.scale)
    return votes


def snapped_labels(method: Method, classes: Values, known: Any, name: str) -> Any:
    """Gold or an audit. For ratings, each number becomes the nearest class."""
    scale = method.scale
    if known is None or scale is None or not (method.is_rating and takes_numbers(classes, scale)):
        return known
    given = gold_mapping(known, name)
    snapped = classes[nearest(scale, rating_numbers(to_array(list(given.values())), scale))]
    blanks = dict.fromkeys(task for task, _ in items(known, name, "task", "label"))
    return blanks | dict(zip(given, to_list(snapped), strict=True))


class RatingReader:
    """For one task at a time, where NumPy's calls would take most of the time."""

    def __init__(self, classes: Values, scale: Floats, is_rating: bool) -> None:
        self._classes, self._scale, self._is_rating = classes, scale, is_rating

    @cached_property
    def _steps(self) -> tuple[float, float, list[float], list[Any]] | None:
        """The ends, the bounds between the classes, and those classes, if any number is a label."""
        if not (self._is_rating and takes_numbers(self._classes, self._scale)):
            return None
        rising = np.sort(self._scale)
        bounds, classes = (
            rising[:-1] / 2 + rising[1:] / 2,
            self._classes[nearest(self._scale, rising)],
        )
        return float(rising[0]), float(rising[-1]), bounds.tolist(), to_list(classes)

    def read(self, labels: tuple[Any, ...]) -> tuple[tuple[Any, ...], tuple[float, ...] | None]:
        """Each label's class, and its number."""
        if self._steps is None:
            return labels, None
        low, high, bounds, classes = self._steps
        numbers, found = tuple(map(number_of, labels)), []
        for label, number in zip(labels, numbers, strict=True):
            is_inside = low <= number <= high
            if not is_inside and (number == number or not is_missing(label)):
                rating_numbers(to_array([label]), self._scale)  # which may refuse it
            found.append(classes[bisect_left(bounds, number)] if number == number else None)
        return tuple(found), numbers
