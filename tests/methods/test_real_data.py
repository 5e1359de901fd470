"""Known answers on public data sets, which are not shipped: see docs/development.md."""

import csv

import numpy as np
import pytest
from helpers import (
    METHODS,
    by_task,
    data_file,
    data_names,
    noted,
    real_columns,
    real_truth,
    real_votes,
    with_copies,
)

import dsfast


def scores(name, method="auto", **options):
    return dsfast.evaluate(dsfast.aggregate(real_votes(name), method, **options), real_truth(name))


def test_rte():
    assert scores("rte", "projected_em").accuracy == pytest.approx(0.925, abs=0.003)
    # Zhang, Chen, Zhou and Jordan (2016) report 7.12% error from a start at the votes.
    assert scores("rte", "dawid_skene", smoothing=0).accuracy == pytest.approx(0.9288, abs=0.002)


def test_dawid_and_skenes_patients():
    result = dsfast.aggregate(real_votes("anesthesia"), "dawid_skene", smoothing=0)
    assert result.model.class_prior.round(2).tolist() == [0.40, 0.42, 0.11, 0.07]
    labels = "".join(str(label + 1) for _, label in sorted(by_task(result).items()))
    assert labels == "142222132243121111222222112111131224233111212"


def baseline(method):
    """Each set's accuracy under an independent implementation."""
    path = data_file("rte").parent.with_name("baselines.csv")
    if not path.exists():
        pytest.skip("DSFAST_DATA has no baselines.csv")
    rows = csv.DictReader(path.read_text("utf-8").splitlines())
    return {row["dataset"]: float(row["accuracy"]) for row in rows if row["method"] == method}


# The last two begin at random, and the others stop by slightly different rules.
@pytest.mark.parametrize(
    ("method", "options", "their_name", "margin"),
    [
        ("majority", {}, "majority", 0.0002),
        ("wawa", {}, "wawa", 0.0002),
        ("projected_em", {}, "one_coin_em", 0.004),
        ("dawid_skene", {"smoothing": 0}, "dawid_skene", 0.001),
        ("shrunk", {}, "shrunk", 0.001),
        ("glad", {}, "glad", 0.001),
        ("mace", {}, "mace", 0.005),
        ("ebcc", {"n_restarts": 1}, "ebcc", 0.015),
    ],
)
def test_each_set_matches_an_independent_implementation(method, options, their_name, margin):
    expected = pytest.approx(baseline(their_name), abs=margin)
    assert {name: scores(name, method, **options).accuracy for name in data_names()} == expected
    assert baseline("wawa" if method == "majority" else "majority") != expected


def test_the_default_is_near_the_vote_on_every_set_and_well_ahead_on_many():
    ours = [scores(name) for name in data_names()]
    votes = [scores(name, "majority") for name in data_names()]
    gains = np.array([a.accuracy - b.accuracy for a, b in zip(ours, votes, strict=True)])
    assert gains.min() >= -0.04
    assert (gains > 0.01).mean() > 1 / 3
    assert np.mean([found.log_loss for found in ours]) <= 0.5
    assert np.mean([found.calibration_error for found in ours]) <= 0.07


@pytest.mark.parametrize(
    ("name", "least_gain"), [("ws_sms", -0.003), ("ws_trec", 0.03), ("ws_youtube", 0.01)]
)
def test_real_rules(name, least_gain):
    assert dsfast.aggregate(real_votes(name)).method == "rules"
    assert scores(name).accuracy > scores(name, "majority").accuracy + least_gain


@pytest.mark.parametrize(
    "name",
    [
        "alttest_framing",
        "alttest_summeval_coherence",
        "cnn_edges",
        "judgebench_gpt4o",
        "llmjudge_graded",
    ],
)
def test_real_panels(name):
    assert scores(name).log_loss < 0.75 * scores(name, "dawid_skene").log_loss
    votes = with_copies(real_votes(name), 0, 0)
    before = dsfast.aggregate(votes)
    after = dsfast.aggregate(with_copies(votes, before.accuracy.argmin()))
    assert np.mean(after.labels != before.labels) < 0.005
    assert noted(after, "group counts as one")


def test_long_chains_of_similar_judges_keep_their_say():
    name = "trec_dl21_graded"
    assert noted(dsfast.aggregate(real_votes(name)), "counts as fewer workers than it has")
    assert scores(name).accuracy > scores(name, "majority").accuracy


@pytest.mark.parametrize("name", ["ws_sms", "ws_trec", "ws_youtube"])
def test_a_small_sample_of_dependent_rules_is_not_taken_for_independent(name):
    columns, truth = real_columns(name), real_truth(name)
    for step in (3, 5, 10, 20):
        votes = dsfast.LabelMatrix.from_triples(*columns[:, columns[0] % step == 0])
        ours, vote = (
            dsfast.evaluate(dsfast.aggregate(votes, m), truth) for m in ("auto", "majority")
        )
        assert ours.accuracy > vote.accuracy - 0.03


# The first batch settles the subtypes of EBCC, which docs/serving.md lists as a limit.
@pytest.mark.parametrize("method", [method for method in METHODS if method != "ebcc"])
def test_twenty_batches_come_close_to_one_fit(method):
    losses, options = [], {"n_restarts": 1} if method == "mace" else {}
    for name in ["ws_sms", "ws_trec", "ws_youtube"] if method == "rules" else data_names():
        columns, votes = real_columns(name), real_votes(name)
        batch = np.random.default_rng(0).permutation(columns[0].max() + 1)[columns[0]] % 20
        first, *rest = (
            dsfast.LabelMatrix.from_triples(*columns[:, batch == b], classes=votes.classes)
            for b in range(20)
        )
        model = dsfast.aggregate(first, method, **options).model
        for later in rest:
            model = model.update(later)
        online = dsfast.evaluate(model.predict(votes), real_truth(name))
        losses.append(scores(name, method, **options).accuracy - online.accuracy)
    assert np.mean(losses) < 0.01
