"""The default's simplest model: one shrunk accuracy for each worker, and a class prior."""

from typing import NamedTuple

import numpy as np

from ... import _core
from ..._core.shard import Counts, Pairs
from ..._utils.types import Floats
from ...em import predictors
from ...em.leave_one_out import ACCURACY_STRENGTH
from ...em.method import count_correct
from ...em.predictors import Predictor
from ...em.shards import Shards
from ...em.stats import log_odds, sum_by_worker


class OneCoinModel(NamedTuple):
    """`weights` and `class_prior` are as in LeaveOneOutModel."""

    weights: Floats | None = None
    class_prior: tuple[float, ...] | None = None

    def fit(self, shards: Shards, max_iter: int, rival: float) -> Counts:
        """EM from the stored posteriors, while its gains matter beside a rival's log-likelihood."""
        correct = count_correct(shards, "coin")
        before = -np.inf
        for _ in range(max_iter):
            correct = self.step(shards, correct)
            now = correct.log_likelihood
            if abs(now - before) < max(1e-6 * shards.n_labels, 0.05 * (rival - now)):
                break
            before = now
        return correct

    def step(self, shards: Shards, correct: Counts, write: float = 0) -> Counts:
        accuracy, _, prior = self._parameters(shards.pairs, correct)
        counts = shards.sum(_core.kernels.one_coin_step, accuracy, prior, write, self.weights)
        return shards.with_previous("coin", counts)

    def dispersion(self, shards: Shards, correct: Counts) -> float:
        """In standard errors: how far workers err on the same tasks. Needs its own posteriors."""
        accuracy = self._parameters(shards.pairs, correct)[0]
        total, squares = shards.sum(_core.kernels.dispersion_sums, accuracy, self.weights)
        return total / max(squares, 1e-100) ** 0.5

    def predictor(self, pairs: Pairs, correct: Counts) -> Predictor:
        accuracy, mean, prior = self._parameters(pairs, correct)
        odds = log_odds(np.append(accuracy, mean), pairs.n_classes)
        return predictors.vote(odds, log_prior=np.log(prior))

    def _parameters(self, pairs: Pairs, correct: Counts) -> tuple[Floats, float, Floats]:
        """Each worker's accuracy, the crowd's, and the class prior."""
        right, counts = sum_by_worker(pairs, correct.by_pair[:, 0]), pairs.worker_count
        weights = 1 if self.weights is None else self.weights
        mean = ((weights * right).sum() + 1) / ((weights * counts).sum() + 2)
        accuracy = (right + ACCURACY_STRENGTH * mean) / (counts + ACCURACY_STRENGTH)
        if self.class_prior is not None:
            return accuracy, mean, np.array(self.class_prior)
        return accuracy, mean, _core.kernels.smoothed_shares(correct.by_state, pairs.n_classes)
