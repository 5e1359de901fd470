"""Shrunk leave-one-out Dawid-Skene, blended with the votes of better-than-chance workers.

No task is scored by counts that include it. That is a fixed-point iteration and not EM, so no
objective is sure to rise.
"""

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._core.distinct import distinct_cells
from .._core.shard import Counts, Pairs, Responsibilities, Shard, padded_width
from .._em import options, predictors
from .._em.method import Fit, Run, count_correct, start_from_votes
from .._em.predictors import Predictor
from .._em.shards import Shards
from .._em.stats import Stats
from .._em.tables import Confusions, TableMethod, sum_rows_by_worker
from .._utils.types import Codes, Floats, Values
from .._utils.values import expanded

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
POWERS = 0.35, 0.7
"""Those of the model and of the vote in the blend."""
_PREVALENCE_ROUNDS = 10
_PREVALENCE_STRENGTH = 0.4


class Patterns(NamedTuple):
    """A shard's rows, grouped by stored posterior and size, so that each group starts once."""

    of_row: Codes
    shares: Floats
    """[pattern, class]"""
    sizes: Floats
    """[pattern]: the labels on each of its tasks."""
    repeats: Floats
    """[pattern]: its tasks."""


class _Run(Run):
    """Its parameters are the workers' shrunk accuracies."""

    responsibilities: Any


class Shrunk(TableMethod):
    """With blend=False, the probabilities are the model's own, which are sharper."""

    name = "shrunk"
    max_iter = options.max_iter(30)
    tol = options.tol(1e-4)
    blend = options.switch(True, "blend the model's probabilities with the votes")

    def working_memory(self, pairs: Pairs, n_tasks: int) -> float:
        rows = 5 * n_tasks + 3 * pairs.size + pairs.n_workers + pairs.n_classes
        return 8.0 * pairs.n_classes * rows

    def fit(self, shards: Shards) -> Fit:
        init, kernels = start_from_votes(shards), _core.kernels
        patterns = shards.map(_find_patterns)
        tilt = _prevalence_tilt(shards, patterns) if shards.given_start is None else 1.0
        state = shards.map(_begin, tilt, state=patterns)
        counts = shards.sum(kernels.count_responsibilities, state=state)
        run = _Run(init, shards.with_previous("confusion", counts))
        run.responsibilities = state
        self.advance(shards, run)
        shards.sum(kernels.write_responsibilities, START_SHARE, state=state)
        if self.blend:
            weights = vote_weights(shards.pairs, run.parameters)[shards.pairs.worker]
            shards.sum(kernels.blend_with_votes, weights, *POWERS)
        return run.finish(correct=count_correct(shards), confusion=run.counts)

    def iterate(self, shards: Shards, run: _Run) -> float:
        pairs, table, kernels = shards.pairs, run.counts.by_pair, _core.kernels
        accuracy, _, odds, spread = _targets(pairs, run.counts)
        totals, smallest = kernels.shrink_counts(pairs, table, accuracy, odds, spread, ROW_STRENGTH)
        prior = kernels.smoothed_shares(run.counts.by_state, pairs.n_classes)
        arguments = table, totals, prior, smallest, START_SHARE
        step = shards.sum(kernels.leave_one_out_step, *arguments, state=run.responsibilities)
        run.parameters, run.counts = accuracy, shards.with_previous("confusion", step)
        return step.change / shards.n_tasks

    def confusions(self, pairs: Pairs, stats: Stats) -> Confusions:
        accuracy, _, odds, spread = _targets(pairs, stats["confusion"])
        n_classes = pairs.n_classes
        return shrunk_confusions(
            pairs, stats["confusion"], accuracy, odds[:n_classes], spread[:, :n_classes]
        )

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        predictor = super().predictor(pairs, workers, stats)
        if not self.blend:
            return predictor
        accuracy, mean, _, _ = _targets(pairs, stats["confusion"])
        weights = vote_weights(pairs, np.append(accuracy, mean))
        return predictors.blended(predictor, weights, *POWERS)


