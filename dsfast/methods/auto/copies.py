"""Finding workers who are copies of one another, so that each group can count once.

Experts agree closely too. What sets copies apart is that the other workers, who agree among
themselves, contradict them together.
"""

from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._core.shard import Pairs
from ..._utils.types import Flags, Floats, Values
from ...em.shards import Shards
from ...em.shared_tasks import SharedTasks, components, count_shared_tasks, name_groups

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


class _Links(NamedTuple):
    """An entry for each two compared workers who met."""

    first: Values
    second: Values
    shared: Floats
    differing: Floats


def find_copies(shards: Shards) -> Copies:
    known = shards.previous["group"] > 0 if shards.previous else None
    tables = count_shared_tasks(shards, LEAST_LABELS, known)
    compared, size = tables.workers, len(tables.workers)
    first, second = np.nonzero(np.triu(tables.shared, 1))
    shared = tables.shared[first, second]
    links = _Links(first, second, shared, shared - tables.agreed[first, second])
    root = unchecked = np.arange(size)
    if shards.previous:
        root = _still_copies(shards.previous["group"][compared], tables, links)
    close, closeness = _close_links(links, size)
    # Two rules for one class cannot disagree, so they must also fire on much the same tasks.
    varies, own = np.diff(shards.pairs.worker_start)[compared] > 1, tables.shared.diagonal()
    a, b = first[close], second[close]
    closeness[
        ~(varies[a] | varies[b]) & (shared[close] < SAME_TASKS * np.maximum(own[a], own[b]))
    ] = 1
    for level in (EXACT, NEAR):
        linked = close[closeness < level]
        if (root[first[linked]] == root[second[linked]]).all():
            continue
        ends = np.append(first[linked], np.arange(size)), np.append(second[linked], root)
        proposed = components(size, *ends)
        is_close, are_copies = _judge(shards, tables, links, root, proposed, level)
        root = np.where(are_copies[proposed], proposed, root)
        if level == EXACT:
            unchecked = np.where(is_close[proposed], proposed, unchecked)
    found = Copies(np.ones(shards.pairs.n_workers), *np.zeros((2, shards.pairs.n_workers)))
    found.weights[compared] = _weights(tables, root)
    found.group[compared] = _numbered(compared, root)
    found.unchecked[compared] = _numbered(compared, unchecked) * (found.group[compared] == 0)
    return found


def _numbered(compared: Values, root: Values) -> Values:
    return (compared[root] + 1) * (np.bincount(root)[root] > 1)


def _weights(tables: SharedTasks, root: Values) -> Floats:
    """One over the mean number of a worker's group on their tasks."""
    together = (tables.shared * (root[:, None] == root)).sum(axis=1)
    return tables.shared.diagonal().clip(1) / together.clip(1)


def _evidence(n: Any, rate: Any, usual: Any) -> Floats:
    """The log-likelihood ratio of a rate in n trials against the usual one, or 0 if not lower."""
    usual = np.clip(usual, 1e-9, 1 - 1e-9)
    rate = np.clip(rate, 1e-300, usual)
    return n * (rate * np.log(rate / usual) + (1 - rate) * np.log((1 - rate) / (1 - usual)))


def _close_links(links: _Links, size: int) -> tuple[Values, Floats]:
    """Those whose workers disagree clearly less than either usually does, and by what ratio."""
    ends = np.append(links.first, links.second)
    shared, differing = np.tile(links.shared, 2), np.tile(links.differing, 2)

    def rates(kept: Flags | bool) -> Floats:
        return np.bincount(ends, kept * differing, size) / np.bincount(
            ends, kept * shared, size
        ).clip(1)

    # A worker's copies would lower their usual rate, so it leaves out all who are clearly nearer.
    usual = rates(_evidence(shared, differing / shared, rates(True)[ends]) < SIGNIFICANT)
    usual = np.minimum(usual[links.first], usual[links.second])
    close = np.flatnonzero(links.differing + 1 < NEAR * links.shared * usual)
    n, n_differing, usual = links.shared[close], links.differing[close], usual[close]
    # At the log of their number, about one link in all passes by chance.
    is_clear = _evidence(n, n_differing / n, usual) > max(np.log(len(ends) / 2 + 1), SIGNIFICANT)
    return close[is_clear], ((n_differing + 1) / (n * usual))[is_clear]


