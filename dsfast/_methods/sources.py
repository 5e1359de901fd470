"""Who counts as one. A source is a worker, or a group of workers who copy one another."""

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._core.shard import UNLIMITED, Counts, Pairs, Shard, realigned
from .._em.shards import Kernel, Shards
from .._labels.rows import gathered_pairs
from .._utils.types import Codes, Floats, Values


class Groups(NamedTuple):
    """Arrays by worker, which a model keeps among its statistics."""

    group: Floats
    """A number that copies share, or 0."""
    worth: Floats
    """The most votes that their source's labels on one task are together worth."""


class Sources:
    """Each source has the number of its first worker, and the other members have no pairs."""

    def __init__(self, by_worker: Pairs, groups: Groups) -> None:
        self.by_worker = self.pairs = by_worker
        self.groups, self.worth = groups, np.maximum(groups.worth, 1)
        self.is_named = self.worth < UNLIMITED
        self.of_worker: Values = np.arange(by_worker.n_workers)
        self.pair_at: Codes = np.arange(by_worker.size, dtype=np.int32)
        if len(members := np.flatnonzero(groups.group)):
            _, first, at = np.unique(groups.group[members], return_index=True, return_inverse=True)
            self.of_worker[members] = members[first][at]
            own = self.of_worker[by_worker.worker], by_worker.label, by_worker.count
            self.pairs, self.pair_at = gathered_pairs(
                *own, by_worker.n_workers, by_worker.n_classes
            )

    def pooled(self, counts: Counts) -> Counts:
        """A copy of the workers' counts, by source."""
        if self.pairs is self.by_worker:
            return Counts(counts.by_pair.copy(), counts.by_state.copy())
        table = np.zeros((self.pairs.size, counts.by_pair.shape[1]))
        np.add.at(table, self.pair_at, counts.by_pair)
        return Counts(table, counts.by_state.copy())

    def pooled_by_worker(self, values: Floats) -> Floats:
        return np.bincount(self.of_worker, values, len(values)).astype(float, copy=False)

    def shared_out(self, counts: Counts) -> Counts:
        """The sources' counts by worker, in proportion to their labels."""
        if self.pairs is self.by_worker:
            return counts
        return Counts(counts.by_pair[self.pair_at] * self.shares()[:, None], counts.by_state)

    def shares(self) -> Floats:
        """[worker's pair]: its share of the labels of its source's pair."""
        return self.by_worker.count / self.pairs.count[self.pair_at]

    def shared_by_worker(self, values: Floats) -> Floats:
        if self.pairs is self.by_worker:
            return values
        totals = self.pairs.worker_count[self.of_worker].clip(1e-300)
        return values[self.of_worker] * (self.by_worker.worker_count / totals)


class _Merged(NamedTuple):
    """A shard's labels by source, and what a kernel keeps between passes over them."""

    arrays: tuple[Any, ...]
    """Its indptr, codes, counts, gold, place and weights, as a `Shard` takes them."""
    n_plain: int
    state: tuple[Any, ...] = ()


class SourceShards:
    """`sum` and `map` as in `Shards`, for compiled kernels, on the labels merged by source."""

    def __init__(self, shards: Shards, sources: Sources) -> None:
        self._shards, self._pairs, self._merged = shards, sources.pairs, None
        if sources.pairs is not shards.pairs or shards.may_repeat:
            self._merged = shards.map(_merge, sources.pairs, sources.pair_at, sources.worth)

    def sum(self, kernel: Kernel, *args: Any, state: Any = None) -> Any:
        if self._merged is None:
            return self._shards.sum(kernel, *args, state=state)
        state = state or self._merged
        return self._shards.sum(_run, self._pairs, kernel.__name__, *args, state=state)

    def map(self, kernel: Kernel, *args: Any) -> Any:
        if self._merged is None:
            return self._shards.map(kernel, *args)
        return self._shards.map(_keep, self._pairs, kernel.__name__, *args, state=self._merged)


def _merge(shard: Shard, *args: Any) -> _Merged:
    indptr, codes, place, weights, n_plain = _core.kernels.merge_sources(shard, *args)
    counts, gold = (None if x is None else x.take(place) for x in (shard.counts, shard.gold))
    return _Merged((indptr, codes, counts, gold, place, weights), n_plain)


def _run(shard: Shard, merged: _Merged, pairs: Pairs, kernel: str, *args: Any) -> Any:
    """The kernel comes by name, so that each machine of a cluster uses its own instruction set."""
    indptr, codes, counts, gold, place, weights = map(realigned, merged.arrays)
    merging = shard, place, weights, merged.n_plain
    own = Shard(pairs, indptr, codes, counts, gold, shard.proba, 0, None, *merging)
    return getattr(_core.kernels, kernel)(own, *merged.state, *args)


def _keep(shard: Shard, merged: _Merged, *args: Any) -> _Merged:
    return merged._replace(state=(_run(shard, merged, *args),))
