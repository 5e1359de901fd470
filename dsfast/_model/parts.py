"""What a model is made from, and what follows from that: its scoring rule."""

from __future__ import annotations

from collections.abc import Container
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.score import Advisor, Rule, Scorer
from .._core.shard import Pairs
from .._em import predictors
from .._em.method import Method
from .._em.stats import Stats, typical_accuracy
from .._labels.cells import find_blanks
from .._labels.classes import Classes
from .._labels.coded import is_nameless
from .._methods.recent import NO_VOTES
from .._utils.checks import is_missing
from .._utils.memory import require_memory
from .._utils.types import Codes, Floats, Values
from .._utils.values import lookalike, preview
from ..errors import InputError
from .classifier import ClassifierWeight
from .correction import Correction, GroupCorrection


class Parts(NamedTuple):
    method: Method
    workers: Values
    pairs: Pairs
    stats: Stats
    correction: Correction | None = None
    classifier: ClassifierWeight | None = None
    recent: Codes = NO_VOTES
    """The latest votes that the default has learnt from since its fit, in which it seeks copies."""
    group_correction: GroupCorrection | None = None

    @property
    def classes(self) -> Classes:
        return self.method.classes

    def rule(self) -> Rule:
        method, workers, pairs, stats, correction, *_ = self
        if len(classes := self.classes) < 2:
            root = predictors.vote(np.ones(len(workers) + 1))
        else:
            root = method.predictor(pairs, workers, stats)
        if correction is not None:
            root = correction.predictor(root)
        silent = self.silent_proba()
        return predictors.build_rule(root, pairs, classes.scale, classes.takes_numbers, silent)

    def silent_proba(self) -> Floats | None:
        """[class]: the probabilities of a task without labels, if silence is evidence."""
        method, _, pairs, stats, correction, *_ = self
        silent = method.silent_proba(pairs, stats) if pairs.n_classes > 1 else None
        return (
            silent if correction is None or silent is None else correction.of_blank(pairs, silent)
        )

    def scorer(self, rule: Rule, known: dict[Any, int]) -> Scorer:
        """`known` is the index of the workers."""
        checks = lambda worker: admit_worker(worker, known), partial(_read_label, self.classes)
        return Scorer(rule, known, self.classes.index, *checks)

    def advisor(self, scorer: Scorer) -> Advisor:
        method, _, pairs, stats, *_ = self
        if (n_classes := pairs.n_classes) < 2:
            raise InputError("advice needs a model with two classes or more")
        if method.counts_silence:
            raise InputError(
                "this model is for rules, which fire or abstain by themselves, so it cannot advise "
                "on whom to ask"
            )
        if not method.gives_probabilities:  # even once corrected, one vote would look like many
            raise InputError(
                f"the method {method.name!r} gives no probabilities, so it cannot tell whether a "
                "task is settled. Use another method, such as the default."
            )
        require_memory(32 * (pairs.n_workers + 1) * n_classes**2, "the confusion matrices")
        typical = typical_accuracy(pairs, stats)
        newcomer = np.where(np.eye(n_classes), typical, (1 - typical) / (n_classes - 1))
        confusion = np.vstack([method.confusion(pairs, stats), [newcomer]]).clip(1e-300)
        confusion[np.append(pairs.worker_count == 0, False)] = newcomer
        entropy = -np.einsum("wtg,wtg->wt", confusion, np.log(confusion))
        group = np.append(stats.get("group", np.zeros(pairs.n_workers)), 0)
        return Advisor(scorer, confusion, entropy, method.class_shares(stats), group)


def admit_worker(worker: Any, *known: Container[Any]) -> bool:
    """Whether this new worker has a name."""
    if is_missing(worker):
        raise InputError("a worker is missing")
    refuse_mistyped("worker", worker, *known)
    return not is_nameless(worker)


def refuse_mistyped(
    noun: str, new: Any, *known: Container[Any], holder: str = "the model knows"
) -> None:
    """A new identifier may not differ from a known one only in type, as "7" does from 7."""
    if (twin := lookalike(new, *known)) is not None:
        raise InputError(
            f"the {noun} {new!r} is new, but {holder} {twin!r}. Give both the same type."
        )


def class_of(classes: Classes, label: Any) -> int | None:
    """The class of a label in any spelling: None if it means no vote, and -1 if it is new."""
    if is_missing(label):
        return None
    code = classes.encode([label])[0]
    if code < 0 and isinstance(label, str) and find_blanks([label], None, list(classes.index))[0]:
        return None
    return code


def _read_label(classes: Classes, label: Any) -> int | None:
    if (code := class_of(classes, label)) == -1:
        raise unknown_label(classes, label)
    return code


def unknown_label(classes: Classes, label: Any, reason: str = "") -> InputError:
    known = preview(classes.values, 20)
    return InputError(f"the label {label!r} is not among the model's classes: {known}{reason}")
