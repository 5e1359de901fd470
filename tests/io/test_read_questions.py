"""Several questions in one export, and multi-select answers."""

import csv
import io
import json
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import by_task, noted

import dsfast
from dsfast import LabelMatrix
from dsfast.cli import main

ROWS = [
    ("1", "ana", "calm", ["food", "price"]),
    ("1", "ben", "calm", ["food"]),
    ("1", "cy", "calm", ["price", "food"]),
    ("2", "ana", "angry", ["service"]),
    ("2", "ben", "calm", ["service", "price"]),
    ("2", "cy", "angry", ["service"]),
    ("3", "ana", "angry", []),
    ("3", "ben", "angry", []),
    ("3", "cy", "angry", ["price"]),
]
OPTIONS = ["food", "price", "service"]
MOODS = {"1": "calm", "2": "angry", "3": "angry"}
TOPICS = {"1": {"food", "price"}, "2": {"service"}, "3": set()}


def as_csv(header, rows):
    text = io.StringIO()
    csv.writer(text).writerows([header.split(","), *rows])
    return text.getvalue()


def joined(join, header="task,worker,mood,topics"):
    return as_csv(header, [(*row[:3], join(row[3])) for row in ROWS])


def ticked(header, yes, no):
    def cell(option, row):
        return yes.format(option) if option in row[3] else no

    return as_csv(header, [(*row[:3], *(cell(x, row) for x in OPTIONS)) for row in ROWS])


def label_studio():
    def annotation(worker, mood, topics):
        answers = {"mood": [mood], "topics": topics}
        result = [{"from_name": x, "value": {"choices": v}} for x, v in answers.items() if v]
        return {"completed_by": worker, "result": result}

    return json.dumps(
        [
            {"id": t, "data": {}, "annotations": [annotation(*x[1:]) for x in ROWS if x[0] == t]}
            for t in MOODS
        ]
    )


EXPORTS = {
    **{repr(x): joined(x.join) for x in ("|", ";", ", ", "\n")},
    "json": joined(json.dumps),
    "python": joined(str),
    "numpy": joined(lambda x: str(np.array(x))),
    "sql": joined(lambda x: "{" + ",".join(x) + "}"),
    "cases": joined(lambda x: ";".join(x[:1] + [y.title() for y in x[1:2] if y == "food"] + x[1:])),
    "ones": ticked("task,worker,mood,topics_food,topics_price,topics_service", "1", "0"),
    "crosses": ticked("task,worker,mood,topics [food],topics [price],topics [service]", "x", ""),
    "names": ticked("task,worker,mood,topics: food,topics: price,topics: service", "{}", ""),
    "mturk": joined("|".join, "HITId,WorkerId,Answer.mood,Answer.topics"),
    "mturk boxes": ticked(
        "HITId,WorkerId,Answer.mood," + ",".join(f"Answer.topics.{x}" for x in OPTIONS),
        "true",
        "false",
    ),
    "mturk json": as_csv(
        "HITId,WorkerId,Answer.taskAnswers",
        [
            (t, w, json.dumps([{"mood": m, "topics": {x: x in s for x in OPTIONS}}]))
            for t, w, m, s in ROWS
        ],
    ),
    "by row": as_csv(
        "item,rater,question,answer",
        [(t, w, q, a) for t, w, m, s in ROWS for q, a in [("mood", m), ("topics", ";".join(s))]],
    ),
    "jsonl": "\n".join(
        json.dumps(dict(zip(["task", "worker", "mood", "topics"], x, strict=True))) for x in ROWS
    ),
    "label studio": label_studio(),
}


def answers(text, *questions, **options):
    results = dsfast.aggregate_questions(
        dsfast.read_questions(io.StringIO(text), *questions, **options)
    )
    return {name: by_task(result) for name, result in results.items()}


@pytest.mark.filterwarnings("ignore:.*are spelt alike")
@pytest.mark.parametrize("questions", [None, ["mood", "topics"]])
@pytest.mark.parametrize("kind", EXPORTS)
def test_every_layout_gives_the_same(kind, questions):
    assert answers(EXPORTS[kind], questions) == {"mood": MOODS, "topics": TOPICS}


