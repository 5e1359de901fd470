"""The labels as flat arrays, which is how the diagnostics read them."""

from typing import Any

import numpy as np
from scipy import sparse

from .._utils.types import Codes, Flags, Floats
from ..labels.matrix import LabelMatrix
from ..models.aggregate import aggregate


class FlatLabels:
    """`task`, `worker` and `given` hold the codes of each label, in order of task."""

    def __init__(self, task: Codes, worker: Codes, given: Codes, shape: tuple[int, int, int]):
        self.task, self.worker, self.given = task, worker, given
        self.n_tasks, self.n_workers, self.n_classes = self.shape = shape
        self.per_task = np.bincount(task, minlength=self.n_tasks)
        self.per_worker = np.bincount(worker, minlength=self.n_workers)

    @classmethod
    def of(cls, votes: LabelMatrix) -> "FlatLabels":
        indptr, worker, given = votes.to_csr()
        task = np.repeat(np.arange(votes.n_tasks, dtype=np.int32), np.diff(indptr))
        return cls(task, worker, given, (votes.n_tasks, votes.n_workers, votes.n_classes))

    def __len__(self) -> int:
        return len(self.task)

    def where(self, kept: Flags) -> "FlatLabels":
        return FlatLabels(self.task[kept], self.worker[kept], self.given[kept], self.shape)

    def one_from_each(self, group: Any, priority: Any = None) -> "FlatLabels":
        """Of the labels that one group of workers gave a task, only the first by priority."""
        keys = self.task.astype(np.int64) * self.n_workers + group[self.worker]
        order = (
            np.argsort(keys, kind="stable") if priority is None else np.lexsort((priority, keys))
        )
        kept = np.zeros(len(self), bool)
        kept[order] = np.diff(keys[order], prepend=-1) > 0
        return self.where(kept)

    def sum_by_task(self, values: Any) -> Floats:
        return np.bincount(self.task, values, self.n_tasks).astype(float, copy=False)

    def sum_by_worker(self, values: Any) -> Floats:
        return np.bincount(self.worker, values, self.n_workers).astype(float, copy=False)

    def tally(self, weights: Floats | None = None) -> Any:
        """[task, class]: the votes, or the sum of their weights."""
        cells = self.task.astype(np.int64) * self.n_classes + self.given
        sums = np.bincount(cells, weights, self.n_tasks * self.n_classes)
        return sums.reshape(self.n_tasks, self.n_classes)

    def class_counts(self, group: Any, n_groups: int, proba: Floats) -> Floats:
        """[group, true]: how many labels of each group are expected to lie on each true class."""
        entries = np.ones(len(self)), (group, self.task)
        return sparse.csr_array(entries, shape=(n_groups, self.n_tasks)) @ proba

    def confusion(self, proba: Floats) -> Floats:
        """[true, given], for the true classes in `proba`. NaN with under half a label."""
        expected = self.class_counts(self.given, self.n_classes, proba).T
        totals = expected.sum(axis=1, keepdims=True)
        return ratio(expected, totals * (totals >= 0.5))

    def refit(self, **options: Any) -> Floats:
        """[task, class]: the Dawid-Skene posteriors of these labels alone."""
        votes = LabelMatrix.from_csr(
            np.append(0, self.per_task.cumsum()),
            self.worker,
            self.given,
            n_workers=self.n_workers,
            n_classes=self.n_classes,
        )
        return aggregate(votes, "dawid_skene", **options).proba


def ratio(numerator: Any, denominator: Any) -> Any:
    """The quotient, or NaN where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
