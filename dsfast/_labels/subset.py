"""Taking some of a matrix's tasks, workers or labels."""

from typing import Any

import numpy as np

from .._utils.checks import aligned, offers, whole_number
from .._utils.types import Codes, Flags, Values
from .._utils.values import index_of, preview, to_list
from ..errors import InputError
from .columns import Column, encode_column
from .multi_select import Selectable


def chosen(given: Any, names: Values, role: str) -> Flags:
    """From identifiers, or a flag for each, which in pandas goes by its index. None is all."""
    if given is None:
        return np.ones(len(names), bool)
    listed = (
        list(given) if isinstance(given, set | frozenset) or offers(given, "mapping") else given
    )
    codes, values, present = encode_column(listed, role)
    if present is not None:
        raise InputError(f"a {role} is missing")
    if values.dtype == bool and names.dtype != bool:
        if len(codes) != len(names):
            raise InputError(f"there are {len(codes):,} flags for {len(names):,} {role}s")
        return (
            np.asarray(aligned(given, f"the {role}s' flags", names), bool)
            if offers(given, "reindex")
            else values[codes]
        )
    index, flags = index_of(names), np.zeros(len(names), bool)
    if unknown := [value for value in to_list(values) if value not in index]:
        raise InputError(f"{preview(unknown)} is not among the {role}s: {preview(names)}")
    flags[[index[value] for value in to_list(values)]] = True
    return flags


def chosen_tasks(
    given: Any, tasks: Values, selectable: Selectable | None
) -> tuple[Flags, Selectable | None]:
    """A multi-select question's task stands for all its options."""
    if selectable is None:
        return chosen(given, tasks, "task"), None
    flags = chosen(given, selectable.tasks, "task")
    return flags.repeat(len(selectable.options)), selectable._replace(tasks=selectable.tasks[flags])


def thinned(task: Codes, kept: Flags, most: Any, seed: Any, selectable: Selectable | None) -> Flags:
    """At most so many of each task's kept labels. All its options keep the same workers."""
    most, seed = whole_number(most, "labels_per_task", 1), whole_number(seed, "seed", 0)
    width = max(len(selectable.options), 1) if selectable else 1
    sizes = np.bincount(task)
    first = sizes.cumsum() - sizes
    place = np.arange(len(task)) - first[task]
    priority = np.random.default_rng(seed).random(len(task))[first[task - task % width] + place]
    is_early = np.empty(len(task), bool)
    is_early[np.lexsort((priority, ~kept, task))] = place < most
    return kept & is_early


def renumbered(codes: Codes, names: Values, stays: Flags) -> Column:
    return Column((stays.cumsum() - 1).astype(np.int32)[codes], names[stays])
