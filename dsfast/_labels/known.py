"""Matching what a caller knows of the tasks to the labels: gold, audits and probabilities."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import repeat
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from .._utils.checks import distributions, is_missing, items, offers
from .._utils.types import Codes, Floats, Values
from .._utils.values import (
    as_array,
    counted,
    index_of,
    lookalike,
    preview,
    sort_order,
    to_array,
    to_list,
)
from ..errors import InputError, InputTypeError, Note
from .classes import Classes
from .coded import Coded, Selectable
from .columns import identifiers, open_frame
from .multi_select import is_several

_DECLARE = "declare it with the option classes."


class Known(NamedTuple):
    """The true labels of some tasks: gold, or an audit."""

    name: str
    codes: dict[Any, int]
    """From a task to the position of its class."""
    numbers: dict[Any, float]
    """From a task to its rating, which may lie between the classes."""
    draws: dict[Any, list[int]]
    """From a row that stands for several tasks to the classes of those that an audit checked."""
    n_skipped: int = 0
    """The tasks that were listed without a label."""
    drawn_numbers: dict[Any, list[float]] = {}  # noqa: RUF012
    """The ratings of the `draws`."""

    def by_task(self, tasks: Values | range) -> Codes | None:
        """[task]: its class or -1. None if nothing is known."""
        return match_tasks(self.codes, tasks, self.name) if self.codes else None


NOTHING_KNOWN = Known("gold", {}, {}, {})


def known_labels(
    given: Any, name: str, classes: Classes, selectable: Selectable | None = None
) -> Known:
    """From a mapping of task to label, or for a multi-select question to a set of options."""
    if given is None:
        return NOTHING_KNOWN
    labels, n_skipped = _one_label_each(given, name, selectable)
    codes, numbers = _encoded(list(labels), list(labels.values()), name, classes)
    by_task = dict(zip(labels, codes, strict=True))
    return Known(name, by_task, dict(zip(labels, numbers, strict=False)), {}, n_skipped)


def audited_labels(given: Any, classes: Classes, votes: Coded) -> Known:
    """As `known_labels`. Where a row has a count, each of its entries is one checked task."""
    if (counts := votes.rows.task_counts) is None or (counts == 1).all():
        return known_labels(given, "audit", classes, votes.selectable)
    if isinstance(given, Mapping):
        raise InputTypeError(
            "these votes have counts, so an audit may check several tasks of one row, which a dict "
            "cannot hold. Give a pandas Series with an entry for each checked task."
        )
    entries = list(items(given, "audit", "task", "label"))
    present = [(task, label) for task, label in entries if not is_missing(label)]
    draws: dict[Any, list[int]] = {}
    tasks, labels = [task for task, _ in present], [label for _, label in present]
    (codes, numbers), by_row = _encoded(tasks, labels, "audit", classes), dict[Any, list[float]]()
    for task, code in zip(tasks, codes, strict=True):
        draws.setdefault(task, []).append(code)
    for task, number in zip(tasks, numbers, strict=False):
        by_row.setdefault(task, []).append(number)
    n_draws = match_tasks({task: len(x) for task, x in draws.items()}, votes.tasks, "audit")
    if (is_over := n_draws > counts).any():
        row = preview(as_array(votes.tasks)[is_over])
        raise InputError(
            f"the audit checks more tasks of the row {row} than the row's count says there are"
        )
    single = set(to_list(as_array(votes.tasks)[counts == 1]))
    whole = known_labels({x: y for x, y in present if x in single}, "audit", classes)
    draws = {task: codes for task, codes in draws.items() if task not in single}
    return whole._replace(draws=draws, n_skipped=len(entries) - len(present), drawn_numbers=by_row)


class TaskGroups(NamedTuple):
    """The system, batch or the like to which each task belongs."""

    names: Values
    """In sorted order."""
    codes: dict[Any, int]
    """From a task to the position of its group. It may have other tasks too."""
    has_options: bool
    """Whether it will be asked about a multi-select question's (task, option)."""

    def by_task(self, tasks: Values | range) -> Codes:
        own = to_list(as_array(tasks))
        own = [task for task, _ in own] if self.has_options else own
        codes = np.fromiter(map(self.codes.get, own, repeat(-1)), np.int32, len(own))
        if lacking := list(dict.fromkeys(own[at] for at in np.flatnonzero(codes < 0))):
            advice = "Give every task a group, even if that is only 'other'."
            if (twin := lookalike(lacking[0], self.codes)) is not None:
                advice = f"The groups have the task {twin!r}: give both the same type."
            count = counted(len(lacking), "task")
            raise InputError(f"there is no group for {count}: {preview(lacking)}. {advice}")
        return codes


