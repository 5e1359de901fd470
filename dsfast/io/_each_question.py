"""Reading each question of a table in turn."""

from collections.abc import Mapping
from typing import Any

from .._utils.values import preview
from ..labels.matrix import LabelMatrix
from ..labels.questions import by_question
from ._errors import FileError, option
from ._formats import FORM, LONG, WIDE
from ._guesses import check_task
from ._layout import lay_out
from ._multi_select import QuestionSelector
from ._names import Names
from ._questions import find_questions
from ._responses import Choices, Responses
from ._table import Table
from ._votes import LabelFile

_MOST_CLASSES = 100
"""A column with more, that nobody named, is taken for free text or a measurement."""


def read_each(
    table: Table,
    choices: Choices,
    wanted: list[str] | None,
    separator: Any,
    classes: Any,
    duplicates: str | None,
    ordered: bool | list[str] | None,
) -> dict[str, LabelFile]:
    questions = find_questions(table, choices, wanted)
    if not questions:
        raise FileError(
            f"found no question. {Names(table.names)} Name some with {option('questions')}."
        )
    forces_separator = isinstance(separator, Mapping) or len(questions) == 1
    classes, separator = (
        by_question(x, name, questions) if isinstance(x, Mapping) else dict.fromkeys(questions, x)
        for name, x in [("classes", classes), ("separator", separator)]
    )
    listed = by_question(
        dict.fromkeys(ordered if isinstance(ordered, list) else ()), "ordered", questions
    )
    left_out, general, laid_out = table.left_out, table.doubts, {}
    for name, own in questions.items():  # each keeps its own account of what is left out
        table.left_out, table.doubts = left_out.copy(), []
        laid_out[name] = lay_out(table, own), table.left_out, table.doubts
    used = {at for each, *_ in laid_out.values() for group in each.groups.values() for at in group}
    found, doubts = {}, dict[str, list[str]]()
    for name, (responses, table.left_out, table.doubts) in laid_out.items():
        _shorten_names(responses, questions[name])
        selector = QuestionSelector(
            responses, used, separator.get(name), forces_separator, ordered is True
        )
        try:
            votes = selector.count(choices.missing, classes.get(name), duplicates, name in listed)
        except FileError as error:
            raise FileError(f"question {name!r}: {error}", error.line) from None
        if not wanted and len(questions) > 1 and (flaw := _why_no_question(votes)):
            general.append(
                f"{name!r} was not taken for a question, since {flaw}. If it is one, "
                f"list them all with {option('questions')}."
            )
            continue
        if responses.format is LONG and not (choices.task or duplicates or votes._selectable):
            check_task(responses, votes)
        found[name] = votes
        for doubt in table.doubts:
            doubts.setdefault(doubt, []).append(name)
    if not found:
        raise FileError(" ".join(general))
    if ordered is True and not any(votes.ordered for votes in found.values()):
        general.append(f"no question is ordered. Declare its classes with {option('classes')}.")
    table.doubts = general + [f"in {preview(names)}, {doubt}" for doubt, names in doubts.items()]
    return found


def _shorten_names(responses: Responses, choices: Choices) -> None:
    """ana_mood and ana_topic are one worker's, and in a form, clip_mood is the clip's."""
    if choices.slots and responses.format in (WIDE, FORM):
        role = "task" if responses.format is FORM else "worker"
        stems = {responses.names.names[at]: stem for stem, at in choices.slots.items()}
        cells = responses.columns[role]
        responses.columns[role] = cells.renamed([stems.get(x) or x for x in cells.texts])


def _why_no_question(votes: LabelMatrix) -> str:
    width = 1 if votes.options is None else len(votes.options)
    size = votes.n_classes if votes.options is None else width
    n_answers = votes.n_labels // max(width, 1)
    if not n_answers:
        return "nobody answered it"
    are_remarks = (
        1 < size == votes.n_labels == votes.n_tasks - votes._rows.n_blank < votes.n_missing
    )
    is_varied = are_remarks or size > min(_MOST_CLASSES, max(0.8 * n_answers, 10))
    return f"it has {size:,} different answers" if is_varied and not votes.ordered else ""
