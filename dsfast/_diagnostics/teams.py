"""What the best one, two and three workers would reach alone, as an audit measures it."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from .._model.strata import LEAST_CHECKS
from .._utils.intervals import critical_value, score_interval
from .._utils.types import Floats, Values
from .._utils.values import to_list
from .labels import Checked

_LARGEST, _N_FOLDS, _MOST_TRIED = 3, 10, 20
_LEAST_COVERED = 0.8
"""The share of the checked tasks that a worker must have labelled, to stand in for the others."""
_PSEUDO_LABELS = 4


class Team(NamedTuple):
    """Some workers, the share of right answers from them alone, and its 95% interval."""

    workers: tuple[Any, ...]
    accuracy: float
    accuracy_low: float
    accuracy_high: float


def best_teams(checked: Checked, workers: Values, unit: Values) -> tuple[Team, ...]:
    """The teams are picked on all the checked tasks, and scored by picking them again without each.

    So the luck of whoever happens to look best does not count. The checked tasks of one `unit`
    were drawn together, and are held out together.
    """
    labels, n_units = checked.labels, int(unit.max()) + 1
    able = np.flatnonzero(labels.per_worker >= _LEAST_COVERED * labels.n_tasks)
    if len(able) < 2 or n_units < LEAST_CHECKS:
        return ()
    # Only the classes that the audit met get a code. Then come any other label, and no label.
    classes, truth = np.unique(checked.truth, return_inverse=True)
    code = np.full(labels.n_classes, len(classes))
    code[classes] = np.arange(len(classes))
    theirs = labels.where(np.isin(labels.worker, able))
    said = np.full((len(able), len(truth)), len(classes) + 1)
    said[able.searchsorted(theirs.worker), theirs.task] = code[theirs.given]

    fold = (np.random.default_rng(0).permutation(n_units) % _N_FOLDS)[unit]
    weights = checked.weights / checked.weights.mean()
    right = np.zeros((min(_LARGEST, len(able)), len(truth)), bool)
    for out in range(_N_FOLDS):
        right[:, fold == out] = _pick(said, truth, weights * (fold != out))[1][:, fold == out]
    team = to_list(workers[able[_pick(said, truth, weights)[0]]])
    shares = np.average(right, axis=1, weights=weights)
    ends = score_interval(shares, n_units / np.mean(weights**2), critical_value(0.95))
    figures = np.column_stack([shares, *ends]).tolist()
    return tuple(Team(tuple(team[: at + 1]), *row) for at, row in enumerate(figures))


def _pick(said: Values, truth: Values, weights: Floats) -> tuple[list[int], Values]:
    """Add the worker who helps most on the tasks that have weight, three times.

    It also returns [size, task]: whether the team of that size is right, by Bayes' rule.
    """
    n_classes, tasks = truth.max() + 1, np.arange(len(truth))
    tried = np.argsort(-((said == truth) @ weights), kind="stable")[:_MOST_TRIED].tolist()
    scores = np.log(np.bincount(truth, weights) + 1)
    team, right = list[int](), []

    def with_worker(worker: int) -> Floats:
        return scores + _log_confusion(said[worker], truth, weights, n_classes)[said[worker]]

    def merit(worker: int) -> tuple[float, float]:
        proba = softmax(with_worker(worker), axis=1)
        return weights @ (proba.argmax(axis=1) == truth), weights @ proba[tasks, truth]

    for _ in range(min(_LARGEST, len(tried))):
        team.append(max((x for x in tried if x not in team), key=merit))
        scores = with_worker(team[-1])
        right.append(scores.argmax(axis=1) == truth)
    return team, np.array(right)


def _log_confusion(said: Values, truth: Values, weights: Floats, n_classes: int) -> Floats:
    """[code, true], pulled towards the worker's overall accuracy. No label is no evidence."""
    counts = np.bincount(said * n_classes + truth, weights, (n_classes + 2) * n_classes)
    counts = counts.reshape(-1, n_classes)[:-1]
    accuracy = (counts.trace() + 1) / (counts.sum() + 2)
    even = np.where(np.eye(*counts.shape), accuracy, (1 - accuracy) / n_classes)
    smoothed = counts + _PSEUDO_LABELS * even
    return np.vstack([np.log(smoothed / smoothed.sum(axis=0)), np.zeros(n_classes)])
