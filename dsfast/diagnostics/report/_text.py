"""A diagnosis in plain words, for the terminal and the page."""

import math
import textwrap
from typing import Any

import numpy as np

from ..._utils.values import counted, to_list
from .._findings import Findings
from .._tasks import MISFIT

FLAG_MEANINGS = {
    "constant": "always the same answer",
    "adversary": "worse than guessing",
    "spammer": "hardly beats guessing",
}
SURE = 0.9
RULE_HEADINGS = ["Rule", "Coverage", "Overlap", "Conflict", "Precision"]

_TARGETS = (0.2, 0.1, 0.05, 0.01, 0.001)
_WIDTH = 88
_MOST_RULES = 20


def render_text(report: Findings) -> str:
    sections = {
        "Answers": verdict(report),
        "Warning": list(report.warnings),
        "Workers": on_workers(report) + _named_workers(report),
        "Rules": _rule_lines(report),
        "Tasks": on_tasks(report) + _named_tasks(report),
        "Planning": on_planning(report),
        "Figures": [f"{key:<12}{value:<10}{meaning}" for key, value, meaning in figures(report)],
        "Note": list(report.notes),
    }
    lines = [sizes(report)]
    for heading, sentences in sections.items():
        if any(sentences):
            lines.append("")
            for i, sentence in enumerate(sentences):
                margin = ("" if i else heading).ljust(10)
                lines += textwrap.wrap(
                    sentence, _WIDTH, initial_indent=margin, subsequent_indent=" " * 10
                )
    return "\n".join(lines)


def name(value: Any, limit: int = 40) -> str:
    """A caller's value on one short line, without characters that would steer a terminal."""
    text = str(value)
    text = text if len(text) <= limit else f"{text[: limit // 2]}...{text[3 - limit // 2 :]}"
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def percent(share: float) -> str:
    if math.isnan(share):
        return "-"
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def sizes(report: Findings) -> str:
    n_labels = int(report.labels_per_task.sum())
    return (
        f"{counted(n_labels, 'label')} on {counted(len(report.tasks), 'task')} from "
        f"{counted(len(report.workers), 'worker')}, in {counted(len(report.classes), 'class')}. "
        f"Method: {report.method}."
    )


def can_judge(report: Findings) -> bool:
    """Whether workers were checked against one another, with more than one answer between them."""
    return not math.isnan(report.alpha) and report.has_overlap


def verdict(report: Findings) -> list[str]:
    if not report.labels_per_task.any():
        return ["There are no labels to judge."]
    if not can_judge(report):
        cause = "no task has two workers"
        if report.has_overlap:
            cause = "the shared tasks all got one and the same label"
        return [f"The answers cannot be judged, because {cause}."]
    n_answers = int(np.count_nonzero(report.labels_per_task))
    n_wrong = round(report.expected_error * n_answers)
    return [
        f"Expect about {n_wrong:,} of the {counted(n_answers, 'answer')} to be wrong "
        f"({percent(report.expected_error)}).",
        "That assumes that workers err independently. Real ones err together on hard tasks, so "
        "the true error is often higher.",
    ]


def on_workers(report: Findings) -> list[str]:
    if not can_judge(report):
        return []
    sentences = [f"About {report.mean_accuracy:.0%} of the workers' labels are right."]
    n_flagged = int(np.count_nonzero(report.flags))
    sentences.append(
        f"{counted(n_flagged, 'worker')} flagged." if n_flagged else "No worker is flagged."
    )
    if report.pairs:
        n_pairs = counted(len(report.pairs), "pair")
        sentences.append(f"{n_pairs} with far more agreement than accuracy explains.")
    if n_vague := int(np.count_nonzero(report.accuracy_high - report.accuracy_low > 0.4)):
        sentences.append(f"Too little evidence to judge {counted(n_vague, 'worker')}.")
    return [" ".join(sentences)]


def flagged_first(report: Findings) -> Any:
    """The positions of the flagged workers, those with most labels first."""
    flagged = np.flatnonzero(report.flags)
    return flagged[np.argsort(-report.labels_per_worker[flagged], kind="stable")]


