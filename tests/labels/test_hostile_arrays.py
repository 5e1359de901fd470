"""Whatever arrays come in, the outcome is a sound result or a clear error.

An array that is only awkward in memory must give what its values give in a plain list.
"""

import os
import pickle
import warnings

import numpy as np
import pytest
from helpers import ITERATIVE, METHODS, random_votes
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse

import dsfast
from dsfast import LabelMatrix

quickly = settings(
    deadline=None, derandomize=True, max_examples=int(os.environ.get("DSFAST_EXAMPLES", 150))
)
DTYPES = st.sampled_from(
    [
        "i1",
        "u1",
        ">i2",
        "i4",
        ">i8",
        "u8",
        "f2",
        ">f8",
        "g",
        "?",
        "c16",
        "U2",
        ">U1",
        "S1",
        "M8[s]",
        "m8[s]",
        "V2",
    ]
)
MODEL = dsfast.aggregate(random_votes(0)).model


@st.composite
def awkward(draw, shape, dtypes=DTYPES):
    """Small or extreme values, in memory that is strided, reversed, misaligned or read-only."""
    dtype = np.dtype(draw(dtypes))
    if dtype.kind == "V" or draw(st.integers(0, 3)):
        array = draw(arrays.arrays("i1", shape, elements=st.integers(-1, 2))).astype(dtype)
    else:
        array = draw(arrays.arrays(dtype, shape))
    view = draw(st.sampled_from(["plain", "strided", "reversed", "misaligned"]))
    if view == "strided":
        array = np.repeat(array, 2, axis=0)[::2]
    elif view == "reversed":
        array = array[::-1]
    elif view == "misaligned":
        array = np.frombuffer(b"0" + array.tobytes(), dtype, offset=1).reshape(array.shape)
    array.setflags(write=False)
    return array


