"""Ratings, counts, multi-select, gold, audits, classifiers and starts all work together."""

import numpy as np
import pandas as pd
import pytest
from helpers import audit_of, by_task, classifier_of, lenient_judges, parse
from numpy.testing import assert_allclose, assert_array_equal

import dsfast
from dsfast import LabelMatrix
from dsfast.errors import InputError, InputTypeError


def codes(result):
    return [note.code for note in result.notes]


@pytest.fixture(scope="module")
def patterns():
    """A panel's distinct rows with their counts; each task's row and truth; and the whole panel."""
    crowd = lenient_judges(3000, 4)
    cells = crowd.votes.to_csr()[2].reshape(-1, 4)
    distinct, row, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    order = np.argsort(row := row.ravel(), kind="stable")
    counted = LabelMatrix.from_dense(distinct, counts=counts)
    return counted, row[order], crowd.truth[order], LabelMatrix.from_dense(cells[order])


def test_a_counted_matrix_comes_back_from_its_frame():
    rows = [[1, 1, 1], [1, 1, 2], [2, 2, 2], [2, 1, 1], [2, 2, 1]]
    counted = LabelMatrix.from_dense(rows, counts=[900, 40, 55, 5, 0])
    frame, result = counted.to_frame(), dsfast.aggregate(counted)
    assert (len(frame), frame["task"].nunique(), frame["task"].iloc[-1]) == (3000, 1000, "3:4")
    assert_allclose(dsfast.aggregate(frame).accuracy, result.accuracy)
    assert result.counts.tolist() == result.model.predict(counted).counts.tolist()
    assert result.counts.tolist() == [900, 40, 55, 5, 0]


@pytest.mark.parametrize("has_classifier", [False, True])
def test_an_audit_of_counted_rows_is_that_of_their_tasks(patterns, has_classifier):
    counted, row, truth, whole = patterns
    table = classifier_of(dsfast.aggregate(counted).labels, 2) if has_classifier else None
    drawn = np.sort(dsfast.draw_audit(whole, 200))
    audit = pd.Series(truth[drawn], row[drawn])
    ours = dsfast.aggregate(counted, audit=audit, gold={0: 0}, classifier=table)
    truth = np.where(row == 0, 0, truth)
    expected = dsfast.aggregate(
        whole,
        audit=dict(zip(drawn, truth[drawn], strict=True)),
        gold=dict.fromkeys(np.flatnonzero(row == 0), 0),
        classifier=None if table is None else table[row],
    )
    assert ours.audit.size == expected.audit.size < 200
    for name in ("shares", "shares_low", "shares_high", "accuracy", "accuracy_low"):
        assert_allclose(getattr(ours.audit, name), getattr(expected.audit, name), atol=1e-6)
    others = np.setdiff1d(np.arange(len(row)), drawn)
    assert_allclose(ours.proba[row[others]], expected.proba[others], atol=1e-6)
    assert_allclose(ours.accuracy, expected.accuracy, atol=1e-6)


def test_counted_rows_are_drawn_as_often_as_their_tasks(patterns):
    counted = patterns[0]
    assert_array_equal(np.bincount(dsfast.draw_audit(counted, 3000)), counted.counts)
    assert_array_equal(dsfast.draw_audit(counted, 900)[:50], dsfast.draw_audit(counted, 50))
    huge = LabelMatrix.from_dense([[0, 1], [1, 1], [0, 0]], counts=[3e12, 1e12, 0])
    assert np.bincount(dsfast.draw_audit(huge, 4000)) == pytest.approx([3000, 1000], abs=100)


def test_an_audit_of_counted_rows_cannot_lose_or_invent_tasks():
    counted = LabelMatrix.from_dense([[0, 1], [1, 1]], counts=[5, 2])
    with pytest.raises(InputTypeError, match="Series"):
        dsfast.aggregate(counted, audit={0: 1})
    with pytest.raises(InputError, match="more tasks of the row 1"):
        dsfast.aggregate(counted, audit=pd.Series([1, 1, 1], [1, 1, 1]))


def ticks(seed, n_tasks=600, n_options=6):
    """Options that apply together, and tasks on which every worker misreads them all."""
    rng = np.random.default_rng(seed)
    truth = rng.random((n_tasks, n_options)) < rng.choice([0.05, 0.8], (n_tasks, 1))
    seen = truth ^ (rng.random((n_tasks, 1)) < 0.15)
    given = seen[:, None] ^ (rng.random((n_tasks, 3, n_options)) < 0.1)
    answers = [np.flatnonzero(row).tolist() for row in given.reshape(-1, n_options)]
    columns = np.arange(n_tasks).repeat(3), np.tile(np.arange(3), n_tasks), answers
    return LabelMatrix.from_multi_select(*columns, options=range(n_options)), truth


def test_an_audit_of_options_covers_since_it_takes_a_task_as_one_unit():
    covered = []
    for seed in range(100):
        votes, truth = ticks(seed)
        drawn = dsfast.draw_audit(votes, 60, seed=seed)
        audit = {task: set(np.flatnonzero(truth[task]).tolist()) for task in drawn.tolist()}
        selection = dsfast.aggregate_questions({"q": votes}, audit={"q": audit})["q"]
        found, is_right = selection.result.audit, (selection.proba > 0.5) == truth
        accuracy = np.delete(is_right, drawn, 0).mean()
        covered.append(
            [
                found.shares_low[1] <= truth.mean() <= found.shares_high[1],
                found.accuracy_low <= accuracy <= found.accuracy_high,
            ]
        )
    assert found.size == 60 < found.size_needed(0.1) < 600
    assert selection.labels[drawn].tolist() == list(audit.values())
    assert np.mean(covered, axis=0).min() >= 0.9


