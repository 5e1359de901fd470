"""An audit of one fit, here or on a cluster."""

import warnings
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ... import _core
from ..._em.shards import Part, Shards, add
from ..._utils.types import Floats
from ..model import Model
from .estimates import Audit, Totals, sum_answers
from .learning import learn
from .sample import doubts_on_randomness, take_sample


class Auditor:
    """It corrects the stored posteriors, and `model` is then the one that does the same."""

    def __init__(
        self, shards: Shards, model: Model, audit: dict[Any, int], gold: dict[Any, int]
    ) -> None:
        pairs, silent = shards.pairs, model._silent
        blank = np.full(pairs.n_classes, 1 / pairs.n_classes) if silent is None else silent
        sample, notes = take_sample(shards, audit, gold, blank)
        doubts = doubts_on_randomness(shards, sample, blank)
        for doubt in doubts:
            warnings.warn(doubt, stacklevel=3)
        self.sample, self.notes, self.model, self._shards = sample, notes + doubts, model, shards
        self._is_answered = (np.diff(sample.indptr) > 0) | (silent is not None)
        self._blank, self._fitted, self._held_out = blank, sample.proba, sample.proba
        if pairs.n_classes > 1:
            correction, self._held_out = learn(pairs, sample)
            shards.sum(_core.kernels.correct_posteriors, *correction.arguments(pairs))
            self._fitted = correction.of_rows(pairs, sample.indptr, sample.codes, sample.proba)
            self._blank = correction.of_blank(pairs, blank)
            self.model = model._with(correction=correction)

    def join(self, function: Callable[[Floats], Floats]) -> None:
        """Follow a change to the audited tasks' probabilities, after which all have an answer."""
        self._fitted, self._held_out = function(self._fitted), function(self._held_out)
        self._is_answered[:] = True

    def estimates(self, totals: Totals | None = None) -> Audit:
        """`totals` are over the tasks without gold, if the stored posteriors are not the last."""
        has_silent = self.model._silent is not None
        stored, gold = reduce(add, self._shards.each(_sum_part, self._blank, has_silent))
        own = sum_answers(self._fitted, -np.ones(len(self._fitted)), self._is_answered)
        rest = Totals(*add(tuple(totals or stored), tuple(own)))
        by_task = self.sample.truth, self._held_out, self._is_answered
        return Audit(self.model.classes, *by_task, rest, gold)

    def correct_labels(self) -> Floats:
        """[pair]: the expected right labels, by the stored posteriors or else the audit's truth."""
        pairs, (_, truth, _, indptr, codes) = self._shards.pairs, self.sample
        task, given = np.arange(len(truth)).repeat(np.diff(indptr)), pairs.label[codes]
        more = np.bincount(codes, (given == truth[task]) - self._fitted[task, given], pairs.size)
        stored = self._shards.sum(_core.kernels.count_correct).by_pair[:, 0] if pairs.size else 0
        return np.asarray(stored + more, float)


def _sum_part(part: Part, blank: Floats, has_silent: bool) -> tuple[tuple[Any, ...], Floats]:
    """The `Totals` of the tasks without gold, and those with it by class."""
    weights = part.tasks_without_gold()
    labelled = sum_answers(part.proba[:-1], weights[:-1], np.ones(len(weights) - 1, bool))
    others = sum_answers(blank[None].copy(), weights[-1:], np.array([has_silent]))
    gold = np.zeros(0, int) if part.gold is None else part.gold[part.gold >= 0]
    by_class = np.bincount(gold, minlength=len(blank)).astype(float)
    return add(tuple(labelled), tuple(others)), by_class
