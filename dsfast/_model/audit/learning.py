"""Learning a correction from an audit, and how it would do on tasks that it has not seen."""

import numpy as np

from ... import _core
from ..._core.shard import Pairs, Shard, padded_width
from ..._utils.memory import require_memory
from ..._utils.types import Floats
from ..correction import Correction
from .sample import Sample

SPREADS = (0.25, 0.5, 1.0, 2.0)
"""Of the coefficients' prior: from barely moving the fit to mostly replacing it."""
POWER_SPREAD = 0.4
"""Halving the fit's confidence is then cheap, and reversing it takes strong evidence."""
N_FOLDS = 5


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
    fold, fits = np.arange(n_tasks) % N_FOLDS, []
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
            scores[out::N_FOLDS] = found[out::N_FOLDS, :n_classes]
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
