"""Finding copies among votes that arrive a few at a time.

One small batch shows nothing, so the latest votes are kept, without their tasks' identifiers. The
fit's own searches run on them: often on a few, to be quick, and seldom on many, to be thorough.
"""

from typing import NamedTuple

import numpy as np

from .._core.encode import encode_integers
from .._core.links import are_lower
from .._core.shard import UNLIMITED, Pairs
from .._em.posteriors import blank_posteriors
from .._em.shards import LocalShards
from .._em.stats import Stats
from .._labels.coded import UNKNOWN_WORKER
from .._labels.columns import Column
from .._labels.rows import Rows, build_rows, number_pairs, pair_keys
from .._utils.types import Codes, Flags, Floats, Values
from .._utils.values import unrolled
from .auto import Auto
from .copies import LEAST_BLOC, LEAST_LABELS, NEAR, SIGNIFICANT, find_copies
from .sources import Groups

WINDOWS = 512, 2048, 8192, 32768
"""Each time that so many more votes have come, those are searched."""
VOTES_PER_WORKER = 64
"""A window with so many is long enough for the crowd."""
BLOC_VOTES = 4
"""With fewer per worker, a window cannot tell who is in a bloc."""

NO_VOTES: Codes = np.empty((0, 4), np.int32)
"""Recent votes are [vote, 4]: a rising number for the task, the worker, the class, and any gold."""


