"""dsfast.compat.crowdkit against crowd-kit itself: values, names, dtypes and order."""

import numpy as np
import pytest
from helpers import data_file

import dsfast

pd = pytest.importorskip("pandas")
theirs = pytest.importorskip("crowdkit.aggregation")
ours = dsfast.compat.crowdkit

NAMES = ["DawidSkene", "OneCoinDawidSkene", "MajorityVote", "Wawa"]
ATTRIBUTES = ["labels_", "probas_", "priors_", "errors_", "skills_", "loss_history_"]

pytestmark = pytest.mark.filterwarnings("ignore:::crowdkit")


@pytest.fixture(autouse=True)
def let_their_wawa_predict(monkeypatch):
    """Its check that it is fitted fails on scikit-learn 1.8 and later."""
    monkeypatch.setattr(
        "crowdkit.aggregation.classification.wawa.check_is_fitted", lambda *_, **__: 0
    )


def simulated(seed=0, text=True):
    """Unsorted, with repeated answers."""
    rng = np.random.default_rng(seed)
    task, worker = rng.integers(25, size=120), rng.integers(8, size=120)
    label = np.where(rng.random(120) < 0.6, task % 3, rng.integers(3, size=120))
    data = pd.DataFrame({"task": task, "worker": worker, "label": label})
    return data.apply(lambda column: column.map(f"{column.name[0]}{{}}".format)) if text else data


def assert_same(name, data, *arguments, options=(), atol=1e-9):
    models = [getattr(module, name)(*options) for module in (ours, theirs)]
    for model in models:
        model.fit_predict(data, *(None if a is None else a.copy() for a in arguments))
    for attribute in ATTRIBUTES:
        found, expected = (getattr(model, attribute, None) for model in models)
        if attribute == "labels_" and name != "MajorityVote":
            top = np.sort(models[1].probas_.fillna(0), axis=1)[:, -2:]
            clear = top[:, -1] - top[:, 0] > atol  # rounding decides a tie
            found, expected = found[clear], expected[clear]
        if isinstance(expected, pd.DataFrame):
            pd.testing.assert_frame_equal(found, expected, rtol=0, atol=atol, obj=attribute)
        elif isinstance(expected, pd.Series):
            pd.testing.assert_series_equal(found, expected, rtol=0, atol=atol, obj=attribute)
        else:
            assert found == pytest.approx(expected, abs=atol)


def few_iterations(name):
    return (3,) if "Dawid" in name else ()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("data_set", ["rte", "cf_amt", "labelme", "anesthesia"])
def test_real_data(name, data_set):
    assert_same(name, pd.read_csv(data_file(data_set)))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "data",
    [
        pytest.param(simulated(), id="text"),
        pytest.param(simulated().astype(object), id="objects"),
        pytest.param(simulated().assign(weight=2.0).set_axis([7] * 120), id="more columns"),
        pytest.param(simulated().astype({"task": "category", "worker": "category"}), id="category"),
        pytest.param(simulated().assign(label="x"), id="one class"),
        pytest.param(simulated().assign(label=lambda d: d.label == "l1"), id="bool"),
        *(
            pytest.param(simulated(text=False).astype(dtype), id=dtype)
            for dtype in ("int64", "int32", "float64", "Int64")
        ),
    ],
)
def test_dtypes(name, data):
    if pd.__version__ < "3" and "Dawid" in name and data.worker.dtype == "category":
        pytest.skip("under pandas 2, crowd-kit orders errors_ otherwise")
    assert_same(name, data, options=few_iterations(name))


@pytest.mark.parametrize("name", NAMES[:2])
@pytest.mark.parametrize("options", [(0,), (1,), (12, 0), (10**12, 1e-2), (6, -np.inf)])
def test_stopping(name, options):
    assert_same(name, simulated(1), options=options)


@pytest.mark.parametrize(
    ("name", "column", "options"),
    [
        ("DawidSkene", "label", (0,)),
        ("DawidSkene", "label", (3,)),
        ("DawidSkene", "worker", (3,)),
        ("MajorityVote", "label", ()),
        ("MajorityVote", "worker", ()),
        ("MajorityVote", "task", ()),
        ("Wawa", "label", ()),
    ],
)
@pytest.mark.parametrize("text", [True, False])
def test_missing_values(name, column, options, text):
    if pd.__version__ < "3" and column == "label" and (name == "MajorityVote" or options == (0,)):
        pytest.skip("under pandas 2, an unstable sort decides the order of the tasks")
    data = simulated(2, text)
    data[column] = data[column].mask((data.index % 5 == 1) | (data.task == data.task[3]))
    assert_same(name, data, options=options)


@pytest.mark.parametrize("n_iter", [0, 3])
def test_gold(n_iter):
    gold = pd.Series({"t1": "l2", "t7": "l0", "unknown": "l1"})
    assert_same("DawidSkene", simulated(), gold, options=(n_iter,))


def test_awkward_gold():
    data = simulated()
    assert_same("DawidSkene", data, pd.Series({"t1": "new", "t2": "l1"}), options=(2,))
    assert_same("DawidSkene", data, pd.Series(["l0", "l2"], ["t1", "t1"]), options=(2,))
    assert_same("DawidSkene", simulated(text=False), pd.Series({1: 2, 4: 7}), options=(2,))
    blank = data.assign(label=data.label.mask(data.task == "t1"))
    assert_same("DawidSkene", blank, pd.Series({"t1": "l2"}), options=(2,))


@pytest.mark.parametrize("n_iter", [0, 2])
@pytest.mark.parametrize("strategy", ["assign", "addition"])
@pytest.mark.parametrize("kind", ["counts", "fitted", "more columns", "integers"])
def test_initial_error(n_iter, strategy, kind):
    data = simulated(text=kind != "integers")
    initial = ours.DawidSkene(2).fit(data).errors_
    if kind != "fitted":
        initial = (initial * 10).round().sort_index().iloc[:, ::-1]
    if kind == "more columns":
        initial["extra"] = 2.0
    assert_same("DawidSkene", data, None, initial, options=(n_iter, 1e-5, strategy))


@pytest.mark.parametrize("strategy", ["addition", None])
def test_partial_initial_error(strategy):
    index = pd.MultiIndex.from_product([["w1", "w99"], ["l0", "l9"]], names=["worker", "label"])
    initial = pd.DataFrame([[9, 1], [1, 9], [2, 2], [3, 3]], index, ["l0", "l1"])
    assert_same("DawidSkene", simulated(), None, initial, options=(2, 1e-5, strategy))


@pytest.mark.parametrize(
    ("options", "n_known", "shift"),
    [((), 8, 0), ((), 8, -0.4), ((None, "ignore"), 7, 0), ((0.3, "value"), 4, 0)],
)
def test_skills(options, n_known, shift):
    skills = pd.Series(np.random.default_rng(0).random(8) + shift, [f"w{i}" for i in range(8)])
    assert_same("MajorityVote", simulated(), skills[:n_known], options=options)


@pytest.mark.parametrize("name", NAMES)
def test_empty_input(name):
    found, expected = (getattr(module, name)() for module in (ours, theirs))
    data = simulated()[:0]
    pd.testing.assert_series_equal(found.fit_predict(data), expected.fit_predict(data))
    pd.testing.assert_frame_equal(found.probas_, expected.probas_)


def test_wawa_predicts_other_tasks():
    found, expected = (
        module.Wawa().fit(simulated(0)).predict_proba(simulated(1)) for module in (ours, theirs)
    )
    pd.testing.assert_frame_equal(found, expected)
