"""A pure-NumPy twin of every method, written from the equations, for cross-checking.

It shares no arithmetic with the compiled core, keeps dense tables, and checks little input.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _bayesian, _default, _em, _rules, _voting
from ._labels import Array, Fit, Labels, winners

__all__ = ["Result", "aggregate"]

_METHODS: dict[str, Callable[..., Fit]] = {
    "auto": _default.auto,
    "projected_em": _em.projected_em,
    "dawid_skene": _em.dawid_skene,
    "majority": _voting.majority,
    "shrunk": _default.shrunk,
    "wawa": _voting.wawa,
    "mace": _bayesian.mace,
    "glad": _bayesian.glad,
    "ebcc": _bayesian.ebcc,
    "rules": _rules.rules,
}


@dataclass(frozen=True)
class Result:
    """The fields of `dsfast.Result` that come from arithmetic."""

    tasks: Array
    workers: Array
    classes: Array
    labels: Array
    proba: Array
    accuracy: Array
    history: Array
    n_iter: int


def aggregate(
    votes: Any, method: str = "auto", *, gold: Mapping[Any, Any] | None = None, **options: Any
) -> Result:
    """As `dsfast.aggregate`, for a LabelMatrix with two classes or more.

    `class_prior` is a sequence, and `init`, which only projected_em takes, is a name.
    """
    if method not in _METHODS:
        raise ValueError(f"method must be one of {', '.join(_METHODS)}, not {method!r}")
    if votes.n_classes < 2 or not votes.n_labels:
        raise ValueError("the reference needs labels, and at least two classes")
    if (votes.counts != 1).any():
        raise ValueError("the reference takes no counts. Repeat each row instead.")
    data = Labels(votes, gold or {})
    fit = _METHODS[method](data, **options)
    silent = 1 / data.n_classes if fit.silent is None else fit.silent
    proba = np.where(data.all_gold.any(axis=1, keepdims=True), data.all_gold, silent)
    proba[data.labelled] = fit.q
    labels = votes.classes[winners(proba)]
    if fit.silent is None and (blank := ~data.labelled & ~data.all_gold.any(axis=1)).any():
        labels = np.where(blank, None, labels)
    right = data.right(fit.q if fit.judged_by is None else fit.judged_by)
    accuracy = right / np.where(data.worker_size > 0, data.worker_size, np.nan)
    history = np.array(fit.history)
    return Result(
        votes.tasks, votes.workers, votes.classes, labels, proba, accuracy, history, fit.n_iter
    )
