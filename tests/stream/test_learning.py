"""What a stream learns: against its twin, a model's own scorer, and whole fits."""

import numpy as np
import pytest
from helpers import (
    arrivals,
    data_names,
    frame_of,
    random_votes,
    real_truth,
    real_votes,
    replay,
    share_right,
    with_copies,
)

import dsfast
from dsfast import Stream
from dsfast._model import learners


def rating(stream, worker):
    model = stream.model
    return model.accuracy[model.workers.tolist().index(worker)]


def groups_of(stream):
    model = stream.model
    group = model._parts.stats["group"]
    return [sorted(model.workers[group == number]) for number in np.unique(group[group > 0])]


def tasks_of(votes, seed=0):
    """As `arrivals` gives them, in random order, but without a truth."""
    indptr, workers, labels = votes.to_csr()
    each = list(zip(votes.workers[workers].tolist(), votes.classes[labels].tolist(), strict=True))
    order = np.random.default_rng(seed).permutation(votes.n_tasks)
    return [(None, dict(each[indptr[task] : indptr[task + 1]])) for task in order]


@pytest.mark.parametrize(
    ("n_classes", "n_workers", "half_life"),
    [(2, 5, 500), (3, 40, 30), (4, 9, None), (5, 12, 100), (9, 7, 500)],
)
def test_it_agrees_with_its_twin(n_classes, n_workers, half_life, instruction_set):
    rng, classes = np.random.default_rng(n_classes), range(n_classes)
    stream = Stream(classes=classes, half_life=half_life)
    twin, skill = dsfast.reference.Stream(classes, half_life), rng.uniform(0.5, 0.8, n_workers)
    for task, truth in enumerate(rng.integers(n_classes, size=500).tolist()):
        skill[0] = 0.9 * (task < 300)  # for an alarm
        # Workers meet some classes more than others, and may vote twice.
        for worker in (rng.integers(n_workers - 2, size=rng.integers(1, 8)) + truth % 3).tolist():
            label = truth if rng.random() < skill[worker] else int(rng.integers(n_classes))
            expected = twin.add(task, worker, label)
            assert stream.add(task, worker, label).proba == pytest.approx(expected, abs=1e-6)
        if task % 9 == 0:
            twin.add_gold(task, truth), stream.add_gold(task, truth)
        assert stream.close(task).proba == pytest.approx(twin.close(task), abs=1e-6)
    assert stream.model.workers.tolist() == list(twin.accuracy)
    assert stream.model.accuracy == pytest.approx(list(twin.accuracy.values()), abs=1e-6)


def test_it_agrees_with_its_twin_on_an_alarm():
    stream, twin = Stream(classes=[0, 1]), dsfast.reference.Stream([0, 1])
    for task, (truth, votes) in enumerate(arrivals(0, 700, 4, 4)):
        for vote in (votes | ({"w0": 1 - truth} if task > 300 else {})).items():
            stream.add(task, *vote), twin.add(task, *vote)
        assert stream.close(task).proba == pytest.approx(twin.close(task), abs=1e-6)
    assert twin.accuracy["w0"] < 0.15  # which fading alone would not reach


@pytest.mark.parametrize("options", [{}, {"class_prior": [0.7, 0.3, 0]}])
def test_it_starts_with_its_models_answers(options, instruction_set):
    teams = dsfast.simulate.project(900, 12, 0.8, routing="sorted_teams", n_classes=3).votes
    copied = with_copies(dsfast.simulate.one_coin(900, 5, 0.7, n_classes=3).votes, 0, 4)
    many = [] if options else [random_votes(0, k, n_tasks=900) for k in (2, 4, 7, 32, 40)]
    for votes in teams, copied, *many:
        model, rng = dsfast.aggregate(votes, **options).model, np.random.default_rng(0)
        stream, names = Stream(model), [*model.workers.tolist(), 98, 99]
        for task in range(30):
            workers = rng.choice(names, 9, replace=False).tolist()
            labels = rng.integers(votes.n_classes, size=9).tolist()
            for n, vote in enumerate(zip(workers, labels, strict=True), 1):
                expected = model.predict_one(workers[:n], labels[:n])
                assert stream.add(task, *vote).proba == pytest.approx(expected.proba, abs=1e-6)


