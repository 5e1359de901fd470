"""Where the votes cannot settle the matter, the result says so."""

import numpy as np
import pytest
from helpers import METHODS, noted, parse, random_votes

import dsfast
from dsfast import LabelMatrix

every_method = pytest.mark.parametrize("method", METHODS)
by_class = pytest.mark.parametrize("method", [x for x in METHODS if x != "ratings"])


@every_method
def test_a_class_is_kept_or_said_to_be_lost(method):
    result = dsfast.aggregate(parse("r1=1 r2=1 | r1=1 | r3=0 | r3=0 r4=0 | r4=0"), method)
    assert ("".join(result.labels) == "11000") != noted(result, "often chose the class '1'")


@by_class
@pytest.mark.parametrize("seed", range(4))
def test_overturned_votes_are_counted(method, seed):
    votes = random_votes(seed, n_tasks=200, most_labels=3)
    result = dsfast.aggregate(votes, method, gold={0: 0, 1: 1})
    indptr, _, labels = votes.to_csr()
    said = [set(row) for row in np.split(labels, indptr[1:-1])]
    n_overturned = sum(
        len(row) == 1 and q[min(row)] < q.max() * (1 - 1e-9) and task > 1
        for task, row, q in zip(votes.tasks, said, result.proba, strict=True)
    )
    assert noted(result, f"unanimous vote on {n_overturned} task") == (n_overturned > 0)
    assert noted(result, "unanimous") == (n_overturned > 0)


@by_class
@pytest.mark.parametrize("text", ["a=x b=y", "a=x b=y | a=y b=x | a=x b=y", "a=x b=y c=z"])
def test_no_random_start_breaks_a_perfect_tie(method, text):
    votes = parse(text)
    result = dsfast.aggregate(votes, method)
    assert result.tied.all()
    assert result.proba == pytest.approx(dsfast.reference.aggregate(votes, method).proba, abs=1e-9)


def test_scores_are_not_taken_silently_for_classes():
    votes = LabelMatrix.from_dense([[0.9, 0.8, 0.7], [0.1, 0.25, 0.3]])
    assert noted(dsfast.aggregate(votes), "the method 'ratings' was used")
    assert noted(dsfast.aggregate(votes, "majority"), "look like scores")


def test_votes_of_minus_and_plus_one():
    with pytest.raises(ValueError, match="-1 may be a class, or may mean no answer"):
        LabelMatrix.from_dense(np.array([[1, -1, 1], [-1, -1, 1]]))


@pytest.mark.filterwarnings("error")
def test_plain_dense_votes_bring_no_warning():
    LabelMatrix.from_dense([[1, -1], [-1, 1]], missing=None)
    LabelMatrix.from_dense([[1, -1], [-1, 1]], classes=[0, 1])
    LabelMatrix.from_dense([[1, np.nan], [1, 1]])
    LabelMatrix.from_dense(np.random.default_rng(0).integers(1, 11, (30, 3)) / 2)
