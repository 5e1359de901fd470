"""The labels as a method sees them: shards that each run a kernel, whose results add."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import pairwise
from math import isqrt
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._core.shard import Pairs, Shard
from .._labels.known import TaskGroups
from .._labels.rows import Rows
from .._utils.checks import whole_number
from .._utils.memory import require_memory
from .._utils.types import Codes, Floats, Offsets, Values
from .posteriors import Listed, blank_posteriors
from .stats import Stats

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Kernel = Callable[..., Any]
Progress = Callable[[int, int], object]

# A shard has its own table of counts to clear and to add, so it needs many labels for each
# row of that table. Its size depends on the data alone, and so do the bits of the result.
_SHARD_LABELS = 2**18
_LABELS_PER_PAIR = 16
_UNNAMED: Values = np.empty(0)
_NO_POSTERIORS: Floats = np.empty((0, 0))


class Part(NamedTuple):
    """The tasks that are in one place, with their identifiers and those without labels."""

    tasks: Values | range
    rows: Rows
    gold: Codes | None
    """By task."""
    proba: Any
    """By row, and then a spare row: a table, or until `use_table` perhaps `Listed`."""
    group: Codes | None = None
    """By task, if they have groups. The tasks of a row then share one."""

    def groups(self) -> Codes:
        return np.zeros(len(self.tasks), np.int32) if self.group is None else self.group

    def counts_without_gold(self) -> Floats:
        """[task]: how many it stands for, or 0 if it has gold."""
        return self.rows.counts_by_task() * (1.0 if self.gold is None else 1.0 * (self.gold < 0))

    def grouped(self, groups: TaskGroups) -> "Part":
        """With rows, and a table of probabilities, in which the groups can differ."""
        rows = self.rows.split(group := groups.by_task(self.tasks))
        sources = np.append(rows.by_row(self.rows.of_task), self.rows.size)
        require_memory(8 * len(sources) * self.proba.shape[1], "the groups' probabilities")
        return Part(self.tasks, rows, self.gold, self.proba[sources], group)


class Shards(ABC):
    """The tasks that have labels, in ranges, here or on a cluster.

    Each shard stores one posterior for each of its rows, which is the result once a fit ends.
    All sizes include the rows' counts.
    """

    pairs: Pairs
    """Their counts include those of previous batches."""
    own_labels: Floats
    """[worker]: their labels here, without those of previous batches."""
    workers: Values
    tasks: Values | range
    rows: Rows
    """It and `tasks` exist only where the tasks are all in this process."""
    n_tasks: int
    n_blank: int
    """The tasks without labels, which are in no shard."""
    n_labels: int
    n_gold: int
    """The tasks with gold, without their counts."""
    may_repeat = True
    """False if no worker labels a task twice."""
    given_start: str | None = None
    """What the stored posteriors hold before a fit, if anything: "given" or "model"."""
    previous: Stats = MappingProxyType({})
    """In an update, the model's statistics from previous batches."""
    start_weights: Floats | None = None
    """In an update, each worker's weight in the vote that starts it."""
    progress: Progress | None = None

    @abstractmethod
    def sum(self, kernel: Kernel, *args: Any, state: Any = None) -> Any:
        """Run kernel(shard, *args) on every shard, and `add` the results in order.

        With a `state` from `map`, each call is kernel(shard, that shard's state, *args).
        """

    @abstractmethod
    def map(self, kernel: Kernel, *args: Any, state: Any = None) -> Any:
        """As `sum`, but each result stays with its shard for as long as the handle is kept."""

    @abstractmethod
    def each(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        """function(part, *args) for every `Part`, which it leaves as it is."""

    @abstractmethod
    def revise(self, function: Callable[..., Part], *args: Any) -> None:
        """After a fit: replace every `Part` by function(part, *args), which has the same tasks."""

    @abstractmethod
    def use_table(self) -> None:
        """Before a fit: store the posteriors in a table, if they were to be listed."""

    @contextmanager
    def threads(self, n_threads: Any) -> Iterator[None]:
        """Use threads within this block, where the shards are in this process."""
        yield

    @property
    def has_gold(self) -> bool:
        return self.n_gold > 0

    def with_previous(self, name: str, statistic: Any) -> Any:
        """The statistic, to which that of previous batches is added in place."""
        return add(statistic, self.previous[name]) if self.previous else statistic


def add(total: Any, part: Any) -> Any:
    """Add what two shards returned: Counts, arrays, numbers, tuples of those, or nothing."""
    if type(total) is tuple:
        return tuple(map(add, total, part))
    if total is not None:
        total += part
    return total


class LocalShards(Shards):
    """The rows of one label matrix, in this process."""

    def __init__(
        self,
        rows: Rows,
        gold: Codes | None = None,
        proba: Floats | Listed | None = None,
        *,
        tasks: Values | range = _UNNAMED,
        workers: Values = _UNNAMED,
        previous: Stats | None = None,
        own_labels: Floats | None = None,
        start_weights: Floats | None = None,
    ) -> None:
        """`gold` is by task and `proba` by row. Without that, no kernel may store posteriors."""
        self.rows, self.pairs, self.tasks, self.workers = rows, rows.pairs, tasks, workers
        self.n_labels, self.n_tasks, self.n_blank = rows.totals()
        self.n_gold = 0 if gold is None else int(np.count_nonzero(gold >= 0))
        self.previous, self.start_weights = previous or {}, start_weights
        self.own_labels = rows.pairs.worker_count if own_labels is None else own_labels
        self._pool: Executor | None = None
        self._n_threads = 1
        self._store(gold, proba)

    def _store(self, gold: Codes | None, proba: Floats | Listed | None) -> None:
        rows = self.rows
        self.part = Part(self.tasks, rows, gold, _NO_POSTERIORS if proba is None else proba)
        by_row = None if gold is None else rows.by_row(gold)
        self._shards = [
            shard_of(rows, by_row, proba, first, stop)
            for first, stop in pairwise(_shard_bounds(rows.indptr, rows.pairs.size))
        ]

    def use_table(self) -> None:
        if isinstance(self.part.proba, Listed):
            self._store(self.part.gold, blank_posteriors(self.rows, self.pairs.n_classes))

    @contextmanager
    def threads(self, n_threads: Any) -> Iterator[None]:
        """No thread outlives the block, so a later fork is safe."""
        self._n_threads = min(whole_number(n_threads, "n_threads", 1), len(self._shards))
        if self._n_threads > 1:
            from concurrent.futures import ThreadPoolExecutor

            self._pool = ThreadPoolExecutor(self._n_threads)
        try:
            yield
        finally:
            if self._pool:
                self._pool.shutdown(cancel_futures=True)
            self._pool = None

    def sum(self, kernel: Kernel, *args: Any, state: Any = None) -> Any:
        if len(self._shards) == 1:
            return kernel(self._shards[0], *(state or ()), *args)
        return reduce(add, self._results(kernel, args, state))

    def map(self, kernel: Kernel, *args: Any, state: Any = None) -> Any:
        return list(self._results(kernel, args, state))

    def each(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        return [function(self.part, *args)]

    def revise(self, function: Callable[..., Part], *args: Any) -> None:
        part = function(self.part, *args)
        self.rows = part.rows
        self._store(part.gold, part.proba)
        self.part = part

    def _results(self, kernel: Kernel, args: tuple[Any, ...], state: Any) -> Iterator[Any]:
        """In order of shard. Between shards, Python also notices Ctrl-C."""
        calls = zip(self._shards, *([] if state is None else [state]), strict=True)
        if self._pool is None:
            for call in calls:
                yield kernel(*call, *args)
            return
        waiting: deque[Future[Any]] = deque()  # kept short, since each holds a table
        for call in calls:
            waiting.append(self._pool.submit(kernel, *call, *args))
            if len(waiting) > 2 * self._n_threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def shard_of(
    rows: Rows, gold: Codes | None, proba: Floats | Listed | None, first: int, stop: int
) -> Shard:
    """`gold` and `proba` are by row."""
    own: Any = [None if x is None else x[first:stop] for x in (rows.counts, gold, proba)]
    counts, gold, proba = own
    return Shard(
        rows.pairs,
        rows.indptr[first : stop + 1],
        rows.codes,
        counts,
        gold,
        proba,
        first,
        rows.values,
    )


def _shard_bounds(indptr: Offsets, n_pairs: int) -> list[int]:
    n_labels = int(indptr[-1])
    room = n_labels // max(_SHARD_LABELS, _LABELS_PER_PAIR * n_pairs)
    if room < 2:
        return [0, len(indptr) - 1]
    # Shards grow with the data as well as in number. A power of two divides evenly among threads.
    n_shards = 1 << (min(room, isqrt(4 * room)).bit_length() - 1)
    cuts = np.searchsorted(indptr, np.arange(n_shards + 1) * n_labels // n_shards)
    return sorted(set(cuts.tolist()))
