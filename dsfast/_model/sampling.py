"""An audit's random sample: drawing one within each group, and refusing one that is not."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from .._core.score import decide
from .._em.shards import Part, Shards, add
from .._labels.known import place_in, task_groups
from .._labels.matrix import LabelMatrix, coded
from .._utils.checks import whole_number
from .._utils.memory import require_memory
from .._utils.types import Floats, FrameLike, MappingLike, Values
from .._utils.values import as_array, counted, members, preview, sort_order, to_list
from ..errors import InputError
from .correction import Sample

FALSE_ALARM = 1e-4
"""At most so often is a random sample refused."""


def draw_audit(
    votes: LabelMatrix | FrameLike, size: int, *, groups: MappingLike | None = None, seed: int = 0
) -> Values:
    """Draw a random sample of the tasks, for a person to check.

    Give their true labels to `aggregate` as `audit`, with the same `groups`.

    Parameters
    ----------
    votes : LabelMatrix or frame
        The labels. A frame needs the columns task, worker and label.
    size : int
        The number of tasks to draw in all, without replacement.
    groups : dict or pandas Series, optional
        A mapping from each task to its group, such as a system or a batch. The groups take turns,
        so they get equal shares of the sample. What is drawn from one does not depend on the
        others.
    seed : int, default 0
        A larger sample of the same tasks with the same seed begins with this one.

    Returns
    -------
    array of shape (size,)
        Task identifiers in the order drawn, so the first few are a random sample too.
        A row with a count appears once for each of its tasks that was drawn.

    Raises
    ------
    ValueError
        If `size` is more than the number of tasks or less than the number of groups, or if a task
        has no group.

    Examples
    --------
    >>> import dsfast
    >>> votes = dsfast.simulate.one_coin(1000, 3, 0.8).votes
    >>> dsfast.draw_audit(votes, 5).tolist()
    [459, 206, 222, 162, 711]
    >>> batches = {task: "old" if task < 900 else "new" for task in range(1000)}
    >>> [batches[task] for task in dsfast.draw_audit(votes, 4, groups=batches)]
    ['new', 'old', 'new', 'old']
    """
    own = coded(votes)
    size, seed = whole_number(size, "size", 1), whole_number(seed, "seed", 0)
    tasks = own.selectable.tasks if own.selectable else as_array(own.tasks)
    counts = np.ones(len(tasks), int) if own.selectable else own.rows.counts_by_task()
    if size > counts.sum():
        raise InputError(
            f"cannot draw a sample of {size:,} from only {counted(counts.sum(), 'task')}"
        )
    order, seeds = sort_order(tasks), list[Any]([seed])
    pools = [order]
    if groups is not None:
        named = task_groups(groups)
        pools = [order[at] for at in members(named.by_task(tasks)[order], len(named.names))]
        # Two systems that answer the same prompts must not get the same ones, or the errors of
        # their estimates would not be independent.
        seeds = [[seed, *str(x).encode(errors="surrogatepass")] for x in to_list(named.names)]
    n_tasks = np.array([counts[pool].sum() for pool in pools])
    if size < (n_groups := np.count_nonzero(n_tasks)):
        raise InputError(
            f"a sample of {size:,} is too small to include a task from each of the {n_groups:,} "
            "groups"
        )
    sizes = allocation(size, n_tasks)
    drawn = [
        pool[_draw(counts[pool], n, np.random.default_rng(own_seed))]
        for pool, n, own_seed in zip(pools, sizes, seeds, strict=True)
    ]
    turns = np.concatenate(list(map(np.arange, sizes)))
    return tasks[np.concatenate(drawn)[turns.argsort(kind="stable")]]


def allocation(size: int, n_tasks: Values) -> Values:
    """[group]: its part of a sample, when the groups take turns for as long as they have tasks."""
    n_turns = bisect_right(range(1, size + 1), size, key=lambda n: np.minimum(n_tasks, n).sum())
    sizes, has_more = np.minimum(n_tasks, n_turns), n_tasks > n_turns
    return sizes + (has_more & (has_more.cumsum() <= size - sizes.sum()))


def _draw(counts: Values, size: int, rng: np.random.Generator) -> Values:
    if (counts == 1).all():
        return rng.permutation(len(counts))[:size]
    require_memory(100 * size, f"drawing {size:,} tasks")
    drawn, n_tasks = dict[int, None](), counts.sum()
    while len(drawn) < size:  # they may be too many to shuffle
        drawn |= dict.fromkeys(rng.integers(n_tasks, size=2**12).tolist())
    return counts.cumsum().searchsorted(list(drawn)[:size], "right")


def population(part: Part, n_groups: int) -> Iterator[tuple[Floats, Floats, float]]:
    """Each group's tasks without gold: their rows' probabilities and counts, and those without."""
    rows, counts, group = part.rows, part.counts_without_gold(), part.groups()
    by_row, is_blank = np.bincount(rows.of_task, counts, rows.size + 1), rows.of_task == rows.size
    n_blank = np.bincount(group[is_blank], counts[is_blank], n_groups)
    for at, n in zip(members(rows.by_row(group), n_groups), n_blank, strict=True):
        yield part.proba[:-1][at], by_row[:-1][at], n


def require_random(shards: Shards, sample: Sample, blank: Floats, names: Values | None) -> Floats:
    """Refuse a sample that chance could hardly give. Returns the mean probabilities [group, class].

    Within each group it compares the sample's mean of each probability, and of the rank by
    confidence, with that of all the tasks. It also looks for a long run of tasks that the sample
    missed, since the votes may not show that a later batch is different.
    """
    n_groups, n_classes = 1 if names is None else len(names), len(blank)
    drawn, confidence = members(sample.group, n_groups), sample.proba.max(axis=1)
    # Two edges for each, so that ties count half.
    edges = [np.sort(np.append(confidence[at] - 1e-9, confidence[at] + 1e-9)) for at in drawn]
    n_tasks, sums, squares = reduce(add, shards.each(_sum_columns, edges, blank))
    means, squares = (x / n_tasks.clip(1)[:, None] for x in (sums, squares))
    missed = np.array(shards.each(_longest_miss, sample.tasks, n_groups))
    n_tests = np.unique(sample.group).size * (2 * n_classes + 2 + len(missed))
    for group in np.unique(sample.group).tolist():
        at = drawn[group]
        found = np.append(sample.proba[at].mean(axis=0), 1 - means[group, -1])
        expected = np.append(means[group, :-1], 0.5)
        variances = np.append(squares[group] - means[group, :-1] ** 2, 1 / 12)
        by_column = np.unique(sample.unit[at]).size * _surprise(found, expected, variances)
        by_order, n_missed = max(missed[:, group].tolist())
        if max(by_column.max(), by_order) <= np.log(n_tests / FALSE_ALARM):
            continue
        cause = "its mix of the classes differs from that of all the tasks"
        if by_order > by_column.max():
            cause = f"it skips {n_missed:,.0f} tasks in a row"
        elif by_column.argmax() == n_classes:
            cause = (
                f"the fit is {'more' if found[-1] > 0.5 else 'less'} sure of the audited tasks "
                "than of the others"
            )
        place = "" if names is None else f" of the group {preview(names[[group]])}"
        raise InputError(
            f"the audit is not a random sample{place}: {cause}. If you chose its tasks yourself, "
            "give them as gold. If it was drawn from only some batches or systems, or more from "
            "one than from another, name those with the option groups."
        )
    return means[:, :-1]


def _surprise(found: Floats, expected: Floats, variances: Floats) -> Floats:
    """Minus the log of the chance of a mean so far out, for each draw of a number from 0 to 1.

    This is Hoeffding's bound for a known variance (1963, theorem 3). Unlike the normal
    approximation, it holds for rare classes and small samples.
    """
    room = np.where(found > expected, 1 - expected, expected) + 1e-9
    variances = variances.clip(0) + 1e-18
    usual = (variances / (variances + room**2)).clip(1e-18, 1 - 1e-9)
    seen = (usual + (1 - usual) * np.abs(found - expected) / room).clip(1e-18, 1 - 1e-9)
    return seen * np.log(seen / usual) + (1 - seen) * np.log((1 - seen) / (1 - usual))


def _sum_columns(part: Part, edges: list[Floats], blank: Floats) -> tuple[Values, ...]:
    """By group. A last column of the sums is for the share of the audit that is less confident."""
    found = []
    for own, (proba, counts, n_blank) in zip(edges, population(part, len(edges)), strict=True):
        below = np.searchsorted(own, np.append(decide(proba)[1], blank.max())) / max(len(own), 1)
        n_below = np.einsum("r,r->", np.append(counts, n_blank), below)
        sums = np.append(np.einsum("r,rk->k", counts, proba) + n_blank * blank, n_below)
        squares = np.einsum("r,rk,rk->k", counts, proba, proba) + n_blank * blank**2
        found.append((counts.sum() + n_blank, sums, squares))
    return tuple(map(np.array, zip(*found, strict=True)))


def _longest_miss(part: Part, checked: list[Any], n_groups: int) -> list[tuple[float, float]]:
    """By group: minus the log of the chance of its longest run without a check, and that length.

    Neighbouring checks count as one, so a caller may put the checked tasks first or last.
    """
    is_checked = place_in(dict.fromkeys(checked), part.tasks, "audit") >= 0
    counts, found = part.counts_without_gold(), []
    for at in members(part.groups(), n_groups):
        runs = np.bincount(is_checked[at].cumsum(), counts[at] * ~is_checked[at], 1)
        n_between = max(int(np.count_nonzero(runs)) - 1, 0)
        elsewhere = (counts[at].sum() - runs.max()).clip(1) / counts[at].sum().clip(1)
        found.append((-n_between * np.log(elsewhere) - np.log(n_between + 2), runs.max()))
    return found