def test_a_column_for_each_worker_and_question():
    frame = pd.DataFrame(
        [(*x[:3], json.dumps(x[3])) for x in ROWS], columns=["task", "w", "mood", "topics"]
    )
    wide = frame.pivot(index="task", columns="w")
    text = wide.set_axis([f"{w}_{q}" for q, w in wide.columns], axis=1).to_csv()
    assert answers(text, ["*_mood", "*_topics"]) == {"mood": MOODS, "topics": TOPICS}
    assert dsfast.read_questions(io.StringIO(text), "*_mood")["mood"].workers.tolist() == [
        "ana",
        "ben",
        "cy",
    ]


@pytest.mark.parametrize("build", [pd.DataFrame, pl.DataFrame, dict])
@pytest.mark.parametrize("join", [list, ";".join])
def test_a_frame(build, join):
    columns = dict(
        zip(["task", "worker", "mood", "topics"], map(list, zip(*ROWS, strict=True)), strict=True)
    )
    results = dsfast.aggregate_questions(
        build(columns | {"topics": list(map(join, columns["topics"]))})
    )
    assert by_task(results["topics"]) == TOPICS
    frame = results.task_frame(proba=True)
    assert frame.columns[:5].tolist() == ["task", "question", "label", "confidence", "tied"]
    assert frame["label"][:2].tolist() == ["calm", {"food", "price"}]
    p = frame.loc[1, ["proba_food", "proba_price", "proba_service"]].tolist()
    assert frame["confidence"][1] == pytest.approx(p[0] * p[1] * (1 - p[2]))
    assert results.task_frame(backend="polars")["label"][:2].to_list() == [
        "calm",
        '["food", "price"]',
    ]


def test_blanks_are_no_ticks_unless_named_missing():
    text = joined(";".join) + "1,dee,calm,\n"
    votes = dsfast.read_questions(io.StringIO(text))["topics"]
    assert (
        votes.n_labels == 27 and "2 blank answers as nothing ticked" in votes.summary
    )  # not dee's
    nobody = "task,worker,x\n1,a,p;q\n1,b,q;p\n2,a,\n"
    results = dsfast.aggregate_questions(dsfast.read_questions(io.StringIO(nobody), missing=""))
    assert "1 task has no labels." in results._fits()["x"].notes
    assert answers(text, missing="")["topics"]["3"] == {"price"}


def test_a_rare_separator_is_asked_for():
    with pytest.raises(ValueError, match=r"may hold several labels.*--separator topics=/"):
        answers(joined("/".join), "topics")
    assert answers(joined("/".join), separator="/")["topics"] == TOPICS


@pytest.mark.parametrize("join", ["|".join, ";".join, ", ".join, str, " ".join, "+".join])
def test_combinations_never_pass_silently(join):
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises((ValueError, UserWarning), match="several labels"),
    ):
        dsfast.read(io.StringIO(joined(join)), label="topics")
    columns = [x[0] for x in ROWS], [x[1] for x in ROWS], [join(x[3]) for x in ROWS]
    with warnings.catch_warnings(action="ignore"):
        assert noted(dsfast.aggregate(LabelMatrix.from_triples(*columns)), "several labels")
    assert not noted(
        dsfast.aggregate(LabelMatrix.from_triples(*columns, classes=sorted({*columns[2]}))),
        "several",
    )


@pytest.mark.parametrize(
    "classes",
    [
        ["Yes, surely", "Yes, perhaps", "No, surely"],
        ["1", "1,5", "5"],
        ["good", "very good", "not very good"],
        ["N/A", "A"],
        ["Yes", "No", "Yes, partly"],
    ],
)
def test_classes_that_only_look_joined(classes):
    text = as_csv("task,worker,label", [(t, w, x) for t, x in enumerate(classes) for w in "ab"])
    with warnings.catch_warnings(action="error"):
        assert dsfast.read(io.StringIO(text)).n_classes == len(classes)
        assert list(answers(text)["label"].values()) == classes


