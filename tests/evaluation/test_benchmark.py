"""Many methods over many sets."""

import html
import multiprocessing
import os
import shlex
import subprocess
import sys
import threading
import time
import types
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from crowdkit import aggregation
from helpers import parse
from numpy.testing import assert_allclose
from scipy import stats

import dsfast
from dsfast import simulate
from dsfast.cli import main


def crowd(seed=0, n_classes=2):
    return simulate.one_coin(
        200, 10, np.linspace(0.5, 0.95, 10), labels_per_task=5, n_classes=n_classes, seed=seed
    )


SETS = {"a/1": crowd(1), "a/2": crowd(2), "a/3": crowd(3), "b/1": crowd(4), "c": crowd(5, 3)}


def scores(each, method):
    return dsfast.evaluate(dsfast.aggregate(each.votes, method), dict(enumerate(each.truth)))


def test_means_and_intervals_by_hand():
    found = dsfast.benchmark(SETS, ["auto"], n_seeds=2)
    gains = np.array(
        [scores(x, "auto").accuracy - scores(x, "majority").accuracy for x in SETS.values()]
    )
    by_set, by_family, [overall] = (
        found.summary_frame(by).query("method == 'auto'").to_dict("records")
        for by in ("set", "family", "kind")
    )
    assert_allclose([row["gain"] for row in by_set], gains)
    assert_allclose(
        [row["log_loss"] for row in by_set], [scores(x, "auto").log_loss for x in SETS.values()]
    )
    right = [
        dsfast.aggregate(crowd(4).votes, x).labels == crowd(4).truth for x in ("auto", "majority")
    ]
    for row, values in [
        (by_family[0], gains[:3]),
        (by_family[1], 1.0 * right[0] - right[1]),
        (overall, [gains[:3].mean(), *gains[3:]]),
    ]:
        assert_allclose(
            [row["gain_low"], row["gain_high"]], stats.ttest_1samp(values, 0).confidence_interval()
        )
    assert [overall[x] for x in ("n_sets", "wins", "losses")] == [5, sum(gains > 0), sum(gains < 0)]
    assert overall["worst"] == pytest.approx(gains.min())
    assert len(found.run_frame(backend="polars")) == 5 * 2 * 2 and found.curve_frame().empty


def test_a_lower_loss_is_a_win():
    [row] = dsfast.benchmark(SETS, "auto", metric="log_loss").summary_frame()[:1].itertuples()
    assert row.gain <= row.worst < 0 and row.wins == 5


def test_seeds_curves_and_what_a_function_is_given():
    calls, ticks = [], []

    def spy(votes, seed, audit=None):
        calls.append((seed, votes.n_labels, audit))
        return audit or {}  # which is all that it knows

    options = {"n_seeds": 2, "labels_per_task": [1, 3], "audit_sizes": [20, 50]}
    sets = {"drawn": crowd, "small": (parse("a=x"), {0: "x"})}
    found = dsfast.benchmark(sets, [spy, "auto"], progress=lambda *x: ticks.append(x), **options)
    assert [(seed, n, len(audit or ())) for seed, n, audit in calls[:7]] == [
        (0, 1000, 0),
        (0, 200, 0),
        (0, 600, 0),
        (0, 1000, 0),
        (0, 1000, 20),
        (0, 1000, 50),
        (1, 1000, 0),
    ]
    assert calls[4][2].items() <= calls[5][2].items() <= dict(enumerate(crowd().truth)).items()
    runs = found.run_frame()
    assert not runs.query("method == 'spy'")["accuracy"].any()
    assert set(runs.query("curve == 'audit_size'")["n_scored"]) == {150}
    assert (
        runs.query("method == 'auto' and set == 'drawn' and curve == ''")["accuracy"].nunique() == 2
    )
    curve = found.curve_frame("set").query("method == 'auto' and set == 'drawn'")
    assert (
        curve["size"].tolist() == [1, 3, 0, 20, 50]
        and curve["accuracy"][:2].is_monotonic_increasing
    )
    assert ticks[-1] == (len(ticks), 72) and "spy left tasks unanswered" in str(found)
    assert found.to_html().count("<polyline") == 6


