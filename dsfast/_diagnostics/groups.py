"""The sections of a report on an audit's groups, and on which of their differences are clear."""

from itertools import combinations
from typing import Any

import numpy as np

from .._model.estimates import Audit
from .._report.charts import Interval
from .._report.sections import Section, Table, falling

_MOST_CLASSES, _MOST_GROUPS = 4, 30

Compared = dict[str, int | None]
"""By its title, each figure that compares the groups: a class, or None for the mean score."""


def group_sections(audit: Audit | None, lead: str = "") -> list[Section]:
    """`lead` goes before their titles."""
    if not audit or not audit.groups or len(audit.classes) < 2:
        return []
    shown: Any = [1]
    if len(audit.classes) > 2:
        shown = np.sort(falling(audit.shares)[:_MOST_CLASSES])
    compared: Compared = {f"Share of {audit.classes[k]}": k for k in shown}
    about = "Each group is measured by its own checked tasks, whatever the workers favour."
    if audit.score is not None and len(audit.classes) > 2:
        compared = {"Mean score": None}
    elif len(audit.classes) > _MOST_CLASSES:
        about += (
            f" These are the {_MOST_CLASSES} commonest classes. If the classes are grades, say "
            "that they are ordered, and the mean scores will be compared."
        )
    tables = [_table(audit, *each) for each in compared.items()]
    sections = [Section(f"{lead}Groups", [about, *tables], is_wide=True)]
    if len(audit.groups) > 1:
        parts = _differences(audit, compared)
        sections.append(Section(f"{lead}Differences between groups", parts, is_wide=True))
    return sections


def _figure(of: Any, k: int | None) -> list[float]:
    """The low end, the estimate and the high end, of an audit or a difference."""
    if k is None:
        return [of.score_low, of.score, of.score_high]
    return [of.shares_low[k], of.shares[k], of.shares_high[k]]


def _table(audit: Audit, title: str, k: int | None) -> Table:
    figures = {group: _figure(own, k) for group, own in audit.groups.items()}
    form = ("{:.3g}" if k is None else "{:.1%}").format
    ends = np.percentile(list(figures.values()), [0, 100])

    def row(group: Any) -> list[Any]:
        low, middle, high = map(form, figures[group])
        drawn = Interval(*np.interp(figures[group], ends, (0, 1)))
        return [str(group), f"{audit.groups[group].size:,}", middle, f"{low} to {high}", drawn]

    order = sorted(figures, key=lambda group: -figures[group][1])
    headings = ["Group", "Checked", title, "95% interval", ""]
    return Table.of(headings, order, row, n_open=20, rest="the page, or audit.groups")


def _differences(audit: Audit, compared: Compared) -> list[Any]:
    names = sorted(audit.groups, key=lambda group: -audit.groups[group].size)[:_MOST_GROUPS]
    pairs, rows = list(combinations(names, 2)), list[tuple[float, list[str]]]()
    n_tests = len(pairs) * len(compared)
    for first, second in pairs:
        # Among many differences, some would look clear by chance.
        usual, strict = (audit.difference(first, second, 1 - 0.05 / n) for n in (1, n_tests))
        for title, k in compared.items():
            (low, gap, high), (least, _, most) = _figure(usual, k), _figure(strict, k)
            order = [str(first), str(second)]
            if gap < 0:
                order, low, gap, high = order[::-1], -high, -gap, -low
            text = f"{gap:+.3g}", f"{low:+.3g} to {high:+.3g}"
            if k is not None:
                text = f"{100 * gap:+.1f} points", f"{100 * low:+.1f} to {100 * high:+.1f}"
            margin = max(least, -most)
            rows.append((margin, [*order, title, *text, "clear" if margin > 0 else "not clear"]))
    rows.sort(key=lambda row: -row[0])
    n_clear = sum(margin > 0 for margin, _ in rows)
    lead = "The difference is clear." if n_clear else "The difference may be chance."
    if n_tests > 1:
        lead = (
            f"Of {n_tests:,} differences, {n_clear or 'none'} {'are' if n_clear > 1 else 'is'} "
            "clear. That allows for how many were compared, so it takes more than a 95% interval "
            "that leaves out 0."
        )
    if len(names) < len(audit.groups):
        lead += f" Only the {len(names)} groups with the most checks were compared."
    headings = ["Higher", "Lower", "In", "By", "95% interval", ""]
    return [lead, Table.of(headings, rows, lambda row: row[1], left=(0, 1, 2, 5))]
