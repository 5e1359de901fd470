"""Every instruction set agrees with the NumPy twin, and every objective rises."""

import numpy as np
import pytest
from helpers import METHODS, parse, random_votes, with_copies
from numpy.testing import assert_allclose

import dsfast
from dsfast import reference, simulate

# Together these reach every specialised row width, the general one, and rows too long to multiply.
SHAPES = [
    {"n_classes": 2},
    {"n_classes": 3},
    {"n_classes": 4},
    {"n_classes": 5},
    {"n_classes": 8},
    {"n_classes": 11},
    {"n_classes": 16},
    {"n_classes": 37, "n_tasks": 25},
    {"n_classes": 2, "n_tasks": 12, "n_workers": 40, "most_labels": 600},
    {"n_classes": 19, "n_tasks": 12, "n_workers": 40, "most_labels": 300},
    {"n_classes": 6},
]
FEWER_RESTARTS = {"mace": {"n_restarts": 2}, "ebcc": {"n_restarts": 2, "n_subtypes": 3}}


def assert_twins(votes, method, **options):
    ours = dsfast.aggregate(votes, method, **options)
    twin = reference.aggregate(votes, method, **options)
    assert ours.n_iter == twin.n_iter
    assert_allclose(ours.proba, twin.proba, rtol=0, atol=1e-9)
    assert_allclose(ours.accuracy, twin.accuracy, rtol=0, atol=1e-9)
    assert_allclose(ours.history, twin.history, rtol=1e-9)
    assert ours.labels.tolist() == twin.labels.tolist()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(len(SHAPES)))
def test_a_fixed_number_of_iterations(instruction_set, method, seed):
    votes = random_votes(seed, **SHAPES[seed])
    assert_twins(votes, method, max_iter=7, tol=0, **FEWER_RESTARTS.get(method, {}))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_classes", [2, 3, 9])
def test_default_stopping_with_gold(instruction_set, method, n_classes):
    votes = random_votes(n_classes + 20, n_classes)
    gold = {task: task % n_classes for task in range(0, 60, 9)}
    assert_twins(votes, method, gold=gold, **FEWER_RESTARTS.get(method, {}))


@pytest.mark.parametrize("method", METHODS)
def test_tasks_and_workers_without_labels(method):
    cells = np.random.default_rng(0).integers(-3, 3, (40, 6)).clip(-1)
    cells[::7] = cells[:, 2] = -1
    assert_twins(dsfast.LabelMatrix.from_dense(cells), method, max_iter=5, tol=0, gold={7: 1})


@pytest.mark.filterwarnings("ignore:the classes look balanced")
@pytest.mark.parametrize("seed", [0, 2, 3])
@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("projected_em", {"init": "moments"}),
        ("projected_em", {"init": "moments_plug_in", "max_iter": 1}),
        ("projected_em", {"init": "votes", "projection": 0}),
        ("projected_em", {"projection": 0.2, "class_prior": [0.3, 0.7]}),
        ("dawid_skene", {"smoothing": 0, "max_iter": 10}),
        ("dawid_skene", {"smoothing": 6, "class_prior": [0.3, 0.7]}),
        ("majority", {"weights": {worker: worker % 3 for worker in range(12)}}),
        ("auto", {"class_prior": [0.3, 0.7]}),
        ("rules", {"class_prior": [0.3, 0.7]}),
        ("shrunk", {"blend": False}),
        ("ebcc", {"n_subtypes": 1}),
        ("ebcc", {"seed": 5, "max_iter": 20}),
    ],
)
def test_options(instruction_set, method, options, seed):
    assert_twins(random_votes(seed, 2, n_tasks=300), method, **options)


@pytest.mark.parametrize("seed", range(len(SHAPES)))
@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("projected_em", {}),
        ("projected_em", {"projection": 0}),
        ("dawid_skene", {}),
        ("dawid_skene", {"smoothing": 0}),
        ("dawid_skene", {"gold": {0: 1, 1: 0}}),
        ("ebcc", {"n_restarts": 1}),
    ],
)
def test_the_objective_never_falls(instruction_set, method, options, seed):
    votes = random_votes(seed, **SHAPES[seed])
    history = dsfast.aggregate(votes, method, max_iter=40, tol=0, **options).history
    assert len(history) == 40
    assert np.diff(history).min() > -1e-10 * votes.n_labels


@pytest.mark.parametrize(
    "text",
    [
        " | ".join(f"a={k} b={k} c=y d=y" + " e=x" * (k == "x") for k in "xy" * 40),
        "a=x b=x | " * 9 + "c=y | a=x c=y",
    ],
)
def test_the_default_on_workers_with_one_answer(text):
    assert_twins(parse(text), "auto")


@pytest.mark.parametrize("routing", ["panel", "uneven", "adjudicated", "tie_break", "sorted_teams"])
@pytest.mark.parametrize("errors", ["copies", "spammers", "hard_tasks"])
@pytest.mark.parametrize("n_classes", [2, 5, 33])
def test_the_default_on_projects(instruction_set, routing, errors, n_classes):
    design = {"routing": routing, "errors": errors, "n_classes": n_classes}
    assert_twins(simulate.project(1200, 12, 0.8, **design).votes, "auto", gold={0: 1})


@pytest.mark.parametrize("errors", ["leaning", "swapped_keys", "neighbours", "ring"])
@pytest.mark.parametrize("routing", ["five_each", "shifts"])
@pytest.mark.parametrize("is_fixed", [False, True])
def test_the_default_with_many_classes(instruction_set, errors, routing, is_fixed):
    prior = np.arange(1, 41) / 820
    design = {"routing": routing, "errors": errors, "n_classes": 40, "class_prior": prior}
    votes = simulate.project(1500, 40, 0.75, **design).votes
    assert_twins(votes, "auto", class_prior=prior if is_fixed else None)


@pytest.mark.parametrize("n_classes", [3, 40])
@pytest.mark.parametrize("most_labels", [8, 300])
def test_the_default_with_repeats_and_long_tasks(instruction_set, n_classes, most_labels):
    sizes = {"n_tasks": 6000 // most_labels, "n_workers": 100, "most_labels": most_labels}
    assert_twins(random_votes(1, n_classes, **sizes), "auto", gold={2: 1})


@pytest.mark.parametrize("errors", ["ring", "independent"])
def test_a_search_that_begins_on_a_sample_finds_what_the_whole_search_does(errors):
    votes = simulate.project(45_000, 300, 0.8, errors=errors, n_classes=3).votes
    assert_twins(votes, "auto")


@pytest.mark.parametrize(("n_workers", "n_classes"), [(150, 2), (20, 40), (300, 3)])
def test_the_default_on_large_panels_with_copies(instruction_set, n_workers, n_classes):
    crowd = simulate.one_coin(
        150, n_workers, 0.6, n_classes=n_classes, labels_per_task=n_workers - 1
    )
    assert_twins(with_copies(with_copies(crowd.votes, 3), 7, 2, noise=0.03), "auto")


@pytest.mark.parametrize("method", ["auto", "rules"])
@pytest.mark.parametrize("options", [{}, {"class_prior": [0.6, 0.3, 0.1]}, {"gold": {0: 1, 1: 2}}])
def test_rules(instruction_set, method, options):
    votes = simulate.rules(1500, 9, n_classes=3, class_prior=[0.6, 0.3, 0.1]).votes
    assert_twins(votes, method, **options)
    assert_twins(with_copies(votes, 1, 2, noise=0.05), method, **options)