def test_a_failure_costs_one_cell():
    def on_three(action):
        return lambda votes: action() if votes.n_classes == 3 else dsfast.aggregate(votes)

    faults = {
        "raises": lambda: 1 / 0,
        "exits": lambda: exit(3),
        "dies": lambda: os.kill(os.getpid(), 9),
        "hangs": lambda: time.sleep(600),
        "rambles": lambda: ["<b>\x1b"] * 200,
    }
    sets = {"first": crowd(5, 3), "second": crowd()}
    found = dsfast.benchmark(
        sets, {x: on_three(y) for x, y in faults.items()}, timeout=3, n_seeds=2
    )
    runs = found.run_frame()
    failed = runs[runs["error"] != ""]
    assert (set(failed["set"]), len(failed), failed["accuracy"].isna().all()) == (
        {"first"},
        10,
        True,
    )
    assert [x[:13] for x in failed["error"][:4]] == [
        "ZeroDivisionE",
        "SystemExit: 3",
        "its process d",
        "it took over ",
    ]
    assert found.summary_frame().set_index("method")["n_sets"].to_dict() == dict.fromkeys(
        faults, 1
    ) | {"majority": 2}
    assert "hangs failed in 2 runs" in str(found) and "<b>" not in found.to_html()
    assert not multiprocessing.active_children()


def holding_a_lock():
    lock = threading.Lock()
    return lambda votes: lock and dsfast.aggregate(votes)


