"""The options of `read`, and errors that say where the trouble is and which option settles it."""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple

from .._labels.cells import Fault, Offer, Refusal
from ..errors import AmbiguousInputError, InputError

_MOST_TRIALS, _LONGEST = 24, 2000


class Choices(NamedTuple):
    """The options of `read` and `read_questions`, once checked."""

    format: str | None = None
    task: str | list[str] | None = None
    worker: str | None = None
    label: str | list[str] | None = None
    raters: list[str] | None = None
    gold_column: str | None = None
    keep: list[str] | None = None
    where: dict[str, list[str]] = {}  # noqa: RUF012
    missing: Any = None
    classes: Any = None
    ordered: bool | list[str] = False
    duplicates: str | None = None
    header: tuple[str, ...] | Literal[False] | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    questions: list[str] | None = None
    """None for `read`, which wants only one. If it is empty, all are wanted."""
    separator: Any = None


def merged(options: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    """With those of an offer. Conditions, and options by question, add up."""
    inner = {x: options[x] | more[x] for x in more if dict is type(options.get(x)) is type(more[x])}
    return options | more | inner


def files_in(paths: Any) -> list[Any]:
    """From a path, an open file or a list of those. A folder stands for all that is in it."""
    files = list[Any]()
    for path in paths if isinstance(paths, list | tuple) else [paths]:
        if not (isinstance(path, str | os.PathLike) and os.path.isdir(path)):
            files.append(path)
            continue
        inner = sorted(
            x for x in Path(path).iterdir() if not x.name.startswith((".", "~$", "_SUCCESS"))
        )
        files += files_in(list(map(str, inner))) if inner else []
    if not files:
        raise InputError(f"there is no file to read in {paths}")
    real = [os.path.realpath(x) for x in files if isinstance(x, str | os.PathLike)]
    if len(set(real)) < len(real):
        raise InputError(
            f"{max(real, key=real.count)} is given twice, so its labels would count twice. List "
            "it only once."
        )
    return files


@contextmanager
def located(place: Callable[[Any], str]) -> Iterator[None]:
    """A fault within the block gets the name of the file, and its line or row."""
    try:
        yield
    except Fault as error:
        error.place = error.place or place(error.at)
        raise


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Around another library's parser, which may raise anything at a damaged file."""
    try:
        yield
    except (Fault, MemoryError, ImportError):
        raise
    except Exception as error:
        raise Fault(f"it cannot be read as {kind} ({str(error)[:200]!r})") from None


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def option(name: str) -> str:
    return f"{flag(name)} (in Python, {name}=)"


def _explained(cause: str, offers: Iterable[Offer]) -> str:
    """A message that ends with the offers."""
    sentences = [cause]
    for when, same in groupby(offers, lambda offer: offer[0]):
        spelt = ", or ".join(_spelt(options) for _, options in same)
        sentences.append(f"{when}, set {spelt}." if when else f"Set {spelt}.")
    return " ".join(sentences)


def _spelt(options: dict[str, Any]) -> str:
    """As the command and Python take them."""
    flags, arguments = [], []
    for name, value in options.items():
        if name == "questions":
            flags.append(f"--questions {_argument(value or 'all')}")
            arguments.append(f"questions={value!r}" * bool(value))
        elif isinstance(value, dict):
            flags += [f"--{name} {_argument(x, f'{key}=')}" for key, x in value.items()]
        else:
            text = _argument(value, is_list=name in ("missing", "raters", "classes"))
            sign = "=" if text[0] == "-" and not text[1:2].isdigit() else " "
            flags.append("--no-header" if value is False else f"{flag(name)}{sign}{text}")
        arguments += [f"{name}={value!r}"] * (name != "questions")
    listed = ", ".join(filter(None, arguments))
    python = (
        f"read_questions{' with ' * bool(listed)}{listed}" if "questions" in options else listed
    )
    return f"{' '.join(flags)} (in Python, {python})"


def _argument(value: Any, prefix: str = "", is_list: bool = False) -> str:
    if is_list or isinstance(value, list):
        value = comma_joined(map(str, value if isinstance(value, list) else [value]))
    return shlex.quote(f"{prefix}{value}")


def comma_joined(values: Iterable[str]) -> str:
    """A list as the command takes it."""
    return ",".join('"' + x.replace('"', '""') + '"' if {*x} & {*',"\n'} else x for x in values)


Trial = Callable[[dict[str, Any]], bool]
"""Reads with these further options, and says whether that gives votes worth having."""


@contextmanager
def advised(trial: Trial | None = None) -> Iterator[None]:
    """A fault within the block becomes a public error, with those of its offers that work."""
    try:
        yield
    except Refusal as error:
        turns = iter(range(_MOST_TRIALS))
        tried = (next(_working(x, trial, turns), None) for x in error.offers) if trial else ()
        message = _explained(f"{error.place}: {error.cause}", filter(None, tried))
        raise AmbiguousInputError(message) from None
    except Fault as error:
        raise InputError(f"{error.place}: {error.cause}") from None


def _working(offer: Offer, trial: Trial, turns: Iterator[int]) -> Iterator[Offer]:
    """The offer if it works. If it leads to another question, with each answer to that."""
    when, options = offer
    if len(str(options)) > _LONGEST or next(turns, None) is None:
        return
    try:
        if trial(options):
            yield offer
    except ValueError as error:
        is_whole = len(options) > 2 or isinstance(options.get("label"), list)
        for also, more in () if is_whole else getattr(error, "offers", ()):
            # A second guess at the layout would reach nonsense, if it tried long enough.
            is_guess = ("format" in options and "task" not in more) or "sheet" in options
            if not is_guess and all(isinstance(more[x], dict) for x in more.keys() & options):
                both = f"{when}, and {also[0].lower()}{also[1:]}" if when and also else when or also
                yield from _working((both, merged(options, more)), trial, turns)
