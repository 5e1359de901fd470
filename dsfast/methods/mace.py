"""Multi-annotator competence estimation (Hovy, Berg-Kirkpatrick, Vaswani and Hovy, 2013)."""

from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._core.score import Rule, VoteRule
from .._core.shard import Pairs, Totals
from .._crowd import Crowd
from .._method import (
    Learnt,
    Run,
    count_hits,
    log_odds,
    record_objective,
    start_from_votes,
    typical_accuracy,
)
from .._types import Floats, Offsets, Values
from .restarts import RestartedMethod

KNOW_PRIOR, GUESS_PRIOR = 0.5, 10.0
"""Pseudo-labels on knowing and on guessing, and on each class among the guesses."""


class MACE(RestartedMethod):
    """A worker either knows the class, or guesses by a habit of their own.

    The history is the log-likelihood, which these variational updates need not raise.
    """

    name = "mace"
    defaults: ClassVar[dict[str, Any]] = {"max_iter": 50, "tol": 1e-7, "n_restarts": 10, "seed": 0}

    def layout(self, n_classes: int) -> dict[str, tuple[int, int]]:
        return {**super().layout(n_classes), "known": (1, n_classes)}

    def fit(self, crowd: Crowd) -> Run:
        if crowd.given_start or crowd.past:
            run = self.advance(crowd, Run(start_from_votes(crowd), count_hits(crowd, "known")))
        else:
            run = self.best_run(crowd, crowd.workers)
        run.learnt["known"] = _e_step(crowd, run.parameters, write=True)
        run.learnt["hits"] = count_hits(crowd)
        return run

    def random_start(self, crowd: Crowd, rng: "np.random.Generator", ranks: Offsets) -> Run:
        pairs = crowd.pairs
        know, guess = rng.uniform(1, 1.5, (2, pairs.n_workers))[:, ranks]
        # Habits are drawn for the pairs that occur. Each other class has the mean draw.
        habit = np.empty(pairs.size)
        habit[np.lexsort((pairs.label, ranks[pairs.worker]))] = rng.uniform(1, 1.5, pairs.size)
        total = np.bincount(pairs.worker, habit - 1.25, pairs.n_workers) + 1.25 * pairs.n_classes
        chance = habit * (guess / (know + guess) / total)[pairs.worker]
        return Run("random", _e_step(crowd, (know / (know + guess), chance)))

    def iterate(self, crowd: Crowd, run: Run) -> float:
        run.parameters = _parameters(crowd.pairs, run.totals)[:2]
        run.totals = _e_step(crowd, run.parameters)
        return record_objective(crowd, run, run.totals.log_likelihood)

    def rule(self, pairs: Pairs, workers: Values, learnt: Learnt) -> Rule:
        know, chance, unseen_chance = _parameters(pairs, learnt["known"])
        newcomer = log_odds(typical_accuracy(pairs, learnt), pairs.n_classes)
        by_worker = np.where(pairs.worker_count > 0, np.log1p(know / unseen_chance), newcomer)
        by_pair = np.log1p(know[pairs.worker] / chance)
        return VoteRule(pairs, np.append(by_worker, newcomer), by_pair, np.zeros(pairs.n_classes))

    def confusion(self, pairs: Pairs, learnt: Learnt) -> Floats:
        know, chance, unseen_chance = _parameters(pairs, learnt["known"])
        guesses = np.repeat(unseen_chance[:, None], pairs.n_classes, axis=1)
        guesses[pairs.worker, pairs.label] = chance
        confusion = guesses[:, None, :] + know[:, None, None] * np.eye(pairs.n_classes)
        return confusion / confusion.sum(axis=2, keepdims=True)


def _parameters(pairs: Pairs, known: Totals) -> tuple[Floats, Floats, Floats]:
    return _core.kernels.mace_parameters(pairs, known.counts, KNOW_PRIOR, GUESS_PRIOR)


def _e_step(crowd: Crowd, parameters: tuple[Floats, Floats], write: bool = False) -> Totals:
    """Counts the labels that were known, from know[worker] and the chance[pair] of a guess."""
    pairs, (know, chance) = crowd.pairs, parameters
    odds = know[pairs.worker] / chance
    even = np.full(pairs.n_classes, -np.log(pairs.n_classes))
    totals = crowd.total(_core.kernels.vote_step, np.log1p(odds), even, write)
    totals.counts[:, 0] *= odds / (1 + odds)
    totals.log_likelihood += float((pairs.count * np.log(chance)).sum())
    return crowd.with_past("known", totals)
