"""Known answers on public data sets, which are not shipped: see DSFAST_DATA in the README."""

from dataclasses import astuple

import numpy as np
import pytest
from helpers import METHODS, by_task, data_names, real_columns, real_truth, real_votes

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


@pytest.mark.parametrize(
    ("method", "options", "expected"),
    [
        ("majority", {}, 0.8355),
        ("wawa", {}, 0.8447),
        ("projected_em", {}, 0.8381),
        ("dawid_skene", {"smoothing": 0}, 0.8398),
        ("shrunk", {}, 0.8497),
        ("mace", {}, 0.8442),
        ("glad", {}, 0.8430),
        ("ebcc", {"n_restarts": 1}, 0.8517),
    ],
)
def test_mean_accuracy_matches_independent_implementations(method, options, expected):
    mean = np.mean([scores(name, method, **options).accuracy for name in data_names()])
    assert mean == pytest.approx(expected, abs=0.004)


def test_the_default():
    ours = np.array([astuple(scores(name)) for name in data_names()])
    majority = np.array([scores(name, "majority").accuracy for name in data_names()])
    accuracy, _, _, log_loss, calibration_error = ours.mean(axis=0)
    assert accuracy >= 0.855
    assert (ours[:, 0] - majority).min() >= -0.01
    assert log_loss <= 0.52
    assert calibration_error <= 0.07


# The first batch settles the subtypes of EBCC, which docs/serving.md lists as a limit.
@pytest.mark.parametrize("method", [method for method in METHODS if method != "ebcc"])
def test_twenty_batches_come_close_to_one_fit(method):
    losses, options = [], {"n_restarts": 1} if method == "mace" else {}
    for name in data_names():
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
