"""Models that come from a file or from known parameters instead of a fit."""

import os
from typing import Any

import numpy as np

from .. import _model_file
from .._checks import aligned, distributions, items, probabilities, real_number
from .._core.shard import Pairs, Totals, padded_width
from .._label_matrix import declared_classes, pairs_from_keys
from .._layouts import identifiers
from .._memory import require_memory
from .._method import Method
from .._model import Model
from .._types import Floats, Values
from . import checked_prior, create_method
from .dawid_skene import hits_of


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. No code in the file is ever run."""
    name = os.fspath(path)
    try:
        saved = _model_file.read(name)
        method = create_method(saved.method, saved.options, saved.classes)
        _check_totals(method, saved)
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot load {name}: {error}") from None
    return Model(method, saved.workers, saved.classes, saved.pairs, saved.learnt)


def _check_totals(method: Method, saved: _model_file.Contents) -> None:
    shapes = {name: (t.counts.shape[1], len(t.mass)) for name, t in saved.learnt.items()}
    if shapes != method.layout(len(saved.classes)):
        raise ValueError(f"its arrays are not those of {method.name}")
    most = saved.pairs.count * (1 + 1e-6) + 1e-9
    for name in saved.learnt.keys() - method.signed:
        counts, mass = saved.learnt[name].counts, saved.learnt[name].mass
        if (counts < 0).any() or (mass < 0).any() or (counts.sum(axis=1) > most).any():
            raise ValueError(f"its counts ({name}) are negative, or more than its labels")


def one_coin_model(
    accuracy: Any, classes: Any, *, class_prior: Any = None, n_labels: float = 1e6
) -> Model:
    """A projected_em model from a mapping of each worker to a known accuracy.

    `n_labels` is how many labels each accuracy is worth against those of later updates.
    The class prior is even unless it is given.
    """
    workers, values, classes = _parameters(accuracy, "accuracy", classes)
    right = probabilities(values, "accuracy")
    if right.ndim != 1:
        raise ValueError("accuracy must hold one number for each worker")
    method = create_method("projected_em", {"projection": 0, "class_prior": class_prior}, classes)
    # Only a worker's sums matter to this model, so one pair can hold them.
    keys = np.arange(len(workers)) * len(classes)
    counts = np.full(len(workers), _weight(n_labels))
    pairs = pairs_from_keys(keys, counts, len(workers), len(classes))
    hits = Totals((right * counts)[:, None], np.zeros(len(classes)))
    return Model(method, workers, classes, pairs, {"hits": hits})


def confusion_model(
    confusion: Any, classes: Any, *, class_prior: Any = None, n_labels: float = 1e6
) -> Model:
    """A dawid_skene model from a mapping of each worker to a known matrix [true, given].

    `n_labels` is how many labels each matrix is worth against those of later updates.
    The class prior is even unless it is given.
    """
    workers, values, classes = _parameters(confusion, "confusion", classes)
    n_workers, n_classes, width = len(workers), len(classes), padded_width(len(classes))
    require_memory(32 * n_workers * n_classes * width, "the confusion matrices")
    values = [aligned(matrix, "a confusion matrix", classes, classes) for matrix in values]
    matrices = distributions(values, "confusion", (n_workers, n_classes, n_classes))
    prior = np.full(n_classes, 1 / n_classes) if class_prior is None else class_prior
    prior = np.array(checked_prior(prior, classes))
    states = Totals(np.zeros((n_workers * n_classes, width)), np.zeros(width))
    states.mass[:n_classes] = _weight(n_labels) * prior
    by_pair: Floats = matrices.transpose(0, 2, 1).reshape(-1, n_classes)
    states.counts[:, :n_classes] = by_pair * states.mass[:n_classes]
    keys = np.arange(n_workers * n_classes)
    pairs: Pairs = pairs_from_keys(keys, states.counts.sum(axis=1), n_workers, n_classes)
    method = create_method("dawid_skene", {"smoothing": 0, "class_prior": prior}, classes)
    learnt = {"hits": hits_of(pairs, states), "states": states}
    return Model(method, workers, classes, pairs, learnt)


def _parameters(mapping: Any, name: str, classes: Any) -> tuple[Values, list[Any], Values]:
    entries = list(items(mapping, name, "worker", name))
    workers = identifiers([worker for worker, _ in entries], "worker").values
    if not entries or len(workers) != len(entries):
        raise ValueError(f"{name} must name at least one worker, and each only once")
    classes = declared_classes(classes)
    if len(classes) < 2:
        raise ValueError("a model needs at least two classes")
    return workers, [value for _, value in entries], classes


def _weight(n_labels: Any) -> float:
    return real_number(n_labels, "n_labels", 1, 1e12)
