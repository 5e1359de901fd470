"""Every option that an error offers works when it is pasted, and the first is the right one."""

import ast
import io
import json
import re
import shlex
from collections import Counter
from pathlib import Path

import pytest
from test_read import read, rows_of
from test_read_layouts import FORM, NINE, ONE_HOT, QUALTRICS, by_task, text, votes_on
from test_read_platforms import APPEN, SURVEY, table

import dsfast
from dsfast.cli import main
from dsfast.errors import AmbiguousInputError, InputError, InputWarning

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

OFFER = re.compile(r"(?:[Ss]et|, or) (--(?:(?!\(in Python).)+) \(in Python, (.+?)(?<!=)\)[.,]")


def sheet(header, row):
    return header + "\n" + "".join(row(t, *dict(votes_on(t)).values()) + "\n" for t in "123")


def three(option):
    return ",".join(str(option == name).lower() for name in ("cat", "dog", "fox"))


# Each has the tasks and labels that the first offer must give.
ASKED = {
    "a response that is rated": (
        "id,response,rater,score\n1,p,a,4\n1,p,b,5\n2,q,a,1\n2,q,b,1\n",
        2,
        4,
    ),
    "counts beside their sum and winner": (
        "id,count,hate,fine,class\n1,3,0,3,1\n2,4,3,1,0\n",
        2,
        7,
    ),
    "crosses": ("task,worker,cat,dog\n1,a,x,\n1,b,,x\n2,a,x,\n", 2, 3),
    "ticks with one stem": ("task,worker,pet_cat,pet_dog\n1,a,1,0\n1,b,0,1\n", 1, 2),
    "a form with a score": (
        "Timestamp,Score,Pet 0?,Pet 1?\n1,7,cat,dog\n2,9,dog,dog\n3,8,cat,cat\n",
        2,
        6,
    ),
    "-1.0 in a sheet": ("item,rater1,rater2\n1,0.0,-1.0\n2,1.0,1.0\n", 2, 3),
    "a task column that is the kind of task": (
        text("subject,worker,label,task", "{},{},{},T0".format),
        3,
        9,
    ),
    "an id that numbers the rows": (
        "id,text,worker,label\n" + "".join(f"{n},{','.join(x)}\n" for n, x in enumerate(NINE)),
        3,
        9,
    ),
    "two systems on the same tasks": (
        "model,item,p,q\nm1,1,yes,yes\nm1,2,no,yes\nm2,1,no,no\nm2,2,yes,yes\n",
        4,
        8,
    ),
    "a log of other events": (
        "user,item,event,label\na,1,decide,-1\na,1,tag,1\na,1,star,1\nb,1,decide,-1\nb,1,tag,1\n",
        1,
        2,
    ),
    "criteria": (
        "task,criterion,worker,label\n"
        + "".join(f"{t},{q},{w},{x}\n" for t, w, x in NINE for q in "pq"),
        3,
        9,
    ),
    "criteria with their own judges": (
        "task,criterion,judge,score\n1,p,a,1\n1,p,b,1\n1,q,c,2\n",
        1,
        2,
    ),
    "criteria in a sheet": ("task,criterion,ana,ben\n1,p,x,x\n1,q,y,y\n2,p,y,x\n2,q,y,y\n", 2, 4),
    "NA as a task": ("id,title,rater1,rater2\n1,p,in,in\nNA,q,in,out\nNA,r,out,out\n", 3, 6),
    "NA as a label": ("item,ana,ben\n1,x,NA\n2,x,x\n3,y,y\n", 3, 5),
    "a filler in a sheet": ("item,ana,ben\n1,x,-\n2,x,x\n3,y,y\n", 3, 5),
    "-1 in a sheet": ("item,rater1,rater2\n1,0,-1\n2,1,1\n", 2, 3),
    "a worker with an odd name": (
        text("item,trial,label,anon_id", "{0},{0}7,{2},{1}".format),
        3,
        9,
    ),
    "a label with an odd name": (
        text("item,rater,pet,comment", "{0},{1},{2},see {0}{1}".format),
        3,
        9,
    ),
    "one more rater": (sheet("item,judge_a,judge_b,gpt", "{},{},{},{}".format), 3, 9),
    "a caption": (sheet("item,caption,ana,ben,cy", "{0},photo {0},{1},{2},{3}".format), 3, 9),
    "tasks with an odd name": (sheet("pic,ana,ben,cy", "{},{},{},{}".format), 3, 9),
    "two numbered groups": (
        sheet("id,pet,pet1,pet2,pet3,size1,size2", "{0},{1},{1},{2},{3},{0},{0}".format),
        3,
        9,
    ),
    "numeric raters": ("item,ana,ben\n1,1,1\n2,5,5\n3,2,2\n4,3,4\n", 4, 8),
    "counts": ("id,yes,no\n1,7,3\n2,5,5\n3,1,9\n4,2,8\n5,6,4\n", 5, 50),
    "counts with a total": ("id,cat,dog,All\n1,3,0,3\n2,0,2,2\n3,1,3,4\n", 3, 9),
    "counts with numbered names": (
        "id,label_0,label_1\n1,3,0\n2,0,3\n3,1,2\n4,2,1\n5,0,3\n",
        5,
        15,
    ),
    "counts beside their winner": (
        "id,hate,rude,fine,class\n1,0,3,0,1\n2,1,5,0,1\n3,0,0,3,2\n4,2,1,0,0\n",
        4,
        15,
    ),
    "counts by key": (by_task(lambda x: {"votes": Counter(x.values())}), 3, 9),
    "one-hot": (ONE_HOT, 3, 9),
    "two groups of ticks": (
        text(
            "task,worker,pet.cat,pet.dog,pet.fox,at.day,at.night",
            lambda t, w, x: f"{t},{w},{three(x)},1,0",
        ),
        3,
        9,
    ),
    "a column for each point": ("user\titem\tsize:::s_1\tsize:::s_2\na\t1\t1\t\nb\t1\t\t2\n", 1, 2),
    "keyed by task": (json.dumps({t: dict(votes_on(t)[:2]) for t in "123"}), 3, 6),
    "records keyed by worker": (
        json.dumps({w: [{"id": t, "label": x} for t, own, x in NINE if own == w] for w in "abc"}),
        3,
        9,
    ),
    "a form": ("id,q1,q2\na,cat,dog\nb,cat,dog\nc,dog,dog\n", 2, 6),
    "a form with times": (
        "ID,Start time,Completion time,A,B\n1,9:00,9:05,x,y\n2,9:10,9:15,x,y\n3,,,y,y\n",
        2,
        6,
    ),
    "a form whose headings repeat": ("Timestamp,Pet?,Pet?,Pet?\n" + FORM, 3, 9),
    "a form that asks an age": (
        re.sub(r"(?m)^(,,IP.*,)(\w)(,.*)$", lambda x: f"{x[0]},{ord(x[2])}", QUALTRICS)
        .replace(",3\n", ",3,Age\n")
        .replace("?\n", "?,Age\n"),
        3,
        9,
    ),
    "no header": (",1,1,0\n1,0,0,\n1,,1,1\n", 3, 9),
    "no header, and raters in rows": ("1,2,3,3,1,2,1\n1,2,3,2,1,2,1\n1,2,3,3,2,2,1\n", 7, 21),
    "no header on triples": (text("", "t{},{},{}".format), 3, 9),
    "a status that is not known": (
        text("task,worker,label,status\n1,d,owl,held", "{},{},{},done".format),
        3,
        9,
    ),
    "an uploaded label": (APPEN.replace("pet_gold", "_gold"), 3, 9),
    "two questions": (SURVEY, 3, 9),
    "radio groups": (
        table(
            "HITId WorkerId Answer.p_1.x Answer.p_1.y Answer.p_2.x Answer.p_2.y",
            ("H", "a", 1, 0, 0, 1),
        ),
        1,
        1,
    ),
    "an undeclared join": ("task,worker,label\n1,a,cat\n1,b,dog\n2,a,cat/dog\n", 4, 6),
}


