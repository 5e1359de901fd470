"""A first fit, here or on a cluster: from shards to a model, and notes on its answers."""

import numpy as np

from .. import _core
from .._core.shard import Pairs
from .._em.method import Fit, Method, run_method
from .._em.shards import Shards
from .._em.stats import Stats
from .._labels.scale import stray_values
from .._labels.scores import MOST_GRADES, are_fine_fractions
from .._utils.types import Floats, Values
from .._utils.values import counted, preview
from .model import Model

OVERRULED = 0.1
"""The share of answers against the majority, or from ties that go one way, worth a note."""
ONE_SIDED = 0.9
_HANDED_OVER = {
    "rules": "Many workers give one answer or none, like rules that fire or abstain, so the method "
    "'rules' was used. If they are not rules, compare it with majority.",
    "ratings": "The labels are scores on a long scale, so the method 'ratings' was used. If each "
    "value is a class of its own, declare the classes, and not as ordered.",
}


def fit_model(name: str, chosen: Method, shards: Shards, classes: Values) -> tuple[Model, Fit]:
    """`name` is the method that the caller asked for."""
    can_infer = shards.n_labels > 0 and len(classes) > 1
    method = chosen.for_labels(shards) if can_infer else chosen
    method.scale = chosen.scale
    fit = run_method(method, shards)
    notes = list(fit.notes)
    if method.name != name:
        notes.insert(0, _HANDED_OVER[method.name])
    is_numeric = classes.dtype.kind == "f"
    if is_numeric and not method.is_rating and are_fine_fractions(classes, shards.n_labels):
        notes.insert(
            0,
            "The labels look like scores or probabilities, but each distinct value is taken as a "
            "class. Use the method 'ratings', or turn them into classes first, as with "
            "scores > 0.5.",
        )
    if can_infer and method.can_overrule and shards.is_final and not method.is_rating:
        notes = _notes_on_answers(shards, fit.stats, classes) + notes
    if can_infer and method.scale is not None:
        notes = _notes_on_scale(method, method.scale, shards.pairs) + notes
    model = Model(method, shards.workers, classes, shards.pairs, fit.stats)
    return model, fit._replace(notes=notes)


def _notes_on_scale(method: Method, scale: Floats, pairs: Pairs) -> list[str]:
    notes = []
    if len(strays := stray_values(scale, np.bincount(pairs.label, pairs.count, len(scale)))):
        notes.append(
            f"A few ratings ({preview(strays)}) lie far from all the others, and distort every "
            "score. If they are slips or mean no answer, make them missing."
        )
    if len(scale) > MOST_GRADES and method.gives_probabilities and not method.is_rating:
        notes.append(
            f"{method.name} does not know that these {len(scale):,} classes have neighbours, so "
            "its scores crowd towards the middle. Use the method 'ratings'."
        )
    return notes


def _notes_on_answers(shards: Shards, stats: Stats, classes: Values) -> list[str]:
    """Where the answers rest on the model and not on the votes."""
    wins, overturned, ties_won, n_overruled = shards.sum(_core.kernels.compare_with_vote)
    pairs, expected = shards.pairs, stats["correct"].by_state / shards.n_tasks
    given = np.bincount(pairs.label, pairs.count, len(classes)) / pairs.n_labels
    is_lost = (overturned > 9 * wins) | ((given > 0.05) & (10 * expected < given))
    notes = []
    if is_lost.any():
        notes.append(
            f"The class {preview(classes[is_lost])} has many labels but hardly any tasks: it is "
            "all but lost. If workers each met mostly one class, this fit may be wrong: compare "
            "it with majority, or give some of that class's tasks as gold."
        )
    if overturned.any():
        notes.append(
            f"The answer overturns a unanimous vote on {counted(int(overturned.sum()), 'task')}, "
            f"where every label said {preview(classes[overturned > 0])}. That rests on the model "
            "alone: have some of those tasks labelled again, or checked and given as gold."
        )
    if n_overruled - overturned.sum() > OVERRULED * shards.n_tasks:
        notes.append(
            f"The answer is against the majority on {n_overruled / shards.n_tasks:.0%} of the "
            "tasks, since the fit finds some workers far better, or some classes far commoner. "
            "Workers who copy or collude would look the same: check some of those tasks, and "
            "give them as gold."
        )
    if ties_won.max() > max(ONE_SIDED * ties_won.sum(), OVERRULED * shards.n_tasks, 10):
        notes.append(
            f"The vote is tied on {ties_won.sum() / shards.n_tasks:.0%} of the tasks, and nearly "
            f"all of those go to {preview(classes[[ties_won.argmax()]])}. Ties say little about "
            "which side is right: have a third worker settle some, or give them as gold."
        )
    return notes
