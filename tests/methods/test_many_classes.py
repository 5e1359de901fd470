"""Above 32 classes the default scores shortlists, and its cost follows the labels."""

import io
import pickle
import tracemalloc

import numpy as np
import pytest
from helpers import (
    audit_of,
    classifier_of,
    columns_of,
    data_names,
    parse,
    random_votes,
    real_columns,
    real_truth,
    with_copies,
)
from numpy.testing import assert_allclose, assert_array_equal

import dsfast
from dsfast import LabelMatrix, simulate
from dsfast._methods.minimax_entropy import MinimaxEntropy

K = 50
ZIPF = 1 / np.arange(1, K + 1) / (1 / np.arange(1, K + 1)).sum()


def crowd_of(n_tasks=1500, n_classes=K, n_workers=12, **design):
    accuracy = np.linspace(0.5, 0.95, n_workers)
    return simulate.project(n_tasks, n_workers, accuracy, n_classes=n_classes, **design)


def assert_consistent(prediction):
    """The answers that are listed are those that the whole table gives."""
    proba, has_answer = prediction.proba, prediction.confidence > 0
    is_top = proba >= proba.max(axis=1, keepdims=True) * (1 - 1e-9)
    assert_allclose(proba.sum(axis=1), 1)
    assert (proba >= 0).all()
    assert_array_equal(prediction.tied, is_top.sum(axis=1) > 1)
    assert_array_equal(
        prediction.labels[has_answer], prediction.classes[is_top.argmax(axis=1)][has_answer]
    )
    assert_allclose(prediction.confidence[has_answer], proba.max(axis=1)[has_answer])


def score(votes, truth, n_classes):
    """With this many classes declared, however many are in use."""
    tasks, workers, labels = columns_of(votes)
    declared = LabelMatrix.from_triples(tasks, workers, labels, classes=range(n_classes))
    return dsfast.evaluate(dsfast.aggregate(declared), dict(enumerate(truth))).accuracy


@pytest.mark.parametrize(
    "prior", [None, np.arange(32.0, 0, -1) ** 3 / 278784], ids=["even", "uneven"]
)
@pytest.mark.parametrize(
    "design",
    [
        *({"errors": x} for x in ("independent", "hard_tasks", "spammers", "swapped_keys")),
        *({"errors": x} for x in ("neighbours", "leaning", "ring")),
        *({"routing": x} for x in ("uneven", "sorted_teams", "specialists", "tie_break")),
    ],
    ids=lambda design: str(*design.values()),
)
def test_accuracy_does_not_jump_with_one_unused_class(design, prior):
    crowd = crowd_of(4000, 32, 30, class_prior=prior, **design)
    tabled, listed = (score(crowd.votes, crowd.truth, n_classes) for n_classes in (32, 33))
    assert tabled - 0.01 < listed < tabled + 0.02


def test_real_crowds_lose_nothing_on_average_when_they_are_listed():
    gains = []
    for name in data_names():
        columns, truth = real_columns(name), real_truth(name)
        tabled, listed = (
            dsfast.evaluate(dsfast.aggregate(LabelMatrix.from_triples(*columns, classes=x)), truth)
            for x in (None, range(40))
        )
        gains.append(listed.accuracy - tabled.accuracy)
    assert np.mean(gains) > -0.001 and min(gains) > -0.01


def test_gold_corrects_a_swap_that_everyone_makes():
    crowd = simulate.one_coin(3000, 6, 0.9, n_classes=K, labels_per_task=3)
    tasks, workers, labels = columns_of(crowd.votes)
    votes = LabelMatrix.from_triples(tasks, workers, np.where(labels < 2, 1 - labels, labels))
    result = dsfast.aggregate(votes, gold=dict(enumerate(crowd.truth[:2000])))
    is_swapped = (crowd.truth < 2) & (np.arange(3000) >= 2000)
    for answers in (result, result.model.predict(votes)):
        assert (answers.labels == crowd.truth)[is_swapped].mean() > 0.85
        assert_consistent(answers)


