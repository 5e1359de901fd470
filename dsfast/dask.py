"""Aggregating a Dask frame: the partitions stay on the workers, and only counts come back."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import count
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from . import _core
from ._core.shard import Pairs, realigned
from ._em.method import Method
from ._em.posteriors import Listed, blank_lists, blank_posteriors
from ._em.shards import Kernel, Part, Shards, add, shard_of
from ._labels.cells import listed, read_labels
from ._labels.classes import Classes, declared_classes, find_classes
from ._labels.coded import DUPLICATES, Coded, Sizes, assemble
from ._labels.columns import encode_column, ordered_categories
from ._labels.known import Known
from ._labels.layouts import check_column_names, from_columns, from_triples
from ._labels.rows import Rows, gathered_pairs, pair_keys
from ._labels.scores import are_scores, sum_misses
from ._methods.registry import METHODS
from ._model.fitting import Fitted, Labels, fit_labels
from ._model.prediction import Prediction
from ._model.result import FitSummary
from ._utils.checks import one_of
from ._utils.libraries import import_extra
from ._utils.types import Codes, ColumnLike, Duplicates, Floats, Frame, MappingLike, Offsets, Values
from ._utils.values import as_array, counted, index_of, to_list
from .errors import InputTypeError, warn

__all__ = ["Result", "aggregate"]

# EBCC's random start ranks every task by its identifier, which takes them all in one place.
_METHODS = [name for name in METHODS if name != "ebcc"]
_EVIDENCE = 10**6
"""The votes that are looked at to tell whether workers keep two spellings apart."""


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
    >>> result.task_frame().compute().sort_values("task")["label"].tolist()
    ['x', 'y']
    """

    def __init__(self, fitted: Fitted, partitions: _Partitions) -> None:
        super().__init__(fitted)
        self._fitted, self._partitions = fitted, partitions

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
        """
        return self._partitions.task_frame(proba, self._fitted)

    def __getattr__(self, name: str) -> Any:
        hint = "; the answers for tasks are in task_frame()" * hasattr(Prediction, name)
        raise AttributeError(f"a Dask result has no attribute {name!r}{hint}")

    def __repr__(self) -> str:
        return self._describe(counted(self._partitions.sizes.n_tasks, "task"))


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
    groups: MappingLike | None = None,
    **options: Any,
) -> Result:
    """Run `dsfast.aggregate` on a Dask frame, with the current Dask scheduler.

    Parameters
    ----------
    frame : dask.dataframe.DataFrame
        A row for each label. A task's labels may lie in any partitions.
    method : str, default "auto"
        Any method except "ebcc".
    task : hashable, default "task"
        The name of the column of tasks.
    worker : hashable, default "worker"
        The name of the column of workers.
    label : hashable, default "label"
        The name of the column of labels.
    classes : sequence, optional
        The classes and their order. By default they are the labels that occur, sorted.
    duplicates : {"keep", "first", "last", "error"}
        What to do if a worker labels a task again: keep every label, keep one, or raise an error.
    ordered : bool, default False
        Whether the classes run from low to high.
    missing : object or list, optional
        More labels that mean no answer, as in `LabelMatrix.from_triples`.
    gold, audit : dict or pandas Series, optional
        From task to known label, as in `dsfast.aggregate`.
    groups : dict or pandas Series, optional
        From each task to its group, for an audit.
    **options
        `max_iter`, `tol` and the method's own options. `init` can only be a name, and there is no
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
    if options.get("classifier") is not None or not isinstance(options.get("init"), str | None):
        raise InputTypeError(
            "a fit on Dask does not accept a classifier, and its init must be a name, such as "
            "'votes'"
        )
    one_of(method, "method", _METHODS)
    one_of(duplicates, "duplicates", DUPLICATES)
    check_column_names(list(frame.columns), (task, worker, label))
    partitions = _Partitions(frame[[task, worker, label]], classes, duplicates, ordered, missing)
    return Result(fit_labels(partitions, method, options, gold, audit, groups)[0], partitions)


class _Summary(NamedTuple):
    """What the caller needs to know of a partition, none of which grows with its tasks."""

    workers: list[Any]
    first_rows: Offsets
    classes: list[Any]
    pairs: Pairs
    sizes: Sizes
    is_ordered: bool


