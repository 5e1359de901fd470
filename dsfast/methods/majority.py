"""Majority vote, in which workers may have weights."""

from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._checks import items, real_number
from .._core.score import Rule, VoteRule
from .._core.shard import Pairs, Totals
from .._crowd import Crowd
from .._method import Learnt, Method, Run, write_vote_shares
from .._types import Floats, Values
from .._values import preview, to_list


class Majority(Method):
    """The probabilities are shares of the vote, and accuracy is agreement with the winner."""

    name = "majority"
    defaults: ClassVar[dict[str, Any]] = {"max_iter": 1, "tol": 0.0, "weights": None}
    takes_start = False
    weights: dict[Any, float] | None

    def check_options(self) -> None:
        if self.weights is not None:
            self.weights = {
                worker: real_number(weight, f"the weight of worker {worker!r}", 0)
                for worker, weight in items(self.weights, "weights", "worker", "weight")
            }

    def fit(self, crowd: Crowd) -> Run:
        given = self.weights
        if given is not None and not crowd.past:
            voters = to_list(crowd.workers[crowd.pairs.worker_count > 0])
            if lacking := [worker for worker in voters if worker not in given]:
                raise ValueError(f"weights has none for the worker {preview(lacking)}")
        hits = vote(crowd, self._weights(crowd.workers))
        return Run("votes", converged=True, learnt={"hits": hits})

    def rule(self, pairs: Pairs, workers: Values, learnt: Learnt) -> Rule:
        return VoteRule(pairs, self._weights(workers))

    def _weights(self, workers: Values) -> Floats:
        """Each worker's, and then a new worker's, which is the mean."""
        if not self.weights:
            return np.ones(len(workers) + 1)
        mean = sum(self.weights.values()) / len(self.weights)
        return np.array([*(self.weights.get(worker, mean) for worker in to_list(workers)), mean])


def vote(crowd: Crowd, weights: Floats | None = None) -> Totals:
    """Store the shares of the vote, and count each pair's agreement with the winners."""
    write_vote_shares(crowd, weights)
    return crowd.with_past("hits", crowd.total(_core.kernels.count_hits, True))