def test_gold_corrects_the_lone_labels_of_workers_who_are_off_by_one():
    crowd = simulate.one_coin(4000, 10, 0.9, n_classes=33, labels_per_task=1)
    tasks, workers, labels = columns_of(crowd.votes)
    votes = LabelMatrix.from_triples(tasks, workers, (labels + (workers < 3)) % 33)
    result = dsfast.aggregate(votes, gold=dict(enumerate(crowd.truth[:2000])))
    assert (result.labels == crowd.truth)[2000:].mean() > 0.87  # the vote has 0.63


@pytest.mark.parametrize("max_iter", [19, 20])
def test_long_tasks_of_sibling_classes_do_not_trade_places(max_iter):
    cells = np.arange(100)[:, None] ^ (np.random.default_rng(0).random((100, 60)) < 0.25)
    votes = LabelMatrix.from_dense(cells)
    result = dsfast.aggregate(votes, max_iter=max_iter, tol=0)
    assert result.labels.tolist() == result.model.predict(votes).labels.tolist() == [*range(100)]


@pytest.mark.parametrize("seed", range(3))
def test_stray_labels_do_not_cost_two_classes_their_matrices(seed):
    rng = np.random.default_rng(seed)
    right = np.column_stack([rng.uniform(0.6, 0.99, 20), rng.uniform(0.3, 0.95, 20)])[..., None]
    matrices = np.where(np.eye(2), right, 1 - right)
    crowd = simulate.confusion(4000, 20, matrices, class_prior=[0.7, 0.3], labels_per_task=5)
    tasks, workers, labels = columns_of(crowd.votes)
    labels[::640] = np.arange(2, 34)
    typed = LabelMatrix.from_triples(tasks, workers, labels)
    assert score(typed, crowd.truth, 34) > score(crowd.votes, crowd.truth, 2) - 0.01


def test_memory_and_the_model_follow_the_labels():
    crowd = simulate.one_coin(4000, 200, 0.75, n_classes=50_000, labels_per_task=5)
    votes = with_copies(crowd.votes, 0, 1)
    tracemalloc.start()
    try:
        result, file = dsfast.aggregate(votes), io.BytesIO()
        result.model.save(file)
        prediction = result.model.update(votes).predict(votes)
        assert (prediction.labels == result.labels).mean() > 0.98
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3000 * votes.n_labels  # a table of the probabilities alone would take 80,000
    assert file.tell() < 250 * votes.n_labels + 120 * votes.n_classes


def test_a_long_task_lists_no_more_than_a_few_classes():
    rng = np.random.default_rng(0)
    cells = rng.integers(5000, size=(6, 3000))
    cells[:, :5] = np.arange(6)[:, None]
    result = dsfast.aggregate(LabelMatrix.from_dense(cells, classes=range(5000)))
    assert len(result.model._parts.stats["cells"].pair) <= 32 * cells.size
    assert_consistent(result)


def test_two_million_classes_are_fitted_and_only_their_table_is_refused():
    rows = np.arange(2_000_000)
    result = dsfast.aggregate(LabelMatrix.from_triples(rows, rows * 0, rows))
    assert_array_equal(result.labels, rows)
    with pytest.raises(MemoryError, match="the probabilities would take about"):
        result.proba  # noqa: B018


@pytest.mark.parametrize("class_prior", [None, ZIPF], ids=["learnt", "fixed"])
@pytest.mark.parametrize("seed", range(4))
def test_the_answers_are_those_of_the_table(seed, class_prior):
    votes = random_votes(seed, K, n_tasks=300 * (seed + 1))
    result = dsfast.aggregate(votes, gold={0: 3, 5: 49}, class_prior=class_prior)
    assert result.proba[result.tasks == 5, 49] == 1
    assert_consistent(result)
    assert_consistent(result.model.predict(votes))
    right = result.proba[tuple(columns_of(votes)[::2])]
    workers = columns_of(votes)[1]
    assert_allclose(result.accuracy, np.bincount(workers, right) / np.bincount(workers))
    assert_allclose(result.model._parts.stats["correct"].by_state, result.proba.sum(axis=0))


def test_the_commonest_class_wins_where_only_a_guesser_has_spoken():
    accuracy, prior = [1 / K, 0.9, 0.9, 0.9], np.append(0.51, np.full(K - 1, 0.01))
    votes = simulate.one_coin(3000, 4, accuracy, n_classes=K, class_prior=prior).votes
    model, batch = (
        dsfast.aggregate(votes).model,
        {"task": [0, 1], "worker": [0, 1], "label": [7, 7]},
    )
    assert model.predict(batch).labels.tolist() == [0, 7]
    assert_consistent(model.predict(batch))


