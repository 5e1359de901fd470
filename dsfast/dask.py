"""Aggregating a Dask frame: the partitions stay on the workers, and only counts come back."""

from typing import Any

from ._checks import one_of
from ._extras import import_extra
from ._gold import gold_classes, gold_mapping, unmatched_gold_note
from ._label_matrix import DUPLICATES
from ._layouts import check_column_names
from ._method import Run, run_method
from ._model import Model
from ._partitions import DaskCrowd
from ._prediction import Prediction
from ._result import FitSummary, notes_on_labels
from ._values import counted
from .methods import METHODS, create_method

__all__ = ["Result", "aggregate"]

# EBCC's random start ranks every task by its identifier, which takes them all in one place.
_METHODS = [name for name in METHODS if name != "ebcc"]


class Result(FitSummary):
    """As `dsfast.Result`, except that the answers for tasks come only from `task_frame`."""

    def __init__(self, crowd: DaskCrowd, model: Model, run: Run, notes: list[str]) -> None:
        super().__init__(model, run, notes)
        self._crowd = crowd

    def task_frame(self, *, proba: bool = False) -> Any:
        """A Dask frame of task, label, confidence and tied; with `proba`, also proba_<class>."""
        return self._crowd.task_frame(proba)

    def __getattr__(self, name: str) -> Any:
        hint = "; the answers for tasks are in task_frame()" * (name in Prediction.__slots__)
        raise AttributeError(f"a Dask result has no attribute {name!r}{hint}")

    def __repr__(self) -> str:
        return self._describe(counted(self._crowd.sizes.n_tasks, "task"))


def aggregate(
    frame: Any,
    method: str = "auto",
    *,
    task: Any = "task",
    worker: Any = "worker",
    label: Any = "label",
    classes: Any = None,
    duplicates: str = "keep",
    gold: Any = None,
    **options: Any,
) -> Result:
    """`dsfast.aggregate` for a Dask frame, in which a task's labels may be in any partitions.

    It runs on the current Dask scheduler. `options` are max_iter, tol and the method's own.
    """
    if not isinstance(frame, import_extra("dask.dataframe", "dask").DataFrame):
        raise TypeError(f"expected a Dask frame, not a {type(frame).__name__}")
    one_of(method, "method", _METHODS)
    one_of(duplicates, "duplicates", DUPLICATES)
    check_column_names(list(frame.columns), (task, worker, label))
    known = {} if gold is None else gold_mapping(gold)
    crowd = DaskCrowd(frame[[task, worker, label]], classes, duplicates)
    chosen = create_method(method, options, crowd.classes)
    by_task = gold_classes(known, crowd.classes)
    gold_notes = unmatched_gold_note(by_task, crowd.prepare(chosen, by_task))
    run = run_method(chosen, crowd)
    model = Model(chosen, crowd.workers, crowd.classes, crowd.pairs, run.learnt)
    return Result(crowd, model, run, notes_on_labels(crowd.sizes) + gold_notes)
