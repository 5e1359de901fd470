"""Counting how often pairs of workers agree, in time and memory linear in the labels."""

from typing import Any, NamedTuple

import numpy as np

from .._core.overlap import count_meetings
from .._utils.types import Floats
from .labels import FlatLabels

LEAST_SHARED = 20
"""Fewer shared tasks than this prove nothing about a pair."""

_BUDGET, _BUDGET_PER_LABEL = 30_000_000, 16


class Overlap(NamedTuple):
    """[pair] arrays: the two workers, their shared tasks, and on how many they agree."""

    first: Any
    second: Any
    shared: Any
    agreed: Any


def count_overlap(labels: FlatLabels, proba: Floats) -> tuple[Overlap, bool]:
    """The pairs that share enough tasks, and whether every pair was looked at.

    No worker may label a task twice.
    """
    labels = labels.of_workers(labels.per_worker >= LEAST_SHARED)
    # Two labels are compared when they meet at a venue, which is a task. If that is too much work,
    # the workers are cut into blocks of similar ones, and a venue is a task within a block.
    sizes, n_blocks, rank = labels.per_task, 1, None
    order: Any = slice(None)
    budget = _BUDGET + _BUDGET_PER_LABEL * len(labels)
    while (cost := sizes @ sizes) > budget:
        rank = _rank_by_mistakes(labels, proba) if rank is None else rank
        n_blocks *= int(cost // budget) + 1
        venue = (rank * n_blocks).astype(np.int64)[labels.worker] * labels.n_tasks + labels.task
        order, sizes = venue.argsort(), np.unique(venue, return_counts=True)[1]
    by_venue = np.append(0, sizes.cumsum()), labels.worker[order], labels.given[order]
    found = count_meetings(*by_venue, labels.per_worker, LEAST_SHARED)
    return Overlap(*found[np.lexsort(found.T[1::-1])].T), n_blocks == 1


def _rank_by_mistakes(labels: FlatLabels, proba: Floats) -> Any:
    """[worker] from 0 to 1, in an order that puts those with the same mistakes side by side."""
    rng, mistakes = np.random.default_rng(0), labels.where(proba.take(labels.cell) < 0.5)
    min_hashes = np.ones((6, labels.n_workers))
    for row in min_hashes:
        hashes = rng.random(labels.n_tasks)[mistakes.task]
        hashes += rng.random(labels.n_classes)[mistakes.given]
        np.minimum.at(row, mistakes.worker, hashes % 1)
    order = np.lexsort(min_hashes)
    rank = np.empty(labels.n_workers)
    rank[order] = (labels.per_worker[order].cumsum() - 1) / len(labels)
    return rank
