"""A frame's three coded columns, with what it takes to give results its dtypes and order."""

from typing import Any, NamedTuple

import numpy as np

from ..._core.encode import encode_integers
from ..._em.tally import all_vote, voting_rows
from ..._labels.columns import Column, encode_series
from ..._labels.layouts import Triples
from ..._utils.types import Values
from ..._utils.values import sort_order
from ...errors import InputError, InputTypeError
from ._pandas import SORTS_GROUPS, pd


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
    """It shares no memory with the caller's frame."""

    triples: Triples
    task: Axis
    worker: Axis
    label: Axis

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

        if all_vote(triples):
            as_seen = not (is_sorted or task.is_category or label.is_category)
            return (None, None) if as_seen else (in_order(task), in_order(label))
        voting, width = voting_rows(triples), max(len(label.values), 1)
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
