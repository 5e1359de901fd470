"""Plain tables and wide sheets, as people save them."""

import csv
import gzip
import io
import json
import pickle
import random

import numpy as np
import pytest

import dsfast

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROWS = [
    ("007", "ana", "calm"),
    ("007", "björn", "très mal"),
    ("008", "ana", "None"),
    ("008", "cy", "N/A"),
    ("009", "cy", "calm"),
]
CLEAN = "task,worker,label\n" + "".join(",".join(row) + "\n" for row in ROWS)
BODY = CLEAN.partition("\n")[2]


def read(content, **options):
    data = content.encode() if isinstance(content, str) else content
    return dsfast.read(io.BytesIO(data), **options)


def rows_of(votes):
    indptr, workers, labels = votes.to_csr()
    columns = votes.tasks.repeat(np.diff(indptr)), votes.workers[workers], votes.classes[labels]
    return sorted(zip(*(column.tolist() for column in columns), strict=True))


def each_line(pattern):
    return "".join(pattern.format(*line.split(",")) + "\n" for line in CLEAN.splitlines())


RECORDS = [dict(zip(("item", "rater", "answer"), row, strict=True)) for row in ROWS]
SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
    "utf-32": CLEAN.encode("utf-32"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "titles": "Mood study, round 2\nTask:,mood,\n\n,,\n" + CLEAN,
    "commas in the title only": "One, two, three, four\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "footnote": CLEAN + "\nExported on Monday\n",
    "synonyms": " Item ID ,ANNOTATOR,Rating\n" + BODY,
    "prompts": "prompt_id,worker,label\n" + BODY,
    "bare id": "id,worker_id,label\n" + BODY,
    "order": each_line("{2},{0},{1}"),
    "spaces": each_line(" {0} , {1},\xa0{2} "),
    "quotes": each_line('"{0}", "{1}","{2}"'),
    "extra columns": each_line('9,{0},"a, ""b""\nc",{1},{2},'),
    "text after a quote": each_line('{0},{1},{2},"Up" is a film'),
    "long cell": CLEAN.replace("label\n", "label,text\n").replace("N/A", f'N/A,"{"x," * 200_000}"'),
    "joined files": CLEAN.replace("008,ana", "\ufefftask,worker,label\n008,ana"),
    "recased header": CLEAN.replace("008,ana", "Task,WORKER,Label\n008,ana"),
    "decomposed accents": CLEAN + "009,bjo\u0308rn,\n",
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "json lines": "\n\n".join(map(json.dumps, RECORDS)),
    "json": json.dumps(RECORDS, indent=2).encode("utf-8-sig"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(name):
    votes = read(SAVED[name])
    assert rows_of(votes) == ROWS
    assert (votes.n_tasks, votes.n_workers, votes.n_classes) == (3, 3, 4)


def test_paths_and_text_streams(tmp_path):
    (path := tmp_path / "labels.txt").write_text(CLEAN, "utf-8")
    for source in (path, str(path), io.StringIO(CLEAN)):
        assert rows_of(dsfast.read(source)) == ROWS
    with pytest.raises(TypeError, match="a path or an open file"):
        dsfast.read(3)


def test_the_result_is_a_label_matrix_with_an_account():
    votes = pickle.loads(pickle.dumps(read("Title\n" + CLEAN + "010,ana,\nThe end\n")))
    assert isinstance(votes, dsfast.LabelMatrix)
    assert votes.summary.startswith("Read 5 labels of 4 tasks by 3 workers, in 4 classes")
    assert votes.summary.endswith(
        "1 row above the header; 1 row with neither worker nor label; 1 row without a label."
    )
    assert (votes.n_missing, votes.gold) == (1, {})
    assert dsfast.aggregate(votes).labels[-1] is None


def test_missing_labels_must_be_named():
    assert read(CLEAN, missing=["N/A", "none"]).classes.tolist() == ["calm", "très mal"]
    assert read("task,worker,label\na,b,-1.0\na,c,1\n", missing=-1).classes.tolist() == ["1"]


def test_numbers_are_one_class_however_written_and_sort_by_value():
    votes = read("task;worker;label\n1;a;10\n1.0;b;2.0\n2;a;2\n2;b;2,0\n1.10;a;02\n1.1;a;-1\n")
    assert votes.classes.tolist() == ["-1", "02", "2", "10"]
    assert votes.tasks.tolist() == ["1", "2", "1.10", "1.1"]


def test_missing_labels_may_come_from_an_iterator():
    text = "task,worker,label\n1,a,x\n1,b,skip\n2,a,y\n"
    assert read(text, missing=iter(["skip"])).classes.tolist() == ["x", "y"]
    [votes] = dsfast.read_questions(io.StringIO(text), missing=iter(["skip"])).values()
    assert votes.classes.tolist() == ["x", "y"]


def test_numbers_with_commas_that_are_lists():
    lists = 'task,worker,label\n1,a,"1,0"\n1,b,"0,1"\n2,a,1\n'
    with pytest.raises(ValueError, match="may hold several labels"):
        read(lists)
    assert len({row[2] for row in rows_of(read(lists, classes=["1", "0,1", "1,0"]))}) == 3
    assert read("task;worker;label\n1;a;1,0\n1;b;1,5\n2;a;1\n").classes.tolist() == ["1", "1,5"]


@pytest.mark.parametrize("label", ["😀", "★★★", "猫", "да", "½", "O\u2019Neil", "€", "\x1b[1m"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("n_rows", [1, 2, 40])
def test_labels_that_are_unlike_prose_keep_their_characters(label, encoding, n_rows):
    text = "task,worker,label\n" + "".join(f"{n},a,{label}\n" for n in range(n_rows))
    data = text.encode(encoding, "replace")
    votes = read(data)
    assert votes.classes.tolist() == [data.decode(encoding).split(",")[-1].strip()]
    is_utf8 = encoding.startswith("utf-8") or data.isascii() > (b"\0" in data)
    assert ("in UTF-16" in votes.summary or "in Windows-1252" in votes.summary) != is_utf8


def test_json_numbers_keep_their_digits():
    votes = read('{"task": 1.10, "worker": 12345678901234567890123, "label": true}')
    assert rows_of(votes) == [("1.10", "12345678901234567890123", "true")]


def test_case_and_spaces_never_make_a_class_silently():
    text = "task,worker,label\n1,a,Not sure\n1,b,not  sure\n2,a,Not sure\n"
    with pytest.warns(UserWarning, match="'not  sure', 'Not sure' as 'Not sure'"):
        assert read(text).classes.tolist() == ["Not sure"]
    assert rows_of(read(text, classes=["Not sure", "not  sure"]))[1][2] == "not  sure"


def test_declared_classes_keep_their_type_and_order():
    votes = read("task,worker,label,gold\na,b,0,2.0\na,c,1.0,\n", classes=[2, 1, 0])
    assert (votes.classes.tolist(), votes.gold) == ([2, 1, 0], {"a": 2})
    assert rows_of(votes) == [("a", "b", 0), ("a", "c", 1)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("".join(f"{i // 2},{i % 2},remark {i}\n" for i in range(20)), "20 different answers"),
        ("1,a,\n", "nobody answered it"),
        ("1,a,x\n1.23457E+17,a,x\n", "line 3: .*spreadsheet has rounded"),
        ("1,a,1\n2,a,1\nTotal,1,2\n", "line 4: .*like a summary"),
        ("1,a,très\n2,a,trÃ¨s\n", "line 3: .*another encoding"),
        ('1,a,"x\n2,a,y\n3,a,x"\n', "line 2: a stray quote joins 3 lines into one row"),
        (
            '1,a,1.200\n1,b,"950,5"\n',
            "line 2: the label '1.200' may have a decimal sign.*written '950,5'",
        ),
        (
            '1,a,950.5\n1,b,"1,200"\n',
            "line 3: the label '1,200' may have a decimal sign.*written '950.5'",
        ),
    ],
)
def test_cells_that_would_give_wrong_votes_are_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        read("task,worker,label\n" + text)


def test_workers_whose_names_differ_in_case_keep_their_votes():
    with pytest.warns(UserWarning, match="separate workers"):
        assert read("task,worker,label\n1,Ana,x\n2,ana,x\n").n_workers == 2


def test_words_that_could_name_a_summary_or_a_header_can_be_tasks():
    assert read("task,worker,label\nitem,a,1\ntotal,a,1\n").tasks.tolist() == ["item", "total"]


@pytest.mark.parametrize(("duplicates", "labels"), [(None, "xy"), ("first", "x"), ("last", "y")])
def test_duplicates(duplicates, labels):
    votes = read("task,worker,label\n1,a,x\n1,a,y\n", duplicates=duplicates)
    assert "".join(row[2] for row in rows_of(votes)) == labels


@pytest.mark.parametrize(("duplicates", "label"), [("first", "old"), ("last", "new")])
def test_a_plain_tables_times_say_which_repeat_is_the_later(duplicates, label):
    text = "task,worker,label,updated_at\n1,a,new,2024-01-02\n1,a,old,2024-01-01\n"
    assert rows_of(read(text, duplicates=duplicates)) == [("1", "a", label)]


def test_options_settle_what_cannot_be_recognised():
    assert rows_of(read(BODY, header=["task", "worker", "label"])) == ROWS
    assert rows_of(read("Title\nx,Y y,z\n" + BODY, task="x", worker="y_y", label="Z")) == ROWS
    for sign in "~§":
        assert rows_of(read(CLEAN.replace(",", sign), delimiter=sign)) == ROWS
    assert rows_of(read(CLEAN.encode("mac_roman"), encoding="mac_roman")) == ROWS


def test_a_header_alone_is_an_empty_matrix():
    assert read("task,worker,label\n").n_tasks == 0


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "it is empty"),
        (BODY, {}, "The columns are '007', 'ana', 'calm'.*--no-header"),
        ("item,rater,mood\n1,a,x\n", {}, "no label column.*'mood'.*--label .in Python, label=."),
        ("item,rater,answer,rating\n", {}, "any of the columns 'answer', 'rating'.*--label"),
        ("task,worker,label,label\n", {}, "2 columns are named 'label'"),
        (CLEAN + "worker,task,label\nb,1,x\n", {}, "line 7: .*'task' where the first has 'worker'"),
        (CLEAN + "rater,item,answer\n", {}, "line 7: this is another header"),
        ("item,ana,ben\n1,x,x\nitem,ben,ana\n", {}, "line 3: this is another header"),
        ("item,ana,ben\n1,x,x\nana,item,ben\n", {}, "line 3: this is another header"),
        ("item,ana,ben\n1,x,x\nitem,ana,cy\n", {}, "line 3: this is another header"),
        ("rater1,rater2\nx,x\nrater2,rater1\n", {}, "line 3: this is another header"),
        ("id,tweet_id,annotator,label\n", {}, "any of the columns 'id', 'tweet_id'.*--task"),
        ("id,songId,user_id,label\n", {}, r"any of the columns 'id', 'songId'\. .*--task"),
        (CLEAN, {"task": "worker"}, "no worker column"),
        (CLEAN, {"task": "photo"}, "no column 'photo'"),
        (CLEAN, {"task": "label", "label": "label"}, "three different columns"),
        ('T\n\ntask,worker,label\n1,a,"p\nq"\n\n2,,x\n', {}, "line 7: the worker is blank"),
        ("sep=,\n" + CLEAN + ",ana,x\n", {}, "line 8: the task is blank"),
        (CLEAN + "1,a,good, bad\n", {}, "line 7: the row has 4 cells, but the header has 3"),
        (CLEAN + "1,a\n1,b,x,y\n", {}, "line 8: the row has 4 cells"),
        (CLEAN + '1,a,"x\n2,a,y\n', {}, "line 7: a quoted cell is not closed"),
        (CLEAN + '1,a,"x\n2,a,"y"\n', {}, "line 7: a stray quote"),
        (CLEAN + "007,ana,x\n", {"duplicates": "error"}, "line 7: .*'ana'.*'007'.*after .*line 2"),
        (CLEAN, {"classes": ["calm"]}, "line 3: the label 'très mal' is not among"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "not encoded as utf-8.*--encoding"),
        ("task,worker,ねこ\n".encode("shift_jis"), {}, "line 1: .*--encoding"),
        (CLEAN + '1,a,"cut sh', {}, "line 7: a quoted cell is not closed"),
        (CLEAN, {"where": {"worker": "di"}}, "no row has 'di' in 'worker'"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "may be incomplete"),
        (CLEAN + "1,a,x\0\n", {}, "line 7: it holds a zero byte"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", {}, "not text"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", {}, "Save it as xlsx"),
        (
            '{"task":1,"worker":1,"label":["x","y"]}',
            {},
            "line 1: .*several labels.*--questions all",
        ),
        ('{"task":1}\n{"task":,}\n', {}, "line 2: the JSON is not valid"),
        ('{"task":1}\n7\n', {}, "line 2: a JSON record must be an object"),
        ('[{"task":1,"worker":1,"label":1},\n', {}, "cut short"),
    ],
)
def test_errors_name_the_file_the_line_and_the_remedy(tmp_path, content, options, message):
    (path := tmp_path / "my.csv").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    with pytest.raises(ValueError, match=rf"my\.csv.*{message}"):
        dsfast.read(path, **options)


