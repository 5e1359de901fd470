"""The library gives Python's answers, and a status for what it cannot score."""

from ctypes import c_size_t

import numpy as np
import pytest
from binding import Loaded, Refused, Status, saved
from helpers import (
    METHODS,
    ROOT,
    arrivals,
    audit_of,
    random_triples,
    random_votes,
    replay,
    with_copies,
)
from numpy.testing import assert_allclose

import dsfast

FILES = sorted((ROOT / "tests" / "model").glob("v*/*.dsfast"))


def assert_as_python(library, model, data=None):
    """On tasks of 0 to 400 labels, with repeats, new workers and pairs that the fit never saw."""
    loaded, rng = Loaded(library, data or saved(model)), np.random.default_rng(0)
    indptr = np.cumsum([0, 0, 1, 1, 2, 2, 3, 3, 4, 5, 5, 5, 9, 0, 40, 400])
    workers = rng.integers(-1, loaded.n_workers, indptr[-1])
    labels = rng.integers(loaded.n_classes, size=indptr[-1])
    answers, proba = loaded.score_batch(indptr, workers, labels)
    brief = loaded.score_batch(indptr, workers, labels, has_proba=False)[0]
    for field in answers.dtype.names:
        assert_allclose(brief[field], answers[field], rtol=0, atol=1e-12)
    known = model.workers.tolist()
    names = [known[w] if w >= 0 else f"newcomer {i}" for i, w in enumerate(workers)]
    for task, answer in enumerate(answers):
        part = slice(indptr[task], indptr[task + 1])
        expected = model.predict_one(names[part], model.classes[labels[part]])
        label = None if answer["label"] < 0 else model.classes[answer["label"]]
        assert (label, answer["tied"]) == (expected.label, expected.tied)
        assert_allclose(proba[task], expected.proba, rtol=0, atol=1e-12)
        for field in ("confidence", "score", "score_error"):
            assert_allclose(answer[field], np.float64(getattr(expected, field)), rtol=0, atol=1e-12)
        alone = loaded.score(workers[part], labels[part])
        assert (alone[0].tobytes(), alone[1].tobytes()) == (answer.tobytes(), proba[task].tobytes())


@pytest.mark.parametrize("n_classes", [1, 2, 5, 40])
@pytest.mark.parametrize("method", METHODS)
def test_every_method(library, method, n_classes):
    result = dsfast.aggregate(random_votes(1, n_classes), method, max_iter=5)
    assert_as_python(library, result.model)


@pytest.mark.parametrize("method", ["auto", "dawid_skene", "majority", "rules"])
@pytest.mark.parametrize("n_classes", [3, 40])
def test_audited(library, method, n_classes):
    *columns, truth = random_triples(2, n_classes, n_tasks=400)
    votes = dsfast.LabelMatrix.from_triples(*columns, classes=range(n_classes))
    assert_as_python(library, dsfast.aggregate(votes, method, audit=audit_of(votes, truth)).model)


def test_copies_count_once(library):
    result = dsfast.aggregate(with_copies(random_votes(0, n_tasks=400), 0))
    assert_as_python(library, result.model)
    loaded = Loaded(library, saved(result.model))
    copies = [loaded.find("worker", b"%d" % worker)[1] for worker in range(12, 17)]
    one, five = (loaded.score(copies[:n], [1] * n)[0]["confidence"] for n in (1, 5))
    assert five == pytest.approx(one, abs=0.02)


def test_many_workers_who_each_gave_few_of_many_classes(library):
    votes = random_votes(3, 200, n_tasks=300, n_workers=150)
    assert_as_python(library, dsfast.aggregate(votes, "dawid_skene").model)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_released_files(library, path):
    is_old = path.parent.name == "v1"
    assert_as_python(library, dsfast.load(path), None if is_old else path.read_bytes())


def test_a_known_answer(library):
    loaded = Loaded(library, saved(dsfast.one_coin_model({"a": 0.9, "b": 0.6}, ["cat", "dog"])))
    assert_allclose(loaded.score([0, 1], [0, 1])[1], [[6 / 7, 1 / 7]], atol=1e-12)


