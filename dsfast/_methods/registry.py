"""The aggregation methods, by name."""

from collections.abc import Callable
from typing import Any

from .._em.method import Method
from .._em.options import Option
from .._labels.classes import Classes
from .._labels.scores import refuse_missing_codes
from .._utils.checks import one_of
from .auto import Auto
from .auto_lists import MOST_TABLED, ListAuto
from .auto_tables import TableAuto
from .dawid_skene import DawidSkene
from .ebcc import EBCC
from .glad import GLAD
from .kos import KOS
from .mace import MACE
from .minimax_entropy import MinimaxEntropy
from .projected_em import ProjectedEM
from .ratings import Ratings
from .rules import Rules
from .shrunk import Shrunk
from .voting import Majority, Wawa

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        TableAuto,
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


def create_method(name: Any, given: dict[str, Any], classes: Classes) -> Method:
    """The method with these options, where None stands for an option's default."""
    kind = METHODS[one_of(name, "method", METHODS)]
    if kind is TableAuto and len(classes) > MOST_TABLED:
        kind = ListAuto
    if given.get("init") is not None and "init" not in kind.declared:  # it has one start only
        one_of(given["init"], f"a named init for the method {name!r}", COMMON_STARTS)
        given = given | {"init": None}
    return kind(classes, given)


def method_for(
    name: Any, given: dict[str, Any], classes: Classes, are_scores: Callable[[], bool]
) -> Method:
    """As `create_method`, for labels of these classes. Its own are those of the fit.

    The default hands scores to `ratings`, unless a `class_prior` says that they are classes.
    """
    name = one_of(name, "method", METHODS)
    if name == Auto.name and given.get("class_prior") is None and are_scores():
        create_method(name, given, classes)  # so that a wrong option is refused in its own name
        name = Ratings.name
    if name == Ratings.name:
        refuse_missing_codes(classes.values)
        classes = classes.as_ratings()
    method = create_method(name, given, classes)
    method.require_few_classes()
    return method


def all_options() -> dict[str, tuple[Option[Any], list[str]]]:
    """Every option by name, with the methods that take it."""
    found: dict[str, tuple[Option[Any], list[str]]] = {}
    for method in METHODS.values():
        for name, option in method.declared.items():
            found.setdefault(name, (option, []))[1].append(method.name)
    return found
