"""How time and memory grow with the number of classes."""

import io
from functools import partial

from pages import table
from workloads import workload

import dsfast

from .timing import best_times, ms, python

SIZES = 10, 32, 33, 100, 1000, 10_000
PEAK = """
import resource, sys, time
import dsfast, workloads
triples, started = workloads.workload(10_000), time.perf_counter()
result = dsfast.aggregate(dsfast.LabelMatrix.from_triples(*triples))
result.labels, result.confidence
unit = 1 if sys.platform == "darwin" else 1024
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
print(peak, time.perf_counter() - started, result.n_iter)
"""


def fitted(triples):
    return dsfast.aggregate(dsfast.LabelMatrix.from_triples(*triples))


def growth():
    crowds, rows = [workload(n_classes, n_tasks=20_000) for n_classes in SIZES], []
    seconds = best_times(*(partial(lambda x: fitted(x).labels, x) for x in crowds), rounds=9)
    for n_classes, triples, own in zip(SIZES, crowds, seconds, strict=True):
        result, file = fitted(triples), io.BytesIO()
        result.model.save(file)
        size = f"{file.tell() / 1e6:.1f}"
        rows.append(
            [f"{n_classes:,}", result.n_iter, ms(own), f"**{own / seconds[0]:.1f}x**", size]
        )
    return table(["Classes", "Iterations", "ms", "Against 10 classes", "The model, MB"], rows)


def memory():
    peak, seconds, n_iter = map(float, python(PEAK).split())
    row = ["`auto`", int(n_iter), f"{seconds:.1f}", f"**{peak / 1e6:,.0f}**"]
    return table(["W(10,000)", "Iterations", "Seconds", "The process's peak, MB"], [row])
