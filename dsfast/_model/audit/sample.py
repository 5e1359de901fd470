"""Drawing an audit, finding its tasks in a fit, and checking that it looks random."""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..._core import csr
from ..._core.score import decide
from ..._em.shards import Part, Shards, add
from ..._labels.gold import gold_classes, gold_mapping, match_gold, unmatched_gold_note
from ..._labels.matrix import LabelMatrix, as_label_matrix
from ..._utils.checks import items, whole_number
from ..._utils.intervals import critical_value
from ..._utils.types import Codes, Floats, FrameLike, Offsets, Values
from ..._utils.values import counted, sort_order, to_array, to_list
from ...errors import InputError

NOT_RANDOM = "The audit does not look like a random sample"
FALSE_ALARM = 0.01


class Sample(NamedTuple):
    """The audited tasks that have no gold, in the order of their identifiers."""

    tasks: list[Any]
    truth: Codes
    proba: Floats
    """[task, class], by the fit."""
    indptr: Offsets
    codes: Codes


def draw_audit(votes: LabelMatrix | FrameLike, size: int, *, seed: int = 0) -> Values:
    """Draw a random sample of the tasks, for a person to check.

    Give their true labels to `aggregate` as `audit`.

    Parameters
    ----------
    votes : LabelMatrix or frame
        The labels. A frame needs the columns task, worker and label.
    size : int
        The number of tasks to draw, without replacement.
    seed : int, default 0
        A larger sample of the same tasks with the same seed begins with this one.

    Returns
    -------
    array of shape (size,)
        Task identifiers in the order drawn, so the first few are a random sample too.

    Raises
    ------
    ValueError
        If there are fewer tasks than `size`, or the votes have counts.

    Examples
    --------
    >>> import dsfast
    >>> votes = dsfast.simulate.one_coin(1000, 3, 0.8).votes
    >>> dsfast.draw_audit(votes, 5).tolist()
    [459, 206, 222, 162, 711]
    """
    votes = as_label_matrix(votes)
    refuse_counts(votes)
    size, seed = whole_number(size, "size", 1), whole_number(seed, "seed", 0)
    if size > votes.n_tasks:
        raise InputError(f"cannot draw {size:,} of only {counted(votes.n_tasks, 'task')}")
    drawn = np.random.default_rng(seed).permutation(votes.n_tasks)[:size]
    return votes.tasks[sort_order(votes.tasks)[drawn]]


def refuse_counts(votes: LabelMatrix) -> None:
    if votes._rows.task_counts is not None and (votes.counts != 1).any():
        raise InputError(
            "an audit or a classifier needs a row for each task, and these votes have counts. "
            "Use LabelMatrix.from_dense(numpy.repeat(array, counts, axis=0))."
        )


def encode_audit(audit: Any, classes: Values) -> tuple[dict[Any, int], list[str]]:
    """A dict from task to the position of its class, and a note on tasks that were not checked."""
    checked = gold_mapping(audit, "audit")
    if not checked:
        raise InputError("the audit has no labels")
    n_skipped = len({task for task, _ in items(audit, "audit", "task", "label")}) - len(checked)
    note = (
        f"The audit has no label for {counted(n_skipped, 'task')}. If those were skipped for being "
        "hard, the rest is no random sample."
    )
    return gold_classes(checked, classes, "audit"), [note] * bool(n_skipped)


def take_sample(
    shards: Shards, audit: dict[Any, int], gold: dict[Any, int], blank: Floats
) -> tuple[Sample, list[str]]:
    """`blank` is the probabilities of a task without labels. Also returns notes."""
    for task in audit.keys() & gold.keys():
        if audit[task] != gold[task]:
            raise InputError(f"the audit and the gold give the task {task!r} different labels")
    # The fit has seen the gold. What is left is a random sample of the tasks without any.
    if not (unseen := {task: code for task, code in audit.items() if task not in gold}):
        raise InputError("every task of the audit is in the gold too. Give each task to only one.")
    tasks, truth, proba, sizes, codes = zip(*shards.each(_of_part, unseen, blank), strict=True)
    found = [task for part in tasks for task in part]
    notes = unmatched_gold_note(unseen, len(found), "audit")
    order = sort_order(to_array(found)).astype(np.int32)
    rows = csr.take(np.append(0, np.concatenate(sizes).cumsum()), np.concatenate(codes), order)
    by_task = np.concatenate(truth)[order], np.concatenate(proba)[order]
    return Sample([found[at] for at in order], *by_task, *rows), notes


def _of_part(part: Part, audit: dict[Any, int], blank: Floats) -> tuple[Any, ...]:
    truth, _ = match_gold(audit, part.tasks, "audit")
    at = np.flatnonzero(truth >= 0)
    rows, chosen = part.rows, part.rows.of_task[at]
    indptr, codes = csr.take(rows.indptr, rows.codes, chosen)
    proba = np.where((chosen == rows.size)[:, None], blank, part.proba[chosen])
    tasks = at if isinstance(part.tasks, range) else part.tasks[at]
    return to_list(tasks), truth[at], proba, np.diff(indptr), codes


def doubts_on_randomness(shards: Shards, sample: Sample, blank: Floats) -> list[str]:
    """Compare its mean of each probability, and of the rank by confidence, with all the tasks'."""
    size, confidence = len(sample.truth), sample.proba.max(axis=1)
    edges = np.sort(np.append(confidence - 1e-9, confidence + 1e-9))  # so that ties count half
    n_tasks, sums, squares, below = reduce(add, shards.each(_sum_columns, edges, blank))
    gaps = np.append(sample.proba.mean(axis=0) - sums / n_tasks, 0.5 - below / n_tasks)
    variances = np.append((squares / n_tasks - (sums / n_tasks) ** 2).clip(0), 1 / 12)
    errors = np.sqrt(variances * (n_tasks - size) / max(n_tasks - 1, 1) / size)
    excess = np.abs(gaps) - 0.5 / size - critical_value(1 - FALSE_ALARM, len(gaps)) * errors
    if excess.max() <= 0:
        return []
    cause = "its mix of the classes differs from that of all the tasks"
    if excess[-1] > 0:
        cause = f"the fit is {'more' if gaps[-1] > 0 else 'less'} sure of its tasks than of others"
    return [
        f"{NOT_RANDOM}: {cause}. Its intervals and its correction may then be far off. Draw one "
        "at random, or give these tasks as gold instead."
    ]


def _sum_columns(part: Part, edges: Floats, blank: Floats) -> tuple[float, Floats, Floats, float]:
    """Over the tasks without gold. The last sums the share of the audit that is less confident."""
    weights, proba = part.tasks_without_gold(), part.proba[:-1]
    below = np.searchsorted(edges, np.append(decide(proba)[1], blank.max())) / len(edges)
    sums = np.einsum("r,rk->k", weights[:-1], proba) + weights[-1] * blank
    squares = np.einsum("r,rk,rk->k", weights[:-1], proba, proba) + weights[-1] * blank**2
    return float(weights.sum()), sums, squares, float(np.einsum("r,r->", weights, below))
