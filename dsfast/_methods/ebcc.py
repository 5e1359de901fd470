"""Enhanced Bayesian classifier combination (Li, Rubinstein and Cohn, 2019)."""

from math import prod
from typing import Any

import numpy as np

from .. import _core
from .._core.shard import Counts, Pairs, Shard
from .._em import options
from .._em.method import Fit, RestartedMethod, Run, count_correct, only_tasks, start_from_votes
from .._em.shards import Shards
from .._em.stats import Shapes, Stats, counts_shapes, to_arrays
from .._em.tables import Confusions, TableMethod, padded, sum_rows_by_worker, update_limit
from .._utils.memory import require_memory
from .._utils.types import Floats, Offsets

RIGHT, WRONG = 4.0, 1.0
"""Pseudo-labels on the diagonal of a confusion matrix, and off it."""
SUBTYPE_STRENGTH = 0.1
"""Pseudo-tasks shared among a class's subtypes. So few let the unneeded ones empty."""


class _EBCCRun(Run):
    def __init__(self, init: str, counts: Counts, votes: Counts) -> None:
        super().__init__(init, counts)
        self.votes = votes  # the tasks in each class at the start, which set the classes' prior


class EBCC(RestartedMethod, TableMethod):
    """Each class has subtypes with their own confusion rows, so workers may err together.

    With one subtype it is IBCC. The objective is the variational lower bound.
    """

    name = "ebcc"
    max_iter = options.max_iter(500)
    tol = options.tol(1e-7)
    n_subtypes = options.whole(10, "the number of subtypes that each class is split into", 1, 30)
    n_restarts = options.n_restarts(3)

    def n_states(self, n_classes: int) -> int:
        return n_classes * self.n_subtypes

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        return {**super().layout(pairs), "votes": counts_shapes(pairs, 0, pairs.n_classes)}

    def widened(self, old: Pairs, stats: Stats, pairs: Pairs) -> dict[str, Any]:
        stats = super().widened(old, stats, pairs)
        subtype, own = np.divmod(np.arange(self.n_states(old.n_classes)), max(old.n_classes, 1))
        for array in to_arrays(stats["confusion"]):
            known = array[..., : len(own)].copy()
            array[...] = 0
            array[..., subtype * pairs.n_classes + own] = known
        return stats

    def working_memory(self, pairs: Pairs, n_tasks: int) -> float:
        starts = 24.0 * n_tasks * pairs.n_classes * self.n_subtypes
        return 2 * super().working_memory(pairs, n_tasks) + starts

    def fit(self, shards: Shards) -> Fit:
        init = start_from_votes(shards)
        has_subtypes = shards.previous and shards.previous["confusion"].by_state.any()
        if self.n_subtypes == 1 or has_subtypes or self.is_symmetric(shards):
            run = self.advance(shards, self._known_start(shards, init), update_limit(shards))
        else:
            run = self.best_run(shards, shards.tasks)
        counts = self._e_step(shards, run.parameters, write=True)
        return run.finish(correct=count_correct(shards), confusion=counts, votes=run.votes)

    def random_start(self, shards: Shards, rng: "np.random.Generator", ranks: Offsets) -> Run:
        """Each task draws how its classes divide, and a row takes the mean of its tasks' draws."""
        from scipy import sparse

        rows, order, shape = shards.rows, ranks.argsort(), (self.n_subtypes, shards.pairs.n_classes)
        n_tasks = shards.n_tasks + shards.n_blank
        require_memory(16 * n_tasks * prod(shape), f"starting ebcc on {n_tasks:,} tasks")
        row = rows.of_task[order]
        row = row if rows.task_counts is None else row.repeat(rows.task_counts[order].astype(int))
        draws = rng.standard_exponential((n_tasks, *shape))
        draws /= draws.sum(axis=1, keepdims=True)
        entries = 1 / np.bincount(row)[row], (row, np.arange(n_tasks))
        splits = sparse.csr_array(entries) @ draws.reshape(n_tasks, -1)
        return self._start(shards, shards.given_start or "random", splits.reshape(-1, *shape))

    def iterate(self, shards: Shards, run: _EBCCRun) -> float:
        table = run.counts.by_pair
        smallest, bound = _core.kernels.dirichlet_table(
            shards.pairs, table, self.n_subtypes, RIGHT, WRONG
        )
        prior, prior_bound = self._prior(run.counts, run.votes)
        run.parameters = table, padded(prior), smallest
        run.counts = self._e_step(shards, run.parameters)
        return run.record(run.counts.log_likelihood + bound + prior_bound, shards.n_labels)

    def confusions(self, pairs: Pairs, stats: Stats) -> Confusions:
        from scipy.special import digamma

        n_classes, n_states = pairs.n_classes, pairs.n_classes * self.n_subtypes
        counts = stats["confusion"].by_pair[:, :n_states]
        rows = digamma(sum_rows_by_worker(pairs, counts) + RIGHT + WRONG * (n_classes - 1))
        is_right = pairs.label[:, None] == np.arange(n_states) % n_classes
        return Confusions(
            self._prior(stats["confusion"], stats["votes"])[0],
            np.exp(digamma(counts + np.where(is_right, RIGHT, WRONG)) - rows[pairs.worker]),
            np.exp(digamma(RIGHT) - rows),
            np.exp(digamma(WRONG) - rows),
            np.ones((n_classes, n_states)),
        )

    def _known_start(self, shards: Shards, init: str) -> _EBCCRun:
        """New tasks join the subtypes that the model has, in their proportions."""
        shares = np.ones((1, self.n_subtypes, shards.pairs.n_classes))
        if shards.previous:
            shares += shards.previous["confusion"].by_state[: shares.size].reshape(shares.shape)
        shares /= shares.sum(axis=1, keepdims=True)
        return self._start(
            shards, init, np.broadcast_to(shares, (shards.rows.size, *shares[0].shape))
        )

    def _start(self, shards: Shards, init: str, splits: Floats) -> _EBCCRun:
        """Each row's classes divide among their subtypes as splits[row]."""
        votes = only_tasks(shards.pairs, shards.sum(_core.kernels.count_correct).by_state)
        states = shards.with_previous("confusion", shards.sum(_count_split, splits))
        return _EBCCRun(init, states, shards.with_previous("votes", votes))

    def _prior(self, states: Counts, votes: Counts) -> tuple[Floats, float]:
        """exp(E[log P(state)]), and its part of the bound."""
        n_tasks = states.by_state[: len(votes.by_state) * self.n_subtypes].reshape(
            self.n_subtypes, -1
        )
        by_votes = votes.by_state.clip(1) if self.n_subtypes > 1 else np.ones(len(votes.by_state))
        classes, class_bound = _dirichlet(by_votes, n_tasks.sum(axis=0))
        subtypes, bound = _dirichlet(
            np.full(n_tasks.shape, SUBTYPE_STRENGTH / self.n_subtypes), n_tasks
        )
        return np.exp(classes + subtypes).ravel(), class_bound + bound

    def _e_step(self, shards: Shards, parameters: tuple[Any, ...], write: bool = False) -> Counts:
        counts = shards.sum(_core.kernels.table_step, *parameters, self.n_subtypes, write)
        return shards.with_previous("confusion", counts)


def _count_split(shard: Shard, splits: Floats) -> Counts:
    start = splits[shard.first : shard.first + shard.size] * shard.proba[:, None, :]
    return _core.kernels.count_classes(shard, np.ascontiguousarray(start).reshape(shard.size, -1))


def _dirichlet(prior: Floats, counts: Floats) -> tuple[Floats, float]:
    """For posteriors along the first axis: the expected logs, and minus the KL from the prior."""
    from scipy.special import digamma, gammaln

    posterior = prior + counts
    logs = digamma(posterior) - digamma(posterior.sum(axis=0))
    cells = (gammaln(posterior) - gammaln(prior) - counts * logs).sum()
    return logs, cells - (gammaln(posterior.sum(axis=0)) - gammaln(prior.sum(axis=0))).sum()
