"""The report gives a team something to act on, and accuses only where the truth would agree."""

import io

import numpy as np
import pytest
from helpers import audit_of, parse, real_truth, real_votes

import dsfast
from dsfast import LabelMatrix, simulate

pytestmark = pytest.mark.filterwarnings("error")


def diagnose(votes, *method, **options):
    return dsfast.diagnose(votes, dsfast.aggregate(votes, *method, **options))


def real_audit(name, size=150):
    votes, truth = real_votes(name), real_truth(name)
    return {task: truth[task] for task in dsfast.draw_audit(votes, size)}


def misled(n_good, n_misled=6, share=0.45, n_tasks=3000):
    """The good judges come first. The others are all misled by the same tasks."""
    rng = np.random.default_rng(0)
    truth, is_trap = rng.random(n_tasks) < 0.5, rng.random(n_tasks) < share
    seen = np.column_stack([truth] * n_good + [truth ^ is_trap] * n_misled)
    said = seen ^ (rng.random(seen.shape) < [0.04] * n_good + [0.12] * n_misled)
    return LabelMatrix.from_dense(said.astype(int)), truth.astype(int)


def test_the_notes_of_the_fit_lead():
    votes = simulate.one_coin(300, 5, 0.7).votes
    result = dsfast.aggregate(votes, "dawid_skene", max_iter=1)
    report = dsfast.diagnose(votes, result)
    assert [note.code for note in report.fit_notes] == ["not_converged"]
    for text in (str(report), report.to_html()):
        assert text.index("converge") < text.index("Expect about")


def test_the_best_judge_of_a_misled_panel_is_no_spammer():
    rng, (votes, truth) = np.random.default_rng(1), misled(1)
    cells = votes.to_csr()[2].reshape(3000, 7).copy()
    cells[:, 2] = cells[:, 1] ^ (rng.random(3000) < 0.01)  # the only sign of what they share
    votes = LabelMatrix.from_dense(cells)
    report = diagnose(votes)
    assert report.accuracy[0] < 0.6 and report.flags_withheld
    assert not np.count_nonzero(report.flags) and "not flagged" in report.to_html()
    audited = diagnose(votes, audit=audit_of(votes, truth, 200))
    assert audited.flags.tolist() == [""] + ["spammer"] * 6 and not audited.flags_withheld


def test_an_audit_clears_two_judges_who_agree_by_being_right():
    votes, truth = misled(2, share=0.3)
    assert (0, 1) in [pair[:2] for pair in diagnose(votes).pairs]
    report = diagnose(votes, audit=audit_of(votes, truth, 200))
    assert (0, 1) not in [pair[:2] for pair in report.pairs]
    assert "copies" not in [note.code for note in report.fit_notes]


def test_an_audit_does_not_clear_copies():
    crowd = simulate.one_coin(2000, 5, 0.75)
    cells = crowd.votes.to_csr()[2].reshape(2000, 5)[:, [0, 0, 1, 2, 3, 4]]
    votes = LabelMatrix.from_dense(cells)
    for report in (diagnose(votes), diagnose(votes, audit=audit_of(votes, crowd.truth, 200))):
        assert [pair[:2] for pair in report.pairs] == [(0, 1)]
        assert report.labels_needed(0.01) is None and "would take at least" not in str(report)


def test_a_shared_batch_of_one_class_makes_no_pair():
    rng = np.random.default_rng(0)
    truth = np.append(np.zeros(300, int), rng.integers(2, size=3000))
    said = np.where(rng.random((3300, 6)) < np.where(truth, 0.6, 0.98)[:, None], truth[:, None], 0)
    said = np.where((truth[:, None] == 0) & (rng.random((3300, 6)) < 0.02), 1, said)
    said[300:1800, 0] = said[1800:, 1] = -1  # so these two meet only on the batch
    assert not diagnose(LabelMatrix.from_dense(said, missing=-1)).pairs


def test_an_audit_contradicts_a_plan_that_the_votes_allow():
    votes, truth = misled(0, 3, share=0.2)
    assert diagnose(votes).labels_needed(0.15)
    report = diagnose(votes, audit=audit_of(votes, truth, 200))
    assert report.shares_errors and report.labels_needed(0.15) is None
    assert "With fewer workers" in str(report)


