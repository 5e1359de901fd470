"""Reading and answering several questions."""

import io
import warnings
from argparse import ArgumentParser, Namespace
from typing import Any

from .._io.read import LabelFile, read_questions
from .._labels.questions import about
from .._model.audit.sample import NOT_RANDOM
from .._model.questions import Results, aggregate_questions
from .._utils.values import counted, preview
from ..errors import InputError
from ._fitting import tell_of_fit
from ._inputs import comma_list, opened_labels, read_options, source, task_labels
from ._terminal import fit_progress, tell

_ALL = ["all"]
_FOR_ONE = ("classifier", "class_prior", "weights", "save_model")


def declare_questions(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("several questions, and multi-select").add_argument
    add(
        "--questions",
        type=comma_list,
        action="extend",
        metavar="A,B,...",
        help="their names, or all. Declare one's classes as --classes NAME=low,mid,high",
    )
    add(
        "--separator",
        action="append",
        metavar="TEXT",
        help="what joins the options of a multi-select answer, or NAME=TEXT for one question",
    )


def has_questions(args: Namespace) -> bool:
    """It refuses the options that do not go with the answer."""
    if args.questions is None:
        if args.separator is not None:
            raise InputError("--separator is for multi-select questions: also give --questions all")
        return False
    for name in _FOR_ONE:
        if getattr(args, name, None) is not None:
            flag = name.replace("_", "-")
            raise InputError(
                f"--{flag} is for one question. Choose it with --label, not --questions."
            )
    return True


def read_all(args: Namespace) -> dict[str, LabelFile]:
    options = read_options(args) | {"classes": _by_question(args.classes)}
    wanted = None if args.questions == _ALL else args.questions
    if wanted is not None and not (wanted and all(wanted)):
        raise InputError("--questions needs the questions' names, or all")
    with opened_labels(args) as file:
        questions = read_questions(
            file, wanted, separator=_separators(args.separator or []), **options
        )
    tell(*(f"{name}: {votes.summary}" for name, votes in questions.items()))
    return questions


def _separators(given: list[str]) -> Any:
    named = [text.split("=", 1) for text in given if "=" in text[1:-1]]
    if len(named) < len(given) > 1:
        raise InputError("several --separator must each name a question, as in topics=/")
    return dict(named) or next(iter(given), None)


def _by_question(classes: list[str] | None) -> Any:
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


def fit_all(args: Namespace, options: dict[str, Any], questions: dict[str, LabelFile]) -> Results:
    known = {name: _known(args, getattr(args, name), name, questions) for name in ("gold", "audit")}
    if args.use_gold:
        known["gold"] = {name: votes.gold for name, votes in questions.items() if votes.gold}
        if not known["gold"]:
            raise InputError("the labels' file has no gold. Name its columns with --gold-column.")
    with warnings.catch_warnings(), fit_progress(args.method) as progress:
        warnings.filterwarnings("ignore", NOT_RANDOM)  # it is among the notes
        options = options | known | {"n_threads": args.threads, "progress": progress}
        results = aggregate_questions(questions, args.method, **options)
    for name, result in results._fits().items():
        if args.method == "ratings" and result.method != args.method:
            tell(f"{name}: Its classes are no scale, so the method {result.method!r} was used.")
        tell_of_fit(args, result, f"{name}: ")
        tell(*(f"{name}: {line}" for line in str(result.audit or "").splitlines()))
    return results


def _known(args: Namespace, path: str | None, kind: str, questions: dict[str, LabelFile]) -> Any:
    """From a table with a column for each question, or with the columns question and label."""
    if path is None:
        return None
    file, found = source(path), {}
    content = None if isinstance(file, str) else file.read()
    for name, votes in questions.items():
        with about(name):
            again = file if content is None else io.BytesIO(content)
            found[name] = task_labels(
                args, again, votes, kind == "audit", name, len(questions) == 1
            )
    if not any(found.values()):
        raise InputError(
            f"{path}: it has no {kind} for {preview(list(questions))}. Give it a column for each "
            "question, or the columns task, question and label."
        )
    tell(
        f"The {kind} has "
        + ", ".join(f"{counted(len(x), 'task')} for {q}" for q, x in found.items())
        + "."
    )
    return {name: labels for name, labels in found.items() if labels}
