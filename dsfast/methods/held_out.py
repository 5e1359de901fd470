"""Shrunk confusion matrices, fitted so that no task is scored by counts that include it.

This is a fixed-point iteration and not EM, so no objective is sure to rise.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._core.encode import encode_text
from .._core.score import BlendedRule, Rule, VoteRule
from .._core.shard import Pairs, Shard, Totals
from .._crowd import Crowd
from .._method import Run
from .._types import Floats
from .tables import Tables, sum_rows_by_worker

ROW_STRENGTH = 4.0
"""Pseudo-labels that pull a worker's confusion row towards a guess from their accuracy."""
ACCURACY_STRENGTH = 15.0
"""Pseudo-labels that pull a worker's accuracy towards the crowd's."""
POOLING = 0.3
"""The share of the crowd's own pattern of errors in that guess; the rest is even."""
ANCHOR = 0.15
"""The share of each task's start that stays in the counts, which limits drift."""
FULL_VOTE = 0.3
"""The skill, from 0 at chance to 1, that earns a worker a full vote in the blend."""

Start = Callable[..., Floats]
"""From shares[pattern, class] and sizes[pattern] of the vote to a start [pattern, state]."""


class HeldOutModel:
    """Each task has a class and a hidden tier, whose offset adds to the log-odds of being right.

    With `local_prior`, a task's prior comes from the other tasks of its own workers. Under one
    prior for all, a team that only met a rare class looks like one that always gives that answer.
    """

    def __init__(self, name: str, offsets: list[float], local_prior: bool) -> None:
        self.name, self.offsets, self.n_tiers = name, np.array(offsets), len(offsets)
        self.local_prior = local_prior
        self.pseudo_tasks = ROW_STRENGTH * self.n_tiers  # of each worker, in the crowd's shares

    def begin(self, crowd: Crowd, init: str, start: Start, *args: Any) -> Run:
        """The crowd must have its patterns, from `find_patterns`."""
        return Run(init, crowd.with_past(self.name, crowd.total(_begin, start, *args)))

    def iterate(self, crowd: Crowd, run: Run) -> float:
        pairs, table, kernels = crowd.pairs, run.totals.counts, _core.kernels
        accuracy, _, odds, spread = self._targets(pairs, table)
        totals, smallest = kernels.shrink_counts(
            pairs, table, accuracy, odds, spread, self.n_tiers, ROW_STRENGTH
        )
        prior = kernels.smoothed_shares(run.totals.mass, pairs.n_classes * self.n_tiers)
        # The totals have ROW_STRENGTH in every state, which this takes out again.
        local = self.pseudo_tasks * prior - ROW_STRENGTH if self.local_prior else None
        step = crowd.total(
            kernels.held_out_step, table, totals, prior, local, smallest, self.n_tiers, ANCHOR
        )
        run.totals, run.parameters = crowd.with_past(self.name, step), accuracy
        return step.change / crowd.n_tasks

    def release(self, crowd: Crowd, share: float = 1.0) -> None:
        """Move the stored posteriors by `share` towards this model's."""
        crowd.total(_core.kernels.release_states, self.n_tiers, ANCHOR, share)

    def tables(self, pairs: Pairs, totals: Totals) -> Tables:
        n_states = pairs.n_classes * self.n_tiers
        accuracy, _, odds, spread = self._targets(pairs, totals.counts)
        counts, spread = totals.counts[:, :n_states], spread[:, :n_states]
        odds = np.outer(accuracy / (1 - accuracy), odds[:n_states])
        met = sum_rows_by_worker(pairs, counts)
        rows = met + ROW_STRENGTH
        wrong = ROW_STRENGTH / (1 + odds) / rows
        is_right = pairs.label[:, None] == np.arange(n_states) % pairs.n_classes
        guess = wrong[pairs.worker] * np.where(is_right, odds[pairs.worker], spread[pairs.label])
        seen = counts / rows[pairs.worker] + guess
        prior = _core.kernels.smoothed_shares(totals.mass, n_states)[:n_states]
        mix = np.vstack([met, np.zeros(n_states)]) + self.pseudo_tasks * prior
        return Tables(prior, seen, wrong * odds, wrong, spread, mix if self.local_prior else None)

    def blended(self, rule: Rule, pairs: Pairs, totals: Totals) -> Rule:
        accuracy, mean, _, _ = self._targets(pairs, totals.counts)
        return BlendedRule(rule, VoteRule(pairs, _vote_weights(pairs, np.append(accuracy, mean))))

    def _targets(self, pairs: Pairs, counts: Floats) -> tuple[Floats, float, Floats, Floats]:
        return _core.kernels.shrinkage_targets(
            pairs, counts, self.offsets, ACCURACY_STRENGTH, POOLING
        )


def memory_needed(pairs: Pairs, n_tasks: int, n_tiers: int) -> float:
    """The posteriors, states, starts and patterns of tasks; the tables; the crowd's confusion."""
    rows = 3 * n_tasks + 3 * pairs.size + pairs.n_workers + pairs.n_classes
    return 8.0 * pairs.n_classes * (n_tiers * rows + 2 * n_tasks)


def blend(crowd: Crowd, accuracy: Floats) -> None:
    """Temper the stored posteriors with the votes of the workers who are better than chance."""
    weights = _vote_weights(crowd.pairs, accuracy)
    crowd.total(_core.kernels.blend_with_votes, weights[crowd.pairs.worker])


def _vote_weights(pairs: Pairs, accuracy: Floats) -> Floats:
    """They average one over the labels."""
    skill = (pairs.n_classes * accuracy - 1) / (pairs.n_classes - 1)
    weights = (skill / FULL_VOTE).clip(0, 1)
    total = (weights[: pairs.n_workers] * pairs.worker_count).sum()
    return weights / (total / pairs.n_labels + 1e-12) if total else weights


def find_patterns(shard: Shard) -> Totals:
    """Group the tasks by stored posterior and size, so that a start is worked out once a group.

    Returns, as mass, the number of labels that agree with the stored posteriors.
    """
    n_classes = shard.pairs.n_classes
    rows = np.empty((len(shard.task), n_classes + 1))
    rows[:, :-1] = shard.proba.take(shard.task, axis=0)
    rows[:, -1] = shard.indptr[1:] - shard.indptr[:-1]
    offsets = np.arange(0, rows.nbytes + 1, rows.strides[0], dtype=np.int64)
    pattern, first_rows = encode_text(rows.reshape(-1).view(np.uint8), offsets)
    shares, sizes = rows[first_rows, :-1], rows[first_rows, -1]
    repeats = np.bincount(pattern).astype(float)
    shard.state.update(pattern=pattern, shares=shares, sizes=sizes, repeats=repeats)
    return only_mass(np.einsum("pk,pk,p->", shares, shares, sizes * repeats))


def only_mass(mass: Any) -> Totals:
    return Totals(np.empty((0, 0)), np.array(mass, float, ndmin=1))


def _begin(shard: Shard, start: Start, *args: Any) -> Totals:
    starts = start(shard.state["shares"], shard.state["sizes"], *args)
    return _core.kernels.anchor_states(shard, starts)
