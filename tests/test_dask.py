"""A Dask frame gives the result of one machine, on a real cluster too."""

import os

import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, columns_of, noted, random_triples
from numpy.testing import assert_allclose

import dsfast

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


def labels(n_classes=3, n_tasks=400):
    tasks, workers, given, _ = random_triples(5, n_classes, n_tasks=n_tasks, n_workers=25)
    return pd.DataFrame(
        {"task": tasks, "worker": [f"w{w}" for w in workers], "label": [f"c{k}" for k in given]}
    )


def assert_same(spread, local):
    assert spread.workers.tolist() == local.workers.tolist()
    assert spread.classes.tolist() == local.classes.tolist()
    for field in ("n_iter", "converged", "init", "notes"):
        assert getattr(spread, field) == getattr(local, field)
    assert_allclose(spread.accuracy, local.accuracy, rtol=0, atol=1e-9)
    assert_allclose(spread.history, local.history, rtol=1e-9)
    lazy = spread.task_frame(proba=True)
    assert isinstance(lazy, dd.DataFrame)
    frame = lazy.compute().set_index("task")
    assert len(frame) == len(local.tasks)
    frame = frame.loc[local.tasks]
    assert_allclose(frame.filter(like="proba_"), local.proba, rtol=0, atol=1e-9)
    assert [None if pd.isna(x) else x for x in frame["label"]] == local.labels.tolist()
    if local.score is not None:
        assert_allclose(
            frame[["score", "score_error"]].T, [local.score, local.score_error], atol=1e-9
        )


def test_continuous_ratings():
    frame, gold = labels(), {3: 0.77}
    frame["label"] = frame["label"].str[1].astype(int) + frame.index / len(frame)
    spread = dsfast.dask.aggregate(dd.from_pandas(frame, npartitions=4), "ratings", gold=gold)
    assert_same(spread, dsfast.aggregate(frame, "ratings", gold=gold))


def test_a_slider_goes_to_ratings():
    frame = labels()
    frame["label"] = 40 * frame["label"].str[1].astype(int) + frame.index % 17
    spread = dsfast.dask.aggregate(dd.from_pandas(frame, npartitions=4))
    assert spread.method == "ratings"
    assert_same(spread, dsfast.aggregate(frame))


def test_a_bloc():
    frame = dsfast.simulate.special_projects()["pasted/85:15"]().votes.to_frame()
    spread = dsfast.dask.aggregate(dd.from_pandas(frame, npartitions=3))
    assert noted(spread, "group counts as one")
    assert_same(spread, dsfast.aggregate(frame))


