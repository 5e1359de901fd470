import numpy as np
import pytest

from dsfast import simulate

MATRIX = [[0.7, 0.3, 0.0], [0.1, 0.5, 0.4], [0.0, 0.0, 1.0]]
CROWDS = {
    "one_coin": lambda **options: simulate.one_coin(300, 20, 0.7, **options),
    "confusion": lambda **options: simulate.confusion(300, 20, MATRIX, **options),
    "experts": lambda **options: simulate.experts_among_spammers(300, 20, 4, **options),
    "two_types": lambda **options: simulate.two_types(300, 20, **options),
}


def columns(crowd):
    indptr, workers, labels = crowd.votes.to_csr()
    return np.repeat(crowd.votes.tasks, np.diff(indptr)), workers, labels


def observed_accuracy(crowd, among=True):
    tasks, workers, labels = columns(crowd)
    among = np.broadcast_to(among, crowd.truth.shape)[tasks]
    right = labels == crowd.truth[tasks]
    return np.bincount(workers, right & among) / np.bincount(workers, among)


@pytest.mark.parametrize("name", CROWDS)
def test_the_seed_decides_the_crowd(name):
    first, again, other = (CROWDS[name](labels_per_task=3, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(columns(first), columns(again))
    assert not np.array_equal(columns(first), columns(other))


@pytest.mark.parametrize("name", CROWDS)
@pytest.mark.parametrize("size", [1, 5, 6, 20, None])
def test_each_task_has_distinct_workers(name, size):
    votes = CROWDS[name](labels_per_task=size).votes
    assert votes.n_repeats == 0
    assert set(np.diff(votes.to_csr()[0])) == {size or 20}
    assert votes.tasks.tolist() == list(range(300))
    assert votes.workers.tolist() == list(range(20))


@pytest.mark.parametrize("size", [4, 10])
def test_workers_share_the_tasks_evenly(size):
    workers = columns(simulate.one_coin(20_000, 20, 0.7, labels_per_task=size))[1]
    assert np.bincount(workers) == pytest.approx(1000 * size, rel=0.05)


def test_one_coin_follows_its_parameters():
    accuracy, prior = [0, 0.3, 0.8, 1], [0.6, 0.3, 0.1]
    crowd = simulate.one_coin(30_000, 4, accuracy, n_classes=3, class_prior=prior)
    assert observed_accuracy(crowd) == pytest.approx(accuracy, abs=0.01)
    assert np.bincount(crowd.truth) / 30_000 == pytest.approx(prior, abs=0.01)
    tasks, workers, labels = columns(crowd)
    errors = ((labels - crowd.truth[tasks]) % 3)[workers == 0]
    assert np.bincount(errors) / 30_000 == pytest.approx([0, 0.5, 0.5], abs=0.01)


def test_confusion_follows_each_matrix():
    matrices = np.array([MATRIX, np.eye(3)[::-1]])
    crowd = simulate.confusion(40_000, 2, matrices, class_prior=[0.5, 0.25, 0.25])
    tasks, workers, labels = columns(crowd)
    counts = np.zeros((2, 3, 3))
    np.add.at(counts, (workers, crowd.truth[tasks], labels), 1)
    assert counts / counts.sum(axis=2, keepdims=True) == pytest.approx(matrices, abs=0.015)
    assert not counts[matrices == 0].any()
    assert crowd.accuracy == pytest.approx([0.725, 0.25])


def test_experts_are_right_and_spammers_guess():
    crowd = simulate.experts_among_spammers(20_000, 4, 1, n_classes=4)
    assert crowd.accuracy.tolist() == [1, 0.25, 0.25, 0.25]
    assert observed_accuracy(crowd) == pytest.approx(crowd.accuracy, abs=0.01)


def test_workers_know_their_own_type_of_task():
    crowd = simulate.two_types(40_000, 4, n_rare=10_000)
    rare = crowd.task_type == 1
    assert observed_accuracy(crowd, ~rare) == pytest.approx([0.8, 0.8, 0.5, 0.5], abs=0.02)
    assert observed_accuracy(crowd, rare) == pytest.approx([0.5, 0.5, 0.8, 0.8], abs=0.02)
    assert observed_accuracy(crowd) == pytest.approx(crowd.accuracy, abs=0.01)
    assert simulate.two_types(101, 2).task_type.sum() == 11


def test_no_tasks():
    assert simulate.two_types(0, 3).votes.n_labels == 0
    assert simulate.confusion(0, 30, MATRIX, labels_per_task=2).votes.n_workers == 30


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: simulate.one_coin(5, 3, [0.7, 0.8]), "each of the 3 workers"),
        (lambda: simulate.one_coin(5, 3, 1.2), "from 0 to 1"),
        (lambda: simulate.one_coin(5, 3, 0.7, labels_per_task=4), "at most 3"),
        (lambda: simulate.one_coin(5, 3, 0.7, class_prior=[0.5, 0.2]), "sum to 1"),
        (lambda: simulate.one_coin(10**9, 10**6, 0.7), "at most"),
        (lambda: simulate.one_coin(5.5, 3, 0.7), "whole number"),
        (lambda: simulate.confusion(5, 3, [0.5, 0.5]), "matrices"),
        (lambda: simulate.confusion(5, 3, [[0.5, 0.1], [0.5, 0.5]]), "sum to 1"),
        (lambda: simulate.experts_among_spammers(5, 3, 4), "n_experts"),
        (lambda: simulate.two_types(5, 3, n_rare=6), "n_rare"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_project_routes_by_earlier_labels():
    def rows(routing):
        indptr, workers, labels = simulate.project(500, 9, 0.7, routing=routing).votes.to_csr()
        return list(
            zip(np.split(workers, indptr[1:-1]), np.split(labels, indptr[1:-1]), strict=True)
        )

    for workers, labels in rows("adjudicated"):
        assert workers[2:].tolist() == [9] * int(labels[0] != labels[1])
    for workers, labels in rows("tie_break"):
        assert len(set(workers)) == 2 + (labels[0] != labels[1])
    for workers, labels in rows("escalated"):
        assert workers[1:].tolist() == [9, 10] * labels[0]
    assert {len(workers) for workers, _ in rows("uneven")} == set(range(1, 8))
    assert {len(workers) for workers, _ in rows("spot_checked")} == {1, 3}
    assert len({frozenset(workers) for workers, _ in rows("sorted_teams")}) == 3


def test_the_errors_of_a_project():
    def sheet(errors):
        crowd = simulate.project(4000, 10, 0.8, routing="panel", errors=errors)
        _, workers, labels = crowd.votes.to_csr()
        cells = np.take_along_axis(labels.reshape(-1, 10), workers.reshape(-1, 10).argsort(), 1)
        assert crowd.accuracy == pytest.approx((cells == crowd.truth[:, None]).mean(axis=0))
        return cells, np.corrcoef(crowd.truth == cells[:, -2:].T)[0, 1]

    assert abs(sheet("independent")[1]) < 0.05 < sheet("hard_tasks")[1]
    assert sheet("lenient")[0].mean() > 0.55
    assert not sheet("spammers")[0][:, 1].any()
    copies = sheet("copies")[0]
    assert (copies[:, 0] == copies[:, 2]).mean() > 0.95 > (copies[:, 0] == copies[:, 3]).mean()


def test_rules_fire_at_their_rates():
    crowd = simulate.rules(20_000, 2, [0.5, 0.2], 0.05)
    _, workers, labels = crowd.votes.to_csr()
    assert crowd.votes.n_tasks == 20_000 and np.array_equal(workers, labels)
    assert np.bincount(workers) / 20_000 == pytest.approx([0.275, 0.125], abs=0.01)
    assert crowd.accuracy == pytest.approx([0.5 / 0.55, 0.2 / 0.25], abs=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"routing": "any"}, "routing must be"),
        ({"errors": 1}, "errors must be"),
        ({"routing": "uneven"}, "at least 7"),
    ],
)
def test_a_bad_project(options, message):
    with pytest.raises(ValueError, match=message):
        simulate.project(10, 5, 0.8, **options)