def test_a_large_file_names_its_lines():
    text = "Title\n" + CLEAN + "".join(f'task {n},"worker {n % 9}",x\n' for n in range(100_000))
    assert read(text).n_labels == 100_005
    with pytest.raises(ValueError, match="line 100008: the worker is blank"):
        read(text + "t,,x\n")


@pytest.mark.parametrize("seed", range(20))
def test_a_file_in_many_pieces_reads_as_in_one(seed, monkeypatch):
    rng, text = random.Random(seed), io.StringIO()
    tails = [(), ("a\nb" * 700,), ('say ""\n',), ("", "", ""), ("x" * 40,)]
    rows = [
        (f"t{n}", "w" * rng.randrange(1, 30), "xy"[n % 2], *rng.choice(tails)) for n in range(300)
    ]
    csv.writer(text).writerows([("task", "worker", "label", "text"), *rows])
    monkeypatch.setattr("dsfast._io.open._PIECE", 50)
    assert rows_of(read(text.getvalue())) == sorted(row[:3] for row in rows)
    last = text.getvalue().count("\n") + 1
    with pytest.raises(ValueError, match=f"line {last}: a quoted cell is not closed"):
        read(text.getvalue() + 't,a,"x\n' + "t,a,x\n" * 2000)


def test_many_short_and_blank_rows_of_a_wide_header():
    rng = random.Random(0)
    for width in range(20, 400, 20):
        rows = "".join(f"{n},a,x\n" + "\n" * rng.randrange(3) for n in range(300))
        assert read("task,worker,label" + ",more" * width + "\n" + rows).n_labels == 300


