"""A diagnosis in plain words, for the terminal and the page."""

import math
import textwrap
from typing import Any

import numpy as np

from .._diagnostics.findings import Findings
from .._diagnostics.tasks import MISFIT
from .._utils.display import name
from .._utils.values import counted, to_list

FLAG_MEANINGS = {
    "constant": "always the same answer",
    "adversary": "worse than guessing",
    "spammer": "hardly beats guessing",
}
SURE = 0.9
RULE_HEADINGS = ["Rule", "Coverage", "Overlap", "Conflict", "Precision"]
SHARE_HEADINGS = ["Class", "Share", "95% interval"]
RATER_HEADINGS = ["Worker", "Labels", "Offset", "Slope", "Noise"]
CHECKED_HEADINGS = ["Worker", "Checked", "Right", "By the fit"]

_TARGETS = (0.2, 0.1, 0.05, 0.01, 0.001)
_WIDTH = 88
_MOST_RULES, _MOST_ROWS = 20, 10
_WIDTHS = (0.2, 0.1, 0.05, 0.02, 0.01)


def render_text(report: Findings) -> str:
    shares = SHARE_HEADINGS, classes_first(report), share_row, _MOST_ROWS, "audit.shares"
    checked = CHECKED_HEADINGS, checked_first(report), checked_row, _MOST_ROWS, "worker_frame()"
    rules = RULE_HEADINGS, rules_first(report), rule_row, _MOST_RULES, "rule_frame()"
    raters = RATER_HEADINGS, raters_first(report), rater_row, _MOST_ROWS, "worker_frame()"
    sections = {
        "Answers": verdict(report),
        "Shares": _table_lines(report, *shares) + on_audit_size(report),
        "Warning": list(report.warnings),
        "Agreement": _figure_lines(agreement_rows(report)),
        "Workers": on_workers(report) + _named_workers(report),
        "Raters": _table_lines(report, *raters),
        "On audit" if report.audit else "On gold": _table_lines(report, *checked),
        "Rules": _table_lines(report, *rules),
        "Tasks": on_tasks(report) + _named_tasks(report),
        "Planning": on_planning(report),
        "Figures": _figure_lines(figures(report)),
        "Note": list(report.notes),
    }
    return lay_out(sizes(report), sections)


def lay_out(title: str, sections: dict[str, list[str]]) -> str:
    lines = [title]
    for heading, sentences in sections.items():
        if any(sentences):
            lines.append("")
            for i, sentence in enumerate(sentences):
                margin = ("" if i else heading).ljust(10)
                lines += textwrap.wrap(
                    sentence, _WIDTH, initial_indent=margin, subsequent_indent=" " * 10
                )
    return "\n".join(lines)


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


def is_rating(report: Findings) -> bool:
    """Whether scores are the answer, so that it matters little which class is exactly right."""
    return report.slope is not None


def verdict(report: Findings) -> list[str]:
    """The headline, and then what qualifies it."""
    n_answers = int(np.count_nonzero(report.confidence))
    if not report.labels_per_task.any():
        return ["There are no labels to judge."]
    if report.n_known and report.n_known >= n_answers and not report.expected_error:
        return ["Every answer is a known label, so no error is expected."]
    if audit := report.audit:
        return [
            f"{audit.accuracy:.0%} of the answers are right, by an audit of "
            f"{counted(audit.size, 'task')} (95% interval "
            f"{span(audit.accuracy_low, audit.accuracy_high)}).",
            "That is measured, for the tasks that were not checked. It holds if the audit is a "
            "random sample, whatever errors the workers share.",
        ]
    if not can_judge(report):
        cause = "no task has two workers"
        if report.has_overlap:
            cause = "the shared tasks all got one and the same label"
        return [f"The answers cannot be judged, because {cause}."]
    if is_rating(report) and report.score_error is not None:
        return [
            f"A score's standard error is typically {np.nanmedian(report.score_error):.2g}.",
            "That is a model's estimate. It leaves out any bias that the workers share, so a score "
            "is often further from the truth than that.",
        ]
    n_wrong = round(report.expected_error * n_answers)
    return [
        f"Expect about {n_wrong:,} of the {counted(n_answers, 'answer')} to be wrong "
        f"({percent(report.expected_error)}).",
        "That is a model's estimate, not a measurement. Votes cannot show an error that the "
        "workers share, so the true error is often higher. An audit would measure it.",
    ]


