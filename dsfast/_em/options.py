"""A method's options. Its checks, its help and the command's flags all follow from these."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from .._utils.checks import (
    distributions,
    items,
    one_of,
    probabilities,
    real_number,
    true_or_false,
    whole_number,
)
from .._utils.types import Values
from .._utils.values import preview, to_list
from ..errors import InputError

_T = TypeVar("_T")
SMALLEST_PRIOR = 1e-100


class Option(Generic[_T]):
    """Declared in the body of a `Method`. On an instance, the same name holds the value.

    `kind` is the type of a checked value, and `check(value, name, classes)` returns one or raises.
    """

    def __init__(
        self, default: _T, kind: type, meaning: str, check: Callable[[Any, str, Values], _T]
    ) -> None:
        self.default, self.kind, self.meaning, self.check = default, kind, meaning, check

    def __get__(self, method: object, owner: type) -> _T:
        return self.default


def whole(default: int, meaning: str, *bounds: int) -> Option[int]:
    return Option(default, int, meaning, lambda value, name, _: whole_number(value, name, *bounds))


def real(default: float, meaning: str, *bounds: float) -> Option[float]:
    return Option(default, float, meaning, lambda value, name, _: real_number(value, name, *bounds))


def choice(meaning: str, *choices: str) -> Option[str]:
    """The first is the default."""
    return Option(choices[0], str, meaning, lambda value, name, _: one_of(value, name, choices))


def switch(default: bool, meaning: str) -> Option[bool]:
    return Option(default, bool, meaning, lambda value, name, _: true_or_false(value, name))


def max_iter(default: int) -> Option[int]:
    return whole(default, "the maximum number of iterations", 1)


def tol(default: float) -> Option[float]:
    return real(
        default, "stop once an iteration changes the fit by less than this; 0 never stops early", 0
    )


def n_restarts(default: int) -> Option[int]:
    return whole(default, "the number of random starts to try", 1)


def class_prior() -> Option[tuple[float, ...] | None]:
    return Option(
        None,
        tuple,
        "the share of the tasks in each class, held fixed during the fit",
        checked_prior,
    )


def checked_prior(prior: Any, name: str, classes: Values) -> tuple[float, ...]:
    """From a sequence in the order of the classes, or a mapping from class to share."""
    if hasattr(prior, "items"):
        shares = dict(items(prior, name, "class", "share"))
        if shares.keys() != set(to_list(classes)):
            raise InputError(
                f"{name} names {preview(list(shares))}, but the classes are {preview(classes)}"
            )
        prior = [shares[value] for value in to_list(classes)]
    checked, given = distributions(prior, name, (len(classes),)), probabilities(prior, name)
    # Dividing again by a sum of 1 - 1e-16 would change a saved model's last bits.
    return tuple((given if abs(given.sum() - 1) < 1e-12 else checked).clip(SMALLEST_PRIOR).tolist())
