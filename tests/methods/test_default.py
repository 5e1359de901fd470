"""Inputs on which other aggregators are confidently wrong."""

import tracemalloc

import numpy as np
import pytest
from helpers import parse

import dsfast
from dsfast import LabelMatrix


def one_coin(accuracy, n_tasks, per_task, n_classes, seed=0, prior=None):
    rng = np.random.default_rng(seed)
    truth = rng.choice(n_classes, n_tasks, p=prior)
    tasks = np.repeat(np.arange(n_tasks), per_task)
    workers = rng.random((n_tasks, len(accuracy))).argsort(axis=1)[:, :per_task].ravel()
    errors = (rng.random(len(tasks)) > accuracy[workers]) * rng.integers(1, n_classes, len(tasks))
    votes = LabelMatrix.from_triples(tasks, workers, (truth[tasks] + errors) % n_classes)
    return votes, dict(enumerate(truth.tolist()))


def test_thin_evidence_never_overturns_a_unanimous_vote():
    result = dsfast.aggregate(parse("a=x b=x | a=x b=x | a=y b=y | c=y d=y e=y"))
    assert "".join(result.labels) == "xxyy"


@pytest.mark.parametrize("n_common", [3, 30, 3000])
def test_without_overlap_the_votes_stand(n_common):
    result = dsfast.aggregate(parse("a=y | a=y" + " | b=x" * n_common))
    assert "".join(result.labels) == "yy" + "x" * n_common
    assert "reliability cannot be learnt" in result.notes[0]


def test_three_tasks_do_not_make_it_sure():
    result = dsfast.aggregate(parse("a=x b=x c=y | a=y b=y c=y | a=x b=x c=x"))
    assert result.labels[0] == "x"
    assert result.confidence[0] < 0.99


def test_a_class_for_each_task_takes_little_memory():
    tasks = np.repeat(np.arange(1000), 3)
    votes = LabelMatrix.from_triples(tasks, np.tile([0, 1, 2], 1000), tasks)
    tracemalloc.start()
    try:
        assert dsfast.aggregate(votes).labels.tolist() == list(range(1000))
        assert tracemalloc.get_traced_memory()[1] < 150e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("seed", range(3))
def test_six_labels_a_worker(seed):
    votes, truth = one_coin(np.random.default_rng(seed).uniform(0.5, 0.9, 1000), 2000, 3, 5, seed)
    result = dsfast.aggregate(votes)
    majority = dsfast.evaluate(dsfast.aggregate(votes, "majority"), truth)
    assert dsfast.evaluate(result, truth).accuracy >= majority.accuracy - 0.003  # which is noise
    sure = result.confidence > 0.99
    assert (result.labels != list(truth.values()))[sure].sum() <= 0.02 * sure.sum()


@pytest.mark.parametrize(("n_x", "n_y"), [(50, 50), (20, 80), (80, 20), (10, 10), (2000, 2000)])
def test_workers_with_one_answer_do_not_outvote_the_right(n_x, n_y):
    rows = [f"a={k} b={k} c=y d=y e=y" for k in "x" * n_x + "y" * n_y]
    assert "".join(dsfast.aggregate(parse(" | ".join(rows))).labels) == "x" * n_x + "y" * n_y


def test_gold_shows_that_the_majority_is_wrong():
    votes = parse("a=y b=y c=x | a=x b=x c=y | " * 20 + "a=y b=y c=x")
    assert dsfast.aggregate(votes, gold=dict(enumerate("xy" * 20))).labels[-1] == "x"


@pytest.mark.parametrize(("n_workers", "n_experts"), [(100, 4), (1024, 8)])
def test_experts_among_spammers(n_workers, n_experts):
    votes, truth = one_coin(np.where(np.arange(n_workers) < n_experts, 1, 0.5), 1000, n_workers, 2)
    assert dsfast.evaluate(dsfast.aggregate(votes), truth).accuracy > 0.995


@pytest.mark.parametrize(
    ("n_classes", "per_task", "prior"),
    [
        (2, 3, None),
        (2, 5, [0.9, 0.1]),
        (2, 3, [0.95, 0.05]),
        (2, 9, None),
        (4, 5, None),
        (10, 4, None),
        (20, 5, None),
    ],
)
def test_it_is_calibrated_where_the_one_coin_model_holds(n_classes, per_task, prior):
    accuracy = np.random.default_rng(1).uniform(0.55, 0.9, 60)
    votes, truth = one_coin(accuracy, 5000, per_task, n_classes, prior=prior)
    assert dsfast.evaluate(dsfast.aggregate(votes), truth).calibration_error < 0.04


@pytest.mark.parametrize(
    "text",
    [
        "a=x b=x | " * 100 + "c=y d=y | " * 50 + "a=x c=y",
        "a=x b=x c=x | " * 100 + "d=y e=y f=y | " * 50 + "a=x b=x c=y | " * 10 + "d=y e=y f=x",
    ],
)
def test_a_team_that_only_met_one_class_is_believed(text):
    votes = parse(text)
    result = dsfast.aggregate(votes)
    for answers in (result, result.model.predict(votes)):
        assert "".join(answers.labels[:150]) == "x" * 100 + "y" * 50


def test_a_method_that_loses_a_class_says_so():
    votes = parse("a=x b=x | " * 100 + "c=y d=y | " * 50 + "a=x c=y")
    assert "Workers often chose the class 'y'" in dsfast.aggregate(votes, "dawid_skene").notes[0]
    assert not any("hardly any tasks" in note for note in dsfast.aggregate(votes).notes)


def assert_near_majority(votes, truth, margin):
    ours, plain = (dsfast.aggregate(votes, method) for method in ("auto", "majority"))
    truth = dict(enumerate(truth))
    for answers in (ours, ours.model.predict(votes)):
        assert (
            dsfast.evaluate(answers, truth).accuracy
            >= dsfast.evaluate(plain, truth).accuracy - margin
        )


@pytest.mark.parametrize("prior", [[0.7, 0.3], [0.92, 0.08], [0.4, 0.3, 0.3]])
@pytest.mark.parametrize("stride", [1, 3])
def test_a_file_sorted_by_class_and_dealt_out_to_teams(prior, stride):
    rng, n_classes = np.random.default_rng(0), len(prior)
    truth, tasks = np.sort(rng.choice(n_classes, 1500, p=prior)), np.repeat(np.arange(1500), 3)
    workers = tasks // 30 * stride + np.tile([0, 1, 2], 1500)
    errors = (rng.random(4500) > 0.8) * rng.integers(1, n_classes, 4500)
    votes = LabelMatrix.from_triples(tasks, workers, (truth[tasks] + errors) % n_classes)
    assert_near_majority(votes, truth, 0.01)


@pytest.mark.parametrize(("share", "with_classifier"), [(0.3, False), (0.08, False), (0.3, True)])
def test_rules_that_fire_for_one_class_or_abstain(share, with_classifier):
    rng = np.random.default_rng(0)
    truth, answers = (rng.random(2000) < share).astype(int), np.arange(6) % 2
    cells = np.where(
        rng.random((2000, 6)) < np.where(truth[:, None] == answers, 0.6, 0.05), answers, -1
    )
    if with_classifier:
        cells[:, 5] = truth ^ (rng.random(2000) > 0.65)
    assert_near_majority(LabelMatrix.from_dense(cells, missing=-1), truth, 0.002)
