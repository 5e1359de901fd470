"""The diagnoses of several questions, which judge each worker across them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._labels.columns import build_frame
from .._labels.matrix import LabelMatrix
from .._model.questions import Results, as_questions
from .._report.sections import Report, Section, Table, percent
from .._utils.display import cell, name
from .._utils.types import Backend, Floats, Frame, FrameLike, Values
from .._utils.values import counted, preview, to_array, to_list
from ..errors import InputError, Note, about
from .diagnosis import Diagnosis
from .groups import group_sections
from .labels import ratio
from .report import (
    PAPER_MEASURES,
    PAPER_TITLE,
    can_judge,
    count_flagged,
    on_answers,
    sections_to_act_on,
    typical_score_error,
)
from .worker_sections import IN_WORKER_FRAME, WITHHELD
from .workers import Record


def diagnose_questions(
    questions: Mapping[Any, LabelMatrix] | FrameLike, results: Results
) -> Diagnoses:
    """Diagnose each of several questions, and judge each worker across them.

    Parameters
    ----------
    questions : dict or frame
        What was given to `aggregate_questions`.
    results : Results
        What it returned.

    Returns
    -------
    Diagnoses
        Print it for a summary.

    Raises
    ------
    InputError
        If the results are not those of these questions.

    Examples
    --------
    >>> import dsfast
    >>> export = {"task": [1, 1], "worker": ["a", "b"], "mood": ["x", "y"], "spam": [0, 0]}
    >>> report = dsfast.diagnose_questions(export, dsfast.aggregate_questions(export))
    >>> list(report.questions)
    ['mood', 'spam']
    """
    questions, found = as_questions(questions), {}
    if not isinstance(results, Results) or list(results) != list(questions):
        raise InputError("these results are not those of aggregate_questions for these questions")
    for question, fit in results._fits().items():
        with about(question):
            found[question] = Diagnosis(questions[question], fit)
    return Diagnoses(found)


class Diagnoses:
    """What the fits of several questions say, from `diagnose_questions`. Print it for a summary.

    Attributes
    ----------
    questions : dict
        Each question's `Diagnosis`. That of a multi-select one has a task for each task and option.
    options : dict
        Each question's options, or None unless it is multi-select.
    workers : array of shape (n_workers,)
        Those of any question.
    n_answers : int64 array of shape (n_workers,)
        A multi-select answer counts once.
    accuracy, crowd_accuracy : float64 array of shape (n_workers,)
        Their own, and the whole crowd's on the same mix of questions. Fits of ratings are left out.
    flags : str array of shape (n_workers,)
        As in `Diagnosis`, from the evidence of all the questions together.
    flagged_on : array of shape (n_workers,)
        A tuple of the questions on which they are flagged.
    fit_notes, warnings, notes : tuple of Note
        Those of the questions, which they name.

    Examples
    --------
    >>> import dsfast
    >>> export = {"task": [1, 1], "worker": ["a", "b"], "mood": ["x", "y"], "spam": [0, 0]}
    >>> report = dsfast.diagnose_questions(export, dsfast.aggregate_questions(export))
    >>> report.n_answers.tolist()
    [2, 2]
    """

    def __init__(self, questions: dict[Any, Diagnosis]) -> None:
        self.questions, index = questions, dict[Any, int]()
        self.options = {question: each.options for question, each in questions.items()}
        places = [
            [index.setdefault(x, len(index)) for x in to_list(each.workers)]
            for each in questions.values()
        ]
        self.workers: Values = to_array(list(index))

        def table(columns: list[Any], blank: Any = np.nan) -> Any:
            """[question, worker]"""
            rows = np.full((len(places), len(index)), blank)
            for row, at, column in zip(rows, places, columns, strict=True):
                row[at] = column
            return rows

        found = list(questions.values())
        answers = table([_n_answers(each) for each in found], 0.0)
        self.n_answers: Values = answers.sum(axis=0).round().astype(np.int64)
        self._accuracy = table([np.nan if x.slope is not None else x.accuracy for x in found])
        self._slope = table([np.nan if x.slope is None else x.slope for x in found])
        weights = _shares(answers * ~np.isnan(self._accuracy))
        self.accuracy: Floats = _mean(weights, self._accuracy)
        self.crowd_accuracy: Floats = _mean(weights, np.c_[[x.mean_accuracy for x in found]])
        share, high, chance, room = (table([x._record[i] for x in found]) for i in range(4))
        weights = _shares(answers * ~np.isnan(share + high + chance) * (room > 0))
        margin = np.sqrt(_mean(weights**2, (high - share) ** 2))
        share, chance, room = (_mean(weights, x) for x in (share, chance, room))
        self.flags: Values = Record(share, share + margin, chance, room).flags()
        flags = table([each.flags for each in found], np.array("", "U9"))
        self.flags[(flags == "constant").sum(axis=0) > (answers > 0).sum(axis=0) / 2] = "constant"
        names = np.fromiter(questions, object)
        self.flagged_on: Values = np.fromiter((tuple(names[x != ""]) for x in flags.T), object)
        self.fit_notes = _named({question: x.fit_notes for question, x in questions.items()})
        self.warnings = _named({question: x.warnings for question, x in questions.items()})
        self.notes = _named({question: x.notes for question, x in questions.items()})

    def worker_frame(self, *, backend: Backend = "pandas") -> Frame:
        """Return a frame with a row for each worker.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            The columns are worker, n_answers, accuracy, crowd_accuracy and flag. Each question
            adds `accuracy_<question>`, or for a fit of ratings `slope_<question>`.
        """
        columns = {
            "worker": self.workers,
            "n_answers": self.n_answers,
            "accuracy": self.accuracy,
            "crowd_accuracy": self.crowd_accuracy,
            "flag": self.flags,
        }
        for at, (question, each) in enumerate(self.questions.items()):
            if each.slope is None:
                columns[f"accuracy_{question}"] = self._accuracy[at]
            else:
                columns[f"slope_{question}"] = self._slope[at]
        return build_frame(columns, backend)

    def to_html(self, *, title: str = "Label report") -> str:
        """Render the diagnosis as one self-contained page.

        Parameters
        ----------
        title : str, optional
            The page's heading.

        Returns
        -------
        str
            HTML, with no script and no request.
        """
        return _report(self).page(name(title, 200))

    def _repr_html_(self) -> str:
        return _report(self).notebook("Label report")

    def __repr__(self) -> str:
        return _report(self, has_details=False).text()


def _n_answers(each: Diagnosis) -> Floats:
    """[worker]. A multi-select answer counts once."""
    return each.labels_per_worker / (1 if each.options is None else max(len(each.options), 1))


def _named(notes: dict[Any, tuple[Note, ...]]) -> tuple[Note, ...]:
    """Each note once, after the questions that have it."""
    found: dict[Note, list[Any]] = {}
    for question, own in notes.items():
        for note in own:
            found.setdefault(note, []).append(question)
    return tuple(Note(note.code, f"{preview(names)}: {note}") for note, names in found.items())


def _shares(counts: Floats) -> Floats:
    return ratio(counts, counts.sum(axis=0))


def _mean(weights: Floats, values: Floats) -> Floats:
    """Over the questions. NaN for a worker without any weight."""
    return (weights * np.nan_to_num(values)).sum(axis=0)


def _report(pooled: Diagnoses, has_details: bool = True) -> Report:
    subject = (
        f"There are {counted(int(pooled.n_answers.sum()), 'answer')} to "
        f"{counted(len(pooled.questions), 'question')} from "
        f"{counted(len(pooled.workers), 'worker')}."
    )
    verdict = f"{count_flagged(pooled.flags)} across the questions."
    alphas = {x: each.agreement.alpha for x, each in pooled.questions.items() if can_judge(each)}
    if len(alphas) > 1:
        verdict += f" Agreement is lowest on {name(min(alphas, key=alphas.__getitem__))}."
    sections = [_questions(pooled)]
    for question, each in pooled.questions.items():
        sections += group_sections(each.audit, f"{name(question)}: ")
    sections.append(_workers(pooled))
    if has_details:
        sections += [_details(*item) for item in pooled.questions.items()] + [_figures(pooled)]
    verdicts = [verdict, *[WITHHELD] * any(x.flags_withheld for x in pooled.questions.values())]
    return Report(subject, sections, verdicts, pooled.fit_notes + pooled.warnings, pooled.notes)


def _details(question: Any, each: Diagnosis) -> Section:
    parts: list[Any] = [" ".join(on_answers(each)), *sections_to_act_on(each)]
    return Section(f"Question: {question}", parts, is_wide=True)


def _figures(pooled: Diagnoses) -> Section:
    rows = [
        [str(question), *(cell(getattr(each, key), 3) for key in PAPER_MEASURES)]
        for question, each in pooled.questions.items()
        if can_judge(each) and each.slope is None
    ]
    meanings = (f"{key}: {meaning}" for key, meaning in PAPER_MEASURES.items())
    parts: list[Any] = [Table(["Question", *PAPER_MEASURES], rows), *meanings]
    return Section(PAPER_TITLE, parts * bool(rows), is_wide=True)


def _questions(pooled: Diagnoses) -> Section:
    def row(question: Any, each: Diagnosis) -> list[str]:
        found = each.agreement
        wrong = percent(each.expected_error if can_judge(each) else math.nan)
        if each.audit:
            wrong = f"{percent(1 - each.audit.accuracy)} by audit"
        if each.slope is not None and can_judge(each):
            wrong = f"±{typical_score_error(each):.2g}"
        return [
            str(question),
            found.level if each.options is None else counted(len(each.options), "option"),
            f"{_n_answers(each).sum():,.0f}",
            percent(found.observed),
            cell(found.alpha, 2),
            wrong,
            f"{np.count_nonzero(each.flags):,}",
        ]

    lead = (
        "Agree is the chance that two labels are the same, and alpha is Krippendorff's at the "
        "question's level. Wrong is the share of wrong answers that the fit expects, or for "
        "ratings a score's standard error. Only an audit's figure includes the errors that the "
        "workers share. For multi-select, all three are for one option at a time."
    )
    headings = ["Question", "Kind", "Answers", "Agree", "Alpha", "Wrong", "Flagged"]
    table = Table(headings, [row(*item) for item in pooled.questions.items()], left=(0, 1))
    return Section("Questions", [lead, table], is_wide=True)


def _workers(pooled: Diagnoses) -> Section:
    def row(i: int) -> list[str]:
        return [
            str(pooled.workers[i]),
            f"{pooled.n_answers[i]:,}",
            percent(pooled.accuracy[i]),
            percent(pooled.crowd_accuracy[i]),
            str(pooled.flags[i]),
            ", ".join(map(str, pooled.flagged_on[i])),
        ]

    lead = (
        "The estimate of a worker's accuracy stands beside that of the whole crowd on the same "
        "mix of questions. A flag rests on all the questions together. The flagged come "
        "first, and then the busiest."
    )
    is_suspect = np.array([bool(names) for names in pooled.flagged_on], bool)
    order = np.lexsort((-pooled.n_answers, ~is_suspect, pooled.flags == ""))
    headings = ["Worker", "Answers", "Estimate", "Crowd", "Flag", "Flagged on"]
    table = Table.of(headings, order, row, left=(0, 4, 5), n_open=15, rest=IN_WORKER_FRAME)
    return Section("Workers", [lead, table], is_wide=True)
