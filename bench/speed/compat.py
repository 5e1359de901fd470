"""The drop-in classes against crowd-kit's: fit_predict at their defaults, on real sets."""

from functools import partial
from statistics import geometric_mean

import numpy as np
from crowdkit import aggregation
from crowdkit.aggregation.classification import wawa
from pages import table

from dsfast.compat import crowdkit

from .timing import best_times

# crowd-kit's Wawa asks scikit-learn whether it is fitted, which recent versions cannot answer.
wawa.check_is_fitted = lambda *args, **kwargs: None

# On larger sets, crowd-kit's OneCoinDawidSkene takes minutes.
MOST_LABELS = {"OneCoinDawidSkene": 50_000}


def race(name, frame):
    """The speed ratio, the labels that differ apart from ties, and whether the iterations match."""
    theirs, ours = getattr(aggregation, name)(), getattr(crowdkit, name)()
    runs = [partial(model.fit_predict, frame) for model in (theirs, ours)]
    their_time, our_time = best_times(*runs, rounds=2 if "Skene" in name else 5)
    top = np.sort(theirs.probas_.to_numpy(), axis=1)
    differ = (ours.labels_ != theirs.labels_) & (top[:, -1] - top[:, -2] > 1e-9)
    n_iter = [len(getattr(model, "loss_history_", [])) for model in (theirs, ours)]
    return their_time / our_time, differ.sum(), n_iter[0] == n_iter[1]


def measure(sets):
    rows = []
    for name in crowdkit.__all__ if sets else ():
        frames = [f for f, _ in sets.values() if len(f) <= MOST_LABELS.get(name, np.inf)]
        ratios, differ, same = zip(*(race(name, frame) for frame in frames), strict=True)
        speed = f"**{geometric_mean(ratios):.0f}x**", f"{min(ratios):.0f}x"
        rows.append([f"`{name}`", len(frames), sum(same), sum(differ), *speed])
    headings = ["Sets", "With equal iterations", "Labels that differ, ties apart"]
    return table(["Class", *headings, "Geometric mean", "Least"], rows)
