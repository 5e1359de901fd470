"""Living inside another program: threads, forks, interrupts, imports and the CPU."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import METHODS, needs_posix, random_votes
from numpy.testing import assert_allclose

import dsfast


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr("dsfast._em.shards._SHARD_LABELS", 500)


@pytest.mark.parametrize("method", METHODS)
def test_threads_give_the_same_bits(instruction_set, small_shards, method):
    votes, options = random_votes(0, n_tasks=3000), {"max_iter": 6, "gold": {5: 1, 2900: 0}}
    one, *others = (dsfast.aggregate(votes, method, n_threads=n, **options) for n in (1, 2, 3, 99))
    for other in others:
        for field in ("proba", "accuracy", "history"):
            assert getattr(other, field).tobytes() == getattr(one, field).tobytes()
    twin = dsfast.reference.aggregate(votes, method, **options)
    assert_allclose(one.proba, twin.proba, rtol=0, atol=1e-9)


@pytest.mark.parametrize("routing", ["panel", "sorted_teams", "three_each"])
def test_threads_give_the_same_bits_with_copies_and_teams(small_shards, routing):
    votes = dsfast.simulate.project(3000, 9, 0.8, routing=routing, errors="copies").votes
    one, three = (dsfast.aggregate(votes, n_threads=n) for n in (1, 3))
    assert (one.proba.tobytes(), one.notes) == (three.proba.tobytes(), three.notes)
    assert_allclose(one.proba, dsfast.reference.aggregate(votes).proba, rtol=0, atol=1e-9)


def test_threads_are_used_and_do_not_outlive_the_fit(small_shards):
    before, during = threading.active_count(), []
    votes = random_votes(0, n_tasks=3000)
    dsfast.aggregate(
        votes, n_threads=2, progress=lambda *_: during.append(threading.active_count())
    )
    assert max(during) > before
    assert threading.active_count() == before


def test_concurrent_fits(small_shards):
    votes = random_votes(0, n_tasks=2000)

    def fit(method):
        return dsfast.aggregate(votes, method, max_iter=10, n_threads=2).proba.tobytes()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(fit, METHODS * 3)) == list(map(fit, METHODS)) * 3


LARGE = """
import numpy as np, dsfast
rng = np.random.default_rng(0)
columns = np.arange(600_000) // 5, rng.integers(50, size=600_000), rng.integers(2, size=600_000)
votes = dsfast.LabelMatrix.from_triples(*columns)
"""


@needs_posix("fork")
def test_threads_work_after_a_fork():
    done = python(
        LARGE
        + """
import os
fit = lambda: dsfast.aggregate(votes, max_iter=3, n_threads=2).proba
before = fit()
if os.fork() == 0:
    os._exit(0 if (fit() == before).all() else 1)
print(os.wait()[1])
"""
    )
    assert done.stdout == "0\n", done.stderr


@pytest.mark.parametrize("n_threads", [1, 2])
def test_ctrl_c_stops_an_endless_fit(n_threads):
    done = python(
        LARGE
        + f"""
import signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.3, signal.raise_signal, (signal.SIGINT,)).start()
dsfast.aggregate(votes, "dawid_skene", max_iter=10**12, tol=0, n_threads={n_threads})
"""
    )
    assert done.returncode == (0xC000013A if os.name == "nt" else -signal.SIGINT)
    assert "KeyboardInterrupt" in done.stderr


def test_importing_is_light_and_leaves_the_process_alone():
    done = python("""
import sys, threading, numpy as np
def arithmetic():
    tiny, one = float.fromhex("0x1p-1022"), float("1")
    return tiny / 4 * 2 > 0, one + 2.0**-53, one - 2.0**-54, np.geterr(), threading.active_count()
before, loaded = arithmetic(), set(sys.modules)
from dsfast import aggregate
import dsfast
added = {name.partition(".")[0] for name in set(sys.modules) - loaded} - sys.stdlib_module_names
allowed = {"numpy", "lazy_loader"}
for name in dsfast.available_instruction_sets():
    dsfast.set_instruction_set(name)
    aggregate({"task": [0, 0], "worker": [0, 1], "label": [0, 1]})
print(before[0], arithmetic() == before, [x for x in added - allowed if "cython" not in x])
""")
    assert done.stdout == "True True ['dsfast']\n", done.stderr


def test_the_instruction_set_can_be_seen_and_forced():
    show = "import dsfast; print(dsfast.get_instruction_set())"
    newest = dsfast.available_instruction_sets()[-1]
    assert python(show, DSFAST_INSTRUCTION_SET="").stdout == newest + "\n"
    assert python(show, DSFAST_INSTRUCTION_SET="baseline").stdout == "baseline\n"
    assert "'mmx' is not available" in python(show, DSFAST_INSTRUCTION_SET="mmx").stderr


def test_every_instruction_set_that_numpy_finds_is_built_and_detected():
    has = pytest.importorskip("numpy._core._multiarray_umath").__cpu_features__
    needs = {"baseline": [], "avx2": ["AVX2", "FMA3"]}
    expected = tuple(name for name, features in needs.items() if all(map(has.get, features)))
    assert dsfast.available_instruction_sets() == expected


def test_a_missing_extra_names_its_command(monkeypatch):
    result = dsfast.aggregate(random_votes(0))
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(ImportError, match=r'pip install ".\[polars\]"'):
        result.task_frame(backend="polars")


def test_more_rows_than_32_bits_can_number_are_refused():
    rows = np.broadcast_to(np.int8(0), 2**31)
    for build in (
        lambda: dsfast.LabelMatrix.from_triples(rows, rows, rows),
        lambda: dsfast.LabelMatrix.from_csr([0, 2**31], rows, rows),
        lambda: dsfast.LabelMatrix.from_csr([0, 1], [2**31], [0]),
        lambda: dsfast.LabelMatrix.from_triples(range(2**31), rows, rows),
    ):
        with pytest.raises(ValueError, match="at most 2,147,483,647"):
            build()
