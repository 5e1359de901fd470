"""Joining what a model has learnt with a batch of new tasks, for an online update."""

from typing import NamedTuple

import numpy as np

from ._core.shard import Pairs, Totals
from ._crowd import LocalCrowd
from ._label_matrix import LabelMatrix, pair_keys, pairs_from_keys
from ._method import Learnt, sum_by_worker
from ._types import Codes, Floats, Values
from ._values import index_of, to_array, to_list


class Past(NamedTuple):
    workers: Values
    classes: Values
    pairs: Pairs
    learnt: Learnt

    def joined_with(
        self, votes: LabelMatrix, keep: float, gold: Codes | None, proba: Floats
    ) -> LocalCrowd:
        """The batch as a crowd, whose pairs and past include the share `keep` of this."""
        old, new, n_classes = self.pairs, votes._pairs, len(self.classes)
        # Counts that have all but faded go altogether, before rounding can distort their ratios.
        alive = (keep * old.worker_count[old.worker] > 1e-6) & (keep * old.count > 1e-100)
        index, classes = index_of(self.workers), index_of(self.classes)
        worker_at = np.array([index.setdefault(w, len(index)) for w in to_list(votes.workers)], int)
        class_at = np.array([classes.get(label, -1) for label in to_list(votes.classes)], int)
        old_keys = pair_keys(old.worker[alive], old.label[alive], n_classes)
        new_keys = pair_keys(worker_at[new.worker], class_at[new.label], n_classes)
        keys, at = np.unique(np.concatenate([old_keys, new_keys]), return_inverse=True)
        old_at, new_at = np.split(at.astype(np.int32), [len(old_keys)])
        counts = np.bincount(at, np.concatenate([keep * old.count[alive], new.count]), len(keys))
        pairs = pairs_from_keys(keys, counts, len(index), n_classes)

        crowd = LocalCrowd(
            pairs, (votes._indptr, new_at[votes._codes], votes._row_task), gold, proba
        )
        crowd.tasks = votes.tasks
        crowd.workers = self.workers if len(index) == old.n_workers else to_array(list(index))
        crowd.trust = np.append(self._trust(keep), np.ones(len(index) - old.n_workers))
        crowd.past = past = {}
        for name, totals in self.learnt.items():
            past[name] = Totals(np.zeros((pairs.size, totals.counts.shape[1])), keep * totals.mass)
            past[name].counts[old_at] = keep * totals.counts[alive]
        return crowd

    def _trust(self, keep: float) -> Floats:
        """A full vote for all but the workers whom the model has found no better than chance.

        The model's own posteriors would be a worse start: they never find a class that earlier
        batches lacked. Four right pseudo-labels give a worker with few the benefit of the doubt.
        """
        n_classes = len(self.classes)
        right = keep * sum_by_worker(self.pairs, self.learnt["hits"].counts[:, 0])
        accuracy = (right + 4) / (keep * self.pairs.worker_count + 4)
        return ((n_classes * accuracy - 1) / max(n_classes - 1, 1) / 0.3).clip(1e-3, 1)
