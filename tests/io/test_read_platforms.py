"""The exports of labelling platforms. All values are invented."""

import csv
import io
import json

import pytest
from test_read import read, rows_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def table(header, *rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows([header.split(), *rows])
    return text.getvalue()


MTURK = table(
    "HITId WorkerId AssignmentStatus SubmitTime Input.text Answer.mood.label Approve Reject",
    ("H1", "W1", "Submitted", "Sun Nov 01 01:10:00 PST 2020", "fine, thanks", "calm"),
    ("H1", "W1", "Approved", "Sun Nov 01 01:50:00 PDT 2020", "fine, thanks", "angry"),
    ("H1", "W2", "Rejected", "Tue Mar 03 09:15:00 PST 2020", "fine, thanks", "rude"),
    ("H2", "W3", "Submitted", "Tue Mar 03 09:15:00 PST 2020", "no", "rude", "x", "too fast"),
    quoting=csv.QUOTE_ALL,
)


def test_mturk_counts_the_latest_answer_that_was_not_rejected():
    votes = read(MTURK.encode("utf-8-sig"))
    assert rows_of(votes) == [("H1", "W1", "calm")]
    assert (votes.tasks.tolist(), votes.n_workers, votes.n_classes) == (["H1", "H2"], 1, 1)
    assert "2 rows rejected; 1 row with a worker's earlier answer" in votes.summary
    assert rows_of(read(MTURK, duplicates="first", task="text")) == [
        ("fine, thanks", "W1", "angry")
    ]
    assert read(MTURK, duplicates="keep", label="mood").n_labels == 2


def test_repeats_without_readable_times_get_a_warning():
    with pytest.warns(UserWarning, match="file's order"):
        assert rows_of(read(MTURK.replace("Sun Nov 01", "1/11"))) == [("H1", "W1", "angry")]


def test_mturk_answers_in_json():
    def results(answer):
        return table("HITId WorkerId Answer.taskAnswers", ("H", "W", json.dumps([answer])))

    mood = {"mood": {"calm": False, "angry": True}}
    assert rows_of(read(results(mood))) == [("H", "W", "angry")]
    with pytest.raises(ValueError, match=r"line 2: .*'Answer\.taskAnswers\.mood'"):
        read(results(mood | {"why": "tone"}))
    votes = read(results(mood | {"why": "tone"}), label="Answer.taskAnswers.mood")
    assert rows_of(votes) == [("H", "W", "angry")]


def test_mturk_hits_of_several_tasks_pair_by_name():
    text = table(
        "HITId WorkerId Input.url1 Input.url2 Input.url10 Answer.q1 Answer.q10 Answer.q2",
        ("H", "W", "u1", "u2", "u10", "a", "c", "b"),
        ("I", "W", "u3", "", "", "a", "", ""),
    )
    with pytest.raises(ValueError, match=r"any of the columns 'Answer\.q1'.*--label"):
        read(text)
    votes = read(text, task="Input.url*", label="Answer.q*")
    assert [row[::2] for row in rows_of(votes)] == [
        ("u1", "a"),
        ("u10", "c"),
        ("u2", "b"),
        ("u3", "a"),
    ]
    assert rows_of(read(text, label="Answer.q*"))[1] == ("H:10", "W", "c")


def toloka(*rows):
    header = "INPUT:text INPUT:lang OUTPUT:mood GOLDEN:mood ASSIGNMENT:worker_id ASSIGNMENT:status"
    return table(header, *rows, delimiter="\t")


def test_toloka_knows_a_task_by_all_its_inputs():
    votes = read(
        toloka(
            ("a\tb", "en", "calm", "", "w1", "APPROVED"),
            ("a\tb", "de", "angry", "angry", "w1", "SUBMITTED"),
            (),
            ("",) * 6,
            ("a\tb", "en", "angry", "", "w2", "REJECTED"),
            ("a\tb", "en", "", "", "w3", "EXPIRED"),
        )
    )
    english, german = '["a\\tb", "en"]', '["a\\tb", "de"]'
    assert rows_of(votes) == [(german, "w1", "angry"), (english, "w1", "calm")]
    assert votes.gold == {german: "angry"}
    assert "1 row rejected; 1 row neither submitted nor approved" in votes.summary


def test_gold_that_contradicts_itself_fails_only_when_used():
    votes = read(
        toloka(("t", "", "x", "x", "w1", "APPROVED"), ("t", "", "x", "y", "w2", "APPROVED"))
    )
    assert votes.n_labels == 2
    with pytest.raises(ValueError, match=r"line 3: .*both 'x' and 'y'"):
        _ = votes.gold


def test_gold_survives_the_rejection_of_the_row_that_holds_it():
    votes = read(
        toloka(("t", "", "y", "x", "w1", "REJECTED"), ("t", "", "x", "", "w2", "APPROVED"))
    )
    assert votes.gold == {'["t", ""]': "x"}


def annotation(number, worker, *choices, day=1, **more):
    result = [
        {"type": "relation"},
        {"from_name": "why", "type": "textarea", "value": {"text": ["because"]}},
        {"from_name": "mood", "type": "choices", "value": {"choices": list(choices)}},
    ]
    time = f"2024-05-0{day}T10:00:00Z"
    return {"id": number, "completed_by": worker, "updated_at": time, "result": result} | more


def test_label_studio_json():
    first = [
        annotation(1, 2, "calm", day=3),
        annotation(2, 2, "angry", day=2),
        annotation(3, 3, "angry", was_cancelled=True),
        annotation(4, 4, result=[]),
        annotation(5, 5, "angry", reviews=[{"accepted": False}]),
        annotation(6, {"id": 6, "email": "f@example.org"}, "calm", ground_truth=True),
    ]
    tasks = [
        {"id": 7, "data": {"text": "hi"}, "annotations": first, "predictions": first},
        {"id": 8, "data": {"text": "ho"}, "annotations": []},
        {"id": 9, "data": {"text": "hm"}, "completions": [annotation(7, 2, "x", skipped=True)]},
    ]
    votes = read(json.dumps(tasks))
    assert rows_of(votes) == [("7", "2", "calm"), ("7", "f@example.org", "calm")]
    assert (votes.tasks.tolist(), votes.gold) == (["7", "8", "9"], {"7": "calm"})
    assert "2 rows cancelled; 1 row rejected" in votes.summary
    assert read(json.dumps(tasks), task="text", label="mood").gold == {"hi": "calm"}


@pytest.mark.parametrize(
    ("annotations", "message"),
    [([annotation(1, 2, "a", "b")], "several labels"), ([31], "not as Label Studio exports")],
)
def test_label_studio_json_that_cannot_vote(annotations, message):
    with pytest.raises(ValueError, match=f"line 1: .*{message}"):
        read(json.dumps([{"id": 1, "data": {}, "annotations": annotations}]))


FLAT = [
    {"text": "hi", "id": 7, "stars": [{"rating": 5}], "annotator": 2, "annotation_id": 10},
    {"text": "hi", "id": 7, "stars": [{"rating": 1}], "annotator": 2, "annotation_id": 9},
    {"text": "hi", "id": 7, "stars": "4", "annotator": 3, "annotation_id": 8},
    {"text": "ho", "id": 8},
]


def flat_csv(records):
    names = sorted(records[0])
    cells = [[record.get(name, "") for name in names] for record in records]
    rows = [[json.dumps(cell) if isinstance(cell, list) else cell for cell in row] for row in cells]
    return table(" ".join(names), *rows)


@pytest.mark.parametrize("export", [json.dumps, flat_csv])
@pytest.mark.parametrize("format", [None, "label_studio"])
def test_label_studio_flat_exports_put_the_newest_first(export, format):
    votes = read(export(FLAT), format=format)
    assert rows_of(votes) == [("7", "2", "5"), ("7", "3", "4")]
    assert votes.n_tasks == 2


def test_label_studio_flat_exports_may_not_show_which_column_is_the_label():
    with pytest.raises(ValueError, match=r"any of the columns 'text', 'stars'.*--label"):
        read(json.dumps(FLAT[2:]))


def test_a_question_on_which_a_few_agree_is_not_taken_for_data():
    records = [
        {"id": 1, "annotator": n, "annotation_id": n, "text": "hi", "mood": "calm", "why": why}
        for n, why in enumerate(["nice", "meh"])
    ]
    with pytest.raises(ValueError, match=r"any of the columns 'mood', 'why'.*--label"):
        read(json.dumps(records))
