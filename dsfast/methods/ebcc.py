"""Enhanced Bayesian classifier combination (Li, Rubinstein and Cohn, 2019)."""

from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._checks import whole_number
from .._core.shard import Pairs, Shard, Totals
from .._crowd import Crowd
from .._method import Learnt, Run, count_hits, record_objective, start_from_votes
from .._types import Floats, Offsets
from .restarts import RestartedMethod
from .tables import TableMethod, Tables, padded, sum_rows_by_worker, update_limit

RIGHT, WRONG = 4.0, 1.0
"""Pseudo-labels on the diagonal of a confusion matrix, and off it."""
SUBTYPE_STRENGTH = 0.1
"""Pseudo-tasks shared among a class's subtypes. So few let the unneeded ones empty."""


class EBCC(RestartedMethod, TableMethod):
    """Each class has subtypes with their own confusion rows, so workers may err together.

    With one subtype it is IBCC. The objective is the variational lower bound.
    """

    name = "ebcc"
    defaults: ClassVar[dict[str, Any]] = {
        "max_iter": 500,
        "tol": 1e-7,
        "n_subtypes": 10,
        "n_restarts": 3,
        "seed": 0,
    }

    def check_options(self) -> None:
        super().check_options()
        self.n_subtypes = whole_number(self.n_subtypes, "n_subtypes", 1, 30)

    def layout(self, n_classes: int) -> dict[str, tuple[int, int]]:
        return {**super().layout(n_classes), "votes": (0, n_classes)}

    def working_memory(self, pairs: Pairs, n_tasks: int) -> float:
        starts = 24.0 * n_tasks * pairs.n_classes * self.n_subtypes
        return 2 * super().working_memory(pairs, n_tasks) + starts

    def fit(self, crowd: Crowd) -> Run:
        init = start_from_votes(crowd)
        if self.n_subtypes == 1 or (crowd.past and crowd.past["states"].mass.any()):
            run = self.advance(crowd, self._known_start(crowd, init), update_limit(crowd))
        else:
            run = self.best_run(crowd, crowd.tasks)
        run.learnt["states"] = self._e_step(crowd, run.parameters, write=True)
        run.learnt["hits"] = count_hits(crowd)
        return run

    def random_start(self, crowd: Crowd, rng: "np.random.Generator", ranks: Offsets) -> Run:
        draws = rng.standard_exponential((len(ranks), self.n_subtypes, crowd.pairs.n_classes))
        draws /= draws.sum(axis=1, keepdims=True)
        return self._start(crowd, crowd.given_start or "random", draws, ranks)

    def iterate(self, crowd: Crowd, run: Run) -> float:
        table = run.totals.counts
        smallest, bound = _core.kernels.dirichlet_table(
            crowd.pairs, table, self.n_subtypes, RIGHT, WRONG
        )
        prior, prior_bound = self._prior(run.totals, run.learnt["votes"])
        run.parameters = table, padded(prior), smallest
        run.totals = self._e_step(crowd, run.parameters)
        return record_objective(crowd, run, run.totals.log_likelihood + bound + prior_bound)

    def tables(self, pairs: Pairs, learnt: Learnt) -> Tables:
        from scipy.special import digamma

        n_classes, n_states = pairs.n_classes, pairs.n_classes * self.n_subtypes
        counts = learnt["states"].counts[:, :n_states]
        rows = digamma(sum_rows_by_worker(pairs, counts) + RIGHT + WRONG * (n_classes - 1))
        is_right = pairs.label[:, None] == np.arange(n_states) % n_classes
        return Tables(
            self._prior(learnt["states"], learnt["votes"])[0],
            np.exp(digamma(counts + np.where(is_right, RIGHT, WRONG)) - rows[pairs.worker]),
            np.exp(digamma(RIGHT) - rows),
            np.exp(digamma(WRONG) - rows),
            np.ones((n_classes, n_states)),
        )

    def _known_start(self, crowd: Crowd, init: str) -> Run:
        """New tasks join the subtypes that the model has, in their proportions."""
        shares = np.ones((1, self.n_subtypes, crowd.pairs.n_classes))
        if crowd.past:
            shares += crowd.past["states"].mass[: shares.size].reshape(shares.shape)
        shares /= shares.sum(axis=1, keepdims=True)
        return self._start(crowd, init, shares, np.zeros(len(crowd.tasks), np.int64))

    def _start(self, crowd: Crowd, init: str, splits: Floats, index: Offsets) -> Run:
        """Each task's classes divide among their subtypes as splits[index[task]]."""
        votes = Totals(np.empty((crowd.pairs.size, 0)), crowd.total(_core.kernels.count_hits).mass)
        states = crowd.with_past("states", crowd.total(_count_split, splits, index))
        return Run(init, states, learnt={"votes": crowd.with_past("votes", votes)})

    def _prior(self, states: Totals, votes: Totals) -> tuple[Floats, float]:
        """exp(E[log P(state)]), and its part of the bound."""
        mass = states.mass[: len(votes.mass) * self.n_subtypes].reshape(self.n_subtypes, -1)
        by_votes = votes.mass.clip(1) if self.n_subtypes > 1 else np.ones(len(votes.mass))
        classes, class_bound = _dirichlet(by_votes, mass.sum(axis=0))
        subtypes, bound = _dirichlet(np.full(mass.shape, SUBTYPE_STRENGTH / self.n_subtypes), mass)
        return np.exp(classes + subtypes).ravel(), class_bound + bound

    def _e_step(self, crowd: Crowd, parameters: tuple[Any, ...], write: bool = False) -> Totals:
        totals = crowd.total(_core.kernels.table_step, *parameters, self.n_subtypes, write)
        return crowd.with_past("states", totals)


def _count_split(shard: Shard, splits: Floats, index: Offsets) -> Totals:
    start = splits[index[shard.task]] * shard.proba[shard.task, None, :]
    rows = np.arange(len(start), dtype=np.int32)
    return _core.kernels.count_classes(shard, start.reshape(len(start), -1), rows)


def _dirichlet(prior: Floats, counts: Floats) -> tuple[Floats, float]:
    """For posteriors along the first axis: the expected logs, and minus the KL from the prior."""
    from scipy.special import digamma, gammaln

    posterior = prior + counts
    logs = digamma(posterior) - digamma(posterior.sum(axis=0))
    cells = (gammaln(posterior) - gammaln(prior) - counts * logs).sum()
    return logs, cells - (gammaln(posterior.sum(axis=0)) - gammaln(prior.sum(axis=0))).sum()
