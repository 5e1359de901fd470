"""The keywords of `aggregate` for each method, as editors and type checkers see them.

Only a type checker imports this. tests/test_types.py holds it to what the methods declare.
"""

from typing import Literal, TypedDict

from .._em.shards import Progress
from .._utils.types import ArrayLike, FrameLike, MappingLike
from .model import Model

MethodName = Literal[
    "auto", "projected_em", "dawid_skene", "majority", "shrunk", "wawa", "mace", "glad", "ebcc",
    "rules", "ratings", "kos", "minimax_entropy",
]  # fmt: skip


class CommonOptions(TypedDict, total=False):
    max_iter: int | None
    tol: float | None
    gold: MappingLike | None
    audit: MappingLike | None
    groups: MappingLike | None
    classifier: ArrayLike | FrameLike | None
    init: Model | ArrayLike | str | None
    n_threads: int
    progress: Progress | None


class PriorOptions(CommonOptions, total=False):
    class_prior: ArrayLike | MappingLike | None


class ProjectedOptions(PriorOptions, total=False):
    projection: float | None


class DawidSkeneOptions(PriorOptions, total=False):
    smoothing: float | None


class RulesOptions(PriorOptions, total=False):
    label_silent: bool | None


class MinimaxOptions(PriorOptions, total=False):
    penalty: float | None


class MajorityOptions(CommonOptions, total=False):
    weights: MappingLike | None


class ShrunkOptions(CommonOptions, total=False):
    blend: bool | None


class RestartOptions(CommonOptions, total=False):
    n_restarts: int | None
    seed: int | None


class EBCCOptions(RestartOptions, total=False):
    n_subtypes: int | None
