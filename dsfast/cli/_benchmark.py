"""dsfast benchmark"""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from typing import Any

from .._methods import METHODS
from .._utils.values import preview
from ..errors import InputError
from ._inputs import STANDARD, comma_list
from ._outputs import check_files, check_page, put_table, put_text
from ._terminal import tell

SUMMARY = "compare methods, ours and yours, over many data sets"
USAGE = "[FOLDER ...] [--projects] [options]"
EXAMPLES = (
    "dsfast benchmark --projects --sets 'panel/*' -o benchmark.html",
    "dsfast benchmark data --methods auto,mine.py:vote,crowdkit.aggregation:DawidSkene",
    "dsfast benchmark data --labels-per-task 1,3,5 --audit-sizes 25,100 --run-table runs.csv",
)


def _sizes(text: str) -> list[int]:
    try:
        return [int(size) for size in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a list of whole numbers, such as 1,3,5") from None


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="*", metavar="FOLDER", help="it holds NAME/labels.csv and NAME/truth.csv"
    )
    several: dict[str, Any] = {"type": comma_list, "action": "extend", "metavar": "A,B,..."}
    sizes: dict[str, Any] = {"type": _sizes, "default": [], "metavar": "N,N,..."}
    add = parser.add_argument_group("comparing").add_argument
    add("--projects", action="store_true", help="add 200 simulated projects")
    add("--sets", **several, help="only those with such names, as in 'judges/*'")
    add(
        "--methods",
        **several,
        help=f"some of {', '.join(METHODS)}; or MODULE:NAME, or FILE.py:NAME",
    )
    add("--baseline", default="majority", metavar="NAME", help="default: majority")
    add("--metric", default="accuracy", metavar="NAME", help="or log_loss, rank_correlation, ...")
    add("--n-seeds", type=int, default=3, metavar="N", help="the repeats (default: 3)")
    add("--labels-per-task", **sizes, help="draw a curve against these")
    add("--audit-sizes", **sizes, help="draw a curve against these")
    add("--timeout", type=float, default=300, metavar="SECONDS", help="for a cell (default: 300)")
    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", metavar="PAGE", help="also write one self-contained HTML page")
    add("--run-table", metavar="FILE", help="also write a row for each cell")
    add("--summary-table", metavar="FILE", help="also write the means of each family")
    parser.set_defaults(terminal=STANDARD, output_format=None, exact=False)


def run(args: Namespace) -> None:
    from .._evaluation.benchmark import benchmark as _benchmark
    from .._evaluation.benchmark import sets as _sets
    from ..simulate import projects

    if not (args.folders or args.projects):
        raise InputError("give a folder of data sets, or --projects")
    read = [Path(folder, "sets.csv") for folder in args.folders]
    read += [
        x
        for folder in args.folders
        for _, *files in _sets.find_files(Path(folder))
        for x in files
        if x
    ]
    tables = "run_table", "summary_table"
    check_files(args, tables=tables, others=("output", "terminal"), also_read=map(str, read))
    check_page(args.output)
    listed = args.methods or _benchmark.USUAL_METHODS
    short = [method.rpartition(":")[2] for method in listed]
    names = [x if short.count(x) == 1 else full for x, full in zip(short, listed, strict=True)]
    methods = {name: _imported(x) if ":" in x else x for name, x in zip(names, listed, strict=True)}
    args.baseline = dict(zip(listed, names, strict=True)).get(args.baseline, args.baseline)
    sets = _sets.as_sets([*args.folders, *[projects()] * args.projects])
    for pattern in args.sets or ():
        if not any(_fits(name, pattern) for name in sets):
            raise InputError(f"no set is named like {pattern!r}. They are {preview(list(sets))}.")
    sets = {name: x for name, x in sets.items() if any(_fits(name, y) for y in args.sets or "*")}
    keywords = "baseline", "metric", "n_seeds", "labels_per_task", "audit_sizes", "timeout"
    found = _benchmark.benchmark(sets, methods, **{x: getattr(args, x) for x in keywords})
    if args.run_table:
        put_table(args, args.run_table, found._run_columns())
    if args.summary_table:
        put_table(args, args.summary_table, found._summary_columns("family", ("",)))
    if args.output:
        put_text(args.output, found.to_html(), is_page=True)
        tell(f"Wrote {args.output}.")
    put_text(STANDARD, str(found))


def _fits(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) or fnmatchcase(name.rpartition("/")[2], pattern)


def _imported(method: str) -> Any:
    module, _, name = method.rpartition(":")
    folder, module = (
        os.path.split(module.removesuffix(".py")) if module.endswith(".py") else ("", module)
    )
    sys.path.insert(0, os.path.abspath(folder))
    try:
        return getattr(import_module(module), name)
    except Exception as error:  # the caller's own code may raise anything
        raise InputError(
            f"cannot load the method {method!r}: {type(error).__name__}: {error}"
        ) from None
