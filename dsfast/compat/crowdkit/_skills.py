"""The caller's `skills` as the weights of a vote."""

from typing import Any

import numpy as np

from ..._utils.checks import one_of
from ..._utils.types import Floats
from ..._utils.values import counted, preview
from ...errors import InputError
from ._columns import CodedFrame, read_frame
from ._pandas import as_series, pd


def skill_weights(
    frame: CodedFrame,
    skills: pd.Series | dict[Any, float],
    on_missing: str = "error",
    default: float | None = None,
) -> Floats:
    """Each worker's weight, and then that of rows without one. NaN is a vote to drop."""
    one_of(on_missing, "on_missing_skill", ["error", "ignore", "value"])
    if (on_missing == "value") != (default is not None):
        raise InputError('default_skill and on_missing_skill="value" must be given together')
    series = as_series(skills, "skills")
    if not series.index.is_unique:
        series = series.groupby(level=0).sum(min_count=1)
    by_worker = series.reindex(frame.worker.to_index()).to_numpy(float, na_value=np.nan)
    return checked_weights(frame, by_worker, on_missing, default)


def checked_weights(
    frame: CodedFrame, skills: Floats, on_missing: str = "error", default: float | None = None
) -> Floats:
    """As `skill_weights`, from each worker's skill or NaN."""
    _, worker, _ = frame.triples
    weights = np.append(skills, np.nan)
    lacking = np.isnan(weights)
    if on_missing == "value":
        weights[lacking] = default
    elif on_missing == "error" and (lacking[:-1].any() or worker.present is not None):
        names = preview(worker.values[lacking[:-1]]) or "that is missing from some rows"
        raise InputError(f"there is no skill for the worker {names}")
    if np.isinf(weights).any():
        raise InputError("skills must be finite")
    return weights


def without_unskilled(data: pd.DataFrame, frame: CodedFrame, weights: Floats) -> CodedFrame:
    _, worker, _ = frame.triples
    kept = read_frame(data[~np.isnan(weights)[worker.codes]])
    if lost := len(frame.task.values) - len(kept.task.values):
        raise InputError(f"no worker with a skill has labelled {counted(lost, 'task')}")
    return kept
