"""A task's own columns go into the command's tables, and come back from them."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import favoured

import dsfast

JUDGES = "judges.csv --task item,system"


def table(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


@pytest.fixture
def truth(run):
    """It also writes a wide sheet of two systems' answers to the same prompts."""
    votes, truth, groups = favoured()
    words = np.array(["fail", "pass"])
    sheet = pd.DataFrame({"item": np.arange(2000) % 1000, "system": list(groups.values())})
    sheet["response"] = [f'=says "{task}",\nand more' for task in range(2000)]
    sheet[["judge1", "judge2", "judge3"]] = words[votes.to_csr()[2].reshape(-1, 3)]
    sheet.to_csv("judges.csv", index=False)
    return pd.Series(words[truth], pd.MultiIndex.from_frame(sheet[["item", "system"]].astype(str)))


def test_from_a_file_to_a_choice_between_two_systems(run, truth):
    sheet = table(run(f"draw-audit {JUDGES} --group-by system --keep response --size 200").out)
    assert list(sheet) == ["item", "system", "response", "label", "group_by"]
    assert sheet["system"].tolist() == ["A", "B"] * 100
    assert sheet["response"][1] == f'\'=says "{int(sheet["item"][1]) + 1000}",\nand more'
    sheet["label"] = truth[list(zip(sheet["item"], sheet["system"], strict=True))].to_numpy()
    sheet.iloc[::-1, ::-1].to_csv("audit.csv", index=False, sep=";")
    forgotten = run(f"aggregate {JUDGES} --keep response --audit audit.csv", 2).err
    assert "drawn by group, so give --group-by system" in forgotten
    flags = "--group-by system --keep response"
    out, err = run(f"aggregate {JUDGES} {flags} --audit audit.csv --save-model m --exact")
    answers = table(out)
    assert list(answers) == ["item", "system", "response", "label", "confidence", "tied"]
    assert (
        answers["response"].tolist() == table(Path("judges.csv").read_text())["response"].tolist()
    )
    assert (
        len(answers.merge(sheet[["item", "system", "label"]]).query("confidence == '1.0'")) == 200
    )

    votes = dsfast.read("judges.csv", task=["item", "system"], keep=["system", "response"])
    checked = {f'["{x.item}", "{x.system}"]': x.label for x in sheet.itertuples()}
    result = dsfast.aggregate(votes, audit=checked, groups=votes.kept["system"])
    assert str(result.audit) in err and "The group 'A' minus the group 'B'" in err
    assert "Differences between groups" in run(f"report {JUDGES} {flags} --audit audit.csv").out
    predicted = table(run(f"predict m {JUDGES} {flags}").out)
    assert list(predicted) == list(answers)
    expected = result.model.predict(votes, groups=votes.kept["system"]).confidence
    np.testing.assert_allclose(predicted["confidence"].astype(float), expected, atol=1e-6)


def test_a_task_that_lacks_its_system_is_asked_about(run, truth):
    error = run("draw-audit judges.csv --group-by system --keep response", 2).err
    assert "line 2002: the task '0' has both" in error and "--task item,system" in error


@pytest.mark.parametrize(
    "gold",
    [
        "doc,part,label\n1.0,'=a,y\n",
        "Part,truth,DOC\n=a,y,1\n",
        'task,label\n"[""1"", ""=a""]",y\n',
    ],
)
def test_gold_names_a_task_by_its_columns(run, gold):
    Path("x.csv").write_text("doc,part,worker,label\n1,=a,w,x\n1,b,w,x\n2,=a,w,y\n")
    Path("gold.csv").write_text(gold)
    answers = table(run("aggregate x.csv --task doc,part --gold gold.csv --method majority").out)
    assert answers.iloc[:, :3].to_numpy().tolist() == [
        ["1", "'=a", "y"],
        ["1", "b", "x"],
        ["2", "'=a", "y"],
    ]
    Path("p.csv").write_text("doc,part,x,y\n1,=a,1,0\n1,b,1,0\n2,=a,0,1\n3,c,0,1\n")
    answers = table(run("aggregate x.csv --task doc,part --classifier p.csv").out)
    assert answers.iloc[-1, :2].tolist() == ["3", "c"]
    Path("gold.csv").write_text("doc,label,note\n1,y,\n")
    assert "'doc', 'part'" in run("aggregate x.csv --task doc,part --gold gold.csv", 2).err


def test_a_kept_column_never_passes_for_another(run):
    Path("x.csv").write_text("task,worker,label,truth,answer,tied,=f\n1,w,x,y,y,t,\n2,w,y,x,x,,g\n")
    keep = "--keep truth,answer,tied,=f,task"
    assert run(f"aggregate x.csv {keep}").out.startswith("task,truth,answer,kept_tied,'=f,label,")
    sheet = table(run(f"draw-audit x.csv {keep} --size 2").out)
    assert list(sheet) == ["task", "kept_truth", "answer", "tied", "'=f", "label"]
    sheet.assign(label="x").to_csv("audit.csv", index=False)
    assert table(run("aggregate x.csv --audit audit.csv").out)["label"].tolist() == ["x", "x"]


def test_each_question_has_the_kept_columns(run):
    rows = [
        f"{task},{worker},s{task % 2},{'ab'[task % 2]},b" for task in range(8) for worker in "uv"
    ]
    Path("x.csv").write_text("\n".join(["task,worker,question,mood,size", *rows]))
    Path("audit.csv").write_text("task,mood\n0,a\n1,b\n")
    report = run("report x.csv --questions mood,size --group-by question --audit audit.csv").out
    assert "mood: Differences between groups" in report
    answers = table(run("aggregate x.csv --questions mood,size --keep question").out)
    assert list(answers)[:3] == ["task", "kept_question", "question"]
    assert answers["kept_question"].tolist() == ["s0", "s0", "s1", "s1"] * 4


def test_kept_cells_may_be_blank_in_some_rows_and_do_not_vote():
    text = "task,worker,label,text,status\n1,a,x,,ok\n1,b,x,hello,ok\n2,a,y,,ok\n3,a,y,z,rejected\n"
    votes = dsfast.read(io.StringIO(text), keep="text")
    assert votes.kept == {"text": {"1": "hello", "3": "z"}} and "column" not in votes.summary
    sheet = "item,model,rater1,x\n1,p,p,p\n2,q,q,q\n"
    assert dsfast.read(io.StringIO(sheet), keep="model").workers.tolist() == ["rater1", "x"]
    with pytest.raises(ValueError, match="no column 'lang', which was given as keep"):
        dsfast.read(io.StringIO(text), keep="lang")


def test_files_can_be_the_groups_and_every_task_needs_one(run):
    Path("a.csv").write_text("task,worker,label,lang\n1,w,x,en\n2,w,y,\n")
    Path("b.csv").write_text("task,worker,label,lang\n3,w,x,en\n")
    sheet = table(run("draw-audit a.csv b.csv --group-by '(file)' --size 2").out)
    assert sheet["(file)"].tolist() == ["a", "b"]
    assert "'2' has no group" in run("draw-audit a.csv --group-by lang --size 1", 2).err
    assert "no figures of their own without --audit" in run("aggregate b.csv --group-by lang").err
