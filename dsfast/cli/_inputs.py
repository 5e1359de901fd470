"""Reading the labels, and the files that go with them, as the flags say."""

import io
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any

from .._io.formats import LONG, field_of
from .._io.options import Choices, files_in
from .._io.read import LabelFile, read, read_questions
from .._io.text import trimmed
from .._io.write import guarded
from .._labels.cells import find_blanks, identifier_key, label_key, matcher
from .._labels.matrix import LabelMatrix, coded
from .._labels.multi_select import options_matcher
from .._utils.literals import parse_json
from .._utils.values import counted, preview, to_list
from ..errors import AmbiguousInputError, InputError, about
from ._outputs import STANDARD, read_progress, tell

Questions = dict[Any, LabelFile]
"""By name. Without --questions there is one, whose name is None."""


def lead(question: str | None) -> str:
    """What a line about this question starts with."""
    return "" if question is None else f"{question}: "


def read_labels(args: Namespace, **overrides: Any) -> Questions:
    options = _read_options(args) | overrides
    with ExitStack() as stack:
        files, size = files_in(list(map(_source, args.labels))), None
        if len(files) == 1:
            if isinstance(file := files[0], str):
                size, file = os.path.getsize(file), stack.enter_context(open(file, "rb"))
            files = [stack.enter_context(read_progress(file, size))]
        found: Questions = (
            read_questions(files, **options) if args.questions else {None: read(files, **options)}
        )
    tell(*(lead(name) + votes.summary for name, votes in found.items()))
    return found


def _read_options(args: Namespace) -> dict[str, Any]:
    options = {name: getattr(args, name) for name in Choices._fields}
    options["ordered"] = bool(args.ordered) or args.method == "ratings"
    options["keep"] = [*(args.group_by or ()), *(args.keep or ())]
    options["where"] = dict(args.where or ())
    if len(options["where"]) < len(args.where or ()):
        raise InputError("--where names a column twice. List its values, as in status=a,b.")
    if args.no_header:
        if args.header:
            raise InputError("give only one of --header and --no-header")
        options["header"] = False
    wanted, separators = options.pop("questions"), options.pop("separator")
    if wanted is None:
        if separators:
            raise InputError("--separator is for multi-select questions: also give --questions all")
        return options
    if not (wanted and all(wanted)):
        raise InputError("--questions needs the names of the questions, or the word all")
    return options | {
        "questions": None if wanted == ["all"] else wanted,
        "separator": _separators(separators or []),
        "classes": _classes_by_question(args.classes),
    }


def _separators(given: list[str]) -> Any:
    named = [text.split("=", 1) for text in given if "=" in text[1:-1]]
    if len(named) < len(given) > 1:
        raise InputError(
            "when --separator is given more than once, each must name a question, as in topics=/"
        )
    return dict(named) or next(iter(given), None)


def _classes_by_question(classes: list[str] | None) -> Any:
    """`a=x,y,b=u,v` gives each question its own. Without a name first, all have the same."""
    if not classes or not classes[0].strip("<>").partition("=")[0] or "=" not in classes[0]:
        return classes
    found: dict[str, list[str]] = {}
    for entry in classes:
        name, sign, value = entry.partition("=")
        if is_next := bool(sign and name.strip("<>")):
            own = found.setdefault(name.strip(), [])
        own.append(value.strip() if is_next else entry)
    return found


def known_labels(args: Namespace, kind: str, questions: Questions) -> dict[Any, dict[Any, Any]]:
    """The gold, truth or audit of each question that has some, as the flag of that `kind` says."""
    if args.use_gold and kind != "audit":
        if found := {name: votes.gold for name, votes in questions.items() if votes.gold}:
            return found
        raise InputError(
            "--use-gold found no gold in the file of labels. Name the gold column with "
            "--gold-column."
        )
    if (path := getattr(args, kind)) is None:
        return {}
    from .._io.companions import read_mapping  # which imports pandas

    labels = (*gold_choices(args), *_choice(args.label), "label", *LONG.label)
    is_only, file = len(questions) == 1, _source(path)
    piped = None if is_only or path != STANDARD else file.read()  # which can be done only once
    for name, votes in (found := dict[Any, Any](questions)).items():
        with about(name):
            found[name] = read_mapping(
                file if piped is None else io.BytesIO(piped),
                _task_keys(args, votes),
                labels,
                _class_matcher(args, votes),
                keep_blank=kind == "audit",
                question=name,
                is_only=is_only,
                encoding=args.encoding,
                group_by=args.group_by or [] if kind == "audit" else None,
            )
            answers = set(found[name].values())
            if votes.options is not None and None in answers and frozenset() not in answers:
                raise AmbiguousInputError(
                    f"{path}: a blank may mean that no option applies, or that the task was not "
                    "checked. Write [] where no option applies, and delete the unchecked rows."
                )
    if not any(found.values()):
        raise InputError(
            f"{path}: it has no {kind} for {preview(list(questions))}. Give it a column for each "
            "question, or the columns task, question and label."
        )
    if None not in questions:
        sizes = (f"{counted(len(known), 'task')} for {name}" for name, known in found.items())
        tell(f"The {kind} has {', '.join(sizes)}.")
    return {name: known for name, known in found.items() if known}


