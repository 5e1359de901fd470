"""The paper's algorithm, piece by piece."""

import numpy as np
import pytest
from helpers import parse
from numpy.testing import assert_allclose

import dsfast
from dsfast.errors import InputError, ResultWarning


def crowd(share, accuracy, n_tasks=4000, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.random(n_tasks) < share
    cells = truth[:, None] ^ (rng.random((n_tasks, len(accuracy))) > accuracy)
    return dsfast.LabelMatrix.from_dense(cells.astype(int)), truth


def fit(votes, **options):
    return dsfast.aggregate(votes, "projected_em", **options)


def test_one_step_by_hand():
    # From vote shares, a and b are right (2/3 + 1) / 2 of the time and c (1/3 + 1) / 2.
    result = fit(parse("a=x b=x c=y | a=y b=y c=y"), init="votes", max_iter=1)
    assert_allclose(result.confidence, [25 / 27, 50 / 51])
    assert_allclose(result.accuracy[0], (25 / 27 + 50 / 51) / 2)


def test_the_projection_bounds_weights_but_not_the_reported_accuracy():
    result = fit(parse(" | ".join(["a=x b=x c=x | a=y b=y c=y"] * 5)), projection=0.2)
    assert_allclose(result.confidence, 64 / 65)
    assert_allclose(result.accuracy, 64 / 65)


def test_the_u_statistic_is_unbiased_where_the_plug_in_is_not():
    votes, _ = crowd(0.7, np.full(3, 0.75), n_tasks=100_000)
    unbiased = dsfast.estimate_moments(votes)
    assert unbiased.class_share == pytest.approx(0.7, abs=0.01)
    assert_allclose(unbiased.accuracy, 0.75, atol=0.02)
    assert dsfast.estimate_moments(votes, form="plug_in").class_share < 0.66


def test_moments_by_hand():
    # u = 1, 1, 1/3, -1, so mean(u)^2 / mean(u^2) = (1/9) / (7/9).
    votes = parse("a=1 b=1 c=1 | a=1 b=1 c=1 | a=1 b=1 c=0 | a=0 b=0 c=0")
    share, accuracy = dsfast.estimate_moments(votes, form="plug_in")
    assert share == pytest.approx((1 + 7**-0.5) / 2)
    assert_allclose(accuracy, [5 / 6, 5 / 6, 0.5])


def test_the_moment_start_warns_or_refuses():
    with pytest.warns(ResultWarning, match="balanced") as caught:
        fit(crowd(0.55, np.full(7, 0.8))[0], init="moments")
    assert (caught[0].filename, caught[0].message.code) == (__file__, "unreliable_moments")
    for text, message in [
        ("a=x b=x | a=y b=y", "balanced"),
        ("a=x | b=y | a=y", "estimator cannot be used"),
        ("a=x b=y | a=y b=x", "estimator cannot be used"),
        ("a=x b=y c=z", "two classes"),
    ]:
        with pytest.raises(InputError, match=message):
            fit(parse(text), init="moments")


def test_the_automatic_start():
    balanced, truth = crowd(0.5, np.full(9, 0.8))
    result = fit(balanced)
    assert result.init == "votes"
    assert (result.labels == truth).mean() > 0.97
    # A few experts among many spammers hardly move the vote, but the moments find them.
    weak, truth = crowd(0.8, np.repeat([0.9, 0.5], [3, 60]))
    result = fit(weak)
    assert result.init == "moments"
    assert (result.labels == truth).mean() > 0.93


def test_the_flip_rule():
    accuracy = np.linspace(0.6, 0.9, 7)
    votes, truth = crowd(0.6, accuracy)
    mirrored = fit(votes, init=1 - accuracy)
    assert mirrored.init == "given"
    assert_allclose(mirrored.accuracy, accuracy, atol=0.03)
    assert_allclose(mirrored.proba, fit(votes, init=accuracy).proba, atol=1e-9)
    wrong_way = np.eye(2)[1 - truth.astype(int)]
    assert fit(votes, init=wrong_way).accuracy.mean() > 0.7
    # Gold or an uneven prior says which way is up, even for a crowd that is mostly wrong.
    assert fit(votes, init=wrong_way, gold={0: 1 - int(truth[0])}).accuracy.mean() < 0.3
    assert fit(votes, init=wrong_way, class_prior=[0.6, 0.4]).accuracy.mean() < 0.3
