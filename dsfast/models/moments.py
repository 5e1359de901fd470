"""The moment estimator, on its own."""

from typing import Any, NamedTuple

from .._utils.checks import one_of
from .._utils.types import Floats
from ..em.shards import LocalShards
from ..labels.matrix import as_label_matrix
from ..methods.projected_em import check_moments, moment_start


class Moments(NamedTuple):
    """The share of tasks in the second class, and each worker's accuracy within [1/6, 5/6]."""

    class_share: float
    accuracy: Floats


def estimate_moments(votes: Any, *, form: str = "u_statistic") -> Moments:
    """Gao and Zhou's initializer for two classes, which needs no iteration.

    `form` is "plug_in", as in the paper, or "u_statistic", which stays unbiased when tasks
    have few labels. It warns where the classes are nearly balanced, and raises ValueError
    where there is no estimate.
    """
    unbiased = one_of(form, "form", ["u_statistic", "plug_in"]) == "u_statistic"
    votes = as_label_matrix(votes)
    share, accuracy = moment_start(LocalShards(votes._rows), unbiased)
    check_moments(share, stacklevel=3)
    return Moments(share, accuracy)
