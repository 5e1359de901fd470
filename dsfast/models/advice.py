"""Adaptive overlap: whether a task needs another label, and whose."""

from typing import Any, NamedTuple

import numpy as np

from .._core.score import Advisor, Scorer
from .._utils.memory import require_memory
from ..em.stats import typical_accuracy
from .file import Parts
from .prediction import Answer


class Advice(NamedTuple):
    """What to do about one task.

    settled : whether its answer is sure enough
    worker : whom to ask next. None if it is settled, or if nobody available can tell it anything.
    information : what that worker's label would tell about the truth, in nats; 0 for nobody
    answer : the answer so far, as from `predict_one`
    """

    settled: bool
    worker: Any
    information: float
    answer: Answer


def build_advisor(scorer: Scorer, model: Parts) -> Advisor:
    method, _, classes, pairs, stats, correction, _ = model
    n_classes = len(classes)
    if n_classes < 2:
        raise ValueError("advice needs a model with two classes or more")
    if method.name == "rules":
        raise ValueError(
            "rules fire or abstain by themselves, so there is no advice on whom to ask"
        )
    if not method.gives_probabilities and correction is None:
        raise ValueError(
            f"{method.name} gives shares of the vote, not probabilities, so no task can be "
            "judged settled. Fit another method, or give this one an audit."
        )
    require_memory(32 * (pairs.n_workers + 1) * n_classes**2, "the confusion matrices")
    typical = typical_accuracy(pairs, stats)
    newcomer = np.where(np.eye(n_classes), typical, (1 - typical) / (n_classes - 1))
    confusion = np.vstack([method.confusion(pairs, stats), [newcomer]]).clip(1e-300)
    confusion[np.append(pairs.worker_count == 0, False)] = newcomer
    entropy = -np.einsum("wtg,wtg->wt", confusion, np.log(confusion))
    group = np.append(stats.get("group", np.zeros(pairs.n_workers)), 0)
    return Advisor(scorer, confusion, entropy, method.class_shares(stats), group)
