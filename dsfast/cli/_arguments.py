"""The command's grammar: its subcommands, their flags, and how a flag's value is written."""

import argparse
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from typing import Any

from .. import __version__, get_instruction_set
from .._evaluation.agreement import LEVELS
from .._io.formats import FORMAT_NAMES, comma_list
from .._io.options import flag
from .._io.write import OUTPUT_FORMATS
from .._labels.coded import DUPLICATES
from .._methods.registry import METHODS, all_options
from . import _commands as run
from ._outputs import STANDARD, Input, Output, Page, PageOrPaper, Table


def parse(argv: Sequence[str]) -> Namespace:
    """The flags' values, with the subcommand's function as `run`."""
    joined: list[str] = []
    for argument in argv:  # argparse would take the value in `--classes -1,1` for a flag
        if re.match(r"-[\d,]", argument) and joined and re.fullmatch(r"--[\w-]+", joined[-1]):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return build_parser().parse_args(joined)


class _Once(argparse.Action):
    """A flag that may be given only once, since argparse would let the last silently win."""

    def __call__(self, parser: Any, args: Namespace, value: Any, flag: Any = None) -> None:
        if self.dest in (given := vars(args).setdefault("given", set())):
            raise argparse.ArgumentError(self, "it is given twice")
        given.add(self.dest)
        setattr(args, self.dest, value)


class _SwitchOnce(argparse.BooleanOptionalAction, _Once):
    def __call__(self, parser: Any, args: Namespace, value: Any, flag: Any = None) -> None:
        _Once.__call__(self, parser, args, not flag.startswith("--no-"))


def _list_of(kind: Callable[[str], Any], form: str) -> Callable[[str], list[Any]]:
    def convert(text: str) -> list[Any]:
        try:
            return list(map(kind, comma_list(text) if kind is str else text.split(",")))
        except ValueError:
            raise ArgumentTypeError(f"{text!r} is not a list of {form}") from None

    return convert


_names = _list_of(str, "values on one line, with commas between")
_numbers = _list_of(float, "numbers, such as 0.8,0.2")
_sizes = _list_of(int, "whole numbers, such as 1,3,5")


def _shares(text: str) -> list[float] | dict[str, float]:
    if "=" not in text:
        return _numbers(text)
    pairs = [entry.rpartition("=") for entry in _names(text)]
    return {name.strip(): _numbers(share)[0] for name, _, share in pairs}


def _condition(text: str) -> tuple[str, list[str]]:
    column, sign, values = text.partition("=")
    if not sign:
        raise ArgumentTypeError("give a column and its values, as in status=submitted,approved")
    return column, _names(values)


