"""Everything that a program can be written against. Run it to record a release:

python tests/released/surface.py > tests/released/VERSION.json
"""

import argparse
import inspect
import io
import json
import re
from importlib import import_module
from pathlib import Path

import dsfast
from dsfast.cli._arguments import build_parser

ROOT = Path(__file__).parents[2]
MODULES = "cli compat.crowdkit dask reference simulate steps"


def parameters(function):
    """Each one's name, whether it goes by position, and its default."""
    listed = inspect.signature(function).parameters.values()
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in listed
    ]


def names_and_arguments():
    found = {}
    for path in ["dsfast", *(f"dsfast.{name}" for name in MODULES.split())]:
        module = import_module(path)
        for name in module.__all__:
            value = getattr(module, name)
            is_built = path.endswith("crowdkit") or not inspect.isclass(value)
            found[f"{path}.{name}"] = parameters(value) if is_built else []
            for member in dir(value) if inspect.isclass(value) else ():
                inner = getattr(value, member)
                if member[0] != "_":
                    is_ours = inspect.isfunction(inner) or inspect.ismethod(inner)
                    found[f"{path}.{name}.{member}"] = parameters(inner) if is_ours else []
    return found


def fields():
    """Those that only an instance has."""
    crowd = dsfast.simulate.one_coin(50, 5, 0.8, class_prior=[0.8, 0.2])
    result = dsfast.aggregate(crowd.votes)
    truth = dict(enumerate(crowd.truth))
    ticks = {"q": dsfast.LabelMatrix.from_multi_select([0, 0], [0, 1], [["a", "b"], ["a"]])}
    results = dsfast.aggregate_questions(ticks)
    objects = {
        "Agreement": dsfast.agreement(crowd.votes),
        "Audit": dsfast.aggregate(crowd.votes, audit=truth).audit,
        "Benchmark": dsfast.benchmark({"crowd": crowd}, "majority", n_seeds=1, progress=False),
        "Diagnoses": dsfast.diagnose_questions(ticks, results),
        "LabelFile": dsfast.read(io.StringIO("task,worker,label\nt,w,a\n")),
        "LabelMatrix": crowd.votes,
        "Model": result.model,
        "Prediction": result.model.predict(crowd.votes),
        "Results": results,
        "Selection": results["q"],
        "Simulation": crowd,
        "Result": result,
        "Diagnosis": dsfast.diagnose(crowd.votes, result),
        "Scores": dsfast.evaluate(result, truth),
        "Stream": dsfast.Stream(result.model),
        "Comparison": dsfast.compare(crowd.votes, methods="majority"),
        "Moments": dsfast.estimate_moments(crowd.votes),
        "reference.Result": dsfast.reference.aggregate(crowd.votes),
    }
    return [f"{kind}.{name}" for kind, x in objects.items() for name in dir(x) if name[0] != "_"]


def options():
    """Each method's, as its refusal of another lists them."""
    found = []
    for method in import_module("dsfast._methods.registry").METHODS:
        try:
            dsfast.aggregate({"task": [0], "worker": [0], "label": [0]}, method, unheard_of=1)
        except TypeError as error:
            found += [f"{method} {x}" for x in str(error).split("options are ")[1].split(", ")]
    return found


def flags():
    [commands] = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    return [
        f"{name} {flag} {choice}".strip()
        for name, command in {"": build_parser(), **commands.choices}.items()
        for action in command._actions
        for flag in action.option_strings or [action.metavar or "COMMAND"]
        for choice in action.choices or [""]
    ]


def in_headers(pattern):
    """What matches in the capsule's header and the library's, without comments or layout."""
    headers = Path(dsfast.get_include(), "dsfast.h"), ROOT / "csrc/library/libdsfast.h"
    code = re.sub(r"(?s)/\*.*?\*/", "", "".join(path.read_text("utf-8") for path in headers))
    return [" ".join(found.split()) for found in re.findall(pattern, code)]


def c_declarations():
    """The order of a struct's members is part of the promise."""
    return in_headers(r"(?s)(?:struct|enum)[ \w]*{(.*?)}")


def c_functions():
    return in_headers(r"(?m)^DSFAST_EXPORT ([^;]*);")


def surface():
    lists = {
        kind.__name__: kind() for kind in (fields, options, flags, c_declarations, c_functions)
    }
    return {"names": names_and_arguments(), **lists}


if __name__ == "__main__":
    print(re.sub(r'(?<=[],{]) ?(?="[^"]*": )', "\n", json.dumps(surface())))
