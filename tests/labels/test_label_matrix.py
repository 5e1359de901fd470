"""Labels go in as people have them, and come back as they were given."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import by_task, parse, random_triples
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import dsfast
from dsfast import LabelMatrix


def rows_of(votes):
    indptr, workers, labels = votes.to_csr()
    tasks = np.repeat(votes.tasks, np.diff(indptr))
    columns = tasks.tolist(), votes.workers[workers].tolist(), votes.classes[labels].tolist()
    return list(zip(*columns, strict=True))


CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "generator": iter,
    "numpy": np.array,
    "numpy objects": lambda x: np.array(x, object),
    "numpy swapped": lambda x: np.array(x).astype(np.array(x).dtype.newbyteorder()),
    "numpy strided": lambda x: np.repeat(x, 2)[::2],
    "pandas": lambda x: pd.Series(x, index=range(len(x), 0, -1)),
    "pandas index": pd.Index,
    "pandas nullable": lambda x: pd.Series(x).convert_dtypes(),
    "pandas arrow": lambda x: pd.Series(x).convert_dtypes(dtype_backend="pyarrow"),
    "pandas category": lambda x: pd.Series(x, dtype="category"),
    "pandas categorical": pd.Categorical,
    "polars": pl.Series,
    "arrow": pa.array,
    "arrow sliced": lambda x: pa.array(x + x)[len(x) :],
    "arrow chunked": lambda x: pa.chunked_array([x[:2], x[2:]]),
    "arrow dictionary": lambda x: pa.array(x).dictionary_encode(),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "values", [(True, False), (7, -(2**40)), (2.5, 0.5), ("é", "a rather long label"), ("x", "\t.")]
)
def test_every_container_gives_values_back(container, values):
    a, b = values
    columns = [a, a, b, b, a], [a, b, a, b, a], [b, b, a, a, b]
    votes = LabelMatrix.from_triples(*map(CONTAINERS[container], columns))
    assert rows_of(votes) == [(a, a, b), (a, b, b), (a, a, b), (b, a, a), (b, b, a)]
    assert votes.classes.tolist() == sorted(values)
    labels = dsfast.aggregate(votes).labels.tolist()
    assert labels == [b, a]
    assert type(labels[0]) is type(b)


@pytest.mark.parametrize("container", [c for c in CONTAINERS if not c.startswith("numpy s")])
@pytest.mark.parametrize("values", [(1, 2), ("x", "y"), (True, False)])
def test_a_missing_label_is_counted_but_a_missing_identifier_is_an_error(container, values):
    holey = [values[0], None, values[1], None]
    votes = LabelMatrix.from_triples([0, 0, 1, 2], list("abab"), CONTAINERS[container](holey))
    assert (votes.n_labels, votes.n_missing, votes.n_tasks) == (2, 2, 3)
    assert dsfast.aggregate(votes).labels.tolist() == [*values, None]
    with pytest.raises(ValueError, match="the worker is missing in row 1"):
        LabelMatrix.from_triples([0, 0, 1, 2], CONTAINERS[container](holey), list("xxyy"))


@pytest.mark.parametrize("blank", [float("nan"), np.float32("nan"), pd.NA, pd.NaT, Decimal("NaN")])
def test_kinds_of_missing(blank):
    assert LabelMatrix.from_triples([0, 0], ["a", "b"], ["x", blank]).n_missing == 1


@settings(deadline=None, derandomize=True, max_examples=60)
@given(st.data(), st.sampled_from([st.text(max_size=20), st.integers(-(2**63), 2**63 - 1)]))
def test_encoding_loses_nothing(data, values):
    pool = st.sampled_from(data.draw(st.lists(values, min_size=1, max_size=40)))
    rows = data.draw(st.lists(st.tuples(pool, pool, pool), min_size=1, max_size=150))
    for container in (list, pa.array):
        columns, classes = map(container, zip(*rows, strict=True)), {row[2] for row in rows}
        votes = LabelMatrix.from_triples(*columns, list(classes), missing=())
        order = list(dict.fromkeys(task for task, _, _ in rows))
        assert rows_of(votes) == sorted(rows, key=lambda row: order.index(row[0]))
        assert votes.n_repeats == len(rows) - len({row[:2] for row in rows})


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_frames(make):
    frame = make({"label": ["task", "worker", "task"], "task": [1, 2, 1], "by": ["label"] * 3})
    votes = LabelMatrix.from_frame(frame, worker="by")
    assert rows_of(votes) == [(1, "label", "task")] * 2 + [(2, "label", "worker")]
    with pytest.raises(ValueError, match="no columns named 'worker'; it has 'label', 'task', 'by'"):
        dsfast.aggregate(frame)


@pytest.mark.parametrize(
    "cells",
    [
        np.array([[0, -1, 1], [-1, -1, -1], [1, 1, -1]]),
        np.array([[0, np.nan, 1], [-1, np.nan, np.nan], [1, 1, np.nan]]),
        np.ma.masked_equal([[0, 9, 1], [9, 9, 9], [1, 1, 9]], 9),
        [[0, None, 1], [-1, None, np.nan], [1.0, 1, None]],
        pd.DataFrame([[0, None, 1], [None] * 3, [1, 1, None]], dtype="Int64"),
    ],
)
def test_dense(cells):
    votes = LabelMatrix.from_dense(cells, missing=-1)
    assert rows_of(votes) == [(0, 0, 0), (0, 2, 1), (2, 0, 1), (2, 1, 1)]
    assert (votes.n_tasks, votes.n_workers, votes.n_classes, votes.n_missing) == (3, 3, 2, 0)


@pytest.mark.parametrize(
    "name", ["compute", "collect", "column_names", "columns", "iter_rows", "to_pylist", "tocoo"]
)
def test_a_name_in_pandas_is_not_taken_for_another_library(name):
    frame = pd.DataFrame({"task": [name, name], "worker": ["a", "b"], "label": [0, 1], name: 7})
    result = dsfast.aggregate(frame, gold=pd.Series({name: 1}))
    assert result.labels.tolist() == [1]
    assert result.model.predict_one(pd.Series({name: "b"}), [1]).label == 1
    assert LabelMatrix.from_dense(frame[["label", name]]).workers.tolist() == ["label", name]


def test_dense_names_and_markers():
    frame = pd.DataFrame({"a": ["x", "?"], "b": ["y", None]}, index=["s", "t"])
    assert rows_of(LabelMatrix.from_dense(frame, "?")) == [("s", "a", "x"), ("s", "b", "y")]
    for table in (pl.from_pandas(frame), pa.Table.from_pandas(frame, preserve_index=False)):
        assert rows_of(LabelMatrix.from_dense(table, "?")) == [(0, "a", "x"), (0, "b", "y")]
    assert LabelMatrix.from_dense([[-1, 1]], missing=None).classes.tolist() == [-1, 1]
    assert LabelMatrix.from_dense(np.array([[255, 1]], np.uint8)).n_labels == 2


@pytest.mark.parametrize("form", ["coo", "csr", "csc"])
def test_a_stored_zero_is_a_label(form):
    matrix = sparse.coo_array(([0, 0, 2], ([0, 0, 2], [0, 1, 1])), shape=(4, 2)).asformat(form)
    votes = LabelMatrix.from_sparse(matrix)
    assert rows_of(votes) == [(0, 0, 0), (0, 1, 0), (2, 1, 2)]
    assert dsfast.aggregate(votes).labels.tolist() == [0, None, 2, None]


def test_a_repeated_sparse_entry_is_a_second_vote():
    matrix = sparse.coo_array(([1, 1], ([0, 0], [0, 0])))
    assert rows_of(LabelMatrix.from_sparse(matrix)) == [(0, 0, 1)] * 2


def test_csr_round_trip():
    arrays = LabelMatrix.from_triples(*random_triples(0)[:3]).to_csr()
    again = LabelMatrix.from_csr(*arrays, n_classes=5)
    assert again.n_classes == 5
    assert all(map(np.array_equal, arrays, again.to_csr()))


@pytest.mark.parametrize(
    ("duplicates", "n_labels", "label"), [("keep", 5, "x"), ("first", 3, "y"), ("last", 3, "y")]
)
def test_repeats(duplicates, n_labels, label):
    votes = parse("a=x a=x a=x b=y c=y", duplicates=duplicates)
    result = dsfast.aggregate(votes, "majority")
    assert (votes.n_labels, votes.n_repeats, result.labels[0]) == (n_labels, 2, label)
    assert "2 repeats" in repr(votes)
    assert "In 2 cases, a worker labelled the same task" in result.notes[0]


def test_which_repeat_counts():
    assert rows_of(parse("a=x a=y", duplicates="first")) == [(0, "a", "x")]
    assert rows_of(parse("a=x a=y", duplicates="last")) == [(0, "a", "y")]
    with pytest.raises(ValueError, match="in row 2, worker 'a' labels task 0 again"):
        parse("a=x b=x a=y", duplicates="error")


def test_declared_classes():
    result = dsfast.aggregate(parse("a=x b=x | a=y b=y", classes=["z", "y", "x"]))
    assert result.classes.tolist() == ["z", "y", "x"]
    assert result.proba.argmax(axis=1).tolist() == [2, 1]


def test_a_number_is_one_class_however_it_is_typed():
    assert LabelMatrix.from_triples([0, 0], [0, 1], [1, 1.0]).n_classes == 1
    assert LabelMatrix.from_triples([0, 0], [0, 1], np.array([0.0, -0.0])).n_classes == 1


def test_identifiers_of_any_size_and_kind():
    tasks = [0, 999_999_999_999, 2**70, ("page", 1), "text"]
    result = dsfast.aggregate(LabelMatrix.from_triples(tasks, ["a"] * 5, [1, "x", 1, "x", 1]))
    assert by_task(result) == dict(zip(tasks, [1, "x", 1, "x", 1], strict=True))
    assert LabelMatrix.from_triples(np.array([0, 999_999_999_999]), [0, 0], [0, 0]).n_tasks == 2


def test_many_workers_and_classes_need_no_table_of_both():
    n = np.arange(60_000)
    votes = LabelMatrix.from_triples(n // 2, n, np.where(n % 7, n // 2, np.nan))
    assert rows_of(votes) == [(i // 2, i, i // 2) for i in range(60_000) if i % 7]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: LabelMatrix.from_triples([0, 1], [0, 1], [1, "1"]), "both 1 and '1'"),
        (lambda: LabelMatrix.from_triples(["7", 7.0], [0, 1], [1, 1]), "both 7.0 and '7'"),
        (lambda: LabelMatrix.from_triples([0], [0], [["x", "y"]]), "one aggregation per label"),
        (lambda: LabelMatrix.from_triples([0], [0], [("x", "y")]), "one aggregation per label"),
        (lambda: LabelMatrix.from_triples([0], [0], pl.Series([[1]])), "one aggregation per label"),
        (lambda: LabelMatrix.from_triples([0], [0], np.ones((1, 2))), "one aggregation per label"),
        (lambda: LabelMatrix.from_triples([[0]], [0], [0]), "the task in row 0 is a list"),
        (lambda: LabelMatrix.from_triples([0], [0, 1], [0]), "differ in length"),
        (lambda: LabelMatrix.from_triples("ab", "ab", "xy"), "must be a sequence"),
        (lambda: parse("a=x b=w", classes=["x", "y"]), "'w' is not among the classes"),
        (lambda: parse("a=x", classes=["x", "x"]), "distinct"),
        (lambda: parse("a=x", duplicates="sum"), "duplicates must be one of"),
        (lambda: LabelMatrix.from_dense([1, 2]), "tasks x workers"),
        (lambda: LabelMatrix.from_dense([[1, 2], [1]]), "rows of equal length"),
        (lambda: LabelMatrix.from_dense([[1, "1"]]), "both 1 and '1'"),
        (lambda: LabelMatrix.from_sparse(np.eye(2)), "SciPy sparse"),
        (lambda: LabelMatrix.from_csr([0, 2], [0], [0]), "indptr must rise"),
        (lambda: LabelMatrix.from_csr([0, 1], [-1], [0]), "the worker in row 0 is -1"),
        (lambda: LabelMatrix.from_csr([0, 1], [0], [2], n_classes=2), "outside 0 to 1"),
        (lambda: LabelMatrix.from_csr([0, 1], [0.5], [0]), "integers"),
        (lambda: dsfast.aggregate("labels.csv"), "dsfast.read"),
        (lambda: dsfast.aggregate(pl.LazyFrame({"task": [1]})), "lazy"),
        (LabelMatrix, "from_triples"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


def test_it_is_immutable_and_owns_its_data():
    columns = random_triples(1)[:3]
    votes = LabelMatrix.from_triples(*columns)
    before = rows_of(votes)
    for array in (*columns, *votes.to_csr()):
        array[:] = 10**6
    assert rows_of(votes) == rows_of(pickle.loads(pickle.dumps(votes))) == before
    with pytest.raises(AttributeError):
        votes.n_tasks = 1
    with pytest.raises(ValueError, match="read-only"):
        votes.classes[0] = 1
