"""Shards that are the partitions of a Dask frame."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import count
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from .. import _core
from .._core.shard import Pairs, realigned
from .._em.local import blank_posteriors
from .._em.shards import Kernel, Part, Shards, add, shard_of
from .._labels.cells import listed, read_labels, warn
from .._labels.columns import encode_column, ordered_categories
from .._labels.gold import match_gold
from .._labels.layouts import from_triples
from .._labels.matrix import LabelMatrix, Sizes, assemble, sizes_of
from .._labels.pairs import declared_classes, order_classes, pair_keys, pairs_from_keys
from .._labels.rows import Rows
from .._labels.scale import declare_order, numbers_of, snapped_pairs
from .._labels.scores import are_scores, sum_misses
from .._model.model import Model
from .._model.prediction import Prediction
from .._utils.extras import import_extra
from .._utils.types import Codes, Duplicates, Floats, Offsets, Values
from .._utils.values import expanded, index_of, to_list

_EVIDENCE = 10**6
"""The votes that are looked at to tell whether workers keep two spellings apart."""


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

    votes: LabelMatrix
    summary: _Summary
    rows: Rows
    """Once recoded, these have the pairs of all the partitions."""
    gold: Codes | None = None
    proba: Floats = field(default_factory=lambda: np.empty((0, 0)))
    states: dict[int, Any] = field(default_factory=dict)
    """What `map` left here, by the key of its handle."""
    reply: Any = None

    def __sizeof__(self) -> int:
        """Tells the scheduler that work should come to the partition, not the reverse."""
        kept = self.proba.nbytes * (1 + len(self.states))
        return kept + 8 * self.votes.n_labels + 24 * self.votes.n_tasks


class _Handle:
    def __init__(self, key: int) -> None:
        self.key = key


class EncodedPartitions:
    """From a frame of three columns: task, worker and label. Each partition has its own codes."""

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
        self.meta = frame._meta
        numbered = frame.map_partitions(_number_rows, meta=self.meta.assign(row=np.int64(0)))
        by_task, missing = numbered.shuffle("task").to_delayed(), listed(missing)
        self.parts, summaries = _advance(by_task, _encode, duplicates, missing, {})
        classes = None if classes is None else declared_classes(classes)
        if changes := self._read_labels(summaries, missing, classes):
            self.parts, summaries = _advance(by_task, _encode, duplicates, missing, changes)
        self.sizes = Sizes(*map(sum, zip(*(summary.sizes for summary in summaries), strict=True)))
        self.most_tasks = max(summary.sizes.n_tasks for summary in summaries)

        # Workers go in order of first appearance, as on one machine.
        names = [name for summary in summaries for name in summary.workers]
        order = np.argsort(np.concatenate([summary.first_rows for summary in summaries]))
        self.workers = encode_column([names[at] for at in order], "worker").values
        labels = encode_column([x for summary in summaries for x in summary.classes], "label")
        if classes is None and any(summary.is_ordered for summary in summaries):
            classes, ordered = labels.values, True
        classes, self.order = declare_order(labels.values, classes, ordered)
        self.classes, _ = order_classes(labels, classes)
        indexes = index_of(self.workers), index_of(self.classes)
        keys = np.concatenate([_pair_keys(summary, *indexes) for summary in summaries])
        keys, at = np.unique(keys, return_inverse=True)
        counts = np.bincount(at, np.concatenate([summary.pairs.count for summary in summaries]))
        self.pairs = pairs_from_keys(keys, counts, len(self.workers), len(self.classes))
        self.scale: Floats | None = None

    def _read_labels(self, summaries: list[_Summary], missing: Any, known: Any) -> dict[Any, Any]:
        """The labels that the rules for cells change, which depends on all the others."""
        values = encode_column(
            [x for summary in summaries for x in summary.classes], "label"
        ).values
        if known is None and any(summary.is_ordered for summary in summaries):
            known = values

        def votes() -> tuple[Values, Values, Values]:
            parts = _advance(self.parts, _first_votes, _EVIDENCE // len(summaries) + 1)[1]
            tasks, workers, labels = ([x for part in parts for x in part[at]] for at in range(3))
            codes = np.array(list(map(index_of(values).__getitem__, labels)), int)
            return encode_column(tasks, "task").codes, encode_column(workers, "worker").codes, codes

        read, note = read_labels(values, votes, missing, None if known is None else to_list(known))
        warn(note)
        new = read.decoded()
        return {x: y for x, y in zip(to_list(values), new, strict=True) if y is None or x != y}

    def are_scores(self) -> bool:
        return are_scores(
            self.classes,
            self.order,
            self.workers,
            self.pairs,
            lambda rising: np.sum(_advance(self.parts, _sum_misses, rising)[1], axis=0),
        )

    def put_on_scale(self, classes: Values, scale: Any) -> None:
        """Ratings go to the nearest of these classes, unless those are their own."""
        if classes is not self.classes:
            self.pairs, _ = snapped_pairs(self.pairs, numbers_of(self.classes), scale)
            self.classes, self.scale = classes, scale


class DaskShards(Shards):
    """The partitions, recoded so that all have the same pairs."""

    def __init__(self, encoded: EncodedPartitions, gold: dict[Any, int]) -> None:
        self.pairs, self.workers, self.classes = encoded.pairs, encoded.workers, encoded.classes
        self.sizes, self._meta, self.has_gold = encoded.sizes, encoded.meta, bool(gold)
        self.n_labels, self.n_tasks = self.sizes.n_labels, self.sizes.n_tasks - self.sizes.n_blank
        self.n_blank, self.own_labels = self.sizes.n_blank, self.pairs.worker_count
        arguments = self.workers, self.classes, self.pairs, gold, encoded.scale
        self._parts, found = _advance(encoded.parts, _recode, *arguments)
        self.n_gold_found: int = sum(found)
        self._is_snapped = encoded.scale is not None
        self._keys = count()
        self._handles: WeakValueDictionary[int, _Handle] = WeakValueDictionary()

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

    def _run(self, kernel: Kernel, args: Any, state: Any, keep_as: int | None) -> list[Any]:
        # A compiled kernel goes by name, so that each worker uses its own instruction set.
        is_compiled = kernel.__module__ == _core.kernels.__name__
        call = kernel.__name__ if is_compiled else kernel, args, state and state.key
        self._parts, replies = _advance(self._parts, _run, *call, keep_as, set(self._handles))
        return [result for reply in replies for result in reply]

    def task_frame(self, proba: bool, model: Model, audit: dict[Any, int], gold: Any) -> Any:
        import pandas as pd

        dask = import_extra("dask", "dask")
        task, label = (self._meta[name].dtype for name in ("task", "label"))
        if self._is_snapped:
            label = self.classes.dtype
        dtypes = {
            "task": task,
            "label": pd.CategoricalDtype(self.classes, label.ordered)
            if label.name == "category"
            else label,
        }
        nothing = LabelMatrix.from_triples([], [], [])
        room = blank_posteriors(nothing._rows, len(self.classes))
        blank = Prediction(
            nothing.tasks, nothing._rows, self.classes, room, scale=model._method.scale
        )
        given = dask.delayed(_Arguments((model, audit, gold)), traverse=False)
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
    summary = _Summary(
        to_list(votes.workers),
        first_rows,
        to_list(votes.classes),
        votes._pairs,
        sizes_of(votes),
        votes.ordered,
    )
    return _Partition(votes, summary, votes._rows, reply=summary)


def _first_votes(part: _Partition, size: int) -> _Partition:
    votes = part.votes
    columns = zip((votes.tasks, votes.workers, votes.classes), votes._triples(), strict=True)
    return replace(part, reply=[to_list(values[codes[:size]]) for values, codes in columns])


def _sum_misses(part: _Partition, rising: Floats) -> _Partition:
    return replace(part, reply=sum_misses(part.votes, rising))


def _pair_keys(summary: _Summary, workers: dict[Any, int], classes: dict[Any, int]) -> Offsets:
    worker_at = np.array([workers[name] for name in summary.workers], np.int64)
    class_at = np.array([classes[name] for name in summary.classes], np.int64)
    return pair_keys(worker_at[summary.pairs.worker], class_at[summary.pairs.label], len(classes))


def _recode(
    part: _Partition,
    workers: Values,
    classes: Values,
    pairs: Pairs,
    gold: dict[Any, int],
    scale: Floats | None,
) -> _Partition:
    votes = part.votes if scale is None else part.votes._on_scale(classes, scale)
    summary = part.summary._replace(classes=to_list(votes.classes), pairs=votes._pairs)
    keys = _pair_keys(summary, index_of(workers), index_of(classes))
    pair_at = np.searchsorted(pair_keys(pairs.worker, pairs.label, len(classes)), keys)
    by_task, n_found = match_gold(gold, votes.tasks) if gold else (None, 0)
    rows = votes._rows.merged().split(by_task)
    rows = rows._replace(pairs=pairs, codes=expanded(pair_at.astype(np.int32), rows.codes))
    proba = blank_posteriors(rows, len(classes))
    return replace(part, votes=votes, rows=rows, gold=by_task, proba=proba, reply=n_found)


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
    rows, proba = part.rows.realigned(), part.proba.copy()
    gold = None if part.gold is None else rows.by_row(part.gold)
    shard = shard_of(rows, gold, proba, 0, rows.size)
    function = getattr(_core.kernels, kernel) if isinstance(kernel, str) else kernel
    reply = [function(shard, *map(realigned, args))]
    if keep_as is not None:
        states[keep_as] = reply.pop()
    return replace(part, proba=proba, states=states, reply=reply)


def _inspect(part: _Partition, function: Callable[..., Any], args: tuple[Any, ...]) -> _Partition:
    own = Part(part.votes.tasks, part.rows.realigned(), part.gold, part.proba.copy())
    return replace(part, reply=function(own, *args))


def _answers(part: _Partition, proba: bool, given: _Arguments, dtypes: dict[str, Any]) -> Any:
    (model, audit, gold), tasks, known = given.values, part.votes.tasks, part.gold
    if audit:
        checked, _ = match_gold(audit, tasks)
        known = checked if known is None else np.maximum(known, checked)
    fitted = model.classes, part.proba.copy(), known, model._silent, model._method.scale
    prediction = Prediction(tasks, part.rows, *fitted)
    if model._method.is_rating:
        own = part.votes._rows.realigned().merged().split(part.gold)
        prediction._rate(model._score(part.votes, own)[1], gold)
    return prediction.task_frame(proba=proba).astype(dtypes)
