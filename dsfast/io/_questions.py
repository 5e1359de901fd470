"""Finding the questions of an export, each as the choices that read it alone."""

import re
from typing import Any

import numpy as np

from ._answers import questions_in
from ._cells import Cells, encode_rows, pairs
from ._counts import tick_of
from ._errors import FileError, option
from ._formats import ANONYMOUS, FORM, FORMATS, LONG, WIDE, Format
from ._names import Names, field_of, name_key
from ._responses import Choices
from ._roles import ENOUGH_REPEATS, TASK_DATA, Roles
from ._table import Table
from ._wide import NOT_RATERS

_QUESTION = "question question_name question_id criterion dimension metric"
"""The names of a column that says which question a row answers."""
_QUESTION_OR_ANSWER = "aspect attribute field"
"""Such a column does so only if workers have several rows for a task."""
_NOT_QUESTIONS = (
    "comment comments note notes remark remarks feedback rationale explanation date time timestamp "
    "*_at *_time *_date duration seconds time_spent batch round split id *_id index row"
)
_GOLD = re.compile(r"(?<![a-z])(gold|golden|truth|gt)(?![a-z])", re.IGNORECASE)
_OPTION = re.compile(
    r"(.+?)\s*[.:/\[]+\s*(.+?)\]?|(?!(?:is|has|q|question)_)(.+?)_+(.+)", re.IGNORECASE
)

Questions = dict[str, Choices]


def find_questions(table: Table, choices: Choices, wanted: list[str] | None) -> Questions:
    """Those that are wanted, or else all that the table seems to have."""
    names = Names(table.names)
    kind = WIDE if choices.raters else names.format(choices.format)
    has_workers = kind is not LONG or choices.worker or names.matching(*LONG.worker)
    if kind in (WIDE, FORM) or not has_workers:
        found = dict(_side_by_side(names, kind, choices, x) for x in wanted or ())
        return found or {"label": choices}
    finder = _QuestionFinder(table, names, kind, choices)
    found = {} if wanted and all(map(names.like, wanted)) else finder.by_row()
    if choices.label and not found:
        found = {str(choices.label) if names.like(str(choices.label)) else "label": choices}
    if found:
        return {name: _one_of(found, name) for name in wanted} if wanted else found
    if not wanted:
        return finder.with_gold(finder.in_columns(finder.likely(warns=True)))
    known = finder.in_columns(finder.candidates)
    for name in wanted:
        if columns := [at for at in names.starred(name).values() if at in finder.candidates]:
            found |= finder.in_columns(columns, name)
        elif len(columns := names.like(name)) == 1:
            own = finder.in_columns(columns)
            found |= own if len(own) > 1 else dict(zip([name], own.values(), strict=True))
        elif any(name_key(x) == name_key(name) for x in known):
            found[name] = _one_of(known, name)
        else:
            found[name] = choices._replace(label=name)
    return finder.with_gold(found)


def _bare_name(name: str) -> str:
    return " ".join(re.sub(r"[*\[\]]", " ", name).split()).strip("_.:/- ")


def _side_by_side(
    names: Names, kind: Format, choices: Choices, pattern: str
) -> tuple[str, Choices]:
    """A star stands for the worker, or in a form for the task."""
    if not (starred := names.starred(pattern)):
        return pattern, choices._replace(label=pattern)
    stems = Names(list(starred))
    others = stems.of(stems.matching(" ".join([NOT_RATERS, *LONG.gold])))
    slots = {stem: at for stem, at in starred.items() if stem not in others}
    gold = [names.names[starred[stem]] for stem in stems.of(stems.matching(*LONG.gold))]
    if choices.gold_column:
        gold = [choices.gold_column.replace("*", _bare_name(pattern))]
    columns: Any = {"task" if kind is FORM else "raters": names.of(slots.values())}
    return _bare_name(pattern), choices._replace(
        slots=slots, gold_column="".join(gold[:1]), **columns
    )


def _one_of(found: Questions, name: str) -> Choices:
    if name in found:
        return found[name]
    for key, choices in found.items():
        if name_key(key) == name_key(name):
            return choices
    raise FileError(
        f"there is no question {name!r}. They are {Names(list(found)).show(range(len(found)), 50)}."
    )


