"""The arithmetic of an audit: each group's estimates, and intervals for any groups together.

docs/audits.md has the formulas. A *column* is a class's indicator, or last of all the score, which
is scaled to lie between 0 and 1 as they do.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core.score import decide
from .._labels.classes import Classes
from .._utils.intervals import score_interval
from .._utils.types import Flags, Floats, Values
from .._utils.values import members, read_only
from .correction import Sample

LEAST_CHECKS = 20
"""Fewer cannot show how far the fit errs, so they stand alone."""


class Totals(NamedTuple):
    """Sums over some tasks, by group."""

    proba: Floats
    """[group, class]"""
    confidence: Floats
    n_answered: Floats
    n_tasks: Floats


def sum_answers(proba: Floats, weights: Floats, is_answered: Flags) -> tuple[Any, ...]:
    """The `Totals` of one group, from rows that each stand for `weights` tasks."""
    answered = weights * is_answered
    confidence = float(np.einsum("r,r->", answered, decide(proba)[1]))
    return np.einsum("r,rk->k", weights, proba), confidence, answered.sum(), weights.sum()


class Strata:
    """There are two estimates of each column: by the fit less its error, and by the audit alone."""

    def __init__(
        self,
        classes: Classes,
        names: Values | None,
        sample: Sample,
        fitted: Floats,
        held_out: Floats,
        is_answered: Flags,
        rest: Totals,
        gold: Floats,
    ) -> None:
        """`rest` is over the tasks that are not checked, and `gold` is [group, column].

        `fitted` and `held_out` are the checked tasks' probabilities, learnt with and without them.
        Tasks of one unit were drawn together, so their errors count as one.
        """
        self.classes, self.names, self._rest = read_only(classes.values), names, rest
        self.has_scores = classes.scale is not None
        scale = np.zeros(len(classes)) if classes.scale is None else classes.scale
        ends = np.append(scale, sample.rating)
        self.origin, self.span = float(ends.min()), float(np.ptp(ends)) or 1.0
        scale, ratings = ((x - self.origin) / self.span for x in (scale, sample.rating))
        self._n_gold, self._gold = gold[:, :-1].sum(axis=1), gold.copy()
        self._gold[:, -1] = (gold[:, -1] - self._n_gold * self.origin) / self.span
        self._width = len(sample.truth) / (int(sample.unit[-1]) + 1)
        self.checked = np.bincount(sample.group, minlength=len(gold)) / self._width
        self.drawable = self.checked + rest.n_tasks / self._width
        """[group]: the tasks without gold. These three arrays count by the unit."""
        self.n_tasks = self.drawable + self._n_gold / self._width
        weights = (self.drawable / self.checked.clip(1))[sample.group]
        self.weights = dict(zip(sample.tasks, weights.tolist(), strict=True))
        """By checked task: how many tasks of its group it stands for."""

        truth = np.column_stack([sample.truth[:, None] == np.arange(len(classes)), ratings])
        errors = truth - np.column_stack([held_out, held_out @ scale])
        summed = np.column_stack([rest.proba, rest.proba @ scale])
        winners, confidence, _ = decide(held_out)
        is_moved = (winners != decide(fitted)[0]) & is_answered
        self._n_moved = np.bincount(sample.group, is_moved, len(gold))
        surplus = (winners == sample.truth) - confidence
        # Where a group has too few checks to show a variance, it gets the largest possible.
        self._known, self._others = np.zeros(gold.shape), np.array([summed, summed])
        self._variances = np.full((3, *gold.shape), 0.25 * self._width)
        self._variances[2] = 0.25
        self._n_right = rest.confidence.copy()
        self._answered_share = rest.n_answered / rest.n_tasks.clip(1)
        for group, at in enumerate(members(sample.group, len(gold))):
            if not (n := len(own := truth[at])):
                continue
            self._known[group] = own.sum(axis=0)
            self._others[0, group] += rest.n_tasks[group] * errors[at].mean(axis=0)
            self._others[1, group] = rest.n_tasks[group] * own.mean(axis=0)
            if n > self._width:
                by_unit = (_squares_by_unit(x, sample.unit[at]) for x in (errors[at], own))
                self._variances[:, group] = np.array([*by_unit, n * own.var(axis=0)])
                self._variances[:, group] /= n - self._width
            self._answered_share[group] = (answered := is_answered[at]).mean()
            if answered.any():
                self._n_right[group] += rest.n_answered[group] * surplus[at][answered].mean()
        together, apart = (
            _squares_by_unit(surplus[is_answered], unit[is_answered])
            for unit in (sample.unit, np.arange(len(surplus)))
        )
        self._design_effect = max(float((together + self._width) / (apart + 1)), 1)

    def means(self, groups: Values, z: float, sizes: Values) -> Floats:
        """[3, column]: the estimate, low and high, if each group had so many checks.

        A group without any may have any mean.
        """
        measured, unknown = groups[sizes[groups] > 0], groups[sizes[groups] == 0]
        sums = self._gold[groups].sum(axis=0) + np.zeros((3, 1))
        sums[0] += self._others[0, unknown].sum(axis=0)
        sums[2] += self._width * self.drawable[unknown].sum()
        if len(measured):
            n_tasks = self._width * self.drawable[measured].sum()
            sums += n_tasks * self._measured(measured, z, sizes[measured])
        return sums / (self._width * self.n_tasks[groups].sum())

    def _measured(self, groups: Values, z: float, sizes: Values) -> Floats:
        """Wilson's interval, at the number of checks that alone would give the same variance."""
        n, n_tasks = self._width * sizes, self._width * self.drawable[groups]
        n_others, known = self._rest.n_tasks[groups].sum(), self._known[groups]
        which = np.array([sizes < LEAST_CHECKS, sizes > 0], int), groups  # by the fit, and alone
        others = (self._others[which].sum(axis=1) / max(n_others, 1)).clip(0, 1)
        others[:, :-1] /= others[:, :-1].sum(axis=1, keepdims=True).clip(1e-100)
        centres = (known.sum(axis=0) + n_others * others) / n_tasks.sum()
        weights = n_tasks / n_tasks.sum()
        if not (factors := weights**2 * (1 / n - 1 / n_tasks).clip(0)).any():
            return centres[[0, 0, 0]]
        # One pseudo-error, so that a lucky sample without any still leaves a width. It falls on the
        # groups as the variance does. A score's is from its mean to the far end of the scale.
        parts, pseudo = factors / factors.sum(), np.ones(known.shape)
        pseudo[:, -1] = max(centres[1, -1], 1 - centres[1, -1]) ** 2
        pseudo *= (parts / n)[:, None]
        variances = factors @ (self._variances[which] + self._width * pseudo)
        spread = centres[1] * (1 - centres[1]) + weights**2 / n @ self._variances[2, groups]
        lows, highs = score_interval(centres, (spread + parts @ pseudo) / variances, z)
        # A fit that does not help must not cost anything.
        by_fit, alone = np.array([centres, lows, highs]).swapaxes(0, 1)
        found = np.where(alone[2] - alone[1] < by_fit[2] - by_fit[1] - 1e-9, alone, by_fit)
        found[0, :-1] /= found[0, :-1].sum()
        return np.array([found[0], found.min(axis=0), found.max(axis=0)])

    def n_answered(self, groups: Values) -> float:
        """The answers that are neither checked nor gold."""
        return float(self._rest.n_answered[groups].sum())

    def accuracy(self, groups: Values, z: float, sizes: Values) -> Floats:
        """[3]: as `means`, for the share of those answers that are right."""
        if not (n_answered := self.n_answered(groups)):
            return np.ones(3)
        share = self._width * self._answered_share[groups]
        n, n_others = share * sizes[groups], self._rest.n_answered[groups]
        n_others = (n_others - share * (sizes[groups] - self.checked[groups])).clip(0)
        is_measured = (n > 0) & (n_others > 0)
        sums = np.array([self._n_right[groups[~is_measured]].sum(), 0, 0])
        sums[2] = self.n_answered(groups[~is_measured])
        if n_measured := self.n_answered(groups[is_measured]):
            n, n_others = n[is_measured], n_others[is_measured]
            weights, at = n_others / n_others.sum(), groups[is_measured]
            variance = weights**2 @ (1 / n + 1 / n_others)
            centre = np.clip(self._n_right[groups[is_measured]].sum() / n_measured, 0, 1)
            ends = score_interval(centre, 1 / (variance * self._design_effect), z)
            # What was measured is the held-out answers. The final ones may gain or lose on the
            # tasks where they differ, so allow half of that share. It falls as more are checked.
            moved = weights @ (
                self._n_moved[at] / n * np.sqrt(sizes[at] / self.checked[at].clip(1))
            )
            below, above = np.hypot(np.array(ends) - centre, moved / 2)
            sums += n_measured * np.array([centre, centre - below, centre + above]).clip(0, 1)
        return sums / n_answered


def _squares_by_unit(errors: Floats, unit: Values) -> Any:
    """The sum of squares about the mean, after the errors of each unit are added together."""
    if not len(errors):
        return 0.0
    starts = np.flatnonzero(np.diff(unit, prepend=-1))
    return (np.add.reduceat(errors - errors.mean(axis=0), starts) ** 2).sum(axis=0)
