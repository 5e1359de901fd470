"""The layers of docs/architecture.md."""

import ast
import os
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

from helpers import ROOT

import dsfast

LAYERS = [
    {"__main__"},
    {"cli", "compat", "dask"},
    {"_diagnostics"},
    {"_evaluation"},
    {"_io", "_report", "simulate"},
    {"steps"},
    {"_model"},
    {"_methods"},
    {"_em"},
    {"_labels"},
    {"_utils"},
    {"_core"},
    {"errors"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
SOURCES = sorted((ROOT / "dsfast").rglob("*.py"))


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imports(path, at_run_time=False):
    """The modules of dsfast that a file imports, at any depth of its code."""
    package, modules = ".".join(path.relative_to(ROOT).parts[:-1]), set(map(module_name, SOURCES))
    tree = ast.parse(path.read_text("utf-8"))
    if at_run_time:
        tree.body = [x for x in tree.body if not ast.unparse(x).startswith("if TYPE_CHECKING")]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name.startswith("dsfast."))
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                name = f"{module}.{alias.name}"
                if (name := name if name in modules else module).startswith("dsfast."):
                    yield name


def test_imports_point_down():
    for path in SOURCES:
        owner = path.relative_to(ROOT).parts[1].removesuffix(".py")
        others = {name.split(".")[1] for name in imports(path)} - {owner}
        if owner == "reference":
            assert not others, path
        elif owner != "__init__":
            assert all(DEPTH[other] > DEPTH[owner] for other in others), path


def test_no_import_goes_in_a_circle():
    graph = {module_name(path): set(imports(path, True)) - {module_name(path)} for path in SOURCES}
    assert len(list(TopologicalSorter(graph).static_order())) >= len(graph)  # or it raises


def test_a_package_that_imports_its_modules_is_the_only_door_to_them():
    """Python locks a module before its package, so two threads could each wait for the other."""
    graph = {module_name(path): set(imports(path, True)) for path in SOURCES}
    for package in graph.keys() - {"dsfast", "dsfast._core"}:  # `import dsfast` completes those
        if inside := {name for name in graph[package] if name.startswith(f"{package}.")}:
            assert all("._" in name for name in inside), f"users may import {inside}"
            for name, used in graph.items():
                if not f"{name}.".startswith(f"{package}."):
                    assert not [x for x in used if x.startswith(f"{package}.")], name


def test_the_report_reads_only_public_fields():
    paths = (
        ROOT / f"dsfast/_diagnostics/{name}.py" for name in ("report", "groups", "worker_sections")
    )
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text("utf-8")))]
    assert not [n.attr for n in nodes if isinstance(n, ast.Attribute) and n.attr[0] == "_"]


CORE = {"errors", "_core", "_utils", "_labels", "_em", "_methods", "_model", "steps"}


def test_fitting_and_loading_import_no_tool_and_no_pandas(tmp_path):
    program = """
import sys, dsfast
votes = {"task": [1, 1, 2, 2], "worker": list("abab"), "label": list("xxyx")}
dsfast.aggregate(votes, gold={1: "x"}, audit={2: "y"}).model.save("model")
dsfast.load("model").update(votes).predict(votes)
stream = dsfast.Stream(dsfast.load("model"))
stream.add(1, "a", "x"), stream.close(1), stream.save("stream"), dsfast.Stream.load("stream")
print(*sys.modules)
"""
    environment = os.environ | {"PYTHONPATH": str(Path(dsfast.__file__).parents[1])}
    command = [sys.executable, "-c", program]
    loaded = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()
    assert "dsfast._model.file" in loaded and "pandas" not in loaded
    assert {name.split(".")[1] for name in loaded if name.startswith("dsfast.")} <= CORE


def test_no_message_of_the_core_names_a_flag():
    for path in SOURCES:
        if path.relative_to(ROOT).parts[1].removesuffix(".py") in CORE:
            assert not re.findall(r"[ (\"']--[a-z]+", path.read_text("utf-8")), path


def test_a_private_folder_has_an_underscore_and_its_files_have_none():
    for path in SOURCES:
        *folders, name = path.relative_to(ROOT / "dsfast").parts
        if folders and not name.startswith("__"):
            assert folders[0].startswith("_") != name.startswith("_"), path


def test_the_public_modules_are_attributes_of_the_package():
    program = "import dsfast; dsfast.cli.main, dsfast.errors.Note, dsfast.steps.e_step"
    subprocess.run(
        [sys.executable, "-c", program], cwd=Path(dsfast.__file__).parents[1], check=True
    )
