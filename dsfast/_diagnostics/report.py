"""A diagnosis in plain words, tables and charts. It reads only the public fields."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._report import charts
from .._report.charts import Interval
from .._report.sections import Report, Section, Table, falling, percent, some, span
from .._utils.display import name
from .._utils.values import counted, to_list
from .answers import MISFIT
from .groups import group_sections
from .worker_sections import best_few, flagged, pairs, workers

if TYPE_CHECKING:
    from .diagnosis import Diagnosis

PAPER_TITLE = "The measures of Gao and Zhou's paper"
PAPER_MEASURES = {
    "nu": "The mean squared skill of the workers is about the share of them who are experts.",
    "mu": "This is the workers' mean accuracy, if those who are mostly wrong are read in reverse.",
    "mu_lambda": "This is mu again, with each accuracy kept a little short of 100%.",
    "kl": "This is the evidence in one label from a worker whose accuracy is mu_lambda.",
    "exponent": "The error of independent workers falls exponentially in this number, which is the "
    "labels per task times the larger of nu and kl.",
    "error_bound": "Independent workers would leave a share of wrong answers below this bound.",
}
_FEW_FLAGGED = "No worker is flagged", "One worker is flagged"
_SURE = 0.9
_MOST_CLASSES, _MOST_NAMED, _MOST_TEXT = 16, 6, 2000
_TARGETS = (0.2, 0.1, 0.05, 0.01, 0.001)
_WIDTHS = (0.2, 0.1, 0.05, 0.02, 0.01)


def build_report(found: Diagnosis, has_charts: bool = True) -> Report:
    """The text has no room for the charts, which take a further pass over the labels."""
    parts = [_agreement]
    if has_charts and can_judge(found) and not _is_rating(found):
        parts += [_confusion, _confidence]
    subject = (
        f"There are {counted(found.labels_per_worker.sum(), 'label')} on "
        f"{counted(found.counts.sum(), 'task')} from {counted(len(found.workers), 'worker')}, in "
        f"{counted(len(found.classes), 'class')}. The method is {found.method}."
    )
    sections = [*group_sections(found.audit), *sections_to_act_on(found)]
    sections += [section for part in (*parts, _planning, _figures) if (section := part(found))]
    verdict = on_answers(found) + _on_workers(found)
    return Report(subject, sections, verdict, (*found.fit_notes, *found.warnings), found.notes)


def sections_to_act_on(found: Diagnosis) -> list[Section]:
    parts = _shares, best_few, flagged, pairs, workers, _tasks
    return [section for part in parts if (section := part(found)) and section.parts]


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


def on_answers(found: Diagnosis) -> list[str]:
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
            f"{span(audit.accuracy_low, audit.accuracy_high)}).",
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
        cause = "the votes name no workers" if found.is_nameless else "no task has two workers"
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
    sentences = [count_flagged(found.flags) + "."] if np.count_nonzero(found.flags) else []
    if not _is_rating(found):
        right = f"{found.mean_accuracy:.0%} of the workers' labels are right"
        sentences.insert(0, f"The fit estimates that {right}.")
        if n_vague := int(np.count_nonzero(found.accuracy_high - found.accuracy_low > 0.4)):
            sentences.append(f"There is too little evidence to judge {counted(n_vague, 'worker')}.")
    return [" ".join(sentences)] * bool(sentences)


def count_flagged(flags: Any) -> str:
    n_flagged = int(np.count_nonzero(flags))
    return f"{n_flagged:,} workers are flagged" if n_flagged > 1 else _FEW_FLAGGED[n_flagged]


def _shares(found: Diagnosis) -> Section | None:
    if not (audit := found.audit):
        return None

    def row(k: int) -> list[Any]:
        low, share, high = audit.shares_low[k], audit.shares[k], audit.shares_high[k]
        ends = span(low, high, 1), Interval(low, share, high)
        return [str(found.classes[k]), f"{share:.1%}", *ends]

    lead = "These are the shares of all the tasks, as the audit measures them."
    now = (audit.shares_high - audit.shares_low).max()
    width = next((x for x in _WIDTHS if x < 0.8 * now), None)
    if width and len(found.classes) > 1 and (size := audit.size_needed(width)):
        needed = counted(size, "task")
        lead += f" Intervals {width:.0%} wide would take an audit of about {needed} in all."
    headings, order = ["Class", "Share", "95% interval", ""], falling(audit.shares)
    table = Table.of(headings, order, row, rest="the page, or audit.shares")
    return Section("Class shares", [lead, table], is_wide=True)


def _agreement(found: Diagnosis) -> Section | None:
    agreement, rows = found.agreement, []
    meanings = {
        "observed": "The chance that two labels of a task are the same",
        "alpha": f"Krippendorff's, {agreement.level}: 0 is chance, and 1 is perfect",
        "fleiss_kappa": "Fleiss', which counts exact matches beyond chance",
        "ac1": "Gwet's, which stays steady if one class is common",
    }
    for key in ["alpha"] if agreement.level == "interval" else meanings:
        value, low, high = (getattr(agreement, key + end) for end in ("", "_low", "_high"))
        if not math.isnan(value):
            ends = "" if math.isnan(low) else f" ({low:.2f} to {high:.2f})"
            rows.append([key.removeprefix("fleiss_"), f"{value:.2f}{ends}", meanings[key]])
    if not (rows and found.has_overlap):
        return None
    if agreement.level == "nominal" and not math.isnan(alpha := found.ordinal_alpha):
        rows.insert(
            2, ["alpha", f"{alpha:.2f}", "The ordinal one, in case the classes are ratings"]
        )
    n_tasks = agreement.n_tasks // (1 if found.options is None else len(found.options))
    lead = (
        f"This is over the {counted(n_tasks, 'task')} with two labels or more, with 95% intervals."
    )
    table = Table([], rows, left=(0, 2))
    return Section("Agreement", [lead, table], brief=[table])


def _confusion(found: Diagnosis) -> Section:
    shown = found.classes[np.sort(falling(found.class_shares)[:_MOST_CLASSES])]
    lead = "This is what the workers say for each true class, as the fit sees it."
    if len(shown) < len(found.classes):
        lead += f" These are the {len(shown)} commonest classes of {len(found.classes):,}."
    names = [name(value, 16) for value in to_list(shown)]
    return Section("Confusion", [lead, charts.heat_map(found.confusion(classes=shown), names)])


def _confidence(found: Diagnosis) -> Section:
    counts = found.counts * (found.labels_per_task > 0)
    chart = charts.histogram(found.confidence, "confidence in the answer", "tasks", counts)
    return Section(
        "Confidence", ["These are the tasks with labels, by how sure their answer is.", chart]
    )


def _tasks(found: Diagnosis) -> Section | None:
    is_labelled, kinds = found.labels_per_task > 0, {}
    if can_judge(found) and not _is_rating(found):
        kinds = {
            f"The confidence is under {_SURE:.0%} on {{}}.": is_labelled
            & (found.confidence < _SURE),
            "The answer is against the majority on {}.": found.overruled,
            "The votes are more divided than the workers' accuracies explain on {}.": (
                found.misfit < MISFIT
            ),
        }
    kinds["There are no labels on {}."] = ~is_labelled
    sizes = {kind: found.counts @ is_so for kind, is_so in kinds.items()}
    summary = "".join(f"{kind.format(counted(n, 'task'))} " for kind, n in sizes.items() if n)
    order, headings, figures = (_doubtful_scores if _is_rating(found) else _doubtful_answers)(found)
    title = "Tasks to label again"
    if not len(order):
        is_rating = _is_rating(found)
        summary += (
            "All the scores are about equally sure." if is_rating else "No answer is in doubt."
        )
        return Section(title, [summary], is_wide=True) if can_judge(found) else None

    def row(i: int) -> list[Any]:
        task = found.tasks[i] if found.options is None else found.tasks[i][0]
        texts = (_lines(own.get(task, "")) for own in found.kept.values())
        times = f" ({counted(found.counts[i], 'task')})" * bool(found.counts[i] > 1)
        shown = figures(i) if found.confidence[i] else ["", ""]
        return [_task_name(found, i) + times, *texts, *shown, _votes(found, i)]

    headings = ["Task", *found.kept, *headings, "Votes"]
    left = {*range(len(headings) - 3 + (not _is_rating(found))), len(headings) - 1}
    table = Table.of(headings, order, row, left=left, is_stacked=bool(found.kept))
    brief = [summary, f"Label these again first: {some([_task_name(found, i) for i in order[:5]])}"]
    return Section(title, [f"{summary}The most doubtful come first.", table], True, brief)


def _lines(text: str) -> list[str]:
    cut = text[:_MOST_TEXT] + "..." * (len(text) > _MOST_TEXT)
    return cut.expandtabs(4).splitlines()


def _task_name(found: Diagnosis, i: int) -> str:
    return (
        str(found.tasks[i]) if found.options is None else "{} (option {})".format(*found.tasks[i])
    )


def _votes(found: Diagnosis, i: int) -> list[str]:
    """A label's workers are named if they are few, and counted if not."""
    said = []
    for label, who in found.votes_at(i).items():
        names = ", ".join(map(str, who)) if len(who) <= _MOST_NAMED else f"{len(who):,} votes"
        said.append(f'"{label}" ({names})')
    if (n_more := len(said) - _MOST_NAMED) > 1:
        said[_MOST_NAMED:] = [f"and {n_more:,} other labels"]
    return said or ["none"]


