"""Aggregating a Dask frame: the partitions stay on the workers, and only counts come back."""

from typing import Any

from .._utils.checks import one_of
from .._utils.extras import import_extra
from .._utils.values import counted
from ..em.local import require_room
from ..em.method import Fit
from ..labels.gold import gold_classes, gold_mapping, unmatched_gold_note
from ..labels.joined import notes_on_classes
from ..labels.layouts import check_column_names
from ..labels.matrix import DUPLICATES
from ..methods import METHODS, method_for
from ..models.audit.auditor import Auditor
from ..models.audit.sample import encode_audit
from ..models.fitting import fit_model
from ..models.model import Model
from ..models.prediction import Prediction
from ..models.ratings import snapped_labels
from ..models.result import FitSummary, notes_on_labels
from ._partitions import DaskShards, EncodedPartitions

__all__ = ["Result", "aggregate"]

# EBCC's random start ranks every task by its identifier, which takes them all in one place.
_METHODS = [name for name in METHODS if name != "ebcc"]


class Result(FitSummary):
    """As `dsfast.Result`, except that the answers for tasks come only from `task_frame`."""

    def __init__(
        self, shards: DaskShards, model: Model, fit: Fit, notes: list[str], gold: Any
    ) -> None:
        super().__init__(model, fit, notes)
        self._shards, self._gold = shards, gold
        self._checked: dict[Any, int] = {}

    def task_frame(self, *, proba: bool = False) -> Any:
        """A Dask frame of task, label, confidence and tied; with `proba`, also proba_<class>."""
        return self._shards.task_frame(proba, self.model, self._checked, self._gold)

    def __getattr__(self, name: str) -> Any:
        hint = "; the answers for tasks are in task_frame()" * hasattr(Prediction, name)
        raise AttributeError(f"a Dask result has no attribute {name!r}{hint}")

    def __repr__(self) -> str:
        return self._describe(counted(self._shards.sizes.n_tasks, "task"))


def aggregate(
    frame: Any,
    method: str = "auto",
    *,
    task: Any = "task",
    worker: Any = "worker",
    label: Any = "label",
    classes: Any = None,
    duplicates: str = "keep",
    ordered: bool = False,
    gold: Any = None,
    audit: Any = None,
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
    encoded = EncodedPartitions(frame[[task, worker, label]], classes, duplicates, ordered)
    chosen, classes = method_for(method, options, encoded.classes, encoded.order)
    encoded.put_on_scale(classes, chosen.scale)
    by_task = gold_classes(snapped_labels(chosen, classes, known, "gold"), classes)
    audit = snapped_labels(chosen, classes, audit, "audit")
    checked, notes = ({}, []) if audit is None else encode_audit(audit, encoded.classes)
    notes += notes_on_classes(classes, encoded.order)
    require_room(chosen, encoded.pairs, encoded.most_tasks)
    shards = DaskShards(encoded, by_task)
    del encoded  # frees its partitions on the cluster
    notes = notes_on_labels(shards.sizes, shards.workers, bool(checked)) + notes
    notes += unmatched_gold_note(by_task, shards.n_gold_found)
    shards.is_final = not checked
    model, fit = fit_model(chosen, shards, shards.classes)
    if not checked:
        return Result(shards, model, fit, notes, known)
    auditor = Auditor(shards, model, checked, by_task)
    result = Result(shards, auditor.model, fit, notes + auditor.notes, known)
    result.audit, result._checked = auditor.estimates(), checked
    result._judge_workers(auditor.correct_labels())
    return result
