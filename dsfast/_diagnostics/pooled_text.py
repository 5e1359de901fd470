"""The report on several questions, as text and as a page."""

import math
from typing import Any

import numpy as np

from .._diagnostics.questions import PooledFindings
from .._report.page import Sections, fill_page, table_of
from .._utils.display import aligned_lines, name
from .._utils.values import counted
from .text import can_judge, is_rating, lay_out, percent

_QUESTION_HEADINGS = ["Question", "Kind", "Answers", "Agree", "Alpha", "Wrong", "Flagged"]
_WORKER_HEADINGS = ["Worker", "Answers", "Accuracy", "Crowd", "Flag", "Flagged on"]
_MOST_WORKERS = 15
_ON_QUESTIONS = (
    "Agree is the chance that two labels are the same, and alpha is Krippendorff's at the "
    "question's level. Wrong is the share of wrong answers that the fit expects, or for ratings "
    "a score's standard error. Errors that the workers share come on top. For multi-select, all "
    "three are for one option at a time."
)
_ON_WORKERS = (
    "Crowd is everyone's accuracy on the same mix of questions. A flag rests on all the questions "
    "together. The flagged come first, and then those furthest below the crowd."
)


def questions_text(report: PooledFindings) -> str:
    order = _weakest_first(report)
    questions = [_question_row(report, question) for question in report.questions]
    workers = aligned_lines(
        [_WORKER_HEADINGS, *(_worker_row(report, i) for i in order[:_MOST_WORKERS])], (0, 4, 5)
    )
    n_more = len(order) - _MOST_WORKERS
    workers += [f"And {n_more:,} more: see the page, or worker_frame()."] * (n_more > 0)
    parts = [
        lay_out(_sizes(report), {"Verdict": [_verdict(report)], "Warning": list(report.warnings)}),
        "\n".join(aligned_lines([_QUESTION_HEADINGS, *questions], (0, 1))),
        "\n".join(workers),
    ]
    return (
        "\n\n".join(parts)
        + "\n"
        + lay_out("", {"Note": [_ON_QUESTIONS, _ON_WORKERS, *report.notes]})[1:]
    )


def questions_page(report: PooledFindings, title: str) -> str:
    questions = table_of(
        _QUESTION_HEADINGS, list(report.questions), lambda x: _question_row(report, x), 30
    )
    workers = table_of(_WORKER_HEADINGS, _weakest_first(report), lambda i: _worker_row(report, i))
    sections: Sections = {
        "Questions": [_ON_QUESTIONS, questions | {"is_wide": True}],
        "Workers": [_ON_WORKERS, workers | {"is_wide": True}],
    }
    return fill_page(report, title, _sizes(report), [_verdict(report)], sections)


def _sizes(report: PooledFindings) -> str:
    return (
        f"{counted(int(report.n_answers.sum()), 'answer')} to "
        f"{counted(len(report.questions), 'question')} from "
        f"{counted(len(report.workers), 'worker')}."
    )


def _verdict(report: PooledFindings) -> str:
    n_flagged = int(np.count_nonzero(report.flags))
    sentence = f"{counted(n_flagged, 'worker')} flagged" if n_flagged else "No worker is flagged"
    alphas = {x: each.agreement.alpha for x, each in report.questions.items() if can_judge(each)}
    if len(alphas) < 2:
        return f"{sentence} across the questions."
    worst = min(alphas, key=lambda question: alphas[question])
    return f"{sentence} across the questions. Agreement is lowest on {name(worst)}."


def _question_row(report: PooledFindings, question: Any) -> list[str]:
    each, options = report.questions[question], report.options[question]
    kind, width = each.agreement.level, 1
    if options is not None:
        kind, width = counted(len(options), "option"), max(len(options), 1)
    wrong = percent(each.expected_error if can_judge(each) or each.audit else math.nan)
    if is_rating(each) and can_judge(each):
        wrong = f"±{np.nanmedian(np.asarray(each.score_error)):.2g}"
    return [
        name(question, 24),
        kind,
        f"{each.labels_per_task.sum() // width:,}",
        percent(each.agreement.observed),
        "-" if math.isnan(alpha := each.agreement.alpha) else f"{alpha:.2f}",
        wrong,
        f"{np.count_nonzero(each.flags):,}",
    ]


def _weakest_first(report: PooledFindings) -> Any:
    is_suspect = np.array([bool(names) for names in report.flagged_on], bool)
    gap = np.nan_to_num(report.accuracy - report.crowd_accuracy) * np.sqrt(report.n_answers)
    return np.lexsort((gap, ~is_suspect, report.flags == "", report.n_answers == 0))


def _worker_row(report: PooledFindings, i: int) -> list[str]:
    shares = map(percent, (report.accuracy[i], report.crowd_accuracy[i]))
    flagged_on = name(", ".join(map(str, report.flagged_on[i])))
    return [
        name(report.workers[i], 24),
        f"{report.n_answers[i]:,}",
        *shares,
        str(report.flags[i]),
        flagged_on,
    ]
