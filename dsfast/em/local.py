"""Running a method in this process: what a first fit and an update have in common."""

import numpy as np

from .._core.shard import Pairs
from .._utils.memory import require_memory
from .._utils.types import Codes, Floats
from .._utils.values import counted
from ..labels.matrix import LabelMatrix
from .method import Method
from .shards import LocalShards, Progress


def require_room(method: Method, pairs: Pairs, n_tasks: int) -> None:
    require_memory(
        method.working_memory(pairs, n_tasks),
        f"{method.name} on {counted(n_tasks, 'task')} and {counted(pairs.n_classes, 'class')}",
        "Check that the label column holds classes; projected_em and majority need least.",
    )


def blank_posteriors(votes: LabelMatrix, n_classes: int) -> Floats:
    """Room for the posteriors, in which a task without labels has an even one."""
    if len(votes._row_task) == votes.n_tasks:
        return np.empty((votes.n_tasks, n_classes))
    return np.full((votes.n_tasks, n_classes), 1 / max(n_classes, 1))


def local_shards(
    votes: LabelMatrix,
    gold: Codes | None = None,
    proba: Floats | None = None,
    given_start: str | None = None,
    progress: Progress | None = None,
) -> LocalShards:
    """Without `proba`, they serve only kernels that store no posteriors."""
    return LocalShards(
        votes._pairs,
        (votes._indptr, votes._codes, votes._row_task),
        gold,
        np.empty((0, votes.n_classes)) if proba is None else proba,
        tasks=votes.tasks,
        workers=votes.workers,
        given_start=given_start,
        progress=progress,
    )
