"""dsfast predict"""

from argparse import ArgumentParser, Namespace
from typing import Any

from .._labels.cells import identifier_key, matcher
from .._labels.matrix import LabelMatrix
from .._labels.scale import takes_numbers
from .._model.model import load
from .._utils.values import counted, to_array, to_list
from ._inputs import classifier_table, declare_classifier, declare_labels, read_labels
from ._outputs import check_files, declare_answers, put_answers
from ._terminal import tell

SUMMARY = "score new tasks with a saved model"
USAGE = "MODEL LABELS [options]"
EXAMPLES = (
    "dsfast aggregate past.csv --save-model crowd.dsfast > past_answers.csv",
    "dsfast predict crowd.dsfast today.csv",
)


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="from --save-model, or Model.save in Python")
    declare_labels(parser, with_classes=False)
    declare_classifier(parser)
    declare_answers(parser)


def run(args: Namespace) -> None:
    check_files(args, tables=("output",))
    model = load(args.model)
    scale = model._method.scale if model._method.is_rating else None
    is_numeric = scale is not None and takes_numbers(model.classes, scale)
    reading: Any = {"ordered": True} if is_numeric else {"classes": model.classes}
    votes: LabelMatrix = read_labels(args, **reading)
    # A model that was fitted in Python may know the file's worker "7" as the number 7.
    known = to_list(model.workers)
    workers = list(map(matcher(known, identifier_key), to_list(votes.workers)))
    votes = votes._with_workers(to_array(workers))
    if new := set(workers).difference(known):
        tell(f"New to the model, and taken as typical: {counted(len(new), 'worker')}.")
    put_answers(args, votes, model.predict(votes, classifier=classifier_table(args, votes)))
