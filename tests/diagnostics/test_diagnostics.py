"""The crowd's figures, the tasks, planning, and input at the edges."""

import pickle
import re

import numpy as np
import pytest
from helpers import parse, real_votes
from scipy.stats import binom

import dsfast
from dsfast import LabelMatrix, simulate
from dsfast._methods.registry import METHODS

pytestmark = pytest.mark.filterwarnings("error")

EDGES = {
    "no rows": lambda: LabelMatrix.from_triples([], [], []),
    "only blanks": lambda: LabelMatrix.from_dense(np.full((3, 2), -1), classes=[0, 1]),
    "no classes": lambda: LabelMatrix.from_triples([0], ["a"], [None]),
    "one label": lambda: parse("a=x"),
    "one class": lambda: parse("a=x b=x | " * 30),
    "one class of three": lambda: parse("a=x b=x c=x | " * 30, classes=["x", "y", "z"]),
    "unanimous": lambda: parse("a=x b=x c=x | a=y b=y c=y | " * 20),
    "opposed": lambda: parse("a=x b=y | a=y b=x | " * 20),
    "a tie": lambda: parse("a=x b=y"),
    "repeats": lambda: parse("a=x a=x a=y | a=y a=y"),
    "blanks": lambda: LabelMatrix.from_dense(
        [[0, 0, -1], [-1, -1, -1], [1, 0, -1], [1, 1, -1]], missing=-1
    ),
    "a class a task": lambda: LabelMatrix.from_dense(np.repeat(np.arange(60)[:, None], 3, 1)),
}


def diagnose(votes, method="projected_em", **options):
    return dsfast.diagnose(votes, dsfast.aggregate(votes, method, **options))


