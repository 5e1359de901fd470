"""What a benchmark measured: its means and paired intervals, as frames and as a report."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from .._labels.columns import build_frame
from .._report import charts
from .._report.charts import Interval
from .._report.sections import Report, Section, Table
from .._utils.checks import one_of
from .._utils.display import cell, name
from .._utils.markup import Bold, latex_table, markdown_table
from .._utils.types import Backend, Floats, Frame
from .._utils.values import counted
from .sets import groups_of

METRICS = {
    "accuracy": 1,
    "macro_f1": 1,
    "log_loss": -1,
    "calibration_error": -1,
    "rank_correlation": 1,
    "mean_absolute_error": -1,
}
"""With the direction that is better."""
ALL = "all"
_MEANS = (*METRICS, "coverage")
_GAINS = ("gain_low", "gain", "gain_high")
_LEVELS = ("kind", "family", "set")
_CURVES = {"labels_per_task": "labels per task, at most", "audit_size": "tasks in the audit"}
_PERCENT = ("accuracy", "macro_f1")
_MOST_NOTES = 10

Grouping = Literal["kind", "family", "set"]
Row = dict[str, Any]


class Cell(NamedTuple):
    """A method on a set, at one seed and one point of a curve, which is "" for the set as it is."""

    set: str
    seed: int
    curve: str
    size: int
    method: str


class Outcome(NamedTuple):
    figures: Row
    right: Floats = np.empty(0)
    """[scored task]: the credit for its answer."""
    counts: Floats = np.empty(0)
    error: str = ""
    note: str = ""
    """A doubt about the set, or about what the method returned."""
    is_lost: bool = False
    """Where it ran out of time or crashed, which is not worth trying with another seed."""


class Benchmark:
    """What `benchmark` measured. Print it for a summary.

    Its frames have the fields of `Scores`, on the tasks that have a label and a truth. Such a task
    without an answer counts as wrong in the accuracy, and its run then has no other score. Means
    are over seeds, then over the sets of a family, and then over families.

    Examples
    --------
    >>> import dsfast
    >>> sets = {"three": dsfast.simulate.one_coin(500, 3, [0.95, 0.7, 0.6])}
    >>> found = dsfast.benchmark(sets, ["auto"], labels_per_task=[1, 2], progress=False)
    >>> found.summary_frame()["method"].tolist()
    ['auto', 'majority']
    """

    def __init__(self, metric: str, baseline: str) -> None:
        self._metric, self._baseline = metric, baseline
        self._runs: list[Row] = []
        self._by_set: list[Row] = []

    def run_frame(self, *, backend: Backend = "pandas") -> Frame:
        """Return a frame with a row for each run.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            The columns are kind, family, set, seed, curve, size, method, the scores, n_scored,
            seconds, n_iter, error, which says why the run failed, and note, which holds any doubt
            about the truth or about what the method returned.
        """
        return build_frame(self._run_columns(), backend)

    def summary_frame(self, by: Grouping = "kind", *, backend: Backend = "pandas") -> Frame:
        """Return each method's mean scores, and its gain over the baseline.

        Parameters
        ----------
        by : {"kind", "family", "set"}
            What each row averages over. The first kind is "all".
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            Beside the group, the method and the scores, it has:

            - n_sets, n_failed: the sets on which the method has the metric, and its failed seeds
              there. Means of different runs cannot be compared, but gains can.
            - gain: the metric minus the baseline's, where both ran.
            - gain_low, gain_high: Student's 95% interval for the paired gains of the families, of
              a family's sets, or of a set's tasks. A group of one has its member's interval. A
              single set has one only for accuracy.
            - wins, losses, worst: the sets on which it is better and worse than the baseline, by
              any margin, and its worst gain on one.
            - seconds: the sum over sets of the median time of the call.
        """
        return build_frame(self._summary_columns(by, ("",)), backend)

    def curve_frame(self, by: Grouping = "kind", *, backend: Backend = "pandas") -> Frame:
        """Return the figures of `summary_frame` at each point of each curve.

        Parameters
        ----------
        by : {"kind", "family", "set"}
            What each row averages over. The first kind is "all".
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            It also has the columns curve, which is "labels_per_task" or "audit_size", and size.
        """
        return build_frame(self._summary_columns(by, tuple(_CURVES)), backend)

    def to_html(self, *, title: str = "Benchmark") -> str:
        """Render the tables and their plots as one self-contained page.

        Parameters
        ----------
        title : str, optional
            The page's heading.

        Returns
        -------
        str
            HTML.
        """
        return self._report().page(name(title, 200))

    def to_markdown(self) -> str:
        """Lay out a table for a paper: a row for each set, and a column for each method.

        The best in a row is bold. The last rows have the mean, the gain over the baseline with the
        half-width of its 95% interval, the worst gain, and the log-loss and calibration error. A
        figure with a * is a mean of fewer runs than the others, and is never bold.

        Returns
        -------
        str
            A Markdown table.
        """
        return _Tables(self).for_a_paper(markdown_table)

    def to_latex(self) -> str:
        """Lay out the table of `to_markdown` in LaTeX.

        Returns
        -------
        str
            A `tabular`, which needs no package.
        """
        return _Tables(self).for_a_paper(latex_table)

    def _add_set(self, outcomes: dict[Cell, Outcome]) -> None:
        """Keep the runs of one set, and their means over the seeds."""
        seeds: dict[tuple[str, int, str], dict[int, Outcome]] = defaultdict(dict)
        for key, outcome in outcomes.items():
            place: Row = dict(zip(_LEVELS, (*groups_of(key.set), key.set), strict=True))
            remarks = {"error": outcome.error, "note": outcome.note}
            self._runs.append(place | key._asdict() | outcome.figures | remarks)
            if not outcome.error:
                seeds[key[2:]][key.seed] = outcome
        for (curve, size, method), own in seeds.items():
            row: Row = place | {"curve": curve, "size": size, "method": method}
            row |= {x: _mean(o.figures.get(x, math.nan) for o in own.values()) for x in _MEANS}
            row["seconds"] = float(np.median([x.figures["seconds"] for x in own.values()]))
            row["n_sets"] = int(not math.isnan(row[self._metric]))
            row["n_failed"] = sum(key[2:] == (curve, size, method) for key in outcomes) - len(own)
            base = seeds.get((curve, size, self._baseline), {})
            pairs = [(own[seed], base[seed]) for seed in own if seed in base]
            self._by_set.append(row | _gain(pairs, self._metric))

    def _means(self, by: str, curve: str = "") -> list[Row]:
        """By kind, the means over all the families come first. A lone kind has no others."""
        rows = [row for row in self._by_set if row["curve"] == curve]
        if by == "set":
            return rows
        families = _pooled(rows, self._metric, "kind", "family")
        if by == "family":
            return families
        rows = [row | {"kind": ALL} for row in families]
        if len({row["kind"] for row in families}) > 1:
            rows += [row | {"kind": row["kind"] or "other"} for row in families]
        return _pooled(rows, self._metric, "kind")

    def _run_columns(self) -> dict[str, Any]:
        figures = *_MEANS, "n_scored", "seconds", "n_iter"
        return _columns(self._runs, ("kind", "family", *Cell._fields, *figures, "error", "note"))

    def _summary_columns(self, by: str, curves: tuple[str, ...]) -> dict[str, Any]:
        levels = _LEVELS[: _LEVELS.index(one_of(by, "by", _LEVELS)) + 1]
        place = *levels, *("curve", "size") * any(curves), "method", "n_sets", "n_failed"
        paired = "gain", "gain_low", "gain_high", "wins", "losses", "worst"
        rows = [row for curve in curves for row in self._means(by, curve)]
        return _columns(rows, (*place, *_MEANS, *paired, "seconds"))

    def _report(self) -> Report:
        return _Tables(self).report()

    def _repr_html_(self) -> str:
        return self._report().notebook("Benchmark")

    def __repr__(self) -> str:
        return self._report().text()


def _gain(pairs: list[tuple[Outcome, Outcome]], metric: str) -> Row:
    """A method's gain on one set. Its interval is over the tasks, and so only for accuracy."""
    gain = _mean(
        a.figures.get(metric, math.nan) - b.figures.get(metric, math.nan) for a, b in pairs
    )
    margin, better, counts = math.nan, METRICS[metric] * gain, [a.counts for a, _ in pairs]
    if metric == "accuracy" and pairs and all(np.array_equal(x, counts[0]) for x in counts):
        margin = _margin(np.mean([a.right - b.right for a, b in pairs], axis=0), counts[0])
    tally = {"wins": int(better > 1e-9), "losses": int(better < -1e-9), "worst": gain}
    return {"gain": gain, "gain_low": gain - margin, "gain_high": gain + margin} | tally


