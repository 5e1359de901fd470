"""Whether a task is settled, and whom to ask next."""

import numpy as np
import pytest
from helpers import METHODS, audit_of, lenient_judges, parse, random_votes, with_copies

import dsfast
from dsfast import simulate

MODEL = dsfast.one_coin_model({"a": 0.8, "b": 0.8, "c": 0.9, "coin": 0.5}, classes=["x", "y"])


def mutual_information(proba, confusion):
    """[worker]: of their next label and the true class."""
    joint = np.asarray(proba)[:, None] * confusion
    apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=2, keepdims=True)
    ratio = np.divide(joint, apart, out=np.ones_like(joint), where=joint > 0)
    return (joint * np.log(ratio)).sum(axis=(1, 2))


@pytest.mark.parametrize("method", sorted({*METHODS} - {"majority", "wawa", "rules"}))
@pytest.mark.parametrize("n_classes", [2, 5])
def test_it_asks_whoever_tells_most(method, n_classes):
    model = dsfast.aggregate(random_votes(0, n_classes, n_tasks=200), method).model
    workers = model.workers.tolist()
    for n_labels in (1, 2, 3):
        given = workers[:n_labels], [0, 1, 1][:n_labels]
        advice = model.advise(*given, workers, confidence=1)
        assert advice.answer == model.predict_one(*given)
        information = mutual_information(advice.answer.proba, model.confusion)[n_labels:]
        assert advice.worker == workers[n_labels + information.argmax()]
        assert advice.information == pytest.approx(information.max(), abs=1e-9)


@pytest.mark.parametrize("accuracy", [0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
@pytest.mark.parametrize("n_classes", [2, 3, 4])
def test_rounding_does_not_keep_a_task_open(accuracy, n_classes):
    model = dsfast.one_coin_model({"a": accuracy, "b": 0.7}, range(n_classes))
    assert model.advise(["a"], [0], ["b"], confidence=accuracy).settled
    assert not model.advise(["a"], [0], ["b"], confidence=accuracy + 1e-9).settled


def test_a_known_answer():
    advice = MODEL.advise([], [], ["a", "c"])
    assert (advice.settled, advice.worker, advice.answer.label) == (False, "c", None)
    assert advice.information == pytest.approx(np.log(2) + 0.9 * np.log(0.9) + 0.1 * np.log(0.1))
    assert MODEL.advise(["a"], ["x"], ["c"])[:3] == (True, None, 0)
    assert MODEL.advise(["a"], ["x"], {"c"}, confidence=0.9)[:2] == (False, "c")
    assert not MODEL.advise(["a", "b"], ["x", "y"], confidence=0).settled


def test_who_is_passed_over():
    assert MODEL.advise(["c"], ["x"], ["c", "b", "a"], confidence=0.99).worker == "b"
    assert MODEL.advise(["c"], ["x"], ["c", "coin"], confidence=0.99)[:3] == (False, None, 0)
    assert MODEL.advise(["c"], ["x"], ["coin", "new"], confidence=0.99).worker == "new"


def test_a_copy_tells_nothing_more():
    crowd = simulate.one_coin(2000, 5, [0.85, 0.7, 0.7, 0.7, 0.7])
    model = dsfast.aggregate(with_copies(crowd.votes, 0, 2)).model
    assert model.advise([1], [0], [2, 5], confidence=1).worker == 5
    assert model.advise([0], [0], [5, 6, 2], confidence=1).worker == 2


def test_an_audit_changes_when_to_stop():
    crowd = lenient_judges()
    checked = audit_of(crowd.votes, crowd.truth, 300)
    with pytest.raises(ValueError, match="gives no probabilities"):  # one vote would settle a task
        dsfast.aggregate(crowd.votes, "majority", audit=checked).model.advise([0], [0])
    model = dsfast.aggregate(crowd.votes, audit=checked).model
    assert model.advise([0, 1], [0, 0], confidence=0.9).settled
    assert not model.advise([0, 1], [1, 1], confidence=0.9).settled


def test_stopping_early_matches_three_labels_with_fewer():
    accuracy = np.linspace(0.6, 0.95, 20)
    model = dsfast.one_coin_model(dict(enumerate(accuracy)), classes=[0, 1])
    rng, n_bought, early, fixed = np.random.default_rng(0), 0, 0, 0
    for truth in [0, 1] * 1500:
        workers = rng.permutation(20)[:5]
        labels = np.where(rng.random(5) < accuracy[workers], truth, 1 - truth)
        steps = (model.advise(workers[:n], labels[:n], confidence=0.85) for n in range(1, 5))
        n = next((n for n, advice in enumerate(steps, 1) if advice.settled), 5)
        n_bought += n
        early += model.predict_one(workers[:n], labels[:n]).label == truth
        fixed += model.predict_one(workers[:3], labels[:3]).label == truth
    assert early >= fixed and n_bought < 0.8 * 3 * 3000


@pytest.mark.parametrize(
    ("arguments", "options", "error", "words"),
    [
        ((["a"], ["x", "y"]), {}, ValueError, "2 labels"),
        ((["a"], ["z"]), {}, ValueError, "'z'"),
        ((["a"], ["x"], "bc"), {}, TypeError, "available"),
        (([], [], [None]), {}, ValueError, "missing"),
        (([], [], [["b"]]), {}, TypeError, "single value"),
        ((["a"], ["x"]), {"confidence": 90}, ValueError, "confidence"),
        ((["a"], ["x"]), {"confidence": float("nan")}, ValueError, "confidence"),
    ],
)
def test_bad_input(arguments, options, error, words):
    with pytest.raises(error, match=words):
        MODEL.advise(*arguments, **options)


@pytest.mark.parametrize(
    ("votes", "method", "words"),
    [
        ("a=x b=y", "majority", "gives no probabilities"),
        ("a=x b=y", "kos", "gives no probabilities"),
        ("a=x b=y", "rules", "abstain"),
        ("a=x b=x", "auto", "two classes"),
    ],
)
def test_models_that_cannot_advise(votes, method, words):
    with pytest.raises(ValueError, match=words):
        dsfast.aggregate(parse(votes), method).model.advise(["a"], ["x"], ["b"])
