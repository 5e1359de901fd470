"""Counting how often pairs of workers agree, in time and memory linear in the labels."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._utils.types import Flags
from ._labels import FlatLabels

LEAST_SHARED = 20
"""Fewer shared tasks than this prove nothing about a pair."""

_BUDGET, _BUDGET_PER_LABEL = 30_000_000, 16
_CHUNK = 2_000_000


class Overlap(NamedTuple):
    """[pair] arrays: the two workers, their shared tasks, and on how many they agree."""

    first: Any
    second: Any
    shared: Any
    agreed: Any


def count_overlap(labels: FlatLabels, wrong: Flags) -> tuple[Overlap, bool]:
    """The pairs that share enough tasks, and whether every pair was looked at.

    `wrong` marks the labels that look mistaken. No worker may label a task twice.
    """
    busy = (labels.per_worker >= LEAST_SHARED)[labels.worker]
    labels, wrong = labels.where(busy), wrong[busy]
    if not len(labels):
        return Overlap(*np.zeros((4, 0), int)), True
    # Two labels are compared when they meet at a venue, which is a task. If that is too much work,
    # the workers are cut into blocks of similar ones, and a venue is a task within a block.
    venue, n_blocks, rank = labels.task.astype(np.int64), 1, None
    budget = _BUDGET + _BUDGET_PER_LABEL * len(labels)
    while (cost := (meetings := np.bincount(venue)[venue]).sum()) > budget:
        rank = _rank_by_mistakes(labels, wrong) if rank is None else rank
        n_blocks *= int(cost // budget) + 1
        block = (rank * n_blocks).astype(np.int64)[labels.worker]
        venue = np.unique(block * labels.n_tasks + labels.task, return_inverse=True)[1]
    present = _incidence(labels, venue)
    answers = _incidence(labels, venue * labels.n_classes + labels.given)
    present_t, answers_t = present.T.tocsr(), answers.T.tocsr()
    chunk = labels.sum_by_worker(meetings).cumsum() // _CHUNK
    starts = np.unique(chunk, return_index=True)[1]
    found = []
    for start, stop in zip(starts, [*starts[1:], labels.n_workers], strict=True):
        shared = (present[start:stop] @ present_t).tocoo()
        kept = (shared.data >= LEAST_SHARED) & (shared.row + start < shared.col)
        if kept.any():
            rows, columns = shared.row[kept], shared.col[kept]
            agreed = answers[start:stop] @ answers_t
            agreed.sort_indices()
            found.append([rows + start, columns, shared.data[kept], agreed[rows, columns]])
    return Overlap(*np.hstack([np.zeros((4, 0), int), *found])), n_blocks == 1


def _incidence(labels: FlatLabels, columns: Any) -> Any:
    return sparse.csr_array(
        (np.ones(len(labels), np.int32), (labels.worker, columns)),
        shape=(labels.n_workers, columns.max() + 1),
    )


def _rank_by_mistakes(labels: FlatLabels, wrong: Flags) -> Any:
    """[worker] from 0 to 1, in an order that puts those with the same mistakes side by side."""
    rng, mistakes = np.random.default_rng(0), labels.where(wrong)
    min_hashes = np.ones((6, labels.n_workers))
    for row in min_hashes:
        hashes = rng.random(labels.n_tasks)[mistakes.task]
        hashes += rng.random(labels.n_classes)[mistakes.given]
        np.minimum.at(row, mistakes.worker, hashes % 1)
    order = np.lexsort(min_hashes)
    rank = np.empty(labels.n_workers)
    rank[order] = (labels.per_worker[order].cumsum() - 1) / len(labels)
    return rank
