"""How far each of the default's models counts, by how well it predicts the labels.

*Caution*, from 0 to 1, is how far the answers are tempered toward the vote. It rises with the
evidence that workers err together, which is the tiered model's gain in log-likelihood.
"""

from typing import NamedTuple

import numpy as np

from ..._core.shard import Pairs
from ...em.leave_one_out import ACCURACY_STRENGTH, CAUTIOUS_POWERS, POOLING, LeaveOneOutModel
from ...em.shared_tasks import mean_weights
from ...em.stats import Stats, sum_by_worker
from .one_answer import nobody_varies, variety

MOST_TIER_SHARE = 0.8
"""The rest is the plain model's, so that where the two are sure and differ, the votes decide."""
FEW_LABELS, TIERS_BY_CAUTION = 6.0, 0.6
"""With many labels a task, a whole tier can settle in the wrong class, and be sure of it. So the
tiers' share is FEW_LABELS over the labels a task, and beyond that grows only with caution."""
BURDEN_OF_PROOF = 10.0
"""The nats by which the simpler of two models must lead. A small sample so gets caution."""
LARGE_SAMPLE = 2000
"""With so many labels beyond each task's first, the one-coin model need only draw level."""
SHARED_ERRORS = 0.02
"""The tiers' gain that earns full caution, in nats for each label beyond a task's first."""
HALF_SMOOTHED = 0.3
"""The one-coin model's misfit, in the same unit, at which half of the answer is a smoothed vote."""
CONSTANT, LOST = 0.25, 0.1
"""A worker with less variety is constant, and a class with less of its start is lost."""
DEMOTED = 0.25
"""The most by which it may lower a worker's accuracy from the plain model's."""


class Mixture(NamedTuple):
    tier_share: float
    blend: tuple[float, float, float]
    """The model's power, the vote's, and the smoothing."""
    coin_share: float


def mixture(pairs: Pairs, stats: Stats, plain_model: LeaveOneOutModel) -> Mixture:
    if nobody_varies(pairs):
        # The vote stands. The "model" is then the class prior, which does little but break ties.
        return Mixture(0.0, (0.1, CAUTIOUS_POWERS[1], 0.0), 0.0)
    plain, coin = stats["plain_log_likelihood"], stats["coin_log_likelihood"]
    tiered = stats.get("tiered_log_likelihood", plain)
    weights, n_tasks = mean_weights(pairs, stats), float(stats["start"].by_state.sum())
    # No task is left out of the crowd's pattern of errors, so each of its cells is charged for.
    n_wrong = float((weights[pairs.worker] * (pairs.count - stats["coin"].by_pair[:, 0])).sum())
    optimism = POOLING * min(pairs.n_classes * (pairs.n_classes - 1), n_wrong)
    misfit = max(plain, tiered) - optimism - coin
    gain = tiered - plain if "tiers" in stats else misfit
    # Only the labels beyond a task's first can put a model to the test.
    n_extra = max(float((weights * pairs.worker_count).sum()) - n_tasks, 0)
    caution = _clipped((gain + BURDEN_OF_PROOF) / max(n_extra, 1) / SHARED_ERRORS)
    misfit_rate = max(misfit, 0) / max(n_extra, 1)
    # It fits any two workers, whichever of them is the better.
    benefit = min(n_extra / LARGE_SAMPLE, 1) * int(np.count_nonzero(pairs.worker_count) > 2)
    coin_share = min(_clipped(benefit - misfit / BURDEN_OF_PROOF), n_extra / max(n_tasks, 1))
    if coin_share and _has_collapsed(pairs, stats, plain_model):
        coin_share = 0.0
    model_power, vote_power = CAUTIOUS_POWERS
    smoothing = caution * misfit_rate / (misfit_rate + HALF_SMOOTHED)
    blend = (2 - caution) * model_power, caution * vote_power, smoothing
    tier_share = FEW_LABELS * n_tasks / max(n_tasks + n_extra, 1) + TIERS_BY_CAUTION * caution
    return Mixture(min(tier_share, MOST_TIER_SHARE), blend, coin_share)


def _has_collapsed(pairs: Pairs, stats: Stats, plain_model: LeaveOneOutModel) -> bool:
    """Whether the one-coin model fits by giving one class the tasks that it cannot explain.

    It does so with a reviewer's disputes, with constant workers and with sorted teams.
    """
    plain_right = stats["confusion"].by_pair[np.arange(pairs.size), pairs.label]
    demoted = sum_by_worker(pairs, plain_right - stats["coin"].by_pair[:, 0])
    if (demoted > DEMOTED * (pairs.worker_count + ACCURACY_STRENGTH)).any():
        return True
    if variety(pairs, mean_weights(pairs, stats)).min() < CONSTANT:
        return True
    has_lost_one = (stats["coin"].by_state < LOST * stats["start"].by_state).any()
    return bool(has_lost_one and plain_model.skews(pairs, stats["confusion"]) is not None)


def _clipped(share: float) -> float:
    return min(max(share, 0.0), 1.0)
