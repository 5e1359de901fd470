"""Each worker's accuracy, how well it is known, and whether it is cause for a flag."""

from statistics import NormalDist
from typing import Any

import numpy as np
from scipy import sparse

from .._utils.types import Flags, Floats, Values
from ._labels import FlatLabels, ratio

FALSE_ALARM = 0.01
"""The chance, under the model, that a search over all workers or pairs flags one wrongly."""

_PSEUDO_LABELS = 4
_MOST_JOINT = 24
_BUSY = 100
"""With fewer labels, chance outweighs a cautious fit's bias, and a rival would add only noise."""
_SPAMMER_SKILL = 0.15
_USEFUL_SKILL = 1 / 3


class Accuracies:
    """[worker] arrays of what the posteriors say about the workers.

    Attributes
    ----------
    estimate : the expected share of right labels; NaN without labels
    steadied : that share pulled towards the crowd's, so that three lucky labels make no oracle
    evidence : how many labels of known truth would give the same observed information
    """

    def __init__(self, labels: FlatLabels, proba: Floats, rival: Floats | None = None) -> None:
        """`rival` holds the maximum-likelihood posteriors, if `proba` is more cautious."""
        self._rival = None if rival is None else Accuracies(labels, rival)
        self._is_busy = labels.per_worker >= _BUSY
        right = proba[labels.task, labels.given]
        correct, counts = labels.sum_by_worker(right), labels.per_worker
        self.estimate: Floats = np.minimum(ratio(correct, counts), 1)
        typical = (correct.sum() + 1) / (len(labels) + 2)
        self.steadied: Floats = (correct + _PSEUDO_LABELS * typical) / (counts + _PSEUDO_LABELS)
        self.evidence: Floats
        if self._rival is not None:  # doubt that a fit adds on purpose is no lack of information
            self.evidence = self._rival.evidence
        else:
            p = (correct + 1) / (counts + 2)  # so that a worker who is always right has a variance
            self.evidence = _evidence(labels.where(_is_checked(labels, proba)), proba, p)

    def interval(self, z: float) -> tuple[Floats, Floats]:
        low, high = score_interval(self.estimate, self.evidence, z)
        if self._rival is not None:
            rival_low, rival_high = self._rival.interval(z)
            np.minimum(low, rival_low, out=low, where=self._is_busy)
            np.maximum(high, rival_high, out=high, where=self._is_busy)
        return low, high


def _evidence(labels: FlatLabels, proba: Floats, p: Floats) -> Floats:
    """The observed information times p (1 - p): the labels, less what doubt about the truth costs.

    With a the probability that a label is right, sum (a - p)^2 / (p (1 - p)) is the same as
    sum (1 - a (1 - a) / (p (1 - p))), but only the second holds up as p nears 1.
    """
    right, variance = proba[labels.task, labels.given], p * (1 - p)
    evidence = labels.per_worker - labels.sum_by_worker(right * (1 - right)) / variance
    # That takes the others' accuracies as known, which in a small crowd they are not. So the
    # busiest workers get the whole information matrix, and the diagonal of its inverse.
    least = np.sort(labels.per_worker)[-_MOST_JOINT - 1] if labels.n_workers > _MOST_JOINT else 0
    if len(joint := np.flatnonzero(labels.per_worker > least)):
        covariance = _covariance_of_correct(
            labels.where(np.isin(labels.worker, joint)), proba, joint
        )
        scale = np.sqrt(np.outer(variance[joint], variance[joint]))
        values, vectors = np.linalg.eigh(np.diag(labels.per_worker[joint]) - covariance / scale)
        evidence[joint] = np.minimum(evidence[joint], 1 / (vectors**2 @ (1 / values.clip(1))))
    return evidence.clip(0)


def _covariance_of_correct(labels: FlatLabels, proba: Floats, workers: Any) -> Floats:
    """[worker, worker]: the posterior covariance of these workers' counts of right labels."""
    right, columns = proba[labels.task, labels.given], np.searchsorted(workers, labels.worker)
    answer = labels.task.astype(np.int64) * labels.n_classes + labels.given
    both = sparse.csr_array((np.sqrt(right), (answer, columns)), (proba.size, len(workers)))
    each = sparse.csr_array((right, (labels.task, columns)), (len(proba), len(workers)))
    return (both.T @ both - each.T @ each).toarray()


