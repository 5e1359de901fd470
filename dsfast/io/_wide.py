"""Sheets with a column for each rater, and forms, which have one for each task."""

import re
from typing import Any

import numpy as np

from .._utils.types import Flags, Values
from .._utils.values import counted
from ._cells import coded
from ._errors import FileError, option
from ._formats import FORM, LONG, Format
from ._guesses import RaterChecks, no_layout
from ._names import Names
from ._responses import Choices, Responses, header_key, require_same_header
from ._table import Block, Table

_NUMBERED_RATER = re.compile(
    r"(worker|annotator|rater|labell?er|coder|judge|reviewer|label|rating)([\W_]*\d+|[\W_]+[a-z])",
    re.IGNORECASE,
)
NOT_RATERS = (
    "text content sentence url comment comments note notes remark remarks date time timestamp "
    "majority majority_vote consensus final final_label adjudicated agreement total count "
    "mean average median batch round wave split fold set group order index row difficulty weight "
    "priority confidence duration length version source status key solution reference target "
    "actual prediction predictions predicted pred predicted_label answer_key"
)
_ANSWER_KEY = re.compile(r"(?<![a-z])(gold|golden|truth|true|gt|expected|correct)(?![a-z])", re.I)


def lay_out_wide(table: Table, names: Names, kind: Format, choices: Choices) -> Responses:
    down, across, noun = ("worker", "task", "task") if kind is FORM else ("task", "worker", "rater")
    given = choices.task if kind is FORM else choices.raters
    found = _row_names(names, kind, down, getattr(choices, down), given or [])
    responses = Responses(table, names, kind, choices, groups := {down: found} if found else {})
    free = names.without(groups)
    if given:
        candidates = sorted(names.several(given, "task" if kind is FORM else "raters"))
    else:
        unlikely = free.matching(" ".join([NOT_RATERS, *LONG.gold, kind.others]))
        unlikely += [
            at for at, x in enumerate(free.names) if kind is not FORM and _ANSWER_KEY.search(x)
        ]
        candidates = sorted(set(range(len(free.names))).difference(unlikely))
    candidates = [at for at in candidates if free.names[at]]
    words = [
        m[1].lower() if (m := _NUMBERED_RATER.fullmatch(x)) else "" for x in names.of(candidates)
    ]
    is_numbered = not (given or kind is FORM) and sum(map(bool, words)) > 1
    is_guess = not (given or is_numbered or choices.format or kind is FORM)
    is_mixed = is_numbered and len({*words} - {""}) > 1  # such as rater_1 beside label_1
    if not candidates or is_mixed or (is_guess and table.has_header and not found):
        raise no_layout(names)
    columns = coded(names.of(candidates))
    is_used = np.array(words, object).astype(bool) | (not is_numbered)
    if (uses := np.bincount(columns.codes, is_used)).max() > 1:
        raise FileError(
            f"two {noun}s' columns are named {columns.texts[uses.argmax()]!r}. Rename one."
        )
    if choices.where and not found and down == "task":  # whose numbers would shift
        raise FileError(f"to select rows, name the task's column with {option('task')}")

    table.keep_blank = not (table.has_header or found)
    block = responses.load(candidates)
    responses.select(_repeated_headers(responses, block, down, names.of(candidates)))
    block = block.part(np.isin(block.rows, responses.rows))
    if is_numbered:
        RaterChecks(responses, block, candidates).check_numbered(is_used)
    elif not given:
        RaterChecks(responses, block, candidates).check_alike(is_guess, down)
    block = block.part(is_used[block.slots])
    groups["label"] = np.array(candidates)[is_used].tolist()
    if not found:
        responses.columns[down] = coded([str(number + 1) for number in range(len(responses.lines))])
    responses.remarks = [
        f"{down} in {names.show(found)}" if found else f"{down}s numbered from 1",
        f"{counted(is_used.sum(), noun)} in {names.show(groups['label'], 50)}",
    ]
    sizes = np.bincount(block.rows, minlength=len(table.lines))[responses.rows]
    responses.spread(sizes, label=block.cells, **{across: columns.take(block.slots)})
    return responses


def _row_names(
    names: Names, kind: Format, role: str, name: Any, others: str | list[str]
) -> list[int]:
    if name:
        return names.several(name, role)
    listed = [others] if isinstance(others, str) else others
    if found := names.without({x: names.like(x) for x in listed}).matching(*getattr(kind, role)):
        return [names.only(found, role)]
    return names.index()


def _repeated_headers(responses: Responses, block: Block, role: str, columns: list[str]) -> Flags:
    """The rows that name the row's column and a rater, or else all the raters.

    Raters' names alone prove little, since both they and the labels may be A and B, or 1 and 2.
    """

    def n_among(keys: set[str]) -> Values:
        found = block.cells.where(lambda text: header_key(text) in keys)
        return np.bincount(block.rows[found], minlength=len(responses.lines))

    n_names = n_among(set(map(header_key, columns)))
    again: Flags = n_names >= (1 if role in responses.groups else len(columns))
    if role in responses.groups:
        key = header_key(responses.names.names[responses.groups[role][0]])
        is_named = responses.columns[role].take(again).where(lambda text: header_key(text) == key)
        again[again] = is_named | (n_among({key})[again] > 0)
    elif again.all() or n_names[~again].any() or any(len(header_key(x)) < 2 for x in columns):
        again[:] = False
    again &= responses.table.has_header
    for row in np.flatnonzero(again).tolist():
        own = range(*np.searchsorted(block.rows, [row, row + 1]))
        found = {block.slots[at]: block.cells.at(at) for at in own}
        cells = [found.get(slot, "") for slot in range(len(columns))]
        require_same_header(cells, columns, responses.lines[row])
    # Qualtrics has two more rows of headings, of which the last is JSON.
    imports = block.rows[block.cells.where(lambda text: text.startswith('{"ImportId"'))]
    again[imports] = again[(imports - 1).clip(0)] = True
    if responses.format is FORM and role in responses.groups:
        again |= responses.columns[role].equal("Response ID")
    return again
