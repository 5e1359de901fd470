"""dsfast draw-audit"""

import os
from argparse import ArgumentParser, Namespace

import numpy as np

from .._model.audit.sample import draw_audit
from .._utils.checks import whole_number
from ..errors import InputError
from ._inputs import STANDARD, declare_labels, read_labels
from ._outputs import check_files, declare_table, put_table

SUMMARY = "draw a random sample of tasks, for a person to check"
USAGE = "LABELS [--size N] [options]"
EXAMPLES = (
    "dsfast draw-audit labels.csv --size 100 -o audit.csv",
    "dsfast report labels.csv --audit audit.csv   # once its label column is filled in",
)


def declare(parser: ArgumentParser) -> None:
    declare_labels(parser)
    add = parser.add_argument_group("the sample").add_argument
    add("--size", type=int, default=100, metavar="N", help="default: 100")
    add("--seed", type=int, default=0, metavar="N", help="a larger size extends the same sample")
    declare_table(parser)


def run(args: Namespace) -> None:
    check_files(args, tables=("output",))
    if args.output != STANDARD and os.path.isfile(args.output) and os.path.getsize(args.output):
        raise InputError(f"{args.output} exists, and may hold checked labels. Name a new file.")
    size, seed = whole_number(args.size, "--size", 1), whole_number(args.seed, "--seed", 0)
    tasks = draw_audit(read_labels(args), size, seed=seed)
    # Without the crowd's answers, which would sway the person who checks.
    put_table(args, args.output, {"task": tasks, "label": np.full(size, None)})
