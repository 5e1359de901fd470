"""Frames of any library, in and out. narwhals serves all but pandas and Arrow, which are tuned."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._utils.checks import offers, one_of
from .._utils.extras import import_extra
from .._utils.values import to_list
from ..errors import InputTypeError

_EXTRAS = {"polars": "polars", "pyarrow": "parquet"}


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
    if not offers(table, "reindex"):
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
