"""dsfast aggregate"""

from argparse import ArgumentParser, Namespace

from ._fitting import declare_fit, fit, method_options
from ._inputs import STANDARD, declare_labels, read_labels
from ._outputs import check_files, declare_table, put_table

SUMMARY = "infer each task's label"
USAGE = "LABELS [options]"
EXAMPLES = (
    "dsfast aggregate labels.csv > answers.csv",
    "dsfast aggregate batch.csv --label Answer.mood --proba --worker-table workers.csv",
    "dsfast aggregate sheet.xlsx --raters ana,ben,cy --missing NA --method dawid_skene",
)


def declare(parser: ArgumentParser) -> None:
    declare_labels(parser)
    declare_fit(parser)
    add = declare_table(parser).add_argument
    add("--proba", action="store_true", help="add a column of probabilities for each class")
    add("--worker-table", metavar="FILE", help="also write each worker's count and accuracy")
    add("--save-model", metavar="FILE", help="also save the model, for dsfast predict")


def run(args: Namespace) -> None:
    if args.save_model == STANDARD:
        raise ValueError("--save-model needs the name of a file")
    check_files(args, tables=("output", "worker_table"), others=("save_model",))
    result = fit(args, method_options(args), read_labels(args))
    # The answers go last, so that a pipe which closes early costs none of the files.
    if args.save_model:
        result.model.save(args.save_model)
    if args.worker_table:
        put_table(args, args.worker_table, result._worker_columns())
    put_table(args, args.output, result._task_columns(args.proba))
