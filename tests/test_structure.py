"""The layers of docs/architecture.md, and the names that are public for ever."""

import ast
from importlib.util import resolve_name

import pytest
from helpers import ROOT

import dsfast

LAYERS = [
    {"cli", "compat", "dask", "_partitions", "__main__"},
    {"io", "diagnostics", "simulate", "steps", "_evaluation", "_comparison"},
    {"methods"},
    None,  # every other module
    {"_core"},
]


def depth(module):
    return next((at for at, names in enumerate(LAYERS) if module in (names or ())), 3)


def imports(path):
    """The modules directly under dsfast that a file imports."""
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
            yield from (name.split(".")[1] for name in names if name.startswith("dsfast."))


def test_imports_point_down():
    for path in (ROOT / "dsfast").rglob("*.py"):
        owner = path.relative_to(ROOT).parts[1].removesuffix(".py")
        if owner == "reference":
            assert set(imports(path)) <= {"reference"}
        elif owner != "__init__":
            assert all(depth(module) >= depth(owner) for module in imports(path)), path


PUBLIC = {
    "": "Answer Comparison Diagnosis LabelFile LabelMatrix Model Prediction Result Scores "
    "aggregate available_instruction_sets compare confusion_model diagnose estimate_moments "
    "evaluate get_include get_instruction_set load one_coin_model read set_instruction_set",
    "compat.crowdkit": "DawidSkene MajorityVote OneCoinDawidSkene Wawa",
    "dask": "Result aggregate",
    "reference": "Result aggregate",
    "simulate": "Simulation confusion experts_among_spammers one_coin two_types",
    "steps": "Posteriors e_step estimate_moments m_step",
}


@pytest.mark.parametrize("path", PUBLIC)
def test_public_names(path):
    module = dsfast
    for name in filter(None, path.split(".")):
        module = getattr(module, name)
    assert sorted(module.__all__) == PUBLIC[path].split()
    assert all(getattr(module, name).__doc__ for name in module.__all__)