@dataclass(frozen=True)
class _Partition:
    """No task changes one: each makes the next, so that Dask can redo what a lost worker held."""

    votes: Coded
    rows: Rows
    """Once recoded, these have the pairs of all the partitions."""
    gold: Codes | None = None
    proba: Floats | Listed = field(default_factory=lambda: np.empty((0, 0)))
    states: dict[int, Any] = field(default_factory=dict)
    """What `map` left here, by the key of its handle."""
    reply: Any = None
    group: Codes | None = None

    def opened(self) -> Part:
        """With posteriors of its own, which may be overwritten."""
        return Part(
            self.votes.tasks, self.rows.realigned(), self.gold, self.proba.copy(), self.group
        )

    def __sizeof__(self) -> int:
        """Tells the scheduler that work should come to the partition, not the reverse."""
        kept = self.proba.nbytes * (1 + len(self.states))
        return kept + 8 * self.votes.n_labels + 24 * len(self.votes.tasks)


class _Handle:
    def __init__(self, key: int) -> None:
        self.key = key


class _Partitions(Labels, Shards):
    """From a frame of task, worker and label. Each has its own codes until `shards` is called."""

    def __init__(
        self, frame: Any, classes: Any, duplicates: Duplicates, ordered: bool, missing: Any
    ) -> None:
        frame = frame.rename(
            columns=dict(zip(frame.columns, ("task", "worker", "label"), strict=True))
        )
        frame = frame.reset_index(drop=True)  # its name could be taken for a column's
        if frame["task"].dtype.name == "category":  # whose type Dask may not know yet
            frame = frame.astype(
                {"task": frame["task"].partitions[0].compute().dtype.categories.dtype}
            )
        self._meta = frame._meta
        numbered = frame.map_partitions(_number_rows, meta=self._meta.assign(row=np.int64(0)))
        by_task, missing = numbered.shuffle("task").to_delayed(), listed(missing)
        self._parts, summaries = _advance(by_task, _encode, duplicates, missing, {})
        classes = None if classes is None else declared_classes(classes)
        if changes := self._read_labels(summaries, missing, classes):
            self._parts, summaries = _advance(by_task, _encode, duplicates, missing, changes)
        self.sizes = Sizes(*map(sum, zip(*(summary.sizes for summary in summaries), strict=True)))
        self._most_tasks = max(summary.sizes.n_tasks for summary in summaries)

        # Workers go in order of first appearance, as on one machine.
        names = [name for summary in summaries for name in summary.workers]
        order = np.argsort(np.concatenate([summary.first_rows for summary in summaries]))
        self.workers = encode_column([names[at] for at in order], "worker").values
        labels = encode_column([x for summary in summaries for x in summary.classes], "label")
        if classes is None and any(summary.is_ordered for summary in summaries):
            classes, ordered = labels.values, True
        self.classes, _ = find_classes(labels, classes, ordered)
        indexes = index_of(self.workers), self.classes.index
        found = [_own_pairs(x.pairs, x.workers, x.classes, *indexes) for x in summaries]
        worker, label, uses = map(np.concatenate, zip(*found, strict=True))
        self.pairs, _ = gathered_pairs(worker, label, uses, len(self.workers), len(self.classes))
        self.n_labels, self.n_blank = self.sizes.n_labels, self.sizes.n_blank
        self.n_tasks, self._keys = self.sizes.n_tasks - self.n_blank, count()
        self._handles: WeakValueDictionary[int, _Handle] = WeakValueDictionary()

    def _read_labels(self, summaries: list[_Summary], missing: Any, known: Any) -> dict[Any, Any]:
        """The labels that the rules for cells change, which depends on all the others."""
        values = encode_column(
            [x for summary in summaries for x in summary.classes], "label"
        ).values
        if known is None and any(summary.is_ordered for summary in summaries):
            known = values

        def votes() -> tuple[Values, Values, Values]:
            parts = _advance(self._parts, _first_votes, _EVIDENCE // len(summaries) + 1)[1]
            tasks, workers, labels = ([x for part in parts for x in part[at]] for at in range(3))
            codes = np.array(list(map(index_of(values).__getitem__, labels)), int)
            return encode_column(tasks, "task").codes, encode_column(workers, "worker").codes, codes

        read, note = read_labels(values, votes, missing, None if known is None else to_list(known))
        if note:
            warn(note)
        new = read.decoded()
        return {x: y for x, y in zip(to_list(values), new, strict=True) if y is None or x != y}

    def are_scores(self) -> bool:
        def misses(rising: Floats) -> Floats:
            return np.sum(_advance(self._parts, _sum_misses, rising)[1], axis=0)

        return are_scores(self.classes, self.workers, self.pairs, misses)

    def shards(self, method: Method, gold: Known) -> Shards:
        """Recode the partitions, so that all have the same pairs."""
        classes, old = method.classes, self.pairs
        if classes.values is not self.classes.values:  # a grid for continuous ratings
            labels = classes.place(self.classes.values)[0][old.label]
            self.pairs, _ = gathered_pairs(
                old.worker, labels, old.count, old.n_workers, len(classes)
            )
        method.require_room(self.pairs, self._most_tasks)
        self._is_listed, names = method.lists_classes, (self.workers, classes, self.pairs)
        self._parts, found = _advance(self._parts, _recode, *names, gold, self._is_listed)
        self.n_gold, self.own_labels = sum(found), self.pairs.worker_count
        self.may_repeat = self.sizes.n_repeats > 0
        return self

    def use_table(self) -> None:
        if self._is_listed:
            self._parts, self._is_listed = _advance(self._parts, _with_table)[0], False

    def sum(self, kernel: Kernel, *args: Any, state: Any = None) -> Any:
        first, *others = self._run(kernel, args, state, None)
        return reduce(add, others, deepcopy(first))  # a partition still holds its reply

    def map(self, kernel: Kernel, *args: Any, state: Any = None) -> Any:
        handle = _Handle(next(self._keys))
        self._run(kernel, args, state, handle.key)
        self._handles[handle.key] = handle
        return handle

    def each(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        return _advance(self._parts, _inspect, function, args)[1]

    def revise(self, function: Callable[..., Part], *args: Any) -> None:
        self._parts = _advance(self._parts, _revise, function, args)[0]

    def _run(self, kernel: Kernel, args: Any, state: Any, keep_as: int | None) -> list[Any]:
        # A compiled kernel goes by name, so that each worker uses its own instruction set.
        is_compiled = kernel.__module__ == _core.kernels.__name__
        call = kernel.__name__ if is_compiled else kernel, args, state and state.key
        self._parts, replies = _advance(self._parts, _run, *call, keep_as, set(self._handles))
        return [result for reply in replies for result in reply]

    def task_frame(self, proba: bool, fitted: Fitted) -> Any:
        import pandas as pd

        dask, classes = import_extra("dask", "dask"), fitted.model._parts.classes
        task, label = (self._meta[name].dtype for name in ("task", "label"))
        if classes.values is not self.classes.values:
            label = classes.values.dtype
        if label.name == "category":
            label = pd.CategoricalDtype(classes.values, label.ordered)
        nothing, dtypes = from_columns([[], [], []]), {"task": task, "label": label}
        room = blank_posteriors(nothing.rows, len(classes))
        blank = Prediction(nothing.tasks, nothing.rows, classes, room)
        given = dask.delayed(_Arguments((fitted,)), traverse=False)
        frames = [dask.delayed(_answers)(part, proba, given, dtypes) for part in self._parts]
        meta = blank.task_frame(proba=proba).astype(dtypes)
        return import_extra("dask.dataframe", "dask").from_delayed(frames, meta, verify_meta=False)


def _advance(parts: Any, step: Any, *args: Any) -> tuple[Any, list[Any]]:
    """Each partition's step(partition, *args), held on the cluster, and their replies."""
    dask = import_extra("dask", "dask")
    shared = dask.delayed(_Arguments(args), traverse=False)
    parts = dask.persist(*(dask.delayed(_apply)(step, part, shared) for part in parts))
    return parts, list(dask.compute(*(part.reply for part in parts)))


class _Arguments:
    """Hides values from Dask, which would take a tuple that starts with a function for a task."""

    def __init__(self, values: tuple[Any, ...]) -> None:
        self.values = values


def _apply(step: Any, part: Any, arguments: _Arguments) -> _Partition:
    return step(part, *arguments.values)


def _number_rows(frame: Any, partition_info: Any = None) -> Any:
    """A shuffle forgets the order of the rows, on which `duplicates` and the last bits depend."""
    return frame.assign(row=np.arange(len(frame)) + (partition_info["number"] << 32))


def _encode(
    frame: Any, duplicates: Duplicates, missing: Any, changes: dict[Any, Any]
) -> _Partition:
    frame = frame.sort_values("row")
    task, worker, label = from_triples(
        frame["task"], frame["worker"], frame["label"], missing=missing
    )
    if changes:
        label = label.through(
            encode_column([changes.get(x, x) for x in to_list(label.values)], "label")
        )
    order = [x for x in ordered_categories(frame["label"]) or () if x not in changes]
    votes = assemble((task, worker, label), order or None, duplicates, bool(order))
    first_rows = frame["row"].to_numpy()[~frame["worker"].duplicated().to_numpy()]
    names = to_list(votes.workers), first_rows, to_list(votes.classes.values)
    return _Partition(
        votes, votes.rows, reply=_Summary(*names, votes.pairs, votes.sizes, bool(order))
    )


def _first_votes(part: _Partition, size: int) -> _Partition:
    votes = part.votes
    columns = zip(
        (as_array(votes.tasks), votes.workers, votes.classes.values), votes.triples(), strict=True
    )
    return replace(part, reply=[to_list(values[codes[:size]]) for values, codes in columns])


def _sum_misses(part: _Partition, rising: Floats) -> _Partition:
    return replace(part, reply=sum_misses(part.votes, rising))


def _own_pairs(
    pairs: Pairs, workers: list[Any], labels: list[Any], *indexes: dict[Any, int]
) -> tuple[Values, Values, Floats]:
    """A partition's pairs, as positions among all the workers and classes, and their counts."""
    worker_at, class_at = (
        np.array([index[name] for name in names], np.int64)
        for names, index in zip((workers, labels), indexes, strict=True)
    )
    return worker_at[pairs.worker], class_at[pairs.label], pairs.count


def _recode(
    part: _Partition, workers: Values, classes: Classes, pairs: Pairs, gold: Known, is_listed: bool
) -> _Partition:
    votes = part.votes.on_scale(classes)
    names = to_list(votes.workers), to_list(votes.classes.values)
    worker, label, _ = _own_pairs(votes.pairs, *names, index_of(workers), classes.index)
    keys = pair_keys(pairs.worker, pairs.label, len(classes))
    at = keys.searchsorted(pair_keys(worker, label, len(classes))).astype(np.int32)
    codes = gold.by_task(votes.tasks)
    rows = votes.rows.merged().split(codes).with_pairs(pairs, at)
    n_found = 0 if codes is None else int(np.count_nonzero(codes >= 0))
    proba = (blank_lists if is_listed else blank_posteriors)(rows, len(classes))
    return _Partition(votes, rows, codes, proba, reply=n_found)


def _with_table(part: _Partition) -> _Partition:
    return replace(part, proba=blank_posteriors(part.rows, part.rows.pairs.n_classes), reply=None)


def _run(
    part: _Partition,
    kernel: Kernel | str,
    args: tuple[Any, ...],
    state_key: int | None,
    keep_as: int | None,
    live_keys: set[int],
) -> _Partition:
    """The reply is a list of the kernel's result, unless that is kept or there are no labels."""
    if not part.votes.n_labels:
        return replace(part, reply=[])
    states = {key: state for key, state in part.states.items() if key in live_keys}
    if state_key is not None:
        states[state_key] = deepcopy(states[state_key])
        args = states[state_key], *args
    _, rows, _, proba, _ = part.opened()
    gold = None if part.gold is None else rows.by_row(part.gold)
    shard = shard_of(rows, gold, proba, 0, rows.size)
    function = getattr(_core.kernels, kernel) if isinstance(kernel, str) else kernel
    reply = [function(shard, *map(realigned, args))]
    if keep_as is not None:
        states[keep_as] = reply.pop()
    return replace(part, proba=proba, states=states, reply=reply)


def _inspect(part: _Partition, function: Callable[..., Any], args: tuple[Any, ...]) -> _Partition:
    return replace(part, reply=function(part.opened(), *args))


def _revise(part: _Partition, function: Callable[..., Part], args: tuple[Any, ...]) -> _Partition:
    new = function(part.opened(), *args)
    return replace(part, rows=new.rows, proba=new.proba, group=new.group, reply=None)


def _answers(part: _Partition, proba: bool, given: _Arguments, dtypes: dict[str, Any]) -> Any:
    [fitted] = given.values
    return Prediction(*fitted.answers(part.opened())).task_frame(proba=proba).astype(dtypes)
