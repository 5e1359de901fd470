"""The labels as flat arrays, which is how the diagnostics read them."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._core.overlap import are_first
from .._core.tally import count_votes, sum_by
from .._labels.coded import Coded
from .._labels.matrix import LabelMatrix, coded, matrix_of
from .._model.aggregate import aggregate
from .._utils.types import Codes, Flags, Floats, Offsets, Values
from .._utils.values import expanded, unrolled

_MOST_PIECES = 1_000_000
"""In labels."""


class FlatLabels:
    """`task`, `worker` and `given` hold the codes of each label, in order of task.

    A task stands for `counts[task]` equal ones. Every sum over tasks weighs them so, which leaves
    the callers of these methods nothing to do about counts.
    """

    def __init__(
        self, task: Codes, worker: Codes, given: Codes, shape: tuple[int, int], counts: Values
    ) -> None:
        self.task, self.worker, self.given, self.counts = task, worker, given, counts
        self.n_workers, self.n_classes = self._shape = shape
        self.n_tasks = len(counts)

    @classmethod
    def of(cls, votes: Coded) -> "FlatLabels":
        shape = len(votes.workers), len(votes.classes)
        return cls(*votes.triples(), shape, votes.rows.counts_by_task())

    def __len__(self) -> int:
        return len(self.task)

    @cached_property
    def weights(self) -> Floats | None:
        """[label]: the count of its task, or None if all are 1."""
        return self.counts[self.task].astype(float) if self.counts.max(initial=0) > 1 else None

    @cached_property
    def per_task(self) -> Offsets:
        return sum_by(self.task, self.n_tasks).astype(np.int64)

    @cached_property
    def per_worker(self) -> Offsets:
        return sum_by(self.worker, self.n_workers, self.weights).round().astype(np.int64)

    @property
    def total(self) -> int:
        return int(self.per_worker.sum())

    @cached_property
    def cell(self) -> Offsets:
        """[label]: its place in a flat [task, class]."""
        return self.task * np.int64(self.n_classes) + self.given

    @cached_property
    def distinct(self) -> "FlatLabels":
        """Without a worker's later labels on the same task."""
        return self.where(are_first(self.task, self.worker, self.n_workers))

    def where(self, kept: Flags) -> "FlatLabels":
        if kept.all():
            return self
        return self._taken(kept if 2 * np.count_nonzero(kept) > len(kept) else np.flatnonzero(kept))

    def _taken(self, at: Values) -> "FlatLabels":
        columns = self.task[at], self.worker[at], self.given[at]
        return FlatLabels(*columns, self._shape, self.counts)

    def of_workers(self, kept: Flags) -> "FlatLabels":
        return self if kept.all() else self.where(expanded(kept, self.worker))

    def of_worker(self, position: int) -> "FlatLabels":
        """After the first call, it takes time in proportion to this worker's labels only."""
        order, starts = self._by_worker
        return self._taken(order[starts[position] : starts[position + 1]])

    @cached_property
    def _by_worker(self) -> tuple[Offsets, Offsets]:
        sizes = np.bincount(self.worker, minlength=self.n_workers)
        return np.argsort(self.worker, kind="stable"), np.append(0, sizes.cumsum())

    def of_tasks(self, source: Values, counts: Values) -> "FlatLabels":
        """With these tasks only, which may repeat, and these counts."""
        task, at = unrolled(source, self.per_task.tolist())
        columns = task.astype(np.int32), self.worker[at], self.given[at]
        return FlatLabels(*columns, self._shape, counts)

    def one_from_each(self, group: Codes) -> "FlatLabels":
        """Of the labels that one group of workers gave a task, only one, chosen at random."""
        kept = (np.bincount(group)[group] == 1).take(self.worker)
        at = np.flatnonzero(~kept)
        at = at[np.lexsort((np.random.default_rng(0).random(len(at)), self.task[at]))]
        kept[at] = are_first(self.task[at], group[self.worker[at]], self.n_workers)
        return self.where(kept)

    def in_pieces(self) -> "FlatLabels":
        """Each count shared among many tasks, so that one random choice does not settle it all."""
        if self.weights is None:
            return self
        pieces = np.ceil(self.counts * min(_MOST_PIECES / self.total, 1)).astype(np.int64)
        source = np.arange(self.n_tasks).repeat(pieces)
        return self.of_tasks(source, self.counts[source] / pieces[source])

    def count(self, chosen: Flags | None = None) -> int:
        """How many tasks the chosen ones stand for. By default, all are chosen."""
        return int(self.counts.sum() if chosen is None else self.counts @ chosen)

    def mean(self, by_task: Values, chosen: Flags) -> float:
        """Over the chosen tasks, or NaN without any."""
        return float(ratio((by_task * self.counts)[chosen].sum(), self.count(chosen)))

    def sum_by_task(self, values: Any, index: Codes | None = None) -> Floats:
        """`values` are by label, or else each label has values[index[label]]."""
        return sum_by(self.task, self.n_tasks, np.ascontiguousarray(values, float), index)

    def sum_by_worker(self, values: Any, index: Codes | None = None) -> Floats:
        if self.weights is not None:
            values, index = self.weights * (values if index is None else values[index]), None
        return sum_by(self.worker, self.n_workers, np.ascontiguousarray(values, float), index)

    def tally(self, weights: Floats | None = None) -> Floats:
        """[task, class]: the votes, or the sum of their workers' weights."""
        sizes = self.n_tasks, self.n_classes
        return count_votes(self.task, self.given, *sizes, self.worker, weights)

    def class_counts(self, group: Any, n_groups: int, proba: Floats) -> Floats:
        """[group, true]: how many labels of each group are expected to lie on each true class."""
        entries = np.ones(len(self)) if self.weights is None else self.weights, (group, self.task)
        return sparse.csr_array(entries, shape=(n_groups, self.n_tasks)) @ proba

    def confusion(self, proba: Floats) -> Floats:
        """[true, given], for the true classes in `proba`. NaN with under half a label."""
        expected = self.class_counts(self.given, self.n_classes, proba).T
        totals = expected.sum(axis=1, keepdims=True)
        return ratio(expected, totals * (totals >= 0.5))

    def refit(self) -> Floats:
        """[task, class]: the Dawid-Skene posteriors of these labels alone."""
        votes = LabelMatrix.from_csr(
            np.append(0, self.per_task.cumsum()),
            self.worker,
            self.given,
            n_workers=self.n_workers,
            n_classes=self.n_classes,
        )
        if self.weights is not None:  # a count of 0 is on a task without labels, and has no effect
            rows = coded(votes).rows.with_counts(self.counts.clip(1).astype(float))
            votes = matrix_of(coded(votes)._replace(rows=rows))
        return aggregate(votes, "dawid_skene").proba


class Checked(NamedTuple):
    """The labels on the tasks of the audit, or without one on those of the gold."""

    labels: FlatLabels
    truth: Values
    weights: Floats
    """[task]. They differ if an audit checked some groups more closely than others."""

    @property
    def proba(self) -> Floats:
        """[task, class]: 1 for the truth."""
        return (self.truth[:, None] == np.arange(self.labels.n_classes)) * 1.0


def ratio(numerator: Any, denominator: Any) -> Any:
    """The quotient, or NaN where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