def test_the_special_routings():
    def rows(routing, n_workers=12):
        votes = simulate.project(1000, n_workers, 0.8, routing=routing, n_classes=3).votes
        indptr, *columns = votes.to_csr()
        found = list(zip(*(np.split(x, indptr[1:-1]) for x in columns), strict=True))
        assert all(len(set(workers)) == len(workers) for workers, _ in found)
        return found

    assert all(len(w) == (2 if not x[:2].any() else 8) for w, x in rows("retired_early"))
    assert all(len(w) == (3 if x[0] else 1) for w, x in rows("review_by_many"))
    assert all(w[1:].tolist() == [12 + 2 * x[0], 13 + 2 * x[0]] for w, x in rows("specialists"))
    assert all(w[0] == 0 and len(w) > 1 + (x[0] != x[-1]) for w, x in rows("cascade") if x[0])
    assert all(w[-1] == 12 and x[:-1].all() for w, x in rows("user_reports") if len(w))
    assert [len(w) for w, _ in rows("honeypots")] == [12] * 20 + [2] * 980
    assert all(np.ptp(w) < 8 for w, _ in rows("shifts", 40))
    counts = np.bincount(np.concatenate([w for w, _ in rows("long_tail", 100)]))
    assert counts[0] > 5 * counts[10:].max()


def test_the_special_errors():
    def sheet(errors):
        crowd = simulate.project(4000, 10, 0.8, routing="panel", errors=errors, n_classes=4)
        _, workers, labels = crowd.votes.to_csr()
        cells = np.take_along_axis(labels.reshape(-1, 10), workers.reshape(-1, 10).argsort(), 1)
        return cells, crowd.truth[:, None]

    def shared(cells, truth):
        return np.corrcoef((cells == truth).T)[np.triu_indices(10, 1)].mean()

    cells, truth = sheet("ring")
    assert (cells[:, 0] == cells[:, 2]).all() and (cells == truth)[:, 0].mean() < 0.3
    cells, truth = sheet("pasted")
    assert (cells[:, 0] == cells[:, 2]).mean() > 0.9 > (cells == truth)[:, 0].mean() > 0.7
    cells, truth = sheet("swapped_keys")
    assert (cells[:, :2] == 3 - truth).mean() == pytest.approx(0.8, abs=0.02)
    assert np.unique(np.subtract(*sheet("neighbours"))).tolist() == [-1, 0, 1]
    assert (sheet("leaning")[0] == 0).mean(axis=0).std() > 0.04
    assert min(shared(*sheet(errors)) for errors in ("ambiguous", "pre_labelled")) > 0.05
