"""An audit by group gives each group's figures and differences, whatever the judges favour."""

import io
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, audit_of, classifier_of, columns_of, favoured, random_triples
from numpy.testing import assert_allclose, assert_array_equal

import dsfast
from dsfast import LabelMatrix, reference, simulate
from dsfast.errors import InputError, InputTypeError

pytestmark = pytest.mark.filterwarnings("error")
ENDS = "", "_low", "_high"


def audited(votes, truth, groups, size=200, seed=0, method="auto", **options):
    checked = audit_of(votes, truth, size, seed, groups)
    return dsfast.aggregate(votes, method, audit=checked, groups=groups, **options)


def ends(of, name="shares"):
    return np.array([getattr(of, name + end) for end in ENDS], float)


def holds(of, value, name="shares"):
    _, low, high = ends(of, name).reshape(3, -1)[:, -1]
    return low <= value <= high


def graded(n_tasks=800):
    """Three judges, who give the second system a grade more than it deserves."""
    rng, group = np.random.default_rng(0), np.arange(n_tasks) % 2
    truth = rng.normal(3.4 - 0.5 * group).round().clip(1, 5).astype(int)
    given = rng.normal((truth + group)[:, None], 0.6, (n_tasks, 3)).round().clip(1, 5).astype(int)
    return LabelMatrix.from_dense(given, ordered=True), truth, dict(enumerate(group.tolist()))


def test_the_intervals_hold_where_the_judges_favour_the_worse_system():
    votes, truth, groups = favoured()
    a, b, covered, widths = truth[:1000].mean(), truth[1000:].mean(), [], []
    assert dsfast.aggregate(votes).labels[1000:].mean() > 0.75 > a > b
    for seed in range(200):
        audit = audited(votes, truth, groups, seed=seed).audit
        figures = audit, *audit.groups.values(), audit.difference("A", "B")
        covered.append(list(map(holds, figures, [truth.mean(), a, b, a - b])))
        widths.append(np.ptp(ends(figures[-1])[:, 1]))
    assert np.mean(covered, axis=0).min() > 0.92 and np.mean(covered) < 0.98
    assert np.mean(widths) < 0.75 * 2 * 1.96 * np.sqrt(0.5 / 100)


def test_the_correction_knows_the_groups():
    votes, truth, groups = favoured(share_errors=False)
    gains, rates = [], []
    for seed in range(20):
        result = audited(votes, truth, groups, seed=seed)
        pooled = dsfast.aggregate(votes, audit=audit_of(votes, truth, 200, seed, groups))
        gains.append((result.labels == truth).mean() - (pooled.labels == truth).mean())
        rates.append(result.proba[:, 1].reshape(2, -1).mean(axis=1))
    assert np.mean(gains) > 0.02
    assert_allclose(np.mean(rates, axis=0), truth.reshape(2, -1).mean(axis=1), atol=0.02)


def test_mean_scores_and_their_difference_hold():
    votes, truth, groups = graded()
    a, b, covered = truth[::2].mean(), truth[1::2].mean(), []
    for seed in range(100):
        audit = audited(votes, truth, groups, 120, seed).audit
        figures = audit, *audit.groups.values(), audit.difference(0, 1)
        covered.append(list(map(partial(holds, name="score"), figures, [(a + b) / 2, a, b, a - b])))
    assert np.mean(covered, axis=0).min() >= 0.9 and figures[-1].score_low > 0
    assert audited(*favoured()).audit.score is None


def test_a_mean_score_takes_the_checked_numbers_as_they_are():
    votes, _, groups = graded(40)
    numbers = np.linspace(1.2, 4.6, 40)
    gold, audit = (dict(list(enumerate(numbers))[at]) for at in (slice(6), slice(6, None)))
    found = dsfast.aggregate(votes, "ratings", gold=gold, audit=audit, groups=groups).audit
    assert_allclose(ends(found.groups[1], "score"), numbers[1::2].mean())
    assert_allclose(ends(found.difference(0, 1), "score"), numbers[0] - numbers[1])