def test_a_long_irregular_file_agrees_with_the_csv_module():
    rng = random.Random(0)
    rows = [
        (f"t{rng.randrange(200_000)}", f"w{i % 50}", rng.choice("xy"), "")
        if i % 60_000 > 40
        else (f't"{i}', "é", "x", "a,\nb" * 2000)
        for i in range(50, 330_000)
    ]
    text = io.StringIO()
    csv.writer(text).writerows([("task", "worker", "label", "text"), *rows])
    limit = csv.field_size_limit()
    assert rows_of(read(text.getvalue().encode("cp1252"))) == sorted(row[:3] for row in rows)
    last = text.getvalue().count("\n") + 1
    with pytest.raises(ValueError, match=f"line {last}: the worker is blank"):
        read(text.getvalue() + "t,,x\n")
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("indent", [None, 1])
def test_many_json_records(indent):
    rows = [(f"t{i}", f"é{i % 7}", "x" * (i % 5 + 1)) for i in range(9000)]
    records = [{"task": t, "worker": w, "label": x, "more": [None, -1.5e-9]} for t, w, x in rows]
    records[5]["more"] = "y" * 500_000
    assert rows_of(read(json.dumps(records, indent=indent))) == sorted(rows)


WIDE = [("007", "ana", "x"), ("007", "ben", "x"), ("008", "ana", "y"), ("008", "cy", "y")]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("item,ana,ben,cy\n007,x,x,\n008,y,,y\n", {}),
        (",ana,ben,cy\n007,x,x\n,,,\n008,y,,y\n", {}),
        ("item,text,ana,ben,cy,majority\n007,hi,x,x,,x\n008,ho,y,,y,y\n", {}),
        ("```\nitem,ana,ben,cy\n(number),,,\n-,-,-,-\n007,x,x,\n008,y,,y\n```\n", {}),
        ("item,ana,ben,cy\n007,x,x,\nitem,ana,ben,cy\n008,y,,y\n", {}),
        ("item,ana,ben,cy\n007,x,x,NA\n008,y,NA,y\n", {"missing": "NA"}),
        ("pic,ana,ben,cy\n007,x,x,\n008,y,,y\n", {"format": "wide", "task": "pic"}),
        ("id,age,ana,ben,cy\n007,3,x,x,\n008,4,y,,y\n", {"raters": ["ana", "b*", "CY"]}),
        ('{"id":"007","ana":"x","ben":"x"}\n{"id":"008","cy":"y","ana":"y","ben":null}', {}),
    ],
)
def test_wide_sheets(text, options):
    votes = read(text, **options)
    assert rows_of(votes) == WIDE
    assert (votes.n_tasks, votes.n_missing) == (2, text.count("NA"))


