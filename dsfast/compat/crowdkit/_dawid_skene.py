"""DawidSkene and OneCoinDawidSkene."""

from functools import partial
from typing import Any, Self

from ._aggregator import Aggregator
from ._em import EMState, Gold
from ._encoding import (
    SORTS_GROUPS,
    EncodedFrame,
    as_series,
    encode,
    is_nullable,
    pd,
)
from ._frames import Frames


class DawidSkene(Aggregator):
    """Dawid and Skene's EM, with a confusion matrix for each worker.

    It stops after `n_iter` iterations, or when its objective rises by less than `tol`.
    `initial_error_strategy`, "assign" or "addition", says how `fit` uses `initial_error`.
    A fit sets `labels_`, `probas_`, `priors_`, `errors_` and `loss_history_`.
    """

    priors_: Any
    errors_: Any
    loss_history_: list[float]

    def __init__(
        self, n_iter: int = 100, tol: float = 1e-5, initial_error_strategy: str | None = None
    ) -> None:
        self.n_iter = n_iter
        self.tol = tol
        self.initial_error_strategy = initial_error_strategy

    def fit(self, data: Any, true_labels: Any = None, initial_error: Any = None) -> Self:
        """`data` has the columns task, worker and label, and `true_labels` is indexed by task.

        `initial_error` has the layout of `errors_`, and affects only the first M-step.
        """
        encoded = self._encode(data)
        if not encoded.has_votes():
            return self._publish_nothing()
        gold = None
        if true_labels is not None:
            encoded, gold = _with_gold(encoded, as_series(true_labels, "true_labels"))
        fit = EMState(encoded, EMState.confusion, gold)
        frames = Frames(encoded, fit)
        if initial_error is not None and self.initial_error_strategy is not None:
            frames.start_from(initial_error, self.initial_error_strategy)
        return self._run(frames)

    def fit_predict(self, data: Any, true_labels: Any = None, initial_error: Any = None) -> Any:
        """Fit, and return `labels_`."""
        return self.fit(data, true_labels, initial_error).labels_

    def fit_predict_proba(
        self, data: Any, true_labels: Any = None, initial_error: Any = None
    ) -> Any:
        """Fit, and return `probas_`."""
        return self.fit(data, true_labels, initial_error).probas_

    def _encode(self, data: Any) -> EncodedFrame:
        encoded = encode(data)
        label = encoded.label
        if SORTS_GROUPS or (is_nullable(label.dtype) and self.n_iter > 0):
            return encoded._replace(label=label.reordered(label.sorted_order()))
        return encoded

    def _run(self, frames: Frames) -> Self:
        frames.fit.run(self.n_iter, self.tol)
        self.loss_history_ = list(frames.fit.history)
        self._publish(
            labels_=frames.labels,
            probas_=frames.probas,
            priors_=frames.priors,
            errors_=frames.errors,
        )
        return self

    def _publish_nothing(self) -> Self:
        self.loss_history_ = []
        self._publish(
            labels_=partial(pd.Series, name="agg_label", dtype=float),
            probas_=pd.DataFrame,
            priors_=partial(pd.Series, name="prior", dtype=float),
            errors_=pd.DataFrame,
        )
        return self


class OneCoinDawidSkene(DawidSkene):
    """The same EM with one accuracy for each worker, which a fit also sets as `skills_`."""

    skills_: Any

    def fit(self, data: Any) -> Self:  # type: ignore[override]
        """`data` has the columns task, worker and label."""
        encoded = self._encode(data)
        if not encoded.has_votes():
            self._publish(skills_=partial(pd.Series, name="skill", dtype=float))
            return self._publish_nothing()
        fit = EMState(encoded, EMState.one_coin)
        frames = Frames(encoded, fit)
        self._run(frames)._publish(skills_=frames.skills)
        return self

    def fit_predict(self, data: Any) -> Any:  # type: ignore[override]
        """Fit, and return `labels_`."""
        return self.fit(data).labels_

    def fit_predict_proba(self, data: Any) -> Any:  # type: ignore[override]
        """Fit, and return `probas_`."""
        return self.fit(data).probas_


def _with_gold(encoded: EncodedFrame, true_labels: Any) -> tuple[EncodedFrame, Gold]:
    """The answers with the classes that only the gold has, and the gold of their tasks."""
    task, _, label = encoded
    classes = pd.Index(label.to_array(), label.dtype, tupleize_cols=False)
    given = pd.Index(true_labels.unique(), tupleize_cols=False)
    if len(unseen := given[~given.isin(classes)]):
        classes = classes.append(unseen)
        label = label._replace(values=classes.to_numpy(), dtype=classes.dtype)
    known = true_labels.dropna()
    tasks = task.to_index().get_indexer(known.index)
    codes = classes.astype(object).get_indexer(known.astype(object))
    return encoded._replace(label=label), Gold(tasks[tasks >= 0], codes[tasks >= 0])
