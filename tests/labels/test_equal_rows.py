"""Equal rows are fitted once, whether dsfast finds them or the caller counts them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, columns_of

import dsfast
from dsfast import LabelMatrix, simulate
from dsfast._labels.rows import Rows

CASE = np.array([[1, 1, 1], [1, 1, 2], [2, 2, 2], [2, 1, 1]]), np.array([900, 40, 55, 5])


def panel(seed, n_classes, n_tasks=1500):
    """Five workers with gaps, the last a copy, and some tasks without labels."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_classes, size=(n_tasks, 1))
    knows = rng.random((n_tasks, 4)) < rng.uniform(0.6, 0.95, 4)
    cells = np.where(knows, truth, rng.integers(n_classes, size=knows.shape))
    cells[rng.random(cells.shape) < 0.1] = -1
    cells[::50] = -1
    return np.column_stack([cells, cells[:, 0]]) if seed % 2 else cells


def row_for_row(cells):
    """The same labels through CSR, which merges nothing as it builds."""
    given = cells >= 0
    return LabelMatrix.from_csr(
        np.append(0, given.sum(1).cumsum()), given.nonzero()[1], cells[given]
    )


@pytest.fixture
def unmerged(monkeypatch):
    def run(function, *args, **options):
        with monkeypatch.context() as patch:
            patch.setattr(Rows, "merged", lambda rows: rows)
            return function(*args, **options)

    return run


def assert_same_fit(ours, theirs, tasks=slice(None)):
    np.testing.assert_allclose(ours.proba, theirs.proba[tasks], atol=1e-9)
    np.testing.assert_allclose(ours.accuracy, theirs.accuracy, atol=1e-9)
    np.testing.assert_allclose(ours.history, theirs.history, rtol=1e-9)
    np.testing.assert_allclose(ours.model.confusion, theirs.model.confusion, atol=1e-9)
    assert ours.labels.tolist() == theirs.labels[tasks].tolist()
    assert ours.n_iter == theirs.n_iter


def options_of(method):
    return {"max_iter": 8, "n_restarts": 2} if method in ("mace", "ebcc") else {}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("seed", "n_classes"), [(0, 2), (1, 2), (2, 3), (3, 5), (4, 10)])
def test_merging_changes_nothing(method, seed, n_classes, unmerged, instruction_set):
    cells = panel(seed, n_classes)
    gold = {0: 1, 1: 0, 2: 1, 3: 1} if seed in (1, 2) else None
    options = {"gold": gold, **options_of(method)}
    expected = unmerged(dsfast.aggregate, row_for_row(cells), method, **options)
    dense = LabelMatrix.from_dense(cells, missing=-1)
    assert dense._coded.rows.size < 0.8 * len(cells)
    for votes in (dense, row_for_row(cells)):
        result = dsfast.aggregate(votes, method, **options)
        assert_same_fit(result, expected)
        assert result.notes == expected.notes


def test_rows_are_equal_in_any_order_of_their_labels():
    tasks, workers, labels = columns_of(LabelMatrix.from_dense(panel(0, 2, 20_000), missing=-1))
    order = np.random.default_rng(0).permutation(len(tasks))
    rows = LabelMatrix.from_triples(
        tasks[order], workers[order], labels[order]
    )._coded.rows.merged()
    assert rows.size == len(np.unique(panel(0, 2, 20_000), axis=0)) - 1


def test_rows_that_seldom_repeat_are_left_alone():
    rows = simulate.one_coin(20_000, 500, 0.8, labels_per_task=3).votes._coded.rows
    assert rows.merged() is rows


def test_short_rows_that_repeat_start_no_search():
    rng = np.random.default_rng(0)
    tasks = np.arange(30_000).repeat(rng.integers(1, 9, 30_000))
    workers, labels = rng.integers(500, size=len(tasks)), rng.integers(2, size=len(tasks))
    assert not LabelMatrix.from_triples(tasks, workers, labels)._coded.rows._may_repeat()
    assert LabelMatrix.from_triples(tasks, workers % 3, labels)._coded.rows._may_repeat()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("case", ["shares", "random"])