def task_groups(given: Any, selectable: Selectable | None = None) -> TaskGroups:
    """From a mapping of task to group."""
    groups = _one_label_each(given, "groups", None, "group")[0]
    names = to_array(list(dict.fromkeys(groups.values())))
    for name in (x for x in to_list(names) if isinstance(x, tuple) and any(map(is_missing, x))):
        raise InputError(f"a part of the group {name!r} is missing. Fill it in.")
    index = index_of(names := names[sort_order(names)])
    codes = dict(zip(groups, map(index.__getitem__, groups.values()), strict=True))
    return TaskGroups(names, codes, selectable is not None)


def gold_mapping(
    gold: Any, name: str = "gold", selectable: Selectable | None = None
) -> dict[Any, Any]:
    """A dict from task to label, without missing labels."""
    return _one_label_each(gold, name, selectable)[0]


def _one_label_each(
    given: Any, name: str, selectable: Selectable | None, noun: str = "label"
) -> tuple[dict[Any, Any], int]:
    """Also returns the number of tasks whose labels are all missing."""
    entries, labels, blanks = items(given, name, "task", noun), dict[Any, Any](), set()
    if type(given) is dict and not selectable:
        with suppress(TypeError):  # which the loop explains
            if not any(map(is_missing, set(given.values()))):
                return given.copy(), 0
    for task, label in _by_option(entries, name, selectable) if selectable else entries:
        if getattr(label, "__hash__", None) is None:
            raise InputTypeError(f"in {name}, the {noun} of task {task!r} must be a single value")
        if is_missing(label):
            blanks.add(task)
        elif labels.setdefault(task, label) != label:
            raise InputError(f"{name} gives task {task!r} both {labels[task]!r} and {label!r}")
    return labels, len(blanks - labels.keys())


def _by_option(
    entries: Iterable[tuple[Any, Any]], name: str, selectable: Selectable
) -> Iterator[tuple[Any, Any]]:
    """Each set of options as a yes or a no for every option. An entry may be one already."""
    options, tasks = to_list(selectable.options), set(to_list(selectable.tasks))
    for task, answer in entries:
        is_option = isinstance(task, tuple) and len(task) == 2 and task not in tasks
        if not is_several(answer) and (is_option or is_missing(answer)):
            yield task, answer
            continue
        _refuse_lookalike(task, tasks, name)
        chosen = set(answer) if is_several(answer) else {answer}
        if unknown := list(chosen.difference(options)):
            raise InputError(
                f"the {name} {preview(unknown)} of task {task!r} is not among the options "
                f"{preview(options, 20)}"
            )
        yield from (((task, option), option in chosen) for option in options)


def _encoded(
    tasks: list[Any], labels: list[Any], name: str, classes: Classes
) -> tuple[list[int], list[float]]:
    """Each label's class, and its number if the classes take any."""
    if classes.takes_numbers:
        codes, numbers = classes.place(to_array(labels))
        return codes.tolist(), numbers.tolist()
    if -1 in (found := classes.encode(labels)):
        task, label = tasks[at := found.index(-1)], labels[at]
        raise InputError(
            f"the {name} label {label!r} of task {task!r} is not among the classes "
            f"{preview(classes.values, 20)}. If no worker gave it, {_DECLARE}"
        )
    return found, []


def match_tasks(known: dict[Any, int], tasks: Values | range, name: str) -> Codes:
    """[task]: its number in `known`, or -1."""
    tasks, codes = as_array(tasks), np.full(len(tasks), -1, np.int32)
    # Usually all are there, and then no index of the tasks is needed.
    at: Any = slice(None)
    if tasks.dtype.kind == "i" and (keys := to_array(list(known))).dtype.kind == "i":
        at = np.flatnonzero(np.isin(tasks, keys))
    codes[at] = np.fromiter(map(known.get, to_list(tasks[at]), repeat(-1)), np.int32)
    if np.count_nonzero(codes >= 0) < len(known):
        index = index_of(tasks)
        for task in known:
            _refuse_lookalike(task, index, name)
    return codes


def _refuse_lookalike(task: Any, tasks: Container[Any], name: str) -> None:
    if task not in tasks and (twin := lookalike(task, tasks)) is not None:
        raise InputError(
            f"{name} has the task {task!r} where the labels have {twin!r}. Give both the same type."
        )


