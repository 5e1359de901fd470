"""MajorityVote and Wawa."""

from functools import partial
from typing import Any, Self

import numpy as np

from ..._utils.types import Floats
from ._aggregator import Aggregator
from ._columns import CodedFrame, read_frame
from ._frames import VoteFrames
from ._pandas import pd
from ._skills import checked_weights, skill_weights, without_unskilled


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

        Examples
        --------
        >>> import pandas as pd
        >>> from dsfast.compat.crowdkit import MajorityVote
        >>> data = pd.DataFrame({"task": [1, 1, 1], "worker": [*"abc"], "label": [*"xxy"]})
        >>> MajorityVote().fit(data, skills={"a": 1, "b": 1, "c": 3}).labels_.to_dict()
        {1: 'y'}
        """
        frame, weights = read_frame(data), None
        if skills is not None:
            weights = skill_weights(frame, skills, self.on_missing_skill, self.default_skill)
            if self.on_missing_skill == "ignore":
                frame = without_unskilled(data, frame, weights)
                weights = skill_weights(frame, skills)
        frames = VoteFrames(frame, weights)
        probas = partial(frames.probas, getattr(skills, "dtype", None))
        self._publish(labels_=frames.labels, probas_=probas, skills_=frames.skills)
        return self

    def fit_predict(
        self, data: pd.DataFrame, skills: pd.Series | dict[Any, float] | None = None
    ) -> pd.Series:
        """Count the votes, and return the winners.

        Parameters
        ----------
        data : pandas.DataFrame
            A row for each label, with the columns ``task``, ``worker`` and ``label``.
        skills : pandas.Series or dict, optional
            The weight of each worker's votes, by worker. By default all weigh the same.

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
            If a skill is infinite, a missing skill is an error or leaves a task without votes, or
            ``default_skill`` and ``on_missing_skill="value"`` are not given together.

        Examples
        --------
        >>> import pandas as pd
        >>> from dsfast.compat.crowdkit import MajorityVote
        >>> data = pd.DataFrame({"task": [1, 1, 1], "worker": [*"abc"], "label": [*"xxy"]})
        >>> MajorityVote().fit_predict(data).to_dict()
        {1: 'x'}
        """
        return self.fit(data, skills).labels_

    def fit_predict_proba(
        self, data: pd.DataFrame, skills: pd.Series | dict[Any, float] | None = None
    ) -> pd.DataFrame:
        """Count the votes, and return their shares.

        Parameters
        ----------
        data : pandas.DataFrame
            A row for each label, with the columns ``task``, ``worker`` and ``label``.
        skills : pandas.Series or dict, optional
            The weight of each worker's votes, by worker. By default all weigh the same.

        Returns
        -------
        pandas.DataFrame of shape (n_tasks, n_classes)
            ``probas_``: each task's shares of the vote.

        Raises
        ------
        TypeError
            If ``data`` is not a DataFrame.
        KeyError
            If it lacks one of the three columns.
        ValueError
            If a skill is infinite, a missing skill is an error or leaves a task without votes, or
            ``default_skill`` and ``on_missing_skill="value"`` are not given together.

        Examples
        --------
        >>> import pandas as pd
        >>> from dsfast.compat.crowdkit import MajorityVote
        >>> data = pd.DataFrame({"task": [1, 1, 1], "worker": [*"abc"], "label": [*"xxy"]})
        >>> MajorityVote().fit_predict_proba(data).loc[1].round(2).to_dict()
        {'x': 0.67, 'y': 0.33}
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

        Examples
        --------
        >>> import pandas as pd
        >>> from dsfast.compat.crowdkit import Wawa
        >>> data = pd.DataFrame({"task": [1, 1, 1], "worker": [*"abc"], "label": [*"xxy"]})
        >>> Wawa().fit(data).skills_.to_dict()
        {'a': 1.0, 'b': 1.0, 'c': 0.0}
        """
        self._publish(skills_=VoteFrames(read_frame(data)).skills)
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

        Examples
        --------
        >>> import pandas as pd
        >>> from dsfast.compat.crowdkit import Wawa
        >>> data = pd.DataFrame({"task": [1, 1, 1], "worker": [*"abc"], "label": [*"xxy"]})
        >>> new = pd.DataFrame({"task": [2, 2], "worker": [*"ac"], "label": [*"yx"]})
        >>> Wawa().fit(data).predict(new).to_dict()
        {2: 'y'}
        """
        return self._predict(data).labels_

    def predict_proba(self, data: pd.DataFrame) -> pd.DataFrame:
        """Vote with the fitted skills, and return the shares.

        Parameters
        ----------
        data : pandas.DataFrame
            A row for each label, with the columns ``task``, ``worker`` and ``label``.

        Returns
        -------
        pandas.DataFrame of shape (n_tasks, n_classes)
            ``probas_``: each task's shares of the vote.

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

        Examples
        --------
        >>> import pandas as pd
        >>> from dsfast.compat.crowdkit import Wawa
        >>> data = pd.DataFrame({"task": [1, 1, 1], "worker": [*"abc"], "label": [*"xxy"]})
        >>> new = pd.DataFrame({"task": [2, 2], "worker": [*"ac"], "label": [*"yx"]})
        >>> Wawa().fit(data).predict_proba(new).loc[2].to_dict()
        {'x': 0.0, 'y': 1.0}
        """
        return self._predict(data).probas_

    def fit_predict(self, data: pd.DataFrame) -> pd.Series:
        """Fit, vote again on the same tasks, and return the winners.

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
            If a row has no worker.

        Examples
        --------
        >>> import pandas as pd
        >>> from dsfast.compat.crowdkit import Wawa
        >>> data = pd.DataFrame({"task": [1, 1, 1], "worker": [*"abc"], "label": [*"xxy"]})
        >>> Wawa().fit_predict(data).to_dict()
        {1: 'x'}
        """
        return self._fit_predict(data).labels_

    def fit_predict_proba(self, data: pd.DataFrame) -> pd.DataFrame:
        """Fit, vote again on the same tasks, and return the shares.

        Parameters
        ----------
        data : pandas.DataFrame
            A row for each label, with the columns ``task``, ``worker`` and ``label``.

        Returns
        -------
        pandas.DataFrame of shape (n_tasks, n_classes)
            ``probas_``: each task's shares of the vote.

        Raises
        ------
        TypeError
            If ``data`` is not a DataFrame.
        KeyError
            If it lacks one of the three columns.
        ValueError
            If a row has no worker.

        Examples
        --------
        >>> import pandas as pd
        >>> from dsfast.compat.crowdkit import Wawa
        >>> data = pd.DataFrame({"task": [1, 1, 1], "worker": [*"abc"], "label": [*"xxy"]})
        >>> Wawa().fit_predict_proba(data).loc[1].to_dict()
        {'x': 1.0, 'y': 0.0}
        """
        return self._fit_predict(data).probas_

    def _predict(self, data: pd.DataFrame) -> Self:
        frame = read_frame(data)
        return self._vote(frame, skill_weights(frame, self.skills_))

    def _fit_predict(self, data: pd.DataFrame) -> Self:
        frame = read_frame(data)
        plain = VoteFrames(frame)
        self._publish(skills_=plain.skills)
        skills = np.fmax(plain.vote.agreement(), 0)  # a worker without one has cast no vote
        return self._vote(frame, checked_weights(frame, skills))

    def _vote(self, frame: CodedFrame, weights: Floats) -> Self:
        frames = VoteFrames(frame, weights)
        self._publish(labels_=frames.labels, probas_=partial(frames.probas, frame.label.dtype))
        return self
