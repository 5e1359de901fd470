"""How the error would fall with more labels from workers like these."""

import math
from typing import Any

import numpy as np

from .._utils.types import Floats
from .crowd import affinity
from .labels import FlatLabels
from .shared_errors import SIZES, find_shared_errors

_MOST_SIMULATED = 64
_RESOLUTION = 0.002
_MOST_NEEDED = 10_000


class ErrorCurve:
    """The error against the labels a task: the larger of two, set to an audit's if there is one.

    The first is for independent one-coin workers, drawn as these labels' were. Simulated tasks give
    it while they can resolve it. From there it falls at the Bhattacharyya rate, which the true
    curve approaches from below. The second is for workers who err on the same tasks.
    """

    def __init__(
        self,
        labels: FlatLabels,
        accuracy: Floats,
        prior: Floats,
        expected: float,
        measured: float | None,
    ) -> None:
        """The last two are the error now, by the fit and by an audit."""
        shares = labels.per_worker / len(labels)
        self._log_errors = np.log(_simulated_errors(accuracy, shares, prior).clip(1e-300))
        self._log_rate = min(math.log(shares @ affinity(accuracy, len(prior))), 0)
        # Real labels are worth less than ideal ones. Discount them until the curve, at the tasks'
        # present numbers of labels, gives the error that the fit expects.
        sizes, counts = np.unique(labels.per_task[labels.per_task > 0], return_counts=True)
        worths = np.linspace(1, 0.01, 199)
        errors = self._ideal(worths[:, None] * sizes) @ counts / counts.sum()
        self._worth = worths[np.count_nonzero(errors[1:] <= expected)]
        self.shared = find_shared_errors(labels.distinct.tally())
        self._by_vote = self.shared.errors(len(prior)).clip(max=1 - prior.max())
        self._scale, self._unseen = 1.0, 0.0
        if measured is not None:  # what the model does not explain, more labels will not mend
            now = self(sizes) @ counts / counts.sum()
            self._scale, self._unseen = min(measured / now, 1) if now else 1, max(measured - now, 0)
        self.floor = float(self(_MOST_NEEDED))
        self.is_assumed = self.shared.is_assumed and bool(self._unseen < self.floor / 2)

    def __call__(self, n_labels: Any) -> Floats:
        by_vote = np.interp(-1 / np.maximum(n_labels, 1), -1 / SIZES, self._by_vote)
        errors = np.maximum(self._ideal(self._worth * np.asarray(n_labels)), by_vote)
        return np.minimum(self._scale * errors + self._unseen, 1)

    def labels_needed(self, target: float) -> int | None:
        enough = self(np.arange(1, _MOST_NEEDED + 1)) <= target
        return int(enough.argmax()) + 1 if enough.any() else None

    def _ideal(self, n_labels: Floats) -> Floats:
        last = len(self._log_errors) - 1
        simulated = np.interp(n_labels, np.arange(last + 1), self._log_errors)
        return np.exp(simulated + (n_labels - last).clip(0) * self._log_rate)


def _simulated_errors(accuracy: Floats, shares: Floats, prior: Floats) -> Floats:
    """The error of Bayes' rule after 0, 1, 2, ... labels."""
    n_classes = len(prior)
    n_tasks = min(max(2**18 // n_classes, 16), 20_000)
    rng, tasks = np.random.default_rng(0), np.arange(n_tasks)
    truth = rng.choice(n_classes, n_tasks, p=prior)
    proba = np.repeat(prior[:, None], n_tasks, axis=1)
    errors = [1 - prior.max()]
    # Sorted, so that the draws do not depend on the order of the workers.
    order = np.argsort(accuracy)
    for _ in range(_MOST_SIMULATED):
        p = rng.permutation(accuracy[order].repeat(rng.multinomial(n_tasks, shares[order])))
        offset = (rng.random(n_tasks) >= p) * rng.integers(1, n_classes, n_tasks)
        proba[(truth + offset) % n_classes, tasks] *= p * (n_classes - 1) / (1 - p)
        proba /= proba.sum(axis=0)
        errors.append(1 - proba.max(axis=0).mean())
        if errors[-1] < _RESOLUTION:
            break
    return np.minimum.accumulate(errors)
