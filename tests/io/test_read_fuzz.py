"""Damaged and oversized files give labels or a ValueError.

To search for longer, under caps:
    (ulimit -v 4000000; DSFAST_FUZZ=50000 timeout 600 pytest THIS_FILE)
"""

import gzip
import io
import json
import os
import random
import tracemalloc

import pytest
from test_read import CLEAN, SAVED, read
from test_read_binary import workbook
from test_read_layouts import LAYOUTS
from test_read_platforms import EXPORTS, FLAT, MTURK, annotation, flat_csv, toloka
from test_read_questions import EXPORTS as QUESTIONS

import dsfast
from dsfast._io.formats import FORMAT_NAMES
from dsfast._io.write import OUTPUT_FORMATS, write_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PIECES = [
    *(bytes([byte]) for byte in b'",;\t\n\r\0\xff\x81[]{}*: .'),
    *b'"" null true [] {} 1.0 1e999 \\ud800 \xef\xbb\xbf task worker label gold sep='.split(),
]
OPTIONS = [
    *[{}] * 12,
    *({"format": name} for name in FORMAT_NAMES),
    *({"duplicates": name} for name in ("first", "error")),
    {"raters": ["*"]},
    {"label": "*"},
    {"label": "*", "task": "*"},
    {"label": "label.x"},
    {"header": ["task", "worker", "label"]},
    {"missing": ["calm", "x"]},
    {"classes": ["calm", 1]},
    {"gold_column": "label"},
    {"encoding": "utf-16"},
    {"delimiter": " "},
    {"header": False},
    {"where": {"label": "calm"}},
    {"task": "task,worker"},
    {"label": "cat,dog"},
]


def samples():
    tasks = [{"id": 1, "data": {"a": 1}, "annotations": [annotation(1, 2, "x", reviews=[{}])] * 2}]
    texts = [
        *(content for content in SAVED.values() if len(content) < 2000),
        *[MTURK, json.dumps(FLAT), flat_csv(FLAT), json.dumps(tasks)] * 4,
        *[toloka(("t", "u", "x", "x", "w", "APPROVED"), ("t", "u", "y", "", "w", ""))] * 4,
        *["item,ana,ben,gold\n1,x,x,x\n2,y,,\n3,x,y,y\n"] * 4,
        *(content for content, _ in [*LAYOUTS.values(), *EXPORTS.values()]),
        workbook(data=[line.split(",") for line in CLEAN.splitlines()]),
    ]
    pytest.importorskip("pyarrow")
    columns = dsfast.aggregate(read(CLEAN))._task_columns(False)
    write_table(file := io.BytesIO(), columns | {"worker": columns["task"]}, "parquet")
    return [text.encode() if isinstance(text, str) else text for text in [*texts, file.getvalue()]]


def damaged(data, rng):
    for _ in range(rng.randrange(4)):
        start = rng.randrange(len(data) + 1)
        stop = start + rng.choice([0, 0, 1, 3, 10, 40, len(data)])
        middle = rng.choice([b"", rng.choice(PIECES), rng.randbytes(1), data[start:stop] * 2])
        data = data[:start] + middle + data[stop:]
    return data


def test_damaged_files_give_labels_or_a_message_that_names_the_file():
    rng, originals, n_read = random.Random(0), samples(), 0
    for _ in range(int(os.environ.get("DSFAST_FUZZ", 1000))):
        data, options = damaged(rng.choice(originals), rng), rng.choice(OPTIONS)
        try:
            votes = read(data, **options)
        except ValueError as error:
            assert str(error).startswith("the input"), (data, options)
            continue
        assert "" not in {*votes.tasks, *votes.workers, *votes.classes}, (data, options)
        assert len(set(votes.tasks)) == votes.n_tasks, (data, options)
        columns = dsfast.aggregate(votes, "majority")._task_columns(True)
        write_table(io.BytesIO(), columns, rng.choice(OUTPUT_FORMATS))
        n_read += 1
    assert n_read > 100


def test_damaged_files_give_questions_or_a_message_that_names_the_file():
    rng, n_read = random.Random(1), 0
    originals = samples() + [text.encode() for text in QUESTIONS.values()]
    for _ in range(int(os.environ.get("DSFAST_FUZZ", 1000))):
        data, wanted = damaged(rng.choice(originals), rng), rng.choice([None, None, "topics", "t*"])
        try:
            questions = dsfast.read_questions(io.BytesIO(data), wanted, ordered=rng.random() < 0.3)
        except ValueError as error:
            assert str(error).startswith("the input"), (data, wanted)
            continue
        results = dsfast.aggregate_questions(questions, "majority")
        columns = results._task_columns(True, True, questions)
        write_table(io.BytesIO(), columns, rng.choice(OUTPUT_FORMATS))
        n_read += 1
    assert n_read > 100


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"x" * (2**26 + 1), "limit of 67,108,864 characters"),
        (lambda: gzip.compress(CLEAN.encode()) + gzip.compress(b"\n" * 2**20) * 100, "over 300"),
        (lambda: b"," * 2**20, "limit of 262,144 columns"),
        (lambda: CLEAN * 5000 + "," * 2**20, "line 30001: .*262,144 columns"),
        (lambda: "task,worker,label" + ",x" * 200_000 + "\n1" * 10**5, "cells missing from rows"),
        (lambda: CLEAN + '1,a,"' + ("x" * 99 + "\n") * 700_000, "characters in a cell"),
        (lambda: '{"task":' + "[" * 10**6, "nested too deeply"),
    ],
)
def test_files_past_a_limit_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        read(make())


def test_memory_follows_the_labels_of_sparse_records():
    text = "\n".join(f'{{"id": {n}, "w{n}": "x", "w{n + 1}": "y"}}' for n in range(20_000))
    tracemalloc.start()
    assert read(text, format="wide").n_labels == 40_000
    assert tracemalloc.get_traced_memory()[1] < 5e7
    tracemalloc.stop()


def test_a_stream_without_an_end_is_refused():
    class Endless:
        def read(self, size):
            return b"x" * size

    with pytest.raises(ValueError, match="limit of 67,108,864 characters"):
        dsfast.read(Endless())


def test_a_byte_order_mark_outranks_a_named_encoding():
    assert read(CLEAN.encode("utf-16-be"), encoding="utf-16").n_labels == 5
    assert read(CLEAN.encode("utf-8-sig"), encoding="cp1252").workers[1] == "björn"
    with pytest.raises(ValueError, match=r"the input.* not encoded as utf-16"):
        read(CLEAN, encoding="utf-16")


def test_a_star_does_not_make_a_rater_of_a_column_without_a_name():
    assert read("item,ana,,ben\n1,x,note,x\n", raters="*").workers.tolist() == ["ana", "ben"]


def test_half_a_character_in_json_stays_writable():
    votes = read(r'{"task": "\ud800", "worker": 1, "label": ["\udfff"]}')
    assert (votes.tasks[0], votes.classes[0]) == (r"\ud800", r"\udfff")
