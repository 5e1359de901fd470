"""The door to every method."""

from typing import Any

import numpy as np

from .. import _core
from .._checks import aligned, distributions, probabilities
from .._crowd import LocalCrowd, Progress
from .._fit import blank_posteriors, encode_gold, fit_locally, impose_gold, require_room
from .._label_matrix import LabelMatrix, as_label_matrix, sizes_of
from .._model import Model
from .._result import Result, notes_on_labels
from .._types import Floats
from .._values import index_of, preview, to_list
from . import create_method
from .projected_em import TINY


def aggregate(
    votes: Any,
    method: str = "auto",
    *,
    max_iter: int | None = None,
    tol: float | None = None,
    gold: Any = None,
    init: Any = None,
    n_threads: int = 1,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Infer each task's true label, and how far to trust each worker.

    Parameters
    ----------
    votes : a LabelMatrix, or a frame with the columns task, worker and label
    method : "auto", "projected_em", "dawid_skene", "majority", "shrunk", "wawa", "mace",
        "glad" or "ebcc"
    max_iter, tol : when to stop. Each method has its own defaults; tol=0 runs max_iter times.
    gold : a mapping from task to its known label
    init : where to start: a Model, float[task, class] of probabilities, or float[worker] of
        accuracies. projected_em also takes "votes", "moments" and "moments_plug_in".
    n_threads : the result has the same bits at any number
    progress : called with (iteration, max_iter) after each iteration, counting anew for each start
    **options : the method's own: projection and class_prior for projected_em; smoothing and
        class_prior for dawid_skene; weights for majority; seed and n_restarts for mace and
        ebcc; n_subtypes for ebcc
    """
    votes = as_label_matrix(votes)
    options.update(max_iter=max_iter, tol=tol, init=init if isinstance(init, str) else None)
    chosen = create_method(method, options, votes.classes)
    require_room(chosen, votes._pairs, votes.n_tasks)
    gold_codes, gold_notes = encode_gold(gold, votes.tasks, votes.classes)
    proba = blank_posteriors(votes, votes.n_classes)
    crowd = local_crowd(votes, gold_codes, proba)
    if init is not None and not isinstance(init, str):
        if not chosen.takes_start:
            raise TypeError(f"the method {method!r} does not iterate, so it takes no init")
        crowd.given_start = "model" if isinstance(init, Model) else "given"
        _write_start(init, votes, crowd)
        impose_gold(proba, gold_codes)
    run = fit_locally(chosen, crowd, n_threads, progress)
    del crowd  # frees what the method kept for each task
    model = Model(chosen, votes.workers, votes.classes, votes._pairs, run.learnt)
    notes = notes_on_labels(sizes_of(votes)) + gold_notes
    return Result(votes, proba, gold_codes, model, run, notes)


def local_crowd(votes: LabelMatrix, gold: Any, proba: Floats) -> LocalCrowd:
    crowd = LocalCrowd(votes._pairs, (votes._indptr, votes._codes, votes._row_task), gold, proba)
    crowd.tasks, crowd.workers = votes.tasks, votes.workers
    return crowd


def _write_start(init: Any, votes: LabelMatrix, crowd: LocalCrowd) -> None:
    init = aligned(aligned(init, "init", votes.workers), "init", votes.tasks, votes.classes)
    if isinstance(init, Model):
        start = _model_start(init, votes)
    elif (start := probabilities(init, "init")).shape == (votes.n_workers,):
        if votes.n_classes > 1:
            even = np.full(votes.n_classes, 1 / votes.n_classes)
            crowd.total(_core.kernels.one_coin_step, start.clip(TINY, 1 - TINY), even, True)
        return
    elif start.ndim == 2:
        start = distributions(start, "init", crowd.proba.shape)
    else:
        raise ValueError(
            f"init must have the shape {crowd.proba.shape} of tasks x classes, or hold "
            f"{votes.n_workers} workers' accuracies, not the shape {start.shape}"
        )
    crowd.proba[votes._row_task] = start[votes._row_task]


def _model_start(model: Model, votes: LabelMatrix) -> Floats:
    index = index_of(model.classes)
    if unknown := [value for value in to_list(votes.classes) if value not in index]:
        raise ValueError(f"the model given as init lacks the class {preview(unknown)}")
    start = model.predict(votes).proba[:, [index[value] for value in to_list(votes.classes)]]
    start += TINY  # all of a task's probability may lie on classes that these labels lack
    return start / start.sum(axis=1, keepdims=True)
