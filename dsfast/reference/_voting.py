"""Majority vote and Wawa."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._labels import Fit, Labels, is_top, normalised


def majority(
    data: Labels, weights: Mapping[Any, float] | None = None, max_iter: int = 1, tol: float = 0
) -> Fit:
    given = None if weights is None else np.array([weights.get(w, 0) for w in data.worker_ids])
    q = data.vote_shares(given)
    return Fit(q, judged_by=normalised(is_top(q)))


def wawa(data: Labels, max_iter: int = 1, tol: float = 0) -> Fit:
    winners = normalised(is_top(data.vote_shares()))
    agreement = data.right(winners) / np.maximum(data.worker_size, 1)
    return Fit(data.vote_shares(agreement), judged_by=winners)
