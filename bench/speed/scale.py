"""Threads, growth, memory, import time and Dask."""

import compileall
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from pages import table
from workloads import as_frame, workload

import dsfast

from .timing import best_times, ms, python

METHODS = {
    "auto": {},
    "dawid_skene": {"max_iter": 20, "tol": 0},
    "projected_em": {"max_iter": 20, "tol": 0},
}

WRITE = """
import sys, numpy, workloads
for at, column in enumerate(workloads.workload(2, n_tasks=20_000_000)):
    numpy.save(f"{sys.argv[1]}/{at}.npy", column.astype("int64"))
"""
PEAK = """
import resource, sys, time
import numpy as np, dsfast
def peak():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
columns = [np.load(f"{sys.argv[1]}/{at}.npy") for at in range(3)]
before, started = peak(), time.perf_counter()
result = dsfast.aggregate(dsfast.LabelMatrix.from_triples(*columns), sys.argv[2])
result.labels
print((peak() - before) / len(columns[0]), time.perf_counter() - started, result.n_iter)
"""


def from_arrays(triples, method):
    votes = dsfast.LabelMatrix.from_triples(*triples)
    return dsfast.aggregate(votes, method, **METHODS[method]).labels


def labels_of(*fits):
    """All at once, each on a thread of its own."""
    with ThreadPoolExecutor(len(fits)) as pool:
        return list(pool.map(lambda fit: fit().labels, fits))


def threads_and_growth():
    small, large = workload(4), workload(4, n_tasks=2_000_000)
    votes, rows = dsfast.LabelMatrix.from_triples(*large), []
    for method, options in METHODS.items():
        one, two = (
            partial(dsfast.aggregate, votes, method, n_threads=n, **options) for n in (1, 2)
        )
        serial, parallel, unrelated, few, many = best_times(
            partial(labels_of, one),
            partial(labels_of, two),
            partial(labels_of, one, one),
            partial(from_arrays, small, method),
            partial(from_arrays, large, method),
        )
        result = one()
        same = "yes" if result.proba.tobytes() == two().proba.tobytes() else "NO"
        rows.append(
            [
                f"`{method}`",
                result.n_iter,
                ms(serial),
                f"**{serial / parallel:.2f}x**",
                f"{2 * serial / unrelated:.2f}x",
                same,
                f"**{many / few:.1f}x**",
            ]
        )
    headings = [
        "Iterations",
        "One thread, ms",
        "Two threads",
        "Two unrelated fits",
        "Same bits",
        "Time against a million",
    ]
    return table(["Ten million labels, 4 classes", *headings], rows)


def memory():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        # Another process writes the input, since a child starts with its parent's peak.
        python(WRITE, folder)
        for method in METHODS:
            per_label, seconds, n_iter = map(float, python(PEAK, folder, method).split())
            rows.append([f"`{method}`", int(n_iter), f"{seconds:.1f}", f"**{per_label:.1f}**"])
    return table(
        ["100 million labels, 2 classes", "Iterations", "Seconds", "Peak bytes per label"], rows
    )


def import_time():
    compileall.compile_dir(Path(dsfast.__file__).parent, quiet=1)  # as installing it does
    # Both are timed in one process: between processes, NumPy's time varies by more than ours.
    clock = (
        "from time import perf_counter as now; "
        "a = now(); import numpy; b = now(); {}; print(b - a, now() - b)"
    )
    rows = []
    for statement in ("import dsfast", "from dsfast import aggregate"):
        times = [list(map(float, python(clock.format(statement)).split())) for _ in range(15)]
        rows.append([f"`{statement}`", *map(ms, np.min(times, axis=0))])
    return table(["In a new process", "NumPy's import, ms", "Then this, ms"], rows)


def on_dask():
    import dask.dataframe as dd
    import pandas as pd
    from distributed import Client

    rows, options = [], {"method": "dawid_skene", **METHODS["dawid_skene"]}
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        for n_tasks in (200_000, 4_000_000):
            with tempfile.TemporaryDirectory() as folder:
                frame = as_frame(workload(4, n_tasks)).sample(
                    frac=1, random_state=0, ignore_index=True
                )
                for at, part in enumerate(np.array_split(frame.index, 4)):
                    frame.loc[part].to_parquet(f"{folder}/{at}.parquet", index=False)
                local, spread = best_times(
                    lambda: (
                        dsfast.aggregate(pd.read_parquet(folder), n_threads=2, **options).labels
                    ),
                    lambda: dsfast.dask.aggregate(dd.read_parquet(folder), **options),
                    rounds=2,
                )
            rows.append(
                [f"{len(frame):,}", f"{local:.2f}", f"{spread:.2f}", f"{spread / local:.1f}x"]
            )
    return table(
        ["Labels", "One process, two threads, s", "Two Dask workers, s", "Dask takes"], rows
    )
