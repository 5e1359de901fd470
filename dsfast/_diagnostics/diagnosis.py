"""The diagnosis of a fit: its findings, which can show themselves."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._labels.matrix import LabelMatrix, as_label_matrix
from .._labels.questions import about, as_questions
from .._model.questions import Results
from .._model.result import Result
from .._utils.display import html_frame
from .._utils.types import ArrayLike, FrameLike
from ..errors import InputError
from .findings import Findings
from .page import render_page
from .pooled_text import questions_page, questions_text
from .questions import PooledFindings
from .text import render_text


def diagnose(votes: LabelMatrix | FrameLike, result: Result | ArrayLike | FrameLike) -> Diagnosis:
    """Say how good a fit's answers are, whom to trust, and which tasks to label again.

    Parameters
    ----------
    votes : LabelMatrix or frame
        The labels that were given to `aggregate`.
    result : Result, or array_like or frame of shape (n_tasks, n_classes)
        What it returned, or plain probabilities such as those of `steps.e_step`.

    Returns
    -------
    Diagnosis
        Print it for a summary.

    Raises
    ------
    ValueError
        If the result is not a fit of these votes, or the votes have counts.

    Examples
    --------
    >>> import dsfast
    >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
    >>> report = dsfast.diagnose(crowd.votes, dsfast.aggregate(crowd.votes))
    >>> report.flags.tolist()
    ['', '', '', '', 'spammer']
    """
    return Diagnosis(as_label_matrix(votes), result)


class Diagnosis(Findings):
    """What a fit says about the crowd, from `diagnose`. Print it for a summary.

    A figure that has no meaning for these labels is NaN or None, and `notes` says why. Below, p is
    a worker's accuracy and K the number of classes. Means count a worker once for each label.

    Attributes
    ----------
    tasks, workers, classes : array
        The caller's own values, which give the order of the arrays.
    method, labels, score, score_error, offset, slope, noise, audit
        The result's.
    warnings, notes : tuple of str
        Conditions that fail, and how to read the figures.
    expected_error : float
        The mean of 1 - confidence over the answers, or the error that an audit measures.
    n_known : int
        The tasks with gold or in the audit, which count as right.
    error_bound : float
        The Bhattacharyya bound, which holds only for independent one-coin workers. With two
        classes, it is the mean over tasks of half the product of 2 sqrt(p (1 - p)).
    mean_accuracy : float
        The expected share of all the labels that are right.
    class_shares : float64 array of shape (n_classes,)
        The expected share of the tasks in each class.
    agreement : Agreement
        Ordinal if the result has scores, interval for continuous ratings, and otherwise nominal.
    alpha, ordinal_alpha : float
        Krippendorff's for categories, and for three or more classes that are numbers or declared.
    nu : float
        The mean of ((K p - 1) / (K - 1))², which is about the share of experts.
    mu, mu_lambda : float
        For two classes, the mean of max(p, 1 - p), and the same with each capped at 1 - λ, where
        λ is the fit's `projection` or 0.01.
    kl : float
        For two classes, (2 a - 1) log(a / (1 - a)) at a = `mu_lambda`.
    exponent : float
        The labels a task times the larger of `nu` and `kl`. The error falls exponentially in it.
    ruling_term : str or None
        The name of that larger one.
    has_overlap : bool
        Whether any task has two workers.
    n_groups : int
        The groups of workers that no chain of shared tasks joins.
    accuracy, accuracy_low, accuracy_high : float64 array of shape (n_workers,)
        The expected share of right labels, or NaN without any, and its 95% interval. That is all
        of 0 to 1 without evidence.
    ability : float64 array of shape (n_workers,)
        For two classes, max(p, 1 - p): an adversary helps once inverted.
    flags : str array of shape (n_workers,)
        "constant", "adversary", "spammer" or "".
    labels_per_worker, n_checked : int64 array of shape (n_workers,)
        Their labels, and those on the audit, or without one on the gold.
    checked_accuracy : float64 array of shape (n_workers,)
        The share of those checked labels that are right.
    coverage : float64 array of shape (n_workers,)
        The share of all the tasks that they label.
    pairs : tuple
        The workers who agree far more than their accuracies explain, clearest first. Each is a
        named tuple of first, second, n_shared, agreement and expected.
    labels_per_task : int64 array of shape (n_tasks,)
        The number of labels.
    confidence : float64 array of shape (n_tasks,)
        The probability of the answer, or 0 without evidence.
    misfit : float64 array of shape (n_tasks,)
        The winner's weighted vote, in standard deviations from what these workers should give the
        truth. Below -3, the task is more divided than their accuracies explain.
    overruled : bool array of shape (n_tasks,)
        Whether another class has more votes than the answer.
    relabel_order : int64 array of shape (n_tasks,)
        Positions in `tasks`, least confident first. A misfit task counts as at most 75% sure.

    References
    ----------
    Gao and Zhou. Minimax Optimal Convergence Rates for Estimating Ground Truth from
    Crowdsourced Labels. arXiv:1310.5764.

    Examples
    --------
    >>> import dsfast
    >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
    >>> report = dsfast.diagnose(crowd.votes, dsfast.aggregate(crowd.votes))
    >>> report.accuracy.round(1).tolist()
    [0.9, 0.8, 0.8, 0.7, 0.5]
    """

    def to_html(self, *, title: str = "Label report") -> str:
        """Render the diagnosis as one self-contained page. Each table holds up to 200 rows.

        Parameters
        ----------
        title : str, optional
            The page's heading.

        Returns
        -------
        str
            HTML, with no script and no request.

        Examples
        --------
        >>> import dsfast
        >>> crowd = dsfast.simulate.one_coin(1000, 5, [0.9, 0.8, 0.8, 0.7, 0.5])
        >>> report = dsfast.diagnose(crowd.votes, dsfast.aggregate(crowd.votes))
        >>> "Round 2" in report.to_html(title="Round 2")
        True
        """
        return render_page(self, str(title))

    def _repr_html_(self) -> str:
        return html_frame(self.to_html())

    def __repr__(self) -> str:
        return render_text(self)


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
    ValueError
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
    for name, fit in results._fits().items():
        with about(name):
            found[name] = Diagnosis(questions[name], fit)
    return Diagnoses(found, {name: votes.options for name, votes in questions.items()})


class Diagnoses(PooledFindings):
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
    warnings, notes : tuple of str
        Those of the questions, which they name.

    Examples
    --------
    >>> import dsfast
    >>> export = {"task": [1, 1], "worker": ["a", "b"], "mood": ["x", "y"], "spam": [0, 0]}
    >>> report = dsfast.diagnose_questions(export, dsfast.aggregate_questions(export))
    >>> report.n_answers.tolist()
    [2, 2]
    """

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

        Examples
        --------
        >>> import dsfast
        >>> export = {"task": [1, 1], "worker": ["a", "b"], "mood": ["x", "y"], "spam": [0, 0]}
        >>> report = dsfast.diagnose_questions(export, dsfast.aggregate_questions(export))
        >>> "mood" in report.to_html()
        True
        """
        return questions_page(self, str(title))

    def _repr_html_(self) -> str:
        return html_frame(self.to_html())

    def __repr__(self) -> str:
        return questions_text(self)
