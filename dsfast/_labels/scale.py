"""Ordered classes: the number that each stands for, and ratings that fall between them."""

import math
import re
import warnings
from enum import IntEnum
from numbers import Number
from typing import Any

import numpy as np

from .._core.shard import Pairs
from .._utils.checks import true_or_false
from .._utils.types import Codes, Floats, Values
from .._utils.values import expanded, preview, to_list
from ..errors import InputError
from .pairs import pair_keys, pairs_from_keys
from .rows import Rows

MOST_POINTS = 101
"""Ratings with more distinct values than a slider from 0 to 100 are continuous."""
_GRID_STEPS = 50
_LARGEST = 1e100
_CODE = re.compile(r"-?9+[789]")
_NO_RATINGS = complex, np.complexfloating, np.timedelta64
# Three digits after a comma may be thousands.
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*|,(?!\d{3}$)\d+)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)


class Order(IntEnum):
    """What the caller has said of the order of the classes."""

    SORTED = 0
    DECLARED = 1
    ORDERED = 2


def number_of(value: Any) -> float:
    """A number, or the text of one. NaN for anything else."""
    if isinstance(value, str):
        value = float(value.replace(",", ".")) if _NUMBER.fullmatch(value) else None
    is_number = isinstance(value, Number | np.bool_) and not isinstance(value, _NO_RATINGS)
    number: Any = value
    return float(number) if is_number and number == number and abs(number) <= _LARGEST else math.nan


def numbers_of(values: Values) -> Floats:
    if values.dtype.kind not in "biuf":
        return np.fromiter(map(number_of, to_list(values)), float, len(values))
    numbers = values.astype(float)
    return np.where(np.abs(numbers) <= _LARGEST, numbers, np.nan)


def declare_order(labels: Values, classes: Any, ordered: Any) -> tuple[Any, Order]:
    """The classes to declare, given the distinct labels. Ordered ones go by their numbers."""
    if not true_or_false(ordered, "ordered"):
        return classes, Order.SORTED if classes is None else Order.DECLARED
    if classes is None and labels.dtype.kind not in "biu":
        if np.isnan(numbers := numbers_of(labels)).any():
            raise no_order(labels, "ordered")
        classes = labels[numbers.argsort(kind="stable")] if labels.dtype == object else None
    return classes, Order.ORDERED


def scale_of(classes: Values, order: Order) -> Floats | None:
    """[class]: its own number, or else its position. None where the order is not known."""
    numbers = numbers_of(classes)
    steps = np.diff(numbers)
    is_reordered = order is Order.ORDERED and not ((steps >= 0).all() or (steps <= 0).all())
    if not (np.isnan(numbers).any() or is_reordered):
        return numbers
    return np.arange(len(classes), dtype=float) if order or len(classes) <= 2 else None


def no_order(classes: Values, user: str) -> ValueError:
    words = preview(classes[np.isnan(numbers_of(classes))])
    return InputError(
        f"{user} needs the order of the classes, and not all are numbers: {words}. Declare them "
        "from low to high, with classes= or --classes. A label that means no answer should be a "
        "missing one."
    )


def takes_numbers(classes: Values, scale: Floats) -> bool:
    """Whether the classes stand for themselves, so that any other number has a place too."""
    return bool(len(scale) and (numbers_of(classes) == scale).all())


def step_of(scale: Floats) -> float:
    """The usual distance between neighbouring classes."""
    gaps = np.diff(np.unique(scale))
    return float(np.median(gaps)) if len(gaps) else 1.0


def nearest(scale: Floats, numbers: Floats) -> Codes:
    order = scale.argsort(kind="stable").astype(np.int32)
    return order[np.searchsorted(scale[order[:-1]] / 2 + scale[order[1:]] / 2, numbers)]


