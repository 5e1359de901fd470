"""An audit corrects the answers, and its intervals hold."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import (
    METHODS,
    audit_of,
    by_task,
    columns_of,
    lenient_judges,
    noted,
    parse,
    random_triples,
    real_truth,
    real_votes,
)
from numpy.testing import assert_allclose, assert_array_equal

import dsfast
from dsfast import LabelMatrix, reference, simulate

pytestmark = pytest.mark.filterwarnings("error")
FIGURES = "shares", "shares_low", "shares_high", "accuracy", "accuracy_low", "accuracy_high"


def small(n_classes=3, seed=0, n_tasks=120):
    *columns, truth = random_triples(seed, n_classes, n_tasks=n_tasks)
    return LabelMatrix.from_triples(*columns, classes=range(n_classes)), truth


def assert_same_figures(audit, other, atol=1e-5):
    for name in FIGURES:
        assert_allclose(getattr(audit, name), getattr(other, name), rtol=0, atol=atol)


def assert_matches_reference(votes, method, audit):
    result, twin = (each.aggregate(votes, method, audit=audit) for each in (dsfast, reference))
    assert_allclose(result.proba, twin.proba, atol=1e-4)
    assert_allclose(result.accuracy, twin.accuracy, atol=1e-4)
    assert_same_figures(result.audit, twin.audit, 1e-4)


@pytest.mark.parametrize("n_classes", [2, 3, 5, 9, 33])
def test_the_reference_agrees(n_classes, instruction_set):
    votes, truth = small(n_classes)
    assert_matches_reference(votes, "auto", audit_of(votes, truth, 30 if n_classes < 30 else 7))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [1, 3, 25])
def test_the_reference_agrees_on_every_method(method, size):
    votes, truth = small()
    assert_matches_reference(votes, method, audit_of(votes, truth, size))


def test_lenient_judges_are_corrected():
    crowd = lenient_judges()
    result = dsfast.aggregate(crowd.votes, audit=audit_of(crowd.votes, crowd.truth, 200))
    assert (result.labels == crowd.truth).mean() > 0.91
    assert result.audit.shares_low[1] < 0.2 < result.audit.shares_high[1]
    assert result.audit.accuracy_low < 0.92 < result.audit.accuracy_high


def test_one_judge_gives_a_share_with_an_interval():
    crowd = lenient_judges(1000, 1)
    samples = (audit_of(crowd.votes, crowd.truth, 200, seed) for seed in range(40))
    audits = [dsfast.aggregate(crowd.votes, audit=checked).audit for checked in samples]
    assert np.mean([x.shares[1] for x in audits]) == pytest.approx(crowd.truth.mean(), abs=0.01)
    assert sum(x.shares_low[1] < crowd.truth.mean() < x.shares_high[1] for x in audits) >= 36


def test_the_intervals_cover_and_are_narrower_than_the_sample_alone():
    crowd = simulate.one_coin(1500, 6, 0.8, n_classes=3, class_prior=[0.7, 0.26, 0.04])
    shares, covered, widths = np.bincount(crowd.truth) / 1500, [], []
    for seed in range(150):
        checked = audit_of(crowd.votes, crowd.truth, seed=seed)
        result = dsfast.aggregate(crowd.votes, "majority", audit=checked)
        audit, right = result.audit, np.delete(result.labels == crowd.truth, list(checked)).mean()
        holds = (audit.shares_low <= shares) & (shares <= audit.shares_high)
        covered.append([*holds, audit.accuracy_low <= right <= audit.accuracy_high])
        widths.append(audit.shares_high[0] - audit.shares_low[0])
    assert (np.mean(covered, axis=0) > 0.92).all()
    assert np.mean(widths) < 0.6 * 2 * 1.96 * np.sqrt(0.7 * 0.3 / 100)


def test_a_real_panel_that_shares_its_errors():
    votes, truth = real_votes("llmjudge_graded"), real_truth("llmjudge_graded")
    result = dsfast.aggregate(votes, audit=audit_of(votes, truth))
    before, after = (dsfast.evaluate(x, truth) for x in (dsfast.aggregate(votes), result))
    assert after.calibration_error < before.calibration_error / 2
    assert result.audit.accuracy_low < after.accuracy < result.audit.accuracy_high


def test_the_order_of_the_rows_and_the_threads_do_not_matter():
    crowd = simulate.one_coin(30_000, 12, 0.7, n_classes=3, labels_per_task=4)
    checked, columns = audit_of(crowd.votes, crowd.truth), np.array(columns_of(crowd.votes))
    shuffled = LabelMatrix.from_triples(*np.random.default_rng(0).permutation(columns, axis=1))
    assert list(audit_of(shuffled, crowd.truth)) == list(checked)
    result = dsfast.aggregate(crowd.votes, audit=checked)
    other = dsfast.aggregate(shuffled, audit=pd.Series(checked).iloc[::-1])
    assert_allclose(other.proba[np.argsort(other.tasks)], result.proba, atol=1e-6)
    threaded = dsfast.aggregate(crowd.votes, audit=checked, n_threads=2)
    assert_array_equal(threaded.proba, result.proba)
    assert_same_figures(threaded.audit, result.audit, 0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_model_applies_the_correction(method, n_classes, tmp_path):
    votes, truth = small(n_classes)
    checked = audit_of(votes, truth, 30)
    result = dsfast.aggregate(votes, method, audit=checked)
    plain = dsfast.aggregate(votes, method).model.predict(votes).proba
    result.model.save(tmp_path / "model")
    expected = result.model.predict(votes).proba
    assert np.abs(expected - plain).max() > 0.01
    if method in ("majority", "dawid_skene", "projected_em"):  # which score new tasks as they fit
        others = ~np.isin(votes.tasks, list(checked))
        assert_allclose(expected[others], result.proba[others], atol=2e-3)
    indptr, workers, labels = votes.to_csr()
    for model in (dsfast.load(tmp_path / "model"), pickle.loads(pickle.dumps(result.model))):
        assert_array_equal(model.predict(votes).proba, expected)
        answer = model.predict_one(votes.workers[workers[: indptr[1]]], labels[: indptr[1]])
        assert_allclose(answer.proba, expected[0])


def test_an_update_keeps_the_correction():
    crowd = lenient_judges()
    model = dsfast.aggregate(
        crowd.votes, "majority", audit=audit_of(crowd.votes, crowd.truth)
    ).model
    updated = model.update({"task": [0, 0, 1], "worker": [-5, 2, -5], "label": [1, 1, 0]})
    assert len(updated.workers) == 4 and "audited" in repr(updated)
    for workers, labels in [([0, 1, 2], [1, 1, 0]), ([-5, 1], [1, 0])]:
        before, after = (each.predict_one(workers, labels) for each in (model, updated))
        assert after.label == 0
        assert_allclose(after.proba, before.proba)


def test_gold_counts_as_known_and_is_no_sample():
    crowd = lenient_judges(1000)
    checked = audit_of(crowd.votes, crowd.truth)
    gold = dict.fromkeys(np.flatnonzero(crowd.truth)[:150].tolist(), 1)
    result = dsfast.aggregate(crowd.votes, gold=gold, audit=checked)
    assert result.audit.size == len(checked.keys() - gold.keys()) < 100
    assert 0.15 <= result.audit.shares_low[1] < crowd.truth.mean() < result.audit.shares_high[1]
    known = list(gold | checked)
    assert_array_equal(result.proba[known], np.eye(2)[crowd.truth[known]])


def test_checking_every_task_leaves_no_doubt():
    votes, truth = small()
    audit = dsfast.aggregate(votes, audit=dict(enumerate(truth))).audit
    for shares in (audit.shares_low, audit.shares_high):
        assert_allclose(shares, np.bincount(truth) / len(truth))
    assert (audit.accuracy_low, audit.accuracy_high) == (1, 1)


@pytest.mark.parametrize("method", ["auto", "rules"])
def test_tasks_without_labels_count_in_the_shares(method):
    truth = np.arange(2000) % 2
    cells = np.where((truth == 1) & (np.arange(2000) % 8 > 1), -1, truth)[:, None].repeat(3, 1)
    votes = LabelMatrix.from_dense(cells, missing=-1)
    checked = audit_of(votes, truth)
    options = {"class_prior": [0.5, 0.5]} if method == "rules" else {}
    result = dsfast.aggregate(votes, method, audit=checked, **options)
    assert result.audit.shares[1] == pytest.approx(0.5, abs=0.05)
    answers = {
        result.labels[task] for task in np.flatnonzero(cells[:, 0] < 0) if task not in checked
    }
    assert answers == ({1} if method == "rules" else {None})
    assert result.model.predict_one([], []).label in answers


def test_one_class():
    audit = dsfast.aggregate(parse("a=x b=x | " * 9 + "a=x"), audit={0: "x", 3: "x"}).audit
    assert (audit.shares.tolist(), audit.accuracy) == ([1], 1)


@pytest.mark.parametrize("of", ["shares", "accuracy"])
def test_an_audit_of_the_size_needed_has_that_width(of):
    crowd = lenient_judges()
    first = dsfast.aggregate(crowd.votes, audit=audit_of(crowd.votes, crowd.truth, 200)).audit
    checked = audit_of(crowd.votes, crowd.truth, first.size_needed(0.04, of))
    audit = dsfast.aggregate(crowd.votes, audit=checked).audit
    width = getattr(audit, f"{of}_high") - getattr(audit, f"{of}_low")
    assert np.max(width) == pytest.approx(0.04, rel=0.25)
    assert first.size_needed(1e-6, of) is None


@pytest.mark.parametrize("chosen", ["one class", "doubtful", "sure"])
def test_a_chosen_sample_is_refused(chosen):
    crowd = simulate.one_coin(2000, 20, 0.75, labels_per_task=5)
    confidence = dsfast.aggregate(crowd.votes).confidence
    order = {"one class": crowd.truth, "doubtful": confidence, "sure": -confidence}[chosen]
    checked = {task: crowd.truth[task] for task in np.argsort(order)[:100]}
    with pytest.raises(ValueError, match=r"not a random sample.*gold.*groups"):
        dsfast.aggregate(crowd.votes, audit=checked)


@pytest.mark.parametrize("size", [1, 2, 10, 100])
def test_a_random_sample_with_a_rare_class_is_not_refused(size):
    """The normal approximation would take one task of that class for proof."""
    crowd = simulate.one_coin(1000, 5, 0.99, n_classes=3, class_prior=[0.9, 0.09, 0.01])
    for seed in range(150):
        checked = audit_of(crowd.votes, crowd.truth, size, seed)
        assert dsfast.aggregate(crowd.votes, "majority", audit=checked).audit.size == size


def test_the_checked_tasks_may_come_first_or_last():
    crowd = lenient_judges()
    checked = {task: crowd.truth[task] for task in [*range(100), *range(4900, 5000)]}
    assert dsfast.aggregate(crowd.votes, audit=checked).audit.size == 200


def test_what_is_left_out_is_noted():
    crowd = lenient_judges(500)
    checked = audit_of(crowd.votes, crowd.truth, 50)
    result = dsfast.aggregate(crowd.votes, audit=checked | {next(iter(checked)): None, 9999: 1})
    assert result.audit.size == 49
    assert noted(result, "no label for 1 task") and noted(result, "audit of 1 task")
    assert all(by_task(result)[task] == checked[task] for task in list(checked)[1:])


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"audit": {}}, ValueError, "no labels"),
        ({"audit": {0: "z"}}, ValueError, "'z'"),
        ({"audit": {"0": "x"}}, ValueError, "audit"),
        ({"audit": [0, 1]}, TypeError, "audit"),
        ({"audit": {0: "x"}, "gold": {0: "y"}}, ValueError, "different labels"),
        ({"audit": {0: "x"}, "gold": {0: "x"}}, ValueError, "also in the gold"),
    ],
)
def test_bad_audits(options, error, words):
    with pytest.raises(error, match=words):
        dsfast.aggregate(parse("a=x b=x | a=y b=y"), **options)


def test_drawing():
    votes = parse("a=x b=y | " * 49 + "a=x")
    assert sorted(dsfast.draw_audit(votes, 50)) == list(range(50))
    assert_array_equal(
        dsfast.draw_audit(votes, 20, seed=3)[:5], dsfast.draw_audit(votes, 5, seed=3)
    )
    drawn = np.concatenate([dsfast.draw_audit(votes, 10, seed=seed) for seed in range(500)])
    assert 65 < np.bincount(drawn).min() < np.bincount(drawn).max() < 135
    for size, words in [(51, "only 50 tasks"), (0, "size")]:
        with pytest.raises(ValueError, match=words):
            dsfast.draw_audit(votes, size)


def test_the_accuracy_interval_allows_for_close_calls():
    """The judges raise one system's grades, so the audit's correction decides many answers."""
    rng, group = np.random.default_rng(0), np.arange(2000) // 1000
    truth = rng.normal(3, 1, 2000).round().clip(1, 5).astype(int)
    given = rng.normal(rng.normal(truth + 0.8 * group, 0.4)[:, None], 0.6, (2000, 3))
    votes = dsfast.LabelMatrix.from_dense(given.round().clip(1, 5).astype(int), ordered=True)
    groups, n_covered = dict(enumerate(group)), 0
    for seed in range(100):
        checked = {x: truth[x] for x in dsfast.draw_audit(votes, 200, groups=groups, seed=seed)}
        result = dsfast.aggregate(votes, audit=checked, groups=groups)
        accuracy = np.delete(result.labels == truth, list(checked)).mean()
        n_covered += result.audit.accuracy_low <= accuracy <= result.audit.accuracy_high
    assert n_covered >= 90, n_covered