def in_python(content, arguments):
    """The votes, or those of the first question."""
    call = ast.parse(f"f({re.sub('^read_questions( with )?', '', arguments)})").body[0].value
    options = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
    if arguments.startswith("read_questions"):
        return next(iter(dsfast.read_questions(io.StringIO(content), **options).values()))
    return read(content, **options)


@pytest.mark.parametrize("name", ASKED)
def test_advice_works(name, tmp_path, capsys):
    content, *sizes = ASKED[name]
    with pytest.raises(ValueError) as caught:
        read(content)
    offers = OFFER.findall(str(caught.value))
    found = [in_python(content, arguments) for _, arguments in offers]
    assert [[votes.n_tasks, votes.n_labels] for votes in found[:1]] == [sizes], caught.value
    (path := tmp_path / "labels").write_text(content)
    for (flags, _), votes in zip(offers, found, strict=True):
        assert main(["aggregate", str(path), *shlex.split(flags)]) == 0, flags
        assert votes.summary.partition(", from")[0] in capsys.readouterr().err


def test_an_option_that_would_fail_is_not_offered():
    with pytest.raises(ValueError, match=r"any of 'Answer.a', 'Answer.b'") as caught:
        read("HITId,WorkerId,Answer.a,Answer.b\n1,w,x,\n1,v,y,\n")
    assert "--label Answer.a " in str(caught.value) and "--label Answer.b" not in str(caught.value)