def rating_scale(classes: Values, order: Order) -> tuple[Values, Floats]:
    """The classes of a fit to ratings, and their scale. Continuous ones get a round grid."""
    if (scale := scale_of(classes, order)) is None:
        raise no_order(classes, "the method 'ratings'")
    if len(scale) <= MOST_POINTS or not takes_numbers(classes, scale):
        return classes, scale
    low, high = float(scale.min()), float(scale.max())
    least = max(high - low, 1e-12 * abs(high), 1e-100) / _GRID_STEPS
    power = math.floor(math.log10(least))
    step = next(x for x in (1, 2, 5, 10) if x * 10.0**power >= least)
    ends = (round(x / (step * 10.0**power)) for x in (low, high))
    grid = np.array([float(f"{i * step}e{power}") for i in range(next(ends), next(ends) + 1)])
    return grid, grid


def rating_numbers(labels: Values, scale: Floats) -> Floats:
    """For a scale that takes numbers."""
    numbers, low, high = numbers_of(labels), scale.min(), scale.max()
    if (is_odd := ~(np.abs(numbers - low) <= 1e6 * (high - low or abs(high) or 1))).any():
        raise InputError(
            f"the rating {preview(labels[is_odd])} is no number on the scale of {low:g} to {high:g}"
        )
    if (is_far := np.abs(2 * numbers - low - high) > 2 * (high - low)).any():
        warnings.warn(
            f"the rating {preview(labels[is_far])} is far off the scale of {low:g} to {high:g}",
            stacklevel=4,
        )
    return numbers


def refuse_missing_codes(classes: Values) -> None:
    """Surveys write no answer as a number beyond the scale: a negative one, or one like 999."""
    if len(values := np.unique(numbers_of(classes))) < 3 or np.isnan(values[-1]):
        return
    cut = np.diff(values).argmax() + 1
    few, rest = sorted(np.split(values, [cut]), key=len)
    is_far = values[cut] - values[cut - 1] > max(np.ptp(rest) / 2, 2 * step_of(rest))
    are_codes = all(_CODE.fullmatch(f"{x:.15g}") or (x == round(x) < 0 <= rest[0]) for x in few)
    if is_far and are_codes and len(few) < min(len(rest), 4):
        raise InputError(
            f"the rating {', '.join(f'{x:.15g}' for x in few)} lies far from all the others, like "
            "a code for no answer, and would distort every figure. Make it a missing label, with "
            "the option missing or as None. If it is a rating, declare the classes with all the "
            "steps up to it."
        )


def stray_values(scale: Floats, counts: Values) -> Floats:
    """Those few that lie more than twice the range of the rest away from it, as -99 would."""
    order = np.flatnonzero(counts)[scale[counts > 0].argsort()]
    values = scale[order]
    if len(values) > 1:
        cut = np.diff(values).argmax() + 1
        share = counts[order[:cut]].sum() / counts.sum()
        rest, few = np.split(values, [cut])[:: 1 if share > 0.5 else -1]
        is_far = values[cut] - values[cut - 1] > 2 * max(np.ptp(rest), step_of(scale))
        if is_far and min(share, 1 - share) < 0.2:
            return few
    return values[:0]


def snapped_pairs(pairs: Pairs, numbers: Floats, scale: Floats) -> tuple[Pairs, Codes]:
    """With each label at the class nearest to its number. Also returns each old pair's new one."""
    keys = pair_keys(pairs.worker, nearest(scale, numbers)[pairs.label], len(scale))
    keys, at = np.unique(keys, return_inverse=True)
    counts = np.bincount(at, pairs.count, len(keys))
    return pairs_from_keys(keys, counts, pairs.n_workers, len(scale)), at.astype(np.int32)


def snapped_rows(rows: Rows, numbers: Floats, scale: Floats) -> Rows:
    """Likewise. Where that moves any label, the rows keep each one's own number."""
    pairs, at = snapped_pairs(rows.pairs, numbers, scale)
    by_pair = numbers[rows.pairs.label]
    is_exact = (by_pair == scale[pairs.label[at]]).all()
    values = None if is_exact else expanded(by_pair, rows.codes)
    return rows._replace(pairs=pairs, codes=expanded(at, rows.codes), values=values)
