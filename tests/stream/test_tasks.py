"""A stream's open and closed tasks, its input, and the models that it takes."""

import gc
import io
import math
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, arrivals, audit_of, classifier_of, frame_of, replay

import dsfast
from dsfast import Stream
from dsfast.errors import InputError, InputTypeError, InputWarning


@pytest.fixture(params=[2, 40], ids=["by task", "by batch"])
def stream(request):
    return Stream(classes=["x", "y", *(f"class {k}" for k in range(2, request.param))])


def n_labels(stream):
    return round(stream.model._parts.pairs.n_labels)


def test_a_second_vote_replaces_the_first(stream):
    assert stream.add("t", "a", "x").label == "x"
    assert stream.add("t", "a", "y") == stream.add("other", "a", "y")
    assert stream.add("t", "b", "x").tied
    stream.close("t")
    assert n_labels(stream) == 2 and stream.n_open == 1


def test_nameless_votes_each_count(stream):
    answers = [stream.add("t", "(unknown)", label) for label in "xyy"]
    expected = stream.model.predict_one(["(unknown)"] * 3, list("xyy"))
    assert answers[1].tied and answers[2].proba == pytest.approx(expected.proba)
    replay(stream, [(None, {"(unknown)": "x", "a": "x"})] * 100)
    stream.close("t")
    assert stream.model._parts.pairs.n_labels > 180


@pytest.mark.parametrize("label", [None, math.nan, pd.NA, "", "NA"])
def test_a_missing_label_is_no_vote(stream, label):
    assert stream.add("t", "a", label).label is None and not stream.n_open
    answer = stream.add("t", "a", "x")
    assert stream.add("t", "a", label) == stream.add_gold("t", label) == answer


def test_gold_comes_before_or_after_the_votes_and_can_be_corrected(stream):
    assert stream.add_gold(1, "y")[:3] == stream.add(1, "a", "x")[:3] == ("y", 1, False)
    stream.add(2, "b", "x"), stream.add_gold(2, "y"), stream.add_gold(2, "x")
    stream.add_gold(3, "y")
    assert [stream.close(task)[:2] for task in (1, 2, 3)] == [("y", 1), ("x", 1), ("y", 1)]
    assert stream.model.accuracy.tolist() == [0, 1]


def test_late_votes_get_the_final_answer_and_teach_nothing(stream):
    stream.add("t", "a", "x")
    final = stream.close("t")
    assert stream.add("t", "b", "y") == stream.add_gold("t", "new") == stream.close("t") == final
    assert (stream.n_late, stream.n_open, n_labels(stream)) == (2, 0, 1)
    assert stream.model.workers.tolist() == ["a"] and "new" not in stream.model.classes
    stream.add("u", "a", "new")
    assert stream.add("t", "b", "y").proba == (*final.proba, 0)
    assert stream.close("too early")[:3] == (None, 0, True)
    assert stream.add("too early", "a", "x").label == "x"


def test_the_oldest_tasks_close_by_themselves():
    stream = Stream(classes=[0, 1], max_open=3, half_life=None)
    for task in range(10):
        stream.add(task, "a", 1), stream.add(max(task - 2, 0), "b", 1)
    assert (stream.n_open, stream.n_late, n_labels(stream)) == (3, 0, 14)
    assert stream.add(0, "c", 0).label == 1 and stream.n_late == 1


def test_memory_stays_flat_though_no_task_is_closed():
    stream, sizes = Stream(classes=[0, 1], max_open=100), []
    tracemalloc.start()
    try:
        for task in range(60_000):
            stream.add(task, task % 50, task % 2), stream.add(task, 50 + task % 7, task % 2)
            if task in (30_000, 59_999):
                sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[1] < sizes[0] + 200_000


def test_a_task_with_very_many_votes(stream):
    labels = np.random.default_rng(0).choice(["x", "y"], 5000, p=[0.7, 0.3]).tolist()
    for worker, label in enumerate(labels):
        answer = stream.add("t", worker, label)
    assert answer.label == "x"
    for worker in range(3000):
        answer = stream.add("t", worker, "y")
    expected = stream.model.predict_one(range(5000), ["y"] * 3000 + labels[3000:])
    assert answer.label == "y" and stream.close("t").proba == pytest.approx(expected.proba)
    assert n_labels(stream) == 5000


def test_classes_arrive_from_none_to_many():
    stream, tasks = Stream(classes=[]), arrivals(0, 1500, 6, 5, 50)
    assert stream.add("open", "w0", 7)[:2] == (7, 1)
    answers = replay(stream, tasks)
    assert np.mean([x.label == y for x, (y, _) in zip(answers, tasks, strict=True)]) > 0.97
    assert len(stream.model.classes) == 50 and stream.add("open", "w1", 7).label == 7


@pytest.mark.parametrize("n_classes", [2, 5, 40])
def test_the_first_vote_for_a_new_class_counts_as_any_other(n_classes):
    stream = Stream(dsfast.aggregate(frame_of(arrivals(0, 2000, 5, 3, n_classes))).model)
    answer = stream.add("t", "w0", 99)
    assert answer.label == 99
    assert answer.proba == pytest.approx(stream.model.predict_one(["w0"], [99]).proba)
    assert [stream.add("t", worker, 1) for worker in ("w1", "w2")][-1].label == 1


