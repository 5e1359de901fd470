"""The exports of labelling platforms. All values are invented."""

import csv
import io
import json

import pytest
from test_read import read, rows_of
from test_read_layouts import CLASSES, NINE, votes_on

import dsfast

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


def test_repeats_without_readable_times_are_asked_about():
    with pytest.raises(ValueError, match=r"line 2: .*set --duplicates last"):
        read(timeless := MTURK.replace("Sun Nov 01", "Domingo"))
    assert rows_of(read(timeless, duplicates="last")) == [("H1", "W1", "angry")]


def test_mturk_answers_in_json():
    def results(answer):
        return table("HITId WorkerId Answer.taskAnswers", ("H", "W", json.dumps([answer])))

    mood = {"mood": {"calm": False, "angry": True}}
    assert rows_of(read(results(mood))) == [("H", "W", "angry")]
    with pytest.raises(ValueError, match=r"'Answer\.taskAnswers\.mood'"):
        read(results(mood | {"why": "tone"}))
    votes = read(results(mood | {"why": "tone"}), label="Answer.taskAnswers.mood")
    assert rows_of(votes) == [("H", "W", "angry")]


def test_mturk_hits_of_several_tasks_pair_by_name():
    text = table(
        "HITId WorkerId Input.url1 Input.url2 Input.url10 Answer.q1 Answer.q10 Answer.q2",
        ("H", "W", "u1", "u2", "u10", "a", "c", "b"),
        ("I", "W", "u3", "", "", "a", "", ""),
    )
    with pytest.raises(ValueError, match=r"any of 'Answer\.q1'.*--label"):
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
    [
        ([annotation(1, 2, "a", "b")], "record 1: .*several labels"),
        ([31], "task '1' are not in the form that Label Studio exports"),
    ],
)
def test_label_studio_json_that_cannot_vote(annotations, message):
    with pytest.raises(ValueError, match=message):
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


SPAN = {"start": 0, "end": 2, "text": "hi", "labels": ["Name"]}


def test_spans_are_named_as_not_supported_and_a_choice_beside_them_is_read():
    def nested(*result):
        answers = [{"completed_by": 1, "result": list(result)}]
        return json.dumps([{"id": 7, "data": {}, "annotations": answers}])

    span, mood = {"from_name": "label", "value": SPAN}, annotation(1, 1, "calm")["result"][-1]
    record = {"id": 7, "annotator": 1, "annotation_id": 1, "label": [SPAN]}
    for both, alone in (
        (nested(span, mood), nested(span)),
        map(flat_csv, [[record | {"mood": "calm"}], [record]]),
    ):
        assert rows_of(votes := read(both)) == [("7", "1", "calm")]
        assert "'label' holds spans" in votes.summary
        for content, options in (alone, {}), (both, {"label": "label"}):
            with pytest.raises(ValueError, match=r"spans.*does not support"):
                read(content, **options)


def test_a_question_on_which_a_few_agree_is_not_taken_for_data():
    records = [
        {"id": 1, "annotator": n, "annotation_id": n, "text": "hi", "mood": "calm", "why": why}
        for n, why in enumerate(["nice", "meh"])
    ]
    with pytest.raises(ValueError, match=r"any of 'mood', 'why'.*--label"):
        read(json.dumps(records))


def lines(records):
    return "\n".join(map(json.dumps, records))


def studio(value, change=lambda worker: {}):
    def one(worker, label):
        result = [{"from_name": "pet", "value": value(label)}]
        return {"completed_by": worker, "result": result} | change(worker)

    tasks = ({"id": t, "data": {}, "annotations": [one(*x) for x in votes_on(t)]} for t in "123")
    return json.dumps(list(tasks))


def buttons(pattern):
    names = " ".join(pattern.format(name) for name in CLASSES)
    rows = ((t, w, *(str(x == name) for name in CLASSES)) for t, w, x in NINE)
    return table(f"HITId WorkerId {names}", *rows)


def prodigy(task, worker, **more):
    return {"id": task, "_input_hash": 5, "_task_hash": -int(task), "_session_id": worker} | more


def argilla_flat(task):
    workers, labels = zip(*votes_on(task), ("d", "owl"), strict=True)
    lists = {"": labels, ".users": workers, ".status": ["submitted"] * 3 + ["draft"]}
    return {"id": task, "pet.suggestion": "owl"} | {f"pet.responses{x}": lists[x] for x in lists}


def argilla_nested(task):
    answers = [{"value": label, "user_id": worker} for worker, label in votes_on(task)]
    return {
        "id": task,
        "fields": {"text": "hi"},
        "responses": {"pet": answers, "sure": answers[:1]},
    }


def zooniverse(rows):
    header = "classification_id user_name workflow_id created_at annotations subject_ids"
    cells = (
        (
            n,
            w,
            flow,
            "2021-05-06 07:08:09 UTC",
            json.dumps([{"task": q, "value": x[q]} for q in x]),
            t,
        )
        for n, (t, w, flow, x) in enumerate(rows)
    )
    return table(header, *cells)


