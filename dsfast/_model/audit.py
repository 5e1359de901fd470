"""What the true labels of a random sample of tasks do to a fit."""

from __future__ import annotations

from functools import reduce
from itertools import chain
from typing import Any

import numpy as np

from .. import _core
from .._core import csr
from .._em.shards import Part, Shards, add
from .._labels.columns import encode_column
from .._labels.known import Known, TaskGroups, notes_on_unmatched, place_in
from .._utils.types import Codes, Floats, Values
from .._utils.values import (
    as_array,
    by_count,
    counted,
    index_of,
    members,
    sort_order,
    to_array,
    to_list,
    unrolled,
)
from ..errors import InputError, Note
from .classifier import Classifier, ClassifierWeight
from .correction import GroupCorrection, Sample, folds, learn, learn_groups
from .estimates import Audit
from .parts import Parts
from .sampling import population, require_random
from .strata import Strata, Totals, sum_answers

_MANY_BLANKS = 10


class Auditor:
    """It corrects the stored posteriors, and `model` is then the one that does the same."""

    def __init__(
        self,
        shards: Shards,
        model: Parts,
        audit: Known,
        gold: Known,
        groups: TaskGroups | None,
        width: int,
    ) -> None:
        """With a `width` above 1, its tasks are a multi-select question's (task, option)."""
        pairs, silent = shards.pairs, model.silent_proba()
        blank = np.full(pairs.n_classes, 1 / pairs.n_classes) if silent is None else silent
        self._names = groups.names if groups else None
        self._n_groups = len(groups.names) if groups else 1
        if groups:
            shards.revise(Part.grouped, groups)
        scale = model.classes.scale
        self._scale = np.zeros(pairs.n_classes) if scale is None else scale
        sample, self.notes = _take_sample(shards, audit, gold, blank, self._scale, width)
        means = require_random(shards, sample, blank, self._names)
        self.model, self._numbers = model, gold.numbers
        self._sample, self._shards, self._has_silent = sample, shards, silent is not None
        self._is_answered = (np.diff(sample.indptr) > 0) | self._has_silent
        self._blank, self._fitted, self._held_out = blank, sample.proba, sample.proba
        self._totals: Totals | None = None
        if pairs.n_classes < 2:
            return
        fold = folds(pairs, shards.workers, sample, means)
        correction, self._held_out = learn(pairs, sample, fold)
        shards.sum(_core.kernels.correct_posteriors, *correction.arguments(pairs))
        self._fitted = correction.of_rows(pairs, sample.indptr, sample.codes, sample.proba)
        self._blank = correction.of_blank(pairs, blank)
        self.model = model._replace(correction=correction)
        if groups:
            # Only groups with checks get a correction. Tasks without labels share one answer.
            has_labels, codes = np.diff(sample.indptr) > 0, np.full(self._n_groups, -1)
            met = np.unique(sample.group[has_labels])
            codes[met] = np.arange(len(met))
            group = np.where(has_labels, codes[sample.group], -1)
            own, self._held_out = learn_groups(
                groups.names[met], group, self._held_out, sample, fold
            )
            shards.revise(_with_correction, own, codes)
            own.apply(self._fitted, group)
            self.model = self.model._replace(group_correction=own)

    def follow(self, classifier: Classifier, weight: ClassifierWeight, joined: Part) -> None:
        """Describe the answers that a classifier has joined, after which every task has one."""
        index = index_of(as_array(joined.tasks))
        at = [index[task] for task in self._sample.tasks]
        self._fitted, self._held_out = (
            weight.join(own, classifier.table[at], classifier.has_votes[at])
            for own in (self._fitted, self._held_out)
        )
        self._is_answered[:] = True
        # Tasks that only the classifier has come last, and are left out.
        [(counts, group)] = self._shards.each(lambda x: (x.counts_without_gold(), x.groups()))
        self._totals = self._summed(joined.proba[: len(counts)], counts, counts > 0, group)

    def _summed(self, proba: Floats, counts: Floats, is_answered: Any, group: Codes) -> Totals:
        parts = members(group, self._n_groups)
        return _stacked([sum_answers(proba[at], counts[at], is_answered[at]) for at in parts])

    def estimates(self) -> Audit:
        sample, classes = self._sample, self.model.classes
        options = self._blank, self._has_silent, self._n_groups
        stored = self._totals or reduce(add, self._shards.each(_sum_answers, *options))
        own = self._summed(
            self._fitted, -np.ones(len(self._fitted)), self._is_answered, sample.group
        )
        gold = reduce(add, self._shards.each(_sum_gold, self._scale, self._numbers, self._n_groups))
        rest = Totals(*add(tuple(stored), tuple(own)))
        by_task = self._fitted, self._held_out, self._is_answered
        return Audit(Strata(classes, self._names, sample, *by_task, rest, gold))

    def more_correct(self) -> Floats:
        """[pair]: the right labels by the audit's truth, less those by the stored posteriors."""
        pairs, (_, truth, _, indptr, codes, *_) = self._shards.pairs, self._sample
        task, given = np.arange(len(truth)).repeat(np.diff(indptr)), pairs.label[codes]
        more = (given == truth[task]) - self._fitted[task, given]
        return np.bincount(codes, more, pairs.size).astype(float)


