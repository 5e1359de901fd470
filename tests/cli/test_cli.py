"""The command, as a shell would use it."""

import csv
import gzip
import io
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import LABELS, ROOT, needs_posix

import dsfast
from dsfast.cli import _outputs

EXAMPLE = ROOT / "examples" / "reviews.csv"


def column(text, name):
    return [row[name] for row in csv.DictReader(io.StringIO(text))]


def process(*arguments, **streams):
    environment = os.environ | {"PYTHONPATH": str(Path(dsfast.__file__).parent.parent)}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
    return subprocess.Popen(
        [sys.executable, "-m", "dsfast", *arguments], env=environment, **streams
    )


def test_answers_go_to_standard_output_and_notes_to_standard_error(run):
    out, err = run("aggregate labels.csv --proba")
    assert out.startswith("task,label,confidence,tied,proba_2,proba_10\n")
    assert column(out, "label") == ["2", "10"]
    assert err.startswith("Read 6 labels of 2 tasks") and "\r" not in err


@pytest.mark.parametrize(
    ("method", "flags", "options"),
    [
        ("auto", "--threads 2", {}),
        ("dawid_skene", "--smoothing 2 --max-iter 3 --tol 0", {"smoothing": 2, "max_iter": 3}),
        ("projected_em", "--projection 0.2 --init votes", {"projection": 0.2, "init": "votes"}),
        ("dawid_skene", "--class-prior .2,.3,.5", {"class_prior": [0.2, 0.3, 0.5]}),
        (
            "dawid_skene",
            "--class-prior Positive=.5,negative=.2,neutral=.3",
            {"class_prior": [0.2, 0.3, 0.5]},
        ),
        ("mace", "--seed 3 --n-restarts 2", {"seed": 3, "n_restarts": 2}),
        ("ebcc", "--n-subtypes 2", {"n_subtypes": 2}),
    ],
)
def test_the_command_gives_the_librarys_numbers(run, method, flags, options):
    out, _ = run(f"aggregate {shlex.quote(str(EXAMPLE))} --exact --method {method} {flags}")
    result = dsfast.aggregate(dsfast.read(EXAMPLE), method, **options)
    assert list(map(float, column(out, "confidence"))) == result.confidence.tolist()


def test_gold_classes_and_weights_meet_the_files_text(run):
    Path("gold.csv").write_text("Item;Truth\n1.0;10.0\n2;NA\n")
    out, _ = run("aggregate labels.csv --gold gold.csv --missing NA --classes -1,10,2 --proba")
    assert out.splitlines()[:2] == [
        "task,label,confidence,tied,proba_-1,proba_10,proba_2",
        "1,10,1.000000,false,0.000000,1.000000,0.000000",
    ]
    Path("weights.csv").write_text("worker,weight\n7,1\n8,1\n9,6\n")
    out, _ = run("aggregate labels.csv --method majority --weights weights.csv")
    assert out.splitlines()[1] == "1,10,0.750000,false"


def test_a_files_own_gold_is_used_only_on_request(run):
    Path("own.csv").write_text("task,worker,label,gold\n1,a,x,y\n1,b,x,y\n2,a,y,\n")
    out, err = run("aggregate own.csv")
    assert column(out, "label")[0] == "x" and "gold for 1 task" in err
    assert column(run("aggregate own.csv --use-gold").out, "label")[0] == "y"


def test_output_files_take_their_format_from_their_names(run):
    assert run("aggregate labels.csv -o out.jsonl.gz --worker-table workers.tsv").out == ""
    assert (
        json.loads(gzip.decompress(Path("out.jsonl.gz").read_bytes()).split(b"\n")[0])["label"]
        == "2"
    )
    assert Path("workers.tsv").read_text().startswith("worker\tn_labels\taccuracy\n7\t2\t")


def test_formulas_are_guarded_with_a_note(run):
    Path("odd.csv").write_text("task,worker,label\n=A1,a,-1\n")
    out, err = run("aggregate odd.csv")
    assert "\n'=A1,-1," in out and "--exact" in err
    assert "\n=A1,-1," in run("aggregate odd.csv --exact").out


