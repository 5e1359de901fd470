"""What a fit returns."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .._em.shards import Part
from .._labels.columns import build_frame
from .._utils.display import html_table
from .._utils.types import (
    Backend,
    Floats,
    Frame,
    Values,
)
from .._utils.values import counted
from ..errors import Note
from .fitting import Fitted
from .model import Model
from .prediction import Prediction

if TYPE_CHECKING:
    from .estimates import Audit


class FitSummary:
    """The part of a result that is not per task. `Result` documents the fields."""

    audit: Audit | None = None

    def __init__(self, fitted: Fitted) -> None:
        model, fit, (method, _, pairs, stats, *_) = fitted.model, fitted.fit, fitted.model._parts
        self.model: Model = model
        self.audit = fitted.audit
        self.method: str = model.method
        self.workers: Values = model.workers
        self.accuracy: Floats = fitted.accuracy
        self._figures = method.worker_figures(pairs, stats)
        self.offset, self.slope, self.noise = map(self._figures.get, ("offset", "slope", "noise"))
        self.n_iter: int = fit.n_iter
        self.converged: bool = fit.converged
        self.history: Floats = np.array(fit.history, float)
        self.init: str = fit.init
        self.notes: tuple[Note, ...] = tuple(fit.notes)

    @cached_property
    def classes(self) -> Values:
        """The classes: shape (n_classes,)."""
        return self.model.classes

    def worker_frame(self, *, backend: Backend = "pandas") -> Frame:
        """Return a frame with a row for each worker.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            The columns are worker, n_labels and accuracy. The method "ratings" adds offset,
            slope and noise.
        """
        return build_frame(self._worker_columns(), backend)

    def _worker_columns(self) -> dict[str, Values]:
        counts = self.model._parts.pairs.worker_count.astype(np.int64)
        columns = {"worker": self.workers, "n_labels": counts, "accuracy": self.accuracy}
        return columns | self._figures

    def _describe(self, tasks: str) -> str:
        ending = "converged after" if self.converged else "stopped at"
        parts = [
            f"{tasks}, {counted(len(self.workers), 'worker')}, "
            f"{counted(len(self.classes), 'class')}"
        ]
        parts += [f"{ending} {counted(self.n_iter, 'iteration')}"] * bool(self.n_iter)
        head = f"<{type(self).__name__} of {self.method}: {'; '.join(parts)}>"
        return "\n".join([head, *self.notes, *([str(self.audit)] if self.audit else [])])


class Result(Prediction, FitSummary):
    """The inferred labels, how far to trust each worker, and how the fit ended.

    `aggregate` returns it. It is a `Prediction` of the tasks that were fitted, and shows as a
    table in a notebook.

    Attributes
    ----------
    tasks, workers, classes : array
        The caller's own values, which give the order of every array here.
    labels : array of shape (n_tasks,)
        Each task's likeliest class, or None without evidence. A tie goes to the first class.
    confidence : float64 array of shape (n_tasks,)
        The probability of that label, or 0 without evidence.
    tied : bool array of shape (n_tasks,)
        Whether another class is as likely.
    proba : float64 array of shape (n_tasks, n_classes)
        The probability of each class. majority and wawa give shares of the vote, and kos a
        ranking.
    score, score_error : float64 array of shape (n_tasks,) or None
        For ordered classes, the expected class and its standard deviation. From the method
        "ratings", the score and its standard error.
    accuracy : float64 array of shape (n_workers,)
        Each worker's expected share of right labels, or NaN without labels. With few labels the
        estimate is rough, and `diagnose` gives intervals.
    offset : float64 array of shape (n_workers,) or None
        From the method "ratings": how far above its score a worker rates a typical task.
    slope : float64 array of shape (n_workers,) or None
        From "ratings": how much a worker's rating changes with the score. A spammer's slope is near
        0.
    noise : float64 array of shape (n_workers,) or None
        From "ratings": the standard deviation of what the offset and slope do not explain.
    method, init : str
        The method that was used, and its start.
    n_iter : int
        The number of iterations.
    converged : bool
        Whether the fit settled. Reaching `max_iter` is not convergence.
    history : float64 array
        The objective after each iteration. It is empty if the method has none.
    notes : tuple of dsfast.errors.Note
        What was left out, where the votes cannot settle the matter, and what to do. Each is a
        `str` with a stable `code`.
    model : Model
        The parameters, for scoring new tasks, updating and saving.
    audit : Audit or None
        With an audit, the class shares and the answers' accuracy, with intervals.

    Examples
    --------
    >>> import dsfast
    >>> votes = dsfast.LabelMatrix.from_dense([["cat", "cat", "dog"], ["dog", "dog", "dog"]])
    >>> result = dsfast.aggregate(votes, "majority")
    >>> result.labels.tolist(), result.accuracy.tolist()
    (['cat', 'dog'], [1.0, 1.0, 0.5])
    """

    def __init__(self, fitted: Fitted, part: Part) -> None:
        Prediction.__init__(self, *fitted.answers(part))
        FitSummary.__init__(self, fitted)
        self._gold = part.gold  # an audit's tasks are known too, and are no gold
        self._draws = fitted.checked.draws

    def _repr_html_(self) -> str:
        return super()._repr_html_() + html_table("Workers", self._worker_columns())

    def __repr__(self) -> str:
        ties = int(self.tied.sum())
        return self._describe(counted(len(self._tasks), "task") + f" ({ties:,} tied)" * bool(ties))
