"""Names for the arrays that the package passes around, and for what callers may give it."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike as ArrayLike
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.int32]
Offsets: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Values: TypeAlias = NDArray[Any]
"""The caller's own identifiers or labels."""


class HasColumns(Protocol):
    """A pandas, polars, Arrow or Dask frame."""

    @property
    def columns(self) -> Any: ...


class BatchStream(Protocol):
    """A stream of Arrow batches."""

    def read_all(self) -> Any: ...


class MappingLike(Protocol):
    """A dict or a pandas Series, such as gold: from each task to its label."""

    def items(self) -> Iterable[tuple[Any, Any]]: ...


class SparseLike(Protocol):
    """A SciPy sparse matrix or array."""

    def tocoo(self) -> Any: ...


FrameLike: TypeAlias = HasColumns | BatchStream | Mapping[Any, Any]
"""A frame of any library, or a dict of columns."""
ColumnLike: TypeAlias = Iterable[Any]
"""Identifiers or labels: a list, a NumPy array, or a pandas, polars or Arrow column."""
PathLike: TypeAlias = str | os.PathLike[str]
Duplicates: TypeAlias = Literal["keep", "first", "last", "error"]
Backend: TypeAlias = Literal["pandas", "polars", "pyarrow"]
Frame: TypeAlias = Any
"""A pandas, polars or Arrow frame. Those libraries are slow to import, and two are optional."""
