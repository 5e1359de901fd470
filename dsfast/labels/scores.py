"""Telling scores, whose neighbours are near misses, from classes that are merely numbered."""

from collections.abc import Callable

import numpy as np

from .._core.agreement import row_terms
from .._core.shard import Pairs, Shard
from .._utils.types import Floats, Values
from .matrix import LabelMatrix, find_nameless
from .scale import Order, numbers_of

MOST_ORDERED_CLASSES, MOST_GRADES = 6, 11
"""On a longer ordered scale, confusion matrices follow the truth less well than the mean does.
Numbers that are not declared ordered are classes up to a scale from 0 to 10."""


def votes_are_scores(votes: LabelMatrix) -> bool:
    return are_scores(
        votes._classes, votes._order, votes._workers, votes._pairs, lambda: sum_misses(votes)
    )


def are_scores(
    classes: Values, order: Order, workers: Values, pairs: Pairs, misses: Callable[[], Floats]
) -> bool:
    """Whether the labels are plainly scores. `misses` gives `sum_misses`, if that is needed."""
    if len(classes) < 4 or order is Order.DECLARED:
        return False
    if order is Order.ORDERED:  # nameless votes follow their plurality, where one means anything
        return len(classes) > (
            MOST_GRADES if find_nameless(workers).all() else MOST_ORDERED_CLASSES
        )
    if len(classes) <= MOST_GRADES and classes.dtype.kind in "biu":
        return False
    if np.isnan(numbers_of(classes[:1])[0]) or np.isnan(numbers := numbers_of(classes)).any():
        return False
    are_fine = are_fine_fractions(numbers, pairs.n_labels)
    if not (are_fine or len(classes) > MOST_GRADES):
        return False
    n_tasks, n_labels, differing, squares = misses()
    if not differing:
        return are_fine and not n_tasks
    shares = np.bincount(pairs.label, pairs.count, len(classes)) / pairs.n_labels
    chance, variance = 1 - shares @ shares, shares @ (numbers - shares @ numbers) ** 2
    # Each is 0 by chance and 1 at best: how often two labels agree, and how near the others lie.
    exact = 1 - differing / n_labels / chance
    near = 1 - squares / differing * chance / (2 * variance + 1e-300)
    is_slider = shares[numbers % 5 == 0].sum() > 0.5 and np.abs(numbers).max() <= 100
    return bool(exact < 0.5 and (are_fine or is_slider or near > 2 * exact + 2 / n_tasks**0.5))


def are_fine_fractions(numbers: Floats, n_labels: float) -> bool:
    """Whether these are fractions, and too many for a rating scale such as half stars."""
    if len(numbers) < 4 or np.isnan(numbers).any() or (numbers == numbers.round()).all():
        return False
    are_probabilities = len(numbers) > 5 and numbers.min() >= 0 and numbers.max() <= 1
    return bool(are_probabilities or len(numbers) > min(n_labels / 2, 25))


def sum_misses(votes: LabelMatrix) -> Floats:
    """Sums that add over partitions, for labels that are numbers.

    They are the tasks with two labels or more and their labels. Then, with each of those labels
    set against another of its task: how many differ, and their squared differences.
    """
    rows, unused = votes._rows, np.zeros(votes.n_classes)
    shard = Shard(rows.pairs, rows.indptr, rows.codes, None, None, None)
    terms = row_terms(shard, unused, unused, numbers_of(votes._classes))
    terms[:, 3] *= terms[:, 4]
    return (terms if rows.counts is None else terms * rows.counts[:, None]).sum(0)[[2, 4, 3, 5]]
