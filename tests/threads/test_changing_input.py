"""Input that another thread changes during a call gives some answer or an error, never a crash.

The lists get new objects, so that a reference which was only borrowed would soon point at freed
memory.
"""

import warnings
from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from helpers import random_triples
from numpy.testing import assert_allclose
from racing import meanwhile

import dsfast
from dsfast import LabelMatrix

# RuntimeError is Python's own, for a dict that changes size, and NumPy's for an array.
REFUSALS = ValueError, LookupError, RuntimeError


def names(prefix, numbers):
    return [f"{prefix}{number}" for number in numbers]


def churn(values, prefix, numbers):
    """Replace each value with an equal one, and for a moment drop half of them."""
    half = len(numbers) // 2
    for at, value in enumerate(names(prefix, numbers)):
        values[at] = value
    del values[half:]
    values.extend(names(prefix, numbers[half:]))


def outcomes(call, change, n_calls):
    """Those of the calls that were not refused. The last comes after the changes have ended."""
    found = []
    with warnings.catch_warnings(action="ignore"), meanwhile(change):
        for _ in range(n_calls):
            with suppress(*REFUSALS):
                found.append(call())
    return [*found, call()]


def assert_distributions(results):
    for result in results:
        assert_allclose(np.sum(result.proba, axis=-1), 1)


def test_lists_of_labels():
    numbers = [column.tolist() for column in random_triples(0, n_tasks=500)[:3]]
    columns = list(map(names, "twc", numbers))
    expected = dsfast.aggregate(LabelMatrix.from_triples(*columns), "wawa").proba
    results = outcomes(
        lambda: dsfast.aggregate(LabelMatrix.from_triples(*columns), "wawa"),
        lambda: list(map(churn, columns, "twc", numbers)),
        200,
    )
    assert_distributions(results)
    assert_allclose(results[-1].proba, expected)


@pytest.mark.parametrize("call", ["predict_one", "advise"])
def test_the_lists_of_one_task(call):
    columns = map(names, "twc", random_triples(0)[:3])
    model = dsfast.aggregate(LabelMatrix.from_triples(*columns)).model
    numbers = list(range(14)), [0, 1] * 7
    workers, labels = lists = list(map(names, "wc", numbers))

    def answer():
        if call == "advise":
            return model.advise(workers, labels, workers, confidence=1.0).answer
        return model.predict_one(workers, labels)

    expected = answer()
    answers = outcomes(answer, lambda: list(map(churn, lists, "wc", numbers)), 5000)
    assert_distributions(answers)
    assert answers[-1] == expected


def test_a_dict_of_gold():
    tasks, workers, labels, truth = random_triples(0, n_tasks=200)
    votes, gold = LabelMatrix.from_triples(names("t", tasks), workers, labels), {}

    def refill():
        gold.clear()
        gold.update(zip(names("t", range(100)), truth.tolist(), strict=False))

    assert_distributions(outcomes(lambda: dsfast.aggregate(votes, "wawa", gold=gold), refill, 200))


@pytest.mark.parametrize(
    ("layout", "dtype"),
    [
        *product(["triples", "dense", "csr"], ["i1", "i4", "i8"]),
        *product(["triples", "dense"], ["f8", "U4"]),
    ],
)
def test_arrays(layout, dtype):
    rng = np.random.default_rng(0)
    sound = rng.integers(4, size=(3, 6000)).astype(dtype)
    wild = rng.choice([-128, 0, 127] if dtype == "i1" else [-(2**31), 0, 2**31 - 1], sound.shape)
    array, indptr, wild = sound.copy(), np.arange(0, 6001, 3), wild.astype(dtype)
    build = {
        "triples": lambda: LabelMatrix.from_triples(*array),
        "dense": lambda: LabelMatrix.from_dense(array.T),
        "csr": lambda: LabelMatrix.from_csr(indptr, *array[1:], n_workers=4, n_classes=4),
    }[layout]

    def scribble():
        array[:], indptr[1000] = wild, 2**40
        array[:], indptr[1000] = sound, 3000

    results = outcomes(lambda: dsfast.aggregate(build(), max_iter=2), scribble, 40)
    assert_distributions(results)
