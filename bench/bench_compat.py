"""dsfast.compat.crowdkit against crowd-kit: python bench/bench_compat.py DATA_FOLDER

The folder holds NAME/labels.csv.gz with the columns task, worker and label. Both sides run
`fit_predict(frame)` at their defaults, and the best of several runs counts.
"""

import argparse
import time
from pathlib import Path
from statistics import geometric_mean

import crowdkit.aggregation as theirs
import numpy as np
import pandas as pd
from crowdkit.aggregation.classification import wawa

from dsfast.compat import crowdkit as ours

TIE = 1e-9

# crowd-kit's Wawa asks scikit-learn whether it is fitted, which recent versions cannot answer.
wawa.check_is_fitted = lambda *args, **kwargs: None


def best_time(aggregator, frame, every_attribute, seconds):
    """The least time of at least three runs, and the last model."""
    times = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        model = aggregator()
        model.fit_predict(frame)
        if every_attribute:
            for name in ("probas_", "priors_", "errors_", "skills_"):
                getattr(model, name, None)
        times.append(time.perf_counter() - start)
    return min(times), model


def compare(name, frame, every_attribute, seconds):
    their_time, their = best_time(getattr(theirs, name), frame, every_attribute, seconds)
    our_time, our = best_time(getattr(ours, name), frame, every_attribute, seconds)
    differs = our.labels_ != their.labels_  # pandas refuses this if the tasks' order differs
    top = np.sort(their.probas_.to_numpy(), axis=1)
    return {
        "same labels": 1 - differs.mean(),
        "differ, not tied": (differs & (top[:, -1] - top[:, -2] > TIE)).sum(),
        "largest gap": (our.probas_ - their.probas_).abs().to_numpy().max(),
        "crowd-kit iter": len(getattr(their, "loss_history_", [])),
        "dsfast iter": len(getattr(our, "loss_history_", [])),
        "crowd-kit ms": 1e3 * their_time,
        "dsfast ms": 1e3 * our_time,
        "ratio": their_time / our_time,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--classes", nargs="+", choices=ours.__all__, default=ours.__all__)
    parser.add_argument("--sets", nargs="+", help="the data sets' names (default: all)")
    parser.add_argument("--text", action="store_true", help="turn every column into strings")
    parser.add_argument("--every-attribute", action="store_true", help="time reading them too")
    parser.add_argument("--seconds", type=float, default=0.3, help="to spend on each timing")
    args = parser.parse_args()
    names = args.sets or sorted(path.parent.name for path in args.folder.glob("*/labels.csv.gz"))
    if not names:
        parser.error(f"{args.folder} holds no NAME/labels.csv.gz")
    frames = {
        name: pd.read_csv(args.folder / name / "labels.csv.gz", dtype=str if args.text else None)
        for name in names
    }
    for aggregator in args.classes:
        rows = [compare(aggregator, f, args.every_attribute, args.seconds) for f in frames.values()]
        table = pd.DataFrame(rows, names)
        print(aggregator, table.to_string(float_format="{:.4g}".format), sep="\n")
        print(
            f"geometric mean {geometric_mean(table.ratio):.1f}x, least {table.ratio.min():.1f}x; "
            f"{table['differ, not tied'].sum()} labels differ apart from ties\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
