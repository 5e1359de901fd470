"""Telling rules, which fire for one class or abstain, from people who give only one answer."""

import numpy as np

from ... import _core
from ..._em.method import copy_posteriors, restore_posteriors, write_vote_shares
from ..._em.shards import Shards
from ..._em.stats import sum_by_worker
from ..._utils.types import Flags, Floats

SURPRISE = 5.0
"""The nats by which a run of one answer must be unlikely, at the crowd's shares, to be a habit."""
MANY_LABELS = 0.25
"""The share of the labels from which rules matter, and other workers are enough to judge them."""
BROAD = 0.02
"""Rules that are all for one class must each fire on this share of the tasks, on average."""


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
    return are_enough(is_rule) and not _are_reports(shards, is_rule)


def _is_borne_out(shards: Shards, voters: Floats) -> Flags:
    """Who agrees with a vote of these weights three standard errors more than by chance.

    A rule that only fires on one class does, and a worker who is not looking does not.
    """
    write_vote_shares(shards, voters)
    pairs, correct = shards.pairs, shards.sum(_core.kernels.count_correct)
    chance = (correct.by_state / shards.n_tasks)[pairs.label]
    excess = sum_by_worker(pairs, correct.by_pair[:, 0] - pairs.count * chance)
    return excess > 3 * np.sqrt(sum_by_worker(pairs, pairs.count * chance * (1 - chance)) + 1)


def _are_reports(shards: Shards, is_rule: Flags) -> bool:
    """Whether they are users who report a fault, whom `rules` would let outvote a moderator.

    Rules for one class are broader than users are, and serve a classifier that sees every task.
    """
    counts, labels = shards.pairs.worker_count, shards.pairs.label[is_rule[shards.pairs.worker]]
    are_broad = counts[is_rule].mean() >= BROAD * shards.n_tasks
    has_classifier = counts.max() >= shards.n_tasks + shards.n_blank
    return bool(np.ptp(labels) == 0 and not (are_broad and has_classifier))