def span(low: float, high: float) -> str:
    return f"{100 * low:.0f}-{high:.0%}"


def classes_first(report: Findings) -> Any:
    """The positions of the classes, the commonest by the audit first. None without one."""
    return np.argsort(-report.audit.shares, kind="stable") if report.audit else []


def share_row(report: Findings, k: int) -> list[str]:
    """Its cells under SHARE_HEADINGS."""
    assert report.audit
    audit = report.audit
    ends = f"{100 * audit.shares_low[k]:.1f}-{audit.shares_high[k]:.1%}"
    return [name(report.classes[k], 24), f"{audit.shares[k]:.1%}", ends]


def on_audit_size(report: Findings) -> list[str]:
    if not report.audit or len(report.classes) < 2:
        return []
    now = (report.audit.shares_high - report.audit.shares_low).max()
    width = next((x for x in _WIDTHS if x < 0.8 * now), None)
    if width is None or not (size := report.audit.size_needed(width)):
        return []
    return [
        f"Intervals {width:.0%} wide would take an audit of about {counted(size, 'task')} in all."
    ]


def checked_first(report: Findings) -> Any:
    """The positions of the workers on the audit or the gold, those with most labels there first."""
    order = np.lexsort((-report.checked_accuracy, -report.n_checked))
    return order[: np.count_nonzero(report.n_checked) * (not is_rating(report))]


def checked_row(report: Findings, i: int) -> list[str]:
    """Its cells under CHECKED_HEADINGS."""
    shares = f"{report.checked_accuracy[i]:.0%}", f"{report.accuracy[i]:.0%}"
    return [name(report.workers[i], 24), f"{report.n_checked[i]:,}", *shares]


def _table_lines(
    report: Findings, headings: list[str], order: Any, row: Any, most: int, frame: str
) -> list[str]:
    if not len(order):
        return []
    rows = [[heading.lower() for heading in headings], *(row(report, i) for i in order[:most])]
    lines = [f"{first:<25}" + "".join(f"{cell:>13}" for cell in cells) for first, *cells in rows]
    n_more = len(order) - most
    return lines + [f"And {n_more:,} more: see the page, or {frame}."] * (n_more > 0)


def on_workers(report: Findings) -> list[str]:
    if not can_judge(report):
        return []
    sentences = [f"About {report.mean_accuracy:.0%} of the workers' labels are right."]
    sentences *= not is_rating(report)
    n_flagged = int(np.count_nonzero(report.flags))
    sentences.append(
        f"{counted(n_flagged, 'worker')} flagged." if n_flagged else "No worker is flagged."
    )
    if report.pairs:
        n_pairs = counted(len(report.pairs), "pair")
        sentences.append(f"{n_pairs} with far more agreement than accuracy explains.")
    n_vague = int(np.count_nonzero(report.accuracy_high - report.accuracy_low > 0.4))
    if n_vague and not is_rating(report):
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


def raters_first(report: Findings) -> Any:
    """The positions of the workers, the busiest first. There are none but under ratings."""
    order = np.argsort(-report.labels_per_worker, kind="stable")
    return order[: np.count_nonzero(report.labels_per_worker) * is_rating(report)]


def rater_row(report: Findings, i: int) -> list[str]:
    """Its cells under RATER_HEADINGS."""
    offset, slope, noise = (np.asarray(x)[i] for x in (report.offset, report.slope, report.noise))
    figures = f"{offset:+.2g}", f"{slope:.2f}", f"{noise:.2g}"
    return [name(report.workers[i], 24), f"{report.labels_per_worker[i]:,}", *figures]


def rules_first(report: Findings) -> Any:
    """The positions of the rules, the broadest first. There are none under another method."""
    order = np.argsort(-report.coverage, kind="stable")
    return order if report.method == "rules" else order[:0]


def rule_row(report: Findings, i: int) -> list[str]:
    """Its cells under RULE_HEADINGS."""
    shares = report.coverage, report.overlap, report.conflict, report.accuracy
    return [name(report.workers[i], 24), *(percent(share[i]) for share in shares)]


def on_tasks(report: Findings) -> list[str]:
    labelled = report.labels_per_task > 0
    counts = {
        f"under {SURE:.0%} confidence": labelled & (report.confidence < SURE),
        "answered against the majority": report.overruled,
        "more divided than the workers' accuracies explain": report.misfit < MISFIT,
    }
    counts = {
        **(counts if can_judge(report) and not is_rating(report) else {}),
        "without labels": ~labelled,
    }
    found = [f"{counted(int(a.sum()), 'task')} {what}." for what, a in counts.items() if a.any()]
    return [" ".join(found)] if found else []