APPEN = table(
    "_unit_id _created_at _tainted _worker_id _ip pet label pet_gold",
    *((t, "1/10/2021 9:00:00", "false", w, w, x, "owl", "dog" * (t == "2")) for t, w, x in NINE),
    ("1", "1/9/2021 23:00:00", "false", "a", "", "fox", "owl", ""),
    ("1", "1/10/2021 9:00:00", "true", "z", "", "dog", "owl", ""),
)
ON = [(t, w, json.dumps([{name: {"on": x == name} for name in CLASSES}])) for t, w, x in NINE]
SURVEY = zooniverse((t, w, 1, {"T0": [{"choice": x}], "T1": "no"}) for t, w, x in NINE)
EXPORTS = {
    "mturk radio": (buttons("Answer.pet.{}"), {}),
    "mturk radio by name": (buttons("Answer.pet.{}"), {"label": "pet"}),
    "mturk radio by star": (buttons("Answer.pet.{}"), {"label": "Answer.pet.*"}),
    "mturk named buttons": (buttons("Answer.{}.on"), {}),
    "mturk buttons in json": (table("HITId WorkerId Answer.taskAnswers", *ON), {}),
    "pairwise": (studio(lambda x: {"selected": x}), {}),
    "appen": (APPEN, {}),
    "prodigy choices": (
        lines(
            [prodigy(t, w, accept=[x], answer="accept") for t, w, x in NINE]
            + [prodigy("1", "d", accept=["dog"], answer=x) for x in ("reject", "ignore")]
        ),
        {},
    ),
    "zooniverse": (SURVEY, {"label": "T0"}),
    "argilla flat": (lines(map(argilla_flat, "123")), {}),
    "argilla nested": (json.dumps(list(map(argilla_nested, "123"))), {"label": "pet"}),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_exports_give_their_nine_votes(name):
    content, options = EXPORTS[name]
    assert rows_of(read(content, **options)) == NINE


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (APPEN.replace("pet_gold", "_gold"), "--label pet.* or --label label"),
        (SURVEY, r"--label annotations\.T0.* or --label annotations\.T1"),
        (zooniverse([(1, "a", 1, {"T0": "x"}), (1, "b", 1, {"T1": "y"})]), r"annotations\.T1"),
        (EXPORTS["argilla nested"][0], r"--label pet\.responses.* or --label sure\.responses"),
        ("HITId,WorkerId,Answer.a\n1,a,x\n1,b,x|y\n", r"line 3: .*'x\|y' holds several"),
        ('_unit_id,_worker_id,answer\n1,a,x\n1,b,"x\ny"\n', "holds several"),
        ("HITId,WorkerId,Answer.q.x,Answer.q.y\n1,a,true,true\n", "several labels"),
        (
            "HITId,WorkerId,Answer.q.x,Answer.q.y,Answer.why\n1,a,true,false,hm\n",
            r"'Answer\.q\.\*'",
        ),
    ],
)
def test_exports_that_need_an_answer_from_the_caller(content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_appens_gold_and_account():
    votes = read(APPEN, label="pet")
    assert votes.gold == {"2": "dog"}
    assert "1 row tainted; 1 row with a worker's earlier" in votes.summary
    assert votes.summary.endswith("2 columns ('_ip', 'label').")


def test_prodigys_yes_or_no_keeps_its_rejections_and_its_questions_apart():
    answers = [
        ("1", "a", "accept"),
        ("1", "b", "reject"),
        ("2", "a", "reject"),
        ("2", "b", "ignore"),
    ]
    votes = read(lines(prodigy(t, w, id=7, label="RUDE", answer=x) for t, w, x in answers))
    assert rows_of(votes) == [(f"-{t}", w, x) for t, w, x in answers[:3]]


def test_zooniverses_workflows_are_not_mixed_silently():
    content = zooniverse(
        [(1, "a", 7, {"T0": "x"}), (2, "a", 7, {"T0": "y"}), (1, "b", 8, {"T0": "z"})]
    )
    with pytest.raises(ValueError, match="--where workflow_id=7"):
        read(content)
    assert read(content, where={"workflow_id": 7}).classes.tolist() == ["x", "y"]


def test_label_studios_verdicts_taxonomies_and_deleted_users():
    verdicts = {
        "a": {"last_action": "rejected", "reviews": [9]},
        "b": {"completed_by": None},
        "c": {},
    }
    votes = read(studio(lambda x: {"taxonomy": [["animal", x]]}, verdicts.get))
    names = {"b": "(unknown)", "c": "c"}
    assert rows_of(votes) == [(t, names[w], f"animal > {x}") for t, w, x in NINE if w != "a"]
    assert "3 labels without a worker" in votes.summary and "3 rows rejected" in votes.summary


def test_mturk_without_workers_keeps_every_vote_but_the_rejected():
    rows = [(t, "Approved", x) for t, _, x in NINE] + [("3", "Rejected", "cat")] * 2
    votes = read(table("HITId AssignmentStatus Answer.pet", *rows))
    assert rows_of(votes) == sorted((t, "(unknown)", x) for t, _, x in NINE)


def test_one_blank_time_leaves_the_others_in_force():
    rows = [("H2", "W9", "Submitted", time, "no", "calm") for time in ("", "2020-01-01")]
    assert ("H1", "W1", "calm") in rows_of(read(MTURK + table("", *rows)))


def test_mturk_tasks_that_are_true_or_false_stay_tasks():
    text = "HITId,WorkerId,Answer.q1,Answer.q2\nH,a,true,false\nH,b,false,true\n"
    assert read(text, label="Answer.q*").tasks.tolist() == ["H:1", "H:2"]


def test_where_all_agree_a_columns_name_is_not_trusted_silently():
    votes = read("_unit_id,_worker_id,pet,label,pet_gold\n1,a,cat,owl,\n2,a,dog,owl,dog\n")
    assert votes.classes.tolist() == ["cat", "dog"]
    with pytest.raises(ValueError, match=r"--label pet.* or --label category"):
        read("_unit_id,_worker_id,pet,category\n1,a,cat,x\n1,b,dog,y\n")
    with pytest.raises(ValueError, match="any of 'pet', 'category'"):
        read("id,annotator,annotation_id,pet,text,category\n1,a,1,cat,hi,x\n1,b,2,cat,hi,x\n")


def test_prodigys_other_answers():
    rows = [prodigy("1", w, label="RUDE", answer=x) for w, x in (("a", "accept"), ("b", "reject"))]
    assert rows_of(read(lines(rows), label="label")) == [("1", "a", "RUDE")]
    newer = prodigy("1", "c-1", _annotator_id="c", answer="reject")
    assert read(lines([*rows, newer])).workers.tolist() == ["a", "b", "c"]
    with pytest.raises(ValueError, match="every label is 'accept'"):
        read(lines([prodigy("1", "a", user_input="cat", answer="accept")]))


def test_argillas_discarded_answers_do_not_vote_in_the_nested_form():
    record = argilla_nested("1")
    record["responses"]["pet"][2]["status"] = "discarded"
    assert rows_of(read(json.dumps(record), label="pet")) == NINE[:2]


def test_argillas_latest_answer_counts():
    record = argilla_nested("1")
    record["responses"]["pet"].insert(0, {"value": "owl", "user_id": "a"})
    assert rows_of(read(json.dumps(record), label="pet")) == NINE[:3]


def test_tolokas_verdicts_and_label_studios_predictions_do_not_vote():
    header = "INPUT:text OUTPUT:mood ASSIGNMENT:worker_id ACCEPT:verdict"
    votes = read(table(header, ("t", "x", "a", "+"), ("t", "y", "b", "-"), ("t", "x", "c", "")))
    assert votes.workers.tolist() == ["a", "c"] and "1 row rejected" in votes.summary
    votes = read(
        studio(lambda x: {"choices": [x]}, lambda w: {"last_action": "prediction" * (w == "c")})
    )
    assert votes.n_labels == 6 and "3 rows copied from a model's prediction" in votes.summary


def test_prodigys_empty_choice_is_a_vote_for_no_option():
    rows = [prodigy(t, w, accept=[x] * (t + w != "1c"), answer="accept") for t, w, x in NINE]
    assert rows_of(read(lines(rows)))[2] == ("1", "c", "(none)")
    [votes] = dsfast.read_questions(io.StringIO(lines(rows))).values()
    assert (votes.options.tolist(), votes.n_labels) == (list(CLASSES), 27)


def test_zooniverses_versions_are_one_question_unless_its_wording_changes():
    def export(*wordings):
        header = "classification_id user_name workflow_id workflow_version annotations subject_ids"
        answers = (json.dumps([{"task": "T0", "task_label": x, "value": "no"}]) for x in wordings)
        return table(header, *((n, n, 1, f"{n}.1", x, 5) for n, x in enumerate(answers)))

    assert read(export("A cat?", "a cat?")).n_labels == 2
    with pytest.raises(ValueError, match=r"--where workflow_version=0\.1"):
        read(export("A cat?", "Blurred?"))


def test_control_tasks_that_come_again_are_no_other_tasks():
    header = "INPUT:text OUTPUT:mood ASSIGNMENT:worker_id ASSIGNMENT:task_suite_id"
    rows = [("control", "x", worker, page) for page in "pqr" for worker in "ab"]
    assert read(table(header, *rows)).n_labels == 2


def test_appens_dates_put_the_month_first():
    rows = [(1, "a", "2/1/2020 10:00:00", "cat"), (1, "a", "1/2/2020 10:00:00", "dog")]
    assert rows_of(read(table("_unit_id _worker_id _created_at pet", *rows))) == [("1", "a", "cat")]
