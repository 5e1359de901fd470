"""A diagnosis as one self-contained HTML page, whose size does not grow with the crowd."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

import numpy as np

from ..._utils.values import to_list
from .._findings import Findings
from .._tasks import MISFIT
from . import _charts, _text
from ._charts import Markup, tag
from ._text import name, percent

_OPEN_ROWS, _MOST_ROWS = 10, 200
_MOST_CLASSES = 16
_NUMBERS = {"Labels", "Accuracy", "95% interval", "Confidence", "Shared", "Agree", "Expected"}
_NUMBERS |= {*_text.RULE_HEADINGS[1:], *_text.SHARE_HEADINGS[1:], *_text.CHECKED_HEADINGS[1:]}
_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)


def render_page(report: Findings, title: str) -> str:
    title = name(title, 200)
    sections = [_verdict(report), *_shares(report), *_checked(report), *_rules(report)]
    if _text.can_judge(report):
        parts = _workers, _flagged, _spread, _confusion, _confidence, _tasks
        sections += [part(report) for part in parts]
        sections += [_planning(report)] if _text.can_plan(report) else []
        sections.append(_figures(report))
    header = tag("header", tag("h1", title), tag("p", _text.sizes(report)))
    footer = tag("footer", *_paragraphs(report.notes))
    style = Markup(files(__package__).joinpath("page.css").read_text("utf-8"))
    head = tag("head", _HEAD, tag("title", title), tag("style", style))
    body = tag("body", tag("main", header, *sections, footer))
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"


def _verdict(report: Findings) -> Markup:
    headline, *rest = _text.verdict(report)
    return tag(
        "section",
        tag("p", headline, class_="verdict"),
        *_paragraphs(rest + _text.on_workers(report)),
        *(tag("p", warning, class_="warning") for warning in report.warnings),
        class_="wide",
    )


def _shares(report: Findings) -> list[Markup]:
    if not (audit := report.audit):
        return []

    def row(k: int) -> list[Any]:
        ends = audit.shares_low[k], audit.shares[k], audit.shares_high[k]
        return [*_text.share_row(report, k), _charts.interval(*ends, alert=False)]

    lead = " ".join(["Of all the tasks, as measured by the audit.", *_text.on_audit_size(report)])
    table = _table([*_text.SHARE_HEADINGS, ""], _text.classes_first(report), row)
    return [_section("Class shares", [lead], table)]


def _checked(report: Findings) -> list[Markup]:
    if not len(order := _text.checked_first(report)):
        return []
    lead = "How many of a worker's labels were checked, and the share of those that are right."
    table = _table(_text.CHECKED_HEADINGS, order, lambda i: _text.checked_row(report, i))
    return [_section(f"Workers on the {'audit' if report.audit else 'gold'}", [lead], table)]


def _rules(report: Findings) -> list[Markup]:
    if not len(order := _text.rules_first(report)):
        return []
    lead = (
        "The shares of all tasks on which a rule fires, another fires too, and another gives a "
        "different label. Precision is the fit's estimate, and ranks rules only roughly."
    )
    table = _table(_text.RULE_HEADINGS, order, lambda i: _text.rule_row(report, i))
    return [_section("Rules", [lead], table)]


def _workers(report: Findings) -> Markup:
    counts = report.labels_per_worker
    order = np.lexsort((-report.accuracy, -counts))[: np.count_nonzero(counts)]
    return _section("Workers", ["Those with most labels come first."], _worker_table(report, order))


def _worker_table(report: Findings, order: Any) -> Markup:
    def row(i: int) -> list[Any]:
        low, p, high = report.accuracy_low[i], report.accuracy[i], report.accuracy_high[i]
        return [
            name(report.workers[i], 24),
            f"{report.labels_per_worker[i]:,}",
            f"{p:.0%}",
            _text.span(low, high),
            _charts.interval(low, p, high, alert=bool(report.flags[i])),
        ]

    return _table(["Worker", "Labels", "Accuracy", "95% interval", ""], order, row)


def _flagged(report: Findings) -> Markup:
    def worker(i: int) -> list[Any]:
        flag, count = report.flags[i], report.labels_per_worker[i]
        why = f"{flag}: {_text.FLAG_MEANINGS[flag]}"
        return [name(report.workers[i], 24), f"{count:,}", f"{report.accuracy[i]:.0%}", why]

    def pair(found: Any) -> list[Any]:
        names = f"{name(found.first, 24)} and {name(found.second, 24)}"
        return [names, f"{found.n_shared:,}", f"{found.agreement:.0%}", f"{found.expected:.0%}"]

    flagged, content = _text.flagged_first(report), []
    if len(flagged):
        content.append(_table(["Worker", "Labels", "Accuracy", "Flag"], flagged, worker, 5))
    if report.pairs:
        content += _paragraphs(["", "These pairs may copy each other, or err on the same tasks."])
        content.append(_table(["Pair", "Shared", "Agree", "Expected"], report.pairs, pair, 4))
    lead = "A worker is flagged only where the evidence suffices."
    return _section("Flagged workers", [lead if content else f"None. {lead}"], *content)


def _spread(report: Findings) -> Markup:
    counts = report.labels_per_worker
    accuracy, weights = report.accuracy[counts > 0], counts[counts > 0]
    chart = _charts.histogram(accuracy, "the worker's accuracy", "labels", weights)
    return _section(
        "Where the labels come from", ["All labels, by their worker's accuracy."], chart
    )


def _confusion(report: Findings) -> Markup:
    shown = np.sort(np.argsort(-report.class_shares, kind="stable")[:_MOST_CLASSES])
    lead = "What the crowd says for each true class."
    if len(shown) < len(report.classes):
        lead += f" These are the {len(shown)} commonest classes of {len(report.classes):,}."
    names = [name(value, 16) for value in to_list(report.classes[shown])]
    matrix = report.confusion(classes=report.classes[shown])
    return _section("Confusion", [lead], _charts.heat_map(matrix, names))


def _confidence(report: Findings) -> Markup:
    confidence = report.confidence[report.labels_per_task > 0]
    chart = _charts.histogram(confidence, "confidence in the answer", "tasks")
    return _section("Confidence", _text.on_tasks(report), chart)


def _tasks(report: Findings) -> Markup:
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
        return _section("Tasks to label again", ["No answer is in much doubt."])
    table = _table(["Task", "Answer", "Labels", "Confidence", ""], order, row)
    return _section("Tasks to label again", ["The most doubtful come first."], table)


def _planning(report: Findings) -> Markup:
    now = float(report.labels_per_task.mean(where=report.labels_per_task > 0))
    most = min(max(1.5 * now, report.labels_needed(0.001) or np.inf), max(4 * now, 10))
    chart = _charts.error_curve(report.error_with, most, (now, report.expected_error))
    return _section("Error against labels a task", _text.on_planning(report), chart)


def _figures(report: Findings) -> Markup:
    table = _table(["Figure", "Value", "Meaning"], _text.figures(report), list)
    return _section("The crowd in figures", [], table)


def _section(heading: str, sentences: list[str], *content: Markup) -> Markup:
    return tag("section", tag("h2", heading), *_paragraphs(sentences), *content)


def _paragraphs(sentences: Any) -> list[Markup]:
    return [tag("p", sentence) for sentence in sentences]


def _table(
    headings: list[str], items: Any, row: Callable[[Any], list[Any]], n_open: int = _OPEN_ROWS
) -> Markup:
    """The first few items, with more behind a fold."""

    def line(kind: str, cells: list[Any]) -> Markup:
        aligned = ({"class_": "number"} if heading in _NUMBERS else {} for heading in headings)
        return tag("tr", *(tag(kind, c, **a) for c, a in zip(cells, aligned, strict=True)))

    def table(part: Any) -> Markup:
        return tag("table", line("th", headings), *(line("td", row(item)) for item in part))

    if not len(folded := items[n_open:_MOST_ROWS]):
        return table(items)
    more = f"{len(folded):,} more" + f", of {len(items):,} in all" * (len(items) > _MOST_ROWS)
    return tag("div", table(items[:n_open]), tag("details", tag("summary", more), table(folded)))
