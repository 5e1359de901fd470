"""MajorityVote and Wawa. Released pickles look for them in this module."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ..._core.tally import agreement
from ..._utils.checks import one_of
from ..._utils.types import Floats
from ..._utils.values import counted, preview
from ...errors import InputError
from ._base import Aggregator, CodedFrame, as_series, is_nullable, read_frame, winners_of


class MajorityVote(Aggregator):
    """Each task's most frequent label, or the one with the greatest sum of skills.

    Parameters
    ----------
    default_skill : float, optional
        The weight of a worker without a skill. It needs ``on_missing_skill="value"``.
    on_missing_skill : {"error", "ignore", "value"}, default "error"
        What to do if the ``skills`` given to `fit` lack a worker: raise, drop that worker's votes,
        or weigh them by ``default_skill``.

    Attributes
    ----------
    labels_ : pandas.Series
        The winner of each task. A tie goes to the first column of ``probas_``.
    probas_ : pandas.DataFrame of shape (n_tasks, n_classes)
        Each task's shares of the vote.
    skills_ : pandas.Series
        The share of each worker's answers that agree with ``labels_``.

    See Also
    --------
    Wawa : Estimates the skills from the labels.

    Examples
    --------
    >>> import pandas as pd
    >>> from dsfast.compat.crowdkit import MajorityVote
    >>> data = pd.DataFrame(
    ...     {
    ...         "task": [1, 1, 1, 2, 2, 2, 3, 3, 3],
    ...         "worker": ["a", "b", "c"] * 3,
    ...         "label": ["cat", "cat", "dog", "dog", "dog", "dog", "cat", "cat", "cat"],
    ...     }
    ... )
    >>> model = MajorityVote().fit(data)
    >>> model.labels_.to_dict()
    {1: 'cat', 2: 'dog', 3: 'cat'}
    >>> model.skills_.round(2).to_dict()
    {'a': 1.0, 'b': 1.0, 'c': 0.67}
    """

    skills_: pd.Series

    def __init__(self, default_skill: float | None = None, on_missing_skill: str = "error") -> None:
        self.default_skill = default_skill
        self.on_missing_skill = on_missing_skill

    def fit(self, data: pd.DataFrame, skills: pd.Series | dict[Any, float] | None = None) -> Self:
        """Count the votes.

        Parameters
        ----------
        data : pandas.DataFrame
            A row for each label, with the columns ``task``, ``worker`` and ``label``.
        skills : pandas.Series or dict, optional
            The weight of each worker's votes, by worker. By default all weigh the same.

        Returns
        -------
        MajorityVote
            This object, fitted.

        Raises
        ------
        TypeError
            If ``data`` is not a DataFrame.
        KeyError
            If it lacks one of the three columns.
        ValueError
            If a skill is infinite, a missing skill is an error or leaves a task without votes, or
            ``default_skill`` and ``on_missing_skill="value"`` are not given together.
        """
        frame, weights = read_frame(data), None
        if skills is not None:
            weights = _skill_weights(frame, skills, self.on_missing_skill, self.default_skill)
            if self.on_missing_skill == "ignore":
                frame = _without_unskilled(data, frame, weights)
                weights = _skill_weights(frame, skills)
        vote = _Vote(frame, weights)
        probas = partial(vote.probas, getattr(skills, "dtype", None))
        self._publish(labels_=vote.labels, probas_=probas, skills_=vote.skills)
        return self

    def fit_predict(
        self, data: pd.DataFrame, skills: pd.Series | dict[Any, float] | None = None
    ) -> pd.Series:
        """Count the votes, and return the winners. Arguments and errors are as in `fit`.

        Returns
        -------
        pandas.Series
            ``labels_``: the label of each task.
        """
        return self.fit(data, skills).labels_

    def fit_predict_proba(
        self, data: pd.DataFrame, skills: pd.Series | dict[Any, float] | None = None
    ) -> pd.DataFrame:
        """Count the votes, and return their shares. Arguments and errors are as in `fit`.

        Returns
        -------
        pandas.DataFrame of shape (n_tasks, n_classes)
            ``probas_``: each task's shares of the vote.
        """
        return self.fit(data, skills).probas_


class Wawa(Aggregator):
    """Worker agreement with aggregate: a vote weighted by agreement with the plain vote.

    `fit` sets ``skills_``. The predicting methods set ``labels_`` and ``probas_``.

    Attributes
    ----------
    skills_ : pandas.Series
        The share of each worker's answers that agree with the plain vote.
    labels_ : pandas.Series
        The winner of each task. A tie goes to the first column of ``probas_``.
    probas_ : pandas.DataFrame of shape (n_tasks, n_classes)
        Each task's shares of the weighted vote.

    See Also
    --------
    MajorityVote : The plain vote, or one with given skills.

    Examples
    --------
    >>> import pandas as pd
    >>> from dsfast.compat.crowdkit import Wawa
    >>> data = pd.DataFrame(
    ...     {
    ...         "task": [1, 1, 1, 2, 2, 2, 3, 3, 3],
    ...         "worker": ["a", "b", "c"] * 3,
    ...         "label": ["cat", "cat", "dog", "dog", "dog", "dog", "cat", "cat", "cat"],
    ...     }
    ... )
    >>> Wawa().fit_predict_proba(data).loc[1].round(2).to_dict()
    {'cat': 0.75, 'dog': 0.25}
    """

    skills_: pd.Series

    def fit(self, data: pd.DataFrame) -> Self:
        """Measure each worker's agreement with the plain vote.

        Parameters
        ----------
        data : pandas.DataFrame
            A row for each label, with the columns ``task``, ``worker`` and ``label``.

        Returns
        -------
        Wawa
            This object, fitted.

        Raises
        ------
        TypeError
            If ``data`` is not a DataFrame.
        KeyError
            If it lacks one of the three columns.
        """
        self._publish(skills_=_Vote(read_frame(data)).skills)
        return self

    def predict(self, data: pd.DataFrame) -> pd.Series:
        """Vote with the fitted skills, and return the winners.

        Parameters
        ----------
        data : pandas.DataFrame
            A row for each label, with the columns ``task``, ``worker`` and ``label``.

        Returns
        -------
        pandas.Series
            ``labels_``: the label of each task.

        Raises
        ------
        TypeError
            If ``data`` is not a DataFrame.
        KeyError
            If it lacks one of the three columns.
        ValueError
            If a worker has no skill, or is missing from a row.
        AttributeError
            Before a fit.
        """
        return self._predict(data).labels_

    def predict_proba(self, data: pd.DataFrame) -> pd.DataFrame:
        """Return the shares of the weighted vote. Arguments and errors are as in `predict`.

        Returns
        -------
        pandas.DataFrame of shape (n_tasks, n_classes)
            ``probas_``: each task's shares of the vote.
        """
        return self._predict(data).probas_

    def fit_predict(self, data: pd.DataFrame) -> pd.Series:
        """Fit, and `predict` the same tasks. Arguments and errors are as in `predict`.

        Returns
        -------
        pandas.Series
            ``labels_``: the label of each task.
        """
        return self._fit_predict(data).labels_

    def fit_predict_proba(self, data: pd.DataFrame) -> pd.DataFrame:
        """Fit, and `predict_proba` the same tasks. Arguments and errors are as in `predict`.

        Returns
        -------
        pandas.DataFrame of shape (n_tasks, n_classes)
            ``probas_``: each task's shares of the vote.
        """
        return self._fit_predict(data).probas_

    def _predict(self, data: pd.DataFrame) -> Self:
        frame = read_frame(data)
        return self._vote(frame, _skill_weights(frame, self.skills_))

    def _fit_predict(self, data: pd.DataFrame) -> Self:
        frame = read_frame(data)
        plain = _Vote(frame)
        self._publish(skills_=plain.skills)
        skills = np.fmax(plain.agreement(), 0)  # a worker without one has cast no vote
        return self._vote(frame, _checked_weights(frame, skills))

    def _vote(self, frame: CodedFrame, weights: Floats) -> Self:
        vote = _Vote(frame, weights)
        self._publish(labels_=vote.labels, probas_=partial(vote.probas, frame.label.dtype))
        return self


class _Vote:
    """A vote, and the pandas objects that crowd-kit has for it. Each of those is a copy."""

    def __init__(self, frame: CodedFrame, weights: Floats | None = None) -> None:
        self.frame = frame
        self.tasks, self.classes = frame.vote_order(weights is not None)
        self.scores = scores = frame.tally(weights)
        if weights is not None and (weights <= 0).any():
            totals = np.einsum("tk->t", scores)
            scores[totals < 0] *= -1  # so that the largest share still wins
            if (undecided := totals == 0).any():  # there are no shares, so the plain vote counts
                scores[undecided] = frame.tally()[undecided]
        self.winners = winners_of(scores, self.classes)
        if not frame.all_vote:
            self.winners[~scores.any(axis=1)] = -1

    def agreement(self) -> Floats:
        """Each worker's share of answers that won. A blank loses, and a repeat counts once."""
        task, worker, label = self.frame.triples
        sizes = len(worker.values), len(label.values)
        return agreement(task.codes, worker.codes, label.codes, self.winners, *sizes)

    def labels(self) -> pd.Series:
        _, task, _, label = self.frame
        winners = self.winners if self.tasks is None else self.winners[self.tasks]
        if not len(winners):
            return pd.Series(name="agg_label", dtype=object)
        classes = label.to_index().array if label.dtype == object else label.to_array()
        labels = classes.take(winners)
        return pd.Series(labels, task.to_index(self.tasks), name="agg_label", copy=False)

    def probas(self, skills_dtype: object = None) -> pd.DataFrame:
        _, task, _, label = self.frame
        scores = self.scores if self.tasks is None else self.scores.take(self.tasks, axis=0)
        scores = scores if self.classes is None else scores.take(self.classes, axis=1)
        shares = scores / np.einsum("tk->t", scores)[:, None]
        dtype = "Float64" if is_nullable(skills_dtype) else None
        tasks, classes = task.to_index(self.tasks), label.to_index(self.classes)
        return pd.DataFrame(shares, tasks, classes, dtype, copy=False)

    def skills(self) -> pd.Series:
        _, _, worker, label = self.frame
        shares, order = self.agreement(), worker.sorted_order()
        order = order[~np.isnan(shares[order])]
        dtype = "Float64" if is_nullable(label.dtype) else None
        return pd.Series(shares[order], worker.to_index(order), dtype, "skill")


