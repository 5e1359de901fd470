"""A classifier's probabilities beside the votes."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    METHODS,
    audit_of,
    classifier_of,
    data_file,
    noted,
    parse,
    real_truth,
    real_votes,
)
from numpy.testing import assert_allclose, assert_array_equal

import dsfast
from dsfast import LabelMatrix, reference, simulate

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def crowd():
    return simulate.one_coin(1500, 30, 0.7, n_classes=3, labels_per_task=2)


@pytest.fixture(scope="module")
def proba(crowd):
    return classifier_of(crowd.truth, 3)


def right(crowd, **options):
    return (dsfast.aggregate(crowd.votes, **options).labels == crowd.truth).mean()


@pytest.mark.parametrize("method", METHODS)
def test_the_reference_agrees(method):
    crowd = simulate.one_coin(150, 4, 0.8, n_classes=3)
    cells = crowd.votes.to_csr()[2].reshape(150, 4).copy()
    cells[::10] = -1
    votes, proba = LabelMatrix.from_dense(cells), classifier_of(crowd.truth, 3)
    result, twin = (each.aggregate(votes, method, classifier=proba) for each in (dsfast, reference))
    assert_allclose(result.proba, twin.proba, atol=2e-3)
    assert_allclose(result.accuracy, twin.accuracy, atol=1e-3)
    assert_array_equal(result.labels[::10], proba[::10].argmax(axis=1))


@pytest.mark.parametrize("power", [0.2, 1, 4])
def test_it_helps_however_sure_it_claims_to_be(crowd, proba, power):
    claimed = proba**power / (proba**power).sum(axis=1, keepdims=True)
    assert right(crowd, classifier=claimed) > right(crowd) + 0.1


@pytest.mark.parametrize("kind", ["shuffled", "even", "constant", "sure and random"])
def test_a_useless_one_costs_nothing_and_is_noted(crowd, proba, kind):
    useless = {
        "shuffled": proba[::-1],
        "even": np.full(proba.shape, 1 / 3),
        "constant": np.tile([1.0, 0, 0], (len(proba), 1)),
        "sure and random": np.eye(3)[crowd.truth[::-1]],
    }[kind]
    assert right(crowd, classifier=useless) > right(crowd) - 0.01
    assert noted(dsfast.aggregate(crowd.votes, classifier=useless), "has little effect")


@pytest.mark.parametrize("form", ["index", "column", "dict", "polars", "arrow", "by position"])
def test_frames_are_matched_by_name(crowd, proba, form):
    frame = pd.DataFrame(proba).rename_axis("task").iloc[::-1, ::-1]
    named = frame.add_prefix("proba_").reset_index()
    given = {
        "index": lambda: frame,
        "column": lambda: named,
        "dict": lambda: named.to_dict("list"),
        "polars": lambda: pytest.importorskip("polars").DataFrame(named.to_dict("list")),
        "arrow": lambda: pytest.importorskip("pyarrow").table(named),
        "by position": lambda: {"2": proba[:, 2], "0": proba[:, 0], "1": proba[:, 1]},
    }[form]()
    expected = dsfast.aggregate(crowd.votes, classifier=proba).proba
    assert_array_equal(dsfast.aggregate(crowd.votes, classifier=given).proba, expected)


def test_tasks_that_only_the_classifier_has_get_its_answer(crowd, proba):
    frame = pd.DataFrame([[0.1, 0.1, 0.8], *proba], [-7, *range(len(proba))])
    result = dsfast.aggregate(crowd.votes, classifier=frame)
    for answers in (result, result.model.predict(crowd.votes, classifier=frame)):
        assert (answers.tasks[-1], answers.labels[-1]) == (-7, 2)
    assert len(dsfast.diagnose(crowd.votes, result).tasks) == 1501


def test_an_audit_does_not_speak_for_tasks_that_it_could_not_draw(crowd, proba):
    checked, frame = audit_of(crowd.votes, crowd.truth), pd.DataFrame([*proba, *[[0, 0, 1]] * 500])
    more, own = (dsfast.aggregate(crowd.votes, classifier=x, audit=checked) for x in (frame, proba))
    assert repr(more.audit) == repr(own.audit) and noted(more, "do not cover such tasks")
    assert len(dsfast.diagnose(crowd.votes, more).tasks) == 2000


def test_an_index_that_may_only_number_the_rows():
    votes = {"task": [1, 0], "worker": [0, 0], "label": [0, 1]}
    with pytest.raises(ValueError, match="rename_axis"):
        dsfast.aggregate(votes, classifier=pd.DataFrame(np.eye(2)))
    dsfast.aggregate(votes, classifier=pd.DataFrame(np.eye(2)).rename_axis("task"))


def test_rounded_probabilities(crowd, proba):
    assert right(crowd, classifier=proba.round(2)) > right(crowd, classifier=proba) - 0.01


def test_the_model_keeps_the_weight(crowd, proba, tmp_path):
    result = dsfast.aggregate(crowd.votes, "dawid_skene", classifier=proba)
    result.model.save(tmp_path / "model")
    model, (_, workers, labels) = dsfast.load(tmp_path / "model"), crowd.votes.to_csr()
    assert_allclose(model.predict(crowd.votes, classifier=proba).proba, result.proba, atol=2e-3)
    first = crowd.votes.workers[workers[:2]], labels[:2]
    assert_allclose(model.predict_one(*first, proba[0]).proba, result.proba[0], atol=2e-3)
    assert model.update(crowd.votes).predict_one([], [], {1: 0.7, 0: 0.2, 2: 0.1}).label == 1
    alone = dsfast.aggregate(crowd.votes, "dawid_skene").model
    assert model.predict_one(*first) == alone.predict_one(*first)
    with pytest.raises(ValueError, match="Fit it again with the option classifier"):
        alone.predict(crowd.votes, classifier=proba)


def test_an_audit_describes_the_joined_answers(crowd, proba):
    checked, gold = audit_of(crowd.votes, crowd.truth, 300), {1: crowd.truth[1]}
    result = dsfast.aggregate(crowd.votes, classifier=proba, audit=checked, gold=gold)
    known = list(gold | checked)
    assert_array_equal(result.proba[known], np.eye(3)[crowd.truth[known]])
    others = np.delete(result.labels == crowd.truth, known).mean()
    assert right(crowd) < result.audit.accuracy_low < others < result.audit.accuracy_high


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ([[0.5, 0.5]], "shape"),
        ([[0.5, 0.5], [0.9, 0.9]], "sum to 1"),
        ([[0.5, 0.5], [2, -1]], "classifier"),
        ([[0.5, 0.5], [np.nan, 1]], "classifier"),
        ({"x": [1, 0], "y": [0, 0.5], "z": [0, 0.5]}, "in row 1. Its column 'z' is not a class"),
        ({"x": [1, 0]}, "no column for the class 'y'"),
        ({"task": [0], "x": [1], "y": [0]}, "lacks 1 task"),
        ({"task": ["0", "1"], "x": [1, 0], "y": [0, 1]}, "same type"),
        ({"task": [0, 1, 1], "x": [1, 0, 0], "y": [0, 1, 1]}, "several rows"),
        ({"x": [1, 0], "y": [0]}, "differ in length"),
    ],
)
def test_bad_probabilities(given, words):
    with pytest.raises(ValueError, match=words):
        dsfast.aggregate(parse("a=x b=x | a=y b=y"), classifier=given)


def test_real_images():
    given = pd.read_csv(data_file("labelme", "classifier"))
    result = dsfast.aggregate(real_votes("labelme"), classifier=given)
    truth, alone = real_truth("labelme"), dsfast.aggregate(real_votes("labelme"))
    assert dsfast.evaluate(result, truth).accuracy > dsfast.evaluate(alone, truth).accuracy + 0.05
