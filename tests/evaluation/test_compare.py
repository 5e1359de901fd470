"""Scoring against the truth, and comparing methods."""

import math
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, parse

import dsfast

pytestmark = pytest.mark.filterwarnings("ignore:the truth has the label 'z'")
VOTES = "a=x b=x c=x d=y | a=x b=y | a=y b=y | a=y"
TRUTH = {0: "x", 1: "x", 2: "y", 3: "z", 9: "x"}


def test_scores_by_hand():
    with pytest.warns(UserWarning, match="the label 'z', which is not a class"):
        scores = dsfast.evaluate(dsfast.aggregate(parse(VOTES), "majority"), TRUTH)
    assert astuple(scores)[:5] == pytest.approx(
        (
            2.5 / 4,  # the tie earns a half
            4 / 5,
            (2 * 1.5 / 3.5 + 2 * 1 / 3.5 + 0) / 3,
            -math.log(0.75 * 0.5 * 1 * 1e-6) / 4,
            (0.25 + 0 + 1) / 4,
        )
    )


def test_a_task_without_an_answer_lowers_coverage_only():
    result = dsfast.aggregate(dsfast.LabelMatrix.from_dense([[0], [1], [-1]], missing=-1))
    assert astuple(dsfast.evaluate(result, {0: 0, 1: 1, 2: 1}))[:2] == (1, 2 / 3)


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ({"0": "x"}, "same type"),
        ({0: 1}, "do not match the classes"),
        ({7: "x"}, "no task of truth"),
        ({}, "no labels"),
    ],
)
def test_a_truth_that_does_not_fit(truth, message):
    with pytest.raises(ValueError, match=message):
        dsfast.evaluate(dsfast.aggregate(parse(VOTES)), truth)


def test_every_method_by_default():
    table = dsfast.compare(parse(VOTES), TRUTH)
    assert (
        list(table.rows)
        == table.to_frame().index.tolist()
        == [x for x in METHODS if x not in ("ratings", "minimax_entropy")]
        + ["kos", "minimax_entropy"]
    )
    assert table.rows["majority"]["accuracy"] == 0.625
    assert table.rows["dawid_skene"]["n_iter"] > 0
    assert str(table).splitlines()[4].split()[:3] == ["majority", "0.6250", "0.8000"]


def test_ebcc_is_left_out_of_many_classes():
    votes = dsfast.simulate.one_coin(300, 5, 0.9, n_classes=101).votes
    with pytest.warns(UserWarning, match="ebcc and minimax_entropy were left out") as caught:
        rows = dsfast.compare(votes).rows
    # minimax_entropy would refuse so many classes.
    assert any("run ebcc anyway, name it among the methods" in str(each.message) for each in caught)
    assert set(dsfast.compare(parse(VOTES)).rows) - set(rows) == {"ebcc", "kos", "minimax_entropy"}


def test_a_users_own_functions():
    rows = dsfast.compare(
        parse(VOTES),
        TRUTH,
        {
            "mapping": lambda votes: {0: "x", 2: "x"},
            "labels": lambda votes: ["x", "x", "y", None],
            "probabilities": lambda votes: np.tile([0.8, 0.2], (4, 1)),
            "result": lambda votes: dsfast.aggregate(votes, "majority"),
        },
    ).rows
    assert [(row["accuracy"], row["coverage"]) for row in rows.values()] == [
        (0.5, 0.4),
        (1, 0.6),
        (0.5, 0.8),
        (0.625, 0.8),
    ]
    assert [math.isnan(row["log_loss"]) for row in rows.values()] == [True, True, False, False]
    with pytest.raises(ValueError, match="<lambda> must return"):
        dsfast.compare(parse(VOTES), methods=[lambda votes: 3])


def test_a_frame_of_probabilities_goes_by_its_labels():
    frame = pd.DataFrame({"y": [1, 1, 0, 0], "x": [0, 0, 1, 1]}, index=[3, 2, 1, 0])
    assert (
        dsfast.compare(parse(VOTES), TRUTH, {"own": lambda _: frame}).rows["own"]["accuracy"]
        == 0.75
    )


def test_agreement_without_a_truth():
    def always_y(votes):
        return ["y"] * votes.n_tasks

    rows = dsfast.compare(parse(VOTES), methods=["majority", always_y]).rows
    assert rows["majority"]["agreement_always_y"] == rows["always_y"]["agreement_majority"] == 0.5
