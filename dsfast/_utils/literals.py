"""Lists and dicts that programs have written as text.

`parse_json` and `parse_literal` keep nesting and blanks, so that votes stay paired with their
workers. `list_items` gives flat text, and also takes forms that have no grammar, such as [a, b].
"""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from .libraries import no_warnings

# Numbers stay as they are written, so that 1.10 and a 30-digit identifier survive.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_IN_SINGLE, _IN_DOUBLE = r"(?:[^'\\]|\\.)*", r'(?:[^"\\]|\\.)*'
_QUOTED = re.compile(f"'({_IN_SINGLE})'|\"({_IN_DOUBLE})\"")
_ITEM = re.compile(rf"""('{_IN_SINGLE}'?|"{_IN_DOUBLE}"?|\w[\w.]*)(\s+(?=[-'"\w]))?""")
"""An item of a list, and the spaces that NumPy writes in place of a comma."""


def parse_json(text: str) -> Any:
    """A list or a dict, if the text is one in JSON. Else the text."""
    if text.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return DECODER.decode(text)
    return text


def parse_literal(text: str) -> Any:
    """As `parse_json`, or else as Python or NumPy prints one, which is what pandas saves."""
    if (value := parse_json(text)) is text and text.startswith(("[", "{")) and len(text) < 2**16:
        faults = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
        with suppress(*faults), no_warnings():
            return ast.literal_eval(_ITEM.sub(lambda x: x[1] + "," * bool(x[2]), text))
    return value


def list_items(text: str) -> list[str]:
    """Those of a list in brackets, as JSON, Python, R or SQL writes one."""
    with suppress(ValueError, RecursionError):
        found = DECODER.decode(text)
        return [x if isinstance(x, str) else json.dumps(x) for x in found if x is not None]
    if text.lstrip("c[{( \n")[0] in "'\"" and (quoted := _QUOTED.findall(text)):
        return [single or double for single, double in quoted]
    return [part.strip('" ') for part in text[1:-1].split(",") if part.strip() != "nan"]