def test_sets_are_gold_wherever_gold_is_taken():
    votes, _ = ticks(0, 30, 2)
    as_options = {(3, 0): True, (3, 1): False}
    result = dsfast.aggregate(votes, gold={3: {0}})
    assert_array_equal(result.proba, dsfast.aggregate(votes, gold=as_options).proba)
    updates = (result.model.update(votes, gold=gold).accuracy for gold in ({3: {0}}, as_options))
    assert_array_equal(*updates)
    selection = dsfast.aggregate_questions({"q": votes})["q"]
    columns = ["task", "label", "confidence", "tied", "proba_0", "proba_1"]
    assert selection.task_frame(proba=True).columns.tolist() == columns


@pytest.fixture(scope="module")
def stars():
    rng = np.random.default_rng(0)
    truth = rng.uniform(1, 5, 300)
    cells = (truth[:, None] + rng.normal(0, 0.6, (300, 4))).round().clip(1, 5).astype(int)
    return LabelMatrix.from_dense(cells, ordered=True), truth


def test_gold_and_an_audit_keep_their_own_numbers(stars):
    votes, truth = stars
    audit = audit_of(votes, truth.round(1), 50)
    other = next(task for task in range(300) if task not in audit)
    result = dsfast.aggregate(votes, "ratings", audit=audit, gold={other: 2.4})
    scores, labels = by_task(result, "score"), by_task(result)
    assert (scores[other], labels[other]) == (2.4, 2)
    assert all(scores[task] == value for task, value in audit.items())
    assert all(abs(labels[task] - value) <= 0.5 for task, value in audit.items())


def test_advice_takes_a_rating_as_predict_one_does(stars):
    model = dsfast.aggregate(stars[0], "ratings").model
    advice, answer = model.advise([0], [3.5], [1, 2]), model.predict_one([0], [3.5])
    assert advice.answer == answer and advice.worker in (1, 2)
    assert (advice.answer.score, advice.answer.score_error) == (answer.score, answer.score_error)
    assert model.predict_one([0], [3]).score < answer.score < model.predict_one([0], [4]).score


def test_an_answer_has_a_score_and_still_unpacks_as_four():
    answer = dsfast.one_coin_model({"a": 0.9}, ["x", "y"]).predict_one(["a"], ["x"])
    assert (len(answer), answer.score, answer.score_error) == (4, None, None)


def test_rules_start_from_init_when_the_default_hands_over():
    rng = np.random.default_rng(0)
    truth, says = rng.integers(2, size=200), np.arange(6) % 2
    fires = rng.random((200, 6)) < np.where(truth[:, None] == says, 0.4, 0.1)
    votes = LabelMatrix.from_dense(np.where(fires, says, np.nan))
    plain = dsfast.aggregate(votes)
    right, wrong = (dsfast.aggregate(votes, init=np.eye(2)[x]) for x in (truth, 1 - truth))
    assert (plain.method, plain.init, right.method, right.init) == (
        "rules",
        "votes",
        "rules",
        "given",
    )
    hits = [x.proba[np.arange(200), truth].mean() for x in (right, wrong)]
    assert hits[0] > hits[1] + 0.05


def test_predict_says_when_it_knows_no_worker():
    model = dsfast.aggregate(parse("a=x b=x | a=y b=y")).model
    strangers = model.predict(parse("A=x B=y"))
    assert codes(strangers) == ["unknown_workers"] and "'A', 'B'" in repr(strangers)
    assert not model.predict(parse("a=x B=y")).notes


def test_every_way_in_reads_a_spelling_as_its_class():
    votes = parse("a=cat b=cat | a=dog b=dog")
    result, batch = dsfast.aggregate(votes), parse("a=Cat")
    model = result.model
    assert model.predict_one(["a", "b"], ["Cat ", ""]) == model.predict_one(["a"], ["cat"])
    assert model.advise(["a"], ["Cat"]).answer.label == model.predict(batch).labels[0] == "cat"
    assert_array_equal(model.update(batch).confusion, model.update(parse("a=cat")).confusion)
    assert dsfast.evaluate(result, {0: "Cat", 1: "dog"}).accuracy == 1
    assert dsfast.aggregate(votes, gold={1: "Cat"}).labels[1] == "cat"
    with pytest.raises(InputError, match="'cow' is not among"):
        model.predict_one(["a"], ["cow"])


def test_a_multi_select_task_is_matched_and_counted_as_one():
    votes, _ = ticks(0, 30, 2)
    with pytest.raises(InputError, match="same type"):
        dsfast.evaluate(dsfast.aggregate(votes), {"1": {0}, 2: {1}})
    assert "gold of 1 task " in dsfast.aggregate(votes, gold={1: {0}, 99: {0}}).notes[0]
    table = {"task": [*votes.tasks, (99, 0)], False: [0.5] * 61, True: [0.5] * 61}
    with pytest.raises(InputError, match="only have tasks that are also in the votes"):
        dsfast.aggregate(votes, classifier=table)


def test_notes_count_the_tasks_of_counted_rows():
    rows = [[0, 1], [None, None], [1, 1]]
    notes = dsfast.aggregate(LabelMatrix.from_dense(rows, counts=[3, 50, 0]), "majority").notes
    assert notes == ("50 tasks have no labels.",)


def test_a_questions_name_is_printed_as_text():
    results = dsfast.aggregate_questions({"\x1b[2J\n<b>": parse("a=x b=x")})
    assert repr(results).startswith("\\x1b[2J\\n<b>: <Result")
    assert "<b>" not in results._repr_html_().partition("<table>")[2]
