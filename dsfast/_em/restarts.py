"""Fitting from several random starts."""

from abc import abstractmethod
from typing import Any

import numpy as np

from .._core.score import decide
from .._core.shard import Shard
from .._utils.types import Offsets, Values
from .._utils.values import as_array, sort_order
from . import options
from .method import Method, Run
from .shards import Shards


class RestartedMethod(Method):
    """Keeps the best of `n_restarts` runs, whose starts follow from `seed`."""

    seed = options.whole(0, "for the random starts", 0)
    n_restarts = options.n_restarts(1)

    @abstractmethod
    def random_start(self, shards: Shards, rng: "np.random.Generator", ranks: Offsets) -> Run:
        """Draw in the order of `ranks`, so that the order of the rows does not matter."""

    def is_symmetric(self, shards: Shards) -> bool:
        """Whether every stored vote is tied. A random start would then decide the labels."""
        return not shards.sum(_count_untied)

    def best_run(self, shards: Shards, identifiers: Values | range) -> Any:
        ranks = np.argsort(sort_order(as_array(identifiers)))
        rng = np.random.default_rng(self.seed)
        best = self.advance(shards, self.random_start(shards, rng, ranks))
        for _ in range(self.n_restarts - 1):
            run = self.advance(shards, self.random_start(shards, rng, ranks))
            if run.history[-1] > best.history[-1] + 1e-9 * shards.n_labels:  # beyond rounding
                best = run
        return best


def _count_untied(shard: Shard) -> int:
    return int(np.count_nonzero(~decide(shard.proba)[2]))
