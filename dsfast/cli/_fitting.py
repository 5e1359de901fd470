"""The options that choose a method, and the fit that they ask for."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

from .._result import Result
from .._values import to_list
from ..io import LabelFile
from ..io._spelling import label_key, matcher
from ..methods import COMMON_STARTS, METHODS
from ..methods.aggregate import aggregate
from ._inputs import comma_list, known_labels, worker_weights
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


_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "max_iter": (int, "N", "the most iterations"),
    "tol": (float, "X", "stop at a smaller change than this; 0 never stops early"),
    "init": (str, "START", "auto or votes; for projected_em, also moments or moments_plug_in"),
    "projection": (float, "X", "how far accuracies are kept from 0 and 1"),
    "class_prior": (_shares, "SHARES", "fixed class shares, as 0.8,0.2 or no=0.8,yes=0.2"),
    "smoothing": (float, "X", "pseudo-labels in each row of a confusion matrix"),
    "weights": (str, "FILE", "a table with the columns worker and weight"),
    "seed": (int, "N", "for the random starts"),
    "n_restarts": (int, "N", "how many random starts"),
    "n_subtypes": (int, "N", "subtypes of each class"),
}


def _methods_with(option: str) -> str:
    """The methods that take an option, or nothing if all do."""
    names = [name for name, method in METHODS.items() if option in method.defaults]
    return ", ".join(names) if len(names) < len(METHODS) else ""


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
    declare_threads(group)
    for name, (kind, metavar, meaning) in _OPTIONS.items():
        scope = f" ({methods})" if name != "init" and (methods := _methods_with(name)) else ""
        group.add_argument(_flag(name), type=kind, metavar=metavar, help=meaning + scope)


def _flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def method_options(args: Namespace) -> dict[str, Any]:
    """The options that were given. One that the method lacks is refused, before any reading."""
    options = {name: value for name in _OPTIONS if (value := getattr(args, name)) is not None}
    for name, value in options.items():
        if name == "init" and value in COMMON_STARTS:
            continue
        if name not in METHODS[args.method].defaults:
            given = f"--init {value}" if name == "init" else _flag(name)
            raise ValueError(
                f"{given} is not an option of the method {args.method}. "
                f"It goes with --method {_methods_with(name)}."
            )
    return options


def aggregate_in_view(votes: LabelFile, method: str, **options: Any) -> Result:
    with fit_progress(method) as progress:
        return aggregate(votes, method, progress=progress, **options)


def fit(args: Namespace, options: dict[str, Any], votes: LabelFile) -> Result:
    if "weights" in options:
        options = options | {"weights": worker_weights(args, options["weights"], votes)}
    if isinstance(shares := options.get("class_prior"), dict):
        to_class = matcher(to_list(votes.classes), label_key)
        options = options | {"class_prior": {to_class(c): share for c, share in shares.items()}}
    gold = known_labels(args, args.gold, votes)
    result = aggregate_in_view(votes, args.method, gold=gold, n_threads=args.threads, **options)
    tell(*result.notes)
    if not result.converged and args.tol != 0:
        tell(f"Stopped at iteration {result.n_iter:,} before converging (see --max-iter).")
    return result
