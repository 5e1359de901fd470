"""Shrunk confusion matrices, fitted so that no task is scored by counts that include it.

This is a fixed-point iteration and not EM, so no objective is sure to rise.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._core.distinct import distinct_cells
from .._core.shard import Counts, Pairs, Responsibilities, Shard
from .._utils.types import Codes, Floats
from .method import Run
from .shards import Shards
from .tables import Confusions, sum_rows_by_worker

ROW_STRENGTH = 4.0
"""Pseudo-labels that pull a worker's confusion row towards a guess from their accuracy."""
ACCURACY_STRENGTH = 15.0
"""Pseudo-labels that pull a worker's accuracy towards the crowd's."""
POOLING = 0.3
"""The share of the crowd's own pattern of errors in that guess; the rest is even."""
START_SHARE = 0.15
"""The share of each task's start that stays in the counts, which limits drift."""
FULL_VOTE = 0.3
"""The skill, from 0 at chance to 1, that earns a worker a full vote in the blend."""
ONE_TIER = np.zeros(1)
CAUTIOUS_POWERS = 0.35, 0.7
"""Those of the model and of the vote in a blend, where workers clearly err together."""

Start = Callable[..., Floats]
"""From shares[pattern, class] and sizes[pattern] of the vote to a start [pattern, state]."""


class Patterns(NamedTuple):
    """A shard's rows, grouped by stored posterior and size, so that each group starts once."""

    of_row: Codes
    shares: Floats
    """[pattern, class]"""
    sizes: Floats
    """[pattern]: the labels on each of its tasks."""
    repeats: Floats
    """[pattern]: its tasks."""


class LeaveOneOutRun(Run):
    """Its parameters are the workers' shrunk accuracies."""

    def __init__(
        self, model: "LeaveOneOutModel", init: str, counts: Counts, responsibilities: Any
    ) -> None:
        super().__init__(init, counts)
        self.model, self.responsibilities = model, responsibilities

    def step(self, shards: Shards) -> float:
        """Do one iteration. Returns how far a task's posterior moved, on average."""
        step, self.parameters = self.model.step(shards, self.counts, self.responsibilities)
        self.counts = shards.with_previous(self.model.name, step)
        return step.change / shards.n_tasks

    def write(self, shards: Shards, share: float = 1.0) -> None:
        """Move the stored posteriors by `share` towards this run's."""
        kernel = _core.kernels.write_responsibilities
        shards.sum(kernel, self.model.n_tiers, START_SHARE, share, state=self.responsibilities)


