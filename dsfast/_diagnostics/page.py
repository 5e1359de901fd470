"""A diagnosis as one self-contained HTML page, whose size does not grow with the crowd."""

from typing import Any

import numpy as np

from .._diagnostics.findings import Findings
from .._diagnostics.tasks import MISFIT
from .._report import charts as _charts
from .._report.page import Sections, fill_page, table_of
from .._utils.display import name
from .._utils.values import to_list
from . import text as _text
from .text import percent

_MOST_CLASSES = 16


def render_page(report: Findings, title: str) -> str:
    parts = [_shares, _checked, _rules, _agreement]
    if _text.can_judge(report) and _text.is_rating(report):
        parts += [_raters, _flagged, _scores]
    elif _text.can_judge(report):
        parts += [_workers, _flagged, _spread, _confusion, _confidence, _tasks]
        parts += [_planning, _figures] if _text.can_plan(report) else [_figures]
    sections = {heading: x for part in parts for heading, x in part(report).items()}
    verdict = _text.verdict(report) + _text.on_workers(report)
    return fill_page(report, title, _text.sizes(report), verdict, sections)


def _shares(report: Findings) -> Sections:
    if not (audit := report.audit):
        return {}

    def row(k: int) -> list[Any]:
        ends = audit.shares_low[k], audit.shares[k], audit.shares_high[k]
        return [*_text.share_row(report, k), (*ends, False)]

    lead = " ".join(["Of all the tasks, as measured by the audit.", *_text.on_audit_size(report)])
    table = table_of([*_text.SHARE_HEADINGS, ""], _text.classes_first(report), row)
    return {"Class shares": [lead, table]}


def _checked(report: Findings) -> Sections:
    if not len(order := _text.checked_first(report)):
        return {}
    lead = "How many of a worker's labels were checked, and the share of those that are right."
    table = table_of(_text.CHECKED_HEADINGS, order, lambda i: _text.checked_row(report, i))
    return {f"Workers on the {'audit' if report.audit else 'gold'}": [lead, table]}


def _rules(report: Findings) -> Sections:
    if not len(order := _text.rules_first(report)):
        return {}
    lead = (
        "The shares of all tasks on which a rule fires, another fires too, and another gives a "
        "different label. Precision is the fit's estimate, and ranks rules only roughly."
    )
    table = table_of(_text.RULE_HEADINGS, order, lambda i: _text.rule_row(report, i))
    return {"Rules": [lead, table]}


def _agreement(report: Findings) -> Sections:
    if not (rows := _text.agreement_rows(report)):
        return {}
    lead = f"On the {report.agreement.n_tasks:,} tasks with two labels or more, with 95% intervals."
    return {"Agreement": [lead, table_of(["Figure", "Value", "Meaning"], rows, list)]}


def _raters(report: Findings) -> Sections:
    lead = (
        "How far above the score a worker rates a typical task, how much of a change in the score "
        "they follow, and the standard deviation of the rest. Those with most labels come first."
    )
    order = _text.raters_first(report)
    return {
        "Workers": [
            lead,
            table_of(_text.RATER_HEADINGS, order, lambda i: _text.rater_row(report, i)),
        ]
    }


def _scores(report: Findings) -> Sections:
    def row(i: int) -> list[Any]:
        count, figures = report.labels_per_task[i], (report.score, report.score_error)
        shown = (f"{np.asarray(x)[i]:.3g}" if count else "" for x in figures)
        return [name(report.tasks[i], 24), f"{count:,}", *shown]

    if not len(order := _text.doubtful_first(report)):
        return {"Tasks to label again": ["All the scores are about equally sure."]}
    table = table_of(["Task", "Labels", "Score", "Standard error"], order, row)
    return {"Tasks to label again": ["The least sure come first.", table]}


def _workers(report: Findings) -> Sections:
    counts = report.labels_per_worker
    order = np.lexsort((-report.accuracy, -counts))[: np.count_nonzero(counts)]
    return {"Workers": ["Those with most labels come first.", _worker_table(report, order)]}


