"""Parquet files and workbooks."""

import gzip
import io
import tracemalloc
import zipfile

import pytest
from test_read import read, rows_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_parquet():
    pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    columns = {
        "item": [7, 7, 2**62, 8],
        "rater": pa.array(["a", "b", "a", "a"]).dictionary_encode(),
        "rating": [1.0, 2.5, None, float("nan")],
        "gold": [None] * 4,
        "tags": [["x"], [], None, ["y"]],
    }
    parquet.write_table(pa.table(columns), file := io.BytesIO())
    for data in (file.getvalue(), gzip.compress(file.getvalue())):
        votes = read(data)
        assert rows_of(votes) == [("7", "a", "1"), ("7", "b", "2.5")]
        assert votes.tasks[1] == str(2**62)
    assert rows_of(read(file.getvalue(), label="tags")) == [("7", "a", "x"), ("8", "a", "y")]
    with pytest.raises(ValueError, match="cannot be read as Parquet"):
        read(file.getvalue()[:-20])


def workbook(**sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        sheet["A4"].number_format = "000"
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_workbooks():
    rows = [["Study"], [], ["Item", "Rater", "Rating"], [7, "a", 1.0], ["007", "b", "1", "hm"]]
    expected = [("007", "a", "1"), ("007", "b", "1")]
    assert rows_of(read(workbook(notes=[["Read", "me"]], data=rows))) == expected
    twice = workbook(one=[*rows, [8, None, 1]], two=rows)
    assert rows_of(read(twice, sheet="two")) == expected
    with pytest.raises(ValueError, match=r"sheets 'one', 'two'.*--sheet"):
        read(twice)
    with pytest.raises(ValueError, match="row 6: the worker is blank"):
        read(twice, sheet="one")


def saved(change):
    """A workbook of three labels, after a change to its sheet."""
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [["task", "worker", "label"], [1, "a", "x"], [1, "b", "x"], [2, "a", "y"]]:
        book.active.append(row)
    change(book.active)
    book.save(file := io.BytesIO())
    return file.getvalue()


THREE = [("1", "a", "x"), ("1", "b", "x"), ("2", "a", "y")]


def test_a_hidden_sheet_is_read_only_by_name():
    def change(sheet):
        old = sheet.parent.create_sheet("old", 0)
        old.append(["task", "worker", "label", "gold"])
        old.sheet_state = "hidden"

    assert rows_of(read(saved(change))) == THREE
    assert read(saved(change), sheet="old").n_labels == 0


def test_a_merged_cell_covers_its_rows():
    assert rows_of(read(saved(lambda sheet: sheet.merge_cells("A2:A3")))) == THREE


def test_a_vast_merged_range_is_refused_and_a_far_cell_costs_nothing():
    packed, data = (
        zipfile.ZipFile(io.BytesIO(saved(lambda x: x.merge_cells("A2:A3")))),
        io.BytesIO(),
    )
    with zipfile.ZipFile(data, "w") as archive:
        for name in packed.namelist():
            archive.writestr(name, packed.read(name).replace(b"A2:A3", b"A2:XFD1048576"))
    with pytest.raises(ValueError, match="limit of 1,048,576 merged cells"):
        read(data.getvalue())
    assert rows_of(read(saved(lambda sheet: sheet.cell(10**6, 16000, "note")))) == THREE


def test_errors_are_no_votes_and_escapes_are_characters():
    assert rows_of(read(saved(lambda sheet: sheet.cell(2, 3, "x_x000D_")))) == THREE
    votes = read(saved(lambda sheet: sheet.cell(2, 3, "#N/A")))
    assert rows_of(votes) == THREE[1:] and "1 row without a label" in votes.summary


def test_formulas_without_values_are_refused_only_where_they_are_used():
    assert rows_of(read(saved(lambda sheet: sheet.cell(2, 4, "=C3")))) == THREE
    with pytest.raises(ValueError, match="row 2: the label is a formula without a saved value"):
        read(saved(lambda sheet: sheet.cell(2, 3, "=C3")))


def test_a_long_text_that_repeats_is_read_once_or_refused():
    pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")

    def file(n_rows, **options):
        long = pa.DictionaryArray.from_arrays([0] * n_rows, ["t" * 200_000])
        table = pa.table({"task": long, "worker": range(n_rows), "label": [0, 1] * (n_rows // 2)})
        parquet.write_table(table, data := io.BytesIO(), store_schema=False, **options)
        return data.getvalue()

    data, peak = file(100_000), pa.default_memory_pool().max_memory()
    tracemalloc.start()
    assert read(data).n_labels == 100_000
    assert tracemalloc.get_traced_memory()[1] < 1e8
    tracemalloc.stop()
    assert pa.default_memory_pool().max_memory() < peak + 1e8
    with pytest.raises(ValueError, match="over 300 times"):
        read(file(400, use_dictionary=False, compression="zstd"))


def test_parquet_keeps_a_range_of_row_labels():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"rater1": [*"xy"], "rater2": [*"xy"]}, pd.RangeIndex(7, 9, name="task"))
    assert read(frame.to_parquet()).tasks.tolist() == ["7", "8"]


def test_identifiers_that_a_workbook_holds_as_rounded_numbers_are_refused():
    with pytest.raises(ValueError, match=r"row 2: .*has rounded"):
        read(saved(lambda sheet: sheet.cell(2, 1, 1.234567890123457e18)))
