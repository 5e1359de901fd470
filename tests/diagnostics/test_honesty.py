"""The report says what was measured, and promises nothing that the evidence rules out."""

import numpy as np
import pytest
from helpers import audit_of, columns_of, lenient_judges, real_truth, real_votes
from numpy.testing import assert_allclose

import dsfast
from dsfast import LabelMatrix, simulate, steps

pytestmark = pytest.mark.filterwarnings("error")


def diagnose(votes, *method, **options):
    return dsfast.diagnose(votes, dsfast.aggregate(votes, *method, **options))


def prose(report):
    return " ".join(str(report).split())


def first_labels(votes, n):
    tasks, workers, labels = columns_of(votes)
    kept = np.arange(len(tasks)) - votes.to_csr()[0][tasks] < n
    return LabelMatrix.from_triples(tasks[kept], workers[kept], labels[kept])


def test_gold_on_every_task_leaves_no_error():
    crowd = simulate.one_coin(200, 3, 0.6)
    report = diagnose(crowd.votes, "majority", gold=dict(enumerate(crowd.truth)))
    assert (report.expected_error, report.error_bound, report.n_known) == (0, 0, 200)
    assert not report.warnings


def test_a_fit_that_contradicts_its_gold_says_so():
    said = np.random.default_rng(0).random((3000, 3)) < 0.5
    said[:, 1] = said[:, 2]
    gold = {task: int(said[task, 0] == (task % 6 == 0)) for task in range(60)}
    report = diagnose(LabelMatrix.from_dense(said.astype(int)), gold=gold)
    assert (report.n_checked[0], report.checked_accuracy[0]) == (60, pytest.approx(1 / 6))
    assert report.accuracy[0] == pytest.approx(0.5, abs=0.1)
    assert "contradicts the gold" in " ".join(report.warnings)
    assert "17%" in prose(report) and "17%" in report.to_html()


def test_an_audit_leads_the_report():
    crowd = lenient_judges(2000)
    checked = audit_of(crowd.votes, crowd.truth, 200)
    report = diagnose(crowd.votes, audit=checked)
    tasks, cells = list(checked), crowd.votes.to_csr()[2].reshape(2000, 3)
    expected = (cells[tasks] == crowd.truth[tasks, None]).mean(axis=0)
    assert_allclose(report.worker_frame()["checked_accuracy"], expected)
    assert report.expected_error == pytest.approx(0.9 * (1 - report.audit.accuracy))
    for text in (prose(report), report.to_html()):
        for figure in (f"{report.audit.accuracy_high:.0%}", f"{report.audit.shares_high[1]:.1%}"):
            assert text.index(figure) < text.index("Workers")
    assert "model's estimate" in prose(diagnose(crowd.votes))
    assert "model's estimate" not in prose(report)


def test_workers_who_err_on_the_same_tasks_get_no_plan():
    rng = np.random.default_rng(0)
    truth, chance = rng.integers(2, size=(2, 3000, 1))[0], rng.beta(3, 1, (3000, 1))
    votes = LabelMatrix.from_dense(np.where(rng.random((3000, 9)) < chance, truth, 1 - truth))
    report = diagnose(votes)
    assert report._shared.rho == pytest.approx(0.2, abs=0.04)
    assert report.shares_errors and not report.shared_errors_assumed
    assert report.labels_needed(0.2) is None and np.isnan(report.error_with(19))
    assert "would take" not in prose(report) and "err on the same tasks" in prose(report)


def test_independent_workers_set_none_unless_labels_are_too_few_to_tell():
    votes = simulate.one_coin(3000, 9, 0.75).votes
    many, few = diagnose(votes), diagnose(first_labels(votes, 3))
    assert not many.shares_errors and many.error_floor < 1e-6
    assert few.shared_errors_assumed and few.error_floor > 0.01


def test_real_judges_get_no_promise():
    report = diagnose(real_votes("llmjudge_graded"))
    assert report.labels_needed(0.05) is None
    assert "most error" not in prose(report)


def test_a_real_plan_from_three_labels():
    report = diagnose(first_labels(real_votes("sp_amt"), 3))
    assert report.labels_needed(0.02) is None
    assert report.error_with(20) == pytest.approx(0.056, abs=0.02)


def test_real_rules():
    votes, truth = real_votes("ws_sms"), real_truth("ws_sms")
    report = diagnose(votes)
    assert report.expected_error == pytest.approx(0.06, abs=0.02)
    tasks, workers, labels = columns_of(votes)
    is_right = votes.classes[labels] == [truth[task] for task in votes.tasks[tasks]]
    precision = np.bincount(workers, is_right) / np.bincount(workers)
    assert not any(report.flags[precision > 0.8])


def test_plain_probabilities():
    crowd = simulate.one_coin(500, 8, np.linspace(0.6, 0.9, 8), labels_per_task=5)
    result, truth = dsfast.aggregate(crowd.votes, "projected_em"), dict(enumerate(crowd.truth))
    expected, report = (
        dsfast.diagnose(crowd.votes, result),
        dsfast.diagnose(crowd.votes, result.proba),
    )
    assert report.expected_error == pytest.approx(expected.expected_error)
    assert_allclose(report.accuracy, expected.accuracy)
    scores = dsfast.evaluate(result.proba, truth, votes=crowd.votes)
    assert scores.log_loss == pytest.approx(dsfast.evaluate(result, truth).log_loss)
    stepped = steps.e_step(crowd.votes, accuracy=result.accuracy)
    assert dsfast.evaluate(stepped, truth, votes=crowd.votes).accuracy > 0.85
    assert dsfast.diagnose(crowd.votes, stepped).expected_error < 0.15
    with pytest.raises(ValueError, match="shape"):
        dsfast.diagnose(crowd.votes, result.proba[1:])


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_order_of_relabelling_against_its_definition(n_classes):
    votes = simulate.one_coin(3000, 6, 0.7, n_classes=n_classes, labels_per_task=4).votes
    report = diagnose(votes)
    sure = np.where(report.misfit < -3, report.confidence.clip(max=0.75), report.confidence)
    assert sorted(report.relabel_order) == list(range(3000))
    assert (np.diff(sure[report.relabel_order]) > -1e-9).all()
