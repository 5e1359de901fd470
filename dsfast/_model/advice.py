"""Adaptive overlap: whether a task needs another label, and whose."""

from typing import Any, NamedTuple

import numpy as np

from .._core.score import Advisor, Scorer
from .._em.stats import typical_accuracy
from .._utils.memory import require_memory
from ..errors import InputError
from .file import Parts
from .prediction import Answer


class Advice(NamedTuple):
    """What to do about one task, from `Model.advise`. It is a named tuple.

    Attributes
    ----------
    settled : bool
        Whether the answer has the confidence that was asked for, and is not tied.
    worker : object
        Whom to ask next. None if the task is settled, or nobody available can tell anything.
    information : float
        The mutual information of that worker's label and the true class, in nats. 0 for nobody.
    answer : Answer
        The answer so far, as from `Model.predict_one`.

    Examples
    --------
    >>> import dsfast
    >>> model = dsfast.one_coin_model({"ana": 0.65, "ben": 0.6, "cy": 0.9}, ["no", "yes"])
    >>> advice = model.advise(["ana"], ["yes"], available=["ben", "cy"])
    >>> advice.settled, advice.worker, round(advice.information, 2)
    (False, 'cy', 0.34)
    """

    settled: bool
    worker: Any
    information: float
    answer: Answer


def build_advisor(scorer: Scorer, model: Parts) -> Advisor:
    method, _, classes, pairs, stats, correction, _ = model
    n_classes = len(classes)
    if n_classes < 2:
        raise InputError("advice needs a model with two classes or more")
    if method.name == "rules":
        raise InputError(
            "rules fire or abstain by themselves, so there is no advice on whom to ask"
        )
    if not method.gives_probabilities and correction is None:
        raise InputError(
            f"{method.name} gives no probabilities, so no task can be judged settled. "
            "Fit another method, or give this one an audit."
        )
    require_memory(32 * (pairs.n_workers + 1) * n_classes**2, "the confusion matrices")
    typical = typical_accuracy(pairs, stats)
    newcomer = np.where(np.eye(n_classes), typical, (1 - typical) / (n_classes - 1))
    confusion = np.vstack([method.confusion(pairs, stats), [newcomer]]).clip(1e-300)
    confusion[np.append(pairs.worker_count == 0, False)] = newcomer
    entropy = -np.einsum("wtg,wtg->wt", confusion, np.log(confusion))
    group = np.append(stats.get("group", np.zeros(pairs.n_workers)), 0)
    return Advisor(scorer, confusion, entropy, method.class_shares(stats), group)
