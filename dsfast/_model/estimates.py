"""What an audit shows: of all the tasks, of each group, and of the difference between two."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left
from functools import cached_property
from typing import Any, Literal

import numpy as np

from .._utils.checks import one_of, real_number
from .._utils.intervals import critical_value
from .._utils.types import Floats, Values
from .._utils.values import counted, preview, to_list
from ..errors import InputError
from .sampling import allocation
from .strata import Strata

_MOST_SHOWN = 10


class _Figures(ABC):
    """The shares and the score, which an `Audit` and a `Difference` both have."""

    score: float | None = None
    score_low: float | None = None
    score_high: float | None = None

    def __init__(self, strata: Strata, level: float, origin: float) -> None:
        self._strata, self._level, self._z = strata, level, critical_value(level)
        self.classes: Values = strata.classes
        means = self._means(strata.checked)
        self.shares, self.shares_low, self.shares_high = means[:, :-1]
        if strata.has_scores:
            scores = origin + strata.span * means[:, -1]
            self.score, self.score_low, self.score_high = scores.tolist()

    @abstractmethod
    def _means(self, sizes: Values) -> Floats:
        """[3, column], if each group had so many checks."""

    def _intervals(self, sizes: Values) -> dict[str, Floats]:
        means = self._means(sizes)
        score = {"score": self._strata.span * means[:, -1]} if self._strata.has_scores else {}
        return {"shares": means[:, :-1], **score}

    def size_needed(
        self, width: float, of: Literal["shares", "score", "accuracy"] = "shares"
    ) -> int | None:
        """Estimate how large an audit would make these intervals at most this wide.

        Parameters
        ----------
        width : float
            The upper end of the interval minus the lower end. For a share, 0.04 is about 2
            percentage points either way.
        of : {"shares", "score", "accuracy"}
            Whether the width is for every class's share, for the mean score of ordered classes, or
            for the accuracy. A difference has no accuracy.

        Returns
        -------
        int or None
            The `size` to give `draw_audit`: the total over all the groups, including the tasks
            already checked. It is None if every task would have to be checked.

        Raises
        ------
        ValueError
            If an argument is out of range.
        """
        strata = self._strata
        one_of(of, "of", list(self._intervals(strata.checked)))
        width = real_number(width, "width", 1e-6, np.inf if of == "score" else 1)
        n_tasks = strata.n_tasks.round().astype(np.int64)
        without_gold = strata.drawable / n_tasks.clip(1)  # which `draw_audit` does not know of

        def is_enough(size: int) -> bool:
            _, low, high = self._intervals(allocation(size, n_tasks) * without_gold)[of]
            return bool(np.max(high - low) <= width)

        size = 1 + bisect_left(range(1, n_tasks.sum()), True, key=is_enough)
        return size if size < n_tasks.sum() else None

    def _lines(self, share: str, score: str) -> list[str]:
        """With these formats for a share and for a score."""

        def line(subject: str, form: str, *figures: Any) -> str:
            return "  {}: {} ({} to {})".format(subject, *(format(x, form) for x in figures))

        lines = []
        if self.score is not None:
            lines.append(line("The mean score", score, self.score, self.score_low, self.score_high))
            if len(self.classes) > _MOST_SHOWN:
                return lines
        for k in np.sort(np.argsort(-np.abs(self.shares), kind="stable")[:_MOST_SHOWN]):
            figures = self.shares[k], self.shares_low[k], self.shares_high[k]
            lines.append(line(f"The share of {preview(self.classes[[k]])}", share, *figures))
        if (n_more := len(self.classes) - _MOST_SHOWN) > 0:
            lines.append(f"  And {counted(n_more, 'other class')}.")
        return lines


class Audit(_Figures):
    """What a random sample of checked tasks shows about all of them: `result.audit`.

    Each figure is the fit's own estimate, minus the fit's mean error on the checked tasks. The
    intervals describe these tasks, and not future ones.

    Attributes
    ----------
    classes : array of shape (n_classes,)
        The order of the shares.
    size : int
        The number of checked tasks that were used. A multi-select task counts once, though the
        figures are over all its options.
    shares, shares_low, shares_high : float64 array of shape (n_classes,)
        Each class's share of all the tasks, and its 95% interval.
    score, score_low, score_high : float or None
        For ordered classes, the mean score of all the tasks, and its 95% interval.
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
    ([0.64, 0.28], [0.72, 0.36])
    >>> round(audit.size_needed(0.05), -2)
    400
    """

    def __init__(self, strata: Strata, group: int | None = None) -> None:
        self._names = strata.names if group is None else None
        self._at = np.flatnonzero(strata.n_tasks) if group is None else np.array([group])
        super().__init__(strata, 0.95, strata.origin)
        self.size: int = round(strata.checked[self._at].sum())
        accuracy = strata.accuracy(self._at, self._z, strata.checked).tolist()
        self.accuracy, self.accuracy_low, self.accuracy_high = map(float, accuracy)

    @cached_property
    def groups(self) -> dict[Any, Audit]:
        """A dict from each of the fit's `groups`, sorted, to the `Audit` of that group's tasks."""
        if self._names is None:
            return {}
        names = to_list(self._names)
        return {names[at]: Audit(self._strata, at) for at in self._at.tolist()}

    def difference(self, first: Any, second: Any, level: float = 0.95) -> Difference:
        """Compare two groups: the first one's figures minus those of the second.

        Parameters
        ----------
        first, second : hashable
            Two keys of `groups`.
        level : float, default 0.95
            The confidence level. Raise it if you compare many pairs.

        Returns
        -------
        Difference
            The difference is clear if its interval does not contain 0.

        Raises
        ------
        ValueError
            If a group is unknown, or the two are the same.
        """
        if not self.groups:
            raise InputError(
                "this audit has no groups. To compare groups, pass groups to aggregate."
            )
        for name in (x for x in (first, second) if x not in self.groups):
            raise InputError(f"{name!r} is not among the groups {preview(list(self.groups), 20)}")
        if (one := self.groups[first]) is (other := self.groups[second]):
            raise InputError(f"a difference needs two groups, but both are {first!r}")
        level = real_number(level, "level", 0.01, 1 - 1e-12)
        return Difference(self._strata, one._at, other._at, level)

    def _means(self, sizes: Values) -> Floats:
        return self._strata.means(self._at, self._z, sizes)

    def _intervals(self, sizes: Values) -> dict[str, Floats]:
        accuracy = self._strata.accuracy(self._at, self._z, sizes)
        return super()._intervals(sizes) | {"accuracy": accuracy}

    def __repr__(self) -> str:
        lines = [f"Audit of {counted(self.size, 'task')}, with 95% intervals:"]
        if self._strata.n_answered(self._at):
            ends = f"({self.accuracy_low:.1%} to {self.accuracy_high:.1%})"
            lines.append(f"  The accuracy of the unchecked answers: {self.accuracy:.1%} {ends}")
        lines += self._lines(".1%", ".4g")
        if self._names is None:
            return "\n".join(lines)
        for at in self._at[: 2 * _MOST_SHOWN]:
            own, name = Audit(self._strata, at), preview(self._names[[at]])
            lines.append(f"The group {name}, with {counted(own.size, 'task')} checked:")
            lines += own._lines(".1%", ".4g")
        if (n_more := len(self._at) - 2 * _MOST_SHOWN) > 0:
            lines.append(f"And {counted(n_more, 'other group')}.")
        if len(self._at) == 2:
            lines.append(repr(self.difference(*self.groups)))
        return "\n".join(lines)


class Difference(_Figures):
    """One group's figures minus those of another, from `Audit.difference`.

    Attributes
    ----------
    classes : array of shape (n_classes,)
        The order of the shares.
    shares, shares_low, shares_high : float64 array of shape (n_classes,)
        The difference in each class's share, from -1 to 1, and its interval.
    score, score_low, score_high : float or None
        For ordered classes, the difference in the mean score, and its interval.

    Examples
    --------
    >>> import dsfast
    >>> crowd = dsfast.simulate.one_coin(2000, 3, 0.8)
    >>> batches = {task: "old" if task < 1500 else "new" for task in range(2000)}
    >>> tasks = dsfast.draw_audit(crowd.votes, 200, groups=batches)
    >>> checked = {task: crowd.truth[task] for task in tasks}
    >>> audit = dsfast.aggregate(crowd.votes, audit=checked, groups=batches).audit
    >>> change = audit.difference("new", "old")
    >>> bool(change.shares_low[1] < 0 < change.shares_high[1])
    True
    """

    def __init__(self, strata: Strata, first: Values, second: Values, level: float) -> None:
        self._pair = first, second
        super().__init__(strata, level, 0.0)

    def _means(self, sizes: Values) -> Floats:
        """Newcombe's interval: each end adds, in squares, the two groups' distances to theirs."""
        one, other = (self._strata.means(at, self._z, sizes) for at in self._pair)
        distances = np.abs(one[1:] - one[0]), np.abs(other[:0:-1] - other[0])
        # A group without checks has only bounds, which no luck can cancel.
        is_bounded = any(sizes[at] == 0 for at in self._pair)
        below, above = np.add(*distances) if is_bounded else np.hypot(*distances)
        centre = one[0] - other[0]
        return np.array([centre, centre - below, centre + above])

    def __repr__(self) -> str:
        names: Any = self._strata.names
        first, second = (preview(names[at]) for at in self._pair)
        head = f"The group {first} minus the group {second}, with {100 * self._level:g}% intervals:"
        return "\n".join([head, *self._lines("+.1%", "+.4g")])