def shrunk_confusions(
    pairs: Pairs, counts: Counts, accuracy: Floats, odds: Floats, spread: Floats
) -> Confusions:
    """From accuracy[worker], and the crowd's odds[state] and errors, spread[label, state]."""
    n_states = len(odds)
    table, odds = counts.by_pair[:, :n_states], np.outer(accuracy / (1 - accuracy), odds)
    rows = sum_rows_by_worker(pairs, table) + ROW_STRENGTH
    wrong = ROW_STRENGTH / (1 + odds) / rows
    is_right = pairs.label[:, None] == np.arange(n_states) % pairs.n_classes
    guess = wrong[pairs.worker] * np.where(is_right, odds[pairs.worker], spread[pairs.label])
    prior = _core.kernels.smoothed_shares(counts.by_state, n_states)[:n_states]
    return Confusions(prior, table / rows[pairs.worker] + guess, wrong * odds, wrong, spread)


def vote_weights(pairs: Pairs, accuracy: Floats) -> Floats:
    """Nothing for a worker at chance, and the same for most. They average one a label."""
    skill = (pairs.n_classes * accuracy - 1) / (pairs.n_classes - 1)
    weights = (skill / FULL_VOTE).clip(0, 1)
    total = (weights[: pairs.n_workers] * pairs.worker_count).sum()
    return weights / (total / pairs.worker_count.sum() + 1e-12) if total else weights


def _targets(pairs: Pairs, counts: Counts) -> tuple[Floats, float, Floats, Floats]:
    return _core.kernels.shrinkage_targets(pairs, counts.by_pair, ACCURACY_STRENGTH, POOLING)


def _find_patterns(shard: Shard) -> Patterns:
    pattern, distinct, repeats = distinct_cells(_core.kernels.vote_patterns(shard).view(np.uint8))
    if shard.counts is not None:
        repeats = np.bincount(pattern, shard.counts).astype(float)
    rows = distinct.view(float)
    return Patterns(pattern, rows[:, :-1].copy(), rows[:, -1].copy(), repeats)


def _prevalence_tilt(shards: Shards, patterns: Any) -> Floats:
    """Votes understate the commonest class. One accuracy for all workers estimates by how much."""
    agreeing, voted = shards.sum(_count_votes, state=patterns)
    n_tasks = voted
    for _ in range(_PREVALENCE_ROUNDS):
        accuracy = (agreeing + 1) / (shards.n_labels + 2)
        log_odds = max(np.log(accuracy / (1 - accuracy) * (shards.pairs.n_classes - 1)), 0.1)
        agreeing, n_tasks = shards.sum(_all_alike_step, log_odds, np.log1p(n_tasks), state=patterns)
    return ((1 + n_tasks) / (1 + voted)) ** _PREVALENCE_STRENGTH


def _count_votes(shard: Shard, patterns: Patterns) -> tuple[float, Floats]:
    """As `_all_alike_step`, by the shares of the vote."""
    _, shares, sizes, repeats = patterns
    agreeing = float(np.einsum("pk,pk,p->", shares, shares, sizes * repeats))
    return agreeing, np.einsum("p,pk->k", repeats, shares)


def _all_alike_step(
    shard: Shard, patterns: Patterns, log_odds: float, log_prior: Floats
) -> tuple[float, Floats]:
    """Returns the expected right labels, and the expected tasks in each class."""
    votes = patterns.shares * patterns.sizes[:, None]
    scores = votes * log_odds + log_prior
    q = np.exp(scores - scores.max(axis=1, keepdims=True))
    q *= (patterns.repeats / q.sum(axis=1))[:, None]
    return (q * votes).sum(), q.sum(axis=0)


def _begin(shard: Shard, patterns: Patterns, tilt: Floats) -> Responsibilities:
    tilted, n_classes = patterns.shares * tilt, shard.pairs.n_classes
    starts = np.zeros((len(tilted), padded_width(n_classes)))
    starts[:, :n_classes] = tilted / tilted.sum(axis=1, keepdims=True)
    return Responsibilities(expanded(starts, patterns.of_row), starts, patterns.of_row)