def _worker_table(report: Findings, order: Any) -> dict[str, Any]:
    def row(i: int) -> list[Any]:
        low, p, high = report.accuracy_low[i], report.accuracy[i], report.accuracy_high[i]
        return [
            name(report.workers[i], 24),
            f"{report.labels_per_worker[i]:,}",
            f"{p:.0%}",
            _text.span(low, high),
            (low, p, high, bool(report.flags[i])),
        ]

    return table_of(["Worker", "Labels", "Accuracy", "95% interval", ""], order, row)


def _flagged(report: Findings) -> Sections:
    def worker(i: int) -> list[Any]:
        flag, count = report.flags[i], report.labels_per_worker[i]
        why = f"{flag}: {_text.FLAG_MEANINGS[flag]}"
        return [name(report.workers[i], 24), f"{count:,}", f"{report.accuracy[i]:.0%}", why]

    def pair(found: Any) -> list[Any]:
        names = f"{name(found.first, 24)} and {name(found.second, 24)}"
        return [names, f"{found.n_shared:,}", f"{found.agreement:.0%}", f"{found.expected:.0%}"]

    flagged, content = _text.flagged_first(report), list[Any]()
    if len(flagged):
        content.append(table_of(["Worker", "Labels", "Accuracy", "Flag"], flagged, worker, 5))
    if report.pairs:
        content.append("These pairs may copy each other, or err on the same tasks.")
        content.append(table_of(["Pair", "Shared", "Agree", "Expected"], report.pairs, pair, 4))
    lead = "A worker is flagged only where the evidence suffices."
    return {"Flagged workers": [lead if content else f"None. {lead}", *content]}


def _spread(report: Findings) -> Sections:
    counts = report.labels_per_worker
    accuracy, weights = report.accuracy[counts > 0], counts[counts > 0]
    chart = _charts.histogram(accuracy, "the worker's accuracy", "labels", weights)
    return {"Where the labels come from": ["All labels, by their worker's accuracy.", chart]}


def _confusion(report: Findings) -> Sections:
    shown = np.sort(np.argsort(-report.class_shares, kind="stable")[:_MOST_CLASSES])
    lead = "What the crowd says for each true class."
    if len(shown) < len(report.classes):
        lead += f" These are the {len(shown)} commonest classes of {len(report.classes):,}."
    names = [name(value, 16) for value in to_list(report.classes[shown])]
    matrix = report.confusion(classes=report.classes[shown])
    return {"Confusion": [lead, _charts.heat_map(matrix, names)]}


def _confidence(report: Findings) -> Sections:
    confidence = report.confidence[report.labels_per_task > 0]
    chart = _charts.histogram(confidence, "confidence in the answer", "tasks")
    return {"Confidence": [*_text.on_tasks(report), chart]}


def _tasks(report: Findings) -> Sections:
    def row(i: int) -> list[Any]:
        count = report.labels_per_task[i]
        remarks = {
            "no labels": not count,
            "against the majority": report.overruled[i],
            "divided": report.misfit[i] < MISFIT,
        }
        return [
            name(report.tasks[i], 24),
            name(report.labels[i], 16) if count else "",
            f"{count:,}",
            percent(report.confidence[i]) if count else "",
            ", ".join(remark for remark, holds in remarks.items() if holds),
        ]

    if not len(order := _text.doubtful_first(report)):
        return {"Tasks to label again": ["No answer is in much doubt."]}
    table = table_of(["Task", "Answer", "Labels", "Confidence", ""], order, row)
    return {"Tasks to label again": ["The most doubtful come first.", table]}


def _planning(report: Findings) -> Sections:
    now = float(report.labels_per_task.mean(where=report.labels_per_task > 0))
    most = min(max(1.5 * now, report.labels_needed(0.001) or np.inf), max(4 * now, 10))
    chart = _charts.error_curve(report.error_with, most, (now, report.expected_error))
    return {"Error against labels a task": [*_text.on_planning(report), chart]}


def _figures(report: Findings) -> Sections:
    table = table_of(["Figure", "Value", "Meaning"], _text.figures(report), list)
    return {"The crowd in figures": [table]}
