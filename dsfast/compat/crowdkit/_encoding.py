"""A frame of answers as codes, and the way back from codes to pandas."""

from typing import Any, NamedTuple

import numpy as np

from ..._core.encode import encode_integers
from ..._core.tally import count_votes, first_best
from ..._utils.checks import count_within_limit
from ..._utils.extras import import_extra
from ..._utils.memory import require_memory
from ..._utils.types import Codes, Floats, Values
from ..._utils.values import sort_order
from ...labels.columns import encode_column

pd = import_extra("pandas", "pandas")

SORTS_GROUPS = int(pd.__version__.partition(".")[0]) < 3
"""crowd-kit's order comes from pandas: sorted before version 3, and then as first seen."""


class FrameColumn(NamedTuple):
    """Each row's position in `values`, or -1 for a missing value, and the frame's dtype."""

    name: str
    codes: Codes
    values: Values
    dtype: Any
    is_complete: bool

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def is_category(self) -> bool:
        return type(self.dtype) is pd.CategoricalDtype

    def to_array(self, positions: Any = None) -> Any:
        """The values at these positions, in the frame's dtype."""
        values = self.values
        if not isinstance(self.dtype, np.dtype):
            values = pd.array(values, self.dtype)
        return values.copy() if positions is None else values.take(positions)

    def to_index(self, positions: Any = None) -> Any:
        """The same as an index, in which objects of one plain type take that type."""
        index = pd.Index(self.to_array(positions), name=self.name, copy=False, tupleize_cols=False)
        return index.infer_objects() if self.values.dtype == index.dtype == object else index

    def sorted_order(self) -> Values:
        return self.to_array().argsort() if self.is_category else sort_order(self.values)

    def reordered(self, order: Values) -> "FrameColumn":
        code_of = np.full(self.size + 1, -1, np.int32)
        code_of[order] = np.arange(len(order))
        return self._replace(codes=code_of.take(self.codes), values=self.values[order])


class EncodedFrame(NamedTuple):
    """The three columns, numbered in order of first appearance. They share nothing with a frame."""

    task: FrameColumn
    worker: FrameColumn
    label: FrameColumn

    def tally(self, weights: Floats | None = None) -> Floats:
        """[task, class]: the votes. `weights` has each worker's, and then a missing worker's."""
        task, worker, label = self
        require_memory(
            32 * (task.size + worker.size) * label.size,
            f"{task.size:,} tasks, {worker.size:,} workers and {label.size:,} classes",
        )
        return count_votes(task.codes, label.codes, task.size, label.size, worker.codes, weights)

    def all_vote(self) -> bool:
        """Whether every row has a task and a label."""
        return self.task.is_complete and self.label.is_complete

    def has_votes(self) -> bool:
        return self.task.size > 0 if self.all_vote() else bool(self.tally().any())


def encode(data: Any) -> EncodedFrame:
    if not isinstance(data, pd.DataFrame):
        raise TypeError(f"data must be a pandas DataFrame, not a {type(data).__name__}")
    return EncodedFrame(*(_encode(data[name], name) for name in EncodedFrame._fields))


def _encode(series: Any, name: str) -> FrameColumn:
    if series.ndim != 1:
        raise ValueError(f"data has several columns named {name!r}")
    dtype = series.dtype
    is_numpy = isinstance(dtype, np.dtype)
    if is_numpy and dtype == np.int64:  # the usual case needs none of encode_column's care
        count_within_limit(len(values := np.ascontiguousarray(series.values)), "rows")
        codes, first_rows = encode_integers(values)
        return FrameColumn(name, codes, values.take(first_rows), dtype, True)
    is_arrow_text = isinstance(dtype, pd.StringDtype) and dtype.storage != "python"
    if is_arrow_text or (is_numpy and dtype.kind != "O"):
        codes, values, present = encode_column(series, name)
    else:  # dsfast's own encoder refuses mixtures, such as 1 and "1", that crowd-kit takes
        codes, distinct = pd.factorize(series.values if is_numpy else series.array)
        values = np.asarray(distinct, object)
        return FrameColumn(name, codes.astype(np.int32), values, dtype, codes.min(initial=0) == 0)
    if present is not None:
        codes = np.where(present, present.cumsum() - 1, -1).astype(np.int32)[codes]
    return FrameColumn(name, codes, values, dtype, present is None)


def vote_order(encoded: EncodedFrame, is_weighted: bool = False) -> tuple[Any, Any]:
    """The codes of the tasks and classes that have votes, or None for all as they are."""
    task, _, label = encoded
    is_sorted = is_weighted or SORTS_GROUPS

    def in_order(column: FrameColumn) -> Values:
        return column.sorted_order() if is_sorted or column.is_category else np.arange(column.size)

    if encoded.all_vote():
        as_seen = not (is_sorted or task.is_category or label.is_category)
        return (None, None) if as_seen else (in_order(task), in_order(label))
    voting = (task.codes >= 0) & (label.codes >= 0)
    cells = task.codes[voting].astype(np.int64) * label.size + label.codes[voting]
    codes, first_rows = encode_integers(cells)
    by_count = cells[first_rows][np.argsort(-np.bincount(codes), kind="stable")]
    orders: list[Values] = []
    for column, used in zip((task, label), np.divmod(by_count, max(label.size, 1)), strict=True):
        order = pd.unique(used)  # where some have no vote, a plain vote ranks the rest by count
        if is_weighted or len(order) == column.size:
            ranked = in_order(column)
            order = ranked[np.isin(ranked, order)]
        orders.append(order)
    return orders[0], orders[1]


def winners_of(scores: Floats, classes: Values | None) -> Codes:
    """Each task's best class. A tie goes to the first of `classes`, which is all if None."""
    order = np.arange(scores.shape[1]) if classes is None else classes
    return first_best(scores, order.astype(np.int32))


def is_nullable(dtype: Any) -> bool:
    """Whether this is one of pandas' masked dtypes, such as Int64, which spread to results."""
    return isinstance(dtype, pd.api.extensions.ExtensionDtype) and dtype.kind in "biuf"


def as_series(values: Any, name: str) -> Any:
    if isinstance(values, pd.Series):
        return values
    if not isinstance(values, dict):
        raise TypeError(f"{name} must be a pandas Series, not a {type(values).__name__}")
    return pd.Series(values)


def labels_series(tasks: Any, labels: Any) -> Any:
    return pd.Series(labels, tasks, name="agg_label", copy=False)
