"""A benchmark as text and as a page."""

import math
import textwrap
from collections import defaultdict
from functools import partial
from types import SimpleNamespace
from typing import Any

from ..._report.charts import lines
from ..._report.page import Sections, fill_page, table_of
from ..._utils.display import aligned_lines, cell, name
from ..._utils.values import counted
from .cells import CURVES
from .summary import ALL, METRICS, Row, Summary

_PERCENT = ("accuracy", "macro_f1")
_MOST_NOTES = 10
_CURVE_TITLES = dict(zip(CURVES, ("labels a task, at most", "tasks in the audit"), strict=True))


class Report:
    def __init__(self, summary: Summary) -> None:
        self._summary, self._metric, runs = summary, summary.metric, summary.runs
        sets, families = ({(x["kind"], x[key]) for x in runs} for key in ("set", "family"))
        self._sizes = (
            f"{counted(len({x['method'] for x in runs}), 'method')} on {counted(len(sets), 'set')} "
            f"in {len(families):,} {'family' if len(families) == 1 else 'families'}, with "
            f"{counted(len({x['seed'] for x in runs}), 'seed')}."
        )
        self._how = (
            f"Each {self._metric.replace('_', ' ')} is a mean within families, and then over them. "
            f"The gain is over {name(summary.baseline)}, with a paired 95% interval. Wins, losses "
            "and the worst gain count sets. Seconds add up the median run on each set."
        )
        overall = [row for row in summary.kinds() if row["kind"] == ALL]
        self._methods = [row["method"] for row in sorted(overall, key=self._rank)]

    def _rank(self, row: Row) -> tuple[bool, int, float]:
        value = row["gain"] if not math.isnan(row["gain"]) else row[self._metric]
        return math.isnan(value), -row["n_sets"], -METRICS[self._metric] * value

    def text(self) -> str:
        parts = [self._sizes]
        for kind, rows in _grouped(self._summary.kinds(), "kind").items():
            table = [self._headings(), *map(self._cells, sorted(rows, key=self._rank))]
            parts.append("\n".join([name(kind)] * (kind != ALL) + aligned_lines(table)))
        for title, table in self._tables().items():
            parts.append("\n".join([title, *aligned_lines(table)]))
        return "\n\n".join(
            [
                *parts,
                "\n".join(map(partial(textwrap.fill, width=100), [self._how, *self._failures()])),
            ]
        )

    def page(self, title: str) -> str:
        sections: Sections = {}
        for kind, rows in _grouped(self._summary.kinds(), "kind").items():
            reach = max(
                (
                    abs(x[end])
                    for x in rows
                    for end in ("gain", "gain_low", "gain_high")
                    if not math.isnan(x[end])
                ),
                default=0,
            )
            cells = [[*self._cells(x), _bar(x, reach)] for x in sorted(rows, key=self._rank)]
            lead = [self._how + " The middle of each bar is no gain."] * (kind == ALL)
            sections["All sets" if kind == ALL else name(kind)] = [
                *lead,
                _wide([[*self._headings(), ""], *cells], 30),
            ]
        for curve, axis in _CURVE_TITLES.items():
            for kind, rows in _grouped(self._summary.kinds(curve), "kind").items():
                series = {name(x, 24): self._points(rows, x) for x in self._methods}
                heading = f"Against {axis}" + f": {name(kind)}" * (kind != ALL)
                if any(series.values()):
                    sections[heading] = [self._on_curve(rows), lines(series, axis, self._unit())]
        sections |= {heading: [_wide(table, 30)] for heading, table in self._tables().items()}
        sections["By set"] = [_wide(self._across(self._summary.sets(), "set"), 10)]
        best = (
            f"{name(self._methods[0])} has the best mean {self._metric.replace('_', ' ')}."
            if any(row["n_sets"] for row in self._summary.sets())
            else "No method has a score."
        )
        remarks = SimpleNamespace(warnings=self._failures(), notes=())
        return fill_page(remarks, title, self._sizes, [best], sections)

    def _unit(self) -> str:
        return self._metric + " %" * (self._metric in _PERCENT)

    def _number(self, value: float, sign: str = "") -> str:
        if math.isnan(value):
            return "-"
        return f"{100 * value:{sign}.2f}" if self._metric in _PERCENT else f"{value:{sign}.3f}"

    def _headings(self) -> list[str]:
        paired = ["gain", "95% interval", "wins", "losses", "worst"]
        return ["method", "sets", self._unit(), *paired, "log-loss", "calibration", "seconds"]

    def _cells(self, row: Row) -> list[str]:
        gain, low, high, worst = (
            self._number(row[x], "+") for x in ("gain", "gain_low", "gain_high", "worst")
        )
        paired = [
            gain,
            f"{low} to {high}" if low != "-" else "-",
            str(row["wins"]),
            str(row["losses"]),
            worst,
        ]
        return [
            name(row["method"], 30),
            str(row["n_sets"]),
            self._number(row[self._metric]) + "*" * (row["n_failed"] > 0),
            *([""] * len(paired) if row["method"] == self._summary.baseline else paired),
            cell(row["log_loss"], 3),
            cell(row["calibration_error"], 3),
            f"{row['seconds']:.3g}" if row["seconds"] < 100 else f"{row['seconds']:,.0f}",
        ]

    def _tables(self) -> dict[str, list[list[str]]]:
        tables = {"By family": self._across(self._summary.families(), "family")}
        for curve, axis in _CURVE_TITLES.items():
            if rows := [row for row in self._summary.kinds(curve) if row["kind"] == ALL]:
                tables[f"By {axis}"] = self._across(rows, "size")
        return tables

    def _across(self, rows: list[Row], key: str) -> list[list[str]]:
        table = [[key, *(name(method, 20) for method in self._methods)]]
        for (_, place), group in _grouped(rows, "kind", key).items():
            n_sets = max(row["n_sets"] for row in group)
            shown = {
                x["method"]: self._with_gain(x) + "*" * (x["n_sets"] < n_sets or x["n_failed"] > 0)
                for x in group
            }
            table.append([name(place), *(shown.get(method, "failed") for method in self._methods)])
        return table

    def _with_gain(self, row: Row) -> str:
        """The metric, and then its gain and interval where there is room."""
        value, margin = self._number(row[self._metric]), (row["gain_high"] - row["gain_low"]) / 2
        if row["method"] == self._summary.baseline or math.isnan(margin) or len(self._methods) > 5:
            return value
        return f"{value} ({self._number(row['gain'], '+')} ± {self._number(margin)})"

    def _points(self, rows: list[Row], method: str) -> list[tuple[float, float]]:
        """Only where it ran on every set, since a mean of fewer is another figure."""
        factor, most = 100 if self._metric in _PERCENT else 1, max(row["n_sets"] for row in rows)
        own = (x for x in rows if x["method"] == method and x["n_sets"] == most)
        return [
            (x["size"], factor * x[self._metric]) for x in own if not math.isnan(x[self._metric])
        ]

    def _on_curve(self, rows: list[Row]) -> str:
        sentence = (
            f"The mean over the families of {counted(max(x['n_sets'] for x in rows), 'set')}."
        )
        return sentence + " Audited tasks are not scored." * (rows[0]["curve"] == "audit_size")

    def _failures(self) -> list[str]:
        failed = _grouped([row for row in self._summary.runs if row["error"]], "method")
        sentences = [
            f"{name(method)} failed in {counted(len(rows), 'cell')}, which its means leave out "
            f"(* marks a mean of fewer cells). The first is on {name(rows[0]['set'])}: "
            f"{name(rows[0]['error'], 200)}"
            for method, rows in failed.items()
        ]
        shy = {row["method"] for row in self._summary.sets() if row["coverage"] < 1}
        sentences += [
            f"{name(x)} left tasks unanswered. Those count as wrong, and such a cell has no score "
            "but its accuracy."
            for x in sorted(shy)
        ]
        noted = _grouped([row for row in self._summary.runs if row["note"]], "note")
        for note, rows in list(noted.items())[:_MOST_NOTES]:
            sentences.append(f"On {name(rows[0]['set'])}: {name(note, 400)}")
        sentences += ["More such doubts are in the runs' column note."] * (len(noted) > _MOST_NOTES)
        if self._methods and not any(row["n_sets"] for row in self._summary.sets()):
            sentences.append(
                f"No cell has {self._metric}, which needs probabilities or ordered classes."
            )
        return sentences


def _grouped(rows: list[Row], *keys: str) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[keys[0]] if len(keys) == 1 else tuple(row[key] for key in keys)].append(row)
    return groups


def _bar(row: Row, reach: float) -> Any:
    if not reach or math.isnan(row["gain"]):
        return ""
    ends = (
        row["gain"] if math.isnan(row[x]) else row[x] for x in ("gain_low", "gain", "gain_high")
    )
    return (*(0.5 + end / reach / 2 for end in ends), False)


def _wide(table: list[list[Any]], n_open: int) -> dict[str, Any]:
    return table_of(table[0], table[1:], list, n_open) | {"is_wide": True}
