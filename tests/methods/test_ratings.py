"""Ordered classes, and the method ratings."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import noted, parse, real_columns, real_truth
from numpy.testing import assert_allclose
from scipy.stats import spearmanr

import dsfast
from dsfast import LabelMatrix

GRADES = ["low", "mid", "high", "top"]
GIVEN = ["mid", "high", "low", "low"]


def crowd(seed=0, n_tasks=1500, n_spammers=0):
    """Continuous ratings by four of 20 workers, whose offsets, slopes and noises are fixed."""
    workers = np.random.default_rng(99).uniform([-1, 0.7, 0.3], [1, 1.3, 1], (20, 3))
    workers[:n_spammers] = 0, 0, 2
    rng = np.random.default_rng(seed)
    truth, task = rng.normal(50, 1.5, n_tasks), np.arange(n_tasks).repeat(4)
    worker = rng.random((n_tasks, 20)).argsort()[:, :4].ravel()
    offset, slope, noise = workers[worker].T
    label = 50 + offset + slope * (truth[task] - 50) + noise * rng.normal(size=len(task))
    return pd.DataFrame({"task": task, "worker": worker, "label": label}), truth, workers


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical(GIVEN, GRADES, ordered=True),
        pd.Series(pd.Categorical(GIVEN, GRADES, ordered=True)),
        pl.Series(GIVEN, dtype=pl.Enum(GRADES)),
        pa.chunked_array([pa.DictionaryArray.from_arrays([1, 2, 0, 0], GRADES, ordered=True)]),
    ],
    ids=["categorical", "pandas", "polars", "arrow"],
)
def test_an_ordered_categorical_keeps_its_order(column):
    result = dsfast.aggregate(
        {"task": [1, 1, 2, 2], "worker": list("abab"), "label": column}, "majority"
    )
    assert result.classes.tolist() == GRADES
    assert (result.score.tolist(), result.score_error.tolist()) == ([1.5, 0], [0.5, 0])
    scores = dsfast.evaluate(result, {1: "top", 2: "low"})
    assert (scores.mean_absolute_error, scores.rank_correlation) == (0.75, pytest.approx(1))


def test_ordered_columns_of_a_dense_frame():
    frame = pd.DataFrame({"a": GIVEN, "b": GIVEN}).astype(pd.CategoricalDtype(GRADES, True))
    assert LabelMatrix.from_dense(frame).classes.tolist() == GRADES
    assert LabelMatrix.from_frame(
        pl.DataFrame(
            {"task": [1], "worker": [1], "label": pl.Series(["low"], dtype=pl.Enum(GRADES))}
        )
    ).ordered


def test_categories_have_no_score():
    result = dsfast.aggregate(
        {"task": [1, 1, 2, 2], "worker": list("abab"), "label": pd.Categorical(GIVEN)}
    )
    assert (
        result.score
        is result.offset
        is dsfast.evaluate(result, {1: "mid"}).rank_correlation
        is None
    )
    assert "score" not in result.task_frame()


@pytest.mark.parametrize(
    ("text", "options", "score"),
    [
        ("a=5 b=5 c=3 d=3", {}, 4),
        ("a=2 b=10 c=2 d=10 | e=6", {"ordered": True}, 6),
        ("a=2,5 b=3,5", {}, 3),
        ("a=1 b=1 c=3 d=3", {"classes": ["3", "2", "1"], "ordered": True}, 2),
        ("a=2 b=2 c=1 d=1", {"classes": ["2", "3", "1"], "ordered": True}, 1),  # by position
        ("a=low b=high", {"classes": GRADES[:3]}, 1),
    ],
)
def test_small_scores(text, options, score):
    assert dsfast.aggregate(parse(text, **options), "ratings").score[0] == pytest.approx(score)


@pytest.mark.parametrize("text", ["a=low b=mid c=high", "a=1 b=2 c=skip", "a=1 b=2 c=1,000"])
def test_an_order_is_never_guessed(text):
    with pytest.raises(ValueError, match="Declare the classes from low to high"):
        parse(text, ordered=True)
    with pytest.raises(ValueError, match="Declare the classes from low to high"):
        dsfast.aggregate(parse(text), "ratings")


def test_continuous_ratings_match_the_twin(instruction_set):
    votes = LabelMatrix.from_frame(crowd(n_tasks=200, n_spammers=3)[0])
    ours, twin = dsfast.aggregate(votes, "ratings"), dsfast.reference.aggregate(votes, "ratings")
    assert_allclose([ours.score, ours.score_error], [twin.score, twin.score_error], atol=1e-9)
    assert (
        len(ours.classes) <= 51
        and abs(ours.labels - ours.score).max() <= np.diff(ours.classes)[0] / 2
    )


def test_it_recovers_the_workers_and_knows_its_errors():
    labels, truth, workers = crowd()
    result = dsfast.aggregate(labels, "ratings")
    found = result.worker_frame().sort_values("worker")[["offset", "slope", "noise"]].to_numpy()
    assert_allclose(found, workers - [workers[:, 0].mean(), 0, 0], atol=0.17)
    errors = result.score - truth
    assert 0.92 < (abs(errors - errors.mean()) < 1.96 * result.score_error).mean() < 0.97
    assert errors.std() < 0.8 * (labels.groupby("task")["label"].mean() - truth).std()
    assert not result.notes


def test_spammers_are_ignored_and_flagged_but_harsh_workers_are_not():
    labels, truth, _ = crowd(n_spammers=6)
    labels.loc[labels["worker"] == 19, "label"] -= 4
    result = dsfast.aggregate(labels, "ratings")
    by_mean = spearmanr(labels.groupby("task")["label"].mean(), truth)[0]
    ours = dsfast.evaluate(result, dict(enumerate(truth))).rank_correlation
    assert ours == pytest.approx(spearmanr(result.score, truth)[0]) and ours > by_mean + 0.1
    report = dsfast.diagnose(labels, result)
    flagged = report.workers[report.flags != ""]
    assert len(flagged) >= 5 and flagged.max() < 6
    assert report.agreement.level == "interval" and "standard error" in report.to_html()


def test_tasks_that_hardly_differ_let_no_worker_take_over():
    result = dsfast.aggregate(parse("a=2 b=10 c=2 d=10 | a=6"), "ratings", max_iter=300)
    assert_allclose(result.score, 6, atol=0.3)


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-12), (0, -3)])
def test_units_do_not_matter(shift, factor):
    labels = crowd(n_tasks=100)[0]
    moved = dsfast.aggregate(labels.assign(label=shift + factor * labels["label"]), "ratings")
    assert_allclose(
        (moved.score - shift) / factor, dsfast.aggregate(labels, "ratings").score, atol=1e-4
    )


def test_a_model_takes_any_number(tmp_path):
    labels, batch = crowd()[0], crowd(1)[0]
    result = dsfast.aggregate(labels, "ratings")
    result.model.save(tmp_path / "model")
    model = pickle.loads(pickle.dumps(dsfast.load(tmp_path / "model")))
    assert (tmp_path / "model").stat().st_size < 40_000
    assert_allclose(model.predict(labels).score, result.score, rtol=1e-12)
    prediction, first = model.predict(batch), batch[:4]
    one = model.predict_one([*first["worker"], "absent"], [*first["label"], None])
    assert (one.label, one.score, one.score_error) == (
        prediction.labels[0],
        prediction.score[0],
        prediction.score_error[0],
    )
    with pytest.warns(UserWarning, match="70 is far outside the scale"):
        assert 65 < model.predict_one(["new"], [70]).score <= 70
    assert np.isnan(model.predict_one([], []).score)
    for odd in ("high", 1e30, float("inf")):
        with pytest.raises(ValueError, match="is not a number on the scale"):
            model.predict_one([0], [odd])


def test_updates_come_close_to_one_fit():
    labels, truth, _ = crowd(n_spammers=4)
    first, *rest = (part for _, part in labels.groupby(labels["task"] // 50))
    model = dsfast.aggregate(first, "ratings").model
    for batch in rest:
        model = model.update(batch)
    whole = dsfast.aggregate(labels, "ratings").score
    assert np.std(model.predict(labels).score - whole) < 0.25 * np.std(whole - truth)
    harsher = labels.assign(label=labels["label"] - 3 * (labels["worker"] == 10))
    scores = [x.predict_one([10], [50]).score for x in (model, model.update(harsher, forget=1))]
    assert scores[1] - scores[0] > 2


def test_gold_keeps_its_own_number_and_can_set_the_scale():
    labels, truth, _ = crowd()
    labels["label"] += 2
    result = dsfast.aggregate(labels, "ratings", gold=dict(enumerate(truth)))
    assert (result.score.tolist(), result.score_error.max()) == (truth.tolist(), 0)
    assert abs((result.model.predict(labels).score - truth).mean()) < 0.25


def test_an_audit_removes_a_shared_bias():
    labels, truth, _ = crowd()
    labels["label"], truth = (labels["label"] / 2 + 1).round(), (truth / 2).round()
    votes = LabelMatrix.from_frame(labels, classes=range(21, 31))
    audit = {task: truth[task] for task in dsfast.draw_audit(votes, 200).tolist()}
    plain, audited = (dsfast.aggregate(votes, "ratings", audit=x) for x in (None, audit))
    assert abs((audited.score - truth).mean()) < 0.15 and (plain.score - truth).mean() > 0.8


def test_any_ordered_model_keeps_its_scale(tmp_path):
    votes = parse("a=1 b=2 | a=4 b=4", ordered=True)
    dsfast.aggregate(votes, "majority").model.update(votes).save(tmp_path / "model")
    model = dsfast.load(tmp_path / "model")
    assert model.predict(votes).score.tolist() == [1.5, 4]
    one = model.predict_one(["a", "b"], ["1", "4"])
    assert (one.score, one.score_error) == (2.5, 1.5)


def five_grades(jitter, last):
    values = np.arange(300) // 3 % 5 + 1 + jitter * np.random.default_rng(0).random(300)
    values[-3:] = last
    return {"task": np.arange(300) // 3, "worker": np.arange(300) % 3, "label": values}


@pytest.mark.parametrize("jitter", [0, 0.5])
def test_a_stray_value_is_noted(jitter):
    assert not dsfast.aggregate(five_grades(jitter, 5), "ratings").notes
    assert noted(dsfast.aggregate(five_grades(jitter, 55), "ratings"), "far from all the others")


@pytest.mark.parametrize("code", [-99, -9, 99, 999, [-99, -98, 3]])
@pytest.mark.parametrize("jitter", [0, 0.5])
def test_a_code_for_no_answer_is_refused(code, jitter):
    with pytest.raises(ValueError, match=r"code for no answer.*missing"):
        dsfast.aggregate(five_grades(jitter, code), "ratings")


def test_a_declared_scale_makes_such_a_value_a_rating():
    votes = LabelMatrix.from_frame(five_grades(0, 99), classes=range(100))
    assert dsfast.aggregate(votes, "ratings").score[-1] > 90


def test_a_named_method_on_a_slider_points_to_ratings():
    rows = np.arange(99)
    votes = LabelMatrix.from_triples(rows // 3, rows % 3, rows, ordered=True)
    assert noted(dsfast.aggregate(votes, "dawid_skene"), "Use the method 'ratings'")


def test_a_parquet_file_knows_its_order(tmp_path):
    labels = pd.Categorical(GIVEN, GRADES, ordered=True)
    pd.DataFrame({"task": [1, 1, 2, 2], "worker": list("abab"), "label": labels}).to_parquet(
        path := tmp_path / "x"
    )
    assert dsfast.read(path, ordered=True).classes.tolist() == GRADES
    assert dsfast.read_questions(path, ordered=True)["label"].ordered


def test_minus_one_among_negative_ratings():
    votes = LabelMatrix.from_dense([[-2, -1], [0, 2]], ordered=True)
    assert votes.classes.tolist() == [-2, -1, 0, 2]


@pytest.mark.parametrize("name", ["adult", "llmjudge_graded", "alttest_prompts"])
def test_real_ratings_rank_as_well_as_the_mean(name):
    labels = pd.DataFrame(dict(zip(("task", "worker", "label"), real_columns(name), strict=True)))
    truth = pd.Series(real_truth(name))
    by_mean = spearmanr(labels.groupby("task")["label"].mean()[truth.index], truth)[0]
    assert dsfast.evaluate(dsfast.aggregate(labels, "ratings"), truth).rank_correlation > by_mean
