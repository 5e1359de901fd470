"""An audit: drawing a random sample of tasks, and what their true labels do to a fit."""

from __future__ import annotations

from functools import reduce
from itertools import chain
from typing import Any

import numpy as np

from .. import _core
from .._core import csr
from .._core.score import decide
from .._em.shards import Part, Shards, add
from .._labels.columns import encode_column
from .._labels.known import Known, notes_on_unmatched, place_in
from .._labels.matrix import LabelMatrix, coded
from .._utils.checks import whole_number
from .._utils.intervals import critical_value
from .._utils.memory import require_memory
from .._utils.types import Floats, FrameLike, Values
from .._utils.values import (
    as_array,
    counted,
    index_of,
    read_only,
    sort_order,
    to_array,
    to_list,
    unrolled,
)
from ..errors import InputError, Note, ResultWarning, warn
from .classifier import Classifier, ClassifierWeight
from .correction import Sample, learn
from .estimates import Audit, Totals, sum_answers
from .parts import Parts

FALSE_ALARM = 0.01
"""How often a random sample may be said not to look like one."""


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
        A row with a count comes once for each of its tasks that was drawn.

    Raises
    ------
    ValueError
        If there are fewer tasks than `size`.

    Examples
    --------
    >>> import dsfast
    >>> votes = dsfast.simulate.one_coin(1000, 3, 0.8).votes
    >>> dsfast.draw_audit(votes, 5).tolist()
    [459, 206, 222, 162, 711]
    """
    own = coded(votes)
    size, seed = whole_number(size, "size", 1), whole_number(seed, "seed", 0)
    tasks = own.selectable.tasks if own.selectable else as_array(own.tasks)
    order, rng, counts = sort_order(tasks), np.random.default_rng(seed), own.rows.task_counts
    n_tasks = len(tasks) if counts is None else int(counts.sum())
    if size > n_tasks:
        raise InputError(f"cannot draw {size:,} of only {counted(n_tasks, 'task')}")
    if counts is None or (counts == 1).all():
        return tasks[order[rng.permutation(n_tasks)[:size]]]
    require_memory(100 * size, f"drawing {size:,} tasks")
    drawn: dict[int, None] = {}
    while len(drawn) < size:  # they may be too many to shuffle
        drawn |= dict.fromkeys(rng.integers(n_tasks, size=2**12).tolist())
    return tasks[order[counts[order].cumsum().searchsorted(list(drawn)[:size], "right")]]


class Auditor:
    """It corrects the stored posteriors, and `model` is then the one that does the same."""

    def __init__(self, shards: Shards, model: Parts, audit: Known, gold: Known, width: int) -> None:
        """With a `width` above 1, its tasks are a multi-select question's (task, option)."""
        pairs, silent = shards.pairs, model.silent_proba()
        blank = np.full(pairs.n_classes, 1 / pairs.n_classes) if silent is None else silent
        sample, notes = _take_sample(shards, audit, gold, blank, width)
        for doubt in (doubts := _doubts_on_randomness(shards, sample, blank)):
            warn(doubt, ResultWarning)
        self.notes, self.model = notes + doubts, model
        self._sample, self._shards, self._has_silent = sample, shards, silent is not None
        self._is_answered = (np.diff(sample.indptr) > 0) | self._has_silent
        self._blank, self._fitted, self._held_out = blank, sample.proba, sample.proba
        self._totals: Totals | None = None
        if pairs.n_classes > 1:
            correction, self._held_out = learn(pairs, sample)
            shards.sum(_core.kernels.correct_posteriors, *correction.arguments(pairs))
            self._fitted = correction.of_rows(pairs, sample.indptr, sample.codes, sample.proba)
            self._blank = correction.of_blank(pairs, blank)
            self.model = model._replace(correction=correction)

    def follow(self, classifier: Classifier, weight: ClassifierWeight, joined: Part) -> None:
        """Describe the answers that a classifier has joined, after which every task has one."""
        index = index_of(as_array(joined.tasks))
        at = [index[task] for task in self._sample.tasks]
        self._fitted, self._held_out = (
            weight.join(own, classifier.table[at], classifier.has_votes[at])
            for own in (self._fitted, self._held_out)
        )
        self._is_answered[:] = True
        weights = joined.rows.counts_by_task() * (1.0 if joined.gold is None else joined.gold < 0)
        weights[len(weights) - classifier.n_others :] = 0
        self._totals = sum_answers(joined.proba[:-1], weights.astype(float), weights > 0)

    def estimates(self) -> Audit:
        stored, gold = reduce(add, self._shards.each(_sum_part, self._blank, self._has_silent))
        own = sum_answers(self._fitted, -np.ones(len(self._fitted)), self._is_answered)
        rest = Totals(*add(tuple(self._totals or stored), tuple(own)))
        by_task = self._sample.truth, self._held_out, self._is_answered
        return Audit(read_only(self.model.classes.values), *by_task, rest, gold, self._sample.unit)

    def more_correct(self) -> Floats:
        """[pair]: the right labels by the audit's truth, less those by the stored posteriors."""
        pairs, (_, truth, _, indptr, codes, _) = self._shards.pairs, self._sample
        task, given = np.arange(len(truth)).repeat(np.diff(indptr)), pairs.label[codes]
        more = (given == truth[task]) - self._fitted[task, given]
        return np.bincount(codes, more, pairs.size).astype(float)


