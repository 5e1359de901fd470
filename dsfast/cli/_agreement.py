"""dsfast agreement"""

from argparse import ArgumentParser, Namespace
from typing import Any

from .._evaluation.agreement import LEVELS, Agreement, agreement
from .._labels.matrix import LabelMatrix
from .._model.questions import stacked
from .._utils.checks import whole_number
from ._inputs import STANDARD, declare_labels, read_labels
from ._outputs import check_files, declare_table, put_table, put_text
from ._questions import declare_questions, has_questions, read_all
from ._terminal import tell

SUMMARY = "measure how far the workers agree, without a fit"
USAGE = "LABELS [--level NAME] [options]"
EXAMPLES = (
    "dsfast agreement labels.csv",
    "dsfast agreement ratings.csv --level ordinal --pair-table pairs.csv",
    "dsfast agreement export.json --questions all -o agreement.csv",
)


def declare(parser: ArgumentParser) -> None:
    declare_labels(parser)
    declare_questions(parser)
    parser.add_argument_group("measuring").add_argument(
        "--level",
        choices=LEVELS,
        help="of alpha (default: ordinal with --ordered, interval for scores, else nominal)",
    )
    add = declare_table(parser).add_argument
    add("--class-table", metavar="FILE", help="also write the agreement on each class")
    add("--pair-table", metavar="FILE", help="also write Cohen's kappa for workers who overlap")
    add("--min-shared", type=int, default=1, metavar="N", help="the tasks that a pair must share")


def run(args: Namespace) -> None:
    check_files(args, tables=("output", "class_table", "pair_table"))
    min_shared = whole_number(args.min_shared, "--min-shared", 1)
    args.ordered |= args.level in LEVELS[1:]
    several = has_questions(args)
    questions: dict[str, Any] = read_all(args) if several else {"": read_labels(args)}
    found = {name: _measure(votes, args.level) for name, votes in questions.items()}

    def put(path: str | None, columns_of: Any) -> None:
        if path:
            parts = {name: columns_of(each) for name, each in found.items()}
            put_table(args, path, stacked(parts, together=False) if several else parts[""])

    put(args.class_table, lambda each: each._class_columns)
    put(args.pair_table, lambda each: each._pair_columns(min_shared))
    if args.output == STANDARD and not args.output_format:
        put_text(STANDARD, "\n\n".join(f"{x}\n" * several + str(each) for x, each in found.items()))
    else:
        tell(*(f"{x}: " * several + note for x, each in found.items() for note in each.notes))
        put(args.output, Agreement._columns)


def _measure(votes: LabelMatrix, level: str | None) -> Agreement:
    return agreement(votes, level if votes.ordered or level == "nominal" else None)
