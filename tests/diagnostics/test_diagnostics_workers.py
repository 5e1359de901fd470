"""Intervals, flags, confusion, and pairs who agree too much."""

import tracemalloc

import numpy as np
import pytest
from helpers import parse

import dsfast
from dsfast import LabelMatrix, simulate
from dsfast._methods.registry import METHODS

pytestmark = pytest.mark.filterwarnings("error")


def diagnose(votes, method="auto", **options):
    return dsfast.diagnose(votes, dsfast.aggregate(votes, method, **options))


def biased(seed, n_tasks=2000, n_workers=8, **options):
    habits = np.random.default_rng(seed).dirichlet([0.3] * 4, (n_workers, 4))
    matrices = 0.5 * np.eye(4) + 0.5 * habits
    return simulate.confusion(n_tasks, n_workers, matrices, seed=seed, **options)


def with_copy(crowd, faithfulness=1.0):
    """Worker -1 copies worker 0, and otherwise gives the truth."""
    indptr, workers, labels = crowd.votes.to_csr()
    tasks, source = np.repeat(crowd.votes.tasks, np.diff(indptr)), workers == 0
    copies = np.random.default_rng(0).random(source.sum()) < faithfulness
    copied = np.where(copies, labels[source], crowd.truth[tasks[source]])
    return LabelMatrix.from_triples(
        np.append(tasks, tasks[source]), np.append(workers, workers[source] - 1), [*labels, *copied]
    )


@pytest.mark.parametrize("method", ["auto", "projected_em", "majority"])
def test_three_right_labels_prove_little_and_many_prove_much(method):
    text = "a=x b=x c=x new=x | a=y b=y c=y new=y | a=x b=x c=x new=x"
    report = diagnose(parse(text + " | a=x b=x c=x | a=y b=y c=y" * 200), method)
    assert report.accuracy_low[3] < 0.5 and report.accuracy_high[3] > 0.99
    assert report.accuracy_low[0] > 0.95


def test_only_overlap_or_gold_narrows_an_interval():
    votes = parse("a=x | a=y | " * 50)
    assert np.ravel(diagnose(votes).intervals()).tolist() == [0, 1]
    report = diagnose(votes, gold=dict(enumerate("xy" * 50)))
    assert report.accuracy_low[0] == pytest.approx(100 / (100 + 1.96**2), abs=1e-4)


def test_two_workers_cannot_be_told_apart():
    report = diagnose(simulate.one_coin(2000, 2, [0.95, 0.7]).votes, "projected_em")
    assert (report.accuracy_low < 0.7).all() and (report.accuracy_high > 0.95).all()


def test_intervals_cover_biased_workers_under_a_cautious_fit():
    covered = []
    for seed in range(10):
        crowd = biased(seed, 3000, 30, labels_per_task=5)
        low, high = diagnose(crowd.votes).intervals()
        covered.append((low <= crowd.accuracy) & (crowd.accuracy <= high))
    assert np.mean(covered) > 0.92


def test_kinds_of_interval():
    report = diagnose(simulate.one_coin(500, 10, 0.75, labels_per_task=3).votes)
    options = [{"variance": "paper"}, {}, {"level": 0.99}, {"simultaneous": True}]
    widths = [np.ptp(report.intervals(**option), axis=0) for option in options]
    assert (np.diff(widths, axis=0) > 0).all()
    with pytest.raises(ValueError, match="level"):
        report.intervals(95)
    with pytest.raises(ValueError, match="variance"):
        report.intervals(variance="exact")


@pytest.mark.parametrize("method", METHODS)
def test_a_majority_that_always_says_one_thing_is_flagged(method):
    report = diagnose(parse("a=x b=x c=y d=y e=y | a=y b=y c=y d=y e=y | " * 50), method)
    assert (report.flags == "constant").tolist() == [False, False, True, True, True]
    assert report.flags[:2].tolist() == ["", ""]
    assert "c, d, e" in str(report)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_spammers_and_adversaries(n_classes):
    accuracy = [0.85] * 6 + [0.7, 1 / n_classes, 0.02]
    report = diagnose(simulate.one_coin(600, 9, accuracy, n_classes=n_classes).votes)
    assert report.flags.tolist() == [""] * 7 + ["spammer", "adversary"]


