"""Counts, ratings, multi-select, gold, audits and several questions, together."""

import numpy as np
import pandas as pd
import pytest
from helpers import audit_of, parse
from numpy.testing import assert_allclose

import dsfast
from dsfast import LabelMatrix, simulate
from dsfast._methods.registry import METHODS
from dsfast.errors import Note

pytestmark = pytest.mark.filterwarnings("error")

BY_TASK = "labels_per_task confidence misfit overruled margin score score_error"
OF_THE_CROWD = """expected_error error_bound mean_accuracy class_shares alpha nu mu kl exponent
    n_known accuracy accuracy_low accuracy_high labels_per_worker n_checked checked_accuracy
    coverage overlap conflict error_floor"""


def diagnose(votes, *method, **options):
    return dsfast.diagnose(votes, dsfast.aggregate(votes, *method, **options))


def codes(notes):
    return [note.code for note in notes]


def cells_of(crowd):
    return crowd.votes.to_csr()[2].reshape(crowd.votes.n_tasks, -1)


def patterns(n_classes=2):
    """Rows and their counts, from a crowd with a spammer, a copy and some blank cells."""
    cells = cells_of(simulate.one_coin(1500, 5, [0.75, 0.8, 0.8, 0.7, 0.5], n_classes=n_classes))
    cells = np.c_[cells, cells[:, 0]].astype(float)
    cells[:200, 1] = cells[:7] = 9
    rows, counts = np.unique(cells, axis=0, return_counts=True)
    counts[3] = 0
    return np.where(rows == 9, np.nan, rows), counts


def ratings(n_tasks=300):
    rng = np.random.default_rng(0)
    truth = rng.normal(3, 1, n_tasks).clip(1, 5)
    cells = (truth[:, None] + rng.normal(0, 0.8, (n_tasks, 4))).clip(1, 5)
    return cells, truth


def assert_as_if_repeated(rows, counts, method, gold=None, ordered=False):
    source = np.arange(len(rows)).repeat(counts)
    counted = LabelMatrix.from_dense(rows, counts=counts, ordered=ordered)
    repeated = LabelMatrix.from_dense(rows[source], ordered=ordered)
    ours = diagnose(counted, method, gold=gold)
    gold = gold and {task: gold[row] for task, row in enumerate(source) if row in gold}
    theirs = diagnose(repeated, method, gold=gold)
    for field in f"{OF_THE_CROWD} {BY_TASK}".split():
        if (expected := getattr(theirs, field)) is not None:
            found = getattr(ours, field)
            found = found[source] if field in BY_TASK.split() else found
            assert_allclose(found, expected, 1e-5, 1e-6, err_msg=field)
    assert_allclose(ours.confusion(), theirs.confusion(), atol=1e-6)
    assert_allclose(ours.error_with([1, 9]), theirs.error_with([1, 9]), 1e-3)
    assert_allclose(ours.pairs, theirs.pairs, 1e-5)
    assert (ours.flags.tolist(), ours.warnings) == (theirs.flags.tolist(), theirs.warnings)
    texts = (str(x).partition("\n\nNote: ")[0].splitlines() for x in (ours, theirs))
    assert len({tuple(x for x in text if "again first" not in x) for text in texts}) == 1
    return ours, theirs


def test_four_rows_are_diagnosed_as_their_thousand_tasks():
    rows, counts = np.array([[1, 1, 1], [1, 1, 2], [2, 2, 2], [2, 1, 1]]), [900, 40, 55, 5]
    report, _ = assert_as_if_repeated(rows, counts, "auto", gold={0: 1, 1: 1, 2: 2, 3: 2})
    assert report.checked_accuracy.tolist() == [1, 0.995, 0.955]
    assert str(report).startswith("There are 3,000 labels on 1,000 tasks")
    assert report.task_frame()["count"].tolist() == counts


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("has_gold", [False, True])
def test_counted_rows_weigh_as_their_tasks(method, has_gold):
    rows, counts = patterns()
    report, _ = assert_as_if_repeated(rows, counts, method, {0: 0, 5: 1} if has_gold else None)
    assert report.relabel_order[-1] == 3