def _delimiter(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


Keywords = dict[str, Any]
_SWITCH: Keywords = {"action": "store_true"}
_WHOLE: Keywords = {"type": int, "metavar": "N"}
_LIST: Keywords = {"type": _names, "action": "extend", "metavar": "A,B,..."}
_SIZES: Keywords = {"type": _sizes, "default": [], "metavar": "N,N,..."}
_INPUT: Keywords = {"type": Input, "metavar": "FILE"}
_TABLE: Keywords = {"type": Table, "metavar": "FILE"}
_KINDS: dict[type, tuple[Keywords, str]] = {
    int: (_WHOLE, ""),
    float: ({"type": float, "metavar": "X"}, ""),
    str: ({"metavar": "NAME"}, ""),
    bool: ({"action": _SwitchOnce}, ""),
    tuple: ({"type": _shares, "metavar": "SHARES"}, ", as 0.8,0.2 or no=0.8,yes=0.2"),
    dict: (_INPUT, ", in a table with the columns worker and weight"),
}
"""For each kind of a method's option, how it is read and how the help says to write it."""


def build_parser() -> ArgumentParser:
    # Without abbreviations, a new flag never breaks a script.
    style: Keywords = {
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }
    parser = ArgumentParser(
        prog="dsfast",
        description="Infer true labels, and how far to trust each labeller, from labels that "
        "disagree.",
        epilog="example:\n  dsfast aggregate labels.csv -o answers.csv\n\n"
        "Each command has its own --help.",
        **style,
    )
    version = f"dsfast {__version__} ({get_instruction_set()})"
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(dest="command", required=True, title="commands")

    def command(usage: str, summary: str, *examples: str) -> ArgumentParser:
        name = usage.split()[0]
        own = commands.add_parser(
            name,
            prog=f"dsfast {name}",
            usage=f"dsfast {usage} [options]",
            help=summary,
            description=f"{summary.capitalize()}.",
            epilog="examples:" + "".join(f"\n  dsfast {line}" for line in examples),
            **style,
        )
        own.register("action", None, _Once)
        # What shared code asks of every command, though only some have such a flag.
        absent = "labels questions separator classes ordered method output_format exact prints"
        absent += " group_by"
        own.set_defaults(run=getattr(run, name.replace("-", "_")), **dict.fromkeys(absent.split()))
        return own

    for declare in _SUBCOMMANDS:
        declare(command)
    return parser


NewCommand = Callable[..., ArgumentParser]


def _aggregate(command: NewCommand) -> None:
    parser = command(
        "aggregate LABELS",
        "infer each task's label",
        "aggregate labels.csv > answers.csv",
        "aggregate batch.csv --label Answer.mood --proba --worker-table workers.csv",
        "aggregate judges.csv --audit audit.csv --votes",
        "aggregate sheet.xlsx --raters ana,ben,cy --missing NA --method dawid_skene",
        "aggregate stars.csv --method ratings",
        "aggregate export.json --questions all",
    )
    _add_labels(parser)
    _add_questions(parser)
    _add_fitting(parser)
    add = _add_answers(parser)
    add("--worker-table", **_TABLE, help="also write each worker's count and accuracy")
    add("--save-model", type=Output, metavar="FILE", help="also save the model, for dsfast predict")


def _report(command: NewCommand) -> None:
    parser = command(
        "report LABELS [-o FILE]",
        "say how far the crowd, its workers and its answers can be trusted",
        "report labels.csv",
        "report labels.csv -o report.html",
    )
    _add_labels(parser)
    _add_questions(parser)
    _add_fitting(parser)
    _add_page(parser)


def _agreement(command: NewCommand) -> None:
    parser = command(
        "agreement LABELS [--level NAME]",
        "measure how far the workers agree, without a fit",
        "agreement labels.csv",
        "agreement ratings.csv --level ordinal --pair-table pairs.csv",
        "agreement export.json --questions all -o agreement.csv",
    )
    _add_labels(parser)
    _add_questions(parser)
    add = parser.add_argument_group("measuring").add_argument
    usual = "ordinal with --ordered, interval for scores, else nominal"
    add("--level", choices=LEVELS, help=f"of alpha (default: {usual})")
    add = _add_table(parser)
    add("--class-table", **_TABLE, help="also write the agreement on each class")
    add("--pair-table", **_TABLE, help="also write Cohen's kappa for workers who overlap")
    add("--min-shared", **_WHOLE, default=1, help="the tasks that a pair must share")


def _draw_audit(command: NewCommand) -> None:
    parser = command(
        "draw-audit LABELS [--size N]",
        "draw a random sample of tasks, for a person to check",
        "draw-audit labels.csv --size 100 -o audit.csv",
        "report labels.csv --audit audit.csv   # once its label column is filled in",
        "draw-audit judges.csv --group-by system --keep response -o audit.csv",
    )
    _add_labels(parser)
    _add_questions(parser)
    add = (group := parser.add_argument_group("the sample")).add_argument
    add("--size", **_WHOLE, default=100, help="default: 100")
    add("--seed", **_WHOLE, default=0, help="a larger size extends the same sample")
    _add_groups(group, "each group gets an equal share of the sample")
    _add_table(parser)


def _compare(command: NewCommand) -> None:
    parser = command(
        "compare LABELS [--truth FILE]",
        "run several methods, and score them against the truth or each other",
        "compare labels.csv --truth truth.csv",
        "compare labels.csv --methods auto,majority",
    )
    parser.set_defaults(prints=True)
    _add_labels(parser)
    group = parser.add_argument_group("comparing")
    add = group.add_mutually_exclusive_group().add_argument
    meaning = "the right answers, with the columns task and truth; no method sees them"
    add("--truth", **_INPUT, help=meaning)
    add("--use-gold", **_SWITCH, help="take the gold in the labels' file as the truth")
    group.add_argument("--methods", **_LIST, help=f"some of {', '.join(METHODS)} (default: all)")
    _add_threads(group)


def _benchmark(command: NewCommand) -> None:
    parser = command(
        "benchmark [FOLDER ...] [--standard] [--projects]",
        "compare methods, ours and yours, over many data sets",
        "benchmark --standard -o table.tex",
        "benchmark --standard --sets rte,dog --methods auto,mine.py:vote -o table.md",
        "benchmark --projects --sets 'panel/*' -o benchmark.html",
        "benchmark data --methods auto,mine.py:vote,crowdkit.aggregation:DawidSkene",
        "benchmark data --labels-per-task 1,3,5 --audit-sizes 25,100 --run-table runs.csv",
    )
    add = parser.add_argument
    add("folders", nargs="*", metavar="FOLDER", help="it holds NAME/labels.csv and NAME/truth.csv")
    add = parser.add_argument_group("comparing").add_argument
    meaning = "add the field's 19 standard crowd sets, which are downloaded once (7 MB)"
    add("--standard", **_SWITCH, help=meaning)
    add("--projects", **_SWITCH, help="add 200 simulated projects")
    add("--sets", **_LIST, help="only those with such names, as in 'judges/*'")
    add("--methods", **_LIST, help=f"some of {', '.join(METHODS)}; or MODULE:NAME, or FILE.py:NAME")
    add("--baseline", default="majority", metavar="NAME", help="default: majority")
    add("--metric", default="accuracy", metavar="NAME", help="or log_loss, rank_correlation, ...")
    add(
        "--n-seeds",
        **_WHOLE,
        help="the repeats (default: 3, or 1 for --standard without --methods)",
    )
    add("--labels-per-task", **_SIZES, help="draw a curve against these")
    add("--audit-sizes", **_SIZES, help="draw a curve against these")
    add("--timeout", type=float, default=300, metavar="SECONDS", help="for a cell (default: 300)")
    meaning = "also write a page (.html), or a table of the sets and methods (.md or .tex)"
    add = _add_page(parser, PageOrPaper, meaning)
    add("--run-table", **_TABLE, help="also write a row for each cell")
    add("--summary-table", **_TABLE, help="also write the means of each family")


def _predict(command: NewCommand) -> None:
    parser = command(
        "predict MODEL LABELS",
        "score new tasks with a saved model",
        "aggregate past.csv --save-model crowd.dsfast > past_answers.csv",
        "predict crowd.dsfast today.csv",
    )
    add = parser.add_argument
    add("model", type=Input, metavar="MODEL", help="from --save-model, or Model.save in Python")
    _add_labels(parser, with_classes=False)
    _add_classifier(parser)
    _add_groups(parser, "for a model that was fitted with it")
    _add_answers(parser)


def _simulate(command: NewCommand) -> None:
    parser = command(
        "simulate",
        "write the labels of a simulated crowd, whose truth is known",
        "simulate --tasks 1000 --workers 30 -o labels.csv --truth truth.csv",
        "simulate --classes cat,dog,fox --accuracy 0.4,0.9 | dsfast aggregate -",
    )
    add = parser.add_argument_group("the crowd").add_argument
    add("--tasks", **_WHOLE, default=1000, help="default: 1000")
    add("--workers", **_WHOLE, default=20, help="default: 20")
    add("--labels-per-task", **_WHOLE, help=f"default: {run.LABELS_PER_TASK}")
    meaning = "their number, or their names (default: 2)"
    add("--classes", type=_names, default="2", metavar="N|A,B,...", help=meaning)
    add("--class-prior", type=_numbers, metavar="SHARES", help="such as 0.8,0.2 (default: even)")
    meaning = "every worker's, or a range that they cover evenly (default: %(default)s)"
    add("--accuracy", type=_numbers, default="0.55,0.95", metavar="X|LOW,HIGH", help=meaning)
    add("--seed", **_WHOLE, default=0, help="default: 0")
    add = _add_table(parser)
    add("--truth", **_TABLE, help="also write each task's true class")
    add("--worker-table", **_TABLE, help="also write each worker's true accuracy")


_SUBCOMMANDS = (
    _aggregate,
    _report,
    _agreement,
    _draw_audit,
    _compare,
    _benchmark,
    _predict,
    _simulate,
)


def _add_labels(parser: ArgumentParser, *, with_classes: bool = True) -> None:
    parser.add_argument(
        "labels",
        nargs="+",
        metavar="LABELS",
        help="files or a folder of CSV, TSV, JSON, JSON Lines, Parquet or xlsx, gzipped or not; "
        "- is standard input",
    )
    add = parser.add_argument_group("reading the labels (recognised by default)").add_argument
    add("--format", choices=FORMAT_NAMES, metavar="NAME", help=", ".join(FORMAT_NAMES))
    add("--task", metavar="COLUMN", help="the column of the tasks, or several: a,b")
    add("--worker", metavar="COLUMN", help="the column of the workers")
    add("--label", metavar="COLUMN", help="the column of the labels, or one for each class: a,b")
    add("--raters", **_LIST, help="the raters' columns in a wide sheet; 'rater*' names several")
    add("--gold-column", metavar="COLUMN", help="the column of known labels")
    meaning = "columns that describe the tasks: they do not vote, and go into tables of the tasks"
    add("--keep", **_LIST, help=meaning)
    add(
        "--where",
        type=_condition,
        action="append",
        metavar="COLUMN=A,B",
        help="read only such rows",
    )
    or_blank: Keywords = _LIST | {"type": lambda text: _names(text) or [""]}
    add("--missing", **or_blank, help="more labels that mean no answer, such as NA, or '' for none")
    if with_classes:
        add("--classes", **_LIST, help="the classes, in order; any other label is an error")
        add("--ordered", **_SWITCH, help="the classes run from low to high, as ratings do")
    usual = "last for a platform or form, else keep"
    add(
        "--duplicates",
        choices=DUPLICATES,
        help=f"for a worker's repeats on a task (default: {usual})",
    )
    add("--header", **_LIST, help="the names of the columns, for a file that has none")
    add("--no-header", **_SWITCH, help="the file has none: number the columns from 1")
    add("--delimiter", type=_delimiter, metavar="CHAR", help="a character, or the word tab")
    add("--encoding", metavar="NAME", help="such as shift_jis or cp1250")
    add("--sheet", metavar="NAME", help="the sheet of a workbook, or the key of JSON records")


def _add_questions(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("several questions, and multi-select").add_argument
    meaning = "their names, or all. Declare one's classes as --classes NAME=low,mid,high"
    add("--questions", **_LIST, help=meaning)
    meaning = "what joins the options of a multi-select answer, or NAME=TEXT for one question"
    add("--separator", action="append", metavar="TEXT", help=meaning)


def _add_fitting(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("fitting")
    add, add_one_of = group.add_argument, group.add_mutually_exclusive_group().add_argument
    meaning = f"{', '.join(METHODS)} (default: auto)"
    add("--method", choices=METHODS, default="auto", metavar="NAME", help=meaning)
    add_one_of("--gold", **_INPUT, help="known labels, with the columns task and label")
    add_one_of("--use-gold", **_SWITCH, help="use the gold in the labels' file")
    add("--audit", **_INPUT, help="as --gold, for a random sample such as draw-audit's")
    _add_groups(group, "as it was given to draw-audit; each group then gets its own figures")
    _add_classifier(group)
    _add_threads(group)
    for name, (option, methods) in all_options().items():
        reading, form = _KINDS[option.kind]
        is_general = name == "init" or len(methods) == len(METHODS)
        scope = "" if is_general else f" ({', '.join(methods)})"
        add(flag(name), **reading, help=option.meaning + form + scope)


def _add_groups(group: Any, effect: str) -> None:
    meaning = f"the column of each task's system, batch or the like, or several: {effect}"
    group.add_argument("--group-by", **_LIST | {"metavar": "COLUMN"}, help=meaning)


def _add_classifier(group: Any) -> None:
    meaning = "out-of-fold probabilities, with the column task and one named for each class"
    group.add_argument("--classifier", **_INPUT, help=meaning)


def _add_threads(group: Any) -> None:
    group.add_argument(
        "--threads", **_WHOLE, default=1, help="the result is the same at any number"
    )


def _add_table(parser: ArgumentParser) -> Any:
    """Like the next two, it returns the function that adds a further flag for output."""
    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", **_TABLE, default=STANDARD, help="default: standard output")
    meaning = "default: by the ending of the file's name, else csv"
    add("--output-format", choices=OUTPUT_FORMATS, help=meaning)
    meaning = "in CSV and TSV, write every digit, and put no ' before text like a formula"
    add("--exact", **_SWITCH, help=meaning)
    return add


def _add_answers(parser: ArgumentParser) -> Any:
    add = _add_table(parser)
    add("--proba", **_SWITCH, help="add a column of probabilities for each class")
    add("--votes", **_SWITCH, help="add each task's n_labels, and their agreement")
    return add


def _add_page(
    parser: ArgumentParser,
    kind: type = Page,
    meaning: str = "also write a self-contained HTML page",
) -> Any:
    parser.set_defaults(prints=True)
    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", type=kind, metavar="FILE", help=meaning)
    return add
