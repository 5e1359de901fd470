"""The time to score one task."""

from time import perf_counter_ns

import numpy as np
from pages import table
from workloads import as_frame, workload

import dsfast

N_CALLS = 50_000


def measure():
    frame, rng, rows = (
        as_frame(workload(4, n_tasks=20_000), text=True),
        np.random.default_rng(0),
        [],
    )
    # One worker in three is biased, so that the default uses all of its models.
    biased = frame["worker"].str.endswith(("0", "1", "2")) & (frame["label"] == "label-1")
    frame.loc[biased, "label"] = "label-0"
    requests = [
        (
            [f"worker-{w}" for w in rng.choice(1000, 5, replace=False)],
            [f"label-{k}" for k in rng.integers(4, size=5)],
        )
        for _ in range(N_CALLS)
    ]
    models = {f"`{m}`": dsfast.aggregate(frame, m) for m in ("auto", "dawid_skene", "projected_em")}
    answers = models["`auto`"].task_frame().set_index("task")["label"]  # which stand for a truth
    audit = answers[dsfast.draw_audit(frame, 100)]
    models["`auto`, audited"] = dsfast.aggregate(frame, audit=audit)
    available = [f"worker-{w}" for w in range(5)]
    for name, result in models.items():
        model = result.model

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
