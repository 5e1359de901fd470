from typing import Any, NamedTuple, Self

from .._utils.types import Codes, Floats, Offsets

UNLIMITED: float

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
    counts: Floats | None
    gold: Codes | None
    proba: Floats
    first: int
    size: int
    def __init__(
        self,
        pairs: Pairs,
        indptr: Offsets,
        codes: Codes,
        counts: Floats | None,
        gold: Codes | None,
        proba: Any,
        first: int = 0,
        values: Floats | None = None,
        origin: Shard | None = None,
        place: Codes | None = None,
        weights: Floats | None = None,
        n_plain: int = 0,
    ) -> None: ...

class Counts:
    by_pair: Floats
    by_state: Floats
    log_likelihood: float
    change: float
    def __init__(
        self, by_pair: Floats, by_state: Floats, log_likelihood: float = 0.0, change: float = 0.0
    ) -> None: ...
    def __iadd__(self, other: Counts) -> Self: ...

class Responsibilities:
    z: Floats
    def __init__(
        self, z: Floats, starts: Floats | None = None, pattern: Codes | None = None
    ) -> None: ...

class Shortlists: ...

class ListedCrowd(NamedTuple):
    strengths: Floats
    classes: Floats
    sources: Floats
    errors: Floats
    cells: Floats
    trust: Floats

def padded_width(n_states: int) -> int: ...
def realigned(value: Any) -> Any: ...
