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
            raise argparse.ArgumentError(self, "this option may be given only once")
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


_names = _list_of(str, "values on one line, separated by commas")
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
Add = Callable[..., None]
_COLUMNS = "--task --worker --label"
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
    tuple: ({"type": _shares, "metavar": "SHARES"}, ", written as 0.8,0.2 or no=0.8,yes=0.2"),
    dict: (_INPUT, ", in a table with the columns worker and weight"),
}
"""For each kind of a method's option, how it is read and how the help says to write it."""


class _Command(ArgumentParser):
    """A subcommand, whose help starts with the flags that most people need."""

    def __init__(self, common: str, **keywords: Any) -> None:
        super().__init__(add_help=False, **keywords)
        self.common, self._common_flags = self.add_argument_group("common options"), common.split()

    def section(self, title: str) -> Add:
        """The function that adds a flag under this title, unless it is a common one."""
        group = self.add_argument_group(title)

        def add(flags: str, meaning: str, **keywords: Any) -> None:
            names = flags.split()
            own = self.common if names[0] in self._common_flags else group
            own.add_argument(*names, help=meaning, **keywords)

        return add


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
    commands = parser.add_subparsers(
        dest="command", required=True, title="commands", parser_class=_Command
    )

    def command(usage: str, summary: str, *examples: str, common: str) -> _Command:
        name = usage.split()[0]
        own = commands.add_parser(
            name,
            common=common,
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
    for own in commands.choices.values():
        own.common.add_argument("-h", "--help", action="help", help="show this help and exit")
    return parser


NewCommand = Callable[..., _Command]


def _aggregate(command: NewCommand) -> None:
    parser = command(
        "aggregate LABELS",
        "infer each task's true label",
        "aggregate labels.csv > answers.csv",
        "aggregate batch.csv --label Answer.mood --proba --worker-table workers.csv",
        "aggregate judges.csv --audit audit.csv --votes",
        "aggregate sheet.xlsx --raters ana,ben,cy --missing NA --method dawid_skene",
        "aggregate stars.csv --method ratings",
        "aggregate export.json --questions all",
        common=f"{_COLUMNS} --keep --method --audit -o",
    )
    _add_labels(parser)
    _add_questions(parser)
    _add_fitting(parser)
    add = _add_answers(parser)
    add("--worker-table", "also write each worker's number of labels and accuracy", **_TABLE)
    add("--save-model", "also save the model, for dsfast predict", type=Output, metavar="FILE")
    _add_tuning(parser)


def _report(command: NewCommand) -> None:
    parser = command(
        "report LABELS [-o FILE]",
        "report how far the crowd, its workers and its answers can be trusted",
        "report labels.csv",
        "report labels.csv -o report.html",
        common=f"{_COLUMNS} --keep --method --audit -o",
    )
    _add_labels(parser)
    _add_questions(parser)
    _add_fitting(parser)
    _add_page(parser, Page, "also write the report as a self-contained HTML page")
    _add_tuning(parser)


def _agreement(command: NewCommand) -> None:
    parser = command(
        "agreement LABELS [--level NAME]",
        "measure how well the workers agree, without fitting a model",
        "agreement labels.csv",
        "agreement ratings.csv --level ordinal --pair-table pairs.csv",
        "agreement export.json --questions all -o agreement.csv",
        common=f"{_COLUMNS} --level -o",
    )
    _add_labels(parser)
    _add_questions(parser)
    add = parser.section("measuring agreement")
    add(
        "--level",
        "the level of measurement for Krippendorff's alpha (default: ordinal with --ordered, "
        "interval for scores, otherwise nominal)",
        choices=LEVELS,
    )
    add = _add_table(parser, "the agreement coefficients")
    add("--class-table", "also write the agreement on each class", **_TABLE)
    add(
        "--pair-table",
        "also write Cohen's kappa for each pair of workers who share tasks",
        **_TABLE,
    )
    add(
        "--min-shared",
        "list a pair in --pair-table only if it shares at least N tasks (default: 1)",
        **_WHOLE,
        default=1,
    )


def _draw_audit(command: NewCommand) -> None:
    parser = command(
        "draw-audit LABELS [--size N]",
        "draw a random sample of tasks for a person to check",
        "draw-audit labels.csv --size 100 -o audit.csv",
        "report labels.csv --audit audit.csv   # once its label column is filled in",
        "draw-audit judges.csv --group-by system --keep response -o audit.csv",
        common=f"{_COLUMNS} --keep --size -o",
    )
    _add_labels(parser)
    _add_questions(parser)
    add = parser.section("drawing the sample")
    add("--size", "the number of tasks to draw (default: 100)", **_WHOLE, default=100)
    add(
        "--seed",
        "the random seed. With the same seed, a larger --size extends the same sample (default: 0)",
        **_WHOLE,
        default=0,
    )
    _add_groups(add, "Each group gets an equal share of the sample")
    _add_table(parser, "the sample")


def _compare(command: NewCommand) -> None:
    parser = command(
        "compare LABELS [--truth FILE]",
        "run several methods, and score them against the truth or each other",
        "compare labels.csv --truth truth.csv",
        "compare labels.csv --methods auto,majority",
        common=f"{_COLUMNS} --methods",
    )
    parser.set_defaults(prints=True)
    _add_labels(parser)
    add_one_of = parser.common.add_mutually_exclusive_group().add_argument
    meaning = "a table of the right answers, with the columns task and truth. No method sees them"
    add_one_of("--truth", **_INPUT, help=meaning)
    add_one_of("--use-gold", **_SWITCH, help="take the known labels in LABELS itself as the truth")
    add = parser.section("running the methods")
    add(
        "--methods",
        f"the methods to run, from {', '.join(METHODS)} (default: all that suit the labels)",
        **_LIST,
    )
    _add_threads(add)


def _benchmark(command: NewCommand) -> None:
    parser = command(
        "benchmark [FOLDER ...] [--standard] [--projects]",
        "compare built-in methods and your own on many data sets",
        "benchmark --standard -o table.tex",
        "benchmark --standard --sets rte,dog --methods auto,mine.py:vote -o table.md",
        "benchmark --projects --sets 'panel/*' -o benchmark.html",
        "benchmark data --methods auto,mine.py:vote,crowdkit.aggregation:DawidSkene",
        "benchmark data --labels-per-task 1,3,5 --audit-sizes 25,100 --run-table runs.csv",
        common="--standard --projects --sets --methods -o",
    )
    meaning = "a folder of data sets, each stored as NAME/labels.csv and NAME/truth.csv"
    parser.add_argument("folders", nargs="*", metavar="FOLDER", help=meaning)
    add = parser.section("running and scoring the methods")
    add(
        "--standard",
        "include the 19 standard crowdsourcing data sets, which are downloaded once (7 MB)",
        **_SWITCH,
    )
    add("--projects", "include 200 simulated labelling projects", **_SWITCH)
    add(
        "--sets",
        "use only the data sets whose names match these patterns, such as 'judges/*'",
        **_LIST,
    )
    add(
        "--methods",
        f"the methods to run, from {', '.join(METHODS)}. Give your own as MODULE:NAME or "
        "FILE.py:NAME",
        **_LIST,
    )
    add(
        "--baseline",
        "the method that the others are compared with (default: majority)",
        default="majority",
        metavar="NAME",
    )
    add(
        "--metric",
        "the score to compare the methods on, such as log_loss or rank_correlation (default: "
        "accuracy)",
        default="accuracy",
        metavar="NAME",
    )
    add(
        "--n-seeds",
        "how many random seeds to repeat each run with (default: 3, or 1 for --standard without "
        "--methods)",
        **_WHOLE,
    )
    add(
        "--labels-per-task",
        "also score each method with at most this many labels per task, such as 1,3,5, and show "
        "the scores as a curve",
        **_SIZES,
    )
    add(
        "--audit-sizes",
        "also score each method with an audit of this many tasks, such as 25,100, and show the "
        "scores as a curve",
        **_SIZES,
    )
    add(
        "--timeout",
        "the time limit for one run of one method on one data set (default: 300)",
        type=float,
        default=300,
        metavar="SECONDS",
    )
    add = _add_page(
        parser,
        PageOrPaper,
        "also write the results as a web page (.html), or as a table of data sets and methods "
        "(.md or .tex)",
    )
    add("--run-table", "also write a row for each run of a method on a data set", **_TABLE)
    add("--summary-table", "also write the mean scores for each family of data sets", **_TABLE)


def _predict(command: NewCommand) -> None:
    parser = command(
        "predict MODEL LABELS",
        "infer the labels of new tasks with a saved model",
        "aggregate past.csv --save-model crowd.dsfast > past_answers.csv",
        "predict crowd.dsfast today.csv",
        common=f"{_COLUMNS} --keep -o --proba",
    )
    meaning = "a model saved by dsfast aggregate --save-model, or by Model.save in Python"
    parser.add_argument("model", type=Input, metavar="MODEL", help=meaning)
    _add_labels(parser, with_classes=False)
    add = parser.section("inputs that the model may need")
    _add_classifier(add)
    _add_groups(add, "Give it if the model was fitted with --group-by")
    _add_answers(parser)


def _simulate(command: NewCommand) -> None:
    parser = command(
        "simulate",
        "write labels from a simulated crowd, for tasks whose truth is known",
        "simulate --tasks 1000 --workers 30 -o labels.csv --truth truth.csv",
        "simulate --classes cat,dog,fox --accuracy 0.4,0.9 | dsfast aggregate -",
        common="--tasks --workers --labels-per-task --classes -o --truth",
    )
    add = parser.section("more about the simulated crowd")
    add("--tasks", "the number of tasks (default: 1000)", **_WHOLE, default=1000)
    add("--workers", "the number of workers (default: 20)", **_WHOLE, default=20)
    add(
        "--labels-per-task",
        f"how many workers label each task (default: {run.LABELS_PER_TASK})",
        **_WHOLE,
    )
    add(
        "--classes",
        "the number of classes, or their names (default: 2)",
        type=_names,
        default="2",
        metavar="N|A,B,...",
    )
    add(
        "--class-prior",
        "the share of tasks in each class, such as 0.8,0.2 (default: equal shares)",
        type=_numbers,
        metavar="SHARES",
    )
    add(
        "--accuracy",
        "one accuracy for every worker, or a range over which their accuracies are spread evenly "
        "(default: %(default)s)",
        type=_numbers,
        default="0.55,0.95",
        metavar="X|LOW,HIGH",
    )
    add("--seed", "the random seed (default: 0)", **_WHOLE, default=0)
    add = _add_table(parser, "the labels")
    add("--truth", "also write each task's true class", **_TABLE)
    add("--worker-table", "also write each worker's true accuracy", **_TABLE)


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


def _add_labels(parser: _Command, *, with_classes: bool = True) -> None:
    parser.add_argument(
        "labels",
        nargs="+",
        metavar="LABELS",
        help="one or more files of labels, or a folder of them: CSV, TSV, JSON, JSON Lines, "
        "Parquet or xlsx, gzipped or not. Use - for standard input",
    )
    add = parser.section("reading the labels (dsfast detects the layout of most files)")
    add(
        "--format",
        f"the file's layout, or the platform that exported it: {', '.join(FORMAT_NAMES)}",
        choices=FORMAT_NAMES,
        metavar="NAME",
    )
    add(
        "--task",
        "the column that identifies the task, or several written as a,b (default: detected)",
        metavar="COLUMN",
    )
    add("--worker", "the column that identifies the worker (default: detected)", metavar="COLUMN")
    add(
        "--label",
        "the column that holds the labels, or one column per class written as a,b (default: "
        "detected)",
        metavar="COLUMN",
    )
    add(
        "--raters",
        "the columns that hold labels, in a sheet with one column per rater. A pattern such as "
        "'rater*' matches several",
        **_LIST,
    )
    add("--gold-column", "the column that holds known (gold) labels", metavar="COLUMN")
    add(
        "--keep",
        "columns that describe the tasks, such as their text. They are not read as labels, and "
        "appear beside the tasks in output tables and on the report's page",
        **_LIST,
    )
    add(
        "--where",
        "read only the rows that have one of these values in this column",
        type=_condition,
        action="append",
        metavar="COLUMN=A,B",
    )
    or_blank: Keywords = _LIST | {"type": lambda text: _names(text) or [""]}
    add(
        "--missing",
        "extra labels that mean no answer, such as NA. Give '' if no label means that",
        **or_blank,
    )
    if with_classes:
        add("--classes", "the classes, in order. Any other label is an error", **_LIST)
        add("--ordered", "treat the classes as running from low to high, like ratings", **_SWITCH)
    add(
        "--duplicates",
        "what to do when a worker labels a task again: keep every label, keep the first or the "
        "last, or stop with an error (default: last for a platform's export or a form, otherwise "
        "keep)",
        choices=DUPLICATES,
    )
    add("--header", "the names of the columns, for a file without a header row", **_LIST)
    add("--no-header", "the file has no header row, so number its columns from 1", **_SWITCH)
    add(
        "--delimiter",
        "the character that separates the columns, or the word tab",
        type=_delimiter,
        metavar="CHAR",
    )
    add("--encoding", "the file's text encoding, such as shift_jis or cp1250", metavar="NAME")
    add(
        "--sheet",
        "the sheet to read in a workbook, or the key that holds the records in a JSON file",
        metavar="NAME",
    )


def _add_questions(parser: _Command) -> None:
    add = parser.section("files with several questions or multi-select answers")
    add(
        "--questions",
        "the names of the questions to read, or the word all. To declare one question's classes, "
        "use --classes NAME=low,mid,high",
        **_LIST,
    )
    add(
        "--separator",
        "the text between the options of a multi-select answer, such as ';'. Write NAME=TEXT to "
        "set it for one question",
        action="append",
        metavar="TEXT",
    )


def _add_fitting(parser: _Command) -> None:
    add = parser.section("fitting the model")
    add(
        "--method",
        f"the method that infers the labels: {', '.join(METHODS)} (default: auto)",
        choices=METHODS,
        default="auto",
        metavar="NAME",
    )
    add_one_of = parser.common.add_mutually_exclusive_group().add_argument
    meaning = "a table of known (gold) labels to guide the fit, with the columns task and label"
    add_one_of("--gold", **_INPUT, help=meaning)
    add_one_of("--use-gold", **_SWITCH, help="take the known labels from LABELS itself")
    add(
        "--audit",
        "a table of checked labels for a random sample of tasks, such as one from dsfast "
        "draw-audit, with the columns task and label",
        **_INPUT,
    )
    _add_groups(
        add,
        "Give the same columns as you gave to draw-audit. Each group then gets its own audit "
        "figures",
    )
    _add_classifier(add)
    _add_threads(add)


def _add_tuning(parser: _Command) -> None:
    add = parser.section("tuning the methods (parentheses list the methods that take an option)")
    for name, (option, methods) in all_options().items():
        reading, form = _KINDS[option.kind]
        is_general = name == "init" or len(methods) == len(METHODS)
        scope = "" if is_general else f" ({', '.join(methods)})"
        add(flag(name), option.meaning + form + scope, **reading)


def _add_groups(add: Add, effect: str) -> None:
    meaning = f"one or more columns that put each task in a group, such as a batch. {effect}"
    add("--group-by", meaning, **_LIST | {"metavar": "COLUMN"})


def _add_classifier(add: Add) -> None:
    add(
        "--classifier",
        "a table of a classifier's out-of-fold probabilities, with a task column and one column "
        "named after each class",
        **_INPUT,
    )


def _add_threads(add: Add) -> None:
    meaning = "the number of threads to use, which does not change the result (default: 1)"
    add("--threads", meaning, **_WHOLE, default=1)


def _add_table(parser: _Command, content: str) -> Add:
    """Like the next two, it returns the function that adds a further flag for output."""
    add = parser.section("more output options")
    meaning = f"write {content} to this file (default: standard output)"
    add("-o --output", meaning, **_TABLE, default=STANDARD)
    meaning = "the format of the output tables (default: from the file's extension, otherwise csv)"
    add("--output-format", meaning, choices=OUTPUT_FORMATS)
    add(
        "--exact",
        "in CSV and TSV, write numbers unrounded, and do not put ' before text that a spreadsheet "
        "would run as a formula",
        **_SWITCH,
    )
    return add


def _add_answers(parser: _Command) -> Add:
    add = _add_table(parser, "the inferred labels")
    add("--proba", "add a column with the probability of each class", **_SWITCH)
    add(
        "--votes",
        "add the columns n_labels and agreement: how many labels each task has, and the share of "
        "them that match its answer",
        **_SWITCH,
    )
    return add


def _add_page(parser: _Command, kind: type, meaning: str) -> Add:
    parser.set_defaults(prints=True)
    add = parser.section("more output options")
    add("-o --output", meaning, type=kind, metavar="FILE")
    return add
