"""Gao and Zhou's projected EM for the one-coin model (arXiv:1310.5764).

The equations and their loops are in _core/kernels/projected_em.pxi. This file puts the steps in
order, as reference/_em.py does in NumPy.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from .. import _core
from .._core.shard import Counts, Pairs
from .._em import options, predictors
from .._em.method import Fit, Method, Run, count_correct, start_from_votes
from .._em.predictors import Predictor
from .._em.shards import LocalShards, Shards
from .._em.stats import Stats, accuracy_with_newcomer, log_odds
from .._labels.matrix import LabelMatrix, coded
from .._utils.checks import one_of
from .._utils.types import Floats, FrameLike, Values
from ..errors import InputError, Note, ResultWarning, warn

TINY = 1e-12
"""The projection of classical EM, so that two perfect workers may disagree without 0 / 0."""

IMBALANCE = 0.2
"""The least |2 share - 1| at which the moment estimator, which divides by it, is reliable."""

_TRIAL_ITERATIONS = 3


def moment_start(shards: Shards, unbiased: bool) -> tuple[float, Floats]:
    """The share of the second class and the starting accuracies. NaN where they do not exist."""
    if shards.pairs.n_classes != 2:
        raise InputError(f"the moment estimator needs two classes, not {shards.pairs.n_classes}")
    sums = shards.sum(_core.kernels.moment_sums)
    return _core.kernels.moment_start(shards.pairs, sums, unbiased)


class ProjectedEM(Method):
    """Each worker is right with one probability, which stays `projection` away from 0 and 1."""

    name = "projected_em"
    max_iter = options.max_iter(100)
    tol = options.tol(1e-7)
    projection = options.real(
        0.01, "keep each worker's estimated accuracy at least this far from 0 and 1", 0, 0.5
    )
    init = options.choice(
        "how the fit starts: auto or votes; projected_em also accepts moments or moments_plug_in",
        *("auto", "votes", "moments", "moments_plug_in"),
    )
    class_prior = options.class_prior()

    def fit(self, shards: Shards) -> Fit:
        run = self.advance(shards, self._start(shards))  # which calls `iterate` until it converges
        if self._is_mirrored(shards, run.counts):
            run.parameters = 1 - run.parameters
        return run.finish(correct=self._e_step(shards, run.parameters, write=True))

    def iterate(self, shards: Shards, run: Run) -> float:
        run.parameters = self._m_step(shards, run.counts)
        run.counts = self._e_step(shards, run.parameters)
        return run.record(run.counts.log_likelihood, shards.n_labels)

    def _m_step(self, shards: Shards, correct: Counts) -> Floats:
        """Each worker's accuracy, from their expected right labels."""
        projection = max(self.projection, TINY)
        return _core.kernels.projected_accuracy(shards.pairs, correct.by_pair, projection)

    def _e_step(self, shards: Shards, accuracy: Floats, write: bool = False) -> Counts:
        """The expected right labels, under the posteriors that these accuracies give."""
        prior = self._prior(shards.pairs.n_classes)
        correct = shards.sum(_core.kernels.one_coin_step, accuracy, prior, write)
        return shards.with_previous("correct", correct)

    def _start(self, shards: Shards) -> Run:
        """The paper starts from the moments. Ours, "auto", tries them where they are reliable."""
        init = "votes" if shards.given_start or shards.previous else self.init
        if init.startswith("moments"):
            moments = checked_moments(*moment_start(shards, unbiased=init == "moments"))
            return Run(init, self._e_step(shards, moments.accuracy))
        run = Run(start_from_votes(shards), count_correct(shards))
        if init == "auto" and shards.pairs.n_classes == 2:
            share, accuracy = moment_start(shards, unbiased=True)
            if abs(2 * share - 1) >= IMBALANCE:
                rival = Run("moments", self._e_step(shards, accuracy))
                self.advance(shards, run, _TRIAL_ITERATIONS)
                self.advance(shards, rival, _TRIAL_ITERATIONS)
                # Mirrored or equal fits differ only by rounding, which must not decide.
                if rival.history[-1] > run.history[-1] + 1e-9 * shards.n_labels:
                    return rival
        return run

    def _is_mirrored(self, shards: Shards, correct: Counts) -> bool:
        """(q, p) and (1 - q, 1 - p) fit equally well. Prefer a crowd that is better than chance."""
        is_oriented = shards.has_gold or shards.previous or len(set(self.class_prior or ())) > 1
        if shards.pairs.n_classes != 2 or is_oriented:
            return False
        return bool(correct.by_pair.sum() < (0.5 - 1e-9) * shards.n_labels)

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        projection = max(self.projection, TINY)
        p = accuracy_with_newcomer(pairs, stats).clip(projection, 1 - projection)
        log_prior = np.log(self.class_shares(stats))
        return predictors.vote(log_odds(p, pairs.n_classes), log_prior=log_prior)

    def class_shares(self, stats: Stats) -> Floats:
        return self._prior(len(stats["correct"].by_state))

    def _prior(self, n_classes: int) -> Floats:
        return np.array(self.class_prior or (1 / n_classes,) * n_classes)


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
        "plug_in" is the estimator in Gao and Zhou's paper. "u_statistic" stays unbiased when tasks
        have few labels.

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
    ResultWarning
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
    shards = LocalShards(coded(votes).rows)
    return checked_moments(*moment_start(shards, is_unbiased(form)))


def is_unbiased(form: str) -> bool:
    return one_of(form, "form", ["u_statistic", "plug_in"]) == "u_statistic"


def checked_moments(share: float, accuracy: Floats) -> Moments:
    """Refuse an estimate that does not exist, and warn of one that is unreliable."""
    if np.isnan(share):
        raise InputError(
            "the moment estimator cannot be used, because it needs tasks on which several labels "
            "agree more often than by chance. Use init='votes'."
        )
    balanced = (
        f"the classes look balanced (one has a share of {share:.2f}), so the moment estimator "
    )
    if share == 0.5:
        raise InputError(balanced + "is undefined. Use init='votes'.")
    if abs(2 * share - 1) < IMBALANCE:
        text = balanced + "is unreliable. Prefer init='auto'."
        warn(Note("unreliable_moments", text), ResultWarning)
    return Moments(share, accuracy)
