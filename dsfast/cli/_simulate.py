"""dsfast simulate"""

from argparse import ArgumentParser, Namespace

import numpy as np

from .._labels.pairs import declared_classes
from .._utils.checks import MAX_COUNT, probabilities, whole_number
from .._utils.memory import require_memory
from .._utils.types import Values
from ..errors import InputError
from ._fitting import numbers
from ._inputs import comma_list
from ._outputs import check_files, declare_table, put_table

SUMMARY = "write the labels of a simulated crowd, whose truth is known"
USAGE = "[options]"
EXAMPLES = (
    "dsfast simulate --tasks 1000 --workers 30 -o labels.csv --truth truth.csv",
    "dsfast simulate --classes cat,dog,fox --accuracy 0.4,0.9 | dsfast aggregate -",
)
_LABELS_PER_TASK = 5


def declare(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the crowd").add_argument
    add("--tasks", type=int, default=1000, metavar="N", help="default: 1000")
    add("--workers", type=int, default=20, metavar="N", help="default: 20")
    add("--labels-per-task", type=int, metavar="N", help=f"default: {_LABELS_PER_TASK}")
    add(
        "--classes",
        type=comma_list,
        default=["2"],
        metavar="N|A,B,...",
        help="their number, or their names (default: 2)",
    )
    add("--class-prior", type=numbers, metavar="SHARES", help="such as 0.8,0.2 (default: even)")
    add(
        "--accuracy",
        type=numbers,
        default=[0.55, 0.95],
        metavar="X|LOW,HIGH",
        help="every worker's, or a range that they cover evenly (default: 0.55,0.95)",
    )
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add = declare_table(parser).add_argument
    add("--truth", metavar="FILE", help="also write each task's true class")
    add("--worker-table", metavar="FILE", help="also write each worker's true accuracy")


def run(args: Namespace) -> None:
    from ..simulate import one_coin

    check_files(args, tables=("output", "truth", "worker_table"))
    if len(args.accuracy) > 2:
        raise InputError("--accuracy takes one number, or the lowest and the highest")
    low, high = probabilities(args.accuracy, "--accuracy")[[0, -1]]
    n_tasks = whole_number(args.tasks, "--tasks", 0, MAX_COUNT)
    n_workers = whole_number(args.workers, "--workers", 1, MAX_COUNT)
    per_task = args.labels_per_task
    per_task = min(_LABELS_PER_TASK, n_workers) if per_task is None else per_task
    per_task = whole_number(per_task, "--labels-per-task", 1, n_workers)
    require_memory(100 * (n_tasks + n_workers), "the simulated crowd")
    classes = _classes(args.classes)
    crowd = one_coin(
        n_tasks,
        n_workers,
        np.linspace(low, high, n_workers),
        n_classes=len(classes),
        class_prior=args.class_prior,
        labels_per_task=per_task,
        seed=args.seed,
    )
    tasks, workers = _numbered("t", n_tasks), _numbered("w", n_workers)
    if args.truth:
        put_table(args, args.truth, {"task": tasks, "truth": classes[crowd.truth]})
    if args.worker_table:
        put_table(args, args.worker_table, {"worker": workers, "accuracy": crowd.accuracy})
    _, givers, labels = crowd.votes.to_csr()
    columns = {"task": tasks.repeat(per_task), "worker": workers[givers], "label": classes[labels]}
    put_table(args, args.output, columns)


def _classes(given: list[str]) -> Values:
    if len(given) == 1 and given[0].isdecimal():
        n_classes = whole_number(int(given[0]), "--classes", 2, MAX_COUNT)
        require_memory(64 * n_classes, "the classes")
        return np.arange(n_classes)
    if len(given) < 2 or "" in given:
        raise InputError("--classes takes a number, or at least two names")
    return declared_classes(given)


def _numbered(prefix: str, count: int) -> Values:
    return np.array([f"{prefix}{number + 1}" for number in range(count)], object)
