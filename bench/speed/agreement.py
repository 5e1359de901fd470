"""Krippendorff's alpha, against the krippendorff package."""

from functools import partial

import krippendorff
import numpy as np
from pages import table

import dsfast

from .timing import best_times, ms


def ours(cells, level):
    return dsfast.agreement(dsfast.LabelMatrix.from_dense(cells.T, ordered=True), level).alpha


def measure():
    rng, rows = np.random.default_rng(0), []
    for n_tasks, n_workers, n_each, n_classes, level in [
        (200, 3, 3, 5, "ordinal"),
        (200_000, 5, 5, 5, "nominal"),
        (200_000, 5, 5, 5, "ordinal"),
        (20_000, 1000, 5, 5, "ordinal"),
        (5000, 10, 10, 101, "interval"),
    ]:
        truth = rng.integers(n_classes, size=n_tasks)
        cells = (truth + rng.normal(0, n_classes / 5, (n_workers, n_tasks))).round()
        cells = cells.clip(0, n_classes - 1)
        cells[rng.random(cells.shape).argsort(axis=0) >= n_each] = np.nan
        theirs = partial(krippendorff.alpha, cells, level_of_measurement=level)
        built = partial(dsfast.agreement, dsfast.LabelMatrix.from_dense(cells.T), level)
        gap = abs(theirs() - ours(cells, level))
        rival, *own = best_times(theirs, partial(ours, cells, level), built)
        name = f"{n_tasks:,} x {n_workers:,}, {n_each} per task, {n_classes} {level}"
        rows.append([name, ms(rival), *(f"{ms(x)} ({rival / x:,.1f}x)" for x in own), f"{gap:.0e}"])
    headings = ["krippendorff, ms", "From the array", "From a LabelMatrix", "Difference"]
    return table(["Tasks x workers, classes", *headings], rows)
