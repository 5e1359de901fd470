"""A fit of EM as the pandas objects that crowd-kit has."""

from typing import Any

import numpy as np

from ..._core.encode import encode_integers
from ..._utils.types import Codes, Floats
from ._em import EMState
from ._encoding import EncodedFrame, labels_series, pd, vote_order, winners_of
from ._initial_error import first_errors


class Frames:
    """A fit as pandas objects. Each is a copy, so that changing one leaves the others alone."""

    def __init__(self, encoded: EncodedFrame, fit: EMState) -> None:
        self.encoded, self.fit = encoded, fit
        self.first_errors: Any = None

    def start_from(self, initial_error: Any, strategy: str) -> None:
        fit, order = self.fit, self._pair_order()
        counts = self._by_pair(fit.counts)
        self.first_errors = first_errors(counts, initial_error, strategy)
        errors = self.first_errors.reindex(counts.index, columns=counts.columns)
        # A blank cell is no evidence, and the kernel needs entries of at least 1e-200.
        fit.table[order, : fit.n_classes] = errors.fillna(1).clip(lower=1e-200)

    def labels(self) -> Any:
        task, _, label = self.encoded
        tasks, proba = self._posteriors()
        order = None
        if (columns := self._merged_classes()) is not None:
            order = self._classes().get_indexer(columns)
            order = order[order >= 0]
        return labels_series(task.to_index(tasks), label.to_array(winners_of(proba, order)))

    def probas(self) -> Any:
        tasks, proba = self._posteriors()
        probas = pd.DataFrame(proba, self.encoded.task.to_index(tasks), self._classes(), copy=True)
        columns = self._merged_classes()
        return probas if columns is None else probas.reindex(columns=columns)

    def priors(self) -> Any:
        priors = pd.Series(self.fit.prior, self._classes(), name="prior", copy=True)
        columns = self._merged_classes()
        return priors if columns is None else priors.reindex(columns)

    def errors(self) -> Any:
        if self.first_errors is not None and not self.fit.history:
            return self.first_errors
        errors = self._by_pair(self.fit.table)
        if (columns := self._merged_classes()) is None:
            return errors
        pairs = self.fit.pairs
        even = 1 / np.diff(pairs.worker_start)[pairs.worker[self._pair_order()]]
        errors = errors.reindex(columns=_plain(columns))
        return errors.mask(errors.isna(), np.broadcast_to(even[:, None], errors.shape))

    def skills(self) -> Any:
        return pd.Series(self.fit.skills(), self.encoded.worker.to_index(), name="skill")

    def _posteriors(self) -> tuple[Any, Floats]:
        """The tasks, or None for all, and their posteriors. The start is a plain vote."""
        if self.fit.history:
            return None, self.fit.proba
        tasks = vote_order(self.encoded)[0]
        return tasks, self.fit.proba if tasks is None else self.fit.proba[tasks]

    def _classes(self) -> Any:
        label = self.encoded.label
        return pd.Index(label.to_array(), label.dtype, name="label", tupleize_cols=False)

    def _merged_classes(self) -> Any:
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

    def _by_pair(self, table: Floats) -> Any:
        _, worker, label = self.encoded
        pairs, order = self.fit.pairs, self._pair_order()
        index = pd.MultiIndex(
            [worker.to_index(), label.to_index()],
            [pairs.worker[order], pairs.label[order]],
            names=["worker", "label"],
            verify_integrity=False,
        )
        return pd.DataFrame(table[order, : label.size], index, _plain(self._classes()), copy=False)


def _plain(classes: Any) -> Any:
    """The classes as the columns of `errors_`: unnamed, and objects unless they are text."""
    return pd.Index(classes.to_numpy(object), tupleize_cols=False)
