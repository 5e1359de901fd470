"""A CSV file to a LabelMatrix, and to written labels."""

import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from pages import table

import dsfast

from .timing import best_times, ms, python

SCRIPT = """
import sys
import pandas as pd
from crowdkit.aggregation import DawidSkene
DawidSkene().fit_predict(pd.read_csv(sys.argv[1])).to_csv(sys.argv[2])
"""
WRITE = """
import sys, numpy, workloads
path, n_tasks, style = sys.argv[1:]
triples = numpy.stack(workloads.workload(4, int(n_tasks)), axis=1)
if style == "shuffled":
    numpy.random.default_rng(0).shuffle(triples)
line = '"task-%d","worker-%d","label-%d"\\n'.replace('"', '"' * (style == "quoted"))
if style == "integers":
    line = "%d,%d,%d\\n"
with open(path, "w") as file:
    file.write("task,worker,label\\n")
    for part in numpy.array_split(triples, 100):
        file.write(line * len(part) % tuple(part.ravel().tolist()))
"""
# A child's peak starts at its parent's, so a small process stands between.
PEAK = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(*arguments):
    """The seconds and the peak megabytes."""
    started = perf_counter()
    peak = float(python(PEAK, *arguments))
    return perf_counter() - started, peak / (1e6 if sys.platform == "darwin" else 1e3)


def measure():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        labels, answers = Path(folder, "labels.csv"), Path(folder, "answers.csv")
        command = "-m", "dsfast", "aggregate", labels, "-o", answers
        for style in ("by task", "shuffled", "quoted"):
            python(WRITE, labels, "200000", style)
            turns = [(run(*command), run("-c", SCRIPT, labels, answers)) for _ in range(2)]
            (ours, memory), (theirs, _) = map(min, zip(*turns, strict=True))
            python(WRITE, labels, "2000000", style)
            large, large_memory = run(*command)
            growth = f"{large / ours:.1f}x the time, {large_memory / memory:.1f}x the memory"
            rows.append(
                [style, f"{theirs:.1f}", f"{ours:.2f}", f"**{theirs / ours:.1f}x**", growth]
            )
    return table(["A million rows", "Script, s", "dsfast, s", "Ratio", "At ten million"], rows)


def reading():
    def by_pandas():
        return dsfast.LabelMatrix.from_frame(pd.read_csv(labels))

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        labels = Path(folder, "labels.csv")
        for style in ("by task", "shuffled", "quoted", "integers"):
            python(WRITE, labels, "200000", style)
            theirs, ours = best_times(by_pandas, lambda: dsfast.read(labels), rounds=9)
            rows.append([style, ms(theirs), ms(ours), f"**{ours / theirs:.2f}x**"])
    return table(["A million rows", "pandas and `from_frame`, ms", "`read`, ms", "It takes"], rows)


def growth():
    def questions(n_rows, n_columns, suffix):
        cells = np.random.default_rng(0).integers(3, size=(n_rows, n_columns))
        frame = pd.DataFrame(cells).add_prefix("q")
        frame = frame.assign(task=frame.index // 3, worker=frame.index % 3)
        path = Path(folder, f"{n_rows}-{n_columns}.{suffix}")
        getattr(frame, f"to_{suffix}")(path, index=False)
        return lambda: dsfast.read_questions(path)

    sizes = {
        "CSV, from 100,000 rows": [(10**5, 1, "csv"), (10**6, 1, "csv")],
        "CSV, from 80 questions": [(300, 80, "csv"), (300, 800, "csv")],
        "Parquet, from 200 questions": [(300, 200, "parquet"), (300, 2000, "parquet")],
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, pair in sizes.items():
            small, large = best_times(*(questions(*size) for size in pair), rounds=3)
            rows.append([name, ms(small), ms(large), f"**{large / small:.1f}x**"])
    return table(["`read_questions`", "ms", "At ten times the size, ms", "It takes"], rows)
