"""Finding workers who are copies of one another, so that each group can count once.

Experts agree closely too. What sets copies apart is that the other workers, who agree among
themselves, contradict them together. The busiest workers are compared in pairs. In a sparse
crowd, where two copies seldom meet, a search for one whole bloc follows the fit.
"""

from math import log
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._core.links import Links, are_lower, bloc_rates
from .._core.shard import UNLIMITED, Pairs
from .._em.shards import Shards
from .._em.shared_tasks import (
    MOST_WORKERS,
    busiest,
    components,
    group_numbers,
    meeting_table,
    name_groups,
)
from .._labels.coded import find_nameless
from .._utils.types import Flags, Floats, Values
from ..errors import Note
from .sources import Groups, Sources, SourceShards

LEAST_LABELS = 20
"""A worker needs this many to be compared, and a group must lack as many disagreements."""
EXACT, TIGHT, NEAR = 0.05, 0.15, 0.35
"""How often copies disagree with each other, as a share of how often they do with the others.
Near copies must also disagree with the others more than those do among themselves."""
REST_SHARE = 0.25
"""Of the labels. With fewer, those who are not compared are left out."""
SAME_TASKS = 0.9
LEAST_DISPUTES = 3.1
"""Among the others on a group's own tasks. With fewer, one stray label could decide."""
SIGNIFICANT = 3.0
"""The nats of evidence, or for a bloc the standard errors, that tell one rate from another."""
ONCE, REPEATED = (SIGNIFICANT, 2.0), (20.0, 5.0)
"""The nats and the standard errors that make workers copies. After a first fit the search is
repeated without end, and sooner or later any lower bar would let experts pass for copies."""
BLOC_START, BLOC_ROUNDS, HOPELESS = 0.2, 8, 0.55
"""The share of the sources that it starts with, and a ratio that it is under after a round."""
LEAST_BLOC = 10
"""Fewer are left to the search by pairs, whose checks can tell reviewers and teams from copies."""
SAMPLED_VOTES = 200
"""A sample of the tasks that leaves each source so many can show that a search is hopeless."""