@pytest.fixture
def unimportable(monkeypatch):
    """A function that pickles by the name of a module which no other process can find."""
    module = types.ModuleType("made_on_the_spot")
    exec("import dsfast\ndef vote(votes): return dsfast.aggregate(votes)", vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    return module.vote


def test_a_timeout_without_a_fork(monkeypatch, unimportable):
    def hangs_on_three(votes):
        return time.sleep(600) if votes.n_classes == 3 else dsfast.aggregate(votes, "wawa")

    monkeypatch.setattr("dsfast._evaluation.benchmark._CAN_FORK", False)
    sets = {"first": crowd(5, 3), "second": lambda seed: crowd(seed)}
    found = dsfast.benchmark(sets, {"hangs": hangs_on_three}, timeout=2, n_seeds=1)
    assert found.run_frame()["error"].tolist() == ["it took over 2 seconds", "", "", ""]
    for method, why in [(holding_a_lock(), "lock"), (unimportable, "made_on_the_spot")]:
        with pytest.raises(TypeError, match=f"must be picklable.*{why}"):
            dsfast.benchmark(sets, {"mine": method}, timeout=2)
    assert not multiprocessing.active_children()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs a fork")
def test_what_does_not_pickle_goes_by_a_fork(unimportable):
    for method in (holding_a_lock(), unimportable):
        runs = dsfast.benchmark({"x": crowd()}, {"mine": method}, timeout=60).run_frame()
        assert runs["accuracy"][0] == scores(crowd(), "auto").accuracy


def test_the_other_process_has_the_same_instruction_set():
    def spy(votes):
        raise ValueError(dsfast.get_instruction_set())

    before = dsfast.get_instruction_set()
    for wanted in set(dsfast.available_instruction_sets()):
        dsfast.set_instruction_set(wanted)
        try:
            runs = dsfast.benchmark({"x": crowd()}, [spy], timeout=60, n_seeds=1).run_frame()
        finally:
            dsfast.set_instruction_set(before)
        assert runs["error"][0] == f"ValueError: {wanted}"


SCRIPT = """
import re, time, dsfast
print("begun", flush=True)
def mine(votes):
    print("called", flush=True)
    {}
    return dsfast.aggregate(votes)
sets = dict(x=dsfast.simulate.one_coin(50, 3, 1))
print(*dsfast.benchmark(sets, [mine], n_seeds=1, timeout=600).run_frame()["accuracy"])
"""


def test_a_script_needs_no_main_guard(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT.format(""))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (done.stdout.split(), done.stderr) == (["begun", "called", "1.0", "1.0"], "")


@pytest.mark.parametrize("hang", ["time.sleep(100)", "re.match('(a+)+b', 'a' * 32)"])
def test_the_other_process_ends_with_its_parent(hang, tmp_path):
    if hang.startswith("re") and sys.platform != "linux":
        pytest.skip("elsewhere a method that holds the GIL ends only when it lets go")
    (script := tmp_path / "script.py").write_text(SCRIPT.format(hang))
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as parent:
        assert [parent.stdout.readline() for _ in range(2)] == ["begun\n", "called\n"]
        parent.kill()
        parent.communicate(timeout=60)  # which waits for every process that shares the output


def test_no_method_wins_by_leaving_out_what_is_hard():
    def easy(votes):
        result = dsfast.aggregate(votes, "majority")
        return np.where(result.confidence == 1, result.labels, None)

    def flaky(votes, seed, audit):
        assert seed != 1
        return dsfast.aggregate(votes, audit=audit)

    found = dsfast.benchmark({"x": crowd}, [easy, flaky], metric="macro_f1")
    rows = found.summary_frame().set_index("method")
    assert np.isnan(rows["gain"]["easy"]) and rows["accuracy"]["easy"] < 0.5
    assert rows[["n_sets", "n_failed"]].to_numpy().tolist() == [[0, 0], [1, 1], [1, 0]]
    assert f"{100 * rows['macro_f1']['flaky']:.2f}*" in str(found)


@pytest.mark.parametrize(
    ("method", "truth", "doubt"),
    [
        ("auto", {7: 1, 5: 2}, ""),
        (lambda _: pd.Series([1, 2, 2]), {7: 1}, "default index"),
        (lambda _: {7: 1, 6: 1}, {7: 1}, "tasks that are not in the votes: 6"),
        (lambda _: [0, 1, 3], {7: 1}, "not their codes"),
    ],
)
def test_doubts_about_answers_are_shown(method, truth, doubt):
    votes = dsfast.LabelMatrix.from_triples([7, 5, 0], list("aaa"), [1, 2, 3], ordered=True)
    [note, _] = dsfast.benchmark({"x": (votes, truth)}, {"m": method}, n_seeds=1).run_frame()[
        "note"
    ]
    assert doubt in note and bool(doubt) == bool(note)


def test_a_truth_that_is_no_class_is_shown():
    found = dsfast.benchmark({"x": (parse("a=x | a=y"), {0: "x", 1: "NA"})})
    assert "'NA', which is not a class" in " ".join(str(found).split())


def test_a_partial_gets_the_seed_unless_it_has_one():
    free = partial(dsfast.aggregate, method="ebcc", n_restarts=1, max_iter=5)
    runs = dsfast.benchmark(
        {"x": crowd()}, {"free": free, "bound": partial(free, seed=7)}
    ).run_frame()
    assert runs.groupby("method")["log_loss"].nunique().to_dict() == {
        "bound": 1,
        "free": 3,
        "majority": 1,
    }


def test_even_the_baseline_may_fail():
    found = dsfast.benchmark({"x": crowd(0, 3)}, "auto", baseline="kos", labels_per_task=[2])
    assert np.isnan(found.summary_frame()["gain"]).all() and "kos failed" in found.to_html()
    nothing = dsfast.benchmark({"x": (parse("a=x"), {"0": "x"})})
    assert (
        "none of the tasks in the truth" in str(nothing)
        and "No method has a score" in nothing.to_html()
    )


@pytest.mark.filterwarnings("ignore:::crowdkit")
def test_crowd_kits_classes_enter_as_they_are():
    frame = crowd().votes.to_frame().astype(str)[::-1]
    truth = pd.Series(crowd().truth).astype(str).rename(str)
    methods = [
        aggregation.MajorityVote,
        aggregation.DawidSkene(n_iter=5),
        aggregation.MMSR(n_iter=5),
    ]
    rows = (
        dsfast.benchmark({"x": (frame, truth)}, methods, n_seeds=1).run_frame().set_index("method")
    )
    assert rows["accuracy"]["MajorityVote"] == rows["accuracy"]["majority"] and not any(
        rows["error"]
    )
    theirs = aggregation.DawidSkene(n_iter=5).fit_predict(frame)
    assert rows["accuracy"]["DawidSkene"] == pytest.approx((theirs == truth[theirs.index]).mean())
    assert (
        dsfast.compare(frame, truth, methods[1]).rows["DawidSkene"]["log_loss"]
        == rows["log_loss"]["DawidSkene"]
    )


def test_scores_enter_for_ordered_sets():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=100)
    cells = truth[:, None] + rng.normal(size=(100, 3))
    votes = dsfast.LabelMatrix.from_dense(cells, ordered=True)
    methods = {"mean": lambda _: cells.mean(axis=1), "ratings": "ratings"}
    found = dsfast.benchmark(
        {"x": (votes, pd.Series(truth))}, methods, baseline="mean", metric="rank_correlation"
    )
    by_mean, by_ratings = found.summary_frame()["rank_correlation"]
    assert by_mean == pytest.approx(stats.spearmanr(cells.mean(axis=1), truth)[0])
    assert dsfast.compare(votes, pd.Series(truth), methods).rows["ratings"][
        "rank_correlation"
    ] == pytest.approx(by_ratings)


