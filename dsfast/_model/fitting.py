"""The one way from labels to a model and its answers, in this process or on a cluster."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from .. import _core
from .._em.method import Fit, Method, run_method
from .._em.shards import LocalShards, Part, Shards
from .._em.stats import share_correct
from .._labels.classes import Classes
from .._labels.coded import Selectable, Sizes
from .._labels.known import NOTHING_KNOWN, Known, known_labels, notes_on_unmatched, task_groups
from .._labels.multi_select import notes_on_classes
from .._methods.registry import method_for
from .._utils.types import Floats
from .._utils.values import to_list
from ..errors import InputError, Note
from .classifier import Classifier
from .model import Model
from .notes import notes_on_fit, notes_on_labels, notes_on_other_tasks
from .parts import Parts

if TYPE_CHECKING:
    from .estimates import Audit


class Labels(ABC):
    """The labels of a first fit, wherever they are."""

    classes: Classes
    sizes: Sizes
    selectable: Selectable | None = None
    width = 1

    @abstractmethod
    def are_scores(self) -> bool:
        """Whether the default should hand them to the method ratings."""

    @abstractmethod
    def shards(self, method: Method, gold: Known) -> Shards:
        """With the method's classes, and room for the posteriors."""

    def audited(self, audit: Any, classes: Classes) -> Known:
        return known_labels(audit, "audit", classes)

    def notes(self) -> list[Note]:
        return notes_on_classes(self.classes)


class Fitted(NamedTuple):
    """All of a result that does not grow with the tasks."""

    model: Model
    fit: Fit
    """With every note."""
    checked: Known
    """The tasks whose class an audit found."""
    numbers: dict[Any, float]
    """The ratings of those and of the gold."""
    accuracy: Floats
    audit: Audit | None
    selectable: Selectable | None

    def answers(self, part: Part) -> tuple[Any, ...]:
        """The arguments of a `Prediction` for the tasks in one place."""
        model, parts, scores = self.model, self.model._parts, None
        if parts.method.is_rating and parts.correction is None and parts.classifier is None:
            scores = model._score(to_list(parts.workers), parts.classes, part.rows)[1]
        known = self.checked.by_task(part.tasks)
        if part.gold is not None:
            known = part.gold if known is None else np.maximum(known, part.gold)
        answers = part.tasks, part.rows, parts.classes, part.proba, model._silent, scores
        return *answers, known, self.numbers, self.selectable


def fit_labels(
    labels: Labels,
    name: str,
    options: dict[str, Any],
    gold: Any,
    audit: Any,
    groups: Any,
    classifier: Any = None,
    n_threads: Any = 1,
) -> tuple[Fitted, Shards]:
    """Fit the method of this name, and revise the fit by any audit and then any classifier.

    The shards are left with the answers. A classifier needs them to be in this process.
    """
    method = method_for(name, options, labels.classes, labels.are_scores)
    classes = method.classes
    known = known_labels(gold, "gold", classes, labels.selectable)
    checked = NOTHING_KNOWN if audit is None else labels.audited(audit, classes)
    if audit is not None and not (checked.codes or checked.draws):
        raise InputError("the audit has no labels")
    if groups is not None and audit is None:
        raise InputError(
            "groups are used only with an audit. Give an audit too, drawn with the same groups."
        )
    named = None if groups is None else task_groups(groups, labels.selectable)
    shards = labels.shards(method, known)
    is_final = audit is None and classifier is None  # or notes on the answers would be outdated
    if not is_final:
        shards.use_table()
    local = cast(LocalShards, shards)
    joiner = None if classifier is None else Classifier(classifier, local.part, classes)
    if joiner and joiner.n_others and labels.selectable:
        raise InputError(
            "for a multi-select question, the classifier may only have tasks that are also in the "
            "votes"
        )
    notes = notes_on_unmatched(known.codes, shards.n_gold, "gold", labels.width) + labels.notes()
    with shards.threads(n_threads):
        if shards.n_labels and len(classes) > 1:
            method = method.for_labels(shards)
        fit = run_method(method, shards)
        parts, auditor = Parts(method, shards.workers, shards.pairs, fit.stats), None
        notes[:0] = notes_on_labels(labels.sizes, parts, audit is not None)
        own_notes = list(notes_on_fit(name, parts, fit, shards, is_final))
        if audit is not None:
            from .audit import Auditor  # which most fits need not import

            auditor = Auditor(shards, parts, checked, known, named, labels.width)
            parts, notes = auditor.model, notes + auditor.notes
        if joiner:
            weight, joined, doubts = joiner.join(local.part)
            parts, notes = parts._replace(classifier=weight), notes + doubts
            notes += notes_on_other_tasks(joiner.n_others, audit is not None)
            if auditor:
                auditor.follow(joiner, weight, joined)
        correct = fit.stats["correct"].by_pair[:, 0]
        if not is_final and shards.pairs.size:  # the workers are judged by the revised answers
            correct = shards.sum(_core.kernels.count_correct).by_pair[:, 0]
            correct += auditor.more_correct() if auditor else 0
        figures = auditor.estimates() if auditor else None
    if joiner:
        local.part = joined
    fit, accuracy = fit._replace(notes=notes + own_notes), share_correct(shards.pairs, correct)
    numbers = checked.numbers | known.numbers
    return Fitted(Model(parts), fit, checked, numbers, accuracy, figures, labels.selectable), shards
