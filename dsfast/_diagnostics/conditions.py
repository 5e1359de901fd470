"""What a diagnosis warns of, and its notes on how to read the figures."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from .._em.shards import LocalShards
from .._labels.coded import Coded
from .._methods.projected_em import IMBALANCE, moment_start
from .._model.result import Result
from ..errors import Note
from .answers import gives_shares
from .workers import contradictions, skill

if TYPE_CHECKING:
    from .diagnosis import Diagnosis

ON_COPIES = {"copies", "similar_workers", "unchecked_copies"}
"""The codes of the notes by which a fit says that some workers agree closely."""

_NEAR_CHANCE, _NO_AGREEMENT, _NEARLY_ALL = 0.1, 0.02, 0.8
_ORDER_SHOWS = 0.05
"""By so much, errors that fall on neighbouring classes raise the ordinal alpha."""


def warnings_on(found: Diagnosis, votes: Coded, fit: Result | None) -> Iterator[Note]:
    if found.slope is None:
        yield from contradictions(found.workers, found.accuracy, found._checked, bool(found.audit))
    if found._rests_on_votes:
        if fit and fit.init.startswith("moments"):
            share, _ = moment_start(LocalShards(votes.rows), unbiased=True)
            if not abs(2 * share - 1) >= IMBALANCE:
                yield Note(
                    "unreliable_moments",
                    "The fit began from the moment estimator, which fails on balanced classes such "
                    "as these. Fit again with init='auto'.",
                )
        yield from _broken_conditions(found)
    if found.pairs:
        text = "Some workers agree far more than their accuracies explain. "
        yield Note("dependent_workers", text + _effect_of_pairs(found, fit))


def _broken_conditions(found: Diagnosis) -> Iterator[Note]:
    """Where the crowd breaks the paper's conditions."""
    if found.is_nameless:  # as the fit's own note says
        return
    if not found.has_overlap:
        yield Note(
            "no_overlap",
            "No task has two workers. Without overlap, the accuracies and the expected error "
            "rest on no evidence. Have some tasks labelled by three workers or more, or have a "
            "random sample checked, and give it as an audit.",
        )
        return
    if found.n_groups > 1:
        yield Note(
            "unconnected_groups",
            f"The workers form {found.n_groups:,} unconnected groups that share no task, and the "
            f"largest has {found._group_sizes.max():,} of the {found._group_sizes.sum():,}. "
            "To compare accuracies between groups, give a few tasks to workers from several.",
        )
    n_classes, alpha, sizes = len(found.classes), found.agreement.alpha, found.labels_per_task
    is_nominal = found.agreement.level == "nominal"
    evidence = (sizes * (sizes - 1.0) / 2) @ found.counts * (n_classes - 1 if is_nominal else 1)
    is_slight = alpha < _NO_AGREEMENT or alpha**2 * evidence < 4  # two standard errors
    if is_nominal and skill(found.mean_accuracy, n_classes) < _NEAR_CHANCE:
        yield Note(
            "near_chance",
            f"The mean accuracy, {found.mean_accuracy:.0%}, is near chance "
            f"({1 / n_classes:.0%}) or below it, so the fit may have mistaken the wrong "
            "workers for the right ones. A few gold labels would settle it.",
        )
    elif is_slight and not found.agreement.ac1 > _NEARLY_ALL:  # or one class has nearly all
        yield Note(
            "no_agreement",
            "The workers agree no more than chance could explain, so their accuracies and the "
            "expected error may be far too good. Check some answers against gold labels.",
        )


def _effect_of_pairs(found: Diagnosis, fit: Result | None) -> str:
    if found.audit:
        return "The audit's figures hold all the same."
    group = (fit.model._parts.stats if fit else {}).get("group", np.zeros(len(found.workers)))
    ends = ([group[found._worker_index[worker]] for worker in pair[:2]] for pair in found.pairs)
    if found.method == "rules" or all(first == second > 0 for first, second in ends):
        return "The fit allows for that, by giving such workers less than a vote each."
    return (
        "If they share their mistakes, the fit overrates them and its answers. If you know that "
        "they are copies, keep one of each pair and fit again. Otherwise an audit would settle it."
    )


def notes_on(found: Diagnosis, fit: Result | None) -> Iterator[Note]:
    if fit and gives_shares(fit):
        yield Note(
            "judged_by_default",
            f"The method {found.method} gives shares of the vote and not probabilities, so a fit "
            "of the default method judges its answers and the workers.",
        )
    if len(found.classes) > 2 and found.slope is None:
        text = "mu, mu_lambda, kl, the exponent and ability are defined for two classes only."
        yield Note("two_classes_only", text)
    if len(found.classes) == 1:
        yield Note(
            "one_class",
            "With one class nothing can be wrong, so nu, mu, kl, the exponent and misfit have "
            "no meaning.",
        )
    if found.score is None and found.ordinal_alpha > found.alpha + _ORDER_SHOWS:
        yield Note(
            "looks_ordered",
            "Workers mostly differ by neighbouring classes. If these are ratings, say so with "
            "ordered=True or --ordered, or use the method ratings.",
        )
    if found.options is not None:
        yield Note("options_as_tasks", "Each option of a task counts as a task of its own.")
    yield from found.agreement.notes
    if not found._all_pairs_found:
        yield Note(
            "too_many_pairs",
            "There were too many pairs of workers to test them all, so some that agree too "
            "much may be missing.",
        )
