"""What every method promises, and what a result says."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import ITERATIVE, METHODS, by_task, parse, random_triples, random_votes
from numpy.testing import assert_allclose

import dsfast
from dsfast import LabelMatrix

every_method = pytest.mark.parametrize("method", METHODS)


@pytest.mark.parametrize("method", [m for m in METHODS if m not in ("mace", "ebcc")])
def test_an_even_split_is_a_marked_tie(method):
    for text in ("a=x b=y", "b=y a=x"):
        result = dsfast.aggregate(parse(text), method)
        assert (result.labels[0], result.tied[0]) == ("x", True)


@every_method
@pytest.mark.parametrize("seed", range(4))
def test_row_order_does_not_matter(method, seed):
    columns = random_triples(seed, 2 + seed)[:3]
    order = np.random.default_rng(seed).permutation(len(columns[0]))
    first = dsfast.aggregate(LabelMatrix.from_triples(*columns), method)
    second = dsfast.aggregate(LabelMatrix.from_triples(*(c[order] for c in columns)), method)
    assert by_task(first) == by_task(second)
    assert by_task(first, "confidence") == pytest.approx(by_task(second, "confidence"))


@pytest.mark.parametrize("method", [m for m in METHODS if m not in ("mace", "ebcc")])
def test_names_do_not_matter(method):
    tasks, workers, labels, _ = random_triples(7)
    renamed = LabelMatrix.from_triples(-tasks, [f"w{99 - w}" for w in workers], labels)
    original = dsfast.aggregate(LabelMatrix.from_triples(tasks, workers, labels), method)
    assert dsfast.aggregate(renamed, method).labels.tolist() == original.labels.tolist()


@every_method
def test_nothing_to_infer(method):
    empty = dsfast.aggregate(LabelMatrix.from_triples([], [], []), method)
    assert (empty.proba.shape, len(empty.labels), len(empty.accuracy)) == ((0, 0), 0, 0)
    single = dsfast.aggregate(parse("a=x b=x | a=x"), method)
    assert single.labels.tolist() == ["x", "x"]
    assert single.confidence.tolist() == single.accuracy.tolist() == [1, 1]
    assert single.model.predict_one(["new"], ["x"]).label == "x"
    for classes in (None, ["x", "y"]):
        blank = dsfast.aggregate(LabelMatrix.from_triples([0], ["a"], [None], classes), method)
        assert (blank.labels[0], blank.confidence[0]) == (None, 0)
    assert blank.model.predict_one(["a"], ["y"]).proba[1] > 0.499


@every_method
def test_a_task_without_evidence_gets_no_label(method):
    cells = [[0, 0, -1], [-1, -1, -1], [1, 1, -1], [-1, -1, -1]]
    result = dsfast.aggregate(LabelMatrix.from_dense(cells, missing=-1), method, gold={3: 1})
    assert result.labels.tolist() == [0, None, 1, 1]
    assert np.isnan(result.accuracy).tolist() == [False, False, True]
    assert result.notes[0] == "2 tasks have no labels."
    assert len(result.notes) == 1 + (method == "rules")  # which asks for a class prior


@every_method
def test_gold_is_certain(method):
    gold = pd.Series(["y", "y", "x", None], index=[0, 0, 9, 1])
    result = dsfast.aggregate(parse("a=x b=x | a=y b=y"), method, gold=gold)
    assert (result.labels[0], result.confidence[0]) == ("y", 1)
    assert "gold of 1 task" in result.notes[0]


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        ({0: "x"}, "the task 0 where the labels have '0'"),
        ({"other": "x"}, "no task of gold"),
        (pd.Series(["x", "y"], index=["0", "0"]), "both 'x' and 'y'"),
        ({"0": "z"}, "'z' of task '0' is not among the classes"),
        ({"0": ["x"]}, "single value"),
        (["x"], "must map each task"),
    ],
)
def test_bad_gold(gold, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dsfast.aggregate(LabelMatrix.from_triples(["0", "1"], ["a", "a"], ["x", "y"]), gold=gold)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "best"}, "method must be one of 'auto'"),
        ({"max_iter": 0}, "max_iter must be at least 1"),
        ({"max_iter": 2.5}, "whole number"),
        ({"tol": float("nan")}, "tol must be from 0"),
        ({"n_threads": 0}, "n_threads must be at least 1"),
        ({"progress": True}, "progress must be a function"),
        ({"smoothing": 1}, "'auto' has no option 'smoothing'"),
        ({"init": "moments"}, "init for the method 'auto'"),
        ({"init": np.ones((2, 2))}, "init must sum to 1"),
        ({"init": [0.5]}, "init must have the shape"),
        ({"init": [0.5, 2]}, "from 0 to 1"),
        ({"method": "majority", "init": [0.5, 0.5]}, "does not accept init"),
        ({"method": "majority", "weights": {"a": 1}}, "no entry for the worker 'b'"),
        ({"method": "majority", "weights": {"a": 1, "b": -1}}, "weight of worker 'b'"),
        ({"method": "projected_em", "projection": 0.6}, "projection must be from 0 to 0.5"),
        ({"method": "dawid_skene", "smoothing": -1}, "smoothing must be"),
        ({"method": "dawid_skene", "class_prior": [1]}, "class_prior must have the shape"),
        ({"method": "dawid_skene", "class_prior": {"x": 1}}, "the classes are 'x', 'y'"),
        ({"method": "mace", "seed": -1}, "seed must be at least 0"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dsfast.aggregate(parse("a=x b=x | a=y b=y"), **options)


@pytest.mark.parametrize("method", ITERATIVE)
def test_a_result_says_how_it_ended(method):
    calls = []
    votes = random_votes(3, n_tasks=300)
    cut = dsfast.aggregate(votes, method, max_iter=4, tol=0, progress=lambda *x: calls.append(x))
    assert (cut.n_iter, cut.converged) == (4, False)
    assert calls[-4:] == [(1, 4), (2, 4), (3, 4), (4, 4)]
    assert "stopped at 4 iterations" in repr(cut)
    done = dsfast.aggregate(votes, method, max_iter=2000, tol=1e-4)
    assert done.converged
    assert f"converged after {done.n_iter} iterations" in repr(done)


@pytest.mark.parametrize("method", ["projected_em", "dawid_skene"])
def test_a_fixed_class_prior(method):
    votes = parse("a=x b=y | " + "a=x b=x | a=y b=y | " * 5 + "a=y b=x")
    result = dsfast.aggregate(votes, method, class_prior={"y": 0.9, "x": 0.1})
    assert result.labels[0] == result.labels[-1] == "y"
    assert_allclose(result.model.class_prior, [0.1, 0.9])
    assert set(dsfast.aggregate(votes, method, class_prior=[1, 0]).labels) == {"x"}


def test_weighted_majority():
    result = dsfast.aggregate(parse("a=x b=y c=y"), "majority", weights={"a": 3, "b": 1, "c": 0})
    assert result.proba.tolist() == [[0.75, 0.25]]
    assert result.accuracy.tolist() == [1, 0, 0]


def test_frames_and_pickles():
    result = pickle.loads(pickle.dumps(dsfast.aggregate(parse("a=x b=x c=y | a=y"), "majority")))
    assert result.task_frame(proba=True).round(2).to_dict("list") == {
        "task": [0, 1],
        "label": ["x", "y"],
        "confidence": [0.67, 1],
        "tied": [False, False],
        "proba_x": [0.67, 0],
        "proba_y": [0.33, 1],
    }
    workers = {"worker": ["a", "b", "c"], "n_labels": [2, 1, 1], "accuracy": [1, 1, 0]}
    assert result.worker_frame().to_dict("list") == workers


@every_method
def test_the_callers_things_are_unchanged(method):
    frame = pd.DataFrame(dict(zip(("task", "worker", "label"), random_triples(2), strict=False)))
    start, gold = np.tile([0.5, 0.2, 0.3], (60, 1)), pd.Series({3: 1})
    before = frame.copy(), start.copy(), gold.copy(), np.random.get_state()[1].copy()
    dsfast.aggregate(frame, method, gold=gold, init=start if method in ITERATIVE else None)
    assert all(map(np.array_equal, before, (frame, start, gold, np.random.get_state()[1])))


@every_method
def test_a_hundred_thousand_labels_on_one_task(instruction_set, method):
    # The first half all say 0, which must not rule out the 1 that the larger half says.
    crowd = np.arange(100_001)
    tasks, workers = np.repeat([0, 1, 2], len(crowd)), np.tile(crowd, 3)
    labels = np.concatenate([crowd >= 50_000, crowd < 0, crowd >= 0]).astype(int)
    options = {"n_restarts": 1} if method in ("mace", "ebcc") else {}
    votes = LabelMatrix.from_triples(tasks, workers, labels)
    result = dsfast.aggregate(votes, method, max_iter=3, **options)
    assert result.labels.tolist()[1:] == [0, 1]
    # Three tasks tell these too little to keep a margin of one vote.
    assert options or method in ("rules", "minimax_entropy") or result.labels[0] == 1
    assert_allclose(result.proba.sum(axis=1), 1)
    assert np.isfinite(result.accuracy).all()
    assert np.isfinite(result.history).all()


@pytest.mark.parametrize(
    "options",
    [{"method": "projected_em", "projection": 0}, {"method": "dawid_skene", "smoothing": 0}],
)
def test_perfect_workers_who_disagree(instruction_set, options):
    result = dsfast.aggregate(parse(" | ".join(["a=x | a=y | b=x | b=y"] * 50)), **options)
    assert_allclose(result.accuracy, 1, atol=1e-6)
    assert result.model.predict_one(["a", "b"], ["x", "y"]).confidence == pytest.approx(
        0.5, abs=0.01
    )


@pytest.mark.parametrize(
    "method", [m for m in METHODS if m not in ("ebcc", "ratings", "minimax_entropy")]
)
def test_a_thousand_classes(method):
    tasks = np.repeat(np.arange(1000), 3)
    votes = LabelMatrix.from_triples(tasks, np.tile([0, 1, 2], 1000), tasks)
    result = dsfast.aggregate(votes, method, **({"n_restarts": 1} if method == "mace" else {}))
    assert result.labels.tolist() == list(range(1000))
    assert_allclose(result.proba.sum(axis=1), 1)


@pytest.mark.parametrize(  # these take a grid, need no table, and refuse so many classes
    "method", [m for m in METHODS if m not in ("ratings", "auto", "minimax_entropy")]
)
def test_a_request_too_large_for_memory(method):
    rows = np.arange(2_000_000)
    with pytest.raises(MemoryError, match=r"2,000,000 classes would take about [\d,.]+ GB"):
        dsfast.aggregate(LabelMatrix.from_triples(rows, rows * 0, rows), method)


@every_method
@pytest.mark.parametrize("seed", range(3))
def test_probabilities_never_pass_one(method, seed):
    crowd = dsfast.simulate.one_coin(200, 25, 0.9, n_classes=2 + seed, seed=seed)
    result = dsfast.aggregate(crowd.votes, method, gold=dict(enumerate(crowd.truth[:20])))
    assert (result.confidence[:20] == 1).all()
    assert max(result.proba.max(), result.model.predict(crowd.votes).proba.max()) <= 1
    if method not in ("rules", "ratings"):  # whose models are far from this crowd
        assert dsfast.diagnose(crowd.votes, result).expected_error < 0.05
