"""Tables as the command writes them."""

import csv
import io
import json

import numpy as np
import pytest

from dsfast._io.write import write_table

FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", " =1", "\uff1d1", "-A1"]
HARMLESS = ["-1", "+1.5", "-1e-3", "-", "007", "a=b", 'a,"b"\nc', "a;=b", "é\r"]


def written(columns, format="csv", **options):
    arrays = {name: np.asarray(values) for name, values in columns.items()}
    count = write_table(file := io.BytesIO(), arrays, format, **options)
    return file.getvalue(), count


@pytest.mark.parametrize(("format", "delimiter"), [("csv", ","), ("tsv", "\t")])
@pytest.mark.parametrize("exact", [False, True])
def test_formulas_stay_text_and_numbers_stay_numbers(format, delimiter, exact):
    data, count = written({"task": np.array(FORMULAS + HARMLESS, object)}, format, exact=exact)
    rows = list(csv.reader(io.StringIO(data.decode(), newline=""), delimiter=delimiter))
    guard = "" if exact else "'"
    assert [row[0] for row in rows[1:]] == [guard + text for text in FORMULAS] + HARMLESS
    assert count == len(guard) * len(FORMULAS)
    assert b'"a;=b"' in data


COLUMNS = {"label": [None, "x"], "p": [1 / 3, np.nan], "tied": [True, False], "n": [1, -2]}


def test_numbers_flags_and_blanks():
    assert written(COLUMNS)[0] == b"label,p,tied,n\n,0.333333,true,1\nx,,false,-2\n"
    assert b",0.3333333333333333," in written(COLUMNS, exact=True)[0]


def test_json_lines_and_parquet_keep_types_and_digits():
    expected = [
        {"label": None, "p": 1 / 3, "tied": True, "n": 1},
        {"label": "x", "p": None, "tied": False, "n": -2},
    ]
    assert list(map(json.loads, written(COLUMNS, "jsonl")[0].splitlines())) == expected
    parquet = pytest.importorskip("pyarrow.parquet")
    file = io.BytesIO(written(COLUMNS, "parquet")[0])
    assert parquet.ParquetFile(file).read(use_threads=False).to_pylist() == expected


def test_every_row_of_a_long_table_is_written_once():
    data, _ = written({"n": np.arange(150_000)})
    assert data.decode().split() == ["n", *map(str, range(150_000))]
