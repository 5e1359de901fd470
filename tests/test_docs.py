"""The examples in the docs run and print what they show, and the site is whole."""

import ast
import doctest
import inspect
import io
import pkgutil
import re
import shlex
import subprocess
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, standard_folder

from dsfast._em.method import Method
from dsfast._methods.registry import METHODS

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
GUIDES = sorted((DOCS / "guides").glob("*.md"))
MODULES = ["", ".cli", ".compat.crowdkit", ".dask", ".errors", ".reference", ".simulate", ".steps"]
EXTRAS = ["dask", "matplotlib", "openpyxl", "polars", "pyarrow"]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    """The language, title and text of each fenced block."""
    return re.findall(r'(?ms)^```(\w+)(?: title="(.*?)")?\n(.*?)^```', page.read_text("utf-8"))


def has_python(page):
    return any(language == "python" for language, _, _ in blocks(page))


def run_shell(text):
    printed = ""
    for line in text.replace("\\\n", "").splitlines():
        words = shlex.split(line, comments=True)
        assert words[0] == "dsfast"
        done = subprocess.run(
            [sys.executable, "-u", "-X", "utf8", "-m", *words],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stdout
        printed += done.stdout
    return printed


def outputs(page):
    """Runs a page. Yields each block titled Output, with what the block before it printed.

    A block with any other title is a file. Only in a guide do shell blocks make their own input.
    """
    namespace, printed = {}, None
    for language, title, text in blocks(page):
        if title == "Output":
            yield text, printed
        elif title:
            Path(title).write_text(text, "utf-8")
        elif language == "python":
            with redirect_stdout(io.StringIO()) as stream:
                exec(compile(text, page.name, "exec"), namespace)
            printed = stream.getvalue()
        elif language == "sh" and page in GUIDES:
            printed = run_shell(text)


@pytest.mark.parametrize("page", list(filter(has_python, PAGES)), ids=name_of)
def test_examples(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if page in GUIDES and "--standard" in page.read_text("utf-8"):
        request.getfixturevalue("serve_sets")(standard_folder())
    if page in GUIDES:  # they promise to need no extra
        if pd.get_option("future.infer_string"):  # pandas has already seen pyarrow here
            request.addfinalizer(lambda: pd.set_option("future.infer_string", True))
            pd.set_option("future.infer_string", False)
        for module in EXTRAS:
            monkeypatch.setitem(sys.modules, module, None)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for shown, printed in outputs(page):
        assert doctest.OutputChecker().check_output(shown, printed, flags), printed


def documented(page):
    return re.findall(r"(?m)^::: (\S+)", page.read_text("utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor.startswith("dsfast."):  # a name in the reference, or a member of one
            assert {anchor, anchor.rpartition(".")[0]} & set(documented(target)), anchor
        elif anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def public_names():
    return [
        f"dsfast{module}.{name}"
        for module in MODULES
        for name in import_module(f"dsfast{module}").__all__
    ]


def test_the_reference_lists_every_public_name_once():
    listed = [name for page in PAGES for name in documented(page)]
    assert sorted(listed) == sorted(public_names())


@pytest.mark.parametrize("method", METHODS)
def test_a_method_has_a_section_with_its_options_and_their_defaults(method):
    overview = (DOCS / "methods" / "index.md").read_text("utf-8")
    path, anchor = re.search(rf"(?m)^\| \[`{method}`\]\(([\w-]+\.md)#?(\w*)", overview).groups()
    page = (DOCS / "methods" / path).read_text("utf-8")
    if anchor:
        page = page.split(f"\n## `{anchor}`\n")[1].split("\n## ")[0]
    listed = dict(re.findall(r"(?m)^\| `(\w+)` \| `(.+?)` \|", page))
    for name, option in METHODS[method].declared.items():
        if option is not Method.__dict__.get(name):  # unlike max_iter where nothing iterates
            assert ast.literal_eval(listed[name]) == option.default


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The built pages, by path."""
    for module in ("material", "mkdocstrings_handlers.python"):
        pytest.importorskip(module)
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    subprocess.run(command, cwd=ROOT, check=True)
    return {path: path.read_text("utf-8") for path in folder.rglob("*.html")}


def test_the_site_shows_every_public_name_and_method(site):
    shown = set(re.findall(r'id="(dsfast\.[\w.]+)"', "".join(site.values())))
    for name in public_names():
        value = pkgutil.resolve_name(name)
        methods = inspect.getmembers(value, inspect.isfunction) if inspect.isclass(value) else []
        ours = [key for key, f in methods if key[0] != "_" and f.__module__.startswith("dsfast")]
        assert {name, *(f"{name}.{key}" for key in ours)} <= shown


def test_the_site_loads_nothing_from_elsewhere(site):
    for path, html in site.items():
        assert not re.findall(r'<(?:script|link|img)\b[^>]*="(?:https?:)?//[^>]*', html), path
