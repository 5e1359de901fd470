"""What the layouts share: the caller's choices going in, and one answer a row coming out."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from .._utils.types import Values
from ._cells import Cells
from ._formats import Format
from ._names import Names, field_of


class Choices(NamedTuple):
    """The options of `read` that say where things are."""

    format: str | None
    task: str | None
    worker: str | None
    label: str | None
    raters: list[str] | None
    gold_column: str | None


@dataclass
class Responses:
    """One answer a row, whether or not it will vote."""

    format: Format
    lines: Values
    columns: dict[str, Cells]
    """Those of task, worker, label and gold, and those that the format names."""
    remark: str
    """Where the roles were found, for the summary."""
    sources: dict[str, str] = field(default_factory=dict)
    """The name of the column that each role came from, where it is one column."""
    question: str | None = None
    """The part of a JSON answer that is the label."""
    n_headers: int = 0
    """How many repeats of the header were dropped."""

    def keep(self, rows: Values) -> None:
        if rows.dtype != bool or not rows.all():
            self.lines = self.lines[rows]
            self.columns = {role: cells.take(rows) for role, cells in self.columns.items()}

    def drop_headers(self, is_header: Values, width: int) -> None:
        """Drop the rows that repeat the header, each of which has `width` answers."""
        self.n_headers += int(is_header.sum())
        self.keep(~is_header.repeat(width))

    def spread(self, width: int, *, apart_from: tuple[str, ...]) -> None:
        """Give each of a row's answers a row of its own, as the named columns have already."""
        self.lines = self.lines.repeat(width)
        for role, cells in self.columns.items():
            if role not in apart_from:
                self.columns[role] = cells._replace(codes=cells.codes.repeat(width))


def gold_group(
    names: Names, kind: Format, choices: Choices, groups: dict[str, list[int]]
) -> dict[str, list[int]]:
    if choices.gold_column:
        return {"gold": [names.named(choices.gold_column, "gold_column")]}
    question = "".join(field_of(names.names[at]) for at in groups.get("label", [])[:1])
    found = names.matching(*(each.format(re.sub(r"[\s*]", "", question)) for each in kind.gold))
    is_free = len(found) == 1 and not any(found[0] in group for group in groups.values())
    return {"gold": found} if is_free else {}
