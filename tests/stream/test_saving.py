"""A saved stream resumes where it was."""

import copy
import hashlib
import io
import json
import pickle
import signal
import struct
import subprocess
import sys
import time
from contextlib import suppress
from datetime import date

import numpy as np
import pytest
from helpers import ROOT, arrivals, frame_of, needs_posix, replay

import dsfast
from dsfast import Stream
from dsfast.errors import InputError, ModelFileError


def saved(stream):
    stream.save(buffer := io.BytesIO())
    return buffer.getvalue()


def resumed(stream):
    return Stream.load(io.BytesIO(saved(stream)))


def calls(seed, n_classes):
    """Of every kind, on tasks that overlap, with a ring and a task that has many votes."""
    rng = np.random.default_rng(seed)
    for task, (truth, votes) in enumerate(arrivals(seed, 900, 12, 3, n_classes, ring=(3, 3))):
        yield from (("add", task - int(rng.random() < 0.03), *vote) for vote in votes.items())
        yield "add", "long", f"passing {task}", truth
        if task % 20 == 0:
            yield "add_gold", task, truth
            yield "add", task, "(unknown)", truth
            yield "add", task - 30, "late", truth
        if task % 7:
            yield "close", task - 2


@pytest.mark.parametrize("from_nothing", [True, False])
def test_saving_and_loading_changes_no_answer(from_nothing):
    start = dsfast.aggregate(frame_of(arrivals(0, 300, 12))).model
    options = {"classes": [0, 1]} if from_nothing else {"model": start}
    steady, other = (Stream(**options, half_life=200, max_open=200) for _ in range(2))
    for number, (name, *arguments) in enumerate(calls(1, 3)):
        if number % 500 == 0:
            other = resumed(other)
        assert getattr(other, name)(*arguments) == getattr(steady, name)(*arguments)
    assert saved(other) == saved(steady) and steady.n_late
    assert steady.model._parts.stats["group"].any()


def test_with_many_classes_it_goes_on_as_the_saved_one_does():
    stream, other = Stream(classes=range(40)), None
    for number, (name, *arguments) in enumerate(calls(2, 40)):
        if number % 700 == 0:
            other = resumed(stream)
        assert getattr(other, name)(*arguments) == getattr(stream, name)(*arguments)


def test_identifiers_keep_their_types_in_files_pickles_and_copies():
    stream, tasks = Stream(classes=[True, False]), [1, "one", (date(2024, 1, 2), b"x"), np.int64(5)]
    for task in tasks:
        stream.add(task, ("team", 1), True)
    stream.close(tasks[2])
    for other in resumed(stream), pickle.loads(pickle.dumps(stream)), copy.copy(stream):
        assert [other.close(task).label for task in tasks] == [True] * 4
        assert other.model.workers.tolist() == [("team", 1)]
        with pytest.raises(InputError, match="the stream has 1"):
            other.close("1")
    assert stream.n_open == 3


def test_any_workers_that_it_took_can_be_loaded():
    replay(stream := Stream(classes=[0, 1]), [(1, {True: 1, "True": 1})])
    assert resumed(stream).model.workers.tolist() == [True, "True"]


def test_the_file_is_also_a_model_but_not_the_other_way(tmp_path):
    replay(stream := Stream(classes=[0, 1]), arrivals(0, 200))
    stream.save(path := tmp_path / "file")
    assert dsfast.load(path).predict_one(["w0"], [1]) == stream.model.predict_one(["w0"], [1])
    stream.model.save(path)
    with pytest.raises(ModelFileError, match="holds a model but no stream"):
        Stream.load(path)


def test_a_failed_save_leaves_the_earlier_file(tmp_path):
    (stream := Stream(classes=[0, 1])).save(path := tmp_path / "file")
    stream.add(object(), "a", 1)
    with pytest.raises(TypeError, match="cannot be saved"):
        stream.save(path)
    assert Stream.load(path).n_open == 0 and list(tmp_path.iterdir()) == [path]


def signed(body):
    return io.BytesIO(bytes(body) + hashlib.sha256(body).digest())


def test_altered_files_are_refused_or_harmless():
    stream = Stream(classes=[0, 1, 2])
    for name, *arguments in list(calls(0, 3))[:700]:
        getattr(stream, name)(*arguments)
    body, rng, n_refused = saved(stream)[:-32], np.random.default_rng(0), 0
    end = 20 + struct.unpack_from("<Q", body, 12)[0]
    start = body.index(b'"stream"')
    digits = [i for i in range(start, end) if body[i : i + 1].isdigit()]
    assert "open" in json.loads(body[20:end])["stream"]
    for trial in range(600):
        altered = bytearray(body)
        if trial % 2:
            altered[rng.choice(digits)] = ord(rng.choice(list("0379-")))
        else:
            for at in end + 8 * rng.integers((len(body) - end) // 16, size=3):
                altered[at : at + 8] = struct.pack("<d", rng.choice([-1, 0, 7, 1e17]))
        try:
            other = Stream.load(signed(altered))
        except ModelFileError:
            n_refused += 1
            continue
        with suppress(InputError), np.errstate(all="ignore"):
            replay(other, arrivals(0, 30, 12, 3, 3, ring=(3, 3)), 70)
    assert 100 < n_refused < 600


SAVER = """
import itertools, sys, dsfast
stream = dsfast.Stream(classes=[0, 1])
for task in itertools.count():
    for worker in range(200):
        stream.add(task, 200 * task + worker, 1)
    stream.save(sys.argv[1])
    if not task:
        print(flush=True)
"""


@needs_posix("SIGKILL")
@pytest.mark.parametrize("delay", [0, 0.03, 0.2])
def test_a_killed_process_leaves_a_whole_file(delay, tmp_path):
    command = [sys.executable, "-c", SAVER, path := tmp_path / "stream"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as process:
        process.stdout.readline()
        time.sleep(delay)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    stream = Stream.load(path)
    stream.close(stream.n_open - 1)
    assert len(stream.model.workers) == 200
