"""Other ways to lay out the same votes, and guesses that the cells contradict."""

import json
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from test_read import read, rows_of

import dsfast

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CLASSES = "cat", "dog", "fox"
LABELS = ["cat", "cat", "dog", "dog", "dog", "dog", "fox", "cat", "fox"]
NINE = [(str(n // 3 + 1), "abc"[n % 3], label) for n, label in enumerate(LABELS)]


def votes_on(task):
    return [(worker, label) for own, worker, label in NINE if own == task]


def text(header, row):
    return header + "\n" + "".join(row(*vote) + "\n" for vote in NINE)


def by_task(record):
    return "\n".join(json.dumps({"id": t} | record(dict(votes_on(t)))) for t in "123")


ONE_HOT = text(
    "id,rater,cat,dog,fox", lambda t, w, x: ",".join([t, w, *("01"[x == c] for c in CLASSES)])
)
RECORDS = [dict(zip(("task", "worker", "label"), vote, strict=True)) for vote in NINE]
FORM = "a,cat,dog,fox\nb,cat,dog,cat\nc,dog,dog,fox\n"
QUALTRICS = (
    "StartDate,EndDate,Status,ResponseId,1,2,3\nStart,End,Type,Response ID,Which?,Which?,Which?\n"
    + ",".join(['"{""ImportId"":""x""}"'] * 7)
    + "".join(f"\n,,IP Address,{row}" for row in FORM.split())
    + "\n,,Survey Preview,d,owl,owl,owl\n"
)
KEYED = {
    t: dict(
        zip(
            ("annotators", "annotations"),
            map(",".join, zip(*votes_on(t), strict=True)),
            strict=True,
        )
    )
    for t in "123"
}
LAYOUTS = {
    "one-hot": (ONE_HOT, {"label": "cat,dog,fox"}),
    "one-hot, joined files": (ONE_HOT + ONE_HOT.split()[0], {"label": ["cat", "dog", "fox"]}),
    "form": ("id,1,2,3\n" + FORM, {"format": "form"}),
    "form with times": (
        "Timestamp,Name,1,2,3\n" + FORM.replace("\n", "\n,")[:-1].join(",\n"),
        {"format": "form"},
    ),
    "qualtrics": (QUALTRICS, {}),
    "no header": (
        text("", "{},{},{}".format),
        {"header": False, "task": "1", "worker": "2", "label": "3"},
    ),
    "parallel lists": (by_task(lambda x: {"annotators": [*x], "annotations": [*x.values()]}), {}),
    "votes by worker": (by_task(lambda x: {"annotations": x}), {}),
    "keyed by task, with commas": (json.dumps(KEYED), {}),
    "votes as objects": (
        by_task(lambda x: {"annotations": [{"rater": w, "label": x[w]} for w in x]}),
        {},
    ),
    "numpy arrays": (
        "id,raters,votes\n"
        + "".join("{},{},{}\n".format(t, *np.array(votes_on(t)).T) for t in "123"),
        {"worker": "raters", "label": "votes"},
    ),
    "qualtrics, two headings": (QUALTRICS.replace(QUALTRICS.split("\n")[2] + "\n", ""), {}),
    "microsoft forms": (
        "ID,1,2,3,Start time,Completion time,Email\n"
        + FORM.replace("\n", ",9:00,9:05,anonymous\n"),
        {"format": "form"},
    ),
    "keyed by task": (json.dumps({t: dict(votes_on(t)) for t in "123"}), {"format": "wide"}),
    "keyed by worker": (
        json.dumps({w: {t: x for t, own, x in NINE if own == w} for w in "abc"}),
        {"format": "form"},
    ),
    "records keyed by task": (
        json.dumps({t: [{"rater": w, "label": x} for w, x in votes_on(t)] for t in "123"}),
        {},
    ),
    "records under a key": (json.dumps({"name": "pets", "tags": ["x"], "rows": RECORDS}), {}),
    "records under two keys": (json.dumps({"data": {"v": 2, "rows": RECORDS}}), {}),
    "records beside others": (json.dumps({"people": [{"age": 1}], "rows": RECORDS}), {}),
    "columns, as pandas writes": (pd.DataFrame(RECORDS).to_json(), {}),
    "columns as lists": (json.dumps(pd.DataFrame(RECORDS).to_dict("list")), {}),
    "rejected rows": (text("task,worker,label,status\n1,d,owl,Rejected", "{},{},{},".format), {}),
    "qualtrics codes": (QUALTRICS.replace("IP Address", "0").replace("Survey Preview", "1"), {}),
    "a form sent twice": (
        "Timestamp,Name,1,2,3\n13/01/2020 09:00,a,cat,dog,fox\n2/01/2020 09:00,a,owl,owl,owl\n"
        ",b,cat,dog,cat\n,c,dog,dog,fox\n",
        {"format": "form"},
    ),
    "columns, split": (pd.DataFrame(RECORDS).to_json(orient="split"), {}),
    "votes as objects, with more fields": (
        by_task(
            lambda x: {
                "votes": [{"rater": w, "score": 0.9, "choice": x[w]} for w in x]
                + [{"rater": "d", "label": "owl", "status": "rejected"}]
            }
        ),
        {},
    ),
    "lists beside their length": (by_task(lambda x: {"votes": x, "n_votes": 3, "raters": 3}), {}),
    "headings without a StartDate": (
        "id,1,2,3\nYou,Pet?,Pet?,Pet?\nx" + ',"{""ImportId"":""q""}"' * 3 + "\n" + FORM,
        {"format": "form"},
    ),
    "a shared address": (
        "respondent,1,2,3,Email\n" + FORM.replace("\n", ",lab@x.org\n"),
        {"format": "form"},
    ),
    "some labels": (
        text("task,worker,label\n1,d,owl", "{},{},{}".format),
        {"where": {"label": CLASSES}},
    ),
    "a text of two lines": (
        text("task,worker,text,label", '{},{},"Hi, Bo\nthanks, again, bye",{}'.format),
        {},
    ),
    "some rows": (
        text("task,worker,label,status\n1,d,owl,draft", "{},{},{},done".format),
        {"where": {"status": "Done"}},
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts_give_the_nine_votes(name):
    content, options = LAYOUTS[name]
    assert rows_of(read(content, **options)) == NINE


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("id,cat,dog,fox\n1,2,1,0\n2,0,3,0\n3,1,0,2\n", {"label": "*"}),
        ("task,label,votes\n1,cat,2\n1,dog,1\n2,dog,3\n3,fox,2\n3,cat,1\n", {}),
        ("id,cat,dog,fox,total\n1,2,1,0,3\n2,0,3,0,3\n3,1,0,2,3\n", {"label": "*"}),
        ("task,label,count\n1,cat,2\n1,dog,1\n2,dog,3\n2,fox,0\n3,fox,2\n3,cat,1\n", {}),
        (
            json.dumps({t: [x for _, x in votes_on(t)] + [None] * int(t) for t in "123"}),
            {},
        ),
        (
            "id,text,cat,dog,fox,total\n1,hi,2.0,1.0,,3\n2,ho,,3.0,,3\n3,hm,1.0,,2.0,3\n",
            {"label": "cat,dog,fox"},
        ),
        ("id,fox,dog,cat,n\n1,0,1,2,3\n2,0,3,0,3\n3,2,0,1,3\n", {"label": ["cat", "dog", "fox"]}),
        (",cat,dog,fox,n\n1,2,1,0,3\n2,0,3,0,3\n3,1,0,2,3\n", {"label": "cat,dog,fox"}),
        (by_task(lambda x: {"votes": Counter(x.values())}), {"format": "anonymous"}),
        (by_task(lambda x: {"votes": ",".join(x.values())}), {"format": "anonymous"}),
        (by_task(lambda x: {"annotator_labels": [*x.values()]}), {}),
        (by_task(lambda x: {"said": [*x.values()]}), {"label": "said"}),
        ("id,votes\n" + "".join(f'{t},"{[x for _, x in votes_on(t)]}"\n' for t in "123"), {}),
        (text("task,label", "{0},{2}".format), {"format": "anonymous", "duplicates": "last"}),
    ],
)
def test_votes_without_workers(content, options):
    votes = read(content, **options)
    assert rows_of(votes) == sorted((task, "(unknown)", label) for task, _, label in NINE)
    result = dsfast.aggregate(votes)
    assert result.labels.tolist() == list(CLASSES)
    assert result.notes[0].startswith("The votes do not say which worker")


def test_one_option_reads_a_sheet_without_a_header():
    votes = read("N,,,N,P\n\nV,V,,V,\n,P,P,N,P\n", header=False)
    assert (votes.n_tasks, votes.n_workers, votes.n_labels) == (4, 5, 10)


@pytest.mark.parametrize("task", ["doc,line", ["doc", "line"]])
def test_several_columns_name_a_task(task):
    votes = read("doc,line,worker,label\nd,1,a,x\nd,2,a,y\ne,1,a,y\n", task=task)
    assert votes.tasks.tolist() == ['["d", "1"]', '["d", "2"]', '["e", "1"]']
    assert read("doc,line,ana,ben\nd,1,x,x\nd,2,y,y\n", task=task).n_tasks == 2
    assert read('"doc,line",worker,label\nd,a,x\n', task="doc,line").tasks[0] == "d"


def test_true_repeats_and_unrelated_columns_raise_no_doubt():
    rows = "".join(f"{t},{w},{x},{w}{t}{n}\n" for t, w, x in NINE for n in range(3))
    assert read("task,worker,label,stamp\n" + rows).n_repeats == 18
    assert read("item,rater1,rater2,age\n1,1,1,31\n2,2,2,2\n").n_workers == 2


def test_counts_take_four_bytes_a_vote():
    tracemalloc.start()
    votes = read("task,label,count\n1,cat,15000000\n1,dog,4999999\n2,dog,1\n")
    assert tracemalloc.get_traced_memory()[1] < 4.1 * votes.n_labels == 4.1 * 20_000_000
    tracemalloc.stop()


def test_a_column_of_row_numbers_names_the_tasks():
    assert read("idx,rater1,rater2\n0,x,x\n1,y,y\n").tasks.tolist() == ["0", "1"]


def test_a_form_may_repeat_a_heading_and_know_people_by_their_address():
    rows = "1,a@x.org,cat,cat\n2,b@x.org,cat,dog\n3,a@x.org,cat,dog\n"
    votes = read("ID,Email,Which?,Which?\n" + rows + "4,c@x.org,dog,dog\n", format="form")
    assert votes.tasks.tolist() == ["Which? (1)", "Which? (2)"]
    assert ("Which? (2)", "a@x.org", "dog") in rows_of(votes) and votes.n_labels == 6


def test_a_rater_who_is_named_may_have_any_name():
    assert read("item,ana,state\n1,x,x\n2,y,x\n", raters=["ana", "state"]).n_workers == 2


def test_commas_in_names_make_no_lists():
    votes = read("task;worker;label\n1;Lee, Kim;1,0\n1;Roy, Ali;2,0\n")
    assert rows_of(votes) == [("1", "Lee, Kim", "1"), ("1", "Roy, Ali", "2")]


def test_a_consensus_is_not_taken_for_the_votes_silently():
    with pytest.raises(ValueError, match=r"may not be in the column 'class'.*--label hate,rude"):
        read("id,hate,rude,class\n1,0,3,1\n2,2,1,0\n", format="anonymous")


def test_columns_that_do_not_agree_are_doubted():
    cells = np.random.default_rng(0).choice(["x", "y"], (3000, 3))
    with pytest.raises(ValueError, match="no more than by chance"):
        read(
            "id,colour,size,shape\n" + "".join(f"{n},{','.join(x)}\n" for n, x in enumerate(cells))
        )


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("id,rater,joy,fear\n1,a,1,1\n2,a,0,1\n", {}, "no label column.*--questions all"),
        ("id,rater,joy,fear\n1,a,1,1\n", {"label": "joy,fear"}, "line 2: .*several labels"),
        (
            "id,rater,joy,fear\n1,a,2,0\n",
            {"label": "joy,fear"},
            "line 2: '2' in 'joy' is not a tick",
        ),
        ("id,joy,fear\n1,2,0.5\n", {"label": "joy,fear"}, "line 2: '0.5' is not a count"),
        ("id,joy,fear\n1,2,99999999999\n", {"label": "joy,fear"}, "at most 2,147,483,647"),
        ('{"id":1,"workers":["a","b"],"votes":["x"]}', {}, "line 1: .*differ in length"),
        ('{"ana":{"1":"x","2":"y"},"ben":{"1":"x","2":"y"}}', {}, "keys could be tasks or workers"),
        ("id,rater1,rater2\n1,3,4\n2,5,5\nMean,4,4.5\nSD,1.4,0.7\n", {}, "line 4: .*a summary"),
        (
            by_task(lambda x: {"votes": [{"rater": w, "question": w, "label": 1} for w in x]}),
            {},
            "mix the questions",
        ),
        (
            "name,photo,q1,q2\na,p,x,x\nb,p,x,y\na,q,y,y\nb,q,y,y\n",
            {"format": "form", "task": "q1,q2"},
            "label a task again 4 times.*--where photo=p",
        ),
        ('{"id":0,"name":"ana","answers":{"p":"x","q":"y"}}', {}, "may be workers or tasks"),
        ("id,ana,ben,cy\n1,0,1,2\n2,2,1,0\n3,1,2,0\n", {}, "may be raters, counts of votes"),
        ("1,1,1\n1,2,1\n2,1,2\n2,2,2\n3,1,1\n3,2,2\n", {"header": False}, "--task 1 --worker 2"),
        (
            "task,who,label\n1,a,x\n1,b,y\n",
            {"label": "label"},
            "no worker column.*--format anonymous",
        ),
    ],
)
def test_layouts_that_are_refused(content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)
