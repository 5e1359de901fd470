"""pandas itself, and the traits of it that show in crowd-kit's results."""

from typing import Any

import pandas as pd

from ...errors import InputTypeError

__all__ = ["SORTS_GROUPS", "as_series", "is_nullable", "pd"]

SORTS_GROUPS = int(pd.__version__.partition(".")[0]) < 3
"""crowd-kit's order comes from pandas: sorted before version 3, and then as first seen."""


def is_nullable(dtype: object) -> bool:
    """Whether this is one of pandas' masked dtypes, such as Int64, which spread to results."""
    return isinstance(dtype, pd.api.extensions.ExtensionDtype) and dtype.kind in "biuf"


def as_series(values: pd.Series | dict[Any, Any], name: str) -> pd.Series:
    if isinstance(values, pd.Series):
        return values
    if not isinstance(values, dict):
        raise InputTypeError(f"{name} must be a pandas Series, not a {type(values).__name__}")
    return pd.Series(values)
