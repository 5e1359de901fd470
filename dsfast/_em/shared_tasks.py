"""On how many tasks each two of the busiest workers meet, and on how many they agree."""

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._core.links import Links
from .._core.overlap import connect
from .._core.shard import Pairs
from .._utils.types import Floats, Values
from .._utils.values import counted, preview
from .shards import Shards
from .stats import Stats

MOST_WORKERS, MOST_WITH_TIES = 256, 1024
"""The tables grow as the square of those compared, and on a panel so does the time."""


class SharedTasks(NamedTuple):
    workers: Values
    """The positions of those who were compared."""
    links: Links


def count_shared_tasks(shards: Shards, least_labels: float) -> SharedTasks:
    workers = busiest(shards.pairs.worker_count, least_labels)
    return SharedTasks(workers, Links(meeting_table(shards, workers), len(workers)))


def busiest(counts: Floats, least_labels: float) -> Values:
    """The positions of the busiest workers who have so many labels."""
    is_compared = counts >= least_labels
    if np.count_nonzero(is_compared) > MOST_WORKERS:
        # Those who tie for the last place stay or go together, whatever their order.
        last = np.partition(counts, -MOST_WORKERS)[-MOST_WORKERS]
        is_compared = counts >= last
        if np.count_nonzero(is_compared) > MOST_WITH_TIES:
            is_compared = counts > last
    return np.flatnonzero(is_compared)


def meeting_table(shards: Shards, workers: Values) -> Floats:
    """That of the kernel `count_shared_tasks`."""
    if not len(workers):
        return np.empty((0, 2))
    slots = np.full(shards.pairs.n_workers, len(workers), np.int32)
    slots[workers] = np.arange(len(workers))
    by_pair = slots.take(shards.pairs.worker)
    return shards.sum(_core.kernels.count_shared_tasks, by_pair, len(workers))


def components(size: int, first: Values, second: Values) -> Values:
    """For each of `size` nodes, the least node that a chain of these links joins it to."""
    links = np.arange(len(first), dtype=np.int32).repeat(2)
    ends = np.column_stack([first, second]).astype(np.int32).ravel()
    return connect(links, ends, size).astype(np.int64)


def group_numbers(compared: Values, root: Values) -> Values:
    """From `components`: a number from 1 that each group shares, or 0 for a worker alone."""
    return (compared[root] + 1) * (np.bincount(root)[root] > 1)


def mean_weights(pairs: Pairs, stats: Stats) -> Floats:
    """[worker]: how many times one of their labels has counted, on average."""
    counts = pairs.worker_count
    weights = np.divide(
        stats["effective_labels"], counts, out=np.ones(len(counts)), where=counts > 0
    )
    return weights.clip(1 / MOST_WITH_TIES, 1)


def name_groups(workers: Values, group: Any, most: int = 5) -> str:
    """For a note. `group` is each worker's, or 0 for none. The largest come first."""
    numbers, sizes = np.unique(group[group > 0], return_counts=True)
    shown = [
        f"({preview(workers[group == g], 20)})"
        for g in numbers[np.argsort(-sizes, kind="stable")[:most]]
    ]
    more = f" and {counted(len(numbers) - most, 'more group')}" * (len(numbers) > most)
    return ", ".join(shown) + more
