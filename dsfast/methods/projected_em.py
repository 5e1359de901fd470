"""Gao and Zhou's projected EM for the one-coin model (arXiv:1310.5764)."""

import warnings
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._checks import one_of, real_number
from .._core.score import Rule, VoteRule
from .._core.shard import Pairs, Totals
from .._crowd import Crowd
from .._method import (
    Learnt,
    Method,
    Run,
    accuracy_with_newcomer,
    count_hits,
    log_odds,
    record_objective,
    start_from_votes,
)
from .._types import Floats, Values

TINY = 1e-12
"""The projection of classical EM, so that two perfect workers may disagree without 0 / 0."""

IMBALANCE = 0.2
"""The least |2 share - 1| at which the moment start, which divides by it, is reliable."""

_TRIAL_ITERATIONS = 3


class ProjectedEM(Method):
    """Each worker is right with one probability, which stays `projection` away from 0 and 1."""

    name = "projected_em"
    defaults: ClassVar[dict[str, Any]] = {
        "max_iter": 100,
        "tol": 1e-7,
        "projection": 0.01,
        "init": "auto",
        "class_prior": None,
    }
    projection: float
    init: str
    class_prior: tuple[float, ...] | None

    def check_options(self) -> None:
        self.projection = real_number(self.projection, "projection", 0, 0.5)
        one_of(self.init, "init", ["auto", "votes", "moments", "moments_plug_in"])

    def fit(self, crowd: Crowd) -> Run:
        runs = [self.advance(crowd, run, _TRIAL_ITERATIONS) for run in self._starts(crowd)]
        # Mirrored or equal fits differ only by rounding, which must not choose between them.
        clearly_better = runs[-1].history[-1] > runs[0].history[-1] + 1e-9 * crowd.n_labels
        run = self.advance(crowd, runs[-1] if clearly_better else runs[0])
        if self._is_mirrored(crowd, run.totals):
            run.parameters = 1 - run.parameters
        run.learnt["hits"] = self._e_step(crowd, run.parameters, write=True)
        return run

    def iterate(self, crowd: Crowd, run: Run) -> float:
        run.parameters = _core.kernels.projected_accuracy(
            crowd.pairs, run.totals.counts, max(self.projection, TINY)
        )
        run.totals = self._e_step(crowd, run.parameters)
        return record_objective(crowd, run, run.totals.log_likelihood)

    def rule(self, pairs: Pairs, workers: Values, learnt: Learnt) -> Rule:
        projection = max(self.projection, TINY)
        p = accuracy_with_newcomer(pairs, learnt).clip(projection, 1 - projection)
        log_prior = np.log(self.class_shares(learnt))
        return VoteRule(pairs, log_odds(p, pairs.n_classes), log_prior=log_prior)

    def class_shares(self, learnt: Learnt) -> Floats:
        return self._prior(len(learnt["hits"].mass))

    def _prior(self, n_classes: int) -> Floats:
        return np.array(self.class_prior or (1 / n_classes,) * n_classes)

    def _e_step(self, crowd: Crowd, accuracy: Floats, write: bool = False) -> Totals:
        prior = self._prior(crowd.pairs.n_classes)
        totals = crowd.total(_core.kernels.one_coin_step, accuracy, prior, write)
        return crowd.with_past("hits", totals)

    def _starts(self, crowd: Crowd) -> list[Run]:
        init = "votes" if crowd.given_start or crowd.past else self.init
        if init.startswith("moments"):
            share, accuracy = moment_start(crowd, unbiased=init == "moments")
            check_moments(share, stacklevel=7)
            return [Run(init, self._e_step(crowd, accuracy))]
        name = start_from_votes(crowd)
        runs = [Run(name, count_hits(crowd))]
        if init == "auto" and crowd.pairs.n_classes == 2:
            share, accuracy = moment_start(crowd, unbiased=True)
            if abs(2 * share - 1) >= IMBALANCE:
                runs.append(Run("moments", self._e_step(crowd, accuracy)))
        return runs

    def _is_mirrored(self, crowd: Crowd, hits: Totals) -> bool:
        """(q, p) and (1 - q, 1 - p) fit equally well. Prefer a crowd that is better than chance."""
        is_oriented = crowd.has_gold or crowd.past or len(set(self.class_prior or ())) > 1
        if crowd.pairs.n_classes != 2 or is_oriented:
            return False
        return bool(hits.counts.sum() < (0.5 - 1e-9) * crowd.n_labels)


def moment_start(crowd: Crowd, unbiased: bool) -> tuple[float, Floats]:
    """The share of the second class and the starting accuracies. NaN where they do not exist."""
    if crowd.pairs.n_classes != 2:
        raise ValueError(f"the moment estimator needs two classes, not {crowd.pairs.n_classes}")
    sums = crowd.total(_core.kernels.moment_sums).mass
    return _core.kernels.moment_start(crowd.pairs, sums, unbiased)


def check_moments(share: float, stacklevel: int) -> None:
    if np.isnan(share):
        raise ValueError(
            "the moment start is unusable: it needs tasks on which several labels agree more "
            "often than by chance. Use init='votes'."
        )
    balanced = f"the classes look balanced (a share of {share:.2f}), where the moment start "
    if share == 0.5:
        raise ValueError(balanced + "is undefined. Use init='votes'.")
    if abs(2 * share - 1) < IMBALANCE:
        warnings.warn(balanced + "is unreliable. Prefer init='auto'.", stacklevel=stacklevel)
