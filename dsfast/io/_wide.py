"""Sheets with a column for each rater."""

import re

import numpy as np

from .._core import encode
from .._values import counted, preview
from ._answers import Answers, Choices, gold_group
from ._cells import Cells
from ._errors import FileError, option
from ._formats import FORMATS, LONG
from ._names import Names
from ._spelling import label_key
from ._table import Table

_NUMBERED_RATER = re.compile(
    r"(worker|annotator|rater|labell?er|coder|judge|reviewer|label|rating)"
    r"([\W_]*\d+|[\W_]+[a-z])",
    re.IGNORECASE,
)
_INDEXES = ("", "Unnamed: 0", "__index_level_0__")  # as pandas and R name their row labels
_NOT_RATERS = (
    "text content sentence url comment comments note notes remark remarks date time timestamp "
    "majority majority_vote consensus final final_label adjudicated agreement total count"
)
_LEAST_SHARED = 0.2


def lay_out_wide(table: Table, names: Names, choices: Choices) -> Answers:
    raters = [
        at
        for name in choices.raters or ()
        for at in names.starred(name).values() or [names.named(name, "raters")]
    ]
    if choices.task:
        groups = {"task": [names.named(choices.task, "task")]}
    elif found := [at for at in names.matching(*LONG.task) if at not in raters]:
        groups = {"task": [names.only(found, "task")]}
    else:
        indexes = [at for at, name in enumerate(names.names) if name in _INDEXES[at > 0 :]]
        groups = {"task": indexes[:1]} if indexes else {}
    groups |= gold_group(names, LONG, choices, groups | {"raters": raters})
    taken = {group[0] for group in groups.values()}
    others = [at for at, name in enumerate(names.names) if name and at not in taken]
    free = sorted(set(others).difference(names.matching(_NOT_RATERS)))
    numbered = {
        at: m[1].lower() for at in free if (m := _NUMBERED_RATER.fullmatch(names.names[at]))
    }
    if not raters and len(set(numbered.values())) > 1:  # such as rater_1 beside label_1
        raise _no_layout(names)
    raters = [at for at in dict.fromkeys(raters) if at not in taken]
    raters = raters or (list(numbered) if len(numbered) > 1 else [])
    is_guess = not (raters or choices.format)
    if not (raters or free) or (
        is_guess and (len(free) < 2 or "task" not in groups or names.matching(*LONG.label))
    ):
        raise _no_layout(names)
    groups["label"] = raters or free
    workers, distinct = encode.encode_objects([names.names[at] for at in groups["label"]])
    if len(distinct) < len(workers):
        twice = distinct[np.bincount(workers).argmax()]
        raise FileError(f"two raters' columns are named {twice!r}. Rename one.")

    lines, loaded = table.load(list(groups.values()))
    columns = dict(zip(groups, loaded, strict=True))
    if not raters:
        _check_raters(names, free, columns, is_guess)
    answers = Answers(FORMATS["wide"], lines, columns)
    if "task" in groups:
        answers.remark = f"task in {names.show(groups['task'])}"
        again = columns["task"].equal(names.names[groups["task"][0]] or "\0")
    else:
        answers.remark, again = "tasks numbered from 1", np.zeros(len(lines), bool)
        numbers = np.arange(len(lines), dtype=np.int32)
        columns["task"] = Cells(numbers, [str(number + 1) for number in range(len(lines))])
    answers.remark += f", {counted(len(distinct), 'rater')} in {preview(distinct)}"
    if unread := sorted(set(others).difference(groups["label"])):
        answers.remark += f", and none in {names.show(unread, 6)}"
    columns["worker"] = Cells(np.tile(workers, len(lines)), distinct)
    answers.spread(len(workers), apart_from=("label", "worker"))
    if again.any():  # the header of a second sheet, pasted below the first
        is_name = (
            np.array(distinct, object)
            == np.array(columns["label"].texts, object)[
                columns["label"].codes.reshape(-1, len(workers))[again]
            ]
        )
        again[again] = is_name.all(axis=1)
        answers.keep(~again.repeat(len(workers)))
    return answers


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
