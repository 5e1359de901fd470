"""Running every cell of a benchmark, and what that returns."""

import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from itertools import product
from typing import Any

import numpy as np

from .._utils.checks import one_of, real_number, whole_number
from .._utils.display import html_frame, name
from ..evaluation.entrants import as_entrants
from ..labels.frames import build_frame
from ..methods import METHODS
from ._cells import CURVES, Cell, Outcome, Runner
from ._process import Supervised
from ._report import Report
from ._sets import as_sets, groups_of
from ._summary import ALL, METRICS, Row, Summary

USUAL_METHODS = ("auto", "dawid_skene", "projected_em")
_PAIRED = ("gain", "gain_low", "gain_high", "wins", "losses", "worst")


def benchmark(
    sets: Any,
    methods: Any = USUAL_METHODS,
    *,
    baseline: str = "majority",
    metric: str = "accuracy",
    n_seeds: int = 3,
    labels_per_task: Iterable[int] = (),
    audit_sizes: Iterable[int] = (),
    timeout: float | None = None,
    progress: bool | Callable[[int, int], object] = True,
) -> "Benchmark":
    """Run methods over many data sets, and compare each with a baseline.

    Parameters
    ----------
    sets : a folder as for `read_sets`; a mapping from name to (votes, truth), to a Simulation, or
        to a function from `seed` to either, as `simulate.projects()` is; or a list of those.
        A name "family/set" or "kind/family/set" groups the sets.
    methods : as for `compare`. A function also gets `seed` and `audit` if it has such parameters.
    baseline : the name of one of them, or of one of ours, which is then added
    metric : the field of `Scores` on which gains, wins and curves are measured
    n_seeds : the repeats. A seed draws simulated sets, the curves' samples and random starts.
    labels_per_task : for a curve, the most labels that each task keeps
    audit_sizes : for a curve, the tasks whose truth a method is given as an audit
    timeout : the seconds for one cell. With it, cells run in another process, so that a crash too
        costs only its cell.
    progress : whether to show a bar on a terminal or in a notebook. Or a function, which is called
        with the cells that are done and their total.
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
        raise ValueError("there are no sets")
    if any(groups_of(each)[0] == ALL for each in sets):
        raise ValueError(f"no kind of set may be named {ALL!r}, which stands for all of them")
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

    Its frames are tidy. They have the fields of `Scores`, in which accuracy counts a labelled task
    without an answer as wrong, and `seconds`. `backend` is "pandas", "polars" or "pyarrow".
    """

    def __init__(self, summary: Summary) -> None:
        self._summary = summary

    def run_frame(self, *, backend: str = "pandas") -> Any:
        """A row for each set, seed, point of a curve and method. `error` says why one failed."""
        return build_frame(self._run_columns(), backend)

    def summary_frame(self, by: str = "kind", *, backend: str = "pandas") -> Any:
        """Each method's means, by "set", "family" or "kind". The first kind is "all".

        `gain` is its metric less the baseline's, with the paired 95% interval gain_low to
        gain_high. `wins`, `losses` and `worst` are over sets, and `n_sets` counts those it ran on.
        """
        return build_frame(self._summary_columns(by, ("",)), backend)

    def curve_frame(self, by: str = "kind", *, backend: str = "pandas") -> Any:
        """As `summary_frame`, for each `size` of each `curve`: labels_per_task or audit_size."""
        return build_frame(self._summary_columns(by, CURVES), backend)

    def to_html(self, *, title: str = "Benchmark") -> str:
        """The tables and their plots, as one self-contained page."""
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
