"""Revising a fit in this process: first by an audit, and then by a classifier."""

from typing import Any

import numpy as np

from .. import _core
from .._core import baseline
from .._em.method import Fit
from .._em.shards import LocalShards
from .._labels.gold import impose_gold, match_gold
from .._labels.matrix import LabelMatrix
from .._labels.probabilities import task_probabilities
from .._utils.memory import require_memory
from .._utils.types import Codes, Floats
from .._utils.values import counted, expanded, index_of
from .audit.auditor import Auditor
from .audit.estimates import sum_answers
from .audit.sample import encode_audit, refuse_counts
from .classifier import weigh_classifier
from .model import Model
from .prediction import row_for_each
from .result import Result


class Revision:
    """It checks its input before the fit."""

    def __init__(self, votes: LabelMatrix, audit: Any, classifier: Any) -> None:
        refuse_counts(votes)
        self._audit: dict[Any, int] = {}
        self._notes: list[str] = []
        self._classifier = None
        if audit is not None:
            self._audit, self._notes = encode_audit(audit, votes.classes)
        if classifier is not None:
            require_memory(80 * votes.n_tasks * votes.n_classes, "joining the classifier")
            self._classifier, self._others = task_probabilities(
                classifier, "the classifier", votes.tasks, votes.classes
            )
        self._votes = votes

    def result(
        self,
        shards: LocalShards,
        proba: Floats,
        gold: dict[Any, int],
        gold_codes: Codes | None,
        model: Model,
        fit: Fit,
        notes: list[str],
    ) -> Result:
        """`proba` is the shards' own."""
        rows, notes, known = shards.rows, notes + self._notes, gold_codes
        votes, auditor, totals = self._votes, None, None
        if self._audit:
            auditor = Auditor(shards, model, self._audit, gold)
            model, notes = auditor.model, notes + auditor.notes
            known, _ = match_gold(gold | self._audit, votes._tasks)
        if (classifier := self._classifier) is not None:
            # Tasks that only the classifier has are in no fit, and no audit could draw them.
            n_own, votes = votes.n_tasks, votes._with_blank_tasks(self._others)
            of_task = np.append(rows.of_task, np.full(len(self._others), rows.size, np.int32))
            known, gold_codes = (_padded(codes, votes.n_tasks) for codes in (known, gold_codes))
            by_task, has_votes = expanded(proba, of_task), of_task < rows.size
            weight, doubts = weigh_classifier(by_task[has_votes], classifier[has_votes])
            model, notes = model._with(classifier=weight), notes + doubts
            joined = weight.join(by_task, classifier, has_votes)
            impose_gold(joined, gold_codes)
            if auditor:
                index = index_of(votes.tasks)
                at = [index[task] for task in auditor.sample.tasks]
                auditor.join(lambda own: weight.join(own, classifier[at], has_votes[at]))
                is_open = np.ones(n_own, bool) if gold_codes is None else gold_codes[:n_own] < 0
                totals = sum_answers(joined[:n_own], is_open.astype(float), is_open)
            if n_more := len(self._others):
                scope = " The audit's figures leave those out." * bool(auditor)
                notes.append(f"The classifier alone answers {counted(n_more, 'more task')}.{scope}")
            # The workers are judged by each row's mean.
            proba[:-1] = baseline.sum_by_row(joined, of_task, None, rows.size)
            proba[:-1] /= 1 if rows.counts is None else rows.counts[:, None]
            rows, proba = row_for_each(rows, joined)
        result = Result(votes._tasks, rows, proba, known, model, fit, notes)
        if auditor:
            result.audit, result._gold = auditor.estimates(totals), gold_codes
            result._judge_workers(auditor.correct_labels())
        else:
            result._judge_workers(shards.sum(_core.kernels.count_correct).by_pair[:, 0])
        return result


def _padded(codes: Codes | None, size: int) -> Codes | None:
    return None if codes is None else np.pad(codes, (0, size - len(codes)), constant_values=-1)
