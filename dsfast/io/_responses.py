"""What the layouts share: the caller's choices going in, and one answer a row coming out."""

import re
from typing import Any, NamedTuple

import numpy as np

from .._utils.types import Flags, Values
from . import _limits
from ._cells import Cells, as_text, coded, concat_cells, encode_rows
from ._errors import FileError, option
from ._formats import Format
from ._names import Names, field_of, name_key
from ._spelling import NUMBER, label_key
from ._table import Block, Table

Groups = dict[str, list[int]]
"""The columns of each role, and of each name that the format or `where` has."""


class Choices(NamedTuple):
    """The options of `read` that say where things are."""

    format: str | None
    task: str | list[str] | None
    worker: str | None
    label: str | list[str] | None
    raters: list[str] | None
    gold_column: str | None
    where: dict[str, list[str]]
    missing: list[str] | None
    question: str | None = None
    """The part of the label's JSON to read."""
    slots: dict[str, int] | None = None
    """In place of the label, the column of each option that can be ticked. In a wide sheet
    or a form, the columns by their short names."""


class Responses:
    """One answer a row, whether or not it will vote. It starts as the table's own rows."""

    question: str | None = None
    """The part of a JSON answer that is the label."""

    def __init__(
        self, table: Table, names: Names, kind: Format, choices: Choices, groups: Groups
    ) -> None:
        self.table, self.names, self.format, self.groups = table, names, kind, groups
        self._where = {names.named(x, "where"): values for x, values in choices.where.items()}
        label = re.sub(r"[\s*]", "", "".join(names.of(groups.get("label", [])[:1])))
        free = names.without(groups)
        gold = free.matching(*(x.format(y) for x in kind.gold for y in (field_of(label), label)))
        if choices.gold_column is not None:
            gold = [names.named(choices.gold_column, "gold_column")] if choices.gold_column else []
        groups |= {"gold": gold} if len(gold) == 1 else {}
        marked = [*kind.times.split(), *(column for column, _, _ in kind.not_votes)]
        groups |= {x: found[:1] for x in marked if (found := names.matching(x.format(label)))}
        free = free.without(
            {"given": [*self._where, *names.several(choices.raters or [], "raters")]}
        )
        groups |= {x: found[:1] for x in kind.steady.split() if (found := free.matching(x))}
        groups |= {f"where {at}": [at] for at in self._where}
        self.columns: dict[str, Cells] = {}
        self.remarks: list[str] = []

    def load(self, group: list[int], joins_tasks: bool = True) -> Block:
        """Read the columns, and the group. Several that name a row together become a JSON list."""
        block = self.table.load_block([at for each in self.groups.values() for at in each], group)
        self.lines, self.rows = self.table.lines, np.arange(len(self.table.lines), dtype=np.int32)
        for role, each in self.groups.items():
            self.columns[role], *others = found = self.table.load(each)
            if others and role != "label" and joins_tasks:
                codes, rows = encode_rows(found)
                self.columns[role] = Cells(codes, [as_text(x) if any(x) else "" for x in rows])
        return block

    def each(self, role: str) -> list[Cells]:
        return [cells.take(self.rows) for cells in self.table.load(self.groups[role])]

    def select(self, is_header: Flags) -> None:
        """Drop the table's rows that repeat its header, and those that `where` rules out."""
        self.table.left_out["row", "repeating the header"] = int(np.count_nonzero(is_header))
        self.keep(~is_header)
        kept = np.ones(len(self.lines), bool)
        for at, values in self._where.items():
            cells = self.columns[f"where {at}"]
            cells = cells.renamed(list(map(label_key, cells.texts)))
            if absent := [value for value in values if label_key(value) not in cells.texts]:
                raise FileError(
                    f"no row has {absent[0]!r} in {self.names.show([at])}. Check {option('where')}."
                )
            kept &= cells.where(set(map(label_key, values)).__contains__)
        self.table.left_out["row", "ruled out by --where"] = len(kept) - int(np.count_nonzero(kept))
        self.keep(kept)

    def keep(self, rows: Flags) -> None:
        if not rows.all():
            self.lines, self.rows = self.lines[rows], self.rows[rows]
            self.columns = {role: cells.take(rows) for role, cells in self.columns.items()}

    def spread(self, sizes: Values, **columns: Cells) -> None:
        """Give each of a row's answers a row, with these columns. A row without any stays blank."""
        _limits.cells(len(sizes), len(self.columns), int(sizes.sum()))
        rows = np.arange(len(sizes)).repeat(np.maximum(sizes, 1))
        self.lines, self.rows = self.lines[rows], self.rows[rows]
        self.columns = {x: c._replace(codes=c.codes[rows]) for x, c in self.columns.items()}
        source = np.where(sizes[rows] > 0, np.cumsum(sizes[rows] > 0) - 1, -1)
        for role, cells in columns.items():
            self.columns[role] = concat_cells([cells, coded([""])]).take(source)

    def spread_lists(self, **lists: tuple[Values, list[Any]]) -> None:
        """Each column has a code for each row and a list for each code, of one length a row."""
        columns = {}
        for role, (codes, by_code) in lists.items():
            lengths = np.array(list(map(len, by_code)), int)
            _limits.cells(0, 0, (sizes := lengths[codes]).sum())
            shift = (lengths.cumsum()[codes] - sizes.cumsum()).repeat(sizes)
            items = coded([as_text(item) for each in by_code for item in each]).trimmed()
            columns[role] = items.take(np.arange(len(shift)) + shift)
        self.spread(sizes, **columns)


def header_key(name: str) -> str:
    return name if NUMBER.fullmatch(name) else name_key(name) or name


def require_same_header(found: list[str], names: list[str], line: int) -> None:
    """A header comes again where files or sheets were joined end to end."""
    for text, name in zip(found, names, strict=True):
        if header_key(text) != header_key(name):
            raise FileError(
                f"this is another header, with {text!r} where the first has {name!r}. Give every "
                "part of the file the same columns, in the same order.",
                line,
            )
