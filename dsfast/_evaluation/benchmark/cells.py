"""One cell of a benchmark: a method on a set, at one seed and one point of a curve."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from ..._labels.matrix import LabelMatrix
from ..._utils.types import Floats
from ..._utils.values import sort_order, to_array, to_list
from ...errors import InputError
from ..entrants import Entrant
from ..scores import Truth
from .sets import with_truth

CURVES = ("labels_per_task", "audit_size")


class Cell(NamedTuple):
    set: str
    seed: int
    curve: str
    """One of CURVES, or "" for the set as it is."""
    size: int
    method: str


class Outcome(NamedTuple):
    figures: dict[str, Any]
    right: Floats | None = None
    """[scored task]: the credit for its answer."""
    error: str = ""
    note: str = ""
    """A doubt about the set, or about what the method returned."""
    is_left_out: bool = False
    """Where the set is too small for this curve."""
    is_lost: bool = False
    """Where it ran out of time or crashed, which is not worth trying with another seed."""


class Runner:
    """It keeps the latest set, since cells come in order of set."""

    def __init__(
        self, sets: dict[str, Any], entrants: dict[str, Entrant], most_audited: int
    ) -> None:
        self._sets, self._entrants, self._most_audited = sets, entrants, most_audited
        self._drawn: tuple[Any, ...] = (None,)
        self._shaped: tuple[Any, ...] = (None,)
        self._truth: Truth | None = None

    def run(self, cell: Cell) -> Outcome:
        try:
            with warnings.catch_warnings(
                record=True, action="always", category=UserWarning
            ) as caught:
                outcome = self._run(cell)
            notes = [str(x.message) for x in caught or () if x.category is UserWarning]
            return outcome._replace(note=" ".join(notes)[:400])
        except (Exception, SystemExit) as error:
            return Outcome({}, error=f"{type(error).__name__}: {error}"[:300])

    def _run(self, cell: Cell) -> Outcome:
        if self._shaped[0] != cell[:4]:
            self._shaped, self._truth = (cell[:4], *self._shape(cell)), None
        _, votes, truth, audit = self._shaped
        if not truth:
            return Outcome({}, is_left_out=True)
        entrant = self._entrants[cell.method]
        # Its own warnings would bury the progress bar, and say the same a thousand times.
        answers, figures = entrant.run(votes, quiet=True, seed=cell.seed, audit=dict(audit) or None)
        if self._truth is None or not self._truth.is_for(answers.classes, answers.scale):
            self._truth = Truth(truth, votes.tasks, answers.classes, answers.scale)
        right = self._truth.credit(answers.proba)
        scores = answers.scores(self._truth)
        if scores["coverage"] < 1:  # or a method could win by answering only the easy tasks
            scores = {"coverage": scores["coverage"]}
        figures |= scores | {"accuracy": float(right.mean())}
        return Outcome(figures | {"n_scored": len(right)}, right)

    def _shape(self, cell: Cell) -> tuple[LabelMatrix, dict[Any, Any], dict[Any, Any]]:
        """The votes, the truth to score by, and the audit."""
        source = self._sets[cell.set]
        if self._drawn[0] != (key := (cell.set, callable(source) and cell.seed)):
            votes, truth = with_truth(source(seed=cell.seed)) if callable(source) else source
            labelled = set(to_list(votes.tasks[votes._rows.of_task < votes._rows.size]))
            if not (scored := {task: x for task, x in truth.items() if task in labelled}):
                raise InputError(
                    "no task of the truth has a label. Give both the same identifiers."
                )
            self._drawn = key, votes, scored
        _, votes, truth = self._drawn
        if cell.curve == "labels_per_task":
            return votes.subset(labels_per_task=cell.size, seed=cell.seed), truth, {}
        if not cell.curve:
            return votes, truth, {}
        if len(truth) < 2 * self._most_audited:
            return votes, {}, {}
        # Every size is scored on the same tasks: those that the largest audit leaves.
        tasks, classes = to_array(list(truth)), set(to_list(votes.classes))
        drawn = to_list(np.random.default_rng(cell.seed).permutation(tasks[sort_order(tasks)]))
        audit = {task: truth[task] for task in drawn[: cell.size] if truth[task] in classes}
        return votes, {task: truth[task] for task in drawn[self._most_audited :]}, audit
