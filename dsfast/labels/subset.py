"""Taking some of a matrix's tasks, workers or labels."""

from typing import Any

import numpy as np

from .._utils.checks import aligned, offers
from .._utils.types import Flags, Offsets, Values
from .._utils.values import index_of, preview, to_list
from .columns import encode_column


def chosen(given: Any, names: Values, role: str) -> Flags:
    """From identifiers, or a flag for each, which in pandas goes by its index. None is all."""
    if given is None:
        return np.ones(len(names), bool)
    listed = (
        list(given) if isinstance(given, set | frozenset) or offers(given, "mapping") else given
    )
    codes, values, present = encode_column(listed, role)
    if present is not None:
        raise ValueError(f"a {role} is missing")
    if values.dtype == bool and names.dtype != bool:
        if len(codes) != len(names):
            raise ValueError(f"there are {len(codes):,} flags for {len(names):,} {role}s")
        return (
            np.asarray(aligned(given, f"the {role}s' flags", names), bool)
            if offers(given, "reindex")
            else values[codes]
        )
    index, flags = index_of(names), np.zeros(len(names), bool)
    if unknown := [value for value in to_list(values) if value not in index]:
        raise ValueError(f"{preview(unknown)} is not among the {role}s: {preview(names)}")
    flags[[index[value] for value in to_list(values)]] = True
    return flags


def thinned(indptr: Offsets, kept: Flags, most: int, seed: int, width: int) -> Flags:
    """At most so many of each task's kept labels. Each `width` tasks in a row keep the same."""
    task = np.arange(len(indptr) - 1).repeat(np.diff(indptr))
    place = np.arange(len(task)) - indptr[task]
    priority = np.random.default_rng(seed).random(len(task))[indptr[task - task % width] + place]
    is_early = np.empty(len(task), bool)
    is_early[np.lexsort((priority, ~kept, task))] = place < most
    return kept & is_early
