"""polars and Arrow, in and out."""

import numpy as np
import pandas as pd
import pytest

import dsfast
from dsfast import LabelMatrix

pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}


def test_a_stream_of_batches():
    table = pa.table({"task": [1, 1, 2], "worker": ["a", "b", "a"], "label": ["x", "x", "y"]})
    assert dsfast.aggregate(table.to_reader(max_chunksize=2)).labels.tolist() == ["x", "y"]


def test_chunks_whose_dictionaries_together_pass_their_index():
    names = [f"t{n}" for n in range(200)]
    kind = pa.dictionary(pa.int8(), pa.string())
    tasks = pa.chunked_array([pa.array(part, kind) for part in (names[:100], names[100:])])
    assert LabelMatrix.from_triples(tasks, [0] * 200, [0] * 200).tasks.tolist() == names


@pytest.mark.parametrize("dtype", [pl.Datetime("ns"), pl.Datetime("ns", "UTC"), pl.Duration("ns")])
def test_times_a_nanosecond_apart(dtype):
    tasks = pl.Series([5000, 5001, 5000]).cast(dtype)
    assert LabelMatrix.from_triples(tasks, [0, 0, 1], [0, 1, 0]).n_tasks == 2


@pytest.mark.parametrize("library", FRAMES)
@pytest.mark.parametrize(("name", "n_tasks"), [("task", 3), ("photo", 30)])
def test_a_pivot_with_its_task_column(library, name, n_tasks):
    labels = np.arange(n_tasks) % 2
    frame = FRAMES[library]({name: np.arange(n_tasks) + 1, "a": labels, "b": labels})
    with pytest.raises(ValueError, match=f"task='{name}'"):
        LabelMatrix.from_dense(frame)
    votes = LabelMatrix.from_dense(frame, task=name)
    assert (votes.tasks[0], votes.workers.tolist(), votes.n_classes) == (1, ["a", "b"], 2)
    assert LabelMatrix.from_dense(frame, classes=range(31)).n_workers == 3


@pytest.mark.parametrize(("backend", "kind"), [("polars", pl.DataFrame), ("pyarrow", pa.Table)])
def test_results_in_kind(backend, kind):
    votes = dsfast.LabelMatrix.from_dense([list("xx"), list("yy"), list("yx"), [None, None]])
    result = dsfast.aggregate(votes)
    report, table = dsfast.diagnose(votes, result), dsfast.compare(votes, methods="majority")
    makers = result.task_frame, result.worker_frame, report.task_frame, report.worker_frame
    for make in (*makers, report.rule_frame, report.pair_frame):
        frame, expected = make(backend=backend), make()
        assert isinstance(frame, kind)
        pd.testing.assert_frame_equal(frame.to_pandas(), expected, check_dtype=False)
    assert table.to_frame(backend=backend).to_pandas()["method"].tolist() == ["majority"]


def test_identifiers_that_only_pandas_can_hold():
    result = dsfast.aggregate({"task": [1, "t"], "worker": [0, 0], "label": [0, 1]})
    with pytest.raises(TypeError, match="'task' mixes types"):
        result.task_frame(backend="polars")
