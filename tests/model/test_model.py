"""Scoring new tasks, and learning from them."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import ITERATIVE, METHODS, parse, random_triples, random_votes
from numpy.testing import assert_allclose

import dsfast
from dsfast import LabelMatrix

every_method = pytest.mark.parametrize("method", METHODS)


@every_method
def test_a_new_worker_is_a_typical_one(method):
    model = dsfast.aggregate(parse("a=x b=x | a=y b=y"), method).model
    prediction = model.predict(parse("a=y new=y | new=x"))
    assert prediction.labels.tolist() == ["y", "x"]
    assert method in ("majority", "wawa") or 0.5 < prediction.confidence[1] < 0.99


def test_known_accuracies():
    model = dsfast.one_coin_model(dict.fromkeys("abc", 0.8), ["x", "y"])
    assert_allclose(model.predict(parse("a=x b=x c=x | a=x b=x c=y")).confidence, [64 / 65, 0.8])
    assert_allclose(model.confusion[0], [[0.8, 0.2], [0.2, 0.8]])
    tilted = dsfast.one_coin_model({"a": 0.8}, ["x", "y"], class_prior={"x": 0.2, "y": 0.8})
    assert tilted.predict_one(["a"], ["x"]).tied


def test_known_confusion_matrices():
    matrix = [[0.7, 0.2, 0.1], [0.1, 0.9, 0.0], [0.3, 0.3, 0.4]]
    model = dsfast.confusion_model({"a": matrix}, list("xyz"), class_prior=[0.5, 0.3, 0.2])
    assert_allclose(model.confusion[0], matrix, atol=1e-12)
    assert_allclose(model.accuracy, [0.7])
    assert_allclose(model.predict_one(["a"], ["y"]).proba, np.array([0.10, 0.27, 0.06]) / 0.43)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: dsfast.one_coin_model({"a": 1.5}, "xy"), "sequence"),
        (lambda: dsfast.one_coin_model({"a": 1.5}, ["x", "y"]), "from 0 to 1"),
        (lambda: dsfast.one_coin_model([0.8], ["x", "y"]), "must map each worker"),
        (lambda: dsfast.one_coin_model({"a": 0.8}, ["x"]), "two classes"),
        (lambda: dsfast.confusion_model({"a": [[1, 1], [0, 1]]}, ["x", "y"]), "sum to 1"),
        (lambda: dsfast.confusion_model({"a": np.eye(3)}, ["x", "y"]), "shape"),
    ],
)
def test_bad_parameters(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


@pytest.mark.parametrize(
    "method", ["projected_em", "dawid_skene", "majority", "wawa", "mace", "ebcc"]
)
def test_a_converged_model_predicts_its_own_fit(method):
    votes = random_votes(4, n_tasks=200)
    result = dsfast.aggregate(votes, method, max_iter=1000, tol=0)
    assert_allclose(result.model.predict(votes).proba, result.proba, atol=1e-5)


@pytest.mark.parametrize("method", ["auto", "shrunk", "glad"])
def test_a_model_predicts_close_to_a_fit_that_knows_each_task(method):
    votes = random_votes(4, n_tasks=4000)
    result = dsfast.aggregate(votes, method)
    assert np.abs(result.model.predict(votes).proba - result.proba).mean() < 0.02


@pytest.mark.parametrize("method", ["projected_em", "dawid_skene", "shrunk"])
def test_prediction_is_bayes_rule_on_the_reported_parameters(method):
    options = {"projected_em": {"projection": 0}, "shrunk": {"blend": False}}.get(method, {})
    model = dsfast.aggregate(random_votes(1, 6, n_tasks=25), method, **options).model
    for at, worker in enumerate(model.workers):  # many of these pairs were never seen
        for label in range(6):
            joint = model.confusion[at, :, label] * model.predict_one([], []).proba
            joint *= model.class_prior
            assert_allclose(
                model.predict_one([worker], [label]).proba, joint / joint.sum(), atol=0.04
            )


@every_method
def test_one_task_or_many_give_the_same(method):
    model = dsfast.aggregate(random_votes(2, 5), method).model
    assert_allclose(model.confusion.sum(axis=2), 1)
    tasks, workers, labels, _ = random_triples(3, 4, n_workers=15)
    prediction = model.predict({"task": tasks, "worker": workers, "label": labels})
    for at, task in enumerate(prediction.tasks):
        answer = model.predict_one(workers[tasks == task], labels[tasks == task])
        assert answer[:3] == (prediction.labels[at], prediction.confidence[at], prediction.tied[at])
        assert answer.proba == tuple(prediction.proba[at])


def test_what_cannot_be_scored():
    model = dsfast.aggregate(LabelMatrix.from_triples([0, 1], [7, 7], ["x", "y"])).model
    assert (
        model.predict_one([7], [None]) == model.predict_one([], []) == (None, 0, True, (0.5, 0.5))
    )
    with pytest.raises(ValueError, match="'z' is not among the model's classes: 'x', 'y'"):
        model.predict_one([7], ["z"])
    for workers, labels, message in [
        (["7"], ["x"], "the model knows 7"),
        ([None], ["x"], "worker is missing"),
        ([7], [["x"]], "single value"),
        ([7, 8], ["x"], "2 workers"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            model.predict_one(workers, labels)
        with pytest.raises((ValueError, TypeError), match=message):
            model.update({"task": [0], "worker": workers, "label": labels})


@pytest.mark.parametrize("accuracy", [1e-12, 1 - 1e-12])
def test_extreme_workers_cancel_however_many_there_are(accuracy):
    """The products that score a short task must give way to logarithms before they overflow."""
    model = dsfast.one_coin_model(dict.fromkeys(range(80), accuracy) | {80: 0.75}, ["a", "b"])
    for n in range(41):
        workers, labels = [*range(2 * n), 80], ["a", "b"] * n + ["a"]
        assert model.predict_one(workers, labels).proba == pytest.approx((0.75, 0.25))
        alike = model.predict_one(range(n + 1), ["a"] * (n + 1))
        assert alike.proba == pytest.approx((round(accuracy), 1 - round(accuracy)), abs=1e-9)


def test_a_long_history_outweighs_one_task():
    model = dsfast.one_coin_model({"a": 0.55, "b": 0.55, "c": 0.99}, ["x", "y"], n_labels=1e6)
    batch = parse("a=x b=x c=y")
    updated = model.update(batch)
    assert updated.predict(batch).labels[0] == "y"
    assert updated.predict(batch).confidence[0] == pytest.approx(0.985, abs=5e-4)
    assert updated.accuracy[0] == pytest.approx(0.55, abs=1e-5)
    assert model.accuracy[0] == 0.55


@pytest.mark.parametrize("method", [m for m in METHODS if m not in ("rules", "ratings")])
def test_updates_learn_new_workers_and_can_forget(method):
    good = " | ".join(f"a={k} b={k} c={k} d={k}" for k in "xy" * 100)
    turned = parse(" | ".join(f"e={k} a={j} b={k} c={k} d={k}" for k, j in ["xy", "yx"] * 50))
    model = dsfast.aggregate(parse(good), method).model
    updated = model.update(turned)
    assert (model.workers.tolist(), updated.workers.tolist()) == (list("abcd"), list("abcde"))
    assert updated.accuracy[[0, 4]] == pytest.approx([2 / 3, 1], abs=0.12)
    assert model.update(turned, forget=0.9).accuracy[0] == pytest.approx(1 / 6, abs=0.12)
    assert model.update(turned, forget=1).predict_one(["b"], ["y"]).label == "y"
    assert_allclose(model.update(LabelMatrix.from_triples([], [], [])).accuracy, model.accuracy)
    by_gold = model.update(turned, gold=dict(enumerate("yx" * 50)))
    assert by_gold.accuracy[4] < 0.01


@pytest.mark.parametrize("method", ITERATIVE)
def test_a_fit_can_start_from_a_model(method):
    votes = random_votes(6, n_tasks=1000)
    first = dsfast.aggregate(votes, method)
    again = dsfast.aggregate(votes, method, init=first.model)
    assert again.init == "model"
    assert (again.labels == first.labels).mean() > 0.97
    assert method not in ("projected_em", "dawid_skene") or again.n_iter < first.n_iter / 2


@every_method
def test_a_model_pickles_without_its_tasks(method):
    small, large = (dsfast.aggregate(random_votes(1, n_tasks=n), method).model for n in (500, 2000))
    answer = large.predict_one([1, 2], [0, 1])
    assert len(pickle.dumps(large)) == len(pickle.dumps(small))
    assert pickle.loads(pickle.dumps(large)).predict_one([1, 2], [0, 1]) == answer


def test_threads_share_a_model():
    votes = random_votes(1, n_tasks=5000)
    model = dsfast.aggregate(votes).model
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: model.predict(votes).proba, range(32)))
    assert all(np.array_equal(answer, answers[0]) for answer in answers)


def test_memory_is_flat_over_many_calls():
    model = dsfast.aggregate(parse("a=x b=x | a=y b=y")).model

    def serve(first):
        for i in range(first, first + 5000):
            model.predict_one(["a", f"new{i}"], ["x", "y"])
            model.predict(LabelMatrix.from_triples([i, i], ["a", f"new{i}"], ["x", "y"]))

    serve(0)
    tracemalloc.start()
    try:
        serve(5000)
        assert tracemalloc.get_traced_memory()[0] < 10_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "method", ["auto", "projected_em", "dawid_skene", "shrunk", "mace", "ebcc"]
)
def test_a_large_update_remembers_who_is_against_the_truth(method):
    first, batch = (
        dsfast.simulate.one_coin(n, 5, [0.9, 0.9, 0.1, 0.1, 0.1], seed=n) for n in (300, 3000)
    )
    model = dsfast.aggregate(first.votes, method, gold=dict(enumerate(first.truth))).model
    assert (model.update(batch.votes).predict(batch.votes).labels == batch.truth).mean() > 0.85


@pytest.mark.parametrize("method", ["auto", "projected_em", "dawid_skene"])
def test_a_worker_who_has_faded_is_new_again(method, tmp_path):
    model = dsfast.aggregate(parse("a=x b=x old=y | a=y b=y old=x | a=y b=y old=y"), method).model
    for _ in range(330):
        model = model.update(parse("a=x b=x | a=y b=y"), forget=0.9)
    model.save(tmp_path / "model")
    model = dsfast.load(tmp_path / "model")
    assert model.workers.tolist() == ["a", "b"]
    assert np.isfinite(model.confusion).all()
    assert model.predict_one(["old"], ["x"]).proba == pytest.approx(
        model.predict_one(["new"], ["x"]).proba
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_model_that_forgets_stops_growing(method):
    def batch(day):
        tasks, workers, labels, _ = random_triples(day)
        return dsfast.LabelMatrix.from_triples(
            tasks, np.where(workers < 2, workers, workers + 100 * day), labels
        )

    model = dsfast.aggregate(batch(0), method).model
    for day in range(1, 25):
        model = model.update(batch(day), forget=0.9)
    assert len(model.workers) <= 2 + 10 * 8
    regulars = np.isin(model.workers, [0, 1])
    assert regulars[:2].all()
    assert model._parts.pairs.worker_count[regulars].min() > 10
    assert np.isfinite(model.predict(batch(24)).proba).all()


def test_workers_and_labels_come_in_order():
    model = dsfast.one_coin_model({"a": 0.9, "b": 0.6}, ["x", "y"])
    columns = ["a", "b"], ["y", "x"]
    assert model.predict_one(*map(pa.array, columns)) == model.predict_one(*columns)
    for unordered in (set, dict.fromkeys, "".join):
        with pytest.raises(TypeError, match="must be a sequence"):
            model.predict_one(*map(unordered, columns))
        with pytest.raises(TypeError, match="must be a sequence"):
            model.advise(*map(unordered, columns))


@pytest.mark.parametrize("method", ["projected_em", "ratings"])
def test_one_task_comes_as_any_iterables(method):
    votes = LabelMatrix.from_dense([[1, 1, 2], [2, 2, 3], [3, 3, 3], [1, 2, 1]], ordered=True)
    model, given = dsfast.aggregate(votes, method).model, {2: 3, 0: 1}
    answer, advice = model.predict_one([2, 0], [3, 1]), model.advise([2, 0], [3, 1], [0, 1])
    assert model.predict_one(given.keys(), given.values()) == answer
    assert model.predict_one(iter(given), (x for x in given.values())) == answer
    assert model.advise(given.keys(), given.values(), {0, 1}) == advice
    assert model.advise(iter(given), iter(given.values()), iter([0, 1])) == advice


def test_pandas_parameters_go_by_their_labels():
    matrix = pd.DataFrame([[0.9, 0.1], [0.4, 0.6]], index=["y", "x"], columns=["y", "x"])
    assert_allclose(dsfast.confusion_model({"a": matrix}, ["x", "y"]).confusion[0, 0], [0.6, 0.4])
    start = pd.Series({"b": 0.6, "a": 0.99})
    assert dsfast.aggregate(parse("a=y b=x"), "projected_em", init=start).labels[0] == "y"
    with pytest.raises(ValueError, match="the index of init must be 'a', 'b'"):
        dsfast.aggregate(parse("a=y b=x"), init=pd.Series([0.9, 0.9]))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [([0, 1, 0], [0.7, 0.3]), ([0, 0, 1], [1, 0]), ([1, 0, 1], [0.2, 0.8])],
)
def test_a_model_and_the_steps_treat_a_zero_alike(labels, expected):
    """Where two perfect workers disagree, the third decides."""
    confusion = np.array([np.eye(2), np.eye(2), [[0.84, 0.16], [0.36, 0.64]]])
    model = dsfast.confusion_model(dict(enumerate(confusion)), [0, 1])
    proba, _ = dsfast.steps.e_step([0, 3], [0, 1, 2], labels, confusion=confusion)
    assert_allclose([model.predict_one([0, 1, 2], labels).proba, proba[0]], [expected] * 2)


def test_no_label_revives_a_class_that_the_prior_rules_out():
    model = dsfast.confusion_model({"perfect": np.eye(2)}, [0, 1], class_prior=[1, 0])
    assert list(model.predict_one(["perfect"], [1]).proba) == [1, 0]
