"""Rules that fire or abstain."""

import numpy as np
import pytest
from helpers import accuracy, columns_of, noted, parse, with_copies

import dsfast
from dsfast import LabelMatrix, simulate

THIN = LabelMatrix.from_dense(
    [[1, 1, -1], [1, -1, 1], [-1, 1, -1], [-1] * 3, [-1] * 3], classes=[0, 1]
)


def test_silence_is_labelled_by_name_and_with_a_prior_only(tmp_path):
    result = dsfast.aggregate(THIN, "rules", class_prior=[0.9, 0.1])
    assert result.labels.tolist() == [1, 1, 1, 0, 0]
    result.model.save(tmp_path / "model")
    model = dsfast.load(tmp_path / "model")
    assert model.predict(THIN).labels.tolist() == [1, 1, 1, 0, 0]
    assert model.predict_one([], []).proba == pytest.approx(result.proba[-1])
    for other in (
        dsfast.aggregate(THIN, "rules"),
        dsfast.aggregate(THIN, class_prior=[0.9, 0.1]),
        dsfast.aggregate(THIN, "rules", class_prior=[0.9, 0.1], label_silent=False),
    ):
        assert other.labels.tolist() == [1, 1, 1, None, None]
        assert other.model.predict_one([], []).label is None
    assert dsfast.aggregate(THIN, "rules", class_prior=[0.9, 0.1], gold={4: 1}).labels[4] == 1


def test_silence_can_speak_for_the_rarer_class():
    crowd = simulate.rules(3000, 6, [0.7, 0] * 3, [0.03, 0] * 3, class_prior=[0.7, 0.3])
    scores = dsfast.evaluate(
        dsfast.aggregate(crowd.votes, "rules", class_prior=[0.7, 0.3]), dict(enumerate(crowd.truth))
    )
    assert scores.coverage == 1
    assert scores.accuracy > 0.93


@pytest.mark.parametrize("prior", [(0.5, 0.5), (0.92, 0.08), (0.5, 0.3, 0.2)])
@pytest.mark.parametrize("recall", [0.15, 0.6])
def test_the_default_recognises_rules_and_finds_their_prior(prior, recall):
    crowd = simulate.rules(4000, 12, recall, recall / 10, n_classes=len(prior), class_prior=prior)
    result = dsfast.aggregate(crowd.votes)
    assert result.method == "rules" and noted(result, "'rules' was used")
    assert np.array_equal(result.proba, dsfast.aggregate(crowd.votes, "rules").proba)
    assert result.model.class_prior == pytest.approx(prior, abs=0.08)
    assert (
        accuracy(crowd.votes, crowd.truth) > accuracy(crowd.votes, crowd.truth, "majority") - 0.005
    )


def test_crowds_are_not_taken_for_rules():
    spammed = simulate.one_coin(3000, 20, 0.85, labels_per_task=5).votes
    tasks, workers, labels = columns_of(spammed)
    for votes in (
        LabelMatrix.from_triples(tasks, workers, np.where(workers < 12, workers % 2, labels)),
        simulate.one_coin(2000, 3000, 0.9, labels_per_task=3).votes,
        simulate.one_coin(3000, 100, 0.999, class_prior=[0.995, 0.005], labels_per_task=3).votes,
        parse("a=x b=y"),
    ):
        assert dsfast.aggregate(votes).method == "auto"


def test_among_dependent_rules_a_broad_one_loses_to_a_narrow_one():
    truth = np.arange(1200) % 3
    cells = np.full((1200, 9), -1)
    cells[np.arange(1200) % 5 > 0, 0] = 0
    for rule in range(8):  # each covers its own fourth of a class
        cells[(truth == 1 + rule // 4) & (np.arange(1200) % 4 == rule % 4), 1 + rule] = (
            1 + rule // 4
        )
    result = dsfast.aggregate(LabelMatrix.from_dense(cells))
    narrow = cells[:, 1:].max(axis=1) > 0
    assert np.array_equal(result.labels[narrow], truth[narrow])
    assert noted(result, "give class_prior")


def test_copies_of_a_rule_change_nothing_and_are_named():
    votes = with_copies(simulate.rules(2000, 6, 0.4, 0.1).votes, 0, 0)
    before, after = dsfast.aggregate(votes), dsfast.aggregate(with_copies(votes, 0))
    assert after.proba == pytest.approx(before.proba, abs=1e-9)
    assert noted(after, "counts as one rule: (")


@pytest.mark.parametrize("options", [{}, {"class_prior": [0.8, 0.2]}])
def test_updates_come_close_to_one_fit(options):
    first, *later = (
        simulate.rules(500 if s else 2500, 8, class_prior=[0.8, 0.2], seed=s) for s in range(6)
    )
    model = dsfast.aggregate(first.votes, "rules", **options).model
    for crowd in later:
        model = model.update(crowd.votes, forget=0.05)
    new = simulate.rules(3000, 8, class_prior=[0.8, 0.2], seed=9)
    served = dsfast.evaluate(model.predict(new.votes), dict(enumerate(new.truth)))
    assert served.accuracy > accuracy(new.votes, new.truth, "rules", **options) - 0.01
    assert model.accuracy == pytest.approx(new.accuracy, abs=0.15)
    assert model.predict_one(["a new rule"], [1]).confidence < 0.9


def test_a_batch_in_which_nothing_fired_is_evidence():
    votes = simulate.rules(3000, 6, [0.7, 0] * 3, [0.03, 0] * 3).votes
    model = dsfast.aggregate(votes, "rules").model
    updated = model.update(LabelMatrix.from_dense(np.full((2000, 6), -1), classes=[0, 1]))
    assert updated.class_prior[1] > model.class_prior[1] + 0.1


def test_a_start_does_not_hide_rules_beside_a_classifier():
    crowd = simulate.rules(2000, 8, 0.4, 0.05)
    tasks, rules, labels = columns_of(crowd.votes)
    cells = np.full((2000, 9), -1)
    cells[tasks, rules] = labels
    cells[:, 8] = crowd.truth ^ (np.random.default_rng(1).random(2000) > 0.8)
    votes = LabelMatrix.from_dense(cells, missing=-1)
    result = dsfast.aggregate(votes)
    assert result.method == dsfast.aggregate(votes, init=result.model).method == "rules"


def test_the_report_has_each_rule():
    votes = LabelMatrix.from_dense(
        [[1, 1, -1], [1, -1, 0], [-1, 1, -1], [-1] * 3, [-1, -1, 0]], missing=-1
    )
    result = dsfast.aggregate(votes, "rules")
    report = dsfast.diagnose(votes, result)
    frame = report.rule_frame()
    assert frame["coverage"].tolist() == [0.4, 0.4, 0.4]
    assert frame["overlap"].tolist() == [0.4, 0.2, 0.2]
    assert frame["conflict"].tolist() == [0.2, 0, 0.2]
    checked = result.proba[[0, 1], [1, 0]]  # the last two rules fire there, and once alone
    alone = (checked + 5 * result.accuracy[1:]) / 6
    expected = [result.accuracy[0], *(checked + alone) / 2]
    assert report.accuracy.tolist() == pytest.approx(expected)
    assert frame["precision"].isna().all()  # five tasks cannot show that the rules are independent
    for shown in (str(report).lower(), report.to_html().lower()):
        assert all(word in shown for word in frame.columns[1:]) and "40.0%" in shown
    crowd = simulate.rules(2000, 8)
    assert not any(dsfast.diagnose(crowd.votes, dsfast.aggregate(crowd.votes)).flags)
