"""What the methods with confusion matrices share: scoring and reporting from their tables."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from .. import _core
from .._core.shard import Pairs, padded_width
from .._utils.memory import require_memory
from .._utils.types import Floats, Values
from . import predictors
from .method import Method
from .predictors import Predictor
from .shards import Shards
from .stats import Shapes, Stats, counts_shapes, typical_accuracy

UNDERFLOW = 1e-300
"""In a fit, a smaller entry has underflowed, and is no sign that a label is impossible."""


class Confusions(NamedTuple):
    """The probability of each label in each state, without a workers x labels x states array.

    A state is a class, or a subtype of one: state = subtype * n_classes + class.
    A pair that was never seen has right[worker, state] where its label names the state's class,
    and wrong[worker, state] * spread[label, state] elsewhere.
    """

    prior: Floats
    seen: Floats
    right: Floats
    wrong: Floats
    spread: Floats
    skew: Floats | None = None
    """[worker, class], a new worker last: how many times as often as the crowd they met it."""
    worker_prior: Floats | None = None
    """[worker, state], for models of format 1: summed over a task's labels, it is the prior."""


def sum_rows_by_worker(pairs: Pairs, rows: Floats) -> Floats:
    sums = np.zeros((pairs.n_workers, rows.shape[1]))
    present = np.diff(pairs.worker_start) > 0
    if pairs.size:
        sums[present] = np.add.reduceat(rows, pairs.worker_start[:-1][present])
    return sums


def padded(values: Floats) -> Floats:
    row = np.zeros(padded_width(len(values)))
    row[: len(values)] = values
    return row


def padded_table(values: Floats) -> Floats:
    """[pair, state], as `table_step` takes it: with 1 in the padding."""
    table = np.ones((len(values), padded_width(values.shape[1])))
    table[:, : values.shape[1]] = values
    return table


def update_limit(shards: Shards) -> int | None:
    """An update takes one step. Given more, whole matrices overfit a small batch for good."""
    return 1 if shards.previous else None


def require_table_room(pairs: Pairs, n_states: int) -> None:
    rows = pairs.size + 2 * pairs.n_workers + pairs.n_classes
    require_memory(48 * rows * n_states, "the model's tables")


def table_predictor(
    pairs: Pairs, confusions: Confusions, newcomer: float, floor: float = UNDERFLOW
) -> Predictor:
    """`newcomer` is the accuracy of a new worker, and of one without labels."""
    n_classes, n_states = pairs.n_classes, len(confusions.prior)
    unproven = np.append(pairs.worker_count == 0, True)[:, None]
    blank = np.ones((1, n_states))
    right = np.where(unproven, newcomer, np.vstack([confusions.right, blank]))
    others = np.arange(n_classes)[:, None] != np.arange(n_states) % n_classes
    errors = (1 - newcomer) / (confusions.spread * others).sum(axis=0)
    wrong = np.where(unproven, errors, np.vstack([confusions.wrong, blank]))
    return table_in_logs(confusions._replace(right=right, wrong=wrong), floor)


def table_in_logs(confusions: Confusions, floor: float = UNDERFLOW) -> Predictor:
    """For confusions whose last row is a new worker's."""
    parts = confusions.prior, confusions.seen, confusions.right, confusions.wrong, confusions.spread
    with np.errstate(divide="ignore"):
        logs = [np.log(part.clip(floor)) for part in parts]
    return predictors.table(*logs, skew=confusions.skew, worker_prior=confusions.worker_prior)


def table_confusion(pairs: Pairs, confusions: Confusions) -> Floats:
    """[worker, true, given], averaged over the subtypes."""
    n_classes = pairs.n_classes
    confusion = np.zeros((pairs.n_workers, n_classes, n_classes))
    for first in range(0, len(confusions.prior), n_classes):
        states = slice(first, first + n_classes)
        given = confusions.wrong[:, states, None] * confusions.spread[:, states].T
        given[:, range(n_classes), range(n_classes)] = confusions.right[:, states]
        given[pairs.worker, :, pairs.label] = confusions.seen[:, states]
        confusion += given * confusions.prior[states, None]
    return confusion / confusion.sum(axis=2, keepdims=True)


class TableMethod(Method):
    """A method that keeps the counts of each pair in each state, as "confusion"."""

    def n_states(self, n_classes: int) -> int:
        return n_classes

    def layout(self, pairs: Pairs) -> dict[str, Shapes]:
        width = padded_width(self.n_states(pairs.n_classes))
        return {**super().layout(pairs), "confusion": counts_shapes(pairs, width, width)}

    @abstractmethod
    def confusions(self, pairs: Pairs, stats: Stats) -> Confusions: ...

    def predictor(self, pairs: Pairs, workers: Values, stats: Stats) -> Predictor:
        require_table_room(pairs, self.table_width(pairs))
        return table_predictor(pairs, self.confusions(pairs, stats), typical_accuracy(pairs, stats))

    def class_shares(self, stats: Stats) -> Floats:
        return _core.kernels.smoothed_shares(
            stats["correct"].by_state, len(stats["correct"].by_state)
        )

    def confusion(self, pairs: Pairs, stats: Stats) -> Floats:
        return table_confusion(pairs, self.confusions(pairs, stats))
