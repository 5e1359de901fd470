"""What an audit adds to a model, and learning it. kernels/correction.pxi has the formula."""

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._core.shard import Pairs, Shard, padded_width
from .._em import predictors
from .._em.predictors import Predictor
from .._labels.rows import pair_keys
from .._utils.memory import require_memory
from .._utils.types import Codes, Floats, Offsets, Values
from .._utils.values import index_of, to_list

MOST_MIXED_CLASSES = 32
"""With more, an audit says next to nothing about each two classes."""
SPREADS = (0.25, 0.5, 1.0, 2.0)
"""Of the coefficients' prior: from barely moving the fit to mostly replacing it."""
POWER_SPREAD = 0.4
"""Halving the fit's confidence is then cheap, and reversing it takes strong evidence."""
N_FOLDS = 5


class Sample(NamedTuple):
    """The audited tasks that have no gold, in the order of their identifiers."""

    tasks: list[Any]
    truth: Codes
    proba: Floats
    """[task, class], by the fit."""
    indptr: Offsets
    codes: Codes
    unit: Codes
    """[task], rising from 0: what was drawn. The options of a multi-select task share one."""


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


def learn(pairs: Pairs, sample: Sample) -> tuple[Correction, Floats]:
    """Also returns each audited task's probabilities [task, class] with its fold held out.

    Both are means over the spreads, which weigh by how well they predict the held-out tasks.
    """
    n_tasks, n_classes = sample.proba.shape
    _, (n_mixed, _), *_ = layout = Correction.layout(pairs)
    width = padded_width(n_classes)
    require_memory(8 * width * (3 * pairs.size + 20 * len(sample.codes)), "the audit's correction")
    # Only the workers and the pairs on the audit get coefficients.
    met, codes = np.unique(sample.codes, return_inverse=True)
    workers, worker_of = np.unique(pairs.worker[met], return_inverse=True)
    own = Pairs(worker_of.astype("i4"), pairs.label[met], pairs.count[met], len(workers), n_classes)
    fold, fits = sample.unit % N_FOLDS, []
    whole, *partial = (
        Shard(own, sample.indptr, codes.astype("i4"), (fold != out) * 1.0, None, sample.proba)
        for out in range(-1, N_FOLDS)
    )
    held_out, start = np.empty((len(SPREADS), n_tasks, n_classes)), None
    for scores, spread in zip(held_out, SPREADS, strict=True):
        options = sample.truth, n_mixed, spread, POWER_SPREAD
        start, _ = _core.kernels.fit_correction(whole, *options, start)
        fits.append(start)
        for out, shard in enumerate(partial):
            _, found = _core.kernels.fit_correction(shard, *options, start)
            scores[fold == out] = found[fold == out, :n_classes]
    log_proba = _log_softmax(held_out)[:, np.arange(n_tasks), sample.truth]
    weights = np.exp(_log_softmax(log_proba.sum(axis=1)))

    mean = np.einsum("s,sc->c", weights, fits)
    rows, trust = np.split(mean, [(n_mixed + len(met)) * width])
    mixing, bias = np.split(rows.reshape(-1, width)[:, :n_classes].copy(), [n_mixed])
    correction = Correction(np.array(1 + mean[-1]), mixing, *map(np.zeros, layout[2:]))
    correction.trust[workers], correction.bias[met] = trust[: len(workers)], bias
    return correction, np.exp(_log_softmax(np.einsum("s,stk->tk", weights, held_out)))


def _log_softmax(scores: Floats) -> Floats:
    scores = scores - scores.max(axis=-1, keepdims=True)
    return scores - np.log(np.exp(scores).sum(axis=-1, keepdims=True))
