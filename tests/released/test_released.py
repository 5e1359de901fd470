"""A program that was written against a release still finds all that it used."""

import json
from importlib import import_module
from pathlib import Path

import pytest
from surface import MODULES, surface

RELEASES = sorted(Path(__file__).parent.glob("*.json"))
NEW_DEFAULTS = {("from_dense", "missing"): "Ellipsis"}
"""Each has its upgrade step in CHANGELOG.md."""


@pytest.fixture(scope="module")
def now():
    return surface()


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def then(request):
    return json.loads(request.param.read_text("utf-8"))


def test_names_and_arguments(then, now):
    assert not then["names"].keys() - now["names"].keys()
    for name, old in then["names"].items():
        required = {parameter[0] for parameter in old if parameter[2] is None}
        # An argument that was required may have gained a default.
        new = [[p, kind, None if p in required else x] for p, kind, x in now["names"][name]]
        old = [[p, kind, NEW_DEFAULTS.get((name.rpartition(".")[2], p), x)] for p, kind, x in old]
        assert all(parameter in new for parameter in old), name
        by_position = [parameter for parameter in old if parameter[1].startswith("POSITIONAL")]
        assert new[: len(by_position)] == by_position, name
        added = [parameter for parameter in new if parameter not in old]
        assert all(default or kind.startswith("VAR") for _, kind, default in added), name


@pytest.mark.parametrize("kind", ["fields", "options", "flags"])
def test_nothing_is_gone(then, now, kind):
    assert then[kind] and not set(then[kind]) - set(now[kind])


def test_c_declarations_only_grow_at_their_ends(then, now):
    assert then["c_declarations"]
    for old in then["c_declarations"]:
        assert any(new.startswith(old) for new in now["c_declarations"]), old


def test_c_functions_stay(then, now):
    assert now["c_functions"]
    assert not set(then["c_functions"]) - set(now["c_functions"])


@pytest.mark.parametrize("path", ["dsfast", *(f"dsfast.{name}" for name in MODULES.split())])
def test_public_names_have_docstrings(path):
    module = import_module(path)
    assert all(getattr(module, name).__doc__ for name in module.__all__)
