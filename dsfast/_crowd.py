"""The labels as a method sees them: shards that run a kernel, and totals that add."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from math import isqrt
from typing import TYPE_CHECKING, Any

import numpy as np

from ._core.shard import Pairs, Shard, Totals
from ._types import Codes, Floats, Offsets, Values

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Kernel = Callable[..., Totals]
Progress = Callable[[int, int], object]

# A shard has its own table of counts to clear and to add, so it needs many labels for each
# row of that table. Its size depends on the data alone, and so do the bits of the result.
_SHARD_LABELS = 2**18
_LABELS_PER_PAIR = 16


class Crowd(ABC):
    """Tasks with labels, here or on a cluster.

    Each shard stores one posterior for each of its tasks, which is the result once a fit ends.
    """

    pairs: Pairs
    """Their counts include the past's."""
    workers: Values
    tasks: Values
    """Only where the tasks are all in this process."""
    n_tasks: int
    n_labels: int
    has_gold: bool = False
    given_start: str | None = None
    """What the stored posteriors hold before a fit, if anything: "given" or "model"."""
    past: Mapping[str, Totals] = {}
    """In an online update, what the model had learnt from earlier batches."""
    trust: Floats | None = None
    """In an update, each worker's weight in the vote that starts it."""
    progress: Progress | None = None

    @abstractmethod
    def total(self, kernel: Kernel, *args: Any) -> Totals:
        """Run kernel(shard, *args) on every shard, and add up the results in order."""

    def with_past(self, name: str, totals: Totals) -> Totals:
        if self.past:
            totals += self.past[name]
        return totals


class LocalCrowd(Crowd):
    """The rows of one label matrix, in this process."""

    def __init__(
        self,
        pairs: Pairs,
        rows: tuple[Offsets, Codes, Codes],
        gold: Codes | None,
        proba: Floats,
    ) -> None:
        indptr, codes, row_task = rows
        self.pairs, self.proba = pairs, proba
        self.n_tasks, self.n_labels = len(row_task), len(codes)
        self.has_gold = gold is not None
        self.shards = [
            Shard(
                pairs,
                indptr[first : stop + 1],
                codes,
                row_task[first:stop],
                None if gold is None else gold[row_task[first:stop]],
                proba,
            )
            for first, stop in pairwise(_shard_bounds(indptr, pairs.size))
        ]
        self._pool: Executor | None = None
        self._n_threads = 1

    @contextmanager
    def threads(self, n_threads: int) -> Iterator[None]:
        """Use threads within this block. None outlives it, so a later fork is safe."""
        self._n_threads = min(n_threads, len(self.shards))
        if self._n_threads > 1:
            from concurrent.futures import ThreadPoolExecutor

            self._pool = ThreadPoolExecutor(self._n_threads)
        try:
            yield
        finally:
            if self._pool:
                self._pool.shutdown(cancel_futures=True)
            self._pool = None

    def total(self, kernel: Kernel, *args: Any) -> Totals:
        if len(self.shards) == 1:
            return kernel(self.shards[0], *args)
        parts = self._parts(kernel, args)
        totals = next(parts)
        for part in parts:  # between shards, Python also notices Ctrl-C
            totals += part
        return totals

    def _parts(self, kernel: Kernel, args: tuple[Any, ...]) -> Iterator[Totals]:
        if self._pool is None:
            for shard in self.shards:
                yield kernel(shard, *args)
            return
        waiting: deque[Future[Totals]] = deque()  # kept short, since each holds a table
        for shard in self.shards:
            waiting.append(self._pool.submit(kernel, shard, *args))
            if len(waiting) > 2 * self._n_threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _shard_bounds(indptr: Offsets, n_pairs: int) -> list[int]:
    n_labels = int(indptr[-1])
    room = n_labels // max(_SHARD_LABELS, _LABELS_PER_PAIR * n_pairs)
    if room < 2:
        return [0, len(indptr) - 1]
    # Shards grow with the data as well as in number. A power of two divides evenly among threads.
    n_shards = 1 << (min(room, isqrt(4 * room)).bit_length() - 1)
    cuts = np.searchsorted(indptr, np.arange(n_shards + 1) * n_labels // n_shards)
    return sorted(set(cuts.tolist()))
