"""Which columns of a long table hold the task, the worker and the label."""

import re

import numpy as np

from .._core import encode
from ._counts import are_totals, is_one_hot, number_in, numbers_in
from ._errors import FileError, ambiguous, option
from ._formats import ANONYMOUS, FORMATS, LONG, Format
from ._names import ROLES, Names
from ._responses import Choices, Groups
from ._table import Table, from_columns

_IDENTIFIER = re.compile(r"(?:[\W_](?i:id)|[a-z]I[dD])$")
TASK_DATA = "text content sentence prompt title url image audio video html data"
ENOUGH_REPEATS = 20
"""Among this many further answers to tasks, some workers would be expected to disagree."""


class Roles:
    def __init__(
        self,
        table: Table,
        names: Names,
        kind: Format,
        choices: Choices,
        roles: tuple[str, ...] = ROLES,
    ) -> None:
        self._table, self._names, self._kind = table, names, kind
        self.groups: Groups = {}
        self.slots: dict[str, int] = {}
        """The label's columns by their short names, where it has several."""
        self.are_classes = True
        """False where each of those may be a task of its own."""
        self.may_be_buttons = False
        self.question = choices.question
        """The key of the label in a JSON answer."""
        if choices.slots:
            self.slots, self.groups["label"] = choices.slots, list(choices.slots.values())
        elif choices.label:  # the caller's go first, so that none is taken twice
            self.groups["label"] = self._given_label(choices.label)
        if choices.worker:
            self.groups["worker"] = [names.named(choices.worker, "worker", *kind.worker)]
        if choices.task:
            self.groups["task"] = names.several(choices.task, "task", *kind.task)
        for role in ("task", "label", "worker") if "{}" in "".join(kind.worker) else roles:
            if role not in self.groups and (found := self._recognise(role)):
                self.groups[role] = found
        if len({group[0] for group in self.groups.values()}) < len(self.groups):
            raise FileError(f"the task, worker and label must be three different columns. {names}")
        if alias := not choices.task and names.without(self.groups).matching(kind.alias)[:1]:
            own, other = table.load(self.groups["task"] + alias)
            if np.array_equal(own.codes, other.codes) and "" not in other.texts:
                self.groups["task"] = alias

    def _given_label(self, label: str | list[str]) -> list[int]:
        """A name that is no column's may be that of a group of them, or a key of their JSON."""
        names = self._names
        if isinstance(label, str) and not names.like(label):
            for pattern in (label, f"{label}.*", f"Answer.{label}.*"):
                if slots := names.starred(pattern):
                    self.slots, self.are_classes = slots, pattern != label
                    self.may_be_buttons = pattern.count(".") > 1
                    return list(slots.values())
            column, _, question = label.rpartition(".")
            holder = names.matching("annotations Answer.taskAnswers") * bool(self._kind.marks)
            if column and names.like(column):
                label, self.question = column, question
            elif holder and "," not in label:
                label, self.question = names.names[holder[0]], label
        found = names.several(label, "label", *self._kind.label)
        self.slots = {names.names[at]: at for at in found if len(found) > 1}
        return found

    def _recognise(self, role: str) -> list[int]:
        names, kind, free = self._names, self._kind, self._names.without(self.groups)
        label = "".join(names.of(self.groups.get("label", []))[:1]).replace(" ", "")
        usual = [choice.replace("{}", label) for choice in getattr(kind, role)]
        found = free.matching(*usual)
        if role == "worker" and not (found or kind.needs_workers):
            return []
        if role == "task" and found and kind.joins_tasks:
            return found
        if role == "task" and kind is ANONYMOUS:
            found = found or names.index()
        if role == "label":
            found = self._label_by_content(free, found)
            if self.slots:
                return list(self.slots.values())
        if kind is LONG and all(map(names.matching, ROLES)):
            found = free.matching(role) or found
        if kind is LONG and role == "task" and found and found == free.matching("id"):
            # A bare id may only number the rows, so any other identifier has as good a claim.
            candidates = {at for at, name in enumerate(free.names) if _IDENTIFIER.search(name)}
            found = sorted(candidates.difference(free.matching(" ".join(kind.worker))).union(found))
        for other, group in self.groups.items() if not found else ():
            if taken := set(group).intersection(names.matching(*usual)[:1]):
                raise FileError(
                    f"the column {names.show(taken)} is taken as the {other}, which leaves none "
                    f"for the {role}. {names} Check {option(other)}, or set {option(role)}."
                )
        return [names.only(found, role)]

    def _label_by_content(self, free: Names, found: list[int]) -> list[int]:
        """Those that could each be the label, unless it finds `slots`."""
        kind, named = self._kind, [at for at, name in enumerate(free.names) if name]
        if kind.others:
            return self._varying(free, sorted(set(named).difference(free.matching(kind.others))))
        if kind is FORMATS["mturk"] and len(found) > 1:
            self._find_buttons(free, found)
        elif kind in (LONG, ANONYMOUS) and not found:  # a column for each class
            most = np.inf if kind is ANONYMOUS else 1
            columns = {
                at: cells
                for at, cells in zip(named, self._table.load(named), strict=True)
                if any(cells.texts)
                and all(x == free.names[at] or 0 <= number_in(x) <= most for x in cells.texts)
            }
            if len(columns) > 1 and kind is LONG and not is_one_hot(list(columns.values())):
                advice = " Each would be a yes or no. If some are the classes, list those: a,b."
                raise ambiguous("label", free.of(columns), advice)
            if len(columns) > 1 and kind is ANONYMOUS:
                block = from_columns(list(columns.values()), 0)[1]
                is_total = are_totals(block, numbers_in(block.cells), np.ones(len(columns), bool))
                columns = {at: columns[at] for at in np.array([*columns])[~is_total].tolist()}
            self.slots = {free.names[at]: at for at in columns if len(columns) > 1}
        return found

    def _find_buttons(self, free: Names, found: list[int]) -> None:
        """In MTurk, a group of buttons has a true or false column for each option."""
        questions = {}
        for name, cells in zip(free.of(found), self._table.load(found), strict=True):
            group = "Answer.*.on" if name.endswith(".on") else f"Answer.{name.split('.')[1]}.*"
            is_button = {*map(str.lower, cells.texts)} <= {"true", "false", "", name.lower()}
            slots = free.starred(group) if is_button else {}
            questions[group if len(slots) > 1 else name] = slots
        if len(questions) > 1:
            advice = " If each is a task of its own, give them all, as in 'Answer.q*'."
            raise ambiguous("label", list(questions), advice)
        [self.slots] = questions.values()

    def _varying(self, free: Names, group: list[int]) -> list[int]:
        """A task's data is the same in all its rows, and answers are not."""
        own = [self.groups[role][0] for role in ("task", "worker") if role in self.groups]
        loaded = dict(zip(own + group, self._table.load(own + group), strict=True))
        tasks = loaded[own[0]].codes
        first_rows = encode.encode_integers(tasks)[1]
        varying = [
            x for x in group if (loaded[x].codes != loaded[x].codes[first_rows[tasks]]).any()
        ]
        named = set(varying or group).intersection(free.matching(*self._kind.label))
        if self._kind is FORMATS["appen"]:  # whose uploaded columns may have any name
            group = [x for x in group if f"{free.names[x]}_gold" in free.names] or group
        elif len(named) == 1:
            if not varying and (others := set(group) - named - set(free.matching(TASK_DATA))):
                self._table.doubts.append(
                    f"the label was taken from {free.show(named)} for its name alone. If it is in "
                    f"{free.show(sorted(others))}, set {option('label')}."
                )
            return list(named)
        if varying and len(tasks) - len(first_rows) < ENOUGH_REPEATS:
            # A few workers may just agree, so a constant column needs another sign that it is data.
            unanswered, data = loaded[own[-1]].equal(""), free.matching(TASK_DATA)
            constant = (x for x in group if x not in data and loaded[x].equal("")[unanswered].all())
            varying = sorted({*varying, *constant})
        return varying or group