@pytest.mark.parametrize(
    ("sets", "options", "message"),
    [
        ({}, {}, "no data sets"),
        ("absent", {}, "not a folder"),
        ({"x": parse("a=x")}, {}, "the set 'x': expected"),
        ([SETS, SETS], {}, "two sets are named"),
        (SETS, {"methods": ["best"]}, "method must be one of"),
        (SETS, {"baseline": "mine"}, "baseline must be one of"),
        (SETS, {"metric": "f1"}, "metric must be one of"),
        (SETS, {"labels_per_task": [0]}, "at least 1"),
    ],
)
def test_bad_arguments(sets, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dsfast.benchmark(sets, **options)


def test_a_folder_and_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name, ending in [("one", "csv"), ("two", "csv.gz"), ("old/three", "csv")]:
        (folder := Path("data", name)).mkdir(parents=True)
        crowd().votes.to_frame().to_csv(folder / f"labels.{ending}", index=False)
        pd.Series(1.0 * crowd().truth, name="truth").rename_axis("item").to_csv(
            folder / "truth.csv"
        )
    Path("data/sets.csv").write_text("name,kind,family,ordered\none,people,x,True\ntwo,judges,,\n")
    sets = dsfast.read_sets("data")
    assert list(sets) == ["old/three", "people/x/one", "judges/two/two"]
    assert [votes.ordered for votes, _ in sets.values()] == [False, True, False]
    Path("my_method.py").write_text(
        "def zeros(votes):\n    return votes.classes[[0] * votes.n_tasks]\n"
    )
    line = "benchmark data --projects --sets 'one,two,panel/copies 95:5'"
    line += " --methods auto,my_method.py:zeros"
    assert (
        main(shlex.split(f"{line} --n-seeds 1 -o b.html --run-table r.csv --summary-table s.csv"))
        == 0
    )
    assert "3 methods on 3 sets in 3 families" in capsys.readouterr().out
    runs = pd.read_csv("r.csv").set_index(["set", "method"])["accuracy"]
    assert runs["people/x/one", "auto"] == pytest.approx(scores(crowd(), "auto").accuracy)
    assert runs["panel/copies 95:5", "zeros"] == pytest.approx(0.95, abs=0.02)
    assert len(pd.read_csv("s.csv")) == 9 and "judges" in Path("b.html").read_text()
    for wrong in (
        "benchmark",
        "benchmark data --sets four",
        "benchmark data --methods absent:f",
        "benchmark data --run-table data/one/truth.csv",
    ):
        assert main(wrong.split()) == 2


def test_everything_shows_in_a_notebook_and_text_stays_text():
    evil = "<script>"
    votes = parse(" | ".join([f"a={evil} b={evil} {evil}=x", "a=x b=x"] * 20))
    result, questions = dsfast.aggregate(votes), {evil: votes}
    results = dsfast.aggregate_questions(questions)
    for shown in (
        result,
        result.model.predict(votes),
        results,
        dsfast.diagnose(votes, result),
        dsfast.diagnose_questions(questions, results),
        dsfast.compare(votes, methods={evil: "auto"}),
        dsfast.benchmark({evil: (votes, {0: "x"})}),
    ):
        page = shown._repr_html_()
        inner = html.unescape(page) if page.startswith("<iframe") else page
        assert "<table>" in inner and evil not in inner and html.escape(evil) in inner
    assert (
        "And 30 more rows" in result._repr_html_()
        and "alpha" in dsfast.agreement(votes)._repr_html_()
    )