class _Rates(NamedTuple):
    """Rates of disagreement by group, with copies that are already known counted once."""

    within: Floats
    between: Floats
    """With the others."""
    among: Floats
    """Of the others with one another."""
    n_among: Floats
    n_repeated: Values
    """The labels that the group would lose by counting once."""


def _rates(tables: SharedTasks, links: _Links, root: Values, group: Values) -> _Rates:
    size, weights = len(root), _weights(tables, root)
    a, b = group[links.first], group[links.second]
    scale = weights[links.first] * weights[links.second] * (root[links.first] != root[links.second])
    is_within = a == b

    def sums(values: Floats) -> tuple[Any, Any, Any]:
        across = scale * values * ~is_within
        between = np.bincount(a, across, size) + np.bincount(b, across, size)
        return np.bincount(a, scale * values * is_within, size), between, across.sum() - between

    n_within, n_between, n_among = (x.clip(1e-6) for x in sums(links.shared))
    within, between, among = sums(links.differing)
    repeated = np.bincount(group, tables.shared.diagonal() * (1 - _weights(tables, group)), size)
    return _Rates(
        within / n_within,
        between / n_between,
        among / n_among,
        n_among,
        repeated,
    )


def _judge(
    shards: Shards, tables: SharedTasks, links: _Links, root: Values, group: Values, level: float
) -> tuple[Flags, Flags]:
    """By proposed group: whether it agrees closely enough, and whether it is shown to be copies."""
    within, between, among, n_among, n_repeated = _rates(tables, links, root, group)
    is_new = np.bincount(group, root != group, len(root)) > 0
    is_close = is_new & (within < level * between) & (n_repeated * between > LEAST_LABELS)
    is_suspect = is_close & (n_among > 1) & ((level == EXACT) | (between >= among))
    if not is_suspect.any():
        return is_close, is_suspect
    unlike = _chance_of_differing(shards.pairs, tables.workers)[links.first, links.second]
    by_chance = _rates(tables, links._replace(differing=links.shared * unlike), root, group).among
    # Counting experts once among guessers would erase all that the labels know.
    margin = np.maximum(
        2 * np.sqrt(np.abs(by_chance * (1 - by_chance)) / n_among), 0.02 * by_chance
    )
    others_agree = by_chance - among > margin
    is_odd = _evidence(n_repeated, among, between) > SIGNIFICANT
    is_suspect &= others_agree | is_odd
    if not is_suspect.any():
        return is_close, is_suspect
    # Reviewers who see only disputes, or only flagged tasks, pass the tests above. So the others
    # are asked again on the group's own tasks, unless it mostly works without them.
    numbers = np.full(shards.pairs.n_workers, -1, np.int32)
    numbers[tables.workers] = np.where(is_suspect, is_suspect.cumsum() - 1, -1)[group]
    alone, joined, between, among = shards.sum(
        _core.kernels.check_groups, numbers, int(is_suspect.sum())
    )
    is_checked = (among > 1e-9) & ((level == EXACT) | (between >= among))
    are_copies = is_suspect.copy()
    are_copies[is_suspect] = np.where(
        alone > joined, is_odd[is_suspect], others_agree[is_suspect] & is_checked
    )
    return is_close, are_copies


def _chance_of_differing(pairs: Pairs, compared: Values) -> Floats:
    """[compared, compared], by how often each gives each class."""
    kept = np.isin(pairs.worker, compared)
    workers = pairs.worker[kept]
    shares = np.zeros((len(compared), pairs.n_classes))
    shares[compared.searchsorted(workers), pairs.label[kept]] = (
        pairs.count[kept] / pairs.worker_count[workers]
    )
    return 1 - np.einsum("ik,jk->ij", shares, shares)  # a matrix product would start BLAS threads


def _still_copies(previous: Floats, tables: SharedTasks, links: _Links) -> Values:
    """The roots of a model's groups, but for those that this batch shows to have parted."""
    alone = np.arange(len(previous))
    root = components(len(previous), *np.nonzero((previous[:, None] == previous) & (previous > 0)))
    rates = _rates(tables, links, alone, root)
    is_tested = rates.n_repeated * rates.between > LEAST_LABELS
    return np.where((is_tested & (rates.within > 2 * NEAR * rates.between))[root], alone, root)