def test_guarded_output_serves_as_gold_and_weights(run):
    Path("odd.csv").write_text("task,worker,label\n=A1,@a,=x\n")
    run("aggregate odd.csv --method majority -o gold.csv --worker-table weights.csv")
    Path("new.csv").write_text("task,worker,label\n=A1,@a,y\n2,@a,=x\n")
    out, _ = run("aggregate new.csv --method majority --gold gold.csv --weights weights.csv")
    assert column(out, "label") == ["'=x", "'=x"]


def test_gold_and_weights_may_use_the_names_that_were_given(run):
    Path("own.csv").write_text("img,who,my ans\n1,a,x\n2,a,x\n2,b,y\n")
    Path("gold.csv").write_text("img,my ans\n1,y\n")
    Path("weights.csv").write_text("who,age,weight\na,30,1\nb,40,2\n")
    names = "--task img --worker who --label 'my ans'"
    out, _ = run(
        f"aggregate own.csv {names} --gold gold.csv --method majority --weights weights.csv"
    )
    assert column(out, "label") == ["y", "y"]


@pytest.mark.parametrize("start", ["auto", "votes"])
@pytest.mark.parametrize("method", ["auto", "dawid_skene", "projected_em", "mace", "glad", "ebcc"])
def test_every_method_that_iterates_takes_the_plain_starts(run, method, start):
    out, _ = run(f"aggregate labels.csv --method {method} --init {start}")
    assert column(out, "task") == ["1", "2"]


def test_a_saved_model_predicts_as_it_fitted(run):
    fitted = run("aggregate labels.csv --method dawid_skene --tol 0 --save-model m.dsfast").out
    assert run("predict m.dsfast labels.csv").out == fitted


def test_a_model_fitted_on_integers_knows_the_files_workers_and_classes(run):
    votes = dsfast.LabelMatrix.from_triples([1, 1, 1], [7, 8, 9], [2, 2, 10])
    dsfast.aggregate(votes, "majority", weights={7: 1, 8: 1, 9: 6}).model.save("m.dsfast")
    Path("new.csv").write_text(LABELS + "3,new,2.0\n")
    out, err = run("predict m.dsfast new.csv")
    assert column(out, "label") == ["10", "10", "2"]
    assert "not seen 1 worker before, and treats a new worker as typical" in err
    Path("new.csv").write_text(LABELS + "3,7,5\n")
    assert "new.csv, line 8: the label '5'" in run("predict m.dsfast new.csv", 2).err


def test_simulated_labels_can_be_compared_with_their_truth(run):
    run("simulate --tasks 50 --classes 3 --accuracy 1 -o sim.csv --truth truth.csv")
    out, _ = run("compare sim.csv --truth truth.csv --methods majority,auto")
    assert [line.split()[:2] for line in out.splitlines()] == [
        ["method", "accuracy"],
        ["majority", "1.0000"],
        ["auto", "1.0000"],
    ]
    assert "agree" in run("compare sim.csv").out


def test_the_example_is_what_its_command_makes(run):
    lines = (EXAMPLE.parent / "README.md").read_text().replace("\\\n", "").splitlines()
    os.mkdir("examples")
    run(next(line for line in lines if line.startswith("dsfast simulate")).removeprefix("dsfast"))
    for name in ("reviews.csv", "reviews_truth.csv"):
        assert Path("examples", name).read_text() == EXAMPLE.with_name(name).read_text()


