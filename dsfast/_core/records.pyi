from array import array
from typing import Any

class Numbering:
    codes: array[int]
    index: dict[str, int]

class RowEncoder:
    columns: list[Numbering]
    filled: Numbering
    lines: array[int]
    rows: array[int]
    slots: array[int]
    def __init__(self, columns: list[int], group: list[int]) -> None: ...
    def add(self, row: list[str], line: int) -> int: ...
    def add_plain(self, reader: Any, width: int, done: int) -> tuple[list[str] | None, int]: ...
