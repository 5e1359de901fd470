"""Multi-annotator competence estimation (Hovy, Berg-Kirkpatrick, Vaswani and Hovy, 2013)."""

import numpy as np

from .. import _core
from .._core.shard import Counts, Pairs
from .._em import options, predictors
from .._em.method import Fit, RestartedMethod, Run, count_correct, start_from_votes
from .._em.predictors import Predictor
from .._em.shards import Shards
from .._em.stats import Shapes, Stats, counts_shapes, log_odds, typical_accuracy
from .._utils.types import Floats, Offsets, Values

KNOW_PRIOR, GUESS_PRIOR = 0.5, 10.0
"""Pseudo-labels on knowing and on guessing, and on each class among the guesses."""


class MACE(RestartedMethod):
    """A worker either knows the class, or guesses by a habit of their own.

    The history is the log-likelihood, which these variational updates need not raise.
    """

    name = "mace"
    max_iter = options.max_iter(50)
    tol = options.tol(1e-7)
    n_restarts = options.n_restarts(10)

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        return {**super().layout(pairs), "known": counts_shapes(pairs, 1, pairs.n_classes)}

    def fit(self, shards: Shards) -> Fit:
        init = start_from_votes(shards)
        if shards.given_start or shards.previous or self.is_symmetric(shards):
            run = self.advance(shards, Run(init, count_correct(shards, "known")))
        else:
            run = self.best_run(shards, shards.workers)
        known = _e_step(shards, run.parameters, write=True)
        return run.finish(correct=count_correct(shards), known=known)

    def random_start(self, shards: Shards, rng: "np.random.Generator", ranks: Offsets) -> Run:
        pairs = shards.pairs
        know, guess = rng.uniform(1, 1.5, (2, pairs.n_workers))[:, ranks]
        # Habits are drawn for the pairs that occur. Each other class has the mean draw.
        habit = np.empty(pairs.size)
        habit[np.lexsort((pairs.label, ranks[pairs.worker]))] = rng.uniform(1, 1.5, pairs.size)
        total = np.bincount(pairs.worker, habit - 1.25, pairs.n_workers) + 1.25 * pairs.n_classes
        chance = habit * (guess / (know + guess) / total)[pairs.worker]
        return Run("random", _e_step(shards, (know / (know + guess), chance)))

    def iterate(self, shards: Shards, run: Run) -> float:
        run.parameters = _parameters(shards.pairs, run.counts)[:2]
        run.counts = _e_step(shards, run.parameters)
        return run.record(run.counts.log_likelihood, shards.n_labels)

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        know, chance, unseen_chance = _parameters(pairs, stats["known"])
        newcomer = log_odds(typical_accuracy(pairs, stats), pairs.n_classes)
        by_worker = np.where(pairs.worker_count > 0, np.log1p(know / unseen_chance), newcomer)
        by_pair = np.log1p(know[pairs.worker] / chance)
        return predictors.vote(np.append(by_worker, newcomer), by_pair, np.zeros(pairs.n_classes))

    def confusion(self, pairs: Pairs, stats: Stats) -> Floats:
        know, chance, unseen_chance = _parameters(pairs, stats["known"])
        guesses = np.repeat(unseen_chance[:, None], pairs.n_classes, axis=1)
        guesses[pairs.worker, pairs.label] = chance
        confusion = guesses[:, None, :] + know[:, None, None] * np.eye(pairs.n_classes)
        return confusion / confusion.sum(axis=2, keepdims=True)


def _parameters(pairs: Pairs, known: Counts) -> tuple[Floats, Floats, Floats]:
    return _core.kernels.mace_parameters(pairs, known.by_pair, KNOW_PRIOR, GUESS_PRIOR)


def _e_step(shards: Shards, parameters: tuple[Floats, Floats], write: bool = False) -> Counts:
    """Counts the labels that were known, from know[worker] and the chance[pair] of a guess."""
    pairs, (know, chance) = shards.pairs, parameters
    odds = know[pairs.worker] / chance
    even = np.full(pairs.n_classes, -np.log(pairs.n_classes))
    counts = shards.sum(_core.kernels.vote_step, np.log1p(odds), even, write)
    known = counts.by_pair * (odds / (1 + odds))[:, None]
    log_likelihood = counts.log_likelihood + float((pairs.count * np.log(chance)).sum())
    return shards.with_previous("known", Counts(known, counts.by_state, log_likelihood))