def test_a_star_after_a_dot_stands_for_options_and_before_one_for_tasks():
    assert rows_of(read(ASKED["two groups of ticks"][0], label="pet.*")) == NINE
    assert rows_of(read(ASKED["radio groups"][0], label="Answer.p_*")) == [
        ("H:1", "a", "x"),
        ("H:2", "a", "y"),
    ]
    assert read(ASKED["a column for each point"][0], label="size:::s_1").classes.tolist() == [
        "1",
        "2",
    ]


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    return list(files)


def own(worker):
    return "id,label\n" + "".join(f"{t},{x}\n" for t, w, x in NINE if w == worker)


@pytest.mark.parametrize(
    "files",
    [
        {f"in/{w}.csv": own(w) for w in "abc"},
        {f"in/{w}/labels.csv": own(w) for w in "abc"},
        {f"in/{w}.csv": own(w).replace("label", w) for w in "abc"},
        {
            "in/1.csv": "task,worker,label\n" + "\n".join(map(",".join, NINE[:4])),
            "in/2.jsonl": "\n".join(
                json.dumps({"Label": x, "Task": t, "worker": w}) for t, w, x in NINE[4:]
            ),
        },
    ],
)
def test_several_files_are_batches_or_one_for_each_worker(files, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    paths = write(files)
    write({"in/.DS_Store": "\0"})
    assert rows_of(dsfast.read(paths)) == rows_of(dsfast.read("in")) == NINE
    assert main(["aggregate", *paths]) == 0 and "Read 9 labels" in capsys.readouterr().err
    assert main(["aggregate", "in", "-o", paths[0]]) == 2


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("task,worker,label\n1,a,y\n2,a,x\n1,b,y\n", r"set --task 'task,\(file\)'"),
        ("task,worker,label\n3,a,x\n3,,x\n", r"2\.csv, line 3: the worker is blank"),
        ("task,worker,mood\n3,a,x\n", r"2\.csv: it has no column 'label'"),
        ("task,text,worker,label\n1,p,c,x\n2,q,c,x\n", "different texts in different files"),
        ("Notes on the study\nnone\n", r"2\.csv: it has no column 'task'"),
    ],
)
def test_files_that_do_not_belong_together(second, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        dsfast.read(
            write({"1.csv": "task,worker,label,text\n1,a,x,r\n2,a,y,s\n1,b,x,r\n", "2.csv": second})
        )


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8"])
def test_the_encoding_also_serves_the_gold(encoding, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("labels.csv").write_text("task,worker,label\n1,a,да\n1,b,да\n2,a,нет\n", "cp1251")
    Path("gold.csv").write_text("task,label\n1,нет\n", encoding)
    assert main(["aggregate", "labels.csv", "--encoding", "cp1251", "--gold", "gold.csv"]) == 0
    assert "1,нет,1.0" in capsys.readouterr().out


HEADER = "task,worker,label\n"


@pytest.mark.parametrize(
    ("content", "options", "is_ambiguous"),
    [
        (HEADER + "1,a,cat\n1,b,NA\n", {}, True),
        (HEADER + "1,a,low\n1,b,high\n", {"ordered": True}, True),
        ("task,rater,judge,label\n1,a,b,cat\n", {}, True),
        ("task,label\n1,cat\n", {"format": "long"}, True),
        ("", {}, False),
        ('```json\n{"task": 1, "worker": "a", "label": "cat"}\n```\n', {}, False),
        ('{"task": 1, "worker": ', {}, False),
        (HEADER + '1,a,"cat\n', {}, False),
        (HEADER + "1,a,cat,dog\n", {}, False),
        (HEADER + ",a,cat\n", {}, False),
        (HEADER + "1.23457E+17,a,cat\n", {}, False),
        (HEADER + "1,a,cat\n", {"label": "mood"}, False),
    ],
)
def test_damage_is_told_from_what_options_would_settle(content, options, is_ambiguous):
    with pytest.raises(InputError) as caught:
        dsfast.read(io.StringIO(content), **options)
    assert caught.type is (AmbiguousInputError if is_ambiguous else InputError)


@pytest.mark.parametrize(
    ("rows", "options", "code"),
    [
        ("1,a,cat\n2,a,cat\n1,b,Cat\n", {}, "spellings_joined"),
        ("1,ana,cat\n1,Ana,cat\n", {}, "workers_alike"),
        ("1,a,cat\n", {"ordered": True}, "not_ordered"),
    ],
)
def test_warnings_have_codes_and_point_at_the_caller(rows, options, code):
    with pytest.warns(InputWarning) as caught:
        dsfast.read_questions(io.StringIO(HEADER + rows), **options)
    assert [(each.message.code, each.filename) for each in caught] == [(code, __file__)]
