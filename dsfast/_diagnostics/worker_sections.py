"""The sections of a report on the workers: their records, their flags, and the best few."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._model.strata import LEAST_CHECKS
from .._report.charts import Interval
from .._report.sections import Section, Table, falling, percent, some, span
from .._utils.values import counted

if TYPE_CHECKING:
    from .diagnosis import Diagnosis

IN_WORKER_FRAME = "the page, or worker_frame()"
WITHHELD = (
    "Some workers agree with the others no more than guessing would. They are not flagged, since "
    "the others may err together, and then the one who disagrees can be the best. An audit would "
    "show who is right."
)
_FLAG_MEANINGS = {
    "constant": "always the same label",
    "adversary": "worse than guessing",
    "spammer": "little or no better than guessing",
}
_MOST_MISTAKES, _LEAST_MISTAKES = 2, 3


def workers(found: Diagnosis) -> Section | None:
    if found.slope is not None:
        return _raters(found)
    if not (found.has_overlap or found.n_checked.any()):
        return None
    return _rules(found) if found.method == "rules" else _labellers(found)


def _labellers(found: Diagnosis) -> Section:
    def row(i: int) -> list[Any]:
        low, p, high = found.accuracy_low[i], found.accuracy[i], found.accuracy_high[i]
        estimate = f"{p:.0%}", span(low, high), Interval(low, p, high, bool(found.flags[i]))
        count = f"{found.labels_per_worker[i]:,}"
        return [str(found.workers[i]), count, *_checks(found, i), *estimate, _mistakes(found, i)]

    # Only an audit gives accuracies by which workers can be ranked.
    if found.audit:
        order, measure = _busiest(found.labels_per_worker), "Accuracy"
        order = order[falling(found.accuracy_low[order])]
        lead = (
            "Accuracy is estimated from all of a worker's labels, with the audit's help. The "
            "workers who are most surely good come first. Mistakes are counted on the checked "
            f"tasks if the worker has {LEAST_CHECKS} of them, and otherwise against the answers."
        )
    else:
        order, measure = _busiest(found.labels_per_worker), "Estimate"
        lead = (
            "The busiest workers come first, and this is no ranking. The estimate of their "
            "accuracy rests on how they agree with the others. It holds only if the workers err "
            "independently, which model judges seldom do. Mistakes are counted against the answers."
        )
    headings = ["Worker", "Labels", *_check_heading(found), measure, "95% interval", "", "Mistakes"]
    table = Table.of(headings, order, row, left=(0, len(headings) - 1), rest=IN_WORKER_FRAME)
    is_in_text = bool(found.n_checked.any()) or found.flags_withheld
    return Section("Workers", [lead, table], True, brief=[table] * is_in_text)


def _check_heading(found: Diagnosis) -> list[str]:
    return [f"Right on the {'audit' if found.audit else 'gold'}"] * bool(found.n_checked.any())


def _checks(found: Diagnosis, i: int) -> list[str]:
    n = found.n_checked[i]
    text = f"{found.checked_accuracy[i]:.0%} of {n:,}" if n else "-"
    return [text] * len(_check_heading(found))


def _mistakes(found: Diagnosis, i: int, count: str = "{0:,} of {1:,}") -> list[str]:
    habits = [x for x in found.mistakes(found.workers[i]) if x.n_wrong >= _LEAST_MISTAKES]
    return [
        f'says "{x.given}" for "{x.true}" ({count.format(x.n_wrong, x.n_tasks)})'
        for x in habits[:_MOST_MISTAKES]
    ]


def _rules(found: Diagnosis) -> Section:
    is_estimated = found.precision_is_estimated
    is_judged = is_estimated | (found.n_checked >= LEAST_CHECKS) & bool(found.audit)
    shares = {"Coverage": found.coverage, "Overlap": found.overlap, "Conflict": found.conflict}
    lead = (
        "Coverage is the share of all tasks on which a rule fires. Overlap is the share on which "
        "another fires too, and conflict the share on which another gives a different label. "
    )
    if is_estimated:
        shares["Precision"] = found.precision
        lead += "Precision is the fit's estimate of how often the rule is right when it fires."
    else:
        lead += "These rules may not be independent, so only an audit can show their precision."

    def row(i: int) -> list[Any]:
        cells = str(found.workers[i]), *(percent(x[i]) for x in shares.values()), *_checks(found, i)
        return [*cells, _mistakes(found, i, "{0:,} times") if is_judged[i] else ""]

    headings = ["Rule", *shares, *_check_heading(found), "Mistakes" if is_judged.any() else ""]
    layout = {"left": (0, len(headings) - 1), "rest": "the page, or rule_frame()"}
    table = Table.of(headings, _busiest(found.labels_per_worker), row, n_open=20, **layout)
    return Section("Rules", [lead, table], is_wide=True)


def _raters(found: Any) -> Section | None:
    def row(i: int) -> list[str]:
        figures = f"{found.offset[i]:+.2g}", f"{found.slope[i]:.2f}", f"{found.noise[i]:.2g}"
        return [str(found.workers[i]), f"{found.labels_per_worker[i]:,}", *figures]

    lead = (
        "The offset is how far above the score a worker rates a typical task. The slope is how "
        "much of a change in the score they follow, and the noise is the standard deviation of the "
        "rest. The busiest workers come first."
    )
    headings = ["Worker", "Labels", "Offset", "Slope", "Noise"]
    table = Table.of(headings, _busiest(found.labels_per_worker), row, rest=IN_WORKER_FRAME)
    return Section("Workers", [lead, table], is_wide=True) if table.rows else None


def flagged(found: Diagnosis) -> Section | None:
    has_classes = found.slope is None

    def row(i: int) -> list[str]:
        shares = [f"{x[i]:.0%}" for x in (found.accuracy, found.chance_accuracy)] * has_classes
        why = f"{found.flags[i]}: {_FLAG_MEANINGS[found.flags[i]]}"
        return [str(found.workers[i]), f"{found.labels_per_worker[i]:,}", *shares, why]

    order = _busiest(found.labels_per_worker * (found.flags != ""))
    parts = [WITHHELD] * found.flags_withheld
    brief: list[Any] = [
        f"{flag.capitalize()} ({meaning}): {some(found.workers[theirs])}"
        for flag, meaning in _FLAG_MEANINGS.items()
        if len(theirs := order[found.flags[order] == flag])
    ]
    if not len(order):
        return Section("Flagged workers", parts, is_wide=True)
    lead = (
        "Guessing is what the worker's own labels would score if they were shuffled among the "
        "tasks. Where one class is common, a worker can score well and still add nothing."
    )
    shares = ["Accuracy" if found.audit else "Estimate", "Guessing"] * has_classes
    headings = ["Worker", "Labels", *shares, "Flag"]
    table = Table.of(headings, order, row, left=(0, len(headings) - 1))
    return Section("Flagged workers", [*parts, *[lead] * has_classes, table], True, parts + brief)


def pairs(found: Diagnosis) -> Section | None:
    def row(two: Any) -> list[str]:
        figures = f"{two.n_shared:,}", f"{two.agreement:.0%}", f"{two.expected:.0%}"
        return [str(two.first), str(two.second), *figures]

    if not found.pairs:
        return None
    lead = "The two of a pair may make the same mistakes, as copies of one model do."
    if found.audit:
        lead += " Pairs whose agreement the audit explains are not listed."
    else:
        lead += " Or both may be better than the other workers can show."
    headings = ["Worker", "Other worker", "Shared tasks", "They agree", "Expected"]
    table = Table.of(headings, found.pairs, row, left=(0, 1), n_open=5)
    sentence = "{0} and {1} agree on {3} of {2} tasks, where {4} is expected."
    brief = [sentence.format(*own) for own in table.rows[:3]]
    return Section("Workers who agree too much", [lead, table], True, brief)


def best_few(found: Diagnosis) -> Section | None:
    if not (found.audit and found.best_teams):
        return None
    rows: list[Any] = [
        [
            f"{len(team)}",
            ", ".join(map(str, team)),
            f"{accuracy:.0%}",
            span(low, high),
            Interval(low, accuracy, high),
        ]
        for team, accuracy, low, high in found.best_teams
    ]
    lead = (
        "This is how many of the checked tasks the best few workers get right without the others, "
        "once the audit has shown how to read their labels. It is cross-validated: the workers are "
        "chosen and weighed without the tasks on which they are scored."
    )
    if 2 * found.n_known <= found.counts.sum():  # or too few tasks are left for that figure
        n_all = counted(len(_busiest(found.labels_per_worker)), "worker")
        lead += f" The fit of all {n_all} reaches {found.audit.accuracy:.0%}."
    table = Table(["Best", "Workers", "Right", "95% interval", ""], rows, left=(0, 1))
    return Section("With fewer workers", [lead, table], is_wide=True)


def _busiest(counts: Any) -> Any:
    """The positions of those whose count is not 0, the highest first."""
    return falling(counts)[: np.count_nonzero(counts)]
