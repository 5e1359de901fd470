"""Finding the questions of an export, each as the choices that read it alone."""

import re
from collections.abc import Iterator

import numpy as np

from ._answers import questions_in
from ._cells import Cells, pairs
from ._counts import are_ticks
from ._errors import FileError, option
from ._formats import ANONYMOUS, FORM, FORMATS, LONG, WIDE, Format
from ._names import Names, field_of, squashed
from ._responses import Choices
from ._roles import ENOUGH_REPEATS, TASK_DATA, Roles
from ._table import Table

_QUESTION = "question question_name question_id criterion aspect dimension attribute metric field"
"""The names of a column that says which question a row answers."""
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
    if kind in (WIDE, FORM) or (
        kind is LONG and not (choices.worker or names.matching(*LONG.worker))
    ):
        return {
            x.replace("*", "").strip("_.:- "): choices._replace(raters=[x])
            if "*" in x
            else choices._replace(label=x)
            for x in wanted or ()
        } or {"label": choices}
    finder = _Finder(table, names, kind, choices)
    if (found := finder.by_row()) or choices.label:
        found = found or {
            str(choices.label) if names.like(str(choices.label)) else "label": choices
        }
        return {name: _one_of(found, name) for name in wanted} if wanted else found
    if not wanted:
        return finder.with_gold(finder.in_columns(finder.likely()))
    known, found = finder.in_columns(finder.candidates), {}
    for name in wanted:
        if starred := names.starred(name):
            found |= finder.in_columns(list(starred.values()), starred)
        elif names.like(name) or not any(squashed(x) == squashed(name) for x in known):
            at = names.like(name)
            own = finder.in_columns(at) if len(at) == 1 else {}
            found |= (
                own
                if len(own) > 1
                else {name: next(iter(own.values()), choices._replace(label=name))}
            )
        else:
            found[name] = _one_of(known, name)
    return finder.with_gold(found)


def _one_of(found: Questions, name: str) -> Choices:
    for key in [name] * (name in found) + [x for x in found if squashed(x) == squashed(name)]:
        return found[key]
    raise FileError(
        f"there is no question {name!r}. They are {Names(list(found)).show(range(len(found)), 50)}."
    )


class _Finder:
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
                _as_one(table.load(group)) for group in map(groups.get, ("task", "worker")) if group
            ]

    def by_row(self) -> Questions:
        """Where a column names each row's question, and a task has several."""
        for at in set(self._names.matching(_QUESTION)).intersection(self.candidates):
            [cells], tasks = self._table.load([at]), self._rows[0] if self._rows else None
            if self._is_plain and tasks and not _is_steady(cells, tasks):
                name = self._names.names[at]
                return {
                    value: self._choices._replace(where=self._choices.where | {name: [value]})
                    for value in cells.texts
                    if value != name and (value or _refuse_blank(name))
                }
        return {}

    def likely(self) -> list[int]:
        """Not the data of a task or of a worker, nor what is named like a note or a time."""
        names, columns = self._names, self.candidates
        if not self._rows:
            return columns
        named = names.matching(f"{TASK_DATA} {_NOT_QUESTIONS}")
        columns = [at for at in columns if at not in named and not _GOLD.search(names.names[at])]
        enough = [x for x in self._rows if len(x.codes) - len(x.texts) >= ENOUGH_REPEATS]
        loaded = dict(zip(columns, self._table.load(columns), strict=True))
        steady = [at for at, cells in loaded.items() if any(_is_steady(cells, x) for x in enough)]
        # A rare option or a label column is a question even if nobody disagrees.
        steady = [
            x for x in steady if not are_ticks(loaded[x]) and x not in names.matching(*LONG.label)
        ]
        if steady:
            self._table.doubts.append(
                f"{names.show(steady)} never differs within a task or a worker, and was not taken "
                f"for a question. If it is one, list them all with {option('questions')}."
            )
        return [at for at in columns if at not in steady]

    def in_columns(self, columns: list[int], stems: dict[str, int] | None = None) -> Questions:
        """`stems` are the options' names, if the ticked columns among these are one question."""
        found: Questions = {}
        options: dict[str, dict[str, int]] = {}
        for at, cells in zip(columns, self._table.load(columns), strict=True):
            full, name = self._names.names[at], self._short(at)
            if not are_ticks(cells, full):
                keys = questions_in(cells)
                for key, question in self._keyed(name, keys):
                    found[full if key in found else key] = self._choices._replace(
                        label=full, question=question
                    )
                continue
            stem = next((x for x in stems or () if stems and stems[x] == at), None)
            if stem:
                group, own = name.replace(stem, "").strip("_.:/[]- ") or "label", stem
            elif name.endswith(".on"):  # MTurk's buttons, of which each has a name of its own
                group, own = "label", name.removesuffix(".on")
            else:
                group, own = (
                    filter(None, match.groups())
                    if (match := _OPTION.fullmatch(name))
                    else (name, name)
                )
            options.setdefault(group, {})[own] = at
            found.setdefault(group, self._choices)
        for group, slots in options.items():
            [at, *others], is_taken = slots.values(), found[group] is not self._choices
            [cells] = self._table.load([at])
            if others or len({*cells.texts} - {""}) < 2:
                found[f"{group}*" if is_taken else group] = self._choices._replace(slots=slots)
            else:  # a yes or a no of its own
                if not is_taken:
                    del found[group]
                found[self._short(at)] = self._choices._replace(label=self._names.names[at])
        return found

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

    def _keyed(self, name: str, keys: list[str]) -> Iterator[tuple[str, str | None]]:
        yield from ((key, key) for key in keys) if keys else [(name, None)]


def _as_one(columns: list[Cells]) -> Cells:
    codes = columns[0].codes
    for cells in columns[1:]:
        codes = pairs(codes, cells.codes)[0]
    return Cells(codes, [""] * (int(codes.max(initial=-1)) + 1))


def _is_steady(cells: Cells, within: Cells) -> bool:
    return len(pairs(within.codes, cells.codes)[1]) == len(np.unique(within.codes))


def _refuse_blank(column: str) -> bool:
    raise FileError(f"some rows name no question in {column!r}. Fill it in, or delete them.")