def test_its_answers_stay_near_its_models_in_a_crowd_too_large_to_fit_whole(monkeypatch):
    monkeypatch.setattr(learners, "MOST_SAMPLED", 256)
    stream = Stream(dsfast.aggregate(frame_of(arrivals(0, 500, 1000, 5, 3))).model)
    replay(stream, arrivals(1, 5000, 1000, 5, 3, accuracy=0.7))
    model, tasks = stream.model, arrivals(2, 200, 1000, 5, 3, accuracy=0.7)
    own = np.array([answer.proba for answer in replay(stream, tasks, 5000)])
    assert np.abs(own - model.predict(frame_of(tasks)).proba).mean() < 0.02


def test_closing_a_task_touches_only_its_workers():
    stream = Stream(dsfast.aggregate(frame_of(arrivals(0, 500, 10))).model)
    before = stream.model
    stream.add("t", "w1", 0), stream.add("t", "w2", 1)
    assert (stream.model.accuracy == before.accuracy).all()
    stream.close("t")
    assert sorted(before.workers[stream.model.accuracy != before.accuracy]) == ["w1", "w2"]


@pytest.mark.parametrize("n_past", [0, 1000])
@pytest.mark.parametrize(("n_workers", "n_classes"), [(3, 2), (20, 4), (100_000, 2), (3, 40)])
def test_three_colluders_count_as_one(n_past, n_workers, n_classes):
    crowd = {"n_workers": n_workers, "n_classes": n_classes}
    stream = Stream(classes=range(n_classes))
    replay(stream, arrivals(0, n_past, **crowd))
    tasks = arrivals(1, 1000, ring=(3, 3), **crowd)
    answers = replay(stream, tasks, n_past)
    assert groups_of(stream) == [["c0", "c1", "c2"]]
    assert np.mean([x.label == y for x, (y, _) in zip(answers, tasks, strict=True)][300:]) > 0.9
    assert share_right(stream.model, arrivals(2, 2000, ring=(3, 3), **crowd)) > 0.91


@pytest.mark.parametrize("from_nothing", [True, False])
def test_a_bloc_whose_members_seldom_meet(from_nothing):
    crowd, stream = {"n_workers": 700, "per_task": 4}, Stream(classes=[0, 1])
    if not from_nothing:
        stream = Stream(dsfast.aggregate(frame_of(arrivals(0, 2000, **crowd))).model)
    replay(stream, arrivals(1, 7000, ring=(300, 3), **crowd))
    [bloc] = groups_of(stream)
    assert 290 < sum(name[0] == "c" for name in bloc) > len(bloc) - 10
    assert share_right(stream.model, arrivals(2, 2000, ring=(300, 3), **crowd)) > 0.91


def test_a_copy_who_starts_to_work_leaves_the_group():
    stream = Stream(dsfast.aggregate(frame_of(arrivals(0, 500, ring=(3, 3)))).model)
    assert groups_of(stream) == [["c0", "c1", "c2"]]
    replay(stream, [(y, votes | {"c1": y}) for y, votes in arrivals(1, 300, ring=(3, 3))])
    assert groups_of(stream) == [["c0", "c2"]]


@pytest.mark.parametrize(("n_workers", "accuracy"), [(5, 0.97), (30, 0.9), (200, 0.7)])
def test_independent_workers_are_left_alone(n_workers, accuracy):
    stream = Stream(classes=[0, 1])
    replay(stream, arrivals(0, 15_000, n_workers, 5, accuracy=accuracy))
    assert not groups_of(stream)
    assert np.abs(stream.model.accuracy - accuracy).max() < 0.1


@pytest.mark.parametrize(("crowd", "seed"), [(0.2, 1), (0.3, 1), (0.3, 2)])
def test_two_experts_among_guessers_keep_their_say(crowd, seed):
    rng, tasks = np.random.default_rng(seed), arrivals(seed, 12_000, 50, 6, 5, accuracy=crowd)
    for (truth, votes), errs in zip(tasks, rng.random((len(tasks), 2)) < 0.01, strict=True):
        votes.update(zip("ab", ((truth + errs) % 5).tolist(), strict=True))
    answers = replay(Stream(classes=range(5)), tasks)
    is_right = [x.label == y for x, (y, _) in zip(answers, tasks, strict=True)]
    assert np.reshape(is_right, (6, -1)).mean(axis=1)[1:].min() > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_waves_of_one_class_are_not_blamed_on_the_workers(seed):
    truth = np.arange(12_000) // 2000 % 2
    errs = np.random.default_rng(seed).random((12_000, 5)) > [0.95, 0.9, 0.6, 0.55, 0.55]
    tasks = [(None, dict(enumerate(row))) for row in (truth[:, None] ^ errs).tolist()]
    labels = [answer.label for answer in replay(Stream(classes=[0, 1]), tasks)]
    assert (labels == truth).reshape(6, -1).mean(axis=1)[2:].min() > 0.85  # the vote gets 0.87


