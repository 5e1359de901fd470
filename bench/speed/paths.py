"""The default, the steps, prediction and diagnosis, in units of one SciPy iteration."""

from functools import partial
from operator import itemgetter

import baselines
import numpy as np
from pages import table
from workloads import workload

import dsfast
from dsfast import steps

from .timing import best_times, ms

N_SEEDS = 30


def round_of_steps(labels, n_classes):
    accuracy = np.full(1000, 0.8)
    proba = steps.e_step(*labels, accuracy=accuracy, n_classes=n_classes).proba

    def run():
        steps.m_step(*labels, proba, out=accuracy)
        steps.e_step(*labels, accuracy=accuracy, out=proba)

    return run


def diagnosis_on_seed(unit, seed):
    """Its seconds and units. On some seeds, two workers share enough tasks to be tested."""
    votes = dsfast.LabelMatrix.from_triples(*workload(4, seed=seed))
    result = dsfast.aggregate(votes)
    own, one = best_times(lambda: str(dsfast.diagnose(votes, result)), unit)
    return own, own / one


def measure():
    four, two = workload(4), workload(2)
    votes, binary = (dsfast.LabelMatrix.from_triples(*triples) for triples in (four, two))
    result = dsfast.aggregate(votes)
    paths = {
        "The unit": partial(baselines.DawidSkene(*four).fit, 1),
        f"The default on W(4), {result.n_iter} iterations": lambda: dsfast.aggregate(votes).labels,
        "Its `predict` on W(4)": lambda: result.model.predict(votes).labels,
        "`diagnose` of it, with the summary": lambda: str(dsfast.diagnose(votes, result)),
        "A round of the steps on W(4), as a `LabelMatrix`": round_of_steps([votes], 4),
        "The same on arrays": round_of_steps(votes.to_csr(), 4),
        "The same on arrays of W(2)": round_of_steps(binary.to_csr(), 2),
        "SciPy's one-coin iteration on W(2)": partial(baselines.TwoClassOneCoin(*two).fit, 1),
    }
    seconds = best_times(*paths.values(), rounds=9)
    rows = [[name, ms(t), f"{t / seconds[0]:.2f}"] for name, t in zip(paths, seconds, strict=True)]
    worst, units = max(
        map(partial(diagnosis_on_seed, paths["The unit"]), range(N_SEEDS)), key=itemgetter(1)
    )
    rows.insert(4, [f"The same on the worst of {N_SEEDS} seeds", ms(worst), f"{units:.2f}"])
    return table(["Path", "ms", "Units"], rows)
