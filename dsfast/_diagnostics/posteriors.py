"""Matching a result to its votes, and getting from it the probabilities that diagnosis needs."""

from typing import Any, NamedTuple

import numpy as np

from .._core.score import decide
from .._em.local import blank_posteriors
from .._em.method import run_method
from .._em.shards import LocalShards
from .._labels.matrix import LabelMatrix
from .._methods import METHODS
from .._methods.dawid_skene import DawidSkene
from .._model.aggregate import aggregate
from .._model.prediction import Prediction, plain_prediction
from .._model.ratings import on_scale
from .._model.result import Result
from .._utils.types import Flags, Floats, Values
from .._utils.values import expanded, to_list
from ..errors import InputError
from .labels import FlatLabels, ratio

VOTING_METHODS = [name for name, method in METHODS.items() if not method.gives_probabilities]
PLAIN = "given probabilities"
_MAXIMUM_LIKELIHOOD = ("dawid_skene", "projected_em")
_PSEUDO_FIRINGS = 5


class Diagnosed(NamedTuple):
    """What is diagnosed. The arrays are by task, with -1 for an unknown class."""

    votes: LabelMatrix
    prediction: Prediction
    method: str
    known: Values
    """The gold and the audit."""
    checked: Values
    """The audit, or without one the gold."""
    is_revised: bool
    """Whether the probabilities are no longer the method's own."""


def match(votes: LabelMatrix, result: Any) -> Diagnosed:
    if (votes.counts != 1).any():
        raise InputError(
            "diagnose needs a row for each task, and these votes have counts. Fit and diagnose "
            "LabelMatrix.from_dense(numpy.repeat(array, counts, axis=0))."
        )
    if not isinstance(result, Result):
        votes, prediction = plain_prediction(result, votes)
        unknown = np.full(votes.n_tasks, -1)
        return Diagnosed(votes, prediction, PLAIN, unknown, unknown, True)
    has_classifier = result.model._classifier is not None
    if has_classifier:  # which may have brought tasks without labels
        votes = votes._with_blank_tasks(result.tasks[votes.n_tasks :])
    votes = on_scale(result.model._method, result.classes, votes)
    _check_belongs(votes, result)
    known, gold = (
        np.full(votes.n_tasks, -1) if x is None else x for x in (result._known, result._gold)
    )
    checked = np.where(gold < 0, known, -1) if result.audit else gold
    return Diagnosed(
        votes, result, result.method, known, checked, has_classifier or bool(result.audit)
    )


def _check_belongs(votes: LabelMatrix, result: Result) -> None:
    given, fitted = votes._pairs, result.model._pairs
    parts = {
        "tasks": [(votes.tasks, result.tasks)],
        "workers": [(votes.workers, result.workers)],
        "classes": [(votes.classes, result.classes)],
        "labels": [(getattr(given, a), getattr(fitted, a)) for a in ("worker", "label", "count")],
    }
    for name, arrays in parts.items():
        if not all(ours is theirs or np.array_equal(ours, theirs) for ours, theirs in arrays):
            raise InputError(
                f"this result is not a fit of these votes: their {name} differ, or are in another "
                "order. Pass the votes that were given to aggregate."
            )


def posteriors(answers: Diagnosed, labels: FlatLabels) -> Floats:
    """[task, class]: the result's own, unless those are known not to be probabilities."""
    votes, result, method, known, _, is_revised = answers
    if is_revised or votes.n_classes < 2:
        return result.proba
    if method in VOTING_METHODS:  # by whose shares one label would make a task certain
        is_known = known >= 0
        gold = to_list(votes.tasks[is_known]), to_list(votes.classes[known[is_known]])
        result = aggregate(votes._as_classes(), gold=dict(zip(*gold, strict=True)))
    assert isinstance(result, Result)
    if result.method == "rules" and not result.model._stats["independent_tasks"]:
        return _with_lone_rules_judged(labels.distinct, result.proba, known >= 0)
    return result.proba


def _with_lone_rules_judged(labels: FlatLabels, proba: Floats, is_known: Flags) -> Floats:
    """An answer from one rule alone is as sure as that rule is where something else checks it.

    Among dependent rules, the fit's own figure there is mostly its start, which doubts broad rules.
    """
    right = proba.take(labels.cell)
    is_checked = ((labels.per_task > 1) | is_known)[labels.task]
    usual = ratio(labels.sum_by_worker(right), labels.per_worker)
    precision = (labels.sum_by_worker(right * is_checked) + _PSEUDO_FIRINGS * usual) / (
        labels.sum_by_worker(is_checked) + _PSEUDO_FIRINGS
    )
    lone = labels.where(~is_checked & (labels.given == decide(proba)[0][labels.task]))
    judged, others = proba.copy(), proba[lone.task] + 1e-100
    others[np.arange(len(lone)), lone.given] = 0
    judged[lone.task] = others * ((1 - precision[lone.worker]) / others.sum(axis=1))[:, None]
    judged[lone.task, lone.given] = precision[lone.worker]
    return judged


def sharpened(votes: LabelMatrix, proba: Floats, method: str) -> Floats | None:
    """The maximum-likelihood fit nearest to a cautious one, whose doubt lowers all accuracies."""
    # Dawid-Skene learns nothing from rules, since it takes no account of silence.
    if method in (*_MAXIMUM_LIKELIHOOD, "rules", "ratings") or votes.n_classes < 2:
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
