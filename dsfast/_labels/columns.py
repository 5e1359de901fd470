"""Columns and frames of any library: in as integer codes and distinct values, and out again.

narwhals serves all libraries but pandas and Arrow, which are tuned.
"""

from collections.abc import Iterable, Mapping, Set, Sized
from typing import Any, NamedTuple

import numpy as np

from .._core import encode
from .._utils.checks import count_within_limit, is_missing, offers, one_of
from .._utils.libraries import import_extra
from .._utils.memory import require_memory
from .._utils.types import Codes, Flags, Values
from .._utils.values import expanded, lookalike, to_array, to_list
from ..errors import InputError, InputTypeError

_EXTRAS = {"polars": "polars", "pyarrow": "parquet"}


class Column(NamedTuple):
    """A code for each row, and the distinct values. Encoders number them by first appearance.

    Where some codes stand for a missing value, `present` marks the others, and `values`
    holds only theirs.
    """

    codes: Codes
    values: Values
    present: Flags | None = None

    def by_code(self, by_value: Values, missing: Any) -> Values:
        """[code]: its value's entry, or `missing`. It may return `by_value` itself."""
        if self.present is None:
            return by_value
        entries = np.full(len(self.present), missing, by_value.dtype)
        entries[self.present] = by_value
        return entries

    def recoded(self, values: Values, positions: Values) -> "Column":
        """With `values`, among which its own have these positions. A missing one comes last."""
        codes = self.by_code(positions.astype(np.int32), len(values)).take(self.codes)
        return Column(codes, values, None if self.present is None else _all_but_last(len(values)))

    def decoded(self) -> Values:
        """[row]: its value as an object, or None where it is missing."""
        return self.by_code(self.values.astype(object), None)[self.codes]

    def through(self, other: "Column") -> "Column":
        """With each value replaced by its row of `other`."""
        if other.present is None and len(other.values) == len(self.values):
            return self._replace(values=other.values)
        present = np.ones(len(other.values), bool) if other.present is None else other.present
        codes = expanded(self.by_code(other.codes, len(present)), self.codes)
        return Column(codes, other.values, np.append(present, False))


def encode_column(column: Any, name: str) -> Column:
    """`name` is "task", "worker", "label" or "class", for messages."""
    if type(column) is list:
        return _from_objects(column, name)
    if isinstance(column, str | bytes | Mapping | Set) or not isinstance(column, Iterable):
        raise InputTypeError(f"the {name} column must be a sequence, not a {type(column).__name__}")
    if len(shape := getattr(column, "shape", (0,))) != 1:
        if name == "label" and len(shape) > 1:
            raise _several_labels("an array", "each row")
        raise InputError(f"the {name} column must have one dimension, not the shape {shape}")
    if isinstance(column, Sized):
        count_within_limit(len(column), "rows")
        require_memory(16 * len(column), f"{len(column):,} rows")
    if isinstance(column, np.ndarray):
        return _from_numpy(column, name)
    for kind in type(column).__mro__:
        if reader := _LIBRARIES.get(kind.__module__.partition(".")[0]):
            return reader(column, name)
    if hasattr(column, "__array__"):
        return _from_numpy(np.asarray(column), name)
    return _from_objects(list(column), name)


def identifiers(values: Any, name: str) -> Column:
    column = encode_column(values, name)
    if column.present is not None:
        raise InputError(f"the {name} is missing in row {column.present[column.codes].argmin()}")
    return column


def encode_series(series: Any, name: str) -> Column:
    """A pandas Series, as pandas would group it. A missing value has the code len(values).

    Unlike `encode_column`, it takes mixtures such as 1 and "1", and tuples as labels.
    """
    dtype = series.dtype
    is_numpy = isinstance(dtype, np.dtype)
    if is_numpy and dtype == np.int64:  # on a small frame, the general checks would cost most
        count_within_limit(len(values := np.ascontiguousarray(series.values)), "rows")
        codes, first_rows = encode.encode_integers(values)
        return Column(codes, values.take(first_rows))
    import pandas as pd

    is_arrow_text = isinstance(dtype, pd.StringDtype) and dtype.storage != "python"
    if is_arrow_text or (is_numpy and dtype.kind != "O"):
        column = encode_column(series, name)
        if column.present is None:
            return column
        return column.recoded(column.values, np.arange(len(column.values)))
    codes, distinct = pd.factorize(series.values if is_numpy else series.array)
    column = Column(codes.astype(np.int32), np.asarray(distinct, object))
    if codes.min(initial=0) == 0:
        return column
    column.codes[codes < 0] = len(distinct)
    return column._replace(present=_all_but_last(len(distinct)))


