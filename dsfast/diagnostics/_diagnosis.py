"""The diagnosis of a fit: its findings, which can show themselves."""

from typing import Any

from .._utils.display import html_frame
from ..labels.matrix import as_label_matrix
from ..labels.questions import about, as_questions
from ..models.questions import Results
from ._findings import Findings
from ._questions import PooledFindings
from .report import questions_page, questions_text, render_page, render_text


def diagnose(votes: Any, result: Any) -> "Diagnosis":
    """Say how good a fit's answers are, whom to trust, and which tasks to label again.

    Parameters
    ----------
    votes : the LabelMatrix or frame that was given to `aggregate`
    result : what it returned, or probabilities [task, class] such as those of `steps.e_step`
    """
    return Diagnosis(as_label_matrix(votes), result)


class Diagnosis(Findings):
    """What a fit says about the crowd. Get one from `diagnose`, and print it for a summary.

    A figure that has no meaning for these labels is NaN or None, and `notes` says why.

    Attributes
    ----------
    tasks, workers, classes : the caller's own values, in the order of the result's
    method, labels : the result's
    labels_per_task, labels_per_worker : int64[task] and int64[worker]
    has_overlap : whether any task has two workers
    class_shares : float64[class], the expected share of the tasks in each
    mean_accuracy : the expected share of all labels that are right
    expected_error : the share of wrong answers, by the model, or by the audit if there is one
    error_bound : the Bhattacharyya bound, which holds only for independent workers
    audit : the result's
    n_known : the tasks with gold or in the audit
    error_floor : the error that more labels would not remove
    shared_errors, shared_errors_assumed : the correlation of errors on a task that planning uses,
        and whether that is a typical crowd's because the labels cannot show it
    agreement : as from `dsfast.agreement`, at the level of the result: ordinal if it has scores,
        and interval if the ratings are continuous
    alpha, ordinal_alpha : Krippendorff's, for categories, and for classes that have an order
    score, score_error, offset, slope, noise : the result's
    nu, mu, mu_lambda, kl, exponent, ruling_term : Gao and Zhou's measures of the crowd
    n_groups : the groups of workers that no shared task connects
    warnings, notes : sentences on conditions that fail, and on how to read the figures
    accuracy, accuracy_low, accuracy_high : float64[worker], with 95% intervals
    n_checked, checked_accuracy : [worker], their labels on the audit, or without one on the
        gold, and the share of those that are right
    coverage, overlap, conflict : float64[worker], the shares of all tasks that they label, that
        another worker labels too, and on which another gives a different label
    ability : float64[worker], max(accuracy, 1 - accuracy); for two classes
    flags : str[worker], "constant", "adversary", "spammer" or ""
    pairs : the workers who agree far more than their accuracies explain, clearest first
    confidence, margin, misfit : float64[task]
    overruled : bool[task], whether another class has more votes than the answer
    relabel_order : int64[task], positions in `tasks`, the most doubtful first
    """

    def to_html(self, *, title: str = "Label report") -> str:
        """The diagnosis as one self-contained page."""
        return render_page(self, str(title))

    def _repr_html_(self) -> str:
        return html_frame(self.to_html())

    def __repr__(self) -> str:
        return render_text(self)


def diagnose_questions(questions: Any, results: Results) -> "Diagnoses":
    """Diagnose each of several questions, and judge each worker across them.

    Parameters
    ----------
    questions : what was given to `aggregate_questions`
    results : what it returned
    """
    questions, found = as_questions(questions), {}
    if not isinstance(results, Results) or list(results) != list(questions):
        raise ValueError("these results are not those of aggregate_questions for these questions")
    for name, fit in results._fits().items():
        with about(name):
            found[name] = Diagnosis(questions[name], fit)
    return Diagnoses(found, {name: votes.options for name, votes in questions.items()})


class Diagnoses(PooledFindings):
    """What the fits of several questions say. Get one from `diagnose_questions`, and print it.

    Attributes
    ----------
    questions : a dict from each question to its `Diagnosis`. That of a multi-select question has
        a task for each task and option.
    options : a dict from each question to its options, or to None unless it is multi-select
    workers : those of any question
    n_answers : int64[worker], in which a multi-select answer counts once
    accuracy : float64[worker], over their answers. Those to fits of ratings are left out.
    crowd_accuracy : float64[worker], that of the whole crowd on the same mix of questions
    flags : str[worker], as in `Diagnosis`, from the evidence of all the questions together
    flagged_on : [worker], a tuple of the questions on which they are flagged
    warnings, notes : those of the questions, each of which they name
    """

    def to_html(self, *, title: str = "Label report") -> str:
        """The diagnosis as one self-contained page."""
        return questions_page(self, str(title))

    def _repr_html_(self) -> str:
        return html_frame(self.to_html())

    def __repr__(self) -> str:
        return questions_text(self)
