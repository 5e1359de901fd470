"""The aggregation methods, by name. This package is private: use `dsfast.aggregate`."""

from collections.abc import Callable
from typing import Any

from .._em.method import Method
from .._em.options import Option
from .._labels.scale import Order, rating_scale, refuse_missing_codes, scale_of
from .._utils.checks import one_of
from .._utils.types import Values
from .auto import Auto
from .dawid_skene import DawidSkene
from .ebcc import EBCC
from .glad import GLAD
from .kos import KOS
from .mace import MACE
from .majority import Majority
from .minimax_entropy import MinimaxEntropy
from .projected_em import ProjectedEM
from .ratings import Ratings
from .rules import Rules
from .shrunk import Shrunk
from .wawa import Wawa

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        Auto,
        ProjectedEM,
        DawidSkene,
        Majority,
        Shrunk,
        Wawa,
        MACE,
        GLAD,
        EBCC,
        Rules,
        Ratings,
        KOS,
        MinimaxEntropy,
    )
}

COMMON_STARTS = ("auto", "votes")
"""The names of starts that every method takes."""


def create_method(name: Any, given: dict[str, Any], classes: Values) -> Method:
    """The method with these options, where None stands for an option's default."""
    kind = METHODS[one_of(name, "method", METHODS)]
    if given.get("init") is not None and "init" not in kind.declared:  # it has one start only
        one_of(given["init"], f"init for {name}, if it is a name,", COMMON_STARTS)
        given = given | {"init": None}
    return kind(classes, given)


def method_for(
    name: Any, given: dict[str, Any], classes: Values, order: Order, are_scores: Callable[[], bool]
) -> tuple[Method, Values]:
    """As `create_method`, with the scale. Also returns the fit's classes.

    The default hands scores to `ratings`, unless a `class_prior` says that they are classes.
    """
    scale, name = None, one_of(name, "method", METHODS)
    if name == Auto.name and given.get("class_prior") is None and are_scores():
        create_method(name, given, classes)  # so that a wrong option is refused in its own name
        name = Ratings.name
    if METHODS[name].is_rating:
        refuse_missing_codes(classes)
        classes, scale = rating_scale(classes, order)
    elif order is Order.ORDERED:
        scale = scale_of(classes, order)
    method = create_method(name, given, classes)
    method.scale = scale
    return method, classes


def all_options() -> dict[str, tuple[Option[Any], list[str]]]:
    """Every option by name, with the methods that take it."""
    found: dict[str, tuple[Option[Any], list[str]]] = {}
    for method in METHODS.values():
        for name, option in method.declared.items():
            found.setdefault(name, (option, []))[1].append(method.name)
    return found
