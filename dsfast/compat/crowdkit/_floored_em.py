"""Dawid-Skene EM as crowd-kit defines it: floors in place of priors, and its own objective."""

from typing import NamedTuple

import numpy as np

from ... import _core
from ..._em.shards import LocalShards
from ..._em.stats import one_coin_table, share_correct
from ..._em.tables import padded
from ..._labels.coded import Triples
from ..._labels.columns import Column
from ..._labels.known import impose_gold
from ..._labels.rows import build_rows, number_pairs
from ..._utils.memory import require_memory
from ..._utils.types import Codes, Floats, Values
from ._base import CodedFrame

FLOOR = 1e-10


class Gold(NamedTuple):
    """Codes, in the caller's order. Of a task's repeats, the last counts."""

    tasks: Values
    classes: Values


class FlooredEM:
    """The posteriors, and what the M-step after them made: counts, prior and table.

    counts and table are [pair, class], padded as the kernels need. The start is the plain vote.
    """

    def __init__(self, frame: CodedFrame, gold: Gold | None = None) -> None:
        task, _, label = frame.triples
        self.n_rows, self.n_classes = len(task.codes), len(label.values)
        self.history: list[float] = []
        self.gold: Codes | None = None
        self._start_from_votes(frame.tally(), gold)
        self._build_shards(frame.triples)
        self.counts = self.shards.sum(_core.kernels.count_classes).by_pair
        self.table = self._m_step()

    def _start_from_votes(self, votes: Floats, gold: Gold | None) -> None:
        self._proba = votes
        n_votes = np.einsum("tk->t", self._proba)
        self._proba /= np.maximum(n_votes, 1)[:, None]
        n_tasks = np.full(self.n_classes, np.count_nonzero(n_votes))
        if gold is not None:
            self.gold = np.full(len(n_votes), -1, np.int32)
            self.gold[gold.tasks] = gold.classes
            # For a class that only the gold has, crowd-kit averages over the gold rows alone,
            # from the first that names it.
            classes = gold.classes[n_votes[gold.tasks] > 0]
            named, first_rows = np.unique(classes, return_index=True)
            is_new = self._proba.sum(axis=0)[named] == 0
            n_tasks[named[is_new]] = len(classes) - first_rows[is_new]
            impose_gold(self._proba, np.where(n_votes > 0, self.gold, -1))
        self.prior = np.einsum("tk->k", self._proba) / n_tasks

    def _build_shards(self, triples: Triples) -> None:
        """Only whole rows are evidence. The tasks that have none come after the shards' rows."""
        task, worker, label = triples
        n_tasks, n_classes = len(task.values), self.n_classes
        tasks, workers, labels = task.codes, worker.codes.copy(), label.codes
        if not (task.present is worker.present is label.present is None):
            whole = (tasks < n_tasks) & (workers < len(worker.values)) & (labels < n_classes)
            tasks, workers, labels = tasks[whole], workers[whole], labels[whole]
        self.pairs, self.pair_codes = number_pairs(
            Column(workers, worker.values), labels, np.arange(n_classes, dtype=np.int32), n_classes
        )
        require_memory(32 * self.pairs.size * n_classes, f"errors_ for {n_classes:,} classes")
        rows = build_rows(tasks, self.pair_codes, n_tasks, self.pairs)
        self._row, self._n_whole = rows.of_task.copy(), rows.size
        self._row[self._row == rows.size] = np.arange(rows.size, n_tasks)
        order = np.empty(n_tasks, np.intp)
        order[self._row] = np.arange(n_tasks)
        self._proba = self._proba.take(order, 0)
        self.shards = LocalShards(rows, self.gold, self._proba)
        self.gold = None if self.gold is None else self.gold[order]

    @property
    def proba(self) -> Floats:
        """[task, class]"""
        return self._proba.take(self._row, 0)

    def run(self, n_iter: int, tol: float) -> None:
        """Iterate from `table` until the objective rises by less than tol."""
        previous = -np.inf
        for _ in range(n_iter):
            self._e_step()
            self.table = self._m_step()
            self.history.append(objective := self._objective())
            if objective - previous < tol:
                break
            previous = objective

    def _m_step(self) -> Floats:
        """Confusion matrices, each normalised over the labels that a worker has given."""
        table = np.maximum(self.counts, FLOOR)
        table[:, self.n_classes :] = 0
        # The kernel needs a pseudo-count, and this one is lost in rounding even at the floor.
        _core.kernels.confusion_table(self.pairs, table, 1e-30)
        return table

    def _e_step(self) -> None:
        n_classes = self.n_classes
        prior = padded(np.maximum(self.prior, FLOOR))
        smallest = self.table.min(initial=1)
        counts = self.shards.sum(_core.kernels.table_step, self.table, prior, smallest, 1, True)
        self.counts, n_tasks = counts.by_pair, counts.by_state[:n_classes]
        if len(blank := self._proba[self._n_whole :]):
            blank[:] = prior[:n_classes] / prior.sum()
            impose_gold(self._proba, self.gold)
            n_tasks = n_tasks + blank.sum(axis=0)
        self.prior = np.maximum(n_tasks / len(self._proba), FLOOR)
        np.maximum(self._proba, FLOOR, out=self._proba)

    def _objective(self) -> float:
        """Not the usual bound: crowd-kit counts the prior once for each label, not each task."""
        by_class = np.einsum("pk->k", self.counts)[: self.n_classes]
        joint = _sum_x_log_y(self.counts, self.table) + _sum_x_log_y(by_class, self.prior)
        return (joint - _sum_x_log_y(self._proba, self._proba)) / self.n_rows


class FlooredOneCoinEM(FlooredEM):
    """With one accuracy for each worker in place of a confusion matrix."""

    def accuracy(self) -> Floats:
        """Each worker's mean posterior of the labels given. NaN for one without labels."""
        return share_correct(self.pairs, self._correct())

    def _correct(self) -> Floats:
        return self.counts[np.arange(self.pairs.size), self.pairs.label]

    def _m_step(self) -> Floats:
        accuracy = _core.kernels.projected_accuracy(self.pairs, self._correct(), 0)
        table = one_coin_table(self.pairs, accuracy, self.counts.shape[1])
        return table.clip(FLOOR, 1 - FLOOR, out=table)


def _sum_x_log_y(x: Floats, y: Floats) -> float:
    return float(np.einsum("i,i", x.ravel(), np.log(y).ravel()))  # dot would start BLAS threads
