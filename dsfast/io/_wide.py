"""Sheets with a column for each rater."""

import re
from itertools import chain

import numpy as np

from .._core import encode
from .._utils.values import counted, preview
from ._cells import Cells
from ._errors import FileError, option
from ._formats import FORMATS, LONG
from ._headers import wide_headers
from ._names import Names
from ._responses import Choices, Responses, gold_group
from ._spelling import label_key
from ._table import Table

_NUMBERED_RATER = re.compile(
    r"(worker|annotator|rater|labell?er|coder|judge|reviewer|label|rating)"
    r"([\W_]*\d+|[\W_]+[a-z])",
    re.IGNORECASE,
)
_NOT_RATERS = (
    "text content sentence url comment comments note notes remark remarks date time timestamp "
    "majority majority_vote consensus final final_label adjudicated agreement total count "
    "mean average median batch round wave split fold set group order index row difficulty weight "
    "priority confidence duration length version source status key solution reference target "
    "actual prediction predictions predicted pred predicted_label answer_key"
)
_ANSWER_KEY = re.compile(r"(?<![a-z])(gold|golden|truth|true|gt|expected|correct)(?![a-z])", re.I)
_MOST_LISTED = 50
_LEAST_SHARED = 0.2


def lay_out_wide(table: Table, names: Names, choices: Choices) -> Responses:
    named = [
        names.named(name, "raters") for name in choices.raters or () if not names.starred(name)
    ]
    groups = _task_group(names, choices, named)
    groups |= gold_group(names, LONG, choices, groups | {"raters": named})
    others = sorted(set(range(len(names.names))).difference(*groups.values()))
    raters, is_certain = _raters(names, choices, others)
    is_guess = not (is_certain or choices.format)
    if not raters or (is_guess and ("task" not in groups or names.matching(*LONG.label))):
        raise _no_layout(names)
    codes, workers = encode.encode_objects([names.names[at] for at in raters])
    if len(workers) < len(raters):
        twice = workers[np.bincount(codes).argmax()]
        raise FileError(f"two raters' columns are named {twice!r}. Rename one.")

    is_by_position = not (table.has_header or "task" in groups)
    lines, loaded = table.load([*groups.values(), raters], keep_blank=is_by_position)
    columns = dict(zip([*groups, "label"], loaded, strict=True))
    task_name = names.names[groups["task"][0]] if "task" in groups else None
    again = np.zeros(len(lines), bool)
    if not is_by_position:
        again = wide_headers(columns, lines, task_name, workers)
    for role, cells in columns.items():
        columns[role] = cells.take(~again.repeat(len(raters) if role == "label" else 1))
    lines = lines[~again]
    if not is_certain:
        _check_raters(names, raters, columns, is_guess)
    if "task" not in groups:
        numbers = np.arange(len(lines), dtype=np.int32)
        columns["task"] = Cells(numbers, [str(number + 1) for number in range(len(lines))])
    columns["worker"] = Cells(np.tile(codes, len(lines)), workers)
    remark = (
        f"task in {names.show(groups['task'])}" if "task" in groups else "tasks numbered from 1"
    )
    remark += f", {counted(len(workers), 'rater')} in {preview(workers, _MOST_LISTED)}"
    if unread := sorted(set(others).difference(raters)):
        remark += f", and none in {names.show(unread, _MOST_LISTED)}"
    responses = Responses(FORMATS["wide"], lines, columns, remark, n_headers=int(again.sum()))
    responses.spread(len(raters), apart_from=("label", "worker"))
    return responses


def _task_group(names: Names, choices: Choices, raters: list[int]) -> dict[str, list[int]]:
    if choices.task:
        return {"task": [names.named(choices.task, "task")]}
    if found := [at for at in names.matching(*LONG.task) if at not in raters]:
        return {"task": [names.only(found, "task")]}
    # These are what pandas and R call their row labels.
    if names.names[0] in ("", "Unnamed: 0"):
        return {"task": [0]}
    return {"task": found[:1]} if (found := names.matching("__index_level_0__")) else {}


def _raters(names: Names, choices: Choices, others: list[int]) -> tuple[list[int], bool]:
    """The raters among the other columns, and whether their names alone make that certain."""
    if choices.raters:
        given = (names.starred(name).values() or names.like(name) for name in choices.raters)
        return sorted(set(others).intersection(chain.from_iterable(given))), True
    unlikely = set(names.matching(" ".join([_NOT_RATERS, *LONG.gold])))
    unlikely.update(at for at in others if _ANSWER_KEY.search(names.names[at]))
    free = [at for at in others if names.names[at] and at not in unlikely]
    words = {at: m[1].lower() for at in free if (m := _NUMBERED_RATER.fullmatch(names.names[at]))}
    if len(set(words.values())) > 1:  # such as rater_1 beside label_1
        raise _no_layout(names)
    return (list(words), True) if len(words) > 1 else (free, False)


def _check_raters(
    names: Names, group: list[int], columns: dict[str, Cells], is_guess: bool
) -> None:
    """Raters use the same labels as each other, which a column of text or identifiers does not."""
    cells = columns["label"].renamed([label_key(text) for text in columns["label"].texts])
    rows, slots = np.nonzero(~cells.equal("").reshape(-1, len(group)))
    codes = cells.codes.reshape(-1, len(group))[rows, slots]
    users = np.bincount(np.unique(codes.astype(np.int64) * len(group) + slots) // len(group))
    n_given = np.bincount(slots, minlength=len(group))
    n_shared = np.bincount(slots, users[codes] > 1, len(group))
    alike = n_shared >= _LEAST_SHARED * n_given
    if is_guess:
        tasks = columns["task"].take(~columns["task"].equal(""))
        if alike.sum() < 2 or len(tasks.codes) > 1.2 * len(tasks.texts):
            raise _no_layout(names)
    if not alike.all() and len(group) > 1:
        odd = [at for at, fits in zip(group, alike, strict=True) if not fits]
        raise FileError(
            f"it looks like a wide sheet, but the cells of {names.show(odd)} are unlike the other "
            f"raters' labels. {names} Name the raters' columns with {option('raters')}, and any "
            f"that identifies the task with {option('task')}."
        )


def _no_layout(names: Names) -> FileError:
    return FileError(
        f"found no worker column. {names} If a row is one label, name the columns with --task, "
        "--worker and --label. If each rater has a column, name those with --raters. If the file "
        "has no header, give one with --header. (In Python: task=, worker=, label=, raters=, "
        "header=.)"
    )
