"""Choosing a table's columns, and laying them out as one answer a row."""

import json
import re

import numpy as np

from .._core import encode
from ._cells import Cells
from ._errors import FileError, option
from ._formats import FORMATS, LONG, Format
from ._headers import long_headers
from ._names import ROLES, Names
from ._responses import Choices, Responses, gold_group
from ._table import Table
from ._wide import lay_out_wide

_IDENTIFIER = re.compile(r"(?:[\W_](?i:id)|[a-z]I[dD])$")
_TASK_DATA = "text content sentence prompt title url image audio video html data"
_ENOUGH_REPEATS = 20
"""Among this many further answers to tasks, some workers would be expected to disagree."""


def lay_out(table: Table, choices: Choices) -> Responses:
    names = Names(table.names)
    kind = FORMATS[choices.format] if choices.format else names.format()
    if choices.format == "label_studio" and not names.matching("completed_by"):
        kind = FORMATS["label_studio_min"]
    if choices.raters is not None or choices.format == "wide":
        if choices.worker or choices.label:
            raise ValueError("a wide sheet has raters in place of a worker and a label column")
        return lay_out_wide(table, names, choices)
    has_worker = choices.worker or choices.label or names.matching(*LONG.worker)
    if kind is LONG and not (choices.format or has_worker):
        return lay_out_wide(table, names, choices)
    return _long(table, names, kind, choices)


def _long(table: Table, names: Names, kind: Format, choices: Choices) -> Responses:
    label, question = _label_and_question(names, choices.label)
    choices = choices._replace(label=label)
    # With a star, a row holds several answers, each in a slot of its own.
    slots = names.starred(label or "")
    task_slots = names.starred(choices.task or "") if slots else {}
    groups = {"label": list(slots.values())} if slots else {}
    if task_slots:
        if lacking := [at for slot, at in slots.items() if slot not in task_slots]:
            raise FileError(f"no column of {choices.task!r} pairs with {names.show(lacking)}")
        groups["task"] = [task_slots[slot] for slot in slots]
    _add_groups(groups, names, kind, choices)

    lines, loaded = table.load(list(groups.values()))
    columns = dict(zip(groups, loaded, strict=True))
    if len(groups["task"]) > 1 and not task_slots:
        columns["task"] = _together(columns["task"], len(groups["task"]))
    if len(groups["label"]) > 1 and not slots:
        at = _label_by_content(names, kind, groups["label"], columns)
        columns["label"] = columns["label"].take(np.arange(len(lines)) * len(groups["label"]) + at)
        groups["label"] = [groups["label"][at]]
    sources = {role: names.names[groups[role][0]] for role in ROLES}
    remark = ", ".join(f"{role} in {names.show(groups[role], 3)}" for role in ROLES)
    responses = Responses(kind, lines, columns, remark, sources, question)
    if slots:
        responses.spread(len(slots), apart_from=("label", "task") if task_slots else ("label",))
    width = len(slots) or 1
    again = long_headers(_first_slots(responses, width), lines, names, responses.sources)
    responses.drop_headers(again, width)
    if slots and not task_slots:
        responses.columns["task"] = _with_slots(responses.columns["task"], list(slots))
    return responses


def _first_slots(responses: Responses, width: int) -> dict[str, Cells]:
    cells = responses.columns
    return {role: cells[role]._replace(codes=cells[role].codes[::width]) for role in ROLES}


def _label_and_question(names: Names, label: str | None) -> tuple[str | None, str | None]:
    """A name that is no column's may be a column's, a dot, and a key of the JSON in its cells."""
    column, _, question = (label or "").rpartition(".")
    if label and column and not (names.like(label) or names.starred(label)) and names.like(column):
        return column, question
    return label, None


