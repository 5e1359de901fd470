from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from .score import _Answer

class Tasks:
    open: OrderedDict[Any, dict[Any, Any]]
    closed: OrderedDict[Any, tuple[float, ...]]
    gold: dict[Any, int]
    latest: dict[Any, tuple[int, tuple[float, ...]]]
    arriving: set[Any]
    n_late: int
    def __init__(
        self,
        max_open: int,
        nameless: str,
        check_worker: Callable[..., object],
        check_task: Callable[..., object],
    ) -> None: ...
    def follow(self, learner: Any, class_index: dict[Any, int], n_remembered: int) -> None: ...
    def add(self, task: Any, worker: Any, label: Any) -> _Answer | None: ...
    def add_gold(self, task: Any, label: Any) -> _Answer | None: ...
    def close(self, task: Any) -> _Answer: ...