def test_ratings_between_and_beyond_the_classes(library):
    model = dsfast.aggregate(random_votes(0, 5), "ratings").model
    loaded, ratings = Loaded(library, saved(model)), [0.5, 3.25, 4.5, -1.0]
    [answer], [proba] = loaded.score_ratings([0, 1, 2, -1], ratings)
    expected = model.predict_one([*model.workers[:3], "a newcomer"], ratings)
    assert_allclose(proba, expected.proba, atol=1e-12)
    assert answer["score"] == pytest.approx(expected.score, abs=1e-12)
    for rating in (np.nan, np.inf, 1e9):
        with pytest.raises(Refused, match="RATING"):
            loaded.score_ratings([0], [rating])


@pytest.fixture
def loaded(library):
    return Loaded(
        library, saved(dsfast.one_coin_model({"é": 0.9, b"7": 0.6, "7": 0.7}, ["x", "y"]))
    )


@pytest.mark.parametrize(
    ("call", "arguments", "status"),
    [
        ("score", ([3], [0]), "WORKER"),
        ("score", ([-2], [0]), "WORKER"),
        ("score", ([0], [2]), "LABEL"),
        ("score", ([0], [-1]), "LABEL"),
        ("score_ratings", ([0], [0.0]), "RATING"),
        ("score_batch", ([1, 2], [0, 0], [0, 0]), "ARGUMENT"),
        ("score_batch", ([0, 1], [0, 0], [0, 0]), "ARGUMENT"),
        ("score_batch", ([0, 9, 2], [0, 0], [0, 0]), "ARGUMENT"),
        ("score_batch", ([0, -1, 2], [0, 0], [0, 0]), "ARGUMENT"),
        ("score_batch", ([0, 1, 2], [0, 0], [0, 5]), "LABEL"),
    ],
)
def test_what_cannot_be_scored(loaded, call, arguments, status):
    with pytest.raises(Refused, match=status):
        getattr(loaded, call)(*arguments)


def test_null_pointers(library, loaded):
    one = c_size_t(1)
    for model in (None, loaded.handle):
        statuses = {
            library.dsfast_score(model, one, *[None] * 5),
            library.dsfast_score_ratings(model, one, *[None] * 5),
            library.dsfast_score_batch(model, one, None, one, *[None] * 5),
            library.dsfast_find_worker(model, None, one, None),
            library.dsfast_load(None, None),
            library.dsfast_load_memory(None, one, None),
        }
        assert statuses == {Status.ARGUMENT}
    library.dsfast_free(None)


def test_every_name_of_many_is_found_and_no_other(library):
    names = [f"{'worker-' * (number % 4)}{number}" for number in range(5000)]
    model = dsfast.one_coin_model(dict.fromkeys(names, 0.8), ["x", "y"])
    loaded = Loaded(library, saved(model))
    assert [loaded.find("worker", name.encode())[1] for name in names] == list(range(5000))
    assert {loaded.find("worker", f"{name}!".encode())[1] for name in names} == {-1}


def test_a_model_of_many_workers(library):
    votes = random_votes(4, n_tasks=20_000, n_workers=20_000)
    assert_as_python(library, dsfast.aggregate(votes, max_iter=2).model)


def test_names(loaded):
    assert [loaded.name("worker", w) for w in range(-1, 4)] == [
        None,
        "é".encode(),
        b"7",
        b"7",
        None,
    ]
    assert loaded.find("worker", "é".encode()) == (Status.SUCCESS, 0)
    assert loaded.find("worker", b"") == (Status.UNKNOWN_NAME, -1)
    assert loaded.find("class", b"y") == (Status.SUCCESS, 1)
    status, code = loaded.find("worker", b"7")
    assert status == Status.AMBIGUOUS_NAME
    with pytest.raises(Refused, match="WORKER"):  # and not taken for a new worker
        loaded.score([code], [0])


def test_every_status_has_its_own_message(library):
    messages = {library.dsfast_status_message(status) for status in [-1, *Status]}
    assert len(messages) == len(Status) + 1


def test_a_saved_stream_is_a_model(library):
    stream = dsfast.Stream(classes=range(3))
    replay(stream, arrivals(0, 300, 8, 3, 3, ring=(3, 3)))
    stream.add("open", "w0", 1)
    assert_as_python(library, stream.model, saved(stream))
