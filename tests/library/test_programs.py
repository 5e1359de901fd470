"""What is installed, and programs that are built against it."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from binding import HEADER, run
from helpers import ROOT, needs_posix, random_votes

import dsfast

MODELS = ROOT / "tests" / "model"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs GNU's linker and binutils")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture
def crowd(tmp_path):
    accuracy = {"w1": 0.9, "w2": 0.6, "twin": 0.6, "a=b": 0.8}
    dsfast.one_coin_model(accuracy, ["cat", "dog"]).save(tmp_path / "crowd")
    return tmp_path / "crowd"


def score(prefix, *arguments):
    command = [prefix / "bin" / "dsfast-score", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize(
    ("labels", "label", "confidence", "note"),
    [
        ("w1=cat w2=dog", "cat", 6 / 7, "^$"),
        ("a=b=dog", "dog", 0.8, "^$"),
        ("w2=dog twin=cat", "cat", 0.5, "as likely"),
        ("w9=dog w9=cat w1=dog", "dog", 0.9, "w9=dog: .* new to the model"),
    ],
)
def test_the_command(prefix, crowd, labels, label, confidence, note):
    done = score(prefix, crowd, *labels.split())
    found = done.stdout.split("\t")
    assert (done.returncode, found[0], float(found[1])) == (0, label, pytest.approx(confidence))
    assert re.search(note, done.stderr)


@pytest.mark.parametrize(
    ("model", "labels", "message"),
    [
        (None, "w1=cow", "not among the model's classes"),
        (None, "w1", "expected WORKER=LABEL"),
        (None, "", "at least one"),
        (ROOT / "missing", "w1=cat", "No such file"),
        (ROOT, "w1=cat", "Permission denied" if os.name == "nt" else "Is a directory"),
        pytest.param("/dev/zero", "w1=cat", "not a dsfast model", marks=needs_posix("/dev/zero")),
        (MODELS / "v1" / "auto.dsfast", "w1=cat", "save it again"),
        (MODELS / "v2" / "ratings.dsfast", "0=nan", "not among the model's classes"),
        (MODELS / "v2" / "auto.dsfast", "1.0=1", "the same number written another way"),
    ],
)
def test_the_command_says_what_is_wrong(prefix, crowd, model, labels, message):
    done = score(prefix, model or crowd, *labels.split())
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_the_command_takes_any_number_as_a_rating(prefix, tmp_path):
    model = dsfast.aggregate(random_votes(0, 5), "ratings").model
    model.save(tmp_path / "model")
    label, confidence = score(prefix, tmp_path / "model", "0=3.5", "1=4").stdout.split("\t")
    expected = model.predict_one([0, 1], [3.5, 4])
    assert (int(label), float(confidence)) == pytest.approx(expected[:2], abs=1e-12)


def test_the_command_notes_a_rating_far_off_the_scale(prefix):
    model = MODELS / "v2" / "ratings.dsfast"
    assert "0=99: note: this rating is far outside" in score(prefix, model, "0=99", "1=1").stderr
    assert score(prefix, model, "0=1.5", "1=1").stderr == ""


@pytest.mark.parametrize("classes", [[False, True], ["1,5", "2,5"]])
def test_the_command_takes_a_rating_by_its_name(prefix, tmp_path, classes):
    votes = {"task": [0, 0, 1, 1], "worker": [0, 1] * 2, "label": sorted(classes * 2)}
    dsfast.aggregate(votes, "ratings").model.save(tmp_path / "model")
    done = score(prefix, tmp_path / "model", f"0={classes[1]}", f"1={classes[1]}")
    assert done.stdout.startswith(f"{classes[1]}\t")


def test_a_name_stays_text_in_the_terminal(prefix, tmp_path):
    name = "\x1b[2J\té\x9b"
    dsfast.one_coin_model({"a": 0.75}, [name, "y"]).save(tmp_path / "model")
    assert score(prefix, tmp_path / "model", f"a={name}").stdout == "\\x1b[2J\\x09é\\x9b\t0.75\n"


def test_names_and_paths_in_any_script(prefix, tmp_path):
    """Windows' code page would turn the first worker into the second."""
    model = dsfast.one_coin_model({"Łucja": 0.75, "Lucja": 0.6, "猫": 0.875}, ["tak", "nie"])
    model.save(path := tmp_path / "модель")
    assert score(prefix, path, "Łucja=tak").stdout == "tak\t0.75\n"
    assert score(prefix, path, "猫=nie").stdout == "nie\t0.875\n"