def test_numbered_raters_gold_and_rows_without_identifiers():
    votes = read("caption,Rater 1,Rater 2,gold\nhi,x,y,x\nho,y,,\n")
    assert rows_of(votes) == [("1", "Rater 1", "x"), ("1", "Rater 2", "y"), ("2", "Rater 1", "y")]
    assert votes.gold == {"1": "x"}
    assert votes.summary.endswith("Left out: 1 column ('caption').")


def test_a_sheets_repeated_header_is_counted():
    votes = read("item,ana,ben,cy\n007,x,x,\nItem,Ana,Ben,Cy\n008,y,,y\n")
    assert rows_of(votes) == WIDE
    assert votes.summary.endswith("1 row repeating the header.")


def test_cells_may_be_the_columns_names():
    assert read("0,1,2\n1,0,2\n", task="0", worker="1", label="2").n_labels == 1
    assert read("item,1,2\n1,1,2\n2,2,1\n", format="wide").n_labels == 4
    assert read("A,B\nA,B\nB,A\nC,C\n", format="wide").n_labels == 6


def test_answer_keys_and_bookkeeping_do_not_vote():
    raters = [f"ana{letter}" for letter in "abcdefgh"]
    others = ["GT", "expected", "Correct answer", "prediction", "gold", "truth", "batch"]
    others += ["majority_label", "final_answer", "consensus_label", "FinalLabel", "label_maj"]
    names = [*raters, *others, "difficulty"]
    votes = read(f"item,{','.join(names)}\na{',x' * len(names)}\nb{',y' * len(names)}\n")
    assert votes.workers.tolist() == raters
    assert all(repr(name) in votes.summary for name in names)


