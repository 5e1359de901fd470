"""The tables that go with a file of labels: known labels, weights and probabilities."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .._labels.cells import Fault
from .._utils.types import Values
from .._utils.values import to_list
from .formats import Names, header_score, name_key
from .open import open_table
from .table import is_blank, where


def read_mapping(
    path: Any,
    keys: tuple[str, ...],
    values: tuple[str, ...],
    to_key: Callable[[str], Any],
    to_value: Callable[[str], Any],
    keep_blank: bool = False,
    question: str | None = None,
    is_only: bool = True,
    encoding: str | None = None,
) -> dict[Any, Any]:
    """Such as each task's truth. `keys` and `values` name the two columns, as a Format does.

    A row whose value is blank, or None by `to_value`, is left out. With `keep_blank` it gets None.
    A `question` has a column of its own, or else its rows name it. It may have nothing at all,
    and a table that names no question is for it only if it `is_only` one.
    """
    with open_table(path, header_score([keys, values]), encoding) as table:
        names = Names(table.names)
        found = [names.matching(*keys), names.matching(*values)]
        asked = [x for x in names.matching("question") if question and x not in found[0]][:1]
        if question is not None and not asked:
            found[1] = names.like(question) or found[1] * is_only
            if not found[1]:
                return {}
        if len(names.names) == 2 and sum(map(len, found)) == 1:  # one name tells the other
            found = [each or [1 - max(found)[0]] for each in found]
        if any(len(each) != 1 for each in found):
            wanted = " and one named ".join(repr(each[0].split()[0]) for each in (keys, values))
            raise Fault(f"it needs one column named {wanted}. {names}")
        rows = np.arange(len(table))
        if asked:
            rows = rows[where(table[asked[0]], lambda x: name_key(x) == name_key(question or ""))]
        mapping: dict[Any, Any] = {}
        blanks: dict[Any, Any] = {}
        for row, key, text in zip(rows, *(table[at][rows].tolist() for [at] in found), strict=True):
            try:
                value = to_value(text) if text else None
            except ValueError as error:
                raise Fault(str(error), at=row) from None
            if value is None:
                blanks |= {to_key(key): None} if key and keep_blank else {}
                continue
            if not key:
                raise Fault(f"the cell of {names.show(found[0])} is blank", at=row)
            if (before := mapping.setdefault(to_key(key), value)) != value:
                raise Fault(f"it gives {key!r} both {before!r} and {value!r}", at=row)
        if not mapping and question is not None:
            return {}
        if not mapping:
            raise Fault(f"it has nothing in the column {names.show(found[1])}")
        return blanks | mapping


def read_probabilities(
    path: Any,
    keys: tuple[str, ...],
    to_task: Callable[[str], Any],
    classes: Values,
    to_class: Callable[[str], Any],
    encoding: str | None,
) -> dict[str, Any]:
    """The columns task and proba_<class>. In the file, a class's name alone will do too."""
    with open_table(path, header_score([keys]), encoding) as table:
        names = Names(table.names)
        if len(task := names.matching(*keys)) != 1:
            raise Fault(f"it needs one column named {keys[0].split()[0]!r}. {names}")
        prefix = "proba_" * any(name.startswith("proba_") for name in table.names)
        found: dict[Any, list[int]] = {value: [] for value in to_list(classes)}
        for at, name in enumerate(table.names):
            if name.startswith(prefix) and [at] != task:
                found.get(to_class(name.removeprefix(prefix)), []).append(at)
        for value, columns in found.items():
            if len(columns) != 1:
                raise Fault(f"it needs one column named for the class {value!r}. {names}")
        blank = [is_blank(table[at]) for [at] in (task, *found.values())]
        rows = np.flatnonzero(~np.all(blank, axis=0))
        for row in rows[blank[0][rows]][:1]:
            raise Fault(f"the cell of {names.show(task)} is blank", at=row)
        frame = {"task": list(map(to_task, table[task[0]][rows].tolist()))}
        for value, [at] in found.items():
            texts = pd.Series(table[at][rows].tolist(), dtype=object).str.replace(",", ".")
            frame[f"proba_{value}"] = numbers = pd.to_numeric(texts, "coerce").to_numpy(float)
            for row in rows[~np.isfinite(numbers)][:1]:
                raise Fault(f"the probability {table[at][row]!r} is not a number", at=row)
        return frame