def find_copies(shards: Shards) -> tuple[Groups, Values]:
    """The groups, and by worker those that look like exact copies but that nobody can check."""
    n_workers, previous = shards.pairs.n_workers, shards.previous
    # Two more positions are for the halves of the rest.
    groups = Groups(np.zeros(n_workers + 2), np.ones(n_workers + 2))
    if previous:
        groups.group[:-2], groups.worth[:-2] = previous["group"], previous["worth"].clip(1)
    nameless, unchecked = find_nameless(shards.workers), np.zeros(n_workers + 2)
    counts, members = shards.pairs.worker_count * ~nameless, groups.group.nonzero()[0]
    # A model's copies are tested again, but leave room for the others whom they are tested against.
    by_labels = members[np.argsort(-shards.own_labels[members], kind="stable")]
    counts[by_labels[: MOST_WORKERS // 2]] = np.inf
    compared, links = _with_the_rest(shards, busiest(counts, LEAST_LABELS))
    close, closeness = links.close(NEAR, SIGNIFICANT, _rigour(shards)[0])
    is_of_two = compared[links.first[close]] < n_workers
    close, closeness = close[is_of_two], closeness[is_of_two]
    root = alone = np.arange(len(compared), dtype=np.int64)
    if len(members):
        root = _still_copies(groups, compared, links)
    a, b = links.first[close], links.second[close]
    if len(close):  # two rules for one class cannot disagree, so they must share most tasks too
        varies = np.diff(shards.pairs.worker_start).take(compared, mode="clip") > 1
        is_apart = links.shared[close] < SAME_TASKS * np.maximum(links.own[a], links.own[b])
        closeness[is_apart & ~(varies[a] | varies[b])] = 1
    for level in (EXACT, NEAR) if len(close) else ():
        first, second = a[closeness < level], b[closeness < level]
        if (root[first] == root[second]).all():
            continue
        proposed = components(len(root), np.append(first, alone), np.append(second, root))
        is_close, are_copies, ratio = _judge(shards, compared, links, root, proposed, level)
        before, after = (
            np.bincount(proposed, links.own * links.weights(x)) for x in (root, proposed)
        )
        for found in np.flatnonzero(are_copies):
            _join(groups, compared[proposed == found], before[found] / after[found], ratio[found])
        root = np.where(are_copies[proposed], proposed, root)
        if level == EXACT:
            unchecked[compared] = group_numbers(
                compared, np.where(is_close[proposed], proposed, alone)
            )
    groups = Groups(groups.group[:-2], groups.worth[:-2])
    groups.group[nameless], groups.worth[nameless] = 0, UNLIMITED
    return groups, unchecked[:-2]


def _with_the_rest(shards: Shards, compared: Values) -> tuple[Values, Links]:
    """If many labels are from workers too rare to compare, all of those stand as two more.

    Otherwise a few busy copies in a crowd of strangers would have nobody to be set against.
    """
    n_workers, table = shards.pairs.n_workers, meeting_table(shards, compared)
    n_rest = shards.n_labels - shards.own_labels[compared].sum()
    if not 1 < len(compared) < MOST_WORKERS or n_rest < REST_SHARE * shards.n_labels:
        return compared, Links(table, len(compared))
    inside = np.zeros(n_workers, bool)
    inside[compared] = True
    halves = shards.sum(_core.kernels.meet_bloc, inside, 1)[0][:, ::2] / 2
    own = [n_rest / 2] * 2
    table = np.vstack(
        [table, halves[inside], own, halves[inside], halves[~inside].sum(axis=0), own]
    )
    return np.append(compared, [n_workers, n_workers + 1]), Links(table, len(compared) + 2)


def _habits_by_slot(pairs: Pairs, compared: Values) -> Pairs:
    """With their places among those compared as the workers, and all the rest in each half."""
    n_own = int(compared.searchsorted(pairs.n_workers))
    slots = np.full(pairs.n_workers, -1, np.int32)
    slots[compared[:n_own]] = np.arange(n_own)
    is_own = (slot := slots[pairs.worker]) >= 0
    rest = np.bincount(pairs.label[~is_own], pairs.count[~is_own], pairs.n_classes)
    half, label = np.nonzero([rest, rest])
    return Pairs(
        np.append(slot[is_own], n_own + half).astype(np.int32),
        np.append(pairs.label[is_own], label).astype(np.int32),
        np.append(pairs.count[is_own], rest[label]),
        n_own + 2,
        pairs.n_classes,
    )


class _Bloc(NamedTuple):
    inside: Flags
    """[source]"""
    table: Floats
    n_joined: float
    """Both as from the kernel `meet_bloc`."""
    meetings: list[float]
    rates: list[float]
    """Of disagreement. Both are within it, between it and the others, and among those."""


def _grow_bloc(
    merged: SourceShards, is_named: Flags, n_votes: Floats, inside: Flags, one_in: int
) -> _Bloc | None:
    """From these first members, on one in so many tasks. None if it turns out hopeless.

    Each round pools three rates of disagreement, and then takes in the sources whose agreement with
    the members is likelier at the rate within than at that between.
    """
    n_named, all_votes = np.count_nonzero(is_named), n_votes.sum()
    for n_rounds in range(BLOC_ROUNDS):
        if not 0 < 2 * n_votes[inside].sum() < all_votes:  # most of the labels are the crowd
            return None
        table, n_joined = merged.sum(_core.kernels.meet_bloc, inside, one_in)
        meetings, rates = bloc_rates(table, inside)
        within, between, _ = rates
        if min(meetings) < 1 or (n_rounds and within > HOPELESS * between):
            return None
        bloc = _Bloc(inside, table, n_joined, meetings, rates)
        met, agreed, share = table[:, 1], table[:, 3], np.count_nonzero(inside) / n_named
        evidence = agreed * log((1 - within) / (1 - between))
        evidence += (met - agreed) * log(within / between)
        inside = is_named & (evidence > log((1 - share + 1e-9) / share))
        if inside.tobytes() == bloc.inside.tobytes():
            break
    return bloc


def find_bloc(
    merged: SourceShards, sources: Sources, n_votes: Floats, skill: Floats
) -> Groups | None:
    """The groups with one more, if some of the sources that a fit rates highest answer as one.

    The arrays are by source.
    """
    is_named = (n_votes > 0) & sources.is_named
    if (n_named := np.count_nonzero(is_named)) <= LEAST_BLOC:
        return None
    place = int((1 - BLOC_START) * n_named)
    best = is_named & (skill >= np.partition(skill[is_named], place)[place] - 1e-9)
    one_in = int(np.partition(n_votes[is_named], LEAST_BLOC - 1)[LEAST_BLOC - 1] // SAMPLED_VOTES)
    if one_in > 1 and not _grow_bloc(merged, is_named, n_votes, best, one_in):
        return None
    if not (bloc := _grow_bloc(merged, is_named, n_votes, best, 1)):
        return None
    inside, table, n_joined, (n_within, n_between, n_among), (within, between, among) = bloc
    outside = ~inside
    error = (between * (1 - between) / n_between + 2 * among * (1 - among) / n_among) ** 0.5
    is_close = within < NEAR * between and among < between - SIGNIFICANT * error
    if not is_close or np.count_nonzero(inside) < LEAST_BLOC:
        return None
    # Spammers who share a favourite answer agree too, but no more than their habits explain.
    others = _habits(sources.pairs, table[:, 0] * outside)
    chance_among = 1 - others @ others
    chance_between = 1 - _habits(sources.pairs, table[:, 0] * inside) @ _habits(
        sources.pairs, table[:, 1] * outside
    )
    is_clear = chance_among - among > chance_between - between + SIGNIFICANT * error
    if not (
        _beats_chance(among, chance_among, n_among / 2)
        and (is_clear or within < TIGHT * between)
        and 2 * n_joined > n_within  # a team that works alone only has easier tasks
    ):
        return None
    groups = Groups(*(array.copy() for array in sources.groups))
    _join(groups, np.flatnonzero(inside), 1 + n_within / n_votes[inside].sum(), within / between)
    return groups


def notes_on_copies(workers: Values, groups: Groups, unchecked: Values) -> list[Note]:
    if not (groups.group.any() or unchecked.any()):
        return []
    is_one, notes = groups.worth < 1.5, []
    if (copies := groups.group * is_one).any():
        text = (
            "These workers give the same or nearly the same labels, like copies, so each group "
            "counts as one worker"
        )
        notes.append(Note("copies", f"{text}: {name_groups(workers, copies)}."))
    if (similar := groups.group * ~is_one).any():
        text = (
            "These workers give very similar labels, so each group counts as fewer workers than it "
            "has"
        )
        notes.append(Note("similar_workers", f"{text}: {name_groups(workers, similar)}."))
    if (unchecked := unchecked * (groups.group == 0)).any():
        text = (
            f"These workers give the same labels: {name_groups(workers, unchecked)}. They still "
            "count separately, because the other workers' labels cannot show whether they are "
            "experts or copies. If they are copies, keep only one worker from each group."
        )
        notes.append(Note("unchecked_copies", text))
    return notes


def _join(groups: Groups, members: Values, size: float, ratio: float) -> None:
    """Make one group of these workers and of their groups. `size` of them meet on a task.

    It is worth one vote while the `ratio` of within to between is well under NEAR, and all its
    members as that nears NEAR. So a long chain of merely similar workers keeps most of its say.
    """
    earlier = groups.group[members]
    members = np.append(members, np.flatnonzero(np.isin(groups.group, earlier[earlier > 0])))
    groups.group[members] = groups.group.max() + 1
    groups.worth[members] = round(1 + (size - 1) * (ratio / NEAR) ** 6, 1)


def _rigour(shards: Shards) -> tuple[float, float]:
    return REPEATED if shards.previous else ONCE


def _beats_chance(among: Any, by_chance: Any, n_meetings: Any, n_errors: float = ONCE[1]) -> Any:
    """Whether the others agree. Counting experts once among guessers would erase all they know."""
    error = np.sqrt(np.abs(by_chance * (1 - by_chance)) / n_meetings)
    return by_chance - among > np.maximum(n_errors * error, 0.02 * by_chance)


def _habits(pairs: Pairs, weights: Floats) -> Floats:
    """[class]: how often the sources give it, on an average with these weights."""
    by_pair = pairs.count * (weights / pairs.worker_count.clip(1e-100))[pairs.worker]
    return np.bincount(pairs.label, by_pair, pairs.n_classes) / by_pair.sum()


def _n_repeated(links: Links, group: Values) -> Any:
    """The labels that each group would lose by counting once."""
    return np.bincount(group, links.own * (1 - links.weights(group)), len(group))


def _judge(
    shards: Shards, compared: Values, links: Links, root: Values, group: Values, level: float
) -> tuple[Flags, Flags, Floats]:
    """By proposed group: whether it is close enough, whether it is copies, and within / between."""
    within, between, among, n_among = links.rates(root, group)
    is_new, n_repeated = np.bincount(group, root != group, len(root)) > 0, _n_repeated(links, group)
    is_close = is_new & (within < level * between) & (n_repeated * between > LEAST_LABELS)
    are_copies, ratio = np.zeros(len(root), bool), within / between.clip(1e-100)
    nats, n_errors = _rigour(shards)
    margin = (n_errors - ONCE[1]) * np.sqrt(np.abs(among * (1 - among)) / n_among)
    is_odder = (level == EXACT) | (between >= among + margin)
    suspects = np.flatnonzero(is_close & (n_among > 1) & is_odder)
    if not len(suspects):
        return is_close, are_copies, ratio
    by_chance = links.by_chance(_habits_by_slot(shards.pairs, compared))
    by_chance = links.rates(root, group, by_chance)[2, suspects]
    others_agree = _beats_chance(among[suspects], by_chance, n_among[suspects], n_errors)
    is_odd = np.array(are_lower(n_repeated[suspects], among[suspects], between[suspects], nats))
    if not (others_agree | is_odd).any():
        return is_close, are_copies, ratio
    # Reviewers who see only disputes, or only flagged tasks, pass the tests above. So the others
    # are asked again on the group's own tasks, unless it mostly works without them.
    by_group, numbers = (np.full(n, -1, np.int32) for n in (len(root), shards.pairs.n_workers + 2))
    by_group[suspects] = np.arange(len(suspects))
    numbers[compared] = by_group[group]
    alone, joined, between, among = shards.sum(
        _core.kernels.check_groups, numbers[:-2], len(suspects)
    )
    is_checked = (among > LEAST_DISPUTES) & ((level == EXACT) | (between >= among))
    are_copies[suspects] = np.where(alone > joined, is_odd, others_agree & is_checked)
    return is_close, are_copies, ratio


def _still_copies(groups: Groups, compared: Values, links: Links) -> Values:
    """Dissolve a model's groups that this batch shows to have parted. Returns the others' roots."""
    alone, earlier = np.arange(len(compared), dtype=np.int64), groups.group[compared]
    _, first, at = np.unique(earlier, return_index=True, return_inverse=True)
    root = np.where(earlier > 0, first[at], alone)
    within, between, _, _ = links.rates(alone, root)
    is_tested = _n_repeated(links, root) * between > LEAST_LABELS
    has_parted = (is_tested & (within > 2 * NEAR * between))[root]
    are_free = np.isin(groups.group, earlier[has_parted])
    groups.group[are_free], groups.worth[are_free] = 0, 1
    return np.where(has_parted, alone, root)
