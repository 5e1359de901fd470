"""Which tasks are in doubt."""

from typing import Any

import numpy as np

from .._utils.types import Floats
from ..em.stats import log_odds
from ._labels import FlatLabels, ratio

MISFIT = -3.0
"""Below this score, a task's labels are too divided for the workers who gave them."""

_MISFIT_DOUBT = 0.25


def margin(proba: Floats) -> Floats:
    """[task]: the likeliest class's probability less that of the next."""
    if proba.shape[1] < 2:
        return np.ones(len(proba))
    top = np.partition(proba, -2, axis=1)
    return top[:, -1] - top[:, -2]


def misfit(labels: FlatLabels, accuracy: Floats) -> Floats:
    """[task]: the winner's weighted vote, in standard deviations from what the truth's should be.

    With two classes this is (|sum s w| - sum w (2p - 1)) / sqrt(sum 4 p (1 - p) w^2).
    """
    if labels.n_classes < 2:
        return np.full(labels.n_tasks, np.nan)
    weight = log_odds(accuracy, labels.n_classes)
    won = labels.tally(weight[labels.worker]).max(axis=1)
    expected = labels.sum_by_task((weight * accuracy)[labels.worker])
    variance = labels.sum_by_task((weight**2 * accuracy * (1 - accuracy))[labels.worker])
    return ratio(won - expected, np.sqrt(variance))


def relabel_order(confidence: Floats, misfit: Floats) -> Any:
    """Positions of tasks, most doubtful first. Where the model misfits, its confidence is void."""
    doubt = np.maximum(1 - confidence, _MISFIT_DOUBT * (misfit < MISFIT))
    return np.lexsort((misfit, -doubt))