def test_the_charts_count_tasks():
    ours, theirs = assert_as_if_repeated(*patterns(3), "auto")
    assert ours.pairs
    bars = [[x for x in page.to_html().splitlines() if "<title>" in x] for page in (ours, theirs)]
    assert bars[0] == bars[1] and len(bars[0]) > 5


@pytest.mark.parametrize("step", [1, 0.01])
@pytest.mark.parametrize("gold", [None, {0: 3, 1: 2}])
def test_counted_ratings(step, gold):
    cells, counts = (ratings()[0] / step).round() * step, np.arange(1, 301) % 7
    assert_as_if_repeated(cells, counts, "ratings", gold, ordered=True)


def test_an_audit_of_counted_rows_checks_only_the_tasks_that_it_drew():
    crowd = simulate.one_coin(2000, 6, [0.9, 0.8, 0.8, 0.7, 0.7, 0.6])
    cells, tasks = cells_of(crowd), dsfast.draw_audit(crowd.votes, 300)
    rows, source, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    checked = pd.Series(crowd.truth[tasks], source.ravel()[tasks])
    ours = diagnose(LabelMatrix.from_dense(rows, counts=counts), audit=checked)
    theirs = diagnose(crowd.votes, audit=checked.set_axis(tasks))
    assert ours.n_known == 300 and (ours.n_checked == 300).all()
    assert_allclose(ours.checked_accuracy, theirs.checked_accuracy)
    assert ours.expected_error == pytest.approx(0.85 * (1 - ours.audit.accuracy))
    assert ours.expected_error == pytest.approx(theirs.expected_error, abs=0.005)
    assert_allclose(ours.accuracy, theirs.accuracy, atol=0.005)


def test_counts_stay_under_a_classifier():
    rows, counts = patterns()
    votes = LabelMatrix.from_dense(rows, counts=counts)
    result = dsfast.aggregate(votes, classifier=0.1 + 0.8 * dsfast.aggregate(votes).proba)
    assert_allclose(dsfast.diagnose(votes, result).accuracy, result.accuracy)


def test_counts_need_no_memory():
    rows, counts = patterns()
    report = diagnose(LabelMatrix.from_dense(rows, counts=counts * 10**9), "projected_em")
    assert [pair[:3] for pair in report.pairs] == [(0, 5, (counts.sum() - 7) * 10**9)]
    assert f"on {counts.sum() * 10**9:,} tasks" in str(report) and report.to_html()


def test_counts_stay_beside_tasks_that_only_the_probabilities_have():
    votes = LabelMatrix.from_dense([[0, 0], [0, 1]], counts=[90, 10])
    proba = {"task": [0, 1, 2], "proba_0": [1, 1, 0.2], "proba_1": [0, 0, 0.8]}
    report = dsfast.diagnose(votes, proba)
    assert (report.counts.tolist(), report.accuracy.tolist()) == ([90, 10, 1], [1, 0.9])


def test_gold_does_not_make_the_other_scores_look_exact():
    cells, truth = ratings()
    votes = LabelMatrix.from_dense(cells.round(), ordered=True)
    report = diagnose(votes, "ratings", gold=dict(enumerate(truth[:200].round())))
    assert f"typically {np.median(report.score_error[200:]):.2g}." in str(report)


@pytest.mark.parametrize("step", [1, 0.01])
def test_ratings_with_an_audit(step):
    cells, truth = ((x / step).round() * step for x in ratings())
    votes = LabelMatrix.from_dense(cells, ordered=True)
    report = diagnose(votes, "ratings", audit=audit_of(votes, truth, 60), gold={0: truth[0]})
    assert "audit of" in str(report) and "Slope" in report.to_html()
    assert "exactly the checked class" in str(report) and not any(report.flags)


