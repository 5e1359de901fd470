"""What the four classes share: a frame's coded columns, and attributes that are built on use."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ..._core.encode import encode_integers
from ..._core.tally import count_votes, first_best
from ..._labels.coded import Triples
from ..._labels.columns import Column, encode_series
from ..._utils.memory import require_memory
from ..._utils.types import Codes, Flags, Floats, Values
from ..._utils.values import sort_order
from ...errors import InputError, InputTypeError

SORTS_GROUPS = int(pd.__version__.partition(".")[0]) < 3
"""crowd-kit's order comes from pandas: sorted before version 3, and then as first seen."""


class Aggregator:
    """A pandas object costs as much to build as a small fit, and most are never read.

    A fit does its arithmetic at once, and leaves a function to wrap each result.
    """

    labels_: pd.Series
    probas_: pd.DataFrame
    _builders: Mapping[str, Callable[[], Any]] = {}

    def _publish(self, **builders: Callable[[], Any]) -> None:
        for name in builders:
            vars(self).pop(name, None)
        self._builders = {**self._builders, **builders}

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name not in self._builders:
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            return vars(self).setdefault(name, self._builders[name]())

    def __delattr__(self, name: str) -> None:
        if name not in self._builders:
            return super().__delattr__(name)
        self._builders = {key: build for key, build in self._builders.items() if key != name}
        vars(self).pop(name, None)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._builders})

    def __getstate__(self) -> dict[str, Any]:
        """Pickles and copies hold ordinary attributes only."""
        names = [*vars(self), *self._builders]
        return {name: getattr(self, name) for name in names if name != "_builders"}

    def __repr__(self) -> str:
        options = (
            f"{name}={value!r}"
            for name, value in vars(self).items()
            if not (name.startswith("_") or name.endswith("_"))
        )
        return f"{type(self).__name__}({', '.join(options)})"


class Axis(NamedTuple):
    """The distinct tasks, workers or labels, and the dtype of their column."""

    name: str
    values: Values
    dtype: Any

    @property
    def is_category(self) -> bool:
        return type(self.dtype) is pd.CategoricalDtype

    def to_array(self, positions: Values | None = None) -> Any:
        """The values at these positions, in the frame's dtype."""
        values = self.values
        if not isinstance(self.dtype, np.dtype):
            values = pd.array(values, self.dtype)
        return values.copy() if positions is None else values.take(positions)

    def to_index(self, positions: Values | None = None) -> pd.Index:
        """The same as an index, in which objects of one plain type take that type."""
        index = pd.Index(self.to_array(positions), name=self.name, copy=False, tupleize_cols=False)
        return index.infer_objects() if self.values.dtype == index.dtype == object else index

    def sorted_order(self) -> Values:
        return self.to_array().argsort() if self.is_category else sort_order(self.values)


class CodedFrame(NamedTuple):
    """Any of its columns may have missing values. It shares no memory with the caller's frame."""

    triples: Triples
    task: Axis
    worker: Axis
    label: Axis

    @property
    def all_vote(self) -> bool:
        """Whether every row has a task and a label."""
        task, _, label = self.triples
        return task.present is None and label.present is None

    @property
    def has_votes(self) -> bool:
        return len(self.task.values) > 0 if self.all_vote else bool(self._voting_rows().any())

    def _voting_rows(self) -> Flags:
        task, _, label = self.triples
        return (task.codes < len(task.values)) & (label.codes < len(label.values))

    def tally(self, weights: Floats | None = None) -> Floats:
        """[task, class]: the votes. `weights` has each worker's, and then a missing worker's."""
        task, worker, label = self.triples
        n_tasks, n_workers, n_classes = len(task.values), len(worker.values), len(label.values)
        require_memory(
            32 * (n_tasks + n_workers) * n_classes,
            f"{n_tasks:,} tasks, {n_workers:,} workers and {n_classes:,} classes",
        )
        return count_votes(task.codes, label.codes, n_tasks, n_classes, worker.codes, weights)

    def with_classes(self, classes: Values, dtype: Any, positions: Values) -> "CodedFrame":
        """With other classes, among which its own have these positions."""
        task, worker, label = self.triples
        triples = task, worker, label.recoded(classes, positions)
        return CodedFrame(triples, self.task, self.worker, Axis("label", classes, dtype))

    def vote_order(self, is_weighted: bool = False) -> tuple[Values | None, Values | None]:
        """The tasks and classes that have votes, in crowd-kit's order. None is all, as coded."""
        triples, task, _, label = self
        is_sorted = is_weighted or SORTS_GROUPS

        def in_order(axis: Axis) -> Values:
            by_value = is_sorted or axis.is_category
            return axis.sorted_order() if by_value else np.arange(len(axis.values))

        if self.all_vote:
            as_seen = not (is_sorted or task.is_category or label.is_category)
            return (None, None) if as_seen else (in_order(task), in_order(label))
        voting, width = self._voting_rows(), max(len(label.values), 1)
        cells = triples[0].codes[voting].astype(np.int64) * width + triples[2].codes[voting]
        codes, first_rows = encode_integers(cells)
        by_count = cells[first_rows][np.argsort(-np.bincount(codes), kind="stable")]
        orders: list[Values] = []
        for axis, used in zip((task, label), np.divmod(by_count, width), strict=True):
            order = pd.unique(used)  # where some have no vote, a plain vote ranks the rest by count
            if is_weighted or len(order) == len(axis.values):
                ranked = in_order(axis)
                order = ranked[np.isin(ranked, order)]
            orders.append(order)
        return orders[0], orders[1]


def read_frame(data: pd.DataFrame) -> CodedFrame:
    if not isinstance(data, pd.DataFrame):
        raise InputTypeError(f"data must be a pandas DataFrame, not a {type(data).__name__}")
    task, tasks = _read_column(data, "task")
    worker, workers = _read_column(data, "worker")
    label, classes = _read_column(data, "label")
    return CodedFrame((task, worker, label), tasks, workers, classes)


def _read_column(data: pd.DataFrame, name: str) -> tuple[Column, Axis]:
    series = data[name]
    if series.ndim != 1:
        raise InputError(f"data has several columns named {name!r}")
    column = encode_series(series, name)
    return column, Axis(name, column.values, series.dtype)


def winners_of(scores: Floats, classes: Values | None) -> Codes:
    """Each task's best class. A tie goes to the first of `classes`, which is all if None."""
    if classes is None:
        return first_best(scores, np.arange(scores.shape[1], dtype=np.int32))
    return first_best(scores, classes.astype(np.int32))


def is_nullable(dtype: object) -> bool:
    """Whether this is one of pandas' masked dtypes, such as Int64, which spread to results."""
    return isinstance(dtype, pd.api.extensions.ExtensionDtype) and dtype.kind in "biuf"


def as_series(values: pd.Series | dict[Any, Any], name: str) -> pd.Series:
    if isinstance(values, pd.Series):
        return values
    if not isinstance(values, dict):
        raise InputTypeError(f"{name} must be a pandas Series, not a {type(values).__name__}")
    return pd.Series(values)
