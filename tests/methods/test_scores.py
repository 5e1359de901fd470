"""The default hands scores to `ratings`, and leaves numbered classes alone."""

import numpy as np
import pytest
from helpers import data_file, noted, real_columns

import dsfast
from dsfast import LabelMatrix, simulate


def slider(low=0, high=100, decimals=0, noise=0.12, careless=0.0, n_tasks=400):
    """A frame of five ratings for each task, and the true scores."""
    rng, span = np.random.default_rng(0), high - low
    truth, tasks = rng.uniform(low, high, n_tasks), np.arange(n_tasks).repeat(5)
    values = truth[tasks] + rng.normal(0, noise * span, len(tasks))
    values = np.where(rng.random(len(tasks)) < careless, rng.uniform(low, high, len(tasks)), values)
    values = values.clip(low, high).round(decimals).astype(float if decimals else int)
    return {"task": tasks, "worker": np.arange(len(tasks)) % 23, "label": values}, truth


@pytest.mark.parametrize("scale", [(0, 100, 0), (0, 1, 2), (0, 100, 3), (-50, 50, 0), (0, 5000, 0)])
@pytest.mark.parametrize("as_text", [False, True])
def test_a_slider_is_scored_as_ratings(scale, as_text):
    frame, truth = slider(*scale)
    frame["label"] = frame["label"].astype(str) if as_text else frame["label"]
    result = dsfast.aggregate(frame)
    assert result.method == "ratings" and noted(result, "the method 'ratings' was used")
    assert np.array_equal(result.score, dsfast.aggregate(frame, "ratings").score)
    assert np.corrcoef(result.score, truth)[0, 1] > 0.97
    assert dsfast.agreement(frame).level == "interval"


@pytest.mark.parametrize("name", ["snow_anger", "snow_joy", "snow_surprise", "snow_valence"])
def test_real_sliders(name):
    values = np.loadtxt(data_file(name, "values"), delimiter=",", skiprows=1, ndmin=2)[:, -1]
    votes = LabelMatrix.from_triples(*real_columns(name)[:2], values.astype(int))
    assert dsfast.aggregate(votes).method == "ratings"


def test_careless_grades_track_the_truth_as_the_mean_does():
    frame, truth = slider(1, 10, noise=0.25, careless=0.4)
    result = dsfast.aggregate(LabelMatrix.from_frame(frame, ordered=True))
    mean = frame["label"].reshape(-1, 5).mean(axis=1).round()
    assert np.corrcoef(result.labels, truth)[0, 1] > np.corrcoef(mean, truth)[0, 1] - 0.02


@pytest.mark.parametrize("n_classes", [12, 100, 1000])
@pytest.mark.parametrize(("errors", "skill"), [("independent", 0.3), ("neighbours", 0.8)])
def test_numbered_classes_stay_classes(n_classes, errors, skill):
    crowd = simulate.project(1000, 10, skill, errors=errors, n_classes=n_classes)
    frame = crowd.votes.to_frame()
    assert dsfast.aggregate(frame, max_iter=1).method == "auto"
    assert dsfast.agreement(frame).level == "nominal"


def test_codes_with_a_decimal_point_stay_classes():
    frame = simulate.one_coin(1000, 3, 0.9, n_classes=40).votes.to_frame()
    assert dsfast.aggregate(frame.assign(label=250 + frame["label"] / 100)).method == "auto"


def test_the_caller_can_say_that_they_are_classes():
    frame, _ = slider(0, 20)
    assert dsfast.aggregate(LabelMatrix.from_frame(frame, classes=range(21))).method == "auto"
    assert dsfast.aggregate(frame, class_prior=[1 / 21] * 21).method == "auto"
    with pytest.raises(TypeError, match="'auto' has no option"):
        dsfast.aggregate(frame, smoothing=1)


def test_a_slider_with_a_code_for_no_answer_is_refused():
    frame, _ = slider()
    frame["label"][::100] = -99
    with pytest.raises(ValueError, match=r"-99.*missing"):
        dsfast.aggregate(frame)
    frame["label"][::100] = 999
    for call in (dsfast.aggregate, dsfast.agreement):
        with pytest.raises(ValueError, match=r"999.*missing"):
            call(frame)


@pytest.mark.parametrize("skill", [0.6, 0.8])
@pytest.mark.parametrize(
    ("codes", "share_of_first"),
    [
        (np.arange(20), 0.7),
        (5 * np.arange(20), 0.05),
        (np.add.outer([1, 2, 3, 4, 5, 6], [0.1, 0.2, 0.3, 0.4, 0.5]).ravel(), 0.05),
    ],
)
def test_a_codebook_is_no_slider(codes, share_of_first, skill):
    prior = [share_of_first, *[(1 - share_of_first) / (len(codes) - 1)] * (len(codes) - 1)]
    design = {"n_classes": len(codes), "class_prior": prior}
    frame = simulate.one_coin(1000, 5, skill, **design).votes.to_frame()
    assert dsfast.aggregate(frame.assign(label=codes[frame["label"]])).method == "auto"


def test_a_short_scale_on_which_workers_agree_stays_classes():
    frame = simulate.one_coin(500, 3, 0.9, n_classes=7).votes.to_frame()
    assert dsfast.aggregate(LabelMatrix.from_frame(frame, ordered=True)).method == "auto"


def test_a_fit_on_scores_can_start_from_the_last_one():
    frame, _ = slider()
    first = dsfast.aggregate(frame)
    again = dsfast.aggregate(frame, init=first.model)
    assert (again.method, again.init) == ("ratings", "model") and again.n_iter < first.n_iter
    assert np.abs(again.score - first.score).max() < 0.02 * first.score_error.min()


def test_a_vote_on_a_long_scale_can_be_diagnosed():
    votes = LabelMatrix.from_frame(slider(0, 20)[0], ordered=True)
    assert 0.3 < dsfast.diagnose(votes, dsfast.aggregate(votes, "majority")).expected_error < 1
