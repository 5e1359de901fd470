"""Gao and Zhou's projected EM for the one-coin model (arXiv:1310.5764)."""

import warnings

import numpy as np

from .. import _core
from .._core.shard import Counts, Pairs
from .._em import options, predictors
from .._em.method import Fit, Method, Run, count_correct, start_from_votes
from .._em.predictors import Predictor
from .._em.shards import Shards
from .._em.stats import Stats, accuracy_with_newcomer, log_odds
from .._utils.types import Floats, Values
from ..errors import InputError

TINY = 1e-12
"""The projection of classical EM, so that two perfect workers may disagree without 0 / 0."""

IMBALANCE = 0.2
"""The least |2 share - 1| at which the moment start, which divides by it, is reliable."""

_TRIAL_ITERATIONS = 3


class ProjectedEM(Method):
    """Each worker is right with one probability, which stays `projection` away from 0 and 1."""

    name = "projected_em"
    max_iter = options.max_iter(100)
    tol = options.tol(1e-7)
    projection = options.real(0.01, "how far accuracies are kept from 0 and 1", 0, 0.5)
    init = options.choice(
        "auto or votes; for projected_em, also moments or moments_plug_in",
        *("auto", "votes", "moments", "moments_plug_in"),
    )
    class_prior = options.class_prior()

    def fit(self, shards: Shards) -> Fit:
        runs = [self.advance(shards, run, _TRIAL_ITERATIONS) for run in self._starts(shards)]
        # Mirrored or equal fits differ only by rounding, which must not choose between them.
        clearly_better = runs[-1].history[-1] > runs[0].history[-1] + 1e-9 * shards.n_labels
        run = self.advance(shards, runs[-1] if clearly_better else runs[0])
        if self._is_mirrored(shards, run.counts):
            run.parameters = 1 - run.parameters
        return run.finish(correct=self._e_step(shards, run.parameters, write=True))

    def iterate(self, shards: Shards, run: Run) -> float:
        run.parameters = _core.kernels.projected_accuracy(
            shards.pairs, run.counts.by_pair, max(self.projection, TINY)
        )
        run.counts = self._e_step(shards, run.parameters)
        return run.record(run.counts.log_likelihood, shards.n_labels)

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        projection = max(self.projection, TINY)
        p = accuracy_with_newcomer(pairs, stats).clip(projection, 1 - projection)
        log_prior = np.log(self.class_shares(stats))
        return predictors.vote(log_odds(p, pairs.n_classes), log_prior=log_prior)

    def class_shares(self, stats: Stats) -> Floats:
        return self._prior(len(stats["correct"].by_state))

    def _prior(self, n_classes: int) -> Floats:
        return np.array(self.class_prior or (1 / n_classes,) * n_classes)

    def _e_step(self, shards: Shards, accuracy: Floats, write: bool = False) -> Counts:
        prior = self._prior(shards.pairs.n_classes)
        counts = shards.sum(_core.kernels.one_coin_step, accuracy, prior, write)
        return shards.with_previous("correct", counts)

    def _starts(self, shards: Shards) -> list[Run]:
        init = "votes" if shards.given_start or shards.previous else self.init
        if init.startswith("moments"):
            share, accuracy = moment_start(shards, unbiased=init == "moments")
            check_moments(share, stacklevel=7)
            return [Run(init, self._e_step(shards, accuracy))]
        name = start_from_votes(shards)
        runs = [Run(name, count_correct(shards))]
        if init == "auto" and shards.pairs.n_classes == 2:
            share, accuracy = moment_start(shards, unbiased=True)
            if abs(2 * share - 1) >= IMBALANCE:
                runs.append(Run("moments", self._e_step(shards, accuracy)))
        return runs

    def _is_mirrored(self, shards: Shards, correct: Counts) -> bool:
        """(q, p) and (1 - q, 1 - p) fit equally well. Prefer a crowd that is better than chance."""
        is_oriented = shards.has_gold or shards.previous or len(set(self.class_prior or ())) > 1
        if shards.pairs.n_classes != 2 or is_oriented:
            return False
        return bool(correct.by_pair.sum() < (0.5 - 1e-9) * shards.n_labels)


def moment_start(shards: Shards, unbiased: bool) -> tuple[float, Floats]:
    """The share of the second class and the starting accuracies. NaN where they do not exist."""
    if shards.pairs.n_classes != 2:
        raise InputError(f"the moment estimator needs two classes, not {shards.pairs.n_classes}")
    sums = shards.sum(_core.kernels.moment_sums)
    return _core.kernels.moment_start(shards.pairs, sums, unbiased)


def check_moments(share: float, stacklevel: int) -> None:
    if np.isnan(share):
        raise InputError(
            "the moment start is unusable: it needs tasks on which several labels agree more "
            "often than by chance. Use init='votes'."
        )
    balanced = f"the classes look balanced (a share of {share:.2f}), where the moment start "
    if share == 0.5:
        raise InputError(balanced + "is undefined. Use init='votes'.")
    if abs(2 * share - 1) < IMBALANCE:
        warnings.warn(balanced + "is unreliable. Prefer init='auto'.", stacklevel=stacklevel)