def test_report(run):
    out, _ = run("report labels.csv -o page.html")
    votes = dsfast.read("labels.csv")
    assert out.strip() == str(dsfast.diagnose(votes, dsfast.aggregate(votes))).strip()
    page = Path("page.html").read_text("utf-8")
    assert "labels.csv" in page and run("report labels.csv -o -").out == page


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required"),
        ("aggregate absent.csv", "absent.csv: No such file"),
        ("aggregate .", "is given twice"),
        ("aggregate labels.csv --label mood", "no column 'mood'"),
        ("aggregate labels.csv --method best", "invalid choice"),
        ("aggregate labels.csv --method majority --smoothing 1", "applies only to --method"),
        ("aggregate labels.csv --max-iter 0", "error: max_iter must be"),
        ("aggregate labels.csv --threads 0", "at least 1"),
        ("aggregate labels.csv --encoding rot13", "unknown"),
        ("aggregate labels.csv --use-gold", "found no gold"),
        (
            "aggregate labels.csv --gold labels.csv",
            "line 4: it gives '1' two different values, '2' and '10'",
        ),
        ("aggregate labels.csv -o ./labels.csv", "also an input"),
        ("aggregate labels.csv --save-model link.csv", "also an input"),
        ("report labels.csv -o r.pdf", "End its name with .html"),
        ("aggregate labels.csv --init moments", "applies only to --method projected_em"),
        ("report labels.csv -o labels.csv", "also an input"),
        ("aggregate labels.csv -o new.csv --worker-table new.csv", "another output"),
        ("aggregate labels.csv --worker-table -", "only one file"),
        ("aggregate labels.csv -o absent/out.csv", "does not exist"),
        ("aggregate labels.csv -o out.xlsx", "does not write .xlsx"),
        ("aggregate labels.csv -o old.csv --classes 2", "not among the classes"),
        ("predict labels.csv labels.csv", "not a dsfast model"),
        ("compare labels.csv --methods best", "must be one of"),
        ("simulate --accuracy 1.5", "from 0 to 1"),
        ("simulate --tasks 2000000000 --workers 2000000000", "memory"),
    ],
)
def test_bad_input_exits_with_2_and_changes_no_file(run, line, message):
    (os.link if os.name == "nt" else os.symlink)("labels.csv", "link.csv")  # there, a privilege
    Path("old.csv").write_text("old")
    out, err = run(line, 2)
    assert out == "" and message in err
    assert {path.name: path.read_text() for path in Path().iterdir()} == {
        "labels.csv": LABELS,
        "link.csv": LABELS,
        "old.csv": "old",
    }


@pytest.mark.parametrize("flag", ["--run-table", "--summary-table", "-o"])
@pytest.mark.parametrize("method", ["mine.py:vote", "mine:vote"])
@pytest.mark.parametrize("victim", ["mine.py", "imported_by_mine.py"])
def test_a_methods_code_is_an_input(run, monkeypatch, flag, method, victim):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    code = {"mine": "from imported_by_mine import vote", "imported_by_mine": "def vote(x): ..."}
    for name, text in code.items():
        Path(f"{name}.py").write_text(text)
        sys.modules.pop(name, None)
    os.link(victim, "result")
    for output, cause in (victim, "End its name with"), ("result", "also an input"):
        line = f"benchmark --projects --methods {method} {flag} {output}"
        assert cause in run(line, 2).err
    assert all(Path(f"{name}.py").read_text() == text for name, text in code.items())


@pytest.mark.parametrize(
    "line",
    [
        "aggregate labels.csv --gold other -o other",
        "aggregate labels.csv --audit other --worker-table other",
        "aggregate labels.csv --method majority --weights other --save-model other",
        "report labels.csv --classifier other -o other",
        "predict other labels.csv -o other",
        "agreement labels.csv other --pair-table other",
        "draw-audit other -o other",
    ],
)
def test_no_output_replaces_any_input(run, line):
    Path("other").write_text(LABELS)
    assert "also an input" in run(line, 2).err


def test_a_flag_is_not_taken_for_the_value_of_another(run):
    assert "expected one argument" in run("aggregate labels.csv -o --proba", 2).err


def test_a_fit_that_did_not_converge_says_so_unless_that_was_asked_for(run):
    line = f"aggregate {shlex.quote(str(EXAMPLE))} --method dawid_skene --max-iter 1"
    assert run(line).err.count("--max-iter") == 1
    assert "converg" not in run(f"{line} --tol 0").err


def test_an_audit_that_is_not_random_is_refused(run):
    run("simulate --tasks 2000 --accuracy 0.7 -o sim.csv")
    answers = csv.DictReader(io.StringIO(run("aggregate sim.csv").out))
    least_sure = sorted(answers, key=lambda row: row["confidence"])[:100]
    rows = (f"{row['task']},{row['label']}" for row in least_sure)
    Path("audit.csv").write_text("\n".join(["task,label", *rows]))
    out, err = run("aggregate sim.csv --audit audit.csv", 2)
    assert not out and re.search("not a random sample.*gold.*--group-by", err)


def test_predict_tells_its_notes(run):
    run("aggregate labels.csv --save-model m")
    Path("new.csv").write_text("task,worker,label\n1,new,2\n")
    [note] = dsfast.load("m").predict(dsfast.read("new.csv", classes=["2", "10"])).notes
    assert note in run("predict m new.csv").err


