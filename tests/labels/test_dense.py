"""Dense input, in each type, order and library."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dsfast
from dsfast import LabelMatrix


def as_cells(votes):
    indptr, workers, labels = votes.to_csr()
    cells = np.full((votes.n_tasks, votes.n_workers), -1, object)
    cells[np.arange(votes.n_tasks).repeat(np.diff(indptr)), workers] = votes.classes[labels]
    return cells.tolist()


def columns(cells):
    return {f"w{j}": column for j, column in enumerate(cells.T)}


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "backwards": lambda cells: cells[::-1, ::-1].copy()[::-1, ::-1],
    "strided": lambda cells: cells.repeat(2, axis=1)[:, ::2],
    "pandas": pd.DataFrame,
    "polars": lambda cells: pl.DataFrame(columns(cells)),
    "arrow": lambda cells: pa.table(columns(cells)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "int64", "float32"])
@pytest.mark.parametrize("shape", [(300, 3), (1100, 8), (200, 21)])
def test_every_type_and_layout(layout, dtype, shape):
    low, high = (0, 2) if dtype == "bool" else (0 if dtype == "uint8" else -1, 3)
    cells = np.random.default_rng(0).integers(low, high, shape).astype(dtype)
    cells[len(cells) // 2 :] = cells[0]
    votes = LabelMatrix.from_dense(LAYOUTS[layout](cells))
    assert as_cells(votes) == cells.tolist()
    assert votes.n_labels == np.count_nonzero(cells.astype(int) >= 0)
    assert votes.classes.dtype.kind in {"b": "b", "f": "f"}.get(cells.dtype.kind, "iu")


@pytest.mark.parametrize("n_values", [254, 255, 256, 257, 3000])
@pytest.mark.parametrize("order", "CF")
def test_classes_that_pass_one_byte(n_values, order):
    cells = np.asarray(np.sort(np.arange(150_000) % n_values).reshape(-1, 2) - 1, order=order)
    assert as_cells(LabelMatrix.from_dense(cells)) == cells.tolist()
    counts = np.arange(len(cells)) % 3
    counted = LabelMatrix.from_dense(cells, counts=counts)
    assert counted._coded.pairs.worker_count.tolist() == (counts @ (cells >= 0)).tolist()


def test_all_256_bytes_can_be_classes():
    cells = np.arange(256, dtype=np.uint8).reshape(-1, 2)
    assert as_cells(LabelMatrix.from_dense(cells)) == cells.tolist()
    assert LabelMatrix.from_dense(cells, missing=255).n_classes == 255


def test_any_byte_of_a_true_cell_is_true():
    cells = np.array([[0, 1], [2, 255]], np.uint8).view(bool)
    assert as_cells(LabelMatrix.from_dense(cells)) == [[False, True], [True, True]]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"a": [1, None, 0], "b": [None, None, 1]}, dtype="Int8"),
        pl.DataFrame({"a": [1, None, 0], "b": [None, None, 1]}, {"a": pl.Int8, "b": pl.UInt16}),
        pl.DataFrame({"a": [True, None, False], "b": [None, None, True]}),
        pa.table({"a": pa.array([1, None, 0], pa.int8()), "b": [None, None, 1.0]}),
        pa.table({"a": [True, None, False], "b": [None, None, True]}),
        np.ma.masked_equal(np.array([[1, 7], [7, 7], [0, 1]], np.uint8), 7),
    ],
)
def test_nulls_are_blank(frame):
    assert as_cells(LabelMatrix.from_dense(frame)) == [[1, -1], [-1, -1], [0, 1]]


def test_the_array_may_change_afterwards():
    cells = np.array([[0, 1], [1, 1]], np.uint8)
    votes = LabelMatrix.from_dense(cells)
    cells[:] = 9
    assert as_cells(votes) == [[0, 1], [1, 1]]


@pytest.mark.parametrize("layout", ["rows", "columns", "polars"])
@pytest.mark.parametrize("dtype", ["uint8", "int64"])
def test_no_wide_copy_is_made(layout, dtype):
    cells = np.random.default_rng(0).integers(2, size=(400_000, 8)).astype(dtype)
    given = LAYOUTS[layout](cells)
    dsfast.aggregate(LabelMatrix.from_dense(cells[:99]), "dawid_skene")  # the imports
    tracemalloc.start()
    labels = dsfast.aggregate(LabelMatrix.from_dense(given), "dawid_skene").labels
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(labels) == len(cells)
    assert peak < 3 * cells.size
