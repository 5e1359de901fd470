"""The default's simplest model: one shrunk accuracy for each worker, and a class prior."""

import numpy as np

from ... import _core
from ..._core.score import Predictor, VotePredictor
from ..._core.shard import Counts, Pairs
from ..._utils.types import Floats
from ...em.leave_one_out import ACCURACY_STRENGTH
from ...em.shards import Shards
from ...em.stats import log_odds, sum_by_worker


def step(shards: Shards, correct: Counts, write: bool = False) -> Counts:
    """One round of EM."""
    accuracy, _, prior = _parameters(shards.pairs, correct)
    return shards.with_previous(
        "coin", shards.sum(_core.kernels.one_coin_step, accuracy, prior, write)
    )


def predictor(pairs: Pairs, correct: Counts) -> Predictor:
    accuracy, mean, prior = _parameters(pairs, correct)
    weights = log_odds(np.append(accuracy, mean), pairs.n_classes)
    return VotePredictor(pairs, weights, log_prior=np.log(prior))


def _parameters(pairs: Pairs, correct: Counts) -> tuple[Floats, float, Floats]:
    """Each worker's accuracy, the crowd's, and the class prior."""
    right = sum_by_worker(pairs, correct.by_pair[:, 0])
    mean = (right.sum() + 1) / (pairs.n_labels + 2)
    accuracy = (right + ACCURACY_STRENGTH * mean) / (pairs.worker_count + ACCURACY_STRENGTH)
    return accuracy, mean, _core.kernels.smoothed_shares(correct.by_state, pairs.n_classes)
