"""Telling scores from classes that are merely numbered, and from codes for no answer."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from .._core.agreement import row_terms
from .._core.shard import Pairs, Shard
from .._utils.types import Floats, Values
from ..errors import InputError
from .cells import numbers_of
from .classes import Classes, step_of
from .coded import Coded, find_nameless

MOST_ORDERED_CLASSES, MOST_GRADES = 6, 11
"""On a longer ordered scale, confusion matrices follow the truth less well than the mean does,
unless the workers mostly agree exactly. Other numbers are classes up to a scale from 0 to 10."""
_CODE = re.compile(r"-?9+[789]")


def votes_are_scores(votes: Coded) -> bool:
    return are_scores(votes.classes, votes.workers, votes.pairs, partial(sum_misses, votes))


def are_scores(
    classes: Classes, workers: Values, pairs: Pairs, misses: Callable[[Floats], Floats]
) -> bool:
    """Whether the labels are plainly scores. `misses` gives `sum_misses`, if that is needed.

    A mean of numbered classes is nonsense, so where there is doubt they stay classes.
    """
    n_classes, is_ordered = len(classes), classes.scale is not None
    if n_classes < 4 or (classes.are_declared and not is_ordered):
        return False
    if is_ordered and not MOST_ORDERED_CLASSES < n_classes <= MOST_GRADES:
        return n_classes > MOST_GRADES
    if is_ordered and find_nameless(workers).all():  # which follow their plurality
        return False
    if not is_ordered and np.isnan(numbers_of(classes.values[:1])[0]):
        return False
    numbers = numbers_of(classes.values)
    are_fine = not is_ordered and are_fine_fractions(numbers, pairs.n_labels)
    if not (is_ordered or are_fine or (n_classes > MOST_GRADES and not np.isnan(numbers).any())):
        return False
    n_tasks, n_labels, differing, squares = misses(rising := np.sort(numbers))
    if not differing:
        return are_fine and not n_tasks
    shares = np.bincount(pairs.label, pairs.count, n_classes) / pairs.n_labels
    ranks, chance = rising.searchsorted(numbers), 1 - shares @ shares
    # Each is 0 by chance and 1 at best: how often two labels agree, and how near the others lie.
    exact = 1 - differing / n_labels / chance
    near = 1 - squares / differing * chance / (2 * shares @ (ranks - shares @ ranks) ** 2 + 1e-300)
    if is_ordered:
        return bool(exact < 0.5)
    if are_fine or _are_heaped(numbers, shares):
        return bool(exact < min(near + 0.1, 1 / 3))
    return bool(near > 3 * exact + 2 / n_tasks**0.5)


def _are_heaped(numbers: Floats, shares: Floats) -> bool:
    """Whether most, apart from the commonest, are multiples of 5, as people leave a slider."""
    others, is_round = (
        np.delete(shares, shares.argmax()),
        np.delete(numbers, shares.argmax()) % 5 == 0,
    )
    return bool(2 * others @ is_round > others.sum() and not is_round.all())


def are_fine_fractions(numbers: Floats, n_labels: float) -> bool:
    """Whether these are fractions, and too many for a rating scale such as half stars."""
    if len(numbers) < 4 or np.isnan(numbers).any() or (numbers == numbers.round()).all():
        return False
    are_probabilities = len(numbers) > 5 and numbers.min() >= 0 and numbers.max() <= 1
    return bool(are_probabilities or len(numbers) > min(n_labels / 2, 25))


def sum_misses(votes: Coded, rising: Floats) -> Floats:
    """Sums that add over partitions, given all the distinct numbers in rising order.

    They are the tasks with two labels or more and their labels. Then, with each of those labels
    set against another of its task: how many differ, and the squared differences of their ranks,
    which a stray value such as 999 cannot swamp.
    """
    rows, unused = votes.rows, np.zeros(len(votes.classes))
    shard = Shard(rows.pairs, rows.indptr, rows.codes, None, None, None)
    ranks = rising.searchsorted(numbers_of(votes.classes.values)).astype(np.float64)
    terms = row_terms(shard, unused, unused, ranks)
    terms[:, 3] *= terms[:, 4]
    return (terms if rows.counts is None else terms * rows.counts[:, None]).sum(0)[[2, 4, 3, 5]]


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
            f"the rating {', '.join(f'{x:.15g}' for x in few)} lies far from all the others and "
            "would distort every figure. If it is a code for no answer, list it in the option "
            "missing or replace it with None. If it is a real rating, declare the classes, with "
            "every step of the scale up to it."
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
