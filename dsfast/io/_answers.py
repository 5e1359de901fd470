"""The class inside a cell, which platforms may wrap in JSON or join to others."""

from typing import Any

from .._utils.literals import parse_json
from .._utils.types import Values
from .._utils.values import preview
from ._cells import Cells, as_text, trimmed
from ._errors import FileError, ambiguous
from ._nested import ANSWER_KEYS

_SEVERAL = (
    "but a label must be a single value. Run one aggregation per label, with true or false for "
    "whether each worker chose it, as --questions all does (in Python, read_questions)."
)


def unwrapped(
    cells: Cells, lines: Values, column: str, question: str | None, is_gold: bool, several: bool
) -> Cells:
    """`question` picks one of several. Gold that is no class stays, and fails only if used.

    With `several`, a list of labels stays one, in JSON.
    """
    answers = [parse_json(text) for text in cells.texts]
    by_question = list(map(_by_question, answers))
    questions = {key: at for at, x in enumerate(by_question) if _has_questions(x) for key in x}
    if question:
        answers = [x if isinstance(x, str) else _answer_to(question, x) for x in answers]
        if not is_gold and not any(isinstance(each, list) for each in answers):
            others = f" The questions are {preview(list(questions), 20)}." * bool(questions)
            raise FileError(f"no column, nor any question in {column!r}, is {question!r}.{others}")
    elif len(questions) > 1 and not is_gold:
        line = lines[cells.codes == max(questions.values())][0]
        raise FileError(str(ambiguous("label", [f"{column}.{key}" for key in questions])), line)
    texts = cells.texts.copy()
    for code, answer in enumerate(answers if question else by_question):
        try:
            texts[code] = _single(
                answer[0] if question and isinstance(answer, list) else answer, several
            )
        except FileError as error:
            if not is_gold:
                raise FileError(str(error), lines[cells.codes == code][0]) from None
    return cells.renamed(texts)


def questions_in(cells: Cells) -> list[str]:
    """The keys of a column whose cells each answer some questions in JSON."""
    answers = (_by_question(parse_json(text)) for text in cells.texts)
    return list(
        dict.fromkeys(key for answer in answers if _has_questions(answer) for key in answer)
    )


def _by_question(answer: Any) -> Any:
    """Zooniverse lists its questions. MTurk wraps its own in a list, and may split one up."""
    if isinstance(answer, list) and answer and all(isinstance(each, dict) for each in answer):
        if all("task" in each and "value" in each for each in answer):
            return {as_text(each["task"]): each["value"] for each in answer}
        answer = answer[0] if len(answer) == 1 else answer
    if isinstance(answer, dict):
        on = {key: x["on"] for key, x in answer.items() if isinstance(x, dict) and {*x} == {"on"}}
        if len(on) > 1:
            return {"on": on} | {key: x for key, x in answer.items() if key not in on}
    return answer


def _answer_to(question: str, answer: Any) -> list[Any] | None:
    for each in (_by_question(answer), *(answer if isinstance(answer, list) else [answer])[:1]):
        if isinstance(each, dict) and question in each:
            return [each[question]]
    return None


def _is_ticks(answer: dict[str, Any]) -> bool:
    return len(answer) > 1 and all(isinstance(each, bool) for each in answer.values())


def _has_questions(answer: Any) -> bool:
    return isinstance(answer, dict) and not (answer.keys() & ANSWER_KEYS or _is_ticks(answer))


def _single(answer: Any, several: bool = False) -> str:
    while isinstance(answer, list | dict):
        if isinstance(answer, list):
            if several and (len(answer) != 1 or isinstance(answer[0], str)):
                return as_text(list(map(_single, answer)))
            if len(answer) > 1:
                raise FileError(f"the answer holds several labels ({preview(answer)}), {_SEVERAL}")
            answer = answer[0] if answer else None
        elif isinstance(paths := answer.get("taxonomy"), list):
            answer = [" > ".join(map(as_text, x)) if isinstance(x, list) else x for x in paths]
        elif keys := answer.keys() & ANSWER_KEYS:
            answer = answer[min(keys)]
        elif _is_ticks(answer):
            answer = [choice for choice, ticked in answer.items() if ticked]
        else:
            answer = next(iter(answer.values()), None) if len(answer) < 2 else list(answer.values())
    return trimmed(as_text(answer))