def place_in(mapping: dict[Any, Any], tasks: Values | range, name: str) -> Codes:
    """[task]: its position among the mapping's keys, or -1."""
    return match_tasks(dict(zip(mapping, range(len(mapping)), strict=True)), tasks, name)


def notes_on_unmatched(
    known: dict[Any, Any], n_found: int, name: str, width: int = 1
) -> list[Note]:
    """`width` is the number of options of a multi-select question."""
    if known and not n_found:
        raise InputError(f"no task of {name} ({preview(list(known))}) is among the labelled tasks")
    if n_found == len(known):
        return []
    n_others = counted(ceil((len(known) - n_found) / width), "task")
    text = f"The {name} of {n_others} was ignored, since the labels include no such task."
    return [Note("unmatched_tasks", text)]


def impose_gold(proba: Floats, gold: Codes | None) -> None:
    if gold is not None:
        known = np.flatnonzero(gold >= 0)
        proba[known] = 0
        proba[known, gold[known]] = 1


def task_probabilities(
    table: Any, name: str, tasks: Values, classes: Values, check: Any = None
) -> tuple[Floats, Values]:
    """[task, class], and the table's other tasks, whose rows come last.

    An array goes by position. A frame has a column for each class, and names its tasks in a column
    "task" or by its index. `check` takes the place of `rounded_distributions`.
    """
    check = check or rounded_distributions
    no_tasks, shape = tasks[:0], (len(tasks), len(classes))
    table, columns = open_frame(table)
    if columns is None:
        return check(as_table(table), name, shape), no_tasks
    used = [_column_of(value, columns, name) for value in to_list(classes)]
    by_class = [np.asarray(table[column]) for column in used]
    unused = [column for column in columns if column not in {"task", *used}]
    advice = ""
    if unused:
        advice = f". Its column {preview(unused)} is not a class. If it should be one, {_DECLARE}"
    if "task" not in columns and not offers(table, "reindex"):
        return check(_side_by_side(by_class, name), name, shape, advice), no_tasks
    own = identifiers(table["task"] if "task" in columns else table.index, f"task of {name}")
    if len(own.values) < len(own.codes):
        again = own.values[np.bincount(own.codes) > 1]
        raise InputError(f"{name} has several rows for the task {preview(again)}")
    shape = len(own.values), len(classes)
    proba = check(_side_by_side(by_class, name), name, shape, advice)
    index = index_of(own.values)
    if lacking := [task for task in to_list(tasks) if task not in index]:
        twin = lookalike(lacking[0], index)
        advice = 'Name its tasks in a column "task", or give an array to match by position.'
        raise InputError(
            f"{name} lacks {counted(len(lacking), 'task')}: {preview(lacking)}. "
            + (advice if twin is None else f"It has {twin!r}: give both the same type.")
        )
    at = [index.pop(task) for task in to_list(tasks)]
    is_bare = "task" not in columns and type(table.index).__name__ == "RangeIndex"
    if is_bare and table.index.name is None and not index and at != sorted(at):
        raise InputError(
            f"the index of {name} could be task names or just row numbers, and the votes have "
            "those tasks in another order. If the index names the tasks, pass "
            "frame.rename_axis('task'). If the rows are in the order of votes.tasks, pass "
            "frame.to_numpy()."
        )
    return proba[at + list(index.values())], to_array(list(index)) if index else no_tasks


def as_table(given: Any) -> Any:
    """The probabilities in what `steps.e_step` returns. Anything else as it is."""
    return getattr(given, "proba", given) if isinstance(given, tuple) else given


def rounded_distributions(
    values: Any, name: str, shape: tuple[int, ...], advice: str = ""
) -> Floats:
    return distributions(values, name, shape, rounding_slack(shape[-1]), advice)


def rounding_slack(n_classes: int) -> float:
    """How far from 1 probabilities may sum, once they are saved to two decimals."""
    return min(0.0051 * n_classes, 0.05)


def _column_of(value: Any, columns: list[Any], name: str) -> Any:
    for wanted in (f"proba_{value}", value, str(value)):
        if (count := columns.count(wanted)) == 1:
            return columns[columns.index(wanted)]
        if count:
            raise InputError(f"{name} has {count} columns named {wanted!r}")
    raise InputError(
        f"{name} has no column for the class {value!r}; it has {preview(columns, 20)}. Name each "
        "column after its class, or give an array to match by position."
    )


def _side_by_side(columns: list[Values], name: str) -> Values:
    if len({column.shape for column in columns}) > 1:
        raise InputError(f"the columns of {name} differ in length")
    return np.transpose(columns) if columns else np.empty((0, 0))