def test_a_batch_may_have_other_and_fewer_classes_than_the_model():
    model = dsfast.aggregate(crowd_of().votes).model
    batch = {"task": [0, 0, 0, 1, 1], "worker": [11, 2, "new", 4, 4], "label": [40, 9, 9, 31, 2]}
    prediction = model.predict(LabelMatrix.from_triples(*batch.values()))
    alone = model.predict_one([11, 2, "new"], [40, 9, 9]), model.predict_one([4, 4], [31, 2])
    assert_allclose(prediction.proba, [answer.proba for answer in alone], atol=1e-12)
    assert prediction.labels.tolist() == [answer.label for answer in alone]


def test_a_model_is_about_as_right_and_as_sure_on_new_tasks():
    crowd = crowd_of(8000, class_prior=ZIPF, errors="neighbours")
    first, second = (crowd.votes.subset(tasks=np.arange(8000) % 2 == half) for half in (0, 1))
    result, truth = dsfast.aggregate(first), dict(enumerate(crowd.truth))
    prediction = result.model.predict(second)
    own, new = (dsfast.evaluate(answers, truth) for answers in (result, prediction))
    assert new.accuracy == pytest.approx(own.accuracy, abs=0.015)
    assert prediction.confidence.mean() == pytest.approx(result.confidence.mean(), abs=0.01)
    assert (
        new.accuracy > dsfast.evaluate(dsfast.aggregate(second, "majority"), truth).accuracy + 0.03
    )


def test_updates_learn_what_one_fit_does():
    crowd = crowd_of(6000, errors="neighbours")
    batches = [crowd.votes.subset(tasks=np.arange(6000) % 6 == part) for part in range(6)]
    model, truth = dsfast.aggregate(batches[0]).model, dict(enumerate(crowd.truth))
    for batch in batches[1:]:
        model = model.update(batch)
    whole = dsfast.aggregate(crowd.votes).model
    ours, theirs = (dsfast.evaluate(x.predict(crowd.votes), truth).accuracy for x in (model, whole))
    assert ours == pytest.approx(theirs, abs=0.01)
    assert_allclose(model.accuracy[model.workers.argsort()], whole.accuracy, atol=0.03)


def test_forgetting_drops_the_cells_and_the_workers_that_have_faded():
    model = dsfast.aggregate(crowd_of().votes).model
    batch = {"task": [0, 0], "worker": [0, 1], "label": [3, 3]}
    fresh = model.update(batch, forget=1)
    assert fresh.workers.tolist() == [0, 1]
    assert len(fresh._parts.stats["cells"].pair) == 2


def test_copies_count_once_in_the_fit_the_model_and_its_updates():
    votes = crowd_of(routing="five_each").votes
    model = dsfast.aggregate(copied := with_copies(votes, 0)).model
    for each in (model, model.update(copied)):
        one, all_six = (each.predict_one(x, [7] * len(x)) for x in ([0], [0, *range(12, 17)]))
        assert all_six.proba == pytest.approx(one.proba)


def test_the_confusion_matrices_show_what_each_worker_does():
    crowd = crowd_of(20_000, n_workers=10, errors="swapped_keys")
    confusion = dsfast.aggregate(crowd.votes).model.confusion
    assert confusion.shape == (10, K, K)
    assert_allclose(confusion.sum(axis=2), 1)
    assert (confusion[1].argmax(axis=1) == np.arange(K)[::-1]).mean() > 0.9
    assert confusion[9].diagonal().mean() == pytest.approx(0.95, abs=0.03)


def test_a_saved_or_pickled_model_predicts_and_updates_alike():
    votes, file = with_copies(crowd_of().votes, 0), io.BytesIO()
    model = dsfast.aggregate(votes).model
    model.save(file)
    for again in (dsfast.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model))):
        assert_array_equal(again.predict(votes).proba, model.predict(votes).proba)
        assert_array_equal(again.update(votes).accuracy, model.update(votes).accuracy)


