"""The tables that go with a file of labels: known labels, weights and probabilities."""

import shlex
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._labels.cells import Fault
from .._utils.types import Values
from .._utils.values import preview, to_list
from .formats import Names, Score, comma_list, header_score, name_key
from .open import open_table
from .table import Cells, Table, combined, is_blank, texts_of, where
from .text import as_text

RENAMED = "kept_"
"""What the command puts before the name of a task's column, where that name is taken."""
GROUP_BY = "group_by"
"""A column of an audit's sheet. A sample by group would pass for one of all the tasks."""


class Keys(NamedTuple):
    """How a table may name its tasks, or its workers."""

    choices: tuple[str, ...]
    """Of the one column, as a Format has them."""
    match: Callable[[str], Any]
    """From its text to the identifier in the labels."""
    parts: dict[str, Callable[[str], Any]] = {}  # noqa: RUF012
    """The same for each of several columns that name it together."""

    @property
    def wanted(self) -> str:
        if self.parts:
            return f"the columns {preview(list(self.parts))}"
        return f"one column named {self.choices[0].split()[0]!r}"

    def header_score(self, *others: tuple[str, ...]) -> Score:
        return header_score([self.choices, *others], self.parts)

    def columns(self, names: Names) -> list[list[int]]:
        """What could be the one column, or each of the several if they are all there."""
        found = [names.like(RENAMED + name) or names.like(name) for name in self.parts]
        return found if found and all(found) else [names.matching(*self.choices)]

    def cells(self, table: Table, columns: list[list[int]]) -> Cells:
        def joined(row: list[str]) -> str:
            cells = [match(x) for match, x in zip(self.parts.values(), row, strict=True)]
            return as_text(cells) if any(row) else ""

        cells = [table[at] for [at] in columns]
        return combined(cells, joined) if cells[1:] else cells[0]


def read_mapping(
    path: Any,
    keys: Keys,
    values: tuple[str, ...],
    to_value: Callable[[str], Any],
    keep_blank: bool = False,
    question: str | None = None,
    is_only: bool = True,
    encoding: str | None = None,
    group_by: list[str] | None = None,
) -> dict[Any, Any]:
    """Such as each task's truth. `values` names its column, as a Format does.

    A row whose value is blank, or None by `to_value`, is left out. With `keep_blank` it gets None.
    A `question` has a column of its own, or else its rows name it. It may have nothing at all,
    and a table that names no question is for it only if it `is_only` one.
    For an audit, `group_by` must have the columns by which its sheet says that it was drawn.
    """
    with open_table(path, keys.header_score(values), encoding) as table:
        names = Names(table.names)
        for at in names.like(GROUP_BY) if group_by is not None else ():
            given = set(map(name_key, group_by or ()))
            for text in texts_of(table[at]):
                if not given.issuperset(map(name_key, comma_list(text))):
                    raise Fault(
                        f"this audit was drawn by group, so give --group-by {shlex.quote(text)}"
                    )
        found = keys.columns(names)
        taken = {at for each in found for at in each}
        found.append(names.matching(*values, but=taken))
        asked = names.matching("question", but=taken)[:1] if question else []
        if question is not None and not asked:
            found[-1] = names.like(question) or found[-1] * is_only
            if not found[-1]:
                return {}
        # Of two columns, one name tells the other.
        if len(names.names) == len(found) == 2 and sum(map(len, found)) == 1:
            found = [each or [1 - max(found)[0]] for each in found]
        if any(len(each) != 1 for each in found):
            raise Fault(f"it needs {keys.wanted} and one named {values[0].split()[0]!r}. {names}")
        rows = np.arange(len(table))
        if asked:
            rows = rows[where(table[asked[0]], lambda x: name_key(x) == name_key(question or ""))]
        mapping: dict[Any, Any] = {}
        blanks: dict[Any, Any] = {}
        cells = keys.cells(table, found[:-1]), table[found[-1][0]]
        for row, key, text in zip(rows, *(x[rows].tolist() for x in cells), strict=True):
            try:
                value = to_value(text) if text else None
            except ValueError as error:
                raise Fault(str(error), at=row) from None
            if value is None:
                blanks |= {keys.match(key): None} if key and keep_blank else {}
                continue
            if not key:
                raise Fault(f"the cell in the column {names.show(found[0])} is blank", at=row)
            if (before := mapping.setdefault(keys.match(key), value)) != value:
                raise Fault(
                    f"it gives {key!r} two different values, {before!r} and {value!r}", at=row
                )
        if not mapping and question is not None:
            return {}
        if not mapping:
            raise Fault(f"it has nothing in the column {names.show(found[-1])}")
        return blanks | mapping


def read_probabilities(
    path: Any,
    keys: Keys,
    classes: Values,
    to_class: Callable[[str], Any],
    encoding: str | None,
) -> dict[str, Any]:
    """The columns task and proba_<class>. In the file, a class's name alone will do too."""
    with open_table(path, keys.header_score(), encoding) as table:
        names = Names(table.names)
        task = keys.columns(names)
        if any(len(each) != 1 for each in task):
            raise Fault(f"it needs {keys.wanted}. {names}")
        tasks = keys.cells(table, task)
        prefix = "proba_" * any(name.startswith("proba_") for name in table.names)
        found: dict[Any, list[int]] = {value: [] for value in to_list(classes)}
        for at, name in enumerate(table.names):
            if name.startswith(prefix) and [at] not in task:
                found.get(to_class(name.removeprefix(prefix)), []).append(at)
        for value, columns in found.items():
            if len(columns) != 1:
                raise Fault(f"it needs one column named after the class {value!r}. {names}")
        blank = [is_blank(tasks), *(is_blank(table[at]) for [at] in found.values())]
        rows = np.flatnonzero(~np.all(blank, axis=0))
        for row in rows[blank[0][rows]][:1]:
            raise Fault(f"the cell in the column {names.show(task[0])} is blank", at=row)
        frame = {"task": list(map(keys.match, tasks[rows].tolist()))}
        for value, [at] in found.items():
            texts = pd.Series(table[at][rows].tolist(), dtype=object).str.replace(",", ".")
            frame[f"proba_{value}"] = numbers = pd.to_numeric(texts, "coerce").to_numpy(float)
            for row in rows[~np.isfinite(numbers)][:1]:
                raise Fault(f"the probability {table[at][row]!r} is not a number", at=row)
        return frame