def table(text):
    return text.replace(" / ", "\n") + "\n"


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (
            "task,worker,Q2_1,Q2_2 / 1,a,Food, / 1,b,,Price / 1,c,,Price / 2,a,Food,Price",
            {},
            {"Q2": {"Price"}},
        ),
        ("task,worker,flag / 1,a,spam / 1,b, / 1,c, / 2,b,spam / 2,c,spam", {}, {"flag": set()}),
        (
            "task,worker,t_a,t_b / 1,a,1,1 / 1,b,NA,NA / 2,a,0,1",
            {"missing": "NA", "questions": "t*"},
            {"t": {"a", "b"}},
        ),
        (
            "task,worker,aspect,label / 1,a,food,pos / 1,b,food,pos / 1,c,price,neg",
            {},
            {"aspect": "food", "label": "pos"},
        ),
        (
            "task,worker,question,value / 1,a,size,big / 1,a,mood,calm",
            {},
            {"size": "big", "mood": "calm"},
        ),
        (
            "task,ana_mood,gold_mood,final_mood / 1,calm,sad,sad",
            {"questions": "*_mood"},
            {"mood": "calm"},
        ),
        (
            'task,worker,x / 1,a,"Pet (cat, dog), Rock" / 2,a,"Pet (cat, dog)" / 3,a,Rock',
            {},
            {"x": {"Pet (cat, dog)", "Rock"}},
        ),
        (
            'task,worker,x / 1,a,"Food, drink, Price" / 2,a,Price',
            {"classes": ["Food, drink", "Price"], "separator": ","},
            {"x": {"Food, drink", "Price"}},
        ),
        (
            "task,worker,ok,x / 1,a,n/a,cat/dog / 2,a,yes,dog",
            {"separator": "/"},
            {"ok": "n/a", "x": {"cat", "dog"}},
        ),
        (
            "task,worker,ok,x / 1,a,n/a,cat/dog / 2,a,n,fox",
            {"separator": {"x": "/"}},
            {"ok": "n/a", "x": {"cat", "dog"}},
        ),
        ("HITId,WorkerId,Answer.x / 1,a,calm / 1,b,{} / 2,a,sad / 2,b,{}", {}, {"x": "calm"}),
        (
            'task,worker,x / 1,a,"[""red, blue""]" / 2,a,"[""red""]" / 3,a,"[""blue""]"',
            {},
            {"x": "red, blue"},
        ),
        ('task,worker,x / 1,a,"c(""a"", ""b"")" / 2,a,a', {}, {"x": {"a", "b"}}),
        ('task,worker,x / 1,a,"[1, 2, NaN]" / 2,a,[1]', {}, {"x": {"1", "2"}}),
        ('task,worker,x / 1,a,"[1, 2, nan]" / 2,a,[1]', {}, {"x": {"1", "2"}}),
    ],
)
def test_the_first_task_of_awkward_tables(text, options, expected):
    with warnings.catch_warnings(action="ignore"):
        questions = dsfast.read_questions(io.StringIO(table(text)), **options)
    assert {
        name: x.labels[0] for name, x in dsfast.aggregate_questions(questions, "majority").items()
    } == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "task,mood_1,mood_2,stars_1,stars_2 / 1,calm,calm,4,4 / 2,sad,sad,1,2 / 3,sad,calm,2,2",
            {},
            "several questions",
        ),
        ("task,ana_x,ana_y,ben_x,ben_y / 1,1,1,1,1 / 2,2,2,2,2", {}, "several questions"),
        ('task,worker,x / 1,a,"1,2" / 1,b,1 / 2,a,2', {"ordered": True}, "may hold several"),
        (
            "task,worker,x,y / 1,a,1,1 / 1,b,2,1 / 2,a,Unsure,2",
            {"ordered": True},
            "'Unsure' is not a number",
        ),
        ("task,worker,x / 1,a,a;b / 1,b,NA / 2,a,a / 2,b,b", {}, "'NA' may be a class"),
        ('task,worker,x / 1,a,"[1, 0, 0]" / 1,b,"[0, 1, 1]"', {}, "a tick for each option"),
    ],
)
def test_what_is_ambiguous_is_named(text, options, message):
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises((ValueError, UserWarning), match=message),
    ):
        dsfast.read_questions(io.StringIO(table(text)), **options)


def export(n_tasks=60, n_questions=6):
    """Nine careful workers and one who guesses, with a task's and a worker's own data."""
    rng, task = np.random.default_rng(0), np.arange(n_tasks).repeat(5)
    worker = rng.random((n_tasks, 10)).argsort()[:, :5].ravel()
    columns = {"task": task, "worker": worker, "language": task % 3, "age": 20 + worker % 4}
    for question in range(n_questions):
        knows = (rng.random(len(task)) < 0.85) & (worker > 0)
        columns[f"q{question}"] = np.where(
            knows, rng.integers(3, size=n_tasks)[task], rng.integers(3, size=len(task))
        )
    return pd.DataFrame(columns).assign(why=[f"reason {x}" for x in range(len(task))], comment="")


