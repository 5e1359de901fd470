from typing import Any, Self

from .._types import Codes, Floats, Offsets

class Pairs:
    worker: Codes
    label: Codes
    count: Floats
    worker_start: Offsets
    worker_count: Floats
    size: int
    n_workers: int
    n_classes: int
    n_labels: float
    def __init__(
        self, worker: Codes, label: Codes, count: Floats, n_workers: int, n_classes: int
    ) -> None: ...

class Shard:
    pairs: Pairs
    indptr: Offsets
    codes: Codes
    task: Codes
    gold: Codes | None
    proba: Floats
    state: dict[str, Any]
    def __init__(
        self,
        pairs: Pairs,
        indptr: Offsets,
        codes: Codes,
        task: Codes,
        gold: Codes | None,
        proba: Floats,
        state: dict[str, Any] | None = None,
    ) -> None: ...

class Totals:
    counts: Floats
    mass: Floats
    log_likelihood: float
    change: float
    def __init__(
        self, counts: Floats, mass: Floats, log_likelihood: float = 0.0, change: float = 0.0
    ) -> None: ...
    def __iadd__(self, other: Totals) -> Self: ...

def padded_width(n_states: int) -> int: ...
def realigned(value: Any) -> Any: ...