def test_an_audit_of_independent_workers_keeps_the_plan():
    crowd = simulate.one_coin(5000, 3, 0.75)
    report = diagnose(crowd.votes, audit=audit_of(crowd.votes, crowd.truth, 1000))
    assert not report.shared_errors_assumed
    assert report.labels_needed(0.01) == pytest.approx(19, abs=4)


def test_the_best_few_workers():
    crowd = simulate.one_coin(4000, 8, [0.55] * 5 + [0.85] * 3)
    teams = diagnose(crowd.votes, audit=audit_of(crowd.votes, crowd.truth, 1500)).best_teams
    assert [len(team.workers) for team in teams] == [1, 2, 3] and {*teams[2].workers} == {5, 6, 7}
    assert [team.accuracy for team in teams] == pytest.approx([0.85, 0.85, 0.939], abs=0.025)
    assert not diagnose(crowd.votes).best_teams


def test_the_luckiest_of_many_equal_workers_is_not_overrated():
    found, best = [], []
    for seed in range(10):
        crowd = simulate.one_coin(300, 40, 0.7, seed=seed)
        report = diagnose(crowd.votes, audit=audit_of(crowd.votes, crowd.truth, 60))
        found.append(report.best_teams[0].accuracy)
        best.append(report.checked_accuracy.max())
    assert np.mean(found) == pytest.approx(0.7, abs=0.06) and np.mean(best) > 0.8


def test_a_sparse_crowd_has_no_best_few():
    crowd = simulate.one_coin(1000, 50, 0.8, labels_per_task=3)
    assert not diagnose(crowd.votes, audit=audit_of(crowd.votes, crowd.truth)).best_teams


def test_the_classes_that_a_worker_confuses():
    votes = parse("a=x b=x c=x | a=y b=y c=x | a=z b=z c=z | " * 30 + "a=z b=z c=y")
    report = diagnose(votes)
    assert report.mistakes("c") == [("y", "x", 30, 30), ("z", "y", 1, 31)]
    assert report.mistakes("a") == []
    assert "says &#34;x&#34; for &#34;y&#34; (30 of 30)" in report.to_html()
    with pytest.raises(ValueError, match="not among the workers"):
        report.mistakes("d")


def test_an_audit_shows_the_mistakes_that_everyone_makes():
    votes, truth = misled(0, share=0.3)
    by_answers = diagnose(votes).mistakes(0)
    audited = diagnose(votes, audit=audit_of(votes, truth, 400)).mistakes(0)
    assert sum(x.n_wrong for x in by_answers) / 3000 == pytest.approx(0.12, abs=0.03)
    assert sum(x.n_wrong for x in audited) / 400 == pytest.approx(0.35, abs=0.06)


def export():
    task = "https://example.com/" + "folder/" * 20
    rows = [f"t{i},{w},{'xy'[i % 2]},a;b,easy" for i in range(40) for w in "abcd"]
    rows += [f'{task},{w},{x},{x},"<b>hard\nto say"' for w, x in zip("abcd", "xxyy", strict=True)]
    return task, io.StringIO("\n".join(["task,worker,mood,tags,text", *rows]))


def test_a_task_to_label_again_is_shown_whole():
    task, file = export()
    report = diagnose(dsfast.read(file, label="mood", keep="text"))
    assert report.votes_at(report.relabel_order[0]) == {"x": ["a", "b"], "y": ["c", "d"]}
    assert task in str(report)
    for part in (task, "&lt;b&gt;hard</div><div>to say", "&#34;y&#34; (c, d)"):
        assert part in report.to_html()
    with pytest.raises(ValueError, match="position"):
        report.votes_at(41)


def test_several_questions_get_the_same():
    task, file = export()
    options = {"separator": {"tags": ";"}, "keep": "text"}
    questions = dsfast.read_questions(file, ["mood", "tags"], **options)
    results = dsfast.aggregate_questions(questions, "dawid_skene", max_iter=1)
    page = dsfast.diagnose_questions(questions, results).to_html()
    assert page.index("converge") < page.index("Questions")
    mood, tags = page.split("Question: ")[1:]
    assert "Mistakes" in mood and "&#34;y&#34; (c, d)" in mood
    assert f"{task} (option x)" in tags and "to say" in mood and "to say" in tags
    assert tags.index("Zhou") > tags.index("Tasks to label again")