def test_the_versions_agree(prefix, library):
    major, minor, patch = map(int, re.findall(r"\d+", dsfast.__version__))
    assert library.dsfast_version() == 10000 * major + 100 * minor + patch
    assert score(prefix, "--version").stdout == f"dsfast-score {dsfast.__version__}\n"


@on_linux
def test_it_exports_the_header_and_needs_only_libc_and_libm(prefix):
    path = prefix / "lib" / "libdsfast.so"
    exported = re.findall(r" [A-Z] (\w+)", run("nm", "--dynamic", "--defined-only", path))
    assert sorted(exported) == sorted(re.findall(r"\b(dsfast_\w+)\(", HEADER))
    needed = re.findall(r"NEEDED.*\[(lib\w+)", run("readelf", "--dynamic", path))
    assert sorted(needed) == ["libc", "libm"]


@on_linux
@needs("c++")
def test_threads_in_cpp_share_a_model_and_allocate_nothing(prefix, tmp_path):
    flags = ["-std=c++11", "-Wall", "-Wextra", "-pedantic", "-Werror", "-pthread"]
    flags += [f"-I{prefix}/include", "-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc"]
    sources = ROOT / "tests" / "library" / "service.cpp", prefix / "lib" / "libdsfast.a"
    run("c++", *flags, *sources, "-o", tmp_path / "service")
    for path in MODELS.glob("v[2-9]/*.dsfast"):
        in_loading, in_scoring, n_equal, total = map(float, run(tmp_path / "service", path).split())
        assert in_loading > 0 and total > 0
        assert (in_scoring, n_equal) == (0, 4)


@needs("pkg-config")
@pytest.mark.parametrize("static", [False, pytest.param(True, marks=on_linux)])
def test_the_program_in_the_docs_builds_with_pkg_config_after_a_move(
    prefix, crowd, tmp_path, static
):
    moved = shutil.copytree(prefix, tmp_path / "moved")
    found = os.environ | {"PKG_CONFIG_PATH": f"{moved}/lib/pkgconfig"}
    flags = run("pkg-config", "--cflags", "--libs", *["--static"] * static, "dsfast", env=found)
    assert str(prefix) not in flags
    page, source = (ROOT / "docs" / "c-library.md").read_text("utf-8"), tmp_path / "score.c"
    source.write_text(re.search(r"(?s)```c .*?\n(.*?)```", page)[1])
    linking = "-static" if static else f"-Wl,-rpath,{moved}/lib"
    run("cc", "-std=c99", source, *flags.split(), linking, "-o", tmp_path / "score")
    expected = dsfast.load(crowd).predict_one(["w1", "new"], ["cat", "dog"])
    assert run(tmp_path / "score", crowd) == f"cat\t{expected.confidence:f}\n"


@needs("rustc")
def test_the_example_in_rust(prefix, crowd, tmp_path, monkeypatch):
    monkeypatch.delenv("LD_PRELOAD", raising=False)  # rustc crashes with a sanitizer's runtime
    flags = "--edition=2021", "-Dwarnings", f"-L{prefix}/lib", f"-Clink-arg=-Wl,-rpath,{prefix}/lib"
    run("rustc", *flags, ROOT / "examples" / "score.rs", "-o", tmp_path / "score")
    label, confidence = run(tmp_path / "score", crowd, "w1=cat", "w2=dog", "w9=cat").split("\t")
    expected = dsfast.load(crowd).predict_one(["w1", "w2", "w9"], ["cat", "dog", "cat"])
    assert (label, float(confidence)) == ("cat", pytest.approx(expected.confidence, abs=1e-12))