def spread_crowd(n_tasks=4000, **options):
    return simulate.one_coin(n_tasks, 10, np.linspace(0.4, 0.9, 10), **options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("edge", EDGES)
def test_every_method_at_every_edge(edge, method):
    votes = EDGES[edge]()
    if method == "kos" and votes.n_classes > 2:
        with pytest.raises(ValueError, match="supports at most 2 classes"):
            diagnose(votes, method)
        return
    report = diagnose(votes, method)
    assert (report.accuracy_low >= 0).all() and (report.accuracy_high <= 1).all()
    assert (report.accuracy_low < report.accuracy_high).all()
    assert sorted(report.relabel_order) == list(range(votes.n_tasks))
    assert len(report.worker_frame()) == votes.n_workers
    assert len(report.task_frame()) == votes.n_tasks
    assert report.confusion_frame().shape == (votes.n_classes,) * 2
    assert report.pair_frame().empty
    assert not re.search(r"(?<![a-z])nan", str(report) + report.to_html())


def test_the_papers_measures():
    votes = spread_crowd().votes
    result = dsfast.aggregate(votes, "projected_em", projection=0.2)
    report, p = dsfast.diagnose(votes, result), result.accuracy
    capped = np.maximum(p, 1 - p).clip(max=0.8).mean()
    assert report.nu == pytest.approx(np.mean((2 * p - 1) ** 2))
    assert report.ability == pytest.approx(np.maximum(p, 1 - p))
    assert report.mu == pytest.approx(report.ability.mean())
    assert report.mu_lambda == pytest.approx(capped)
    assert report.kl == pytest.approx((2 * capped - 1) * np.log(capped / (1 - capped)))
    assert report.exponent == pytest.approx(10 * max(report.nu, report.kl))
    assert report.error_bound == pytest.approx(np.prod(2 * np.sqrt(p * (1 - p))) / 2, rel=0.01)
    assert report.expected_error == pytest.approx(1 - result.confidence.mean())
    weight, signs = np.log(p / (1 - p)), 2 * votes.to_csr()[2].reshape(-1, 10) - 1
    z = (abs(signs @ weight) - weight @ (2 * p - 1)) / np.sqrt(4 * p * (1 - p) @ weight**2)
    assert report.misfit == pytest.approx(z, abs=0.02)
    assert report.margin == pytest.approx(2 * result.confidence - 1)
    assert not report.warnings


def test_more_classes_say_what_has_no_meaning():
    report = diagnose(simulate.one_coin(3000, 5, 0.7, n_classes=4).votes)
    assert report.nu == pytest.approx(0.6**2, abs=0.02)
    assert report.expected_error < report.error_bound < 0.75
    assert np.isnan([report.mu, report.kl, report.exponent, *report.ability]).all()
    assert report.ruling_term is None
    assert "two classes only" in report.notes[0]


@pytest.mark.parametrize("method", ["auto", "projected_em", "dawid_skene", "majority", "wawa"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_expected_error_is_the_error(method, n_classes):
    crowd = spread_crowd(10_000, n_classes=n_classes, labels_per_task=5)
    result = dsfast.aggregate(crowd.votes, method)
    error = np.mean(result.labels != crowd.truth)
    assert dsfast.diagnose(crowd.votes, result).expected_error == pytest.approx(error, rel=0.12)


def test_gold_stays_certain_under_a_vote():
    report = diagnose(parse("a=x b=x c=y | a=y b=y c=y | a=x b=x c=x"), "majority", gold={0: "y"})
    assert report.confidence[0] == 1 > report.confidence[1]
    assert report.overruled.tolist() == [True, False, False]


def test_alpha_against_its_definition():
    table = np.random.default_rng(0).choice(4, (40, 4), p=[0.4, 0.4, 0.1, 0.1]) - 1
    table[:20, 1] = table[:20, 0]
    units = [row[row >= 0] for row in table if (row >= 0).sum() > 1]
    values = np.concatenate(units)
    within = sum((unit[:, None] != unit).sum() / (len(unit) - 1) for unit in units)
    between = (values[:, None] != values).sum() / (len(values) - 1)
    assert diagnose(LabelMatrix.from_dense(table)).alpha == pytest.approx(1 - within / between)


@pytest.mark.parametrize(
    ("votes", "words"),
    [
        (parse("a=y | a=y | b=x | b=x b=x"), "overlap"),
        (parse("a=x b=x | a=y b=y | c=x d=x | c=y d=y"), "2 unconnected groups"),
        (simulate.one_coin(2000, 30, 0.52).votes, "near chance"),
        (simulate.one_coin(300, 200, 0.5, labels_per_task=3, seed=1).votes, "chance"),
    ],
)
def test_warnings(votes, words):
    assert words in " ".join(diagnose(votes).warnings)


def test_the_moment_start_is_warned_of_at_balance():
    with pytest.warns(UserWarning, match="balanced"):
        report = diagnose(spread_crowd().votes, init="moments_plug_in")
    assert "balanced" in report.warnings[0]
    assert not diagnose(spread_crowd(class_prior=[0.2, 0.8]).votes, init="moments").warnings


def test_tasks_without_labels_come_first_and_are_no_errors():
    report = diagnose(EDGES["blanks"]())
    assert report.relabel_order[:2].tolist() == [1, 2]
    assert report.task_frame()["relabel_rank"].tolist()[1:3] == [1, 2]
    assert report.expected_error == pytest.approx(1 - report.confidence[[0, 2, 3]].mean())
    assert (report.accuracy_low[2], report.accuracy_high[2], report.n_groups) == (0, 1, 1)


def test_misfits_are_relabelled_however_sure_the_model_is():
    crowd = simulate.two_types(900, 100)
    assert crowd.task_type[diagnose(crowd.votes).relabel_order[:30]].mean() > 0.8


@pytest.mark.parametrize("method", ["auto", "majority"])
@pytest.mark.parametrize("target", [0.05, 0.01, 1e-4, 1e-8])
def test_labels_needed_by_a_crowd_all_alike(method, target):
    report = diagnose(simulate.one_coin(10_000, 20, 0.75, labels_per_task=5).votes, method)
    exact = next(n for n in range(1, 999, 2) if binom.cdf(n // 2, n, 0.75) <= target)
    assert report.labels_needed(target) == pytest.approx(exact, rel=0.15, abs=1)


def test_buying_the_labels_needed_meets_the_target():
    def crowd(n_labels):
        accuracy = np.linspace(0.3, 0.8, 40)
        return simulate.one_coin(10_000, 40, accuracy, n_classes=3, labels_per_task=n_labels)

    bought = crowd(diagnose(crowd(4).votes).labels_needed(0.03))
    error = np.mean(dsfast.aggregate(bought.votes).labels != bought.truth)
    assert error == pytest.approx(0.03, abs=0.01)


def test_no_plan_without_overlap():
    report = diagnose(parse("a=y | a=y | b=x"))
    assert report.labels_needed(0.1) is None
    assert "cannot be judged" in str(report)
    with pytest.raises(ValueError, match="target_error"):
        report.labels_needed(0)


@pytest.mark.parametrize(
    ("other", "part"),
    [
        ("a=x b=x", "tasks"),
        ("a=x c=x | a=y c=y", "workers"),
        ("a=x b=x | a=z b=z", "classes"),
        ("a=x b=x | a=y b=x", "labels"),
    ],
)
def test_a_result_of_other_votes_is_refused(other, part):
    with pytest.raises(ValueError, match=f"their {part} differ"):
        dsfast.diagnose(parse("a=x b=x | a=y b=y"), dsfast.aggregate(parse(other)))


def test_frames_are_taken_and_models_are_not():
    frame = {"task": [1, 1, 2, 2], "worker": list("abab"), "label": list("xxyy")}
    result = dsfast.aggregate(frame)
    before = result.proba.copy()
    report = dsfast.diagnose(frame, result)
    assert str(pickle.loads(pickle.dumps(report))) == str(report)
    assert np.array_equal(result.proba, before)
    with pytest.raises(TypeError, match="not a Model"):
        dsfast.diagnose(frame, result.model)


def test_a_real_crowd_of_37_000_workers():
    report = diagnose(real_votes("millionaire"), "auto")
    assert len(str(report).splitlines()) < 50
    assert len(report.to_html()) < 250_000
    assert np.count_nonzero(report.flags) < 100