def test_an_audit_of_a_multi_select_question(run):
    rows = (f"{t},{w},{['a', 'b', 'a;b'][t % 3]}" for t in range(60) for w in "pqr")
    Path("ticks.csv").write_text("\n".join(["task,worker,topics", *rows]))
    run("draw-audit ticks.csv --questions topics --size 30 -o audit.csv")
    tasks = column(Path("audit.csv").read_text(), "task")
    rows = (f"{t},{['a', 'b', 'a;b'][int(t) % 3]}" for t in tasks)
    Path("audit.csv").write_text("\n".join(["task,label", *rows]))
    err = run("aggregate ticks.csv --questions topics --audit audit.csv").err
    assert "30 tasks for topics" in err and "topics: Audit of" in err
    Path("audit.csv").write_text("task,label\n0,a\n1,\n")
    assert "Write []" in run("aggregate ticks.csv --questions topics --audit audit.csv", 2).err
    Path("audit.csv").write_text("task,label\n0,a\n1,\n2,[]\n")
    assert "Audit of 2 tasks" in run("aggregate ticks.csv --questions topics --audit audit.csv").err


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "[parquet]" in run("aggregate labels.csv -o out.parquet", 2).err


def test_help_and_version(run):
    names = re.search(r"\{(.+?)\}", run("--help").out)[1].split(",")
    assert len(names) == 8
    for name in names:
        assert "examples:\n  dsfast " in run(f"{name} --help").out
    assert run("--version").out == f"dsfast {dsfast.__version__} ({dsfast.get_instruction_set()})\n"


def test_a_terminal_gets_progress(run, monkeypatch):
    monkeypatch.setattr(_outputs, "_is_watched", lambda: True)
    monkeypatch.setitem(_outputs._BAR, "delay", 0)
    err = run("aggregate labels.csv").err
    assert "Reading" in err and "Fitting" in err and "from labels.csv" in err


def test_pipes():
    out, _ = process("aggregate", "-").communicate(gzip.compress(LABELS.encode()))
    assert column(out.decode(), "label") == ["2", "10"]


