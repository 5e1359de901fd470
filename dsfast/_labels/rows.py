"""The labels as the kernels read them: CSR rows, each of which stands for some equal tasks.

A label is the index of its (worker, class) pair, among the pairs that occur.
"""

from math import isqrt
from typing import NamedTuple

import numpy as np

from .._core import csr
from .._core.distinct import distinct_rows
from .._core.encode import encode_integers
from .._core.shard import Pairs, realigned
from .._utils.checks import MAX_COUNT, count_within_limit
from .._utils.memory import require_memory
from .._utils.types import Codes, Floats, Offsets, Values
from .._utils.values import counted, expanded, preview
from ..errors import InputError
from .cells import numbers_of
from .classes import Classes
from .columns import Column

_FEW_LABELS = 4096
_WORTH_MERGING = 0.85
"""The share of the labels that may be left. Counted rows are slower, and need memory."""


class Rows(NamedTuple):
    """No row is empty, and rows of one length are neighbours."""

    pairs: Pairs
    indptr: Offsets
    codes: Codes
    """[label]: the index of its (worker, class) pair."""
    of_task: Codes
    """[task]: its row, or `size` for a task without labels."""
    n_blank: int
    """The tasks without labels."""
    counts: Floats | None = None
    """[row]: the tasks that it stands for. None for one each."""
    task_counts: Floats | None = None
    """[task]: the caller's own counts, which those of the rows and the pairs include."""
    values: Floats | None = None
    """[label]: its rating, where some lie between the classes. Such rows are not merged."""

    @property
    def size(self) -> int:
        return len(self.indptr) - 1

    def totals(self) -> tuple[int, int, int]:
        """The labels, the tasks with some and the tasks without, all with their counts."""
        if self.counts is None:
            return len(self.codes), self.size, self.n_blank
        n_tasks = int(self.counts.sum())
        n_all = len(self.of_task) if self.task_counts is None else int(self.task_counts.sum())
        return int((self.counts * np.diff(self.indptr)).sum()), n_tasks, n_all - n_tasks

    def counts_by_task(self) -> Offsets:
        given = self.task_counts
        return np.ones(len(self.of_task), np.int64) if given is None else given.astype(np.int64)

    def by_row(self, by_task: Values) -> Values:
        """For values that the tasks of a row share."""
        values = np.empty((self.size + 1, *by_task.shape[1:]), by_task.dtype)
        values[self.of_task] = by_task
        return values[:-1]

    def merged(self) -> "Rows":
        """With one row for all tasks that have the same labels, if that pays."""
        if len(self.codes) < _FEW_LABELS or self.counts is not None or self.values is not None:
            return self
        if not self._may_repeat():
            return self
        numbers, first_rows = distinct_rows(self.indptr, self.codes, self.pairs.size)
        n_left = (self.indptr[first_rows + 1] - self.indptr[first_rows]).sum()
        if n_left > _WORTH_MERGING * len(self.codes):
            return self
        renumbered = np.append(numbers, np.int32(len(first_rows)))
        return self._with_rows(first_rows, expanded(renumbered, self.of_task))

    def split(self, keys: Values | None) -> "Rows":
        """Tasks then share a row only if they also have the same key, from -1 up."""
        if keys is None or self.counts is None:
            return self
        span = int(keys.max(initial=0)) + 2
        joint = self.of_task.astype(np.int64) * span + (keys + 1) * (self.of_task < self.size)
        numbers, first_tasks = encode_integers(joint)
        order = self.of_task[first_tasks].argsort(kind="stable")
        sources = self.of_task[first_tasks[order]]
        of_task = expanded(order.argsort().astype(np.int32), numbers)
        return self._with_rows(sources[sources < self.size], of_task)

    def with_counts(self, task_counts: Floats) -> "Rows":
        """`of_task` holds only the tasks whose count is not 0, and the others get no labels."""
        of_task = np.full(len(task_counts), self.size, np.int32)
        of_task[task_counts > 0] = self.of_task
        counts = np.bincount(of_task, task_counts, self.size + 1)[:-1].astype(float)
        old, by_label = self.pairs, counts.repeat(np.diff(self.indptr))
        by_pair = np.bincount(self.codes, by_label, old.size).astype(float)
        pairs = Pairs(old.worker, old.label, by_pair, old.n_workers, old.n_classes)
        n_blank = self.n_blank + len(of_task) - len(self.of_task)
        return Rows(pairs, self.indptr, self.codes, of_task, n_blank, counts, task_counts)

    def snapped(self, labels: Values, classes: Classes) -> "Rows":
        """With each of these labels at the nearest class, keeping its number if that moves any."""
        nearest, numbers = classes.place(labels)
        old = self.pairs
        pairs, at = gathered_pairs(
            old.worker, nearest[old.label], old.count, old.n_workers, len(classes)
        )
        is_exact = (numbers == numbers_of(classes.values)[nearest])[old.label].all()
        values = None if is_exact else expanded(numbers[old.label], self.codes)
        return self.with_pairs(pairs, at)._replace(values=values)

    def with_pairs(self, pairs: Pairs, at: Codes) -> "Rows":
        """With other pairs, among which its own have the positions `at`."""
        return self._replace(pairs=pairs, codes=expanded(at, self.codes))

    def one_for_each(self, proba: Floats) -> tuple["Rows", Floats]:
        """For answers in which each task has its own proba[task, class]. No kernel reads these."""
        by_task = self._replace(of_task=np.arange(len(proba), dtype=np.int32), n_blank=0)
        return by_task, np.vstack([proba, np.zeros(proba.shape[1])])

    def realigned(self) -> "Rows":
        return Rows(*map(realigned, self))

    def _may_repeat(self) -> bool:
        """Estimate from a sample whether enough rows repeat to make merging them worthwhile."""
        # If a share s of the labels are in repeated rows, it expects 100 s rows' worth or more.
        if (one_in := isqrt(self.size // 100)) < 2:
            return True
        numbers, first_rows = distinct_rows(self.indptr, self.codes, self.pairs.size, one_in)
        lengths = self.indptr[first_rows + 1] - self.indptr[first_rows]
        labels = np.bincount(numbers) * lengths
        in_repeats = (labels - lengths).sum() / labels.sum()
        # Short rows repeat by chance, but hold too few of the labels.
        at_stake = labels[np.bincount(lengths, labels > lengths)[lengths] > 0].sum() / labels.sum()
        return bool(in_repeats * len(numbers) >= 8 and at_stake > 1 - _WORTH_MERGING)

    def _with_rows(self, sources: Codes, of_task: Codes) -> "Rows":
        n_labels = (self.indptr[sources + 1] - self.indptr[sources]).sum()
        require_memory(4 * n_labels, f"{n_labels:,} labels")
        indptr, codes = csr.take(self.indptr, self.codes, sources)
        counts = np.bincount(of_task, self.task_counts, len(sources) + 1)[:-1].astype(float)
        if (values := self.values) is not None:
            values = values[
                csr.take(self.indptr, np.arange(len(values), dtype=np.int32), sources)[1]
            ]
        return self._replace(
            indptr=indptr, codes=codes, of_task=of_task, counts=counts, values=values
        )


def build_rows(tasks: Codes, codes: Codes, n_tasks: int, pairs: Pairs) -> Rows:
    """From each label's task and pair, where -1 is no label."""
    indptr, codes, of_task = csr.build(tasks, codes, n_tasks, pairs.size)
    return Rows(pairs, indptr, codes, of_task, n_tasks + 1 - len(indptr))


def repeated_rows(tasks: Codes, codes: Codes, counts: Values, n_tasks: int, pairs: Pairs) -> Rows:
    """As `build_rows`, with each label so many times. Only the result grows with the counts."""
    tasks, codes, counts = (column[codes >= 0] for column in (tasks, codes, counts))
    totals = np.bincount(tasks, counts, n_tasks).astype(np.int64)
    count_within_limit(n_labels := int(totals.sum()), "labels")
    require_memory(4 * n_labels, f"{n_labels:,} labels")
    by_length = np.flatnonzero(totals)[totals[totals > 0].argsort(kind="stable")]
    of_task = np.full(n_tasks, len(by_length), np.int32)
    of_task[by_length] = np.arange(len(by_length))
    order, uses = of_task[tasks].argsort(kind="stable"), np.bincount(codes, counts, pairs.size)
    pairs = Pairs(pairs.worker, pairs.label, uses.astype(float), pairs.n_workers, pairs.n_classes)
    indptr = np.append(0, totals[by_length].cumsum())
    return Rows(
        pairs, indptr, codes[order].repeat(counts[order]), of_task, n_tasks + 1 - len(indptr)
    )


def number_pairs(
    worker: Column, labels: Codes, class_of: Codes, n_classes: int
) -> tuple[Pairs, Codes]:
    """The pairs that occur, and each row's pair: -1 for a missing label."""
    n_workers = len(worker.values)
    if n_workers * n_classes <= min(4 * len(labels) + 2**16, MAX_COUNT):
        return csr.number_pairs(worker.codes, labels, class_of, n_workers, n_classes), worker.codes
    classes = class_of[labels]
    given = classes >= 0
    keys, codes, counts = np.unique(
        pair_keys(worker.codes[given], classes[given], n_classes),
        return_inverse=True,
        return_counts=True,
    )
    classes[given] = codes
    return pairs_from_keys(keys, counts, n_workers, n_classes), classes


def pair_keys(workers: Values, labels: Values, n_classes: int) -> Offsets:
    """One number for each (worker, class), in the order that pairs are sorted in."""
    return workers.astype(np.int64) * n_classes + labels


def pairs_from_keys(keys: Values, counts: Values, n_workers: int, n_classes: int) -> Pairs:
    """From sorted `pair_keys`."""
    workers, labels = np.divmod(keys, max(n_classes, 1))
    return Pairs(
        workers.astype(np.int32),
        labels.astype(np.int32),
        counts.astype(float),
        n_workers,
        n_classes,
    )


def gathered_pairs(
    workers: Values, labels: Values, counts: Floats, n_workers: int, n_classes: int
) -> tuple[Pairs, Codes]:
    """From pairs in any order that may repeat. Also returns the position of each."""
    keys, at = np.unique(pair_keys(workers, labels, n_classes), return_inverse=True)
    totals = np.bincount(at, counts, len(keys))
    return pairs_from_keys(keys, totals, n_workers, n_classes), at.astype(np.int32)


def without_repeats(
    task: Column, workers: Values, pairs: Pairs, codes: Codes, duplicates: str
) -> tuple[Pairs, Codes]:
    rows = np.flatnonzero(codes >= 0)[:: -1 if duplicates == "last" else 1]
    keys = task.codes[rows].astype(np.int64) * pairs.n_workers + pairs.worker[codes[rows]]
    repeats = np.delete(rows, np.unique(keys, return_index=True)[1])
    if duplicates == "error":
        row = repeats[0]
        raise InputError(
            f"in row {row}, worker {preview(workers[[pairs.worker[codes[row]]]])} labels task "
            f"{preview(task.values[[task.codes[row]]])} again ({counted(len(repeats), 'repeat')} "
            "in all). Set duplicates to 'keep', 'first' or 'last'."
        )
    counts = pairs.count - np.bincount(codes[repeats], minlength=pairs.size)
    codes[repeats] = -1
    kept = counts > 0
    renumbered = np.append(np.cumsum(kept) - 1, -1).astype(np.int32)
    return (
        Pairs(
            pairs.worker[kept], pairs.label[kept], counts[kept], pairs.n_workers, pairs.n_classes
        ),
        renumbered[codes],
    )
