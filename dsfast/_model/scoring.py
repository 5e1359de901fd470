"""From a model's parts to its scoring rule, and from that to a scorer of the caller's values."""

from functools import partial
from typing import Any

import numpy as np

from .._core.score import Rule, Scorer
from .._em import predictors
from .._labels.matrix import is_nameless
from .._labels.scale import takes_numbers
from .._utils.checks import is_missing
from .._utils.types import Floats, Values
from .._utils.values import index_of, lookalike, preview
from ..errors import InputError
from .file import Parts


def rule_of(model: Parts) -> Rule:
    method, workers, classes, pairs, stats, correction, _ = model
    if len(classes) < 2:
        root = predictors.vote(np.ones(len(workers) + 1))
    else:
        root = method.predictor(pairs, workers, stats)
    if correction is not None:
        root = correction.predictor(root)
    scale = method.scale
    is_numeric = method.is_rating and scale is not None and takes_numbers(classes, scale)
    return predictors.build_rule(root, pairs, scale, is_numeric, silent_proba(model))


def silent_proba(model: Parts) -> Floats | None:
    """[class]: the probabilities of a task without labels, if silence is evidence."""
    method, _, classes, pairs, stats, correction, _ = model
    silent = method.silent_proba(pairs, stats) if len(classes) > 1 else None
    return silent if correction is None or silent is None else correction.of_blank(pairs, silent)


def build_scorer(rule: Rule, workers: Values, classes: Values) -> Scorer:
    known = index_of(workers)
    checks = partial(_admit_worker, known), partial(_refuse_label, classes)
    return Scorer(rule, known, index_of(classes), *checks)


def _admit_worker(known: dict[Any, int], worker: Any) -> bool:
    """Whether this new worker has a name."""
    if is_missing(worker):
        raise InputError("a worker is missing")
    if (twin := lookalike(worker, known)) is not None:
        raise InputError(
            f"the worker {worker!r} is new, but the model knows {twin!r}. Give both the same type."
        )
    return not is_nameless(worker)


def _refuse_label(classes: Values, label: Any) -> None:
    if not is_missing(label):
        raise InputError(
            f"the label {label!r} is not among the model's classes: {preview(classes, 20)}"
        )