@pytest.mark.parametrize("n_past", [300, 20_000])
@pytest.mark.parametrize(("n_workers", "n_classes"), [(3, 2), (5, 2), (3, 40)])
def test_a_worker_who_starts_to_guess_is_noticed_within_300_labels(n_past, n_workers, n_classes):
    crowd, rng = (n_workers, n_workers, n_classes), np.random.default_rng(0)
    past = arrivals(0, n_past, *crowd)
    stream = Stream(classes=range(n_classes))
    if n_past > 300:
        stream = Stream(dsfast.aggregate(frame_of(past)).model)
    replay(stream, past[:300])
    assert rating(stream, "w0") > 0.75
    guesses = rng.integers(n_classes, size=300).tolist()
    tasks = zip(arrivals(1, 300, *crowd), guesses, strict=True)
    replay(stream, [(y, votes | {"w0": guess}) for (y, votes), guess in tasks], 300)
    assert rating(stream, "w0") < 0.65 and rating(stream, "w1") > 0.75


@pytest.mark.parametrize(("half_life", "expected"), [(40, 0.5), (20, 0.25), (None, 1)])
def test_evidence_halves_in_a_workers_own_checked_labels(half_life, expected):
    stream = Stream(classes=["x", "y"], half_life=half_life)
    replay(stream, [(None, {"a": "x", "b": "x"})])
    replay(stream, [(None, {"a": "y", "c": "y"})] * 40 + [(None, {"b": "y"})] * 40, 1)
    pairs = stream.model._parts.pairs
    assert pairs.count[pairs.label == 0] == pytest.approx([expected, 1])


def test_gold_shows_that_the_majority_is_wrong():
    stream = Stream(classes=[0, 1])
    for task, truth in enumerate([0, 1] * 200):
        stream.add_gold(task, truth)
        replay(stream, [(truth, {"good": truth, "a": 1 - truth, "b": task // 2 % 2})], task)
    answer = replay(stream, [(1, {"good": 1, "a": 0, "b": 0})], 400)[0]
    assert answer.label == 1 and rating(stream, "a") < 0.01


@pytest.mark.parametrize("n_workers", [10, 3000])
def test_a_class_that_arrives_late_is_soon_learnt(n_workers):
    stream = Stream(dsfast.aggregate(frame_of(arrivals(0, 5000, n_workers, 5))).model)
    tasks = arrivals(1, 1000, n_workers, 5, 3)
    answers = replay(stream, tasks)
    assert np.mean([x.label == y for x, (y, _) in zip(answers, tasks, strict=True)][100:]) > 0.93


@pytest.mark.parametrize("name", ["user_reports/85:15", "lenient_panel/97:3", "one_expert/50:50"])
def test_from_nothing_it_finds_what_a_whole_fit_does_and_keeps_it(name):
    crowd = dsfast.simulate.special_projects()[name](0)
    votes, truth = crowd.votes, dict(enumerate(crowd.truth))
    whole, stream = dsfast.evaluate(dsfast.aggregate(votes), truth).accuracy, Stream(classes=[0, 1])
    for seed in range(5):
        replay(stream, tasks_of(votes, seed), seed * votes.n_tasks)
        assert dsfast.evaluate(stream.model.predict(votes), truth).accuracy > whole - 0.02


def test_real_crowds_come_within_half_a_point_of_a_whole_fit():
    gaps = []
    for name in data_names():
        votes, truth = real_votes(name), real_truth(name)
        replay(stream := Stream(classes=votes.classes), tasks_of(votes))
        results = stream.model.predict(votes), dsfast.aggregate(votes)
        gaps.append(np.subtract(*(dsfast.evaluate(x, truth).accuracy for x in results)))
    assert np.mean(gaps) > -0.005 and min(gaps) > -0.025
