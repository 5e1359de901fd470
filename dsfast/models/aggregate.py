"""Fitting any method to labels in this process."""

from typing import Any

import numpy as np

from .. import _core
from .._utils.checks import aligned, distributions, probabilities
from .._utils.types import Floats
from .._utils.values import index_of, preview, to_list
from ..em.local import blank_posteriors, local_shards, require_room
from ..em.shards import LocalShards, Progress
from ..labels.gold import encode_gold, impose_gold
from ..labels.matrix import LabelMatrix, as_label_matrix, sizes_of
from ..methods import METHODS, all_options, create_method
from ..methods.projected_em import TINY
from .fitting import fit_model
from .model import Model
from .result import Result, notes_on_labels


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
    method : {methods}
    max_iter, tol : when to stop. Each method has its own defaults; tol=0 runs max_iter times.
    gold : a mapping from task to its known label
    init : where to start: a Model, float[task, class] of probabilities, or float[worker] of
        accuracies. projected_em also takes "votes", "moments" and "moments_plug_in".
    n_threads : the result has the same bits at any number
    progress : called with (iteration, max_iter) after each iteration, anew for each start
    **options : the method's own
    {options}
    """
    votes = as_label_matrix(votes)
    options.update(max_iter=max_iter, tol=tol, init=init if isinstance(init, str) else None)
    chosen = create_method(method, options, votes.classes)
    require_room(chosen, votes._pairs, votes.n_tasks)
    gold_codes, gold_notes = encode_gold(gold, votes.tasks, votes.classes)
    proba = blank_posteriors(votes, votes.n_classes)
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of (iteration, max_iter), not {progress!r}")
    given_start = None
    if init is not None and not isinstance(init, str):
        if not chosen.takes_start:
            raise TypeError(f"the method {method!r} has a start of its own, so it takes no init")
        given_start = "model" if isinstance(init, Model) else "given"
    shards = local_shards(votes, gold_codes, proba, given_start, progress)
    if given_start:
        _write_start(init, votes, shards)
        impose_gold(proba, gold_codes)
    with shards.threads(n_threads):
        model, fit = fit_model(chosen, shards, votes.classes)
    notes = notes_on_labels(sizes_of(votes)) + gold_notes
    return Result(votes, proba, gold_codes, model, fit, notes)


aggregate.__doc__ = (aggregate.__doc__ or "").format(
    methods=", ".join(METHODS),
    options="\n    ".join(
        f"    {name} ({', '.join(methods)}) : {option.meaning}"
        for name, (option, methods) in all_options().items()
        if name not in ("max_iter", "tol", "init")
    ),
)


def _write_start(init: Any, votes: LabelMatrix, shards: LocalShards) -> None:
    init = aligned(aligned(init, "init", votes.workers), "init", votes.tasks, votes.classes)
    if isinstance(init, Model):
        start = _model_start(init, votes)
    elif (start := probabilities(init, "init")).shape == (votes.n_workers,):
        if votes.n_classes > 1:
            even = np.full(votes.n_classes, 1 / votes.n_classes)
            shards.sum(_core.kernels.one_coin_step, start.clip(TINY, 1 - TINY), even, True)
        return
    elif start.ndim == 2:
        start = distributions(start, "init", shards.proba.shape)
    else:
        raise ValueError(
            f"init must have the shape {shards.proba.shape} of tasks x classes, or hold "
            f"{votes.n_workers} workers' accuracies, not the shape {start.shape}"
        )
    shards.proba[votes._row_task] = start[votes._row_task]


def _model_start(model: Model, votes: LabelMatrix) -> Floats:
    index = index_of(model.classes)
    if unknown := [value for value in to_list(votes.classes) if value not in index]:
        raise ValueError(f"the model given as init lacks the class {preview(unknown)}")
    start = model.predict(votes).proba[:, [index[value] for value in to_list(votes.classes)]]
    start += TINY  # all of a task's probability may lie on classes that these labels lack
    return start / start.sum(axis=1, keepdims=True)
