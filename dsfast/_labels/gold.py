"""Matching known true labels to the tasks of a label matrix."""

from itertools import repeat
from typing import Any

import numpy as np

from .._utils.checks import is_missing, items
from .._utils.types import Codes, Floats, Values
from .._utils.values import as_array, counted, index_of, lookalike, preview, to_array, to_list
from ..errors import InputError, InputTypeError
from .cells import matcher

DECLARE = "declare it in classes= of LabelMatrix.from_frame or dsfast.read, or with --classes."


def gold_mapping(gold: Any, name: str = "gold") -> dict[Any, Any]:
    """A dict from task to label, without missing labels."""
    mapping: dict[Any, Any] = {}
    for task, label in items(gold, name, "task", "label"):
        if getattr(label, "__hash__", None) is None:
            raise InputTypeError(f"the {name} label of task {task!r} must be a single value")
        if not is_missing(label) and mapping.setdefault(task, label) != label:
            raise InputError(f"{name} gives task {task!r} both {mapping[task]!r} and {label!r}")
    return mapping


def gold_classes(gold: dict[Any, Any], classes: Values, name: str = "gold") -> dict[Any, int]:
    """A dict from task to the position of its class."""
    index = index_of(classes)
    if not all(label in index for label in gold.values()):
        match = matcher(x for x in index if isinstance(x, str))
        gold = {task: match(x) if isinstance(x, str) else x for task, x in gold.items()}
    for task, label in gold.items():
        if label not in index:
            raise InputError(
                f"the {name} label {label!r} of task {task!r} is not among the classes "
                f"{preview(classes, 20)}. If no worker gave it, {DECLARE}"
            )
    return {task: index[label] for task, label in gold.items()}


def match_gold(
    gold: dict[Any, int], tasks: Values | range, name: str = "gold"
) -> tuple[Codes, int]:
    """Each task's code in gold, or -1, and the number of gold tasks that were found."""
    tasks, codes = as_array(tasks), np.full(len(tasks), -1, np.int32)
    # Usually all are there, and then no index of the tasks is needed.
    at: Any = slice(None)
    if tasks.dtype.kind == "i" and (keys := to_array(list(gold))).dtype.kind == "i":
        at = np.flatnonzero(np.isin(tasks, keys))
    codes[at] = np.fromiter(map(gold.get, to_list(tasks[at]), repeat(-1)), np.int32)
    if np.count_nonzero(codes >= 0) == len(gold):
        return codes, len(gold)
    index = index_of(tasks)
    for task in gold:
        if task not in index and (twin := lookalike(task, index)) is not None:
            raise InputError(
                f"{name} has the task {task!r} where the labels have {twin!r}. "
                "Give both the same type."
            )
    return codes, int((codes >= 0).sum())


def place_in(mapping: dict[Any, Any], tasks: Values | range, name: str) -> tuple[Codes, int]:
    """As `match_gold`, with each task's position among the mapping's keys."""
    return match_gold(dict(zip(mapping, range(len(mapping)), strict=True)), tasks, name)


def unmatched_gold_note(gold: dict[Any, int], n_found: int, name: str = "gold") -> list[str]:
    if gold and not n_found:
        raise InputError(f"no task of {name} ({preview(list(gold))}) is among the labelled tasks")
    if n_found == len(gold):
        return []
    return [f"Not used, for want of labels: the {name} of {counted(len(gold) - n_found, 'task')}."]


def encode_gold(
    gold: Any, tasks: Values | range, classes: Values
) -> tuple[dict[Any, int], Codes | None, list[str]]:
    """Its classes by task; each task's or -1, if there is any gold; and a note on unused gold."""
    by_task = {} if gold is None else gold_classes(gold_mapping(gold), classes)
    if not by_task:
        return by_task, None, []
    codes, n_found = match_gold(by_task, tasks)
    return by_task, codes, unmatched_gold_note(by_task, n_found)


def impose_gold(proba: Floats, gold: Codes | None) -> None:
    if gold is not None:
        known = np.flatnonzero(gold >= 0)
        proba[known] = 0
        proba[known, gold[known]] = 1
