"""Running a method in this process: what a first fit and an online update have in common."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._checks import whole_number
from ._core.shard import Pairs
from ._crowd import LocalCrowd
from ._gold import gold_classes, gold_mapping, match_gold, unmatched_gold_note
from ._label_matrix import LabelMatrix
from ._memory import require_memory
from ._method import Method, Run, run_method
from ._types import Codes, Floats, Values
from ._values import counted


def encode_gold(gold: Any, tasks: Values, classes: Values) -> tuple[Codes | None, list[str]]:
    """Each task's true class or -1, if there is any gold, and a note on gold that is unused."""
    by_task = {} if gold is None else gold_classes(gold_mapping(gold), classes)
    if not by_task:
        return None, []
    codes, n_found = match_gold(by_task, tasks)
    return codes, unmatched_gold_note(by_task, n_found)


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


def impose_gold(proba: Floats, gold: Codes | None) -> None:
    if gold is not None:
        known = np.flatnonzero(gold >= 0)
        proba[known] = 0
        proba[known, gold[known]] = 1


def fit_locally(
    method: Method, crowd: LocalCrowd, n_threads: Any, progress: Callable[..., object] | None = None
) -> Run:
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of (iteration, max_iter), not {progress!r}")
    crowd.progress = progress
    with crowd.threads(whole_number(n_threads, "n_threads", 1)):
        return run_method(method, crowd)
