"""Matching a caller's table of probabilities to the tasks and the classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._utils.checks import distributions, offers
from .._utils.types import Floats, Values
from .._utils.values import counted, index_of, lookalike, preview, to_array, to_list
from .layouts import identifiers


def task_probabilities(
    table: Any, name: str, tasks: Values, classes: Values
) -> tuple[Floats, Values]:
    """[task, class], and the table's other tasks, whose rows come last.

    An array goes by position. A frame has a column for each class, and names its tasks in a column
    "task" or by its index.
    """
    nobody, shape = tasks[:0], (len(tasks), len(classes))
    if (columns := column_names(table)) is None:
        return distributions(as_table(table), name, shape), nobody
    by_class = [np.asarray(table[_column_of(value, columns, name)]) for value in to_list(classes)]
    if "task" not in columns and not offers(table, "reindex"):
        return distributions(_side_by_side(by_class, name), name, shape), nobody
    own = identifiers(table["task"] if "task" in columns else table.index, f"task of {name}")
    if len(own.values) < len(own.codes):
        again = own.values[np.bincount(own.codes) > 1]
        raise ValueError(f"{name} has several rows for the task {preview(again)}")
    proba = distributions(_side_by_side(by_class, name), name, (len(own.values), len(classes)))
    index = index_of(own.values)
    if lacking := [task for task in to_list(tasks) if task not in index]:
        twin = lookalike(lacking[0], index)
        advice = 'Name its tasks in a column "task", or give an array to go by position.'
        raise ValueError(
            f"{name} lacks {counted(len(lacking), 'task')}: {preview(lacking)}. "
            + (advice if twin is None else f"It has {twin!r}: give both the same type.")
        )
    at = [index.pop(task) for task in to_list(tasks)]
    return proba[at + list(index.values())], to_array(list(index)) if index else nobody


def as_table(given: Any) -> Any:
    """The probabilities in what `steps.e_step` returns. Anything else as it is."""
    return getattr(given, "proba", given) if isinstance(given, tuple) else given


def column_names(table: Any) -> list[Any] | None:
    """None for anything but a frame."""
    if isinstance(table, Mapping):
        return list(table)
    if offers(table, "column_names"):
        return list(table.column_names)
    return list(table.columns) if offers(table, "columns") else None


def _column_of(value: Any, columns: list[Any], name: str) -> Any:
    for wanted in (f"proba_{value}", value, str(value)):
        if (count := columns.count(wanted)) == 1:
            return columns[columns.index(wanted)]
        if count:
            raise ValueError(f"{name} has {count} columns named {wanted!r}")
    raise ValueError(
        f"{name} has no column for the class {value!r}; it has {preview(columns, 20)}. Name each "
        "after its class, or give an array to go by position."
    )


def _side_by_side(columns: list[Values], name: str) -> Values:
    if len({column.shape for column in columns}) > 1:
        raise ValueError(f"the columns of {name} differ in length")
    return np.transpose(columns) if columns else np.empty((0, 0))
