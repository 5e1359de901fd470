"""DawidSkene and OneCoinDawidSkene. Released pickles look for them in this module."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ..._core.encode import encode_integers
from ..._utils.checks import one_of
from ..._utils.types import Codes, Floats, Values
from ..._utils.values import preview
from ...errors import InputError, InputTypeError
from ._base import (
    SORTS_GROUPS,
    Aggregator,
    CodedFrame,
    as_series,
    is_nullable,
    read_frame,
    winners_of,
)
from ._floored_em import FLOOR, FlooredEM, FlooredOneCoinEM, Gold


class DawidSkene(Aggregator):
    """Dawid and Skene's EM, with a confusion matrix for each worker, as crowd-kit runs it.

    A task's posterior is proportional to ``prior[k]`` times the product over its labels of
    ``errors[worker, given, k]``. The fit starts from the plain vote, and keeps counts, priors and
    posteriors at 1e-10 or more in place of smoothing them.

    Parameters
    ----------
    n_iter : int, default 100
        The maximum number of iterations. With 0, the result is the plain vote.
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
        """
        frame = self._read(data)
        if not frame.has_votes:
            return self._publish_empty()
        gold = None
        if true_labels is not None:
            frame, gold = _with_gold(frame, as_series(true_labels, "true_labels"))
        frames = _EMFrames(frame, FlooredEM(frame, gold))
        if initial_error is not None and self.initial_error_strategy is not None:
            frames.start_from(initial_error, self.initial_error_strategy)
        return self._run(frames)

    def fit_predict(
        self,
        data: pd.DataFrame,
        true_labels: pd.Series | dict[Any, Any] | None = None,
        initial_error: pd.DataFrame | None = None,
    ) -> pd.Series:
        """Fit, and return the labels. Arguments and errors are as in `fit`.

        Returns
        -------
        pandas.Series
            ``labels_``: the label of each task.
        """
        return self.fit(data, true_labels, initial_error).labels_

    def fit_predict_proba(
        self,
        data: pd.DataFrame,
        true_labels: pd.Series | dict[Any, Any] | None = None,
        initial_error: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """Fit, and return the posteriors. Arguments and errors are as in `fit`.

        Returns
        -------
        pandas.DataFrame of shape (n_tasks, n_classes)
            ``probas_``: each task's posterior.
        """
        return self.fit(data, true_labels, initial_error).probas_

    def _read(self, data: pd.DataFrame) -> CodedFrame:
        frame = read_frame(data)
        label = frame.label
        if SORTS_GROUPS or (is_nullable(label.dtype) and self.n_iter > 0):
            order = label.sorted_order()
            return frame.with_classes(label.values[order], label.dtype, order.argsort())
        return frame

    def _run(self, frames: "_EMFrames") -> Self:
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
    probability ``(1 - skill) / (n_classes - 1)``. A fit also has the attributes of `DawidSkene`.

    Parameters
    ----------
    n_iter : int, default 100
        The maximum number of iterations. With 0, the result is the plain vote.
    tol : float, default 1e-5
        Stop when the objective rises by less than this, or falls.
    initial_error_strategy : str, optional
        It has no effect, since `fit` takes no ``initial_error``.

    Attributes
    ----------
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
        """
        frame = self._read(data)
        if not frame.has_votes:
            self._publish(skills_=partial(pd.Series, name="skill", dtype=float))
            return self._publish_empty()
        fit = FlooredOneCoinEM(frame)
        self._run(_EMFrames(frame, fit))
        self._publish(
            skills_=lambda: pd.Series(fit.accuracy(), frame.worker.to_index(), name="skill")
        )
        return self

    def fit_predict(self, data: pd.DataFrame) -> pd.Series:  # type: ignore[override]
        """Fit, and return the labels. Arguments and errors are as in `fit`.

        Returns
        -------
        pandas.Series
            ``labels_``: the label of each task.
        """
        return self.fit(data).labels_

    def fit_predict_proba(self, data: pd.DataFrame) -> pd.DataFrame:  # type: ignore[override]
        """Fit, and return the posteriors. Arguments and errors are as in `fit`.

        Returns
        -------
        pandas.DataFrame of shape (n_tasks, n_classes)
            ``probas_``: each task's posterior.
        """
        return self.fit(data).probas_


