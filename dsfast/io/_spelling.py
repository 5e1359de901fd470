"""When two cells mean the same, and how text meets a caller's own values."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from .._utils.values import preview
from ._cells import as_text, trimmed
from ._errors import FileError, option
from ._formats import ANSWER_KEYS

NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))(?:\.0+|,00?)", re.ASCII)


def whole(text: str) -> str:
    """1 for a spreadsheet's 1.0 or 1,0. Any other text stays as it is."""
    match = _WHOLE.fullmatch(text)
    return match[1] if match else text


def identifier_key(text: str) -> str:
    """Equal for identifiers that look the same on a screen, or are the same whole number."""
    return whole(unicodedata.normalize("NFC", text).replace("\xa0", " "))


def label_key(text: str) -> str:
    """Equal for labels that differ only in case, spaces or how a letter is encoded."""
    words = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return whole(words) if any(map(str.isdigit, words)) else words.replace(" ", "")


def class_order(text: str) -> tuple[bool, float, str]:
    """Numbers first, by value."""
    return (False, float(text), text) if NUMBER.fullmatch(text) else (True, 0.0, text)


def matcher(
    known: Iterable[Any], key: Callable[[str], str] = identifier_key
) -> Callable[[str], Any]:
    """A function from a text to the known value that it spells, or to itself if there is none."""
    exact = {as_text(value): value for value in known}
    loose: dict[str, list[Any]] = {}

    def match(text: str) -> Any:
        if text in exact:
            return exact[text]
        if not loose:
            for spelling, value in exact.items():
                loose.setdefault(key(trimmed(spelling)), []).append(value)
        found = loose.get(key(text), ())
        return found[0] if len(found) == 1 else text

    return match


def unwrapped(text: str, column: str, question: str | None) -> str:
    """The class in a cell, which platforms may wrap in JSON. `question` picks one of several."""
    if not text.startswith(("[", "{")):
        return text
    try:
        answer = json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return text
    while isinstance(answer, list | dict):
        if isinstance(answer, list):
            if len(answer) > 1:
                raise FileError(
                    f"the answer holds several labels ({preview(answer)}), but a label must be a "
                    "single value. Run one aggregation per label, with true or false for "
                    "whether each worker chose it."
                )
            answer = answer[0] if answer else None
        elif question is not None:
            answer, question = answer.get(question), None
        elif keys := answer.keys() & ANSWER_KEYS:
            answer = answer[min(keys)]
        elif len(answer) > 1 and all(isinstance(each, bool) for each in answer.values()):
            answer = [choice for choice, ticked in answer.items() if ticked]
        elif len(answer) > 1:
            raise FileError(
                f"the answer holds the questions {preview(list(answer), 20)}. Choose one with "
                f"{option('label')}, such as {f'{column}.{next(iter(answer))}'!r}."
            )
        else:
            answer = list(answer.values())
    return trimmed(as_text(answer)).encode(errors="backslashreplace").decode()
