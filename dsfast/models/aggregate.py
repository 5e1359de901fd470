"""Fitting any method to labels in this process."""

from typing import Any

import numpy as np

from .. import _core
from .._utils.checks import aligned, distributions, probabilities
from .._utils.types import Floats
from .._utils.values import index_of, preview, to_list
from ..em.local import blank_posteriors, require_room, rows_to_fit
from ..em.shards import LocalShards, Progress
from ..labels.gold import encode_gold, impose_gold
from ..labels.joined import notes_on_classes
from ..labels.matrix import LabelMatrix, as_label_matrix, sizes_of
from ..methods import METHODS, all_options, method_for
from ..methods.projected_em import TINY
from .fitting import fit_model
from .model import Model
from .ratings import on_scale, snapped_labels
from .result import Result, notes_on_labels


def aggregate(
    votes: Any,
    method: str = "auto",
    *,
    max_iter: int | None = None,
    tol: float | None = None,
    gold: Any = None,
    audit: Any = None,
    classifier: Any = None,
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
    audit : the same, for tasks that you promise are a random sample, as from `draw_audit`. It
        corrects the answers, and `result.audit` then has figures with intervals.
    classifier : out-of-fold probabilities to join to the votes: float[task, class], or a frame
        with a column for each class, and its tasks as the index or in a column "task"
    init : where to start: a Model, float[task, class] of probabilities, or float[worker] of
        accuracies. projected_em also takes "votes", "moments" and "moments_plug_in".
    n_threads : the result has the same bits at any number
    progress : called with (iteration, max_iter) after each iteration, anew for each start
    **options : the method's own
    {options}
    """
    votes = as_label_matrix(votes)
    options.update(max_iter=max_iter, tol=tol, init=init if isinstance(init, str) else None)
    chosen, classes = method_for(method, options, votes.classes, votes._order)
    votes, exact_gold = on_scale(chosen, classes, votes), gold
    gold, audit = (
        snapped_labels(chosen, classes, x, name) for x, name in [(gold, "gold"), (audit, "audit")]
    )
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of (iteration, max_iter), not {progress!r}")
    revision = None
    if audit is not None or classifier is not None:
        from .revision import Revision  # which most fits need not import

        revision = Revision(votes, audit, classifier)
    gold, gold_codes, gold_notes = encode_gold(gold, votes._tasks, votes.classes)
    given_start = start = None
    if init is not None and not isinstance(init, str):
        if not chosen.takes_start:
            raise TypeError(f"the method {method!r} has a start of its own, so it takes no init")
        given_start = "model" if isinstance(init, Model) else "given"
        start = _checked_start(init, votes)
    if isinstance(start, np.ndarray) and start.ndim == 2:  # equal tasks may then start apart
        rows = votes._rows.split(np.arange(votes.n_tasks))
    else:
        rows = rows_to_fit(chosen, votes, gold_codes)
    require_room(chosen, rows.pairs, rows.size)
    proba = blank_posteriors(rows, votes.n_classes)
    names: Any = {"tasks": votes._tasks, "workers": votes.workers}
    shards = LocalShards(
        rows, gold_codes, proba, given_start=given_start, progress=progress, **names
    )
    if start is not None:
        _write_start(start, votes, shards, proba)
        impose_gold(proba, None if gold_codes is None else rows.by_row(gold_codes))
    notes = notes_on_labels(sizes_of(votes), votes._workers, audit is not None) + gold_notes
    if type(votes) is LabelMatrix:  # a file's reader has warned already
        notes += notes_on_classes(votes._classes, votes._order)
    shards.is_final = revision is None
    with shards.threads(n_threads):
        model, fit = fit_model(chosen, shards, votes.classes)
        if revision:
            return revision.result(shards, proba, gold, gold_codes, model, fit, notes)
    result = Result(votes._tasks, rows, proba, gold_codes, model, fit, notes)
    if chosen.is_rating:
        result._rate(model._score(votes, rows)[1], exact_gold)
    return result


aggregate.__doc__ = (aggregate.__doc__ or "").format(
    methods=", ".join(METHODS),
    options="\n    ".join(
        f"    {name} ({', '.join(methods)}) : {option.meaning}"
        for name, (option, methods) in all_options().items()
        if name not in ("max_iter", "tol", "init")
    ),
)


def _checked_start(init: Any, votes: LabelMatrix) -> Model | Floats:
    if isinstance(init, Model):
        index = index_of(init.classes)
        if unknown := [value for value in to_list(votes.classes) if value not in index]:
            raise ValueError(f"the model given as init lacks the class {preview(unknown)}")
        return init
    init = aligned(aligned(init, "init", votes.workers), "init", votes.tasks, votes.classes)
    start, shape = probabilities(init, "init"), (votes.n_tasks, votes.n_classes)
    if start.ndim == 2:
        return distributions(start, "init", shape)
    if start.shape != (votes.n_workers,):
        raise ValueError(
            f"init must have the shape {shape} of tasks x classes, or hold "
            f"{votes.n_workers} workers' accuracies, not the shape {start.shape}"
        )
    return start


def _write_start(
    start: Model | Floats, votes: LabelMatrix, shards: LocalShards, proba: Floats
) -> None:
    if isinstance(start, Model):
        index = index_of(start.classes)
        columns = [index[value] for value in to_list(votes.classes)]
        # All of a task's probability may lie on classes that these labels lack.
        scored = start._score(votes, shards.rows)[0][:-1, columns] + TINY
        proba[:-1] = scored / scored.sum(axis=1, keepdims=True)
    elif start.ndim == 2:
        proba[:-1] = shards.rows.by_row(start)
    elif votes.n_classes > 1:
        even = np.full(votes.n_classes, 1 / votes.n_classes)
        shards.sum(_core.kernels.one_coin_step, start.clip(TINY, 1 - TINY), even, True)