def _add_groups(groups: dict[str, list[int]], names: Names, kind: Format, choices: Choices) -> None:
    """Add every other column that is needed, the caller's first so that none is taken twice."""
    for role in ROLES:
        if role not in groups and (name := getattr(choices, role)):
            groups[role] = [names.named(name, role, *getattr(kind, role))]
    for role in ROLES:
        if role not in groups:
            groups[role] = _recognise(names, kind, role, groups)
    if len({groups[role][0] for role in ROLES}) < len(ROLES):
        raise FileError(f"the task, worker and label must be three different columns. {names}")
    groups |= gold_group(names, kind, choices, groups)
    for name in [*kind.times.split(), *(column for column, _, _ in kind.not_votes)]:
        if found := names.matching(name):
            groups[name] = found[:1]


def _recognise(names: Names, kind: Format, role: str, groups: dict[str, list[int]]) -> list[int]:
    """The role's column. Several are a task together, or a label that the content will settle."""
    taken = {at for group in groups.values() for at in group}
    free = Names(["" if at in taken else name for at, name in enumerate(names.names)])
    found = free.matching(*getattr(kind, role))
    if role == "label" and kind.others:
        taken.update(names.matching(kind.others))
        found = [at for at in range(len(names.names)) if at not in taken]
    if found and ((role == "task" and kind.joins_tasks) or (role == "label" and kind.others)):
        return found
    if kind is LONG and all(map(names.matching, ROLES)):
        found = free.matching(role) or found
    if kind is LONG and role == "task" and found and found == free.matching("id"):
        # A bare id may only number the rows, so any other identifier has as good a claim.
        rivals = {at for at, name in enumerate(free.names) if _IDENTIFIER.search(name)}
        found = sorted(rivals.difference(free.matching(" ".join(kind.worker))).union(found))
    if not found and (usual := names.matching(*getattr(kind, role))):
        for other, group in groups.items():
            if usual[0] in group:
                raise FileError(
                    f"the column {names.show(usual[:1])} is taken as the {other}, which leaves "
                    f"none for the {role}. {names} Check {option(other)}, or set {option(role)}."
                )
    if role == "label" and kind is FORMATS["mturk"] and len(found) > 1:
        raise FileError(
            f"the label could be in any of the columns {names.show(found, 30)}. Choose one with "
            f"{option('label')}. If each is a task of its own, give them all, as in 'Answer.q*'."
        )
    return [names.only(found, role)]


def _label_by_content(
    names: Names, kind: Format, group: list[int], columns: dict[str, Cells]
) -> int:
    """Which of the group it is. A task's data is the same in all its rows, and answers are not."""
    tasks = columns["task"].codes
    cells = columns["label"].codes.reshape(len(tasks), len(group))
    first_rows = encode.encode_integers(tasks)[1]
    varying = [group[at] for at in np.flatnonzero((cells != cells[first_rows[tasks]]).any(axis=0))]
    named = sorted(set(varying or group).intersection(names.matching(*kind.label)))
    if len(named) == 1:
        return group.index(named[0])
    if varying and len(tasks) - len(first_rows) < _ENOUGH_REPEATS:
        # A few workers may just agree, so a steady column needs another sign that it is data.
        unanswered = columns["worker"].equal("")
        is_data = (~columns["label"].equal("")).reshape(cells.shape)[unanswered].any(axis=0)
        data = {group[at] for at in np.flatnonzero(is_data)}.union(names.matching(_TASK_DATA))
        varying = [at for at in group if at in varying or at not in data]
    return group.index(names.only(varying or group, "label"))


def _together(cells: Cells, width: int) -> Cells:
    """One text for each row of several columns."""
    rows, codes = np.unique(cells.codes.reshape(-1, width), axis=0, return_inverse=True)
    parts = [[cells.texts[code] for code in row] for row in rows.tolist()]
    texts = [json.dumps(each, ensure_ascii=False) if any(each) else "" for each in parts]
    return Cells(codes.ravel().astype(np.int32), texts).take(np.arange(codes.size))


def _with_slots(tasks: Cells, slots: list[str]) -> Cells:
    codes = tasks.codes * len(slots) + np.arange(len(tasks.codes), dtype=np.int32) % len(slots)
    texts = [task and f"{task}:{slot}" for task in tasks.texts for slot in slots]
    return Cells(codes, []).renamed(texts)
