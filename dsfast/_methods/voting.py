"""Majority vote, and a second vote that weighs workers by their agreement with the first."""

from typing import Any

import numpy as np

from .. import _core
from .._core.shard import Counts, Pairs
from .._em import options, predictors
from .._em.method import Fit, Method, write_vote_shares
from .._em.predictors import Predictor
from .._em.shards import Shards
from .._em.stats import Stats, accuracy_with_newcomer
from .._utils.checks import items, real_number
from .._utils.types import Floats, Values
from .._utils.values import preview, to_list
from ..errors import InputError


def _checked_weights(weights: Any, name: str, _: Values) -> dict[Any, float] | None:
    return {
        worker: real_number(weight, f"the weight of worker {worker!r}", 0)
        for worker, weight in items(weights, name, "worker", "weight")
    }


class Majority(Method):
    """The probabilities are shares of the vote, and accuracy is agreement with the winner."""

    name = "majority"
    takes_start = False
    can_overrule = False
    gives_probabilities = False
    weights = options.Option(None, dict, "the weight of each worker's vote", _checked_weights)

    def fit(self, shards: Shards) -> Fit:
        given = self.weights
        if given is not None and not shards.previous:
            voters = to_list(shards.workers[shards.pairs.worker_count > 0])
            if lacking := [worker for worker in voters if worker not in given]:
                raise InputError(f"weights has no entry for the worker {preview(lacking)}")
        return Fit({"correct": vote(shards, self._weights(shards.workers))})

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        return predictors.vote(self._weights(workers))

    def _weights(self, workers: Values) -> Floats:
        """Each worker's, and then a new worker's, which is the mean."""
        if not self.weights:
            return np.ones(len(workers) + 1)
        mean = sum(self.weights.values()) / len(self.weights)
        return np.array([*(self.weights.get(worker, mean) for worker in to_list(workers)), mean])


class Wawa(Method):
    """A worker's accuracy, and weight, is agreement with the plain vote."""

    name = "wawa"
    takes_start = False
    can_overrule = False
    gives_probabilities = False

    def fit(self, shards: Shards) -> Fit:
        stats = {"correct": vote(shards)}
        write_vote_shares(shards, accuracy_with_newcomer(shards.pairs, stats))
        return Fit(stats)

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        return predictors.vote(accuracy_with_newcomer(pairs, stats))


def vote(shards: Shards, weights: Floats | None = None) -> Counts:
    """Store the shares of the vote, and count each pair's agreement with the winners."""
    write_vote_shares(shards, weights)
    return shards.with_previous("correct", shards.sum(_core.kernels.count_correct, True))