def test_real_judges_who_are_mostly_misled():
    votes = real_votes("llmbar_adversarial")
    assert not {"spammer", "adversary"} & {*diagnose(votes).flags}
    report = diagnose(votes, audit=real_audit("llmbar_adversarial"))
    assert report.best_teams[0].accuracy > 0.75 and report.labels_needed(0.01) is None
    assert report.checked_accuracy[report.flags != ""].max() < 0.62


def test_real_rules_are_rated_only_by_checked_tasks():
    votes = real_votes("ws_youtube")
    report = diagnose(votes)
    assert np.isnan(report.precision).all() and "Precision" not in report.to_html()
    report = diagnose(votes, audit=real_audit("ws_youtube"))
    precision = dict(zip(report.workers.tolist(), report.precision, strict=True))
    assert min(precision, key=precision.get) != 9 and precision[9] > 0.8  # 95% in truth


def test_votes_without_names_are_not_said_to_lack_overlap():
    file = io.StringIO("id,cat,dog\n" + "".join(f"{i},{i % 4},{3 - i % 4}\n" for i in range(40)))
    text = str(diagnose(dsfast.read(file, label=["cat", "dog"])))
    assert "because the votes name no workers" in text and "two workers" not in text


def cells_of(crowd):
    return crowd.votes.to_csr()[2].reshape(len(crowd.truth), -1).copy()


def test_the_groups_of_an_audit_weigh_by_their_size():
    crowd = simulate.one_coin(2000, 3, 0.95)
    cells = cells_of(crowd)
    cells[1900:] = np.random.default_rng(0).integers(2, size=(100, 3))
    votes, groups = LabelMatrix.from_dense(cells), {x: x >= 1900 for x in range(2000)}
    checked = {x: crowd.truth[x] for x in dsfast.draw_audit(votes, 180, groups=groups)}
    report = diagnose(votes, audit=checked, groups=groups)
    assert report.checked_accuracy == pytest.approx([0.93] * 3, abs=0.05) and not report.warnings
    assert report.best_teams[2].accuracy > 0.93


@pytest.mark.parametrize("kind", ["gold", "audit"])
def test_a_few_easy_checks_do_not_clear_copies(kind):
    crowd = simulate.one_coin(1000, 5, 0.8)
    cells = cells_of(crowd)[:, [0, 0, 1, 2, 3, 4]]
    tasks = dsfast.draw_audit(crowd.votes, 20)
    cells[tasks, :2] = crowd.truth[tasks, None]
    report = diagnose(LabelMatrix.from_dense(cells), **{kind: {x: crowd.truth[x] for x in tasks}})
    assert [pair[:2] for pair in report.pairs] == [(0, 1)]


def test_flags_are_withheld_only_where_the_truth_is_in_doubt():
    crowd = simulate.one_coin(1000, 5, [0.8] * 4 + [0.5])
    votes = LabelMatrix.from_dense(cells_of(crowd)[:, [0, 0, 1, 2, 3, 4]])
    assert diagnose(votes).flags_withheld
    questions = {"q": votes}
    pooled = dsfast.diagnose_questions(questions, dsfast.aggregate_questions(questions))
    assert "They are not flagged" in " ".join(str(pooled).split())
    assert diagnose(votes, gold=dict(enumerate(crowd.truth))).flags[-1] == "spammer"
    report = diagnose(
        LabelMatrix.from_dense(cells_of(crowd)[:, [0, 0, 1, 2, 3, 4]] * ([1] * 5 + [0]))
    )
    assert report.flags[-1] == "constant" and not report.flags_withheld


def test_ties_and_repeats_make_no_habit():
    assert diagnose(simulate.one_coin(500, 2, 0.8).votes, "majority").mistakes(0) == []
    report = diagnose(parse("a=x b=x c=x | a=y b=y c=y | " * 20 + "a=x b=x c=y c=y c=y"))
    assert report.mistakes("c") == [("x", "y", 1, 21)]