def _pooled(rows: list[Row], metric: str, *levels: str) -> list[Row]:
    """A row for each method at each point of each group. A group of one keeps its interval."""
    keys, found = (*levels, "curve", "size", "method"), []
    for group in _grouped(rows, *keys):
        row = {x: group[0][x] for x in keys}
        for total in ("n_sets", "n_failed", "seconds", "wins", "losses"):
            row[total] = sum(each[total] for each in group)
        row |= {x: _mean(each[x] for each in group) for x in (*_MEANS, *_GAINS)}
        paired = [each for each in group if not math.isnan(each["gain"])]
        if len(paired) > 1:
            margin = _margin(np.array([each["gain"] for each in paired]), np.ones(len(paired)))
            row |= {"gain_low": row["gain"] - margin, "gain_high": row["gain"] + margin}
        worst = min if METRICS[metric] > 0 else max
        found.append(row | {"worst": worst((each["worst"] for each in paired), default=math.nan)})
    return found


def _grouped(rows: Iterable[Row], *keys: str) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return list(groups.values())


def _mean(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return math.fsum(known) / len(known) if known else math.nan


def _margin(values: Floats, counts: Floats) -> float:
    """Half of Student's 95% interval for their mean."""
    from scipy.special import stdtrit

    if (size := counts.sum()) < 2:
        return math.nan
    variance = np.average((values - np.average(values, weights=counts)) ** 2, weights=counts)
    return float(stdtrit(size - 1, 0.975) * math.sqrt(variance / (size - 1)))


def _columns(rows: list[Row], names: tuple[str, ...]) -> dict[str, Any]:
    columns = {x: [np.nan if row.get(x) is None else row[x] for row in rows] for x in names}
    return {
        x: np.array(y, object if y and isinstance(y[0], str) else None) for x, y in columns.items()
    }


class _Tables:
    """The sections of a benchmark's report, in which the best methods come first."""

    def __init__(self, found: Benchmark) -> None:
        self._runs, self._means = found._runs, found._means
        self._metric, self._baseline = found._metric, found._baseline
        self._unit = self._metric + " %" * (self._metric in _PERCENT)
        overall = [row for row in self._means("kind") if row["kind"] == ALL]
        self._methods = [row["method"] for row in sorted(overall, key=self._rank)]
        self._has_scores = any(row["n_sets"] for row in overall)

    def report(self) -> Report:
        n_methods, n_sets, n_seeds = (
            len(_grouped(self._runs, x)) for x in ("method", "set", "seed")
        )
        n_families = len(_grouped(self._runs, "kind", "family"))
        subject = (
            f"{counted(n_methods, 'method')} on {counted(n_sets, 'set')} in {n_families:,} "
            f"{'family' if n_families == 1 else 'families'}, with {counted(n_seeds, 'seed')}."
        )
        metric, verdict = self._metric.replace("_", " "), "No method has a score."
        if self._has_scores:
            verdict = f"{name(self._methods[0])} has the best mean {metric}."
        how = (
            f"Each {metric} is averaged within each family of sets, and then over the families. "
            f"The gain is the difference from {name(self._baseline)}, with a paired 95% interval. "
            "Wins and losses are numbers of sets, and 'worst' is the worst gain on any set. The "
            "seconds are the sum of each set's median run time."
        )
        return Report(subject, list(self._sections()), [verdict], list(self._doubts()), [how])

    def for_a_paper(self, render: Callable[..., str]) -> str:
        def line(title: str, rows: list[Row], runs: list[Row], key: str) -> list[str]:
            """A figure is whole if it rests on every cell for which any method has one."""
            show: Any = self._number if key == self._metric else "{:.3f}".format
            runs = [run for run in runs if not math.isnan(run.get(key, math.nan))]
            n_cells, counts = len(_grouped(runs, "set", "seed")), Counter(x["method"] for x in runs)
            is_whole = {row["method"]: counts[row["method"]] == n_cells for row in rows}
            values = {row["method"]: row[key] for row in rows if not math.isnan(row[key])}
            whole = [METRICS[key] * x for method, x in values.items() if is_whole[method]]
            best = show(METRICS[key] * max(whole, default=math.nan))
            cells = {x: show(value) + "*" * (not is_whole[x]) for x, value in values.items()}
            cells |= {x: Bold(text) for x, text in cells.items() if text == best}
            return [title, *(cells.get(x, "-" if x in is_whole else "failed") for x in methods)]

        runs = [run for run in self._runs if not run["curve"]]
        methods = list(dict.fromkeys([*self._methods, *(run["method"] for run in runs)]))
        by_set = {rows[0]["set"]: rows for rows in _grouped(self._means("set"), "set")}
        sets = [
            line(own[0]["set"], by_set.get(own[0]["set"], []), own, self._metric)
            for own in _grouped(runs, "set")
        ]
        overall = [row for row in self._means("kind") if row["kind"] == ALL]
        gains = {
            row["method"]: [
                self._number(row["gain"], "+"),
                self._number(row["gain_high"] - row["gain"]),
                self._number(row["worst"], "+"),
            ]
            for row in overall
            if row["method"] != self._baseline
        }
        totals = [line("Mean", overall, runs, self._metric)]
        for at, title in enumerate([f"Gain over {self._baseline}", "± at 95%", "Worst gain"]):
            totals.append([title, *(gains[x][at] if x in gains else "" for x in methods)])
        for key, title in ("log_loss", "Log-loss"), ("calibration_error", "Calibration error"):
            totals += [line(title, overall, runs, key)] * (key != self._metric)
        head = [self._unit.replace("_", " ").replace(" %", " (%)").capitalize(), *methods]
        return render([[head], sets, totals], range(1, len(head)))

    def _sections(self) -> Iterator[Section]:
        paired = ["gain", "95% interval", "wins", "losses", "worst"]
        headings = ["method", "sets", self._unit, *paired, "log-loss", "calibration", "seconds"]
        for rows in _grouped(self._means("kind"), "kind"):
            reach = np.nanmax([0, *(abs(row[end]) for row in rows for end in _GAINS)])
            cells = [[*self._cells(row), _bar(row, reach)] for row in sorted(rows, key=self._rank)]
            title = "All sets" if rows[0]["kind"] == ALL else name(rows[0]["kind"])
            yield Section(title, [Table([*headings, ""], cells)], is_wide=True)
        for curve, axis in _CURVES.items():
            for rows in _grouped(self._means("kind", curve), "kind"):
                yield self._plot(rows, axis)
        yield Section("By family", self._across(self._means("family"), "family"), is_wide=True)
        for curve, axis in _CURVES.items():
            rows = [row for row in self._means("kind", curve) if row["kind"] == ALL]
            yield Section(f"By {axis}", self._across(rows, "size"), is_wide=True)
        by_set = self._across(self._means("set"), "set", n_open=10)
        yield Section("By set", by_set, is_wide=True, brief=[])

    def _rank(self, row: Row) -> tuple[bool, int, float]:
        value = row[self._metric] if math.isnan(row["gain"]) else row["gain"]
        return math.isnan(value), -row["n_sets"], -METRICS[self._metric] * value

    def _number(self, value: float, sign: str = "") -> str:
        if math.isnan(value):
            return "-"
        return f"{100 * value:{sign}.2f}" if self._metric in _PERCENT else f"{value:{sign}.3f}"

    def _cells(self, row: Row) -> list[str]:
        low, gain, high, worst = (self._number(row[x], "+") for x in (*_GAINS, "worst"))
        interval = "-" if low == "-" else f"{low} to {high}"
        paired = [gain, interval, str(row["wins"]), str(row["losses"]), worst]
        return [
            name(row["method"], 30),
            str(row["n_sets"]),
            self._number(row[self._metric]) + "*" * (row["n_failed"] > 0),
            *([""] * len(paired) if row["method"] == self._baseline else paired),
            cell(row["log_loss"], 3),
            cell(row["calibration_error"], 3),
            f"{row['seconds']:.3g}" if row["seconds"] < 100 else f"{row['seconds']:,.0f}",
        ]

    def _across(self, rows: list[Row], key: str, n_open: int | None = None) -> list[Table]:
        """A table with a column for each method, unless there are no rows."""
        table = []
        for group in _grouped(rows, "kind", key):
            n_sets = max(row["n_sets"] for row in group)
            shown = {row["method"]: self._with_gain(row, n_sets) for row in group}
            table.append([name(group[0][key]), *(shown.get(x, "failed") for x in self._methods)])
        headings = [key, *(name(method, 20) for method in self._methods)]
        return [Table(headings, table, n_open=n_open)] if table else []

    def _with_gain(self, row: Row, n_sets: int) -> str:
        """The metric, and then its gain and interval where there is room."""
        text, margin = self._number(row[self._metric]), (row["gain_high"] - row["gain_low"]) / 2
        if row["method"] != self._baseline and not math.isnan(margin) and len(self._methods) <= 5:
            text += f" ({self._number(row['gain'], '+')} ± {self._number(margin)})"
        return text + "*" * (row["n_sets"] < n_sets or row["n_failed"] > 0)

    def _plot(self, rows: list[Row], axis: str) -> Section:
        """A method has a point only where it ran on every set, since other means differ."""
        factor, most = 100 if self._metric in _PERCENT else 1, max(row["n_sets"] for row in rows)
        full = [row for row in rows if row["n_sets"] == most > 0]
        series = {
            name(method, 24): [
                (x["size"], factor * x[self._metric]) for x in full if x["method"] == method
            ]
            for method in self._methods
        }
        lead = f"Each point is a mean over the families, from {counted(most, 'set')}."
        lead += " Audited tasks are not scored." * (rows[0]["curve"] == "audit_size")
        title = f"Scores plotted against {axis}"
        title += f": {name(rows[0]['kind'])}" * (rows[0]["kind"] != ALL)
        parts = [lead, charts.lines(series, axis, self._unit)] if any(series.values()) else []
        return Section(title, parts, brief=[])

    def _doubts(self) -> Iterator[str]:
        for rows in _grouped((row for row in self._runs if row["error"]), "method"):
            yield (
                f"{name(rows[0]['method'])} failed in {counted(len(rows), 'run')}. Its means leave "
                "out failed runs, and * marks a mean over fewer runs. The first failure was on "
                f"{name(rows[0]['set'])}: {name(rows[0]['error'], 200)}"
            )
        for method in sorted({row["method"] for row in self._means("set") if row["coverage"] < 1}):
            yield (
                f"{name(method)} left tasks unanswered. They count as wrong in the accuracy, and a "
                "run with unanswered tasks gets no other score."
            )
        noted = _grouped((row for row in self._runs if row["note"]), "note")
        for first, *_ in noted[:_MOST_NOTES]:
            yield f"On {name(first['set'])}: {name(first['note'], 400)}"
        if len(noted) > _MOST_NOTES:
            yield "There are more notes like these in the column 'note' of the table of runs."
        if self._methods and not self._has_scores:
            yield (
                f"No run has a value for {self._metric}, because that metric needs probabilities "
                "or ordered classes."
            )


def _bar(row: Row, reach: float) -> Interval | str:
    """The gain and its interval, on a bar whose middle is no gain."""
    if not reach or math.isnan(row["gain"]):
        return ""
    low, gain, high = 0.5 + np.nan_to_num([row[x] for x in _GAINS], nan=row["gain"]) / reach / 2
    return Interval(low, gain, high)
