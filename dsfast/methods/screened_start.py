"""The default's start: a vote in which workers who always give one answer count for little."""

import numpy as np

from .. import _core
from .._core.shard import Pairs
from .._crowd import Crowd
from .._method import start_from_votes, sum_by_worker, write_vote_shares
from .._types import Flags, Floats


def write(crowd: Crowd) -> str:
    """Store the start, and return its name."""
    weights = _variety(crowd.pairs)
    if crowd.past or (is_varied := weights == 1).all():
        return start_from_votes(crowd, weights)
    write_vote_shares(crowd, is_varied.astype(float))
    return start_from_votes(crowd, np.where(_is_borne_out(crowd), 1, weights))


def _variety(pairs: Pairs) -> Floats:
    """One, except for a worker who varies their answer under a quarter as often as the crowd.

    Four pseudo-labels keep a worker with few labels, or on a rare class, above suspicion.
    """
    favourite = np.zeros(pairs.n_workers)
    np.maximum.at(favourite, pairs.worker, pairs.count)
    variety = 1 - np.bincount(pairs.label, pairs.count).max() / pairs.n_labels
    varied, expected = pairs.worker_count - favourite, pairs.worker_count * variety
    return np.minimum((4 * varied + 4) / (expected + 4), 1)


def _is_borne_out(crowd: Crowd) -> Flags:
    """Who agrees with the stored vote three standard errors more than by chance.

    A rule that only fires on one class does, and a worker who is not looking does not.
    """
    pairs, hits = crowd.pairs, crowd.total(_core.kernels.count_hits)
    chance = (hits.mass / crowd.n_tasks)[pairs.label]
    excess = sum_by_worker(pairs, hits.counts[:, 0] - pairs.count * chance)
    return excess > 3 * np.sqrt(sum_by_worker(pairs, pairs.count * chance * (1 - chance)) + 1)