def appended(recent: Codes, rows: Rows, gold: Codes | None) -> Codes:
    """With a batch's votes, of which a large one gives an even sample of its tasks."""
    counts = rows.counts_by_task() * (rows.of_task < rows.size)
    step = max(rows.totals()[0] // WINDOWS[-1], 1)
    sample = counts.cumsum().searchsorted(np.arange(0, counts.sum(), step), "right")
    task, at = unrolled(rows.of_task[sample], np.diff(rows.indptr))
    known = np.full(len(task), -1) if gold is None else gold[sample[task]]
    pair, first = rows.codes[at], recent[-1, 0] + 1 if len(recent) else 0
    votes = np.column_stack([first + task, rows.pairs.worker[pair], rows.pairs.label[pair], known])
    return np.vstack([recent, votes.astype(np.int32)])[: WINDOWS[-1]]


def due(recent: Codes, n_before: int, n_workers: int) -> tuple[Codes, bool]:
    """The votes to search now that there are more than `n_before`, and whether all can then go."""
    for size in reversed(WINDOWS):
        if len(recent) // size > n_before // size:
            is_enough = size >= min(max(VOTES_PER_WORKER * n_workers, WINDOWS[1]), WINDOWS[-1])
            return recent[n_before // size * size :], is_enough
    return NO_VOTES, False


class Change(NamedTuple):
    workers: Values
    """The positions of some, among whom are all who were or are in a group."""
    groups: Groups
    is_inflated: Flags
    """For new members of a group that is worse than the crowd, who seemed good by one another."""

    def keeps(self, n_labels: Floats) -> Floats:
        """The share of their counts that stays."""
        return np.where(self.is_inflated, 1 / n_labels.clip(1), 1)


def regrouped(
    method: Auto, votes: Codes, groups: Groups, members: Values, as_first_fit: bool = False
) -> Change | None:
    """What these votes change, if anything. `members` are the positions of all in any group."""
    if not len(votes):
        return None
    worker, first = encode_integers(votes[:, 1].copy())
    present, n_votes = votes[first, 1], np.bincount(worker)
    window = _Window(votes[:, 0] - votes[0, 0], worker, votes[:, 2], len(method.classes))
    old = Groups(groups.group[present], groups.worth[present].clip(1))
    has_left = _have_parted(window, old.group) if old.group.any() else old.group > 0
    staying = Groups(old.group * ~has_left, np.where(has_left, 1, old.worth))
    seeks_bloc = LEAST_BLOC < len(present) <= len(votes) / BLOC_VOTES and len(votes) >= WINDOWS[1]
    new = staying
    if seeks_bloc or np.count_nonzero(n_votes >= LEAST_LABELS) > 1:
        names = np.where(old.worth < UNLIMITED, "", UNKNOWN_WORKER)
        shards = LocalShards(window.rows(len(present)), workers=names)
        shards.previous = {} if as_first_fit else staying._asdict()
        new, shards.previous = find_copies(shards)[0], {}
        if seeks_bloc:
            new = method.fit_and_find_bloc(shards, new)[1] or new
    if (new.group == old.group).all():
        return None
    workers = np.union1d(members, present)
    group, worth, at = groups.group[workers], groups.worth[workers], workers.searchsorted(present)
    group[at], worth[at] = staying
    found = numbered(_extended(Groups(group, worth), at, new))
    is_inflated = (group == 0) & (found.group > 0)
    is_inflated[at] &= _are_at_odds(window, found.group[at])
    return Change(workers, found, is_inflated)


def fitted(method: Auto, votes: Codes, groups: Groups) -> tuple[Pairs, Stats]:
    """A whole fit of the votes, with these groups."""
    task, worker, label, known = votes.T
    rows = _Window(task, worker, label, len(method.classes)).rows(len(groups.group))
    gold = np.full(len(rows.of_task), -1, np.int32)
    gold[task] = known
    shards = LocalShards(rows, gold, blank_posteriors(rows, len(method.classes)))
    run = method.advance(shards, method.rounds(shards, groups))
    return rows.pairs, run.answer(shards, method.fixed_shares)


def numbered(groups: Groups) -> Groups:
    """The same groups, numbered from 1 without gaps, and without those of one worker."""
    _, at, sizes = np.unique(groups.group, return_inverse=True, return_counts=True)
    is_alone = (sizes[at] == 1) & (groups.group > 0)
    numbers = np.unique(np.append(0, groups.group * ~is_alone), return_inverse=True)[1][1:]
    return Groups(numbers.astype(float), np.where(is_alone, 1, groups.worth))


class _Window(NamedTuple):
    """Arrays by vote."""

    task: Values
    worker: Values
    label: Values
    n_classes: int

    def rows(self, n_workers: int) -> Rows:
        task, worker, label, n_classes = self
        workers = Column(worker.astype(np.int32), np.arange(n_workers))
        classes = np.arange(n_classes, dtype=np.int32)
        pairs, codes = number_pairs(workers, label.astype(np.int32), classes, n_classes)
        return build_rows(task.astype(np.int32), codes, int(task[-1]) + 1, pairs)

    def meetings(self, side: Values) -> tuple[Values, Values]:
        """[vote]: the votes on its task from its own side, and those of them that agree with it."""
        keys = pair_keys(self.task, side, int(side.max()) + 1)
        met = encode_integers(keys)[0]
        same = encode_integers(pair_keys(met, self.label, self.n_classes))[0]
        return np.bincount(met)[met], np.bincount(same)[same]


def _disagreements(window: _Window, group: Values) -> tuple[Floats, Floats, Floats]:
    """[worker]: their tasks with both fellows and outsiders, and the sums over those of the shares
    of each who differ from them. All who are in no group are fellows."""
    side = group[window.worker].astype(int)
    (ours, with_us), (everyone, with_any) = window.meetings(side), window.meetings(0 * side)
    counts = (ours > 1) & (everyone > ours)
    within = (ours - with_us) / (ours - 1).clip(1)
    between = 1 - (with_any - with_us) / (everyone - ours).clip(1)
    n, within, between = (
        np.bincount(window.worker, counts * x, len(group)).astype(float)
        for x in (1, within, between)
    )
    return n, within, between


def _have_parted(window: _Window, group: Floats) -> Flags:
    """[worker]: whether they differ from their group clearly more often than a copy would."""
    n, within, between = _disagreements(window, group)
    at, has_parted = np.flatnonzero((group > 0) & (within > NEAR * between)), group < 0
    usual = 1 - NEAR * (between[at] + 1) / (n[at] + 2)
    has_parted[at] = are_lower(n[at], 1 - within[at] / n[at], usual, SIGNIFICANT)
    return has_parted


def _are_at_odds(window: _Window, group: Floats) -> Flags:
    """[worker]: whether their group differs from the crowd more than that does within itself."""
    number = group.astype(int)
    n, within, between = (np.bincount(number, x) for x in _disagreements(window, group))
    return (between * n[0] > within[0] * n)[number]


def _extended(old: Groups, some: Values, theirs: Groups) -> Groups:
    """With new groups for some of the workers. The other members of their old ones follow them."""
    group, worth = old.group.astype(int), old.worth.copy()
    leader = np.full(group.max() + 1, -1)
    leader[group[some]] = np.arange(len(some))
    leader[0] = -1
    follows = leader[group]
    follows[some] = np.arange(len(some))
    moves = follows >= 0
    numbers = np.where(theirs.group > 0, theirs.group + len(leader), 0)
    group[moves], worth[moves] = numbers[follows[moves]], theirs.worth[follows[moves]]
    return Groups(group.astype(float), worth)
