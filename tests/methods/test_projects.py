"""The default on projects as teams run them: reviewers, single labels and panels."""

from itertools import product

import numpy as np
import pytest
from helpers import accuracy, columns_of, noted, parse

import dsfast
from dsfast import LabelMatrix, simulate

ROUTINGS = "three_each uneven panel adjudicated tie_break escalated spot_checked sorted_teams"
ERRORS = "independent lenient spammers hard_tasks copies"
PRIORS = [(0.5, 0.5), (0.95, 0.05), (0.6, 0.25, 0.1, 0.05)]


@pytest.mark.parametrize(("routing", "errors"), list(product(ROUTINGS.split(), ERRORS.split())))
def test_it_is_never_far_under_the_vote(routing, errors):
    n_workers = {"panel": 7, "sorted_teams": 30}.get(routing, 20)
    for seed, prior in enumerate(PRIORS):
        skill = np.random.default_rng(seed).uniform(0.75, 0.95, n_workers)
        design = {"routing": routing, "errors": errors, "class_prior": prior, "seed": seed}
        crowd = simulate.project(3000, n_workers, skill, n_classes=len(prior), **design)
        vote = accuracy(crowd.votes, crowd.truth, "majority")
        assert accuracy(crowd.votes, crowd.truth) > vote - 0.03
        served = dsfast.aggregate(crowd.votes).model.predict(crowd.votes)
        assert np.mean(served.labels == crowd.truth) > vote - 0.03


@pytest.mark.parametrize(("name", "draw"), simulate.special_projects().items())
def test_nor_on_the_special_projects(name, draw):
    crowd, kind = draw(), name.partition("/")[0]
    gain = accuracy(crowd.votes, crowd.truth) - accuracy(crowd.votes, crowd.truth, "majority")
    least = {"tiny": -0.06, "user_reports": 0.04, "swapped_keys": 0.08, "pasted": 0.01}
    assert gain > least.get(kind, -0.03)


@pytest.mark.parametrize("seed", range(3))
def test_a_reviewer_of_disputes_is_no_vote_for_the_rare_class(seed):
    skill = np.linspace(0.7, 0.95, 20)
    crowd = simulate.project(
        3000, 20, skill, routing="adjudicated", class_prior=[0.9, 0.1], seed=seed
    )
    assert accuracy(crowd.votes, crowd.truth) > 0.945


@pytest.mark.parametrize("rule", ["disputes", "both flagged", "either flagged", "until two agree"])
def test_other_ways_for_earlier_labels_to_decide(rule):
    crowd = simulate.one_coin(4000, 5, [0.8, 0.85, 0.97, 0.98, 0.8], class_prior=[0.85, 0.15])
    cells = crowd.votes.to_csr()[2].reshape(-1, 5).copy()
    first, second = cells[:, 0], cells[:, 1]
    asked = {"both flagged": first & second, "either flagged": first | second}.get(
        rule, first ^ second
    )
    cells[asked == 0, 2:] = -1
    cells[:, 2 if rule == "until two agree" else 4] = -1
    votes = LabelMatrix.from_dense(cells, missing=-1)
    assert accuracy(votes, crowd.truth) > accuracy(votes, crowd.truth, "majority") - 0.01
    assert not noted(dsfast.aggregate(votes), "group counts as one")


@pytest.mark.parametrize("seed", range(3))
def test_one_pool_that_checks_its_own_positives(seed):
    crowd = simulate.one_coin(4000, 5, 0.85, class_prior=[0.9, 0.1], seed=seed)
    cells = crowd.votes.to_csr()[2].reshape(-1, 5).copy()
    turn = np.random.default_rng(seed).permuted(np.tile(np.arange(5), (4000, 1)), axis=1)
    cells[turn > 2 * cells[turn == 0][:, None]] = -1
    votes = LabelMatrix.from_dense(cells, missing=-1)
    assert accuracy(votes, crowd.truth) > accuracy(votes, crowd.truth, "majority") - 0.005


@pytest.mark.parametrize("seed", [402, 11401])
def test_a_reviewer_of_lenient_workers_is_not_taken_for_an_adversary(seed):
    skill = np.random.default_rng(seed).uniform(0.75, 0.95, 20)
    crowd = simulate.project(3000, 20, skill, routing="adjudicated", errors="lenient", seed=seed)
    assert (
        accuracy(crowd.votes, crowd.truth) > accuracy(crowd.votes, crowd.truth, "majority") - 0.03
    )


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_one_reviewer_of_positives(share):
    crowd = simulate.one_coin(4000, 2, [0.8, 0.95], class_prior=[1 - share, share])
    cells = crowd.votes.to_csr()[2].reshape(-1, 2).copy()
    cells[cells[:, 0] == 0, 1] = -1
    votes = LabelMatrix.from_dense(cells, missing=-1)
    assert accuracy(votes, crowd.truth) > accuracy(votes, crowd.truth, "majority") + 0.02
    assert noted(dsfast.aggregate(votes), "The vote is tied") or share == 0.5


@pytest.mark.parametrize("n_workers", [30, 300])
def test_a_pool_of_workers_for_each_class(n_workers):
    crowd = simulate.one_coin(1500, n_workers, 0.75, labels_per_task=3)
    tasks, workers, labels = columns_of(crowd.votes)
    votes = LabelMatrix.from_triples(tasks, workers + n_workers * crowd.truth[tasks], labels)
    assert accuracy(votes, crowd.truth) > accuracy(votes, crowd.truth, "majority")


