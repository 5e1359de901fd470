"""The default's start: a vote in which workers who always give one answer count for little."""

import numpy as np

from ... import _core
from ..._core.shard import Pairs
from ..._utils.types import Flags, Floats
from ...em.method import start_from_votes, write_vote_shares
from ...em.shards import Shards
from ...em.stats import sum_by_worker


def write(shards: Shards) -> str:
    """Store the start, and return its name."""
    weights = _variety(shards.pairs)
    if shards.previous or (is_varied := weights == 1).all():
        return start_from_votes(shards, weights)
    write_vote_shares(shards, is_varied.astype(float))
    return start_from_votes(shards, np.where(_is_borne_out(shards), 1, weights))


def _variety(pairs: Pairs) -> Floats:
    """One, except for a worker who varies their answer under a quarter as often as the crowd.

    Four pseudo-labels keep a worker with few labels, or on a rare class, above suspicion.
    """
    favourite = np.zeros(pairs.n_workers)
    np.maximum.at(favourite, pairs.worker, pairs.count)
    variety = 1 - np.bincount(pairs.label, pairs.count).max() / pairs.n_labels
    varied, expected = pairs.worker_count - favourite, pairs.worker_count * variety
    return np.minimum((4 * varied + 4) / (expected + 4), 1)


def _is_borne_out(shards: Shards) -> Flags:
    """Who agrees with the stored vote three standard errors more than by chance.

    A rule that only fires on one class does, and a worker who is not looking does not.
    """
    pairs, correct = shards.pairs, shards.sum(_core.kernels.count_correct)
    chance = (correct.by_state / shards.n_tasks)[pairs.label]
    excess = sum_by_worker(pairs, correct.by_pair[:, 0] - pairs.count * chance)
    return excess > 3 * np.sqrt(sum_by_worker(pairs, pairs.count * chance * (1 - chance)) + 1)
