"""A program can tell dsfast's errors, warnings and notes apart by their class and code."""

import ast
import io
import pickle
import re
import warnings

import pytest
from helpers import ROOT, parse, random_votes

import dsfast
from dsfast import LabelMatrix, errors

TREES = {
    path: ast.parse(path.read_text("utf-8"))
    for path in (ROOT / "dsfast").rglob("*.py")
    if path.parent.name != "reference"  # which imports nothing of the package
}
MODEL = dsfast.one_coin_model({"a": 0.9}, ["x", "y"])


def calls(*names):
    for path, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and ast.unparse(node.func) in names:
                yield path, node


@pytest.mark.parametrize(
    ("call", "ours", "built_in"),
    [
        (lambda: dsfast.aggregate(parse("a=x"), max_iter=0), errors.InputError, ValueError),
        (lambda: dsfast.aggregate(parse("a=x"), seed=1), errors.InputTypeError, TypeError),
        (lambda: MODEL.predict_one(["a"], []), errors.InputError, ValueError),
        (lambda: MODEL.predict_one([["a"]], ["x"]), errors.InputTypeError, TypeError),
        (lambda: parse("a=x b=NA"), errors.AmbiguousInputError, ValueError),
        (
            lambda: dsfast.aggregate_questions(
                {"task": [1, 1], "worker": [1, 2], "q": ["x", "NA"]}
            ),
            errors.AmbiguousInputError,
            ValueError,
        ),
        (lambda: dsfast.load(io.BytesIO(b"no model")), errors.ModelFileError, ValueError),
        (
            lambda: LabelMatrix.from_dense([[0, 1]], counts=[1e14]).to_frame(),
            errors.TooLargeError,
            MemoryError,
        ),
    ],
)
def test_an_error_is_ours_and_built_in_and_crosses_processes(call, ours, built_in):
    with pytest.raises(ours) as caught:
        call()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, built_in) and isinstance(copy, errors.DsfastError)
    assert (type(copy), str(copy)) == (type(caught.value), str(caught.value))


def test_nothing_raises_or_warns_with_a_plain_class():
    found = calls("ValueError", "TypeError", "MemoryError", "warnings.warn")
    assert [path.name for path, _ in found] == ["errors.py"]


def test_a_warning_has_a_code_and_points_at_the_caller():
    with pytest.warns(errors.InputWarning) as caught:
        parse("a=cat b=Cat c=cat")
    assert (caught[0].message.code, caught[0].filename[-10:]) == ("spellings_joined", "helpers.py")
    assert pickle.loads(pickle.dumps(caught[0].message)).code == "spellings_joined"
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="spelt alike"):
        parse("a=cat b=Cat c=cat")


def test_a_note_is_text_that_keeps_its_code():
    [note] = pickle.loads(pickle.dumps(dsfast.aggregate(parse("a=x | b=y"), "majority"))).notes
    assert note.code == "no_overlap" and note.startswith("No task was labelled by more than one")


@pytest.mark.parametrize("method", ["auto", "projected_em", "dawid_skene", "glad", "ratings"])
def test_a_fit_that_did_not_converge_says_so(method):
    for max_iter, converged in [(1, False), (5000, True)]:
        result = dsfast.aggregate(random_votes(0), method, max_iter=max_iter)
        assert result.converged == converged
        assert ("not_converged" in [note.code for note in result.notes]) != converged


def test_the_manual_lists_every_code_and_no_other():
    pages = "".join(path.read_text("utf-8") for path in (ROOT / "docs").glob("*.md"))
    tables = "".join(re.findall(r"(?ms)^\| Code \|.*?(?:\n\n|\Z)", pages))
    listed = re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\| (`[^|]*)\|", tables)))
    given = [node.args[0] for _, node in calls("Note")]
    assert set(listed) == {x.value for x in given if isinstance(x, ast.Constant)}
