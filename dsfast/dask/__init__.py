"""Aggregating a Dask frame: the partitions stay on the workers, and only counts come back."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from .._em.local import require_room
from .._em.method import Fit
from .._labels.gold import gold_classes, gold_mapping, unmatched_gold_note
from .._labels.joined import notes_on_classes
from .._labels.layouts import check_column_names
from .._labels.matrix import DUPLICATES
from .._methods import METHODS, method_for
from .._model.audit.auditor import Auditor
from .._model.audit.sample import encode_audit
from .._model.fitting import fit_model
from .._model.model import Model
from .._model.prediction import Prediction
from .._model.ratings import snapped_labels
from .._model.result import FitSummary, notes_on_labels
from .._utils.checks import one_of
from .._utils.extras import import_extra
from .._utils.types import ColumnLike, Duplicates, Frame, MappingLike
from .._utils.values import counted
from ..errors import InputTypeError
from ._partitions import DaskShards, EncodedPartitions

__all__ = ["Result", "aggregate"]

# EBCC's random start ranks every task by its identifier, which takes them all in one place.
_METHODS = [name for name in METHODS if name != "ebcc"]


class Result(FitSummary):
    """A result without the arrays by task, whose answers come only from `task_frame`.

    It keeps the partitions in the cluster's memory for as long as you hold it.

    Attributes
    ----------
    workers, accuracy, offset, slope, noise : array or None
        As in `dsfast.Result`.
    method, init, n_iter, converged, history, notes, model, audit
        As in `dsfast.Result`.

    Examples
    --------
    >>> import dsfast
    >>> import dask.dataframe as dd
    >>> labels = {"task": [1, 2, 1, 2], "worker": list("aabb"), "label": list("xyxy")}
    >>> result = dsfast.dask.aggregate(dd.from_dict(labels, npartitions=2), "majority")
    >>> result.accuracy.tolist()
    [1.0, 1.0]
    """

    def __init__(
        self, shards: DaskShards, model: Model, fit: Fit, notes: list[str], gold: Any
    ) -> None:
        super().__init__(model, fit, notes)
        self._shards, self._gold = shards, gold
        self._checked: dict[Any, int] = {}

    def task_frame(self, *, proba: bool = False) -> Frame:
        """Return the answers as a lazy frame, which stays on the cluster.

        Parameters
        ----------
        proba : bool, default False
            Whether to add a column `proba_<class>` for each class.

        Returns
        -------
        dask.dataframe.DataFrame
            It has the columns of `dsfast.Result.task_frame`.

        Examples
        --------
        >>> import dsfast
        >>> import dask.dataframe as dd
        >>> labels = {"task": [1, 2, 1, 2], "worker": list("aabb"), "label": list("xyxy")}
        >>> result = dsfast.dask.aggregate(dd.from_dict(labels, npartitions=2), "majority")
        >>> result.task_frame().compute().sort_values("task")["label"].tolist()
        ['x', 'y']
        """
        return self._shards.task_frame(proba, self.model, self._checked, self._gold)

    def __getattr__(self, name: str) -> Any:
        hint = "; the answers for tasks are in task_frame()" * hasattr(Prediction, name)
        raise AttributeError(f"a Dask result has no attribute {name!r}{hint}")

    def __repr__(self) -> str:
        return self._describe(counted(self._shards.sizes.n_tasks, "task"))


def aggregate(
    frame: Frame,
    method: str = "auto",
    *,
    task: Hashable = "task",
    worker: Hashable = "worker",
    label: Hashable = "label",
    classes: ColumnLike | None = None,
    duplicates: Duplicates = "keep",
    ordered: bool = False,
    missing: object = None,
    gold: MappingLike | None = None,
    audit: MappingLike | None = None,
    **options: Any,
) -> Result:
    """Run `dsfast.aggregate` on a Dask frame, with the current Dask scheduler.

    Parameters
    ----------
    frame : dask.dataframe.DataFrame
        A row for each label. A task's labels may lie in any partitions.
    method : str, default "auto"
        Any but "ebcc".
    task : hashable, default "task"
        The name of the column of tasks.
    worker : hashable, default "worker"
        The name of the column of workers.
    label : hashable, default "label"
        The name of the column of labels.
    classes : sequence, optional
        The classes and their order. By default they are the labels that occur, sorted.
    duplicates : {"keep", "first", "last", "error"}
        If a worker labels a task again: keep every label, keep one, or refuse.
    ordered : bool, default False
        Whether the classes run from low to high.
    missing : object or list, optional
        More labels that mean no answer, as in `LabelMatrix.from_triples`.
    gold, audit : dict or pandas Series, optional
        From task to known label, as in `dsfast.aggregate`.
    **options
        `max_iter`, `tol` and the method's own. `init` can only be a name, and there is no
        `classifier`.

    Returns
    -------
    Result
        The workers' figures and the model. The answers are in its `task_frame`.

    Raises
    ------
    TypeError
        If `frame` is not a Dask frame, or the method has no such option.
    ValueError
        If a column is absent, or an argument does not match the labels.
    ImportError
        Without the dask extra.

    Examples
    --------
    >>> import dsfast
    >>> import dask.dataframe as dd
    >>> labels = {"task": [1, 2, 1, 2], "worker": list("aabb"), "label": list("xyxy")}
    >>> result = dsfast.dask.aggregate(dd.from_dict(labels, npartitions=2), "majority")
    >>> result.classes.tolist()
    ['x', 'y']
    """
    if not isinstance(frame, import_extra("dask.dataframe", "dask").DataFrame):
        raise InputTypeError(f"expected a Dask frame, not a {type(frame).__name__}")
    one_of(method, "method", _METHODS)
    one_of(duplicates, "duplicates", DUPLICATES)
    check_column_names(list(frame.columns), (task, worker, label))
    known = {} if gold is None else gold_mapping(gold)
    encoded = EncodedPartitions(frame[[task, worker, label]], classes, duplicates, ordered, missing)
    chosen, classes = method_for(
        method, options, encoded.classes, encoded.order, encoded.are_scores
    )
    encoded.put_on_scale(classes, chosen.scale)
    by_task = gold_classes(snapped_labels(chosen, classes, known, "gold"), classes)
    audit = snapped_labels(chosen, classes, audit, "audit")
    checked, notes = ({}, []) if audit is None else encode_audit(audit, encoded.classes)
    notes += notes_on_classes(classes, encoded.order)
    require_room(chosen, encoded.pairs, encoded.most_tasks)
    shards = DaskShards(encoded, by_task)
    del encoded  # frees its partitions on the cluster
    notes += unmatched_gold_note(by_task, shards.n_gold_found)
    shards.is_final = not checked
    model, fit = fit_model(method, chosen, shards, shards.classes)
    notes = notes_on_labels(shards.sizes, model, bool(checked)) + notes
    if not checked:
        return Result(shards, model, fit, notes, known)
    auditor = Auditor(shards, model, checked, by_task)
    result = Result(shards, auditor.model, fit, notes + auditor.notes, known)
    result.audit, result._checked = auditor.estimates(), checked
    result._judge_workers(auditor.correct_labels())
    return result
