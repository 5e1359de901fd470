"""Copies of a worker count once, and experts are not taken for copies."""

import numpy as np
import pytest
from helpers import accuracy, arrivals, columns_of, frame_of, noted, with_copies

import dsfast
from dsfast import LabelMatrix, simulate

PANELS = {
    "three": ([0.65, 0.8, 0.85], 2),
    "one weak among the strong": ([0.5, 0.95, 0.95, 0.95], 2),
    "seven": (np.linspace(0.6, 0.9, 7), 4),
    "three hundred": (np.linspace(0.3, 0.6, 300), 5),
    "forty": (np.linspace(0.3, 0.6, 40), 5),
}


def panel(name="seven", n_tasks=1000, seed=0):
    skill, n_classes = PANELS[name]
    return simulate.one_coin(n_tasks, len(skill), skill, n_classes=n_classes, seed=seed)


@pytest.mark.parametrize("name", PANELS)
@pytest.mark.parametrize("n_copies", [1, 5])
def test_exact_copies_change_nothing_and_are_named(name, n_copies):
    votes = panel(name).votes
    copied = with_copies(votes, 0, n_copies)
    before, after = dsfast.aggregate(votes), dsfast.aggregate(copied)
    assert np.array_equal(after.labels, before.labels)
    assert after.proba == pytest.approx(before.proba, abs=0.01)
    names = ", ".join(map(str, [0, *range(votes.n_workers, copied.n_workers)]))
    assert noted(after, f"counts as one worker: ({names}).")
    assert not noted(before, "group counts as one")
    # However many of the copies label a new task, they are worth one.
    assert after.model.predict(votes).proba == pytest.approx(after.model.predict(copied).proba)


def test_near_copies_of_a_weak_worker():
    crowd = panel()
    copied = with_copies(crowd.votes, 0, noise=0.05)
    assert accuracy(copied, crowd.truth) > accuracy(crowd.votes, crowd.truth) - 0.005
    assert accuracy(copied, crowd.truth, "dawid_skene") < 0.8


@pytest.mark.parametrize("n_tasks", [400, 2000])
def test_a_shared_answer_sheet(n_tasks):
    crowd = simulate.one_coin(n_tasks, 40, 0.8, labels_per_task=5)
    tasks, workers, labels = columns_of(crowd.votes)
    sheet = np.random.default_rng(1).integers(2, size=n_tasks)
    labels = np.where(workers < 16, sheet[tasks], labels)
    votes = LabelMatrix.from_triples(tasks, workers, labels)
    result = dsfast.aggregate(votes)
    if n_tasks == 400:  # two workers share too few tasks to be told from chance
        assert noted(result, "collude")
        return
    assert accuracy(votes, crowd.truth) > accuracy(votes, crowd.truth, "majority") + 0.1
    report = dsfast.diagnose(votes, result)
    assert set(report.workers[report.flags != ""]) == set(range(16))


@pytest.mark.parametrize("seed", range(5))
def test_independent_workers_are_no_copies(seed):
    crowds = [
        simulate.one_coin(2000, 6, [0.97, 0.96, 0.95, 0.7, 0.6, 0.5], seed=seed),
        simulate.one_coin(3000, 30, np.linspace(0.5, 0.95, 30), labels_per_task=3, seed=seed),
        simulate.one_coin(2000, 10, 0.95, class_prior=[0.98, 0.02], seed=seed),
        simulate.experts_among_spammers(500, 60, 4, seed=seed),
    ]
    for crowd in crowds:
        assert not noted(dsfast.aggregate(crowd.votes), "group counts as one")


def test_where_nobody_can_tell_experts_from_copies_it_says_so():
    result = dsfast.aggregate(with_copies(simulate.one_coin(500, 2, 0.8).votes, 0, 2))
    assert noted(result, "the same labels: (0, 2, 3). They still count separately")


def test_updates_keep_a_group_until_its_members_part():
    def worth(model):
        """The log-odds that six agreeing copies give, over those of one."""
        one, six = (model.predict_one([0, *range(7, 6 + n)], [1] * n).proba for n in (1, 6))
        return np.log(six[1] / six[0]) / np.log(one[1] / one[0])

    model = dsfast.aggregate(with_copies(panel().votes, 0)).model
    for seed in range(1, 6):  # each too small to show the copies by itself
        model = model.update(with_copies(panel(n_tasks=4, seed=seed).votes, 0), forget=0.1)
    assert worth(model) == pytest.approx(1, abs=0.01)
    parted = simulate.one_coin(1000, 12, 0.7, n_classes=4)
    assert worth(model.update(parted.votes)) > 2
    found = dsfast.aggregate(panel().votes).model.update(with_copies(panel(seed=1).votes, 0))
    assert worth(found) == pytest.approx(1, abs=0.01)