@pytest.fixture
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("method", [method for method in METHODS if method != "ebcc"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_method_matches_one_machine(method, n_classes):
    frame = labels(n_classes)
    options = {"gold": {3: "c1", 8: "c0"}, **({"n_restarts": 2} if method == "mace" else {})}
    if method == "ratings":
        frame["label"] = pd.Categorical(frame["label"], ["c1", "c0", "c2"], ordered=True)
    spread = dsfast.dask.aggregate(dd.from_pandas(frame, npartitions=4), method, **options)
    assert_same(spread, dsfast.aggregate(frame, method, **options))


@pytest.mark.parametrize("options", [{}, {"gold": {3: "c1"}}, {"audit": {5: "c1", 9: "c2"}}])
@pytest.mark.filterwarnings("ignore:The audit does not look")
def test_the_default_with_many_classes_matches_one_machine(options):
    frame = labels(60, 1500)
    spread = dsfast.dask.aggregate(dd.from_pandas(frame, npartitions=4), **options)
    assert_same(spread, dsfast.aggregate(frame, **options))


@pytest.mark.parametrize("duplicates", ["first", "last"])
@pytest.mark.parametrize("dtype", [None, "category"])
def test_awkward_frames(duplicates, dtype):
    frame = labels(n_tasks=12).rename(columns={"label": "answer"}).assign(row="unrelated")
    frame.loc[frame["task"] == 2, "answer"] = None
    frame = frame.astype({"answer": dtype, "task": dtype} if dtype else {})
    options = {"label": "answer", "duplicates": duplicates, "classes": ["c2", "c1", "c0", "c3"]}
    spread = dsfast.dask.aggregate(dd.from_pandas(frame, npartitions=15), **options)
    assert_same(spread, dsfast.aggregate(dsfast.LabelMatrix.from_frame(frame, **options)))


@pytest.mark.parametrize("kind", ["copies", "lenient", "rules"])
def test_copies_second_opinions_and_silence(kind):
    options, design = {}, {"routing": "panel", "errors": kind}
    if kind == "rules":
        votes, options = (
            dsfast.simulate.rules(600, 6).votes,
            {"method": kind, "class_prior": [0.5] * 2},
        )
    else:
        votes = dsfast.simulate.project(600, 7, 0.8, **design).votes
    frame = pd.DataFrame(dict(zip(("task", "worker", "label"), columns_of(votes), strict=True)))
    frame = pd.concat([frame, pd.DataFrame({"task": [-1], "worker": 0, "label": np.nan})])
    local = dsfast.aggregate(frame, **options)
    assert noted(local, "group counts as one") == (kind == "copies")
    assert (local.labels[-1] is None) == (kind != "rules")
    assert_same(
        dsfast.dask.aggregate(dd.from_pandas(frame, npartitions=3, sort=False), **options), local
    )


def test_no_rows():
    result = dsfast.dask.aggregate(dd.from_pandas(labels()[:0], npartitions=1))
    assert len(result.task_frame().compute()) == len(result.workers) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "ebcc"}, "method must be one of"),
        ({"label": "answer"}, "no columns named 'answer'"),
        ({"gold": {"3": "c1"}}, "same type"),
        ({"duplicates": "error"}, "again"),
        ({"smoothing": 1}, "no option 'smoothing'"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dsfast.dask.aggregate(dd.from_pandas(labels(), npartitions=2), **options)


def test_parquet_on_a_cluster(client, tmp_path):
    frame = labels(2)
    dd.from_pandas(frame, npartitions=4).to_parquet(tmp_path)
    for method in ("auto", "projected_em", "dawid_skene", "majority"):
        spread = dsfast.dask.aggregate(dd.read_parquet(tmp_path), method, max_iter=8)
        assert_same(spread, dsfast.aggregate(frame, method, max_iter=8))
    assert spread.model.predict_one(["w1"], ["c1"]).label == "c1"


def test_a_worker_is_lost_during_a_fit(client, monkeypatch):
    from dsfast.dask import _Partitions

    total, passes, lost = _Partitions.sum, [], []

    def total_then_kill(shards, *args, **state):
        passes.append(total(shards, *args, **state))
        if len(passes) == 6:  # by now the partitions hold state from earlier passes
            holder = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
            lost.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(lost[0], 9)
        return passes[-1]

    monkeypatch.setattr(_Partitions, "sum", total_then_kill)
    frame = labels()
    spread = dsfast.dask.aggregate(dd.from_pandas(frame, npartitions=4))
    assert lost[0] not in client.run(os.getpid).values()
    assert_same(spread, dsfast.aggregate(frame))
    assert np.isfinite(spread.accuracy).all()


@pytest.mark.parametrize("method", ["auto", "majority", "rules"])
@pytest.mark.parametrize("groups", [None, {task: task % 3 for task in range(400)}], ids=type)
def test_an_audit_matches_one_machine(method, groups):
    frame, truth = labels(), random_triples(5, 3, n_tasks=400, n_workers=25)[-1]
    frame.loc[frame["task"] % 9 == 0, "label"] = None
    checked = {task: f"c{truth[task]}" for task in dsfast.draw_audit(frame, 60).tolist()}
    options = {"audit": checked, "gold": {3: f"c{truth[3]}", 9: f"c{truth[9]}"}, "groups": groups}
    spread = dsfast.dask.aggregate(dd.from_pandas(frame, npartitions=4), method, **options)
    local = dsfast.aggregate(frame, method, **options)
    assert_same(spread, local)
    for name in ("shares", "shares_low", "shares_high", "accuracy", "accuracy_low"):
        assert_allclose(getattr(spread.audit, name), getattr(local.audit, name), atol=1e-9)


@pytest.mark.parametrize("index", ["row", "task"])
def test_integer_categories_and_a_named_index(index):
    frame = labels().rename_axis(index)
    spread = dsfast.dask.aggregate(dd.from_pandas(frame, npartitions=3).astype("category"))
    assert_same(spread, dsfast.aggregate(frame))


def test_continuous_ratings_with_gold_and_an_audit_match_one_machine():
    rng = np.random.default_rng(0)
    truth, tasks = rng.uniform(0, 10, 200), np.arange(200).repeat(3)
    given = truth[tasks] + rng.normal(0, 0.5, 600)
    frame = pd.DataFrame({"task": tasks, "worker": np.tile([1, 2, 3], 200), "label": given})
    first, *others = dsfast.draw_audit(frame, 41).tolist()
    options = {"gold": {first: truth[first]}, "audit": {task: truth[task] for task in others}}
    spread = dsfast.dask.aggregate(dd.from_pandas(frame, npartitions=3), **options)
    answers = spread.task_frame().compute().sort_values("task")
    assert_allclose(answers["score"], dsfast.aggregate(frame, **options).score, atol=1e-5)
    assert (
        answers["score"].to_numpy()[[first, *others]].tolist() == truth[[first, *others]].tolist()
    )


@pytest.mark.parametrize("name", ["classifier", "init"])
def test_arrays_by_task_are_refused(name):
    with pytest.raises(TypeError, match="on Dask"):
        dsfast.dask.aggregate(dd.from_pandas(labels(), npartitions=2), **{name: np.eye(3)})
