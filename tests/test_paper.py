"""Small, seeded runs of the experiments behind docs/paper.md."""

import sys

import numpy as np
import pytest
from helpers import ROOT

import dsfast
from dsfast import simulate

sys.path.append(str(ROOT / "bench"))
from paper import experiments


@pytest.mark.parametrize(
    ("crowd", "sizes", "term"),
    [(experiments.weak_crowd, [15, 25, 35], "nu"), (experiments.strong_crowd, [5, 11, 17], "kl")],
)
def test_error_falls_exponentially_beside_the_oracle(crowd, sizes, term):
    found = experiments.rates(crowd, sizes, n_tasks=30_000)
    error = found["projected EM"]
    assert (error[1:] < 0.45 * error[:-1]).all()
    assert (error < found["Bhattacharyya bound"]).all()
    assert error == pytest.approx(found["oracle"], rel=0.1)
    assert found["one step"] == pytest.approx(found["oracle"], rel=0.1)
    votes = simulate.one_coin(3000, 15, crowd(15)).votes
    assert dsfast.diagnose(votes, dsfast.aggregate(votes, "projected_em")).ruling_term == term


def test_majority_vote_has_a_phase_transition():
    found = experiments.phase_transition(1024, [0.3, 0.5, 0.7], n_tasks=1500)
    assert found["majority vote"] == pytest.approx([0.4, 0.159, 0], abs=0.03)
    assert found["projected EM"].max() < 0.002


def test_two_types_defeat_projected_em_but_not_ebcc():
    found = {name: values[0] for name, values in experiments.two_types([900], n_draws=2).items()}
    assert found["projected EM"] == pytest.approx(0.5 / 30, rel=0.4)
    assert max(found["majority vote"], found["EBCC"]) < found["projected EM"] / 3
    assert found["rare tasks flagged"] > 0.8
    assert found["common tasks flagged"] < 0.01


def test_estimates_are_normal_and_the_band_holds():
    found = experiments.intervals(500, 30, None, n_draws=40)
    assert np.quantile(found["z"], [0.025, 0.16, 0.5, 0.84, 0.975]) == pytest.approx(
        [-1.96, -1, 0, 1, 1.96], abs=0.2
    )
    assert 0.92 < found["paper's variance"] < 0.98
    assert found["band"] >= 0.85


@pytest.mark.parametrize("method", ["projected_em", "auto"])
@pytest.mark.parametrize("design", [(1000, 5, None, 80), (3000, 30, 5, 20), (3000, 30, 3, 20)])
def test_observed_information_covers_where_the_papers_variance_does_not(design, method):
    found = experiments.intervals(*design, method)
    assert found["paper's variance"] < 0.92 <= found["observed information"] <= 0.98


def test_projected_em_is_classical_em_away_from_the_edge():
    inside, beyond = experiments.projection_gap([0.1, 0.3], n_tasks=1000)
    assert inside < 1e-12 < 0.1 < beyond


def test_only_the_plug_in_initializer_is_biased():
    found = experiments.initializer_bias([3, 100], n_tasks=10_000, n_draws=2)
    assert found["U-statistic"] == pytest.approx(0.7, abs=0.02)
    assert found["plug-in"] == pytest.approx([0.62, 0.7], abs=0.02)


def test_the_moment_start_fails_at_balance():
    found = experiments.initializer_at_balance([0.5, 0.7], n_tasks=2000, n_draws=10)
    for form in ("plug-in", "U-statistic"):
        assert found[form][0] > 2 * found["votes"][0]
        assert found[form][1] < 1.1 * found["votes"][1]
