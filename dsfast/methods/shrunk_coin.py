"""The default's simplest model: one shrunk accuracy for each worker, and a class prior."""

import numpy as np

from .. import _core
from .._core.score import Rule, VoteRule
from .._core.shard import Pairs, Totals
from .._crowd import Crowd
from .._method import log_odds, sum_by_worker
from .._types import Floats
from .held_out import ACCURACY_STRENGTH


def step(crowd: Crowd, hits: Totals, write: bool = False) -> Totals:
    """One round of EM."""
    accuracy, _, prior = _parameters(crowd.pairs, hits)
    return crowd.with_past("coin", crowd.total(_core.kernels.one_coin_step, accuracy, prior, write))


def rule(pairs: Pairs, hits: Totals) -> Rule:
    accuracy, mean, prior = _parameters(pairs, hits)
    weights = log_odds(np.append(accuracy, mean), pairs.n_classes)
    return VoteRule(pairs, weights, log_prior=np.log(prior))


def _parameters(pairs: Pairs, hits: Totals) -> tuple[Floats, float, Floats]:
    """Each worker's accuracy, the crowd's, and the class prior."""
    right = sum_by_worker(pairs, hits.counts[:, 0])
    mean = (right.sum() + 1) / (pairs.n_labels + 2)
    accuracy = (right + ACCURACY_STRENGTH * mean) / (pairs.worker_count + ACCURACY_STRENGTH)
    return accuracy, mean, _core.kernels.smoothed_shares(hits.mass, pairs.n_classes)