def test_counts_weigh_as_their_tasks_do():
    cells = np.random.default_rng(0).integers(K, size=(200, 1)).repeat(4, axis=1)
    cells[::3, 0], cells[::5, 1] = 0, 1
    counts, classes = np.arange(200) % 4, range(K)
    counted = dsfast.aggregate(LabelMatrix.from_dense(cells, classes=classes, counts=counts))
    each = dsfast.aggregate(LabelMatrix.from_dense(cells.repeat(counts, axis=0), classes=classes))
    assert_allclose(counted.proba.repeat(counts, axis=0), each.proba, atol=1e-9)


def test_the_order_of_the_labels_does_not_matter():
    columns = columns_of(random_votes(0, K, n_tasks=800))
    order = np.random.default_rng(0).permutation(len(columns[0]))
    first, second = (
        dsfast.aggregate(LabelMatrix.from_triples(*(x[at] for x in columns), classes=range(K)))
        for at in (slice(None), order)
    )
    assert_allclose(second.proba[second.tasks.argsort()], first.proba, atol=1e-9)


def test_threads_give_the_same_bits():
    votes = with_copies(crowd_of(190_000, n_workers=8).votes, 0, 1)
    one, two = (dsfast.aggregate(votes, n_threads=n, max_iter=3) for n in (1, 2))
    assert one.confidence.tobytes() == two.confidence.tobytes()
    assert one.confidence.min() > 0 and one.accuracy.tobytes() == two.accuracy.tobytes()
    assert_consistent(two)


@pytest.mark.parametrize("extra", ["audit", "classifier", "model", "table"])
def test_what_needs_a_whole_table(extra):
    crowd = crowd_of(errors="hard_tasks")
    plain, truth = dsfast.aggregate(crowd.votes), dict(enumerate(crowd.truth))
    options = {
        "audit": {"audit": audit_of(crowd.votes, crowd.truth, 50)},
        "classifier": {"classifier": classifier_of(crowd.truth, K, 3)},
        "model": {"init": plain.model},
        "table": {"init": plain.proba},
    }[extra]
    result = dsfast.aggregate(crowd.votes, **options)
    assert_consistent(result)
    assert_consistent(result.model.update(crowd.votes).predict(crowd.votes))
    ours, theirs = (dsfast.evaluate(answers, truth).accuracy for answers in (result, plain))
    assert ours > theirs - 0.01


def test_rules_for_many_classes_still_go_to_rules():
    result = dsfast.aggregate(simulate.rules(3000, 2 * K, n_classes=K).votes)
    assert result.method == "rules"
    assert_consistent(result)


def test_nameless_votes_follow_their_plurality():
    text = "(unknown)=a (unknown)=a (unknown)=b | (unknown)=a (unknown)=b"
    result = dsfast.aggregate(parse(text, classes=["a", "b", *map(str, range(K))]))
    assert (result.labels.tolist(), result.tied.tolist()) == (["a", "a"], [False, True])


def test_no_labels_and_an_empty_update():
    nothing = LabelMatrix.from_triples([0], ["a"], [None], classes=range(K))
    result = dsfast.aggregate(nothing)
    assert result.labels.tolist() == [None]
    assert_allclose(result.proba, 1 / K)
    assert result.model.predict_one(["a"], [3]).label == 3
    model = dsfast.aggregate(crowd_of().votes).model
    assert_allclose(
        model.update(nothing).predict_one([0], [3]).proba, model.predict_one([0], [3]).proba
    )


def test_minimax_entropy_refuses_more_than_it_can_fit_in_good_time():
    votes = LabelMatrix.from_dense([[0, 1]], classes=range(101))
    with pytest.raises(ValueError, match="at most 100 classes, but there are 101"):
        dsfast.aggregate(votes, "minimax_entropy")


def test_a_saved_minimax_model_past_the_limit_still_opens_and_updates(monkeypatch, tmp_path):
    votes = LabelMatrix.from_dense([[0, 0], [1, 1]], classes=range(101))
    with monkeypatch.context() as unlimited:
        unlimited.setattr(MinimaxEntropy, "most_classes", np.inf)
        dsfast.aggregate(votes, "minimax_entropy", max_iter=2).model.save(tmp_path / "model")
    model = dsfast.load(tmp_path / "model")
    before = model.predict(votes)
    after = model.update(votes).predict(votes)
    assert before.labels.tolist() == after.labels.tolist() == [0, 1]
    assert not np.array_equal(before.proba, after.proba)
