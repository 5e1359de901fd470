"""Running every cell of a benchmark, and what that returns."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from itertools import product
from typing import Any, Literal

import numpy as np

from ..._labels.frames import build_frame
from ..._methods import METHODS
from ..._utils.checks import one_of, real_number, whole_number
from ..._utils.display import html_frame, name
from ..._utils.types import Backend, Frame
from ...errors import InputError
from ..entrants import Methods, as_entrants
from .cells import CURVES, Cell, Outcome, Runner
from .process import Supervised
from .report import Report
from .sets import Sets, as_sets, groups_of
from .summary import ALL, METRICS, Row, Summary

Grouping = Literal["kind", "family", "set"]

USUAL_METHODS = ("auto", "dawid_skene", "projected_em")
_PAIRED = ("gain", "gain_low", "gain_high", "wins", "losses", "worst")


def benchmark(
    sets: Sets | Iterable[Sets],
    methods: Methods = USUAL_METHODS,
    *,
    baseline: str = "majority",
    metric: str = "accuracy",
    n_seeds: int = 3,
    labels_per_task: Iterable[int] = (),
    audit_sizes: Iterable[int] = (),
    timeout: float | None = None,
    progress: bool | Callable[[int, int], object] = True,
) -> Benchmark:
    """Run methods over many data sets, and compare each with a baseline.

    A cell is one method on one set, at one seed and one point of a curve. A method that raises an
    error loses only that cell.

    Parameters
    ----------
    sets : path, dict or list
        A folder as for `read_sets`. Or a dict from name to `(votes, truth)`, to a `Simulation`, or
        to a function from `seed` to either, as `simulate.projects` gives. Or a list of those. A
        name "family/set" or "kind/family/set" groups the sets.
    methods : list or dict, default ("auto", "dawid_skene", "projected_em")
        As for `compare`. A function also gets `seed` and `audit` if it has such parameters, and a
        crowd-kit class the audit if it takes `true_labels`. On ordered numbers, a function may
        return scores.
    baseline : str, default "majority"
        The name of one of them, or of one of ours, which is then added.
    metric : str, default "accuracy"
        The field of `Scores`, other than coverage, on which gains, wins and curves are measured.
    n_seeds : int, default 3
        The repeats. A seed draws the simulated sets, the curves' samples and random starts. All
        methods get the same.
    labels_per_task : list of int, optional
        For a curve: each task keeps at most so many labels, at random.
    audit_sizes : list of int, optional
        For a curve from 0: so many tasks of the truth are the audit. Every size is scored on the
        tasks that the largest leaves. A set with fewer truths than twice that is left out of it.
    timeout : float, optional
        The seconds for one cell. With it, cells run in another process, so that a hang or a crash
        too costs only its cell, which later seeds do not try again.
    progress : bool or callable, default True
        Whether to show a bar on a terminal or in a notebook. Or a function of `(done, total)`.

    Returns
    -------
    Benchmark
        Print it for a summary.

    Raises
    ------
    ValueError
        If there is no set, two sets have one name, or a method or the metric is unknown.

    Examples
    --------
    >>> import dsfast
    >>> sets = {"three": dsfast.simulate.one_coin(500, 3, [0.95, 0.7, 0.6])}
    >>> found = dsfast.benchmark(sets, ["dawid_skene"], n_seeds=1, progress=False)
    >>> found.summary_frame()[["method", "wins", "losses"]]
            method  wins  losses
    0  dawid_skene     1       0
    1     majority     0       0
    """
    entrants = as_entrants(methods)
    if baseline not in entrants:
        entrants |= as_entrants({baseline: one_of(baseline, "baseline", entrants | METHODS)})
    summary = Summary(one_of(metric, "metric", METRICS), baseline)
    seeds = range(whole_number(n_seeds, "n_seeds", 1))
    depths, audits = (
        _sizes(labels_per_task, "labels_per_task", 1),
        _sizes(audit_sizes, "audit_sizes", 0),
    )
    points = [
        ("", 0),
        *product(CURVES[:1], depths),
        *product(CURVES[1:], sorted({0, *audits}) if audits else ()),
    ]
    if timeout is not None:
        timeout = real_number(timeout, "timeout", 1e-3, 1e6)
    if not (sets := as_sets(sets)):
        raise InputError("there are no sets")
    if any(groups_of(each)[0] == ALL for each in sets):
        raise InputError(f"no kind of set may be named {ALL!r}, which stands for all of them")
    runner: Any = Runner(sets, entrants, max(audits, default=0))
    n_done, n_cells = 0, len(sets) * len(seeds) * len(points) * len(entrants)
    with ExitStack() as stack:
        if timeout is not None:
            stack.callback((runner := Supervised(runner, timeout)).close)
        bar = None if callable(progress) or not progress else stack.enter_context(_bar(n_cells))
        for each in sets:
            outcomes: dict[Cell, Outcome] = {}
            for seed, (curve, size), method in product(seeds, points, entrants):
                cell = Cell(each, seed, curve, size, method)
                if bar:
                    bar.set_postfix_str(name(f"{method} on {each}", 60))
                before = outcomes.get(cell._replace(seed=seed - 1))
                outcome = before if before and before.is_lost else runner.run(cell)
                outcomes |= {} if outcome.is_left_out else {cell: outcome}
                n_done += 1
                if bar:
                    bar.update()
                elif callable(progress):
                    progress(n_done, n_cells)
            summary.add_set(outcomes)
    if audits and not any(row["curve"] == CURVES[1] for row in summary.runs):
        warnings.warn(
            f"no set has {2 * audits[-1]:,} truths, so there is no curve of audits", stacklevel=2
        )
    return Benchmark(summary)


def _sizes(sizes: Any, keyword: str, least: int) -> list[int]:
    listed = sizes if isinstance(sizes, Iterable) else [sizes]
    return sorted({whole_number(size, keyword, least) for size in listed})


def _bar(n_cells: int) -> Any:
    from tqdm import tqdm

    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(total=n_cells, unit="cell", leave=False, disable=not is_watched)


class Benchmark:
    """What `benchmark` measured. Print it for a summary.

    Its frames have the fields of `Scores`, on the tasks that have a label and a truth. Such a task
    without an answer counts as wrong in the accuracy, and its cell then has no other score. Means
    are over seeds, then over the sets of a family, and then over families.

    Examples
    --------
    >>> import dsfast
    >>> sets = {"three": dsfast.simulate.one_coin(500, 3, [0.95, 0.7, 0.6])}
    >>> found = dsfast.benchmark(sets, ["auto"], labels_per_task=[1, 2], progress=False)
    >>> found.summary_frame()["method"].tolist()
    ['auto', 'majority']
    """

    def __init__(self, summary: Summary) -> None:
        self._summary = summary

    def run_frame(self, *, backend: Backend = "pandas") -> Frame:
        """Return a frame with a row for each cell.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            The columns are kind, family, set, seed, curve, size, method, the scores, n_scored,
            seconds, n_iter, error, which says why the cell failed, and note, which holds any doubt
            about the truth or about what the method returned.

        Examples
        --------
        >>> import dsfast
        >>> sets = {"three": dsfast.simulate.one_coin(500, 3, [0.95, 0.7, 0.6])}
        >>> found = dsfast.benchmark(sets, ["auto"], labels_per_task=[1, 2], progress=False)
        >>> len(found.run_frame())  # 3 seeds, 3 points and 2 methods
        18
        """
        return build_frame(self._run_columns(), backend)

    def summary_frame(self, by: Grouping = "kind", *, backend: Backend = "pandas") -> Frame:
        """Return each method's mean scores, and its gain over the baseline.

        Parameters
        ----------
        by : {"kind", "family", "set"}
            What a row pools. The first kind is "all".
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            Beside the group, the method and the scores, it has:

            - n_sets, n_failed: the sets on which the method has the metric, and its failed seeds
              there. Means of different cells cannot be compared, but gains can.
            - gain: the metric less the baseline's, where both ran.
            - gain_low, gain_high: Student's 95% interval for the paired gains of the families, of
              a family's sets, or of a set's tasks. A group of one has its member's interval. A
              single set has one only for accuracy.
            - wins, losses, worst: the sets on which it is better and worse than the baseline, by
              any margin, and its worst gain on one.
            - seconds: the sum over sets of the median time of the call.

        Examples
        --------
        >>> import dsfast
        >>> sets = {"three": dsfast.simulate.one_coin(500, 3, [0.95, 0.7, 0.6])}
        >>> found = dsfast.benchmark(sets, ["auto"], labels_per_task=[1, 2], progress=False)
        >>> found.summary_frame("set")[["set", "method", "n_failed"]]
             set    method  n_failed
        0  three      auto         0
        1  three  majority         0
        """
        return build_frame(self._summary_columns(by, ("",)), backend)

    def curve_frame(self, by: Grouping = "kind", *, backend: Backend = "pandas") -> Frame:
        """Return the figures of `summary_frame` at each point of each curve.

        Parameters
        ----------
        by : {"kind", "family", "set"}
            What a row pools. The first kind is "all".
        backend : {"pandas", "polars", "pyarrow"}
            The library of the frame, which must be installed.

        Returns
        -------
        frame
            It also has the columns curve, which is "labels_per_task" or "audit_size", and size.

        Examples
        --------
        >>> import dsfast
        >>> sets = {"three": dsfast.simulate.one_coin(500, 3, [0.95, 0.7, 0.6])}
        >>> found = dsfast.benchmark(sets, ["auto"], labels_per_task=[1, 2], progress=False)
        >>> found.curve_frame()["size"].tolist()
        [1, 1, 2, 2]
        """
        return build_frame(self._summary_columns(by, CURVES), backend)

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

        Examples
        --------
        >>> import dsfast
        >>> sets = {"three": dsfast.simulate.one_coin(500, 3, [0.95, 0.7, 0.6])}
        >>> found = dsfast.benchmark(sets, ["auto"], labels_per_task=[1, 2], progress=False)
        >>> "<svg" in found.to_html()
        True
        """
        return Report(self._summary).page(str(title))

    def _run_columns(self) -> dict[str, Any]:
        names = (
            "kind",
            "family",
            *Cell._fields,
            *METRICS,
            "coverage",
            "n_scored",
            "seconds",
            "n_iter",
            "error",
            "note",
        )
        return _columns(self._summary.runs, names)

    def _summary_columns(self, by: str, curves: tuple[str, ...]) -> dict[str, Any]:
        summary, levels = self._summary, ("kind", "family", "set")
        depth = levels.index(one_of(by, "by", levels))
        rows = [
            row
            for curve in curves
            for row in (summary.kinds, summary.families, summary.sets)[depth](curve)
        ]
        place = (
            *levels[: depth + 1],
            *("curve", "size") * (curves == CURVES),
            "method",
            "n_sets",
            "n_failed",
        )
        return _columns(rows, (*place, *METRICS, "coverage", *_PAIRED, "seconds"))

    def _repr_html_(self) -> str:
        return html_frame(self.to_html())

    def __repr__(self) -> str:
        return Report(self._summary).text()


def _columns(rows: list[Row], names: tuple[str, ...]) -> dict[str, Any]:
    columns = {x: [np.nan if row.get(x) is None else row[x] for row in rows] for x in names}
    return {
        x: np.array(y, object if y and isinstance(y[0], str) else None) for x, y in columns.items()
    }
