"""Writing columns as CSV, TSV, JSON Lines, Parquet, Markdown or LaTeX."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, BinaryIO

import numpy as np

from .._utils.libraries import import_extra
from .._utils.markup import latex_table, markdown_table
from .._utils.types import Values
from .._utils.values import to_list
from .text import as_text

OUTPUT_FORMATS = ("csv", "tsv", "jsonl", "parquet", "md", "tex")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_CELLS_A_CHUNK = 2**16
_FORMULA_SIGNS = "=+-@\uff1d\uff0b\uff0d\uff20"
_FORMULA = re.compile(rf"[\t\r]|\s*[{re.escape(_FORMULA_SIGNS)}].", re.DOTALL)

Columns = dict[str, Values]


def write_table(file: BinaryIO, columns: Columns, format: str, *, exact: bool = False) -> int:
    """Returns the number of cells that were changed so that a spreadsheet shows them as text."""
    if format == "parquet":
        _write_parquet(file, columns)
        return 0
    if format in ("md", "tex"):
        _write_markup(file, columns, markdown_table if format == "md" else latex_table)
        return 0
    if format == "jsonl":
        encode = json.JSONEncoder(ensure_ascii=False, default=as_text).encode
        for chunk in _chunks(columns):
            rows = zip(*map(_nullable, chunk), strict=True)
            lines = (encode(dict(zip(columns, row, strict=True))) + "\n" for row in rows)
            file.write("".join(lines).encode(errors="backslashreplace"))
        return 0
    delimiter, (names, n_changed) = "," if format == "csv" else "\t", _texts(list(columns), exact)
    _write_rows(file, [[name] for name in names], delimiter)
    for chunk in _chunks(columns):
        cells = []
        for name, values in zip(columns, chunk, strict=True):
            if values.dtype.kind == "b":
                cells.append(np.array(["false", "true"], object)[values.astype(int)].tolist())
            elif _is_figure(name, values):
                cells.append(_decimals(values, exact))
            else:
                texts, count = _texts(to_list(values), exact)
                cells.append(texts)
                n_changed += count
        _write_rows(file, cells, delimiter)
    return n_changed


def _write_markup(file: BinaryIO, columns: Columns, render: Callable[..., str]) -> None:
    """For people to read, so with four decimals."""
    right = [at for at, values in enumerate(columns.values()) if values.dtype.kind in "iuf"]
    cells = [
        [f"{x:.4f}" if _is_figure(name, values) and x == x else as_text(x) for x in to_list(values)]
        for name, values in columns.items()
    ]
    text = render([[list(columns)], list(zip(*cells, strict=True))], right)
    file.write(text.encode(errors="backslashreplace"))


def _is_figure(name: str, values: Values) -> bool:
    return values.dtype.kind == "f" and name not in ("task", "worker", "label")


def _write_rows(file: BinaryIO, columns: list[list[str]], delimiter: str) -> None:
    """A row is quoted whole if it holds what a spreadsheet might take for another delimiter."""
    risky = re.compile("[,;\t\r]".replace(delimiter, "")).search
    is_safe = not any(risky("".join(column)) for column in columns)
    text, rows = io.StringIO(), zip(*columns, strict=True)
    runs = [(False, rows)] if is_safe else groupby(rows, lambda x: bool(risky("".join(x))))
    for whole, run in runs:
        quoting: Any = csv.QUOTE_ALL if whole else csv.QUOTE_MINIMAL
        csv.writer(text, delimiter=delimiter, lineterminator="\n", quoting=quoting).writerows(run)
    file.write(text.getvalue().encode(errors="backslashreplace"))


def _chunks(columns: Columns) -> Iterator[list[Values]]:
    size = _CELLS_A_CHUNK // len(columns) + 1
    for start in range(0, len(next(iter(columns.values()))), size):
        yield [values[start : start + size] for values in columns.values()]


def _decimals(values: Values, exact: bool) -> list[str]:
    text = ("%r " if exact else "%.6f ") * len(values) % tuple(values.tolist())
    return text.replace("nan", "").split(" ")[:-1]


def _texts(values: list[Any], exact: bool) -> tuple[list[str], int]:
    """Most columns need no guards, which one look at all their text shows."""
    try:
        together = "\0".join(["", *values])
    except TypeError:
        values = [as_text(value) for value in values]
        together = "\0".join(["", *values])
    n_changed = 0
    if not exact and re.search(f"\0[\\s{re.escape(_FORMULA_SIGNS)}]", together):
        safe = [guarded(text) for text in values]
        n_changed, values = sum(map(str.__ne__, values, safe)), safe
    return values, n_changed


def guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _nullable(values: Values) -> list[Any]:
    return [None if value != value else value for value in to_list(values)]


def _write_parquet(file: BinaryIO, columns: Columns) -> None:
    arrow = import_extra("pyarrow", "parquet")
    arrays = {}
    for name, values in columns.items():
        if values.dtype == object and len(set(map(type, values)) - {type(None)}) != 1:
            texts = [None if value is None else as_text(value) for value in values]
            arrays[name] = arrow.array(texts, arrow.string())
        else:
            arrays[name] = arrow.array(values, from_pandas=True)
    import_extra("pyarrow.parquet", "parquet").write_table(arrow.table(arrays), file)
