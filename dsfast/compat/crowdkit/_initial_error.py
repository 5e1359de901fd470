"""DawidSkene's `initial_error`, which replaces the first counts or adds to them."""

import numpy as np

from ..._em.floored import FLOOR
from ..._utils.checks import one_of
from ..._utils.values import preview
from ...errors import InputError, InputTypeError
from ._pandas import pd


def first_errors(counts: pd.DataFrame, initial: pd.DataFrame, strategy: str) -> pd.DataFrame:
    """The first confusion matrices. All three frames have the layout of `errors_`."""
    one_of(strategy, "initial_error_strategy", ["assign", "addition"])
    if not isinstance(initial, pd.DataFrame):
        raise InputTypeError(f"initial_error must be a DataFrame, not a {type(initial).__name__}")
    if list(initial.index.names) != ["worker", "label"]:
        raise InputError(
            "the index of initial_error must have the levels ['worker', 'label'], "
            f"not {list(initial.index.names)}"
        )
    if not (initial.index.is_unique and initial.columns.is_unique):
        raise InputError("initial_error repeats a row or a column")
    initial = initial.astype(float)
    if np.isinf(initial.to_numpy()).any():
        raise InputError("initial_error must be finite")
    if strategy == "assign":
        _check_complete(counts, initial)
    errors = initial if strategy == "assign" else counts.add(initial, fill_value=0)
    errors = errors.clip(lower=FLOOR)
    return errors / errors.groupby(level="worker", observed=True).transform("sum")


def _check_complete(counts: pd.DataFrame, initial: pd.DataFrame) -> None:
    if len(lacking := counts.index.difference(initial.index, sort=False)):
        raise InputError(
            "All the workers in data should be in initial_error, with each label that they "
            f"gave. It lacks {preview(lacking.tolist())}"
        )
    if len(lacking := counts.columns.difference(initial.columns, sort=False)):
        raise InputError(f"initial_error has no column for the class {preview(lacking.tolist())}")
    totals = initial.groupby(level="worker", observed=True).sum()
    if (initial.to_numpy() <= 1).all() and not np.allclose(totals, 1):
        # Programs match this text.
        raise InputError("The sum of each worker's error matrix in initial_error should be 1.0")
