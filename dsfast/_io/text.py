"""A value as the text of a cell, and the class inside a cell that holds JSON."""

import datetime
import json
from typing import Any

from .._labels.cells import without_decimals
from .._utils.literals import parse_json

NO_CLASS = "\ue000spans, shapes or other data that is not a class, which dsfast does not support"
UNSAVED = "\ue000a formula without a saved value. Open the workbook in a spreadsheet, and save it"
"""These stand in cells that cannot be used, so that only using one is an error."""
ANSWER_KEYS = ("choice", "choices", "label", "number", "rating", "selected", "taxonomy")
"""The keys under which a JSON answer holds its class."""
_SHAPES = {"start", "end"}, {"x", "y"}, {"x1", "y1"}, {"rle"}
_BLANKS = " \t\n\r\x0b\x0c\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"


def trimmed(text: str) -> str:
    return text.strip(_BLANKS)


def as_text(value: Any) -> str:
    """A typed value from JSON, Parquet, a workbook or a caller, as a CSV file would hold it."""
    if isinstance(value, str):  # JSON can spell half a character, which no output could hold
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    if isinstance(value, list | dict):
        return as_text(json.dumps(value, default=str, ensure_ascii=False))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def is_shape(answer: dict[str, Any]) -> bool:
    """Whether it is a span or a drawing, and not a choice that was made for one."""
    is_drawn = isinstance(answer.get("points"), list) or any(x <= answer.keys() for x in _SHAPES)
    return is_drawn and answer.keys() & ANSWER_KEYS <= {"label"}


def _is_ticks(answer: dict[str, Any]) -> bool:
    return len(answer) > 1 and all(isinstance(each, bool) for each in answer.values())


def by_question(text: str, has_keys: bool = False) -> dict[str, Any]:
    """A cell's answers to several questions, if it has them, or if the caller says it `has_keys`.

    Zooniverse lists its questions. MTurk wraps its own in a list, and may split one into buttons.
    """
    answer = parse_json(text)
    if isinstance(answer, list) and answer and all(isinstance(each, dict) for each in answer):
        if all("task" in each and "value" in each for each in answer):
            return {as_text(each["task"]): each["value"] for each in answer}
        answer = answer[0] if len(answer) == 1 else answer
    if not isinstance(answer, dict):
        return {}
    on = {key: x["on"] for key, x in answer.items() if isinstance(x, dict) and {*x} == {"on"}}
    if len(on) > 1:
        return {"on": on} | {key: x for key, x in answer.items() if has_keys or key not in on}
    is_one = answer.keys() & ANSWER_KEYS or _is_ticks(answer) or is_shape(answer)
    return {} if is_one and not has_keys else answer


def labels_in(answer: Any) -> str | list[str]:
    """The label in a parsed answer, or the list of them if it could hold several."""
    while isinstance(answer, list | dict):
        if isinstance(answer, list):
            if len(answer) != 1 or isinstance(answer[0], str):
                inner = map(labels_in, answer)
                found = [x for each in inner for x in (each if isinstance(each, list) else [each])]
                return NO_CLASS if NO_CLASS in found else list(filter(None, found))
            answer = answer[0]
        elif is_shape(answer):
            return NO_CLASS
        elif isinstance(paths := answer.get("taxonomy"), list):
            answer = [" > ".join(map(as_text, x)) if isinstance(x, list) else x for x in paths]
        elif keys := answer.keys() & ANSWER_KEYS:
            answer = answer[min(keys)]
        elif _is_ticks(answer):
            answer = [choice for choice, ticked in answer.items() if ticked]
        else:
            answer = next(iter(answer.values()), None) if len(answer) < 2 else list(answer.values())
    return trimmed(as_text(answer))


def number_in(text: str) -> int:
    """A count or a tick. -1 for any other text."""
    text = {"true": "1", "false": "0", "": "0"}.get(text.lower(), without_decimals(text))
    return int(text) if text.isdecimal() and len(text) < 12 else -1
