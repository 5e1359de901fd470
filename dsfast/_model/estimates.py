"""The class shares and the answers' accuracy: the fit's figures, less its error on the audit."""

from __future__ import annotations

from math import ceil
from typing import Any, Literal, NamedTuple

import numpy as np

from .._core.score import decide
from .._utils.checks import one_of, real_number
from .._utils.intervals import critical_value, score_interval
from .._utils.types import Codes, Flags, Floats, Values
from .._utils.values import counted, preview

_MOST_SHOWN = 10


class Totals(NamedTuple):
    """Sums over some tasks."""

    proba: Floats
    """[class]"""
    confidence: float
    n_answered: float
    n_tasks: float


def sum_answers(proba: Floats, weights: Floats, is_answered: Flags) -> Totals:
    """For rows that each stand for `weights` tasks."""
    answered = weights * is_answered
    confidence = float(np.einsum("r,r->", answered, decide(proba)[1]))
    return Totals(np.einsum("r,rk->k", weights, proba), confidence, answered.sum(), weights.sum())


class Audit:
    """What a random sample of checked tasks shows about all of them: `result.audit`.

    Each figure is the fit's own, less the fit's mean error on the checked tasks. The intervals
    describe these tasks, and not future ones.

    Attributes
    ----------
    classes : array of shape (n_classes,)
        The order of the shares.
    size : int
        The number of checked tasks that were used. A multi-select task counts once, though the
        figures are over all its options.
    shares, shares_low, shares_high : float64 array of shape (n_classes,)
        Each class's share of all the tasks, and its 95% interval.
    accuracy, accuracy_low, accuracy_high : float
        The share of right answers among those that are neither checked nor gold, and its 95%
        interval. It is 1 if there are none.

    Examples
    --------
    >>> import dsfast
    >>> crowd = dsfast.simulate.one_coin(2000, 3, 0.8, class_prior=[0.7, 0.3])
    >>> checked = {task: crowd.truth[task] for task in dsfast.draw_audit(crowd.votes, 200)}
    >>> audit = dsfast.aggregate(crowd.votes, audit=checked).audit
    >>> audit.shares_low.round(2).tolist(), audit.shares_high.round(2).tolist()
    ([0.64, 0.27], [0.73, 0.36])
    >>> round(audit.size_needed(0.05), -2)
    500
    """

    def __init__(
        self,
        classes: Values,
        truth: Codes,
        held_out: Floats,
        is_answered: Flags,
        rest: Totals,
        gold: Floats,
        unit: Codes,
    ) -> None:
        """`rest` is over the tasks that are not checked, and `gold` counts those of each class.

        Tasks of one `unit` were drawn together, so their errors count as one.
        """
        self.classes, self.size, self._n = classes, int(unit[-1]) + 1, len(truth)
        self._width = self._n / self.size
        self._z, self._n_gold = critical_value(0.95), float(gold.sum())
        self._n_tasks = self._n + rest.n_tasks
        is_true = truth[:, None] == np.arange(len(classes))
        self._variances = is_true.var(axis=0), _squares_by_unit(is_true - held_out, unit) / self._n
        others = (rest.proba / max(rest.n_tasks, 1) + (is_true - held_out).mean(axis=0)).clip(0, 1)
        others = rest.n_tasks * others / max(others.sum(), 1e-100)
        self._shares = (is_true.sum(axis=0) + others) / self._n_tasks
        self.shares, self.shares_low, self.shares_high = (
            (gold + self._n_tasks * x) / (self._n_gold + self._n_tasks)
            for x in (self._shares, *self._share_interval(self._n))
        )

        winners, confidence, _ = decide(held_out[is_answered])
        errors = (winners == truth[is_answered]) - confidence
        surplus = errors.sum() / max(len(errors), 1)
        together, apart = (
            _squares_by_unit(errors, x) for x in (unit[is_answered], np.arange(len(errors)))
        )
        self._design_effect = max(float((together + self._width) / (apart + 1)), 1)
        self.accuracy: float = 1.0
        self._n_answered, self._answered_share = rest.n_answered, is_answered.mean()
        if rest.n_answered:
            self.accuracy = float(np.clip(rest.confidence / rest.n_answered + surplus, 0, 1))
        self.accuracy_low, self.accuracy_high = map(float, self._accuracy_interval(self._n))

    def size_needed(self, width: float, of: Literal["shares", "accuracy"] = "shares") -> int | None:
        """Estimate how large an audit would make the intervals at most this wide.

        Parameters
        ----------
        width : float
            High less low, from 1e-6 to 1. So 0.04 is about 2 points either way.
        of : {"shares", "accuracy"}
            Whether the width is for every class's share, or for the accuracy.

        Returns
        -------
        int or None
            The tasks in all, with those already checked. None if only checking every task would do.

        Raises
        ------
        ValueError
            If an argument is out of range.
        """
        width = real_number(width, "width", 1e-6, 1)
        sizes = np.unique(np.geomspace(1, self._n_tasks, 2000).round())[:-1]
        if one_of(of, "of", ["shares", "accuracy"]) == "shares":
            scale = self._n_tasks / (self._n_tasks + self._n_gold)
            widths = [scale * np.ptp(self._share_interval(n), axis=0).max() for n in sizes]
        else:
            widths = [np.ptp(self._accuracy_interval(n)) for n in sizes]
        return next(
            (ceil(n / self._width) for n, x in zip(sizes, widths, strict=True) if x <= width), None
        )

    def _share_interval(self, n: Any) -> tuple[Floats, Floats]:
        """Wilson's, at the number of checked tasks that alone would give the same variance."""
        if n == self._n_tasks:
            return self._shares, self._shares
        # One pseudo-error, so that a lucky sample without any still leaves a width.
        of_truth, of_error = n * self._variances[0] + 1, n * self._variances[1] + self._width
        worth = n * of_truth / of_error * self._n_tasks / (self._n_tasks - n)
        return score_interval(self._shares, worth, self._z)

    def _accuracy_interval(self, n: Any) -> tuple[Any, Any]:
        n_others = self._n_answered - (n - self._n) * self._answered_share
        if n_others <= 0:
            return (1.0, 1.0) if n == self._n else (0.0, 1.0)
        n_checked = n * self._answered_share
        worth = n_checked * n_others / (n_checked + n_others) / self._design_effect
        return score_interval(self.accuracy, worth, self._z)

    def __repr__(self) -> str:
        lines = [f"Audit of {counted(self.size, 'task')}, with 95% intervals:"]
        if self._n_answered:
            figures = self.accuracy, self.accuracy_low, self.accuracy_high
            lines.append(f"  The other answers that are right: {_with_interval(*figures)}")
        for k in np.sort(np.argsort(-self.shares, kind="stable")[:_MOST_SHOWN]):
            figure = _with_interval(self.shares[k], self.shares_low[k], self.shares_high[k])
            lines.append(f"  The share of {preview(self.classes[[k]])}: {figure}")
        if (n_more := len(self.classes) - _MOST_SHOWN) > 0:
            lines.append(f"  And {counted(n_more, 'rarer class')}.")
        return "\n".join(lines)


def _squares_by_unit(errors: Floats, unit: Values) -> Any:
    """The sum of squares about the mean, after the errors of each unit are added together."""
    if not len(errors):
        return 0.0
    starts = np.flatnonzero(np.diff(unit, prepend=-1))
    return (np.add.reduceat(errors - errors.mean(axis=0), starts) ** 2).sum(axis=0)


def _with_interval(share: float, low: float, high: float) -> str:
    return f"{share:.1%} ({low:.1%} to {high:.1%})"
