"""Workers who give one answer only: spammers to keep out of the start, or rules that abstain."""

import numpy as np

from ... import _core
from ..._core.shard import Pairs
from ..._utils.types import Flags, Floats
from ...em.method import copy_posteriors, restore_posteriors, start_from_votes, write_vote_shares
from ...em.shards import Shards
from ...em.stats import sum_by_worker

SURPRISE = 5.0
"""The nats by which a run of one answer must be unlikely, at the crowd's shares, to be a habit."""
MANY_LABELS = 0.25
"""The share of the labels from which rules matter, and other workers are enough to judge them."""


def write_start(shards: Shards, weights: Floats) -> str:
    """Store a vote in which a worker who seldom varies counts for little. Returns its name."""
    screen = variety(shards.pairs, weights)
    if not (shards.previous or (is_varied := screen == 1).all()):
        screen = np.where(_is_borne_out(shards, weights * is_varied), 1, screen)
    return start_from_votes(shards, weights * screen)


def variety(pairs: Pairs, weights: Floats) -> Floats:
    """One, except for a worker who varies their answer under a quarter as often as the crowd.

    Four pseudo-labels keep a worker with few labels, or on a rare class, above suspicion.
    """
    favourite = np.zeros(pairs.n_workers)
    np.maximum.at(favourite, pairs.worker, pairs.count)
    by_class = np.bincount(pairs.label, pairs.count * weights[pairs.worker], 1)
    expected = pairs.worker_count * (1 - by_class.max() / max(by_class.sum(), 1e-100))
    return np.minimum((4 * (pairs.worker_count - favourite) + 4) / (expected + 4), 1)


def nobody_varies(pairs: Pairs) -> bool:
    """A label then says nothing beyond who gave it, so a confusion matrix has nothing to go on."""
    return pairs.size <= pairs.n_workers and not (pairs.worker[1:] == pairs.worker[:-1]).any()


def are_rules(shards: Shards) -> bool:
    """Whether workers who fire for one class or abstain are the most, or give many labels."""
    pairs = shards.pairs
    is_varied = np.diff(pairs.worker_start) > 1
    many = MANY_LABELS * pairs.n_labels

    def are_enough(is_rule: Flags) -> bool:
        is_most = np.count_nonzero(is_rule) > np.count_nonzero(is_varied)
        return bool(is_most or pairs.worker_count[is_rule].sum() >= many)

    is_rule = ~is_varied & (pairs.worker_count < shards.n_tasks)
    if shards.n_labels <= shards.n_tasks or not are_enough(is_rule):
        return False
    shares = np.bincount(pairs.label, pairs.count) / pairs.n_labels
    is_rule &= sum_by_worker(pairs, (1 - pairs.count) * np.log(shares[pairs.label])) > SURPRISE
    if not are_enough(is_rule) or pairs.worker_count[is_varied].sum() < many:
        return are_enough(is_rule)
    given = shards.map(copy_posteriors) if shards.given_start else None
    is_rule &= _is_borne_out(shards, is_varied.astype(float))
    if given is not None:
        shards.sum(restore_posteriors, state=given)
    return are_enough(is_rule)


def _is_borne_out(shards: Shards, voters: Floats) -> Flags:
    """Who agrees with a vote of these weights three standard errors more than by chance.

    A rule that only fires on one class does, and a worker who is not looking does not.
    """
    write_vote_shares(shards, voters)
    pairs, correct = shards.pairs, shards.sum(_core.kernels.count_correct)
    chance = (correct.by_state / shards.n_tasks)[pairs.label]
    excess = sum_by_worker(pairs, correct.by_pair[:, 0] - pairs.count * chance)
    return excess > 3 * np.sqrt(sum_by_worker(pairs, pairs.count * chance * (1 - chance)) + 1)
