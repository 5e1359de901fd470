"""Tables in which a row holds one worker's answers, or all the votes on a task."""

import numpy as np

from .._utils.types import Flags
from . import _limits
from ._cells import Cells, as_text, coded, concat_cells, encode_rows, merge_equal
from ._counts import is_one_hot, number_in
from ._errors import FileError, option
from ._formats import ANONYMOUS, LONG, Format
from ._lists import spread_votes
from ._names import ROLES, Names
from ._responses import Choices, Responses, header_key, require_same_header
from ._roles import Roles
from ._spelling import NUMBER, label_key
from ._table import Table


def lay_out_long(table: Table, names: Names, kind: Format, choices: Choices) -> Responses:
    roles = Roles(table, names, kind, choices)
    groups, slots = roles.groups, roles.slots
    remarks = [f"{role} in {names.show(groups[role], 3)}" for role in ROLES if role in groups]
    if task_slots := names.starred(choices.task) if slots and isinstance(choices.task, str) else {}:
        if lacking := [at for slot, at in slots.items() if slot not in task_slots]:
            raise FileError(f"no column of {choices.task!r} pairs with {names.show(lacking)}")
        groups["task"] = [task_slots[slot] for slot in slots]
    responses = Responses(table, names, kind, choices, groups)
    responses.question, responses.remarks = roles.question, remarks
    responses.load([], joins_tasks=not task_slots)
    responses.select(_repeated_headers(responses))
    if slots:
        answers = responses.each("label")
        is_buttons = all({*map(str.lower, x.texts)} <= {"true", "false", ""} for x in answers)
        if choices.slots:
            _list_ticks(responses, answers, list(slots), choices.missing or [])
        elif roles.are_classes or (
            is_buttons and roles.may_be_buttons and not task_slots and is_one_hot(answers)
        ):
            _spread_classes(responses, answers, list(slots))
        else:  # a row answers several tasks, which have columns of their own or are named task:slot
            own, shape = responses.columns["task"], (len(slots), len(responses.lines))
            named = (own.renamed([x and f"{x}:{slot}" for x in own.texts]) for slot in slots)
            tasks = responses.each("task") if task_slots else list(named)
            order = np.arange(np.prod(shape)).reshape(shape).T.ravel()
            task, label = (concat_cells(each).take(order) for each in (tasks, answers))
            responses.spread(np.full(shape[1], shape[0]), task=task, label=label)
    else:
        spread_votes(responses, choices.format == "anonymous")
    nobody = np.zeros(len(responses.lines) * ("worker" not in responses.columns), int)
    responses.columns.setdefault("worker", coded([""]).take(nobody))
    return responses


def _repeated_headers(responses: Responses) -> Flags:
    """The rows whose task, worker and label are different names of columns."""
    roles, names = [role for role in ROLES if role in responses.groups], responses.names.names
    columns = [responses.table.load(responses.groups[role][:1])[0] for role in roles]
    first = [names[responses.groups[role][0]] for role in roles]
    if not all(name and not NUMBER.fullmatch(name) for name in first):  # data may look like them
        is_same = [cells.equal(name) for cells, name in zip(columns, first, strict=True)]
        return np.all(is_same, axis=0) & responses.table.has_header
    usual = [name for role in ROLES for name in getattr(LONG, role)[0].split()]
    known = {header_key(x) for x in names + usual if x and not NUMBER.fullmatch(x)}
    again = columns[-1].where(lambda text: header_key(text) in known)
    for cells in columns[-2::-1]:
        again[again] = cells.take(again).where(lambda text: header_key(text) in known)
    for row in np.flatnonzero(again).tolist():
        found = [cells.at(row) for cells in columns]
        again[row] = len(set(found)) == len(roles)
        require_same_header(found if again[row] else first, first, responses.lines[row])
    return again


def _list_ticks(
    responses: Responses, answers: list[Cells], options: list[str], missing: list[str]
) -> None:
    """Where the columns can say false, a row of blanks is no answer."""
    codes, cells = encode_rows(answers)
    blanks = set(map(label_key, missing))
    rows = [["" if label_key(text) in blanks else text for text in row] for row in cells]
    is_strict = any(text and not number_in(text) for row in rows for text in row)
    lists = [
        [x for x, text in zip(options, row, strict=True) if number_in(text)]
        if any(row) or not (is_strict or any(given))
        else ""
        for row, given in zip(rows, cells, strict=True)
    ]
    if is_strict and any(any(row) and not all(row) for row in rows):
        responses.table.doubts.append(
            "a blank beside other options' ticks counts as not ticked. To make it no vote, name "
            f"each column as a question, with {option('questions')}."
        )
    responses.columns["label"] = merge_equal(codes, list(map(as_text, lists)))


def _spread_classes(responses: Responses, answers: list[Cells], classes: list[str]) -> None:
    """Each class has a column: of one worker's ticks, or of the counts of votes."""
    (codes, rows), is_counts = encode_rows(answers), responses.format is ANONYMOUS
    counts = np.array([list(map(number_in, row)) for row in rows], int).reshape(-1, len(classes))
    for code, slot in np.argwhere((counts < 0) | ((counts > 1) & (not is_counts))):
        kind, line = "a count" if is_counts else "a tick", responses.lines[codes == code][0]
        raise FileError(f"{rows[code][slot]!r} in {classes[slot]!r} is not {kind}", line)
    _limits.cells(0, 0, counts.sum())
    votes = [np.array(classes, object).repeat(row).tolist() for row in counts]
    if is_counts:
        responses.spread_lists(label=(codes, votes))
    else:  # as JSON lists, so that several ticks are refused only in a row that votes
        responses.columns["label"] = merge_equal(codes, [as_text(x or "") for x in votes])
