"""Several questions on the same tasks: a label matrix for each, by name."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from .._utils.values import preview, to_list
from ..errors import InputError, InputTypeError
from .frames import open_frame
from .joined import find_joined
from .matrix import LabelMatrix
from .multi_select import cells_of, is_several


@contextmanager
def about(question: Any) -> Iterator[None]:
    """An error within the block names the question, unless that is None, for the only one."""
    try:
        yield
    except (ValueError, TypeError) as error:
        if question is None:
            raise
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"question {question!r}: {error}") from None


def as_questions(questions: Any) -> dict[Any, LabelMatrix]:
    """From a mapping to label matrices, or a frame of task, worker and a column for each."""
    if isinstance(questions, Mapping) and all(
        isinstance(x, LabelMatrix) for x in questions.values()
    ):
        found = dict(questions)
    else:
        frame, names = open_frame(questions)
        if names is None or not {"task", "worker"} <= set(names):
            raise InputTypeError(
                "expected a mapping from each question to its LabelMatrix, as read_questions "
                "gives, or a frame with the columns task, worker and one for each question"
            )
        found = {x: _of_column(frame, x) for x in names if x not in ("task", "worker")}
    if not found:
        raise InputError("there are no questions")
    return found


def _of_column(frame: Any, name: Any) -> LabelMatrix:
    with about(name):
        columns, separator = (frame["task"], frame["worker"], frame[name]), None
        if not any(map(is_several, cells_of(frame[name]))):
            votes = LabelMatrix.from_frame(frame, label=name)
            sign = None if votes.ordered else find_joined(to_list(votes.classes))
            if not (sign and sign.is_clear):
                return votes
            separator = sign.separator
        return LabelMatrix.from_multi_select(*columns, separator=separator)


def by_question(given: Any, name: str, questions: Mapping[Any, Any]) -> dict[Any, Any]:
    """An argument that maps some of the questions to their values."""
    if not isinstance(given, Mapping | None):
        raise InputTypeError(
            f"{name} must map each question to its own, not be a {type(given).__name__}"
        )
    if unknown := [question for question in given or () if question not in questions]:
        raise InputError(
            f"{name} names {preview(unknown)}, but the questions are {preview(list(questions), 20)}"
        )
    return dict(given or ())
