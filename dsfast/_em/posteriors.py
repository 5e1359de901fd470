"""Where a fit or a prediction stores each row's probabilities: in a table, or listed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._core.score import decide
from .._labels.rows import Rows
from .._utils.memory import require_memory
from .._utils.types import Codes, Flags, Floats


@dataclass(frozen=True)
class Listed:
    """Probabilities over many classes, in memory that follows the labels.

    Only the classes that a row has labels for, and three more, have their own. Every other has its
    prior times the row's `rest`.
    """

    by_label: Floats
    by_row: Floats
    """[row, 8]: its rest, 1 if it is tied, then three times a class and its probability.
    The first is the winner."""
    prior: Floats

    def __len__(self) -> int:
        return len(self.by_row)

    def __getitem__(self, rows: slice) -> Listed:
        """For a shard, whose labels keep their numbers."""
        return Listed(self.by_label, self.by_row[rows], self.prior)

    def copy(self) -> Listed:
        return Listed(self.by_label.copy(), self.by_row.copy(), self.prior.copy())

    @property
    def nbytes(self) -> int:
        return self.by_label.nbytes + self.by_row.nbytes

    def table(self, rows: Rows, class_of: Codes) -> Floats:
        """`class_of` gives the place of each class of these rows."""
        proba, row = blank_posteriors(rows, len(self.prior)), np.arange(rows.size)
        np.multiply(self.by_row[:-1, :1], self.prior, out=proba[:-1])
        labels = class_of[rows.pairs.label][rows.codes]
        proba[row.repeat(np.diff(rows.indptr)), labels] = self.by_label
        proba[row[:, None], self.by_row[:-1, 2::2].astype(int)] = self.by_row[:-1, 3::2]
        return proba


def blank_posteriors(rows: Rows, n_classes: int) -> Floats:
    """Room for each row's posterior, and then an even one for the tasks without labels."""
    require_memory(8 * len(rows.indptr) * n_classes, "the probabilities")
    proba = np.empty((len(rows.indptr), n_classes))
    proba[-1] = 1 / max(n_classes, 1)
    return proba


def blank_lists(rows: Rows, n_classes: int) -> Listed:
    """The same, for two classes or more."""
    by_row = np.empty((len(rows.indptr), 8))
    by_row[-1] = 0, 1, *(0, 1 / n_classes) * 3
    return Listed(np.empty(len(rows.codes)), by_row, np.full(n_classes, 1 / n_classes))


def decided(proba: Floats | Listed) -> tuple[Codes, Floats, Flags]:
    """[row]: the winning class, its probability, and whether it is tied."""
    if not isinstance(proba, Listed):
        return decide(proba)
    tied, winner, confidence = proba.by_row.T[1:4]
    return winner.astype(np.int32), confidence.copy(), tied > 0
