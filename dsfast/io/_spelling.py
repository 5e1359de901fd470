"""When two cells mean the same, and how text meets a caller's own values."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from ._cells import as_text, trimmed

NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))(?:\.0+|,00?)", re.ASCII)


def without_decimals(text: str) -> str:
    """1 for a spreadsheet's 1.0 or 1,0. Any other text stays as it is."""
    match = _WHOLE.fullmatch(text)
    return match[1] if match else text


def identifier_key(text: str) -> str:
    """Equal for identifiers that look the same on a screen, or are the same whole number."""
    return without_decimals(unicodedata.normalize("NFC", text).replace("\xa0", " "))


def label_key(text: str) -> str:
    """Equal for labels that differ only in case, spaces or how a letter is encoded."""
    words = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return without_decimals(words) if any(map(str.isdigit, words)) else words.replace(" ", "")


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