def test_a_rare_class_does_not_hide_a_spammer():
    careful, lazy = [[0.95, 0.05], [0.1, 0.9]], [[0.9, 0.1], [0.9, 0.1]]
    crowd = simulate.confusion(4000, 6, [careful] * 5 + [lazy], class_prior=[0.85, 0.15])
    assert diagnose(crowd.votes).flags.tolist() == [""] * 5 + ["spammer"]


@pytest.mark.parametrize("method", ["auto", "majority"])
@pytest.mark.parametrize(("n_workers", "prior"), [(1000, [0.5, 0.5]), (100, [0.99, 0.01])])
def test_honest_workers_are_not_flagged(method, n_workers, prior):
    accuracy = np.linspace(0.7, 1, n_workers)
    crowd = simulate.one_coin(2000, n_workers, accuracy, class_prior=prior, labels_per_task=3)
    assert not np.count_nonzero(diagnose(crowd.votes, method).flags)


def test_confusion_has_named_axes_for_any_method():
    votes = parse("a=x b=x c=x d=y | a=y b=y c=y d=y | " * 30 + "a=x b=x c=x e=x")
    report = diagnose(votes, "projected_em")
    frame = report.confusion_frame("d")
    assert (frame.index.name, frame.columns.name) == ("true", "given")
    assert frame.loc["x", "y"] == pytest.approx(1)
    assert report.confusion()[0] == pytest.approx([94 / 124, 30 / 124], abs=0.001)
    assert np.isnan(report.confusion("e")[1]).all()
    with pytest.raises(ValueError, match="'z' is not among the workers"):
        report.confusion("z")


@pytest.mark.parametrize(
    ("n_tasks", "n_workers", "options", "faithfulness"),
    [
        (1000, 4, {}, 1),  # the copies capture the fit
        (300, 12, {"n_classes": 4}, 0.7),
        (3000, 30, {"labels_per_task": 3}, 1),
        (300, 1000, {}, 1),  # too many pairs to count them all
    ],
)
def test_a_copy_is_found_and_nobody_else(n_tasks, n_workers, options, faithfulness):
    crowd = simulate.one_coin(n_tasks, n_workers, np.linspace(0.7, 0.8, n_workers), **options)
    report = diagnose(with_copy(crowd, faithfulness))
    (pair,) = report.pairs
    assert (pair.first, pair.second) == (0, -1)
    assert pair.agreement > pair.expected + 0.2
    assert "agree far more" in report.warnings[-1]
    assert ("too many pairs" in " ".join(report.notes)) == (n_workers == 1000)


@pytest.mark.parametrize(
    "draw",
    [
        lambda seed: simulate.one_coin(2000, 4, [0.99, 0.99, 0.65, 0.65], seed=seed),
        lambda seed: simulate.one_coin(1000, 22, [1, 1] + [0.55] * 20, seed=seed),
        lambda seed: simulate.one_coin(300, 6, 0.8, n_classes=50, seed=seed),
        lambda seed: simulate.one_coin(2000, 10, 0.9, class_prior=[0.97, 0.03], seed=seed),
        lambda seed: simulate.experts_among_spammers(500, 20, 2, seed=seed),
        lambda seed: biased(seed),
        lambda seed: biased(seed, 3000, 15, labels_per_task=3),
    ],
)
def test_independent_workers_make_no_pairs(draw):
    assert not any(diagnose(draw(seed).votes, "majority").pairs for seed in range(5))


@pytest.mark.parametrize(("n_tasks", "n_workers"), [(2, 100_000), (25, 8000)])
def test_crowded_tasks_need_no_table_of_pairs(n_tasks, n_workers):
    votes = simulate.one_coin(n_tasks, n_workers, 0.7).votes
    result = dsfast.aggregate(votes, "projected_em")
    tracemalloc.start()
    report = dsfast.diagnose(votes, result)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert not report.pairs
