"""Shrunk leave-one-out Dawid-Skene, blended with the votes of better-than-chance workers."""

from typing import Any

import numpy as np

from .. import _core
from .._core.shard import Pairs, Shard
from .._utils.types import Floats, Values
from ..em import options, predictors
from ..em.leave_one_out import (
    CAUTIOUS_POWERS,
    LeaveOneOutModel,
    LeaveOneOutRun,
    Patterns,
    count_agreeing,
    count_start_tasks,
    find_patterns,
    memory_needed,
)
from ..em.method import Fit, count_correct, start_from_votes
from ..em.predictors import Predictor
from ..em.shards import Shards
from ..em.stats import Stats
from ..em.tables import Confusions, TableMethod

PLAIN = LeaveOneOutModel("confusion")
_PREVALENCE_ROUNDS = 10
_PREVALENCE_STRENGTH = 0.4


class Shrunk(TableMethod):
    """With blend=False, the probabilities are the model's own, which are sharper."""

    name = "shrunk"
    max_iter = options.max_iter(30)
    tol = options.tol(1e-4)
    blend = options.switch(True, "temper the model's probabilities with the votes")

    def working_memory(self, pairs: Pairs, n_tasks: int) -> float:
        return memory_needed(pairs, n_tasks, 1)

    def fit(self, shards: Shards) -> Fit:
        init = start_from_votes(shards)
        patterns = shards.map(find_patterns)
        tilt = _prevalence_tilt(shards, patterns) if shards.given_start is None else 1.0
        run = self.advance(shards, PLAIN.begin(shards, init, patterns, _tilted, tilt))
        run.write(shards)
        if self.blend:
            weights = PLAIN.vote_weights(shards.pairs, run.parameters)[shards.pairs.worker]
            shards.sum(_core.kernels.blend_with_votes, weights, *CAUTIOUS_POWERS, 0)
        return run.finish(correct=count_correct(shards), confusion=run.counts)

    def iterate(self, shards: Shards, run: LeaveOneOutRun) -> float:
        return run.step(shards)

    def confusions(self, pairs: Pairs, stats: Stats) -> Confusions:
        return PLAIN.confusions(pairs, stats["confusion"])

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        predictor = super().predictor(pairs, workers, stats)
        if not self.blend:
            return predictor
        vote = PLAIN.vote(pairs, stats["confusion"])
        return predictors.blended(predictor, vote, *CAUTIOUS_POWERS, 0)


def _prevalence_tilt(shards: Shards, patterns: Any) -> Floats:
    """Votes understate the commonest class. One accuracy for all workers estimates by how much."""
    agreeing = shards.sum(count_agreeing, state=patterns)
    voted = n_tasks = shards.sum(count_start_tasks, state=patterns)
    for _ in range(_PREVALENCE_ROUNDS):
        accuracy = (agreeing + 1) / (shards.n_labels + 2)
        log_odds = max(np.log(accuracy / (1 - accuracy) * (shards.pairs.n_classes - 1)), 0.1)
        agreeing, n_tasks = shards.sum(_all_alike_step, log_odds, np.log1p(n_tasks), state=patterns)
    return ((1 + n_tasks) / (1 + voted)) ** _PREVALENCE_STRENGTH


def _all_alike_step(
    shard: Shard, patterns: Patterns, log_odds: float, log_prior: Floats
) -> tuple[float, Floats]:
    """Returns the expected right labels, and the expected tasks in each class."""
    votes = patterns.shares * patterns.sizes[:, None]
    scores = votes * log_odds + log_prior
    q = np.exp(scores - scores.max(axis=1, keepdims=True))
    q *= (patterns.repeats / q.sum(axis=1))[:, None]
    return (q * votes).sum(), q.sum(axis=0)


def _tilted(shares: Floats, sizes: Floats, tilt: Floats) -> Floats:
    start = shares * tilt
    return start / start.sum(axis=1, keepdims=True)
