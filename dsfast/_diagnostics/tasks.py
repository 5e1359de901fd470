"""Which tasks are in doubt."""

from typing import Any

import numpy as np

from .._core.tally import first_best
from .._em.stats import log_odds
from .._utils.types import Floats
from .labels import FlatLabels, ratio

MISFIT = -3.0
"""Below this score, a task's labels are too divided for the workers who gave them."""

_MISFIT_DOUBT = 0.25


def margin(proba: Floats) -> Floats:
    """[task]: the likeliest class's probability less that of the next."""
    if proba.shape[1] < 2:
        return np.ones(len(proba))
    top = np.partition(proba, -2, axis=1)
    return top[:, -1] - top[:, -2]


def highest(table: Floats) -> Floats:
    """[task]: the greatest in its row. NumPy is slow to reduce short rows."""
    if not table.size:
        return np.zeros(len(table))
    return table[
        np.arange(len(table)), first_best(table, np.arange(table.shape[1], dtype=np.int32))
    ]


def misfit(labels: FlatLabels, accuracy: Floats) -> Floats:
    """[task]: the winner's weighted vote, in standard deviations from what the truth's should be.

    With two classes this is (|sum s w| - sum w (2p - 1)) / sqrt(sum 4 p (1 - p) w^2).
    """
    if labels.n_classes < 2:
        return np.full(labels.n_tasks, np.nan)
    weight = log_odds(accuracy, labels.n_classes)
    won = highest(labels.tally(weight))
    expected = labels.sum_by_task(weight * accuracy, labels.worker)
    variance = labels.sum_by_task(weight**2 * accuracy * (1 - accuracy), labels.worker)
    return ratio(won - expected, np.sqrt(variance))


def relabel_order(confidence: Floats, misfit: Floats) -> Any:
    """Positions of tasks, most doubtful first. Where the model misfits, its confidence is void."""
    doubt = np.maximum(1 - confidence, _MISFIT_DOUBT * (misfit < MISFIT))
    order = np.argsort(-doubt)  # many times faster than a stable sort, which only the ties need
    as_before = np.diff(doubt[order], prepend=np.nan, append=np.nan) == 0
    tied = np.sort(order[is_tied := as_before[:-1] | as_before[1:]])
    order[is_tied] = tied[np.lexsort((misfit[tied], -doubt[tied]))]
    return order
