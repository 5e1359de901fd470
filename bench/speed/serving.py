"""The time to score one task."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter_ns

import numpy as np
from pages import table
from workloads import as_frame, workload

import dsfast

N_CALLS = 50_000
ROOT = Path(__file__).parents[2]


def fitted_models():
    frame = as_frame(workload(4, n_tasks=20_000), text=True)
    # Some workers are biased, so that they have matrices of their own.
    biased = frame["worker"].str.endswith(("0", "1", "2")) & (frame["label"] == "label-1")
    frame.loc[biased, "label"] = "label-0"
    fits = {f"`{m}`": dsfast.aggregate(frame, m) for m in ("auto", "dawid_skene", "projected_em")}
    answers = fits["`auto`"].task_frame().set_index("task")["label"]  # which stand for a truth
    fits["`auto`, audited"] = dsfast.aggregate(frame, audit=answers[dsfast.draw_audit(frame, 100)])
    return {name: result.model for name, result in fits.items()}


def largest_models():
    """Each of the million workers has five labels on average."""
    crowd = as_frame(workload(4, n_tasks=1_000_000, n_workers=1_000_000), text=True)
    classes = as_frame(workload(1000, n_tasks=20_000), text=True)
    frames = {"`auto`, a million workers": crowd, "`auto`, 1,000 classes": classes}
    return {name: dsfast.aggregate(frame).model for name, frame in frames.items()}


def in_c():
    rows = []
    with TemporaryDirectory() as folder:

        def run(*command):
            return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout

        run("cmake", "-S", ROOT / "csrc", "-B", ".")
        run("cmake", "--build", ".", "--target", "dsfast_static")
        run("cc", "-O2", f"-I{ROOT}/csrc/library", ROOT / "bench/score.c", "libdsfast.a", "-lm")
        for name, model in (fitted_models() | largest_models()).items():
            model.save(path := Path(folder, "model"))
            load, *scoring = map(float, run("./a.out", path).split())
            times = [f"{1e9 * seconds:.0f}" for seconds in scoring]
            rows.append([name, f"{path.stat().st_size / 1e3:,.0f}", f"{1e3 * load:.1f}", *times])
    calls = "`dsfast_score`, ns", "In a batch, ns", "From names, ns"
    return table(["Model", "File, kB", "Loading, ms", *calls], rows)


def measure():
    rng, rows = np.random.default_rng(0), []
    requests = [
        (
            [f"worker-{w}" for w in rng.choice(1000, 5, replace=False)],
            [f"label-{k}" for k in rng.integers(4, size=5)],
        )
        for _ in range(N_CALLS)
    ]
    available = [f"worker-{w}" for w in range(5)]
    for name, model in fitted_models().items():

        def advise(workers, labels, model=model):
            return model.advise(workers, labels, available, confidence=1.0)

        def through_a_matrix(workers, labels, model=model):
            return model.predict(
                dsfast.LabelMatrix.from_triples(["task"] * 5, workers, labels)
            ).labels

        row = [name]
        for call in (model.predict_one, advise, through_a_matrix):
            times = []
            for workers, labels in requests:
                started = perf_counter_ns()
                call(workers, labels)
                times.append(perf_counter_ns() - started)
            row += [f"{ns / 1000:.1f}" for ns in np.percentile(times, [50, 99])]
        rows.append(row)
    calls = "`predict_one`", "`advise`", "`from_triples` and `predict`"
    headings = [heading for call in calls for heading in (f"{call}, median", "99th")]
    return table(["Microseconds", *headings], rows)
