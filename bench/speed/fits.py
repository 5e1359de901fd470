"""From a frame to labels: encoding, and whole fits against crowd-kit."""

from functools import partial
from statistics import geometric_mean

import baselines
import numpy as np
from crowdkit.aggregation import DawidSkene
from pages import table
from workloads import as_frame, workload

import dsfast

from .timing import best_times, ms

N_ITER = 20
LARGE = 50_000


def encoding():
    integers, strings = as_frame(workload(4)), as_frame(workload(4), text=True)
    frames = {
        "integers": integers,
        "integers far apart": integers * 999_999_937,
        "strings": strings,
        "strings as Python objects": strings.astype(object),
    }
    rows = []
    for name, frame in frames.items():
        for order, rows_of in (
            ("by task", frame),
            ("shuffled", frame.sample(frac=1, random_state=0)),
        ):
            theirs, ours = best_times(
                partial(baselines.encode, rows_of), partial(dsfast.LabelMatrix.from_frame, rows_of)
            )
            rows.append([f"{name}, {order}", ms(theirs), ms(ours), f"**{theirs / ours:.1f}x**"])
    return table(["A million rows", "pandas and SciPy, ms", "dsfast, ms", "Ratio"], rows)


def against_crowd_kit(sets, ratios):
    rows, found = [], []

    def race(name, frame, their_model, our_fit, rounds):
        theirs, ours = best_times(
            partial(their_model.fit_predict, frame), lambda: our_fit().labels, rounds=rounds
        )
        iterations = f"{len(their_model.loss_history_)} and {our_fit().n_iter}"
        ratio = theirs / ours
        rows.append([name, f"{len(frame):,}", iterations, ms(theirs), ms(ours), f"{ratio:.0f}x"])
        return ratio

    for name, (frame, _) in sets.items():
        found.append(race(name, frame, DawidSkene(), partial(dsfast.aggregate, frame), 3))
    if found:
        ratios[f"default method, mean of {len(found)} real sets"] = mean = geometric_mean(found)
        large = [
            x for x, (frame, _) in zip(found, sets.values(), strict=True) if len(frame) > LARGE
        ]
        if large:
            ratios[f"the {len(large)} with over {LARGE:,} labels"] = geometric_mean(large)
        ratios["its slowest set"] = min(found)
        rows.append(["**geometric mean**", "", "", "", "", f"**{mean:.0f}x**"])
    frame = as_frame(workload(4), text=True)
    ours = partial(dsfast.aggregate, frame, "dawid_skene", max_iter=N_ITER, tol=0)
    ratios["dawid_skene, a million strings"] = race(
        "`dawid_skene` on W(4), strings", frame, DawidSkene(N_ITER, tol=-np.inf), ours, 2
    )
    return table(["Set", "Labels", "Iterations", "crowd-kit, ms", "dsfast, ms", "Ratio"], rows)
