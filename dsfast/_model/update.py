"""Joining a model's statistics with a batch of new tasks, for an online update."""

from typing import Any

import numpy as np

from .._core.shard import Counts, Pairs
from .._em.shards import LocalShards
from .._em.stats import Stats, sum_by_worker
from .._labels.matrix import LabelMatrix
from .._labels.pairs import pair_keys, pairs_from_keys
from .._labels.rows import Rows
from .._utils.types import Codes, Floats, Values
from .._utils.values import expanded, index_of, to_array, to_list


def batch_shards(
    workers: Values,
    classes: Values,
    old: Pairs,
    stats: Stats,
    identifiers: tuple[str, ...],
    keep: float,
    votes: LabelMatrix,
    rows: Rows,
    gold: Codes | None,
    proba: Floats,
) -> LocalShards:
    """The batch, with pairs and previous statistics that include the share `keep` of a model's."""
    new, n_classes = votes._pairs, len(classes)
    # Counts that have all but faded go altogether, before rounding can distort their ratios.
    is_present = keep * old.worker_count > 1e-6
    alive = is_present[old.worker] & (keep * old.count > 1e-100)
    index, class_index = index_of(workers), index_of(classes)
    worker_at = np.array([index.setdefault(w, len(index)) for w in to_list(votes.workers)], int)
    n_new = len(index) - old.n_workers
    stays = np.append(is_present | (keep == 1), np.ones(n_new, bool))
    stays[worker_at] = True  # the others leave, or updates would grow slower for ever
    renumbered, n_workers = stays.cumsum() - 1, int(stays.sum())
    worker_at = renumbered[worker_at]
    class_at = np.array([class_index.get(label, -1) for label in to_list(votes.classes)], int)
    old_keys = pair_keys(renumbered[old.worker[alive]], old.label[alive], n_classes)
    new_keys = pair_keys(worker_at[new.worker], class_at[new.label], n_classes)
    keys, at = np.unique(np.concatenate([old_keys, new_keys]), return_inverse=True)
    old_at, new_at = np.split(at.astype(np.int32), [len(old_keys)])
    counts = np.bincount(at, np.concatenate([keep * old.count[alive], new.count]), len(keys))
    pairs = pairs_from_keys(keys, counts, n_workers, n_classes)

    def carried(name: str, statistic: Any) -> Any:
        if isinstance(statistic, Counts):
            by_pair = np.zeros((pairs.size, statistic.by_pair.shape[1]))
            by_pair[old_at] = keep * statistic.by_pair[alive]
            return Counts(by_pair, keep * statistic.by_state)
        if np.ndim(statistic):
            faded = ((1 if name in identifiers else keep) * is_present * statistic.T).T
            return np.concatenate([faded, np.zeros((n_new, *faded.shape[1:]))])[stays]
        return keep * statistic

    return LocalShards(
        rows._replace(pairs=pairs, codes=expanded(new_at, rows.codes)),
        gold,
        proba,
        tasks=votes._tasks,
        workers=(to_array(list(index)) if n_new else workers)[stays],
        previous={name: carried(name, statistic) for name, statistic in stats.items()},
        own_labels=np.bincount(worker_at, new.worker_count, n_workers).astype(float),
        start_weights=np.append(_start_weights(old, stats, keep), np.ones(n_new))[stays],
    )


def _start_weights(pairs: Pairs, stats: Stats, keep: float) -> Floats:
    """A full vote for all but the workers whom the model has found no better than chance.

    The model's own posteriors would be a worse start: they never find a class that earlier
    batches lacked. Four right pseudo-labels give a worker with few the benefit of the doubt.
    """
    right = keep * sum_by_worker(pairs, stats["correct"].by_pair[:, 0])
    accuracy = (right + 4) / (keep * pairs.worker_count + 4)
    skill = (pairs.n_classes * accuracy - 1) / max(pairs.n_classes - 1, 1)
    return (skill / 0.3).clip(1e-3, 1)
