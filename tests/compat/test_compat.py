"""What dsfast.compat.crowdkit does where crowd-kit is no guide, and without crowd-kit."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from helpers import triples

pd = pytest.importorskip("pandas")

from dsfast.compat.crowdkit import DawidSkene, MajorityVote, OneCoinDawidSkene, Wawa  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error")
every_class = pytest.mark.parametrize("kind", [DawidSkene, OneCoinDawidSkene, MajorityVote, Wawa])


def frame(text="a=x b=x c=y | a=y b=y c=y | a=x b=x c=x | a=y b=y"):
    return pd.DataFrame(dict(zip(["task", "worker", "label"], triples(text), strict=True)))


def fitted(model):
    return {name: getattr(model, name) for name in dir(model) if name[0] != "_" == name[-1]}


def assert_same_fit(model, other):
    assert fitted(model).keys() == fitted(other).keys()
    for name, value in fitted(model).items():
        expected = getattr(other, name)
        assert value == expected if isinstance(value, list) else value.equals(expected), name


def test_crowd_kit_is_not_imported():
    code = (
        "import sys, dsfast; dsfast.compat.crowdkit.DawidSkene\n"
        "assert not {'crowdkit', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@every_class
def test_attributes_are_ordinary(kind):
    model = kind()
    assert not hasattr(model, "probas_")
    assert model.fit_predict(frame()) is model.labels_
    assert model.labels_.tolist() == list("xyxy")
    assert_same_fit(pickle.loads(pickle.dumps(model)), model)
    assert_same_fit(copy.deepcopy(model), model)
    model.probas_ = "mine"
    assert model.probas_ == "mine"
    assert model.fit_predict_proba(frame("a=x")) is model.probas_
    assert model.probas_.shape == (1, 1)
    del model.labels_
    assert not hasattr(model, "labels_")


@every_class
def test_later_changes_do_not_reach_unread_attributes(kind):
    data = frame().assign(worker=lambda d: d.worker.map(ord), label=lambda d: d.label.map(ord))
    model, untouched = kind(), kind()
    untouched.fit_predict(data.copy())
    probas = model.fit_predict_proba(data)
    data.iloc[:] = 0
    probas.iloc[:] = 0.0
    probas.index.name = "changed"
    model.probas_ = untouched.probas_
    assert_same_fit(model, untouched)
    assert model.labels_.index.name == "task"


@every_class
@pytest.mark.parametrize(
    "dtype", ["category", "string", "string[python]", pd.CategoricalDtype(list("zyxcba"))]
)
def test_dtypes_on_which_crowd_kit_fails(kind, dtype):
    data = frame().astype({"worker": dtype, "label": dtype})
    model = kind()
    labels = model.fit_predict(data)
    assert labels.tolist() == list("xyxy")
    assert labels.dtype == data.label.dtype
    assert all(len(value) for value in fitted(model).values())


@every_class
@pytest.mark.parametrize(
    "values",
    [
        [1, "1", 2.5, "a"],
        [(0, 1), (1, 1), (2, 0), (3, 3)],
        pd.date_range("2020", periods=4),
        pd.date_range("2020", periods=4, tz="UTC"),
        pd.array([5, 6, 7, 2**63], "UInt64"),
    ],
)
def test_unusual_identifiers(kind, values):
    data = frame()
    data["task"] = pd.Series(values).take(data.task).array
    assert kind().fit_predict(data).to_dict() == dict(zip(values, "xyxy", strict=True))


@every_class
def test_rows_without_a_task_or_a_label(kind):
    data = frame()
    more = pd.concat([data, pd.DataFrame({"task": [np.nan], "worker": "a", "label": "x"})])
    assert kind().fit_predict(more).tolist() == list("xyxy")
    assert kind().fit_predict(data.assign(label=None)).empty


def test_a_blank_does_not_count_against_a_one_coin_worker():
    blanks = pd.DataFrame({"task": 0, "worker": ["a", "idle"], "label": None})
    skills = OneCoinDawidSkene(3).fit(pd.concat([frame(), blanks])).skills_
    np.testing.assert_allclose(skills, [*OneCoinDawidSkene(3).fit(frame()).skills_, np.nan])


@every_class
def test_many_workers_on_one_task(kind):
    data = pd.DataFrame({"task": 0, "worker": range(50_000), "label": np.arange(50_000) % 3 > 0})
    assert kind().fit_predict(data).tolist() == [True]


def test_gold_that_is_missing_or_unused_adds_an_empty_class():
    model = DawidSkene().fit(frame(), pd.Series({0: None, 99: "z"}))
    assert model.labels_.tolist() == list("xyxy")
    assert model.probas_.shape == (4, 4)
    assert model.probas_.iloc[:, 2:].to_numpy().max() < 1e-6


def test_skills_of_zero_leave_the_plain_vote():
    probas = MajorityVote().fit_predict_proba(frame(), {"a": 0, "b": 0, "c": 0})
    np.testing.assert_allclose(probas.x, [2 / 3, 0, 1, 0])


@pytest.mark.parametrize(
    ("options", "skills", "message"),
    [
        ((), {"a": 1, "b": 1}, "no skill for the worker 'c'"),
        ((), {"a": 1, "b": 1, "c": np.inf}, "finite"),
        ((None, "ignore"), {"c": 1}, "leaves 1 task without votes"),
        ((None, "value"), {"c": 1}, "together"),
        ((1, "error"), {"c": 1}, "together"),
        ((None, "other"), {"c": 1}, "must be one of"),
    ],
)
def test_bad_skills(options, skills, message):
    with pytest.raises(ValueError, match=message):
        MajorityVote(*options).fit(frame(), pd.Series(skills))


def test_wawa_needs_a_skill_for_each_worker():
    model = Wawa().fit(frame())
    assert not hasattr(model, "labels_")
    with pytest.raises(ValueError, match="no skill for the worker 'new'"):
        model.predict(frame("a=x new=y"))


def test_initial_error_is_checked_and_left_alone():
    model = DawidSkene(2, initial_error_strategy="assign")
    initial = DawidSkene().fit(frame()).errors_.round()
    before = initial.copy()
    model.fit(frame(), initial_error=initial * 2)
    DawidSkene(2, 0, "addition").fit(frame(), initial_error=initial)
    for bad, message in [
        (initial / 3, "The sum of each worker's error matrix in initial_error should be 1.0"),
        (initial[1:], "All the workers in data should be in initial_error"),
        (initial[["x"]], "no column for the class 'y'"),
        (initial.swaplevel(), "must have the levels"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(frame(), initial_error=bad)
    assert initial.equals(before)


@every_class
def test_bad_data(kind):
    with pytest.raises(KeyError, match="worker"):
        kind().fit(frame().drop(columns="worker"))
    with pytest.raises(TypeError, match="pandas DataFrame"):
        kind().fit([(0, "a", "x")])
    with pytest.raises(MemoryError, match="classes"):
        kind().fit(pd.DataFrame(dict.fromkeys(["task", "worker", "label"], range(10**6))))


@pytest.mark.parametrize(
    ("module", "kind"),
    [
        ("_dawid_skene", DawidSkene),
        ("_dawid_skene", OneCoinDawidSkene),
        ("_votes", MajorityVote),
        ("_votes", Wawa),
    ],
)
def test_classes_are_where_released_pickles_look_for_them(module, kind):
    reference = f"cdsfast.compat.crowdkit.{module}\n{kind.__name__}\n."
    assert pickle.loads(reference.encode()) is kind
