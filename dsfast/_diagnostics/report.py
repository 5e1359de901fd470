"""A diagnosis in plain words, tables and charts. It reads only the public fields."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._report import charts
from .._report.charts import Interval
from .._report.sections import Report, Section, Table
from .._utils.display import name
from .._utils.values import counted, to_list
from .answers import MISFIT
from .groups import group_sections

if TYPE_CHECKING:
    from .diagnosis import Diagnosis

IN_WORKER_FRAME = "the page, or worker_frame()"
_FLAG_MEANINGS = {
    "constant": "always the same answer",
    "adversary": "worse than guessing",
    "spammer": "hardly beats guessing",
}
_SURE = 0.9
_MOST_CLASSES = 16
_TARGETS = (0.2, 0.1, 0.05, 0.01, 0.001)
_WIDTHS = (0.2, 0.1, 0.05, 0.02, 0.01)


def build_report(found: Diagnosis, has_details: bool = True) -> Report:
    """The text has no room for the details, which take a further pass over the labels."""
    parts = [_shares, _checked, _rules, _agreement]
    if _is_rating(found):
        parts += [_raters, _flagged, _tasks]
    elif can_judge(found) and has_details:
        parts += [_workers, _flagged, _spread, _confusion, _confidence, _tasks, _planning, _figures]
    else:
        parts += [_flagged, _tasks, _planning, _figures]
    subject = (
        f"{counted(found.labels_per_worker.sum(), 'label')} on "
        f"{counted(found.counts.sum(), 'task')} from {counted(len(found.workers), 'worker')}, in "
        f"{counted(len(found.classes), 'class')}. Method: {found.method}."
    )
    sections = group_sections(found.audit)
    sections += [section for part in parts if (section := part(found))]
    verdict = _on_answers(found) + _on_workers(found)
    return Report(subject, sections, verdict, found.warnings, found.notes)


def can_judge(found: Diagnosis) -> bool:
    """Whether workers were checked against one another, with more than one answer between them."""
    return not math.isnan(found.alpha) and found.has_overlap


def _is_rating(found: Diagnosis) -> bool:
    """Whether scores are the answer, so that it matters little which class is exactly right."""
    return found.slope is not None


def typical_score_error(found: Diagnosis) -> float:
    """The median over the scores that are estimates. A known task has no error."""
    errors: Any = found.score_error
    errors = errors[order := np.argsort(errors)]
    ends = (found.counts[order] * (errors > 0)).cumsum()
    if not ends.any():
        return 0.0
    return float(errors[[ends.searchsorted(ends[-1] / 2, x) for x in ("left", "right")]].mean())


def _on_answers(found: Diagnosis) -> list[str]:
    """The headline, and then what qualifies it."""
    n_answers = int(found.counts @ (found.confidence > 0))
    if not found.labels_per_task.any():
        return ["There are no labels to judge."]
    if found.n_known and found.n_known >= n_answers and not found.expected_error:
        return ["Every answer is a known label, so no error is expected."]
    if audit := found.audit:
        lines = [
            f"{audit.accuracy:.0%} of the answers are right, by an audit of "
            f"{counted(audit.size, 'task')} (95% interval "
            f"{_span(audit.accuracy_low, audit.accuracy_high)}).",
            "That is measured, for the tasks that were not checked. It holds if the audit is a "
            f"random sample{' of each group' * bool(audit.groups)}, whatever errors the workers "
            "share.",
        ]
        if _is_rating(found) and can_judge(found):
            lines.append(
                "A rating counts as right only if it is exactly the checked class. A score's "
                f"standard error is typically {typical_score_error(found):.2g}."
            )
        return lines
    if not can_judge(found):
        cause = "no task has two workers"
        if found.has_overlap:
            cause = "the shared tasks all got one and the same label"
        return [f"The answers cannot be judged, because {cause}."]
    if _is_rating(found):
        return [
            f"A score's standard error is typically {typical_score_error(found):.2g}.",
            "That is a model's estimate. It leaves out any bias that the workers share, so a score "
            "is often further from the truth than that.",
        ]
    return [
        f"Expect about {found.expected_error * n_answers:,.0f} of the "
        f"{counted(n_answers, 'answer')} to be wrong ({percent(found.expected_error)}).",
        "That is a model's estimate, not a measurement. Votes cannot show an error that the "
        "workers share, so the true error is often higher. An audit would measure it.",
    ]


def _on_workers(found: Diagnosis) -> list[str]:
    if not can_judge(found):
        return []
    n_flagged = int(np.count_nonzero(found.flags))
    sentences = [
        f"{counted(n_flagged, 'worker')} flagged." if n_flagged else "No worker is flagged."
    ]
    if found.pairs:
        n_pairs = counted(len(found.pairs), "pair")
        sentences.append(f"{n_pairs} with far more agreement than accuracy explains.")
    if not _is_rating(found):
        sentences.insert(0, f"About {found.mean_accuracy:.0%} of the workers' labels are right.")
        if n_vague := int(np.count_nonzero(found.accuracy_high - found.accuracy_low > 0.4)):
            sentences.append(f"Too little evidence to judge {counted(n_vague, 'worker')}.")
    return [" ".join(sentences)]


def _shares(found: Diagnosis) -> Section | None:
    if not (audit := found.audit):
        return None

    def row(k: int) -> list[Any]:
        low, share, high = audit.shares_low[k], audit.shares[k], audit.shares_high[k]
        ends = _span(low, high, 1), Interval(low, share, high)
        return [name(found.classes[k], 24), f"{share:.1%}", *ends]

    lead = "Of all the tasks, as measured by the audit."
    now = (audit.shares_high - audit.shares_low).max()
    width = next((x for x in _WIDTHS if x < 0.8 * now), None)
    if width and len(found.classes) > 1 and (size := audit.size_needed(width)):
        needed = counted(size, "task")
        lead += f" Intervals {width:.0%} wide would take an audit of about {needed} in all."
    headings, order = ["Class", "Share", "95% interval", ""], _falling(audit.shares)
    table = Table.of(headings, order, row, rest="the page, or audit.shares")
    return Section("Class shares", [lead, table])


def _checked(found: Diagnosis) -> Section | None:
    if _is_rating(found) or not found.n_checked.any():
        return None

    def row(i: int) -> list[str]:
        shares = f"{found.checked_accuracy[i]:.0%}", f"{found.accuracy[i]:.0%}"
        return [name(found.workers[i], 24), f"{found.n_checked[i]:,}", *shares]

    lead = "How many of a worker's labels were checked, and the share of those that are right."
    order = _busiest(found.n_checked, found.checked_accuracy)
    table = Table.of(["Worker", "Checked", "Right", "By the fit"], order, row, rest=IN_WORKER_FRAME)
    return Section(f"Workers on the {'audit' if found.audit else 'gold'}", [lead, table])


def _rules(found: Diagnosis) -> Section | None:
    if found.method != "rules" or not len(found.workers):
        return None

    def row(i: int) -> list[str]:
        shares = found.coverage, found.overlap, found.conflict, found.accuracy
        return [name(found.workers[i], 24), *(percent(share[i]) for share in shares)]

    lead = (
        "The shares of all tasks on which a rule fires, another fires too, and another gives a "
        "different label. Precision is the fit's estimate, and ranks rules only roughly."
    )
    headings = ["Rule", "Coverage", "Overlap", "Conflict", "Precision"]
    order, rest = _falling(found.coverage), "the page, or rule_frame()"
    return Section("Rules", [lead, Table.of(headings, order, row, n_open=20, rest=rest)])


def _agreement(found: Diagnosis) -> Section | None:
    agreement, rows = found.agreement, []
    meanings = {
        "observed": "two labels of a task are the same",
        "alpha": f"{agreement.level}: 0 is chance, 1 is perfect",
        "fleiss_kappa": "Fleiss': exact matches beyond chance",
        "ac1": "Gwet's: steady if one class is common",
    }
    for key in ["alpha"] if agreement.level == "interval" else meanings:
        value, low, high = (getattr(agreement, key + end) for end in ("", "_low", "_high"))
        if not math.isnan(value):
            ends = "" if math.isnan(low) else f" ({low:.2f} to {high:.2f})"
            rows.append([key.removeprefix("fleiss_"), f"{value:.2f}{ends}", meanings[key]])
    if not (rows and found.has_overlap):
        return None
    if agreement.level == "nominal" and not math.isnan(alpha := found.ordinal_alpha):
        rows.insert(2, ["alpha", f"{alpha:.2f}", "ordinal: if the classes are ratings"])
    n_tasks = agreement.n_tasks // (1 if found.options is None else len(found.options))
    lead = f"On the {counted(n_tasks, 'task')} with two labels or more, with 95% intervals."
    table = Table([], rows, left=(0, 1, 2))
    return Section("Agreement", [lead, table], brief=[table])


def _raters(found: Any) -> Section | None:
    def row(i: int) -> list[str]:
        figures = f"{found.offset[i]:+.2g}", f"{found.slope[i]:.2f}", f"{found.noise[i]:.2g}"
        return [name(found.workers[i], 24), f"{found.labels_per_worker[i]:,}", *figures]

    lead = (
        "How far above the score a worker rates a typical task, how much of a change in the score "
        "they follow, and the standard deviation of the rest. Those with most labels come first."
    )
    headings = ["Worker", "Labels", "Offset", "Slope", "Noise"]
    table = Table.of(headings, _busiest(found.labels_per_worker), row, rest=IN_WORKER_FRAME)
    return Section("Workers", [lead, table]) if table.rows else None


def _workers(found: Diagnosis) -> Section:
    def row(i: int) -> list[Any]:
        low, p, high = found.accuracy_low[i], found.accuracy[i], found.accuracy_high[i]
        ends = _span(low, high), Interval(low, p, high, bool(found.flags[i]))
        return [name(found.workers[i], 24), f"{found.labels_per_worker[i]:,}", f"{p:.0%}", *ends]

    order = _busiest(found.labels_per_worker, found.accuracy)
    table = Table.of(["Worker", "Labels", "Accuracy", "95% interval", ""], order, row)
    return Section("Workers", ["Those with most labels come first.", table])


def _flagged(found: Diagnosis) -> Section | None:
    def worker(i: int) -> list[str]:
        flag, count = found.flags[i], found.labels_per_worker[i]
        why = f"{flag}: {_FLAG_MEANINGS[flag]}"
        return [name(found.workers[i], 24), f"{count:,}", f"{found.accuracy[i]:.0%}", why]

    def pair(two: Any) -> list[str]:
        names = f"{name(two.first, 24)} and {name(two.second, 24)}"
        return [names, f"{two.n_shared:,}", f"{two.agreement:.0%}", f"{two.expected:.0%}"]

    order = _busiest(found.labels_per_worker * (found.flags != ""))
    parts, brief = list[Any](), list[Any]()
    for flag, meaning in _FLAG_MEANINGS.items():
        if len(theirs := order[found.flags[order] == flag]):
            brief.append(f"{flag.capitalize()} ({meaning}): {_some(found.workers[theirs])}")
    if len(order):
        headings = ["Worker", "Labels", "Accuracy", "Flag"]
        parts.append(Table.of(headings, order, worker, left=(0, 3), n_open=5))
    if found.pairs:
        table = Table.of(["Pair", "Shared", "Agree", "Expected"], found.pairs, pair, n_open=4)
        sentence = "{0} agree on {2} of {1} tasks, where {3} is expected."
        brief += [sentence.format(*row) for row in table.rows[:3]]
        parts += ["These pairs may copy each other, or err on the same tasks.", table]
    lead = "None. " * (not parts) + "A worker is flagged only where the evidence suffices."
    section = Section("Flagged workers", [lead, *parts], brief=brief)
    return section if parts or can_judge(found) else None


def _spread(found: Diagnosis) -> Section:
    counts = found.labels_per_worker
    chart = charts.histogram(found.accuracy, "the worker's accuracy", "labels", counts)
    return Section("Where the labels come from", ["All labels, by their worker's accuracy.", chart])


def _confusion(found: Diagnosis) -> Section:
    shown = found.classes[np.sort(_falling(found.class_shares)[:_MOST_CLASSES])]
    lead = "What the crowd says for each true class."
    if len(shown) < len(found.classes):
        lead += f" These are the {len(shown)} commonest classes of {len(found.classes):,}."
    names = [name(value, 16) for value in to_list(shown)]
    return Section("Confusion", [lead, charts.heat_map(found.confusion(classes=shown), names)])


def _confidence(found: Diagnosis) -> Section:
    counts = found.counts * (found.labels_per_task > 0)
    chart = charts.histogram(found.confidence, "confidence in the answer", "tasks", counts)
    return Section("Confidence", ["The tasks with labels, by how sure their answer is.", chart])


def _tasks(found: Diagnosis) -> Section | None:
    is_labelled, kinds = found.labels_per_task > 0, {}
    if can_judge(found) and not _is_rating(found):
        kinds = {
            f"under {_SURE:.0%} confidence": is_labelled & (found.confidence < _SURE),
            "answered against the majority": found.overruled,
            "more divided than the workers' accuracies explain": found.misfit < MISFIT,
        }
    kinds["without labels"] = ~is_labelled
    sizes = {kind: found.counts @ is_so for kind, is_so in kinds.items()}
    summary = "".join(f"{counted(size, 'task')} {kind}. " for kind, size in sizes.items() if size)
    order, table = (_doubtful_scores if _is_rating(found) else _doubtful_answers)(found)
    title = "Tasks to label again"
    if len(order):
        brief = [summary, f"Label these again first: {_some(found.tasks[order[:5]])}"]
        return Section(title, [f"{summary}The most doubtful come first.", table], brief=brief)
    if _is_rating(found):
        summary += "All the scores are about equally sure."
    else:
        summary += "No answer is in much doubt."
    return Section(title, [summary]) if can_judge(found) else None


def _doubtful_answers(found: Diagnosis) -> tuple[Any, Table]:
    """The start of the relabelling order, as far as there is doubt."""

    def row(i: int) -> list[str]:
        n_labels = found.labels_per_task[i]
        remarks = {
            counted(found.counts[i], "task"): found.counts[i] > 1,
            "no labels": not n_labels,
            "against the majority": found.overruled[i],
            "divided": found.misfit[i] < MISFIT,
        }
        return [
            name(found.tasks[i], 24),
            name(found.labels[i], 16) if n_labels else "",
            f"{n_labels:,}",
            percent(found.confidence[i]) if n_labels else "",
            ", ".join(remark for remark, holds in remarks.items() if holds),
        ]

    is_doubtful = ((found.confidence < _SURE) | (found.misfit < MISFIT)) & (found.counts > 0)
    order = found.relabel_order[: np.count_nonzero(is_doubtful)]
    headings = ["Task", "Answer", "Labels", "Confidence", ""]
    return order, Table.of(headings, order, row, left=(0, 1, 4))


def _doubtful_scores(found: Any) -> tuple[Any, Table]:
    def row(i: int) -> list[str]:
        n_labels, figures = found.labels_per_task[i], (found.score, found.score_error)
        shown = (f"{x[i]:.3g}" if n_labels else "" for x in figures)
        return [name(found.tasks[i], 24), f"{n_labels:,}", *shown]

    errors = np.where(found.counts > 0, np.nan_to_num(found.score_error, nan=np.inf), 0)
    order = _falling(errors)[: np.count_nonzero(errors > 1.1 * typical_score_error(found))]
    return order, Table.of(["Task", "Labels", "Score", "Standard error"], order, row)


def _planning(found: Diagnosis) -> Section | None:
    if math.isnan(found.error_floor):
        return None
    targets = [t for t in _TARGETS if t < found.expected_error][:2] or _TARGETS[-2:]
    needs = [
        f"{target * 100:g}% error would take at least {counted(needed, 'label')} on every task."
        for target in targets
        if (needed := found.labels_needed(target))
    ]
    floor = f"about {percent(found.error_floor)} error however many labels are bought"
    if found.error_floor < _TARGETS[-1]:
        needs = needs or [f"{targets[0] * 100:g}% error is out of this crowd's reach."]
    elif found.shared_errors_assumed:
        needs.append(
            "These labels cannot show whether workers err on the same tasks. If they do so as much "
            f"as many crowds do, expect {floor}."
        )
    else:
        needs.append(f"Shared errors or guesswork leave {floor}.")
    sizes = found.labels_per_task[found.labels_per_task > 0]
    mean = found.labels_per_worker.sum() / (found.counts @ (found.labels_per_task > 0))
    now = f"{sizes.min():,} to {sizes.max():,} labels, {mean:,.1f} on average"
    if sizes.min() == sizes.max():
        now = f"{counted(sizes[0], 'label')} each"
    most = min(max(1.5 * mean, found.labels_needed(0.001) or np.inf), max(4 * mean, 10))
    chart = charts.error_curve(found.error_with, most, (mean, found.expected_error))
    lead = " ".join([f"Tasks have {now}.", *needs])
    return Section("Expected error with more labels per task", [lead, chart])


def _figures(found: Diagnosis) -> Section | None:
    meanings = {
        "error_bound": "a bound for independent workers only",
        "nu": "about the share of experts",
        "mu": "accuracy with adversaries inverted",
        "mu_lambda": "the same, capped by the projection",
        "kl": "the evidence in a typical label",
        "exponent": f"how fast the error falls; set by {found.ruling_term}",
    }
    values = {key: getattr(found, key) for key in meanings}
    rows = [[key, f"{x:.3g}", meanings[key]] for key, x in values.items() if not math.isnan(x)]
    table = Table([], rows, left=(0, 1, 2))
    return Section("The crowd in figures", [table]) if can_judge(found) else None


def percent(share: float) -> str:
    if math.isnan(share):
        return "-"
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _span(low: float, high: float, digits: int = 0) -> str:
    return f"{100 * low:.{digits}f}-{high:.{digits}%}"


def _some(values: Any, limit: int = 5) -> str:
    shown = ", ".join(map(name, to_list(values[:limit])))
    return shown + f" and {len(values) - limit:,} more" * (len(values) > limit)


def _falling(values: Any) -> Any:
    return np.argsort(-values, kind="stable")


def _busiest(counts: Any, *ties: Any) -> Any:
    """The positions of those whose count is not 0, the highest first."""
    return np.lexsort([-key for key in (*ties, counts)])[: np.count_nonzero(counts)]
