"""Asking Dawid-Skene too, on a small panel, where a shared lean looks the same as hard tasks."""

import numpy as np

from ... import _core
from ..._core.score import decide
from ..._core.shard import Shard
from ..._utils.types import Floats
from ...em.method import Run, copy_posteriors, restore_posteriors
from ...em.shards import Shards
from ..dawid_skene import DawidSkene

MOST_WORKERS, LABELS_PER_CELL = 10, 25
"""A small panel, with enough labels for each cell of its confusion matrices."""
ROUNDS = 40
DISAGREEMENT = 0.05


def notes(shards: Shards) -> list[str]:
    """The stored posteriors are left as they were."""
    pairs = shards.pairs
    n_workers = np.count_nonzero(pairs.worker_count)
    is_panel = n_workers <= MOST_WORKERS and shards.n_labels >= 2 * shards.n_tasks
    if not is_panel or shards.n_labels < LABELS_PER_CELL * n_workers * pairs.n_classes**2:
        return []
    other, ours = DawidSkene(np.empty(0), {}), shards.map(copy_posteriors)
    run = Run("given", shards.sum(_core.kernels.count_classes))
    for _ in range(ROUNDS):  # not `advance`, which would report progress
        if other.iterate(shards, run) < other.tol:
            break
    shards.sum(_core.kernels.table_step, *run.parameters, 1, True)
    share = shards.sum(_restore, state=ours) / shards.n_tasks
    if share < DISAGREEMENT:
        return []
    return [
        f"The models disagree: dawid_skene answers {share:.0%} of the tasks differently. Votes "
        "cannot tell workers who lean one way from workers who err on the same tasks. Check a "
        "random sample of the tasks, and give it as an audit."
    ]


def _restore(shard: Shard, kept: Floats) -> float:
    """Store the kept posteriors again. Returns how many answers that changes."""
    n_changed = shard.n_where(decide(shard.proba)[0] != decide(kept)[0])
    restore_posteriors(shard, kept)
    return n_changed