@pytest.mark.parametrize("seed", range(3))
def test_single_labels_stand_however_their_batches_differ(seed):
    tasks = np.arange(10_000)
    labels = np.random.default_rng(seed).random(len(tasks)) < np.where(tasks < 500, 0.9, 0.03)
    votes = LabelMatrix.from_triples(tasks, tasks // 500, labels)
    result = dsfast.aggregate(votes)
    assert np.array_equal(result.labels, labels)
    assert np.array_equal(result.model.predict(votes).labels, labels)


@pytest.mark.parametrize("seed", range(3))
def test_judges_who_lean_one_way_match_the_vote_and_a_prior_settles_it(seed):
    lenient = [[0.7, 0.3], [0.1, 0.9]]
    crowd = simulate.confusion(5000, 3, lenient, class_prior=[0.8, 0.2], seed=seed)
    assert accuracy(crowd.votes, crowd.truth) >= accuracy(crowd.votes, crowd.truth, "majority")
    assert accuracy(crowd.votes, crowd.truth, class_prior=[0.8, 0.2]) > 0.9
    assert not dsfast.aggregate(simulate.one_coin(5000, 3, 0.8, seed=seed).votes).notes


def test_the_class_prior_is_kept_and_breaks_ties():
    for prior, label in (({"x": 0.8, "y": 0.2}, "x"), ([0.2, 0.8], "y")):
        for text in ("a=x b=y", "a=x b=y | a=x b=x | a=y b=y"):
            result = dsfast.aggregate(parse(text), class_prior=prior)
            assert (
                result.labels[0] == result.model.predict_one(["c", "d"], ["x", "y"]).label == label
            )
            assert result.model.class_prior.max() == 0.8
    assert "".join(dsfast.aggregate(parse("a=x | b=y"), class_prior=[0.99, 0.01]).labels) == "xy"


@pytest.mark.parametrize(("n_workers", "spread"), [(1000, 0), (100, 0.5), (1000, 0.5)])
def test_a_large_panel_on_tasks_of_uneven_difficulty(n_workers, spread):
    rng = np.random.default_rng(0)
    truth, odds = rng.integers(2, size=300), 3 * rng.lognormal(0, spread, (300, 1))
    votes = LabelMatrix.from_dense(
        truth[:, None] ^ (rng.random((300, n_workers)) > odds / (1 + odds))
    )
    assert accuracy(votes, truth) > accuracy(votes, truth, "majority") - 0.02


def test_confidence_falls_when_workers_err_together():
    def unanimous_confidence(errors):
        crowd = simulate.project(3000, 9, 0.8, routing="panel", errors=errors)
        return dsfast.aggregate(crowd.votes).model.predict_one(range(9), [1] * 9).confidence

    assert unanimous_confidence("independent") > 0.999
    assert unanimous_confidence("hard_tasks") < 0.99


@pytest.mark.parametrize("n_workers", [3, 5])
def test_it_is_calibrated_on_a_small_one_coin_panel(n_workers):
    errors = []
    for seed in range(5):
        crowd = simulate.one_coin(2000, n_workers, np.linspace(0.65, 0.85, n_workers), seed=seed)
        result = dsfast.aggregate(crowd.votes)
        errors.append(dsfast.evaluate(result, dict(enumerate(crowd.truth))).calibration_error)
    assert np.mean(errors) < 0.03


def test_it_is_calibrated_on_one_coin_workers_with_many_classes():
    crowd = simulate.one_coin(
        5000, 100, np.linspace(0.55, 0.9, 100), n_classes=50, labels_per_task=3
    )
    scores = dsfast.evaluate(dsfast.aggregate(crowd.votes), dict(enumerate(crowd.truth)))
    assert scores.calibration_error < 0.03


@pytest.mark.parametrize("routing", ROUTINGS.split())
def test_the_order_of_the_rows_and_the_names_do_not_matter(routing):
    crowd = simulate.project(900, 12, np.linspace(0.7, 0.9, 12), routing=routing, errors="copies")
    tasks, workers, labels = columns_of(crowd.votes)
    order = np.random.default_rng(0).permutation(len(tasks))
    other = dsfast.aggregate(LabelMatrix.from_triples(tasks[order], -workers[order], labels[order]))
    assert other.proba == pytest.approx(dsfast.aggregate(crowd.votes).proba[other.tasks], abs=1e-9)


@pytest.mark.parametrize("n_users", [10, 100, 4000])
@pytest.mark.parametrize("share", [0.5, 0.15, 0.03])
def test_users_who_only_report_do_not_outvote_the_moderator(n_users, share):
    design = {"routing": "user_reports", "class_prior": [1 - share, share]}
    crowd = simulate.project(20_000, n_users, 0.83, **design)
    result = dsfast.aggregate(crowd.votes)
    assert np.mean((result.labels == crowd.truth)[result.confidence > 0]) > 0.93


def test_independent_rules_for_one_class_beside_a_weak_classifier():
    rng = np.random.default_rng(0)
    truth = 1 * (rng.random(4000) < 0.4)
    fired = rng.random((4000, 10)) < np.where(truth[:, None], 0.3, 0.005)
    guessed = truth ^ (rng.random(4000) > 0.7)
    votes = LabelMatrix.from_dense(np.column_stack([np.where(fired, 1, -1), guessed]), missing=-1)
    result = dsfast.aggregate(votes)
    assert result.method == "rules" and np.mean(result.labels == truth) > 0.95
    assert dsfast.reference.aggregate(votes).proba == pytest.approx(result.proba, abs=1e-9)