@pytest.mark.parametrize("blank", ["", ",", " "])
def test_blank_lines_are_positions_without_a_header_or_identifiers(blank):
    votes = read(f'{blank}\n"x\ny",z\n{blank}\nz,\n', header=["a", "b"], format="wide")
    assert votes.tasks.tolist() == ["1", "2", "3", "4"]
    assert rows_of(votes) == [("2", "a", "x\ny"), ("2", "b", "z"), ("4", "a", "z")]


def test_labels_that_sound_like_a_header_are_not_taken_for_it():
    votes = read("item,ana,ben\n1,question,answer\n2,answer,question\n")
    assert votes.workers.tolist() == ["ana", "ben"]


def test_what_a_wide_sheet_leaves_open_is_named():
    with pytest.raises(ValueError, match=r"'caption' do not look like.*--raters"):
        read("item,caption,ana,ben\n1,hi,x,x\n2,ho,y,y\n")
    with pytest.raises(ValueError, match="Set --worker who --label what"):
        read("item,who,what\n1,1,2\n1,2,2\n2,1,1\n2,2,1\n")
    with pytest.raises(ValueError, match="--raters"):
        read("item,rater_1,label_1,rater_2,label_2\n1,ana,x,ben,x\n2,ben,y,ana,y\n")
    with pytest.raises(ValueError, match="two raters' columns have the same name, 'ana'"):
        read("item,ana,ana\n1,x,x\n")


@pytest.mark.parametrize("name", ["björn", "Дом", "中文"])
def test_a_file_that_mixes_encodings_is_refused(name):
    with pytest.raises(ValueError, match=r"neither UTF-8 nor Windows-1252.*--encoding"):
        read(f"task,worker,label\n1,{name},x\n".encode() + "1,zoé,x\n".encode("cp1252"))


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [("cp1251", "да нет"), ("gbk", "猫 狗"), ("shift_jis", "猫 犬"), ("euc_kr", "예 아니오")],
)
@pytest.mark.parametrize("n_plain", [0, 5000])
def test_other_alphabets_need_their_encoding(encoding, labels, n_plain):
    plain = "".join(f"p{n},a,x\n" for n in range(n_plain))
    text = f"task,worker,label\n{plain}" + "1,a,{}\n1,b,{}\n".format(*labels.split())
    with pytest.raises(ValueError, match="--encoding"):
        read(text.encode(encoding))
    assert {*read(text.encode(encoding), encoding=encoding).classes} >= {*labels.split()}


@pytest.mark.parametrize("label", ["ação", "€€€", "“é”", "Größe", "à", "«été»", "N° 1"])
def test_western_text_needs_none(label):
    assert read(f"task,worker,label\n1,a,{label}\n".encode("cp1252")).classes.tolist() == [label]
