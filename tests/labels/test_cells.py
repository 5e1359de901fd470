"""A file, a frame, an array and a Dask frame with the same cells give the same votes."""

import io
from collections import Counter

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import dsfast
from dsfast import LabelMatrix

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*spelt alike", "error:(?!.*spelt alike):UserWarning"
)


def wide(cells):
    return pd.DataFrame(cells, dtype=object).add_prefix("rater")


def long(cells):
    rows = [(t, w, x) for t, row in enumerate(cells) for w, x in enumerate(row)]
    return pd.DataFrame(rows, columns=["task", "worker", "label"], dtype=object)


def tally(votes):
    return Counter(map(str, votes.to_frame()["label"]))


def on_dask(cells, **options):
    result = dsfast.dask.aggregate(dd.from_pandas(long(cells), 2), "majority", **options)
    shares = result.task_frame(proba=True).compute().filter(like="proba_")
    return set(shares.columns.str.removeprefix("proba_")), result.worker_frame()["n_labels"].sum()


SHEETS = {
    "array": lambda cells, **x: LabelMatrix.from_dense(cells, **x),
    "wide frame": lambda cells, **x: LabelMatrix.from_dense(wide(cells), **x),
    "wide file": lambda cells, **x: dsfast.read(io.StringIO(wide(cells).to_csv()), **x),
}
TABLES = {
    "frame": lambda cells, **x: LabelMatrix.from_frame(long(cells), **x),
    "file": lambda cells, **x: dsfast.read(io.StringIO(long(cells).to_csv()), **x),
}
GENOTYPES = [["AA", "AA", "Aa"], ["Aa", "Aa", "Aa"], ["aa", "AA", "aa"]]
CASES = [
    ([["x", "\\N", "<NA>"], ["#N/A", "nan", ""], ["y", "x", "#REF!"]], {}, {"x": 2, "y": 1}),
    ([["1", "NA", "None"], ["null", "2", "2"]], {}, {"1": 1, "2": 2}),
    ([["x", "None"], ["x", "x"]], {}, {"x": 3, "None": 1}),
    ([["x", "NA"], ["x", "x"]], {"missing": "NA"}, {"x": 3}),
    ([["x", "NA"], ["x", "x"]], {"missing": ""}, {"x": 3, "NA": 1}),
    ([["x", "NA"], ["x", "x"]], {"classes": ["x"]}, {"x": 3}),
    ([["nan", "NA"], ["x", "x"]], {"classes": ["x", "NA", "nan"]}, {"x": 2, "NA": 1, "nan": 1}),
    ([["cat", "Cat", "cat ", "dog", "dog"]], {}, {"cat": 3, "dog": 2}),
    ([["Yes.", "Yes", "Yes"], ["No", "No", "Yes"]], {}, {"Yes": 4, "No": 2}),
    ([["1", "1.0", "2"]], {}, {"1": 2, "2": 1}),
    ([["y", "Y"], ["y", "Y"], ["n", "N"], ["n", "N"]], {}, {"y": 4, "n": 4}),
    ([["no", "no"], ["No", "No"], ["yes", "yes"], ["Yes", "Yes"]], {}, {"no": 4, "yes": 4}),
    (GENOTYPES, {}, {"AA": 3, "Aa": 4, "aa": 2}),
    ([["cat", "Cat"], ["CAT ", "dog"]], {"classes": ["cat", "dog"]}, {"cat": 3, "dog": 1}),
]


@pytest.mark.parametrize(("cells", "options", "expected"), CASES)
def test_every_way_in_reads_the_same(cells, options, expected):
    for way, build in (SHEETS | TABLES).items():
        assert tally(build(cells, **options)) == expected, way
    assert on_dask(cells, **options) == (set(expected), sum(expected.values()))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([["x", "NA"], ["x", "x"]], "'NA' may be a class.*missing="),
        ([["x", "NULL"], ["x", "x"]], "'NULL' may be a class.*missing="),
        ([["1.200", "950,5"]], "a decimal sign or a thousands separator"),
        ([["Polish"] * 2, ["polish"] * 2, ["x"] * 2], "as different classes.*classes="),
    ],
)
def test_every_way_in_asks_the_same(cells, message):
    for build in [*SHEETS.values(), *TABLES.values(), on_dask]:
        with pytest.raises(ValueError, match=message):
            build(cells)


