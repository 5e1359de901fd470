"""A fit's sufficient statistics, and the figures that every method derives from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.shard import Counts, Pairs
from .._utils.types import Flags, Floats, Values

Stats = Mapping[str, Any]
"""All that a model keeps: sums over tasks, by name. Each is a `Counts`, a `CellCounts`, an array
by worker or a number. Every method keeps "correct": the expected right labels of each pair, and
tasks by class."""

Shapes = tuple[tuple[int, ...], ...]
"""The shapes of one statistic's arrays: two for a `Counts`, three for cells, and otherwise one."""

SCALAR: Shapes = ((),)
NO_CELLS: Shapes = ((0,),) * 3
"""In a layout it stands for any number of them."""


@dataclass(frozen=True)
class CellCounts:
    """The expected labels of the pairs and true classes that occur together. These may repeat."""

    pair: Values
    true: Values
    count: Floats

    def where(self, kept: Flags) -> "CellCounts":
        return CellCounts(self.pair[kept], self.true[kept], self.count[kept])

    def __add__(self, other: "CellCounts") -> "CellCounts":
        return CellCounts(*map(np.append, to_arrays(self), to_arrays(other)))


def counts_shapes(pairs: Pairs, n_columns: int, n_states: int) -> Shapes:
    return (pairs.size, n_columns), (n_states,)


def to_arrays(statistic: Any) -> tuple[Floats, ...]:
    if isinstance(statistic, CellCounts):
        return statistic.pair, statistic.true, statistic.count
    if isinstance(statistic, Counts):
        return statistic.by_pair, statistic.by_state
    return (np.asarray(statistic, float),)


def from_arrays(*arrays: Floats) -> Any:
    if len(arrays) == 3:
        return CellCounts(arrays[0].astype(np.int64), arrays[1].astype(np.int64), arrays[2])
    if len(arrays) == 2:
        return Counts(arrays[0], arrays[1])
    [array] = arrays
    return array if array.ndim else float(array)


def enlarged(statistic: Any, shapes: Shapes) -> Any:
    """With zeros at the end of each axis."""
    if isinstance(statistic, CellCounts):
        return statistic
    arrays = tuple(map(np.zeros, shapes))
    for array, own in zip(arrays, to_arrays(statistic), strict=True):
        array[tuple(map(slice, own.shape))] = own
    return from_arrays(*arrays)


def count_tasks(stats: Stats) -> float:
    return float(stats["correct"].by_state.sum())


def sum_by_worker(pairs: Pairs, by_pair: Floats) -> Floats:
    return np.bincount(pairs.worker, by_pair, pairs.n_workers).astype(float, copy=False)


def worker_accuracy(pairs: Pairs, stats: Stats) -> Floats:
    """Each worker's expected share of right labels. NaN for one without labels."""
    return share_correct(pairs, stats["correct"].by_pair[:, 0])


def share_correct(pairs: Pairs, by_pair: Floats) -> Floats:
    right = sum_by_worker(pairs, by_pair).clip(0)
    return np.minimum(right / np.where(pairs.worker_count > 0, pairs.worker_count, np.nan), 1)


def typical_accuracy(pairs: Pairs, stats: Stats) -> float:
    """The crowd's accuracy by Laplace's rule, which is what a new worker is taken to have."""
    return min(float(stats["correct"].by_pair.sum() + 1) / (pairs.n_labels + 2), 1 - 1e-12)


def accuracy_with_newcomer(pairs: Pairs, stats: Stats) -> Floats:
    """Each worker's accuracy and then a new worker's, which those without labels share."""
    accuracy = np.append(worker_accuracy(pairs, stats), np.nan)
    return np.nan_to_num(accuracy, nan=typical_accuracy(pairs, stats))


def one_coin_table(pairs: Pairs, accuracy: Floats, width: int) -> Floats:
    """[pair, true]: the accuracy where the label is right, and else an even share of the rest."""
    right = accuracy.take(pairs.worker)
    table = ((1 - right) / max(pairs.n_classes - 1, 1)).repeat(width).reshape(pairs.size, width)
    table[np.arange(pairs.size), pairs.label] = right
    return table


def log_odds(accuracy: Any, n_classes: int) -> Floats:
    """What a one-coin worker's label adds to its class."""
    return np.log(accuracy * (n_classes - 1) / (1 - accuracy))