def _take_sample(
    shards: Shards, audit: Known, gold: Known, blank: Floats, width: int
) -> tuple[Sample, list[Note]]:
    """`blank` is the probabilities of a task without labels. Also returns notes."""
    checked = {task: [code] for task, code in audit.codes.items()} | audit.draws
    for task in checked.keys() & gold.codes.keys():
        if set(checked[task]) != {gold.codes[task]}:
            raise InputError(f"the audit and the gold give the task {task!r} different labels")
    # The fit has seen the gold. What is left is a random sample of the tasks without any.
    if not (unseen := {task: codes for task, codes in checked.items() if task not in gold.codes}):
        raise InputError("every task of the audit is in the gold too. Give each task to only one.")
    tasks, truth, proba, sizes, codes = zip(*shards.each(_of_part, unseen, blank), strict=True)
    found = [task for part in tasks for task in part]
    notes = notes_on_unmatched(unseen, len(set(found)), "audit", width)
    if audit.n_skipped:
        text = (
            f"The audit has no label for {counted(audit.n_skipped, 'task')}. If those were skipped "
            "for being hard, the rest is no random sample."
        )
        notes.insert(0, Note("audit_skipped_tasks", text))
    order = sort_order(to_array(found)).astype(np.int32)
    found, unit = [found[at] for at in order], np.arange(len(found), dtype=np.int32)
    if width > 1:
        unit = encode_column([task for task, _ in found], "task").codes
    rows = csr.take(np.append(0, np.concatenate(sizes).cumsum()), np.concatenate(codes), order)
    by_task = np.concatenate(truth)[order], np.concatenate(proba)[order]
    return Sample(found, *by_task, *rows, unit), notes


def _of_part(part: Part, audit: dict[Any, list[int]], blank: Floats) -> tuple[Any, ...]:
    place, checked = place_in(audit, part.tasks, "audit"), list(audit.values())
    entry, draw = unrolled(place[place >= 0], list(map(len, checked)))
    at = np.flatnonzero(place >= 0)[entry]
    truth = np.fromiter(chain.from_iterable(checked), np.int32)[draw]
    rows, chosen = part.rows, part.rows.of_task[at]
    indptr, codes = csr.take(rows.indptr, rows.codes, chosen)
    proba = np.where((chosen == rows.size)[:, None], blank, part.proba[chosen])
    tasks = at if isinstance(part.tasks, range) else part.tasks[at]
    return to_list(tasks), truth, proba, np.diff(indptr), codes


def _doubts_on_randomness(shards: Shards, sample: Sample, blank: Floats) -> list[Note]:
    """Compare its mean of each probability, and of the rank by confidence, with all the tasks'."""
    size, confidence = len(sample.truth), sample.proba.max(axis=1)
    n_draws = int(sample.unit[-1]) + 1
    edges = np.sort(np.append(confidence - 1e-9, confidence + 1e-9))  # so that ties count half
    n_tasks, sums, squares, below = reduce(add, shards.each(_sum_columns, edges, blank))
    gaps = np.append(sample.proba.mean(axis=0) - sums / n_tasks, 0.5 - below / n_tasks)
    variances = np.append((squares / n_tasks - (sums / n_tasks) ** 2).clip(0), 1 / 12)
    errors = np.sqrt(variances * (n_tasks - size) / max(n_tasks - 1, 1) / n_draws)
    excess = np.abs(gaps) - 0.5 / n_draws - critical_value(1 - FALSE_ALARM, len(gaps)) * errors
    if excess.max() <= 0:
        return []
    cause = "its mix of the classes differs from that of all the tasks"
    if excess[-1] > 0:
        cause = f"the fit is {'more' if gaps[-1] > 0 else 'less'} sure of its tasks than of others"
    text = (
        f"The audit does not look like a random sample: {cause}. Its intervals and its correction "
        "may then be far off. Draw one at random, or give these tasks as gold instead."
    )
    return [Note("audit_not_random", text)]


def _sum_columns(part: Part, edges: Floats, blank: Floats) -> tuple[float, Floats, Floats, float]:
    """Over the tasks without gold. The last sums the share of the audit that is less confident."""
    weights, proba = part.tasks_without_gold(), part.proba[:-1]
    below = np.searchsorted(edges, np.append(decide(proba)[1], blank.max())) / len(edges)
    sums = np.einsum("r,rk->k", weights[:-1], proba) + weights[-1] * blank
    squares = np.einsum("r,rk,rk->k", weights[:-1], proba, proba) + weights[-1] * blank**2
    return float(weights.sum()), sums, squares, float(np.einsum("r,r->", weights, below))


def _sum_part(part: Part, blank: Floats, has_silent: bool) -> tuple[tuple[Any, ...], Floats]:
    """The `Totals` of the tasks without gold, and those with it by class."""
    weights = part.tasks_without_gold()
    labelled = sum_answers(part.proba[:-1], weights[:-1], np.ones(len(weights) - 1, bool))
    others = sum_answers(blank[None].copy(), weights[-1:], np.array([has_silent]))
    by_class = np.zeros(len(blank))
    if part.gold is not None:
        by_class += np.bincount(part.gold + 1, part.rows.task_counts, len(blank) + 1)[1:]
    return add(tuple(labelled), tuple(others)), by_class