def _is_checked(labels: FlatLabels, proba: Floats) -> Flags:
    """[label]: whether its task has gold or another worker. If not, it can only confirm itself."""
    changes = (np.diff(labels.worker) != 0) & (np.diff(labels.task) == 0)
    checked = (proba == 1).any(axis=1)
    checked[labels.task[1:][changes]] = True
    return checked[labels.task]


def critical_value(level: float, n_intervals: int = 1) -> float:
    """The z within which all of so many independent normals fall, with probability `level`."""
    miss = -np.expm1(np.log(level) / max(n_intervals, 1))
    return -NormalDist().inv_cdf(miss / 2)


def score_interval(p: Floats, count: Any, z: float) -> tuple[Floats, Floats]:
    """Wilson's interval, which lies inside [0, 1] and is all of it at a count of 0."""
    p = np.nan_to_num(p, nan=0.5)
    centre = (count * p + z**2 / 2) / (count + z**2)
    half = z * np.sqrt(count * p * (1 - p) + z**2 / 4) / (count + z**2)
    return (centre - half).clip(0, p), (centre + half).clip(p, 1)


def skill(accuracy: Any, n_classes: int) -> Any:
    """0 for a worker who guesses evenly, and 1 for one who is always right."""
    return ratio(n_classes * accuracy - 1, n_classes - 1)


def coverage(labels: FlatLabels) -> tuple[Floats, Floats, Floats]:
    """[worker]: the shares of all tasks that they label, share, and are contradicted on."""
    n_labels, n_tasks = labels.per_task[labels.task], max(labels.n_tasks, 1)
    is_contested = labels.tally()[labels.task, labels.given] < n_labels
    shared, contested = (labels.sum_by_worker(x) / n_tasks for x in (n_labels > 1, is_contested))
    return labels.per_worker / n_tasks, shared, contested


def flag_workers(labels: FlatLabels, accuracies: Accuracies, class_shares: Floats) -> Values:
    """[worker]: "constant", "adversary", "spammer" or ""."""
    flags = np.full(labels.n_workers, "", "U9")
    if labels.n_classes < 2 or not len(labels):
        return flags
    n_active = int(np.count_nonzero(labels.per_worker))
    p = accuracies.estimate
    _, high = accuracies.interval(critical_value(0.95, n_active))
    # What the worker's own answers would score on shuffled tasks, and what knowing can add.
    chance = ratio(labels.sum_by_worker(class_shares[labels.given]), labels.per_worker)
    room = 1 - class_shares @ class_shares
    flags[(p < chance + _SPAMMER_SKILL * room) & (high < chance + _USEFUL_SKILL * room)] = "spammer"
    flags[(high < chance) & (p < (1 - _SPAMMER_SKILL) * chance)] = "adversary"
    flags[_constant(labels, np.log(FALSE_ALARM / n_active))] = "constant"
    return flags


def _constant(labels: FlatLabels, log_level: float) -> Flags:
    """Workers who gave one answer only, on tasks that cannot all be of that class."""
    answer = np.zeros(labels.n_workers, np.int32)
    answer[labels.worker] = labels.given
    suspects = labels.sum_by_worker(labels.given != answer[labels.worker]) == 0
    theirs = labels.where(suspects[labels.worker])
    shares = labels.tally()[theirs.task, theirs.given] / labels.per_task[theirs.task]
    suspects &= theirs.sum_by_worker(np.log(shares)) < log_level
    if not suspects.any():
        return suspects
    # Such workers may have decided the fit, so the others alone judge their tasks.
    others = labels.where(~suspects[labels.worker])
    theirs = labels.where(suspects[labels.worker] & (others.per_task > 0)[labels.task])
    # No one task may convict a worker: even a good one errs now and then.
    chances = others.refit()[theirs.task, theirs.given].clip(0.3)
    return theirs.sum_by_worker(np.log(chances)) < log_level
