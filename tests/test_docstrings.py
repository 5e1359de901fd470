"""Every public name has a numpydoc docstring that agrees with its code, and examples that run."""

import doctest
import inspect
import re
from functools import cached_property
from importlib import import_module

import pytest

import dsfast

MODULES = "cli compat.crowdkit dask reference simulate steps"
EXTRAS = {"dask", "distributed", "openpyxl", "pandas", "polars", "pyarrow"}


def is_ours(value):
    return getattr(value, "__module__", "").startswith("dsfast")


def public_surface():
    """Classes, callables and properties by name. An inherited member comes once."""
    found = {}
    for path in ["dsfast", *(f"dsfast.{name}" for name in MODULES.split())]:
        module = import_module(path)
        for name in module.__all__:
            found.setdefault(value := getattr(module, name), f"{path}.{name}")
            for base in filter(is_ours, getattr(value, "__mro__", ())):
                for member, inner in vars(base).items():
                    inner = getattr(inner, "__func__", inner)
                    is_code = callable(inner) or isinstance(inner, property | cached_property)
                    if member[0] != "_" and is_code:
                        found.setdefault(inner, f"{base.__module__}.{base.__name__}.{member}")
    return {name: value for value, name in found.items()}


SURFACE = public_surface()
CALLABLES = [name for name, value in SURFACE.items() if callable(value)]
# A user builds streams and crowd-kit's classes. Every other class comes from a function.
CALLED = [
    x for x in CALLABLES if not inspect.isclass(SURFACE[x]) or re.search("crowdkit|Stream", x)
]


def docstring(value):
    return inspect.cleandoc(value.__doc__ or "")


def sections(value):
    _, *parts = re.split(r"(?m)^(\w[\w ]*)\n-{3,}\n", docstring(value))
    return dict(zip(parts[::2], parts[1::2], strict=True))


def entries(value, section):
    """The names that a section describes, in order."""
    heads = re.findall(r"(?m)^([\w*][\w*, ]*?)(?: : .+)?\n {4}\S", sections(value).get(section, ""))
    return [name.lstrip("*") for head in heads for name in head.split(", ")]


def test_the_walk_reaches_every_kind_of_name():
    model, matrix = dsfast.Model, dsfast.LabelMatrix
    kinds = [dsfast.load, model, model.predict, model.confusion, matrix.from_dense.__func__]
    assert {*kinds, dsfast.Result.labels, dsfast.Diagnosis.intervals} <= set(SURFACE.values())


@pytest.mark.parametrize("name", SURFACE)
def test_it_opens_with_a_summary(name):
    assert docstring(SURFACE[name]).partition("\n\n")[0].endswith(".")


@pytest.mark.parametrize("name", CALLED)
def test_its_parameters_are_those_of_the_signature(name):
    listed = [x for x in inspect.signature(SURFACE[name]).parameters if x not in ("self", "cls")]
    if shared := re.search(r"Arguments and errors are as in `(\w+)`", docstring(SURFACE[name])):
        name = f"{name.rpartition('.')[0]}.{shared[1]}"  # a sibling, which lists them for both
    assert entries(SURFACE[name], "Parameters") == listed


@pytest.mark.parametrize("name", [x for x in CALLED if not inspect.isclass(SURFACE[x])])
def test_it_says_what_it_returns(name):
    returned = inspect.signature(SURFACE[name]).return_annotation
    assert returned in (None, "None") or sections(SURFACE[name]).get("Returns")


@pytest.mark.parametrize("name", CALLABLES)
def test_its_examples_run(name, tmp_path, monkeypatch):
    text = sections(SURFACE[name]).get("Examples", "")
    test = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    is_member = "." in SURFACE[name].__qualname__  # which its class's example may show
    assert is_member or any(x.want for x in test.examples), "no example shows its output"
    monkeypatch.chdir(tmp_path)
    before = dsfast.get_instruction_set()
    try:
        doctest.DebugRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    except doctest.DocTestFailure as failure:
        pytest.fail(f"{failure.example.source}gave {failure.got}and not {failure.example.want}")
    except doctest.UnexpectedException as failure:
        error = failure.exc_info[1]
        cause = error.__cause__ or error
        if isinstance(cause, ModuleNotFoundError) and cause.name.partition(".")[0] in EXTRAS:
            pytest.skip(f"the example needs {cause.name}")
        raise error from None
    finally:
        dsfast.set_instruction_set(before)


def test_attributes_are_those_of_an_instance():
    crowd = dsfast.simulate.one_coin(60, 3, 0.8)
    votes, truth = crowd.votes, dict(enumerate(crowd.truth))
    result = dsfast.aggregate(votes, audit={x: truth[x] for x in dsfast.draw_audit(votes, 20)})
    export = {"task": [1, 1], "worker": ["a", "b"], "topics": [["x"], ["x", "y"]]}
    results = dsfast.aggregate_questions(export)
    for value in [
        crowd,
        result,
        result.audit,
        result.model.advise([0], [0]),
        result.model.predict_one([0], [0]),
        results["topics"],
        dsfast.agreement(votes),
        dsfast.compare(votes, methods="majority"),
        dsfast.diagnose(votes, result),
        dsfast.diagnose_questions(export, results),
        dsfast.evaluate(result, truth),
        dsfast.reference.aggregate(votes),
        dsfast.steps.e_step(votes, accuracy=crowd.accuracy),
    ]:
        kind = type(value)
        fields = {x for x in dir(value) if x[0] != "_" and not callable(getattr(value, x))}
        properties = {
            x for x in fields if isinstance(getattr(kind, x, None), property | cached_property)
        }
        assert fields - properties <= set(entries(kind, "Attributes")) <= fields, kind
