"""Each worker's accuracy, how well it is known, and whether it is cause for a flag."""

from statistics import NormalDist
from typing import Any

import numpy as np

from .._types import Flags, Floats, Values
from ._labels import Labels, ratio

FALSE_ALARM = 0.01
"""The chance, under the model, that a search over all workers or pairs flags one wrongly."""

_PSEUDO_LABELS = 4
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

    def __init__(self, labels: Labels, proba: Floats) -> None:
        right = proba[labels.task, labels.given]
        hits, counts = labels.sum_by_worker(right), labels.per_worker
        self.estimate: Floats = np.minimum(ratio(hits, counts), 1)
        typical = (hits.sum() + 1) / (len(labels) + 2)
        self.steadied: Floats = (hits + _PSEUDO_LABELS * typical) / (counts + _PSEUDO_LABELS)
        # sum (a - p)^2 / (p (1 - p)) = sum (1 - a (1 - a) / (p (1 - p))). The second form, with p
        # kept off 0 and 1, also credits a worker who is always right.
        p = (hits + 1) / (counts + 2)
        worth = 1 - right * (1 - right) / (p * (1 - p))[labels.worker]
        self.evidence: Floats = labels.sum_by_worker(worth * _has_colleague(labels)).clip(0)


def _has_colleague(labels: Labels) -> Flags:
    """[label]: whether another worker labelled its task. If not, it can only confirm itself."""
    changes = (np.diff(labels.worker) != 0) & (np.diff(labels.task) == 0)
    shared = np.zeros(labels.n_tasks, bool)
    shared[labels.task[1:][changes]] = True
    return shared[labels.task]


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


def flag_workers(labels: Labels, accuracies: Accuracies, class_shares: Floats) -> Values:
    """[worker]: "constant", "adversary", "spammer" or ""."""
    flags = np.full(labels.n_workers, "", "U9")
    if labels.n_classes < 2 or not len(labels):
        return flags
    n_active = int(np.count_nonzero(labels.per_worker))
    p = accuracies.estimate
    _, high = score_interval(p, accuracies.evidence, critical_value(0.95, n_active))
    # What the worker's own answers would score on shuffled tasks, and what knowing can add.
    chance = ratio(labels.sum_by_worker(class_shares[labels.given]), labels.per_worker)
    room = 1 - class_shares @ class_shares
    flags[(p < chance + _SPAMMER_SKILL * room) & (high < chance + _USEFUL_SKILL * room)] = "spammer"
    flags[(high < chance) & (p < (1 - _SPAMMER_SKILL) * chance)] = "adversary"
    flags[_constant(labels, np.log(FALSE_ALARM / n_active))] = "constant"
    return flags


def _constant(labels: Labels, log_level: float) -> Flags:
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
