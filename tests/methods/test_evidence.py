"""The default believes what the labels have tested, and one more label changes little."""

import numpy as np
import pytest
from helpers import accuracy, columns_of, noted, parse, with_copies

import dsfast
from dsfast import LabelMatrix, simulate


def extended(votes, tasks, workers, labels, n_classes=None):
    columns = map(np.append, columns_of(votes), (tasks, workers, labels))
    classes = range(n_classes or votes.n_classes)
    return LabelMatrix.from_triples(*(x.astype(int) for x in columns), classes=classes)


def assert_little_changes(before, votes, least_confidence=0):
    after, n_tasks = dsfast.aggregate(votes), len(before.labels)
    has_changed = after.labels[:n_tasks] != before.labels
    assert np.mean(has_changed & (before.confidence > least_confidence)) < 0.005
    assert after.confidence[:n_tasks].mean() == pytest.approx(before.confidence.mean(), abs=0.02)


@pytest.mark.parametrize("n_workers", [3, 20, 200])
@pytest.mark.parametrize("seed", range(3))
def test_an_unused_class_a_stray_vote_or_an_idle_worker(n_workers, seed):
    design = {"class_prior": [0.9, 0.1], "labels_per_task": 3, "seed": seed}
    votes = simulate.one_coin(5000, n_workers, 0.8, **design).votes
    before = dsfast.aggregate(votes)
    assert_little_changes(before, extended(votes, [], [], [], 3))
    assert_little_changes(before, extended(votes, [7], [n_workers], [2], 3))
    assert_little_changes(before, extended(votes, range(60), [n_workers] * 60, [0] * 60))


@pytest.mark.parametrize("seed", range(40))
def test_one_more_label_on_any_project(seed):
    rng = np.random.default_rng(seed)
    designs = simulate.projects(5000) if seed % 2 else simulate.special_projects(5000)
    votes = designs[rng.choice([name for name in designs if "tiny" not in name])](seed).votes
    votes = extended(votes, [], [], [])  # which leaves out the tasks without labels
    task, worker, label = rng.integers([votes.n_tasks, votes.n_workers + 1, votes.n_classes + 1])
    n_classes = max(votes.n_classes, label + 1)
    # Tasks with the same labels turn together, so a toss-up among them is left out.
    more = extended(votes, task, worker, label, n_classes)
    assert_little_changes(dsfast.aggregate(votes), more, least_confidence=0.505)


@pytest.mark.parametrize("prior", [[0.5, 0.5], [0.9, 0.1], [0.4, 0.3, 0.3]])
def test_a_worker_whom_nobody_checked_is_a_new_one(prior):
    design = {"n_classes": len(prior), "class_prior": prior, "labels_per_task": 3}
    votes = simulate.one_coin(2000, 20, np.linspace(0.75, 0.95, 20), **design).votes
    flips = np.random.default_rng(0).integers(len(prior), size=300)
    result = dsfast.aggregate(extended(votes, 2000 + np.arange(300), [20] * 300, flips))
    for label in range(len(prior)):
        own, new = (result.model.predict_one([worker], [label]).proba for worker in (20, 21))
        assert own == pytest.approx(new, abs=1e-4)
    assert result.accuracy[result.workers == 20] < np.median(result.accuracy) + 0.02


@pytest.mark.parametrize("n_workers", [1, 10, 3000])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_single_labels_stand_without_certainty(n_workers, n_classes):
    labels = np.random.default_rng(0).integers(n_classes, size=3000)
    votes = LabelMatrix.from_triples(np.arange(3000), np.arange(3000) % n_workers, labels)
    result = dsfast.aggregate(votes)
    for answers in (result, result.model.predict(votes)):
        assert np.array_equal(answers.labels, labels) and answers.confidence.max() < 0.8
    assert result.accuracy.max() < 0.8


def test_gold_checks_a_worker_too():
    crowd = simulate.one_coin(2000, 4, [0.98, 0.98, 0.5, 0.5], labels_per_task=1)
    result = dsfast.aggregate(crowd.votes, gold=dict(enumerate(crowd.truth[:600])))
    assert result.accuracy == pytest.approx([0.98, 0.98, 0.5, 0.5], abs=0.1)


def test_repeats_are_together_worth_one_vote():
    result = dsfast.aggregate(parse("a=x a=x a=x b=y c=y"))
    assert result.labels[0] == "y" and noted(result, "together count as one vote")
    assert noted(
        dsfast.aggregate(parse("a=x a=x b=y"), "majority"), "Each repeat counts as a separate vote"
    )
    assert dsfast.aggregate(parse("a=x a=x a=y")).labels[0] == "x"


