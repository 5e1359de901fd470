"""Builds extensions against the dsfast that is imported, installed or not, and runs them."""

import importlib.util
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import dsfast

SOURCES = Path(__file__).with_name("capi")


def build(source, folder, *flags, include=None):
    """Compile one C file to an extension module, and import it."""
    linker = shlex.split(sysconfig.get_config_var("LDSHARED") or "")
    if not linker or not shutil.which(linker[0]):
        pytest.skip("needs the C compiler that Python records, which on Windows is none")
    path = folder / (source.stem + sysconfig.get_config_var("EXT_SUFFIX"))
    includes = [f"-I{include or dsfast.get_include()}", f"-I{sysconfig.get_path('include')}"]
    subprocess.run([*linker, "-fPIC", *flags, *includes, source, "-o", path], check=True)
    spec = importlib.util.spec_from_file_location(source.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def c_caller(tmp_path_factory):
    return build(
        SOURCES / "c_caller.c", tmp_path_factory.mktemp("c"), "-Wall", "-Wextra", "-Werror"
    )


def test_c_gets_the_known_answers(c_caller):
    share = 0.5 - 0.5 * np.sqrt((2 / 3) ** 2 / (5 / 9))
    expected = 0.8, np.log(0.26 * 0.08), 0.5, (64 / 65 + 0.2) / 2, share, 0.7 / 1.7
    assert c_caller.answers() == pytest.approx(expected)


def test_status_codes_keep_their_numbers(c_caller):
    arguments = ["no votes", "no output", "negative size", "three priors", "projection", "form"]
    others = {"indptr": 2, "worker": 3, "overlap": 3, "label": 4, "accuracy": 5, "prior": 6}
    assert c_caller.mistakes() == {**dict.fromkeys(arguments, 1), **others, "one task": 7}


def test_a_module_built_for_a_later_version_is_refused(tmp_path):
    header = Path(dsfast.get_include(), "dsfast.h").read_text()
    later = header.replace("#define DSFAST_API_VERSION ", "#define DSFAST_API_VERSION 1000 + ")
    (tmp_path / "dsfast.h").write_text(later)
    with pytest.raises(ImportError, match="Upgrade dsfast"):
        build(SOURCES / "c_caller.c", tmp_path, include=tmp_path)


def test_a_cython_loop_reproduces_projected_em(tmp_path):
    pytest.importorskip("Cython")
    source = shutil.copy(SOURCES / "cython_caller.pyx", tmp_path)
    on_the_import_path = Path(dsfast.__file__).parent.parent
    command = [sys.executable, "-m", "cython", "-3", "-I", on_the_import_path, source]
    subprocess.run(command, check=True, cwd=tmp_path)
    caller = build(tmp_path / "cython_caller.c", tmp_path)

    rng = np.random.default_rng(0)
    table = (rng.random((300, 1)) < 0.2) ^ (rng.random((300, 5)) < 0.25)
    votes = dsfast.LabelMatrix.from_dense(table.astype(int))
    indptr, workers, labels = votes.to_csr()
    accuracy, proba = np.empty(5), np.empty((300, 2))
    caller.fit(indptr, workers, labels, accuracy, proba, 10)
    result = dsfast.aggregate(votes, "projected_em", init="moments", max_iter=10, tol=0)
    np.testing.assert_allclose(proba, result.proba, atol=1e-12)
    with pytest.raises(ValueError, match="workers must hold codes"):
        caller.fit(indptr, workers + 1, labels, accuracy, proba, 10)