def ordered_categories(column: Any) -> list[Any] | None:
    """Those of an ordered categorical, in their order, whether or not they occur."""
    if type(column).__module__.startswith("pyarrow"):
        if not getattr(column.type, "ordered", False):
            return None
        chunks = getattr(column, "chunks", [column])
        return list(dict.fromkeys(x for chunk in chunks for x in chunk.dictionary.to_pylist()))
    dtype: Any = getattr(column, "dtype", None)
    is_ordered = type(dtype).__name__ == "Enum" or getattr(dtype, "ordered", False)
    return list(dtype.categories) if is_ordered else None


def _all_but_last(n_values: int) -> Flags:
    return np.arange(n_values + 1) < n_values


def _from_objects(values: list[Any], name: str) -> Column:
    try:
        codes, distinct = encode.encode_objects(values)
    except TypeError as error:
        if len(error.args) != 2:
            raise
        kind, row = f"a {type(values[error.args[1]]).__name__}", f"row {error.args[1]}"
        if name == "label":
            raise _several_labels(kind, row) from None
        raise InputTypeError(
            f"the {name} in {row} is {kind}, not a single hashable value"
        ) from None
    return _with_objects(codes, distinct, name)


def _with_objects(codes: Codes, distinct: list[Any], name: str) -> Column:
    plain = encode.plain_array(distinct)
    if plain is not None:
        return tuple.__new__(Column, (codes, plain, None))  # a third of the usual cost
    if name in ("label", "class"):
        for code, value in enumerate(distinct):
            if isinstance(value, tuple | frozenset):
                raise _several_labels(
                    f"a {type(value).__name__}", f"row {(codes == code).argmax()}"
                )
    present = np.array([not is_missing(value) for value in distinct])
    kept = [value for value, keep in zip(distinct, present, strict=True) if keep]
    if texts := {value for value in kept if isinstance(value, str)}:
        for value in kept:
            if not isinstance(value, str) and (twin := lookalike(value, texts)):
                raise InputError(
                    f"the {name} column holds both {value!r} and {twin!r}. Convert the column to "
                    "one type, so that the two are either the same or clearly different."
                )
    return Column(codes, to_array(kept), None if present.all() else present)


def _several_labels(kind: str, where: str) -> InputTypeError:
    return InputTypeError(
        f"the label in {where} is {kind}, but a label must be a single value. If a task can "
        "have several, run one aggregation per label, with True or False for whether each "
        "worker chose it. aggregate_questions does that."
    )


def _from_numpy(array: Values, name: str) -> Column:
    kind, size = array.dtype.kind, array.dtype.itemsize
    is_masked = hasattr(array, "mask")
    if is_masked and kind in "biuf":
        return _with_blanks(np.ma.compressed(array), np.ma.getmaskarray(array), name)
    if is_masked or kind not in "biufMmSU" or (kind == "f" and size > 8):
        return _from_objects(array.tolist(), name)
    if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        array = np.array(array, array.dtype.newbyteorder("="), order="C")
    if kind in "SU":
        offsets = np.arange(len(array) + 1, dtype=np.int64) * size
        codes, first_rows = encode.encode_text(array.view(np.uint8), offsets)
        return Column(codes, array[first_rows].astype(object))
    # Equal values must have equal bits: minus zero becomes zero, and a true byte becomes 1.
    keys = array + 0 if kind == "f" else array.view(np.uint8) > 0 if kind == "b" else array
    codes, first_rows = encode.encode_integers(keys.view(f"i{size}"))
    values = array[first_rows]
    if kind in "fMm" and not (present := values == values).all():
        return Column(codes, values[present], present)
    return Column(codes, values)


def _with_blanks(others: Values, blank: Flags | None, name: str) -> Column:
    """From the values of the rows that are not blank."""
    column = _from_numpy(others, name)
    if blank is None or not blank.any():
        return column
    present = np.ones(len(column.values), bool) if column.present is None else column.present
    codes = np.full(len(blank), len(present), np.int32)
    codes[~blank] = column.codes
    return Column(codes, column.values, np.append(present, False))


def _from_categories(positions: Values, categories: list[Any], name: str) -> Column:
    """A dictionary-coded column, in which the position -1 is missing."""
    codes, used, _ = _from_numpy(positions, name)
    # A dictionary may repeat a value, so the values in use are numbered once more.
    merged = _from_objects([categories[at] if at >= 0 else None for at in used.tolist()], name)
    return merged._replace(codes=merged.codes[codes])