def gold_choices(args: Namespace) -> tuple[str, ...]:
    """The names that a file of known labels prefers to "label"."""
    return _choice(args.gold_column) + LONG.gold


def _task_keys(args: Namespace, votes: LabelFile) -> Any:
    from .._io.companions import Keys

    tasks = to_list((coded(votes).selectable or votes).tasks)
    cells = task_cells(votes, tasks) if votes._task_columns else {}
    parts = {name: _matcher(list({*own})) for name, own in cells.items()}
    return Keys((*_choice(args.task), "task", *LONG.task), _matcher(tasks), parts)


def task_cells(votes: LabelFile, tasks: list[Any]) -> dict[str, list[Any]]:
    """The column task, or else the several columns that name these tasks."""
    if not (names := votes._task_columns):
        return {"task": tasks}
    blank = [""] * (len(names) - 1)  # for a task that only a classifier has
    lists = (x if isinstance(x := parse_json(task), list) else [task] for task in tasks)
    rows = [cells + blank for cells in lists]
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}


def task_groups(args: Namespace, questions: Questions) -> dict[Any, Any] | None:
    """As --group-by says. With several columns, a group is a tuple."""
    if not args.group_by:
        return None
    groups: dict[Any, Any] = {}
    for votes in questions.values():
        columns = [votes._kept[trimmed(name)] for name in args.group_by]
        for task in columns[0]:
            if not all(cells := tuple(column[task] for column in columns)):
                blank = args.group_by[cells.index("")]
                raise InputError(f"the task {task!r} has no group, since its {blank!r} is blank")
            if groups.setdefault(task, group := cells if cells[1:] else cells[0]) != group:
                raise InputError(f"the task {task!r} is in both {groups[task]!r} and {group!r}")
    return groups


def _class_matcher(args: Namespace, votes: LabelMatrix) -> Callable[[str], Any]:
    """From a known label's text to its class or options, or to None if it means no answer."""
    known = to_list(votes.classes if votes.options is None else votes.options)
    match, plain = _matcher(known, label_key), set(known).difference(args.missing or ())
    if votes.options is not None:
        separators = (text.rpartition("=")[2] for text in args.separator or ())
        match = options_matcher(votes.options, *separators)

    @cache
    def to_class(text: str) -> Any:
        if text in plain:  # `find_blanks` would go through all the classes, for each of them
            return match(text)
        return None if find_blanks([text], args.missing, known)[0] else match(text)

    return to_class


def classifier_table(args: Namespace, votes: LabelFile) -> dict[str, Any] | None:
    if args.classifier is None:
        return None
    from .._io.companions import read_probabilities

    to_class = _matcher(to_list(votes.classes), label_key)
    return read_probabilities(
        _source(args.classifier), _task_keys(args, votes), votes.classes, to_class, args.encoding
    )


def worker_weights(args: Namespace, votes: LabelMatrix) -> dict[Any, float]:
    from .._io.companions import Keys, read_mapping

    def to_weight(text: str) -> float:
        try:
            return float(text.replace(",", "."))
        except ValueError:
            raise InputError(f"the weight {text!r} is not a number") from None

    workers = Keys(_choice(args.worker) + LONG.worker, _matcher(to_list(votes.workers)))
    file, weights = _source(args.weights), ("weight", "accuracy")
    return read_mapping(file, workers, weights, to_weight, encoding=args.encoding)


def _choice(column: str | None) -> tuple[str, ...]:
    """A column that was named for the labels' file, as choices for a file that goes with it."""
    name = "".join((column or "").split())
    return (name, field_of(name)) if name and "*" not in name else ()


def _matcher(known: list[Any], key: Callable[[str], str] = identifier_key) -> Callable[[str], Any]:
    """It also knows the command's own output, in which =A1 is written '=A1."""
    match, exact = matcher(known, key), set(known)
    return lambda text: match(text[1:] if text not in exact and guarded(text[1:]) == text else text)


def _source(path: str) -> Any:
    if path != STANDARD:
        return path
    if sys.stdin is None:
        raise InputError("standard input is closed")
    return sys.stdin.buffer
