"""What a fit returns."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .._utils.display import html_table
from .._utils.types import Codes, Floats, Values
from .._utils.values import counted, to_list
from ..em.method import Fit
from ..em.stats import share_correct
from ..labels.frames import build_frame
from ..labels.matrix import UNKNOWN_WORKER, Sizes
from ..labels.rows import Rows
from .model import Model
from .prediction import Prediction

if TYPE_CHECKING:
    from .audit.estimates import Audit


class FitSummary:
    """The part of a result that is not per task.

    Attributes
    ----------
    method : the method's name
    workers : the caller's own values
    accuracy : float64[worker], the expected share of right labels; NaN without labels
    offset, slope, noise : float64[worker] from the method ratings, and otherwise None
    n_iter, converged : how the fit ended. Reaching max_iter is not convergence.
    history : float64[iteration], the objective after each one; empty if the method has none
    init : the start that was used
    notes : sentences on what a reader of the result should know
    model : the parameters, for scoring new tasks
    audit : what the audit shows, or None without one
    """

    audit: "Audit | None" = None

    def __init__(self, model: Model, fit: Fit, notes: list[str]) -> None:
        self.model = model
        self.method: str = model.method
        self.workers: Values = model.workers
        self.accuracy: Floats = model.accuracy
        self._figures = model._worker_figures()
        self.offset, self.slope, self.noise = map(self._figures.get, ("offset", "slope", "noise"))
        self.n_iter: int = fit.n_iter
        self.converged: bool = fit.converged
        self.history: Floats = np.array(fit.history, float)
        self.init: str = fit.init
        self.notes: tuple[str, ...] = (*notes, *fit.notes)

    @cached_property
    def classes(self) -> Values:
        return self.model.classes

    def worker_frame(self, *, backend: str = "pandas") -> Any:
        """A frame of worker, n_labels and accuracy; for ratings, also offset, slope and noise.

        `backend` is "pandas", "polars" or "pyarrow".
        """
        return build_frame(self._worker_columns(), backend)

    def _worker_columns(self) -> dict[str, Values]:
        counts = self.model._pairs.worker_count.astype(np.int64)
        return {
            "worker": self.workers,
            "n_labels": counts,
            "accuracy": self.accuracy,
        } | self._figures

    def _judge_workers(self, correct: Floats) -> None:
        """Given each pair's right labels, where the answers are no longer the method's own."""
        self.accuracy = share_correct(self.model._pairs, correct)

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

    Attributes
    ----------
    tasks, workers, classes : the caller's own values
    labels, confidence, tied : [task], as in `Prediction`
    proba : float64[task, class]
    score, score_error : float64[task] for ordered classes, as in `Prediction`, and otherwise None
    accuracy : float64[worker], the expected share of right labels; NaN without labels
    offset, slope, noise : float64[worker] from the method ratings, and otherwise None
    method, init, n_iter, converged, history, notes : how the fit went
    model : the parameters, for scoring new tasks
    audit : the class shares and the answers' accuracy with their intervals, or None without one
    """

    def __init__(
        self,
        tasks: Values | range,
        rows: Rows,
        proba: Floats,
        gold: Codes | None,
        model: Model,
        fit: Fit,
        notes: list[str],
    ) -> None:
        Prediction.__init__(
            self, tasks, rows, model.classes, proba, gold, model._silent, model._method.scale
        )
        FitSummary.__init__(self, model, fit, notes)
        self._gold = self._known = gold  # an audit's tasks are known, and no gold

    def _repr_html_(self) -> str:
        return super()._repr_html_() + html_table("Workers", self._worker_columns())

    def __repr__(self) -> str:
        ties = int(self.tied.sum())
        return self._describe(counted(len(self._tasks), "task") + f" ({ties:,} tied)" * bool(ties))


def notes_on_labels(sizes: Sizes, workers: Values, is_audited: bool) -> list[str]:
    n_labels, n_tasks, n_blank, n_missing, n_repeats, n_kept = sizes
    notes = []
    if n_missing:
        notes.append(f"No vote from {counted(n_missing, 'row')} with a missing label.")
    if n_blank:
        notes.append(f"No labels on {counted(n_blank, 'task')}.")
    if len(workers) == 1 and to_list(workers) == [UNKNOWN_WORKER]:
        return [*notes, "The votes name no workers, so all are taken as equally reliable."]
    if n_repeats:
        fate = "each counts as a vote (see duplicates)" if n_kept else "left out"
        notes.append(f"{counted(n_repeats, 'repeat')} of a task by the same worker: {fate}.")
    if n_labels and n_labels - n_kept == n_tasks - n_blank and not is_audited:
        notes.append(
            "No task has two workers, and without overlap their reliability cannot be learnt. "
            "Have some tasks labelled by three workers or more."
        )
    return notes
