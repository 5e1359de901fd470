"""Scores, comparisons and benchmarks on counts, ratings and multi-select, with gold and audits."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from crowdkit import aggregation

import dsfast
from dsfast import LabelMatrix

ROWS, COUNTS = np.array([[1, 1, 1], [1, 1, 2], [2, 2, 2], [2, 1, 1]]), [900, 40, 55, 5]
GRADES = np.array([[1, 1, 2], [2, 3, 3], [5, 4, 4], [3, 3, -1], [4, 5, 5], [1, 2, 5], [-1, -1, -1]])
CASES = {
    "classes": (ROWS, COUNTS, [1, 1, 2, 2], False),
    "ratings": (GRADES, [30, 5, 11, 2, 17, 0, 4], [1.2, 3.6, 2.4, 3, 4.9, 1, 2], True),
}


@pytest.fixture(params=CASES)
def twins(request):
    """The votes and the truth with counts, and with each row repeated instead."""
    rows, counts, truth, ordered = CASES[request.param]
    options = {"missing": -1, "ordered": ordered}
    repeated = LabelMatrix.from_dense(rows.repeat(counts, axis=0), **options)
    return (
        (LabelMatrix.from_dense(rows, counts=counts, **options), dict(enumerate(truth))),
        (repeated, dict(enumerate(np.repeat(truth, counts).tolist()))),
    )


def assert_same(first, second, but=("seconds",)):
    pd.testing.assert_frame_equal(*(x.drop(columns=list(but)) for x in (first, second)), atol=1e-6)


def test_a_counted_row_weighs_as_its_tasks():
    votes, truth = LabelMatrix.from_dense(ROWS, counts=COUNTS), {0: 1, 1: 1, 2: 2, 3: 2}
    assert dsfast.compare(votes, truth, "majority").rows["majority"]["accuracy"] == 0.995
    assert dsfast.evaluate(dsfast.aggregate(votes, "majority"), truth).accuracy == 0.995


def test_evaluate_on_counts(twins):
    def scores(votes, truth):
        result, truth = dsfast.aggregate(votes), truth | {"elsewhere": 1}
        kinds = result, result.model.predict(votes), result.proba
        return [astuple(dsfast.evaluate(x, truth, votes=votes)) for x in kinds]

    for counted, repeated in zip(*(scores(*each) for each in twins), strict=True):
        assert counted == pytest.approx(repeated, abs=1e-6) and counted[1] < 1


@pytest.mark.filterwarnings("ignore:::crowdkit")
@pytest.mark.parametrize("has_truth", [True, False])
def test_compare_on_counts(twins, has_truth):
    def first_label(votes):
        return votes.to_frame().groupby("task")["label"].first().to_dict()

    methods = ["auto", "majority", "ratings", first_label, aggregation.DawidSkene(n_iter=3)]
    assert_same(
        *(dsfast.compare(x, y if has_truth else None, methods).to_frame() for x, y in twins)
    )


def test_benchmark_on_counts(twins):
    options = {"labels_per_task": [1, 2], "audit_sizes": [20], "n_seeds": 2}
    found = [dsfast.benchmark({"x": each}, ["auto", "ratings"], **options) for each in twins]
    assert not any(found[0].run_frame()["error"])
    for table in ("run_frame", "summary_frame", "curve_frame"):
        assert_same(*(getattr(x, table)() for x in found))


@pytest.mark.parametrize(("top", "ordered"), [(5, True), (20, False)])
def test_an_audit_of_ratings_keeps_truths_between_the_classes(top, ordered):
    def spy(votes, audit):
        audits.append(audit or {})
        return dsfast.aggregate(votes, "ratings", audit=audit)

    audits, rng = [], np.random.default_rng(0)
    truth = rng.uniform(1, top, 100)
    cells = (truth[:, None] + rng.normal(0, 0.5, (100, 3))).round().clip(1, top)
    sets = {"x": (LabelMatrix.from_dense(cells, ordered=ordered), dict(enumerate(truth)))}
    found = dsfast.benchmark(sets, [spy], baseline="spy", audit_sizes=[30], n_seeds=1)
    assert not any(found.run_frame()["error"])
    assert len(audits[-1]) == 30 and all(x == round(truth[at]) for at, x in audits[-1].items())


TICKS = LabelMatrix.from_multi_select(
    [1, 1, 1, 2, 2, 2], list("abcabc"), [["x"], ["x", "y"], ["x"], ["y"], ["y", "z"], ["z"]]
)
SETS = {1: {"x"}, 2: ["y"]}  # The vote also takes z for the second, so 5 of 6 options are right.


def test_multi_select_takes_a_truth_of_sets():
    selection = dsfast.aggregate_questions({"q": TICKS}, "majority")["q"]
    by_option = {(task, x): x in SETS[task] for task in SETS for x in "xyz"}
    expected = dsfast.evaluate(selection.result, by_option)
    assert expected.accuracy == 5 / 6
    for answers in (selection, selection.result, selection.result.proba):
        for truth in (SETS, pd.Series(SETS), {1: "x", 2: "y", 3: None}):
            assert astuple(dsfast.evaluate(answers, truth, votes=TICKS)) == astuple(expected)
    methods = {"ours": "majority", "selection": lambda _: selection, "sets": lambda _: SETS}
    rows = dsfast.compare(TICKS, SETS, methods).rows
    assert [row["accuracy"] for row in rows.values()] == [5 / 6, 5 / 6, 1]
    with pytest.raises(ValueError, match=r"'w'.* not among"):
        dsfast.evaluate(selection, {1: {"w"}})


def test_gold_on_multi_select_is_scored_as_given():
    selection = dsfast.aggregate_questions({"q": TICKS}, "majority", gold={"q": {2: {"y"}}})["q"]
    assert dsfast.evaluate(selection, SETS).accuracy == 1


def test_benchmark_takes_a_tasks_options_as_one_unit():
    def spy(votes, audit):
        audits.append(audit or {})
        return dsfast.aggregate(votes, "wawa", audit=audit)

    audits, crowd = [], dsfast.simulate.one_coin(200, 4, [0.95, 0.9, 0.6, 0.6])
    task, worker, label = crowd.votes.to_frame().to_numpy().T
    answers = [list("abc") * int(x) for x in label]  # three options that say one thing
    truth = {at: set("abc" * int(x)) for at, x in enumerate(crowd.truth)}
    sets = {"plain": crowd, "ticks": (LabelMatrix.from_multi_select(task, worker, answers), truth)}
    found = dsfast.benchmark(sets, [spy], labels_per_task=[2], audit_sizes=[40], n_seeds=1)
    plain, ticks = found.summary_frame("set").query("method == 'spy'").itertuples()
    assert plain.gain > 0 and not any(found.run_frame()["error"])
    assert (ticks.gain_low, ticks.gain_high) == pytest.approx((plain.gain_low, plain.gain_high))
    assert set(audits[-1]) == {(task, x) for task in audits[3] for x in "abc"}


def test_a_folder_holds_a_multi_select_set(tmp_path):
    (tmp_path / "sets.csv").write_text(f"name,question\n{tmp_path.name},label\n")
    (tmp_path / "labels.csv").write_text(
        "task,worker,label\n1,a,x\n1,b,x;y\n1,c,x\n2,a,y\n2,b,y;z\n2,c,z\n"
    )
    (tmp_path / "truth.csv").write_text("task,truth\n1,x;y\n2,z;y\n")
    assert set(dsfast.benchmark(tmp_path, "majority").run_frame()["accuracy"]) == {5 / 6}


def test_escapes_in_names_are_shown_as_text():
    evil = "\x1b[2J\n"
    votes = LabelMatrix.from_dense([[evil, evil]] * 20 + [[evil, "x"]])
    sets = {f"{evil}/{evil}/{evil}": (votes, {0: evil}), "other": (votes, {0: "x"})}
    for shown in (
        dsfast.agreement(votes),
        dsfast.compare(votes, methods={evil: "auto"}),
        dsfast.benchmark(sets, {evil: "auto", evil * 2: lambda _: 1 / 0}, labels_per_task=[1]),
    ):
        for text in (str(shown), shown._repr_html_()):
            assert "\x1b" not in text and r"\x1b[2J\n" in text


def test_scores_show_as_a_table():
    scores = dsfast.evaluate([[0.9, 0.1], [0.6, 0.4]], [0, 1])
    assert str(scores).splitlines()[1].split() == ["accuracy", "0.5000"]
    assert "0.5000</td>" in scores._repr_html_() and "rank" not in str(scores)