def _take_sample(
    shards: Shards, audit: Known, gold: Known, blank: Floats, scale: Floats, width: int
) -> tuple[Sample, list[Note]]:
    """`blank` is the probabilities of a task without labels. Also returns notes."""
    checked = {task: [code] for task, code in audit.codes.items()} | audit.draws
    for task in checked.keys() & gold.codes.keys():
        if set(checked[task]) != {gold.codes[task]}:
            raise InputError(f"the audit and the gold give the task {task!r} different labels")
    # The fit has seen the gold. What is left is a random sample of the tasks without any.
    if not (unseen := {task: codes for task, codes in checked.items() if task not in gold.codes}):
        raise InputError(
            "every task of the audit is also in the gold. Put each task in only one of the two."
        )
    tasks, sizes, codes, *columns = zip(*shards.each(_of_part, unseen, blank), strict=True)
    found = [task for part in tasks for task in part]
    notes = notes_on_unmatched(unseen, len(set(found)), "audit", width)
    if audit.n_skipped:
        those = by_count(audit.n_skipped, "it was", "they were")
        text = (
            f"The audit has no label for {counted(audit.n_skipped, 'task')}. If {those} skipped "
            "for being hard, the remaining tasks are not a random sample."
        )
        notes.insert(0, Note("audit_skipped_tasks", text))
    order = sort_order(to_array(found)).astype(np.int32)
    found, unit = [found[at] for at in order], np.arange(len(found), dtype=np.int32)
    if width > 1:
        unit = encode_column([task for task, _ in found], "task").codes
    rows = csr.take(np.append(0, np.concatenate(sizes).cumsum()), np.concatenate(codes), order)
    draw, proba, group = (np.concatenate(column)[order] for column in columns)
    truth = np.fromiter(chain.from_iterable(unseen.values()), np.int32)[draw]
    numbers = {task: [x] for task, x in audit.numbers.items()} | audit.drawn_numbers
    rating = np.concatenate([numbers[x] for x in unseen])[draw] if numbers else scale[truth]
    if min(audit.n_skipped, len(truth)) >= _MANY_BLANKS and len(scale) > 1 and not np.ptp(truth):
        raise InputError(
            f"the audit gives the same label to {counted(len(truth), 'task')}, and leaves "
            f"{audit.n_skipped:,} blank. If a blank means another class, fill it in. If it means "
            "that the task was not checked, remove that task from the audit."
        )
    return Sample(found, truth, proba, *rows, unit, group, rating), notes


def _of_part(part: Part, audit: dict[Any, list[int]], blank: Floats) -> tuple[Any, ...]:
    place = place_in(audit, part.tasks, "audit")
    entry, draw = unrolled(place[place >= 0], list(map(len, audit.values())))
    at = np.flatnonzero(place >= 0)[entry]
    rows, chosen = part.rows, part.rows.of_task[at]
    indptr, codes = csr.take(rows.indptr, rows.codes, chosen)
    proba = np.where((chosen == rows.size)[:, None], blank, part.proba[chosen])
    tasks = at if isinstance(part.tasks, range) else part.tasks[at]
    return to_list(tasks), np.diff(indptr), codes, draw, proba, part.groups()[at]


def _with_correction(part: Part, correction: GroupCorrection, codes: Values) -> Part:
    correction.apply(part.proba[:-1], codes[part.rows.by_row(part.groups())])
    return part


def _stacked(by_group: list[Any]) -> Totals:
    return Totals(*(np.array(column, float) for column in zip(*by_group, strict=True)))


def _sum_answers(part: Part, blank: Floats, has_silent: bool, n_groups: int) -> tuple[Any, ...]:
    """The `Totals` of the tasks without gold."""
    by_group = [
        add(
            sum_answers(proba, counts, np.ones(len(counts), bool)),
            sum_answers(blank[None].copy(), np.array([n_blank]), np.array([has_silent])),
        )
        for proba, counts, n_blank in population(part, n_groups)
    ]
    return tuple(_stacked(by_group))


def _sum_gold(part: Part, scale: Floats, numbers: dict[Any, float], n_groups: int) -> Floats:
    """[group, class]: the tasks with gold. A last column sums their ratings."""
    sums = np.zeros((n_groups, len(scale) + 1))
    if part.gold is not None:
        at = np.flatnonzero(part.gold >= 0)
        group, counts, gold = part.groups()[at], part.rows.counts_by_task()[at], part.gold[at]
        ratings = list(map(numbers.get, to_list(as_array(part.tasks)[at]), scale[gold]))
        np.add.at(sums, (group, gold), counts)
        np.add.at(sums[:, -1], group, counts * np.array(ratings))
    return sums
