"""One iteration, against SciPy and against the floor."""

from functools import partial

import baselines
from pages import table
from workloads import workload

import dsfast

from .timing import best_times

CASES = [
    ("dawid_skene", "W(2)", {"n_classes": 2}),
    ("dawid_skene", "W(4)", {"n_classes": 4}),
    ("dawid_skene", "W(8)", {"n_classes": 8}),
    ("dawid_skene", "W(100)", {"n_classes": 100}),
    ("dawid_skene", "W(4), skewed", {"n_classes": 4, "shape": "skewed"}),
    (
        "dawid_skene",
        "full, 20,000 x 50",
        {"n_classes": 4, "shape": "full", "n_tasks": 20_000, "n_workers": 50},
    ),
    ("dawid_skene", "full, 1,000 x 1,000", {"n_classes": 4, "shape": "full", "n_tasks": 1000}),
    ("dawid_skene", "tiny, 100 tasks", {"n_classes": 4, "n_tasks": 100, "n_workers": 10}),
    ("projected_em", "W(2)", {"n_classes": 2}),
    ("projected_em", "W(4)", {"n_classes": 4}),
    ("projected_em", "W(8)", {"n_classes": 8}),
    ("projected_em", "W(100)", {"n_classes": 100}),
]
SHORT = 4


def fit(votes, method, instruction_set, n_iter):
    dsfast.set_instruction_set(instruction_set)
    assert dsfast.aggregate(votes, method, max_iter=n_iter, tol=0).n_iter == n_iter


def measure(ratios):
    """Also adds the best instruction set's ratios to `ratios`, for the chart."""
    instruction_sets, rows = dsfast.available_instruction_sets(), []
    for method, name, shape in CASES:
        triples = workload(**shape)
        votes, extra = (
            dsfast.LabelMatrix.from_triples(*triples),
            4 if shape["n_classes"] > 8 else 30,
        )
        fits = [baselines.baseline(method, triples).fit]
        fits += [partial(fit, votes, method, chosen) for chosen in instruction_sets]
        runs = [partial(f, n_iter) for f in fits for n_iter in (SHORT, SHORT + extra)]
        *seconds, floor = (
            1e9
            / votes.n_labels
            * best_times(
                *runs, baselines.floor(method, triples), rounds=3 if shape["n_classes"] > 8 else 9
            )
        )
        scipy, *ours = (
            (long - short) / extra for short, long in zip(seconds[::2], seconds[1::2], strict=True)
        )
        rows.append(
            [
                f"`{method}`, {name}",
                f"{SHORT} and {SHORT + extra}",
                f"{scipy:.1f}",
                *(f"{ns:.2f} (**{scipy / ns:.1f}x**)" for ns in ours),
                f"{floor:.2f}" if votes.n_labels > 10**5 else "-",
            ]
        )
        if name in ("W(2)", "W(4)", "W(8)", "W(100)") and (
            method == "dawid_skene" or name == "W(2)"
        ):
            ratios[f"{method} iteration, {shape['n_classes']} classes"] = scipy / ours[-1]
    return table(["Nanoseconds per label", "Iterations", "SciPy", *instruction_sets, "Floor"], rows)
