"""Votes counted straight from coded columns, where one pass would not repay building CSR.

The columns are as `encode_series` gives them, so any of the three may have missing values.
"""

import numpy as np

from .._core.tally import agreement, count_votes, first_best
from .._labels.layouts import Triples
from .._utils.memory import require_memory
from .._utils.types import Codes, Flags, Floats, Values


def all_vote(triples: Triples) -> bool:
    """Whether every row has a task and a label."""
    return triples[0].present is None and triples[2].present is None


def voting_rows(triples: Triples) -> Flags:
    task, _, label = triples
    return (task.codes < len(task.values)) & (label.codes < len(label.values))


def tally(triples: Triples, weights: Floats | None = None) -> Floats:
    """[task, class]: the votes. `weights` has each worker's, and then a missing worker's."""
    task, worker, label = triples
    n_tasks, n_workers, n_classes = len(task.values), len(worker.values), len(label.values)
    require_memory(
        32 * (n_tasks + n_workers) * n_classes,
        f"{n_tasks:,} tasks, {n_workers:,} workers and {n_classes:,} classes",
    )
    return count_votes(task.codes, label.codes, n_tasks, n_classes, worker.codes, weights)


def winners_of(scores: Floats, classes: Values | None) -> Codes:
    """Each task's best class. A tie goes to the first of `classes`, which is all if None."""
    if classes is None:
        return first_best(scores, np.arange(scores.shape[1], dtype=np.int32))
    return first_best(scores, classes.astype(np.int32))


class Vote:
    """The scores[task, class] of a vote, and each task's winner, or -1 where nobody voted."""

    def __init__(
        self, triples: Triples, weights: Floats | None = None, classes: Values | None = None
    ) -> None:
        """`weights` are as in `tally`, and `classes` as in `winners_of`."""
        self._triples, self._classes = triples, classes
        self.scores = scores = tally(triples, weights)
        if weights is not None and (weights <= 0).any():
            totals = np.einsum("tk->t", scores)
            scores[totals < 0] *= -1  # so that the largest share still wins
            if (undecided := totals == 0).any():  # there are no shares, so the plain vote counts
                scores[undecided] = tally(triples)[undecided]
        self.winners = winners_of(scores, classes)
        if not all_vote(triples):
            self.winners[~scores.any(axis=1)] = -1

    def shares(self, tasks: Values | None) -> Floats:
        """[task, class], for these tasks or for all, in the order of `classes`."""
        scores = self.scores if tasks is None else self.scores.take(tasks, axis=0)
        scores = scores if self._classes is None else scores.take(self._classes, axis=1)
        return scores / np.einsum("tk->t", scores)[:, None]

    def agreement(self) -> Floats:
        """Each worker's share of answers that won. A blank loses, and a repeat counts once."""
        task, worker, label = self._triples
        sizes = len(worker.values), len(label.values)
        return agreement(task.codes, worker.codes, label.codes, self.winners, *sizes)