def test_a_page_in_a_pipe_is_utf8_whatever_the_locale(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    labels = LABELS.replace(",10", ",café猫").encode()
    page, _ = process("report", "-", "-o", "-").communicate(labels)
    assert "café猫" in page.decode("utf-8")


def test_a_closed_pipe_is_quiet():
    with process("simulate", "--tasks", "50000") as child:
        assert child.stdout.readline() == b"task,worker,label\n"
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


@needs_posix("sending SIGINT")
def test_ctrl_c_is_quiet():
    with process("aggregate", "-") as child:
        child.stdin.write(LABELS.encode() * 10_000)  # more than a pipe holds, so it has started
        child.stdin.flush()
        child.send_signal(signal.SIGINT)
        assert (child.communicate()[1], child.returncode) == (b"", 130)


def test_redirection_cannot_spoil_the_input(tmp_path):
    (path := tmp_path / "labels.csv").write_text(LABELS)
    with path.open() as source, path.open("a") as end:
        children = (
            process("aggregate", "-", "-o", path, stdin=source),
            process("aggregate", path, stdout=end),
        )
    assert all(b"also an input" in child.communicate()[1] for child in children)
    assert path.read_text() == LABELS


def test_an_audit_from_its_draw_to_the_report(run):
    truth = dict(csv.reader(EXAMPLE.with_name("reviews_truth.csv").read_text().splitlines()))
    run(f"draw-audit {EXAMPLE} --size 20 -o audit.csv")
    tasks = column(Path("audit.csv").read_text(), "task")
    assert "nothing in the column" in run(f"aggregate {EXAMPLE} --audit audit.csv", 2).err
    rows = [f"{task},{truth[task]}" for task in tasks[1:]]
    Path("audit.csv").write_text("\n".join(["task,label", f"{tasks[0]},", *rows]))
    assert "checked labels" in run(f"draw-audit {EXAMPLE} --size 30 -o audit.csv", 2).err
    out, err = run(f"aggregate {EXAMPLE} --audit audit.csv")
    assert "Audit of 19 tasks" in err and "no label for 1 task" in err
    answers = dict(zip(column(out, "task"), column(out, "label"), strict=True))
    assert all(answers[task] == truth[task] for task in tasks[1:])
    assert "audit of 19" in run(f"report {EXAMPLE} --audit audit.csv").out.lower()


def test_a_classifier_and_the_votes_columns(run):
    Path("proba.csv").write_text("task,10,2,note\n3,0.1,0.9,\n,,,\n2,0.8,0.2,\n \n1,0.3,0.7,\n")
    for line in ("aggregate --save-model model", "predict model"):
        out = run(f"{line} labels.csv --classifier proba.csv --votes").out
        assert column(out, "label") == ["2", "10", "2"]
        assert column(out, "n_labels") == ["3", "3", "0"]
        assert [x[:4] for x in column(out, "agreement")] == ["0.66", "1.00", ""]
    Path("proba.csv").write_text("task,10,2\n1,0.3,0.7\n2,high,0.2\n")
    assert "line 3" in run("aggregate labels.csv --classifier proba.csv", 2).err


def test_options_for_rows_and_headers(run):
    assert column(run("aggregate labels.csv --where worker=9").out, "label") == ["10", "10"]
    Path("bare.csv").write_text("x,x,y\ny,y,\n")
    assert column(run("aggregate bare.csv --no-header").out, "label") == ["x", "y"]


@pytest.mark.parametrize("flags", ["--label a --label b", "-o a.csv -ob.csv", "--blend --no-blend"])
def test_an_option_given_twice(run, flags):
    assert "may be given only once" in run(f"aggregate labels.csv {flags}", 2).err


def test_lists_still_add_up(run):
    assert column(run("aggregate labels.csv --classes 10 --classes 2").out, "label") == ["2", "10"]


@needs_posix("/dev/fd")
@pytest.mark.parametrize("path", ["/dev/stdout", "/dev/fd/1"])
def test_a_redirection_that_appends_keeps_what_was_there(path, tmp_path):
    (log := tmp_path / "log").write_text("old\n")
    with log.open("a") as file:
        process("aggregate", str(EXAMPLE), "-o", path, stdout=file).communicate()
    assert log.read_text().startswith("old\ntask,label")


def test_the_null_device_is_written_and_not_replaced(run):
    assert run(f"aggregate labels.csv -o {os.devnull}").out == ""
    assert os.listdir() == ["labels.csv"] and not os.path.isfile(os.devnull)


def test_a_read_only_file_is_not_replaced(run, monkeypatch):
    Path("kept.csv").write_text("old")
    Path("kept.csv").chmod(0o444)
    if os.name == "posix" and os.geteuid() == 0:  # who may write to any file
        monkeypatch.setattr(os, "access", lambda path, _: bool(os.stat(path).st_mode & 0o200))
    assert "kept.csv: Permission denied" in run("aggregate labels.csv -o kept.csv", 2).err
    assert Path("kept.csv").read_text() == "old"


def test_a_full_disk_or_a_signal_leaves_no_draft(run, monkeypatch):
    def fill(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill)
    assert "out.csv: No space left" in run("aggregate labels.csv -o out.csv", 2).err
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    run("aggregate labels.csv -o out.csv", 143)
    assert os.listdir() == ["labels.csv"]
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


@needs_posix("a pseudo-terminal")
def test_a_terminal_gets_escape_sequences_as_text(tmp_path):
    (path := tmp_path / "labels.csv").write_text("task,worker,label\n\x1b[2J,a,\x9bx\n", "utf-8")
    screen, terminal = os.openpty()
    process("aggregate", str(path), stdout=terminal).communicate()
    assert rb"\x1b[2J,\x9bx" in os.read(screen, 1000)
    os.close(screen), os.close(terminal)


def test_ratings_from_a_file_to_a_model_and_back(run):
    Path("new.csv").write_text('task,worker,label\n5,7,"3,5"\n5,8,4.5\n')
    printed = run("aggregate labels.csv --method ratings --save-model m --worker-table w.csv").out
    assert printed.startswith("task,label,confidence,tied,score,score_error\n")
    assert Path("w.csv").read_text().startswith("worker,n_labels,accuracy,offset,slope,noise\n")
    assert 3.5 < float(column(run("predict m new.csv --votes").out, "score")[0]) < 5
    assert "ordinal" in run("agreement labels.csv --level ordinal").out
    table = run("agreement labels.csv --output-format csv").out
    assert column(table, "value")[:2] == ["0.666667", "0.375000"]
    assert "--questions all" in run("aggregate labels.csv --separator /", 2).err
