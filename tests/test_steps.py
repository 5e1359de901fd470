import threading
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

import dsfast
from dsfast import steps

CSR = np.array([0, 3, 6]), np.int32([0, 1, 2, 0, 1, 2]), np.int32([0, 0, 0, 0, 0, 1])
ACCURACY = np.full(3, 0.8)


def simulated(seed, n_classes, n_tasks=200, n_workers=12):
    """Some tasks have no label, and neither has the last worker."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(0, 8, n_tasks)
    truth = np.repeat(rng.integers(n_classes, size=n_tasks) * (rng.random(n_tasks) < 0.5), lengths)
    workers = rng.integers(n_workers - 1, size=len(truth), dtype=np.int32)
    right = rng.random(len(truth)) < rng.uniform(0.5, 1, n_workers)[workers]
    labels = np.where(right, truth, rng.integers(n_classes, size=len(truth)))
    return np.append(0, lengths.cumsum()), workers, labels.astype(np.int32)


def one_task(workers, labels):
    return [0, len(labels)], workers, labels


def as_confusion(accuracy, n_classes):
    right = np.asarray(accuracy, float)[:, None, None]
    return np.where(np.eye(n_classes), right, (1 - right) / max(n_classes - 1, 1))


@pytest.fixture(params=["accuracy", "confusion"])
def one_coin(request):
    """The E-step of a one-coin model, by either route."""

    def e_step(csr, accuracy, n_classes, **options):
        skill = accuracy if request.param == "accuracy" else as_confusion(accuracy, n_classes)
        return steps.e_step(*csr, n_classes=n_classes, **{request.param: skill}, **options)

    return e_step


def by_the_equations(csr, confusion, prior):
    indptr, workers, labels = csr
    with np.errstate(divide="ignore"):
        logs = np.log(prior) + np.zeros((len(indptr) - 1, 1))
    tasks = np.repeat(np.arange(len(logs)), np.diff(indptr))
    np.add.at(logs, tasks, np.log(confusion[workers, :, labels]))
    totals = logsumexp(logs, axis=1, keepdims=True)
    return np.exp(logs - totals), totals.sum()


def test_known_answer(one_coin):
    proba, log_likelihood = one_coin(CSR, ACCURACY, 2)
    assert_allclose(proba, [[64 / 65, 1 / 65], [0.8, 0.2]])
    assert log_likelihood == pytest.approx(np.log(0.26 * 0.08))
    assert_allclose(steps.m_step(*CSR, [[1, 0], [0.5, 0.5]], n_workers=4), [0.75] * 3 + [0.5])


@pytest.mark.parametrize("n_classes", [2, 3, 7, 40])
@pytest.mark.parametrize("each_task", [False, True])
def test_e_step_follows_the_equations(n_classes, each_task, one_coin):
    rng, csr = np.random.default_rng(n_classes), simulated(0, n_classes)
    prior = rng.dirichlet(np.ones(n_classes), 200)
    prior[::2, 1] = 0
    prior /= prior.sum(axis=1, keepdims=True)
    prior = prior if each_task else prior[0]
    accuracy = rng.random(12)
    confusion = rng.dirichlet(np.full(n_classes, 0.1), (12, n_classes)).clip(1e-310)
    for found, table in [
        (one_coin(csr, accuracy, n_classes, prior=prior), as_confusion(accuracy, n_classes)),
        (steps.e_step(*csr, confusion=confusion, prior=prior), confusion),
    ]:
        proba, log_likelihood = by_the_equations(csr, table, prior)
        assert_allclose(found.proba, proba, rtol=1e-10, atol=1e-300)
        assert found.log_likelihood == pytest.approx(log_likelihood, rel=1e-12)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_hundred_thousand_labels_on_one_task(one_coin, shuffle):
    labels = np.repeat([0, 1], [50_001, 50_000])
    if shuffle:
        np.random.default_rng(0).shuffle(labels)
    proba, log_likelihood = one_coin(one_task(0 * labels, labels), [0.9], 2)
    assert_allclose(proba, [[0.9, 0.1]], rtol=1e-8)
    assert log_likelihood == pytest.approx(50_000 * np.log(0.09) + np.log(0.5), rel=1e-12)


@pytest.mark.parametrize(
    ("accuracy", "labels", "prior", "proba", "likelihood"),
    [
        ([1, 0.9], [0, 1], None, [1, 0], 0.05),
        ([0, 0.9], [0, 0], None, [0, 1], 0.05),
        ([0], [0], [0.5, 0.25, 0.25], [0, 0.5, 0.5], 0.25),
        ([1, 1], [2, 2], [0.5, 0.25, 0.25], [0, 0, 1], 0.25),
        ([1, 1, 0.8], [0, 1, 1], None, [0.2, 0.8], 0),
        ([1, 1, 1], [0, 1, 1], None, [0, 1], 0),
        ([1, 1], [0, 0], [0, 1], [0, 1], 0),
        ([5e-324, 5e-324], [0, 1], None, [0.5, 0.5], 5e-324),
    ],
)
def test_certainty(one_coin, accuracy, labels, prior, proba, likelihood):
    found = one_coin(one_task(range(len(labels)), labels), accuracy, len(proba), prior=prior)
    assert_allclose(found.proba, [proba])
    assert found.log_likelihood == pytest.approx(np.log(likelihood) if likelihood else -np.inf)


def test_no_tasks_no_labels_and_one_class(one_coin):
    assert one_coin(([0], [], []), [], 2).proba.shape == (0, 2)
    assert_array_equal(one_coin(([0, 0], [], []), [], 2, prior=[0.25, 0.75]).proba, [[0.25, 0.75]])
    assert one_coin(one_task([0], [0]), [1.0], 1) == ([[1]], 0)
    assert_array_equal(steps.m_step([0, 0], [], [], [[np.nan] * 2], n_workers=1), [0.5])


def test_a_worker_without_labels_may_be_nan(one_coin):
    assert_allclose(one_coin(CSR, [0.8, 0.8, 0.8, np.nan], 2).proba[1], [0.8, 0.2])


@pytest.mark.parametrize("projection", [0, 0.01, 0.2])
@pytest.mark.parametrize(
    ("n_classes", "init"), [(2, "moments"), (2, "votes"), (4, "votes"), (11, "votes")]
)
def test_a_loop_reproduces_projected_em(n_classes, init, projection):
    votes = dsfast.LabelMatrix.from_csr(*simulated(1, n_classes), n_workers=12)
    csr = indptr, _, labels = votes.to_csr()
    if init == "moments":
        accuracy = steps.estimate_moments(*csr, n_workers=12).accuracy
        proba = steps.e_step(*csr, accuracy=accuracy, n_classes=2).proba
    else:
        proba = np.zeros((votes.n_tasks, n_classes))
        lengths = np.diff(indptr)
        tasks = np.repeat(np.arange(votes.n_tasks), lengths)
        np.add.at(proba, (tasks, labels), 1 / lengths[tasks])
    history = []
    for _ in range(15):
        accuracy = steps.m_step(*csr, proba, n_workers=12, projection=projection)
        history.append(steps.e_step(*csr, accuracy=accuracy, out=proba).log_likelihood)
    result = dsfast.aggregate(
        votes, "projected_em", init=init, projection=projection, max_iter=15, tol=0
    )
    assert_allclose(proba, result.proba, atol=1e-10)
    assert np.diff(history).min() > -1e-9


@pytest.mark.parametrize("form", ["u_statistic", "plug_in"])
def test_moments_are_those_of_a_label_matrix(form):
    csr = simulated(2, 2)
    expected = dsfast.estimate_moments(dsfast.LabelMatrix.from_csr(*csr, n_workers=12), form=form)
    share, accuracy = steps.estimate_moments(*csr, n_workers=12, form=form)
    assert share == pytest.approx(expected.class_share)
    assert_allclose(accuracy, expected.accuracy)


def test_moments_without_an_estimate():
    with pytest.raises(ValueError, match="balanced"):
        steps.estimate_moments([0, 2, 4], [0, 1, 0, 1], [0, 0, 1, 1], n_workers=2)
    with pytest.raises(ValueError, match="estimator cannot be used"):
        steps.estimate_moments([0, 1, 2], [0, 1], [0, 0], n_workers=2)


def test_mapped_arrays_are_read_in_place(tmp_path):
    mapped = []
    for i, array in enumerate(csr := simulated(3, 2, n_tasks=50_000)):
        np.save(tmp_path / f"{i}.npy", array)
        mapped.append(np.load(tmp_path / f"{i}.npy", mmap_mode="r"))
    accuracy, proba, prior = np.full(12, 0.7), np.empty((50_000, 2)), np.full((50_000, 2), 0.5)
    prior.setflags(write=False)
    tracemalloc.start()
    assert steps.e_step(*mapped, accuracy=accuracy, prior=prior, out=proba).proba is proba
    assert steps.m_step(*mapped, proba, out=accuracy) is accuracy
    steps.estimate_moments(*mapped, n_workers=12)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000
    assert_array_equal(proba, steps.e_step(*csr, accuracy=np.full(12, 0.7), n_classes=2).proba)


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a.tolist(),
        lambda a: a.astype(a.dtype.newbyteorder()),
        lambda a: a.repeat(2)[::2],
        lambda a: np.frombuffer(b"." + a.tobytes(), a.dtype, offset=1),
        *(
            lambda a, kind=kind: a.astype(kind) if a.dtype.kind == "i" else a
            for kind in ("i1", "i4", "i8", "u4", "u8")
        ),
    ],
)
def test_other_layouts_are_converted(convert):
    found = steps.e_step(*map(convert, CSR), accuracy=convert(ACCURACY), n_classes=2)
    assert_array_equal(found.proba, steps.e_step(*CSR, accuracy=ACCURACY, n_classes=2).proba)


def test_priors_can_be_updated_in_place():
    prior = np.array([[0.5, 0.5], [0.2, 0.8]])
    steps.e_step(*CSR, accuracy=ACCURACY, prior=prior, out=prior)
    assert_allclose(prior, [[64 / 65, 1 / 65], [0.5, 0.5]])


@pytest.mark.parametrize(
    "step",
    [
        lambda *csr: steps.e_step(*csr, accuracy=ACCURACY, n_classes=2),
        lambda *csr: steps.e_step(*csr, confusion=as_confusion(ACCURACY, 2)),
        lambda *csr: steps.m_step(*csr, np.eye(2), n_workers=3),
        lambda *csr: steps.estimate_moments(*csr, n_workers=3),
    ],
)
@pytest.mark.parametrize(
    ("which", "at", "value"),
    [(0, 0, 1), (0, 1, -1), (0, 1, 7), (0, 2, 5), (0, 2, 2**62)]
    + [(which, 4, value) for which in (1, 2) for value in (-1, 3, -(2**31), 2**32)],
)
def test_indices_are_checked(step, which, at, value):
    csr = [array.astype(np.int64) for array in CSR]
    csr[which][at] = value
    with pytest.raises(ValueError, match="^" + ("indptr", "workers", "labels")[which]):
        step(*csr)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"accuracy": None}, "either accuracy or confusion"),
        ({"confusion": as_confusion(ACCURACY, 2)}, "not both"),
        ({"n_classes": None}, "n_classes must be given"),
        ({"n_classes": 0}, "at least 1"),
        ({"accuracy": [0.8, np.nan, 0.8]}, "from 0 to 1"),
        ({"accuracy": [0.8, 1.1, 0.8]}, "from 0 to 1"),
        ({"accuracy": ["a"] * 3}, "array of numbers"),
        ({"accuracy": 0.8}, "1-D"),
        ({"accuracy": np.ma.masked_equal([0.8, 0.8, 0], 0)}, "masked"),
        ({"accuracy": None, "confusion": [[[0.9, 0.3], [0.1, 0.7]]] * 3}, "last axis"),
        ({"accuracy": None, "confusion": [[[1.5, -0.5], [0, 1]]] * 3}, "from 0 to 1"),
        ({"accuracy": None, "confusion": as_confusion(ACCURACY, 3)}, "has 3 classes"),
        ({"prior": [0, 0]}, "sum to 1"),
        ({"prior": [-1, 2]}, "sum to 1"),
        ({"prior": [[0.5, 0.5], [np.nan, 1]]}, "sum to 1"),
        ({"prior": np.full((3, 2), 0.5)}, "shape"),
        ({"out": np.empty((2, 2), np.float32)}, "float64"),
        ({"out": np.empty((3, 2))}, "shape"),
        ({"out": np.empty((2, 2), order="F")}, "C-contiguous"),
        ({"out": np.frombuffer(bytes(32)).reshape(2, 2)}, "writable"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        steps.e_step(*CSR, **{"accuracy": ACCURACY, "n_classes": 2, **options})


def test_more_bad_arguments():
    memory = np.full(4, 0.8)
    with pytest.raises(ValueError, match="shares memory"):
        steps.e_step(*CSR, accuracy=memory[:3], out=memory.reshape(2, 2))
    with pytest.raises(TypeError, match="labels must be an array of integers"):
        steps.m_step(*CSR[:2], CSR[2] + 0.5, np.eye(2), n_workers=3)
    with pytest.raises(ValueError, match="workers has 6 entries and labels has 5"):
        steps.m_step(*CSR[:2], CSR[2][1:], np.eye(2), n_workers=3)
    with pytest.raises(ValueError, match="3 rows for 2 tasks"):
        steps.m_step(*CSR, np.eye(3), n_workers=3)
    with pytest.raises(ValueError, match="sum to 1"):
        steps.m_step(*CSR, np.ones((2, 2)), n_workers=3)
    with pytest.raises(ValueError, match="projection"):
        steps.m_step(*CSR, np.eye(2), n_workers=3, projection=0.6)
    with pytest.raises(MemoryError):
        steps.e_step(np.zeros(10**5, int), [], [], accuracy=[], n_classes=2**31 - 1)


def test_indices_that_change_during_a_call():
    csr, stop = simulated(4, 2, n_tasks=20_000), threading.Event()
    expected = steps.e_step(*csr, accuracy=np.full(12, 0.7), n_classes=2).proba

    def scribble():
        while not stop.wait(1e-5):
            for array in csr:
                kept = array[1:-1].copy()
                array[1:-1] = 2**31 - 1
                array[1:-1] = kept

    thread = threading.Thread(target=scribble)
    thread.start()
    try:
        for _ in range(200):
            with suppress(ValueError):
                proba = steps.e_step(*csr, accuracy=np.full(12, 0.7), n_classes=2).proba
                assert_array_equal(proba, expected)
                steps.m_step(*csr, proba, n_workers=12)
    finally:
        stop.set()
        thread.join()
