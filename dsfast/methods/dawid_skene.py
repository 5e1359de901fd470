"""Dawid and Skene's EM (1979): a confusion matrix for each worker, and a class prior."""

from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._checks import real_number
from .._core.shard import Pairs, Totals
from .._crowd import Crowd
from .._method import Learnt, Run, record_objective, start_from_votes
from .._types import Floats
from .tables import TableMethod, Tables, padded, sum_rows_by_worker, update_limit

FLOOR = 1e-10
"""The pseudo-count at smoothing=0, so that one surprising label cannot rule out every class."""


class DawidSkene(TableMethod):
    """`smoothing` pseudo-labels are spread evenly over each confusion row, and over the prior.

    The objective is the log-likelihood plus that of the pseudo-labels.
    """

    name = "dawid_skene"
    defaults: ClassVar[dict[str, Any]] = {
        "max_iter": 100,
        "tol": 1e-7,
        "smoothing": 0.5,
        "class_prior": None,
    }
    smoothing: float
    class_prior: tuple[float, ...] | None

    def check_options(self) -> None:
        self.smoothing = real_number(self.smoothing, "smoothing", 0, 1e12)

    def fit(self, crowd: Crowd) -> Run:
        init = start_from_votes(crowd)
        run = Run(init, crowd.with_past("states", crowd.total(_core.kernels.count_classes)))
        self.advance(crowd, run, update_limit(crowd))
        run.totals = None
        states = self._e_step(crowd, run.parameters, write=True)
        run.learnt = {"hits": hits_of(crowd.pairs, states), "states": states}
        return run

    def iterate(self, crowd: Crowd, run: Run) -> float:
        n_classes = crowd.pairs.n_classes
        pseudo_count = self._pseudo_count(n_classes)
        table = run.totals.counts  # the M-step works in place
        smallest, penalty = _core.kernels.confusion_table(crowd.pairs, table, pseudo_count)
        prior = self._prior(run.totals.mass[:n_classes])
        if self.class_prior is None:
            penalty += np.log(prior).sum()
        run.parameters = table, padded(prior), smallest
        run.totals = self._e_step(crowd, run.parameters)
        return record_objective(crowd, run, run.totals.log_likelihood + pseudo_count * penalty)

    def tables(self, pairs: Pairs, learnt: Learnt) -> Tables:
        n_classes = pairs.n_classes
        pseudo_count = self._pseudo_count(n_classes)
        counts = learnt["states"].counts[:, :n_classes]
        totals = sum_rows_by_worker(pairs, counts) + n_classes * pseudo_count
        seen, unseen = (counts + pseudo_count) / totals[pairs.worker], pseudo_count / totals
        return Tables(self.class_shares(learnt), seen, unseen, unseen, np.ones((n_classes,) * 2))

    def class_shares(self, learnt: Learnt) -> Floats:
        return self._prior(learnt["hits"].mass)

    def _pseudo_count(self, n_classes: int) -> float:
        return max(self.smoothing / n_classes, FLOOR)

    def _prior(self, mass: Floats) -> Floats:
        if self.class_prior is not None:
            return np.array(self.class_prior)
        mass = mass + self._pseudo_count(len(mass))
        return mass / mass.sum()

    def _e_step(self, crowd: Crowd, parameters: tuple[Any, ...], write: bool = False) -> Totals:
        totals = crowd.total(_core.kernels.table_step, *parameters, 1, write)
        return crowd.with_past("states", totals)


def hits_of(pairs: Pairs, states: Totals) -> Totals:
    """The counts in which the label names the true class."""
    hits = states.counts[np.arange(pairs.size), pairs.label]
    return Totals(hits[:, None], states.mass[: pairs.n_classes].copy())