def test_a_mean_score_allows_for_a_large_miss_that_the_sample_lacks():
    rng, groups = np.random.default_rng(1), {task: task % 2 for task in range(4000)}
    given = rng.integers(3, 5, 4000)
    truth = np.where(rng.random(4000) < 0.01, 0, given)
    votes = LabelMatrix.from_dense(given[:, None], classes=range(5), ordered=True)
    audits = (audited(votes, truth, groups, 200, seed, "majority").audit for seed in range(60))
    assert np.mean([holds(x.groups[0], truth[::2].mean(), "score") for x in audits]) > 0.9


def test_rows_with_counts_keep_their_checked_numbers():
    grades, groups = np.array([1, 2, 3, 4] * 2), {task: task // 4 for task in range(8)}
    votes = LabelMatrix.from_dense(grades[:, None].repeat(3, 1), counts=[500] * 8, ordered=True)
    drawn = dsfast.draw_audit(votes, 200, groups=groups)
    checked = pd.Series(grades[drawn] + 0.4, drawn)
    audit = dsfast.aggregate(votes, "ratings", audit=checked, groups=groups).audit
    assert audit.score == pytest.approx(2.9, abs=0.02)


def test_the_whole_is_the_mean_of_groups_that_stand_alone():
    votes, truth, groups = favoured()
    audit = audited(votes, truth, groups, 30).audit
    assert_allclose(audit.shares, np.mean([x.shares for x in audit.groups.values()], axis=0))


def test_the_size_needed_allows_for_the_gold_that_would_be_drawn():
    votes, truth, groups = favoured()
    gold = {task: truth[task] for task in [*range(1000), *range(1000, 2000, 2)]}
    size = audited(votes, truth, groups, gold=gold).audit.groups["B"].size_needed(0.05)
    found = audited(votes, truth, groups, size, gold=gold).audit.groups
    assert np.ptp(ends(found["B"])[:, 1]) == pytest.approx(0.05, rel=0.15)
    assert_allclose(ends(found["A"])[:, 1], truth[:1000].mean())


def test_a_model_of_one_class_takes_its_groups():
    votes, groups = LabelMatrix.from_dense([["x", "x"]] * 4), dict(enumerate("aabb"))
    model = dsfast.aggregate(votes, audit={0: "x", 2: "x"}, groups=groups).model
    assert model.predict(votes, groups=groups).labels.tolist() == ["x"] * 4
    assert model.predict_one([0], ["x"], group="a").label == "x"


def assert_matches_reference(votes, truth, groups, size, method="auto"):
    options = {"audit": audit_of(votes, truth, size, 0, groups), "groups": groups}
    found, twin = (each.aggregate(votes, method, **options) for each in (dsfast, reference))
    assert_allclose(found.proba, twin.proba, atol=1e-4)
    assert_allclose(found.accuracy, twin.accuracy, atol=1e-4)
    ours, theirs = ([x, *x.groups.values(), x.difference(1, 0)] for x in (found.audit, twin.audit))
    for one, other in zip(ours, theirs, strict=True):
        for name in ["shares", "score"] + ["accuracy"] * hasattr(other, "accuracy"):
            assert_allclose(ends(one, name), ends(other, name), atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [4, 39, 50])
def test_the_reference_agrees(method, size):
    *columns, truth = random_triples(0, 3, n_tasks=120)
    groups = {task: min(task // 45, 2 if size < 20 else 1) for task in range(120)}
    assert_matches_reference(LabelMatrix.from_triples(*columns), truth, groups, size, method)


def test_the_reference_agrees_on_scores_and_on_many_classes():
    assert_matches_reference(*graded(150), 50)
    *columns, truth = random_triples(0, 33, n_tasks=60)
    votes = LabelMatrix.from_triples(*columns, classes=range(33))
    assert_matches_reference(votes, truth, {task: task % 2 for task in range(60)}, 7)


@pytest.mark.parametrize("n_checked", [0, 1, 3, 10])
def test_a_group_with_few_checks_borrows_nothing(n_checked):
    crowd = simulate.one_coin(2000, 5, 0.99)
    groups = {task: "old" if task < 1000 else "new" for task in range(2000)}
    tasks = dsfast.draw_audit(crowd.votes, 600, groups=groups)
    tasks = [*tasks[tasks < 1000], *tasks[tasks >= 1000][:n_checked]]
    checked = {task: crowd.truth[task] for task in tasks}
    audit = dsfast.aggregate(crowd.votes, audit=checked, groups=groups).audit
    old, new = (np.ptp(ends(audit.groups[name])[:, 1]) for name in ("old", "new"))
    assert old < 0.02 and new > {0: 0.999, 1: 0.75, 3: 0.55, 10: 0.27}[n_checked]
    assert audit.groups["new"].size == n_checked
    assert np.ptp(ends(audit.difference("new", "old"))[:, 1]) >= new
    assert np.ptp(ends(audit)[:, 1]) > (0.499 if not n_checked else 0.08)


def test_no_interval_is_wider_than_that_of_the_audit_alone():
    crowd = simulate.one_coin(3000, 3, 0.55, class_prior=[0.1, 0.9])
    groups = {task: task % 3 for task in range(3000)}
    for seed in range(30):
        checked = pd.Series(audit_of(crowd.votes, crowd.truth, 90, seed, groups))
        audit = dsfast.aggregate(crowd.votes, audit=checked, groups=groups).audit
        for name, share in checked.groupby(checked.index % 3).mean().items():
            wilson = 2 * 1.96 * np.sqrt(30 * share * (1 - share) + 1.96**2 / 4) / (30 + 1.96**2)
            assert np.ptp(ends(audit.groups[name])[:, 1]) <= wilson


def test_the_whole_weighs_the_groups_by_their_tasks_and_not_their_checks():
    votes, truth, _ = favoured(rates=(0.9, 0.2))
    votes, truth = votes.subset(range(1150)), truth[:1150]
    groups = {task: task >= 1000 for task in range(5000)}  # more tasks than the votes have
    audit = audited(votes, truth, groups).audit
    assert [own.size for own in audit.groups.values()] == [100, 100]
    assert holds(audit, truth.mean()) and audit.shares_low[1] > 0.75


@pytest.mark.parametrize("of", ["shares", "score"])
def test_an_audit_of_the_size_needed_gives_the_difference_that_width(of):
    votes, truth, groups = graded(3000)
    size = audited(votes, truth, groups).audit.difference(0, 1).size_needed(0.14, of)
    width = np.ptp(ends(audited(votes, truth, groups, size).audit.difference(0, 1), of), axis=0)
    assert size > 200 and width.max() == pytest.approx(0.14, rel=0.15)


def test_the_groups_take_turns_and_a_new_one_changes_no_other():
    votes, _, groups = favoured()
    groups |= dict.fromkeys(range(1990, 2000), "0")
    both = dsfast.draw_audit(votes.subset(range(1990)), 100, groups=groups)
    more = dsfast.draw_audit(votes, 130, groups=groups)
    assert [groups[task] for task in more[:33]] == [*"0AB" * 10, *"ABA"]
    assert_array_equal(more[more < 1990][:100], both)
    assert_array_equal(dsfast.draw_audit(votes, 7, groups=pd.Series(groups)), more[:7])
    assert sorted(dsfast.draw_audit(votes, 2000, groups=groups)) == list(range(2000))
    drawn = dsfast.draw_audit(votes, 200, groups=favoured()[2])
    assert len({*drawn[::2]} & {*drawn[1::2] - 1000}) < 25  # not the same prompts for both


@pytest.mark.parametrize("accuracy", [0.7, 0.95])
def test_an_earlier_batchs_audit_is_refused_or_right_by_batch(accuracy):
    """The votes on the later tasks may look just like those on the earlier."""
    rng, is_late = np.random.default_rng(0), np.arange(4000) >= 2000
    seen = rng.random(4000) < 0.65
    truth = (seen & (~is_late | (rng.random(4000) < 0.65))).astype(int)
    right = rng.random((4000, 3)) < np.where(is_late, accuracy, 0.95)[:, None]
    votes = LabelMatrix.from_dense((seen[:, None] == right).astype(int))
    checked = audit_of(votes.subset(range(2000)), truth, 200)
    with pytest.raises(InputError, match=r"not a random sample.*gold.*groups"):
        dsfast.aggregate(votes, audit=checked)
    audit = dsfast.aggregate(votes, audit=checked, groups=dict(enumerate(is_late))).audit
    assert holds(audit, truth.mean()) and holds(audit.groups[False], truth[:2000].mean())
    assert ends(audit.groups[True])[1:, 1].tolist() == [0, 1]


def test_a_group_whose_sample_was_picked_is_named():
    votes, truth, groups = favoured()
    checked = audit_of(votes, truth, 300, 0, groups)
    checked = {task: label for task, label in checked.items() if task >= 1000 or label}
    with pytest.raises(InputError, match="not a random sample of the group 'A': its mix"):
        dsfast.aggregate(votes, audit=checked, groups=groups)


@pytest.mark.parametrize("method", ["auto", "majority"])
@pytest.mark.parametrize("has_groups", [False, True])
def test_no_name_changes_the_answers(method, has_groups):
    votes, truth, groups = favoured()
    checked, groups = audit_of(votes, truth, 200), groups if has_groups else None
    result = dsfast.aggregate(votes, method, audit=checked, groups=groups)
    new = [f"t{x}" for x in np.random.default_rng(0).permutation(2000)]
    tasks, workers, labels = columns_of(votes)
    workers = [9 - x for x in workers] if method == "auto" else workers  # a vote has ties
    other = dsfast.aggregate(
        LabelMatrix.from_triples([new[task] for task in tasks], workers, labels),
        method,
        audit={new[task]: label for task, label in checked.items()},
        groups=groups and {new[task]: -ord(group) for task, group in groups.items()},
    )
    assert_allclose(other.proba, result.proba, atol=1e-6)
    assert_allclose(ends(other.audit), ends(result.audit), atol=1e-6)


def test_a_model_applies_the_correction_of_a_group_that_it_is_given():
    votes, truth, groups = favoured()
    result, file = audited(votes, truth, groups, method="majority"), io.BytesIO()
    result.model.save(file)
    others = result.confidence < 1
    batch = {"task": [0], "worker": ["new"], "label": [1]}
    for model in (
        result.model,
        dsfast.load(io.BytesIO(file.getvalue())),
        pickle.loads(pickle.dumps(result.model)),
        result.model.update(batch).without("new"),
    ):
        assert_allclose(model.predict(votes, groups=groups).proba[others], result.proba[others])
        a, none, b = (model.predict_one([0, 1, 2], [1] * 3, group=x) for x in ("A", None, "B"))
        assert a.proba[1] > none.proba[1] > b.proba[1]
    task = np.flatnonzero(others & (votes.to_csr()[2].reshape(-1, 3).sum(axis=1) == 3))[-1]
    assert_allclose(b.proba, result.proba[task])
    new = model.predict(votes, groups=dict.fromkeys(groups, "C"))
    assert_allclose(new.proba, model.predict(votes).proba)
    for prediction in new, model.predict(votes):
        assert [note.code for note in prediction.notes] == ["unknown_groups"]
    assert model.predict_one([], [], group="A").label is None
    with pytest.raises(InputError, match="fitted without groups"):
        dsfast.aggregate(votes).model.predict(votes, groups=groups)


def test_a_stream_keeps_the_corrections_of_the_groups():
    model = audited(*favoured()).model
    stream = dsfast.Stream(model)
    stream.add(0, 0, 1), stream.close(0)
    before, after = (x.predict_one([0, 1], [1, 1], group="B") for x in (model, stream.model))
    assert_allclose(after.proba, before.proba, atol=0.01)


def test_a_group_of_another_type_is_not_taken_for_a_new_one():
    with pytest.raises(InputError, match="the group '1' is new, but the model knows 1"):
        audited(*graded()).model.predict_one([0], [3], group="1")


def test_counts_gold_blank_tasks_and_a_classifier_go_with_groups():
    votes, truth, groups = favoured()
    cells = np.where(np.arange(2000)[:, None] % 10 == 0, -1, votes.to_csr()[2].reshape(-1, 3))
    votes = LabelMatrix.from_dense(cells, missing=-1)
    gold = dict.fromkeys(np.flatnonzero(truth)[-200:].tolist(), 1)
    for options in {"gold": gold}, {"gold": gold, "classifier": classifier_of(truth, 2)}:
        audit = audited(votes, truth, groups, 400, **options).audit
        assert holds(audit.groups["A"], truth[:1000].mean())
        assert holds(audit.groups["B"], truth[1000:].mean()) and audit.groups["B"].size < 180
    rows = LabelMatrix.from_dense([[0, 0], [1, 1], [0, 0], [1, 1]], counts=[900, 100, 30, 70])
    groups = dict(enumerate("aabb"))
    drawn = dsfast.draw_audit(rows, 100, groups=groups)
    audit = dsfast.aggregate(rows, audit=pd.Series(drawn % 2, drawn), groups=groups).audit
    assert [own.size for own in audit.groups.values()] == [50, 50]
    assert holds(audit.difference("b", "a"), 0.6) and holds(audit, 170 / 1100)


def test_questions_share_the_groups_and_a_multi_select_task_has_one():
    frame = pd.DataFrame({"task": np.arange(300).repeat(2), "worker": [0, 1] * 300})
    frame["topics"] = [["x", "y"] if task < 100 else ["x"] for task in frame["task"]]
    frame["mood"], groups = frame["task"] % 2, {task: task < 100 for task in range(300)}
    tasks = dsfast.draw_audit(frame.rename(columns={"mood": "label"}), 60, groups=groups)
    audit = {"topics": {task: set(frame["topics"][2 * task]) for task in tasks}}
    results = dsfast.aggregate_questions(frame, audit=audit, groups=groups)
    found = results["topics"].result.audit
    assert results["mood"].audit is None and found.groups[True].size == 30
    assert_allclose(found.difference(True, False).shares, [-0.5, 0.5], atol=0.02)


def test_the_report_says_which_differences_are_clear():
    votes, truth, groups = favoured(rates=(0.7, 0.3))
    groups |= dict.fromkeys(range(0, 1000, 2), "<C>")
    report = dsfast.diagnose(votes, audited(votes, truth, groups, 300))
    rows = [line.split() for line in str(report).splitlines() if line.endswith("clear")]
    verdicts = {(*sorted(row[:2]),): row[-2] != "not" for row in rows}
    assert verdicts == {("A", "B"): True, ("<C>", "B"): True, ("<C>", "A"): False}
    assert "Of 3 differences, 2 are clear" in str(report) and "&lt;C&gt;" in report.to_html()
    votes, truth, groups = graded()
    assert "difference is clear" in str(dsfast.diagnose(votes, audited(votes, truth, groups)))


@pytest.mark.parametrize(
    ("groups", "error", "words"),
    [
        ({0: "a"}, InputError, "no group for 1,999 tasks: 1, 2"),
        (dict.fromkeys(range(2000)), InputError, "no group for 2,000"),
        (dict.fromkeys(map(str, range(2000)), "a"), InputError, "the same type"),
        (pd.Series(["a", "b"], [0, 0]), InputError, "both 'a' and 'b'"),
        ({0: ("a", float("nan"))}, InputError, "is missing"),
        (["a"] * 2000, InputTypeError, "map each task to its group"),
        ({0: ["a"]}, InputTypeError, "single value"),
    ],
)
def test_bad_groups(groups, error, words):
    votes = favoured()[0]
    with pytest.raises(error, match=words):
        dsfast.aggregate(votes, audit={0: 1}, groups=groups)
    with pytest.raises(error, match=words):
        dsfast.draw_audit(votes, 5, groups=groups)


def test_bad_requests():
    votes, truth, groups = favoured()
    audit = audited(votes, truth, groups).audit
    only_failures = {x: None if y else 0 for x, y in audit_of(votes, truth, 200, 0, groups).items()}
    for call, words in [
        (lambda: dsfast.aggregate(votes, groups=groups), "only with an audit"),
        (lambda: dsfast.draw_audit(votes, 1, groups=groups), "each of the 2 groups"),
        (lambda: dsfast.aggregate(votes, audit=only_failures, groups=groups), "a blank means"),
        (lambda: audit.difference("A", "C"), "'C' is not among the groups 'A', 'B'"),
        (lambda: audit.difference("A", "A"), "two groups"),
        (lambda: audit.groups["A"].difference("A", "B"), "no groups"),
        (lambda: audit.difference("A", "B").size_needed(0.1, "accuracy"), "shares"),
        (lambda: audit.size_needed(0.1, "score"), "shares"),
    ]:
        with pytest.raises(InputError, match=words):
            call()
