"""The steps on a LabelMatrix, in blocks, and with confusion matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_steps import as_confusion, by_the_equations, simulated

import dsfast
from dsfast import LabelMatrix, steps


def expected_labels(csr, proba, n_workers):
    indptr, workers, labels = csr
    sums = np.zeros((n_workers, proba.shape[1], proba.shape[1]))
    np.add.at(sums, (workers, slice(None), labels), proba.repeat(np.diff(indptr), axis=0))
    return sums


def mixed_lengths(n_classes):
    """Enough labels for a table, with tasks that fill a block and one that overflows it."""
    rng = np.random.default_rng(n_classes)
    lengths = rng.integers(0, 8, 700)
    lengths[[5, 300, 301, 699]] = 17, 1024, 1500, 600
    workers = rng.integers(11, size=lengths.sum())
    return np.append(0, lengths.cumsum()), workers, rng.integers(n_classes, size=len(workers))


@pytest.fixture(params=["arrays", "matrix"])
def given(request):
    def arguments(csr, n_classes):
        matrix = LabelMatrix.from_csr(*csr, n_workers=12, n_classes=n_classes)
        return csr if request.param == "arrays" else (matrix,)

    return arguments


@pytest.mark.parametrize("n_classes", [2, 3, 4, 7, 13])
@pytest.mark.parametrize("kind", ["even", "shared", "zero", "each task"])
def test_e_step_follows_the_equations(n_classes, kind, given, instruction_set):
    rng, csr = np.random.default_rng(0), mixed_lengths(n_classes)
    priors = rng.dirichlet(np.ones(n_classes), 700)
    zero = np.append(0, np.full(n_classes - 1, 1 / (n_classes - 1)))
    prior = {"even": None, "shared": priors[0], "zero": zero, "each task": priors}[kind]
    accuracy, confusion = rng.random(12), rng.dirichlet(np.ones(n_classes), (12, n_classes))
    for skill, table in [
        ({"accuracy": accuracy}, as_confusion(accuracy, n_classes)),
        ({"confusion": confusion}, confusion),
    ]:
        found = steps.e_step(*given(csr, n_classes), prior=prior, n_classes=n_classes, **skill)
        even = np.full(n_classes, 1 / n_classes)
        proba, log_likelihood = by_the_equations(csr, table, even if prior is None else prior)
        assert_allclose(found.proba, proba, rtol=1e-8, atol=1e-100)
        assert found.log_likelihood == pytest.approx(log_likelihood, rel=1e-12)


@pytest.mark.parametrize("n_classes", [2, 3, 4, 7, 13])
def test_m_step_follows_the_equations(n_classes, given):
    csr = mixed_lengths(n_classes)
    proba = np.random.default_rng(0).dirichlet(np.ones(n_classes), 700)
    proba[np.diff(csr[0]) == 0] = np.nan
    sums, votes = expected_labels(csr, proba, 12), given(csr, n_classes)
    accuracy = steps.m_step(*votes, proba, n_workers=12, projection=0)
    assert_allclose(accuracy, [*np.einsum("wkk->w", sums[:11]) / sums[:11].sum(axis=(1, 2)), 0.5])
    out = np.full(sums.shape, np.nan)
    assert steps.m_step(*votes, proba=proba, form="confusion", smoothing=2, out=out) is out
    assert_allclose(out, (sums + 2 / n_classes) / (sums.sum(axis=2, keepdims=True) + 2))


def test_a_loop_reproduces_dawid_skene(given):
    csr = simulated(1, 3)
    votes, prior = LabelMatrix.from_csr(*csr, n_workers=12), [0.6, 0.2, 0.2]
    proba = dsfast.aggregate(votes, "majority").proba
    for _ in range(10):
        confusion = steps.m_step(*given(csr, 3), proba, n_workers=12, form="confusion")
        steps.e_step(*given(csr, 3), confusion=confusion, prior=prior, out=proba)
    result = dsfast.aggregate(votes, "dawid_skene", class_prior=prior, max_iter=10, tol=0)
    labelled = np.diff(csr[0]) > 0
    assert_allclose(proba[labelled], result.proba[labelled], atol=1e-10)


@pytest.mark.parametrize("prior", [None, [0, 1], np.linspace([0.1, 0.9], [0.8, 0.2], 4)])
def test_a_row_counts_as_often_as_it_is_given(prior):
    table, counts = np.array([[0, 0, 0], [0, 0, 1], [1, 1, 1], [1, -1, 0]]), [900, 40, 55, 5]
    counted = LabelMatrix.from_dense(table, counts=counts, missing=-1)
    repeated = LabelMatrix.from_dense(table.repeat(counts, axis=0), missing=-1)
    priors = np.repeat(prior, counts, axis=0) if np.ndim(prior) == 2 else prior
    found = steps.e_step(counted, accuracy=[0.9, 0.8, 0.7], prior=prior)
    for votes in [repeated], repeated.to_csr():
        expected = steps.e_step(*votes, accuracy=[0.9, 0.8, 0.7], prior=priors, n_classes=2)
        assert_allclose(found.proba.repeat(counts, axis=0), expected.proba)
        assert found.log_likelihood == pytest.approx(expected.log_likelihood)
        for form in "accuracy", "confusion":
            assert_allclose(
                steps.m_step(counted, found.proba, form=form),
                steps.m_step(*votes, expected.proba, n_workers=3, form=form),
            )
        moments = steps.estimate_moments(*votes, n_workers=3)
        assert_allclose(steps.estimate_moments(counted).accuracy, moments.accuracy)


@pytest.mark.parametrize("bad", [np.nan, 1.5, -0.1])
def test_a_table_hides_no_bad_accuracy(bad, given):
    votes, accuracy = given(mixed_lengths(2), 2), np.full(12, 0.7)
    accuracy[11] = bad  # who has no labels
    assert np.isfinite(steps.e_step(*votes, accuracy=accuracy, n_classes=2).log_likelihood)
    with pytest.raises(ValueError, match="from 0 to 1"):
        steps.e_step(*votes, accuracy=accuracy[::-1], n_classes=2)


def test_a_matrix_without_labels_or_with_one_class():
    empty = LabelMatrix.from_triples([], [], [])
    assert steps.e_step(empty, accuracy=[]).proba.shape == (0, 0)
    assert steps.m_step(empty, np.empty((0, 0)), form="confusion").shape == (0, 0, 0)
    same = LabelMatrix.from_triples([0, 0], [0, 1], ["x", "x"])
    assert steps.e_step(same, accuracy=[1, 1]) == ([[1]], 0)
    assert_allclose(steps.m_step(same, [[1]]), [0.99, 0.99])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda v: steps.e_step(v, accuracy=[0.8]), "has 2 workers"),
        (lambda v: steps.e_step(v, accuracy=[0.8] * 2, n_classes=3), "has 2 classes"),
        (lambda v: steps.e_step(v, confusion=as_confusion([0.8] * 2, 3)), "has 3 classes"),
        (lambda v: steps.e_step(v, accuracy=[0.8] * 2, prior=[1, 1]), "sum to 1"),
        (lambda v: steps.e_step(v, [0.8] * 2), "either a LabelMatrix"),
        (lambda v: steps.e_step(v.to_csr(), accuracy=[0.8] * 2), "either a LabelMatrix"),
        (lambda v: steps.m_step(v), "proba must be"),
        (lambda v: steps.m_step(v, np.eye(3)[:2]), "has 2 classes"),
        (lambda v: steps.m_step(v, np.ones((2, 2))), "sum to 1"),
        (lambda v: steps.m_step(v, np.eye(2), out=np.empty(3)), "shape"),
        (lambda v: steps.m_step(v, np.eye(2), form="matrix"), "form must be"),
        (lambda v: steps.m_step(v, np.eye(2), smoothing=-1), "smoothing"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(LabelMatrix.from_dense(np.array([[0, 1], [1, 1]])))
