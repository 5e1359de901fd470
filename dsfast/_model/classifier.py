"""Joining a classifier's probabilities P to those of the votes, p.

c = softmax(power * log P)    r = c / its mean over the tasks    q = normalised(p r), mostly
"""

from typing import NamedTuple

import numpy as np

from .._core.shard import Pairs
from .._utils.types import Flags, Floats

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


def weigh_classifier(proba: Floats, classifier: Floats) -> tuple[ClassifierWeight, list[str]]:
    """From the tasks with votes: the power under which those are likeliest, and notes."""
    if not len(proba):
        return ClassifierWeight(np.array(1.0), np.ones(proba.shape[1])), []
    votes, logs = _floored(proba), _logs(classifier)
    shares = votes.mean(axis=1)

    def log_likelihood(log_power: float) -> float:
        ratio = _tempered(logs, np.exp(log_power))
        ratio /= _mean(ratio)[:, None]
        odds = np.einsum("kt,kt->t", votes, ratio) / np.einsum("k,kt->t", shares, ratio)
        return float(np.log(odds).sum())

    # A grid, since there may be two peaks, and then halved steps around the best.
    gain, best = max((log_likelihood(x), x) for x in LOG_POWERS)
    for step in (LOG_POWERS[1] - LOG_POWERS[0]) / 2 ** np.arange(1, 1 + _REFINEMENTS):
        nearby = np.clip([best - step, best + step], *LOG_POWERS[[0, -1]])
        gain, best = max((gain, best), *((log_likelihood(x), x) for x in nearby))
    note = (
        "The classifier agrees with the votes no more than chance could explain, so it counts for "
        "little. Check that its rows are in the order of the tasks, and its columns of the classes."
    )
    weight = ClassifierWeight(np.array(np.exp(best)), _mean(_tempered(logs, np.exp(best))))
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


def _mean(tempered: Floats) -> Floats:
    return tempered.mean(axis=1).clip(1e-100)