def test_another_spelling_is_no_new_class():
    stream = Stream(classes=["spam", "ok"])
    assert stream.add(1, "a", " Spam").label == "spam"
    assert stream.add(2, "a", "abuse").label == "abuse"
    assert stream.model.classes.tolist() == ["spam", "ok", "abuse"]


def test_what_is_refused_changes_nothing():
    stream = Stream(classes=[0, 1])
    replay(stream, [(None, {7: 0})])
    stream.add("open", 8, 0)
    for vote, message in [
        (("t", "7", 0), "knows 7"),
        (("t", "8", 0), "knows 8"),
        (("t", 7, "1"), "both 1 and '1'"),
        (("t", 7, (0, 1)), "single value"),
        (("t", None, 5), "worker is missing"),
        ((math.nan, 7, 5), "task is missing"),
        ((None, 7, 0), "task is missing"),
        (([], 7, 0), "single value"),
        (("t", {}, 0), "single value"),
        (("t", 7, np.zeros(2)), "single value"),
    ]:
        with pytest.raises((InputError, InputTypeError), match=message):
            stream.add(*vote)
    for call in lambda: stream.close([]), lambda: stream.add_gold("t", []):
        with pytest.raises(InputTypeError, match="single value"):
            call()
    assert repr(stream) == "<Stream: 1 open task, 2 classes>"


def test_wrong_starts():
    result = dsfast.aggregate(frame_of(arrivals(0, 50)))
    for arguments, options, message in [
        ((), {}, "either a model or classes"),
        ((result.model,), {"classes": [0, 1]}, "either a model or classes"),
        ((result,), {}, "such as result.model"),
        ((["x", "y"],), {}, r"classes=\[...\]"),
        ((dsfast.one_coin_model({"a": 0.9}, [0, 1]),), {}, "model's method is 'projected_em'"),
        ((), {"classes": "xy"}, "sequence"),
        ((), {"classes": [0, 0]}, "distinct"),
        ((result.model,), {"half_life": 0}, "half_life"),
        ((result.model,), {"max_open": 0}, "max_open"),
    ]:
        with pytest.raises((InputError, InputTypeError), match=message):
            Stream(*arguments, **options)


def test_it_keeps_an_audit_a_classifier_and_an_order():
    crowd = dsfast.simulate.one_coin(300, 3, 0.8, n_classes=3)
    ordered = dsfast.LabelMatrix.from_frame(crowd.votes.to_frame(), ordered=True)
    for result in [
        dsfast.aggregate(crowd.votes, audit=audit_of(crowd.votes, crowd.truth)),
        dsfast.aggregate(crowd.votes, classifier=classifier_of(crowd.truth, 3)),
        dsfast.aggregate(ordered),
    ]:
        stream, expected = Stream(result.model), result.model.predict_one([0], [2])
        answer = stream.add("t", 0, 2)
        assert answer.proba == pytest.approx(expected.proba)
        assert answer.score == pytest.approx(expected.score)
        with pytest.raises(InputError, match="a new one cannot be added"):
            stream.add("t", 1, 3)
        stream.close("t")
        assert repr(stream.model) == repr(result.model)


@pytest.mark.parametrize("path", sorted((ROOT / "tests/model").glob("v*/au*.dsfast")), ids=str)
def test_it_takes_a_released_model_of_the_default(path):
    model = dsfast.load(path)
    label = model.classes.tolist()[1]
    stream, votes = Stream(model), dict.fromkeys(model.workers.tolist(), label)
    assert replay(stream, [(label, votes)])[0].label == label
    assert stream.model.advise([], [], model.workers).worker in votes


class Name(str):
    """It can be watched by a weak reference."""


def test_nothing_is_left_of_an_erased_worker(stream):
    names = [Name("erased-a"), Name("erased-b")]
    replay(stream, [(None, {names[0]: label, "kept": label}) for label in "xy" * 15])
    stream.add("open", names[0], "x"), stream.add("open", names[1], "x")
    stream.add("open", "kept", "y"), stream.add("alone", names[1], "x")
    watched = [weakref.ref(name) for name in names]
    assert stream.without(["erased-a", "erased-b"]) is stream
    del names
    gc.collect()
    assert [name() for name in watched] == [None, None]
    stream.save(buffer := io.BytesIO())
    assert b"kept" in buffer.getvalue() and b"erased" not in buffer.getvalue()
    assert not stream.model._parts.recent[:, 1].any()
    assert stream.close("open").label == "y" and stream.close("alone").label is None
    replay(stream, [(None, {"new": "x", "kept": "x"})] * 100, 30)
    assert stream.model.workers.tolist() == ["kept", "new"]
    with pytest.warns(InputWarning, match="Nothing was erased"):
        stream.without("erased-a")


def test_threads_share_a_stream(tmp_path):
    stream = Stream(classes=[0, 1], half_life=None, max_open=10_000)

    def work(number):
        for first, tasks in enumerate(np.split(np.arange(4000) + 4000 * number, 8)):
            replay(stream, arrivals(int(tasks[0]), 500, 200, n_classes=2 + first // 3), tasks[0])
            stream.add(-1, f"passing {number}", 0)
            stream.without([f"passing {number}"]).save(tmp_path / "stream")
            assert Stream.load(tmp_path / "stream").model.predict_one(["w0"], [1]).label == 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert (n_labels(stream), stream.n_open, stream.n_late) == (48_000, 1, 0)
