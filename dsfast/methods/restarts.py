"""Fitting from several random starts."""

from abc import abstractmethod

import numpy as np

from .._checks import whole_number
from .._crowd import Crowd
from .._method import Method, Run
from .._types import Offsets, Values
from .._values import sort_order


class RestartedMethod(Method):
    """Keeps the best of `n_restarts` runs, whose starts follow from `seed`."""

    seed: int
    n_restarts: int

    def check_options(self) -> None:
        self.seed = whole_number(self.seed, "seed", 0)
        self.n_restarts = whole_number(self.n_restarts, "n_restarts", 1)

    @abstractmethod
    def random_start(self, crowd: Crowd, rng: "np.random.Generator", ranks: Offsets) -> Run:
        """Draw in the order of `ranks`, so that the order of the rows does not matter."""

    def best_run(self, crowd: Crowd, identifiers: Values) -> Run:
        ranks = np.argsort(sort_order(identifiers))
        rng = np.random.default_rng(self.seed)
        best = self.advance(crowd, self.random_start(crowd, rng, ranks))
        for _ in range(self.n_restarts - 1):
            run = self.advance(crowd, self.random_start(crowd, rng, ranks))
            if run.history[-1] > best.history[-1] + 1e-9 * crowd.n_labels:  # beyond rounding
                best = run
        return best