def test_a_group_outlasts_forgetting_and_an_absent_member():
    model = dsfast.aggregate(with_copies(panel().votes, 0, 3)).model
    for seed in range(1, 9):
        columns = np.array(columns_of(with_copies(panel(n_tasks=60, seed=seed).votes, 0, 3)))
        model = model.update(LabelMatrix.from_triples(*columns[:, columns[1] > 0]), forget=0.5)
    assert model.predict_one([0, 7, 8, 9, 6], [1, 1, 1, 1, 0]).label == 0


def test_rules_for_one_class_are_no_copies_beside_people():
    crowd = simulate.rules(1500, 4, 0.5, 0.015)
    rng, cells = np.random.default_rng(1), np.full((1500, 10), -1)
    tasks, rules, labels = columns_of(crowd.votes)
    cells[tasks, rules] = labels
    people = crowd.truth[:, None] ^ (rng.random((1500, 6)) > 0.85)
    cells[:, 4:] = np.where(rng.random((1500, 6)) < 0.2, people, -1)
    votes = LabelMatrix.from_dense(cells, missing=-1)
    assert not noted(dsfast.aggregate(votes), "group counts as one")
    assert accuracy(votes, crowd.truth) > accuracy(votes, crowd.truth, "majority") - 0.03


def test_the_diagnosis_knows_that_they_counted_once():
    votes = with_copies(panel().votes, 0, 1)
    for method, words in (("auto", "less than a vote each"), ("dawid_skene", "overrates them")):
        assert words in dsfast.diagnose(votes, dsfast.aggregate(votes, method)).warnings[-1]


def sparse_crowd(errors, prior=(0.85, 0.15), seed=0):
    """Two of its 200 workers share about one task. The first 60 answer as one."""
    skill = np.random.default_rng(seed).uniform(0.7, 0.96, 200)
    design = {"errors": errors, "n_classes": len(prior), "class_prior": prior, "seed": seed}
    return simulate.project(2000, 200, skill, routing="five_each", **design)


@pytest.mark.parametrize(("errors", "prior"), [("ring", (0.97, 0.03)), ("pasted", (0.85, 0.15))])
@pytest.mark.parametrize("seed", range(3))
def test_a_bloc_in_a_sparse_crowd_counts_as_one(errors, prior, seed):
    crowd = sparse_crowd(errors, prior, seed)
    result = dsfast.aggregate(crowd.votes)
    is_member = result.model._parts.stats["group"] > 0
    assert is_member[:60].mean() > 0.95 and is_member[60:].mean() < 0.05
    assert noted(result, "group counts as one") and np.mean(result.labels == crowd.truth) > 0.95
    assert dsfast.reference.aggregate(crowd.votes).proba == pytest.approx(result.proba, abs=1e-9)
    later = result.model.update(sparse_crowd(errors, prior, 9).votes.subset(range(20)))
    for model in (result.model, later):
        one, five = (model.predict_one(range(n), [1] * n).proba for n in (1, 5))
        assert five == pytest.approx(one, abs=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_good_workers_among_spammers_who_share_a_habit_are_no_bloc(seed):
    good, habit = [[0.95, 0.05], [0.05, 0.95]], [[0.3, 0.7], [0.3, 0.7]]
    design = {"class_prior": [0.8, 0.2], "labels_per_task": 9, "seed": seed}
    crowd = simulate.confusion(1000, 300, [good] * 120 + [habit] * 180, **design)
    assert not dsfast.aggregate(crowd.votes).model._parts.stats["group"].any()
    assert accuracy(crowd.votes, crowd.truth) > 0.95


def test_a_loose_group_counts_for_more_than_one_and_less_than_all():
    votes = with_copies(panel(n_tasks=3000).votes, 0, 9, noise=0.09)
    result = dsfast.aggregate(votes)
    assert noted(result, "counts as fewer workers than it has")
    assert 1.5 <= result.model._parts.stats["worth"].max() < 9
    assert dsfast.reference.aggregate(votes).proba == pytest.approx(result.proba, abs=1e-9)


@pytest.mark.parametrize("n_workers", [1000, 1_000_000, None])
def test_a_few_busy_colluders_among_strangers(n_workers):
    tasks = arrivals(0, 1000, n_workers or 3, ring=(3, 3))
    frame = frame_of(tasks)
    if not n_workers:
        frame["worker"] = [x if x[0] == "c" else "(unknown)" for x in frame["worker"]]
    result = dsfast.aggregate(votes := dsfast.LabelMatrix.from_frame(frame))
    assert (
        noted(result, "counts as one worker: ('c")
        and np.count_nonzero(result.model._parts.stats["group"]) == 3
    )
    assert np.mean(result.labels == [truth for truth, _ in tasks]) > 0.85
    if n_workers != 1_000_000:
        assert np.abs(dsfast.reference.aggregate(votes).proba - result.proba).max() < 1e-9
