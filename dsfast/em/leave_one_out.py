"""Shrunk confusion matrices, fitted so that no task is scored by counts that include it.

This is a fixed-point iteration and not EM, so no objective is sure to rise.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._core.encode import encode_text
from .._core.score import BlendedPredictor, Predictor, VotePredictor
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

    def __init__(self, init: str, counts: Counts, responsibilities: Any) -> None:
        super().__init__(init, counts)
        self.responsibilities = responsibilities


class LeaveOneOutModel:
    """Each task has a class and a hidden tier, whose offset adds to the log-odds of being right.

    With `local_prior`, a task's prior comes from the other tasks of its own workers. Under one
    prior for all, a team that only met a rare class looks like one that always gives that answer.
    """

    def __init__(self, name: str, offsets: list[float], local_prior: bool) -> None:
        self.name, self.offsets, self.n_tiers = name, np.array(offsets), len(offsets)
        self.local_prior = local_prior
        self.pseudo_tasks = ROW_STRENGTH * self.n_tiers  # of each worker, in the crowd's shares

    def begin(
        self, shards: Shards, init: str, patterns: Any, start: Start, *args: Any
    ) -> LeaveOneOutRun:
        """`patterns` is from `shards.map(find_patterns)`."""
        state = shards.map(_begin, start, *args, state=patterns)
        counts = shards.sum(_count_start, state=state)
        return LeaveOneOutRun(init, shards.with_previous(self.name, counts), state)

    def iterate(self, shards: Shards, run: LeaveOneOutRun) -> float:
        pairs, table, kernels = shards.pairs, run.counts.by_pair, _core.kernels
        accuracy, _, odds, spread = self._targets(pairs, table)
        totals, smallest = kernels.shrink_counts(
            pairs, table, accuracy, odds, spread, self.n_tiers, ROW_STRENGTH
        )
        prior = kernels.smoothed_shares(run.counts.by_state, pairs.n_classes * self.n_tiers)
        # The totals have ROW_STRENGTH in every state, which this takes out again.
        local = self.pseudo_tasks * prior - ROW_STRENGTH if self.local_prior else None
        step = shards.sum(
            kernels.leave_one_out_step,
            table,
            totals,
            prior,
            local,
            smallest,
            self.n_tiers,
            START_SHARE,
            state=run.responsibilities,
        )
        run.counts, run.parameters = shards.with_previous(self.name, step), accuracy
        return step.change / shards.n_tasks

    def write(self, shards: Shards, run: LeaveOneOutRun, share: float = 1.0) -> None:
        """Move the stored posteriors by `share` towards this model's, and free the run's rows."""
        state, run.responsibilities = run.responsibilities, None
        kernel = _core.kernels.write_responsibilities
        shards.sum(kernel, self.n_tiers, START_SHARE, share, state=state)

    def confusions(self, pairs: Pairs, counts: Counts) -> Confusions:
        n_states = pairs.n_classes * self.n_tiers
        accuracy, _, odds, spread = self._targets(pairs, counts.by_pair)
        table, spread = counts.by_pair[:, :n_states], spread[:, :n_states]
        odds = np.outer(accuracy / (1 - accuracy), odds[:n_states])
        met = sum_rows_by_worker(pairs, table)
        rows = met + ROW_STRENGTH
        wrong = ROW_STRENGTH / (1 + odds) / rows
        is_right = pairs.label[:, None] == np.arange(n_states) % pairs.n_classes
        guess = wrong[pairs.worker] * np.where(is_right, odds[pairs.worker], spread[pairs.label])
        seen = table / rows[pairs.worker] + guess
        prior = _core.kernels.smoothed_shares(counts.by_state, n_states)[:n_states]
        worker_prior = np.vstack([met, np.zeros(n_states)]) + self.pseudo_tasks * prior
        return Confusions(
            prior, seen, wrong * odds, wrong, spread, worker_prior if self.local_prior else None
        )

    def blended(self, predictor: Predictor, pairs: Pairs, counts: Counts) -> Predictor:
        accuracy, mean, _, _ = self._targets(pairs, counts.by_pair)
        return BlendedPredictor(
            predictor, VotePredictor(pairs, _vote_weights(pairs, np.append(accuracy, mean)))
        )

    def _targets(self, pairs: Pairs, counts: Floats) -> tuple[Floats, float, Floats, Floats]:
        return _core.kernels.shrinkage_targets(
            pairs, counts, self.offsets, ACCURACY_STRENGTH, POOLING
        )


def memory_needed(pairs: Pairs, n_tasks: int, n_tiers: int) -> float:
    """The posteriors, states, starts and patterns of tasks; the tables; the crowd's confusion."""
    rows = 3 * n_tasks + 3 * pairs.size + pairs.n_workers + pairs.n_classes
    return 8.0 * pairs.n_classes * (n_tiers * rows + 2 * n_tasks)


def blend(shards: Shards, accuracy: Floats) -> None:
    """Temper the stored posteriors with the votes of the workers who are better than chance."""
    weights = _vote_weights(shards.pairs, accuracy)
    shards.sum(_core.kernels.blend_with_votes, weights[shards.pairs.worker])


def _vote_weights(pairs: Pairs, accuracy: Floats) -> Floats:
    """They average one over the labels."""
    skill = (pairs.n_classes * accuracy - 1) / (pairs.n_classes - 1)
    weights = (skill / FULL_VOTE).clip(0, 1)
    total = (weights[: pairs.n_workers] * pairs.worker_count).sum()
    return weights / (total / pairs.n_labels + 1e-12) if total else weights


def find_patterns(shard: Shard) -> Patterns:
    n_classes = shard.pairs.n_classes
    rows = np.empty((len(shard.task), n_classes + 1))
    rows[:, :-1] = shard.proba.take(shard.task, axis=0)
    rows[:, -1] = shard.indptr[1:] - shard.indptr[:-1]
    offsets = np.arange(0, rows.nbytes + 1, rows.strides[0], dtype=np.int64)
    pattern, first_rows = encode_text(rows.reshape(-1).view(np.uint8), offsets)
    repeats = np.bincount(pattern).astype(float)
    return Patterns(pattern, rows[first_rows, :-1], rows[first_rows, -1], repeats)


def count_agreeing(shard: Shard, patterns: Patterns) -> float:
    """The labels that agree with the stored posteriors, taking those for shares of the vote."""
    _, shares, sizes, repeats = patterns
    return float(np.einsum("pk,pk,p->", shares, shares, sizes * repeats))


def _begin(shard: Shard, patterns: Patterns, start: Start, *args: Any) -> Responsibilities:
    return Responsibilities(start(patterns.shares, patterns.sizes, *args), patterns.of_row)


def _count_start(shard: Shard, state: Responsibilities) -> Counts:
    return _core.kernels.count_classes(shard, state.starts, state.pattern)
