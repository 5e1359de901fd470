"""GLAD (Whitehill, Ruvolo, Wu, Bergsma and Movellan, 2009): able workers and easy tasks."""

from typing import Any

import numpy as np

from .. import _core
from .._core.shard import Pairs, Shard
from .._em import options, predictors
from .._em.method import Fit, Method, Run, count_correct, start_from_votes
from .._em.predictors import Predictor
from .._em.shards import Shards
from .._em.stats import SCALAR, Shapes, Stats, count_tasks
from .._utils.types import Floats, Values

MAX_STEP = 0.25
"""The furthest that one Fisher-scoring step moves an ability or an easiness."""


class GLAD(Method):
    """A label is right with probability sigmoid(ability * exp(easiness)); both are Normal(1, 1).

    Two clipped Fisher-scoring steps stand in for the paper's conjugate-gradient M-step.
    """

    name = "glad"
    max_iter = options.max_iter(100)
    tol = options.tol(1e-5)

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        by_worker = ((pairs.n_workers,),)
        own = {"weighted_ability": by_worker, "information": by_worker, "easiness": SCALAR}
        return {**super().layout(pairs), **own}

    def fit(self, shards: Shards) -> Fit:
        ability = _ability(shards.previous) if shards.previous else np.ones(shards.pairs.n_workers)
        run = _GLADRun(start_from_votes(shards), ability, shards.map(_usual_easiness))
        run.step(shards, 0, False)
        self.advance(shards, run)
        return run.finish(correct=count_correct(shards), **run.stats)

    def iterate(self, shards: Shards, run: "_GLADRun") -> float:
        for infer in (False, True):
            step = _ability(run.stats) - run.parameters
            run.parameters = run.parameters + step.clip(-MAX_STEP, MAX_STEP)
            change = run.step(shards, MAX_STEP, infer)
        return change / shards.n_tasks

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        """A new task is taken to have the mean easiness, and a new worker the mean ability."""
        ability = _ability(stats)
        typical = ((ability * pairs.worker_count).sum() + 1) / (pairs.n_labels + 1)
        easiness = (stats["easiness"] + 1) / (count_tasks(stats) + 1)
        log_odds = np.append(ability, typical) * np.exp(min(easiness, 30))
        even = np.zeros(pairs.n_classes)
        return predictors.vote(log_odds + np.log(pairs.n_classes - 1), log_prior=even)


class _GLADRun(Run):
    """Its parameters are the abilities. It has sums for Fisher scoring in place of counts."""

    def __init__(self, init: str, ability: Floats, easiness: Any) -> None:
        super().__init__(init, None, ability)
        self.easiness = easiness
        self.stats: Stats = {}

    def step(self, shards: Shards, max_step: float, infer: bool) -> float:
        """Returns how far the posteriors moved."""
        *sums, change = shards.sum(
            _core.kernels.glad_step, self.parameters, max_step, infer, state=self.easiness
        )
        named = zip(("weighted_ability", "information", "easiness"), sums, strict=True)
        self.stats = {name: shards.with_previous(name, value) for name, value in named}
        return change


def _usual_easiness(shard: Shard) -> Floats:
    return np.ones(shard.size)


def _ability(stats: Stats) -> Floats:
    """Where a full step leads. The ones are the prior's."""
    return (stats["weighted_ability"] + 1) / (stats["information"] + 1)
