"""The labels as flat arrays, which is how the diagnostics read them."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._core.overlap import are_first
from .._core.tally import count_votes, sum_by
from .._labels.matrix import LabelMatrix
from .._model.aggregate import aggregate
from .._utils.types import Codes, Flags, Floats, Offsets


class FlatLabels:
    """`task`, `worker` and `given` hold the codes of each label, in order of task."""

    def __init__(self, task: Codes, worker: Codes, given: Codes, shape: tuple[int, int, int]):
        self.task, self.worker, self.given = task, worker, given
        self.n_tasks, self.n_workers, self.n_classes = self.shape = shape

    @classmethod
    def of(cls, votes: LabelMatrix) -> "FlatLabels":
        return cls(*votes._triples(), (votes.n_tasks, votes.n_workers, votes.n_classes))

    def __len__(self) -> int:
        return len(self.task)

    @cached_property
    def per_task(self) -> Offsets:
        return sum_by(self.task, self.n_tasks).astype(np.int64)

    @cached_property
    def per_worker(self) -> Offsets:
        return sum_by(self.worker, self.n_workers).astype(np.int64)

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
        return FlatLabels(self.task[kept], self.worker[kept], self.given[kept], self.shape)

    def of_workers(self, kept: Flags) -> "FlatLabels":
        return self if kept.all() else self.where(kept.take(self.worker))

    def one_from_each(self, group: Codes, priority: Floats) -> "FlatLabels":
        """Of the labels that one group of workers gave a task, only the first by priority."""
        order, kept = np.lexsort((priority, self.task)), np.empty(len(self), bool)
        kept[order] = are_first(self.task, group[self.worker[order]], self.n_workers)
        return self.where(kept)

    def sum_by_task(self, values: Any, index: Codes | None = None) -> Floats:
        """`values` are by label, or else each label has values[index[label]]."""
        return sum_by(self.task, self.n_tasks, np.ascontiguousarray(values, float), index)

    def sum_by_worker(self, values: Any, index: Codes | None = None) -> Floats:
        return sum_by(self.worker, self.n_workers, np.ascontiguousarray(values, float), index)

    def tally(self, weights: Floats | None = None) -> Floats:
        """[task, class]: the votes, or the sum of their workers' weights."""
        sizes = self.n_tasks, self.n_classes
        return count_votes(self.task, self.given, *sizes, self.worker, weights)

    def class_counts(self, group: Any, n_groups: int, proba: Floats) -> Floats:
        """[group, true]: how many labels of each group are expected to lie on each true class."""
        entries = np.ones(len(self)), (group, self.task)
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
        return aggregate(votes, "dawid_skene").proba


def ratio(numerator: Any, denominator: Any) -> Any:
    """The quotient, or NaN where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
