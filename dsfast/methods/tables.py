"""What the methods with confusion matrices share: scoring and reporting from their tables."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from .. import _core
from .._core.score import Rule, TableRule
from .._core.shard import Pairs, padded_width
from .._crowd import Crowd
from .._memory import require_memory
from .._method import Learnt, Method, typical_accuracy
from .._types import Floats, Values


class Tables(NamedTuple):
    """The probability of each label in each state, without a workers x labels x states array.

    A state is a class, or a class with a hidden type: state = type * n_classes + class.
    A pair that was never seen has right[worker, state] where its label names the state's class,
    and wrong[worker, state] * spread[label, state] elsewhere.
    """

    prior: Floats
    seen: Floats
    right: Floats
    wrong: Floats
    spread: Floats
    mix: Floats | None = None
    """[worker, state], a new worker last: summed over a task's labels, it replaces the prior."""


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


def update_limit(crowd: Crowd) -> int | None:
    """An update takes one step. Given more, whole matrices overfit a small batch for good."""
    return 1 if crowd.past else None


def require_table_room(pairs: Pairs, n_states: int) -> None:
    rows = pairs.size + 2 * pairs.n_workers + pairs.n_classes
    require_memory(32 * rows * n_states, "the model's tables")


def table_rule(pairs: Pairs, tables: Tables, newcomer: float) -> Rule:
    """`newcomer` is the accuracy of a new worker, and of one without labels."""
    n_classes, n_states = pairs.n_classes, len(tables.prior)
    unproven = np.append(pairs.worker_count == 0, True)[:, None]
    blank = np.ones((1, n_states))
    right = np.where(unproven, newcomer, np.vstack([tables.right, blank]))
    others = np.arange(n_classes)[:, None] != np.arange(n_states) % n_classes
    errors = (1 - newcomer) / (tables.spread * others).sum(axis=0)
    wrong = np.where(unproven, errors, np.vstack([tables.wrong, blank]))
    parts = tables.prior, tables.seen, right, wrong, tables.spread
    log_prior, seen, right, wrong, spread = (np.log(part.clip(1e-300)) for part in parts)
    return TableRule(pairs, log_prior, seen, right, wrong, spread, tables.mix)


def table_confusion(pairs: Pairs, tables: Tables) -> Floats:
    """[worker, true, given], averaged over the hidden types."""
    n_classes = pairs.n_classes
    confusion = np.zeros((pairs.n_workers, n_classes, n_classes))
    for first in range(0, len(tables.prior), n_classes):
        states = slice(first, first + n_classes)
        given = tables.wrong[:, states, None] * tables.spread[:, states].T
        given[:, range(n_classes), range(n_classes)] = tables.right[:, states]
        given[pairs.worker, :, pairs.label] = tables.seen[:, states]
        confusion += given * tables.prior[states, None]
    return confusion / confusion.sum(axis=2, keepdims=True)


class TableMethod(Method):
    """A method that keeps the counts of each pair in each state, as "states"."""

    n_subtypes = 1

    def layout(self, n_classes: int) -> dict[str, tuple[int, int]]:
        width = padded_width(n_classes * self.n_subtypes)
        return {**super().layout(n_classes), "states": (width, width)}

    @abstractmethod
    def tables(self, pairs: Pairs, learnt: Learnt) -> Tables: ...

    def rule(self, pairs: Pairs, workers: Values, learnt: Learnt) -> Rule:
        require_table_room(
            pairs, max(columns for columns, _ in self.layout(pairs.n_classes).values())
        )
        return table_rule(pairs, self.tables(pairs, learnt), typical_accuracy(pairs, learnt))

    def class_shares(self, learnt: Learnt) -> Floats:
        return _core.kernels.smoothed_shares(learnt["hits"].mass, len(learnt["hits"].mass))

    def confusion(self, pairs: Pairs, learnt: Learnt) -> Floats:
        return table_confusion(pairs, self.tables(pairs, learnt))