class LeaveOneOutModel:
    """Each task has a class and a hidden tier, whose offset adds to the log-odds of being right.

    Parameters
    ----------
    name : the statistic that holds its counts
    weights : [worker], how many times each one's label counts; None for once
    class_prior : fixed shares of the classes
    start_tasks : [class], the tasks by their start. With it, a task's prior leans to the classes
        that all of its workers met more than the crowd did. Under one prior for all, a team that
        only met a rare class looks like one that always gives that answer.
    """

    def __init__(
        self,
        name: str,
        offsets: Floats = ONE_TIER,
        weights: Floats | None = None,
        class_prior: tuple[float, ...] | None = None,
        start_tasks: Floats | None = None,
    ) -> None:
        self.name, self.offsets, self.n_tiers = name, offsets, len(offsets)
        self.weights, self.class_prior, self.start_tasks = weights, class_prior, start_tasks

    def begin(
        self, shards: Shards, init: str, patterns: Any, start: Start, *args: Any
    ) -> LeaveOneOutRun:
        """`patterns` is from `shards.map(find_patterns)`."""
        state = shards.map(_begin, start, *args, state=patterns)
        counts = shards.sum(_count_start, state=state)
        return LeaveOneOutRun(self, init, shards.with_previous(self.name, counts), state)

    def step(self, shards: Shards, counts: Counts, state: Any) -> tuple[Counts, Floats]:
        """The next counts, and the accuracies behind them. It overwrites these counts."""
        pairs, table, kernels = shards.pairs, counts.by_pair, _core.kernels
        accuracy, _, odds, spread = self._targets(pairs, table)
        skews = self.skews(pairs, counts)
        totals, smallest = kernels.shrink_counts(
            pairs, table, accuracy, odds, spread, self.n_tiers, ROW_STRENGTH
        )
        slopes = None
        if self.weights is not None:
            slopes = kernels.weigh_counts(pairs, table, totals, self.weights)
            smallest *= self.weights.min()
        step = shards.sum(
            kernels.leave_one_out_step,
            table,
            totals,
            slopes,
            self._prior(pairs, counts),
            skews,
            smallest,
            self.n_tiers,
            START_SHARE,
            state=state,
        )
        return step, accuracy

    def confusions(self, pairs: Pairs, counts: Counts) -> Confusions:
        n_states = pairs.n_classes * self.n_tiers
        accuracy, _, odds, spread = self._targets(pairs, counts.by_pair)
        table, spread = counts.by_pair[:, :n_states], spread[:, :n_states]
        odds = np.outer(accuracy / (1 - accuracy), odds[:n_states])
        rows = sum_rows_by_worker(pairs, table) + ROW_STRENGTH
        wrong = ROW_STRENGTH / (1 + odds) / rows
        is_right = pairs.label[:, None] == np.arange(n_states) % pairs.n_classes
        guess = wrong[pairs.worker] * np.where(is_right, odds[pairs.worker], spread[pairs.label])
        seen = table / rows[pairs.worker] + guess
        skew = None
        if (skews := self.skews(pairs, counts)) is not None:  # a new task is in no count
            by_worker = skews[0][:, : pairs.n_classes] / (1 + skews[1][:, None])
            skew = np.vstack([by_worker, np.ones(pairs.n_classes)])
        prior = self._prior(pairs, counts)[:n_states]
        return Confusions(prior, seen, wrong * odds, wrong, spread, skew)

    def vote(self, pairs: Pairs, counts: Counts) -> Floats:
        """[worker], a new one last: the weights of the vote that tempers it on new tasks."""
        accuracy, mean, _, _ = self._targets(pairs, counts.by_pair)
        return self.vote_weights(pairs, np.append(accuracy, mean))

    def vote_weights(self, pairs: Pairs, accuracy: Floats) -> Floats:
        """Nothing for a worker at chance, and the same for most. They average one a label."""
        skill = (pairs.n_classes * accuracy - 1) / (pairs.n_classes - 1)
        weights = (skill / FULL_VOTE).clip(0, 1)
        labels = pairs.worker_count if self.weights is None else pairs.worker_count * self.weights
        total = (weights[: pairs.n_workers] * labels).sum()
        return weights / (total / labels.sum() + 1e-12) if total else weights

    def _targets(self, pairs: Pairs, counts: Floats) -> tuple[Floats, float, Floats, Floats]:
        return _core.kernels.shrinkage_targets(
            pairs, counts, self.offsets, self.weights, ACCURACY_STRENGTH, POOLING
        )

    def _prior(self, pairs: Pairs, counts: Counts) -> Floats:
        """[state], padded."""
        n_states = pairs.n_classes * self.n_tiers
        prior = _core.kernels.smoothed_shares(counts.by_state, n_states)
        if self.class_prior is not None:
            by_tier = prior[:n_states].reshape(self.n_tiers, -1)
            by_tier *= self.class_prior / by_tier.sum(axis=0)
        return prior

    def skews(self, pairs: Pairs, counts: Counts) -> tuple[Floats, Floats, Floats] | None:
        """None unless some worker's tasks are clearly not a random sample of them all."""
        if self.start_tasks is None:
            return None
        return _core.kernels.class_skews(
            pairs, counts, self.start_tasks, START_SHARE, self.weights, self.n_tiers, ROW_STRENGTH
        )


def memory_needed(pairs: Pairs, n_tasks: int, n_tiers: int) -> float:
    """The posteriors, states, starts and patterns of tasks; the tables; the crowd's confusion."""
    rows = 3 * n_tasks + 3 * pairs.size + pairs.n_workers + pairs.n_classes
    return 8.0 * pairs.n_classes * (n_tiers * rows + 2 * n_tasks)


def find_patterns(shard: Shard, weights: Floats | None = None) -> Patterns:
    """`weights` are the workers', by which their labels add to the size of a task."""
    rows = _core.kernels.vote_patterns(shard, weights)
    pattern, distinct, repeats = distinct_cells(rows.view(np.uint8))
    if shard.counts is not None:
        repeats = np.bincount(pattern, shard.counts).astype(float)
    rows = distinct.view(float)
    return Patterns(pattern, rows[:, :-1].copy(), rows[:, -1].copy(), repeats)


def count_start_tasks(shard: Shard, patterns: Patterns) -> Floats:
    """[class]: the tasks by the stored posteriors."""
    return np.einsum("p,pk->k", patterns.repeats, patterns.shares)


def count_agreeing(shard: Shard, patterns: Patterns) -> float:
    """The labels that agree with the stored posteriors, taking those for shares of the vote."""
    _, shares, sizes, repeats = patterns
    return float(np.einsum("pk,pk,p->", shares, shares, sizes * repeats))


def _begin(shard: Shard, patterns: Patterns, start: Start, *args: Any) -> Responsibilities:
    return Responsibilities(start(patterns.shares, patterns.sizes, *args), patterns.of_row)


def _count_start(shard: Shard, state: Responsibilities) -> Counts:
    return _core.kernels.count_classes(shard, state.starts, state.pattern)