def _named_workers(report: Findings) -> list[str]:
    flagged, lines = flagged_first(report), []
    for flag, meaning in FLAG_MEANINGS.items():
        if len(found := flagged[report.flags[flagged] == flag]):
            lines.append(f"{flag.capitalize()} ({meaning}): {_some(report.workers[found])}")
    for pair in report.pairs[:3]:
        lines.append(
            f"{name(pair.first)} and {name(pair.second)} agree on {pair.agreement:.0%} of "
            f"{pair.n_shared:,} tasks, where {pair.expected:.0%} is expected."
        )
    return lines


def rules_first(report: Findings) -> Any:
    """The positions of the rules, the broadest first. There are none under another method."""
    order = np.argsort(-report.coverage, kind="stable")
    return order if report.method == "rules" else order[:0]


def rule_row(report: Findings, i: int) -> list[str]:
    """Its cells under RULE_HEADINGS."""
    shares = report.coverage, report.overlap, report.conflict, report.accuracy
    return [name(report.workers[i], 24), *(percent(share[i]) for share in shares)]


def _rule_lines(report: Findings) -> list[str]:
    if not len(order := rules_first(report)):
        return []
    rows = [[heading.lower() for heading in RULE_HEADINGS]]
    rows += [rule_row(report, i) for i in order[:_MOST_RULES]]
    lines = [f"{rule:<25}" + "".join(f"{cell:>12}" for cell in cells) for rule, *cells in rows]
    n_more = len(order) - _MOST_RULES
    return lines + [f"And {n_more:,} more: see the page, or rule_frame()."] * (n_more > 0)


def on_tasks(report: Findings) -> list[str]:
    labelled = report.labels_per_task > 0
    counts = {
        f"under {SURE:.0%} confidence": labelled & (report.confidence < SURE),
        "answered against the majority": report.overruled,
        "more divided than the workers' accuracies explain": report.misfit < MISFIT,
    }
    counts = {**(counts if can_judge(report) else {}), "without labels": ~labelled}
    found = [f"{counted(int(a.sum()), 'task')} {what}." for what, a in counts.items() if a.any()]
    return [" ".join(found)] if found else []


def doubtful_first(report: Findings) -> Any:
    """The start of the relabelling order, as far as there is doubt."""
    doubtful = (report.confidence < SURE) | (report.misfit < MISFIT)
    return report.relabel_order[: np.count_nonzero(doubtful)]


def _named_tasks(report: Findings) -> list[str]:
    first = doubtful_first(report)[:5]
    return [f"Label these again first: {_some(report.tasks[first])}"] if len(first) else []


def on_planning(report: Findings) -> list[str]:
    if not can_judge(report):
        return []
    targets = [t for t in _TARGETS if t < report.expected_error][:2] or _TARGETS[-2:]
    needs = [
        f"{target * 100:g}% error would take about {counted(needed, 'label')} on every task."
        if (needed := report.labels_needed(target))
        else f"{target * 100:g}% error is out of this crowd's reach."
        for target in targets
    ]
    counts = report.labels_per_task[report.labels_per_task > 0]
    now = counted(int(counts[0]), "label") + " each"
    if counts.min() < counts.max():
        now = f"{counts.min():,} to {counts.max():,} labels, {counts.mean():,.1f} on average"
    return [" ".join([f"Tasks have {now}.", *needs])]


def figures(report: Findings) -> list[tuple[str, str, str]]:
    """The name, value and meaning of each figure that these labels have."""
    rows = [
        ("alpha", report.alpha, "agreement: 0 is chance, 1 is perfect"),
        ("error_bound", report.error_bound, "the most error, if the model is exact"),
        ("nu", report.nu, "about the share of experts"),
        ("mu", report.mu, "accuracy with adversaries inverted"),
        ("mu_lambda", report.mu_lambda, "the same, capped by the projection"),
        ("kl", report.kl, "the evidence in a typical label"),
        ("exponent", report.exponent, f"how fast the error falls; set by {report.ruling_term}"),
    ]
    return [
        (key, f"{value:.3g}", meaning)
        for key, value, meaning in rows
        if can_judge(report) and not math.isnan(value)
    ]


def _some(values: Any, limit: int = 5) -> str:
    shown = ", ".join(map(name, to_list(values[:limit])))
    return shown + f" and {len(values) - limit:,} more" * (len(values) > limit)