def test_counts_give_the_fit_of_that_many_tasks(method, case, unmerged):
    cells, counts = CASE
    if case == "random":
        cells, counts = panel(1, 3, 200), np.random.default_rng(0).integers(0, 9, 200)
    options, kept = options_of(method), counts > 0
    whole = cells.repeat(counts, axis=0)
    votes = row_for_row(whole) if case == "random" else LabelMatrix.from_dense(whole, missing=-1)
    expected = unmerged(dsfast.aggregate, votes, method, **options)
    counted = LabelMatrix.from_dense(cells[kept], counts=counts[kept], missing=-1)
    assert_same_fit(
        dsfast.aggregate(counted, method, **options), expected, counts[kept].cumsum() - 1
    )
    with_zeros = dsfast.aggregate(
        LabelMatrix.from_dense(cells, counts=counts, missing=-1), method, **options
    )
    np.testing.assert_allclose(with_zeros.accuracy, expected.accuracy, atol=1e-9)
    assert all(label is None for label in with_zeros.labels[~kept])


@pytest.mark.parametrize("method", ["auto", "dawid_skene", "glad", "rules"])
def test_updates_and_predictions_of_equal_rows(method, unmerged):
    model, cells = dsfast.aggregate(row_for_row(panel(1, 3)), method).model, panel(3, 3)
    expected = unmerged(model.update, row_for_row(cells), gold={1: 2})
    distinct, counts = np.unique(cells, axis=0, return_counts=True)
    for votes in (LabelMatrix.from_dense(cells, missing=-1), row_for_row(cells)):
        updated = model.update(votes, gold={1: 2})
        np.testing.assert_allclose(
            updated.predict(votes).proba, expected.predict(row_for_row(cells)).proba, atol=1e-9
        )
    np.testing.assert_allclose(
        model.update(LabelMatrix.from_dense(distinct, counts=counts, missing=-1)).accuracy,
        unmerged(model.update, row_for_row(cells)).accuracy,
    )


def test_equal_tasks_may_start_apart(unmerged):
    cells = panel(0, 2)
    start = np.random.default_rng(0).dirichlet([1, 1], len(cells))
    for method in ("auto", "glad"):
        assert_same_fit(
            dsfast.aggregate(
                LabelMatrix.from_dense(cells, missing=-1), method, init=start, gold={1: 0}
            ),
            unmerged(dsfast.aggregate, row_for_row(cells), method, init=start, gold={1: 0}),
        )


def test_a_counted_matrix_describes_its_own_rows():
    votes = pickle.loads(pickle.dumps(LabelMatrix.from_dense(CASE[0], counts=CASE[1])))
    assert (votes.n_tasks, votes.n_labels) == (4, 12)
    assert votes.counts.tolist() == CASE[1].tolist()
    assert votes.to_csr()[2].tolist() == (CASE[0].ravel() - 1).tolist()
    assert "standing for 1,000 tasks" in repr(votes)
    assert dsfast.aggregate(votes).worker_frame()["n_labels"].tolist() == [1000] * 3
    assert dsfast.estimate_moments(votes).class_share == pytest.approx(
        dsfast.estimate_moments(row_for_row(CASE[0].repeat(CASE[1], 0) - 1)).class_share
    )


def test_counts_in_a_series_go_by_task():
    frame = pd.DataFrame(CASE[0], index=list("abcd"))
    counts = pd.Series(CASE[1], index=list("abcd"))[::-1]
    assert LabelMatrix.from_dense(frame, counts=counts).counts.tolist() == CASE[1].tolist()


@pytest.mark.parametrize(
    "counts",
    [
        [1, 2, 3],
        [1, 2, 3, -1],
        [1, 2, 3, 0.5],
        [1, 2, 3, np.nan],
        [1, 2, 3, np.inf],
        list("1234"),
        4,
    ],
)
def test_bad_counts_are_refused(counts):
    with pytest.raises((TypeError, ValueError), match="counts"):
        LabelMatrix.from_dense(CASE[0], counts=counts)


def test_what_cannot_use_counts_refuses_them():
    votes = LabelMatrix.from_dense(CASE[0], counts=CASE[1])
    with pytest.raises(ValueError, match="takes no counts"):
        dsfast.reference.aggregate(votes)
