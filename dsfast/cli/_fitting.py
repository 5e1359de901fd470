"""The options that choose a method, and the fit that they ask for."""

import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

from .._io.read import LabelFile
from .._labels.cells import matcher
from .._methods import COMMON_STARTS, METHODS, all_options
from .._model.aggregate import aggregate
from .._model.audit.sample import NOT_RANDOM
from .._model.result import Result
from .._utils.values import to_list
from ..errors import InputError
from ._inputs import (
    classifier_table,
    comma_list,
    declare_classifier,
    known_labels,
    task_labels,
    worker_weights,
)
from ._once import SwitchOnce
from ._terminal import fit_progress, tell


def numbers(text: str) -> list[float]:
    try:
        return [float(number) for number in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a list of numbers, such as 0.8,0.2") from None


def _shares(text: str) -> list[float] | dict[str, float]:
    if "=" not in text:
        return numbers(text)
    pairs = [entry.rpartition("=") for entry in comma_list(text)]
    return {name.strip(): numbers(share)[0] for name, _, share in pairs}


_OPTIONS = all_options()
_KINDS: dict[type, tuple[dict[str, Any], str]] = {
    int: ({"type": int, "metavar": "N"}, ""),
    float: ({"type": float, "metavar": "X"}, ""),
    str: ({"metavar": "NAME"}, ""),
    bool: ({"action": SwitchOnce}, ""),
    tuple: ({"type": _shares, "metavar": "SHARES"}, ", as 0.8,0.2 or no=0.8,yes=0.2"),
    dict: ({"metavar": "FILE"}, ", in a table with the columns worker and weight"),
}
"""For each kind of option, how argparse reads it and how the help says to write it."""


def declare_threads(group: Any) -> None:
    group.add_argument(
        "--threads", type=int, default=1, metavar="N", help="the result is the same at any number"
    )


def declare_fit(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("fitting")
    group.add_argument(
        "--method",
        choices=METHODS,
        default="auto",
        metavar="NAME",
        help=f"{', '.join(METHODS)} (default: auto)",
    )
    gold = group.add_mutually_exclusive_group()
    gold.add_argument(
        "--gold", metavar="FILE", help="known labels, with the columns task and label"
    )
    gold.add_argument("--use-gold", action="store_true", help="use the gold in the labels' file")
    group.add_argument(
        "--audit", metavar="FILE", help="as --gold, for a random sample such as draw-audit's"
    )
    declare_classifier(group)
    declare_threads(group)
    for name, (option, methods) in _OPTIONS.items():
        reading, form = _KINDS[option.kind]
        is_general = name == "init" or len(methods) == len(METHODS)
        scope = "" if is_general else f" ({', '.join(methods)})"
        group.add_argument(_flag(name), help=option.meaning + form + scope, **reading)


def _flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def method_options(args: Namespace) -> dict[str, Any]:
    """The options that were given. One that the method lacks is refused, before any reading."""
    options = {name: value for name in _OPTIONS if (value := getattr(args, name)) is not None}
    for name, value in options.items():
        if name == "init" and value in COMMON_STARTS:
            continue
        if name not in METHODS[args.method].declared:
            given = f"--init {value}" if name == "init" else _flag(name)
            raise InputError(
                f"{given} is not an option of the method {args.method}. "
                f"It goes with --method {', '.join(_OPTIONS[name][1])}."
            )
    return options


def aggregate_in_view(votes: LabelFile, method: str, **options: Any) -> Result:
    with fit_progress(method) as progress:
        return aggregate(votes, method, progress=progress, **options)


def fit(args: Namespace, options: dict[str, Any], votes: LabelFile) -> Result:
    if "weights" in options:
        options = options | {"weights": worker_weights(args, options["weights"], votes)}
    if isinstance(shares := options.get("class_prior"), dict):
        to_class = matcher(to_list(votes.classes))
        options = options | {"class_prior": {to_class(c): share for c, share in shares.items()}}
    given = {
        "gold": known_labels(args, args.gold, votes),
        "audit": args.audit and task_labels(args, args.audit, votes, keep_blank=True),
        "classifier": classifier_table(args, votes),
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", NOT_RANDOM)  # it is among the notes
        result = aggregate_in_view(votes, args.method, n_threads=args.threads, **given, **options)
    tell_of_fit(args, result)
    return result


def tell_of_fit(args: Namespace, result: Result, lead: str = "") -> None:
    tell(*(lead + note for note in result.notes))
    if not result.converged and args.tol != 0:
        tell(f"{lead}Stopped at iteration {result.n_iter:,} before converging (see --max-iter).")
