"""What a fit says of itself: what it left out, and where the votes cannot settle the matter."""

from collections.abc import Iterator

import numpy as np

from .. import _core
from .._core.shard import Pairs
from .._em.method import Fit, Method
from .._em.shards import Shards
from .._em.stats import Stats
from .._labels.coded import Sizes, are_all_nameless, find_nameless
from .._labels.scores import MOST_GRADES, are_fine_fractions, stray_values
from .._utils.types import Floats, Values
from .._utils.values import by_count, counted, preview
from ..errors import Note
from .parts import Parts

OVERRULED = 0.1
"""The share of answers against the majority, or from ties that go one way, worth a note."""
ONE_SIDED = 0.9
_HANDED_OVER = {
    "rules": Note(
        "used_rules",
        "Many workers only ever give one class or no label, like rules that fire or abstain, so "
        "the method 'rules' was used. If they are not rules, compare the result with the method "
        "'majority'.",
    ),
    "ratings": Note(
        "used_ratings",
        "The labels are scores on a long scale, so the method 'ratings' was used. If each value is "
        "a class of its own, declare the classes and do not mark them as ordered.",
    ),
}


def notes_on_labels(sizes: Sizes, model: Parts, is_audited: bool) -> Iterator[Note]:
    n_labels, n_tasks, n_blank, n_missing, n_repeats, n_kept = sizes
    if n_missing:
        have = by_count(n_missing, "has", "have")
        fate = by_count(n_missing, "it was not counted as a vote", "they were not counted as votes")
        yield Note("missing_labels", f"{counted(n_missing, 'row')} {have} no label, so {fate}.")
    if n_blank:
        have = by_count(n_blank, "has", "have")
        yield Note("blank_tasks", f"{counted(n_blank, 'task')} {have} no labels.")
    if are_all_nameless(model.workers):
        text = (
            "The votes do not say which worker gave them, so all votes are treated as equally "
            "reliable."
        )
        yield Note("nameless_workers", text)
        return
    if n_repeats:
        fate = by_count(n_repeats, "The repeat was left out", "The repeats were left out")
        if n_kept:
            fate = f"{_worth_of_repeats(model)} (see the option duplicates)"
        yield Note(
            "repeats",
            f"In {counted(n_repeats, 'case')}, a worker labelled the same task again. {fate}.",
        )
    if n_labels and n_labels - n_kept == n_tasks - n_blank and not is_audited:
        yield Note(
            "no_overlap",
            "No task was labelled by more than one worker, so the workers' reliability cannot be "
            "learnt. Have some tasks labelled by three workers or more.",
        )


def _worth_of_repeats(model: Parts) -> str:
    if model.method.name != "auto":
        return "Each repeat counts as a separate vote"
    has_nameless = find_nameless(model.workers).any()
    unless = ", but labels that name no worker count separately" if has_nameless else ""
    return f"A worker's labels on one task together count as one vote{unless}"


def notes_on_fit(
    name: str, model: Parts, fit: Fit, shards: Shards, is_final: bool
) -> Iterator[Note]:
    """`name` is the method that the caller asked for."""
    method, classes = model.method, model.classes
    can_infer = shards.n_labels > 0 and len(classes) > 1
    if can_infer and classes.scale is not None:
        yield from _on_scale(method, classes.scale, shards.pairs)
    if not method.is_rating:
        if can_infer and is_final and method.can_overrule:
            yield from _on_answers(shards, fit.stats, classes.values)
        if classes.values.dtype.kind == "f" and are_fine_fractions(classes.values, shards.n_labels):
            yield Note(
                "scores_as_classes",
                "The labels look like scores or probabilities, but each distinct value is taken "
                "as a class. Use the method 'ratings', or turn them into classes first, as with "
                "scores > 0.5.",
            )
    if method.name != name:
        yield _HANDED_OVER[method.name]
    yield from fit.notes
    if not fit.converged:
        yield Note(
            "not_converged",
            f"The fit did not converge in {counted(fit.n_iter, 'iteration')}, so more iterations "
            "could still change some answers. Raise max_iter to find out.",
        )


def notes_on_other_tasks(n_tasks: int, is_audited: bool) -> list[Note]:
    text = (
        f"The result includes {counted(n_tasks, 'extra task')} that only the classifier answered."
    )
    text += " The audit's figures do not cover such tasks." * is_audited
    return [Note("classifier_only_tasks", text)] * bool(n_tasks)


def _on_scale(method: Method, scale: Floats, pairs: Pairs) -> Iterator[Note]:
    if len(strays := stray_values(scale, np.bincount(pairs.label, pairs.count, len(scale)))):
        yield Note(
            "stray_ratings",
            f"A few ratings ({preview(strays)}) lie far from all the others, and distort every "
            "score. If they are mistakes or stand for 'no answer', mark them as missing.",
        )
    if len(scale) > MOST_GRADES and method.gives_probabilities and not method.is_rating:
        yield Note(
            "long_scale",
            f"The method {method.name!r} ignores the order of these {len(scale):,} classes, so its "
            "scores are pulled towards the middle of the scale. Use the method 'ratings'.",
        )


def _on_answers(shards: Shards, stats: Stats, classes: Values) -> Iterator[Note]:
    """Where the answers rest on the model and not on the votes."""
    wins, overturned, ties_won, n_overruled = shards.sum(_core.kernels.compare_with_vote)
    pairs, expected = shards.pairs, stats["correct"].by_state / shards.n_tasks
    given = np.bincount(pairs.label, pairs.count, len(classes)) / pairs.n_labels
    is_lost = (overturned > 9 * wins) | ((given > 0.05) & (10 * expected < given))
    if is_lost.any():
        yield Note(
            "lost_class",
            f"Workers often chose the class {preview(classes[is_lost])}, but the fit gives it to "
            "hardly any tasks. The fit may be wrong if each worker saw mostly one class. Compare "
            "it with the method 'majority', or give some tasks of that class as gold.",
        )
    if overturned.any():
        yield Note(
            "overturned_unanimous",
            f"The fit overturned a unanimous vote on {counted(int(overturned.sum()), 'task')}, "
            f"where every label was {preview(classes[overturned > 0])}. Only the model supports "
            "such answers. Have some of them labelled again, or check them and give them as gold.",
        )
    if n_overruled - overturned.sum() > OVERRULED * shards.n_tasks:
        yield Note(
            "overruled_majority",
            f"The fit disagrees with the majority vote on {n_overruled / shards.n_tasks:.0%} of "
            "the tasks, because it finds some workers far more accurate or some classes far more "
            "common. Workers who copy or collude would have the same effect. Check some of those "
            "tasks and give them as gold.",
        )
    if ties_won.max() > max(ONE_SIDED * ties_won.sum(), OVERRULED * shards.n_tasks, 10):
        yield Note(
            "one_sided_ties",
            f"The vote is tied on {ties_won.sum() / shards.n_tasks:.0%} of the tasks, and the fit "
            f"gives nearly all of those the class {preview(classes[[ties_won.argmax()]])}. Ties "
            "say little about which side is right. Have a third worker label some of those tasks, "
            "or give them as gold.",
        )
