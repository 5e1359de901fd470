"""What an audit adds to a model. kernels/correction.pxi has the formula."""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._core.shard import Pairs, Shard, padded_width
from .._em import predictors
from .._em.predictors import Predictor
from .._labels.pairs import pair_keys
from .._utils.memory import require_memory
from .._utils.types import Codes, Floats, Offsets, Values
from .._utils.values import index_of, to_list

MOST_MIXED_CLASSES = 32
"""With more, an audit says next to nothing about each two classes."""


class Correction(NamedTuple):
    power: Floats
    """[]: of the method's own probabilities."""
    mixing: Floats
    """[class, class]: what one class's probability adds to another's score."""
    trust: Floats
    """[worker]: what their label adds to its own class."""
    bias: Floats
    """[pair, class]: what one worker's label adds to each class."""

    @staticmethod
    def layout(pairs: Pairs) -> list[tuple[int, ...]]:
        n_classes = pairs.n_classes
        n_mixed = n_classes * (n_classes <= MOST_MIXED_CLASSES)
        return [(), (n_mixed, n_classes), (pairs.n_workers,), (pairs.size, n_classes)]

    def arguments(self, pairs: Pairs) -> tuple[float, Floats, Floats]:
        """Those of the kernel `correct_posteriors`."""
        padding = (0, 0), (0, padded_width(pairs.n_classes) - pairs.n_classes)
        table = np.pad(self.bias, padding)
        table[np.arange(pairs.size), pairs.label] += self.trust[pairs.worker]
        return float(self.power), np.pad(self.mixing, padding), table

    def of_rows(self, pairs: Pairs, indptr: Offsets, codes: Codes, proba: Floats) -> Floats:
        shard = Shard(pairs, indptr, codes, None, None, proba.copy())
        _core.kernels.correct_posteriors(shard, *self.arguments(pairs))
        return shard.proba

    def of_blank(self, pairs: Pairs, proba: Floats) -> Floats:
        """[class], for a task without labels."""
        return self.of_rows(pairs, np.zeros(2, np.int64), np.zeros(0, np.int32), proba[None])[0]

    def predictor(self, inner: Predictor) -> Predictor:
        trust = np.append(self.trust, 0)
        return predictors.corrected(inner, float(self.power), self.mixing, trust, self.bias)

    def moved(self, old: Pairs, old_workers: Values, new: Pairs, workers: Values) -> "Correction":
        """For a model that has gained or lost workers and pairs. The new ones add nothing."""
        require_memory(24 * new.size * new.n_classes, "the audit's correction")
        index = index_of(old_workers)
        worker_at = np.array([index.get(worker, -1) for worker in to_list(workers)], int)
        _, source, target = np.intersect1d(
            pair_keys(old.worker, old.label, old.n_classes),
            pair_keys(worker_at[new.worker], new.label, old.n_classes),
            return_indices=True,
        )
        bias = np.zeros((new.size, new.n_classes))
        bias[target] = self.bias[source]
        return self._replace(trust=np.append(self.trust, 0)[worker_at], bias=bias)
