"""Encoding, one iteration and a whole fit, beside SciPy and crowd-kit: python -m pytest bench

These are for watching a change. The docs' figures come from performance.py.
"""

from functools import cache

import baselines
import numpy as np
import pytest
from crowdkit.aggregation import DawidSkene
from workloads import as_frame, workload

import dsfast

N_ITER = 20
triples_of = cache(workload)


def fit(votes, method, n_iter):
    return dsfast.aggregate(
        votes, method, max_iter=n_iter, tol=0, init="votes" if method == "projected_em" else None
    )


@pytest.mark.parametrize("text", [False, True], ids=["integers", "strings"])
@pytest.mark.parametrize("encode", [dsfast.LabelMatrix.from_frame, baselines.encode])
def test_encoding(benchmark, encode, text):
    benchmark.group = f"encoding a million {'strings' if text else 'integers'}"
    assert benchmark(encode, as_frame(triples_of(4), text)) is not None


@pytest.mark.parametrize("n_classes", [2, 4, 8])
@pytest.mark.parametrize("method", ["dawid_skene", "projected_em"])
@pytest.mark.parametrize("runner", ["scipy", *dsfast.available_instruction_sets()])
def test_one_iteration(benchmark, runner, method, n_classes):
    """Each round is one iteration of a fit that is under way."""
    benchmark.group = f"one iteration of {method} on W({n_classes})"
    triples = triples_of(n_classes)
    if runner == "scipy":
        assert np.isfinite(benchmark(baselines.baseline(method, triples).fit, 1)).all()
        return
    from dsfast._em.method import Run
    from dsfast._em.shards import LocalShards
    from dsfast._methods.registry import create_method

    dsfast.set_instruction_set(runner)
    votes = dsfast.LabelMatrix.from_triples(*triples)
    started = fit(votes, method, 1)
    run = Run(
        "votes", started.model._parts.stats["confusion" if method == "dawid_skene" else "correct"]
    )
    shards = LocalShards(votes._coded.rows)
    benchmark(create_method(method, {}, votes.classes).iterate, shards, run)
    assert run.history[-1] >= started.history[0]


@pytest.mark.parametrize("runner", ["crowd-kit", "scipy", "dawid_skene", "projected_em", "auto"])
def test_whole_fit(benchmark, runner):
    benchmark.group = f"frame to labels on W(4), {N_ITER} iterations"
    frame = as_frame(triples_of(4))

    def labels():
        if runner == "crowd-kit":
            return DawidSkene(N_ITER, tol=-np.inf).fit_predict(frame).to_numpy()
        if runner == "scipy":
            return baselines.DawidSkene(*frame.to_numpy().T).fit(N_ITER).argmax(axis=1)
        return fit(frame, runner, N_ITER).labels

    found = benchmark.pedantic(labels, rounds=1 if runner == "crowd-kit" else 5)
    agreement = (found == dsfast.aggregate(frame, "majority").labels).mean()
    benchmark.extra_info["agreement with majority"] = agreement
    assert agreement > 0.85


@pytest.mark.parametrize(
    ("method", "n_classes"), [("dawid_skene", 4), ("projected_em", 2), ("projected_em", 4)]
)
def test_the_baselines_do_the_same_arithmetic(method, n_classes):
    triples = workload(n_classes, n_tasks=2000, n_workers=50)
    theirs = baselines.baseline(method, triples).fit(5)
    options = {"init": "votes"} if method == "projected_em" else {"class_prior": [0.25] * 4}
    ours = dsfast.aggregate(
        dsfast.LabelMatrix.from_triples(*triples), method, max_iter=5, tol=0, **options
    )
    np.testing.assert_allclose(
        ours.proba[:, 1] if n_classes == 2 else ours.proba, theirs, atol=1e-9
    )
