"""Running a method in this process: what a first fit and an update have in common."""

import numpy as np

from .._core.shard import Pairs
from .._labels.matrix import LabelMatrix
from .._labels.rows import Rows
from .._utils.memory import require_memory
from .._utils.types import Codes, Floats
from .._utils.values import counted
from .method import Method


def require_room(method: Method, pairs: Pairs, n_tasks: int) -> None:
    require_memory(
        method.working_memory(pairs, n_tasks),
        f"{method.name} on {counted(n_tasks, 'task')} and {counted(pairs.n_classes, 'class')}",
        "Check that the label column holds classes; projected_em and majority need least.",
    )


def rows_to_fit(method: Method, votes: LabelMatrix, gold: Codes | None) -> Rows:
    """A vote takes less time than finding the equal rows would."""
    return (votes._rows.merged() if method.can_overrule else votes._rows).split(gold)


def blank_posteriors(rows: Rows, n_classes: int) -> Floats:
    """Room for each row's posterior, and then an even one for the tasks without labels."""
    proba = np.empty((len(rows.indptr), n_classes))
    proba[-1] = 1 / max(n_classes, 1)
    return proba
