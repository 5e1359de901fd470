"""The moment estimator, on its own."""

from __future__ import annotations

from typing import Literal, NamedTuple

from .._em.shards import LocalShards
from .._labels.matrix import LabelMatrix, as_label_matrix
from .._methods.projected_em import check_moments, moment_start
from .._utils.checks import one_of
from .._utils.types import Floats, FrameLike


class Moments(NamedTuple):
    """The share of tasks in the second class, and each worker's accuracy within [1/6, 5/6]."""

    class_share: float
    accuracy: Floats


def estimate_moments(
    votes: LabelMatrix | FrameLike, *, form: Literal["u_statistic", "plug_in"] = "u_statistic"
) -> Moments:
    """Estimate the class share and the accuracies for two classes, without iteration.

    This is Gao and Zhou's method of moments, from which "projected_em" can start.

    Parameters
    ----------
    votes : LabelMatrix or frame
        The labels. A frame needs the columns task, worker and label.
    form : {"u_statistic", "plug_in"}
        "plug_in" is the paper's. "u_statistic" stays unbiased when tasks have few labels.

    Returns
    -------
    class_share : float
        The share of the tasks in the second class. This pair is a named tuple.
    accuracy : float64 array of shape (n_workers,)
        Each worker's accuracy, clipped to `[1/6, 5/6]`, or 0.5 without labels.

    Raises
    ------
    ValueError
        If there are not two classes, or the moments give no estimate.

    Warns
    -----
    UserWarning
        If the classes are nearly balanced, where the estimate is unreliable.

    References
    ----------
    Gao and Zhou. Minimax Optimal Convergence Rates for Estimating Ground Truth from
    Crowdsourced Labels. arXiv:1310.5764.

    Examples
    --------
    >>> import dsfast
    >>> crowd = dsfast.simulate.one_coin(5000, 7, 0.75, class_prior=[0.3, 0.7])
    >>> round(dsfast.estimate_moments(crowd.votes).class_share, 1)
    0.7
    """
    unbiased = one_of(form, "form", ["u_statistic", "plug_in"]) == "u_statistic"
    votes = as_label_matrix(votes)
    share, accuracy = moment_start(LocalShards(votes._rows), unbiased)
    check_moments(share, stacklevel=3)
    return Moments(share, accuracy)
