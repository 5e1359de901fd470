"""KOS and minimax entropy."""

import dask.dataframe as dd
import numpy as np
import pytest
from crowdkit.aggregation import KOS
from helpers import data_names, noted, parse, random_votes, real_truth, real_votes
from numpy.testing import assert_allclose, assert_array_equal

import dsfast
from dsfast import LabelMatrix, reference, simulate


def crowd(n_tasks=600, seed=0):
    return simulate.one_coin(n_tasks, 30, np.linspace(0.35, 0.95, 30), labels_per_task=7, seed=seed)


@pytest.mark.parametrize("options", [{}, {"max_iter": 3, "tol": 0}, {"gold": {0: 1, 5: 0}}])
@pytest.mark.parametrize("seed", range(3))
def test_kos_matches_its_twin(instruction_set, options, seed):
    votes = random_votes(seed, 2, n_tasks=200)
    ours, twin = (x.aggregate(votes, "kos", **options) for x in (dsfast, reference))
    assert ours.n_iter == twin.n_iter
    assert_allclose(ours.proba, twin.proba, atol=1e-9)


@pytest.mark.filterwarnings("ignore:::crowdkit")
def test_kos_gives_crowd_kits_answers():
    frame, state = crowd().votes.to_frame(), np.random.get_state()
    theirs = KOS().fit_predict(frame)
    np.random.set_state(state)
    result = dsfast.aggregate(frame, "kos")
    assert_array_equal(result.labels, theirs[result.tasks])
    assert (result.labels == crowd().truth).mean() > 0.9


@pytest.mark.filterwarnings("ignore:::crowdkit")
def test_kos_gives_crowd_kits_answers_on_real_data():
    binary = [votes for votes in map(real_votes, data_names()) if votes.n_classes == 2]
    state = np.random.get_state()
    rows = [dsfast.compare(votes, methods=["kos", KOS]).rows["kos"] for votes in binary]
    np.random.set_state(state)
    assert {row["agreement_KOS"] for row in rows} == {1}


def test_kos_on_merged_rows_threads_and_dask():
    rows, counts = np.array([[0, 0, 1], [1, 1, 1], [0, 1, 0], [0, 0, 0]]), [3, 9, 2, 7]
    counted = dsfast.aggregate(LabelMatrix.from_dense(rows, counts=counts), "kos")
    twin = reference.aggregate(LabelMatrix.from_dense(rows.repeat(counts, axis=0)), "kos")
    assert_allclose(counted.proba.repeat(counts, axis=0), twin.proba, atol=1e-9)
    large = crowd(100_000).votes
    assert_array_equal(*(dsfast.aggregate(large, "kos", n_threads=n).proba for n in (1, 2)))
    frame = crowd().votes.to_frame()
    spread = dsfast.dask.aggregate(dd.from_pandas(frame, npartitions=3), "kos").task_frame()
    assert_allclose(
        spread.compute().sort_values("task")["confidence"],
        dsfast.aggregate(frame, "kos").confidence,
    )


def test_kos_serves_new_tasks():
    model, later = dsfast.aggregate(crowd().votes, "kos").model, crowd(seed=1)
    by_vote = (dsfast.aggregate(later.votes, "majority").labels == later.truth).mean()
    for each in (model, model.update(crowd(seed=2).votes)):
        assert (each.predict(later.votes).labels == later.truth).mean() > by_vote + 0.05
    assert model.predict_one(["new"], [1]).label == 1
    with pytest.raises(ValueError, match="no probabilities"):
        model.advise([0], [1], [2])


def test_kos_falls_back_on_the_vote_and_names_its_limits():
    assert dsfast.aggregate(parse("a=y b=y | c=x | a=x"), "kos").labels.tolist() == ["y", "x", "x"]
    with pytest.raises(ValueError, match="'kos' supports at most 2 classes, but there are 3"):
        dsfast.aggregate(parse("a=x b=y c=z"), "kos")
    uneven = parse(" | ".join(f"busy={'xy'[i % 2]} w{i}=x" for i in range(40)))
    assert noted(dsfast.aggregate(uneven, "kos"), "equally many labels")


@pytest.mark.parametrize("options", [{"penalty": 0.3}, {"class_prior": [0.2, 0.3, 0.5]}])
def test_minimax_entropys_options_match_the_twin(options):
    ours, twin = (
        x.aggregate(random_votes(1), "minimax_entropy", **options) for x in (dsfast, reference)
    )
    assert_allclose(ours.proba, twin.proba, atol=1e-9)


def test_minimax_entropy_survives_many_classes_and_few_labels():
    sparse = simulate.one_coin(600, 300, 0.8, labels_per_task=3, n_classes=20)
    rows = dsfast.compare(
        sparse.votes, dict(enumerate(sparse.truth)), ["minimax_entropy", "majority"]
    ).rows
    assert rows["minimax_entropy"]["accuracy"] > rows["majority"]["accuracy"] - 0.02


@pytest.mark.parametrize(
    ("n_workers", "accuracy", "n_classes", "is_published"),
    [(6, 0.8, 3, True), (30, 0.5, 3, False), (1000, 0.65, 2, False)],
)
def test_minimax_entropy_has_the_papers_settings_unless_they_fall_to_chance(
    n_workers, accuracy, n_classes, is_published
):
    crowd = simulate.one_coin(1000, n_workers, accuracy, labels_per_task=3, n_classes=n_classes)
    ours, twin = (x.aggregate(crowd.votes, "minimax_entropy") for x in (dsfast, reference))
    assert_allclose(ours.proba, twin.proba, atol=1e-7)
    for model in ours.model, ours.model.update(crowd.votes, forget=0.5):
        assert (np.ptp(model.class_prior) == 0) == is_published
    vote = dsfast.evaluate(dsfast.aggregate(crowd.votes, "majority"), dict(enumerate(crowd.truth)))
    assert (ours.labels == crowd.truth).mean() > vote.accuracy - 0.05


def test_minimax_entropy_is_never_far_under_the_vote():
    for name in data_names():
        rows = dsfast.compare(
            real_votes(name), real_truth(name), ["minimax_entropy", "majority"]
        ).rows
        assert rows["minimax_entropy"]["accuracy"] > rows["majority"]["accuracy"] - 0.05, name
