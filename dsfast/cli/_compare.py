"""dsfast compare"""

from argparse import ArgumentParser, Namespace
from functools import partial

from .._methods import METHODS
from .._utils.checks import one_of
from ._fitting import aggregate_in_view, declare_threads
from ._inputs import STANDARD, comma_list, declare_labels, known_labels, read_labels
from ._outputs import check_files, put_text

SUMMARY = "run several methods, and score them against the truth or each other"
USAGE = "LABELS [--truth FILE] [options]"
EXAMPLES = (
    "dsfast compare labels.csv --truth truth.csv",
    "dsfast compare labels.csv --methods auto,majority",
)


def declare(parser: ArgumentParser) -> None:
    declare_labels(parser)
    group = parser.add_argument_group("comparing")
    truth = group.add_mutually_exclusive_group()
    truth.add_argument(
        "--truth",
        dest="truth_file",
        metavar="FILE",
        help="the right answers, with the columns task and truth; no method sees them",
    )
    truth.add_argument(
        "--use-gold", action="store_true", help="take the gold in the labels' file as the truth"
    )
    group.add_argument(
        "--methods",
        type=comma_list,
        action="extend",
        metavar="A,B,...",
        help=f"some of {', '.join(METHODS)} (default: all)",
    )
    declare_threads(group)
    parser.set_defaults(output=STANDARD)


def run(args: Namespace) -> None:
    from .._evaluation.comparison import compare, default_methods

    check_files(args, tables=(), others=("output",))
    names = [one_of(name, "--methods", METHODS) for name in args.methods or ()]
    votes = read_labels(args)
    truth = known_labels(args, args.truth_file, votes)
    methods = {
        name: partial(aggregate_in_view, method=name, n_threads=args.threads)
        for name in names or default_methods(votes)
    }
    put_text(args.output, str(compare(votes, truth, methods)))
