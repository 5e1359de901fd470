"""Multi-select answers, as a yes or a no for each task and option."""

from collections.abc import Iterable, Mapping
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from .._core.encode import encode_objects
from .._utils.checks import count_within_limit, is_missing, offers
from .._utils.memory import require_memory
from .._utils.types import Codes, Values
from .._utils.values import as_array, index_of, preview, to_list, unrolled
from ..errors import InputError, InputTypeError
from .cells import Refusal
from .columns import Column, encode_column
from .joined import check_separator, split
from .layouts import Triples, cleaned
from .pairs import declared_classes, order_classes

NO_OR_YES = [False, True]
_TICKS = {"0", "1", "0.0", "1.0", "false", "true"}


class Selectable(NamedTuple):
    """The label matrix has a task (task, option) for each of these, in this order."""

    tasks: Values
    options: Values


def cells_of(column: Any) -> list[Any]:
    if isinstance(column, str | bytes | Mapping) or not isinstance(column, Iterable):
        raise InputTypeError(f"the answers must be a sequence, not a {type(column).__name__}")
    convert = next((x for x in ("to_pylist", "to_list", "tolist") if offers(column, x)), None)
    return getattr(column, convert)() if convert else list(column)


def is_several(cell: Any) -> bool:
    return isinstance(cell, list | tuple | set | frozenset | np.ndarray)


def encode_answers(answers: Any, separator: Any, options: Any) -> tuple[Codes, list[Any]]:
    """Each row's code, and each code's options. None is no answer."""
    check_separator(separator)
    try:
        codes, distinct = encode_objects(
            [tuple(x) if is_several(x) else x for x in cells_of(answers)]
        )
    except TypeError as error:
        if len(error.args) != 2:
            raise
        raise InputTypeError(f"the answer in row {error.args[1]} must list single values") from None
    known = () if options is None else {str(x).casefold() for x in declared_classes(options)}
    return codes, [_options_in(answer, separator, known) for answer in distinct]


def cleaned_answers(
    task: Column, worker: Column, codes: Codes, answers: list[Any], *rules: Any
) -> list[Any]:
    """With the options as `cleaned` reads them by these `rules`. Only blanks are no answer."""
    if not len(task.codes) == len(worker.codes) == len(codes):
        raise InputError(
            f"the columns differ in length: {len(task.codes):,} tasks, "
            f"{len(worker.codes):,} workers and {len(codes):,} answers"
        )
    parts = encode_column([x for answer in answers for x in answer or ()], "label")
    rows, at = unrolled(codes, [len(answer or ()) for answer in answers])
    triples = Column(task.codes[rows], task.values), Column(worker.codes[rows], worker.values)
    read = cleaned((*triples, parts._replace(codes=parts.codes[at])), *rules)[2]
    spelt = np.empty(len(parts.codes), object)
    spelt[at] = read.decoded()
    each = iter(spelt.tolist())
    lists = [answer and [next(each) for _ in answer] for answer in answers]
    return [x and ([option for option in x if option is not None] or None) for x in lists]


def _options_in(answer: Any, separator: str | None, known: Any) -> list[Any] | None:
    if isinstance(answer, tuple):
        return list(answer)
    if isinstance(answer, str):
        return split(answer, separator, known)
    return None if is_missing(answer) else [answer]


def yes_or_no(
    task: Column, worker: Column, codes: Codes, answers: list[Any], declared: Any
) -> tuple[Triples, Selectable]:
    """A row for each row and option, from what `cleaned_answers` returns."""
    lists = list(filter(None, answers))
    given = encode_column(list(chain.from_iterable(lists)), "label")
    is_binary = {str(x).lower() for x in to_list(given.values)} <= _TICKS
    if is_binary and len({*map(len, lists)}) == 1 and any(len({*x}) < len(x) for x in lists):
        raise Refusal(
            f"the answer {preview(lists[:1])} looks like a tick for each option. List the options "
            "that were chosen instead."
        )
    options, _ = order_classes(given, declared)
    size, index = len(options), index_of(options)
    count_within_limit(len(codes) * size, "labels")
    what = f"{len(codes):,} answers with {size:,} options"
    require_memory((30 * len(codes) + 100 * len(task.values)) * size, what)
    ticks = np.zeros((len(answers), size), np.int32)
    for row, answer in zip(ticks, answers, strict=True):
        if answer is None:
            row[:] = 2  # the code of a missing label
        else:
            row[[index[x] for x in answer if x in index]] = 1
    tasks = as_array(task.values)
    pairs = np.fromiter(product(to_list(tasks), to_list(options)), object, len(tasks) * size)
    triples = (
        Column(
            (task.codes[:, None] * np.int32(size) + np.arange(size, dtype=np.int32)).ravel(), pairs
        ),
        Column(worker.codes.repeat(size), worker.values),
        Column(ticks[codes].ravel(), np.array(NO_OR_YES), np.array([True, True, False])),
    )
    return triples, Selectable(tasks, options)
