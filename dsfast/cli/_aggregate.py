"""dsfast aggregate"""

from argparse import ArgumentParser, Namespace

from ..errors import InputError
from ._fitting import declare_fit, fit, method_options
from ._inputs import STANDARD, declare_labels, read_labels
from ._outputs import check_files, declare_answers, put_answers, put_table
from ._questions import declare_questions, fit_all, has_questions, read_all
from ._terminal import tell

SUMMARY = "infer each task's label"
USAGE = "LABELS [options]"
EXAMPLES = (
    "dsfast aggregate labels.csv > answers.csv",
    "dsfast aggregate batch.csv --label Answer.mood --proba --worker-table workers.csv",
    "dsfast aggregate judges.csv --audit audit.csv --votes",
    "dsfast aggregate sheet.xlsx --raters ana,ben,cy --missing NA --method dawid_skene",
    "dsfast aggregate stars.csv --method ratings",
    "dsfast aggregate export.json --questions all",
)


def declare(parser: ArgumentParser) -> None:
    declare_labels(parser)
    declare_questions(parser)
    declare_fit(parser)
    add = declare_answers(parser).add_argument
    add("--worker-table", metavar="FILE", help="also write each worker's count and accuracy")
    add("--save-model", metavar="FILE", help="also save the model, for dsfast predict")


def run(args: Namespace) -> None:
    if args.save_model == STANDARD:
        raise InputError("--save-model needs the name of a file")
    check_files(args, tables=("output", "worker_table"), others=("save_model",))
    options = method_options(args)
    if has_questions(args):
        results = fit_all(args, options, questions := read_all(args))
        if args.worker_table:
            put_table(args, args.worker_table, results._worker_columns())
        columns = results._task_columns(args.proba, True, questions if args.votes else None)
        put_table(args, args.output, columns)
        return
    votes = read_labels(args)
    result = fit(args, options, votes)
    if result.audit:
        tell(*str(result.audit).splitlines())
    # The answers go last, so that a pipe which closes early costs none of the files.
    if args.save_model:
        result.model.save(args.save_model)
    if args.worker_table:
        put_table(args, args.worker_table, result._worker_columns())
    put_answers(args, votes, result)