def _skill_weights(
    frame: CodedFrame,
    skills: pd.Series | dict[Any, float],
    on_missing: str = "error",
    default: float | None = None,
) -> Floats:
    """Each worker's weight, and then that of rows without one. NaN is a vote to drop."""
    one_of(on_missing, "on_missing_skill", ["error", "ignore", "value"])
    if (on_missing == "value") != (default is not None):
        raise InputError('default_skill and on_missing_skill="value" must be given together')
    series = as_series(skills, "skills")
    if not series.index.is_unique:
        series = series.groupby(level=0).sum(min_count=1)
    by_worker = series.reindex(frame.worker.to_index()).to_numpy(float, na_value=np.nan)
    return _checked_weights(frame, by_worker, on_missing, default)


def _checked_weights(
    frame: CodedFrame, skills: Floats, on_missing: str = "error", default: float | None = None
) -> Floats:
    """As `_skill_weights`, from each worker's skill or NaN."""
    _, worker, _ = frame.triples
    weights = np.append(skills, np.nan)
    lacking = np.isnan(weights)
    if on_missing == "value":
        weights[lacking] = default
    elif on_missing == "error" and (lacking[:-1].any() or worker.present is not None):
        names = preview(worker.values[lacking[:-1]]) or "that is missing from some rows"
        raise InputError(f"there is no skill for the worker {names}")
    if np.isinf(weights).any():
        raise InputError("skills must be finite")
    return weights


def _without_unskilled(data: pd.DataFrame, frame: CodedFrame, weights: Floats) -> CodedFrame:
    _, worker, _ = frame.triples
    kept = read_frame(data[~np.isnan(weights)[worker.codes]])
    if lost := len(frame.task.values) - len(kept.task.values):
        raise InputError(
            f"ignoring the workers who have no skill leaves {counted(lost, 'task')} without votes"
        )
    return kept
