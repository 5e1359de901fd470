"""Regularised minimax conditional entropy (Zhou, Liu, Platt, Meek and Shah, 2015)."""

from typing import Any

import numpy as np

from .. import _core
from .._core.shard import Pairs, Shard
from .._em import options
from .._em.method import Fit, Method, Run, count_correct, start_from_votes
from .._em.shards import Shards
from .._em.stats import SCALAR, Shapes, Stats, count_tasks, log_odds, typical_accuracy
from .._em.tables import Confusions, TableMethod
from .._utils.types import Floats

GAMMA = 0.25
"""The paper's penalty is so many times the square of the classes."""
SETTLING = 3
"""The iterations before the penalty is first estimated."""
LARGEST = 30.0
"""Of an effect, so that products of exp(s) and exp(t) stay in range."""


class MinimaxEntropy(TableMethod):
    """Each worker has a matrix s, and each task a matrix t, of effects on the log-odds of a label.

    The paper pulls s towards 0, which is chance, and has an even prior. Where that fails, s is
    pulled towards the crowd's accuracy, and the penalty and the prior are estimated.
    """

    name = "minimax_entropy"
    most_classes = 100  # each label takes time, and each task memory, as their square
    max_iter = options.max_iter(100)
    tol = options.tol(1e-4)
    penalty = options.Option(
        None,
        float,
        "how strongly each worker's parameters are regularised, as the precision of their prior; "
        "by default it is set from the labels",
        options.real(1, "", 1e-3, 1e6).check,
    )
    class_prior = options.class_prior()

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        matrices = ((pairs.n_workers, pairs.n_classes, pairs.n_classes),)
        own = {"weighted_effects": matrices, "information": matrices}
        return (
            Method.layout(self, pairs)
            | own
            | dict.fromkeys(("n_effects", "effect_squares", "published"), SCALAR)
        )

    def working_memory(self, pairs: Pairs, n_tasks: int) -> float:
        return 8.0 * pairs.n_classes**2 * (n_tasks + 10 * pairs.n_workers)

    def fit(self, shards: Shards) -> Fit:
        pairs = shards.pairs
        if shards.previous:
            return self._fit(shards, shards.previous["published"] > 0)
        is_even = 2 * np.bincount(pairs.label, pairs.count, 1).max() < pairs.count.sum()
        if is_even and not (self.penalty or self.class_prior or shards.given_start):
            start_from_votes(shards)
            by_votes = count_correct(shards).by_pair.sum()
            # A fit that falls towards chance agrees with the labels less than their own shares do.
            if (fit := self._fit(shards, True)).stats["correct"].by_pair.sum() >= by_votes:
                return fit
        return self._fit(shards, False)

    def _fit(self, shards: Shards, is_published: bool) -> Fit:
        pairs, run = shards.pairs, _MinimaxRun(start_from_votes(shards), shards.map(_no_effects))
        run.stats = dict(shards.previous) or dict.fromkeys(self.layout(pairs), 0.0)
        run.stats["correct"] = count_correct(shards)
        run.parameters = self._effects(pairs, run.stats) * np.ones((pairs.n_workers, 1, 1))
        run.stats["published"] = float(is_published)
        self._step(shards, run, False)
        return self.advance(shards, run).finish(**run.stats)

    def iterate(self, shards: Shards, run: "_MinimaxRun") -> float:
        pairs, stats = shards.pairs, run.stats
        run.parameters += (self._effects(pairs, stats) - run.parameters).clip(-1, 1)
        if (
            run.n_iter >= SETTLING
        ):  # MacKay's rule: the effects that the labels fix, over their squares
            doubled = 2 * stats["information"]
            stats["n_effects"] = (1 - 1 / pairs.n_classes) * (
                doubled / (doubled + self._penalty(stats))
            ).sum()
            stats["effect_squares"] = ((run.parameters - _centre(pairs, stats)) ** 2).sum()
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
        if stats["published"]:
            return GAMMA * len(self.classes) ** 2
        return self.penalty or (stats["n_effects"] + 1) / (stats["effect_squares"] + 1)

    def _effects(self, pairs: Pairs, stats: Stats) -> Floats:
        """Where a Newton step leads. Twice the information's diagonal bounds the whole matrix."""
        penalty = self._penalty(stats)
        pulled = stats["weighted_effects"] + penalty * _centre(pairs, stats)
        return (pulled / (2 * stats["information"] + penalty)).clip(-LARGEST, LARGEST)

    def class_shares(self, stats: Stats) -> Floats:
        if stats["published"]:
            return np.full(len(self.classes), 1 / len(self.classes))
        return np.array(self.class_prior) if self.class_prior else super().class_shares(stats)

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


def _centre(pairs: Pairs, stats: Stats) -> Floats:
    crowd = log_odds(typical_accuracy(pairs, stats), pairs.n_classes)
    return np.eye(pairs.n_classes) * (0 if stats["published"] else crowd)