def _doubtful_answers(found: Diagnosis) -> tuple[Any, list[str], Any]:
    """The start of the relabelling order as far as there is doubt, and two columns for it."""

    def figures(i: int) -> list[str]:
        doubt = " (divided)" * bool(found.misfit[i] < MISFIT)
        return [str(found.labels[i]), percent(found.confidence[i]) + doubt]

    is_doubtful = ((found.confidence < _SURE) | (found.misfit < MISFIT)) & (found.counts > 0)
    return found.relabel_order[: np.count_nonzero(is_doubtful)], ["Answer", "Confidence"], figures


def _doubtful_scores(found: Any) -> tuple[Any, list[str], Any]:
    def figures(i: int) -> list[str]:
        return [f"{found.score[i]:.3g}", f"{found.score_error[i]:.3g}"]

    errors = np.where(found.counts > 0, np.nan_to_num(found.score_error, nan=np.inf), 0)
    order = falling(errors)[: np.count_nonzero(errors > 1.1 * typical_score_error(found))]
    return order, ["Score", "Standard error"], figures


def _planning(found: Diagnosis) -> Section | None:
    title = "Expected error with more labels per task"
    if math.isnan(found.error_floor):
        if not (found.expected_error and found.shares_errors) or _is_rating(found):
            return None
        text = (
            "There is no estimate, because these workers err on the same tasks. More labels from "
            "workers like them would repeat those errors."
        )
        advice = " An audit would measure the error, and correct some of it." * (not found.audit)
        return Section(title, [text + advice])
    targets = [t for t in _TARGETS if t < found.expected_error][:2] or _TARGETS[-2:]
    needs = [
        f"An error of {target * 100:g}% would take at least {counted(needed, 'label')} per task."
        for target in targets
        if (needed := found.labels_needed(target))
    ]
    floor = f"about {percent(found.error_floor)} error however many labels are bought"
    if found.error_floor < _TARGETS[-1]:
        needs = needs or [f"An error of {targets[0] * 100:g}% is out of this crowd's reach."]
    elif found.shared_errors_assumed:
        needs.append(
            "These labels cannot show whether workers err on the same tasks. If they do so as much "
            f"as many crowds do, expect {floor}."
        )
    else:
        needs.append(f"Guesswork leaves {floor}.")
    sizes = found.labels_per_task[found.labels_per_task > 0]
    mean = found.labels_per_worker.sum() / (found.counts @ (found.labels_per_task > 0))
    now = f"{sizes.min():,} to {sizes.max():,} labels, and {mean:,.1f} on average"
    if sizes.min() == sizes.max():
        now = f"{counted(sizes[0], 'label')} each"
    most = min(max(1.5 * mean, found.labels_needed(0.001) or np.inf), max(4 * mean, 10))
    chart = charts.error_curve(found.error_with, most, (mean, found.expected_error))
    return Section(title, [" ".join([f"Tasks now have {now}.", *needs]), chart])


def _figures(found: Diagnosis) -> Section | None:
    if not can_judge(found) or _is_rating(found):
        return None
    values = {key: getattr(found, key) for key in PAPER_MEASURES}
    rows = [
        [key, f"{x:.3g}", PAPER_MEASURES[key]] for key, x in values.items() if not math.isnan(x)
    ]
    brief = ["{} = {}. {}".format(*row) for row in rows]
    return Section(PAPER_TITLE, [Table([], rows, left=(0, 2))], True, brief)
