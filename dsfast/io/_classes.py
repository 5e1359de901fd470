"""From the spellings in a file to classes, and the signs that it was misread."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._utils.types import Values
from .._utils.values import preview, to_array, to_list
from ..labels.columns import Column
from ..labels.matrix import LabelMatrix
from ..labels.pairs import declared_classes
from ._cells import Cells
from ._errors import FileError, option
from ._spelling import NUMBER, class_order, label_key, matcher, without_decimals

_MISSING_MARKS = {"na", "n/a", "#n/a", "nan", "null", "-", ".", "?", "-1"}
_TOTALS = {"total", "totals", "grand total", "sum", "all", "count", "average", "mean"}
_ROUNDED = re.compile(r"^\d[.,]\d+E\+\d\d$", re.MULTILINE)
_LIST, _DECIMAL = re.compile(r"\d+(,\d+)+"), re.compile(r"\d+,(00?|50?|25|75)")
_GARBLED = re.compile(
    "[ÂÃ][\xa0-\xbf]|â€|ðŸ|(?:[Â-ß]{0}|[à-ï]{0}{0}){{2}}".format("[\x80-\xbfŒ-™]")
)
"""UTF-8 that was read as Windows-1252."""
_IF_MISSING = f"If it means no answer, name it with {option('missing')}."


def into_classes(
    cells: Cells, lines: Values, declared: Any, doubts: list[str]
) -> tuple[Column, Any]:
    """The labels, with blank ones missing, and the classes in order."""
    values: list[Any]
    if declared is None:
        values = _commonest_spellings(cells, doubts)
        declared = sorted(set(values) - {""}, key=class_order)
    else:
        declared = declared_classes(declared)
        known, match = set(to_list(declared)), matcher(to_list(declared), label_key)
        values = [text and match(text) for text in cells.texts]
        for code, value in enumerate(values):
            if value != "" and value not in known:
                raise FileError(
                    f"the label {preview([value])} is not among the classes "
                    f"{preview(declared, 20)}. {_IF_MISSING}",
                    lines[(cells.codes == code).argmax()],
                )
    codes, values = cells.renamed(values)
    present = np.array([value != "" for value in values], bool)
    return Column(codes, to_array([value for value in values if value != ""]), present), declared


def _commonest_spellings(cells: Cells, doubts: list[str]) -> list[str]:
    # Beside 0,1 or 1,2,3, the label 1,0 is a list too, and not the number 1.
    has_lists = any(_LIST.fullmatch(x) and not _DECIMAL.fullmatch(x) for x in cells.texts)
    keys = [x if has_lists and _LIST.fullmatch(x) else label_key(x) for x in cells.texts]
    spellings: dict[str, dict[str, int]] = {}
    for key, text, count in zip(keys, cells.texts, np.bincount(cells.codes).tolist(), strict=True):
        counts = spellings.setdefault(key, {})
        spelling = text if key == text else without_decimals(text)
        counts[spelling] = counts.get(spelling, 0) + count
    # A tie goes to the last in sorted order, which is the one in lower case.
    chosen = {key: max(zip(s.values(), s, strict=True))[1] for key, s in spellings.items()}
    if merged := [key for key in spellings if len(spellings[key]) > 1]:
        examples = "; ".join(
            f"{preview(list(spellings[key]))} as {preview([chosen[key]])}" for key in merged[:3]
        )
        doubts.append(
            f"labels that differ only in case or spaces were read as one: {examples}. "
            f"To keep them apart, declare them with {option('classes')}."
        )
    return [chosen[key] for key in keys]


def signs_of_misreading(votes: LabelMatrix, is_wide: bool, knows_missing: bool) -> Iterator[str]:
    given = to_list(votes.classes[np.flatnonzero(np.bincount(votes._pairs.label))])
    classes = [
        value
        for value in (to_list(votes.options) if votes.options is not None else given)
        if isinstance(value, str)
    ]
    advice = (
        f"so this may be the wrong column. Choose with {option('raters' if is_wide else 'label')}."
    )
    if votes.n_tasks and not votes.n_labels:
        yield f"no row has a label that votes, {advice}"
    if len(given) > max(0.8 * votes.n_labels, 5) and not votes.ordered:
        share = f"{len(given):,} in {votes.n_labels:,}"
        yield f"nearly every label is its own class ({share}), {advice}"
    marks = [text for text in classes if text.lower() in _MISSING_MARKS]
    are_numbers = [bool(NUMBER.fullmatch(text)) for text in classes if text not in marks]
    if not is_wide and votes.options is None:
        # Here NA may well be an answer, unless the others are numbers.
        among_numbers = are_numbers and all(are_numbers)
        marks = [x for x in marks if x == "#N/A" or (among_numbers and not NUMBER.fullmatch(x))]
    if marks and not knows_missing:
        remedy = option("missing", *marks)
        yield f"{preview(marks)} was read as a class. If it means no answer, set {remedy}."
    if (len(given) == 1 and votes.n_labels >= 50) or given == ["accept"]:
        yield f"every label is {given[0]!r}, {advice}"
    if alike := _alike(classes, lambda text: text.rstrip(".,;") or text):
        yield f"{preview(alike)} differ only in punctuation, but are separate classes."
    if alike := _alike(to_list(votes.workers), str.casefold):
        yield f"{preview(alike)} differ only in case, but are separate workers."
    tasks = to_list(votes._selectable.tasks if votes._selectable else votes.tasks)
    identifiers = "\n".join(tasks + to_list(votes.workers))
    names = "\n".join([identifiers, *classes])
    if not names.isascii() and (odd := _GARBLED.search(names)):
        yield f"{odd[0]!r} looks garbled, so the file may mix encodings. Save it as UTF-8."
    if "E+" in identifiers and (rounded := _ROUNDED.search(identifiers)):
        yield f"a spreadsheet may have rounded the identifier {rounded[0]!r}, and merged others."
    if tasks and tasks[-1].lower().rstrip(":") in _TOTALS:
        yield f"the last task is {tasks[-1]!r}. If that row is a summary, delete it."


def _alike(texts: list[str], key: Callable[[str], str]) -> list[str]:
    """Some texts that have the same key, if any do."""
    repeated = {each for each, count in Counter(map(key, texts)).most_common(1) if count > 1}
    return [text for text in texts if key(text) in repeated] if repeated else []