@pytest.mark.parametrize("n_threads", [1, 2])
def test_labels_that_were_loaded_twice_give_the_same_fit(n_threads):
    columns = columns_of(simulate.project(100_000, 20, 0.8, routing="uneven").votes)
    once, twice = (
        dsfast.aggregate(LabelMatrix.from_triples(*np.tile(columns, n)), n_threads=n_threads)
        for n in (1, 2)
    )
    assert abs(twice.proba - once.proba).max() < 1e-9


@pytest.mark.parametrize("worker", [3, "new"])
def test_repeats_do_not_settle_a_new_task(worker):
    model = dsfast.aggregate(with_copies(simulate.one_coin(1000, 7, 0.75).votes, 0)).model
    one = model.advise([worker], [1], [4], confidence=0.95)
    five = model.advise([worker] * 5, [1] * 5, [4], confidence=0.95)
    assert not five.settled and five.answer.proba == pytest.approx(one.answer.proba)
    batch = {"task": [0] * 5, "worker": [worker] * 5, "label": [1] * 5}
    assert model.predict(batch).proba[0] == pytest.approx(one.answer.proba)
    for others in (["u", "v", "w", "x", "y"], ["(unknown)"] * 5):
        assert model.advise(others, [1] * 5, confidence=0.95).settled


@pytest.mark.parametrize("usual", [[70, 10, 0], [0, 95, 5], [30, 30, 40]])
@pytest.mark.parametrize("names", ["none", "all different"])
def test_nameless_votes_follow_their_plurality(usual, names):
    counts = np.array([usual] * 60 + [[50, 30, 0], [76, 1, 23], [0, 1, 2], [10, 0, 11]])
    tasks, labels = np.divmod(np.arange(counts.size).repeat(counts.ravel()), 3)
    workers = ["(unknown)"] * len(tasks) if names == "none" else range(len(tasks))
    votes = LabelMatrix.from_triples(tasks, workers, labels)
    result = dsfast.aggregate(votes)
    for answers in (result, result.model.predict(votes)):
        assert np.array_equal(answers.labels, counts.argmax(axis=1))
    if names == "none":
        assert result.proba[61] == pytest.approx([0.76, 0.01, 0.23], abs=0.01)
        assert np.array_equal(result.model.update(votes).predict(votes).labels, result.labels)
        assert dsfast.reference.aggregate(votes).proba == pytest.approx(result.proba, abs=1e-9)


@pytest.mark.parametrize("method", ["auto", "shrunk"])
@pytest.mark.parametrize("count", [2 * 10**8, 10**14])
def test_vast_counts_of_perfect_labels(method, count):
    votes = LabelMatrix.from_dense([[0, 0, 0], [1, 1, 1]], counts=[count] * 2)
    result = dsfast.aggregate(votes, method)
    assert result.labels.tolist() == result.model.predict(votes).labels.tolist() == [0, 1]
    assert result.confidence.min() > 0.9


def test_a_few_leaning_workers_do_not_erase_a_class():
    gains = []
    for seed in range(20):
        design = {"errors": "leaning", "class_prior": [0.66, 0.34], "seed": seed}
        crowd = simulate.project(100, 30, 0.75, **design)
        assert dsfast.aggregate(crowd.votes).labels.mean() > 0.1
        vote = accuracy(crowd.votes, crowd.truth, "majority")
        gains.append(accuracy(crowd.votes, crowd.truth) - vote)
    assert np.mean(gains) > 0


@pytest.mark.parametrize(("n_classes", "skill"), [(20, 0.6), (48, 0.5), (100, 0.6)])
def test_errors_among_siblings_do_not_merge_them(n_classes, skill):
    rng = np.random.default_rng(0)
    truth, tasks = rng.integers(n_classes, size=2000), np.arange(2000).repeat(5)
    workers = rng.random((2000, 10)).argsort(axis=1)[:, :5].ravel()
    steps = (rng.random(len(tasks)) > skill) * rng.integers(1, 4, len(tasks))
    labels = truth[tasks] // 4 * 4 + (truth[tasks] + steps) % 4
    votes = LabelMatrix.from_triples(tasks, workers, labels, classes=range(n_classes))
    ours, voted = (
        np.mean(dsfast.aggregate(votes, x).labels == truth) for x in ("auto", "majority")
    )
    assert ours > voted - 0.03


def test_a_wrong_class_prior_does_not_bend_the_workers():
    crowd = simulate.one_coin(3000, 10, 0.85, labels_per_task=3, class_prior=[0.95, 0.05])
    result = dsfast.aggregate(crowd.votes, class_prior=[0.5, 0.5])
    assert np.mean(result.labels == dsfast.aggregate(crowd.votes, "majority").labels) > 0.97
