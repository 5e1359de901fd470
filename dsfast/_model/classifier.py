"""Joining a classifier's probabilities P to those of the votes, p.

c = softmax(power * log P)    r = c / its mean over the tasks    q = normalised(p r), mostly
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import baseline
from .._core.shard import Pairs
from .._em.shards import Part
from .._labels.classes import Classes
from .._labels.coded import with_blank_tasks
from .._labels.known import impose_gold, task_probabilities
from .._utils.memory import require_memory
from .._utils.types import Flags, Floats
from .._utils.values import as_array, expanded
from ..errors import InputError, Note

VOTES_SHARE = 0.2
"""Of the answer. It bounds the loss where the classifier shares the workers' errors."""
FLOOR = 1e-3
"""Spread over p, so that a class which the votes rule out can come back."""
LOG_POWERS = np.linspace(-5, 2.5, 11)
USELESS = 3.0
"""The nats by which the classifier must predict the votes better than their class shares do."""
_REFINEMENTS = 8


class ClassifierWeight(NamedTuple):
    power: Floats
    """[]"""
    mean: Floats
    """[class]: of c."""

    @staticmethod
    def layout(pairs: Pairs) -> list[tuple[int, ...]]:
        return [(), (pairs.n_classes,)]

    def join(self, proba: Floats, classifier: Floats, has_votes: Flags) -> Floats:
        """All by task. One without votes gets c."""
        tempered = _tempered(_logs(classifier), float(self.power))
        votes = _floored(proba)
        joint = votes * tempered / self.mean[:, None]
        joined = (1 - VOTES_SHARE) * joint / joint.sum(axis=0) + VOTES_SHARE * votes
        return np.where(has_votes, joined, tempered).T.copy()


class Classifier:
    """A caller's table for the tasks of one fit in this process. It is checked before the fit."""

    def __init__(self, table: Any, part: Part, classes: Classes) -> None:
        if not len(classes):
            raise InputError(
                "the votes have no classes. Declare the classes that the classifier uses."
            )
        tasks = as_array(part.tasks)
        require_memory(80 * len(tasks) * len(classes), "combining the classifier with the votes")
        self.table, others = task_probabilities(table, "the classifier", tasks, classes.values)
        # Tasks that only the classifier has are in no fit, and no audit could draw them.
        self.n_others, self._others = len(others), others
        self.has_votes = np.pad(part.rows.of_task < part.rows.size, (0, len(others)))

    def join(self, part: Part) -> tuple[ClassifierWeight, Part, list[Note]]:
        """The joined answers. Each stored row becomes its tasks' mean, to judge the workers by."""
        tasks, rows = with_blank_tasks(part.tasks, part.rows, self._others)
        gold, proba, has_votes = part.gold, part.proba, self.has_votes
        by_task, counts = expanded(proba, rows.of_task), rows.task_counts
        own_counts = None if counts is None else counts[has_votes]
        weight, notes = _weigh(by_task[has_votes], self.table[has_votes], own_counts)
        joined = weight.join(by_task, self.table, has_votes)
        if gold is not None:
            impose_gold(joined, gold := np.pad(gold, (0, self.n_others), constant_values=-1))
        proba[:-1] = baseline.sum_by_row(joined, rows.of_task, counts, rows.size)
        proba[:-1] /= 1 if rows.counts is None else rows.counts[:, None]
        rows, joined = rows.one_for_each(joined)
        return weight, Part(tasks, rows, gold, joined), notes


def _weigh(
    proba: Floats, classifier: Floats, counts: Floats | None
) -> tuple[ClassifierWeight, list[Note]]:
    """From the tasks with votes: the power under which those are likeliest, and notes."""
    if not len(proba):
        return ClassifierWeight(np.array(1.0), np.ones(proba.shape[1])), []
    votes, logs = _floored(proba), _logs(classifier)
    shares = np.average(votes, 1, counts)

    def log_likelihood(log_power: float) -> float:
        ratio = _tempered(logs, np.exp(log_power))
        ratio /= _mean(ratio, counts)[:, None]
        odds = np.einsum("kt,kt->t", votes, ratio) / np.einsum("k,kt->t", shares, ratio)
        return float(np.log(odds).sum() if counts is None else np.log(odds) @ counts)

    # A grid, since there may be two peaks, and then halved steps around the best.
    gain, best = max((log_likelihood(x), x) for x in LOG_POWERS)
    for step in (LOG_POWERS[1] - LOG_POWERS[0]) / 2 ** np.arange(1, 1 + _REFINEMENTS):
        nearby = np.clip([best - step, best + step], *LOG_POWERS[[0, -1]])
        gain, best = max((gain, best), *((log_likelihood(x), x) for x in nearby))
    note = Note(
        "useless_classifier",
        "The classifier agrees with the votes no more than chance could explain, so it has little "
        "effect on the answers. Check that its rows are in the order of the tasks, and its columns "
        "in the order of the classes.",
    )
    weight = ClassifierWeight(np.array(np.exp(best)), _mean(_tempered(logs, np.exp(best)), counts))
    return weight, [note] * (gain < USELESS and len(shares) > 1)


# These arrays are [class, task], since NumPy is slow along short rows.
def _floored(proba: Floats) -> Floats:
    return np.ascontiguousarray(proba.T + FLOOR / max(proba.shape[1], 1)) / (1 + FLOOR)


def _logs(classifier: Floats) -> Floats:
    logs = np.log(np.ascontiguousarray(classifier.T) + 1e-9)
    return logs - logs.max(axis=0, initial=-np.inf)


def _tempered(logs: Floats, power: float) -> Floats:
    weights = np.exp(power * logs)
    return weights / weights.sum(axis=0)


def _mean(tempered: Floats, counts: Floats | None) -> Floats:
    return np.average(tempered, 1, counts).clip(1e-100)
