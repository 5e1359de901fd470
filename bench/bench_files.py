"""A CSV file to written labels: the command against a script, and at ten times the rows.

    python bench/bench_files.py [--rows 1000000] [--repeats 3]

Each run is a fresh process, so start-up counts on both sides. The script needs crowd-kit.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

LABELS_PER_TASK = 5
SCRIPT = """
import sys
import pandas as pd
from crowdkit.aggregation import DawidSkene
DawidSkene().fit_predict(pd.read_csv(sys.argv[1])).to_csv(sys.argv[2])
"""


def write_labels(path, n_rows, style):
    import numpy as np
    from workloads import workload

    triples = np.stack(workload(4, n_tasks=n_rows // LABELS_PER_TASK), axis=1)
    if style == "shuffled":
        np.random.default_rng(0).shuffle(triples)
    line = '"task-%d","worker-%d","label-%d"\n'
    line = line if style == "quoted" else line.replace('"', "")
    with open(path, "w") as file:
        file.write("task,worker,label\n")
        for part in np.array_split(triples, len(triples) // 100_000 + 1):
            file.write(line * len(part) % tuple(part.ravel().tolist()))


def prepare(path, n_rows, style):
    # In another process, because a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_labels, path, n_rows, style).result()


def measure(arguments, repeats):
    """The least seconds of several runs, and that run's peak memory in MB."""
    runs = []
    for _ in range(repeats):
        started = time.perf_counter()
        child = subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE, text=True)
        errors = child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            sys.exit(errors)
        runs.append((seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)))
    return min(runs)


def agreement(one, other):
    """The share of tasks to which two outputs give the same label."""
    with open(one) as first, open(other) as second:
        answers = [dict(line.strip().split(",")[:2] for line in file) for file in (first, second)]
    del answers[0]["task"]
    return sum(answers[1][task] == label for task, label in answers[0].items()) / len(answers[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        labels, ours, theirs = (Path(folder, f"{name}.csv") for name in ("in", "ours", "theirs"))
        command = ["-m", "dsfast", "aggregate", labels, "-o", ours]
        small = {}
        print(f"About {args.rows:,} rows. Target: at most 0.33 of the script's time.")
        for style in ("by task", "shuffled", "quoted"):
            prepare(labels, args.rows, style)
            small[style] = seconds, memory = measure(command, args.repeats)
            their_seconds, their_memory = measure(["-c", SCRIPT, labels, theirs], args.repeats)
            with ProcessPoolExecutor(1) as pool:
                same = pool.submit(agreement, ours, theirs).result()
            print(
                f"  {style:9} dsfast {seconds:.2f} s, {memory:,.0f} MB; pandas and crowd-kit "
                f"{their_seconds:.2f} s, {their_memory:,.0f} MB; ratio "
                f"{seconds / their_seconds:.2f}; same label on {same:.1%} of tasks"
            )
        print(f"About {10 * args.rows:,} rows. Target: at most 12 times the time and memory.")
        for style in ("by task", "shuffled"):
            prepare(labels, 10 * args.rows, style)
            seconds, memory = measure(command, 1)
            print(
                f"  {style:9} dsfast {seconds:.2f} s ({seconds / small[style][0]:.1f}x), "
                f"{memory:,.0f} MB ({memory / small[style][1]:.1f}x)"
            )


if __name__ == "__main__":
    main()
