"""Threads that share a model, a result or labels get what one thread gets alone.

Each shared object is new, so that the threads also race to build what it makes on first use.
"""

import csv
import io
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
from helpers import METHODS, audit_of, classifier_of, random_triples, random_votes
from numpy.testing import assert_allclose
from racing import IS_FREE_THREADED, N_THREADS, meanwhile, together

import dsfast
from dsfast import LabelMatrix, _core
from dsfast._em.shards import shard_of
from dsfast._utils.literals import parse_literal


def same_on_every_thread(make, use, n_rounds=3):
    alone = use(make())
    for _ in range(n_rounds):
        shared = make()
        assert together(lambda shared=shared: use(shared)) == [alone] * N_THREADS


def bits(*arrays):
    return [np.asarray(array).tobytes() for array in arrays]


@pytest.mark.skipif(not IS_FREE_THREADED, reason="needs a free-threaded Python")
def test_no_compiled_module_turns_the_gil_on():
    code = """
import importlib, pkgutil, sys, dsfast, dsfast._core as core
unusable = {"avx2"} - set(dsfast.available_instruction_sets())
names = {module.name for module in pkgutil.iter_modules(core.__path__)} - unusable
for name in names:
    importlib.import_module(f"dsfast._core.{name}")
print(names > {"score", "baseline"}, sys._is_gil_enabled())
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "True False\n", done.stderr


@pytest.mark.parametrize("method", METHODS)
def test_a_model_serves(method):
    votes = random_votes(1, n_tasks=300)
    pickled = pickle.dumps(dsfast.aggregate(votes, method, max_iter=5).model)
    rng = np.random.default_rng(0)  # the workers from 12 on are new
    tasks = [
        (rng.integers(15, size=n).tolist(), rng.integers(3, size=n).tolist())
        for n in rng.integers(9, size=200)
    ]
    asked = [] if method in ("majority", "wawa", "rules") else tasks[:50]  # those give no advice

    def serve(model):
        answers = [model.predict_one(*task) for task in tasks]
        advice = [model.advise(*task, [0, 1, 2, 14], confidence=0.99) for task in asked]
        return repr((answers, advice)), bits(model.predict(votes).proba, model.confusion)

    same_on_every_thread(lambda: pickle.loads(pickled), serve)


def test_a_model_with_an_audit_and_a_classifier_serves():
    *columns, truth = random_triples(2, n_tasks=400)
    votes = LabelMatrix.from_triples(*columns)
    classifier = classifier_of(truth, 3)[votes.tasks]
    model = dsfast.aggregate(votes, audit=audit_of(votes, truth), classifier=classifier).model

    def serve(model):
        answers = [model.predict_one([1, 2, 99], [0, 1, 1], row) for row in classifier[:100]]
        return answers, bits(model.predict(votes, classifier=classifier).proba)

    same_on_every_thread(lambda: pickle.loads(pickle.dumps(model)), serve)


@pytest.mark.parametrize("method", METHODS)
def test_a_model_is_updated_and_stays_as_it_was(method):
    votes, batch = random_votes(1, n_tasks=200), random_votes(2, n_workers=15)

    def update(model):
        return bits(model.update(batch, forget=0.1).accuracy, model.predict(batch).proba)

    same_on_every_thread(lambda: dsfast.aggregate(votes, method, max_iter=5).model, update, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not replace an open file")
def test_a_model_file_is_whole_while_it_is_replaced(tmp_path):
    model, path = dsfast.aggregate(random_votes(1)).model, tmp_path / "model"
    model.save(path)
    with meanwhile(lambda: model.save(path)):
        answers = {dsfast.load(path).predict_one([1, 2], [0, 1]) for _ in range(30)}
    assert answers == {model.predict_one([1, 2], [0, 1])}


@pytest.mark.parametrize("method", [*METHODS, "kos"])
def test_labels_are_fitted(method, monkeypatch):
    monkeypatch.setattr("dsfast._em.shards._SHARD_LABELS", 500)

    def fit(votes):
        result = dsfast.aggregate(votes, method, max_iter=6, n_threads=2, gold={5: 1})
        return bits(result.proba, result.accuracy, result.history), result.notes

    n_classes = 2 if method == "kos" else 3
    same_on_every_thread(lambda: random_votes(0, n_classes, n_tasks=1500), fit, 1)


def test_a_result_is_read_and_diagnosed():
    def make():
        votes = LabelMatrix.from_dense(np.random.default_rng(0).integers(-1, 3, (2000, 5)))
        return votes, dsfast.aggregate(votes, max_iter=5)

    def read(shared):
        votes, result = shared
        fields = result.tasks, result.confidence, result.tied, result.proba, result.accuracy
        reports = dsfast.diagnose(votes, result), dsfast.agreement(votes)
        return result.labels.tolist(), bits(*fields), list(map(str, reports))

    same_on_every_thread(make, read)


def test_a_shard_counts_its_labels():
    """As when Dask's threads give one partition to two kernels."""
    rows = random_votes(0, 2, n_tasks=100_000)._coded.rows
    accuracy, prior = np.linspace(0.6, 0.9, rows.pairs.n_workers), np.array([0.4, 0.6])

    def step(shard):
        return bits(_core.kernels.one_coin_step(shard, accuracy, prior).by_pair)

    same_on_every_thread(lambda: shard_of(rows, None, None, 0, rows.size), step, 20)


def test_files_are_read():
    lines = [
        ",".join(map(str, row)) for row in zip(*random_triples(0, n_tasks=2000)[:3], strict=True)
    ]
    text, limit = "\n".join(["task,worker,label", *lines]).encode(), csv.field_size_limit()
    same_on_every_thread(lambda: text, lambda x: bits(*dsfast.read(io.BytesIO(x)).to_csr()))
    assert csv.field_size_limit() == limit


def test_reading_leaves_the_warnings_as_they_were():
    before = list(warnings.filters)
    together(lambda: [parse_literal("['a', 'b']") for _ in range(3000)])
    assert warnings.filters == before


def test_names_are_first_used_at_once():
    script = """
import threading, dsfast
from concurrent.futures import ThreadPoolExecutor
names = "aggregate steps read diagnose simulate Model evaluate confusion_model".split()
start = threading.Barrier(len(names))
list(ThreadPoolExecutor(len(names)).map(lambda x: (start.wait(), getattr(dsfast, x)), names))
"""
    for _ in range(5):
        subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_the_instruction_set_changes_during_fits():
    votes, before = random_votes(0, 5, n_tasks=500), dsfast.get_instruction_set()

    def fits():
        return [dsfast.aggregate(votes, method, max_iter=5, tol=0).proba for method in METHODS]

    def switch():
        for name in (*dsfast.available_instruction_sets(), before):
            dsfast.set_instruction_set(name)

    with meanwhile(switch):
        found = fits()
    assert_allclose(found, fits(), rtol=0, atol=1e-9)