class _EMFrames:
    """A fit as the pandas objects that crowd-kit has. Each is a copy of it as it is then."""

    def __init__(self, frame: CodedFrame, fit: FlooredEM) -> None:
        self.frame, self.fit = frame, fit
        self.first_errors: pd.DataFrame | None = None

    def start_from(self, initial_error: pd.DataFrame, strategy: str) -> None:
        fit, order = self.fit, self._pair_order()
        counts = self._by_pair(fit.counts)
        self.first_errors = _first_errors(counts, initial_error, strategy)
        errors = self.first_errors.reindex(counts.index, columns=counts.columns)
        # A blank cell is no evidence, and the kernel needs entries of at least 1e-200.
        fit.table[order, : fit.n_classes] = errors.fillna(1).clip(lower=1e-200)

    def labels(self) -> pd.Series:
        _, task, _, label = self.frame
        tasks, proba = self._posteriors()
        order = None
        if (columns := self._merged_classes()) is not None:
            order = self._classes().get_indexer(columns)
            order = order[order >= 0]
        labels = label.to_array(winners_of(proba, order))
        return pd.Series(labels, task.to_index(tasks), name="agg_label", copy=False)

    def probas(self) -> pd.DataFrame:
        tasks, proba = self._posteriors()
        probas = pd.DataFrame(proba, self.frame.task.to_index(tasks), self._classes(), copy=True)
        columns = self._merged_classes()
        return probas if columns is None else probas.reindex(columns=columns)

    def priors(self) -> pd.Series:
        priors = pd.Series(self.fit.prior, self._classes(), name="prior", copy=True)
        columns = self._merged_classes()
        return priors if columns is None else priors.reindex(columns)

    def errors(self) -> pd.DataFrame:
        if self.first_errors is not None and not self.fit.history:
            return self.first_errors
        errors = self._by_pair(self.fit.table)
        if (columns := self._merged_classes()) is None:
            return errors
        pairs = self.fit.pairs
        even = 1 / np.diff(pairs.worker_start)[pairs.worker[self._pair_order()]]
        errors = errors.reindex(columns=_plain(columns))
        return errors.mask(errors.isna(), np.broadcast_to(even[:, None], errors.shape))

    def _posteriors(self) -> tuple[Values | None, Floats]:
        """The tasks, or None for all, and their posteriors. The start is a plain vote."""
        if self.fit.history:
            return None, self.fit.proba
        tasks = self.frame.vote_order()[0]
        return tasks, self.fit.proba if tasks is None else self.fit.proba[tasks]

    def _classes(self) -> pd.Index:
        label = self.frame.label
        return pd.Index(label.to_array(), label.dtype, name="label", tupleize_cols=False)

    def _merged_classes(self) -> pd.Index | None:
        """Once an E-step has met other columns in initial_error, all of them, sorted."""
        if self.first_errors is None or not self.fit.history:
            return None
        classes, given = self._classes(), self.first_errors.columns
        if list(classes) == list(given):
            return None
        return classes.union(given.infer_objects()).rename("label")

    def _pair_order(self) -> Codes:
        """The pairs in order of first appearance."""
        return self.fit.pair_codes[encode_integers(self.fit.pair_codes)[1]]

    def _by_pair(self, table: Floats) -> pd.DataFrame:
        _, _, worker, label = self.frame
        pairs, order = self.fit.pairs, self._pair_order()
        index = pd.MultiIndex(
            [worker.to_index(), label.to_index()],
            [pairs.worker[order], pairs.label[order]],
            names=["worker", "label"],
            verify_integrity=False,
        )
        columns = _plain(self._classes())
        return pd.DataFrame(table[order, : pairs.n_classes], index, columns, copy=False)


def _plain(classes: pd.Index) -> pd.Index:
    """The classes as the columns of `errors_`: unnamed, and objects unless they are text."""
    return pd.Index(classes.to_numpy(object), tupleize_cols=False)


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


def _first_errors(counts: pd.DataFrame, initial: pd.DataFrame, strategy: str) -> pd.DataFrame:
    """`initial` replaces the first counts or adds to them. All have the layout of `errors_`."""
    one_of(strategy, "initial_error_strategy", ["assign", "addition"])
    if not isinstance(initial, pd.DataFrame):
        raise InputTypeError(f"initial_error must be a DataFrame, not a {type(initial).__name__}")
    if list(initial.index.names) != ["worker", "label"]:
        raise InputError(
            "the index of initial_error must have the levels ['worker', 'label'], "
            f"not {list(initial.index.names)}"
        )
    if not (initial.index.is_unique and initial.columns.is_unique):
        raise InputError("initial_error repeats a row or a column")
    initial = initial.astype(float)
    if np.isinf(initial.to_numpy()).any():
        raise InputError("initial_error must be finite")
    if strategy == "assign":
        _check_complete(counts, initial)
    errors = initial if strategy == "assign" else counts.add(initial, fill_value=0)
    errors = errors.clip(lower=FLOOR)
    return errors / errors.groupby(level="worker", observed=True).transform("sum")


def _check_complete(counts: pd.DataFrame, initial: pd.DataFrame) -> None:
    if len(lacking := counts.index.difference(initial.index, sort=False)):
        raise InputError(
            "All the workers in data should be in initial_error, with each label that they "
            f"gave. It lacks {preview(lacking.tolist())}"
        )
    if len(lacking := counts.columns.difference(initial.columns, sort=False)):
        raise InputError(f"initial_error has no column for the class {preview(lacking.tolist())}")
    totals = initial.groupby(level="worker", observed=True).sum()
    if (initial.to_numpy() <= 1).all() and not np.allclose(totals, 1):
        # Programs match this text.
        raise InputError("The sum of each worker's error matrix in initial_error should be 1.0")
