"""Matching a caller's table of probabilities to the tasks and the classes."""

from typing import Any

import numpy as np

from .._utils.checks import distributions, offers
from .._utils.types import Floats, Values
from .._utils.values import counted, index_of, lookalike, preview, to_array, to_list
from ..errors import InputError
from .frames import open_frame
from .gold import DECLARE
from .layouts import identifiers


def task_probabilities(
    table: Any, name: str, tasks: Values, classes: Values
) -> tuple[Floats, Values]:
    """[task, class], and the table's other tasks, whose rows come last.

    An array goes by position. A frame has a column for each class, and names its tasks in a column
    "task" or by its index.
    """
    no_tasks, shape = tasks[:0], (len(tasks), len(classes))
    table, columns = open_frame(table)
    if columns is None:
        return rounded_distributions(as_table(table), name, shape), no_tasks
    used = [_column_of(value, columns, name) for value in to_list(classes)]
    by_class = [np.asarray(table[column]) for column in used]
    unused = [column for column in columns if column not in {"task", *used}]
    advice = ""
    if unused:
        advice = f". Its column {preview(unused)} is no class. If it should be, {DECLARE}"
    if "task" not in columns and not offers(table, "reindex"):
        return rounded_distributions(_side_by_side(by_class, name), name, shape, advice), no_tasks
    own = identifiers(table["task"] if "task" in columns else table.index, f"task of {name}")
    if len(own.values) < len(own.codes):
        again = own.values[np.bincount(own.codes) > 1]
        raise InputError(f"{name} has several rows for the task {preview(again)}")
    shape = len(own.values), len(classes)
    proba = rounded_distributions(_side_by_side(by_class, name), name, shape, advice)
    index = index_of(own.values)
    if lacking := [task for task in to_list(tasks) if task not in index]:
        twin = lookalike(lacking[0], index)
        advice = 'Name its tasks in a column "task", or give an array to go by position.'
        raise InputError(
            f"{name} lacks {counted(len(lacking), 'task')}: {preview(lacking)}. "
            + (advice if twin is None else f"It has {twin!r}: give both the same type.")
        )
    at = [index.pop(task) for task in to_list(tasks)]
    is_bare = "task" not in columns and type(table.index).__name__ == "RangeIndex"
    if is_bare and table.index.name is None and not index and at != sorted(at):
        raise InputError(
            f"the index of {name} may name its tasks or only number its rows, and the votes have "
            "those tasks in another order. Give frame.rename_axis('task') if it names them, or "
            "frame.to_numpy() if the rows are in the order of votes.tasks."
        )
    return proba[at + list(index.values())], to_array(list(index)) if index else no_tasks


def as_table(given: Any) -> Any:
    """The probabilities in what `steps.e_step` returns. Anything else as it is."""
    return getattr(given, "proba", given) if isinstance(given, tuple) else given


def rounded_distributions(
    values: Any, name: str, shape: tuple[int, ...], advice: str = ""
) -> Floats:
    """With room for what saving them to two decimals would do."""
    return distributions(values, name, shape, min(0.0051 * shape[-1], 0.05), advice)


def _column_of(value: Any, columns: list[Any], name: str) -> Any:
    for wanted in (f"proba_{value}", value, str(value)):
        if (count := columns.count(wanted)) == 1:
            return columns[columns.index(wanted)]
        if count:
            raise InputError(f"{name} has {count} columns named {wanted!r}")
    raise InputError(
        f"{name} has no column for the class {value!r}; it has {preview(columns, 20)}. Name each "
        "after its class, or give an array to go by position."
    )


def _side_by_side(columns: list[Values], name: str) -> Values:
    if len({column.shape for column in columns}) > 1:
        raise InputError(f"the columns of {name} differ in length")
    return np.transpose(columns) if columns else np.empty((0, 0))