@pytest.mark.parametrize("way", SHEETS)
@pytest.mark.parametrize(
    ("cells", "options", "n_labels"),
    [
        ([[-1, 0], [1, 1]], {}, None),
        ([[-1, 1], [1, 1]], {}, None),
        ([[-1, 0], [1, 1]], {"missing": -1}, 3),
        ([[-1, 0], [1, 1]], {"missing": ""}, 4),
        ([[-1, 0], [1, 1]], {"classes": [0, 1]}, 3),
        ([[-1, 0], [1, 1]], {"classes": [-1, 0, 1]}, 4),
        ([[-1, 0], [1, 1]], {"ordered": True}, 4),
        ([[-1, 0], [1, None]], {}, 3),
        ([[-1, -2], [1, 1]], {}, 4),
        ([[-1, 0], [1, 2]], {}, 3),
        ([[-1, 0], [1, 2]], {"ordered": True}, None),
        ([[-1, 1], [5, 2]], {"ordered": True}, 3),
        ([[-1, "x"], ["y", "y"]], {}, 3),
    ],
)
def test_minus_one_in_a_sheet(way, cells, options, n_labels):
    if n_labels is None:
        with pytest.raises(ValueError, match=r"-1 may be a class.*missing="):
            SHEETS[way](cells, **options)
    else:
        assert SHEETS[way](cells, **options).n_labels == n_labels


@pytest.mark.parametrize("way", TABLES)
def test_minus_one_in_a_row_of_its_own_is_a_vote(way):
    assert TABLES[way]([[-1, 0], [1, 2]]).n_labels == 4


@pytest.mark.parametrize("name", ["NA", "NULL", "nan", "\\N", "", "1.23457E+17"])
def test_identifiers_that_may_be_missing_are_asked_about(name):
    for columns in ([name, "t"], ["a", "b"]), (["s", "t"], [name, "b"]):
        with pytest.raises(ValueError, match=r"placeholder for a missing|rounded"):
            LabelMatrix.from_triples(*columns, [0, 1])
        if "+" not in name:
            assert LabelMatrix.from_triples(*columns, [0, 1], missing="").n_labels == 2


def test_a_models_classes_are_the_spellings_of_new_labels_and_of_gold():
    model = dsfast.one_coin_model({0: 0.9, 1: 0.8}, ["EU", "NA", "asia"])
    assert model.predict(long([["NA", "NA"], ["Asia", ""]])).labels.tolist() == ["NA", "asia"]
    assert (
        dsfast.aggregate(long([["cat", "cat"], ["Cat", "dog"]]), gold={1: "Cat"}).labels[1] == "cat"
    )


@pytest.mark.parametrize("name", ["gold", "Ground Truth", "true_label"])
def test_known_labels_never_vote_as_a_worker(name):
    frame = pd.DataFrame({"ana": [*"xy"], "ben": [*"xy"], name: [*"xy"]})
    assert dsfast.read(io.StringIO(frame.to_csv())).workers.tolist() == ["ana", "ben"]
    with pytest.raises(ValueError, match="name that suggests known labels"):
        LabelMatrix.from_dense(frame, classes=[*"xy"])


def test_marks_are_counted():
    for build in (SHEETS | TABLES).values():
        assert build([["1", "NA"], ["#N/A", "2"], ["1", "NA"]]).n_missing == 3


def test_options_follow_the_same_rules():
    votes = LabelMatrix.from_multi_select([1, 1, 1], [*"abc"], [["x", "Y"], ["y", "x"], ["#N/A"]])
    assert (votes.options.tolist(), votes.n_labels, votes.n_missing) == (["x", "y"], 4, 1)


def test_careless_capitals_are_one_class_and_real_ones_are_not():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=(300, 1))
    noisy = np.where(rng.random((300, 4)) < 0.75, truth, 1 - truth)
    assert LabelMatrix.from_dense(np.array(["a", "A"])[noisy]).n_classes == 2
    assert (
        LabelMatrix.from_dense(np.array(["a", "A"])[rng.integers(2, size=(300, 4))]).n_classes == 1
    )
