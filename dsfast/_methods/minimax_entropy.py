"""Regularised minimax conditional entropy (Zhou, Liu, Platt, Meek and Shah, 2015)."""

from typing import Any

import numpy as np

from .. import _core
from .._core.shard import Pairs, Shard
from .._em import options
from .._em.method import Fit, Method, Run, count_correct, start_from_votes
from .._em.shards import Shards
from .._em.stats import Shapes, Stats, count_tasks, log_odds, typical_accuracy
from .._em.tables import Confusions, TableMethod
from .._utils.types import Floats

GAMMA = 0.25
"""The least of the paper's choices. The penalty is so many times the square of the classes."""
SETTLING = 3
"""The iterations in which s may still be far from where it is going, though nothing else moves."""
LARGEST = 30.0
"""Of an effect, so that products of exp(s) and exp(t) stay in range."""


class MinimaxEntropy(TableMethod):
    """Each worker has a matrix s, and each task a matrix t, of effects on the log-odds of a label.

    It is the paper's method where workers have many labels for each class and no class is on most
    tasks. `_centre` and `class_shares` keep it from failing elsewhere.
    """

    name = "minimax_entropy"
    most_classes = 100  # each label takes time, and each task memory, as their square
    max_iter = options.max_iter(100)
    tol = options.tol(1e-4)
    penalty = options.Option(
        None,
        float,
        "the precision of a worker's effects; by default the classes squared, over 4",
        options.real(1, "", 1e-3, 1e6).check,
    )
    class_prior = options.class_prior()

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        matrices = ((pairs.n_workers, pairs.n_classes, pairs.n_classes),)
        return Method.layout(self, pairs) | {"weighted_effects": matrices, "information": matrices}

    def working_memory(self, pairs: Pairs, n_tasks: int) -> float:
        return 8.0 * pairs.n_classes**2 * (n_tasks + 10 * pairs.n_workers)

    def fit(self, shards: Shards) -> Fit:
        pairs, run = shards.pairs, _MinimaxRun(start_from_votes(shards), shards.map(_no_effects))
        run.stats = dict(shards.previous) or dict.fromkeys(self.layout(pairs), 0.0)
        run.stats["correct"] = count_correct(shards)
        run.parameters = self._effects(pairs, run.stats) * np.ones((pairs.n_workers, 1, 1))
        self._step(shards, run, False)
        return self.advance(shards, run).finish(**run.stats)

    def iterate(self, shards: Shards, run: "_MinimaxRun") -> float:
        run.parameters += (self._effects(shards.pairs, run.stats) - run.parameters).clip(-1, 1)
        change = self._step(shards, run, True) / shards.n_tasks
        return change if run.n_iter > SETTLING else np.inf

    def _step(self, shards: Shards, run: "_MinimaxRun", infer: bool) -> float:
        stats, n_workers = run.stats, np.count_nonzero(shards.pairs.worker_count)
        # The paper's ratio of the penalties: labels per worker over labels per task.
        penalty = max(self._penalty(stats), 1) * count_tasks(stats) / n_workers
        arguments = np.exp(run.parameters), np.log(self.class_shares(stats)), penalty, infer
        (gradient, information), change = shards.sum(
            _core.kernels.minimax_step, *arguments, state=run.counts
        )
        weighted = gradient + 2 * information * run.parameters
        stats["weighted_effects"] = shards.with_previous("weighted_effects", weighted)
        stats["information"] = shards.with_previous("information", information.copy())
        stats["correct"] = count_correct(shards)
        return change

    def _penalty(self, stats: Stats) -> float:
        return self.penalty or GAMMA * len(self.classes) ** 2

    def _centre(self, pairs: Pairs, stats: Stats) -> Floats:
        """What s is pulled towards. The paper's 0 is chance, to which a fit on few labels falls.

        So it moves towards the crowd's accuracy as the penalty outweighs a typical label's worker.
        """
        size, labels, penalty = pairs.n_classes, pairs.worker_count, self._penalty(stats)
        right = typical_accuracy(pairs, stats)
        lost = labels @ (penalty / (penalty + 2 * right * (1 - right) * labels / size))
        return np.eye(size) * log_odds(right, size) * (lost / max(labels.sum(), 1e-100)) ** 2

    def _effects(self, pairs: Pairs, stats: Stats) -> Floats:
        """Where a Newton step leads. Twice the information's diagonal bounds the whole matrix."""
        penalty = self._penalty(stats)
        pulled = stats["weighted_effects"] + penalty * self._centre(pairs, stats)
        return (pulled / (2 * stats["information"] + penalty)).clip(-LARGEST, LARGEST)

    def class_shares(self, stats: Stats) -> Floats:
        """The paper's are even. Estimates drift, but are needed if one class is on most tasks."""
        if self.class_prior:
            return np.array(self.class_prior)
        shares = super().class_shares(stats)
        return shares if shares.max() > 0.5 else np.full(len(shares), 1 / len(shares))

    def confusion(self, pairs: Pairs, stats: Stats) -> Floats:
        """On a typical task, whose t is 0."""
        factors = np.exp(self._effects(pairs, stats))
        return factors / factors.sum(axis=2, keepdims=True)

    def confusions(self, pairs: Pairs, stats: Stats) -> Confusions:
        """The labels that a worker never gave share their errors evenly."""
        confusion, size = self.confusion(pairs, stats), pairs.n_classes
        is_new_error = np.tile(~np.eye(size, dtype=bool), (pairs.n_workers, 1, 1))
        is_new_error[pairs.worker, :, pairs.label] = False
        wrong = (confusion * is_new_error).sum(axis=2) / is_new_error.sum(axis=2).clip(1)
        seen, right = confusion[pairs.worker, :, pairs.label], confusion.diagonal(0, 1, 2)
        return Confusions(self.class_shares(stats), seen, right, wrong, np.ones((size, size)))


class _MinimaxRun(Run):
    """Its parameters are s, and its counts are the shards' handle to t."""

    stats: dict[str, Any]


def _no_effects(shard: Shard) -> Floats:
    return np.zeros((shard.size, shard.pairs.n_classes**2))
