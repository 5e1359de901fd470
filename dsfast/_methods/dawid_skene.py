"""Dawid and Skene's EM (1979): a confusion matrix for each worker, and a class prior."""

from typing import Any

import numpy as np

from .. import _core
from .._core.shard import Counts, Pairs
from .._em import options
from .._em.method import Fit, Run, start_from_votes
from .._em.shards import Shards
from .._em.stats import Stats
from .._em.tables import Confusions, TableMethod, padded, sum_rows_by_worker, update_limit
from .._utils.types import Floats

MIN_PSEUDO_COUNT = 1e-10
"""The pseudo-count at smoothing=0, so that one surprising label cannot rule out every class."""


class DawidSkene(TableMethod):
    """`smoothing` pseudo-labels are spread evenly over each confusion row, and over the prior.

    The objective is the log-likelihood plus that of the pseudo-labels.
    """

    name = "dawid_skene"
    max_iter = options.max_iter(100)
    tol = options.tol(1e-7)
    smoothing = options.real(
        0.5, "the number of pseudo-labels added to each row of a worker's confusion matrix", 0, 1e12
    )
    class_prior = options.class_prior()

    def fit(self, shards: Shards) -> Fit:
        init = start_from_votes(shards)
        run = Run(init, shards.with_previous("confusion", shards.sum(_core.kernels.count_classes)))
        self.advance(shards, run, update_limit(shards))
        run.counts = None
        counts = self._e_step(shards, run.parameters, write=True)
        return run.finish(correct=correct_of(shards.pairs, counts), confusion=counts)

    def iterate(self, shards: Shards, run: Run) -> float:
        n_classes = shards.pairs.n_classes
        pseudo_count = self._pseudo_count(n_classes)
        table = run.counts.by_pair  # the M-step works in place
        smallest, penalty = _core.kernels.confusion_table(shards.pairs, table, pseudo_count)
        prior = self._prior(run.counts.by_state[:n_classes])
        if self.class_prior is None:
            penalty += np.log(prior).sum()
        run.parameters = table, padded(prior), smallest
        run.counts = self._e_step(shards, run.parameters)
        return run.record(run.counts.log_likelihood + pseudo_count * penalty, shards.n_labels)

    def confusions(self, pairs: Pairs, stats: Stats) -> Confusions:
        n_classes = pairs.n_classes
        pseudo_count = self._pseudo_count(n_classes)
        counts = stats["confusion"].by_pair[:, :n_classes]
        totals = sum_rows_by_worker(pairs, counts) + n_classes * pseudo_count
        seen, unseen = (counts + pseudo_count) / totals[pairs.worker], pseudo_count / totals
        return Confusions(self.class_shares(stats), seen, unseen, unseen, np.ones((n_classes,) * 2))

    def class_shares(self, stats: Stats) -> Floats:
        return self._prior(stats["correct"].by_state)

    def _pseudo_count(self, n_classes: int) -> float:
        return max(self.smoothing / n_classes, MIN_PSEUDO_COUNT)

    def _prior(self, n_tasks: Floats) -> Floats:
        if self.class_prior is not None:
            return np.array(self.class_prior)
        n_tasks = n_tasks + self._pseudo_count(len(n_tasks))
        return n_tasks / n_tasks.sum()

    def _e_step(self, shards: Shards, parameters: tuple[Any, ...], write: bool = False) -> Counts:
        counts = shards.sum(_core.kernels.table_step, *parameters, 1, write)
        return shards.with_previous("confusion", counts)


def correct_of(pairs: Pairs, counts: Counts) -> Counts:
    """The counts in which the label names the true class."""
    correct = counts.by_pair[np.arange(pairs.size), pairs.label]
    return Counts(correct[:, None], counts.by_state[: pairs.n_classes].copy())
