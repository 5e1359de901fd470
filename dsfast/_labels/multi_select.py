"""Answers with several options: telling them from classes, and coding each option as yes or no."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping
from itertools import accumulate, chain, product
from typing import Any, NamedTuple

import numpy as np

from .._core.encode import encode_objects
from .._utils.checks import count_within_limit, is_missing, offers
from .._utils.memory import require_memory
from .._utils.types import Codes
from .._utils.values import as_array, index_of, preview, to_list, unrolled
from ..errors import InputError, InputTypeError, Note, warn
from .cells import Refusal, matcher
from .classes import Classes, declared_classes, find_classes
from .coded import Coded, Selectable, assemble
from .columns import Column, encode_column
from .layouts import cleaned

NO_OR_YES = [False, True]
_TICKS = {"0", "1", "0.0", "1.0", "false", "true"}
_USUAL = ("|", ";", "\n", ",", "\u3001", "\uff0c", "\uff1b")
_RARE = ("/", "+", "&", "#", " and ", "\t", " ")
_LIST = re.compile(r"\[.*\]|\{[^:]*\}|c?\(['\"].*\)", re.DOTALL)
_DECIMAL = re.compile(r"[-+]?\d+,\d+")
_USUAL_DECIMAL = re.compile(r"[-+]?\d+,(00?|50?|25|75|000)")
_MOST_LOOKED_AT, _LONGEST, _MOST_PIECES = 2000, 2000, 8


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


def assemble_options(
    task: Column, worker: Column, codes: Codes, answers: list[Any], declared: Any, duplicates: str
) -> Coded:
    """As `assemble`, where each row's code is that of one of the `cleaned_answers`."""
    lists = list(filter(None, answers))
    given = encode_column(list(chain.from_iterable(lists)), "label")
    is_binary = {str(x).lower() for x in to_list(given.values)} <= _TICKS
    if is_binary and len({*map(len, lists)}) == 1 and any(len({*x}) < len(x) for x in lists):
        raise Refusal(
            f"the answer {preview(lists[:1])} looks like a tick for each option. List the options "
            "that were chosen instead."
        )
    options = find_classes(given, declared)[0].values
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
    votes = assemble(triples, NO_OR_YES, duplicates)
    n_missing = votes.n_missing // max(size, 1)
    return votes._replace(n_missing=n_missing, selectable=Selectable(tasks, options))


class Joined(NamedTuple):
    example: str
    separator: str | None
    """None for a list in brackets."""
    is_clear: bool

    def __str__(self) -> str:
        verb = "holds" if self.is_clear else "may hold"
        how = "" if self.is_clear else f" with the separator {self.separator!r}"
        return (
            f"the answer {preview([self.example])} {verb} several labels. To get a yes or no for "
            f"each option, read it as a multi-select question{how}, using read_questions or "
            "LabelMatrix.from_multi_select. If the whole answer is one class, declare the "
            "classes."
        )


def check_separator(separator: Any) -> None:
    if not (separator is None or (isinstance(separator, str) and separator)):
        raise InputTypeError(f"separator must be a non-empty string, not {separator!r}")


def split(text: str, separator: str | None, known: Container[str] = ()) -> list[str]:
    """The options in a list as JSON, Python, R or SQL writes one, or else between separators.

    A separator within parentheses or a `known` option, given in lower case, is part of that.
    """
    if not _LIST.fullmatch(text := text.strip()):
        parts = _between(text, separator, known) if separator else [text]
    else:
        from .._utils.literals import list_items  # few fits need json, which is slow to import

        parts = list_items(text)
    return [option for part in parts if (option := part.strip())]


def _between(text: str, separator: str, known: Container[str]) -> list[str]:
    pieces, parts = text.split(separator), []
    while pieces:
        runs = list(accumulate(pieces[:_MOST_PIECES], lambda run, piece: run + separator + piece))
        whole = [at for at, run in enumerate(runs) if run.strip().casefold() in known][::-1]
        closed = (at for at, run in enumerate(runs) if run.count("(") <= run.count(")"))
        last = next(chain(whole, closed), 0)
        parts.append(runs[last])
        del pieces[: last + 1]
    return parts


def options_matcher(options: Any, *separators: str | None) -> Callable[[str], frozenset[Any]]:
    """From the text of a known answer to its options, however it joins them."""
    match, known = matcher(options := to_list(options)), {str(x).casefold() for x in options}

    def to_options(text: str) -> frozenset[Any]:
        readings = [
            frozenset(map(match, split(text, x, known))) for x in (*separators, None, *"|;\n,")
        ]
        return next((x for x in readings if x.issubset(options)), readings[0])

    return to_options


def notes_on_classes(classes: Classes) -> list[Note]:
    """It also warns, where it is clear that the classes are combinations."""
    may_be_joined = classes.values.dtype == object and not classes.are_declared
    if not (may_be_joined and (sign := find_joined(to_list(classes.values)))):
        return []
    note = Note(
        "joined_labels", f"Each combination of labels was treated as its own class, but {sign}"
    )
    if sign.is_clear:
        warn(note)
    return [note]


def find_joined(labels: list[Any], known: str = "") -> Joined | None:
    """A sign that these distinct labels are combinations. `known` is a platform's separator."""
    texts = [
        label
        for label in labels[:_MOST_LOOKED_AT]
        if isinstance(label, str) and len(label) < _LONGEST
    ]
    for text in texts:
        if text.endswith(("]", "}", ")")) and len(split(text, None)) > 1:
            return Joined(text, None, True)
    together, alone = "\0".join(texts), {text.casefold() for text in texts}
    signs = (
        _joined_by(x, texts, alone, x == known)
        for x in dict.fromkeys([known or "|", *_USUAL, *_RARE])
        if x in together
    )
    return max(filter(None, signs), key=lambda sign: sign.is_clear, default=None)


def _joined_by(separator: str, texts: list[str], alone: set[str], is_known: bool) -> Joined | None:
    lists = {x: parts for x in texts if len(parts := split(x.casefold(), separator)) > 1}
    whole = [text for text, parts in lists.items() if alone.issuperset(parts)]
    if separator in _RARE and not is_known:  # which are also part of many a class
        return Joined(whole[0], separator, False) if whole else None
    if all(map(_USUAL_DECIMAL.fullmatch, lists)):
        return None
    uses = Counter([*alone, *(part for parts in lists.values() for part in {*parts})])
    later = {part for parts in lists.values() for part in parts[1:]}
    # The halves of "Yes, probably" keep their places, and options do not.
    clear = whole or [text for text, parts in lists.items() if parts[0] in later]
    shared = [
        text
        for text, parts in lists.items()
        if parts[0] not in ("yes", "no")
        and any(x in alone if separator == "," and len(parts) == 2 else uses[x] > 1 for x in parts)
    ]
    if not (examples := clear or shared):
        return None
    is_clear = bool(clear or is_known) and not all(map(_DECIMAL.fullmatch, lists))
    return Joined(examples[0], separator, is_clear)
