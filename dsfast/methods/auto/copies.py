"""Finding workers who are copies of one another, so that each group can count once.

Experts agree closely too. What sets copies apart is that the other workers, who agree among
themselves, contradict them together.
"""

from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._core.links import Links, are_lower
from ..._core.shard import Pairs
from ..._utils.types import Flags, Floats, Values
from ...em.shards import Shards
from ...em.shared_tasks import components, count_shared_tasks, group_numbers, name_groups

LEAST_LABELS = 20
"""A worker needs this many to be compared, and a group must lack as many disagreements."""
EXACT, NEAR = 0.05, 0.35
"""How often copies disagree with each other, as a share of how often they do with the others.
Near copies must also disagree with the others more than those do among themselves."""
SAME_TASKS = 0.9
SIGNIFICANT = 3.0
"""The nats of evidence that tell one rate of disagreement from another."""


class Copies(NamedTuple):
    """Arrays by worker. Groups are numbered from 1, and 0 is none."""

    weights: Floats
    group: Floats
    unchecked: Values
    """Groups that look like exact copies, but that the other workers cannot check."""

    def notes(self, workers: Values) -> list[str]:
        notes = []
        if self.group.any():
            notes.append(
                "Workers who give the same or nearly the same labels, like copies, count as one: "
                f"{name_groups(workers, self.group)}."
            )
        if self.unchecked.any():
            notes.append(
                "Workers who give the same labels count separately, since the others cannot show "
                f"whether they are experts or copies: {name_groups(workers, self.unchecked)}. "
                "If they are copies, keep one of each group."
            )
        return notes


def find_copies(shards: Shards) -> Copies:
    known = shards.previous["group"] > 0 if shards.previous else None
    compared, links = count_shared_tasks(shards, LEAST_LABELS, known)
    found = Copies(np.ones(shards.pairs.n_workers), *np.zeros((2, shards.pairs.n_workers)))
    close, closeness = links.close(NEAR, SIGNIFICANT)
    if not (len(close) or shards.previous):
        return found
    root = unchecked = alone = np.arange(len(compared), dtype=np.int64)
    if shards.previous:
        root = _still_copies(shards.previous["group"][compared], links)
    # Two rules for one class cannot disagree, so they must also fire on much the same tasks.
    varies = (shards.pairs.worker_start[1:] - shards.pairs.worker_start[:-1])[compared] > 1
    a, b = links.first[close], links.second[close]
    is_apart = links.shared[close] < SAME_TASKS * np.maximum(links.own[a], links.own[b])
    closeness[is_apart & ~(varies[a] | varies[b])] = 1
    for level in (EXACT, NEAR):
        first, second = a[closeness < level], b[closeness < level]
        if (root[first] == root[second]).all():
            continue
        proposed = components(len(root), np.append(first, alone), np.append(second, root))
        is_close, are_copies = _judge(shards, compared, links, root, proposed, level)
        root = np.where(are_copies[proposed], proposed, root)
        if level == EXACT:
            unchecked = np.where(is_close[proposed], proposed, unchecked)
    if (root != alone).any():
        found.weights[compared] = links.weights(root)
        found.group[compared] = group_numbers(compared, root)
    if unchecked is not alone:
        found.unchecked[compared] = group_numbers(compared, unchecked) * (
            found.group[compared] == 0
        )
    return found


def _n_repeated(links: Links, group: Values) -> Any:
    """The labels that each group would lose by counting once."""
    return np.bincount(group, links.own * (1 - links.weights(group)), len(group))


def _judge(
    shards: Shards, compared: Values, links: Links, root: Values, group: Values, level: float
) -> tuple[Flags, Flags]:
    """By proposed group: whether it agrees closely enough, and whether it is shown to be copies."""
    within, between, among, n_among = links.rates(root, group)
    is_new, n_repeated = np.bincount(group, root != group, len(root)) > 0, _n_repeated(links, group)
    is_close = is_new & (within < level * between) & (n_repeated * between > LEAST_LABELS)
    are_copies = np.zeros(len(root), bool)
    suspects = np.flatnonzero(is_close & (n_among > 1) & ((level == EXACT) | (between >= among)))
    if not len(suspects):
        return is_close, are_copies
    by_chance = links.rates(root, group, _class_shares(shards.pairs, compared))[2, suspects]
    # Counting experts once among guessers would erase all that the labels know.
    error = np.sqrt(np.abs(by_chance * (1 - by_chance)) / n_among[suspects])
    others_agree = by_chance - among[suspects] > np.maximum(2 * error, 0.02 * by_chance)
    is_odd = np.array(
        are_lower(n_repeated[suspects], among[suspects], between[suspects], SIGNIFICANT)
    )
    if not (others_agree | is_odd).any():
        return is_close, are_copies
    # Reviewers who see only disputes, or only flagged tasks, pass the tests above. So the others
    # are asked again on the group's own tasks, unless it mostly works without them.
    by_group, numbers = (np.full(n, -1, np.int32) for n in (len(root), shards.pairs.n_workers))
    by_group[suspects] = np.arange(len(suspects))
    numbers[compared] = by_group[group]
    alone, joined, between, among = shards.sum(_core.kernels.check_groups, numbers, len(suspects))
    is_checked = (among > 1e-9) & ((level == EXACT) | (between >= among))
    are_copies[suspects] = np.where(alone > joined, is_odd, others_agree & is_checked)
    return is_close, are_copies


def _class_shares(pairs: Pairs, compared: Values) -> Floats:
    """[compared, class]: how often each gives each class."""
    slots = np.full(pairs.n_workers, len(compared))
    slots[compared] = np.arange(len(compared))
    counts = np.zeros((len(compared) + 1, pairs.n_classes))
    counts[slots[pairs.worker], pairs.label] = pairs.count
    return counts[:-1] / np.maximum(pairs.worker_count[compared, None], 1e-100)


def _still_copies(previous: Floats, links: Links) -> Values:
    """The roots of a model's groups, but for those that this batch shows to have parted."""
    alone = np.arange(len(previous), dtype=np.int64)
    root = components(len(previous), *np.nonzero((previous[:, None] == previous) & (previous > 0)))
    within, between, _, _ = links.rates(alone, root)
    is_tested = _n_repeated(links, root) * between > LEAST_LABELS
    return np.where((is_tested & (within > 2 * NEAR * between))[root], alone, root)
