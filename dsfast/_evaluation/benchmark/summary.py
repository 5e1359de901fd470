"""From the cells' outcomes to means and paired intervals: by set, by family, and over families."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..._utils.types import Floats
from .cells import Cell, Outcome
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

Row = dict[str, Any]


class Summary:
    """Each table is a list of rows. A gain is the metric less the baseline's, where both ran."""

    def __init__(self, metric: str, baseline: str) -> None:
        self.metric, self.baseline = metric, baseline
        self.runs: list[Row] = []
        self._by_set: list[Row] = []

    def add_set(self, outcomes: dict[Cell, Outcome]) -> None:
        """All the cells of one set."""
        seeds: dict[tuple[str, int, str], dict[int, Outcome]] = defaultdict(dict)
        for cell, outcome in outcomes.items():
            kind, family = groups_of(cell.set)
            place = {"kind": kind, "family": family, "set": cell.set}
            self.runs.append(
                place
                | cell._asdict()
                | outcome.figures
                | {"error": outcome.error, "note": outcome.note}
            )
            if not outcome.error:
                seeds[cell[2:]][cell.seed] = outcome
        for (curve, size, method), own in seeds.items():
            row: Row = place | {"curve": curve, "size": size, "method": method}
            row |= {x: _mean(o.figures.get(x) for o in own.values()) for x in _MEANS}
            row["seconds"] = float(np.median([x.figures["seconds"] for x in own.values()]))
            row["n_sets"] = int(not math.isnan(row[self.metric]))
            row["n_failed"] = sum(cell[2:] == (curve, size, method) for cell in outcomes) - len(own)
            base = seeds.get((curve, size, self.baseline), {})
            self._by_set.append(row | self._gain([(own[x], base[x]) for x in own if x in base]))

    def _gain(self, pairs: list[tuple[Outcome, Outcome]]) -> Row:
        """Its interval is over the tasks, and so only for accuracy."""
        gain = _mean(
            a.figures.get(self.metric, math.nan) - b.figures.get(self.metric, math.nan)
            for a, b in pairs
        )
        margin, better = math.nan, METRICS[self.metric] * gain
        by_task = [
            a.right - b.right
            for a, b in pairs
            if a.right is not None and b.right is not None and a.right.shape == b.right.shape
        ]
        if self.metric == "accuracy" and len({len(x) for x in by_task}) == 1:
            margin = _margin(np.mean(by_task, axis=0))
        tally = {"wins": int(better > 1e-9), "losses": int(better < -1e-9), "worst": gain}
        return {"gain": gain, "gain_low": gain - margin, "gain_high": gain + margin} | tally

    def sets(self, curve: str = "") -> list[Row]:
        return [row for row in self._by_set if row["curve"] == curve]

    def families(self, curve: str = "") -> list[Row]:
        return self._pooled(self.sets(curve), lambda row: {x: row[x] for x in ("kind", "family")})

    def kinds(self, curve: str = "") -> list[Row]:
        """Over all the families, and then over those of each kind, if there are several."""
        families = self.families(curve)
        rows = self._pooled(families, lambda row: {"kind": ALL})
        if len({row["kind"] for row in families}) > 1:
            rows += self._pooled(families, lambda row: {"kind": row["kind"] or "other"})
        return rows

    def _pooled(self, rows: list[Row], place: Callable[[Row], Row]) -> list[Row]:
        groups = defaultdict(list)
        for row in rows:
            key = place(row) | {x: row[x] for x in ("curve", "size", "method")}
            groups[tuple(key.items())].append(row)
        return [dict(key) | self._pool(group) for key, group in groups.items()]

    def _pool(self, rows: list[Row]) -> Row:
        pooled = {
            x: sum(row[x] for row in rows)
            for x in ("n_sets", "n_failed", "seconds", "wins", "losses")
        }
        pooled |= {x: _mean(row[x] for row in rows) for x in (*_MEANS, "gain")}
        paired = [row for row in rows if not math.isnan(row["gain"])]
        ends = [paired[0]["gain_low"], paired[0]["gain_high"]] if paired else [math.nan] * 2
        if len(paired) > 1:
            margin = _margin(np.array([row["gain"] for row in paired]))
            ends = [pooled["gain"] - margin, pooled["gain"] + margin]
        worst = min(
            (row["worst"] for row in paired),
            key=lambda x: METRICS[self.metric] * x,
            default=math.nan,
        )
        return pooled | {"gain_low": ends[0], "gain_high": ends[1], "worst": worst}


def _mean(values: Iterable[float | None]) -> float:
    known = [value for value in values if value is not None and not math.isnan(value)]
    return math.fsum(known) / len(known) if known else math.nan


def _margin(values: Floats) -> float:
    """Half of Student's 95% interval for their mean."""
    from scipy.special import stdtrit

    size = len(values)
    return (
        float(stdtrit(size - 1, 0.975) * values.std(ddof=1) / math.sqrt(size))
        if size > 1
        else math.nan
    )
