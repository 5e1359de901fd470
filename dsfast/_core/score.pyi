from collections.abc import Callable
from typing import Any

from .._utils.types import Codes, Flags, Floats, Offsets
from .shard import Pairs

class Predictor: ...

class VotePredictor(Predictor):
    def __init__(
        self,
        pairs: Pairs,
        by_worker: Floats,
        by_pair: Floats | None = None,
        log_prior: Floats | None = None,
    ) -> None: ...

class TablePredictor(Predictor):
    def __init__(
        self,
        pairs: Pairs,
        log_prior: Floats,
        seen: Floats,
        right: Floats,
        wrong: Floats,
        spread: Floats,
        skew: Floats | None = None,
        worker_prior: Floats | None = None,
    ) -> None: ...

class RatingPredictor(Predictor):
    def __init__(self, pairs: Pairs, scale: Floats, raters: Floats, prior: Floats) -> None: ...

class MixedPredictor(Predictor):
    def __init__(self, first: Predictor, second: Predictor, share: float) -> None: ...

class BlendedPredictor(Predictor):
    def __init__(
        self,
        model: Predictor,
        vote: VotePredictor,
        model_power: float,
        vote_power: float,
        smoothing: float,
    ) -> None: ...

class GroupedPredictor(Predictor):
    def __init__(self, pairs: Pairs, inner: Predictor, group: Codes) -> None: ...

class CorrectedPredictor(Predictor):
    def __init__(
        self,
        pairs: Pairs,
        inner: Predictor,
        power: float,
        mixing: Floats,
        trust: Floats,
        bias: Floats,
    ) -> None: ...

class Scorer:
    def __init__(
        self,
        predictor: Predictor,
        pairs: Pairs,
        worker_index: dict[Any, int],
        class_index: dict[Any, int],
        on_stranger: Callable[[Any], None],
        on_unknown: Callable[[Any], None],
    ) -> None: ...
    def score_one(
        self, workers: tuple[Any, ...], labels: tuple[Any, ...]
    ) -> tuple[Any, float, bool, tuple[float, ...]] | None: ...
    def rate_one(
        self, workers: tuple[Any, ...], labels: tuple[Any, ...], values: tuple[float, ...] | None
    ) -> tuple[tuple[Any, float, bool, tuple[float, ...]] | None, Floats | None]: ...
    def score_rows(
        self,
        workers: list[Any],
        classes: list[Any],
        pairs: Pairs,
        indptr: Offsets,
        codes: Codes,
        proba: Floats,
        values: Floats | None,
    ) -> Floats | None: ...

class Advisor:
    def __init__(
        self, scorer: Scorer, confusion: Floats, entropy: Floats, prior: Floats, group: Floats
    ) -> None: ...
    def advise(
        self,
        workers: tuple[Any, ...],
        labels: tuple[Any, ...],
        available: tuple[Any, ...],
        confidence: float,
    ) -> tuple[tuple[Any, float, bool, tuple[float, ...]] | None, bool, Any, float]: ...

def decide(proba: Floats) -> tuple[Codes, Floats, Flags]: ...