def test_intervals_cover_workers_who_miss_several_options_at_once():
    rng, covered = np.random.default_rng(0), []
    tasks, workers = np.divmod(np.arange(200 * 6), 6)
    for _ in range(25):
        is_wrong = (rng.random((200, 6, 1)) < 0.2) & (rng.random((200, 6, 6)) < 0.75)
        ticks = ((rng.random((200, 1, 6)) < 0.3) ^ is_wrong).reshape(-1, 6)
        answers = [list(np.array(list("uvwxyz"))[row]) for row in ticks]
        report = diagnose(LabelMatrix.from_multi_select(tasks, workers, answers))
        covered.append((report.accuracy_low < 0.85) & (report.accuracy_high > 0.85))
    assert np.mean(covered) > 0.9


def test_a_multi_select_question_is_diagnosed_by_itself():
    ticks = cells_of(simulate.one_coin(600, 4, [0.9, 0.9, 0.9, 0.5])).reshape(200, 3, 4)
    tasks, workers = np.divmod(np.arange(800), 4)
    answers = [set(np.array(list("xyz"))[row == 1]) for row in ticks[tasks, :, workers]]
    questions = {"topics": LabelMatrix.from_multi_select(tasks, workers, answers)}
    results = dsfast.aggregate_questions(questions, gold={"topics": {0: {"x"}}})
    report = dsfast.diagnose(questions["topics"], results["topics"])
    assert (report.flags.tolist(), report.n_known) == (["", "", "", "spammer"], 3)
    assert "options_as_tasks" in codes(report.notes)
    assert str(dsfast.diagnose_questions(questions, results).questions["topics"]) == str(report)
    truth = {task: answers[4 * task] for task in dsfast.draw_audit(questions["topics"], 40)}
    results = dsfast.aggregate_questions(questions, audit={"topics": truth})
    report = dsfast.diagnose_questions(questions, results).questions["topics"]
    assert (report.n_checked[0], report.checked_accuracy[0]) == (120, 1)
    assert "audit of 40 tasks" in str(report)


def test_each_question_keeps_its_own_notes():
    rows, counts = patterns()
    questions = {
        "stars\x1b": LabelMatrix.from_dense(ratings()[0].round()),
        "counted": LabelMatrix.from_dense(rows, counts=counts),
        "lone": parse("a=x | b=y"),
    }
    report = dsfast.diagnose_questions(questions, dsfast.aggregate_questions(questions, "majority"))
    for question, each in report.questions.items():
        for note in (*each.notes, *each.warnings):
            [named] = [x for x in (*report.notes, *report.warnings) if x.endswith(f": {note}")]
            assert repr(question) in named and named.code == note.code
    assert {"looks_ordered", "judged_by_default"} <= set(codes(report.notes))
    assert "neighbouring" in str(report) and "neighbouring" in report.to_html()
    assert "\x1b" not in str(report) + report.to_html()
    assert report.n_answers[0] == 300 + counts.sum() - 7


def test_the_results_notes_are_shown_once():
    votes = LabelMatrix.from_dense([[0, -1], [-1, 1], [-1, -1]], missing=-1)
    result = dsfast.aggregate(votes, "projected_em")
    report = dsfast.diagnose(votes, result)
    assert all(isinstance(note, Note) for note in (*report.notes, *report.warnings))
    assert result.notes[0] in report.fit_notes and result.notes[0] in str(report)
    assert "no_overlap" in set(codes(result.notes)) & set(codes(report.warnings))
    assert "no_overlap" not in codes(report.fit_notes)


def test_ordered_votes_without_any_label():
    votes = dsfast.LabelMatrix.from_triples([], [], [], classes=[1, 2, 3], ordered=True)
    assert "no labels to judge" in repr(dsfast.diagnose(votes, dsfast.aggregate(votes)))
