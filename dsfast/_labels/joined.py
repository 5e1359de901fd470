"""Text that holds several labels: telling it from a class, and splitting it."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Container
from itertools import accumulate, chain
from typing import Any, NamedTuple

from .._utils.types import Values
from .._utils.values import preview, to_list
from ..errors import InputTypeError
from .cells import matcher
from .scale import Order

_USUAL = ("|", ";", "\n", ",", "\u3001", "\uff0c", "\uff1b")
_RARE = ("/", "+", "&", "#", " and ", "\t", " ")
_LIST = re.compile(r"\[.*\]|\{[^:]*\}|c?\(['\"].*\)", re.DOTALL)
_DECIMAL = re.compile(r"[-+]?\d+,\d+")
_USUAL_DECIMAL = re.compile(r"[-+]?\d+,(00?|50?|25|75|000)")
_MOST_LOOKED_AT, _LONGEST, _MOST_PIECES = 2000, 2000, 8


class Joined(NamedTuple):
    example: str
    separator: str | None
    """None for a list in brackets."""
    is_clear: bool

    def __str__(self) -> str:
        verb = "holds" if self.is_clear else "may hold"
        how = "" if self.is_clear else f" with the separator {self.separator!r}"
        return (
            f"the answer {preview([self.example])} {verb} several labels. To have a yes or no for "
            f"each option, answer it as a multi-select question{how} (--questions all; in Python, "
            "read_questions or LabelMatrix.from_multi_select). If it is one class, declare the "
            "classes with --classes (in Python, classes=)."
        )


def check_separator(separator: Any) -> None:
    if not (separator is None or (isinstance(separator, str) and separator)):
        raise InputTypeError(f"separator must be some text, not {separator!r}")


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


def notes_on_classes(classes: Values, order: Order) -> list[str]:
    """It also warns, where it is clear that the classes are combinations."""
    sign = order is Order.SORTED and classes.dtype == object and find_joined(to_list(classes))
    if sign and sign.is_clear:
        warnings.warn(str(sign), stacklevel=3)
    return [f"Each combination is a class of its own, but {sign}"] if sign else []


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
