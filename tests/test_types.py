"""What an editor and `help` show of each method's options is what the method takes."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args, get_overloads, get_type_hints

import pytest

import dsfast
from dsfast._methods.registry import METHODS, all_options
from dsfast._model import keywords as options

COMMON = {
    name
    for name, parameter in inspect.signature(dsfast.aggregate).parameters.items()
    if parameter.kind is parameter.KEYWORD_ONLY
}

PROGRAM = """\
from pathlib import Path
from typing import assert_type

import numpy as np

import dsfast

votes = dsfast.LabelMatrix.from_triples([1, 1], np.array(["a", "b"]), ("x", None))
result = assert_type(dsfast.aggregate(votes, gold={1: "x"}, class_prior=[0.9, 0.1]), dsfast.Result)
dsfast.aggregate({"task": [1], "worker": ["a"], "label": ["x"]}, "dawid_skene", smoothing=1)
dsfast.aggregate(dsfast.read(Path("labels.csv")), method="ebcc", n_subtypes=2, init=result.model)
dsfast.aggregate(dsfast.LabelMatrix.from_dense([["x", None]]), "ratings")
names: list[dsfast.MethodName] = ["auto", "wawa"]
for name in names:
    dsfast.aggregate(votes, name, n_threads=2)
assert_type(dsfast.diagnose(votes, result).expected_error, float)
assert_type(dsfast.evaluate(result, {1: "x"}).accuracy, float)
dsfast.compare(votes, {1: "x"}, ["auto", lambda votes: votes.tasks]).to_frame(backend="polars")
dsfast.benchmark([Path("data"), dsfast.simulate.projects(), {"own": (votes, {1: "x"})}])
dsfast.aggregate_questions(dsfast.read_questions("export.csv"), {"stars": "ratings"})
dsfast.steps.m_step(votes, dsfast.steps.e_step(votes, accuracy=[0.8, 0.7]).proba)
dsfast.reference.aggregate(votes)
assert_type(result.model.predict_one(["a"], ["x"]).score, float | None)
assert_type(dsfast.cli.main(["--version"]), int)

dsfast.aggregate(votes, "majority", smoothing=1)  # wrong
dsfast.aggregate(votes, "dawid_skeen")  # wrong
dsfast.aggregate(votes, "kos", seed=1)  # wrong
dsfast.aggregate(votes, projection=0.1)  # wrong
dsfast.aggregate(votes, "mace", n_restarts="many")  # wrong
dsfast.aggregate("labels.csv")  # wrong
dsfast.aggregate(votes, gold=["x"])  # wrong
dsfast.LabelMatrix.from_triples([1], ["a"], ["x"], duplicates="drop")  # wrong
result.task_frame(backend="spark")  # wrong
"""


def overloads():
    """The types of the keywords, by method."""
    found = {}
    for overload in get_overloads(dsfast.aggregate):
        hints = get_type_hints(overload, localns=vars(options))
        for method in get_args(hints["method"]):  # the first overload that has it counts
            found.setdefault(method, get_type_hints(*get_args(hints["options"])))
    return found


def documented_defaults():
    listed = re.findall(r'- `"(\w+)"`: .*\n +`(.*)`', dsfast.aggregate.__doc__)
    return {method: eval(f"dict({defaults})") for method, defaults in listed}


def test_the_overloads_have_each_methods_options():
    typed = overloads()
    assert typed.keys() == METHODS.keys()
    for name, method in METHODS.items():
        assert typed[name].keys() == COMMON | method.declared.keys(), name
        for keyword, option in method.declared.items():
            if option.kind in (bool, int, float):
                assert typed[name][keyword] == option.kind | None, (name, keyword)


def test_the_docstring_has_each_methods_defaults():
    assert documented_defaults() == {
        name: {keyword: option.default for keyword, option in method.declared.items()}
        for name, method in METHODS.items()
    }
    for keyword in all_options():
        assert re.search(rf"(?m)^ *{keyword} : ", dsfast.aggregate.__doc__), keyword


def test_mypy_flags_the_wrong_calls_and_no_others(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "program.py").write_text(PROGRAM, "utf-8")
    # Following these would take most of the time, and the program uses none of them.
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nstrict = True\n[mypy-dask.*,distributed.*,pandas.*,polars.*,pyarrow.*,narwhals.*]"
        "\nfollow_imports = skip\n"
    )
    run = subprocess.run(
        [sys.executable, "-m", "mypy", "program.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(dsfast.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    flagged = {int(x) for x in re.findall(r"(?m)^program\.py:(\d+): error", run.stdout)}
    lines = enumerate(PROGRAM.splitlines(), 1)
    assert flagged == {at for at, line in lines if line.endswith("# wrong")}, (
        run.stdout + run.stderr
    )
