"""Taking part of a label matrix, and turning one into a frame."""

import numpy as np
import pandas as pd
import pytest
from helpers import parse, random_votes

import dsfast
from dsfast import LabelMatrix


def rows_of(frame):
    return sorted(map(tuple, frame.to_numpy().tolist()))


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_a_frame_builds_the_same_matrix(backend):
    votes = parse("a=x b=y | b=y a=y a=x")
    again = LabelMatrix.from_frame(votes.to_frame(backend=backend))
    assert again.to_frame().to_dict("list") == {
        "task": [0, 0, 1, 1, 1],
        "worker": list("abbaa"),
        "label": list("xyyyx"),
    }


@pytest.mark.parametrize(
    "convert", [list, set, np.array, pd.Series, lambda x: dict.fromkeys(x).keys()]
)
def test_a_subset_is_the_frames_selection(convert):
    votes, tasks, workers = random_votes(0), list(range(50, 5, -2)), [3, 1, 7]
    frame, part = votes.to_frame(), votes.subset(convert(tasks), convert(workers))
    assert rows_of(part.to_frame()) == rows_of(frame.query("task in @tasks and worker in @workers"))
    assert part.tasks.tolist() == [x for x in votes.tasks.tolist() if x in tasks]
    assert (sorted(part.workers), part.classes.tolist()) == ([1, 3, 7], [0, 1, 2])
    by_flags = votes.subset(np.isin(votes.tasks, tasks), np.isin(votes.workers, workers))
    assert by_flags.to_frame().equals(part.to_frame())


def test_pandas_flags_go_by_their_index():
    votes = LabelMatrix.from_triples(list("bbba"), [1, 2, 3, 1], [0, 0, 1, 1])
    assert votes.subset(votes.to_frame().groupby("task").size() >= 3).tasks.tolist() == ["b"]


def test_labels_a_task_are_drawn_evenly():
    votes = LabelMatrix.from_dense(np.ones((3000, 4), int), ordered=True)
    part = votes.subset(workers=[0, 1, 2], labels_per_task=2, seed=1)
    frame = part.to_frame()
    assert part.ordered and set(frame.groupby("task").size()) == {2}
    assert np.abs(frame["worker"].value_counts() - 2000).max() < 100
    assert not frame.equals(votes.subset(workers=[0, 1, 2], labels_per_task=2).to_frame())


def test_counts_and_options_stay():
    counted = LabelMatrix.from_dense([[0, 1], [1, 1], [0, 0], [1, 0]], counts=[5, 0, 2, 3]).subset(
        [1, 2, 3], [0]
    )
    assert (counted.counts.tolist(), len(counted.to_frame())) == ([0, 2, 3], 5)
    assert dsfast.aggregate(counted).labels.tolist() == [None, 0, 1]
    ticks = LabelMatrix.from_multi_select([1, 2, 2, 2], list("aabc"), [["x"], ["x"], ["y"], ["z"]])
    for seed in range(5):  # a worker's whole answer stays or goes
        part = ticks.subset([2], labels_per_task=1, seed=seed)
        assert [len(x) for x in dsfast.aggregate_questions({"q": part})["q"].labels] == [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tasks": ["0"]}, "'0' is not among the tasks"),
        ({"tasks": [True]}, "1 flags for 2 tasks"),
        ({"workers": "a"}, "must be a sequence"),
        ({"workers": [None]}, "a worker is missing"),
        ({"labels_per_task": 0}, "at least 1"),
    ],
)
def test_bad_selections(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        parse("a=x b=y | a=x").subset(**options)
    assert parse("a=x b=y | a=x").subset([]).n_tasks == 0
