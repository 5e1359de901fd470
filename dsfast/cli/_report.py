"""dsfast report"""

import os
from argparse import ArgumentParser, Namespace

from ._fitting import declare_fit, fit, method_options
from ._inputs import STANDARD, declare_labels, read_labels
from ._outputs import check_files, check_page, put_text
from ._questions import declare_questions, fit_all, has_questions, read_all
from ._terminal import tell

SUMMARY = "say how far the crowd, its workers and its answers can be trusted"
USAGE = "LABELS [-o PAGE] [options]"
EXAMPLES = ("dsfast report labels.csv", "dsfast report labels.csv -o report.html")


def declare(parser: ArgumentParser) -> None:
    declare_labels(parser)
    declare_questions(parser)
    declare_fit(parser)
    parser.add_argument_group("output").add_argument(
        "-o", "--output", metavar="PAGE", help="also write one self-contained HTML page"
    )
    parser.set_defaults(terminal=STANDARD)


def run(args: Namespace) -> None:
    from .._diagnostics.diagnosis import Diagnoses, Diagnosis, diagnose, diagnose_questions

    is_page_only = args.output == STANDARD
    check_files(args, tables=(), others=("output",) if is_page_only else ("output", "terminal"))
    check_page(args.output)
    options = method_options(args)
    diagnosis: Diagnosis | Diagnoses
    if has_questions(args):
        questions = read_all(args)
        diagnosis = diagnose_questions(questions, fit_all(args, options, questions))
    else:
        votes = read_labels(args)
        diagnosis = diagnose(votes, fit(args, options, votes))
    if args.output:
        names = [os.path.basename(os.path.normpath(path)) for path in args.labels]
        title = (
            "Standard input"
            if names == [STANDARD]
            else ", ".join(names[:3] + ["..."] * (len(names) > 3))
        )
        put_text(args.output, diagnosis.to_html(title=title), is_page=True)
    if not is_page_only:
        put_text(STANDARD, str(diagnosis))
        if args.output:
            tell(f"Wrote {args.output}.")
