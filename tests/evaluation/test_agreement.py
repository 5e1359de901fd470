"""The agreement coefficients, against published examples and their definitions."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from helpers import columns_of, parse, random_votes
from numpy.testing import assert_allclose

import dsfast
from dsfast import LabelMatrix

# Krippendorff, "Computing Krippendorff's alpha-reliability" (2011): four observers, twelve units.
KRIPPENDORFF = LabelMatrix.from_dense(
    np.array(
        [list(row) for row in ("123321412...", "1233224125.3", ".3332342251.", "12332441251.")]
    ).T,
    missing=".",
)
# The usual worked example of Fleiss' kappa: the votes of 14 raters on ten subjects.
FLEISS = [
    [0, 0, 0, 0, 14], [0, 2, 6, 4, 2], [0, 0, 3, 5, 6], [0, 3, 9, 2, 0], [2, 2, 8, 1, 1],
    [7, 7, 0, 0, 0], [3, 2, 6, 3, 0], [2, 5, 3, 2, 2], [6, 5, 2, 1, 0], [0, 2, 2, 3, 7],
]  # fmt: skip


@pytest.mark.parametrize(
    ("level", "alpha"), [("nominal", 0.743), ("ordinal", 0.815), ("interval", 0.849)]
)
def test_krippendorffs_example(level, alpha):
    found = dsfast.agreement(KRIPPENDORFF, level)
    assert round(found.alpha, 3) == alpha
    assert (found.n_tasks, found.n_labels) == (11, 40)
    assert_allclose(
        [found.observed, found.fleiss_kappa, found.ac1], [9 / 11, 0.76117, 0.77544], atol=5e-6
    )


def test_fleiss_example():
    found = dsfast.agreement(LabelMatrix.from_dense([np.arange(5).repeat(row) for row in FLEISS]))
    assert (round(found.observed, 3), round(found.fleiss_kappa, 3)) == (0.378, 0.210)


def alpha_by_definition(tasks, values, level):
    rows = [row for task in set(tasks) if len(row := values[tasks == task]) > 1]
    pool = np.concatenate(rows)

    def distance(a, b):
        between = ((pool >= min(a, b)) & (pool <= max(a, b))).sum()
        ranks = between - ((pool == a).sum() + (pool == b).sum()) / 2
        return {"nominal": a != b, "ordinal": ranks**2, "interval": (a - b) ** 2}[level]

    within = sum(distance(*x) / (len(row) - 1) for row in rows for x in permutations(row, 2))
    sizes = dict(zip(*np.unique(pool, return_counts=True), strict=True))
    between = sum(distance(a, b) * sizes[a] * sizes[b] for a, b in permutations(sizes, 2))
    return 1 - (len(pool) - 1) * within / between


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
@pytest.mark.parametrize("seed", range(4))
def test_alpha_is_its_definition(level, seed):
    tasks, workers, labels = columns_of(random_votes(seed, 2 + 3 * seed))
    values = 1e9 + labels**2 / 4  # uneven, and far from 0
    found = dsfast.agreement(LabelMatrix.from_triples(tasks, workers, values), level)
    first = np.unique([tasks, workers], axis=1, return_index=True)[1]
    tasks, values = tasks[first], values[first]
    assert found.alpha == pytest.approx(alpha_by_definition(tasks, values, level), abs=1e-12)
    assert found.alpha_low < found.alpha < found.alpha_high
    by_class = [alpha_by_definition(tasks, 1 * (values == x), "nominal") for x in np.unique(values)]
    assert_allclose(found.class_frame()["alpha"], by_class, atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_cohens_kappa_is_its_definition(seed):
    tasks, workers, labels = columns_of(random_votes(seed, 6, n_tasks=200, n_workers=5))
    frame = pd.DataFrame({"task": tasks, "worker": workers, "label": 10 - labels**1.5})
    found = dsfast.agreement(frame, "interval").pair_frame()
    wide = frame.drop_duplicates(["task", "worker"]).pivot(index="task", columns="worker")["label"]
    assert {frozenset(x) for x in found[["first", "second"]].to_numpy()} == set(
        map(frozenset, combinations(range(5), 2))
    )
    for pair in found.itertuples():
        a, b = wide[[pair.first, pair.second]].dropna().to_numpy().T
        gaps, by_chance = abs(a - b), abs(a[:, None] - b)
        kappas = [1 - f(gaps).mean() / f(by_chance).mean() for f in (np.sign, abs, np.square)]
        assert_allclose(pair[3:8], [len(a), (a == b).mean(), *kappas], atol=1e-12)
    busy = dsfast.agreement(frame).pair_frame(min_shared=int(found["n_shared"].max()))
    assert 0 < len(busy) < len(found) and "linear_kappa" not in busy


def test_counts_stand_for_rows():
    rows, counts = np.array([[1, 1, 2], [2, 2, -1], [3, 1, 3], [-1, 2, -1]]), [30, 12, 5, 7]
    counted = dsfast.agreement(LabelMatrix.from_dense(rows, counts=counts), "ordinal")
    tasks, workers = np.nonzero((cells := rows.repeat(counts, axis=0)) > 0)
    order = np.argsort(workers, kind="stable")
    plain = LabelMatrix.from_triples(tasks[order], workers[order], cells[tasks, workers][order])
    for table in ("to_frame", "class_frame", "pair_frame"):
        pd.testing.assert_frame_equal(
            *(getattr(x, table)() for x in (counted, dsfast.agreement(plain, "ordinal")))
        )


def test_a_common_class_is_no_sign_of_guessing():
    votes = parse(" | ".join(["a=ok b=ok"] * 96 + ["a=ok b=bad", "a=bad b=ok"] * 2))
    found, report = dsfast.agreement(votes), dsfast.diagnose(votes, dsfast.aggregate(votes))
    assert_allclose([found.observed, found.ac1, found.alpha], [0.96, 0.958, -0.015], atol=1e-3)
    assert found.alpha_high > 0.4 and "98% of the labels are 'ok'" in found.notes[0]
    assert not report.warnings
    assert all("0.96" in shown and "ac1" in shown for shown in (str(report), report.to_html()))


@pytest.mark.parametrize(
    ("votes", "undefined", "why"),
    [
        (LabelMatrix.from_triples([], [], []), 4, "No task has two labels"),
        (parse("a=1 | b=2"), 4, "No task has two labels"),
        (parse("a=1 b=1 | a=1 b=1"), 3, "Every label on the tasks with two labels or more is '1'"),
        (parse("a=1 b=1 | a=1 b=1", classes=["1", "2"]), 2, "are undefined: alpha, fleiss_kappa."),
        (parse("a=1 b=1 | a=1 b=1 | a=2"), 1, "are undefined: alpha."),
        (parse("a=1 b=2"), 0, "only one task"),
        (parse("a=1 a=1 b=2 | a=2 b=2"), 0, "In 1 case, a worker labelled the same task"),
    ],
)
@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
def test_an_undefined_figure_says_why(votes, undefined, why, level):
    found = dsfast.agreement(votes, level)
    assert found.to_frame()["value"].isna().sum() == undefined
    assert why in " ".join(str(found).split()) and all(note.code for note in found.notes)
    pairs = found.pair_frame()
    assert (pairs["kappa"].isna() == (pairs["note"] != "")).all()


def test_perfect_agreement_on_few_tasks_is_not_certain():
    found = dsfast.agreement(LabelMatrix.from_dense([[0, 0], [1, 1]], counts=[10, 10]))
    assert (found.alpha, found.alpha_high) == (1, 1) and 0.5 < found.alpha_low < 0.8


def test_intervals_cover():
    def draw(n_tasks, seed):
        return dsfast.agreement(
            dsfast.simulate.one_coin(n_tasks, 3, 0.8, n_classes=3, seed=seed).votes
        )

    true = (0.66 - 1 / 3) / (2 / 3)  # two labels are the same with 0.8² + 2 x 0.1²
    found = [draw(150, seed) for seed in range(300)]
    assert 0.92 < np.mean([x.alpha_low < true < x.alpha_high for x in found]) < 0.985


def ticks(rng, n_tasks, n_options, common, tied):
    """Three workers who err on a tenth. With the chance `tied`, all the options go together."""

    def uniform(*shape):
        alike, apart = rng.random((2, *shape, 1)), rng.random((*shape, n_options))
        return np.where(alike[0] < tied, alike[1], apart)

    said = (uniform(n_tasks, 1) < common) ^ (uniform(n_tasks, 3) < 0.1)
    answers = [np.flatnonzero(row).tolist() for row in said.reshape(-1, n_options)]
    tasks, workers = np.divmod(np.arange(3 * n_tasks), 3)
    return LabelMatrix.from_multi_select(tasks, workers, answers, list(range(n_options)))


@pytest.mark.parametrize(
    ("n_tasks", "common", "tied"), [(100, 0.3, 0), (100, 0.3, 0.8), (20, 0.05, 1)]
)
def test_intervals_cover_on_multi_select(n_tasks, common, tied):
    rng, yes = np.random.default_rng(0), 0.9 * common + 0.1 * (1 - common)
    true = 1 - 0.18 / (2 * yes * (1 - yes))
    found = [dsfast.agreement(ticks(rng, n_tasks, 6, common, tied)) for _ in range(300)]
    covered = np.mean([x.alpha_low < true < x.alpha_high for x in found])
    assert 0.92 < covered <= (0.985 if n_tasks == 100 else 1)


def test_options_that_repeat_one_another_add_no_evidence():
    one = ticks(np.random.default_rng(0), 200, 1, 0.3, 1)
    task, worker, label = columns_of(one)
    five = LabelMatrix.from_multi_select(task, worker, [list("abcde") * int(x) for x in label])
    alone, together = (dsfast.agreement(x) for x in (one, five))
    assert_allclose(*(x.to_frame().iloc[:, 1:] for x in (alone, together)), atol=1e-3)
    assert "on 200 tasks" in str(together)
    lone = dsfast.agreement(five.subset([0]))
    assert np.isnan(lone.observed_low) and lone.notes[-1].code == "one_shared_task"


def test_a_level_needs_an_order():
    votes = parse("a=low b=mid | a=high b=high | a=low b=low")
    with pytest.raises(ValueError, match="Declare the classes from low to high"):
        dsfast.agreement(votes, "ordinal")
    with pytest.raises(ValueError, match="level must be one of"):
        dsfast.agreement(votes, "ratio")
    graded = parse(
        "a=low b=mid | a=high b=high | a=low b=low", classes=["low", "mid", "high"], ordered=True
    )
    numbered = dsfast.agreement(parse("a=2 b=9 | a=10 b=10 | a=2 b=2"), "ordinal")
    assert dsfast.agreement(graded).alpha == pytest.approx(numbered.alpha)


def test_many_workers_and_classes_need_no_table():
    rows = np.arange(300_000)
    found = dsfast.agreement(LabelMatrix.from_triples(rows // 2, rows, rows // 2), "interval")
    assert (found.alpha, len(found.pair_frame())) == (1, 150_000)
    with pytest.raises(ValueError, match="Raise min_shared"):
        dsfast.agreement(LabelMatrix.from_triples(0 * rows, rows, rows % 2)).pair_frame()


def test_the_report_gives_ratings_their_level():
    rng = np.random.default_rng(0)
    cells = (rng.normal(3, 1, (300, 1)) + rng.normal(0, 0.8, (300, 4))).round().clip(1, 5)
    plain, ordered = (LabelMatrix.from_dense(cells, ordered=x) for x in (False, True))
    unsure, sure = (dsfast.diagnose(x, dsfast.aggregate(x)) for x in (plain, ordered))
    alpha = dsfast.agreement(plain, "ordinal").alpha
    assert sure.agreement.alpha == unsure.ordinal_alpha == alpha > sure.alpha + 0.3
    assert all(f"{alpha:.2f}" in str(x) and "ordinal" in x.to_html() for x in (unsure, sure))
    assert "--ordered" in str(unsure) and "--ordered" not in str(sure)


def test_a_workers_agreement_with_themself_is_none():
    columns = columns_of(dsfast.simulate.one_coin(2000, 3, 0.5).votes)
    once, twice = (dsfast.agreement(LabelMatrix.from_triples(*np.tile(columns, n))) for n in (1, 2))
    assert twice.alpha == once.alpha == pytest.approx(0, abs=0.03)
    assert twice.notes[-1].startswith("In 6,000 cases, a worker labelled the same task")


def test_nameless_votes_come_from_different_people():
    tasks, _, labels = columns_of(named := dsfast.simulate.one_coin(200, 3, 0.8).votes)
    nameless = dsfast.agreement(LabelMatrix.from_triples(tasks, ["(unknown)"] * 600, labels))
    assert (nameless.alpha, nameless.notes) == (dsfast.agreement(named).alpha, ())