def doubtful_first(report: Findings) -> Any:
    """The start of the relabelling order, as far as there is doubt."""
    if is_rating(report) and report.score_error is not None and len(report.tasks):
        errors = np.nan_to_num(report.score_error, nan=np.inf)
        return np.argsort(-errors, kind="stable")[
            : np.count_nonzero(errors > 1.1 * np.median(errors))
        ]
    doubtful = (report.confidence < SURE) | (report.misfit < MISFIT)
    return report.relabel_order[: np.count_nonzero(doubtful)]


def _named_tasks(report: Findings) -> list[str]:
    first = doubtful_first(report)[:5]
    return [f"Label these again first: {_some(report.tasks[first])}"] if len(first) else []


def can_plan(report: Findings) -> bool:
    return not math.isnan(report.error_floor)


def on_planning(report: Findings) -> list[str]:
    if not can_plan(report):
        return []
    targets = [t for t in _TARGETS if t < report.expected_error][:2] or _TARGETS[-2:]
    needs = [
        f"{target * 100:g}% error would take at least {counted(needed, 'label')} on every task."
        for target in targets
        if (needed := report.labels_needed(target))
    ]
    floor = f"about {percent(report.error_floor)} error however many labels are bought"
    if report.error_floor < _TARGETS[-1]:
        needs = needs or [f"{targets[0] * 100:g}% error is out of this crowd's reach."]
    elif report.shared_errors_assumed:
        needs.append(
            "These labels cannot show whether workers err on the same tasks. If they do so as much "
            f"as many crowds do, expect {floor}."
        )
    else:
        needs.append(f"Workers err on the same tasks, so expect {floor}.")
    counts = report.labels_per_task[report.labels_per_task > 0]
    now = counted(int(counts[0]), "label") + " each"
    if counts.min() < counts.max():
        now = f"{counts.min():,} to {counts.max():,} labels, {counts.mean():,.1f} on average"
    return [" ".join([f"Tasks have {now}.", *needs])]


def figures(report: Findings) -> list[tuple[str, str, str]]:
    """The name, value and meaning of each figure that these labels have."""
    rows = [
        ("error_bound", report.error_bound, "a bound for independent workers only"),
        ("nu", report.nu, "about the share of experts"),
        ("mu", report.mu, "accuracy with adversaries inverted"),
        ("mu_lambda", report.mu_lambda, "the same, capped by the projection"),
        ("kl", report.kl, "the evidence in a typical label"),
        ("exponent", report.exponent, f"how fast the error falls; set by {report.ruling_term}"),
    ]
    return [
        (key, f"{value:.3g}", meaning)
        for key, value, meaning in rows
        if can_judge(report) and not math.isnan(value) and not is_rating(report)
    ]


def agreement_rows(report: Findings) -> list[tuple[str, str, str]]:
    """As `figures`."""
    found = report.agreement
    meanings = {
        "observed": "two labels of a task are the same",
        "alpha": f"{found.level}: 0 is chance, 1 is perfect",
        "fleiss_kappa": "Fleiss': exact matches beyond chance",
        "ac1": "Gwet's: steady if one class is common",
    }
    rows = []
    for key, meaning in meanings.items():
        value, low, high = (getattr(found, key + end) for end in ("", "_low", "_high"))
        if (
            report.has_overlap
            and not math.isnan(value)
            and (key == "alpha" or found.level != "interval")
        ):
            ends = "" if math.isnan(low) else f" ({low:.2f} to {high:.2f})"
            rows.append((key.removeprefix("fleiss_"), f"{value:.2f}{ends}", meaning))
    if rows and found.level == "nominal" and not math.isnan(report.ordinal_alpha):
        rows.insert(
            2, ("alpha", f"{report.ordinal_alpha:.2f}", "ordinal: if the classes are ratings")
        )
    return rows


def _figure_lines(rows: list[tuple[str, str, str]]) -> list[str]:
    width = max((len(value) for _, value, _ in rows), default=0) + 2
    return [f"{key:<13}{value:<{width}}{meaning}" for key, value, meaning in rows]


def _some(values: Any, limit: int = 5) -> str:
    shown = ", ".join(map(name, to_list(values[:limit])))
    return shown + f" and {len(values) - limit:,} more" * (len(values) > limit)
