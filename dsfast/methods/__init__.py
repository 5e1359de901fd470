"""The aggregation methods, by name. This package is private: use `dsfast.aggregate`."""

from typing import Any

from .._checks import distributions, items, one_of
from .._method import Method
from .._types import Values
from .._values import preview, to_list
from .auto import Auto
from .dawid_skene import DawidSkene
from .ebcc import EBCC
from .glad import GLAD
from .mace import MACE
from .majority import Majority
from .projected_em import ProjectedEM
from .shrunk import Shrunk
from .wawa import Wawa

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (Auto, ProjectedEM, DawidSkene, Majority, Shrunk, Wawa, MACE, GLAD, EBCC)
}

COMMON_STARTS = ("auto", "votes")
"""The names of starts that every method takes."""

_SMALLEST_PRIOR = 1e-100


def create_method(name: Any, options: dict[str, Any], classes: Values) -> Method:
    """The method with these options, where None stands for an option's default."""
    kind = METHODS[one_of(name, "method", METHODS)]
    options = {option: value for option, value in options.items() if value is not None}
    if "init" in options and "init" not in kind.defaults:  # such a method has one start of its own
        one_of(options.pop("init"), f"init for {name}, if it is a name,", COMMON_STARTS)
    if "class_prior" in options:
        options["class_prior"] = checked_prior(options["class_prior"], classes)
    return kind(**options)


def checked_prior(prior: Any, classes: Values) -> tuple[float, ...]:
    """From a sequence in the order of the classes, or a mapping from class to share."""
    if hasattr(prior, "items"):
        shares = dict(items(prior, "class_prior", "class", "share"))
        if shares.keys() != set(to_list(classes)):
            raise ValueError(
                f"class_prior names {preview(list(shares))}, but the classes are {preview(classes)}"
            )
        prior = [shares[value] for value in to_list(classes)]
    checked = distributions(prior, "class_prior", (len(classes),))
    return tuple(checked.clip(_SMALLEST_PRIOR).tolist())