def test_other_columns_are_no_questions_and_are_named():
    with pytest.warns(UserWarning) as caught:
        questions = dsfast.read_questions(io.StringIO(export().to_csv(index=False)))
    assert list(questions) == [f"q{i}" for i in range(6)]
    assert "'language', 'age' was not read as a question, since it is constant" in str(
        caught[0].message
    ) and "'why'" in str(caught[1].message)
    assert questions["q0"].summary.endswith("3 columns ('language', 'age', 'comment').")


def test_a_worker_is_judged_across_the_questions():
    frame = export(n_tasks=24, n_questions=13).filter(regex="task|worker|q")
    frame = frame.rename(columns={"q1": "<b>\x1b"})
    report = dsfast.diagnose_questions(frame, dsfast.aggregate_questions(frame))
    [at] = np.flatnonzero(report.flags)
    assert (report.workers[at], report.flags[at]) == (0, "spammer")
    assert len(report.flagged_on[at]) < 3 and report.accuracy[at] < report.crowd_accuracy[at] - 0.3
    assert report.worker_frame()["n_answers"].sum() == 24 * 5 * 13
    assert "One worker is flagged" in str(report) and "\x1b" not in str(report)
    assert "<b>" not in report.to_html() and "spammer" in report.to_html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gold": {"1": "calm"}}, "gold names '1', but the questions are"),
        ({"gold": {"topics": {"1": {"fod"}}}}, "question 'topics': the gold 'fod'"),
        ({"method": {"mood": "best"}}, "question 'mood': method must be"),
        ({"method": "ratings"}, "no question has ratings"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        dsfast.aggregate_questions(dsfast.read_questions(io.StringIO(EXPORTS["json"])), **options)


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    stars = [
        (*row[:3], json.dumps(row[3]), ["low", "mid", "high"][int(row[0]) - 1]) for row in ROWS
    ]
    (tmp_path / "all.csv").write_text(as_csv("task,worker,mood,topics,size", stars))
    (tmp_path / "gold.csv").write_text("task,mood,topics\n1,,service;food\n")

    def run(line):
        assert main(f"{line} all.csv --questions all --classes size=low,mid,high".split()) == 0
        return capsys.readouterr().out

    run("aggregate --method ratings --gold gold.csv --votes --worker-table w.csv -o out.csv")
    table = pd.read_csv("out.csv")
    assert table["label"][:3].tolist() == ["calm", '["food", "service"]', "low"]
    assert table["score"].notna().tolist() == [False, False, True] * 3
    assert set(table["n_labels"]) == {3} and len(pd.read_csv("w.csv")) == 9
    again = run("aggregate --gold out.csv --output-format jsonl").splitlines()
    assert {json.loads(line)["confidence"] for line in again} == {1}
    assert json.loads(again[1])["label"] == ["food", "service"]
    assert "3 options" in run("report -o page.html") and (tmp_path / "page.html").exists()
    shown = run("agreement --level ordinal --pair-table pairs.csv")
    assert (shown.count("nominal"), shown.count("ordinal")) == (2, 1)
    assert pd.read_csv("pairs.csv").columns[:3].tolist() == ["question", "first", "second"]


def test_gold_follows_its_question():
    by_row = "task,worker,question,answer,gold / 1,a,mood,calm,sad / 1,a,pet,cat,dog / 1,b,pet,cat,"
    questions = dsfast.read_questions(io.StringIO(table(by_row)))
    assert [votes.gold for votes in questions.values()] == [{"1": "sad"}, {"1": "dog"}]
    wide = io.StringIO(table("id,ana_pet,ben_pet,truth_pet / 1,cat,cat,dog"))
    assert dsfast.read_questions(wide, "*_pet")["pet"].gold == {"1": "dog"}


def test_free_text_is_left_out_whatever_it_holds():
    rows = [(n // 3, n % 3, "xy"[n % 2], f"since {n}" if n else "NA") for n in range(15)]
    with pytest.warns(UserWarning, match="'why' was not read as a question"):
        assert [*dsfast.read_questions(io.StringIO(as_csv("task,worker,mood,why", rows)))] == [
            "mood"
        ]
