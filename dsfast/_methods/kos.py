"""Message passing for two classes (Karger, Oh and Shah, 2014)."""

from typing import Any

import numpy as np

from .. import _core
from .._core.shard import Pairs, Shard
from .._em import options, predictors
from .._em.method import Fit, Method, Run, count_correct
from .._em.predictors import Predictor
from .._em.shards import Shards
from .._em.stats import Shapes, Stats
from .._labels.classes import Classes
from .._utils.types import Floats, Values
from ..errors import Note

UNEVEN = 5
"""A worker with so many times the mean number of labels can decide the fit alone."""
_VOTE = 1e-8  # as in kernels/kos_step.pxi


class KOS(Method):
    """Its parameters are each worker's sum of A x, and the scale that makes x 1 in mean square."""

    name = "kos"
    takes_start = False
    gives_probabilities = False
    most_classes = 2
    max_iter = options.max_iter(100)
    tol = options.tol(1e-5)

    def __init__(self, classes: Classes, given: dict[str, Any]) -> None:
        super().__init__(classes, given)
        self.require_few_classes()  # in a file too, since its kernel knows only two

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        return super().layout(pairs) | {"messages": ((pairs.n_workers,),)}

    def working_memory(self, pairs: Pairs, n_tasks: int) -> float:
        return super().working_memory(pairs, n_tasks) + 8 * pairs.n_labels

    def fit(self, shards: Shards) -> Fit:
        counts = shards.pairs.worker_count
        # With every x at 0 and every total at 1, each y starts at 1.
        run = Run("votes", shards.map(_no_messages), (np.ones(len(counts)), 0.0))
        totals, scale = self.advance(shards, run).parameters
        size = _size(counts, totals)
        shards.sum(_core.kernels.kos_step, totals / size, scale / size, True, state=run.counts)
        fit = run.finish(correct=count_correct(shards), messages=totals)
        ratio = counts.max() / counts[counts > 0].mean()
        note = Note(
            "uneven_workers",
            "The method 'kos' assumes that all workers give equally many labels, but one worker "
            f"gives {ratio:.0f} times the mean. Its answers may be no better than chance. Compare "
            "them with the method 'majority'.",
        )
        return fit._replace(notes=[note] * bool(ratio > UNEVEN))

    def iterate(self, shards: Shards, run: Run) -> float:
        (old, scale), counts = run.parameters, shards.pairs.worker_count
        sums, squares = shards.sum(_core.kernels.kos_step, old, scale, False, state=run.counts)
        # What is left of messages that have died out is rounding error.
        is_alive = squares > 1e-20 * (counts @ old**2)
        scale = np.sqrt(shards.n_labels / squares) if is_alive else 0.0
        run.parameters = (new := shards.with_previous("messages", scale * sums)), scale
        return _size(counts, new / _size(counts, new) - old / _size(counts, old), 0)

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        """A new worker has the mean weight, unless that would turn their label around."""
        weights = stats["messages"] / _size(pairs.worker_count, stats["messages"])
        typical = max(pairs.worker_count @ weights / max(pairs.n_labels, 1), 0)
        weights = np.append(np.where(pairs.worker_count > 0, weights, typical), typical)
        return predictors.vote(weights + _VOTE, log_prior=np.zeros(2))


def _no_messages(shard: Shard) -> Floats:
    return np.zeros(shard.indptr[-1] - shard.indptr[0])


def _size(counts: Floats, totals: Any, if_none: float = 1) -> float:
    """The root mean square over the labels."""
    return float(np.sqrt(counts @ totals**2 / max(counts.sum(), 1))) or if_none