class _QuestionFinder:
    def __init__(self, table: Table, names: Names, kind: Format, choices: Choices) -> None:
        self._table, self._names, self._kind, self._choices = table, names, kind, choices
        self._is_plain = kind in (LONG, ANONYMOUS)
        self._rows: list[Cells] = []
        """The task and the worker, where it takes the cells to tell a question from other data."""
        self.candidates = names.matching(*kind.label)
        if self._is_plain or kind.others:
            groups = Roles(
                table, names, kind, choices._replace(label=None), ("task", "worker")
            ).groups
            given = [*choices.where, *filter(None, [choices.gold_column])]
            free = names.without(groups | {x: names.like(x) for x in given})
            others = free.matching(" ".join([kind.others, kind.times, kind.steady]))
            self.candidates = [at for at, x in enumerate(free.names) if x and at not in others]
            self._rows = [
                _combined(table.load(group))
                for group in map(groups.get, ("task", "worker"))
                if group
            ]

    def by_row(self) -> Questions:
        """Where a column names each row's question, and a task has several."""
        names, choices = self._names, self._choices
        if not self._is_plain:
            return {}
        named = names.matching(_QUESTION)
        tasks, workers = self._rows[0].codes, self._rows[-1].codes
        if 1.25 * len(pairs(tasks, workers)[1]) < len(tasks):
            named += names.matching(_QUESTION_OR_ANSWER)
        for at in filter(self.candidates.__contains__, named):
            if not _is_constant(cells := self._table.load([at])[0], self._rows[0]):
                if "" in cells.take(~self._rows[0].equal("")).texts:
                    raise FileError(f"some rows name no question in {names.show([at])}")
                name, others = names.names[at], [x for x in self.likely(warns=False) if x != at]
                if len(others) == 1 and not choices.label:
                    choices = choices._replace(label=names.names[others[0]])
                values = (value for value in cells.texts if value not in ("", name))
                return {x: choices._replace(where=choices.where | {name: [x]}) for x in values}
        return {}

    def likely(self, warns: bool) -> list[int]:
        """Not the data of a task or of a worker, nor what is named like a note or a time."""
        names, columns = self._names, self.candidates
        if not self._rows:
            return columns
        named = names.matching(f"{TASK_DATA} {_NOT_QUESTIONS}")
        columns = [at for at in columns if at not in named and not _GOLD.search(names.names[at])]
        enough = [x for x in self._rows if len(x.codes) - len(x.texts) >= ENOUGH_REPEATS]
        # A rare option or a label column is a question even if nobody disagrees.
        constant = [
            at
            for at, cells in zip(columns, self._table.load(columns), strict=True)
            if any(_is_constant(cells, x) for x in enough)
            and self._tick(at) is None
            and at not in names.matching(*LONG.label)
        ]
        if constant and warns:
            self._table.doubts.append(
                f"{names.show(constant)} never differs within a task or a worker, and was not "
                f"taken for a question. If it is one, list them all with {option('questions')}."
            )
        return [at for at in columns if at not in constant]

    def in_columns(self, columns: list[int], pattern: str = "") -> Questions:
        """With a pattern that they all fit, the ticked columns among them are one question."""
        self._table.load(columns)
        stems = {at: stem for stem, at in self._names.starred(pattern).items()}
        places, groups = {}, dict[str, dict[str, int]]()
        for at in columns:
            if (tick := self._tick(at)) is not None:
                group, own = (
                    (_bare_name(pattern), _bare_name(stems[at]))
                    if pattern
                    else _question_and_option(self._short(at))
                )
                if groups.setdefault(group or "label", {}).setdefault(tick or own, at) == at:
                    places[at] = group or "label"
        found: Questions = {}
        for at in columns:
            full, slots = self._names.names[at], groups.get(places.get(at, ""), {})
            if len(slots) > 1:
                asked = {places[at]: self._choices._replace(slots=slots)}
            else:
                keys: list[Any] = questions_in(self._table.load([at])[0]) or [None]
                asked = {
                    x or self._short(at): self._choices._replace(label=full, question=x)
                    for x in keys
                }
            for name, choices in asked.items():  # two questions may have one short name
                if found.get(name, choices) != choices:
                    name = f"{name} (2)" if choices.slots else f"{full}.{name}"
                found[name] = choices
        return found

    def _tick(self, at: int) -> str | None:
        return tick_of(
            self._table.load([at])[0], self._names.names[at], self._choices.missing or ()
        )

    def with_gold(self, found: Questions) -> Questions:
        """A plain table's gold must say which question it is for."""
        given = self._choices.gold_column
        if given and "*" not in given and len(found) > 1:
            raise FileError(
                f"with several questions, {option('gold_column')} needs a * for their names"
            )
        for name, choices in found.items():
            patterns = [given] if given else ["*_gold", "gold_*", "*_truth"] * self._is_plain
            columns = [x for x in (y.replace("*", name) for y in patterns) if self._names.like(x)]
            if columns or given or (self._is_plain and len(found) > 1):
                is_required = given and "*" not in given
                found[name] = choices._replace(
                    gold_column=given if is_required else "".join(columns[:1])
                )
        return found

    def _short(self, at: int) -> str:
        name = self._names.names[at]
        if self._kind is FORMATS["argilla"]:
            return name.removesuffix(".responses")
        if self._is_plain or self._kind.others:
            return name
        return re.sub(r"\.labels?$", "", field_of(name))


def _question_and_option(name: str) -> tuple[str, str]:
    """The question and the option that a ticked column's name may hold."""
    if name.endswith(".on"):  # MTurk's buttons, of which each has a name of its own
        return "", name.removesuffix(".on")
    if match := _OPTION.fullmatch(name):
        return match[1] or match[3], match[2] or match[4]
    return name, name


def _combined(columns: list[Cells]) -> Cells:
    if len(columns) == 1:
        return columns[0]
    codes, rows = encode_rows(columns)
    return Cells(codes, list(map("".join, rows)))


def _is_constant(cells: Cells, within: Cells) -> bool:
    return len(pairs(within.codes, cells.codes)[1]) == len(np.unique(within.codes))
