"""A vote or a fit of EM as the pandas objects that crowd-kit has.

Each is a copy, so that changing one leaves the others alone.
"""

from typing import Any

import numpy as np

from ..._core.encode import encode_integers
from ..._em.floored import FlooredEM
from ..._em.tally import Vote, winners_of
from ..._utils.types import Codes, Floats, Values
from ._columns import CodedFrame
from ._initial_error import first_errors
from ._pandas import is_nullable, pd


class VoteFrames:
    """`tasks` and `classes` list the codes in crowd-kit's order."""

    def __init__(self, frame: CodedFrame, weights: Floats | None = None) -> None:
        self.frame = frame
        self.tasks, self.classes = frame.vote_order(weights is not None)
        self.vote = Vote(frame.triples, weights, self.classes)

    def labels(self) -> pd.Series:
        _, task, _, label = self.frame
        winners = self.vote.winners if self.tasks is None else self.vote.winners[self.tasks]
        if not len(winners):
            return pd.Series(name="agg_label", dtype=object)
        classes = label.to_index().array if label.dtype == object else label.to_array()
        return _labels(task.to_index(self.tasks), classes.take(winners))

    def probas(self, skills_dtype: object = None) -> pd.DataFrame:
        _, task, _, label = self.frame
        dtype = "Float64" if is_nullable(skills_dtype) else None
        tasks, classes = task.to_index(self.tasks), label.to_index(self.classes)
        return pd.DataFrame(self.vote.shares(self.tasks), tasks, classes, dtype, copy=False)

    def skills(self) -> pd.Series:
        _, _, worker, label = self.frame
        agreement, order = self.vote.agreement(), worker.sorted_order()
        order = order[~np.isnan(agreement[order])]
        dtype = "Float64" if is_nullable(label.dtype) else None
        return pd.Series(agreement[order], worker.to_index(order), dtype, "skill")


class EMFrames:
    """They show the fit as it is when each is built."""

    def __init__(self, frame: CodedFrame, fit: FlooredEM) -> None:
        self.frame, self.fit = frame, fit
        self.first_errors: pd.DataFrame | None = None

    def start_from(self, initial_error: pd.DataFrame, strategy: str) -> None:
        fit, order = self.fit, self._pair_order()
        counts = self._by_pair(fit.counts)
        self.first_errors = first_errors(counts, initial_error, strategy)
        errors = self.first_errors.reindex(counts.index, columns=counts.columns)
        # A blank cell is no evidence, and the kernel needs entries of at least 1e-200.
        fit.table[order, : fit.n_classes] = errors.fillna(1).clip(lower=1e-200)

    def labels(self) -> pd.Series:
        _, task, _, label = self.frame
        tasks, proba = self._posteriors()
        order = None
        if (columns := self._merged_classes()) is not None:
            order = self._classes().get_indexer(columns)
            order = order[order >= 0]
        return _labels(task.to_index(tasks), label.to_array(winners_of(proba, order)))

    def probas(self) -> pd.DataFrame:
        tasks, proba = self._posteriors()
        probas = pd.DataFrame(proba, self.frame.task.to_index(tasks), self._classes(), copy=True)
        columns = self._merged_classes()
        return probas if columns is None else probas.reindex(columns=columns)

    def priors(self) -> pd.Series:
        priors = pd.Series(self.fit.prior, self._classes(), name="prior", copy=True)
        columns = self._merged_classes()
        return priors if columns is None else priors.reindex(columns)

    def errors(self) -> pd.DataFrame:
        if self.first_errors is not None and not self.fit.history:
            return self.first_errors
        errors = self._by_pair(self.fit.table)
        if (columns := self._merged_classes()) is None:
            return errors
        pairs = self.fit.pairs
        even = 1 / np.diff(pairs.worker_start)[pairs.worker[self._pair_order()]]
        errors = errors.reindex(columns=_plain(columns))
        return errors.mask(errors.isna(), np.broadcast_to(even[:, None], errors.shape))

    def _posteriors(self) -> tuple[Values | None, Floats]:
        """The tasks, or None for all, and their posteriors. The start is a plain vote."""
        if self.fit.history:
            return None, self.fit.proba
        tasks = self.frame.vote_order()[0]
        return tasks, self.fit.proba if tasks is None else self.fit.proba[tasks]

    def _classes(self) -> pd.Index:
        label = self.frame.label
        return pd.Index(label.to_array(), label.dtype, name="label", tupleize_cols=False)

    def _merged_classes(self) -> pd.Index | None:
        """Once an E-step has met other columns in initial_error, all of them, sorted."""
        if self.first_errors is None or not self.fit.history:
            return None
        classes, given = self._classes(), self.first_errors.columns
        if list(classes) == list(given):
            return None
        return classes.union(given.infer_objects()).rename("label")

    def _pair_order(self) -> Codes:
        """The pairs in order of first appearance."""
        return self.fit.pair_codes[encode_integers(self.fit.pair_codes)[1]]

    def _by_pair(self, table: Floats) -> pd.DataFrame:
        _, _, worker, label = self.frame
        pairs, order = self.fit.pairs, self._pair_order()
        index = pd.MultiIndex(
            [worker.to_index(), label.to_index()],
            [pairs.worker[order], pairs.label[order]],
            names=["worker", "label"],
            verify_integrity=False,
        )
        columns = _plain(self._classes())
        return pd.DataFrame(table[order, : pairs.n_classes], index, columns, copy=False)


def _labels(tasks: pd.Index, labels: Any) -> pd.Series:
    return pd.Series(labels, tasks, name="agg_label", copy=False)


def _plain(classes: pd.Index) -> pd.Index:
    """The classes as the columns of `errors_`: unnamed, and objects unless they are text."""
    return pd.Index(classes.to_numpy(object), tupleize_cols=False)
