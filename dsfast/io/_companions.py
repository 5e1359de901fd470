"""The tables that go with a file of labels: known labels, weights and probabilities."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._utils.types import Floats, Values
from .._utils.values import to_list
from ._cells import Cells, any_filled
from ._errors import FileError
from ._names import Names, header_score, name_key
from ._source import open_table
from ._spelling import NUMBER


def read_mapping(
    path: Any,
    keys: tuple[str, ...],
    values: tuple[str, ...],
    to_key: Callable[[str], Any],
    to_value: Callable[[str], Any],
    keep_blank: bool = False,
    question: str | None = None,
    is_only: bool = True,
) -> dict[Any, Any]:
    """Such as each task's truth. `keys` and `values` name the two columns, as a Format does.

    A row whose value is blank, or None by `to_value`, is left out. With `keep_blank` it gets None.
    A `question` has a column of its own, or else its rows name it. It may have nothing at all,
    and a table that names no question is for it only if it `is_only` one.
    """
    with open_table(path, header_score([keys, values])) as table:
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
            raise FileError(f"it needs one column named {wanted}. {names}")
        columns, lines = table.load([at for [at] in found] + asked), table.lines
        if asked:
            rows = columns.pop().where(lambda text: name_key(text) == name_key(question or ""))
            columns, lines = [each.take(rows) for each in columns], lines[rows]
        mapping: dict[Any, Any] = {}
        blanks: dict[Any, Any] = {}
        cells = ([each.texts[code] for code in each.codes.tolist()] for each in columns)
        for line, key, text in zip(lines.tolist(), *cells, strict=True):
            try:
                value = to_value(text) if text else None
            except ValueError as error:
                raise FileError(str(error), line) from None
            if value is None:
                blanks |= {to_key(key): None} if key and keep_blank else {}
                continue
            if not key:
                raise FileError(f"the cell of {names.show(found[0])} is blank", line)
            if (before := mapping.setdefault(to_key(key), value)) != value:
                raise FileError(f"it gives {key!r} both {before!r} and {value!r}", line)
        if not mapping and question is not None:
            return {}
        if not mapping:
            raise FileError(f"it has nothing in the column {names.show(found[1])}")
        return blanks | mapping


def read_probabilities(
    path: Any,
    keys: tuple[str, ...],
    to_task: Callable[[str], Any],
    classes: Values,
    to_class: Callable[[str], Any],
) -> dict[str, Any]:
    """The columns task and proba_<class>. In the file, a class's name alone will do too."""
    with open_table(path, header_score([keys])) as table:
        names = Names(table.names)
        if len(task := names.matching(*keys)) != 1:
            raise FileError(f"it needs one column named {keys[0].split()[0]!r}. {names}")
        prefix = "proba_" * any(name.startswith("proba_") for name in table.names)
        found: dict[Any, list[int]] = {value: [] for value in to_list(classes)}
        for at, name in enumerate(table.names):
            if name.startswith(prefix) and [at] != task:
                found.get(to_class(name.removeprefix(prefix)), []).append(at)
        for value, columns in found.items():
            if len(columns) != 1:
                raise FileError(f"it needs one column named for the class {value!r}. {names}")
        loaded = table.load([at for [at] in (task, *found.values())])
        is_filled = any_filled(loaded)
        (tasks, *by_class), lines = (x.take(is_filled) for x in loaded), table.lines[is_filled]
        if "" in tasks.texts:
            line = lines[tasks.codes == tasks.texts.index("")][0]
            raise FileError(f"the cell of {names.show(task)} is blank", int(line))
        identifiers = list(map(to_task, tasks.texts))
        numbers = {f"proba_{x}": _numbers(c, lines) for x, c in zip(found, by_class, strict=True)}
        return {"task": [identifiers[code] for code in tasks.codes.tolist()], **numbers}


def _numbers(cells: Cells, lines: Values) -> Floats:
    texts = [text.replace(",", ".") for text in cells.texts]
    for code, text in enumerate(texts):
        if not NUMBER.fullmatch(text):
            line = int(lines[cells.codes == code][0])
            raise FileError(f"the probability {cells.texts[code]!r} is not a number", line)
    return np.array(texts, float)[cells.codes]
