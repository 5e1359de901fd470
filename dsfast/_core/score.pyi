from collections.abc import Callable, Iterable
from typing import Any

from .._utils.types import Codes, Flags, Floats, Offsets
from .shard import Pairs

BLEND_FLOOR: float
CORRECTION_FLOOR: float

_Answer = tuple[Any, float, bool, tuple[float, ...]]

class Rule:
    def __init__(self, values: Floats) -> None: ...
    @property
    def values(self) -> Floats: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def is_listed(self) -> bool: ...
    @property
    def silent(self) -> Floats | None: ...

class Scorer:
    def __init__(
        self,
        rule: Rule,
        worker_index: dict[Any, int],
        class_index: dict[Any, int],
        on_stranger: Callable[[Any], bool],
        on_unknown: Callable[[Any], int | None],
    ) -> None: ...
    @property
    def rule(self) -> Rule: ...
    def score_one(self, workers: Iterable[Any], labels: Iterable[Any]) -> _Answer: ...
    def rate_one(
        self, workers: Iterable[Any], labels: Iterable[Any], ratings: tuple[float, ...] | None
    ) -> tuple[_Answer, int, float, float]: ...
    def score_rows(
        self,
        workers: list[Any],
        classes: list[Any],
        pairs: Pairs,
        indptr: Offsets,
        codes: Codes,
        proba: Any,
        values: Floats | None,
        scores: Floats | None,
    ) -> None: ...

class Advisor:
    def __init__(
        self, scorer: Scorer, confusion: Floats, entropy: Floats, prior: Floats, group: Floats
    ) -> None: ...
    def advise(
        self,
        workers: Iterable[Any],
        labels: Iterable[Any],
        ratings: tuple[float, ...] | None,
        available: Iterable[Any],
        confidence: float,
    ) -> tuple[_Answer, tuple[float, float], bool, Any, float]: ...

def in_order(values: Iterable[Any], name: str, entry: str = "label") -> tuple[Any, ...]: ...
def decide(proba: Floats) -> tuple[Codes, Floats, Flags]: ...
