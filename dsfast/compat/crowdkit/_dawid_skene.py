"""DawidSkene and OneCoinDawidSkene."""

from functools import partial
from typing import Any, Self

import numpy as np

from ..._em.floored import FlooredEM, FlooredOneCoinEM, Gold
from ..._em.tally import all_vote, voting_rows
from ._aggregator import Aggregator
from ._columns import CodedFrame, read_frame
from ._frames import EMFrames
from ._pandas import SORTS_GROUPS, as_series, is_nullable, pd


class DawidSkene(Aggregator):
    """Dawid and Skene's EM, with a confusion matrix for each worker, as crowd-kit runs it.

    A task's posterior is proportional to ``prior[k]`` times the product over its labels of
    ``errors[worker, given, k]``. The fit starts from the plain vote, and keeps counts, priors and
    posteriors at 1e-10 or more in place of smoothing them.

    Parameters
    ----------
    n_iter : int, default 100
        The most iterations. With 0, the result is the plain vote.
    tol : float, default 1e-5
        Stop when the objective rises by less than this, or falls.
    initial_error_strategy : str, optional
        With "assign", the ``initial_error`` given to `fit` replaces the first counts. With
        "addition", it adds to them.

    Attributes
    ----------
    labels_ : pandas.Series
        The likeliest class of each task.
    probas_ : pandas.DataFrame of shape (n_tasks, n_classes)
        Each task's posterior.
    priors_ : pandas.Series
        The share of each class.
    errors_ : pandas.DataFrame
        ``errors_.loc[(worker, given), true]`` is the probability that the worker gives that label
        to a task of the true class. It has a row for each label that the worker has given.
    loss_history_ : list of float
        The objective after each iteration: the expected log joint probability plus the entropy of
        the posteriors, divided by the number of rows. It counts the prior once for each label.

    See Also
    --------
    dsfast.aggregate : Smooths, says whether it converged, and returns a model for new tasks.

    References
    ----------
    A. P. Dawid and A. M. Skene (1979). Maximum likelihood estimation of observer error-rates using
    the EM algorithm. Applied Statistics 28(1), 20-28. https://doi.org/10.2307/2346806

    Examples
    --------
    >>> import pandas as pd
    >>> from dsfast.compat.crowdkit import DawidSkene
    >>> data = pd.DataFrame(
    ...     {
    ...         "task": [1, 1, 1, 2, 2, 2, 3, 3, 3],
    ...         "worker": ["a", "b", "c"] * 3,
    ...         "label": ["cat", "cat", "dog", "dog", "dog", "dog", "cat", "cat", "cat"],
    ...     }
    ... )
    >>> model = DawidSkene().fit(data)
    >>> model.labels_.to_dict()
    {1: 'cat', 2: 'dog', 3: 'cat'}
    >>> model.errors_.loc["c"]["cat"].sort_index().round(2).to_dict()  # what c says of a cat
    {'cat': 0.5, 'dog': 0.5}
    """

    priors_: pd.Series
    errors_: pd.DataFrame
    loss_history_: list[float]

    def __init__(
        self, n_iter: int = 100, tol: float = 1e-5, initial_error_strategy: str | None = None
    ) -> None:
        self.n_iter = n_iter
        self.tol = tol
        self.initial_error_strategy = initial_error_strategy

    def fit(
        self,
        data: pd.DataFrame,
        true_labels: pd.Series | dict[Any, Any] | None = None,
        initial_error: pd.DataFrame | None = None,
    ) -> Self:
        """Estimate the labels, the priors and the workers' confusion matrices.

        Parameters
        ----------
        data : pandas.DataFrame
            A row for each label, with the columns ``task``, ``worker`` and ``label``.
        true_labels : pandas.Series or dict, optional
            Known labels by task. Those tasks keep them throughout the fit.
        initial_error : pandas.DataFrame, optional
            Counts or probabilities for the first M-step, laid out as ``errors_``. It is used only
            if ``initial_error_strategy`` is set.

        Returns
        -------
        DawidSkene
            This object, fitted.

        Raises
        ------
        TypeError
            If ``data`` is not a DataFrame.
        KeyError
            If it lacks one of the three columns.
        ValueError
            If ``initial_error`` is not laid out as ``errors_``, or is not finite. With
            ``"assign"``, also if it lacks a row or a class, or its probabilities do not sum to 1.

        Examples
        --------
        >>> import pandas as pd
        >>> from dsfast.compat.crowdkit import DawidSkene
        >>> data = pd.DataFrame({"task": [1, 1, 1], "worker": [*"abc"], "label": [*"xxy"]})
        >>> DawidSkene().fit(data, true_labels={1: "y"}).labels_.to_dict()
        {1: 'y'}
        """
        frame = self._read(data)
        if not _has_votes(frame):
            return self._publish_empty()
        gold = None
        if true_labels is not None:
            frame, gold = _with_gold(frame, as_series(true_labels, "true_labels"))
        frames = EMFrames(frame, FlooredEM(frame.triples, gold))
        if initial_error is not None and self.initial_error_strategy is not None:
            frames.start_from(initial_error, self.initial_error_strategy)
        return self._run(frames)

    def fit_predict(
        self,
        data: pd.DataFrame,
        true_labels: pd.Series | dict[Any, Any] | None = None,
        initial_error: pd.DataFrame | None = None,
    ) -> pd.Series:
        """Fit, and return the labels.

        Parameters
        ----------
        data : pandas.DataFrame
            A row for each label, with the columns ``task``, ``worker`` and ``label``.
        true_labels : pandas.Series or dict, optional
            Known labels by task. Those tasks keep them throughout the fit.
        initial_error : pandas.DataFrame, optional
            Counts or probabilities for the first M-step, laid out as ``errors_``. It is used only
            if ``initial_error_strategy`` is set.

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
            If ``initial_error`` is not laid out as ``errors_``, or is not finite. With
            ``"assign"``, also if it lacks a row or a class, or its probabilities do not sum to 1.

        Examples
        --------
        >>> import pandas as pd
        >>> from dsfast.compat.crowdkit import DawidSkene
        >>> data = pd.DataFrame({"task": [1, 1, 1], "worker": [*"abc"], "label": [*"xxy"]})
        >>> DawidSkene().fit_predict(data).to_dict()
        {1: 'x'}
        """
        return self.fit(data, true_labels, initial_error).labels_

    def fit_predict_proba(
        self,
        data: pd.DataFrame,
        true_labels: pd.Series | dict[Any, Any] | None = None,
        initial_error: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """Fit, and return the posteriors.

        Parameters
        ----------
        data : pandas.DataFrame
            A row for each label, with the columns ``task``, ``worker`` and ``label``.
        true_labels : pandas.Series or dict, optional
            Known labels by task. Those tasks keep them throughout the fit.
        initial_error : pandas.DataFrame, optional
            Counts or probabilities for the first M-step, laid out as ``errors_``. It is used only
            if ``initial_error_strategy`` is set.

        Returns
        -------
        pandas.DataFrame of shape (n_tasks, n_classes)
            ``probas_``: each task's posterior.

        Raises
        ------
        TypeError
            If ``data`` is not a DataFrame.
        KeyError
            If it lacks one of the three columns.
        ValueError
            If ``initial_error`` is not laid out as ``errors_``, or is not finite. With
            ``"assign"``, also if it lacks a row or a class, or its probabilities do not sum to 1.

        Examples
        --------
        >>> import pandas as pd
        >>> from dsfast.compat.crowdkit import DawidSkene
        >>> data = pd.DataFrame({"task": [1, 1, 1], "worker": [*"abc"], "label": [*"xxy"]})
        >>> DawidSkene().fit_predict_proba(data).loc[1].round(2).to_dict()
        {'x': 0.67, 'y': 0.33}
        """
        return self.fit(data, true_labels, initial_error).probas_

    def _read(self, data: pd.DataFrame) -> CodedFrame:
        frame = read_frame(data)
        label = frame.label
        if SORTS_GROUPS or (is_nullable(label.dtype) and self.n_iter > 0):
            order = label.sorted_order()
            return frame.with_classes(label.values[order], label.dtype, order.argsort())
        return frame

    def _run(self, frames: EMFrames) -> Self:
        frames.fit.run(self.n_iter, self.tol)
        self.loss_history_ = list(frames.fit.history)
        self._publish(
            labels_=frames.labels,
            probas_=frames.probas,
            priors_=frames.priors,
            errors_=frames.errors,
        )
        return self

    def _publish_empty(self) -> Self:
        self.loss_history_ = []
        self._publish(
            labels_=partial(pd.Series, name="agg_label", dtype=float),
            probas_=pd.DataFrame,
            priors_=partial(pd.Series, name="prior", dtype=float),
            errors_=pd.DataFrame,
        )
        return self


class OneCoinDawidSkene(DawidSkene):
    """Dawid and Skene's EM with one accuracy for each worker, as crowd-kit runs it.

    A worker gives the true class with probability ``skill``, and each other class with
    probability ``(1 - skill) / (n_classes - 1)``.

    Parameters
    ----------
    n_iter : int, default 100
        The most iterations. With 0, the result is the plain vote.
    tol : float, default 1e-5
        Stop when the objective rises by less than this, or falls.
    initial_error_strategy : str, optional
        It has no effect, since `fit` takes no ``initial_error``.

    Attributes
    ----------
    labels_ : pandas.Series
        The likeliest class of each task.
    probas_ : pandas.DataFrame of shape (n_tasks, n_classes)
        Each task's posterior.
    priors_ : pandas.Series
        The share of each class.
    errors_ : pandas.DataFrame
        ``errors_.loc[(worker, given), true]`` is the probability that the worker gives that label
        to a task of the true class. It has a row for each label that the worker has given.
    loss_history_ : list of float
        The objective after each iteration: the expected log joint probability plus the entropy of
        the posteriors, divided by the number of rows. It counts the prior once for each label.
    skills_ : pandas.Series
        Each worker's accuracy, or NaN for one whose labels are all missing.

    See Also
    --------
    DawidSkene : With a whole confusion matrix for each worker.

    References
    ----------
    Y. Zhang, X. Chen, D. Zhou and M. I. Jordan (2016). Spectral methods meet EM: a provably optimal
    algorithm for crowdsourcing. Journal of Machine Learning Research 17, 1-44.
    https://doi.org/10.48550/arXiv.1406.3824

    Examples
    --------
    >>> import pandas as pd
    >>> from dsfast.compat.crowdkit import OneCoinDawidSkene
    >>> data = pd.DataFrame(
    ...     {
    ...         "task": [1, 1, 1, 2, 2, 2, 3, 3, 3],
    ...         "worker": ["a", "b", "c"] * 3,
    ...         "label": ["cat", "cat", "dog", "dog", "dog", "dog", "cat", "cat", "cat"],
    ...     }
    ... )
    >>> OneCoinDawidSkene().fit(data).skills_.round(2).to_dict()
    {'a': 1.0, 'b': 1.0, 'c': 0.67}
    """

    skills_: pd.Series

    def fit(self, data: pd.DataFrame) -> Self:  # type: ignore[override]
        """Estimate the labels, the priors and the workers' accuracies.

        Parameters
        ----------
        data : pandas.DataFrame
            A row for each label, with the columns ``task``, ``worker`` and ``label``.

        Returns
        -------
        OneCoinDawidSkene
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
        >>> from dsfast.compat.crowdkit import OneCoinDawidSkene
        >>> data = pd.DataFrame({"task": [1, 1, 1], "worker": [*"abc"], "label": [*"xxy"]})
        >>> OneCoinDawidSkene().fit(data).skills_.round(2).to_dict()
        {'a': 1.0, 'b': 1.0, 'c': 0.0}
        """
        frame = self._read(data)
        if not _has_votes(frame):
            self._publish(skills_=partial(pd.Series, name="skill", dtype=float))
            return self._publish_empty()
        fit = FlooredOneCoinEM(frame.triples)
        self._run(EMFrames(frame, fit))
        self._publish(
            skills_=lambda: pd.Series(fit.accuracy(), frame.worker.to_index(), name="skill")
        )
        return self

    def fit_predict(self, data: pd.DataFrame) -> pd.Series:  # type: ignore[override]
        """Fit, and return the labels.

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

        Examples
        --------
        >>> import pandas as pd
        >>> from dsfast.compat.crowdkit import OneCoinDawidSkene
        >>> data = pd.DataFrame({"task": [1, 1, 1], "worker": [*"abc"], "label": [*"xxy"]})
        >>> OneCoinDawidSkene().fit_predict(data).to_dict()
        {1: 'x'}
        """
        return self.fit(data).labels_

    def fit_predict_proba(self, data: pd.DataFrame) -> pd.DataFrame:  # type: ignore[override]
        """Fit, and return the posteriors.

        Parameters
        ----------
        data : pandas.DataFrame
            A row for each label, with the columns ``task``, ``worker`` and ``label``.

        Returns
        -------
        pandas.DataFrame of shape (n_tasks, n_classes)
            ``probas_``: each task's posterior.

        Raises
        ------
        TypeError
            If ``data`` is not a DataFrame.
        KeyError
            If it lacks one of the three columns.

        Examples
        --------
        >>> import pandas as pd
        >>> from dsfast.compat.crowdkit import OneCoinDawidSkene
        >>> data = pd.DataFrame({"task": [1, 1, 1], "worker": [*"abc"], "label": [*"xxy"]})
        >>> OneCoinDawidSkene().fit_predict_proba(data).loc[1].round(2).to_dict()
        {'x': 1.0, 'y': 0.0}
        """
        return self.fit(data).probas_


def _has_votes(frame: CodedFrame) -> bool:
    if all_vote(frame.triples):
        return len(frame.task.values) > 0
    return bool(voting_rows(frame.triples).any())


def _with_gold(frame: CodedFrame, true_labels: pd.Series) -> tuple[CodedFrame, Gold]:
    """The frame with the classes that only the gold has, and the gold of its tasks."""
    _, task, _, label = frame
    classes = pd.Index(label.to_array(), label.dtype, tupleize_cols=False)
    given = pd.Index(true_labels.unique(), tupleize_cols=False)
    if len(unseen := given[~given.isin(classes)]):
        classes = classes.append(unseen)
        frame = frame.with_classes(classes.to_numpy(), classes.dtype, np.arange(len(label.values)))
    known = true_labels.dropna()
    tasks = task.to_index().get_indexer(known.index)
    codes = classes.astype(object).get_indexer(known.astype(object))
    return frame, Gold(tasks[tasks >= 0], codes[tasks >= 0])
