"""Matching a result to its votes, and getting from it the probabilities that diagnosis needs."""

from typing import Any

import numpy as np

from .._utils.types import Floats
from .._utils.values import expanded, to_list
from ..em.local import blank_posteriors
from ..em.method import run_method
from ..em.shards import LocalShards
from ..labels.matrix import LabelMatrix
from ..methods.dawid_skene import DawidSkene
from ..models.aggregate import aggregate
from ..models.result import Result

VOTING_METHODS = ("majority", "wawa")
_MAXIMUM_LIKELIHOOD = ("dawid_skene", "projected_em")


def check_belongs(votes: LabelMatrix, result: Any) -> None:
    if not isinstance(result, Result):
        raise TypeError(
            f"result must be what dsfast.aggregate returned, not a {type(result).__name__}"
        )
    if (votes.counts != 1).any():
        raise ValueError(
            "diagnose needs a row for each task, and these votes have counts. Fit and diagnose "
            "LabelMatrix.from_dense(numpy.repeat(array, counts, axis=0))."
        )
    given, fitted = votes._pairs, result.model._pairs
    parts = {
        "tasks": [(votes.tasks, result.tasks)],
        "workers": [(votes.workers, result.workers)],
        "classes": [(votes.classes, result.classes)],
        "labels": [(getattr(given, a), getattr(fitted, a)) for a in ("worker", "label", "count")],
    }
    for name, arrays in parts.items():
        if not all(ours is theirs or np.array_equal(ours, theirs) for ours, theirs in arrays):
            raise ValueError(
                f"this result is not a fit of these votes: their {name} differ, or are in another "
                "order. Pass the votes that were given to aggregate."
            )


def posteriors(votes: LabelMatrix, result: Result) -> Floats:
    """[task, class]. Shares of a vote are no posteriors: one label would make a task certain."""
    if result.method not in VOTING_METHODS or votes.n_classes < 2:
        return result.proba
    # An answer that is certain although its vote is not can only have been gold.
    gold = (result.confidence == 1) & (result.model.predict(votes).proba != result.proba).any(1)
    known = zip(to_list(votes.tasks[gold]), to_list(result.labels[gold]), strict=True)
    return aggregate(votes, gold=dict(known)).proba


def sharpened(votes: LabelMatrix, proba: Floats, method: str) -> Floats | None:
    """The maximum-likelihood fit nearest to a cautious one, whose doubt lowers all accuracies."""
    # Dawid-Skene learns nothing from rules, since it takes no account of silence.
    if method in (*_MAXIMUM_LIKELIHOOD, "rules") or votes.n_classes < 2:
        return None
    tasks, classes = np.divmod(np.flatnonzero(proba == 1), votes.n_classes)
    gold = np.full(votes.n_tasks, -1, np.int32)
    gold[tasks] = classes
    rows = votes._rows.merged().split(gold)
    by_row = blank_posteriors(rows, votes.n_classes)
    by_row[:-1] = rows.by_row(proba)
    shards = LocalShards(rows, gold if len(tasks) else None, by_row, given_start="given")
    run_method(DawidSkene(votes.classes, {}), shards)
    return expanded(by_row, rows.of_task)
