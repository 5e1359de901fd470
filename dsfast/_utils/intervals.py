"""Confidence intervals for shares."""

from typing import Any

import numpy as np

from .types import Floats


def critical_value(level: float, n_intervals: int = 1) -> float:
    """The z within which all of so many independent normals fall, with probability `level`."""
    from statistics import NormalDist  # which is slow to import

    miss = -np.expm1(np.log(level) / max(n_intervals, 1))
    return -NormalDist().inv_cdf(miss / 2)


def score_interval(p: Any, count: Any, z: float) -> tuple[Floats, Floats]:
    """Wilson's interval, which lies inside [0, 1] and is all of it at a count of 0."""
    p = np.nan_to_num(p, nan=0.5)
    centre = (count * p + z**2 / 2) / (count + z**2)
    half = z * np.sqrt(count * p * (1 - p) + z**2 / 4) / (count + z**2)
    return (centre - half).clip(0, p), (centre + half).clip(p, 1)