def _from_pandas(series: Any, name: str) -> Column:
    if isinstance(series.dtype, np.dtype):
        return _from_numpy(series.to_numpy(), name)
    array = getattr(series, "array", series)
    if getattr(series.dtype, "storage", "").startswith("pyarrow"):
        return _from_arrow(array.__arrow_array__(), name)
    if series.dtype.name == "category":
        return _from_categories(array.codes, array.categories.tolist(), name)
    codes, distinct = array.factorize(use_na_sentinel=False)
    return _with_objects(codes.astype(np.int32), list(distinct), name)


def _from_series(series: Any, name: str) -> Column:
    import narwhals.stable.v2 as nw

    series = nw.from_native(series, series_only=True)
    dtype = series.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        text = series.cast(nw.String)
        distinct = text.drop_nulls().unique().to_list()
        positions = text.replace_strict(distinct, range(len(distinct)), return_dtype=nw.Int32)
        return _from_categories(positions.cast(nw.Int32).fill_null(-1).to_numpy(), distinct, name)
    is_small = dtype in (nw.Int8, nw.Int16, nw.UInt8, nw.UInt16, nw.UInt32)
    if not (is_small or dtype.is_float() or dtype in (nw.Boolean, nw.Int32, nw.Int64)):
        column = _from_objects(series.to_list(), name)
        if not dtype.is_temporal() or len(column.values) == series.drop_nulls().n_unique():
            return column  # or else Python's times have lost the nanoseconds
    blank = series.is_null().to_numpy() if series.null_count() else None
    column = _with_blanks(series.drop_nulls().to_numpy(), blank, name)
    return column._replace(values=column.values.astype(np.int64)) if is_small else column


def _from_arrow(array: Any, name: str) -> Column:
    import pyarrow as pa

    if isinstance(array, pa.ChunkedArray):
        if pa.types.is_string(array.type):
            array = array.cast(pa.large_string())  # the whole may pass 32-bit offsets
        if pa.types.is_dictionary(array.type):  # and its values the range of narrow indices
            array = array.cast(pa.dictionary(pa.int32(), array.type.value_type))
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if pa.types.is_dictionary(kind):
        positions = array.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        return _from_categories(positions, array.dictionary.to_pylist(), name)
    is_text = pa.types.is_string(kind) or pa.types.is_large_string(kind)
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    if len(array) == 0 or not (is_text or is_number):
        return _from_objects(array.to_pylist(), name)
    if array.null_count:
        return _from_arrow(array.dictionary_encode(), name)
    if is_number:
        return _from_numpy(array.to_numpy(zero_copy_only=False), name)
    _, offsets, data = array.buffers()
    width = np.int32 if pa.types.is_string(kind) else np.int64
    bounds = np.frombuffer(offsets, width)[array.offset : array.offset + len(array) + 1]
    codes, first_rows = encode.encode_text(
        np.frombuffer(data or b"", np.uint8), bounds.astype(np.int64, copy=False)
    )
    return Column(codes, array.take(first_rows).to_numpy(zero_copy_only=False))


_LIBRARIES = {
    "pandas": _from_pandas,
    "pyarrow": _from_arrow,
    "polars": _from_series,
    "narwhals": _from_series,
}


def open_frame(table: Any) -> tuple[Any, list[Any] | None]:
    """Something whose columns are `frame[name]`, and their names. None for what is no frame."""
    if isinstance(table, Mapping):
        return table, list(table)
    if offers(table, "compute") or offers(table, "collect"):
        raise InputTypeError("this frame is lazy: collect it first, or use dsfast.dask.aggregate")
    if offers(table, "read_all"):  # Arrow's stream of batches
        table = table.read_all()
    if offers(table, "column_names"):
        return table, list(table.column_names)
    if not hasattr(table, "columns"):
        return table, None
    if offers(table, "reindex"):  # pandas, whose names are slow to iterate over
        return table, table.columns.tolist()
    import narwhals.stable.v2 as nw

    table = nw.from_native(table, eager_only=True, pass_through=True)
    return table, list(table.columns)


def build_frame(columns: dict[str, Any], backend: str) -> Any:
    if one_of(backend, "backend", ["pandas", *_EXTRAS]) == "pandas":
        import pandas

        return pandas.DataFrame(columns)
    library = import_extra(backend, _EXTRAS[backend])
    import narwhals.stable.v2 as nw

    arrays = {name: np.asarray(values) for name, values in columns.items()}
    plain = {name: to_list(x) if x.dtype == object else x for name, x in arrays.items()}
    for name, values in plain.items():
        if isinstance(values, list) and len(set(map(type, values)) - {type(None)}) > 1:
            raise InputTypeError(f"the column {name!r} mixes types, which only pandas can hold")
    return nw.from_dict(plain, backend=library).to_native()
