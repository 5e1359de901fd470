"""The answers for a set of tasks."""

from typing import Any, NamedTuple

import numpy as np

from .._core.score import decide
from .._utils.extras import import_extra
from .._utils.types import Codes, Flags, Floats, Values
from .._utils.values import counted, read_only, to_list
from ..labels.gold import impose_gold
from ..labels.matrix import LabelMatrix


class Answer(NamedTuple):
    """The answer for one task. `proba` is in the order of the model's classes."""

    label: Any
    confidence: float
    tied: bool
    proba: tuple[float, ...]


class Prediction:
    """One answer for each task.

    Attributes
    ----------
    tasks, classes : the caller's own values
    labels : [task], the likeliest class, or None for a task without evidence
    confidence : float64[task], the probability of that label; 0 without evidence
    tied : bool[task], whether another class is as likely, as it is without evidence.
        A tie goes to the first class.
    proba : float64[task, class]
    """

    __slots__ = ("classes", "confidence", "labels", "proba", "tasks", "tied")
    tasks: Values
    classes: Values
    labels: Values
    confidence: Floats
    tied: Flags
    proba: Floats

    def __init__(
        self,
        votes: LabelMatrix,
        classes: Values,
        proba: Floats,
        gold: Codes | None = None,
        silent: Floats | None = None,
    ) -> None:
        """`silent` holds the probabilities of a task without labels, where a method has some."""
        self.tasks, self.classes, self.proba = votes.tasks, read_only(classes), proba
        if silent is not None:
            proba[np.delete(np.arange(len(proba)), votes._row_task)] = silent
        if gold is not None:  # exactly, whatever the rounding of the fit
            impose_gold(proba, gold)
        winners, self.confidence, self.tied = decide(proba)
        if len(votes._row_task) == len(proba) or silent is not None:
            self.labels = classes[winners]
            return
        blank = np.ones(len(proba), bool) if gold is None else gold < 0
        blank[votes._row_task] = False
        self.confidence[blank] = 0
        winners[blank] = len(classes)
        choices = np.fromiter([*to_list(classes), None], object) if blank.any() else classes
        self.labels = choices[winners]

    def task_frame(self, *, proba: bool = False) -> Any:
        """A pandas frame of task, label, confidence and tied; with `proba`, also proba_<class>."""
        return import_extra("pandas", "pandas").DataFrame(self._task_columns(proba))

    def _task_columns(self, proba: bool) -> dict[str, Values]:
        columns = {
            "task": self.tasks,
            "label": self.labels,
            "confidence": self.confidence,
            "tied": self.tied,
        }
        if proba:
            names = [f"proba_{value}" for value in to_list(self.classes)]
            columns.update(zip(names, self.proba.T, strict=True))
        return columns

    def __repr__(self) -> str:
        sizes = f"{counted(len(self.tasks), 'task')}, {counted(len(self.classes), 'class')}"
        return f"<Prediction: {sizes}>"