def attempt(function, *args, **options):
    """The result, or None after an error that has something to say."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            warnings.simplefilter("ignore", UserWarning)
            return function(*args, **options)
    except (ValueError, TypeError) as error:
        assert len(str(error)) > 15
        assert "kernel" not in str(error)
        return None


def is_plain(*arrays):
    """Whether these hold real numbers only, which leaves no ground for a refusal."""
    return all(a.dtype.kind in "biuf" and a.dtype != "g" and np.isfinite(a).all() for a in arrays)


def rows_of(votes):
    indptr, workers, labels = votes.to_csr()
    columns = votes.tasks.repeat(np.diff(indptr)), votes.workers[workers], votes.classes[labels]
    return sorted(zip(*(column.tolist() for column in columns), strict=True))


def use(votes, method, **options):
    """The result of a fit, which only bad options may prevent."""
    if votes is None or votes.n_workers > 1000 or votes.n_classes > 300:
        return None
    result = attempt(dsfast.aggregate, votes, method, max_iter=3, **options)
    assert result is not None or options or method == "ratings"  # which needs an order
    if result is not None:
        assert result.proba.sum(axis=1) == pytest.approx(min(votes.n_classes, 1))
        assert result.model.predict(votes).proba.shape == result.proba.shape
        assert len(result.model.update(votes).workers) == votes.n_workers
    attempt(MODEL.update, votes)
    attempt(dsfast.estimate_moments, votes)
    return result


@quickly
@given(st.data(), st.integers(0, 9), st.sampled_from(METHODS))
def test_triples(data, size, method):
    columns = [data.draw(awkward(size)) for _ in range(3)]
    duplicates = data.draw(st.sampled_from(["keep", "last"]))
    votes = attempt(LabelMatrix.from_triples, *columns, duplicates=duplicates)
    if is_plain(*columns):
        rows = list(zip(*(column.tolist() for column in columns), strict=True))
        kept = rows if duplicates == "keep" else {row[:2]: row for row in rows}.values()
        assert rows_of(votes) == sorted(kept)
    use(votes, method)
    attempt(MODEL.predict_one, *columns[1:])


@quickly
@given(awkward(arrays.array_shapes(max_dims=3, min_side=0, max_side=4)), st.sampled_from(METHODS))
def test_dense(cells, method):
    votes = attempt(LabelMatrix.from_dense, cells)
    if cells.ndim == 2 and is_plain(cells):
        given = [(*at, cell.item()) for at, cell in np.ndenumerate(cells) if cell.item() != -1]
        assert rows_of(votes) == given
    use(votes, method)


@quickly
@given(st.data(), st.integers(0, 5), st.sampled_from(METHODS))
def test_csr(data, size, method):
    integers = st.sampled_from(["i1", ">u2", "i4", ">i8", "u8"])
    indptr = data.draw(st.just([0, size // 2, size]) | awkward(3, integers))
    workers, labels = (data.draw(awkward(size, integers)) for _ in range(2))
    votes = attempt(LabelMatrix.from_csr, indptr, workers, labels, n_workers=3, n_classes=3)
    first, middle, last = map(int, indptr)
    is_valid = 0 == first <= middle <= last == size and {*workers, *labels} <= {0, 1, 2}
    assert (votes is not None) == is_valid
    if is_valid:
        tasks = [0] * middle + [1] * (size - middle)
        assert rows_of(votes) == sorted(zip(tasks, workers, labels, strict=True))
    use(votes, method)


@quickly
@given(st.data(), st.sampled_from(["csr", "csc", "coo", "bsr"]))
def test_a_sparse_matrix_changed_after_construction(data, form):
    matrix = sparse.coo_array(np.arange(1, 13).reshape(4, 3) % 3).asformat(form)
    assert LabelMatrix.from_sparse(matrix).n_labels == matrix.nnz
    indices = [matrix.row, matrix.col] if form == "coo" else [matrix.indptr, matrix.indices]
    array = data.draw(st.sampled_from(indices))
    value = data.draw(st.integers(-(2**31), 2**31 - 1) | st.integers(0, 2))
    array[data.draw(st.integers(0, len(array) - 1))] = value
    votes = attempt(LabelMatrix.from_sparse, matrix)
    if not 0 <= value <= 12:
        assert votes is None
    elif form == "coo" and value <= 2:
        assert rows_of(votes) == sorted(zip(matrix.row, matrix.col, matrix.data, strict=True))
    use(votes, "auto")


@quickly
@given(st.data(), st.sampled_from(METHODS))
def test_parameters(data, method):
    votes = random_votes(0, n_tasks=4, n_workers=2)
    init = data.draw(awkward(st.sampled_from([(4, 3), (2,), (3, 4)])))
    result = use(votes, method, init=init)
    if method in ITERATIVE and init.shape == (2,) and is_plain(init):
        assert (result is not None) == ((init >= 0) & (init <= 1)).all()
    prior = data.draw(awkward(3) | st.just(np.array([0, 1, 0], ">i2")[::-1]))
    result = use(votes, "dawid_skene", class_prior=prior)
    if is_plain(prior) and sorted(prior.tolist()) == [0, 0, 1]:
        assert result.model.class_prior == pytest.approx(prior.astype(float))
    for build, shape in ((dsfast.one_coin_model, 2), (dsfast.confusion_model, (2, 2, 2))):
        values = data.draw(awkward(shape))
        model = attempt(build, dict(enumerate(values)), [0, 1])
        assert model is None or sum(model.predict_one([0, 1], [0, 1]).proba) == pytest.approx(1)
        if shape == 2 and is_plain(values) and ((values >= 0) & (values <= 1)).all():
            assert model.accuracy == pytest.approx(values.astype(float))


def test_a_list_that_shrinks_while_it_is_read():
    class Vandal:
        def __hash__(self):
            tasks.clear()
            return 0

    tasks = [Vandal(), *range(1000)]
    with pytest.raises((IndexError, ValueError)):
        LabelMatrix.from_triples(tasks, range(1001), range(1001))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_reshaping_a_public_array_changes_nothing():
    votes = random_votes(0)
    result = dsfast.aggregate(votes)
    for owner in (votes, result, result.model):
        for name in ("tasks", "workers", "classes"):
            if hasattr(owner, name):
                getattr(owner, name).shape = (1, -1)
    assert np.array_equal(dsfast.aggregate(votes).proba, result.proba)
    assert result.model.update(votes).predict(votes).proba.shape == (60, 3)


def test_arrays_that_arrive_misaligned_in_a_pickle():
    votes, buffers = random_votes(0), []
    data = pickle.dumps((votes, MODEL), protocol=5, buffer_callback=buffers.append)
    shifted = [memoryview(b"0" + bytes(buffer))[1:] for buffer in buffers]
    received, model = pickle.loads(data, buffers=shifted)
    assert np.array_equal(dsfast.aggregate(received).proba, dsfast.aggregate(votes).proba)
    assert np.array_equal(model.predict(received).proba, MODEL.predict(votes).proba)
